//! Near twins are keys that differ only in spelling. A new key that is the near twin of a linked one would duplicate
//! the record, so its row waits in an open item.

use inlet_value::{KeyHash, Result, RowKey, ValueError};

use super::JobContext;
use super::batch::{BatchOutput, Gathered};
use super::issue_tracker::IssueTracker;
use super::work::{RecordTask, RecordWork};
use crate::storage::ledger::Link;
use crate::storage::staging::{Channel, Op, OpKind};

const CAUSE: &str = "its key is an imported one but for its spelling";

pub fn value_error(key: &RowKey, twin: &RowKey) -> ValueError {
    let (key, twin) = (key.to_string(), twin.to_string());
    let detail = format!(
        "{key:?} differs from {twin:?} only in blanks, Unicode's form or a zero fraction. If they are one row, correct \
         the source, or tidy the key in `match`, as with `trim(…)` or `number(…)`. If they are two, a full run that \
         lists both imports them."
    );
    ValueError::new(CAUSE, detail)
}

/// Whether a row without a record has to be checked for near twins. A row that an item keeps for another cause has
/// passed the check already.
pub fn is_in_question(read: i64, notes: &IssueTracker) -> bool {
    read > 0 || notes.old.open_items.iter().any(|open_item| open_item.cause == CAUSE)
}

/// Tells each near twin of a linked key whether the read lists the linked key too. If it doesn't, the twin's row is
/// taken for that key's, so the key isn't missing.
pub async fn compare(context: &JobContext, keys: &mut [Gathered<Link>], output: &mut BatchOutput) -> Result<()> {
    let tell = |hash, kind| context.mapper.place(Channel::Rows, hash, Op::bare(kind));
    let mut unlisted = Vec::new();
    for (position, key) in keys.iter().enumerate().filter(|(_, key)| key.entry.as_ref().is_some_and(Link::is_linked)) {
        for twin in key.ops.iter().filter_map(|op| if let OpKind::NearTwin(twin) = op.kind { Some(twin) } else { None })
        {
            match key.ops.iter().any(Op::is_row) {
                true => output.staged.push(tell(twin, OpKind::BothListed)),
                false => unlisted.push((position, twin)),
            }
        }
    }
    let hashes: Vec<KeyHash> = unlisted.iter().map(|(_, twin)| *twin).collect();
    let links = context.own_links(&hashes).await?;
    for ((position, _), _) in unlisted.into_iter().zip(links).filter(|(_, link)| link.is_none()) {
        let key = &mut keys[position];
        key.ops.push(Op::bare(OpKind::Exists));
        output.staged.push(tell(key.hash, OpKind::Exists));
    }
    Ok(())
}

pub async fn reject_new_keys(context: &JobContext, works: &mut [RecordWork]) -> Result<()> {
    let is_new = |work: &RecordWork| {
        matches!(work.task, RecordTask::Row { is_seed: false, .. })
            && work.link.is_none()
            && !work.is_both_listed
            && is_in_question(work.read, &work.notes)
    };
    let new = works.iter().enumerate().filter(|(_, work)| is_new(work));
    let twins: Vec<_> =
        new.flat_map(|(position, work)| work.key.near_twins().into_iter().map(move |twin| (position, twin))).collect();
    let hashes: Vec<_> = twins.iter().map(|(_, twin)| context.mapper.identity.hash(twin)).collect();
    let links = context.own_links(&hashes).await?;
    for ((position, twin), link) in twins.into_iter().zip(links) {
        // A link that this run has made comes from a row of the same read.
        let work = &mut works[position];
        if link.is_some_and(|link| link.is_linked() && link.linked_by != context.run) && work.mapped().is_some() {
            work.reject(context, value_error(&work.key, &twin));
        }
    }
    Ok(())
}
