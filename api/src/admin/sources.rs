//! Connecting a system: built-in connectors, definitions, and what a connector offers to import.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::extract::{DefaultBodyLimit, Path};
use inlet_discover::{DiscoverOptions, Place, Recipient, Standalone};
use inlet_engine::Engine;
use inlet_package::{BuiltIn, PackageFiles};
use inlet_ports::MAX_UPLOAD_BYTES;
use inlet_value::Fault;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::edit::{Edit, Operation};
use super::failure::{ApiResult, Failure};
use super::json::raw;
use super::package::{OfConnection, Package, PackagePath};

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(read_definition))
        .routes(routes!(list_offers))
        .layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES))
        .routes(routes!(list_catalog))
        .routes(routes!(copy_built_in))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct ConnectorPath {
    pub connector: String,
}

#[derive(Serialize, ToSchema)]
struct CatalogEntry {
    key: String,
    summary: String,
    /// Where its settings and credentials come from.
    advice: String,
    settings: BTreeSet<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    settings: BTreeMap<String, String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Definition {
    /// Of the connector that is to be.
    key: String,
    /// An Airbyte manifest, or an OpenAPI or Swagger description.
    text: String,
    /// Of the API, if the description names another or none.
    address: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct NewConnector {
    /// Without its key and inputs.
    #[schema(value_type = serde_json::Value)]
    connector: Box<RawValue>,
    /// By name, `secret` or `text`.
    inputs: BTreeMap<String, &'static str>,
}

impl From<Standalone> for NewConnector {
    fn from(Standalone { connector, inputs, .. }: Standalone) -> Self {
        let inputs = inputs.into_iter().map(|(name, is_secret)| (name, if is_secret { "secret" } else { "text" }));
        Self { connector: raw(&connector), inputs: inputs.collect() }
    }
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct OfferRequest {
    edit: Option<Edit>,
    /// Of a list, below an HTTP connector's address.
    path: String,
    /// Which of several lists, sheets or tables.
    records: Vec<String>,
    /// Of a text that isn't UTF-8, such as `windows-1252`.
    charset: Option<String>,
    /// Offers the mappings of this built-in connector, and reads nothing.
    catalog: Option<String>,
    /// An OpenAPI or Swagger description of the connector's API, in place of `path`.
    description: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Offers {
    offers: Vec<Offer>,
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Offer {
    /// Of the mapping.
    key: String,
    stream: String,
    entity: Option<String>,
    fields: Vec<String>,
    /// The stream in whose rows this one's list is, or for whose rows it is read.
    within: Option<String>,
    /// The other offers that its mapping refers to.
    needs: Vec<String>,
    /// These add the stream.
    reading: Vec<Operation>,
    /// These add its entity and its mapping.
    writing: Vec<Operation>,
}

/// Lists the built-in connectors.
#[utoipa::path(get, path = "/catalog", tag = "Sources", responses((status = OK, body = Vec<CatalogEntry>)))]
async fn list_catalog() -> ApiResult<Vec<CatalogEntry>> {
    let entry = |built_in: BuiltIn| {
        let advice = Vec::from_iter(built_in.package.lines().map_while(|line| line.strip_prefix("# "))).join(" ");
        let settings = Standalone::of(&built_in, &BTreeMap::new())?.settings;
        Ok(CatalogEntry { summary: built_in.summary().to_owned(), advice, settings, key: built_in.key })
    };
    Ok(Json(BuiltIn::all().into_iter().map(entry).collect::<Result<_, Fault>>()?))
}

/// Gives a copy of a built-in connector that an edit may add: its settings are filled in, and its secrets are inputs.
#[utoipa::path(post, path = "/catalog/{key}", tag = "Sources", params(("key" = String, Path)), request_body = Settings,
    responses((status = OK, body = NewConnector)))]
async fn copy_built_in(
    Path(key): Path<String>,
    Json(Settings { settings }): Json<Settings>,
) -> ApiResult<NewConnector> {
    let copy = Standalone::of(&BuiltIn::find(&key).map_err(Failure::not_found)?, &settings)?;
    if let Some(name) = copy.settings.iter().find(|name| settings.get(*name).is_none_or(|text| text.trim().is_empty()))
    {
        return Err(Fault::usage(format!("`{key}` needs the setting {name}")).into());
    }
    Ok(Json(copy.into()))
}

/// Gives a connector that an edit may add, for a manifest or a description. If it names a `manifest`, the edit brings the
/// text under that path.
#[utoipa::path(post, path = "/definitions", tag = "Sources", request_body = Definition,
    responses((status = OK, body = NewConnector)))]
async fn read_definition(Json(Definition { key, text, address }): Json<Definition>) -> ApiResult<NewConnector> {
    Ok(Json(Standalone::of_definition(&key, text, address.as_deref().filter(|it| !it.trim().is_empty()))?.into()))
}

/// Explores a connector's source, and gives the operations that would import each list. It saves nothing.
#[utoipa::path(post, path = "/packages/{package}/connectors/{connector}/offers", tag = "Sources",
    params(PackagePath, OfConnection, ConnectorPath), request_body = OfferRequest, responses((status = OK, body = Offers)))]
async fn list_offers(
    package: Package,
    Path(ConnectorPath { connector }): Path<ConnectorPath>,
    Json(request): Json<OfferRequest>,
) -> ApiResult<Offers> {
    let edit = request.edit.unwrap_or(Edit { base: package.version, ..Edit::default() });
    let plan = package.engine.plan_to_read_from(package.unfinished_plan(Some(&edit)).await?, &connector).await?;
    let data = PackageFiles { text: package.text_after(&edit).await?, ..package.base_of(&edit).await? }.data()?;
    let connector = plan.connector_named(&connector).map_err(Failure::not_found)?;
    let recipient = Recipient { connector, partition: &plan.partition_of(connector), package: &data };
    let found = match &request.catalog {
        Some(key) => recipient.built_in(key)?,
        None => {
            let place = request.description.map_or(Place::Path(request.path), Place::Description);
            let options = DiscoverOptions { records: request.records, charset: request.charset, ..Default::default() };
            let found = recipient.discover(package.engine.ports(), &package.engine, &place, &options).await;
            found.map_err(|fault| fault.reworded(without_options))?
        }
    };
    let offer = |inlet_discover::Offer { key, stream, entity, fields, within, needs, reading, writing }| {
        let [reading, writing] = [reading, writing].map(|it: Vec<_>| it.into_iter().map(Operation::from).collect());
        Offer { key, stream, entity, fields, within, needs, reading, writing }
    };
    Ok(Json(Offers { offers: found.offers.into_iter().map(offer).collect(), warnings: found.warnings }))
}

fn without_options(text: &str) -> String {
    text.replace(", which --bearer, --basic and --header take from a secret", "")
        .replace("with --records", "the lists")
        .replace("Set the action's `charset`, such as `windows-1252`", "Choose its encoding, and look again")
}
