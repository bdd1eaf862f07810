//! `rateLimit`: no period of the given length holds more requests than the limit allows, across all processes.
//!
//! The state keeps a log of recent permits, which each process extends with a conditional write.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use inlet_plan::RateLimit;
use inlet_ports::Revision;
use inlet_value::{Fault, Instant, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::Shared;

const FOLDER: &str = "rate-limits";

const FORMAT: u32 = 1;

/// A request reaches the service a little after its permit, and some take longer than others.
const TRANSIT: Duration = Duration::from_millis(100);

/// How long a permit that was taken for another task may lie unused.
const SPARE_LIFE: Duration = Duration::from_millis(25);

/// Permits are logged in this many steps per period, so the log is short whatever the limit.
const STEPS: i64 = 50;

#[derive(Default)]
pub(super) struct Gate {
    waiting: AtomicU32,
    held: Mutex<HeldPermits>,
}

#[derive(Default)]
struct HeldPermits {
    /// The log as this process last saw it. A write from a stale copy fails, so the log need not be read each time.
    log: Log,
    revision: Option<Revision>,
    spare: u32,
    spare_until: Instant,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Log {
    format: u32,
    /// When permits expire, in epoch milliseconds, and how many expire then.
    permits: Vec<(i64, u32)>,
}

pub(super) struct Limiter {
    pub shared: Arc<Shared>,
    pub gate: Arc<Gate>,
    pub name: String,
    pub limit: RateLimit,
}

impl Limiter {
    /// Takes a permit. If none is free by `deadline`, returns how long it is until one is.
    pub async fn permit(&self, deadline: Instant) -> Result<Option<Duration>> {
        let _waiting = Waiting::at(&self.gate);
        let mut held = self.gate.held.lock().await;
        loop {
            let now = self.shared.clock.now();
            if held.spare > 0 && now <= held.spare_until {
                held.spare -= 1;
                return Ok(None);
            }
            held.log.permits.retain(|(until, _)| *until > now.timestamp_millis());
            let free = held.log.permits.iter().fold(self.limit.requests, |free, (_, used)| free.saturating_sub(*used));
            if free > 0 {
                // One write serves all the tasks that are waiting.
                if self.take(&mut held, free.min(self.gate.waiting.load(Ordering::Relaxed)), now).await? {
                    return Ok(None);
                }
                continue;
            }
            let due = held.log.permits.iter().map(|(until, _)| *until).min().unwrap_or_default();
            let delay = Duration::from_millis(due.abs_diff(now.timestamp_millis()));
            if now + delay > deadline {
                return Ok(Some(delay));
            }
            self.shared.clock.sleep(delay).await;
        }
    }

    /// Logs `count` permits. Returns false if another process wrote first, and `held` then has that process's log.
    async fn take(&self, held: &mut HeldPermits, count: u32, now: Instant) -> Result<bool> {
        let step = (self.limit.per.as_millis() as i64 / STEPS).max(1);
        let until = ((now + self.limit.per + TRANSIT).timestamp_millis() / step + 1) * step;
        let mut log = Log { format: FORMAT, ..held.log.clone() };
        match log.permits.iter_mut().find(|(found, _)| *found == until) {
            Some((_, used)) => *used += count,
            None => log.permits.push((until, count)),
        }
        let body = serde_json::to_vec(&log).expect("a log is plain data");
        if let Some(revision) = self.shared.state.put(FOLDER, &self.name, body.into(), held.revision).await? {
            let spare_until = self.shared.clock.now() + SPARE_LIFE;
            *held = HeldPermits { log, revision: Some(revision), spare: count - 1, spare_until };
            return Ok(true);
        }
        let stored = self.shared.state.get(FOLDER, &self.name).await?;
        let log = stored.as_ref().and_then(|stored| serde_json::from_slice::<Log>(&stored.body).ok());
        let log = log.unwrap_or_default();
        if log.format > FORMAT {
            return Err(Fault::newer_format("the log of `rateLimit`", log.format, FORMAT));
        }
        *held = HeldPermits { log, revision: stored.map(|stored| stored.revision), ..HeldPermits::default() };
        Ok(false)
    }
}

/// Counts a task as waiting until it gets through or is cancelled.
struct Waiting<'a>(&'a Gate);

impl<'a> Waiting<'a> {
    fn at(gate: &'a Gate) -> Self {
        gate.waiting.fetch_add(1, Ordering::Relaxed);
        Self(gate)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
    }
}
