//! The faults of a connection.

use std::error::Error as _;
use std::time::Duration;

use inlet_value::Fault;
use tokio_postgres::Error;
use tokio_postgres::error::{DbError, SqlState};

/// For an error that isn't the server's answer.
pub fn broken(error: &Error) -> Fault {
    Fault::transient(format!("the connection to PostgreSQL broke: {}", root_cause(error)))
        .remedy("Check the server and the network, then run again.")
}

pub fn of_connecting(error: &Error, key: &str) -> Fault {
    let cause = error.as_db_error().map_or_else(|| root_cause(error), |said| said.message().to_owned());
    let message = format!("can't connect to PostgreSQL: {cause}");
    match error.code() {
        Some(
            &SqlState::ADMIN_SHUTDOWN
            | &SqlState::CRASH_SHUTDOWN
            | &SqlState::CONNECTION_FAILURE
            | &SqlState::TOO_MANY_CONNECTIONS
            | &SqlState::CANNOT_CONNECT_NOW
            | &SqlState::PROTOCOL_VIOLATION,
        ) => Fault::transient(message),
        Some(_) => Fault::permanent(message).remedy(format!("Check the user, password and database in {key}.")),
        None if cause.contains("certificate") => Fault::permanent(message)
            .remedy(format!("Check the host's name in {key}, and set `ca` beside it to your provider's certificates.")),
        None if cause.contains("does not support TLS") => Fault::permanent(message)
            .remedy(format!("Turn TLS on there, or add `?sslmode=disable` to {key} if the network can be trusted.")),
        None if cause.contains("password") => Fault::permanent(message).remedy(format!("Add it to {key}.")),
        None => Fault::transient(message)
            .remedy(format!("Check the host and port in {key}, and that the server can be reached from here.")),
    }
}

pub fn silence(what: &str, timeout: Duration) -> Fault {
    Fault::transient(format!("{what}: no answer came within {} s", timeout.as_secs()))
        .remedy("Check the database's URL, and that the server can be reached from here.")
}

/// An error's SQLSTATE, as its class of two characters and the rest.
pub fn sql_state(said: &DbError) -> (&str, &str) {
    said.code().code().split_at_checked(2).unwrap_or_default()
}

fn root_cause(error: &Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.last().map_or_else(|| error.to_string(), ToString::to_string)
}
