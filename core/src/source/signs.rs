//! Signs that an answer is only the first of several pages.

use std::fmt;

use url::Url;

use super::decode::items;
use crate::http::Answer;
use crate::value::{Object, Value};

const MORE: [&str; 9] = [
    "hasmore",
    "more",
    "hasnext",
    "hasnextpage",
    "moreresults",
    "morerecords",
    "hasmoreresults",
    "truncated",
    "istruncated",
];
const LAST: [&str; 4] = ["islast", "islastpage", "last", "lastpage"];
const NEXT: [&str; 15] = [
    "next",
    "nexturl",
    "nexturi",
    "nextlink",
    "nextpage",
    "nextpageurl",
    "nextpageuri",
    "nextrecordsurl",
    "nextoffset",
    "nextcursor",
    "nexttoken",
    "nextpagetoken",
    "nextpagecursor",
    "continuationtoken",
    "continuation",
];
const TOTAL_ROWS: [&str; 11] = [
    "total",
    "totalcount",
    "totalitems",
    "totalresults",
    "totalelements",
    "totalrecords",
    "totalentries",
    "totalrows",
    "totalsize",
    "odatacount",
    "count",
];
const TOTAL_PAGES: [&str; 4] = ["totalpages", "pagecount", "pages", "lastpage"];
const PAGE_PARAMS: [&str; 16] = [
    "page",
    "p",
    "pagenumber",
    "pagenum",
    "pageno",
    "pageindex",
    "pageoffset",
    "currentpage",
    "offset",
    "skip",
    "skiptoken",
    "start",
    "startat",
    "startindex",
    "startposition",
    "from",
];

/// What shows that there is more, and where that leads.
#[derive(Debug, PartialEq, Eq)]
pub struct Sign {
    pub evidence: String,
    pub lead: Lead,
}

/// With the path or the header that has it. It shows as the `pagination` that would follow it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lead {
    Link,
    Url(String),
    Cursor(String),
    CursorHeader(String),
    HasMore(String),
    Total(String),
    TotalHeader(String),
    Pages,
}

impl fmt::Display for Lead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Link => write!(f, "{{ type: linkHeader }}"),
            Self::Url(path) => write!(f, "{{ type: nextUrl, urlPath: {path} }}"),
            Self::Cursor(path) => write!(f, "{{ type: cursor, param: …, cursorPath: {path} }}"),
            Self::CursorHeader(name) => write!(f, "{{ type: cursor, param: …, cursorHeader: {name} }}"),
            Self::HasMore(path) => write!(f, "{{ type: cursor, param: …, cursorPath: …, hasMorePath: {path} }}"),
            Self::Total(path) => write!(f, "{{ type: offset, param: …, totalPath: {path} }}"),
            Self::TotalHeader(name) => write!(f, "{{ type: page, param: …, totalHeader: {name} }}"),
            Self::Pages => write!(f, "{{ type: page, param: … }}"),
        }
    }
}

/// Looks at a first answer that held `rows` rows. The plainest sign comes first.
pub fn of_more(answer: &Answer, envelope: &Value, rows: u64) -> Vec<Sign> {
    let evidence = "the `Link` header leads to a next page".to_owned();
    let mut signs = Vec::from_iter(answer.next_link().map(|_| Sign { evidence, lead: Lead::Link }));
    let mut facts = Vec::new();
    collect(envelope, "", &mut facts);
    if facts.iter().any(|fact| MORE.contains(&fact.name.as_str()) && flag(fact.value) == Some(false)) {
        return signs;
    }
    signs.extend(facts.iter().filter_map(next_page));
    signs.extend(facts.iter().filter_map(|fact| more_rows(fact, rows)));
    signs
        .extend(answer.headers.keys().filter_map(|name| in_header(name.as_str(), answer.header(name.as_str())?, rows)));
    signs
}

/// The property by which an object that wraps the list `list` within a record says that the list goes on. A plain
/// `total` or `count` may be an amount there, and a `next` that is no link may be anything.
pub fn of_cut_list<'a>(wrapper: &'a Object, list: &str) -> Option<&'a str> {
    let is_among = |name: &str, names: &[&str]| names.iter().any(|plain| spells(name, plain));
    // Of several lists, the count is taken for that of the longest.
    let lengths =
        wrapper.iter().filter_map(|(_, value)| if let Value::List(it) = value { Some(it.len()) } else { None });
    let rows = lengths.fold(items(wrapper.get(list)).len(), usize::max) as u64;
    // The `next` of a record is another record, and its `truncated` is about its text.
    let is_record = wrapper.get("id").is_some();
    let sign = wrapper.iter().find(|(name, value)| match value {
        Value::Null | Value::List(_) | Value::Object(_) => false,
        Value::Text(link) if link.starts_with("http") => !is_record && is_among(name, &NEXT),
        _ if spells(name, "totalcount") => count(value) > Some(rows),
        _ if *name == "total" => wrapper.get("maxResults").is_some() && count(value) > Some(rows),
        _ => is_among(name, &MORE) && flag(value) == Some(true) && !(is_record && name.ends_with("runcated")),
    });
    sign.map(|(name, _)| name)
}

/// Whether `name` is `plain`, but for its case and punctuation.
fn spells(name: &str, plain: &str) -> bool {
    name.len() >= plain.len()
        && name.bytes().filter(u8::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).eq(plain.bytes())
}

/// Whether an envelope says that its list is at its end: by a count, or by saying that there is no more.
pub fn of_paging(envelope: &Value) -> bool {
    let mut facts = Vec::new();
    collect(envelope, "", &mut facts);
    facts.iter().any(|fact| {
        let name = fact.name.as_str();
        (TOTAL_ROWS.contains(&name) && count(fact.value) == Some(0))
            || (MORE.contains(&name) && flag(fact.value) == Some(false))
            || (NEXT.contains(&name) && fact.value.is_empty())
    })
}

/// Whether a query parameter plainly is a page's number or offset.
pub fn is_page_param(name: &str, value: &str) -> bool {
    PAGE_PARAMS.contains(&plain(name).as_str()) && value.parse::<u32>().is_ok()
}

/// Whether a property or header is named like a number of pages, as `last_page` and `X-WP-TotalPages` are.
pub fn counts_pages(name: &str) -> bool {
    let name = plain(name);
    TOTAL_PAGES.iter().any(|ending| name.ends_with(*ending))
}

pub fn is_numbered(link: &Url) -> bool {
    let segments: Vec<_> = link.path().split('/').collect();
    link.query_pairs().any(|(name, value)| is_page_param(&name, &value))
        || segments.windows(2).any(|pair| is_page_param(pair[0], pair[1]))
}

/// Yes or no, however a source spells it.
pub fn flag(value: &Value) -> Option<bool> {
    match value.to_text().to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" => Some(true),
        "false" | "0" | "no" => Some(false),
        _ => None,
    }
}

pub fn count(value: &Value) -> Option<u64> {
    value.to_key_text().trim().parse().ok()
}

struct Fact<'a> {
    path: String,
    /// In lower case, without punctuation.
    name: String,
    value: &'a Value,
}

fn collect<'a>(value: &'a Value, prefix: &str, facts: &mut Vec<Fact<'a>>) {
    let Value::Object(object) = value else { return };
    // What has an id is a record, whose `total` is an amount and says nothing about pages.
    let is_record = object.get("id").is_some();
    for (name, value) in object.iter() {
        let path = format!("{prefix}{name}");
        collect(value, &format!("{path}."), facts);
        if !(is_record && TOTAL_ROWS.iter().chain(&TOTAL_PAGES).any(|total| name == *total)) {
            facts.push(Fact { path, name: plain(name), value });
        }
    }
}

fn next_page(fact: &Fact<'_>) -> Option<Sign> {
    if !NEXT.contains(&fact.name.as_str()) {
        return None;
    }
    let inner = ["href", "url", "link", "after"].into_iter().find_map(|name| Some((name, fact.value.get(name)?)));
    let (path, value) =
        inner.map_or((fact.path.clone(), fact.value), |(name, it)| (format!("{}.{name}", fact.path), it));
    let lead = match value {
        Value::Text(text) if text.starts_with(['/', '?']) || text.starts_with("http") || text.contains('?') => {
            Lead::Url(path.clone())
        }
        Value::Text(_) | Value::Number(_) if !value.is_empty() && flag(value) != Some(false) => {
            Lead::Cursor(path.clone())
        }
        _ => return None,
    };
    Some(Sign { evidence: format!("`{path}` leads to a next page"), lead })
}

fn more_rows(Fact { path, name, value }: &Fact<'_>, rows: u64) -> Option<Sign> {
    let name = name.as_str();
    let lead = if MORE.contains(&name) && flag(value) == Some(true) {
        Lead::HasMore(path.clone())
    } else if TOTAL_ROWS.contains(&name) && count(value) > Some(rows) {
        Lead::Total(path.clone())
    } else if (TOTAL_PAGES.contains(&name) && count(value) > Some(1))
        || (LAST.contains(&name) && **value == Value::Bool(false))
    {
        Lead::Pages
    } else {
        return None;
    };
    Some(Sign { evidence: format!("`{path}` is {}", value.to_text()), lead })
}

fn in_header(name: &str, value: &str, rows: u64) -> Option<Sign> {
    let ends_in = |endings: &[&str]| endings.iter().any(|it| it.len() > "count".len() && plain(name).ends_with(it));
    let number = value.parse::<u64>().ok();
    let lead = if name.contains("limit") || value.is_empty() {
        return None;
    } else if (ends_in(&TOTAL_ROWS) || ["total", "x-total", "x-wp-total"].contains(&name)) && number > Some(rows) {
        Lead::TotalHeader(name.to_owned())
    } else if ends_in(&TOTAL_PAGES) && number > Some(1) {
        Lead::Pages
    } else if ends_in(&NEXT) {
        Lead::CursorHeader(name.to_owned())
    } else {
        return None;
    };
    Some(Sign { evidence: format!("the header `{name}` says that there are more"), lead })
}

fn plain(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase()
}
