//! The file that a connector with `baseUrl: inlet://uploads` reads.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query};
use inlet_engine::Engine;
use inlet_plan::{Format, Setting, UPLOADS};
use inlet_ports::{MAX_UPLOAD_BYTES, Upload, Uploads};
use inlet_value::{Fault, Instant};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::failure::{ApiResult, Failure};
use super::package::{OfConnection, Package, PackagePath};
use super::sources::ConnectorPath;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new().routes(routes!(get_upload, upload_file)).layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FileName {
    /// Its ending says how it is read.
    name: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct UploadedFile {
    name: String,
    #[schema(value_type = String, format = DateTime)]
    uploaded_at: Instant,
}

/// Gives the file that was last uploaded for a connector, or null.
#[utoipa::path(get, path = "/packages/{package}/connectors/{connector}/file", tag = "Sources",
    params(PackagePath, OfConnection, ConnectorPath), responses((status = OK, body = Option<UploadedFile>)))]
async fn get_upload(
    package: Package,
    Path(ConnectorPath { connector }): Path<ConnectorPath>,
) -> ApiResult<Option<UploadedFile>> {
    Ok(Json(uploads(&package, &connector)?.newest().await?.map(UploadedFile::from)))
}

/// Replaces the file that a connector with `baseUrl: inlet://uploads` reads. It starts no run.
#[utoipa::path(put, path = "/packages/{package}/connectors/{connector}/file", tag = "Sources",
    params(PackagePath, OfConnection, ConnectorPath, FileName), request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = OK, body = UploadedFile)))]
async fn upload_file(
    package: Package,
    Path(ConnectorPath { connector }): Path<ConnectorPath>,
    Query(FileName { name }): Query<FileName>,
    body: Bytes,
) -> ApiResult<UploadedFile> {
    if Format::of_file(&name).is_none() {
        return Err(Fault::usage("the file's ending names no format")
            .remedy("Upload a workbook, or CSV, JSON or XML.")
            .into());
    } else if body.is_empty() {
        return Err(Fault::usage("the file is empty").into());
    }
    Ok(Json(uploads(&package, &connector)?.replace(&name, body, package.engine.ports().clock.now()).await?.into()))
}

fn uploads<'a>(package: &'a Package, connector: &str) -> Result<Uploads<'a>, Failure> {
    let connector = package.plan.connector_named(connector).map_err(Failure::not_found)?;
    if connector.base_url != Setting::Literal(UPLOADS.into()) {
        return Err(Fault::usage(format!("`{}` doesn't have `baseUrl: {UPLOADS}`", connector.key)).into());
    } else if connector.is_per_connection() && package.plan.connection.is_none() {
        return Err(Fault::usage("each connection has a file of its own").remedy("Name one.").into());
    }
    Ok(Uploads::of(&*package.engine.ports().staging, &package.plan.partition_of(connector), &connector.key))
}

impl From<Upload> for UploadedFile {
    fn from(upload: Upload) -> Self {
        Self { name: upload.name, uploaded_at: upload.at }
    }
}
