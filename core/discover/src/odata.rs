//! Discovers an OData service from its root, one of its entity sets, or its `$metadata`.

use indexmap::IndexMap;
use inlet_formats::odata::{Metadata, StructuredType, normalize};
use inlet_http::Answer;
use inlet_plan::{DateOffset, ODataVersion};
use inlet_value::path::items;
use inlet_value::{Fault, FieldType, Result, Row, Value, encode_segment};
use percent_encoding::percent_decode_str;

use super::DiscoverOptions;
use super::address::SourceAddress;
use super::draft::{self, Discovered, DraftAction, DraftBound, DraftCollection};
use super::explorer::Explorer;
use super::profile::ProfileHints;
use super::sample::{RowSample, SampleSize};
use super::yaml::YamlNode;

const PAGE_SIZE: u64 = 1000;

const UNTRIED: &str = "not tried; remove it if the service sends next links";

/// Complex types that are nested deeper, or are recursive, aren't split into columns.
const MAX_DEPTH: usize = 3;

pub struct ODataService {
    root: String,
    /// The path below the service root. It may be empty.
    resource: String,
    metadata: Metadata,
}

/// Whether the answer could come from an OData service. Some have no document at their root.
pub fn is_suspected(address: &SourceAddress, answer: &Answer) -> bool {
    const MARKS: [&str; 6] =
        ["@odata.", "$metadata", "\"__metadata\"", "\"EntitySets\"", "ado/2007", "www.w3.org/2007/app"];
    let start = String::from_utf8_lossy(&answer.body[..answer.body.len().min(2048)]);
    ["odata-version", "dataserviceversion"].iter().any(|name| answer.header(name).is_some())
        || MARKS.iter().any(|mark| start.contains(mark))
        || address.url.path().ends_with("metadata")
        || answer.status.as_u16() == 404
}

/// Looks for `$metadata` at the address and above it.
pub async fn recognize(explorer: &Explorer, address: &SourceAddress) -> Option<ODataService> {
    let path = address.url.path().trim_end_matches('/');
    let path = path.strip_suffix("/$metadata").or_else(|| path.strip_suffix("/%24metadata")).unwrap_or(path);
    let ends = [path.len()].into_iter().chain(path.rmatch_indices('/').map(|(at, _)| at));
    for (root, resource) in ends.take(3).map(|end| path.split_at(end)) {
        let mut url = address.url.clone();
        url.set_path(&format!("{root}/$metadata"));
        let Some(answer) = explorer.try_get(&url, &custom_options(address), "application/xml").await else { continue };
        let Ok(metadata) = answer.utf8(None).and_then(|document| Metadata::parse(&document)) else { continue };
        let root = format!("{}{root}", url.origin().ascii_serialization());
        return Some(ODataService { root, resource: resource.trim_start_matches('/').to_owned(), metadata });
    }
    None
}

pub async fn explore(
    explorer: &mut Explorer,
    address: &SourceAddress,
    service: ODataService,
    options: &DiscoverOptions,
) -> Result<Discovered> {
    let ODataService { root, resource, metadata } = service;
    explorer.settle(Some(api(metadata.version)), &root);
    if !resource.is_empty() {
        let is_kept =
            |(name, _): &&(String, String)| !["$top", "$count", "$inlinecount", "$format"].contains(&name.as_str());
        let params = address.params.iter().filter(is_kept).cloned().collect();
        return read(explorer, DraftAction { path: resource, params, ..DraftAction::default() }, &metadata)
            .await
            .map(Discovered::of);
    }
    let mut outcomes = Vec::new();
    for set in draft::chosen(sets(&metadata), options)? {
        let action =
            DraftAction { path: encode_segment(&set), params: custom_options(address), ..DraftAction::default() };
        outcomes.push((set, read(explorer, action, &metadata).await));
    }
    Discovered::of_service(outcomes, options)
}

pub fn of_metadata(metadata: &Metadata, options: &DiscoverOptions) -> Result<Discovered> {
    let collection = |set: String| {
        let action = DraftAction { path: encode_segment(&set), ..DraftAction::default() };
        let hints = hints(&action, metadata)?;
        let action = ordered(&action, &hints).paged(by_skip(UNTRIED));
        Ok(DraftCollection::new(action, hints, RowSample::default(), DraftBound::ODataFilter))
    };
    let collections = draft::chosen(sets(metadata), options)?.into_iter().map(collection).collect::<Result<_>>()?;
    Ok(Discovered { collections, ..Discovered::default() })
}

/// Discovers from a saved answer. Returns `None` unless the answer names its entity set.
pub fn of_sample(answer: &Value, options: &DiscoverOptions) -> Option<Result<(ODataVersion, Discovered)>> {
    let (version, rows, set) = match answer.get("d") {
        Some(holder) => {
            let rows = items(holder.get("results"));
            let uri = rows.first()?.get("__metadata")?.get("uri")?.as_str()?;
            (ODataVersion::V2, rows, uri.split_once('(')?.0.rsplit('/').next()?)
        }
        None => {
            let (_, fragment) = answer.get("@odata.context")?.as_str()?.split_once("$metadata#")?;
            (
                ODataVersion::V4,
                items(answer.get("value")),
                fragment.split('(').next().filter(|_| !fragment.contains(")/"))?,
            )
        }
    };
    let date_offset =
        options.date_offset.as_ref().map(|it| if it == "apply" { DateOffset::Apply } else { DateOffset::Ignore });
    let normalized = |row: &Value| {
        let mut row = Row::of(row.clone());
        normalize(&mut row, version, date_offset).map(|()| row.value)
    };
    let action = DraftAction { path: encode_segment(set), ..DraftAction::default() }.paged(by_skip(UNTRIED));
    let hints = ProfileHints { name: set.to_owned(), ..ProfileHints::default() };
    let collection = |rows| DraftCollection::new(action, hints, RowSample::of(rows), DraftBound::ODataFilter);
    (!rows.is_empty())
        .then(|| Ok((version, Discovered::of(collection(rows.iter().map(normalized).collect::<Result<_>>()?)))))
}

pub fn api(version: ODataVersion) -> &'static str {
    if version == ODataVersion::V2 { "odataV2" } else { "odataV4" }
}

/// Prefers `$skip`, which works with or without next links, and even if the service truncates answers silently. Falls
/// back to next links if the service refuses or ignores it.
async fn read(explorer: &Explorer, action: DraftAction, metadata: &Metadata) -> Result<DraftCollection> {
    let hints = hints(&action, metadata)?;
    let collection = |action, sample| DraftCollection::new(action, hints.clone(), sample, DraftBound::ODataFilter);
    for skipping in [ordered(&action, &hints), action.clone()].map(|action| action.paged(by_skip("tried"))) {
        if let Ok(sample) = explorer.read(&skipping, SampleSize::THOROUGH).await
            && !sample.repeats_itself()
        {
            return Ok(collection(skipping, sample));
        }
    }
    let sample = explorer.read(&action, SampleSize::THOROUGH).await?;
    Ok(collection(action, sample))
}

fn ordered(action: &DraftAction, hints: &ProfileHints) -> DraftAction {
    if hints.key.is_empty() { action.clone() } else { action.clone().with_param("$orderby", &hints.key.join(",")) }
}

fn by_skip(note: &str) -> YamlNode {
    let names = [("type", "offset"), ("param", "$skip"), ("sizeParam", "$top")].map(|(key, name)| (key, name.into()));
    YamlNode::map(names.into_iter().chain([("size", YamlNode::Number(PAGE_SIZE))])).inline().noted(Some(note))
}

fn sets(metadata: &Metadata) -> Vec<String> {
    metadata.entity_sets.keys().filter(|name| !metadata.singletons.contains(name)).cloned().collect()
}

/// The URL's custom query options, such as `sap-client`. They select the system, so every request needs them.
fn custom_options(address: &SourceAddress) -> Vec<(String, String)> {
    address.params.iter().filter(|(name, _)| !name.starts_with('$')).cloned().collect()
}

fn hints(action: &DraftAction, metadata: &Metadata) -> Result<ProfileHints> {
    let resource = percent_decode_str(&action.path).decode_utf8_lossy();
    let entity_type = metadata.type_at(&resource).ok_or_else(|| {
        let known = draft::listed(sets(metadata).into_iter());
        Fault::usage(format!("the service's `$metadata` has no type for `{resource}`"))
            .remedy(format!("It has: {known}."))
    })?;
    let mut declared = IndexMap::new();
    declare(entity_type, &[], metadata, &mut declared);
    if let Some(selection) = action.param("$select").filter(|selection| !selection.contains('*')) {
        declared.retain(|path, _| selection.split(',').any(|name| name.trim() == path[0]));
    }
    let name = resource.rsplit('/').next().and_then(|last| last.split('(').next()).unwrap_or_default();
    Ok(ProfileHints { name: name.to_owned(), declared, key: entity_type.key.clone(), ..ProfileHints::default() })
}

fn declare(
    structure: &StructuredType,
    above: &[String],
    metadata: &Metadata,
    declared: &mut IndexMap<Vec<String>, Option<FieldType>>,
) {
    for property in structure.properties.iter().filter(|it| !it.is_navigation && it.type_name != "Edm.Stream") {
        let path = [above, std::slice::from_ref(&property.name)].concat();
        let kind = match (property.type_name.as_str(), metadata.types.get(&property.type_name)) {
            _ if property.is_collection => FieldType::Array,
            (_, Some(complex)) if path.len() < MAX_DEPTH && declared.len() < 500 => {
                declare(complex, &path, metadata, declared);
                continue;
            }
            ("Edm.Byte" | "Edm.SByte" | "Edm.Int16" | "Edm.Int32" | "Edm.Int64", _) => FieldType::Integer,
            ("Edm.Decimal" | "Edm.Double" | "Edm.Single", _) => FieldType::Decimal,
            ("Edm.Boolean", _) => FieldType::Boolean,
            ("Edm.Date", _) => FieldType::Date,
            ("Edm.DateTime" | "Edm.DateTimeOffset", _) => FieldType::DateTime,
            (name, complex) if complex.is_some() || name.starts_with("Edm.Geo") || name == "Edm.Untyped" => {
                FieldType::Json
            }
            _ => FieldType::Text,
        };
        declared.insert(path, Some(kind));
    }
}
