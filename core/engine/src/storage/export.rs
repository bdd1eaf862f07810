//! An export of a package's state: a signature, and then its parts, each behind its length. What the parts hold stays
//! in the encoding and the format that it was stored in.

use std::io::{self, Read, Write};

use bytes::Bytes;
use inlet_ports::Change;
use inlet_value::{Fault, Result, format};
use serde::{Deserialize, Serialize};

const SIGNATURE: &[u8; 12] = b"inlet state\n";
const WHAT: &str = "the export";

#[derive(Serialize, Deserialize)]
pub struct Heading {
    pub package: String,
    pub is_sync_off: bool,
    /// The version that the package file was last pushed as or pulled from.
    pub checkout: Option<u32>,
    /// All in which the package may have entries.
    pub keyspaces: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Part {
    Documents {
        folder: String,
        documents: Vec<(String, Bytes)>,
    },
    Entries {
        keyspace: String,
        entries: Vec<Change>,
    },
    Object {
        name: String,
        body: Bytes,
    },
    /// A slot of the vault, still encrypted. These come first.
    Credential {
        slot: String,
        sealed: Bytes,
    },
    End,
}

pub struct ExportWriter<W>(W);

impl<W: Write> ExportWriter<W> {
    pub fn begin(mut file: W, heading: &Heading) -> Result<Self> {
        file.write_all(SIGNATURE).map_err(unwritable)?;
        let mut writer = Self(file);
        writer.add(heading).map(|()| writer)
    }

    pub fn add(&mut self, part: &impl Serialize) -> Result<()> {
        let bytes = format::to_binary(part);
        self.0
            .write_all(&(bytes.len() as u64).to_le_bytes())
            .and_then(|()| self.0.write_all(&bytes))
            .map_err(unwritable)
    }
}

/// Reads only the signature.
pub fn is_export(mut file: impl Read) -> bool {
    let mut signature = [0; SIGNATURE.len()];
    file.read_exact(&mut signature).is_ok() && signature == *SIGNATURE
}

pub struct ExportReader<R>(R);

impl<R: Read> ExportReader<R> {
    pub fn begin(mut file: R) -> Result<(Self, Heading)> {
        if !is_export(&mut file) {
            return Err(
                Fault::usage("this file is no export of Inlet's state").remedy("`inlet state export` writes one.")
            );
        }
        let mut reader = Self(file);
        let heading = format::from_binary(WHAT, &reader.frame().map_err(unreadable)?)?;
        Ok((reader, heading))
    }

    /// `None` once the file has been read to its very end, where a compressed file has its checksum.
    pub fn next(&mut self) -> Result<Option<Part>> {
        match format::from_binary(WHAT, &self.frame().map_err(unreadable)?)? {
            Part::End if self.0.read(&mut [0]).map_err(unreadable)? == 0 => Ok(None),
            Part::End => Err(format::damaged(WHAT)),
            part => Ok(Some(part)),
        }
    }

    fn frame(&mut self) -> io::Result<Vec<u8>> {
        let (mut length, mut bytes) = ([0; 8], Vec::new());
        self.0.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let read = (&mut self.0).take(length).read_to_end(&mut bytes)?;
        if read as u64 == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

fn unwritable(error: io::Error) -> Fault {
    Fault::permanent("the export can't be written").caused_by(error)
}

fn unreadable(error: io::Error) -> Fault {
    Fault::permanent("the export is cut off or damaged").caused_by(error).remedy("Copy it again, or export again.")
}
