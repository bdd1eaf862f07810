//! The stretch of time that a full read covers, where a source's start date leaves rows out.

use inlet_value::Instant;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Span {
    /// The rows whose stamps lie between these.
    Stamps { from: Instant, until: Option<Instant>, follows_clock: bool },
    /// The clock selects the rows in a way that no stamp shows.
    Unknown,
}

impl Span {
    /// Whether the read would have listed a row that last had this stamp.
    pub fn covers(self, stamp: Option<Instant>) -> bool {
        let (Self::Stamps { from, until, .. }, Some(stamp)) = (self, stamp) else { return false };
        from <= stamp && until.is_none_or(|until| stamp < until)
    }

    /// For the rows that are read over those of this span. With a fixed start, the same parents are listed each time.
    pub fn of_children(self) -> Option<Self> {
        (!matches!(self, Self::Stamps { follows_clock: false, .. })).then_some(Self::Unknown)
    }
}
