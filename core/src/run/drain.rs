//! What a property has cost since the source stopped sending it. Small deltas would each stay below the guard's limits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Agenda, Findings, JobKind, Round};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Drain {
    /// Deletes by a marker, in the runs since a row last had anything that it reads.
    pub deletes: i64,
    /// By field, the values that were cleared in the runs since a row last had its property.
    pub values: BTreeMap<String, i64>,
}

impl Drain {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn note(&mut self, mapping: &str, agenda: &Agenda, findings: &Findings) {
        match (findings.marker_sees, agenda.last(mapping, JobKind::Audit)) {
            (Some(true), _) => self.deletes = 0,
            (Some(false), Some(audit)) if !agenda.marked_held_because.contains_key(mapping) => {
                self.deletes += audit.tally.marked;
            }
            _ => {}
        }
        self.values.retain(|field, _| !findings.returned.contains(field));
        let writing = |kind| matches!(kind, JobKind::Members | JobKind::Records);
        let jobs: Vec<_> = agenda.jobs.iter().filter(|job| job.mapping == mapping && writing(job.kind)).collect();
        for (before, release) in jobs.iter().zip(jobs.iter().skip(1)) {
            if matches!(release.round, Round::Release { .. }) {
                for field in release.fields.intersection(&findings.vanished) {
                    *self.values.entry(field.clone()).or_default() += before.tally.held_values.get(field).unwrap_or(&0);
                }
            }
        }
    }
}
