//! The packages of `examples/chinook`, run by the real binary against real servers.

mod catalog;
mod datasette;
mod discover;
mod documents;
mod existing_tables;
mod json_server;
mod odata_service;
mod protocols;
mod records;
mod store;
