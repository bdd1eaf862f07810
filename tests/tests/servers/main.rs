//! The packages of `examples/chinook`, run by the real binary against real servers.

mod datasette;
mod json_server;
mod records;
mod store;
