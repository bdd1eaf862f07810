//! Inlet's ports for one machine: SQLite and files in `.inlet/`, beside the package. This crate must never know the
//! engine, or what the documents and entries that it stores mean.
//!
//! Several processes may share the folder. Nothing is created until something is written.

mod events;
mod ledger;
mod queue;
mod secrets;
mod staging;
mod state;
mod workers;

use std::path::Path;
use std::sync::Arc;

use inlet_adapters::{Buckets, FileSources};
use inlet_ports::{Ports, SystemClock};
use inlet_value::Result;
use secrecy::SecretString;

pub use queue::Inbox;

pub struct Local {
    pub ports: Ports,
    /// Receives what is sent through `ports.queue`.
    pub inbox: Inbox,
}

/// `buckets` lets packages read files from S3.
pub fn open(package_folder: &Path, buckets: Option<Arc<dyn Buckets>>) -> Result<Local> {
    let package_folder = std::path::absolute(Path::new(".").join(package_folder))
        .map_err(|error| inlet_sqlite::file_fault("find", package_folder, error))?;
    let folder = inlet_sqlite::StateFolder::beside(&package_folder);
    let (queue, inbox) = queue::channel();
    let secrets = Arc::new(secrets::LocalSecrets::new(&package_folder, &folder));
    let ports = Ports {
        state: Arc::new(state::SqliteState::new(&folder)),
        ledger: Arc::new(ledger::SqliteLedger::new(&folder)),
        staging: Arc::new(staging::FileStaging::new(&folder)),
        queue: Arc::new(queue),
        targets: Arc::new(inlet_sqlite::SqliteTargets::new(&package_folder, secrets.clone())),
        sources: inlet_adapters::sources(FileSources { folder: Some(package_folder.clone()), buckets }),
        callbacks: inlet_adapters::callbacks(),
        logins: inlet_adapters::logins(),
        secrets,
        clock: Arc::new(SystemClock),
        workers: Arc::new(workers::LockingWorkers::new(&folder)),
        events: Arc::new(events::LoggedEvents),
    };
    Ok(Local { ports, inbox })
}

/// Every key that may have encrypted credentials in this folder.
pub fn secret_keys(package_folder: &Path) -> Result<SecretString> {
    secrets::LocalSecrets::new(package_folder, &inlet_sqlite::StateFolder::beside(package_folder)).all_keys()
}
