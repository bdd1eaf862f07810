//! Decides a stream's `incremental`.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use chrono_tz::UTC;
use inlet_value::path::find;
use inlet_value::time::StampFormat;
use inlet_value::{Instant, Value};

use super::draft::{DraftBound, DraftCollection};
use super::explorer::Explorer;
use super::profile::{Column, Profile};
use super::sample::SampleSize;
use super::yaml::YamlNode;

/// The usual parameters for the start of a delta, likeliest first. `*` stands for the stamp's name.
const BOUNDS: &str = "since updated_since updatedSince modified_since modifiedSince updated_after updatedAfter \
    modified_after modifiedAfter changed_since changedSince *_min *__gte *[gte]";

/// A trial asks for the rows of at most this many stamps, so that two pages hold them all.
const TRIED_STAMPS: usize = 5;

pub fn is_usual_bound(parameter: &str) -> bool {
    parameter.ends_with("_gte")
        || BOUNDS
            .split(' ')
            .any(|name| name.strip_prefix('*').map_or(name == parameter, |end| parameter.ends_with(end)))
}

/// Without an `explorer`, no guess is tested against the source.
pub async fn incremental(
    explorer: Option<&Explorer>,
    collection: &DraftCollection,
    profile: &Profile,
) -> Option<YamlNode> {
    let stamp = profile.column(profile.change_stamp.as_ref()?)?;
    let node = |arg: Option<&str>| {
        let further = [("format", stamp.format.as_deref()), ("arg", arg)].map(|(key, text)| Some((key, text?)));
        YamlNode::pairs([("field", stamp.path.as_str())].into_iter().chain(further.into_iter().flatten()))
    };
    let is_heeded = Some("the source filters by it");
    match (collection.bound, explorer) {
        (DraftBound::Pointless | DraftBound::Own, _) => return None,
        (DraftBound::ODataFilter, None) | (DraftBound::Sql, _) => {
            return Some(node(None).noted(Some("guessed from its name")));
        }
        // With OData the bound is always sent, so a service that can't filter by it gets no `incremental`.
        (DraftBound::ODataFilter, Some(explorer)) => {
            return narrows(explorer, collection, stamp, node(None)).await.then(|| node(None).noted(is_heeded));
        }
        (DraftBound::Suffix(suffix), Some(explorer)) => {
            let by_suffix = sorts_as_text(collection, stamp).then(|| format!("{}{suffix}", stamp.path));
            let usual = BOUNDS.split(' ').map(|name| name.replace('*', &stamp.path));
            let usual = usual.filter(|name| *name != format!("{}{suffix}", stamp.path));
            for arg in by_suffix.into_iter().chain(usual).filter(|arg| collection.action.param(arg).is_none()) {
                if narrows(explorer, collection, stamp, node(Some(&arg))).await {
                    return Some(node(Some(&arg)).noted(is_heeded));
                }
            }
        }
        _ => {}
    }
    Some(node(None).noted(Some("if the source can filter by it, name that parameter as `arg`")))
}

/// These sources compare the bound as text, which is correct only if the stamps have the same format as the bound.
fn sorts_as_text(collection: &DraftCollection, stamp: &Column) -> bool {
    let is_like_bound = |text: &str| text.as_bytes().get(10) == Some(&b'T') && text.ends_with('Z');
    let mut stamps = collection.sample.rows.iter().map(|row| row.get(&stamp.path).and_then(Value::as_str));
    stamps.all(|text| text.is_some_and(is_like_bound))
}

/// Tests the filter by asking for changes since a recent stamp. It works if it returns no older rows, and all newer ones,
/// which a filter by the time of creation would not.
async fn narrows(explorer: &Explorer, collection: &DraftCollection, stamp: &Column, incremental: YamlNode) -> bool {
    let format = stamp.format.as_deref().and_then(|format| StampFormat::parse(format).ok()).unwrap_or_default();
    let stamps = |rows: &[Value]| -> Vec<Instant> {
        rows.iter().filter_map(|row| format.read(find(row, &stamp.steps)?, UTC).ok()).collect()
    };
    let seen = stamps(&collection.sample.rows);
    let distinct = Vec::from_iter(BTreeSet::from_iter(&seen));
    let Some(&&bound) = distinct.get((distinct.len() / 2).max(distinct.len().saturating_sub(TRIED_STAMPS))) else {
        return false;
    };
    // The bound is sent in whole seconds.
    let is_older = |stamp: &Instant| *stamp <= bound - TimeDelta::seconds(1);
    let newer = |stamps: &[Instant]| stamps.iter().filter(|stamp| **stamp > bound).count();
    let Ok(changed) =
        explorer.read_changes(&collection.action, Some((incremental, bound)), SampleSize::TWO_PAGES).await
    else {
        return false;
    };
    let can_tell = collection.bound == DraftBound::ODataFilter || seen.iter().any(is_older);
    let found = stamps(&changed.rows);
    let has_all = !changed.is_whole || newer(&found) >= newer(&seen);
    can_tell && has_all && !found.is_empty() && !found.iter().any(is_older)
}
