//! Brings together everything about a stretch of keys.

use serde::de::DeserializeOwned;

use super::Context;
use crate::fault::Result;
use crate::key::{KeyHash, KeyRange};
use crate::ledger::{self, Trouble};
use crate::ports::Change;
use crate::run::Tally;
use crate::staging::{Op, Slices, Staged};

pub struct Batch<T> {
    /// In order.
    pub keys: Vec<Gathered<T>>,
    pub through: KeyHash,
}

pub struct Gathered<T> {
    pub hash: KeyHash,
    pub ops: Vec<Op>,
    pub entry: Option<T>,
    pub trouble: Trouble,
}

/// What a batch leaves for its commit.
pub struct Output {
    pub changes: Vec<(String, Vec<Change>)>,
    pub staged: Vec<Staged>,
    pub tally: Tally,
    pub through: KeyHash,
}

impl Output {
    pub fn new(through: KeyHash) -> Self {
        Self { changes: Vec::new(), staged: Vec::new(), tally: Tally::default(), through }
    }

    pub fn change(&mut self, book: &str, changes: Vec<Change>) {
        if !changes.is_empty() {
            self.changes.push((book.to_owned(), changes));
        }
    }
}

/// Where a job's keys come from, besides its staged operations.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub book: &'a str,
    /// Every key of `book` takes part, not only those that come up otherwise.
    pub whole_book: bool,
    pub items: Option<&'a str>,
    /// Further keys to take in.
    pub extra: &'a [KeyHash],
}

/// The batch depends on nothing but the staged operations and the ledger, so that a retry gets the same one.
pub async fn gather<T: DeserializeOwned>(
    context: &Context,
    slices: &mut Slices<'_>,
    range: KeyRange,
    sources: Sources<'_>,
) -> Result<Batch<T>> {
    let (ledger, size) = (&*context.ledger, context.batch_keys);
    let mut range = KeyRange { last: slices.end_of_batch(size).unwrap_or(range.last), ..range };
    let mut troubles: Vec<(KeyHash, Trouble)> = Vec::new();
    if let Some(items) = sources.items {
        troubles = ledger::scan(ledger, items, range, size).await?;
        range.last = troubles.get(size - 1).map_or(range.last, |(hash, _)| *hash);
    }
    let mut entries: Vec<(KeyHash, T)> = Vec::new();
    if sources.whole_book {
        entries = ledger::scan(ledger, sources.book, range, 2 * size).await?;
        range.last = entries.get(2 * size - 1).map_or(range.last, |(hash, _)| *hash);
    }

    let staged = slices.take_through(range.last)?;
    let mut hashes: Vec<_> = staged.iter().map(|(hash, _)| *hash).collect();
    let others = troubles.iter().map(|(hash, _)| hash).chain(entries.iter().map(|(hash, _)| hash)).chain(sources.extra);
    hashes.extend(others.filter(|hash| range.contains(**hash)));
    hashes.sort();
    hashes.dedup();
    if !sources.whole_book {
        let found = ledger::get(ledger, sources.book, &hashes).await?;
        entries = hashes.iter().zip(found).filter_map(|(hash, entry)| Some((*hash, entry?))).collect();
    }
    let (mut staged, mut entries, mut troubles) = (InOrder::new(staged), InOrder::new(entries), InOrder::new(troubles));
    let keys = hashes.into_iter().map(|hash| Gathered {
        hash,
        ops: staged.take(hash).unwrap_or_default(),
        entry: entries.take(hash),
        trouble: troubles.take(hash).unwrap_or_default(),
    });
    Ok(Batch { keys: keys.collect(), through: range.last })
}

/// Gives out what it has for each hash, as the hashes come up in order.
struct InOrder<T>(std::vec::IntoIter<(KeyHash, T)>);

impl<T> InOrder<T> {
    fn new(sorted: Vec<(KeyHash, T)>) -> Self {
        Self(sorted.into_iter())
    }

    fn take(&mut self, hash: KeyHash) -> Option<T> {
        self.0.as_slice().first().filter(|(next, _)| *next == hash)?;
        self.0.next().map(|(_, value)| value)
    }
}
