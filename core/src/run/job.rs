//! One pass over a mapping's keys, in ranges.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Tally;
use crate::plan::Mapping;
use crate::staging::{Channel, Section};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobKind {
    /// Notes the keys that are coming, for references that are ahead of them.
    Announce,
    /// Follows children that moved, or were deleted by their key alone.
    Homes,
    /// Finds rows that have the same candidate value.
    Rivals,
    /// Stores a composite's rows by their link.
    Members,
    /// Files each stored child under its own key, for the next.
    Census,
    /// Finds the children that have moved among those whose deletes the guard holds.
    Moves,
    /// Writes to the target: a mapping's records, or a composite into its parent's.
    Records,
    /// Takes back the given job of the undone run.
    Undo { job: usize },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Round {
    First,
    /// Fills in references that had to wait.
    References,
    /// Takes moved children out of their old families.
    Moves,
    /// Carries out what the first round held back and the guard has let through.
    Release {
        deletes: bool,
        clears: bool,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub mapping: String,
    pub kind: JobKind,
    pub round: Round,
    pub ranges: u32,
    pub section: Section,
    /// What the names of the tasks begin with that have chunks for it.
    pub inputs: Vec<String>,
    /// The mappings that it refers to and that aren't written yet.
    pub ahead: BTreeSet<String>,
    /// The entities in which there is no record to find.
    pub empty: BTreeSet<String>,
    pub keys_repeat: bool,
    /// A child that joins a family may have left another, which a later job has to know.
    pub notes_arrivals: bool,
    /// Rounds that fill in references follow in this run.
    pub has_reference_rounds: bool,
    pub tally: Tally,
}

impl Job {
    pub(super) fn new(mapping: &Mapping, kind: JobKind, round: Round) -> Self {
        let channel = match kind {
            JobKind::Homes | JobKind::Rivals | JobKind::Moves => Channel::Homes,
            JobKind::Records if mapping.composite.is_some() => Channel::Patches,
            _ => Channel::Rows,
        };
        let section = Section { mapping: mapping.key.as_str().into(), channel };
        let (inputs, ahead, empty, tally) = Default::default();
        Self {
            mapping: mapping.key.clone(),
            kind,
            round,
            ranges: 1,
            section,
            inputs,
            ahead,
            empty,
            keys_repeat: false,
            notes_arrivals: false,
            has_reference_rounds: false,
            tally,
        }
    }

    pub fn writes_target(&self) -> bool {
        matches!(self.kind, JobKind::Records | JobKind::Undo { .. })
    }
}
