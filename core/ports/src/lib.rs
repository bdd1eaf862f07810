//! The ports: what the engine needs from sources, targets and hosts. This crate must never know an adapter or the
//! engine. Every adapter passes its port's conformance suite.
//!
//! Any call may be repeated, may run at the same time as its duplicate, and may take effect although it returns an
//! error. An error that a retry may cure is [`inlet_value::FaultKind::Transient`].

mod address_rule;
mod capabilities;
mod config;
mod host;
pub mod journal_compression;
mod layered_secrets;
pub mod leaf;
mod ledger;
mod logins;
mod message;
mod migration;
mod precondition;
mod record_filter;
mod retry;
mod secrets;
mod settings;
mod source;
mod staging;
mod state;
mod table_rules;
mod target;
mod uploads;

use std::sync::Arc;

pub use address_rule::AddressRule;
pub use capabilities::Capabilities;
pub use config::{learn_secrets, look_up_config, refresh_tokens_in};
pub use host::{Callback, Callbacks, Clock, Events, Queue, RunEnded, SystemClock, WorkerId, Workers};
pub use layered_secrets::SecretsLayer;
pub use ledger::{Change, Entry, Ledger};
pub use logins::{Authorization, Logins};
pub use message::{Lane, Message, RunId};
pub use migration::{Migration, TableState};
pub use precondition::Precondition;
pub use record_filter::{LetterPattern, RecordFilter};
pub use retry::{Retries, Retry};
pub use secrets::{OpenAccount, SECRET_KEY, Secrets};
pub use settings::{look_up, look_up_address, look_up_url};
pub use source::*;
pub use staging::Staging;
pub use state::{Document, ListOptions, Revision, State};
pub use table_rules::{ColumnRules, TableRules};
pub use target::{
    Constraints, INDEX_LAG, IdSource, Outcome, Probe, Record, RecordPage, Target, Targets, UniqueCreates, Unlisted,
    Write, listed_digest, read_unlisted,
};
pub use uploads::{MAX_UPLOAD_BYTES, Upload, Uploads};

#[derive(Clone)]
pub struct Ports {
    pub state: Arc<dyn State>,
    pub ledger: Arc<dyn Ledger>,
    pub staging: Arc<dyn Staging>,
    pub queue: Arc<dyn Queue>,
    pub sources: Arc<dyn Sources>,
    pub targets: Arc<dyn Targets>,
    pub secrets: Arc<dyn Secrets>,
    pub clock: Arc<dyn Clock>,
    pub workers: Arc<dyn Workers>,
    pub events: Arc<dyn Events>,
    pub callbacks: Arc<dyn Callbacks>,
    pub logins: Arc<dyn Logins>,
}
