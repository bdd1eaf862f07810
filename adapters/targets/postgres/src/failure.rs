//! Classifies a database error: it refuses one row, is worth a retry, or fails the run.

use inlet_postgres_client::{broken, sql_state};
use inlet_value::Fault;
use tokio_postgres::Error;
use tokio_postgres::error::DbError;

pub type PostgresResult<T> = Result<T, PostgresFailure>;

/// Why a transaction was rolled back.
pub enum PostgresFailure {
    /// One of its rows can't be written, for this cause.
    Row(String),
    /// The transaction ran into the application's locks, and can be retried at once.
    Contention(Fault),
    Other(Fault),
}

impl From<Fault> for PostgresFailure {
    fn from(fault: Fault) -> Self {
        Self::Other(fault)
    }
}

impl From<PostgresFailure> for Fault {
    fn from(failure: PostgresFailure) -> Self {
        match failure {
            PostgresFailure::Row(cause) => Self::permanent(cause).within("PostgreSQL"),
            PostgresFailure::Contention(fault) | PostgresFailure::Other(fault) => fault,
        }
    }
}

impl From<Error> for PostgresFailure {
    fn from(error: Error) -> Self {
        let Some(said) = error.as_db_error() else { return Self::Other(broken(&error)) };
        let message = format!("PostgreSQL: {}", said.message());
        // A trigger may raise any code, so the list names those that are not about a row.
        match sql_state(said) {
            ("40", _) | ("55", "P03") => Self::Contention(
                Fault::transient(message).remedy("Look for a long transaction that holds locks on the table."),
            ),
            ("53", "100") => {
                Self::Other(Fault::permanent(message).remedy("Free some space on the server's disk, then run again."))
            }
            ("08" | "53" | "57" | "58", _) | ("25", "P03") => Self::Other(Fault::transient(message)),
            ("42", "501") if said.routine() == Some("ExecWithCheckOptions") => Self::Row(without_values(said)),
            ("42", "501") => Self::Other(Fault::permanent(message).remedy("Grant that right to the URL's user.")),
            ("0A" | "25" | "26" | "28" | "3D" | "3F" | "42" | "55" | "XX", _) => Self::Other(Fault::permanent(message)),
            _ => Self::Row(without_values(said)),
        }
    }
}

/// A data exception quotes the value. A broken constraint keeps it to the error's detail, which is left out.
fn without_values(said: &DbError) -> String {
    match sql_state(said) {
        ("22", _) => match (said.message().split_once('"'), said.message().rsplit_once('"')) {
            (Some((before, _)), Some((_, after))) => format!("{}{after}", before.trim_end_matches([':', ' '])),
            _ => said.message().to_owned(),
        },
        ("54", _) if said.message().starts_with("index row") => "a value is too long for its index".to_owned(),
        _ => said.message().to_owned(),
    }
}
