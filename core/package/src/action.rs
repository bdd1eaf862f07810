//! A request that a connector can make.

use inlet_expr::Expr;
use inlet_plan::{
    Action, Api, Body, CONDITIONS, ConnectorKind, DELTA_SINCE, DateOffset, FileChoice, GraphQl, Method, ODataVersion,
    Overrule, Template, names_in,
};
use inlet_value::Digest;
use serde_json::{Value as Json, json};

use super::answer::{Charset, FormatName, HintName};
use super::config_field::{ConfigField, List, Named};
use super::connector::ApiKind;
use super::grammar::{Choice, Written, keys};
use super::graphql::{GraphqlOperation, WrittenQuery};
use super::names::PackageKey;
use super::pagination::without_optional_paths;
use super::report::{Report, TextSpan};
use super::request::{Headers, Mention, Params, RequestPart, Variables, mentions_in, merge_headers, merge_params};
use super::scalars::{AnswerPath, read_text};
use super::tree::Node;
use crate::answer::{WrittenCsv, WrittenErrorRule, WrittenExcel};
use crate::connector::WrittenConnector;
use crate::defaults;
use crate::filter_columns::WrittenFilterColumns;
use crate::fragments::{JoinText, WrittenFragment};
use crate::pagination::WrittenPagination;
use crate::request::WrittenBody;
use crate::stream::WrittenJob;

keys! {
    pub struct WrittenAction is "an action" {
        /// Names the action. Unless its path takes an argument, it is also a stream of this key.
        Required "key" => key: PackageKey,
        /// The kind of API. Default: the connector's.
        Optional "api" => api: ApiKind,
        /// Appended to `baseUrl`, whose own path is kept. For files, a name or a pattern such as `prices-*.xlsx`.
        Optional "path" => path: RequestPath,
        /// Default: `GET`, and `POST` for GraphQL.
        Optional "method" => method: Method,
        /// Query parameters, added to the connector's. A list repeats the name, and `null` takes a default back.
        Optional "params" => params: Params,
        /// Headers, added to the connector's. `null` takes a default back.
        Optional "headers" => headers: Headers,
        /// What a `POST` sends: `form`, `text` or `json`.
        Optional "body" => body: WrittenBody,
        /// The GraphQL document, or a `SELECT` in the database's own SQL.
        Optional "query" => query: WrittenQuery,
        /// The database's table or view, with or without its schema.
        Optional "table" => table: String,
        /// The stream of a manifest or a program, as that names it. Default: the action's key.
        Optional "name" => name: String,
        /// Which matching files count: the `newest` (default), `all` together, or each `new` one once.
        Optional "files" => files: FileChoice,
        /// The values of the query's variables. They may hold placeholders.
        Optional "variables" => variables: Variables,
        /// Which of the query's operations to run, if it has several.
        Optional "operation" => operation: String,
        /// `json`, `jsonl`, `csv`, `xml` or `excel`. Default: `json`, and for files what their ending says.
        Optional "format" => format: FormatName,
        /// How CSV is laid out, where its first rows don't show that.
        Optional "csv" => csv: WrittenCsv,
        /// The workbook's sheet. Default: the only one with a table, or the one that has the mapped columns.
        Optional "sheet" => sheet: String,
        /// How the sheet is laid out, where its first rows don't show that.
        Optional "excel" => excel: WrittenExcel,
        /// The answer's charset, where it declares none or a wrong one. Default: UTF-8.
        Optional "charset" => charset: Charset,
        /// The dotted path to the rows. Leave it out if the answer is the list, and for OData.
        Optional "records" => records: AnswerPath,
        /// If `records` ends in `*`, the property under which each row gets its key.
        Optional "keyAs" => key_as: String,
        /// What null or nothing at `records` means: `fail` (default), or an `empty` page.
        Optional "absentRecords" => absent_records: AbsentRecords,
        /// How two conditions are joined. Default: the connector's, or else `({a}) and ({b})`.
        Optional "joinConditions" => join: JoinText,
        /// Placeholders for parts of the request that are sent only if their own placeholders have values.
        Optional "fragments" => fragments: Named<WrittenFragment>,
        /// Where the console finds the columns that its streams' conditions may name.
        Optional "filterColumns" => filter_columns: WrittenFilterColumns,
        /// The `job` of the streams that read this action and have none of their own.
        Optional "job" => job: WrittenJob,
        /// How pages follow each other. Replaces the connector's.
        Optional "pagination" => pagination: WrittenPagination,
        /// What certain answers mean. They come before the connector's rules, and `[]` takes those back.
        Optional "errors" => errors: List<WrittenErrorRule>,
        /// Signs of an incomplete read that mean nothing here, as notices name them. Replaces the connector's.
        Optional "overrule" => overrule: List<HintName>,
        /// What an offset in OData's `/Date(…)/` means: `apply` or `ignore`. Default: the connector's.
        Optional "dateOffset" => date_offset: DateOffset,
    }
}

impl Choice for Method {
    const WHAT: &str = "method";
    const WORDS: &[(&str, Self)] = &[("GET", Self::Get), ("POST", Self::Post)];
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AbsentRecords {
    Fail,
    Empty,
}

impl Choice for AbsentRecords {
    const WHAT: &str = "meaning of absent records";
    const WORDS: &[(&str, Self)] = &[("fail", Self::Fail), ("empty", Self::Empty)];
}

pub struct RequestPath(pub RequestPart<String>);

impl Written for RequestPath {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let path = if node.text() == Some("") { "" } else { read_text(node, "a path", report)? };
        let (message, help) = if url::Url::parse(path).is_ok_and(|url| url.has_host()) {
            ("`path` is a whole URL", "Put the server into `baseUrl`, and keep here what follows it.")
        } else if names_in(path.split('?').next().unwrap_or(path)).any(|name| name == DELTA_SINCE) {
            ("`{deltaSince}` can't stand in `path`", "Move it to `params`, where a full run can leave it out.")
        } else {
            let mut mentions = Vec::new();
            mentions_in(path, node.at, &mut mentions, report)?;
            return Some(Self(RequestPart { content: path.into(), mentions }));
        };
        report.add(node.at, message, help);
        None
    }

    fn schema() -> Json {
        json!({ "type": "string" })
    }
}

/// An action together with its connector's defaults.
pub struct CheckedAction<'a> {
    pub written: &'a WrittenAction,
    pub connector: &'a WrittenConnector,
    body: Option<RequestPart<Body>>,
    /// The placeholders in a SQL `query`.
    pub query_mentions: Vec<Mention>,
    /// For GraphQL.
    pub operation: Option<&'a GraphqlOperation>,
}

impl WrittenAction {
    pub fn check<'a>(&'a self, connector: &'a WrittenConnector, report: &mut Report) -> CheckedAction<'a> {
        if let Some(pagination) = self.pagination.get() {
            pagination.check(report);
        }
        self.errors.check(report);
        let body = self.body.get().and_then(|body| body.check(report));
        let mut action = CheckedAction { written: self, connector, body, query_mentions: Vec::new(), operation: None };
        action.check_fits_connector(report);
        match action.api() {
            Some(ApiKind::Files) => action.check_files(report),
            Some(ApiKind::Sql) => action.check_sql(report),
            Some(ApiKind::Airbyte | ApiKind::Program) => action.check_external(report),
            Some(ApiKind::GraphQl) => action.check_graphql(report),
            _ => action.check_method(report),
        }
        match action.kind() {
            ConnectorKind::Http => action.check_keys_apply(report),
            ConnectorKind::Files | ConnectorKind::Sql => action.refuse_http_keys(report),
            ConnectorKind::Airbyte | ConnectorKind::Program => return action,
        }
        if action.api().is_some() {
            self.name.refuse("is for the streams of a manifest or a program", "Remove it.", report);
        }
        if action.is_clear() {
            self.fragments.check_are_used(action.written_mentions(), report);
        }
        action
    }
}

impl CheckedAction<'_> {
    /// Returns `None` if an already reported mistake leaves the API unknown.
    pub fn api(&self) -> Option<ApiKind> {
        let api = self.written.api.or(&self.connector.api);
        let is_doubtful = self.written.origin.is_doubtful || self.connector.origin.is_doubtful;
        if api.is_given() { api.cloned() } else { (!is_doubtful).then_some(defaults::API) }
    }

    pub fn kind(&self) -> ConnectorKind {
        self.api().map_or(ConnectorKind::Http, ApiKind::connector_kind)
    }

    fn check_fits_connector(&self, report: &mut Report) {
        if self.api().is_some() && self.connector.kind().is_some_and(|kind| kind != self.kind()) {
            let help = "Files, a database and an API each need a connector of their own, with `api` on the connector.";
            self.written.api.refuse("doesn't fit the connector's", help, report);
        }
    }

    pub fn is_odata(&self) -> bool {
        matches!(self.api(), Some(ApiKind::ODataV2 | ApiKind::ODataV4))
    }

    /// Whether its answers are bare rows, without an envelope that a path could point into.
    pub fn has_only_rows(&self) -> bool {
        matches!(self.written.format.get(), Some(FormatName::Csv | FormatName::JsonLines | FormatName::Excel))
    }

    fn check_keys_apply(&self, report: &mut Report) {
        let (own, Some(api)) = (self.written, self.api()) else { return };
        if api != ApiKind::GraphQl {
            own.query.refuse("is for GraphQL and SQL", "Add `api: graphql`, or `api: sql` on the connector.", report);
        }
        own.table.refuse("is for a database", "Add `api: sql` to the connector.", report);
        own.files.refuse("is for files", "Add `api: files` to the connector.", report);
        if own.path.get().is_some_and(|path| path.0.content.contains('#')) {
            let help = "Remove it and what follows it, or write `%23` if it is part of a name.";
            report.add(own.path.at, "`path` has a `#`", help);
        }
        if api != ApiKind::GraphQl && !own.query.is_given() {
            own.variables.refuse("is for GraphQL", "Use `params` or `body`.", report);
            own.operation.refuse("is for GraphQL", "Remove it.", report);
        }
        if self.is_odata() {
            own.join.refuse("isn't for OData", "Remove it.", report);
        } else {
            own.date_offset.refuse("is for OData", "Remove it, or set `api` to `odataV2`.", report);
        }
        if api == ApiKind::Rest && self.has_only_rows() {
            for path in own.pagination.get().into_iter().flat_map(WrittenPagination::paths) {
                let help = "Page by a header, a number, an offset or `cursorField`.";
                path.refuse("leads nowhere in a format that has nothing but rows", help, report);
            }
        }
        match own.format.get() {
            Some(format) if *format != FormatName::Json && api != ApiKind::Rest => {
                own.format.refuse("must be `json` for OData and GraphQL", "Remove it, or set `api: rest`.", report);
            }
            _ => self.check_format(report),
        }
    }

    fn check_graphql(&mut self, report: &mut Report) {
        let WrittenAction { query, operation, variables, records, body, method, pagination, origin, .. } = self.written;
        body.refuse("isn't for GraphQL", "Use `query` and `variables`.", report);
        if method.get() == Some(&Method::Get) {
            report.add(method.at, "GraphQL is sent with POST", "Remove `method`.");
        }
        if !query.is_given() {
            origin.report_missing(
                "a GraphQL action needs `query`",
                "Add it, or set `api: rest` on the action.",
                report,
            );
        } else if !records.is_given() {
            let help = "Add the path to the rows from the answer's root, such as `data.invoices.nodes`.";
            origin.report_missing("a GraphQL action needs `records`", help, report);
        }
        self.operation = query.operation(operation, report);
        let Some(operation) = self.operation else { return };
        for (name, _) in variables.get().iter().flat_map(|variables| &variables.0.content) {
            operation.check_declares(name, variables.name_at, report);
        }
        for name in self.pagination().iter().flat_map(|paging| paging.names()) {
            let at = if pagination.is_given() { pagination.name_at } else { query.name_at };
            operation.check_declares(name, at, report);
        }
    }

    fn check_method(&self, report: &mut Report) {
        let WrittenAction { method, body, pagination, key, origin, .. } = self.written;
        let is_get = method.get() == Some(&Method::Get) || !method.is_given() && !origin.is_doubtful;
        if is_get && body.is_given() {
            return report.add(body.name_at, "a GET request has no body", "Add `method: POST`, or use `params`.");
        }
        let Some(paging) = self.pagination().filter(|paging| paging.is_in_body()) else { return };
        let (at, help) = if pagination.is_given() {
            (paging.place.at, "Add `method: POST`, or remove `in: body`.")
        } else {
            (key.at, "Add `method: POST`, or give the action a `pagination` of its own.")
        };
        match self.body.as_ref().map(|body| &body.content) {
            _ if is_get => report.add(at, "paging values go `in: body`, but a GET request has no body", help),
            None | Some(Body::Form(_) | Body::Json(Template::Object(_))) => {}
            Some(Body::Json(Template::List(_)))
                if paging.names().all(|name| name.starts_with(|it: char| it.is_ascii_digit())) => {}
            Some(_) => {
                let help = "Use a `form` or a `json` map, or send the paging values in the query.";
                report.add(body.name_at, "paging values go `in: body`, but this body has no place for them", help);
            }
        }
    }

    /// The action's pagination, or else the connector's. The connector's doesn't apply to a GraphQL query that declares
    /// none of its variables, or to answers of bare rows if it needs a path.
    pub fn pagination(&self) -> Option<&WrittenPagination> {
        let applies = |paging: &&WrittenPagination| {
            self.written.pagination.is_given()
                || paging.names().next().is_none()
                || self.operation.is_none_or(|operation| paging.names().any(|name| operation.declares(name)))
        };
        let can_go_on = |paging: &&WrittenPagination| {
            self.written.pagination.is_given() || !(self.has_only_rows() && paging.needs_path())
        };
        self.written.pagination.or(&self.connector.pagination).get().filter(applies).filter(can_go_on)
    }

    /// The placeholders in its path.
    pub fn path_mentions(&self) -> impl Iterator<Item = &Mention> {
        let all = self.written.path.get().into_iter().flat_map(|path| &path.0.mentions);
        all.filter(|mention| !self.written.fragments.defines(&mention.name))
    }

    /// The placeholders in the rest of the action itself.
    pub fn other_mentions(&self) -> impl Iterator<Item = &Mention> {
        self.mentions_beside_path().filter(|mention| !self.written.fragments.defines(&mention.name))
    }

    /// All placeholders in its requests, including those that stand for fragments.
    fn written_mentions(&self) -> impl Iterator<Item = &Mention> {
        let in_path = self.written.path.get().into_iter().flat_map(|path| &path.0.mentions);
        in_path.chain(self.mentions_beside_path()).chain(mentions(&self.connector.params, &self.connector.headers))
    }

    fn mentions_beside_path(&self) -> impl Iterator<Item = &Mention> {
        let own = self.written;
        let variables = own.variables.get().into_iter().flat_map(|variables| &variables.0.mentions);
        let all = mentions(&own.params, &own.headers)
            .chain(self.body.iter().flat_map(|body| &body.mentions))
            .chain(variables);
        all.chain(own.fragments.mentions()).chain(&self.query_mentions)
    }

    /// The placeholders in its requests.
    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        let defaults = mentions(&self.connector.params, &self.connector.headers);
        self.path_mentions().chain(self.other_mentions()).chain(defaults)
    }

    /// Whether it has a place for its stream's conditions.
    pub fn takes_conditions(&self) -> bool {
        self.mentions().any(|mention| mention.name == CONDITIONS)
    }

    /// Where `{deltaSince}` appears in the action itself.
    pub fn own_delta_since(&self) -> Option<TextSpan> {
        delta_since(self.other_mentions().chain(self.path_mentions()))
    }

    /// Whether every part of the request could be read, so that `mentions` gives all its placeholders.
    pub fn is_clear(&self) -> bool {
        let (own, defaults) = (self.written, self.connector);
        !(own.origin.is_doubtful
            || [&own.params, &defaults.params].into_iter().any(ConfigField::is_broken)
            || [&own.headers, &defaults.headers].into_iter().any(ConfigField::is_broken)
            || own.path.is_broken()
            || self.kind() == ConnectorKind::Sql && own.query.is_broken()
            || own.fragments.is_broken()
            || own.variables.is_broken()
            || own.body.is_given() && self.body.is_none())
    }

    /// The first variable that the query requires and that neither the action nor `is_supplied` gives a value.
    pub fn missing_variable(&self, is_supplied: impl Fn(&str) -> bool) -> Option<&str> {
        let given = self.written.variables.get().into_iter().flat_map(|variables| &variables.0.content);
        let given = given.map(|(name, _)| name.as_str()).chain(self.pagination().into_iter().flat_map(|it| it.names()));
        let given: Vec<_> = given.filter_map(|name| name.split('.').next()).collect();
        let required = self.operation?.variables.iter().filter(|variable| variable.is_required);
        required.map(|variable| variable.name.as_str()).find(|name| !given.contains(name) && !is_supplied(name))
    }

    pub fn plan(&self, primary_key: &[Expr]) -> Option<Action> {
        let (own, defaults) = (self.written, self.connector);
        let date_offset = own.date_offset.or(&defaults.date_offset).cloned();
        let api = match self.api()? {
            ApiKind::Rest => Api::Rest,
            ApiKind::ODataV2 => Api::OData { version: ODataVersion::V2, date_offset },
            ApiKind::ODataV4 => Api::OData { version: ODataVersion::V4, date_offset },
            ApiKind::GraphQl => Api::GraphQl,
            ApiKind::Files => Api::Files(self.file_set()),
            ApiKind::Sql => Api::Sql(self.relation()?),
            ApiKind::Airbyte => Api::Airbyte { stream: self.stream_name()?.into(), lists_partitions: false },
            ApiKind::Program => Api::Program { stream: self.stream_name()?.into() },
        };
        let (method, body) = match api {
            Api::GraphQl => (Method::Post, Some(Body::GraphQl(self.graphql()?))),
            _ => (own.method.cloned().unwrap_or(defaults::METHOD), self.body.as_ref().map(|body| body.content.clone())),
        };
        let takes_defaults = own.errors.get().is_none_or(|rules| !rules.0.is_empty());
        let pagination = self.pagination().and_then(|pagination| pagination.plan(primary_key));
        Some(Action {
            key: own.key.text()?.into(),
            api,
            path: own.path.get().map(|path| path.0.content.clone()).unwrap_or_default(),
            method,
            params: merge_params([&defaults.params, &own.params]),
            headers: merge_headers([&defaults.headers, &own.headers]),
            body,
            format: self.format().unwrap_or_else(|| self.with_settings(defaults::FORMAT)),
            charset: own.charset.get().map(|charset| charset.0),
            records: own.records.path().unwrap_or_default(),
            pagination: if self.has_only_rows() { pagination.map(without_optional_paths) } else { pagination },
            is_last: self.pagination().and_then(|it| it.is_last_path.path()).filter(|_| !self.has_only_rows()),
            key_as: own.key_as.cloned(),
            may_lack_records: own.absent_records.get() == Some(&AbsentRecords::Empty),
            join: own.join.or(&defaults.join).cloned().filter(|_| !self.is_odata()).map(|text| text.0),
            fragments: own.fragments.plan(),
            errors: own.errors.plan().chain(defaults.errors.plan().filter(|_| takes_defaults)).collect(),
            overrule: Overrule(own.overrule.or(&defaults.overrule).values().map(|hint| hint.0.clone()).collect()),
        })
    }

    fn graphql(&self) -> Option<GraphQl> {
        Some(GraphQl {
            query: self.written.query.get()?.text.clone(),
            operation: self.written.operation.cloned(),
            variables: self.written.variables.get().map(|variables| variables.0.content.clone()).unwrap_or_default(),
            declared: self.operation?.variables.iter().map(|variable| variable.name.clone()).collect(),
        })
    }

    pub fn digest(&self) -> Digest {
        let (own, defaults) = (self.written, self.connector);
        let pagination = own.pagination.or(&defaults.pagination);
        let api = own.api.or(&defaults.api);
        [defaults.base_url.digest, defaults.params.digest, defaults.headers.digest, pagination.digest, api.digest]
            .into_iter()
            .chain(
                [defaults.errors.digest, defaults.date_offset.digest, defaults.overrule.digest, defaults.join.digest]
                    .into_iter()
                    .chain(defaults.external_digests())
                    .filter(|it| *it != Digest::NULL),
            )
            .fold(own.origin.digest_without(&["key", "pagination", "api"]), Digest::then)
    }

    /// A digest of the settings that may affect which rows the source lists.
    pub fn scope(&self) -> Digest {
        let own = [
            "path",
            "params",
            "headers",
            "body",
            "query",
            "variables",
            "operation",
            "records",
            "fragments",
            "table",
            "files",
            "sheet",
        ];
        let scope = self
            .written
            .origin
            .digest_of(&own)
            .then(self.connector.origin.digest_of(&["baseUrl", "params", "headers"]));
        let external = self.connector.external_digests().into_iter().chain([self.written.name.digest]);
        external.filter(|digest| *digest != Digest::NULL).fold(scope, Digest::then)
    }
}

pub fn mentions<'a>(
    params: &'a ConfigField<Params>,
    headers: &'a ConfigField<Headers>,
) -> impl Iterator<Item = &'a Mention> {
    let parts = params.get().map(|params| &params.0).into_iter().chain(headers.get().map(|headers| &headers.0));
    parts.flat_map(|part| &part.mentions)
}

pub fn delta_since<'a>(mut mentions: impl Iterator<Item = &'a Mention>) -> Option<TextSpan> {
    mentions.find(|mention| mention.name == DELTA_SINCE).map(|mention| mention.at)
}
