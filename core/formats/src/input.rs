//! The bytes that a decoder reads, as often as it needs to.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use inlet_value::{Fault, Result};

/// The most that a file may hold, as it is stored and unpacked.
pub const MAX_FILE_BYTES: u64 = 2048 << 20;

/// Enough to tell the format and an XML declaration's encoding.
const START_BYTES: u64 = 64 << 10;

const GZIP: &[u8] = b"\x1f\x8b\x08";
pub(crate) const ZIP: &[u8] = b"PK\x03\x04";
/// The container of xls, and of every workbook that has a password.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

pub struct Input<'a> {
    stored: InputContent<'a>,
    pub is_gzipped: bool,
    /// The first bytes, unpacked.
    pub(crate) start: Bytes,
    pub(crate) declared_charset: Option<&'static Encoding>,
}

enum InputContent<'a> {
    Memory(Bytes),
    File(&'a File),
}

pub(crate) trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

impl<'a> Input<'a> {
    /// The content is in `file` if there is one, and otherwise in `bytes`, which aren't copied.
    pub fn new(bytes: Bytes, file: Option<&'a File>, declared_charset: Option<&'static Encoding>) -> Result<Self> {
        let stored = file.map_or(InputContent::Memory(bytes), InputContent::File);
        let mut input = Self { stored, is_gzipped: false, start: Bytes::new(), declared_charset };
        input.start = input.first(START_BYTES)?;
        if input.start.starts_with(GZIP) {
            input.is_gzipped = true;
            input.start = input.first(START_BYTES)?;
        }
        Ok(input)
    }

    /// Up to this many bytes from the beginning, unpacked.
    pub fn first(&self, length: u64) -> Result<Bytes> {
        if let Some(bytes) = self.in_memory() {
            return Ok(bytes.slice(..bytes.len().min(length as usize)));
        }
        let mut bytes = Vec::new();
        self.reader()?.take(length).read_to_end(&mut bytes).map_err(unreadable)?;
        Ok(bytes.into())
    }

    pub fn is_workbook(&self) -> bool {
        self.start.starts_with(ZIP) || self.start.starts_with(COMPOUND_FILE)
    }

    /// The first characters after any leading blanks, in lower case.
    pub(crate) fn first_characters(&self) -> String {
        let start = self.start.trim_ascii_start();
        UTF_8.decode(&start[..start.len().min(256)]).0.trim_start().to_lowercase()
    }

    pub(crate) fn is_json(&self) -> bool {
        crate::json::beginnings(self, None, 0).is_ok()
    }

    /// The content, if it is in memory and needn't be unpacked.
    pub(crate) fn in_memory(&self) -> Option<&Bytes> {
        if let (InputContent::Memory(bytes), false) = (&self.stored, self.is_gzipped) { Some(bytes) } else { None }
    }

    /// Readers of a file share its position, so only the newest may be used.
    fn stored(&self) -> Result<Box<dyn Seekable + 'a>> {
        Ok(match self.stored {
            InputContent::Memory(ref bytes) => Box::new(Cursor::new(bytes.clone())),
            InputContent::File(mut file) => file.rewind().map(|()| Box::new(file)).map_err(unreadable)?,
        })
    }

    /// The content from its beginning, unpacked.
    pub(crate) fn reader(&self) -> Result<Box<dyn Read + 'a>> {
        let stored = self.stored()?;
        Ok(if self.is_gzipped { Box::new(Unpacked(MultiGzDecoder::new(stored), 0)) } else { stored })
    }

    pub(crate) fn seekable(&self) -> Result<BufReader<Box<dyn Seekable + 'a>>> {
        if !self.is_gzipped {
            return Ok(BufReader::new(self.stored()?));
        }
        let mut file = tempfile::tempfile().map_err(Fault::temporary_file)?;
        io::copy(&mut self.reader()?, &mut file).and_then(|_| file.rewind()).map_err(unreadable)?;
        Ok(BufReader::new(Box::new(file)))
    }
}

/// A gzip stream, and how much it has given.
struct Unpacked<R>(MultiGzDecoder<R>, u64);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |error| io::Error::other(format!("the gzip data is cut off or damaged ({error})"));
        let length = self.0.read(buffer).map_err(damaged)?;
        self.1 += length as u64;
        if self.1 > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("it unpacks past the limit of {} MB", MAX_FILE_BYTES >> 20)));
        }
        Ok(length)
    }
}

pub(crate) fn unreadable(error: io::Error) -> Fault {
    Fault::permanent("the answer can't be read").caused_by(error)
}
