//! The packages of `examples/chinook`, run by the real binary against real servers.

mod datasette;
mod documents;
mod json_server;
mod records;
mod store;
