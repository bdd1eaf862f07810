use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use chrono_tz::Tz;

use crate::expr::Expr;
use crate::time::StampFormat;
use crate::value::Value;

#[derive(Debug, Clone)]
pub struct Connector {
    pub key: String,
    pub base_url: Setting,
    pub auth: Auth,
    /// `timeoutSeconds` (60): for one request, its whole answer included.
    pub timeout: Duration,
    /// `retries` (4): further attempts at one request.
    pub retries: u32,
}

/// Text that is written in the package, or looked up by name when it is used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setting {
    Literal(String),
    Env(String),
    Secret(String),
}

#[derive(Debug, Clone)]
pub enum Auth {
    None,
    Bearer { token: Setting },
    Basic { username: Setting, password: Setting },
    ApiKeyHeader { header: String, value: Setting },
    ApiKeyParam { param: String, value: Setting },
    OAuth2(OAuth2),
}

#[derive(Debug, Clone)]
pub struct OAuth2 {
    pub token_url: Setting,
    pub client_id: Setting,
    pub client_secret: Option<Setting>,
    pub scopes: Vec<String>,
    pub refresh_token: Option<Setting>,
}

/// A value of a request as the package gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Template {
    /// A scalar. Text may hold `{deltaSince}`.
    Value(Value),
    Env(String),
    Secret(String),
    /// As a parameter or form field, the name is repeated for each item.
    List(Vec<Template>),
    Object(Vec<(String, Template)>),
}

/// With its connector's defaults merged in.
#[derive(Debug, Clone)]
pub struct Action {
    pub key: String,
    pub path: String,
    pub method: Method,
    pub params: Vec<(String, Template)>,
    pub headers: Vec<(String, Template)>,
    pub body: Option<Body>,
    /// Empty when the answer is the list.
    pub records: DottedPath,
    /// `None` when the package says nothing, which differs from `type: none`.
    pub pagination: Option<Pagination>,
}

/// Names that lead into an answer. A name of digits also picks an item of a list.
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
}

#[derive(Debug, Clone)]
pub enum Pagination {
    None,
    Page { request: PageRequest, start: i64, total: Option<Total> },
    Offset { request: PageRequest, total: Option<Total> },
    Cursor { request: PageRequest, next: NextCursor, has_more: Option<DottedPath> },
    NextUrl { url: DottedPath },
    LinkHeader,
}

/// How a page is asked for.
#[derive(Debug, Clone)]
pub struct PageRequest {
    pub param: String,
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

#[derive(Debug, Clone)]
pub enum NextCursor {
    Path(DottedPath),
    Header(String),
    LastRow(Expr),
}

#[derive(Debug, Clone)]
pub struct Stream {
    pub key: String,
    pub action: Arc<Action>,
    /// One expression per part.
    pub primary_key: Vec<Expr>,
    pub incremental: Option<Incremental>,
    pub max_records: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Incremental {
    /// The row's change stamp.
    pub field: Option<Expr>,
    pub format: StampFormat,
    pub timezone: Tz,
    pub lookback: TimeDelta,
    pub arg: Option<String>,
    /// Holds `{since}`.
    pub template: Option<String>,
}
