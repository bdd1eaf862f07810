//! A SQLite file that is opened on first use and created on first write.

use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use inlet_value::{Fault, Result};
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::folder::{FREE_SPACE, StateFolder, blocking, file_fault, unless_missing};

const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// The size at which the write-ahead log is checkpointed. Writers wait during a checkpoint, and at this size other
/// steps have enough other work to fill the wait.
const LOG_BYTES: u32 = 4 << 20;

/// The format numbers of the databases in `.inlet/`. Each begins with the first, and its owner raises that as needed.
const FIRST_FORMAT: u32 = 1;
const FORMAT: u32 = 2;

/// Lets `?` pass on both SQLite's errors and faults that already have their message.
pub enum SqliteFailure {
    Sqlite(rusqlite::Error),
    Fault(Fault),
}

pub type SqliteResult<T> = Result<T, SqliteFailure>;

impl From<rusqlite::Error> for SqliteFailure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<Fault> for SqliteFailure {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

enum Owner {
    Inlet { folder: StateFolder, schema: &'static str },
    Application,
}

/// `Memo` is state that the caller keeps per connection. It is dropped with the connection.
pub struct SqliteDatabase<Memo = ()> {
    path: PathBuf,
    owner: Owner,
    open: Mutex<Option<OpenConnection<Memo>>>,
}

struct OpenConnection<Memo> {
    connection: Connection,
    memo: Memo,
    file: Option<u64>,
    /// The write-ahead log, if syncing it is left to us.
    log: Option<Arc<File>>,
}

impl<Memo: Default> SqliteDatabase<Memo> {
    pub fn of_inlet(folder: &StateFolder, name: &str, schema: &'static str) -> Self {
        Self { path: folder.path(name), owner: Owner::Inlet { folder: folder.clone(), schema }, open: Mutex::new(None) }
    }

    pub(crate) fn of_application(path: PathBuf) -> Self {
        Self { path, owner: Owner::Application, open: Mutex::new(None) }
    }

    /// Gives `None`, without doing the work, if there is no such file.
    pub fn reading<T>(&self, work: impl FnOnce(&mut Connection, &mut Memo) -> SqliteResult<T>) -> Result<Option<T>> {
        self.file()?.map(|_| blocking(|| self.in_turn(|open| work(&mut open.connection, &mut open.memo)))).transpose()
    }

    /// As [`Self::reading`], for work that writes.
    pub fn changing<T>(&self, work: impl FnOnce(&mut Connection, &mut Memo) -> SqliteResult<T>) -> Result<Option<T>> {
        self.file()?.map(|_| self.creating(work)).transpose()
    }

    /// Creates the file if it is missing. Recovery assumes that no store is ahead of the one written before it, so
    /// whatever the work committed is durable when this returns, even with an error.
    pub fn creating<T>(&self, work: impl FnOnce(&mut Connection, &mut Memo) -> SqliteResult<T>) -> Result<T> {
        blocking(|| {
            let mut log = None;
            let result = self.in_turn(|open| {
                log.clone_from(&open.log);
                work(&mut open.connection, &mut open.memo)
            });
            let synced = log.map_or(Ok(()), |log| log.sync_data());
            result.and_then(|result| synced.map(|()| result).map_err(|error| file_fault("write", &self.path, error)))
        })
    }

    fn in_turn<T>(&self, work: impl FnOnce(&mut OpenConnection<Memo>) -> SqliteResult<T>) -> Result<T> {
        let mut slot = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        // A connection to a file that was deleted or replaced would go on writing where nobody reads.
        let file = self.file()?;
        let open = match slot.take().filter(|open| open.file == file) {
            Some(open) => open,
            None => self.connect(file.is_none()).map_err(|failure| self.fault(failure))?,
        };
        work(slot.insert(open)).map_err(|failure| self.fault(failure))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn file(&self) -> Result<Option<u64>> {
        let metadata =
            unless_missing(fs::metadata(&self.path)).map_err(|error| file_fault("open", &self.path, error))?;
        Ok(metadata.as_ref().map(identity))
    }

    fn connect(&self, is_new: bool) -> SqliteResult<OpenConnection<Memo>> {
        match &self.owner {
            Owner::Inlet { folder, .. } => folder.make_room_for(&self.path),
            Owner::Application => self.path.parent().map_or(Ok(()), fs::create_dir_all),
        }
        .map_err(|error| file_fault("create", &self.path, error))?;
        let mut connection = Connection::open(&self.path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -2048")?;
        match &self.owner {
            Owner::Inlet { schema, .. } => self.install(&mut connection, schema)?,
            Owner::Application if is_new => start_write_ahead_log(&connection)?,
            Owner::Application => {}
        }
        let page_bytes: u32 = connection.query_one("PRAGMA page_size", [], |row| row.get(0))?;
        connection.pragma_update(None, "wal_autocheckpoint", LOG_BYTES / page_bytes)?;
        Ok(OpenConnection { log: take_over_log(&connection)?, connection, memo: Memo::default(), file: self.file()? })
    }

    fn install(&self, connection: &mut Connection, schema: &str) -> SqliteResult<()> {
        match connection.query_one("PRAGMA user_version", [], |row| row.get(0))? {
            0 => {}
            FIRST_FORMAT..=FORMAT => return Ok(()),
            found => return Err(Fault::newer_format(&self.path.display().to_string(), found, FORMAT).into()),
        }
        // So that the file shrinks again after a dry run. It can only be set before the first page is written.
        connection.execute_batch("PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL")?;
        start_write_ahead_log(connection)?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if transaction.query_one("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? == 0 {
            transaction.execute_batch(&format!("{schema}; PRAGMA user_version = {FIRST_FORMAT}"))?;
        }
        Ok(transaction.commit()?)
    }

    fn fault(&self, failure: SqliteFailure) -> Fault {
        let error = match failure {
            SqliteFailure::Fault(fault) => return fault,
            SqliteFailure::Sqlite(error) => error,
        };
        let path = self.path.display();
        let unusable = || Fault::permanent(format!("can't use {path}: {error}"));
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed) => {
                Fault::transient(format!("{path} is locked by another program"))
                    .remedy("End that program's open transaction.")
            }
            Some(ErrorCode::DiskFull) => {
                Fault::permanent(format!("can't write {path}: the disk is full")).remedy(FREE_SPACE)
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                unusable().remedy("Check the permissions of the file and of its folder.")
            }
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
                unusable().remedy("Check the path, or restore the file from a backup.")
            }
            Some(ErrorCode::SystemIoFailure) => unusable().remedy("Check the disk and its free space."),
            _ => unusable(),
        }
    }
}

/// SQLite syncs a commit while it holds the write lock. Syncing the log afterwards is as durable, and meanwhile the
/// next step or the application can write. SQLite takes no lock on that file, so closing it releases none.
fn take_over_log(connection: &Connection) -> rusqlite::Result<Option<Arc<File>>> {
    // A read opens the log, which then stays for as long as the connection.
    connection.query_one("PRAGMA schema_version", [], |_| Ok(()))?;
    let has_log = connection.query_one("PRAGMA journal_mode", [], |row| Ok(row.get::<_, String>(0)? == "wal"))?;
    let path = connection.path().filter(|_| has_log).map(|path| format!("{path}-wal"));
    // A process that was killed may have left its last commit unsynced.
    let log = path.and_then(|path| File::options().write(true).open(path).ok()).filter(|log| log.sync_data().is_ok());
    if log.is_some() {
        connection.execute_batch("PRAGMA synchronous = NORMAL")?;
    }
    Ok(log.map(Arc::new))
}

/// SQLite doesn't wait for the lock that this switch needs, and two processes may create one file together.
fn start_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        // Large pages take fewer system calls to fill and to read.
        match connection.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            other => return other,
        }
    }
}

#[cfg(unix)]
fn identity(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

/// On these systems an open file can't be replaced, so its identity never changes.
#[cfg(not(unix))]
fn identity(_: &Metadata) -> u64 {
    0
}
