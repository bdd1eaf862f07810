//! How large a mapping's rows are. A batch has to hold its keys' records, and for a delete or a row that has shrunk no
//! staged row tells their size.

use inlet_plan::Mapping;
use serde::{Deserialize, Serialize};

const BATCH_BYTES: u64 = 4 << 20;
const BATCH_VALUES: usize = 40_000;
const UNIT_BYTES: u64 = 64;

/// Sums over rows, in units of 64 bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowSizes {
    sum: u64,
    squares: u64,
}

impl RowSizes {
    pub fn of(bytes: usize) -> Self {
        let units = (bytes as u64).div_ceil(UNIT_BYTES);
        Self { sum: units, squares: units.saturating_mul(units) }
    }

    pub fn add(&mut self, other: Self) {
        (self.sum, self.squares) = (self.sum.saturating_add(other.sum), self.squares.saturating_add(other.squares));
    }

    /// How many records are to be in memory at once. It goes by the mean weighted by size, which neither many small rows
    /// nor a single large one can sway.
    pub fn records_at_once(self) -> usize {
        let typical = self.squares.checked_div(self.sum).unwrap_or(0).max(1).saturating_mul(UNIT_BYTES);
        (BATCH_BYTES / typical).max(1) as usize
    }

    pub fn batch_keys(self, mapping: &Mapping) -> usize {
        let fields = mapping.destinations().map(|it| it.entity.fields.len()).fold(1, usize::max);
        self.records_at_once().min(BATCH_VALUES / fields).max(1)
    }
}
