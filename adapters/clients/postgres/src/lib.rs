//! From a package's URL and `ca` to an open connection to PostgreSQL. It knows nothing of what the connection is for.

mod address;
mod failure;
mod idle;
mod tls;

pub use address::{PostgresConnection, Server, connect, is_this_machine};
pub use failure::{broken, silence, sql_state};
pub use idle::IdleConnections;

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
