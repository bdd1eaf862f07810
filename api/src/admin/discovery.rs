//! What can be worked out from a source's rows: columns, keys, field mappings, and a starting package.

use axum::Json;
use axum::extract::Path;
use inlet_discover::suggest::{self, Suggestions};
use inlet_discover::{DiscoverOptions, Discovery, Inspection, Profile};
use inlet_engine::Engine;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::edit::Edit;
use super::failure::ApiResult;
use super::mappings::MappingPath;
use super::package::{OfConnection, Package, PackagePath};
use crate::schema;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(inspect_sample))
        .routes(routes!(discover_package))
        .routes(routes!(profile_stream))
        .routes(routes!(suggest_fields))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SavedAnswer {
    /// An answer of the source, as text.
    sample: String,
    /// The path to its rows. Without it, the likeliest.
    records: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ProfileRequest {
    edit: Option<Edit>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SuggestionRequest {
    edit: Option<Edit>,
    /// Also asks the installation's language model.
    #[serde(default)]
    ai: bool,
    /// The paths among `shown` that the model is told nothing about.
    #[serde(default)]
    withheld: Vec<String>,
}

/// Finds an answer's roots, and the columns and likely keys at one of them.
#[utoipa::path(post, path = "/samples/inspect", tag = "Mappings", request_body = SavedAnswer,
    responses((status = OK, body = schema::Inspection)))]
async fn inspect_sample(Json(SavedAnswer { sample, records }): Json<SavedAnswer>) -> ApiResult<Inspection> {
    Ok(Json(inlet_discover::inspect_sample(sample.into(), records.as_deref())?))
}

/// Writes a starting package for an answer or a `$metadata` document. It isn't saved.
#[utoipa::path(post, path = "/samples/discover", tag = "Packages", request_body = SavedAnswer,
    responses((status = OK, body = schema::Discovery)))]
async fn discover_package(Json(SavedAnswer { sample, records }): Json<SavedAnswer>) -> ApiResult<Discovery> {
    let options = DiscoverOptions { records: records.into_iter().collect(), ..DiscoverOptions::default() };
    Ok(Json(inlet_discover::from_sample(sample.into(), None, &options).await?))
}

/// Finds the columns and likely keys in the first rows of the mapping's stream.
#[utoipa::path(post, path = "/packages/{package}/mappings/{mapping}/profile", tag = "Mappings",
    params(PackagePath, OfConnection, MappingPath), request_body = ProfileRequest, responses((status = OK, body = schema::Profile)))]
async fn profile_stream(
    package: Package,
    Path(MappingPath { mapping }): Path<MappingPath>,
    Json(request): Json<ProfileRequest>,
) -> ApiResult<Profile> {
    let plan = package.plan_with(request.edit.as_ref(), &mapping).await?;
    Ok(Json(inlet_discover::inspect_stream(package.engine.ports(), &package.engine, &plan, &mapping).await?))
}

/// Proposes entries of `fields` for the fields that the mapping doesn't write yet.
#[utoipa::path(post, path = "/packages/{package}/mappings/{mapping}/suggestions", tag = "Mappings",
    params(PackagePath, OfConnection, MappingPath), request_body = SuggestionRequest,
    responses((status = OK, body = schema::Suggestions)))]
async fn suggest_fields(
    package: Package,
    Path(MappingPath { mapping }): Path<MappingPath>,
    Json(request): Json<SuggestionRequest>,
) -> ApiResult<Suggestions> {
    let plan = package.plan_with(request.edit.as_ref(), &mapping).await?;
    Ok(Json(
        suggest::for_mapping(
            package.engine.ports(),
            &package.engine,
            &plan,
            &mapping,
            suggest::Asking { with_ai: request.ai, withheld: request.withheld },
        )
        .await?,
    ))
}
