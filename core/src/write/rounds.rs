//! How many rounds of writes a batch gets.

use crate::journal::Fate;

/// How often a key is decided afresh because its record changed between read and write.
const STALE_ROUNDS: usize = 6;
/// A chain of constraints may give way by a single write per round.
const CONSTRAINT_ROUNDS: usize = 100;

#[derive(Default)]
pub struct Rounds {
    made: usize,
    for_constraints: usize,
}

impl Rounds {
    pub fn is_retry(&self) -> bool {
        self.made > 0
    }

    pub fn are_used_up(&self) -> bool {
        self.made == STALE_ROUNDS + self.for_constraints
    }

    /// Notes a round, and tells whether its refused writes get another: one that took effect may have cleared their way.
    pub fn retries_refused(&mut self, fates: &[Fate]) -> bool {
        let retries = self.for_constraints < CONSTRAINT_ROUNDS
            && fates.iter().any(|fate| matches!(fate, Fate::Refused(_)))
            && fates.iter().any(|fate| matches!(fate, Fate::Applied | Fate::AppliedAs(_)));
        self.made += 1;
        self.for_constraints += usize::from(retries);
        retries
    }
}
