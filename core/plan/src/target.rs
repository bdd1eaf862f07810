//! Where records are kept, and how that place is reached.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Auth, DottedPath, RateLimit, Setting, Tls};

#[derive(Debug, Clone)]
pub enum TargetKind {
    /// A relative path is relative to the package.
    Sqlite {
        path: Setting,
    },
    DynamoDb,
    Postgres(Postgres),
    Http(Arc<Rest>),
    Emporix(Arc<Emporix>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Postgres {
    pub url: Setting,
    /// Certificates in PEM form, trusted in place of the system's.
    pub ca: Option<Setting>,
}

/// Where an API is and how to call it.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub base_url: Setting,
    pub auth: Auth,
    pub tls: Tls,
    pub headers: Vec<(String, Setting)>,
    pub timeout: Duration,
    pub retries: u32,
    pub rate_limit: Option<RateLimit>,
    pub concurrency: usize,
}

#[derive(Debug, Clone)]
pub struct Rest {
    pub endpoint: Endpoint,
    /// Where an answer has its list, its single record, and the URL of its next page.
    pub records: DottedPath,
    pub record: DottedPath,
    pub next: Option<DottedPath>,
    /// The name and the value of the parameter that filters by a field, with `{field}` and `{value}` in them.
    pub find: (String, String),
    pub update: UpdateMethod,
    /// The API accepts an id for a new record.
    pub takes_ids: bool,
    /// The server keeps every digit of a JSON number.
    pub exact_numbers: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UpdateMethod {
    Patch,
    Put,
}

#[derive(Debug, Clone)]
pub struct Emporix {
    pub endpoint: Endpoint,
    pub tenant: Setting,
    /// The language of instances' names.
    pub language: String,
    /// By entity key.
    pub mixins: BTreeMap<String, Mixin>,
}

#[derive(Debug, Clone)]
pub struct Mixin {
    /// The custom entity type whose instances have it.
    pub type_id: String,
    pub name: String,
    /// The URL of the mixin's schema.
    pub url: Option<String>,
}
