//! Datasette sources. Their JSON has each row as a list, with the names in `columns`. Their CSV ends silently after one
//! page.

use inlet_http::Answer;
use inlet_value::path::items;
use inlet_value::{Fault, Result, Value};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::DiscoverOptions;
use super::address::SourceAddress;
use super::draft::{self, Discovered, DraftAction, DraftBound, DraftCollection};
use super::explorer::Explorer;
use super::profile::ProfileHints;
use super::sample::{RowSample, SampleSize};
use super::yaml::YamlNode;

/// Parameters that change how rows are presented, but not which rows are listed.
const PRESENTATION: [&str; 5] = ["_shape", "_nl", "_size", "_stream", "_dl"];

/// Datasette's own description of what `address` shows in any format. `None` for any other server.
pub async fn recognize(explorer: &Explorer, address: &SourceAddress, answer: &Answer) -> Option<Value> {
    let path = address.url.path();
    let is_page = answer.header("link").is_some_and(|link| link.contains("application/json+datasette"));
    let is_shaped = address.params.iter().any(|(name, _)| name == "_shape");
    if !(is_page || is_shaped || path.ends_with(".csv")) {
        return path.ends_with(".json").then(|| answer.json().filter(is_description))?;
    }
    let mut twin = address.url.clone();
    twin.set_path(&format!("{}.json", stem(path)));
    explorer.try_get(&twin, &conditions(address), "application/json").await?.json().filter(is_description)
}

pub fn is_description(value: &Value) -> bool {
    let has = |name| value.get(name).is_some();
    has("database") && has("query_ms") && (has("tables") || (has("columns") && has("rows")))
}

pub async fn explore(
    explorer: &mut Explorer,
    address: &SourceAddress,
    description: &Value,
    options: &DiscoverOptions,
) -> Result<Discovered> {
    if description.get("tables").is_some() {
        explorer.settle(None, stem(address.url.as_str()));
        return database(explorer, description, options).await;
    }
    if description.get("truncated") == Some(&Value::Bool(true)) {
        return Err(Fault::permanent("Datasette cuts this query's rows short, and has no pages for a query")
            .remedy("Give the address of a table or a view, with filters if you like."));
    }
    let (base_url, action) = address.split();
    explorer.settle(None, &base_url);
    let is_csv = action.path.ends_with(".csv");
    let action = DraftAction { path: format!("{}.json", stem(&action.path)), params: conditions(address), ..action };
    let action = if is_csv { as_csv(action, description) } else { as_objects(action, description) };
    let sample = explorer.read(&action, SampleSize::THOROUGH).await?;
    let hints = ProfileHints { is_untyped: is_csv, ..hints(description) };
    Ok(Discovered::of(DraftCollection::new(action, hints, sample, DraftBound::Suffix("__gte"))))
}

pub fn of_sample(description: &Value) -> Discovered {
    let columns = names(description, "columns");
    let object = |row: &Value| match row {
        Value::List(cells) => Value::Object(columns.iter().map(String::as_str).zip(cells.iter().cloned()).collect()),
        other => other.clone(),
    };
    let sample = RowSample::of(items(description.get("rows")).iter().map(object).collect());
    let action = as_objects(DraftAction::default(), description);
    Discovered::of(DraftCollection::new(action, hints(description), sample, DraftBound::Unknown))
}

async fn database(explorer: &Explorer, description: &Value, options: &DiscoverOptions) -> Result<Discovered> {
    let visible =
        items(description.get("tables")).iter().filter(|table| table.get("hidden") != Some(&Value::Bool(true)));
    let tables: Vec<_> = visible.filter_map(|table| Some((table.get("name")?.as_str()?, table))).collect();
    let chosen = draft::chosen(tables.iter().map(|(name, _)| (*name).to_owned()).collect(), options)?;
    let mut outcomes = Vec::new();
    for (name, table) in tables.into_iter().filter(|(name, _)| chosen.iter().any(|chosen| chosen == name)) {
        // Datasette escapes a name as a URL does, but with `~` in place of `%`.
        let escaped = utf8_percent_encode(name, NON_ALPHANUMERIC).to_string().replace("%5F", "_").replace("%2D", "-");
        let action = as_objects(
            DraftAction { path: format!("{}.json", escaped.replace('%', "~")), ..DraftAction::default() },
            table,
        );
        let hints = ProfileHints { name: name.to_owned(), ..hints(table) };
        let sample = explorer.read(&action, SampleSize::THOROUGH).await;
        outcomes.push((
            name.to_owned(),
            sample.map(|sample| DraftCollection::new(action, hints, sample, DraftBound::Suffix("__gte"))),
        ));
    }
    Discovered::of_service(outcomes, options)
}

fn as_objects(action: DraftAction, description: &Value) -> DraftAction {
    let action = DraftAction { settings: vec![("records", "rows".into())], ..action }.with_param("_shape", "objects");
    if !is_table(description) {
        return action;
    }
    let pagination = YamlNode::pairs([("type", "cursor"), ("param", "_next"), ("cursorPath", "next")]);
    action.with_param("_size", "max").with_param("_nofacet", "on").paged(pagination)
}

fn as_csv(action: DraftAction, description: &Value) -> DraftAction {
    let format =
        YamlNode::from("csv").noted(is_table(description).then_some("without `_stream`, it ends after one page"));
    let action =
        DraftAction { path: format!("{}.csv", stem(&action.path)), settings: vec![("format", format)], ..action };
    if is_table(description) { action.with_param("_stream", "on").with_param("_size", "max") } else { action }
}

/// Whether the description is of a table or a view, and not of a query.
fn is_table(description: &Value) -> bool {
    description.get("primary_keys").is_some()
}

fn hints(description: &Value) -> ProfileHints {
    let name = ["table", "canned_query", "database"].iter().find_map(|key| description.get(key)?.as_str());
    ProfileHints {
        name: name.unwrap_or_default().to_owned(),
        declared: names(description, "columns").into_iter().map(|column| (vec![column], None)).collect(),
        key: names(description, "primary_keys"),
        ..ProfileHints::default()
    }
}

fn names(description: &Value, key: &str) -> Vec<String> {
    items(description.get(key)).iter().map(|name| name.to_text().into_owned()).collect()
}

fn conditions(address: &SourceAddress) -> Vec<(String, String)> {
    address.params.iter().filter(|(name, _)| !PRESENTATION.contains(&name.as_str())).cloned().collect()
}

fn stem(path: &str) -> &str {
    path.strip_suffix(".csv").or_else(|| path.strip_suffix(".json")).unwrap_or(path).trim_end_matches('/')
}
