//! Trying a mapping against its source, saved or not. These calls write nothing.

use axum::Json;
use axum::extract::Path;
use inlet_discover::SamplePath;
use inlet_engine::{Engine, Preview, StreamSample};
use inlet_plan::Action;
use inlet_ports::RawAnswer;
use inlet_value::{Instant, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::edit::Edit;
use super::failure::ApiResult;
use super::json::exact;
use super::package::{OfConnection, Package, PackagePath};
use super::page_size;
use crate::schema;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(preview_mapping))
        .routes(routes!(sample_stream))
        .routes(routes!(ask_source))
        .routes(routes!(list_filter_columns))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct MappingPath {
    pub mapping: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PreviewRequest {
    edit: Option<Edit>,
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SampleRequest {
    edit: Option<Edit>,
    limit: Option<usize>,
    /// Sends the requests that a delta run with this watermark would send.
    #[schema(value_type = Option<String>, format = DateTime)]
    since: Option<Instant>,
}

#[derive(Serialize, ToSchema)]
struct Sample {
    #[serde(flatten)]
    #[schema(value_type = schema::StreamSample)]
    stream: StreamSample,
    /// Every path that an expression could read in `rows`.
    #[schema(value_type = Vec<schema::SamplePath>)]
    paths: Vec<SamplePath>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AnswerRequest {
    edit: Option<Edit>,
    graphql: Option<GraphQlRequest>,
}

/// Sent in place of the action's own query. Mutations are refused.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct GraphQlRequest {
    query: String,
    operation: Option<String>,
    #[schema(value_type = Option<serde_json::Value>)]
    variables: Option<Box<RawValue>>,
}

/// Shows what the first rows would write.
#[utoipa::path(post, path = "/packages/{package}/mappings/{mapping}/preview", tag = "Mappings",
    params(PackagePath, OfConnection, MappingPath), request_body = PreviewRequest, responses((status = OK, body = schema::Preview)))]
async fn preview_mapping(
    package: Package,
    Path(MappingPath { mapping }): Path<MappingPath>,
    Json(request): Json<PreviewRequest>,
) -> ApiResult<Preview> {
    let plan = package.engine.plan_to_try(package.plan_after(request.edit.as_ref()).await?, &mapping).await?;
    Ok(Json(package.engine.preview(plan, &mapping, page_size(request.limit)).await?))
}

/// Reads up to three pages of the mapping's stream, and gives their requests and first rows.
#[utoipa::path(post, path = "/packages/{package}/mappings/{mapping}/sample", tag = "Mappings",
    params(PackagePath, OfConnection, MappingPath), request_body = SampleRequest,
    responses((status = OK, body = Sample)))]
async fn sample_stream(
    package: Package,
    Path(MappingPath { mapping }): Path<MappingPath>,
    Json(request): Json<SampleRequest>,
) -> ApiResult<Sample> {
    let plan = package.plan_with(request.edit.as_ref(), &mapping).await?;
    let stream = package.engine.sample_stream(&plan, &mapping, request.since, page_size(request.limit)).await?;
    Ok(Json(Sample { paths: inlet_discover::paths_in(&stream.rows), stream }))
}

#[derive(Serialize, ToSchema)]
struct FilterColumns {
    /// As a condition spells them. Null if the mapping's action has no `filterColumns`.
    #[schema(required)]
    names: Option<Vec<String>>,
}

/// Asks the source for the columns that the conditions of the mapping's stream may name.
#[utoipa::path(get, path = "/packages/{package}/mappings/{mapping}/filter-columns", tag = "Mappings",
    params(PackagePath, OfConnection, MappingPath), responses((status = OK, body = FilterColumns)))]
async fn list_filter_columns(
    package: Package,
    Path(MappingPath { mapping }): Path<MappingPath>,
) -> ApiResult<FilterColumns> {
    Ok(Json(FilterColumns {
        names: package.engine.filter_columns(&*package.plan_with(None, &mapping).await?, &mapping).await?,
    }))
}

/// Sends the first request of the mapping's action, or another GraphQL query, and gives the whole answer.
#[utoipa::path(post, path = "/packages/{package}/mappings/{mapping}/answer", tag = "Mappings",
    params(PackagePath, OfConnection, MappingPath), request_body = AnswerRequest, responses((status = OK, body = schema::RawAnswer)))]
async fn ask_source(
    package: Package,
    Path(MappingPath { mapping }): Path<MappingPath>,
    Json(request): Json<AnswerRequest>,
) -> ApiResult<RawAnswer> {
    let plan = package.plan_with(request.edit.as_ref(), &mapping).await?;
    let adapt = |action: &Action| {
        let Some(GraphQlRequest { query, operation, variables }) = &request.graphql else { return Ok(action.clone()) };
        inlet_package::with_query(
            action,
            query,
            operation.as_deref(),
            &variables.as_deref().map_or(Ok(Value::Null), exact)?,
        )
    };
    Ok(Json(package.engine.ask(&plan, &mapping, adapt).await?))
}
