//! Where an installation keeps its state, and whom it tells about its health.

use std::sync::Arc;
use std::time::Duration;

use crate::{Connector, Postgres};

#[derive(Debug, Clone)]
pub struct StateDatabase {
    pub server: Postgres,
    pub schema: String,
    /// How long a process must have been silent before another takes its runs over.
    pub takeover: Duration,
}

#[derive(Debug, Clone)]
pub struct Alert {
    /// The address, as a connector without actions. Its key stays the same for as long as the alert's settings do.
    pub receiver: Arc<Connector>,
    pub format: AlertFormat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AlertFormat {
    Json,
    Slack,
    Teams,
}
