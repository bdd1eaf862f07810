//! A job is one pass over a mapping's keys, split into ranges.

use std::collections::BTreeSet;

use inlet_plan::Mapping;
use serde::{Deserialize, Serialize};

use super::stored_job::StoredJob;
use super::{JobCounts, Resting};
use crate::storage::staging::{Channel, Section};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "StoredJob", into = "StoredJob")]
pub struct Job {
    pub mapping: String,
    pub work: JobWork,
    pub ranges: u32,
    pub section: Section,
    /// The name prefixes of the tasks that have staged chunks for it.
    pub inputs: Vec<String>,
    /// Those of its entities in which there is no record to find.
    pub empty: BTreeSet<String>,
    pub counts: JobCounts,
}

#[derive(Debug, Clone)]
pub enum JobWork {
    /// Copies a section's chunks into ones that each hold a band of this many bits.
    Regroup { bits: u32 },
    /// Finds the row of each link that the `match` of this generation has left.
    Carry { generation: u32 },
    /// Stores those links, and those of rows with a new key, under their rows' present keys.
    Refile,
    /// Notes the keys that are still to be written, for rows that refer to them and are written earlier.
    PendingKeys,
    /// Finds a child's parents by its own key: after a move, or for a delete that names no parent.
    ParentIndex,
    /// Counts what the run would delete, before anything is written.
    Audit,
    /// Compares each parent's lines with those that it had.
    LineSets,
    /// Finds the lines that no parent lists any more.
    LineIndex,
    /// Finds the keys that are gone, for a new key with the same candidate value to take their record.
    Departures,
    /// Finds rows that have the same candidate value, and those that have a departed key's.
    CandidateCollisions,
    /// Ends the links of the keys whose record has passed to a new key.
    Unlink,
    /// Stores a composite's rows in the ledger, by their parent.
    ChildSets(WritePass),
    /// Looks for a record that keeps its value in one of the fields that a delta empties.
    Values { fields: BTreeSet<String> },
    /// Writes to the target: a mapping's records, or a composite into its parent's.
    Records(WritePass),
    /// Reverts the job that had this position and round in the undone run. `pass` counts how often this undo, or one
    /// that ended `partial`, has gone through the journal before.
    Undo { job: usize, round: Round, pass: u8 },
    /// A placeholder for a job in a run of format 1. It keeps the other jobs' positions, by which journals are named.
    Retired,
}

#[derive(Debug, Clone)]
pub enum WritePass {
    /// Processes the rows that were read.
    First(FirstPass),
    /// Fills in references that had to wait.
    References { has_further_rounds: bool },
    /// Carries out what the first pass held back and the guard has let through: deletes, and clearing these fields.
    Release { deletes: bool, fields: BTreeSet<String> },
    /// Retries the writes that the target has refused, from all ranges together.
    Refused,
}

#[derive(Debug, Clone, Default)]
pub struct FirstPass {
    /// The mappings that this one refers to and that aren't written yet.
    pub ahead: BTreeSet<String>,
    /// The guard holds the deletes by marker and tombstone.
    pub holds_marked: bool,
    /// The guard allows children that have turned up under another parent to leave their old one.
    pub frees_displaced: bool,
    pub has_reference_rounds: bool,
    pub resting: Option<Resting>,
}

/// A [`JobWork`] without the data that its job gains while the run goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobKind {
    Regroup {
        bits: u32,
    },
    Carry {
        generation: u32,
    },
    Refile,
    #[serde(rename = "announce")]
    PendingKeys,
    #[serde(rename = "homes")]
    ParentIndex,
    Audit,
    LineSets,
    LineIndex,
    Departures,
    Unlink,
    #[serde(rename = "rivals")]
    CandidateCollisions,
    #[serde(rename = "members")]
    ChildSets,
    Values,
    Records,
    Undo {
        job: usize,
    },
    #[serde(alias = "census", alias = "moves")]
    Retired,
}

/// A [`WritePass`] without the data that its job gains while the run goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Round {
    First,
    #[serde(alias = "moves")]
    References,
    Release {
        deletes: bool,
    },
    Refused,
}

impl JobWork {
    pub(super) fn new(kind: JobKind, round: Round) -> Self {
        let pass = match round {
            Round::First => WritePass::First(FirstPass::default()),
            Round::References => WritePass::References { has_further_rounds: false },
            Round::Release { deletes } => WritePass::Release { deletes, fields: BTreeSet::new() },
            Round::Refused => WritePass::Refused,
        };
        match kind {
            JobKind::Carry { generation } => Self::Carry { generation },
            JobKind::Regroup { bits } => Self::Regroup { bits },
            JobKind::Refile => Self::Refile,
            JobKind::PendingKeys => Self::PendingKeys,
            JobKind::ParentIndex => Self::ParentIndex,
            JobKind::Audit => Self::Audit,
            JobKind::LineSets => Self::LineSets,
            JobKind::LineIndex => Self::LineIndex,
            JobKind::Departures => Self::Departures,
            JobKind::Unlink => Self::Unlink,
            JobKind::CandidateCollisions => Self::CandidateCollisions,
            JobKind::ChildSets => Self::ChildSets(pass),
            JobKind::Values => Self::Values { fields: BTreeSet::new() },
            JobKind::Records => Self::Records(pass),
            JobKind::Undo { job } => Self::Undo { job, round, pass: 0 },
            JobKind::Retired => Self::Retired,
        }
    }

    pub(super) fn write_pass(&mut self) -> Option<&mut WritePass> {
        if let Self::ChildSets(pass) | Self::Records(pass) = self { Some(pass) } else { None }
    }
}

impl Job {
    pub(super) fn new(mapping: &Mapping, kind: JobKind, round: Round) -> Self {
        let channel = match kind {
            JobKind::ParentIndex | JobKind::CandidateCollisions => Channel::ParentIndex,
            JobKind::LineSets => Channel::LineSets,
            JobKind::LineIndex => Channel::LineIndex,
            JobKind::Unlink => Channel::Unlinks,
            JobKind::Values => Channel::Deletes,
            JobKind::Carry { .. } => Channel::LinkClaims,
            JobKind::Refile => Channel::Carried,
            _ if matches!(round, Round::Release { .. }) => Channel::Deletes,
            JobKind::Records if mapping.composite.is_some() => Channel::Patches,
            _ => Channel::Rows,
        };
        Self::of_section(Section { mapping: mapping.key.as_str().into(), channel }, kind, round)
    }

    pub(super) fn of_section(section: Section, kind: JobKind, round: Round) -> Self {
        let (inputs, empty, counts) = Default::default();
        Self {
            mapping: section.mapping.to_string(),
            work: JobWork::new(kind, round),
            ranges: 1,
            section,
            inputs,
            empty,
            counts,
        }
    }

    pub fn kind(&self) -> JobKind {
        match self.work {
            JobWork::Carry { generation } => JobKind::Carry { generation },
            JobWork::Regroup { bits } => JobKind::Regroup { bits },
            JobWork::Refile => JobKind::Refile,
            JobWork::PendingKeys => JobKind::PendingKeys,
            JobWork::ParentIndex => JobKind::ParentIndex,
            JobWork::Audit => JobKind::Audit,
            JobWork::LineSets => JobKind::LineSets,
            JobWork::LineIndex => JobKind::LineIndex,
            JobWork::Departures => JobKind::Departures,
            JobWork::Unlink => JobKind::Unlink,
            JobWork::CandidateCollisions => JobKind::CandidateCollisions,
            JobWork::ChildSets(_) => JobKind::ChildSets,
            JobWork::Values { .. } => JobKind::Values,
            JobWork::Records(_) => JobKind::Records,
            JobWork::Undo { job, .. } => JobKind::Undo { job },
            JobWork::Retired => JobKind::Retired,
        }
    }

    pub fn round(&self) -> Round {
        match (&self.work, self.write_pass()) {
            (_, Some(WritePass::References { .. })) => Round::References,
            (_, Some(&WritePass::Release { deletes, .. })) => Round::Release { deletes },
            (_, Some(WritePass::Refused)) => Round::Refused,
            (JobWork::Values { .. }, _) => Round::Release { deletes: false },
            (JobWork::Undo { round, .. }, _) => *round,
            _ => Round::First,
        }
    }

    pub fn write_pass(&self) -> Option<&WritePass> {
        if let JobWork::ChildSets(pass) | JobWork::Records(pass) = &self.work { Some(pass) } else { None }
    }

    pub fn first_pass(&self) -> Option<&FirstPass> {
        if let WritePass::First(pass) = self.write_pass()? { Some(pass) } else { None }
    }

    pub fn resting(&self) -> Option<&Resting> {
        self.first_pass()?.resting.as_ref()
    }

    /// Sets the job's counts from those of its ranges.
    pub fn sum_up<'a>(&mut self, ranges: impl IntoIterator<Item = &'a JobCounts>) {
        self.counts = JobCounts::sum(ranges);
        self.counts.open.add(self.resting().map(|resting| resting.open).unwrap_or_default());
    }

    pub fn holds_marked(&self) -> bool {
        self.first_pass().is_some_and(|pass| pass.holds_marked)
    }

    /// Whether rounds that fill in references follow in this run.
    pub fn has_reference_rounds(&self) -> bool {
        matches!(
            self.write_pass(),
            Some(
                WritePass::First(FirstPass { has_reference_rounds: true, .. })
                    | WritePass::References { has_further_rounds: true }
            )
        )
    }

    /// Whether the guard has let this field be cleared.
    pub fn releases(&self, field: &str) -> bool {
        matches!(self.write_pass(), Some(WritePass::Release { fields, .. }) if fields.contains(field))
    }

    pub fn undo_pass(&self) -> Option<u8> {
        if let JobWork::Undo { pass, .. } = self.work { Some(pass) } else { None }
    }

    /// Whether the job leaves its staged operations for a later job to consume.
    pub(super) fn only_looks(&self) -> bool {
        matches!(
            self.work,
            JobWork::PendingKeys
                | JobWork::Audit
                | JobWork::Departures
                | JobWork::Values { .. }
                | JobWork::Carry { .. }
        )
    }

    /// Whether the job stores a mapping's rows, as records or as child sets.
    pub(super) fn stores_rows(&self) -> bool {
        self.write_pass().is_some()
    }

    pub fn writes_target(&self) -> bool {
        matches!(self.work, JobWork::Records(_) | JobWork::Undo { .. })
    }
}
