//! Files in a folder of this machine.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use inlet_plan::FilePattern;
use inlet_value::{Fault, Instant, Result};
use walkdir::WalkDir;

use crate::store::{FileStore, MAX_FILES, Opened, StoredFile, too_large, too_many};

/// A file is read once it has stayed the same for this long.
const QUIET: Duration = Duration::from_secs(2);

/// No upload stalls for longer than this and then goes on.
const LONGEST_STALL: Duration = Duration::from_secs(3600);

pub struct SourceFolder(pub PathBuf);

#[async_trait]
impl FileStore for SourceFolder {
    async fn list(&self, pattern: &FilePattern) -> Result<Vec<StoredFile>> {
        let (root, pattern) = (self.0.clone(), pattern.clone());
        blocking(move || {
            let unreadable = |error| {
                Fault::permanent(format!(
                    "the folder {} can't be read",
                    root.components().collect::<PathBuf>().display()
                ))
                .caused_by(error)
                .remedy("Check `baseUrl`. A path is relative to the package.")
            };
            let found = fs::read_dir(&root).and_then(|_| matches(&root, &pattern)).map_err(unreadable)?;
            if found.len() > MAX_FILES { Err(too_many()) } else { Ok(found) }
        })
        .await
    }

    async fn open(&self, name: &str) -> Result<Opened> {
        let unreadable = |error| Fault::permanent("the file can't be read").caused_by(error);
        let path = match self.0.join(name).canonicalize() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Opened::Gone),
            path => path.map_err(unreadable)?,
        };
        if !path.starts_with(self.0.canonicalize().map_err(unreadable)?) {
            return Err(Fault::permanent("the file is a link that leads out of the folder")
                .remedy("Put the file itself there."));
        }
        let file = File::open(&path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        too_large(metadata.len()).map_or(Ok(()), Err)?;
        let (version, age) = (version_of(&metadata), modified(&metadata).elapsed().unwrap_or_default());
        if age < QUIET {
            tokio::time::sleep(QUIET - age).await;
        }
        let has_writer = age < LONGEST_STALL && blocking(move || Ok(is_open_for_writing(&path))).await?;
        Ok(if has_writer || !self.is_unchanged(&file, &version) {
            Opened::BeingWritten
        } else {
            Opened::Whole { file, version }
        })
    }

    fn is_unchanged(&self, file: &File, version: &str) -> bool {
        file.metadata().is_ok_and(|metadata| version_of(&metadata) == version)
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Fault::transient("the read was cut short").caused_by(error))?
}

/// Stops once it has more than [`MAX_FILES`].
fn matches(root: &Path, pattern: &FilePattern) -> io::Result<Vec<StoredFile>> {
    let stored = |name: &str| match fs::metadata(root.join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        metadata => metadata.map(|metadata| {
            let (modified, version) = (modified(&metadata).into(), version_of(&metadata));
            metadata.is_file().then(|| StoredFile { name: name.to_owned(), modified, version })
        }),
    };
    if let Some(file) = pattern.only_name().filter(|name| pattern.matches(name)).map(stored).transpose()?.flatten() {
        return Ok(vec![file]);
    }
    let (start, mut found) = (root.join(pattern.fixed_folder()), Vec::new());
    let is_visible = |entry: &walkdir::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(&start).min_depth(1).max_depth(pattern.depth()).into_iter().filter_entry(is_visible);
    for entry in entries.take_while(|_| start.is_dir()) {
        let entry = entry?;
        let steps = entry.path().strip_prefix(root).into_iter().flatten().map(|step| step.to_string_lossy());
        let name = steps.collect::<Vec<_>>().join("/");
        if pattern.matches(&name) {
            entry.file_name().to_str().ok_or_else(|| io::Error::other(format!("the name `{name}` isn't UTF-8")))?;
            found.extend(stored(&name)?);
        }
        if found.len() > MAX_FILES {
            break;
        }
    }
    Ok(found)
}

fn modified(metadata: &Metadata) -> SystemTime {
    metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)
}

fn version_of(metadata: &Metadata) -> String {
    format!("{} {}", metadata.len(), Instant::from(modified(metadata)).to_rfc3339())
}

/// An upload may stall for longer than [`QUIET`]. Linux shows a user's processes' open files as links in `/proc`, which
/// are writable if the file is open for writing.
fn is_open_for_writing(path: &Path) -> bool {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries("/proc".into()).flat_map(|process| entries(process.join("fd"))).any(|link| {
        fs::read_link(&link).is_ok_and(|target| target == path)
            && fs::symlink_metadata(&link).is_ok_and(|link| !link.permissions().readonly())
    })
}
