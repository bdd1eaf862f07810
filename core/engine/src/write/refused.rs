//! Gathers the keys whose writes the target refused into one batch, from all of the mapping's ranges.

use inlet_value::{KeyRange, Result, ValueError};

use super::JobContext;
use super::batch::{Batch, Gathered};
use super::work::RecordWork;
use crate::run::OpenCounts;
use crate::storage::ledger::{self, KeyIssues, Link, OpenItem, OpenItemKind};

const CAUSE: &str = "the target refused the record: ";

/// Only the writes within one batch can be ordered, so the batch is as large as memory allows.
const KEYS: usize = 20_000;
const ROW_BYTES: usize = 16 << 20;

/// Returns the next batch, and the counts of the open items under the keys that it skips.
pub async fn gather(context: &JobContext, range: KeyRange) -> Result<(Batch<Link>, OpenCounts)> {
    let (ledger, keyspaces) = (&*context.ledger, &context.keyspaces);
    let limit = context.target.capabilities().max_batch_keys.unwrap_or(KEYS);
    let (mut refused, mut others, mut bytes) = (Vec::new(), OpenCounts::default(), 0);
    let (mut rest, mut through) = (Some(range), range.last);
    'pages: while let Some(all_issues) =
        ledger::next_page::<KeyIssues>(ledger, &keyspaces.record_items, &mut rest).await?
    {
        for (hash, issues) in all_issues {
            if !issues.open_items.iter().any(|it| it.kind == OpenItemKind::Rejected && it.cause.starts_with(CAUSE)) {
                issues.open_items.iter().filter(|it| it.is_open()).for_each(|open_item| others.count(open_item, 1));
                continue;
            }
            bytes += issues.rows.iter().map(|row| row.raw.len()).sum::<usize>();
            refused.push((hash, issues));
            if refused.len() == limit || bytes >= ROW_BYTES {
                through = hash;
                break 'pages;
            }
        }
    }
    let links =
        ledger::get(ledger, &keyspaces.links, &refused.iter().map(|(hash, _)| *hash).collect::<Vec<_>>()).await?;
    let keys = refused.into_iter().zip(links);
    let keys = keys.map(|((hash, issues), entry)| Gathered { hash, ops: Vec::new(), entry, issues });
    Ok((Batch { keys: keys.collect(), through }, others))
}

impl RecordWork {
    /// Ends the work on the key with an open item for the refused write. Items that the guard holds or that someone has
    /// decided are kept too, since the write is decided afresh when it is tried again.
    pub fn refuse(&mut self, context: &JobContext, cause: &str) {
        let mut kept = std::mem::take(&mut self.notes.new.open_items);
        kept.retain(|it| it.kind != OpenItemKind::Rejected && (it.dismissed || it.kind == OpenItemKind::HeldClear));
        let is_decided = |old: &&OpenItem| {
            !matches!(old.kind, OpenItemKind::Rejected | OpenItemKind::HeldDelete)
                && self.notes.decision(context, old).is_some()
                && !kept.iter().any(|new| new.is_same(old))
        };
        let decided: Vec<_> = self.notes.old.open_items.iter().filter(is_decided).cloned().collect();
        let detail = match self.has_values() {
            true => "The row is kept, and each run tries it again.",
            false => "The record was to be deleted, and each run tries that again.",
        };
        self.reject(context, ValueError::new(format!("{CAUSE}{cause}"), detail));
        if !self.notes.new.open_items.is_empty() {
            self.notes.new.open_items.extend(kept.into_iter().chain(decided));
        }
    }
}
