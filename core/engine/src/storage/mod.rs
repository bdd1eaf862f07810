//! Everything that the engine stores, and how it is encoded: documents in the state, entries in the ledger, and chunks
//! and journals in staging.

mod cache;
pub mod connection;
pub mod export;
mod importer_state;
pub mod journal;
mod keyspace_registry;
mod lease;
pub mod ledger;
pub mod memory;
pub mod staging;
pub mod store;
mod version;

pub use cache::DocumentCache;
pub use connection::{Connection, IndexedRun, Sweep};
pub use importer_state::{ImporterState, Installation, Interruption};
pub use keyspace_registry::{KeyspaceRegistry, RegisteredKeyspaces};
pub use lease::Lease;
pub use memory::MemoryStorage;
pub use version::{Added, Checkout, Origin, Version};
