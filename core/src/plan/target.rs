use std::path::PathBuf;

use super::Setting;

#[derive(Debug, Clone)]
pub enum TargetKind {
    /// A relative path is relative to the package.
    Sqlite {
        path: PathBuf,
    },
    DynamoDb,
    Postgres(Postgres),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Postgres {
    pub url: Setting,
    /// Certificates in PEM form, trusted in place of the system's.
    pub ca: Option<Setting>,
}
