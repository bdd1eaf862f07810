//! A source, and the requests that can be made to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::Encoding;
use inlet_expr::Expr;
use inlet_value::Value;

use crate::placeholder::names_in;
use crate::{Account, Auth, Confinement, Connections, External, FileSet, Format, Relation, Setting, Stream, Tls};

#[derive(Debug, Clone)]
pub struct Connector {
    pub key: String,
    pub kind: ConnectorKind,
    /// Empty for a connector that was written elsewhere.
    pub base_url: Setting,
    pub external: Option<Arc<External>>,
    pub auth: Auth,
    pub tls: Tls,
    /// The defaults for its requests. Each of its actions has them merged in already.
    pub params: Vec<(String, Template)>,
    pub headers: Vec<(String, Template)>,
    /// `timeoutSeconds` (60): for one request, its whole answer included.
    pub timeout: Duration,
    /// `retries` (4): further attempts at one request.
    pub retries: u32,
    pub rate_limit: Option<RateLimit>,
    /// The most requests that one read has in flight.
    pub concurrency: usize,
    /// By the key of the action whose conditions may name them.
    pub filter_columns: BTreeMap<String, FilterColumns>,
    /// Set if it reads only once it is connected.
    pub connections: Option<Connections>,
    /// Set by [`Plan::bound_to`](crate::Plan::bound_to), if it is connected.
    pub account: Option<Arc<Account>>,
    pub confinement: Confinement,
}

/// Which adapter reads a connector. All its actions have an [`Api`] of this kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConnectorKind {
    Http,
    Files,
    Sql,
    Airbyte,
    Program,
}

/// Where the source lists the columns that a condition may name.
#[derive(Debug, Clone)]
pub struct FilterColumns {
    pub stream: Arc<Stream>,
    /// Spells a row of that stream as a condition names it.
    pub expr: Expr,
}

#[derive(Debug, Clone, Copy)]
pub struct RateLimit {
    pub requests: u32,
    pub per: Duration,
}

/// A value of a request as the package gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Template {
    /// A scalar. Text may hold placeholders.
    Value(Value),
    /// A secret, a setting or an input.
    Setting(Setting),
    /// As a parameter or form field, the name is repeated for each item.
    List(Vec<Template>),
    Object(Vec<(String, Template)>),
}

/// A request to a source, with its connector's defaults merged in.
#[derive(Debug, Clone)]
pub struct Action {
    pub key: String,
    pub api: Api,
    pub path: String,
    pub method: Method,
    pub params: Vec<(String, Template)>,
    pub headers: Vec<(String, Template)>,
    pub body: Option<Body>,
    pub format: Format,
    /// Overrides the charset that an answer declares.
    pub charset: Option<&'static Encoding>,
    /// Empty when the answer is the list, and for OData.
    pub records: DottedPath,
    /// If `records` ends in `*`, the property that gets each row's key.
    pub key_as: Option<String>,
    /// `absentRecords: empty`.
    pub may_lack_records: bool,
    /// `None` when the package says nothing, which differs from `type: none`.
    pub pagination: Option<Pagination>,
    /// `pagination.isLastPath`.
    pub is_last: Option<DottedPath>,
    /// Joins the conditions `{a}` and `{b}`.
    pub join: Option<String>,
    pub fragments: Vec<Fragment>,
    /// The first rule that matches an answer applies.
    pub errors: Vec<ErrorRule>,
    pub overrule: Overrule,
}

/// A placeholder for a part of a request that is there only if each placeholder in it has a value.
#[derive(Debug, Clone)]
pub struct Fragment {
    pub name: String,
    pub text: String,
    /// `else`.
    pub fallback: String,
}

/// The paging hints that an action ignores as evidence of an incomplete read, by the names that notices give them.
#[derive(Debug, Clone, Default)]
pub struct Overrule(pub Vec<String>);

impl Overrule {
    pub fn covers(&self, hint: &str) -> bool {
        self.0.iter().any(|name| name.eq_ignore_ascii_case(hint))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Api {
    Rest,
    OData {
        version: ODataVersion,
        date_offset: Option<DateOffset>,
    },
    GraphQl,
    Files(FileSet),
    Sql(Relation),
    /// A manifest's stream, or one stage in finding its partitions.
    Airbyte {
        stream: String,
        lists_partitions: bool,
    },
    Program {
        stream: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ODataVersion {
    V2,
    V4,
}

/// What the offset in `/Date(milliseconds+offset)/` means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOffset {
    /// The milliseconds are local time, this many minutes ahead of UTC.
    Apply,
    /// The milliseconds are UTC.
    Ignore,
}

/// A path of property names into an answer. A name of digits also picks an item of a list.
pub type DottedPath = Vec<String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
}

#[derive(Debug, Clone)]
pub enum Body {
    Form(Vec<(String, Template)>),
    Text(Template),
    Json(Template),
    GraphQl(GraphQl),
}

#[derive(Debug, Clone)]
pub struct GraphQl {
    pub query: String,
    pub operation: Option<String>,
    pub variables: Vec<(String, Template)>,
    /// The variables that the operation declares.
    pub declared: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Pagination {
    None,
    Page { request: PageRequest, start: i64, total: Option<Total> },
    Offset { request: PageRequest, start: i64, total: Option<Total> },
    Cursor { request: PageRequest, next: NextCursor, has_more: Option<DottedPath> },
    NextUrl { url: DottedPath },
    LinkHeader,
}

/// How a page is asked for.
#[derive(Debug, Clone)]
pub struct PageRequest {
    pub param: String,
    /// Whether the package gives `start`. Otherwise the source's first number is a guess.
    pub has_start: bool,
    pub size_param: Option<String>,
    pub size: Option<u64>,
    /// `in: body`. In a JSON body, a dotted name leads into nested objects.
    pub in_body: bool,
}

#[derive(Debug, Clone)]
pub enum Total {
    Path(DottedPath),
    Header(String),
}

impl Total {
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.join("."),
            Self::Header(name) => name.clone(),
        }
    }
}

#[derive(Debug, Clone)]
pub enum NextCursor {
    Path(DottedPath),
    Header(String),
    LastRow(Expr),
}

/// Matches an answer that meets all of the rule's conditions.
#[derive(Debug, Clone)]
pub struct ErrorRule {
    /// The answer's status is any of these.
    pub statuses: Vec<u16>,
    pub body_contains: Option<String>,
    pub field: Option<DottedPath>,
    /// Without it, `field` must not be empty or false.
    pub equals: Option<Value>,
    pub then: Reaction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reaction {
    Empty,
    Ignore,
    Finish,
    Retry,
    Fail,
}

impl Template {
    /// Calls `visit` with each scalar, setting and secret, and the name under which it stands.
    pub(crate) fn leaves<'a>(&'a self, name: &'a str, visit: &mut impl FnMut(&'a str, &'a Self)) {
        match self {
            Self::List(items) => items.iter().for_each(|item| item.leaves(name, visit)),
            Self::Object(properties) => properties.iter().for_each(|(name, value)| value.leaves(name, visit)),
            leaf => visit(name, leaf),
        }
    }
}

impl Action {
    /// The scalars, settings and secrets of its parameters, headers and body, each with its name.
    pub fn leaves(&self) -> Vec<(&str, &Template)> {
        let mut leaves = Vec::new();
        let mut collect = |name, leaf| leaves.push((name, leaf));
        let fields = match &self.body {
            Some(Body::Form(fields) | Body::GraphQl(GraphQl { variables: fields, .. })) => fields.as_slice(),
            _ => &[],
        };
        for (name, template) in self.params.iter().chain(&self.headers).chain(fields) {
            template.leaves(name, &mut collect);
        }
        if let Some(Body::Text(template) | Body::Json(template)) = &self.body {
            template.leaves("", &mut collect);
        }
        leaves
    }

    /// Its path and every other text in which placeholders are filled.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let texts = self.leaves().into_iter().filter_map(|(_, leaf)| match leaf {
            Template::Value(value) => value.as_str(),
            _ => None,
        });
        let query = if let Api::Sql(Relation::Query(query)) = &self.api { Some(query.as_str()) } else { None };
        texts
            .chain([self.path.as_str()])
            .chain(query)
            .chain(self.fragments.iter().map(|fragment| fragment.text.as_str()))
    }

    /// Whether its rows may come from CSV or a sheet, whose header names their properties.
    pub fn may_have_header(&self) -> bool {
        matches!(self.api, Api::Files(_)) || matches!(self.format, Format::Csv(_) | Format::Excel(_))
    }

    pub fn path_arguments(&self) -> impl Iterator<Item = &str> {
        names_in(self.path.split('?').next().unwrap_or_default())
    }

    pub fn declares(&self, variable: &str) -> bool {
        matches!(&self.body, Some(Body::GraphQl(graphql)) if graphql.declared.iter().any(|name| name == variable))
    }
}

impl Pagination {
    pub fn page_request(&self) -> Option<&PageRequest> {
        match self {
            Self::Page { request, .. } | Self::Offset { request, .. } | Self::Cursor { request, .. } => Some(request),
            Self::None | Self::NextUrl { .. } | Self::LinkHeader => None,
        }
    }

    pub fn total(&self) -> Option<&Total> {
        match self {
            Self::Page { total, .. } | Self::Offset { total, .. } => total.as_ref(),
            _ => None,
        }
    }

    /// Whether the cursor's parameter is named like a scroll id, which may stay the same for every page.
    pub fn is_scroll(&self) -> bool {
        matches!(self, Self::Cursor { request, .. } if request.param.to_ascii_lowercase().contains("scroll"))
    }

    pub fn first_number(&self) -> Option<i64> {
        match self {
            Self::Page { start, .. } | Self::Offset { start, .. } => Some(*start),
            _ => None,
        }
    }
}
