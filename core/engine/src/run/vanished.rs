//! Sums up, across runs, what was deleted or cleared since the source stopped sending a property. Without the sum,
//! small deltas would each stay below the guard's limits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::job::WritePass;
use super::{JobKind, JobQueue, ReadFindings};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct VanishedCounts {
    /// Deletes by marker in the runs since a row last had any property that the marker reads.
    pub deletes: i64,
    /// By field, the values that were cleared in the runs since a row last had its property.
    pub values: BTreeMap<String, i64>,
}

impl VanishedCounts {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn note(&mut self, mapping: &str, job_queue: &JobQueue, findings: &ReadFindings) {
        match (findings.marker_sees, job_queue.last(mapping, JobKind::Audit)) {
            (Some(true), _) => self.deletes = 0,
            (Some(false), Some(audit)) if !job_queue.marked_held_because.contains_key(mapping) => {
                self.deletes += audit.counts.marked;
            }
            _ => {}
        }
        self.values.retain(|field, _| !findings.returned.contains(field));
        let jobs: Vec<_> = job_queue.jobs.iter().filter(|job| job.mapping == mapping && job.stores_rows()).collect();
        for (before, release) in jobs.iter().zip(jobs.iter().skip(1)) {
            if let Some(WritePass::Release { fields, .. }) = release.write_pass() {
                for field in fields.intersection(&findings.vanished) {
                    *self.values.entry(field.clone()).or_default() +=
                        before.counts.held_values.get(field).unwrap_or(&0);
                }
            }
        }
    }
}
