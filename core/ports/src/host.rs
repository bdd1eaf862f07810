//! The small ports: messages, time, and who is working.

use std::time::Duration;

use async_trait::async_trait;
use inlet_plan::Connector;
use inlet_value::{Instant, Result};
use serde::{Deserialize, Serialize};

use crate::Ports;
use crate::message::{Lane, Message};
use crate::source::Sent;

/// Delivers each message to its lane at least once, in any order.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Takes any number of messages. `delay` is at most 15 minutes. After an error, any of them may have been sent.
    async fn send(&self, messages: Vec<Message>, delay: Duration) -> Result<()>;

    /// Whether the lane's messages wait because its workers are all busy with others.
    async fn has_backlog(&self, _: Lane) -> Result<bool> {
        Ok(false)
    }
}

#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Instant;

    async fn sleep(&self, duration: Duration);

    /// Sleeps as the timeout of a wait for something else. A clock that skips its sleeps must not skip this one.
    async fn alarm(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

#[derive(Debug, Clone, Copy)]
pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Instant {
        chrono::Utc::now()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// A process that takes steps.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WorkerId(pub String);

/// Lets a run go on at once after a crash, where the host can tell that a process has ended.
pub trait Workers: Send + Sync {
    fn me(&self) -> WorkerId;

    /// True only if `worker` has certainly ended, and the messages that it queued are lost with it. A host that can't
    /// know returns false, and the worker's claims then hold until their deadline.
    fn is_gone(&self, worker: &WorkerId) -> bool;
}

/// Notifies the host's own monitoring. An event may be published more than once.
#[async_trait]
pub trait Events: Send + Sync {
    async fn run_ended(&self, event: &RunEnded) -> Result<()>;
}

#[derive(Debug, Clone)]
pub struct RunEnded {
    pub package: String,
    /// The run as `inlet runs --json` prints it.
    pub summary: serde_json::Value,
}

/// Calls the services that a package names in `after`, and its alerts' addresses.
#[async_trait]
pub trait Callbacks: Send + Sync {
    /// Tries again until `deadline`. Faults are redacted.
    async fn post(&self, ports: &Ports, callback: Callback<'_>, deadline: Instant) -> Result<Sent<()>>;
}

pub struct Callback<'a> {
    pub service: &'a Connector,
    /// Is appended to the service's address, unless it is empty.
    pub path: &'a str,
    /// The same call may be made more than once, and then has the same key.
    pub idempotency_key: &'a str,
    pub json: String,
}
