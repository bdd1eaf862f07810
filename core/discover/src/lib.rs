//! Explores a source and writes a package that imports it. It must never know the engine, or write to a target.
//!
//! One module per kind of source makes `draft` actions and reads their first rows through an `explorer`. A `profile` of
//! those rows gives the types and the key, and `layout` turns both into a package.

mod address;
mod changes;
mod connected;
mod datasette;
mod dates;
mod defaults;
mod document;
mod draft;
mod explorer;
mod external;
mod graphql;
mod keys;
mod layout;
mod odata;
mod offers;
mod openapi;
mod package_data;
mod paging;
mod pasted;
mod paths;
mod profile;
mod rest;
mod sample;
mod spooled;
mod standalone;
mod stores;
pub mod suggest;
#[cfg(test)]
mod tests;
mod typing;
mod words;
mod yaml;

use std::collections::BTreeMap;

use bytes::Bytes;
use inlet_formats::odata::Metadata;
use inlet_http::{Answer, Request};
use inlet_plan::{Format, Plan, Setting};
use inlet_ports::{Ports, Sampler};
use inlet_value::{Fault, Result, Value};
use serde::Serialize;

use address::SourceAddress;
pub use connected::Place;
use document::SampleDocument;
use draft::{Discovered, DraftConnector};
use explorer::Explorer;
pub use external::{FoundManifest, SamplerOver, from_manifest, from_program};
pub use keys::KeyCandidate;
use layout::PackageLayout;
pub use offers::{Offer, Offers, Recipient};
use openapi::Description;
pub use paths::{SamplePath, paths_in, paths_read_by};
use profile::ProfileHints;
pub use profile::{Column, Profile};
use sample::RowSample;
pub use spooled::SavedSample;
pub use standalone::Standalone;
pub use stores::{FilesAddress, from_database, from_files};

/// Credentials are given by the names of their secrets.
#[derive(Debug, Clone, Default)]
pub struct DiscoverOptions {
    /// Which roots of an answer, or which lists of a service, to import.
    pub records: Vec<String>,
    pub bearer: Option<String>,
    /// The user, and the password's secret.
    pub basic: Option<(String, String)>,
    /// Each header's name, and its value's secret.
    pub headers: Vec<(String, String)>,
    pub charset: Option<String>,
    pub footer_rows: Option<u64>,
    pub date_offset: Option<String>,
    /// For a manifest or a program.
    pub config: Value,
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Discovery {
    pub package: String,
    /// What the package leaves out, or needs before it runs. It repeats them in its first lines.
    pub warnings: Vec<String>,
    /// A run would fail until the package is edited.
    pub needs_edit: bool,
    /// What has to be saved beside the package, by path.
    #[serde(skip)]
    pub files: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    pub format: &'static str,
    /// The possible values of `records`. The empty one means the answer itself.
    pub roots: Vec<String>,
    /// The root that `profile` describes.
    pub records: String,
    pub profile: Profile,
}

/// Sends requests only to the URL's own origin, and to where that origin leads.
pub async fn from_url(
    ports: &Ports,
    sampler_over: SamplerOver<'_>,
    url: &str,
    options: &DiscoverOptions,
) -> Result<Discovery> {
    let address = SourceAddress::parse(url, options)?;
    let explorer = Explorer::open(ports, address.connector.clone(), address.secrets.clone()).await?;
    let answer = first_answer(&explorer, &address).await?;
    let text = answer.as_ref().filter(|(_, answer)| answer.status.is_success()).map(|(_, answer)| answer.lossy_text());
    if let Some(found) = FoundManifest::recognize(&text.unwrap_or_default(), address.url.path())? {
        // The credentials were for fetching it.
        let options = DiscoverOptions { bearer: None, basic: None, headers: Vec::new(), ..options.clone() };
        return from_manifest(ports, sampler_over, &found, &options).await;
    }
    from_address(explorer, &address, answer, options).await
}

/// `None` for an address that is only asked by POST.
async fn first_answer(explorer: &Explorer, address: &SourceAddress) -> Result<Option<(Request, Answer)>> {
    if graphql::is_named(address) {
        return Ok(None);
    }
    let mut request = explorer.request(&address.url, &address.params, "application/json, */*;q=0.5").await?;
    request.is_streamed = true;
    let answer = explorer.send(&request).await.map_err(|fault| explorer.redactor().redact_fault(fault))?;
    let is_table = [".csv", ".tsv", ".jsonl", ".ndjson"].iter().any(|ending| address.url.path().ends_with(ending));
    Ok(Some((request, if is_table { answer } else { spooled::loaded_unless_rows(answer)? })))
}

async fn from_address(
    mut explorer: Explorer,
    address: &SourceAddress,
    first: Option<(Request, Answer)>,
    options: &DiscoverOptions,
) -> Result<Discovery> {
    options.refuse_config()?;
    let findings = match first {
        Some(first) => explore(&mut explorer, address, first, options).await,
        None => graphql::explore(&mut explorer, address, options).await,
    };
    let mut findings = findings.map_err(|fault| explorer.redactor().redact_fault(fault))?;
    findings.warnings.extend(pasted::advice("address", &address.secrets));
    write(Some(&explorer), &explorer.connector, findings).await
}

impl DiscoverOptions {
    pub fn refuse_config(&self) -> Result<()> {
        if self.config.is_null() { Ok(()) } else { Err(Fault::usage("--config is for a manifest or a program")) }
    }
}

/// Discovers from a saved answer, `$metadata` or description. Unless that names one, the address is a setting.
pub async fn from_sample(sample: Bytes, name: Option<&str>, options: &DiscoverOptions) -> Result<Discovery> {
    from_saved(sample.into(), name, options).await
}

/// As [`from_sample`], for one that may be too large for memory.
pub async fn from_saved(sample: SavedSample, name: Option<&str>, options: &DiscoverOptions) -> Result<Discovery> {
    let key = words::key(&words::split(name.unwrap_or_default()), "source");
    let setting = words::variable(&format!("{key} url"));
    let mut connector = DraftConnector::new(&key, Setting::Env(setting.clone()), options)?;
    let answer = spooled::loaded_unless_rows(sample.0)?;
    if let Some(description) = Description::recognize(&answer)? {
        let findings = openapi::of_description(&description, None, &mut connector, options)?;
        return write(None, &connector, findings).await;
    }
    let document = SampleDocument::read(answer, options)?;
    let (mut findings, address) = if document.format == Format::Xml && document.value.get("Edmx").is_some() {
        let metadata = Metadata::parse(&document.answer.utf8(None)?)?;
        connector.api = Some(odata::api(metadata.version));
        (odata::of_metadata(&metadata, options)?, "the service's root")
    } else if let Some((version, findings)) = odata::of_sample(&document.value, options).transpose()? {
        connector.api = Some(odata::api(version));
        (findings, "the service's root")
    } else if datasette::is_description(&document.value) && document.value.get("rows").is_some() {
        (datasette::of_sample(&document.value), "the address that gave this answer, without its query")
    } else {
        (rest::of_sample(&document, name.map(str::to_owned), options)?, "the address that gave this answer")
    };
    findings.warnings.push(format!("Set {setting} to {address}, in the environment or `.env`."));
    write(None, &connector, findings).await
}

/// Profiles the rows of a saved answer at `records`, or else at its first root.
pub fn inspect_sample(sample: Bytes, records: Option<&str>) -> Result<Inspection> {
    let document = SampleDocument::read(Answer::saved(sample), &DiscoverOptions::default())?;
    let roots = document.roots();
    let records = records.unwrap_or(&roots[0]).to_owned();
    let listing = document.listing(&records)?;
    let profile = RowSample::of(listing.rows).profile(&listing.hints);
    Ok(Inspection { format: document.format_name(), roots, records, profile })
}

/// Profiles the first rows of a mapping's stream. `plan` needn't be saved.
pub async fn inspect_stream(ports: &Ports, sampler: &dyn Sampler, plan: &Plan, mapping: &str) -> Result<Profile> {
    let mapping = plan.mapping_named(mapping)?;
    Ok(RowSample::of_mapping(ports, sampler, plan, mapping).await?.profile(&ProfileHints::of(mapping)))
}

async fn explore(
    explorer: &mut Explorer,
    address: &SourceAddress,
    (request, answer): (Request, Answer),
    options: &DiscoverOptions,
) -> Result<Discovered> {
    if answer.status.is_success()
        && let Some(description) = Description::recognize(&answer)?
    {
        return openapi::explore(explorer, &description, &address.url, options).await;
    }
    if graphql::misses_a_query(&answer) {
        return graphql::explore(explorer, address, options).await;
    }
    if odata::is_suspected(address, &answer)
        && let Some(service) = odata::recognize(explorer, address).await
    {
        return odata::explore(explorer, address, service, options).await;
    }
    if !answer.status.is_success() {
        return Err(explorer.refusal(&request, &answer));
    }
    match datasette::recognize(explorer, address, &answer).await {
        Some(description) => datasette::explore(explorer, address, &description, options).await,
        None => rest::explore(explorer, address, &SampleDocument::read(answer, options)?, options).await,
    }
}

async fn write(explorer: Option<&Explorer>, connector: &DraftConnector, findings: Discovered) -> Result<Discovery> {
    let Discovered { collections, warnings, needs_edit } = findings;
    let mut profiled = Vec::new();
    for collection in &collections {
        let profile = collection.sample.profile(&collection.hints);
        let incremental = changes::incremental(explorer, collection, &profile).await;
        profiled.push((collection, profile, incremental));
    }
    let package = PackageLayout::of(profiled).text(connector, &warnings);
    draft::check(&package, connector.files())?;
    Ok(Discovery { package, warnings, needs_edit, files: BTreeMap::new() })
}
