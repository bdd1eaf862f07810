//! Finds the limits that a request or a query puts on its rows, wherever the package writes them.

use inlet_plan::Overrule;
use inlet_ports::End;
use inlet_value::envelope::{self, plain};
use inlet_value::{Value, json};
use reqwest::header::{CONTENT_TYPE, RANGE};

use crate::Request;

const FORM: &[u8] = b"application/x-www-form-urlencoded";

const SIZES: [&str; 21] = [
    "limit",
    "top",
    "first",
    "last",
    "take",
    "size",
    "count",
    "rows",
    "max",
    "perpage",
    "pagesize",
    "pagelimit",
    "maxresults",
    "maxrecords",
    "maxrows",
    "maxitems",
    "maxcount",
    "maxpagesize",
    "rowlimit",
    "resultrecordcount",
    "sysparmlimit",
];

/// In a query language, these keywords precede a row limit.
const KEYWORDS: [&str; 3] = ["limit", "top", "maxresults"];

/// The objects in a body in which a size limits the list. In any other, such as a filter, `size` may mean anything.
const HOLDERS: [&str; 8] = ["page", "paging", "pagination", "paginate", "options", "params", "query", "input"];

/// A limit that the package's request puts on the rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cap {
    pub name: String,
    pub rows: u64,
    /// The limit caps the whole list by definition, as `$top` does. Any other limit may be meant as a page size.
    pub is_of_list: bool,
}

pub fn of_request(request: &Request) -> Vec<Cap> {
    let mut caps = Vec::new();
    for (name, value) in request.url.query_pairs() {
        in_value(&name, &value.as_ref().into(), &mut caps);
    }
    for (name, value) in &request.headers {
        let (bare, value) = (name.as_str().trim_start_matches("x-"), value.to_str().unwrap_or_default());
        let rows = match name == RANGE {
            true => rows_of_range(value),
            false => value.parse().ok().filter(|_| SIZES.contains(&plain(bare).as_str())),
        };
        caps.extend(rows.map(|rows| Cap { name: name.to_string(), rows, is_of_list: false }));
    }
    let body = request.body.as_deref().unwrap_or_default();
    let is_form = request.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(FORM));
    match json::parse(body) {
        Ok(body) => in_value("params", &body, &mut caps),
        Err(_) if is_form => {
            url::form_urlencoded::parse(body).for_each(|(name, it)| in_value(&name, &it.as_ref().into(), &mut caps));
        }
        Err(_) => caps.extend(in_text(&String::from_utf8_lossy(body))),
    }
    caps
}

/// For `items=0-99` and `0-99`.
fn rows_of_range(range: &str) -> Option<u64> {
    let (first, last) = range.rsplit('=').next().filter(|_| !range.starts_with("bytes"))?.split_once('-')?;
    last.trim().parse::<u64>().ok()?.checked_sub(first.trim().parse().ok()?)?.checked_add(1)
}

pub fn in_value(name: &str, value: &Value, caps: &mut Vec<Cap>) {
    match (value, envelope::count(value)) {
        (Value::Object(object), _) if HOLDERS.contains(&plain(name).as_str()) => {
            object.iter().for_each(|(name, value)| in_value(name, value, caps));
        }
        (_, Some(rows @ 1..)) if SIZES.contains(&plain(name).as_str()) => {
            caps.push(Cap { name: name.to_owned(), rows, is_of_list: name == "$top" });
        }
        (Value::Text(text), None) => caps.extend(in_text(text)),
        _ => {}
    }
}

/// Finds `LIMIT 100`, `LIMIT 200, 100` or `FETCH FIRST 100` in a query, and `<limit>100</limit>`.
pub fn in_text(text: &str) -> Vec<Cap> {
    let words: Vec<_> =
        text.split([' ', '\n', '\r', '\t', '(', ')', ';', ',', '<', '>']).filter(|it| !it.is_empty()).collect();
    let is_among = |word: &str, keywords: &[&str]| keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword));
    let cap = |at: usize| {
        let rows = match words[at..] {
            [fetch, which, rows, ..] if is_among(fetch, &["fetch"]) && is_among(which, &["first", "next"]) => rows,
            [limit, offset, rows, ..]
                if is_among(limit, &["limit"]) && [offset, rows].iter().all(|it| it.parse::<u64>().is_ok()) =>
            {
                rows
            }
            [keyword, rows, ..] if is_among(keyword, &KEYWORDS) => rows,
            _ => return None,
        };
        Some(Cap { name: words[at].to_owned(), rows: rows.parse().ok().filter(|rows| *rows > 0)?, is_of_list: true })
    };
    (0..words.len()).filter_map(cap).collect()
}

impl Cap {
    /// The end of a list that has reached it.
    pub(crate) fn end(&self) -> End {
        let Self { name, rows, .. } = self;
        End::Limited(format!(
            "`{name}` ({rows}) was reached (if it cuts nothing off, add `overrule: [\"{name}\"]` to the action)"
        ))
    }
}

/// The end of a list that had this many rows, as far as its caps say.
pub fn end_of(caps: &[Cap], rows: u64, overrule: &Overrule) -> End {
    reached(caps, rows, overrule).map_or(End::Complete, Cap::end)
}

pub(crate) fn reached<'a>(caps: &'a [Cap], rows: u64, overrule: &Overrule) -> Option<&'a Cap> {
    caps.iter().find(|cap| cap.rows == rows && !overrule.covers(&cap.name))
}
