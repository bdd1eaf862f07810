//! What steps send each other. A message only points at work: all progress is in the state, so it may arrive twice,
//! late or not at all.

use std::fmt;

use chrono::{NaiveDateTime, TimeDelta};
use inlet_value::{Instant, Result, Text, format};
use serde::{Deserialize, Serialize};

/// Sorts by the time at which the run was asked for. That of a connection's run ends in a dot and the connection's key.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(pub Text);

impl RunId {
    const TIME: &str = "%Y%m%d-%H%M%S-%3f";

    /// An id that sorts after `previous`, even where clocks disagree.
    pub fn after(previous: Option<&Self>, now: Instant) -> Self {
        let earliest = previous.and_then(Self::time).map(|time| time + TimeDelta::milliseconds(1));
        let time = earliest.map_or(now, |earliest| earliest.max(now));
        Self(format!("{}{:03x}", time.format(Self::TIME), fastrand::u16(..0x1000)).into())
    }

    #[must_use]
    pub fn of_connection(self, key: Option<&str>) -> Self {
        key.map(|key| Self(format!("{self}.{key}").into())).unwrap_or(self)
    }

    pub fn connection(&self) -> Option<&str> {
        self.0.split_once('.').map(|(_, key)| key)
    }

    pub fn time(&self) -> Option<Instant> {
        let (time, _salt) = NaiveDateTime::parse_and_remainder(&self.0, Self::TIME).ok()?;
        Some(time.and_utc())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Which function takes a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lane {
    Fetch,
    Write,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    /// See [`inlet_plan::partition`].
    #[serde(rename = "package")]
    pub partition: String,
    pub run: RunId,
    pub lane: Lane,
    /// The phase of the run that sent it.
    pub phase: u32,
    /// One task of that phase. `None` stands for all of them in turn, where they are small.
    pub task: Option<u32>,
    /// Once the task is done, the one this many places later in the phase's order is to be queued.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stride: Option<u32>,
    /// Messages before this one in its chain.
    pub hops: u32,
    /// Transient faults in a row.
    #[serde(rename = "setbacks")]
    pub transient_faults: u32,
}

impl Message {
    pub fn to_json(&self) -> String {
        format::to_json(self)
    }

    pub fn from_json(text: &str) -> Result<Self> {
        format::from_json("a queued message", text.as_bytes())
    }

    /// Names the step in logs.
    pub fn step(&self) -> String {
        match self.task {
            Some(task) => format!("{}.{task}", self.phase),
            None => format!("{}.all", self.phase),
        }
    }
}
