use std::sync::Arc;

use chrono::TimeDelta;
use chrono_tz::Tz;

use super::Connector;

#[derive(Debug, Clone)]
pub struct Importer {
    pub key: String,
    pub name: Option<String>,
    pub connector: Arc<Connector>,
    /// Its own, or else its connector's `sync`.
    pub schedule: Option<Schedule>,
    pub webhook: Option<Webhook>,
}

#[derive(Debug, Clone)]
pub enum Schedule {
    Every(TimeDelta),
    Cron { pattern: Box<croner::Cron>, timezone: Tz },
}

#[derive(Debug, Clone)]
pub struct Webhook {
    /// The secret's name.
    pub secret: String,
    /// Carries the signature.
    pub header: String,
}
