//! The `.inlet/` folder and the files in it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use inlet_core::fault::{Fault, Result};
use tempfile::NamedTempFile;

pub const FREE_SPACE: &str = "Free some space, then run again.";

#[derive(Clone)]
pub struct StateFolder(PathBuf);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outlasts {
    Crash,
    PowerCut,
}

impl StateFolder {
    pub fn beside(package_folder: &Path) -> Self {
        Self(package_folder.join(".inlet"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Makes the folders that lead to `file`.
    pub fn make_room_for(&self, file: &Path) -> io::Result<()> {
        fs::create_dir_all(file.parent().unwrap_or(&self.0))?;
        let ignore = self.path(".gitignore");
        if !ignore.exists() {
            fs::write(ignore, "*\n")?;
        }
        Ok(())
    }

    /// The file appears whole or not at all, and only its owner can read it.
    pub fn write(&self, file: &Path, body: &[u8], outlasts: Outlasts) -> io::Result<()> {
        let parent = file.parent().unwrap_or(&self.0);
        self.make_room_for(file)?;
        let mut draft = NamedTempFile::new_in(parent)?;
        draft.write_all(body)?;
        if outlasts == Outlasts::PowerCut {
            draft.as_file().sync_data()?;
        }
        draft.persist(file)?;
        if outlasts == Outlasts::PowerCut && cfg!(unix) {
            // A name is only as durable as the folders that lead to it, and any of them may be new.
            for folder in parent.ancestors().take_while(|folder| folder.starts_with(&self.0)) {
                File::open(folder)?.sync_all()?;
            }
        }
        Ok(())
    }
}

pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn file_fault(verb: &str, path: &Path, error: io::Error) -> Fault {
    let message = format!("can't {verb} {}", path.display());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Fault::permanent(message).remedy(FREE_SPACE),
        ErrorKind::FileTooLarge => Fault::permanent(message)
            .remedy("The disk or `ulimit -f` allows no file of this size. Make room, and run the command again."),
        // Another process cleared or filled the folder meanwhile.
        ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty => Fault::transient(message),
        _ => Fault::permanent(message).remedy("Check the path and its permissions."),
    }
    .caused_by(error)
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => Err(Fault::transient("Inlet is shutting down")),
    }
}
