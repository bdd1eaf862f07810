//! Decides when a request is retried, and when to give up.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::TimeDelta;
use inlet_ports::Retry;
use inlet_value::{Fault, FaultKind, Instant, Result};
use serde::{Deserialize, Serialize};

/// A service that asks for a longer pause is asked again after this one.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// A request that has been throttled for this long, and more often than it may be retried, fails.
const MAX_THROTTLED_TIME: TimeDelta = TimeDelta::minutes(15);

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(30))
    .without_max_times()
    .with_jitter();

/// The attempts at one request so far. The state can be stored, so that attempts add up across long pauses and
/// processes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RetryState {
    failures: u32,
    pub(super) not_before: Option<Instant>,
    /// An earlier attempt may have reached the service, which may then have carried it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_have_acted: bool,
    /// Since when the request has been throttled, and how often.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) throttled: Option<(Instant, u32)>,
    /// How many answers its session had accepted when this request was last throttled.
    #[serde(skip)]
    pub(super) throttled_at: Option<u64>,
    #[serde(skip)]
    pub(super) retry: Option<Retry>,
}

impl RetryState {
    /// For a first attempt that has to wait.
    pub fn due_at(due: Instant) -> Self {
        Self { not_before: Some(due), ..Self::default() }
    }

    /// Counts a throttled attempt, which is no failure until the throttling has gone on for too long.
    pub(super) fn count_throttle(
        &mut self,
        fault: Fault,
        retries: u32,
        now: Instant,
        with_request: impl Fn(Fault) -> Fault,
    ) -> Result<()> {
        let (since, count) = self.throttled.map_or((now, 1), |(since, count)| (since, count + 1));
        if retries == 0 {
            return Err(with_request(fault.into_permanent()));
        }
        if count > retries && now - since > MAX_THROTTLED_TIME {
            let minutes = (now - since).num_minutes();
            return Err(with_request(fault.into_permanent().within(format_args!("gave up after {minutes} minutes"))));
        }
        self.throttled = Some((since, count));
        let cause = with_request(fault).without_remedy();
        self.retry = Some(Retry { attempt: count + 1, attempts: retries.max(count) + 1, cause });
        Ok(())
    }

    /// Counts a failure. Returns `fault` as a final error if it isn't transient or no retry is left. `with_request` adds the
    /// request to a fault and redacts it.
    pub(super) fn count(&mut self, fault: Fault, retries: u32, with_request: impl Fn(Fault) -> Fault) -> Result<()> {
        if fault.kind() != FaultKind::Transient {
            return Err(with_request(fault));
        }
        self.failures += 1;
        match self.failures {
            failures if failures <= retries => {
                self.retry = Some(Retry {
                    attempt: failures + 1,
                    attempts: retries + 1,
                    cause: with_request(fault).without_remedy(),
                });
                Ok(())
            }
            1 => Err(with_request(fault.into_permanent())),
            failures => {
                Err(with_request(fault.into_permanent().within(format_args!("gave up after {failures} attempts"))))
            }
        }
    }

    pub(super) fn pause(&mut self, asked: Option<Duration>, now: Instant) {
        let throttles = self.throttled.map_or(0, |(_, count)| count);
        let backoff = |attempts: u32| BACKOFF.build().nth(attempts.saturating_sub(1) as usize).unwrap_or(LONGEST_PAUSE);
        // A service that keeps asking for no pause at all would be called in a tight loop.
        let least = if throttles > 4 { backoff(throttles - 4) } else { Duration::ZERO };
        let pause = asked.map_or_else(|| backoff(self.failures + throttles), |asked| asked.max(least));
        self.not_before = Some(now + pause.min(LONGEST_PAUSE));
    }
}
