//! Where a package's records are kept.

use std::time::Duration;

use inlet_plan::{Auth, DatabaseKind, Emporix, Endpoint, Postgres, Rest, Setting, TargetKind, Tls, UpdateMethod};
use inlet_value::Digest;
use url::Url;

use super::config_field::{ConfigField, List};
use super::grammar::{Choice, Written, keys};
use super::report::Report;
use super::request::FixedHeaders;
use super::scalars::{AnswerPath, Whole};
use super::setting::WebAddress;
use super::tree::Node;
use crate::auth::WrittenAuth;
use crate::connector::WrittenRateLimit;
use crate::defaults;
use crate::entity::WrittenEntity;

const DEFAULT_DATABASE: &str = "inlet.db";
const DEFAULT_EMPORIX_URL: &str = "https://api.emporix.io";
const DEFAULT_FIND: &str = "{field}={value}";
const DEFAULT_CONCURRENCY: usize = 8;

/// Matches how long a Lambda step keeps its claim after its last call.
const DEFAULT_TIMEOUT_SECONDS: u64 = 15;

keys! {
    pub struct WrittenTarget is "a target" {
        /// The kind of store: `sqlite`, `dynamodb`, `postgres`, `http` or `emporix`.
        Required "type" => kind: TargetType,
        /// The database file, relative to the package, or `{ env: NAME }`. Default: `inlet.db`.
        Optional "path" for ["sqlite"] => path: DatabasePath,
        /// The database's `postgres://` URL, usually as `{ secret: NAME }`.
        Required "url" for ["postgres"] => url: Setting,
        /// The certificates, in PEM form, that vouch for the server. Default: the system's.
        Optional "ca" for ["postgres", "http", "emporix"] => ca: Setting,
        /// A certificate and its private key, in PEM form, by which the server knows the caller.
        Optional "clientCertificate" for ["http", "emporix"] => client_certificate: Setting,
        /// The URL that each entity's `path` is appended to. For Emporix, the default is its public API.
        Optional "baseUrl" for ["http", "emporix"] => base_url: WebAddress,
        /// How requests are authenticated. Default: `none`.
        Optional "auth" for ["http", "emporix"] => auth: WrittenAuth,
        /// Headers for every request.
        Optional "headers" for ["http", "emporix"] => headers: FixedHeaders,
        /// How many requests the API takes, from everything that runs at once.
        Optional "rateLimit" for ["http", "emporix"] => rate_limit: WrittenRateLimit,
        /// How many requests one step has under way at most. Default: 8.
        Optional "concurrency" for ["http", "emporix"] => concurrency: Whole<1, 64>,
        /// How long one request may take, its whole answer included. Default: 15.
        Optional "timeoutSeconds" for ["http", "emporix"] => timeout_seconds: Whole<1, 60>,
        /// How often a request is repeated after a passing failure. Default: 4.
        Optional "retries" for ["http", "emporix"] => retries: Whole<0, 100>,
        /// The path to the list in a collection's answer. Default: the answer is the list.
        Optional "records" for ["http"] => records: AnswerPath,
        /// The path to the record in an answer about one. Default: the answer is the record.
        Optional "record" for ["http"] => record: AnswerPath,
        /// The path to the URL of a list's next page. Default: the `Link` header.
        Optional "next" for ["http"] => next: AnswerPath,
        /// The query parameter that filters a collection by a field. Default: `{field}={value}`.
        Optional "find" for ["http"] => find: String,
        /// `patch` (default) sends the changed fields, and `put` the whole record.
        Optional "update" for ["http"] => update: UpdateMethod,
        /// Who gives a new record its id: the `server` (default), or Inlet as the `client`.
        Optional "ids" for ["http"] => ids: IdSource,
        /// Says that the API keeps every digit of a JSON number, also where a double would not. Default: false.
        Optional "exactNumbers" for ["http"] => exact_numbers: bool,
        /// The name of the Emporix tenant.
        Required "tenant" for ["emporix"] => tenant: Setting,
        /// The language in which instances are named. Default: `en`.
        Optional "language" for ["emporix"] => language: String,
    }
}

pub struct DatabasePath(Setting);

impl Written for DatabasePath {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        Setting::read(node, report).map(Self)
    }

    fn schema() -> serde_json::Value {
        Setting::schema()
    }

    /// Stored fingerprints have a plain path as text.
    fn digest(&self, node: &Node) -> Digest {
        node.text().map_or_else(|| self.0.digest(node), Digest::of_text)
    }
}

#[derive(Clone, Copy)]
pub enum TargetType {
    Sqlite,
    DynamoDb,
    Postgres,
    Http,
    Emporix,
}

impl Choice for TargetType {
    const WHAT: &str = "target type";
    const WORDS: &[(&str, Self)] = &[
        ("sqlite", Self::Sqlite),
        ("dynamodb", Self::DynamoDb),
        ("postgres", Self::Postgres),
        ("http", Self::Http),
        ("emporix", Self::Emporix),
    ];
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdSource {
    Server,
    Client,
}

impl Choice for IdSource {
    const WHAT: &str = "`ids` setting";
    const WORDS: &[(&str, Self)] = &[("server", Self::Server), ("client", Self::Client)];
}

impl Choice for UpdateMethod {
    const WHAT: &str = "update method";
    const WORDS: &[(&str, Self)] = &[("patch", Self::Patch), ("put", Self::Put)];
}

impl WrittenTarget {
    pub fn check(&self, entities: &ConfigField<List<WrittenEntity>>, report: &mut Report) -> Option<TargetKind> {
        Some(match self.kind.get()? {
            TargetType::Sqlite => TargetKind::Sqlite {
                path: self.path.get().map_or_else(|| Setting::Literal(DEFAULT_DATABASE.into()), |path| path.0.clone()),
            },
            TargetType::DynamoDb => TargetKind::DynamoDb,
            TargetType::Postgres => TargetKind::Postgres(check_postgres(&self.url, &self.ca, report)?),
            TargetType::Http => TargetKind::Http(self.rest(report)?.into()),
            TargetType::Emporix => TargetKind::Emporix(self.emporix(entities, report)?.into()),
        })
    }

    /// A digest of where the records are stored, without the settings for connecting to that place.
    pub fn place(&self) -> Digest {
        self.origin.digest_without(&[
            "ca",
            "clientCertificate",
            "auth",
            "rateLimit",
            "concurrency",
            "timeoutSeconds",
            "retries",
        ])
    }

    fn endpoint(&self, default_url: Option<&str>, report: &mut Report) -> Option<Endpoint> {
        let auth = self.auth.get().map_or(Some(Auth::None), |auth| auth.check_without_login(report));
        let default_url = default_url.map(|url| Setting::Literal(url.to_owned()));
        Some(Endpoint {
            base_url: self.base_url.get().map(|address| address.0.clone()).or(default_url)?,
            auth: auth?,
            tls: Tls { ca: self.ca.cloned(), client_certificate: self.client_certificate.cloned() },
            headers: self.headers.get().map(|headers| headers.0.clone()).unwrap_or_default(),
            timeout: Duration::from_secs(self.timeout_seconds.get().map_or(DEFAULT_TIMEOUT_SECONDS, |time| time.0)),
            retries: self.retries.get().map_or(defaults::RETRIES, |count| count.0 as u32),
            rate_limit: self.rate_limit.get().and_then(WrittenRateLimit::plan),
            concurrency: self.concurrency.get().map_or(DEFAULT_CONCURRENCY, |count| count.0 as usize),
        })
    }

    fn rest(&self, report: &mut Report) -> Option<Rest> {
        if !self.base_url.is_given() {
            let help = "Add the URL that the entities' paths are appended to.";
            self.origin.report_missing("an `http` target needs `baseUrl`", help, report);
        }
        let find = self.find.get().map_or(DEFAULT_FIND, String::as_str);
        let find = find.split_once('=').filter(|(_, value)| value.contains("{value}") && find.contains("{field}"));
        if find.is_none() {
            let help = "Write one parameter, such as `filter[{field}]={value}` or `{field}=eq.{value}`.";
            report.add(self.find.at, "`find` needs `{field}`, and `{value}` behind an `=`", help);
        }
        Some(Rest {
            endpoint: self.endpoint(None, report)?,
            records: self.records.path().unwrap_or_default(),
            record: self.record.path().unwrap_or_default(),
            next: self.next.path(),
            find: find.map(|(name, value)| (name.to_owned(), value.to_owned()))?,
            update: self.update.cloned().unwrap_or(UpdateMethod::Patch),
            takes_ids: self.ids.get() == Some(&IdSource::Client),
            exact_numbers: self.exact_numbers.cloned().unwrap_or(false),
        })
    }

    fn emporix(&self, entities: &ConfigField<List<WrittenEntity>>, report: &mut Report) -> Option<Emporix> {
        if !self.auth.is_given() {
            let help = format!("Add it with `type: oauth2` and `tokenUrl: {DEFAULT_EMPORIX_URL}/oauth/token`.");
            self.origin.report_missing("an `emporix` target needs `auth`", help, report);
        }
        Some(Emporix {
            endpoint: self.endpoint(Some(DEFAULT_EMPORIX_URL), report)?,
            tenant: self.tenant.cloned()?,
            language: self.language.cloned().unwrap_or_else(|| "en".to_owned()),
            mixins: entities.values().filter_map(WrittenEntity::mixin).collect(),
        })
    }
}

pub fn check_postgres(
    written: &ConfigField<Setting>,
    ca: &ConfigField<Setting>,
    report: &mut Report,
) -> Option<Postgres> {
    let url = written.cloned()?;
    if let Setting::Literal(text) = &url
        && (DatabaseKind::of_url(text) != Some(DatabaseKind::Postgres) || Url::parse(text).is_err())
    {
        let help = "Write `postgres://USER@HOST:PORT/DATABASE`, or give it as `{ secret: NAME }`.";
        report.add(written.at, "this is not a PostgreSQL URL", help);
    } else {
        crate::sql::check_holds_no_secret(written, report);
    }
    Some(Postgres { url, ca: ca.cloned() })
}
