use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use inlet_ports::Staging;
use inlet_ports::journal_compression::{compress, decompress, is_journal};
use inlet_sqlite::{Outlasts, StateFolder, blocking, file_fault, unless_missing};
use inlet_value::{Fault, Result};
use walkdir::WalkDir;

/// What a compressed journal begins with. Those of format 1 begin with their format's number.
const COMPRESSED: &[u8] = b"lz4:";

pub struct FileStaging {
    folder: StateFolder,
}

impl FileStaging {
    pub fn new(folder: &StateFolder) -> Self {
        Self { folder: folder.clone() }
    }

    fn at<T>(&self, name: &str, verb: &str, work: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
        let path = self.path(name)?;
        blocking(|| work(&path)).map_err(|error| file_fault(verb, &path, error))
    }

    fn path(&self, name: &str) -> Result<PathBuf> {
        if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(Fault::usage(format!("`{name}` is not the name of a staged object")));
        }
        Ok(self.folder.path(name))
    }
}

#[async_trait]
impl Staging for FileStaging {
    async fn put(&self, name: &str, body: Bytes) -> Result<()> {
        let outlasts = if name.starts_with("chunks/") { Outlasts::Crash } else { Outlasts::PowerCut };
        let body = compress(name, &body).map_or(body, |block| [COMPRESSED, &block].concat().into());
        self.at(name, "write", |path| self.folder.write(path, &body, outlasts))
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        let Some(body) = self.at(name, "read", |path| unless_missing(fs::read(path)))? else { return Ok(None) };
        Ok(Some(match body.strip_prefix(COMPRESSED).filter(|_| is_journal(name)) {
            Some(block) => decompress(name, block)?,
            None => body.into(),
        }))
    }

    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.at(name, "read", |path| unless_missing(File::open(path).and_then(|file| read_range(&file, range))))
    }

    async fn get_ranges(&self, name: &str, ranges: &[Range<u64>]) -> Result<Option<Vec<Bytes>>> {
        let read = |file: File| ranges.iter().map(|range| read_range(&file, range.clone())).collect();
        self.at(name, "read", |path| unless_missing(File::open(path).and_then(read)))
    }

    async fn names(&self, folder: &str) -> Result<Vec<String>> {
        self.at(folder, "list", |path| {
            let mut names = Vec::new();
            for entry in WalkDir::new(path).into_iter().filter(|_| path.exists()) {
                let entry = entry?;
                // A draft that a crash has left behind begins with a dot.
                if entry.file_type().is_file() && !entry.file_name().as_encoded_bytes().starts_with(b".") {
                    let steps = entry.path().strip_prefix(path).into_iter().flatten();
                    names.push(steps.fold(folder.to_owned(), |name, step| format!("{name}/{}", step.display())));
                }
            }
            Ok(names)
        })
    }

    async fn clear(&self, folder: &str) -> Result<()> {
        self.at(folder, "remove", |path| unless_missing(fs::remove_dir_all(path)).map(drop))
    }
}

/// A file that a power cut shortened gives fewer bytes, which the chunk's checksum then shows.
fn read_range(mut file: &File, range: Range<u64>) -> io::Result<Bytes> {
    file.seek(SeekFrom::Start(range.start))?;
    let length = range.end - range.start;
    let mut body = Vec::with_capacity(length as usize);
    file.take(length).read_to_end(&mut body)?;
    Ok(body.into())
}
