//! Brings together everything about a stretch of keys.

use std::collections::BTreeMap;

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
    slices: &mut Slices,
    range: KeyRange,
    sources: Sources<'_>,
) -> Result<Batch<T>> {
    let (ledger, size) = (&*context.ledger, context.batch_keys);
    let mut range = KeyRange { last: slices.hash_ahead(size - 1).unwrap_or(range.last), ..range };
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

    let blank = |hash| Gathered { hash, ops: Vec::new(), entry: None, trouble: Trouble::default() };
    let staged = slices.take_through(range.last)?.into_iter();
    let mut keys: Vec<Gathered<T>> = staged.map(|(hash, ops)| Gathered { ops, ..blank(hash) }).collect();
    let position = |keys: &[Gathered<T>], hash| keys.binary_search_by_key(&hash, |key| key.hash).ok();
    let others = troubles.iter().map(|(hash, _)| hash).chain(entries.iter().map(|(hash, _)| hash)).chain(sources.extra);
    let others: BTreeMap<_, _> = others
        .filter(|hash| range.contains(**hash) && position(&keys, **hash).is_none())
        .map(|hash| (*hash, blank(*hash)))
        .collect();
    if !others.is_empty() {
        keys.extend(others.into_values());
        keys.sort_by_key(|key| key.hash);
    }
    for (hash, trouble) in troubles {
        if let Some(position) = position(&keys, hash) {
            keys[position].trouble = trouble;
        }
    }
    for (hash, entry) in entries {
        if let Some(position) = position(&keys, hash) {
            keys[position].entry = Some(entry);
        }
    }
    if !sources.whole_book {
        let hashes: Vec<_> = keys.iter().map(|key| key.hash).collect();
        let entries = ledger::get(ledger, sources.book, &hashes).await?;
        keys.iter_mut().zip(entries).for_each(|(key, entry)| key.entry = entry);
    }
    Ok(Batch { keys, through: range.last })
}
