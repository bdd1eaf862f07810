//! Reads the program's streams in one go, and spills their rows.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use inlet_plan::Protocol;
use inlet_ports::{AttemptId, Spill};
use inlet_value::Result;
use serde::{Deserialize, Serialize};

use crate::message::{self, ProgramMessage};
use crate::process::Process;
use crate::state::{self, States};
use crate::{ProgramShared, Wanted};

const PART_BYTES: usize = 1 << 20;

/// For the open parts of all streams together.
const HELD_BYTES: usize = 16 << 20;

/// A preview ends the program after this many rows.
const SAMPLE_ROWS: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProgramOutput {
    pub streams: BTreeMap<String, StreamOutput>,
    /// The first line that was no message, with its number.
    pub bad_line: Option<(u64, String)>,
    /// A preview has ended the program early.
    pub is_cut: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StreamOutput {
    /// Each part is a JSON list.
    pub spill: Spill,
    pub is_delta: bool,
    /// The program reports when it finishes a stream, and hasn't for this one.
    pub is_unfinished: bool,
    pub token: Option<String>,
    /// A preview's only part.
    #[serde(skip)]
    pub sample: Option<Bytes>,
}

struct OpenPart {
    attempt: AttemptId,
    json: Vec<u8>,
}

impl ProgramShared {
    pub async fn spool(&self, wanted: &Wanted) -> Result<ProgramOutput> {
        let (protocol, catalog) = (self.program.protocol, self.discover().await?);
        let (config, selection) = (self.current_config().await?, catalog.selecting(wanted)?);
        let resumable =
            wanted.iter().map(|(name, token)| (name.clone(), token.clone().filter(|_| catalog.may_resume(name))));
        let (state, deltas) = state::to_resume(protocol, &resumable.collect(), &self.redactor);
        let mut files = vec![("--config", &config), ("--catalog", &selection)];
        files.extend(state.iter().map(|state| ("--state", state)));
        let mut process = Process::start(self, if protocol == Protocol::Airbyte { &["read"] } else { &[] }, &files)?;

        let stream =
            |name: &String| (name.clone(), StreamOutput { is_delta: deltas.contains(name), ..StreamOutput::default() });
        let mut output = ProgramOutput { streams: wanted.keys().map(stream).collect(), ..ProgramOutput::default() };
        let part = |name: &String| (name.clone(), OpenPart { attempt: AttemptId::random(), json: Vec::new() });
        let mut open: BTreeMap<_, _> = wanted.keys().map(part).collect();
        let part_bytes = PART_BYTES.min(HELD_BYTES / wanted.len().max(1));
        let (mut line, mut number, mut rows, mut states, mut error) = (Vec::new(), 0, 0, States::default(), None);
        let mut finished = None::<BTreeSet<String>>;
        while !output.is_cut && process.read_line(&mut line).await? {
            number += 1;
            match message::parse(protocol, &line) {
                Some(ProgramMessage::Record { stream, json }) => {
                    let Some((part, own)) = open.get_mut(&*stream).zip(output.streams.get_mut(&*stream)) else {
                        continue;
                    };
                    part.json.push(if part.json.is_empty() { b'[' } else { b',' });
                    let start: &[u8] = if message::is_deleted(json) { br#"{"@removed":true,"# } else { b"{" };
                    part.json.extend_from_slice(start);
                    part.json.extend_from_slice(&json.as_bytes()[1..]);
                    rows += 1;
                    output.is_cut = self.scope.is_sample && (rows >= SAMPLE_ROWS || part.json.len() >= PART_BYTES);
                    if part.json.len() >= part_bytes && !self.scope.is_sample {
                        self.close(part, own).await?;
                    }
                }
                Some(ProgramMessage::Status { stream, is_complete }) => {
                    finished.get_or_insert_default().extend(is_complete.then_some(stream));
                }
                Some(ProgramMessage::State(state)) => states.note(protocol, state),
                Some(ProgramMessage::Config(config)) => self.keep_config(&config).await?,
                Some(ProgramMessage::Error(said)) => error = error.or(Some(said)),
                None if !line.trim_ascii().is_empty() && output.bad_line.is_none() => {
                    output.bad_line = Some((number, self.redactor.excerpt(&String::from_utf8_lossy(&line))));
                }
                _ => {}
            }
        }
        if !output.is_cut {
            process.finish(error).await?;
        }
        for ((name, own), part) in output.streams.iter_mut().zip(open.values_mut()) {
            self.close(part, own).await?;
            own.is_unfinished = !output.is_cut && finished.as_ref().is_some_and(|all| !all.contains(name));
            own.token = states.token(name, &self.redactor).filter(|_| catalog.may_resume(name));
        }
        Ok(output)
    }

    async fn close(&self, part: &mut OpenPart, own: &mut StreamOutput) -> Result<()> {
        if part.json.is_empty() {
            return Ok(());
        }
        part.json.push(b']');
        let json = Bytes::from(std::mem::take(&mut part.json));
        if self.scope.is_sample {
            own.sample = Some(json);
            return Ok(());
        }
        self.store.put(&own.spill.add(&part.attempt), &json).await
    }
}
