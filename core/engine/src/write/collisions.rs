//! Finds candidate collisions: rows of one run that would look for their record by the same candidate value.
//!
//! Such rows have different keys, so different steps write them concurrently, and neither would see the other's link.

use std::collections::BTreeMap;

use inlet_value::{KeyRange, Result};

use super::JobContext;
use super::batch::BatchOutput;
use super::rekey::{self, Succession};
use crate::storage::staging::{Channel, Op, OpKind, Slices};

/// The row with the first key goes ahead, and each of the others gets an [`OpKind::Collision`]. Rows
/// that meet a departed key here may take its record.
pub async fn run(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let mut output = BatchOutput::new(slices.end_of_batch(context.batch_keys).unwrap_or(range.last));
    let mut successions = Vec::new();
    for (_, ops) in slices.take_through(output.through)?.into_iter().filter(|(_, ops)| ops.len() > 1) {
        let (mut rows, mut departed) = (BTreeMap::new(), Vec::new());
        for op in ops {
            match op.kind {
                OpKind::ParentEntry(hash) => drop(rows.insert(op.key.natural_order(), (hash, op.key))),
                OpKind::Departed(hash) => departed.push(hash),
                _ => {}
            }
        }
        let collision = |(hash, _): &(_, _)| context.mapper.place(Channel::Rows, *hash, Op::bare(OpKind::Collision));
        output.staged.extend(rows.values().skip(1).map(collision));
        // Of several records, none is guessed.
        if let [departed] = departed[..] {
            successions.push(Succession { departed, rows: rows.into_values().collect() });
        }
    }
    rekey::pair(context, &successions, &mut output).await?;
    Ok(output)
}
