//! Keeps a large sample in a file, unless it can only be understood in one piece.

use std::fs::File;
use std::io::{self, Read, Write};

use bytes::Bytes;
use inlet_formats::{Input, MAX_FILE_BYTES, beginnings};
use inlet_http::{Answer, MAX_ANSWER_BYTES};
use inlet_value::{Fault, Result, memory};

use super::datasette;
use super::openapi::Description;

/// Of a large sample, this much is looked at to tell what it is.
pub const START_BYTES: u64 = 8 << 20;

/// A saved answer, `$metadata` or description.
pub struct SavedSample(pub(crate) Answer);

impl From<Bytes> for SavedSample {
    fn from(bytes: Bytes) -> Self {
        Self(Answer::saved(bytes))
    }
}

impl SavedSample {
    pub fn of_file(file: File) -> io::Result<Self> {
        if !file.metadata()?.is_file() {
            return Self::of_stream(file);
        }
        let start = start_of(&file)?;
        let file = (start.len() as u64 == START_BYTES).then_some(file);
        Ok(Self(Answer { file, ..Answer::saved(start) }))
    }

    /// For what can be read only once.
    pub fn of_stream(mut stream: impl Read) -> io::Result<Self> {
        let start = start_of(&mut stream)?;
        if (start.len() as u64) < START_BYTES {
            return Ok(start.into());
        }
        let mut file = tempfile::tempfile()?;
        file.write_all(&start)?;
        // One byte more than the limit shows that it is passed.
        io::copy(&mut stream.take(MAX_FILE_BYTES + 1 - START_BYTES), &mut file)?;
        Ok(Self(Answer { file: Some(file), ..Answer::saved(start) }))
    }

    /// All of it, unless it is large.
    pub fn start(&self) -> &[u8] {
        &self.0.body
    }
}

fn start_of(stream: impl Read) -> io::Result<Bytes> {
    let mut start = Vec::new();
    stream.take(START_BYTES).read_to_end(&mut start).map(|_| start.into())
}

/// Loads an answer that is in a file if it may describe a service, since descriptions are recognized by their body.
pub fn loaded_unless_rows(answer: Answer) -> Result<Answer> {
    let Some(file) = &answer.file else { return Ok(answer) };
    let length = file.metadata().map_err(Fault::temporary_file)?.len();
    if length > MAX_FILE_BYTES {
        return Err(too_large(MAX_FILE_BYTES));
    }
    let input = Input::new(Bytes::new(), Some(file), answer.declared_encoding())?;
    let may_describe = match answer.lossy_text().trim_start().chars().next() {
        _ if input.is_gzipped || input.is_workbook() => false,
        Some('[') => false,
        Some('{') => beginnings(&input, None, 0)
            .is_ok_and(|outline| Description::is_one(&outline) || datasette::is_description(&outline)),
        _ => length <= MAX_ANSWER_BYTES,
    };
    if !may_describe {
        return Ok(answer);
    }
    let body = whole(&input)?;
    Ok(Answer { body, file: None, ..answer })
}

/// All of the input, unpacked.
pub fn whole(input: &Input<'_>) -> Result<Bytes> {
    let whole = input.first(MAX_ANSWER_BYTES.min(memory::room()) + 1)?;
    if whole.len() as u64 > MAX_ANSWER_BYTES {
        return Err(too_large(MAX_ANSWER_BYTES));
    }
    memory::require(whole.len() as u64, "a sample of this size").map(|()| whole)
}

fn too_large(limit: u64) -> Fault {
    Fault::usage(format!("the sample is larger than the limit of {} MB", limit >> 20)).remedy("Give its first rows.")
}
