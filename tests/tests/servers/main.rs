//! The packages of `examples`, run by the real binary against real servers and ORMs.

mod active_record;
mod datasette;
mod discover;
mod django;
mod documents;
mod existing_tables;
mod external;
mod files_and_databases;
mod json_server;
mod odata_service;
mod protocols;
mod records;
mod self_hosting;
mod store;
