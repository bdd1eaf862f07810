//! A run as it is stored, and the decisions about its course. Nothing here does I/O.

mod counts;
mod decision;
mod findings;
mod guard;
pub mod item_id;
mod job;
mod job_queue;
mod mapping_state;
mod only;
mod reads;
mod refused;
pub mod regroup;
mod release;
mod relink;
mod reread;
mod resting;
mod returns;
mod row_sizes;
mod series;
mod stored_job;
mod summary;
mod task;
mod undo;
mod vanished;

use std::collections::BTreeMap;
use std::sync::Arc;

use inlet_ports::{Lane, Message, RunId, WorkerId};
use inlet_value::Instant;
use serde::{Deserialize, Serialize};

pub use counts::{JobCounts, OpenCounts};
pub use decision::{Decision, Take};
pub use findings::{Confirmation, Gaps, Observed, Preflight, ReadFindings};
pub use item_id::{GroupRevision, OpenItemIds, split_id};
pub use job::{Job, JobKind, JobWork, Round};
pub use job_queue::{JobQueue, NextJob, SchedulingInput};
pub use mapping_state::{MappingState, RecentWrite, TargetSchema, WriteKind};
pub use only::{Only, Release, Selection};
pub use reads::{ReadProgress, ReadSpec};
pub use relink::{Mismatch, Relink};
pub use reread::{FetchOneSpec, Reread};
pub use resting::Resting;
pub use returns::Returns;
pub use row_sizes::RowSizes;
pub use summary::{Counts, MappingSummary, Mode, RunSummary, Status};
pub use task::{Claim, Task, WriteProgress};
pub use vanished::VanishedCounts;

/// A request for a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRequest {
    pub id: RunId,
    pub importer: String,
    pub options: RunOptions,
    pub trigger: Trigger,
    /// The run reads nothing before this time, so it can also serve any request that arrives until then.
    pub not_before: Instant,
    /// Set to continue the run with this id, which ended in the given phase.
    pub resumes: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunOptions {
    pub full: bool,
    /// Goes on although the target's schema has changed, or links are lost or lead to other records.
    pub force: bool,
    pub dry_run: bool,
    pub restore_deleted: bool,
    /// Applies decisions and tries open items again, and reads the source only if a decision needs that.
    pub items_only: bool,
    pub undoes: Option<RunId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relink: Option<Relink>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<Only>,
    /// For a dry run of an edit that isn't saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Trigger {
    Manual,
    Schedule,
    Webhook,
    NewFile,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Fetch,
    Plan,
    /// Runs the jobs of [`JobQueue::present`].
    Write,
    Finish,
    Ended,
}

/// Why a run ends before its work is done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Halt {
    /// `None` if the run was stopped, and didn't fail.
    pub error: Option<String>,
    /// The stage at which the run would continue. `None` if it never began.
    pub at: Option<Stage>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    #[serde(rename = "ticket")]
    pub request: RunRequest,
    /// The connector whose lease the run takes. See [`inlet_plan::Plan::lease_of`].
    pub connector: String,
    pub version: u32,
    pub started_at: Instant,
    pub ended_at: Option<Instant>,
    pub stage: Stage,
    /// Rises with every change of stage or job, and fences off the messages and steps of earlier ones.
    pub phase: u32,
    /// When the phase began, or its messages were last sent.
    pub touched_at: Instant,
    /// The worker that is responsible for sending the phase's messages. `is_dispatched` says whether it has sent them.
    pub driver: WorkerId,
    pub is_dispatched: bool,
    /// How often the phase's messages were sent again with no progress in between.
    pub revivals: u32,
    pub halt: Option<Halt>,
    pub superseded_by: Option<RunId>,
    pub undone_by: Option<RunId>,
    /// An undo has gone through this run's journal, and couldn't revert some writes.
    #[serde(default)]
    pub is_partly_undone: bool,
    /// The run's mappings in order, each with its state at the start.
    pub mappings: Vec<RunMapping>,
    pub decisions: Vec<Decision>,
    pub reads: Vec<ReadSpec>,
    /// How often the run has gone back to its fetch stage.
    #[serde(default)]
    pub rereads: u32,
    #[serde(rename = "survey")]
    pub preflight: Arc<Preflight>,
    #[serde(rename = "agenda")]
    pub job_queue: JobQueue,
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunMapping {
    pub key: String,
    /// The mapping's first key, if it has been renamed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    pub entity: String,
    /// For a composite, the parent mapping.
    pub parent: Option<String>,
    pub before: MappingState,
}

impl RunRequest {
    /// Whether it asks to continue `run` from where that has halted.
    pub(crate) fn continues(&self, run: &Run) -> bool {
        self.resumes == Some(run.phase) && run.can_resume()
    }
}

impl RunMapping {
    pub fn origin(&self) -> &str {
        self.origin.as_ref().unwrap_or(&self.key)
    }
}

impl Run {
    pub fn new(request: RunRequest, connector: &str, now: Instant, driver: WorkerId) -> Self {
        Self {
            started_at: now,
            request,
            connector: connector.to_owned(),
            version: 0,
            ended_at: None,
            stage: Stage::Fetch,
            phase: 0,
            touched_at: now,
            driver,
            is_dispatched: false,
            revivals: 0,
            halt: None,
            superseded_by: None,
            undone_by: None,
            is_partly_undone: false,
            mappings: Vec::new(),
            decisions: Vec::new(),
            reads: Vec::new(),
            rereads: 0,
            preflight: Arc::default(),
            job_queue: JobQueue::default(),
            notices: Vec::new(),
        }
    }

    pub fn id(&self) -> &RunId {
        &self.request.id
    }

    pub fn options(&self) -> &RunOptions {
        &self.request.options
    }

    pub fn enter(&mut self, stage: Stage, now: Instant, driver: WorkerId) {
        (self.stage, self.phase, self.touched_at) = (stage, self.phase + 1, now);
        (self.driver, self.is_dispatched, self.revivals) = (driver, false, 0);
    }

    pub fn states_before(&self) -> BTreeMap<&str, &MappingState> {
        self.mappings.iter().map(|mapping| (&*mapping.key, &mapping.before)).collect()
    }

    /// The name prefixes of the present phase's tasks.
    pub fn task_prefixes(&self) -> Vec<String> {
        match self.stage_prefix() {
            Some(prefix) => vec![prefix],
            None => self.job_queue.present().map(Self::job_prefix).collect(),
        }
    }

    pub fn task_name(&self, task: u32) -> String {
        match self.stage_prefix() {
            Some(prefix) => task::name(&prefix, task),
            None => {
                let (job, range) = self.job_queue.job_of(task);
                Self::job_task(job, range)
            }
        }
    }

    /// `None` in the write stage, where each job has a prefix of its own.
    fn stage_prefix(&self) -> Option<String> {
        match self.stage {
            Stage::Fetch if self.rereads == 0 => Some("read-".to_owned()),
            Stage::Fetch => Some(format!("reread-{}-", self.rereads)),
            Stage::Plan if self.rereads == 0 => Some("plan-".to_owned()),
            Stage::Plan => Some(format!("replan-{}-", self.rereads)),
            Stage::Write => None,
            Stage::Finish | Stage::Ended => Some(format!("finish-{}-", self.phase)),
        }
    }

    /// The reads that ask the source in the newest fetch stage, each in a task of its own.
    pub fn fetches(&self) -> impl Iterator<Item = &ReadSpec> {
        self.reads.iter().filter(|read| read.round == self.rereads && (read.within.is_none() || read.lookup.is_some()))
    }

    pub fn task_count(&self) -> u32 {
        match self.stage {
            Stage::Fetch => self.fetches().count() as u32,
            Stage::Write => self.job_queue.present().map(|job| self.job_queue.jobs[job].ranges).sum(),
            Stage::Plan | Stage::Finish => 1,
            Stage::Ended => 0,
        }
    }

    /// Whether one step is to do all of the stage's tasks, which spares small runs most of their invocations.
    pub fn is_light(&self) -> bool {
        match self.stage {
            _ if self.task_count() <= 1 => true,
            Stage::Fetch => self.reads.iter().all(|read| read.is_small),
            _ => self.job_queue.present().len() > 1,
        }
    }

    pub fn message(&self, partition: &str, task: Option<u32>, hops: u32) -> Message {
        let lane = if self.stage == Stage::Fetch { Lane::Fetch } else { Lane::Write };
        Message {
            partition: partition.to_owned(),
            run: self.id().clone(),
            lane,
            phase: self.phase,
            task,
            stride: None,
            hops,
            transient_faults: 0,
        }
    }

    pub fn chunk_folder(&self, partition: &str) -> String {
        format!("chunks/{partition}/{}", self.id())
    }

    pub fn journal_folder(&self, partition: &str) -> String {
        format!("journals/{partition}/{}", self.id())
    }

    /// The name of a batch's journal. Only journals of writes to the target are kept once the run can't continue, so
    /// the others are stored with the chunks.
    pub fn journal_name(&self, partition: &str, job: usize, range: u32, batch: u32) -> String {
        let is_kept = self.job_queue.jobs[job].writes_target() && !self.options().dry_run;
        let folder = if is_kept { self.journal_folder(partition) } else { self.chunk_folder(partition) };
        format!("{folder}/{}-{batch}", Self::job_task(job, range))
    }

    /// The name prefix of a job's tasks.
    pub fn job_prefix(job: usize) -> String {
        format!("job-{job}-")
    }

    pub fn job_task(job: usize, range: u32) -> String {
        task::name(&Self::job_prefix(job), range)
    }

    /// Whether the run is neither an undo, nor a run that only applies decisions or syncs a few rows.
    pub(crate) fn is_import(&self) -> bool {
        self.options().undoes.is_none()
            && self.options().only.is_none()
            && !(self.options().items_only && self.reads.is_empty())
    }
}

impl RunOptions {
    /// Whether a run with these options does all that `wanted` asks for.
    pub(crate) fn covers(&self, wanted: &Self) -> bool {
        self.joined(wanted).as_ref() == Some(self)
    }

    pub(crate) fn joined(&self, other: &Self) -> Option<Self> {
        let is_alike = (self.dry_run, &self.undoes, &self.relink, &self.only, self.draft)
            == (other.dry_run, &other.undoes, &other.relink, &other.only, other.draft);
        is_alike.then(|| Self {
            full: self.full || other.full,
            force: self.force || other.force,
            restore_deleted: self.restore_deleted || other.restore_deleted,
            items_only: self.items_only && other.items_only,
            ..self.clone()
        })
    }
}
