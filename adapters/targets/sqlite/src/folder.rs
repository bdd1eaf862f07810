//! The `.inlet/` folder and the files in it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use inlet_value::Fault;
use tempfile::NamedTempFile;
use tokio::runtime::{Handle, RuntimeFlavor};

pub const FREE_SPACE: &str = "Free some space, then run again.";

#[derive(Clone)]
pub struct StateFolder {
    root: PathBuf,
    /// The folder that was last synced together with all its ancestors.
    durable: Arc<Mutex<PathBuf>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outlasts {
    Crash,
    PowerCut,
}

impl StateFolder {
    pub fn beside(package_folder: &Path) -> Self {
        Self::at(package_folder.join(".inlet"))
    }

    pub fn at(root: PathBuf) -> Self {
        Self { root, durable: Arc::default() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Makes the folders that lead to `file`.
    pub fn make_room_for(&self, file: &Path) -> io::Result<()> {
        fs::create_dir_all(file.parent().unwrap_or(&self.root))?;
        let ignore = self.path(".gitignore");
        if !ignore.exists() {
            fs::write(ignore, "*\n")?;
        }
        Ok(())
    }

    /// The file appears whole or not at all, and only its owner can read it.
    pub fn write(&self, file: &Path, body: &[u8], outlasts: Outlasts) -> io::Result<()> {
        self.place(file, body, outlasts, |draft| Ok(draft.persist(file).map(drop)?))
    }

    /// As [`Self::write`], but a file that exists stays as it is.
    pub fn create(&self, file: &Path, body: &[u8]) -> io::Result<()> {
        self.place(file, body, Outlasts::PowerCut, |draft| match draft.persist_noclobber(file) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
            _ => Ok(()),
        })
    }

    fn place(
        &self,
        file: &Path,
        body: &[u8],
        outlasts: Outlasts,
        persist: impl FnOnce(NamedTempFile) -> io::Result<()>,
    ) -> io::Result<()> {
        let parent = file.parent().unwrap_or(&self.root);
        self.make_room_for(file)?;
        let mut draft = NamedTempFile::new_in(parent)?;
        draft.write_all(body)?;
        if outlasts == Outlasts::PowerCut {
            draft.as_file().sync_data()?;
        }
        persist(draft)?;
        if outlasts == Outlasts::PowerCut && cfg!(unix) {
            self.sync_folders(parent)?;
        }
        Ok(())
    }

    /// A file survives a power cut only if the folders that lead to it do, and any of them may be new.
    fn sync_folders(&self, folder: &Path) -> io::Result<()> {
        File::open(folder)?.sync_all()?;
        let mut durable = self.durable.lock().unwrap_or_else(PoisonError::into_inner);
        if *durable != folder {
            for above in folder.ancestors().skip(1).take_while(|above| above.starts_with(&self.root)) {
                File::open(above)?.sync_all()?;
            }
            folder.clone_into(&mut durable);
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

/// Runs blocking work on the caller's thread, where the rows are in the processor's cache and need no copy. Steps have
/// threads of their own. For any other caller, the runtime first moves its waiting tasks to another thread.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::CurrentThread => work(),
        _ => tokio::task::block_in_place(work),
    }
}
