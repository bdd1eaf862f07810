//! What a read keeps in staging because it is too large for a position.

use std::sync::Arc;

use bytes::Bytes;
use inlet_value::{Fault, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Ports, ReadScope, Staging};

const FORMAT: u8 = 1;

/// The length of the header: the format number and a checksum.
const HEAD: usize = 1 + 8;

/// A run's folder in staging.
pub struct SpillStore {
    pub staging: Arc<dyn Staging>,
    pub folder: String,
}

/// The names of a sequence of parts that were spilled to staging.
///
/// Each attempt at a step writes under its own [`AttemptId`], so a concurrent duplicate can't replace a part that a
/// stored position relies on. The list grows with the attempts, not with the parts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spill(Vec<(AttemptId, u64)>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptId(String);

impl AttemptId {
    pub fn random() -> Self {
        Self(format!("{:016x}", fastrand::u64(..)))
    }

    /// The name for an object that isn't part of a [`Spill`].
    pub fn name(&self, kind: &str) -> String {
        format!("{}.{kind}", self.0)
    }
}

impl Spill {
    pub fn parts(&self) -> u64 {
        self.0.iter().map(|(_, parts)| parts).sum()
    }

    /// Adds a part, and returns its name.
    pub fn add(&mut self, attempt: &AttemptId) -> String {
        match self.0.last_mut() {
            Some((last, parts)) if last == attempt => *parts += 1,
            _ => self.0.push((attempt.clone(), 1)),
        }
        self.name(self.parts() - 1)
    }

    pub fn name(&self, part: u64) -> String {
        let mut end = 0;
        let run = self.0.iter().find(|(_, parts)| {
            end += parts;
            part < end
        });
        format!("{}-{part}", run.map_or("", |(AttemptId(attempt), _)| attempt))
    }
}

impl SpillStore {
    pub fn of(ports: &Ports, scope: &ReadScope) -> Self {
        Self { staging: ports.staging.clone(), folder: scope.folder.clone() }
    }

    /// Stores the parts of a new spill.
    pub async fn put_all(&self, parts: impl IntoIterator<Item = Result<impl AsRef<[u8]>>>) -> Result<Spill> {
        let (mut spill, attempt) = (Spill::default(), AttemptId::random());
        for part in parts {
            self.put(&spill.add(&attempt), part?.as_ref()).await?;
        }
        Ok(spill)
    }

    pub async fn put(&self, name: &str, body: &[u8]) -> Result<()> {
        let object = [&[FORMAT][..], &xxh3_64(body).to_le_bytes(), body].concat();
        self.staging.put(&format!("{}/{name}", self.folder), object.into()).await
    }

    pub async fn get(&self, name: &str) -> Result<Bytes> {
        self.find(name).await?.ok_or_else(Self::damaged)
    }

    pub async fn find(&self, name: &str) -> Result<Option<Bytes>> {
        let Some(object) = self.staging.get(&format!("{}/{name}", self.folder)).await? else { return Ok(None) };
        match object.split_first_chunk::<HEAD>() {
            Some(([FORMAT, sum @ ..], body)) if *sum == xxh3_64(body).to_le_bytes() => Ok(Some(object.slice(HEAD..))),
            Some(([format, ..], _)) if *format > FORMAT => {
                Err(Fault::newer_format("a staged part of the read", (*format).into(), FORMAT.into()))
            }
            _ => Err(Self::damaged()),
        }
    }

    /// For a position, or a spilled part, that can't be read.
    pub fn damaged() -> Fault {
        Fault::permanent("what this read had saved is missing or damaged").remedy("Start a new run.")
    }
}
