//! What the scheduler and the status remember of a package and its importers.

use chrono::{DurationRound, TimeDelta};
use inlet_plan::{Importer, Schedule};
use inlet_ports::RunId;
use inlet_value::Instant;
use serde::{Deserialize, Serialize};

use crate::run::Run;

/// The settings of a package in this installation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Installation {
    pub(crate) is_sync_off: bool,
    /// An import of the package's state has begun and not ended, so that state is not whole.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_being_imported: bool,
    /// Where `inlet serve` was last reached, for the links that `inlet connect` prints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) served_at: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ImporterState {
    /// The importer's own switch for automatic sync, which overrides the package's.
    pub(crate) sync: Option<bool>,
    /// When the switch was last turned on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) switched_on_at: Option<Instant>,
    pub(crate) is_paused_by_undo: bool,
    pub(crate) last_start: Option<Instant>,
    pub(crate) last_success: Option<Instant>,
    pub(crate) last_run: Option<RunId>,
    /// The most serious interruption since the last successful import.
    pub(crate) interruption: Option<Interruption>,
}

impl ImporterState {
    pub(crate) fn is_switched_on(&self, installation: &Installation) -> bool {
        self.sync.unwrap_or(!installation.is_sync_off)
    }

    /// Automatic sync begins after the first successful import.
    pub(crate) fn is_syncing(&self, installation: &Installation) -> bool {
        self.is_switched_on(installation) && !self.is_paused_by_undo && self.last_success.is_some()
    }

    pub(crate) fn next_run(&self, importer: &Importer, installation: &Installation) -> Option<Instant> {
        let last = self.last_start.filter(|_| self.is_syncing(installation))?;
        match importer.schedule.as_ref()? {
            // Count from the full minute. Otherwise a tick that comes a moment early would delay the run by a whole
            // minute.
            Schedule::Every(interval) => last.duration_trunc(TimeDelta::minutes(1)).ok()?.checked_add_signed(*interval),
            Schedule::Cron { pattern, timezone } => {
                let last = last.duration_trunc(TimeDelta::seconds(1)).ok()?.with_timezone(timezone);
                pattern.find_next_occurrence(&last, false).ok().map(|next| next.to_utc())
            }
        }
    }
}

/// Why the records may not agree with the source, least serious first. Only an import that finishes clears it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Interruption {
    Stopped,
    Undone,
    Failed,
}

impl Interruption {
    pub(crate) fn of(run: &Run) -> Option<Self> {
        match &run.halt {
            _ if run.options().undoes.is_some() => (!run.job_queue.jobs.is_empty()).then_some(Self::Undone),
            Some(halt) if run.is_import() && halt.error.is_some() => Some(Self::Failed),
            Some(halt) if run.is_import() && halt.at.is_some() => Some(Self::Stopped),
            _ => None,
        }
    }
}
