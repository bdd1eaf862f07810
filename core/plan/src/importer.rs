//! A group of mappings that run together, and what starts and follows their runs.

use std::sync::Arc;

use chrono::TimeDelta;
use chrono_tz::Tz;

use super::{Connector, Setting};

#[derive(Debug, Clone)]
pub struct Importer {
    pub key: String,
    pub name: Option<String>,
    pub connector: Arc<Connector>,
    /// Its own, or else its connector's `sync`.
    pub schedule: Option<Schedule>,
    pub webhook: Option<Webhook>,
    pub after: Option<After>,
    pub health: Health,
}

#[derive(Debug, Clone)]
pub struct After {
    /// The service, as a connector without actions.
    pub service: Arc<Connector>,
    pub operation: String,
}

/// Rates are percentages of the rows read. Any failed row is amber unless a rate says otherwise.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Health {
    pub amber_failure_rate: f64,
    pub red_failure_rate: f64,
    pub amber_stale: Option<TimeDelta>,
    pub red_stale: Option<TimeDelta>,
    pub failed_run_is_red: bool,
}

impl Default for Health {
    fn default() -> Self {
        Self {
            amber_failure_rate: 0.0,
            red_failure_rate: 10.0,
            amber_stale: None,
            red_stale: None,
            failed_run_is_red: true,
        }
    }
}

#[derive(Debug, Clone)]
pub enum Schedule {
    Every(TimeDelta),
    Cron { pattern: Box<croner::Cron>, timezone: Tz },
}

#[derive(Debug, Clone)]
pub struct Webhook {
    /// A secret or an input.
    pub secret: Setting,
    /// The header that carries the signature.
    pub header: String,
}
