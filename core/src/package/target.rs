//! Where a package's records are kept.

use url::Url;

use super::grammar::{Choice, keys};
use super::report::Report;
use crate::plan::{Postgres, Setting, TargetKind};
use crate::value::Digest;

const DEFAULT_DATABASE: &str = "inlet.db";

keys! {
    pub struct WrittenTarget is "a target" {
        /// The kind of store: `sqlite`, `dynamodb` or `postgres`.
        Required "type" => kind: TargetType,
        /// The database file, relative to the package. Default: `inlet.db`.
        Optional "path" for ["sqlite"] => path: String,
        /// The database's `postgres://` URL, usually as `{ secret: NAME }`.
        Required "url" for ["postgres"] => url: Setting,
        /// The certificates, in PEM form, that vouch for the server. Default: the system's.
        Optional "ca" for ["postgres"] => ca: Setting,
    }
    not built: ["baseUrl", "auth", "tenant"]
}

#[derive(Clone, Copy)]
pub enum TargetType {
    Sqlite,
    DynamoDb,
    Postgres,
}

impl Choice for TargetType {
    const WHAT: &str = "target type";
    const WORDS: &[(&str, Self)] =
        &[("sqlite", Self::Sqlite), ("dynamodb", Self::DynamoDb), ("postgres", Self::Postgres)];
    const NOT_BUILT: &[&str] = &["http", "emporix"];
}

impl WrittenTarget {
    pub fn check(&self, report: &mut Report) -> Option<TargetKind> {
        Some(match self.kind.get()? {
            TargetType::Sqlite => {
                TargetKind::Sqlite { path: self.path.get().map_or(DEFAULT_DATABASE, String::as_str).into() }
            }
            TargetType::DynamoDb => TargetKind::DynamoDb,
            TargetType::Postgres => TargetKind::Postgres(self.postgres(report)?),
        })
    }

    /// Of where the records are, and not of how that place is reached.
    pub fn place(&self) -> Digest {
        self.origin.digest_without(&["ca"])
    }

    fn postgres(&self, report: &mut Report) -> Option<Postgres> {
        let url = self.url.cloned()?;
        if let Setting::Literal(text) = &url {
            let has = |url: &Url, name: &str| url.query_pairs().any(|(found, _)| found == name);
            let look_it_up = "Give the whole URL as `{ secret: NAME }`.";
            match Url::parse(text).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql")) {
                None => {
                    let help = "Write `postgres://USER@HOST:PORT/DATABASE`, or give it as `{ secret: NAME }`.";
                    report.add(self.url.at, "this is not a PostgreSQL URL", help);
                }
                Some(url) if url.password().is_some() || has(&url, "password") => {
                    report.add(self.url.name_at, "the URL's password would be stored with the package", look_it_up);
                }
                Some(url) if has(&url, "sslrootcert") => {
                    report.add(self.url.at, "a package can't name a file of its host", "Give the certificate in `ca`.");
                }
                Some(_) => {}
            }
        }
        Some(Postgres { url, ca: self.ca.cloned() })
    }
}
