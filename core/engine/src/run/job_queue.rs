//! The write jobs of a run, which run one after the other. Whether a job is needed is known only once the earlier ones
//! have ended.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::replace;

use inlet_plan::{Mapping, Plan};
use serde::{Deserialize, Serialize};

use super::guard::Ruling;
use super::job::WritePass;
use super::{Decision, Job, JobKind, MappingState, OpenCounts, Preflight, ReadFindings, Reread, Round};
use crate::storage::staging::{Channel, ChunkRef, Section};

/// A reference may wait for a row that itself waits for another. What is unresolved after this many rounds is left to
/// the next run.
const REFERENCE_ROUNDS: usize = 3;
pub(super) const MAX_RANGES: u64 = 4096;
/// How many staged bytes a link counts as, when sizing the ranges of a full read that has to scan the ledger.
const LINK_BYTES: u64 = 300;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobQueue {
    /// The jobs that have begun.
    pub jobs: Vec<Job>,
    /// How many of the jobs before the last one form a [series](super::series) with it.
    #[serde(default)]
    pub(super) series: usize,
    /// The jobs that run before the planned ones, since they may send the run back to the source.
    #[serde(default, skip_serializing_if = "VecDeque::is_empty")]
    pub(super) checks: VecDeque<Job>,
    pub(super) planned: VecDeque<Job>,
    pub(super) unread: Vec<Unread>,
    /// By mapping, the size of everything that was staged for it.
    staged_bytes: BTreeMap<String, u64>,
    /// By mapping, why the guard holds its deletes by absence. `marked_held_because` does the same for deletes by
    /// marker or tombstone.
    pub held_because: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub marked_held_because: BTreeMap<String, String>,
}

/// Chunks that no job has consumed yet: their section, the name prefix of the tasks that staged them, their bytes, their
/// number, and the bits of their bands.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Unread(pub Section, pub String, pub u64, #[serde(default)] pub u32, #[serde(default)] pub u32);

pub enum NextJob {
    /// Run the last job in [`JobQueue::jobs`].
    Job,
    /// Read the source again for these mappings.
    Reread(Vec<(String, Reread)>),
    /// The run must stop for the given reason. Nothing has been written.
    Stop(String),
    Finish,
}

/// The input for choosing the next job.
pub struct SchedulingInput<'a> {
    pub plan: &'a Plan,
    pub preflight: &'a Preflight,
    pub before: BTreeMap<&'a str, &'a MappingState>,
    pub range_bytes: u64,
    pub fan_in: u32,
    /// The run goes on although links are lost.
    pub is_forced: bool,
    pub decisions: &'a [Decision],
    /// No option of the run changes what becomes of the open items.
    pub may_rest_items: bool,
}

/// The kinds of job that store a mapping's rows, in order.
pub(super) fn kinds(mapping: &Mapping) -> &'static [JobKind] {
    match &mapping.composite {
        None => &[JobKind::Records],
        Some(composite) if composite.embedded => &[JobKind::ChildSets],
        Some(_) => &[JobKind::ChildSets, JobKind::Records],
    }
}

impl JobQueue {
    /// Plans the jobs of an import. `mappings` are in run order.
    pub fn lay_out(&mut self, mappings: &[&Mapping]) {
        const RELEASE: Round = Round::Release { deletes: false };
        let ahead = |position: usize| -> BTreeSet<String> {
            let is_later = |referent: &&String| mappings[position..].iter().any(|mapping| mapping.key == **referent);
            mappings[position].referents().filter(is_later).cloned().collect()
        };
        let pending: BTreeSet<_> = (0..mappings.len()).flat_map(ahead).collect();
        let pending_jobs = mappings.iter().filter(|mapping| pending.contains(&mapping.key));
        self.planned = pending_jobs.map(|mapping| Job::new(mapping, JobKind::PendingKeys, Round::First)).collect();
        self.check(mappings);
        let release = |mapping, kind| [Job::new(mapping, JobKind::Values, RELEASE), Job::new(mapping, kind, RELEASE)];
        for (position, mapping) in mappings.iter().enumerate() {
            if mapping.composite.is_none()
                && (!mapping.candidates.is_empty() || !mapping.references_in_key().is_empty())
            {
                let jobs = [JobKind::Departures, JobKind::CandidateCollisions, JobKind::Refile, JobKind::Unlink];
                self.planned.extend(jobs.map(|kind| Job::new(mapping, kind, Round::First)));
            } else if !mapping.is_child() {
                self.planned.push_back(Job::new(mapping, JobKind::CandidateCollisions, Round::First));
            }
            for &kind in kinds(mapping) {
                let mut job = Job::new(mapping, kind, Round::First);
                if let Some(WritePass::First(pass)) = job.work.write_pass() {
                    pass.ahead = ahead(position);
                }
                self.planned.push_back(job);
                if kind == JobKind::ChildSets {
                    self.planned.extend(release(mapping, kind));
                }
            }
        }
        if !pending.is_empty() {
            self.plan_references(mappings);
        }
        // In reverse order, so that a record is deleted before the record that it refers to.
        let owners = mappings.iter().rev().filter(|mapping| mapping.composite.is_none());
        self.planned.extend(owners.flat_map(|mapping| release(mapping, JobKind::Records)));
    }

    pub(super) fn plan_references(&mut self, mappings: &[&Mapping]) {
        for mapping in mappings.iter().cycle().take(REFERENCE_ROUNDS * mappings.len()) {
            self.planned.extend(kinds(mapping).iter().map(|&kind| Job::new(mapping, kind, Round::References)));
        }
    }

    /// Plans the jobs that look at what was just read for these mappings.
    pub fn check(&mut self, mappings: &[&Mapping]) {
        self.checks.retain(|job| mappings.iter().all(|mapping| mapping.key != job.mapping));
        for mapping in mappings.iter().rev().filter(|mapping| mapping.is_child()) {
            self.checks.push_front(Job::new(mapping, JobKind::ParentIndex, Round::First));
        }
        for mapping in mappings.iter().filter(|mapping| mapping.is_line_table()) {
            self.checks.push_front(Job::new(mapping, JobKind::LineIndex, Round::First));
            self.checks.push_front(Job::new(mapping, JobKind::LineSets, Round::First));
        }
        for mapping in mappings {
            // The newest generation ends up first in the queue, and its links take precedence.
            for (generation, _) in Vec::from_iter(mapping.formers_from(0)).into_iter().rev() {
                for kind in [JobKind::Unlink, JobKind::Refile, JobKind::Carry { generation }] {
                    self.checks.push_front(Job::new(mapping, kind, Round::First));
                }
            }
        }
        self.checks.extend(mappings.iter().map(|mapping| Job::new(mapping, JobKind::Audit, Round::First)));
    }

    /// Notes the chunks of one stage or job, each with the name of its task.
    pub fn add_chunks<'a>(&mut self, chunks: impl Iterator<Item = (&'a str, &'a ChunkRef)>) {
        let mut by_section = BTreeMap::new();
        for (task, chunk) in chunks {
            let new = || Unread(chunk.section.clone(), task.to_owned(), 0, 0, chunk.band.bits);
            let Unread(_, prefix, bytes, count, _) = by_section.entry(&chunk.section).or_insert_with(new);
            // The longer the prefix, the fewer other tasks the section's job has to go through.
            prefix.truncate(prefix.bytes().zip(task.bytes()).take_while(|(a, b)| a == b).count());
            (*bytes, *count) = (*bytes + chunk.bytes(), *count + 1);
            // A regrouped chunk holds what was counted before.
            if chunk.band.bits == 0 {
                *self.staged_bytes.entry(chunk.section.mapping.to_string()).or_default() += chunk.bytes();
            }
        }
        self.unread.extend(by_section.into_values());
    }

    pub(super) fn upcoming(&self) -> impl Iterator<Item = &Job> {
        self.checks.iter().chain(&self.planned)
    }

    /// Begins the next job that has anything to do.
    pub fn open_next(&mut self, input: &SchedulingInput<'_>) -> NextJob {
        if let Some(reason) = self.refuse_carry(input) {
            return NextJob::Stop(reason);
        }
        if let Some(job) = self.open_regroup(input) {
            return self.begin(job);
        }
        // A job that has nothing to do changes no reason to read again, so once at each of the two points is enough.
        let (mut has_reached_audits, mut has_ended_checks) = (false, false);
        loop {
            let may_reread = match self.checks.front() {
                // Decide on full reads before any audit, since auditing a delta is wasted if a full read replaces it.
                Some(next) => next.kind() == JobKind::Audit && !replace(&mut has_reached_audits, true),
                None => !replace(&mut has_ended_checks, true),
            };
            if may_reread && let Some(rereads) = self.rereads(input) {
                return NextJob::Reread(rereads);
            }
            if self.planned.is_empty() {
                self.plan_next_undo_pass();
                self.plan_next_refused_pass(input);
            }
            let Some(job) = self.checks.pop_front().or_else(|| self.planned.pop_front()) else {
                return NextJob::Finish;
            };
            if let Some(job) = self.open(job, input) {
                return self.begin(job);
            }
        }
    }

    /// Deletes are confirmed only after all checks, and once no delta has to be replaced.
    fn rereads(&self, input: &SchedulingInput<'_>) -> Option<Vec<(String, Reread)>> {
        let mut rereads = self.full_reads(input);
        if rereads.is_empty() && self.checks.is_empty() {
            rereads = self.confirmations(input);
        }
        (!rereads.is_empty()).then_some(rereads)
    }

    fn begin(&mut self, job: Job) -> NextJob {
        self.jobs.push(job);
        self.series = 0;
        NextJob::Job
    }

    /// `None` if the job has nothing to do.
    pub(super) fn open(&mut self, mut job: Job, input: &SchedulingInput<'_>) -> Option<Job> {
        if matches!(job.kind(), JobKind::Undo { .. }) || job.round() == Round::Refused {
            return Some(job);
        }
        let (mapping, before) = (input.plan.mapping(&job.mapping)?, input.before.get(&*job.mapping)?);
        let findings = input.preflight.about(&job.mapping);
        let bytes = self.unread_bytes(&job);
        job.inputs = self.unread_of(&job).map(|Unread(_, tasks, ..)| tasks.clone()).collect();
        let is_needed = match (job.kind(), job.round()) {
            (JobKind::Retired | JobKind::Regroup { .. }, _) => false,
            (JobKind::PendingKeys | JobKind::ParentIndex | JobKind::CandidateCollisions | JobKind::Refile, _) => {
                bytes > 0
            }
            (JobKind::LineSets | JobKind::LineIndex | JobKind::Unlink, _) => bytes > 0,
            (JobKind::Departures, _) => bytes > 0 && self.may_have_departures(mapping, before, findings),
            (JobKind::Carry { generation }, _) => {
                generation >= before.carried_through && (bytes > 0 || findings.lists_everything())
            }
            (JobKind::Audit, _) => findings.needs_audit,
            (JobKind::Values, _) => self.look_for_values(&mut job, mapping, findings),
            (_, Round::First | Round::Refused) => true,
            (_, Round::References) => bytes > 0 || self.awaits_references(job.kind(), mapping),
            (_, Round::Release { .. }) => self.release(&mut job, mapping, before, input.preflight),
        };
        if !is_needed {
            return None;
        }
        job.ranges = self.ranges_for(&job, input)?;
        if !job.only_looks() {
            self.unread.retain(|Unread(section, ..)| *section != job.section);
        }
        let (kind, has_reference_rounds) =
            (job.kind(), self.planned.iter().any(|later| later.round() == Round::References));
        match job.work.write_pass() {
            Some(WritePass::First(pass)) => {
                pass.holds_marked = kind == kinds(mapping)[0] && self.hold_marked(mapping, before, input.preflight);
                pass.frees_displaced = kind == JobKind::ChildSets
                    && self.rule_on_displaced(mapping, before, input.preflight) == Some(Ruling::CarryOut);
                pass.has_reference_rounds = has_reference_rounds;
                pass.resting = self.resting(mapping, before, input);
            }
            Some(WritePass::References { has_further_rounds }) => *has_further_rounds = has_reference_rounds,
            _ => {}
        }
        job.empty = self.still_empty(mapping, input);
        Some(job)
    }

    fn unread_of(&self, job: &Job) -> impl Iterator<Item = &Unread> {
        self.unread.iter().filter(|Unread(section, ..)| *section == job.section)
    }

    pub(super) fn unread_bytes(&self, job: &Job) -> u64 {
        self.unread_of(job).map(|Unread(_, _, bytes, ..)| bytes).sum()
    }

    /// `None` if the run doesn't have the job's mapping.
    pub(super) fn ranges_for(&self, job: &Job, input: &SchedulingInput<'_>) -> Option<u32> {
        let (mapping, before) = (input.plan.mapping(&job.mapping)?, input.before.get(&*job.mapping)?);
        let mut bytes = self.unread_bytes(job);
        if job.kind() == JobKind::Records && job.section.channel != Channel::Deletes && bytes > 0 {
            bytes += self.composite_bytes(input.plan, mapping);
        }
        if job.round() == Round::First && input.preflight.about(&job.mapping).is_full {
            bytes = bytes.max(before.records.unsigned_abs() * LINK_BYTES);
        }
        Some(bytes.div_ceil(input.range_bytes).clamp(1, MAX_RANGES) as u32)
    }

    /// Whether a key that has a record may be gone.
    fn may_have_departures(&self, mapping: &Mapping, before: &MappingState, findings: &ReadFindings) -> bool {
        let has_missing = match self.last(&mapping.key, JobKind::Audit).filter(|_| mapping.deletes.missing) {
            Some(audit) => audit.counts.open.held_deletes > 0,
            None => findings.lists_everything(),
        };
        before.records > 0 && (has_missing || findings.marked > 0 || !before.open.is_empty())
    }

    /// The reason to stop the run, if most links have no row under the new `match` and most rows have no link. Each
    /// such row would create a duplicate.
    fn refuse_carry(&self, input: &SchedulingInput<'_>) -> Option<String> {
        let is_carry = |job: &&Job| matches!(job.kind(), JobKind::Carry { .. });
        let Job { mapping: key, counts, .. } = self.jobs.last().filter(is_carry).filter(|_| !input.is_forced)?;
        let is_first_read = !input.before.get(key.as_str())?.is_current_for(input.plan.mapping(key)?);
        let carried: i64 = self.jobs.iter().filter(|job| job.mapping == *key).map(|job| job.counts.carried).sum();
        (is_first_read && counts.unclaimed > carried && input.preflight.about(key).rows > 2 * carried).then(|| {
            format!(
                "`match` of mapping `{key}` has changed, and {} of its links find no row by the former one, so the rows \
                 would make twins. Nothing was written. Take the change back, or let `inlet relink {key}` find the \
                 records by the new `match`.",
                counts.unclaimed
            )
        })
    }

    /// The staged bytes of the composites that the mapping's job writes, since a parent's range has to hold its
    /// children too.
    fn composite_bytes(&self, plan: &Plan, mapping: &Mapping) -> u64 {
        let own = mapping.composite.as_ref().and(self.staged_bytes.get(&mapping.key)).copied().unwrap_or(0);
        let embedded = plan.composites_of(&mapping.key).filter(|(_, composite)| composite.embedded);
        own + embedded.map(|(composite, _)| self.composite_bytes(plan, composite)).sum::<u64>()
    }

    fn still_empty(&self, mapping: &Mapping, input: &SchedulingInput<'_>) -> BTreeSet<String> {
        let is_written = |entity: &String| {
            let mut writers =
                input.plan.mappings.iter().filter(|it| it.destinations().any(|it| it.entity.key == *entity));
            writers.any(|writer| self.jobs.iter().any(|job| job.writes_target() && job.mapping == writer.key))
        };
        let entities = input.plan.ancestry(mapping).flat_map(Mapping::destinations).map(|it| &it.entity.key);
        entities.filter(|entity| input.preflight.empty.contains(*entity) && !is_written(entity)).cloned().collect()
    }

    pub(super) fn awaits_references(&self, kind: JobKind, mapping: &Mapping) -> bool {
        let has_seen_all =
            |other: &Job| (&other.mapping, other.kind()) == (&mapping.key, kind) && other.round() != Round::Refused;
        let Some(last) = self.jobs.iter().rposition(has_seen_all) else {
            return false;
        };
        let brought_records = |other: &Job| {
            other.kind() == JobKind::Records
                && other.counts.created + other.counts.updated + other.counts.relinked > 0
                && mapping.referents().any(|referent| *referent == other.mapping)
        };
        let counts = &self.jobs[last].counts;
        counts.deferred > 0 || counts.unresolved > 0 && self.jobs[last..].iter().any(brought_records)
    }

    pub fn last(&self, mapping: &str, kind: JobKind) -> Option<&Job> {
        self.jobs.iter().rfind(|job| job.mapping == mapping && job.kind() == kind)
    }

    /// The first job that processed the mapping's rows or, until that has run, the audit that previews it.
    pub(super) fn first_look(&self, mapping: &Mapping) -> Option<&Job> {
        let first = self.jobs.iter().find(|job| job.mapping == mapping.key && job.kind() == kinds(mapping)[0]);
        first.or_else(|| self.last(&mapping.key, JobKind::Audit))
    }

    /// How many records the mapping had before the run. They are counted afresh if the run has scanned the whole
    /// ledger.
    pub(super) fn records_before(&self, mapping: &Mapping, preflight: &Preflight, before: &MappingState) -> i64 {
        let has_counted = preflight.about(&mapping.key).lists_everything();
        self.first_look(mapping).filter(|_| has_counted).map_or(before.records, |job| job.counts.live)
    }

    /// How many more records or children the mapping has after its jobs.
    pub fn growth(&self, mapping: &str) -> i64 {
        let jobs = self.jobs.iter().filter(|job| job.mapping == mapping && job.section.channel != Channel::Patches);
        jobs.map(|job| job.counts.created - job.counts.deleted).sum()
    }

    pub(super) fn left_open(&self, mapping: &str) -> OpenCounts {
        let mut open = OpenCounts::default();
        for job in [JobKind::ChildSets, JobKind::Records].into_iter().filter_map(|kind| self.last(mapping, kind)) {
            open.add(job.counts.open);
        }
        open
    }

    /// Drops the data that is only needed while the run can continue.
    pub fn close(&mut self) {
        (self.checks, self.planned, self.unread, self.staged_bytes) = Default::default();
    }
}
