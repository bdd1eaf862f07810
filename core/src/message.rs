//! What steps send each other. A message only points at work: all progress is in the state, so it may arrive twice,
//! late or not at all.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::fault::{Fault, Result};
use crate::value::Instant;

const FORMAT: u32 = 1;

/// Sorts by the time at which the run was asked for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(pub String);

impl RunId {
    pub(crate) fn new(now: Instant, salt: u16) -> Self {
        Self(format!("{}{:03x}", now.format("%Y%m%d-%H%M%S-%3f"), salt % 0x1000))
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
    pub package: String,
    pub run: RunId,
    pub lane: Lane,
    /// The phase of the run that sent it.
    pub phase: u32,
    /// One task of that phase, or all of them in turn where they are small.
    pub task: Option<u32>,
    /// Messages before this one in its chain.
    pub hops: u32,
    /// Transient faults in a row.
    pub setbacks: u32,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    #[serde(flatten)]
    body: T,
}

impl Message {
    pub fn to_json(&self) -> String {
        serde_json::json!(Envelope { format: FORMAT, body: self }).to_string()
    }

    pub fn from_json(text: &str) -> Result<Self> {
        let unreadable = |error| Fault::permanent("a queued message can't be read").caused_by(error);
        let Envelope { format, body } =
            serde_json::from_str::<Envelope<serde_json::Value>>(text).map_err(unreadable)?;
        if format > FORMAT {
            return Err(Fault::newer_format("a queued message", format, FORMAT));
        }
        serde_json::from_value(body).map_err(unreadable)
    }

    /// Names the step in logs.
    pub fn step(&self) -> String {
        match self.task {
            Some(task) => format!("{}.{task}", self.phase),
            None => format!("{}.all", self.phase),
        }
    }
}
