//! Lists every path that an expression could read in sample rows, for an editor to offer.
//!
//! A [`crate::Profile`] chooses the columns that are worth importing. This list chooses nothing: it includes OData's
//! annotations, the entries of dictionaries, and objects at any depth.

use indexmap::{IndexMap, IndexSet};
use inlet_expr::{Expr, path_of};
use inlet_value::Value;
use serde::Serialize;

/// A list's text is cut to this many characters, since its items' values are listed under their own paths.
const MAX_LIST_TEXT: usize = 200;

#[derive(Debug, Clone, Serialize)]
pub struct SamplePath {
    pub path: String,
    /// The kind of the first value that isn't null.
    pub kind: &'static str,
    pub values: Vec<String>,
}

type ValuesByPath<'a> = IndexMap<String, Vec<&'a Value>>;

/// In the order in which the paths first appear. Rows that aren't objects have none.
pub fn paths_in(rows: &[Value]) -> Vec<SamplePath> {
    let mut found = ValuesByPath::new();
    rows.iter().filter(is_object).for_each(|row| visit(String::new(), row, &mut found));
    let describe = |(path, values): (String, Vec<&Value>)| {
        let distinct: IndexSet<_> = values.iter().copied().map(text).collect();
        SamplePath { path, kind: kind(values.first().copied()), values: distinct.into_iter().collect() }
    };
    found.into_iter().map(describe).collect()
}

/// The paths that an expression reads, written as [`paths_in`] lists them: `lines[0].sku` reads `lines[].sku`. An
/// invalid expression reads none.
pub fn paths_read_by(expr: &str) -> Vec<String> {
    let without_index = |part: &str| {
        let indexed = part.strip_suffix(']').and_then(|part| part.rsplit_once('['));
        match indexed.filter(|(_, index)| index.parse::<usize>().is_ok()) {
            Some((list, _)) => format!("{list}[]"),
            None => part.to_owned(),
        }
    };
    let paths = Expr::parse(expr).map(|expr| expr.paths()).unwrap_or_default();
    paths.iter().map(|path| path.split_inclusive(']').map(without_index).collect()).collect()
}

fn visit<'a>(path: String, value: &'a Value, found: &mut ValuesByPath<'a>) {
    match value {
        Value::Object(object) if path.is_empty() || object.iter().len() > 0 => {
            object.iter().for_each(|(name, inner)| visit(joined(&path, name), inner, found));
        }
        Value::Null => _ = found.entry(path).or_default(),
        _ => {
            found.entry(path.clone()).or_default().push(value);
            if let Value::List(items) = value {
                items.iter().filter(is_object).for_each(|item| visit(format!("{path}[]"), item, found));
            }
        }
    }
}

fn joined(path: &str, name: &str) -> String {
    if path.is_empty() {
        return path_of(&[name.to_owned()]);
    }
    // A reserved word needs backticks only as a path's first name, so the name is spelled behind a stand-in.
    path_of(&["_".to_owned(), name.to_owned()]).replacen('_', path, 1)
}

fn is_object(value: &&Value) -> bool {
    matches!(value, Value::Object(_))
}

fn text(value: &Value) -> String {
    match value {
        Value::List(_) => value.to_text().chars().take(MAX_LIST_TEXT).collect(),
        _ => value.to_text().into_owned(),
    }
}

fn kind(value: Option<&Value>) -> &'static str {
    match value {
        None | Some(Value::Null) => "empty",
        Some(Value::Bool(_)) => "boolean",
        Some(Value::Number(_)) => "number",
        Some(Value::Text(_) | Value::Date(_) | Value::Instant(_)) => "text",
        Some(Value::List(_)) => "list",
        Some(Value::Object(_)) => "object",
    }
}

#[cfg(test)]
mod tests {
    use inlet_value::json;

    use super::*;

    #[test]
    fn a_listed_path_is_the_one_that_its_expression_reads() {
        let row = json::parse(br#"{"true":1.50,"a b":{"c":null},"lines":[{"true":"x"},{"true":"x"}],"o":{}}"#).unwrap();
        let paths = paths_in(&[row]);
        let listed: Vec<_> =
            paths.iter().map(|it| format!("{} {} {}", it.path, it.kind, it.values.join("|"))).collect();
        let lines = r#"lines list [{"true":"x"},{"true":"x"}]"#;
        assert_eq!(listed, ["`true` number 1.50", "`a b`.c empty ", lines, "lines[].true text x", "o object {}"]);
        assert!(paths.iter().all(|it| paths_read_by(&it.path) == [it.path.as_str()]));
        assert_eq!(paths_read_by("lower(_source.lines[0].true)"), ["lines[].true"]);
        assert!(paths_read_by("lower(").is_empty());
    }
}
