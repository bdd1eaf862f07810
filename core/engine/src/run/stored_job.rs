//! A job as it is stored in a run's document: one flat object for every kind.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::job::{FirstPass, Job, JobKind, JobWork, Round, WritePass};
use super::{JobCounts, Resting};
use crate::storage::staging::Section;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredJob {
    mapping: String,
    kind: JobKind,
    round: Round,
    ranges: u32,
    section: Section,
    inputs: Vec<String>,
    ahead: BTreeSet<String>,
    empty: BTreeSet<String>,
    #[serde(default)]
    holds_marked: bool,
    #[serde(default)]
    frees_displaced: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    fields: BTreeSet<String>,
    has_reference_rounds: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    resting: Option<Resting>,
    #[serde(default)]
    undo_pass: u8,
    #[serde(rename = "tally")]
    counts: JobCounts,
}

impl From<StoredJob> for Job {
    fn from(stored: StoredJob) -> Self {
        let StoredJob { mapping, kind, round, ranges, section, inputs, empty, counts, .. } = stored;
        let StoredJob { ahead, holds_marked, frees_displaced, has_reference_rounds, resting, .. } = stored;
        let mut work = JobWork::new(kind, round);
        match &mut work {
            JobWork::Undo { pass, .. } => *pass = stored.undo_pass,
            JobWork::Values { fields } => *fields = stored.fields,
            other => match other.write_pass() {
                Some(WritePass::First(pass)) => {
                    *pass = FirstPass { ahead, holds_marked, frees_displaced, has_reference_rounds, resting }
                }
                Some(WritePass::References { has_further_rounds }) => *has_further_rounds = has_reference_rounds,
                Some(WritePass::Release { fields, .. }) => *fields = stored.fields,
                Some(WritePass::Refused) | None => {}
            },
        }
        Self { mapping, work, ranges, section, inputs, empty, counts }
    }
}

impl From<Job> for StoredJob {
    fn from(job: Job) -> Self {
        let FirstPass { ahead, holds_marked, frees_displaced, resting, .. } =
            job.first_pass().cloned().unwrap_or_default();
        let fields = match (&job.work, job.write_pass()) {
            (JobWork::Values { fields }, _) | (_, Some(WritePass::Release { fields, .. })) => fields.clone(),
            _ => BTreeSet::new(),
        };
        Self {
            kind: job.kind(),
            round: job.round(),
            has_reference_rounds: job.has_reference_rounds(),
            undo_pass: job.undo_pass().unwrap_or(0),
            mapping: job.mapping,
            ranges: job.ranges,
            section: job.section,
            inputs: job.inputs,
            ahead,
            empty: job.empty,
            holds_marked,
            frees_displaced,
            resting,
            fields,
            counts: job.counts,
        }
    }
}
