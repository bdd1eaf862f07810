//! Decides who owns a field. Every write depends on this decision.

use inlet_plan::Policy;
use inlet_value::{Digest, Value};

/// What the source last said for a field, and how the target stored that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Baseline {
    pub source: Digest,
    stored: Digest,
}

impl Baseline {
    pub fn new(source: Digest, stored: Digest) -> Self {
        Self { source, stored }
    }

    pub fn stored(self) -> Digest {
        self.stored
    }
}

/// As much of a value as the decision needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FieldState {
    pub digest: Digest,
    pub is_empty: bool,
}

impl From<&Value> for FieldState {
    fn from(value: &Value) -> Self {
        Self { digest: value.digest(), is_empty: value.is_empty() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldVerdict {
    /// The target has the source's value, which becomes the baseline.
    Agree,
    Write,
    /// The target's value stays, and so does the baseline.
    Keep,
    /// The target's value stays, and someone has to decide.
    Conflict,
}

/// Decides one field of a record that exists. Without a baseline, Inlet meets the field for the first time.
pub fn decide(policy: Policy, last: Option<Baseline>, source: FieldState, target: FieldState) -> FieldVerdict {
    if source.digest == target.digest {
        return FieldVerdict::Agree;
    }
    let source_changed = last.is_none_or(|last| last.source != source.digest);
    let changed_here = last.map_or(!target.is_empty, |last| last.stored() != target.digest);
    match policy {
        Policy::Create => FieldVerdict::Keep,
        Policy::Empty if target.is_empty && !source.is_empty && (source_changed || changed_here) => FieldVerdict::Write,
        Policy::Empty => FieldVerdict::Keep,
        Policy::Source if source_changed || changed_here => FieldVerdict::Write,
        Policy::Protected if source_changed && !changed_here => FieldVerdict::Write,
        Policy::Protected if source_changed && !(source.is_empty && target.is_empty) => FieldVerdict::Conflict,
        Policy::Source | Policy::Protected => FieldVerdict::Keep,
    }
}

/// Whether [`decide`] leaves both the field and its baseline as they are, whatever the target holds.
pub fn is_settled(policy: Policy, last: Option<Baseline>, source: Digest) -> bool {
    matches!(policy, Policy::Protected | Policy::Create) && last == Some(Baseline::new(source, source))
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICIES: [Policy; 4] = [Policy::Protected, Policy::Source, Policy::Empty, Policy::Create];

    /// Every way in which four values can be equal or differ, empty ones among them.
    fn cases() -> Vec<(Option<Baseline>, FieldState, FieldState)> {
        let values: Vec<FieldState> = [Value::Null, "".into(), "a".into(), "b".into(), "c".into(), "d".into()]
            .iter()
            .map(FieldState::from)
            .collect();
        let pairs: Vec<_> = values.iter().flat_map(|a| values.iter().map(move |b| (*a, *b))).collect();
        let baselines =
            pairs.iter().map(|(said, stored)| Some(Baseline::new(said.digest, stored.digest))).chain([None]);
        baselines.flat_map(|last| pairs.iter().map(move |(source, target)| (last, *source, *target))).collect()
    }

    #[test]
    fn only_the_source_policy_overwrites_a_local_value() {
        for (last, source, target) in cases() {
            let is_local = !target.is_empty && last.is_none_or(|last| last.stored() != target.digest);
            for policy in POLICIES {
                let writes = decide(policy, last, source, target) == FieldVerdict::Write;
                if is_local {
                    assert_eq!(
                        writes,
                        policy == Policy::Source && source != target,
                        "{policy:?} {last:?} {source:?} {target:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_protected_field_that_was_cleared_here_stays_cleared() {
        for (last, source, target) in cases() {
            if target.is_empty && last.is_some_and(|last| last.stored() != target.digest) {
                assert_ne!(decide(Policy::Protected, last, source, target), FieldVerdict::Write);
            }
        }
    }

    #[test]
    fn nothing_happens_while_neither_side_has_changed() {
        for (_, source, target) in cases() {
            for policy in POLICIES {
                let verdict = decide(policy, Some(Baseline::new(source.digest, target.digest)), source, target);
                assert!(
                    matches!(verdict, FieldVerdict::Agree | FieldVerdict::Keep),
                    "{policy:?} {source:?} {target:?}"
                );
            }
        }
    }

    #[test]
    fn a_settled_field_needs_no_look_at_the_target() {
        let cases = cases().into_iter().flat_map(|case| POLICIES.map(|policy| (policy, case)));
        let settled: Vec<_> =
            cases.filter(|(policy, (last, source, _))| is_settled(*policy, *last, source.digest)).collect();
        assert!(!settled.is_empty());
        for (policy, (last, source, target)) in settled {
            assert!(matches!(decide(policy, last, source, target), FieldVerdict::Agree | FieldVerdict::Keep));
        }
    }

    #[test]
    fn a_change_at_the_source_is_never_dropped_from_a_protected_field() {
        for (last, source, target) in cases() {
            if last.is_none_or(|last| last.source != source.digest) && !(source.is_empty && target.is_empty) {
                let untouched = last.map_or(target.is_empty, |last| last.stored() == target.digest);
                let expected = match (source == target, untouched) {
                    (true, _) => FieldVerdict::Agree,
                    (false, true) => FieldVerdict::Write,
                    (false, false) => FieldVerdict::Conflict,
                };
                assert_eq!(decide(Policy::Protected, last, source, target), expected);
            }
        }
    }

    #[test]
    fn the_other_policies_never_conflict_and_write_only_where_they_may() {
        for (last, source, target) in cases() {
            assert!(matches!(decide(Policy::Create, last, source, target), FieldVerdict::Agree | FieldVerdict::Keep));
            assert_ne!(decide(Policy::Source, last, source, target), FieldVerdict::Conflict);
            let verdict = decide(Policy::Empty, last, source, target);
            assert_ne!(verdict, FieldVerdict::Conflict);
            if last.is_none() {
                assert_eq!(verdict == FieldVerdict::Write, target.is_empty && !source.is_empty);
            }
        }
    }
}
