//! A task as it is stored: its claim and its progress.

use std::collections::BTreeMap;

use inlet_ports::{Retry, WorkerId, Workers};
use inlet_value::{Instant, KeyHash};
use serde::{Deserialize, Serialize};

use super::{JobCounts, ReadProgress};
use crate::storage::staging::ChunkRef;

pub(super) fn name(prefix: &str, task: u32) -> String {
    format!("{prefix}{task:04}")
}

/// The progress of one read, one range of a job, or the run's plan or finish. Each write of it is conditional.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub claim: Option<Claim>,
    pub is_done: bool,
    pub touched_at: Instant,
    /// The source has asked for a pause until then.
    pub not_before: Option<Instant>,
    /// How many claims have expired since the last progress.
    pub deaths: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    pub chunks: Vec<ChunkRef>,
    /// The progress by stream, for the stream that is read and those that are nested in it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reads: BTreeMap<String, ReadProgress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<WriteProgress>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub worker: WorkerId,
    pub until: Instant,
    /// Tells the steps of one worker apart.
    pub token: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WriteProgress {
    /// The last key that is done.
    pub through: Option<KeyHash>,
    /// How many batches have a closed journal. If the next batch has a journal too, it is open.
    pub batches: u32,
    /// For an undo, the batch and round of the undone run that was reverted last.
    pub undone: Option<(u32, usize)>,
    #[serde(rename = "tally")]
    pub counts: JobCounts,
}

impl Task {
    pub fn is_claimed(&self, now: Instant, workers: &dyn Workers) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.until > now && !workers.is_gone(&claim.worker))
    }
}
