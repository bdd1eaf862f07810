//! When an importer is next due. Each connection's clock is shifted by an amount of its own, so that they don't all start
//! at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DurationRound, TimeDelta};
use inlet_plan::{Importer, Plan, Schedule};
use inlet_value::{Digest, Instant, Result};

use crate::Engine;
use crate::storage::{ImporterState, Installation};

/// The most that a cron time or an overdue run is put off.
const SPREAD: TimeDelta = TimeDelta::minutes(15);

/// What the clocks of all of a package's partitions depend on.
pub(crate) struct Clocks {
    /// The newest, unbound.
    pub plan: Arc<Plan>,
    /// Changes with anything here that a connection's summary depends on.
    pub stamp: String,
    saved_at: Instant,
    installation: Installation,
    /// By importer with connections: its switch, and the first success of any connection.
    shared: BTreeMap<String, ImporterState>,
}

impl Engine {
    pub(crate) async fn clocks(&self, package: &str) -> Result<Clocks> {
        let (version, installation) = (self.newest_version(package).await?, self.installation(package).await?);
        let (plan, mut shared) = (self.plan_of(package, &version)?, BTreeMap::new());
        if plan.has_connections() {
            let states = self.store(package).importers().all("").await?.into_iter();
            let is_shared = |key: &str| plan.importer(key).is_some_and(Importer::is_per_connection);
            shared.extend(states.filter(|state| is_shared(&state.name)).map(|state| (state.name, state.value)));
        }
        let stamp = serde_json::json!([version.number, version.saved_at, installation.is_sync_off, shared]).to_string();
        Ok(Clocks {
            plan,
            stamp: Digest::of_text(&stamp).to_string(),
            saved_at: version.saved_at,
            installation,
            shared,
        })
    }
}

impl Clocks {
    /// `own` is the importer's state in the partition that is meant, here and below.
    pub fn is_switched_on(&self, importer: &Importer, own: &ImporterState) -> bool {
        match importer.is_per_connection() {
            true => own.sync != Some(false) && self.shared_state(importer).is_switched_on(&self.installation),
            false => own.is_switched_on(&self.installation),
        }
    }

    pub fn is_syncing(&self, importer: &Importer, own: &ImporterState) -> bool {
        let first =
            if importer.is_per_connection() { self.shared_state(importer).last_success } else { own.last_success };
        self.is_switched_on(importer, own) && !own.is_paused_by_undo && first.is_some()
    }

    pub fn next_run(&self, plan: &Plan, importer: &Importer, own: &ImporterState) -> Option<Instant> {
        let Some(key) = &plan.connection else { return own.next_run(importer, &self.installation) };
        let (shared, schedule) = (self.shared_state(importer), importer.schedule.as_ref()?);
        let began = shared.last_success.filter(|_| self.is_syncing(importer, own))?;
        let connected_at = importer.connector.account.as_ref()?.connected_at;
        let shift = u64::from_be_bytes(Digest::of_text(key).to_bytes());
        let due = match own.last_start {
            last if last < Some(connected_at) => connected_at,
            last => next_slot(schedule, shift, last?)?,
        };
        // A new clock or a switch makes all connections overdue at the same moment.
        let changed_at = began.max(self.saved_at).max(shared.switched_on_at.unwrap_or(began));
        let room = if let Schedule::Every(interval) = schedule { SPREAD.min(*interval) } else { SPREAD };
        Some(if due < changed_at { changed_at + within(room, shift) } else { due })
    }

    fn shared_state(&self, importer: &Importer) -> ImporterState {
        self.shared.get(&importer.key).cloned().unwrap_or_default()
    }
}

/// Whole seconds, fewer than `room` has.
fn within(room: TimeDelta, shift: u64) -> TimeDelta {
    TimeDelta::seconds((shift % room.num_seconds().max(1).cast_unsigned()).cast_signed())
}

/// The first of the shifted clock's times after `last`.
fn next_slot(schedule: &Schedule, shift: u64, last: Instant) -> Option<Instant> {
    let last = last.duration_trunc(TimeDelta::seconds(1)).ok()?;
    match schedule {
        Schedule::Every(interval) => {
            let past = (last - within(*interval, shift)).timestamp().rem_euclid(interval.num_seconds());
            last.checked_add_signed(*interval - TimeDelta::seconds(past))
        }
        Schedule::Cron { pattern, timezone } => {
            let after = |time: &Instant| {
                Some(pattern.find_next_occurrence(&time.with_timezone(timezone), false).ok()?.to_utc())
            };
            let times = || std::iter::successors(after(&(last - SPREAD)), after);
            let mut slots =
                times().zip(times().skip(1)).map(|(time, next)| time + within(SPREAD.min(next - time), shift));
            slots.find(|slot| *slot > last)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shifted_clock_keeps_its_interval_and_a_cron_time_is_never_early() {
        let time = |text: &str| format!("2030-06-01T{text}Z").parse::<Instant>().unwrap();
        let cron = |pattern: &str| Schedule::Cron {
            pattern: Box::new(pattern.parse().unwrap()),
            timezone: "UTC".parse().unwrap(),
        };
        for (schedule, shift, last, next) in [
            (Schedule::Every(TimeDelta::hours(1)), 3600 + 610, "10:00:00", "10:10:10"),
            (Schedule::Every(TimeDelta::hours(1)), 610, "10:10:10.5", "11:10:10"),
            (cron("0 12 * * *"), 900 + 70, "10:00:00", "12:01:10"),
            (cron("0 12 * * *"), 70, "12:00:30", "12:01:10"),
            (cron("*/5 * * * *"), 370, "12:01:10", "12:06:10"),
        ] {
            assert_eq!(next_slot(&schedule, shift, time(last)), Some(time(next)), "{last}");
        }
    }
}
