//! Adds a large group's rows to its totals as they are read from the chunks, so that they are never in memory together.
//!
//! That takes two passes. The first notes each row's key in its stream. The second then knows which rows a later read
//! has replaced, and which have twins. Only twins are kept, for [`crate::read::mapping::fold_groups`] to judge.

use std::collections::{BTreeMap, HashMap};

use inlet_plan::{Aggregate, Group};
use inlet_value::{Digest, KeyHash, Result, RowKey, format, memory};
use xxhash_rust::xxh3::xxh3_128;

use super::JobContext;
use crate::read::mapping::Mapper;
use crate::storage::staging::{Blocks, Channel, Folded, Grouped, OP_BYTES, Op, OpKind, RowCount, Slices, Totals};

/// A key is large if its operations would fill more than this many batches.
const LARGE_BATCHES: usize = 4;
/// What a row takes in the census, whose list may have twice the room that it needs.
const CENSUS_BYTES: u64 = 32;

/// Loads a job's range. Whether a key is folded depends on that key alone, so a retry gets the same batches.
pub async fn load<'a>(context: &JobContext, blocks: Blocks<'a>, range_bytes: u64) -> Result<Slices<'a>> {
    let group = context.mapping().group.as_ref().filter(|_| context.job.section.channel == Channel::Rows);
    let Some(group) = group else { return blocks.load().await };
    let most = LARGE_BATCHES * context.batch_keys;
    if blocks.bytes() <= 2 * range_bytes {
        let slices = blocks.load().await?;
        if slices.most_per_key() <= most {
            return Ok(slices);
        }
    }
    let mut census = Census::default();
    blocks.visit(|hash, op| census.add(hash, &op)).await?;
    census.rows.sort_unstable();

    let mut folds = HashMap::<KeyHash, Fold>::new();
    let lists = group.columns.iter().filter(|column| column.aggregate == Aggregate::All).count() as u64;
    let mut bytes = census.rows.len() as u64 * (CENSUS_BYTES + lists * OP_BYTES / 2);
    let add = |hash, op: Op| {
        let fold = folds.entry(hash).or_default();
        let before = fold.kept.len() + fold.folded.len();
        fold.add(group, census.standing(&context.mapper, hash, &op), op);
        bytes += (fold.kept.len() + fold.folded.len() - before) as u64 * OP_BYTES;
        require(bytes)
    };
    let slices = blocks.load_diverting(|hash| census.per_key[&hash] > most, add).await?;
    Ok(slices.with_diverted(folds.into_iter().map(|(hash, fold)| (hash, fold.into_ops())).collect()))
}

fn require(bytes: u64) -> Result<()> {
    memory::require_or(bytes, "the rows of one group", "spread them over several")
}

#[derive(Default)]
struct Census {
    per_key: HashMap<KeyHash, usize>,
    /// Per row, a digest of its keys, with its pass in the last byte.
    rows: Vec<u128>,
}

enum Standing {
    Counts,
    /// A later read lists the row again.
    Replaced,
    MayHaveTwins,
}

impl Census {
    fn add(&mut self, hash: KeyHash, op: &Op) -> Result<()> {
        *self.per_key.entry(hash).or_default() += 1;
        if let OpKind::Grouped(row) = &op.kind {
            self.rows.push(Self::entry(hash, op, row));
        }
        require(self.rows.len() as u64 * CENSUS_BYTES)
    }

    fn entry(hash: KeyHash, op: &Op, row: &Grouped) -> u128 {
        xxh3_128(&format::to_binary(&(hash, &op.key, &row.primary_key))) << u8::BITS | u128::from(op.pass)
    }

    /// `None` for what isn't a group's row. The rows must have been sorted.
    fn standing(&self, mapper: &Mapper, hash: KeyHash, op: &Op) -> Option<Standing> {
        let OpKind::Grouped(row) = &op.kind else { return None };
        let entry = Self::entry(hash, op, row);
        let through_last_pass = self.rows.partition_point(|other| other >> u8::BITS <= entry >> u8::BITS);
        Some(match self.rows[..through_last_pass] {
            [.., last] if last != entry => Standing::Replaced,
            [.., other, _] if other == entry && mapper.compares_twins(row) => Standing::MayHaveTwins,
            _ => Standing::Counts,
        })
    }
}

/// The operations on one large key.
#[derive(Default)]
struct Fold {
    kept: Vec<Op>,
    /// By key, the rows that aren't kept.
    folded: BTreeMap<RowKey, FoldedRows>,
    /// Rejected, skipped and marked rows add nothing to the totals, so one stands for all that are like it. This has its
    /// position in `kept`.
    examples: HashMap<(RowKey, u8, std::mem::Discriminant<OpKind>, bool), usize>,
}

#[derive(Default)]
struct FoldedRows {
    per_pass: BTreeMap<u8, RowCount>,
    totals: BTreeMap<Digest, Totals>,
}

impl Fold {
    fn add(&mut self, group: &Group, standing: Option<Standing>, op: Op) {
        match (standing, &op.kind) {
            (Some(Standing::Counts), OpKind::Grouped(row)) => {
                self.count(&op).totals.entry(row.by).or_insert_with(|| Totals::new(group)).add(row);
            }
            (Some(Standing::Replaced), _) => drop(self.count(&op)),
            (Some(_), _) => self.kept.push(op),
            (None, _) if op.is_row() => {
                let like = (op.key.clone(), op.pass, std::mem::discriminant(&op.kind), op.stamp.is_some());
                let position = *self.examples.entry(like).or_insert(self.kept.len());
                let Some(example) = self.kept.get_mut(position) else { return self.kept.push(op) };
                example.stamp = example.stamp.max(op.stamp);
                self.count(&op);
            }
            (None, _) => self.kept.push(op),
        }
    }

    fn count(&mut self, op: &Op) -> &mut FoldedRows {
        let folded = self.folded.entry(op.key.clone()).or_default();
        folded.per_pass.entry(op.pass).or_default().add(op.rows());
        folded
    }

    /// The totals of all passes go with a key's first operation.
    fn into_ops(mut self) -> Vec<Op> {
        for (key, FoldedRows { per_pass, mut totals }) in self.folded {
            for (pass, rows) in per_pass {
                let folded = Folded { rows, totals: std::mem::take(&mut totals) };
                self.kept.push(Op { pass, ..Op::about(&key, OpKind::Folded(Box::new(folded))) });
            }
        }
        self.kept
    }
}
