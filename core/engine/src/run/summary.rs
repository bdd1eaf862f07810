//! A run as people and scripts see it.

use inlet_ports::{Retry, RunId};
use inlet_value::Instant;
use serde::Serialize;

use super::{JobCounts, JobKind, OpenCounts, Run, RunMapping, RunRequest, Stage, Trigger};
use crate::storage::staging::Channel;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub run: RunId,
    pub importer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    pub status: Status,
    pub mode: Mode,
    /// `read` and `failed` count rows, and the others records: a changed child counts as its parent's update.
    pub counts: Counts,
    pub mappings: Vec<MappingSummary>,
    pub trigger: Trigger,
    pub version: Option<u32>,
    pub started_at: Option<Instant>,
    pub ended_at: Option<Instant>,
    pub dry_run: bool,
    pub relinks: bool,
    /// It applies decisions or releases fields.
    pub decides: bool,
    pub can_resume: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undoes: Option<RunId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undone_by: Option<RunId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub notices: Vec<String>,
    /// What a run that hasn't ended is doing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MappingSummary {
    pub mapping: String,
    pub entity: String,
    /// For a composite, whose counts are of its rows and not of records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    pub mode: Mode,
    pub counts: Counts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    /// Behind another run of its connector.
    Waiting,
    Running,
    Succeeded,
    Partial,
    Failed,
    Stopped,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    Full,
    Delta,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub read: i64,
    pub created: i64,
    pub updated: i64,
    pub unchanged: i64,
    pub skipped: i64,
    pub deleted: i64,
    /// Rows in `rejected` items after the run.
    pub failed: i64,
    /// Of the skipped, those whose record was deleted here.
    pub passed_over: i64,
    pub conflicts: i64,
    /// Deletes and clearings that wait for a decision.
    pub held: i64,
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Waiting | Self::Running)
    }
}

impl Counts {
    fn new(counts: &JobCounts, open: OpenCounts) -> Self {
        let JobCounts { read, created, updated, unchanged, skipped, passed_over, deleted, .. } = *counts;
        let (failed, conflicts, held) = (open.rejected, open.conflicts, open.held_deletes + open.held_clears);
        Self { read, created, updated, unchanged, skipped, deleted, failed, passed_over, conflicts, held }
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        let Self { read, created, updated, unchanged, skipped, deleted, failed, passed_over, conflicts, held } = other;
        (self.read, self.created, self.updated) = (self.read + read, self.created + created, self.updated + updated);
        (self.unchanged, self.skipped) = (self.unchanged + unchanged, self.skipped + skipped);
        (self.deleted, self.failed, self.held) = (self.deleted + deleted, self.failed + failed, self.held + held);
        (self.passed_over, self.conflicts) = (self.passed_over + passed_over, self.conflicts + conflicts);
    }
}

impl RunSummary {
    pub(crate) fn waiting(request: &RunRequest) -> Self {
        Self {
            run: request.id.clone(),
            importer: request.importer.clone(),
            connection: request.id.connection().map(str::to_owned),
            status: Status::Waiting,
            mode: if request.options.full { Mode::Full } else { Mode::Delta },
            counts: Counts::default(),
            mappings: Vec::new(),
            trigger: request.trigger,
            version: None,
            started_at: None,
            ended_at: None,
            dry_run: request.options.dry_run,
            relinks: request.options.relink.is_some(),
            decides: request.options.items_only,
            can_resume: false,
            undoes: request.options.undoes.clone(),
            undone_by: None,
            error: None,
            notices: Vec::new(),
            activity: Some("waiting for another run of its connector".to_owned()),
            retry: None,
        }
    }
}

impl Run {
    pub fn summary(&self) -> RunSummary {
        let mappings: Vec<_> = self.mappings.iter().map(|mapping| self.mapping_summary(mapping)).collect();
        let counts = self.counts(&mappings);
        let status = match &self.halt {
            _ if self.stage != Stage::Ended => Status::Running,
            Some(halt) if halt.error.is_some() => Status::Failed,
            Some(_) => Status::Stopped,
            None if counts.failed + counts.conflicts + counts.held + self.job_queue.unreverted() > 0
                || !self.preflight.doubtful.is_empty() =>
            {
                Status::Partial
            }
            None => Status::Succeeded,
        };
        let is_full = !self.reads.is_empty() && mappings.iter().all(|mapping| mapping.mode == Mode::Full);
        RunSummary {
            status,
            mode: if is_full { Mode::Full } else { Mode::Delta },
            counts,
            mappings,
            version: self.options().draft.is_none().then_some(self.version),
            started_at: Some(self.started_at),
            ended_at: self.ended_at,
            can_resume: self.can_resume(),
            undone_by: self.undone_by.clone(),
            error: self.halt.as_ref().and_then(|halt| halt.error.clone()),
            notices: self.all_notices(),
            activity: self.activity(),
            ..RunSummary::waiting(&self.request)
        }
    }

    /// The notices of the plan step, followed by those that come from the jobs.
    fn all_notices(&self) -> Vec<String> {
        let (job_queue, mut notices) = (&self.job_queue, self.notices.clone());
        let held = job_queue.held_because.iter().chain(&job_queue.marked_held_because);
        for (mapping, reason) in held.filter(|(mapping, _)| job_queue.left_open(mapping).held_deletes > 0) {
            notices.push(format!("{mapping}: deletes are held for a decision, because {reason}."));
        }
        let parent_index =
            self.mappings.iter().filter_map(|mapping| job_queue.last(&mapping.key, JobKind::ParentIndex));
        for job in parent_index.filter(|job| job.counts.contested > 0) {
            notices.push(format!(
                "{}: `uniqueKeys` is `true`, but the source lists keys under several parents ({} of them), and only the \
                 newest row of each is kept. If keys start again in each parent, set it to `false`.",
                job.mapping, job.counts.contested
            ));
        }
        for job in job_queue.jobs.iter().filter(|job| job.counts.rekeyed > 0) {
            notices.push(format!("{}: a new key has taken over {} of the records.", job.mapping, job.counts.rekeyed));
        }
        notices.extend(self.relink_notices());
        for counts in job_queue.jobs.iter().map(|job| &job.counts) {
            notices.extend(counts.left.iter().map(|left| format!("Left as it is: {left}")));
            notices.extend(counts.unreverted_named.iter().map(|unreverted| format!("Not taken back: {unreverted}")));
        }
        if let Some(undone) = self.options().undoes.as_ref().filter(|_| self.stage == Stage::Ended) {
            if self.options().dry_run {
                notices.push("A dry run can't tell which writes the target's constraints would refuse.".to_owned());
            } else if job_queue.unreverted() > 0 {
                notices.push(format!("Once the cause is cleared, `inlet undo {undone}` takes back the rest."));
            }
        }
        notices
    }

    pub fn can_resume(&self) -> bool {
        let is_halted = self.stage == Stage::Ended && self.halt.as_ref().is_some_and(|halt| halt.at.is_some());
        is_halted && self.superseded_by.is_none() && !self.options().dry_run
    }

    fn activity(&self) -> Option<String> {
        Some(match (self.stage, self.job_queue.jobs.last()) {
            (Stage::Ended, _) => return None,
            _ if self.halt.as_ref().is_some_and(|halt| halt.error.is_some()) => "ending after an error".to_owned(),
            _ if self.halt.is_some() => "stopping".to_owned(),
            (Stage::Fetch, _) if self.rereads > 0 => "asking the source again".to_owned(),
            (Stage::Fetch, _) => "reading".to_owned(),
            (Stage::Write, Some(job)) if job.kind() == JobKind::Audit => format!("checking {}", job.mapping),
            (Stage::Write, Some(job)) if matches!(job.kind(), JobKind::Regroup { .. }) => {
                format!("sorting {}", job.mapping)
            }
            (Stage::Write, Some(job)) if self.options().undoes.is_some() => format!("taking back {}", job.mapping),
            (Stage::Write, Some(job)) => format!("writing {}", job.mapping),
            (Stage::Finish, _) => "finishing".to_owned(),
            _ => "planning".to_owned(),
        })
    }

    fn mapping_summary(&self, mapping: &RunMapping) -> MappingSummary {
        let jobs = self
            .job_queue
            .jobs
            .iter()
            .filter(|job| job.mapping == mapping.key && job.section.channel != Channel::Patches);
        let mut counts =
            Counts::new(&JobCounts::sum(jobs.map(|job| &job.counts)), self.job_queue.left_open(&mapping.key));
        counts.skipped += self
            .job_queue
            .jobs
            .iter()
            .filter(|job| job.mapping == mapping.key)
            .map(|job| job.counts.unreverted)
            .sum::<i64>();
        let read = self.reads.iter().find(|read| read.mappings.contains(&mapping.key));
        if let Some(read) = read {
            counts.read = read.progress.rows.max(counts.read + read.progress.filtered);
            counts.skipped += read.progress.filtered;
        }
        MappingSummary {
            mapping: mapping.key.clone(),
            entity: mapping.entity.clone(),
            parent: mapping.parent.clone(),
            mode: if read.is_some_and(|read| read.is_full()) { Mode::Full } else { Mode::Delta },
            counts,
        }
    }

    fn counts(&self, mappings: &[MappingSummary]) -> Counts {
        let mut open = OpenCounts::default();
        self.mappings.iter().for_each(|mapping| open.add(self.job_queue.left_open(&mapping.key)));
        let records =
            JobCounts::sum(self.job_queue.jobs.iter().filter(|job| job.writes_target()).map(|job| &job.counts));
        let read = self.reads.iter().map(|read| {
            let fed = mappings.iter().filter(|mapping| read.mappings.contains(&mapping.mapping));
            fed.map(|mapping| mapping.counts.read).max().unwrap_or(read.progress.rows)
        });
        let skipped = match self.options().undoes {
            Some(_) => records.skipped + records.unreverted,
            None => mappings.iter().map(|mapping| mapping.counts.skipped).sum(),
        };
        Counts { read: read.sum(), skipped, ..Counts::new(&records, open) }
    }
}
