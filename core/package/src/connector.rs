//! An outside system: what can be read from it, and what is imported.

use std::sync::Arc;
use std::time::Duration;

use inlet_plan::{
    Auth, Connections, Connector, ConnectorKind, DateOffset, Importer, Protocol, RateLimit, Setting, Tls,
};

use super::answer::HintName;
use super::config_field::{List, Named};
use super::connections::WrittenConnections;
use super::entity::CheckedEntity;
use super::grammar::{Choice, keys};
use super::importer::check_importers;
use super::mapping::{MappingOutline, Surroundings};
use super::names::{Declared, Distinct, PackageKey};
use super::report::Report;
use super::request::{Headers, Params, merge_headers, merge_params};
use super::scalars::Whole;
use super::service::Services;
use super::setting::WebAddress;
use super::stream::check_streams;
use crate::action::WrittenAction;
use crate::answer::WrittenErrorRule;
use crate::auth::WrittenAuth;
use crate::defaults;
use crate::external::WrittenConfig;
use crate::fragments::JoinText;
use crate::importer::{WrittenImporter, WrittenSync};
use crate::manifests::ManifestFile;
use crate::mapping::WrittenMapping;
use crate::pagination::WrittenPagination;
use crate::stream::written::WrittenStream;

const DEFAULT_CONCURRENCY: usize = 16;
/// For a manifest that names none. Its authors have tested it with few requests at a time.
const MANIFEST_CONCURRENCY: usize = 4;
const PROGRAM_SILENCE_SECONDS: u64 = 1800;
const MAX_MAPPINGS: usize = 1000;

keys! {
    pub struct WrittenConnector is "a connector" {
        /// Names the connector.
        Required "key" => key: PackageKey,
        /// Takes the definition from `connectors/<key>.yaml` beside the package, or else from the built-in catalog. Keys given here override it.
        Optional "catalog" => catalog: bool,
        /// The kind of API: `rest` (default), `odataV2`, `odataV4`, `graphql`, `files`, `sql`, `airbyte` or `program`.
        Optional "api" => api: ApiKind,
        /// The URL that every action's path is appended to. For files a folder or `s3://bucket/prefix`, and for SQL the database's URL.
        Optional "baseUrl" => base_url: Setting,
        /// With `api: airbyte`, the file of a declarative manifest, from the package's folder.
        Optional "manifest" => manifest: ManifestFile,
        /// With `api: program`, what the program speaks: `singer` or `airbyte`.
        Optional "protocol" => protocol: Protocol,
        /// The program and its arguments. It runs in the package's folder.
        Optional "command" => command: List<String>,
        /// The variables that the program gets, beside those for paths, language, proxies and certificates.
        Optional "environment" => environment: Named<Setting>,
        /// The settings of a manifest or a program, under the names that it has for them.
        Optional "config" => config: WrittenConfig,
        /// Makes the connector a template that any number of accounts fill in with `inlet connect`.
        Optional "connections" => connections: WrittenConnections,
        /// As `connections`, for a single account whose credentials are kept in the state.
        Optional "connection" => connection: WrittenConnections,
        /// How requests are authenticated. Default: `none`.
        Optional "auth" => auth: WrittenAuth,
        /// Certificates in PEM form that vouch for the server, beside the system's.
        Optional "ca" => ca: Setting,
        /// A certificate and its private key, in PEM form, by which the server knows the caller.
        Optional "clientCertificate" => client_certificate: Setting,
        /// How two conditions are joined, for actions that don't say so. Default: `({a}) and ({b})`.
        Optional "joinConditions" => join: JoinText,
        /// Query parameters for every action.
        Optional "params" => params: Params,
        /// Headers for every action.
        Optional "headers" => headers: Headers,
        /// The pagination of actions that have none of their own.
        Optional "pagination" => pagination: WrittenPagination,
        /// What certain answers mean, for every action.
        Optional "errors" => errors: List<WrittenErrorRule>,
        /// Signs of an incomplete read that mean nothing, for actions that have no `overrule` of their own.
        Optional "overrule" => overrule: List<HintName>,
        /// What an offset in OData's `/Date(…)/` means: `apply` or `ignore`.
        Optional "dateOffset" => date_offset: DateOffset,
        /// How many requests the source takes, from everything that runs at once.
        Optional "rateLimit" => rate_limit: WrittenRateLimit,
        /// How many requests one stream has under way at most, for windows, parents and `enrich`. Default: 16.
        Optional "concurrency" => concurrency: Whole<1, 64>,
        /// How long one request may take, its whole answer included. Default: 60. For a program, how long it may be silent: 1800.
        Optional "timeoutSeconds" => timeout_seconds: Whole<1, 3600>,
        /// How often a request is repeated after a passing failure. Default: 4, or more if a manifest says so. A program that fails isn't started again unless this says so.
        Optional "retries" => retries: Whole<0, 100>,
        /// The requests that can be made.
        Optional "actions" => actions: List<WrittenAction>,
        /// Streams that need more than their action says.
        Optional "streams" => streams: List<WrittenStream>,
        /// The clock of importers that have none of their own.
        Optional "sync" => sync: WrittenSync,
        /// What is imported, and where it goes.
        Optional "imports" => imports: WrittenImports,
    }
}

keys! {
    pub struct WrittenImports is "`imports`" {
        /// Where the rows of streams go.
        Optional "mappings" => mappings: List<WrittenMapping>,
        /// Groups of mappings that run together. Without it there is one, keyed like the connector.
        Optional "importers" => importers: List<WrittenImporter>,
    }
}

keys! {
    pub struct WrittenRateLimit is "`rateLimit`" {
        /// The most requests in any stretch of `perSeconds`.
        Required "requests" => requests: Whole<1, 1_000_000_000>,
        /// Default: 1.
        Optional "perSeconds" => per_seconds: Whole<1, 86_400>,
    }
}

impl WrittenRateLimit {
    pub fn plan(&self) -> Option<RateLimit> {
        let per = Duration::from_secs(self.per_seconds.get().map_or(defaults::PER_SECONDS, |seconds| seconds.0));
        Some(RateLimit { requests: self.requests.get()?.0 as u32, per })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ApiKind {
    Rest,
    ODataV2,
    ODataV4,
    GraphQl,
    Files,
    Sql,
    Airbyte,
    Program,
}

impl ApiKind {
    pub fn connector_kind(self) -> ConnectorKind {
        match self {
            Self::Rest | Self::ODataV2 | Self::ODataV4 | Self::GraphQl => ConnectorKind::Http,
            Self::Files => ConnectorKind::Files,
            Self::Sql => ConnectorKind::Sql,
            Self::Airbyte => ConnectorKind::Airbyte,
            Self::Program => ConnectorKind::Program,
        }
    }
}

impl Choice for ApiKind {
    const WHAT: &str = "API";
    const WORDS: &[(&str, Self)] = &[
        ("rest", Self::Rest),
        ("odataV2", Self::ODataV2),
        ("odataV4", Self::ODataV4),
        ("graphql", Self::GraphQl),
        ("files", Self::Files),
        ("sql", Self::Sql),
        ("airbyte", Self::Airbyte),
        ("program", Self::Program),
    ];
}

/// The result of checking a package's connectors.
pub struct Imports<'a> {
    pub connectors: Vec<Arc<Connector>>,
    pub importers: Vec<Importer>,
    pub mappings: Vec<MappingOutline<'a>>,
    /// Whether `mappings` has all that were written.
    pub is_whole: bool,
    importer_keys: Distinct,
}

impl Imports<'_> {
    pub fn new(is_whole: bool) -> Self {
        Self {
            connectors: Vec::new(),
            importers: Vec::new(),
            mappings: Vec::new(),
            is_whole,
            importer_keys: Distinct::new("importer"),
        }
    }
}

impl WrittenConnector {
    pub fn check<'a>(
        &'a self,
        connections: Option<Connections>,
        entities: &'a Declared<CheckedEntity<'a>>,
        services: &Services,
        imports: &mut Imports<'a>,
        report: &mut Report,
    ) {
        let connector = self.plan(report);
        if let Some(pagination) = self.pagination.get() {
            pagination.check(report);
        }
        self.errors.check(report);
        let mut actions =
            Declared::new("action", self.actions.is_whole() && !self.is_doubtful() && self.knows_its_streams());
        for action in self.actions.values() {
            actions.declare(&action.key, action.check(self, report), report);
        }
        let streams = check_streams(self, &actions, report);
        let filter_columns = actions.iter().filter_map(|(key, action)| {
            Some((key.to_owned(), action.written.filter_columns.get()?.plan(&streams, report)?))
        });
        let filter_columns = filter_columns.collect();
        let connector = connector.map(|connector| Arc::new(Connector { filter_columns, connections, ..connector }));
        let importers = check_importers(self, connector.as_ref(), services, &mut imports.importer_keys, report);

        let written = self.imports.get();
        imports.is_whole &= !self.imports.is_broken() && written.is_none_or(|written| written.mappings.is_whole());
        let mut mappings: Vec<_> = written.into_iter().flat_map(|written| written.mappings.values()).collect();
        let room = MAX_MAPPINGS - imports.mappings.len();
        if let Some(excess) = mappings.get(room) {
            let message = format!("the package has more than the limit of {MAX_MAPPINGS} mappings");
            report.add(excess.origin.at, message, super::SPLIT_IT);
            imports.is_whole = false;
            mappings.truncate(room);
        }
        let surroundings = Surroundings { streams: &streams, importers: &importers, entities, mappings: &mappings };
        imports.mappings.extend(mappings.iter().map(|mapping| mapping.outline(&surroundings, report)));
        imports.importers.extend(importers.values().flatten().cloned());
        imports.connectors.extend(connector);
    }

    /// Whether a key that seems absent may exist after all: misspelled, or in a catalog file that couldn't be included.
    fn is_doubtful(&self) -> bool {
        self.origin.is_doubtful || self.catalog.is_broken() || self.catalog.get() == Some(&true) && self.key.is_broken()
    }

    fn knows_its_streams(&self) -> bool {
        match self.kind() {
            Some(ConnectorKind::Airbyte) => self.manifest.get().is_some(),
            Some(ConnectorKind::Program) => self.command.is_given(),
            _ => true,
        }
    }

    /// `None` if an already reported mistake leaves it unknown.
    pub fn kind(&self) -> Option<ConnectorKind> {
        let is_known = !self.api.is_broken() && (self.api.is_given() || !self.is_doubtful());
        is_known.then(|| self.api.cloned().unwrap_or(defaults::API).connector_kind())
    }

    fn check_base_url(&self, kind: ConnectorKind, report: &mut Report) -> Option<Setting> {
        let base_url = self.base_url.cloned()?;
        match kind {
            ConnectorKind::Http => return WebAddress::check(base_url, self.base_url.at, report).map(|it| it.0),
            ConnectorKind::Files => crate::files::check_folder(&base_url, self.base_url.at, report),
            ConnectorKind::Sql => crate::sql::check_database_url(&self.base_url, report),
            ConnectorKind::Airbyte | ConnectorKind::Program => return None,
        }
        self.refuse_http_keys(kind, report);
        Some(base_url)
    }

    fn plan(&self, report: &mut Report) -> Option<Connector> {
        let is_external = matches!(self.kind(), Some(ConnectorKind::Airbyte | ConnectorKind::Program));
        // The schema can't require it, since a catalog file may hold it.
        if !self.base_url.is_given() && !self.is_doubtful() && !is_external && !self.api.is_broken() {
            let help = "Add the URL that the actions' paths are appended to, or `catalog: true`.";
            report.add(self.origin.at, "a connector needs `baseUrl`", help);
        }
        let auth = self.auth.get().map_or(Some(Auth::None), |auth| auth.check(report));
        let kind = self.kind()?;
        let (external, manifest) = (self.external(kind, report), self.manifest.get().map(|file| &file.0));
        let (timeout, retries) = match kind {
            ConnectorKind::Program => (PROGRAM_SILENCE_SECONDS, 0),
            _ => (defaults::TIMEOUT_SECONDS, defaults::RETRIES),
        };
        let budget = || manifest?.rate_limit().map(|(requests, per)| RateLimit { requests, per });
        let concurrency = manifest.map_or(DEFAULT_CONCURRENCY, |it| {
            it.concurrency().map_or(MANIFEST_CONCURRENCY, |own| own.clamp(1, DEFAULT_CONCURRENCY))
        });
        Some(Connector {
            base_url: if external.is_some() {
                Setting::Literal(String::new())
            } else {
                self.check_base_url(kind, report)?
            },
            external,
            key: self.key.text()?.into(),
            kind,
            auth: auth?,
            tls: Tls { ca: self.ca.cloned(), client_certificate: self.client_certificate.cloned() },
            timeout: Duration::from_secs(self.timeout_seconds.get().map_or(timeout, |time| time.0)),
            retries: self.retries.get().and_then(|count| count.0.try_into().ok()).unwrap_or(retries),
            rate_limit: self.rate_limit.get().and_then(WrittenRateLimit::plan).or_else(budget),
            concurrency: self.concurrency.get().map_or(concurrency, |count| count.0 as usize),
            params: merge_params([&self.params]),
            headers: merge_headers([&self.headers]),
            filter_columns: Default::default(),
            connections: None,
            account: None,
            confinement: Default::default(),
        })
    }
}
