//! Connections between their transactions.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::PostgresConnection;

/// A connection that has been idle for longer may have been dropped silently by the network.
const LONGEST_IDLE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct IdleConnections(Mutex<Vec<(PostgresConnection, Instant)>>);

impl IdleConnections {
    pub fn take(&self) -> Option<PostgresConnection> {
        let mut idle = self.all();
        idle.retain(|(connection, since)| since.elapsed() < LONGEST_IDLE && !connection.client.is_closed());
        idle.pop().map(|(connection, _)| connection)
    }

    pub fn give_back(&self, connection: PostgresConnection) {
        self.all().push((connection, Instant::now()));
    }

    fn all(&self) -> MutexGuard<'_, Vec<(PostgresConnection, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
