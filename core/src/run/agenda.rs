//! The write jobs of a run, one after the other. Which of them are needed shows only as the earlier ones end.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::guard::Absence;
use super::{Findings, Job, JobKind, MappingState, Open, Round, Survey, Tally};
use crate::plan::{Mapping, Plan};
use crate::staging::{Channel, ChunkRef, Section};

/// A reference may wait for a row that waits for another in turn. What this many rounds leave, the next run takes.
const REFERENCE_ROUNDS: usize = 3;
const MAX_RANGES: u64 = 4096;
/// For weighing a ledger that a full read has to go through against staged bytes.
const LINK_BYTES: u64 = 300;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Agenda {
    /// Those that have begun.
    pub jobs: Vec<Job>,
    planned: VecDeque<Job>,
    /// Staged bytes that no job has taken yet, with the tasks that have them.
    unread: Vec<(Section, String, u64)>,
    /// By mapping, all that was staged for it.
    staged_bytes: BTreeMap<String, u64>,
    /// By mapping, the guard's reason to hold its deletes.
    pub held_because: BTreeMap<String, String>,
}

/// What the next job is chosen by.
pub struct Outlook<'a> {
    pub plan: &'a Plan,
    pub survey: &'a Survey,
    pub before: BTreeMap<&'a str, &'a MappingState>,
    pub range_bytes: u64,
}

/// The kinds of job that keep a mapping's rows, in order.
fn kinds(mapping: &Mapping) -> &'static [JobKind] {
    match &mapping.composite {
        None => &[JobKind::Records],
        Some(composite) if composite.embedded => &[JobKind::Members],
        Some(_) => &[JobKind::Members, JobKind::Records],
    }
}

impl Agenda {
    /// `mappings` are in run order.
    pub fn lay_out(&mut self, mappings: &[&Mapping]) {
        const RELEASE: Round = Round::Release { deletes: false, clears: false };
        let ahead = |position: usize| -> BTreeSet<String> {
            let is_later = |referent: &&String| mappings[position..].iter().any(|mapping| mapping.key == **referent);
            mappings[position].referents().filter(is_later).cloned().collect()
        };
        let announced: BTreeSet<_> = (0..mappings.len()).flat_map(ahead).collect();
        let announcements = mappings.iter().filter(|mapping| announced.contains(&mapping.key));
        self.planned = announcements.map(|mapping| Job::new(mapping, JobKind::Announce, Round::First)).collect();
        for (position, mapping) in mappings.iter().enumerate() {
            let preparation = if mapping.is_child() { JobKind::Homes } else { JobKind::Rivals };
            self.planned.push_back(Job::new(mapping, preparation, Round::First));
            for &kind in kinds(mapping) {
                let notes_arrivals = kind == JobKind::Members && mapping.may_move() && !mapping.keeps_homes();
                let first = Job::new(mapping, kind, Round::First);
                self.planned.push_back(Job { ahead: ahead(position), notes_arrivals, ..first });
                if notes_arrivals {
                    self.planned
                        .extend([JobKind::Census, JobKind::Moves].map(|kind| Job::new(mapping, kind, Round::First)));
                    self.planned.push_back(Job::new(mapping, kind, Round::Moves));
                }
                self.planned.extend((kind == JobKind::Members).then(|| Job::new(mapping, kind, RELEASE)));
            }
        }
        for mapping in mappings.iter().filter(|_| !announced.is_empty()).cycle().take(REFERENCE_ROUNDS * mappings.len())
        {
            self.planned.extend(kinds(mapping).iter().map(|&kind| Job::new(mapping, kind, Round::References)));
        }
        // Backwards, so that a record goes before the one it refers to.
        let owners = mappings.iter().rev().filter(|mapping| mapping.composite.is_none());
        self.planned.extend(owners.map(|mapping| Job::new(mapping, JobKind::Records, RELEASE)));
    }

    /// Takes back the jobs of `undone` that wrote to the target, last first, each in the ranges that it had.
    pub fn lay_out_undo(&mut self, undone: &Self) {
        let jobs = undone.jobs.iter().enumerate().rev().filter(|(_, job)| job.kind == JobKind::Records);
        let undo = |(position, job): (usize, &Job)| Job {
            kind: JobKind::Undo { job: position },
            inputs: Vec::new(),
            tally: Tally::default(),
            ..job.clone()
        };
        self.planned = jobs.map(undo).collect();
    }

    /// Notes the chunks of the tasks whose names begin with `tasks`.
    pub fn add_chunks<'a>(&mut self, tasks: &str, chunks: impl Iterator<Item = &'a ChunkRef>) {
        let mut bytes: BTreeMap<&Section, u64> = BTreeMap::new();
        chunks.for_each(|chunk| *bytes.entry(&chunk.section).or_default() += chunk.bytes());
        for (section, bytes) in bytes {
            self.unread.push((section.clone(), tasks.to_owned(), bytes));
            *self.staged_bytes.entry(section.mapping.to_string()).or_default() += bytes;
        }
    }

    /// Begins the next job that has anything to do, and tells whether there is one.
    pub fn open_next(&mut self, outlook: &Outlook<'_>) -> bool {
        while let Some(mut job) = self.planned.pop_front() {
            if matches!(job.kind, JobKind::Undo { .. }) {
                self.jobs.push(job);
                return true;
            }
            let (Some(mapping), Some(before)) = (outlook.plan.mapping(&job.mapping), outlook.before.get(&*job.mapping))
            else {
                continue;
            };
            let unread: Vec<_> = self.unread.iter().filter(|(section, ..)| *section == job.section).collect();
            let mut bytes: u64 = unread.iter().map(|(.., bytes)| bytes).sum();
            job.inputs = unread.into_iter().map(|(_, tasks, _)| tasks.clone()).collect();
            let is_needed = match (job.kind, job.round) {
                (JobKind::Announce | JobKind::Homes | JobKind::Rivals, _) | (_, Round::Moves) => bytes > 0,
                (JobKind::Census, _) => self.may_hold_moves(mapping, before, outlook.survey),
                (JobKind::Moves, _) => self.last(&job.mapping, JobKind::Census).is_some(),
                (_, Round::First) => true,
                (_, Round::References) => bytes > 0 || self.awaits_references(&job, mapping),
                (_, Round::Release { .. }) => self.release(&mut job, mapping, before, outlook.survey),
            };
            if !is_needed {
                continue;
            }
            if job.kind != JobKind::Announce {
                self.unread.retain(|(section, ..)| *section != job.section);
            }
            if job.kind == JobKind::Records && bytes > 0 {
                bytes += self.composite_bytes(outlook.plan, mapping);
            }
            let is_full = outlook.survey.findings.get(&job.mapping).is_some_and(|findings| findings.is_full);
            if job.round == Round::First && is_full || job.kind == JobKind::Census {
                bytes = bytes.max(before.records.unsigned_abs() * LINK_BYTES);
            }
            job.ranges = bytes.div_ceil(outlook.range_bytes).clamp(1, MAX_RANGES) as u32;
            job.keys_repeat = before.keys_repeat || self.has_seen_repeats(&job.mapping);
            job.notes_arrivals &= before.records > 0;
            job.has_reference_rounds = self.planned.iter().any(|later| later.round == Round::References);
            job.empty = self.still_empty(outlook);
            self.jobs.push(job);
            return true;
        }
        false
    }

    /// A parent's range has to hold its children too.
    fn composite_bytes(&self, plan: &Plan, mapping: &Mapping) -> u64 {
        let own = mapping.composite.as_ref().and(self.staged_bytes.get(&mapping.key)).copied().unwrap_or(0);
        let embedded = plan.composites_of(&mapping.key).filter(|(_, composite)| composite.embedded);
        own + embedded.map(|(composite, _)| self.composite_bytes(plan, composite)).sum::<u64>()
    }

    fn still_empty(&self, outlook: &Outlook<'_>) -> BTreeSet<String> {
        let written =
            self.jobs.iter().filter(|job| job.writes_target()).filter_map(|job| outlook.plan.mapping(&job.mapping));
        let written: BTreeSet<_> =
            written.flat_map(|mapping| mapping.destinations()).map(|mapping| &mapping.entity.key).collect();
        outlook.survey.empty.iter().filter(|entity| !written.contains(entity)).cloned().collect()
    }

    fn awaits_references(&self, job: &Job, mapping: &Mapping) -> bool {
        let Some(last) = self.jobs.iter().rposition(|other| (&other.mapping, other.kind) == (&job.mapping, job.kind))
        else {
            return false;
        };
        let brought_records = |other: &Job| {
            other.kind == JobKind::Records
                && other.tally.created + other.tally.updated > 0
                && mapping.referents().any(|referent| *referent == other.mapping)
        };
        let tally = &self.jobs[last].tally;
        tally.deferred > 0 || tally.unresolved > 0 && self.jobs[last..].iter().any(brought_records)
    }

    /// Asks the guard about what the mapping's jobs have held back, and tells whether anything is to be carried out.
    fn release(&mut self, job: &mut Job, mapping: &Mapping, before: &MappingState, survey: &Survey) -> bool {
        let Some(last) = self.last(&job.mapping, job.kind) else { return false };
        let (absence, refused_deletes) = (self.absence(last, mapping, before, survey), last.tally.refused_deletes);
        let (held_clears, guard) = (last.tally.open.held_clears, mapping.deletes.guard);
        let mut deletes = absence.is_shown(mapping);
        if let Some(doubt) = absence.doubt(guard).filter(|_| deletes) {
            self.held_because.insert(job.mapping.clone(), doubt);
            deletes = false;
        }
        let has_vanished = !absence.findings.vanished.is_empty();
        let clears = held_clears > 0 && has_vanished && !guard.is_exceeded(held_clears, absence.records);
        job.round = Round::Release { deletes, clears };
        deletes || clears || refused_deletes > 0
    }

    /// Whether children have joined families in this run, while the guard will go on holding the deletes of others.
    fn may_hold_moves(&self, mapping: &Mapping, before: &MappingState, survey: &Survey) -> bool {
        self.last(&mapping.key, JobKind::Members).is_some_and(|job| {
            let absence = self.absence(job, mapping, before, survey);
            let is_released = absence.is_shown(mapping) && absence.doubt(mapping.deletes.guard).is_none();
            job.notes_arrivals && job.tally.created > 0 && absence.missing > 0 && !is_released
        })
    }

    /// As of `last`, the newest of the jobs that hold the mapping's deletes back.
    fn absence<'a>(&self, last: &Job, mapping: &Mapping, before: &MappingState, survey: &'a Survey) -> Absence<'a> {
        Absence {
            findings: survey.findings.get(&mapping.key).unwrap_or(const { &Findings::NONE }),
            missing: last.tally.open.held_deletes,
            records: before.weighed_against(self.records_before(mapping, survey, before)),
            keyless_rows: last.tally.open.keyless,
            was_narrowed: before.was_narrowed(mapping),
        }
    }

    fn last(&self, mapping: &str, kind: JobKind) -> Option<&Job> {
        self.jobs.iter().rfind(|job| job.mapping == mapping && job.kind == kind)
    }

    /// Counted afresh where the run has gone through the whole ledger.
    pub(super) fn records_before(&self, mapping: &Mapping, survey: &Survey, before: &MappingState) -> i64 {
        let first = self.jobs.iter().find(|job| job.mapping == mapping.key && job.kind == kinds(mapping)[0]);
        let has_counted = survey.findings.get(&mapping.key).is_some_and(Findings::lists_everything);
        first.filter(|_| has_counted).map_or(before.records, |job| job.tally.live)
    }

    /// One key under two parents may be a move in the middle of a read. More than that is how the source numbers.
    pub(super) fn has_seen_repeats(&self, mapping: &str) -> bool {
        let mut jobs = [JobKind::Homes, JobKind::Moves].into_iter().filter_map(|kind| self.last(mapping, kind));
        jobs.any(|job| job.tally.repeats >= 2)
    }

    /// After a read that listed everything.
    pub(super) fn has_one_family(&self, mapping: &Mapping) -> bool {
        let first = self.jobs.iter().find(|job| job.mapping == mapping.key && job.kind == JobKind::Members);
        first.is_some_and(|job| job.tally.families <= 1)
    }

    /// How many more records or members the mapping has after its jobs.
    pub fn growth(&self, mapping: &str) -> i64 {
        let jobs = self.jobs.iter().filter(|job| job.mapping == mapping && job.section.channel != Channel::Patches);
        jobs.map(|job| job.tally.created - job.tally.deleted).sum()
    }

    pub(super) fn open(&self, mapping: &str) -> Open {
        let mut open = Open::default();
        for job in [JobKind::Members, JobKind::Records].into_iter().filter_map(|kind| self.last(mapping, kind)) {
            open.add(job.tally.open);
        }
        open
    }

    /// Drops what only a run that goes on needs.
    pub fn close(&mut self) {
        (self.planned, self.unread, self.staged_bytes) = Default::default();
    }
}
