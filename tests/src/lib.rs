//! What Inlet's test binaries share.

pub mod browser;
pub mod cli;
pub mod collections;
pub mod dataset;
pub mod documents;
pub mod emporix;
pub mod emulator;
pub mod files;
pub mod gitea;
pub mod issuer;
pub mod legacy;
pub mod manifest;
pub mod memory;
pub mod postgres;
pub mod program;
pub mod servers;
pub mod source;
pub mod sql;
pub mod store_in_postgres;
pub mod stored_tables;
pub mod waiting;
pub mod world;
