//! Gathers a batch: the staged operations, ledger entries and open items of consecutive keys.

use inlet_ports::Change;
use inlet_value::{KeyHash, KeyRange, Result};
use serde::de::DeserializeOwned;

use super::JobContext;
use crate::run::JobCounts;
use crate::storage::ledger::{self, KeyIssues, Keyspaces};
use crate::storage::staging::{Op, OpKind, Slices, Staged};

pub struct Batch<T> {
    /// Sorted by hash.
    pub keys: Vec<Gathered<T>>,
    pub through: KeyHash,
}

pub struct Gathered<T> {
    pub hash: KeyHash,
    pub ops: Vec<Op>,
    pub entry: Option<T>,
    pub issues: KeyIssues,
}

impl<T> Gathered<T> {
    /// Whether the key has one row and no open item, as nearly all have.
    pub fn is_plain_row(&self) -> bool {
        matches!(self.ops[..], [Op { kind: OpKind::Row(_), .. }]) && self.issues.open_items.is_empty()
    }
}

/// What a batch leaves for its commit.
pub struct BatchOutput {
    pub changes: Vec<(String, Vec<Change>)>,
    pub staged: Vec<Staged>,
    pub counts: JobCounts,
    pub through: KeyHash,
}

impl BatchOutput {
    pub fn new(through: KeyHash) -> Self {
        Self { changes: Vec::new(), staged: Vec::new(), counts: JobCounts::default(), through }
    }

    pub fn change(&mut self, keyspace: &str, changes: Vec<Change>) {
        if !changes.is_empty() {
            self.changes.push((keyspace.to_owned(), changes));
        }
    }
}

/// Where a job's keys come from, besides its staged operations.
#[derive(Clone, Copy)]
pub struct BatchInputs<'a> {
    pub keyspace: &'a str,
    /// The batch includes every key of `keyspace`, not only those that the other inputs name.
    pub whole_keyspace: bool,
    pub items: Option<&'a str>,
    /// Further keys to include.
    pub extra: &'a [KeyHash],
}

impl<'a> BatchInputs<'a> {
    pub fn without_items(keyspace: &'a str, whole_keyspace: bool) -> Self {
        Self { keyspace, whole_keyspace, items: None, extra: &[] }
    }

    /// The links, with their open items.
    pub fn records(keyspaces: &'a Keyspaces, whole_keyspace: bool) -> Self {
        Self { keyspace: &keyspaces.links, whole_keyspace, items: Some(&keyspaces.record_items), extra: &[] }
    }

    /// The child sets, with their open items.
    pub fn child_sets(keyspaces: &'a Keyspaces, whole_keyspace: bool) -> Self {
        Self { keyspace: &keyspaces.child_sets, whole_keyspace, items: Some(&keyspaces.child_set_items), extra: &[] }
    }
}

/// Gathers the next batch of `range`. It depends only on the staged operations and the ledger, so that a retry gets the
/// same batch.
pub async fn gather<T: DeserializeOwned>(
    context: &JobContext,
    slices: &mut Slices<'_>,
    range: KeyRange,
    inputs: BatchInputs<'_>,
) -> Result<Batch<T>> {
    let (ledger, size, resting) = (&*context.ledger, context.batch_keys, context.job.resting());
    let mut range = KeyRange { last: slices.end_of_batch(size).unwrap_or(range.last), ..range };
    let mut all_issues: Vec<(KeyHash, KeyIssues)> = Vec::new();
    if let Some(items) = inputs.items {
        let retried = resting.map_or(&[KeyRange::ALL][..], |resting| &resting.retried);
        for retried in retried.iter().filter_map(|retried| retried.within(range)) {
            if all_issues.len() < size {
                all_issues.extend(ledger::scan(ledger, items, retried, size - all_issues.len()).await?);
            }
        }
        range.last = all_issues.get(size - 1).map_or(range.last, |(hash, _)| *hash);
    }
    let mut entries: Vec<(KeyHash, T)> = Vec::new();
    if inputs.whole_keyspace {
        entries = ledger::scan(ledger, inputs.keyspace, range, 2 * size).await?;
        range.last = entries.get(2 * size - 1).map_or(range.last, |(hash, _)| *hash);
    }

    let staged = slices.take_through(range.last)?;
    let mut hashes: Vec<_> = staged.iter().map(|(hash, _)| *hash).collect();
    let others =
        all_issues.iter().map(|(hash, _)| hash).chain(entries.iter().map(|(hash, _)| hash)).chain(inputs.extra);
    hashes.extend(others.filter(|hash| range.contains(**hash)));
    hashes.sort();
    hashes.dedup();
    if !inputs.whole_keyspace {
        entries = entries_of(context, inputs.keyspace, &hashes).await?;
    }
    if let Some(items) = inputs.items.filter(|_| resting.is_some()) {
        all_issues = entries_of(context, items, &hashes).await?;
    }
    let (mut staged, mut entries, mut all_issues) =
        (InOrder::new(staged), InOrder::new(entries), InOrder::new(all_issues));
    let keys = hashes.into_iter().map(|hash| Gathered {
        hash,
        ops: staged.take(hash).unwrap_or_default(),
        entry: entries.take(hash),
        issues: all_issues.take(hash).unwrap_or_default(),
    });
    Ok(Batch { keys: keys.collect(), through: range.last })
}

async fn entries_of<T: DeserializeOwned>(
    context: &JobContext,
    keyspace: &str,
    hashes: &[KeyHash],
) -> Result<Vec<(KeyHash, T)>> {
    let found = ledger::get(&*context.ledger, keyspace, hashes).await?;
    Ok(hashes.iter().zip(found).filter_map(|(hash, entry)| Some((*hash, entry?))).collect())
}

/// Looks up values in a sorted list, for hashes that are asked for in ascending order.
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
