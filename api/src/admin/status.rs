//! Health, and the switch for automatic sync.

use axum::Json;
use inlet_engine::{Engine, ImporterStatus};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::failure::ApiResult;
use super::package::{OfConnection, Package, PackagePath};
use crate::schema;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new().routes(routes!(get_status)).routes(routes!(set_sync))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Switch {
    on: bool,
    /// Without it, all importers.
    importer: Option<String>,
}

/// Gives each importer's health, watermarks, and last and next run.
#[utoipa::path(get, path = "/packages/{package}/status", tag = "Runs", params(PackagePath, OfConnection),
    responses((status = OK, body = Vec<schema::ImporterStatus>)))]
async fn get_status(package: Package) -> ApiResult<Vec<ImporterStatus>> {
    Ok(Json(package.engine.status(&package.plan).await?))
}

/// Switches automatic sync on or off.
#[utoipa::path(put, path = "/packages/{package}/sync", tag = "Runs", params(PackagePath, OfConnection), request_body = Switch,
    responses((status = OK, body = Vec<schema::ImporterStatus>)))]
async fn set_sync(package: Package, Json(Switch { on, importer }): Json<Switch>) -> ApiResult<Vec<ImporterStatus>> {
    package.engine.set_sync(&package.plan.partition(), importer.as_deref(), on).await?;
    get_status(package).await
}
