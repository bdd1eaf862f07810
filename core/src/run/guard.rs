//! No delete on doubt.

use super::Findings;
use crate::plan::{DeleteGuard, Mapping};

impl DeleteGuard {
    /// Whether that many of a mapping's records are too many to lose without someone's word.
    pub(super) fn is_exceeded(self, affected: i64, records: i64) -> bool {
        let beyond_percent = affected as f64 * 100.0 > records as f64 * self.percent;
        affected * 2 > records || beyond_percent && affected.unsigned_abs() > self.records
    }
}

pub(super) struct Absence<'a> {
    pub findings: &'a Findings,
    pub missing: i64,
    pub records: i64,
    pub keyless_rows: i64,
    pub was_narrowed: bool,
}

impl Absence<'_> {
    /// Whether something is missing from a read that would have listed it.
    pub fn is_shown(&self, mapping: &Mapping) -> bool {
        let lists_all = self.findings.is_full || mapping.composite.is_some() && mapping.stream.lists_children_in_full();
        self.missing > 0 && self.findings.is_complete && lists_all
    }

    /// Why the records that a complete read didn't list must not simply be deleted.
    pub fn doubt(&self, guard: DeleteGuard) -> Option<String> {
        if self.findings.is_full && self.findings.rows == 0 {
            return Some("the source's answer was empty".to_owned());
        }
        if self.was_narrowed {
            return Some("what the stream asks for has changed".to_owned());
        }
        if self.keyless_rows > 0 {
            return Some("a row without a key was rejected, and may be one of them".to_owned());
        }
        guard
            .is_exceeded(self.missing, self.records)
            .then(|| format!("they are {} of {} records", self.missing, self.records.max(self.missing)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_half_or_more_than_both_limits_is_too_many() {
        let cases = [
            (1, 2, false),
            (2, 3, true),
            (10, 24, false),
            (11, 24, true),
            (11, 110, false),
            (11, 109, true),
            (23, 24, true),
        ];
        for (affected, records, expected) in cases {
            assert_eq!(DeleteGuard::default().is_exceeded(affected, records), expected, "{affected} of {records}");
        }
    }

    #[test]
    fn no_setting_lets_more_than_half_through() {
        let lax = DeleteGuard { percent: 100.0, records: 1000 };
        assert!(!lax.is_exceeded(50, 100));
        assert!(lax.is_exceeded(51, 100));
    }
}
