//! Inlet's ports for processes that share nothing but a PostgreSQL schema. This crate must never know the engine, or
//! what the documents and entries that it stores mean.
//!
//! Nothing outlasts a transaction, so a pooler in transaction mode may stand in between.

mod database;
mod heartbeat;
mod ledger;
mod presence;
mod schema;
mod secrets;
mod staging;
mod state;

use std::sync::Arc;

use inlet_plan::StateDatabase;
use inlet_ports::Ports;
use inlet_value::Result;

use database::HostDatabase;
pub use heartbeat::Heartbeat;
pub use presence::WorkerPresence;

/// Replaces all that `local` would keep in a folder. Creates or migrates the schema, and enrols this process.
pub async fn open(settings: &StateDatabase, local: Ports) -> Result<(Ports, Heartbeat)> {
    let database = Arc::new(HostDatabase::new(settings, local.secrets.clone()));
    schema::prepare(&database).await?;
    let heartbeat = Heartbeat::start(database.clone()).await?;
    let ports = Ports {
        state: Arc::new(state::PostgresState(database.clone())),
        ledger: Arc::new(ledger::PostgresLedger(database.clone())),
        staging: Arc::new(staging::PostgresStaging(database.clone())),
        workers: database.presence.clone(),
        secrets: Arc::new(secrets::WithoutKeyFile(local.secrets)),
        ..local
    };
    Ok((ports, heartbeat))
}

/// A pattern for `LIKE`.
fn starting_with(prefix: &str) -> String {
    prefix.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_") + "%"
}
