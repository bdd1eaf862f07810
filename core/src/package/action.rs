//! A request that a connector can make.

use serde_json::{Value as Json, json};

use super::connector::{Api, WrittenConnector};
use super::grammar::{Choice, Written, keys};
use super::names::Key;
use super::pagination::WrittenPagination;
use super::placeholder::{DELTA_SINCE, placeholders};
use super::report::{Report, Span};
use super::request::{Headers, Params, Part, WrittenBody, merge_headers, merge_params};
use super::scalars::{AnswerPath, read_text};
use super::slot::Slot;
use super::tree::Node;
use crate::expr::Expr;
use crate::plan::{Action, Body, Method, Template};
use crate::value::Digest;

keys! {
    pub struct WrittenAction is "an action" {
        /// Names the action. Unless its path takes an argument, it is also a stream of this key.
        Required "key" => key: Key,
        /// The kind of API. Default: the connector's.
        Optional "api" => api: Api,
        /// Appended to `baseUrl`, whose own path is kept.
        Optional "path" => path: RequestPath,
        /// Default: `GET`.
        Optional "method" => method: Method,
        /// Query parameters, added to the connector's. A list repeats the name, and `null` takes a default back.
        Optional "params" => params: Params,
        /// Headers, added to the connector's. `null` takes a default back.
        Optional "headers" => headers: Headers,
        /// What a `POST` sends: `form`, `text` or `json`.
        Optional "body" => body: WrittenBody,
        /// The format of the answer. Default: `json`.
        Optional "format" => format: AnswerFormat,
        /// The dotted path to the rows. Leave it out if the answer is the list.
        Optional "records" => records: AnswerPath,
        /// How pages follow each other. Replaces the connector's.
        Optional "pagination" => pagination: WrittenPagination,
    }
    not built: ["errors", "query", "variables", "operation", "dateOffset"]
}

impl Choice for Method {
    const WHAT: &str = "method";
    const WORDS: &[(&str, Self)] = &[("GET", Self::Get), ("POST", Self::Post)];
}

#[derive(Clone, Copy)]
pub enum AnswerFormat {
    Json,
}

impl Choice for AnswerFormat {
    const WHAT: &str = "format";
    const WORDS: &[(&str, Self)] = &[("json", Self::Json)];
    const NOT_BUILT: &[&str] = &["jsonl", "csv", "xml"];
}

pub struct RequestPath(Part<String>);

impl Written for RequestPath {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let path = if node.text() == Some("") { "" } else { read_text(node, "a path", report)? };
        let delta_since = placeholders(path).find(|found| found.name == DELTA_SINCE).map(|found| found.bytes);
        let (message, help) = if url::Url::parse(path).is_ok_and(|url| url.has_host()) {
            ("`path` is a whole URL", "Put the server into `baseUrl`, and keep here what follows it.")
        } else if path.contains('#') {
            ("`path` has a `#`", "Remove it and what follows it, or write `%23` if it is part of a name.")
        } else if delta_since.as_ref().is_some_and(|bytes| !path[..bytes.start].contains('?')) {
            ("`{deltaSince}` can't stand in `path`", "Move it to `params`, where a full run can leave it out.")
        } else {
            let delta_since = delta_since.map(|bytes| report.narrow(node.at, path, bytes));
            return Some(Self(Part { content: path.into(), delta_since }));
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
    connector: &'a WrittenConnector,
    body: Option<Part<Body>>,
}

impl WrittenAction {
    pub fn check<'a>(&'a self, connector: &'a WrittenConnector, report: &mut Report) -> CheckedAction<'a> {
        if let Some(pagination) = self.pagination.get() {
            pagination.check(report);
        }
        let body = self.body.get().and_then(|body| body.check(report));
        let action = CheckedAction { written: self, connector, body };
        action.check_method(report);
        action
    }
}

impl CheckedAction<'_> {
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
            Some(Body::Text(_) | Body::Json(_)) => {
                let help = "Use a `form` or a `json` map, or send the paging values in the query.";
                report.add(body.name_at, "paging values go `in: body`, but this body has no place for them", help);
            }
        }
    }

    pub fn pagination(&self) -> Option<&WrittenPagination> {
        self.written.pagination.or(&self.connector.pagination).get()
    }

    /// The first argument that its path takes.
    pub fn path_argument(&self) -> Option<&str> {
        placeholders(&self.written.path.get()?.0.content).map(|found| found.name).find(|name| *name != DELTA_SINCE)
    }

    /// Where `{deltaSince}` stands in the action itself.
    pub fn own_delta_since(&self) -> Option<Span> {
        delta_since(&self.written.params, &self.written.headers)
            .or_else(|| self.body.as_ref()?.delta_since)
            .or_else(|| self.written.path.get()?.0.delta_since)
    }

    /// Whether it is sure that no part of the request holds `{deltaSince}`.
    pub fn lacks_delta_since(&self) -> bool {
        let (own, defaults) = (self.written, self.connector);
        let is_unclear = own.origin.is_doubtful
            || [&own.params, &defaults.params].into_iter().any(Slot::is_broken)
            || [&own.headers, &defaults.headers].into_iter().any(Slot::is_broken)
            || own.path.is_broken()
            || own.body.is_given() && self.body.is_none();
        !is_unclear && self.own_delta_since().or(delta_since(&defaults.params, &defaults.headers)).is_none()
    }

    pub fn plan(&self, primary_key: &[Expr]) -> Option<Action> {
        let (own, defaults) = (self.written, self.connector);
        // Each has one value so far. These patterns stop compiling when that changes.
        let (None | Some(Api::Rest)) = own.api.or(&defaults.api).get();
        let (None | Some(AnswerFormat::Json)) = own.format.get();
        Some(Action {
            key: own.key.text()?.into(),
            path: own.path.get().map(|path| path.0.content.clone()).unwrap_or_default(),
            method: own.method.cloned().unwrap_or(Method::Get),
            params: merge_params(&defaults.params, &own.params),
            headers: merge_headers(&defaults.headers, &own.headers),
            body: self.body.as_ref().map(|body| body.content.clone()),
            records: own.records.cloned().map(|path| path.0).unwrap_or_default(),
            pagination: self.pagination().and_then(|pagination| pagination.plan(primary_key)),
        })
    }

    pub fn digest(&self) -> Digest {
        let (own, defaults) = (self.written, self.connector);
        let pagination = own.pagination.or(&defaults.pagination);
        let api = own.api.or(&defaults.api);
        [defaults.base_url.digest, defaults.params.digest, defaults.headers.digest, pagination.digest, api.digest]
            .into_iter()
            .fold(own.origin.digest_without(&["key", "pagination", "api"]), Digest::then)
    }
}

pub fn delta_since(params: &Slot<Params>, headers: &Slot<Headers>) -> Option<Span> {
    params.get().and_then(|params| params.0.delta_since).or_else(|| headers.get()?.0.delta_since)
}
