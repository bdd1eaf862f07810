//! The target's records.

use axum::Json;
use axum::extract::{Path, Query};
use inlet_engine::{EditPage, Engine, Explanation, RecordQuery};
use inlet_value::{Fault, RecordId, Value, json};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::failure::{ApiResult, Failure};
use super::package::{OfConnection, Package, PackagePath};
use super::runs::{Accepted, Queued, accepted};
use super::{MAX_TIME, Page, page_size};
use crate::schema;

const MAX_IDS: usize = 100;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_records))
        .routes(routes!(look_up_records))
        .routes(routes!(explain_record))
        .routes(routes!(list_edits))
        .routes(routes!(release_fields))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PageQuery {
    from: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Lookup {
    /// At most 100.
    #[schema(value_type = Vec<schema::RecordId>)]
    ids: Vec<RecordId>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Releasing {
    /// At least one. Without the list, all fields that were edited.
    fields: Option<Vec<String>>,
}

/// A record's `id` and its fields.
#[derive(Serialize, ToSchema)]
#[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
struct EntityRecord(#[serde(serialize_with = "json::serialize")] Value);

/// Lists an entity's records, or those that meet `search` and each `where`, in the target's own order.
#[utoipa::path(get, path = "/packages/{package}/entities/{entity}/records", tag = "Records",
    params(PackagePath, OfConnection, ("entity" = String, Path), PageQuery,
        ("search" = Option<String>, Query, description = "Text within a text field in any letter case, a number, or an id."),
        ("where" = Option<Vec<String>>, Query, description = "`FIELD=VALUE`. An empty value finds empty fields.")),
    responses((status = OK, body = Page<EntityRecord>)))]
async fn list_records(
    Package { engine, plan, .. }: Package,
    Path((_, entity)): Path<(String, String)>,
    Query(query): Query<PageQuery>,
    Query(parameters): Query<Vec<(String, String)>>,
) -> ApiResult<Page<EntityRecord>> {
    let entity = plan.entity_named(&entity).map_err(Failure::not_found)?;
    let named = |wanted: &'static str| {
        parameters.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.clone())
    };
    let wanted = RecordQuery { search: named("search").next(), conditions: named("where").collect() };
    let page = engine.records(&plan, entity.name(), &wanted, query.from.as_deref(), page_size(query.limit)).await?;
    let data = page.records.into_iter().map(|record| EntityRecord(record.into_object(entity))).collect();
    Ok(Json(Page { data, next: page.next }))
}

/// Gives the records with these ids. Ids without a record are skipped.
#[utoipa::path(post, path = "/packages/{package}/entities/{entity}/lookup", tag = "Records",
    params(PackagePath, OfConnection, ("entity" = String, Path)), request_body = Lookup,
    responses((status = OK, body = Vec<EntityRecord>)))]
async fn look_up_records(
    Package { engine, plan, .. }: Package,
    Path((_, entity)): Path<(String, String)>,
    Json(Lookup { ids }): Json<Lookup>,
) -> ApiResult<Vec<EntityRecord>> {
    if ids.len() > MAX_IDS {
        return Err(Fault::usage(format!("one call looks up at most {MAX_IDS} records")).into());
    }
    let entity = plan.entity_named(&entity).map_err(Failure::not_found)?;
    let records = engine.records_by_id(&plan, entity, &ids).await?;
    Ok(Json(records.into_iter().map(|record| EntityRecord(record.into_object(entity))).collect()))
}

/// Says why each of a record's fields has its value.
#[utoipa::path(get, path = "/packages/{package}/entities/{entity}/records/{id}", tag = "Records",
    params(PackagePath, OfConnection, ("entity" = String, Path), ("id" = String, Path)),
    responses((status = OK, body = schema::Explanation)))]
async fn explain_record(
    package: Package,
    Path((_, entity, id)): Path<(String, String, RecordId)>,
) -> ApiResult<Explanation> {
    Ok(Json(package.engine.explain(&package.plan, &entity, &id).await.map_err(Failure::not_found)?))
}

/// Lists the mapped fields that were edited in the target, beside what the source says. It reads the source.
#[utoipa::path(get, path = "/packages/{package}/entities/{entity}/edits", tag = "Records",
    params(PackagePath, OfConnection, ("entity" = String, Path), PageQuery), responses((status = OK, body = schema::EditPage)))]
async fn list_edits(
    Package { engine, plan, .. }: Package,
    Path((_, entity)): Path<(String, String)>,
    Query(query): Query<PageQuery>,
) -> ApiResult<EditPage> {
    let entity = plan.entity_named(&entity).map_err(Failure::not_found)?;
    Ok(Json(engine.edits(&plan, entity.name(), query.from.as_deref(), page_size(query.limit), MAX_TIME * 3 / 4).await?))
}

/// Asks for the runs that give a record's edited fields back to the source. They can be undone.
#[utoipa::path(post, path = "/packages/{package}/entities/{entity}/records/{id}/release", tag = "Records",
    params(PackagePath, OfConnection, ("entity" = String, Path), ("id" = String, Path)), request_body = Releasing,
    responses((status = ACCEPTED, body = Queued)))]
async fn release_fields(
    package: Package,
    Path((_, entity, id)): Path<(String, String, RecordId)>,
    Json(Releasing { fields }): Json<Releasing>,
) -> Accepted {
    if fields.as_ref().is_some_and(Vec::is_empty) {
        return Err(Fault::usage("`fields` is empty").remedy("Leave it out to release all edited fields.").into());
    }
    package.engine.edited_fields(&package.plan, &entity, &id).await.map_err(Failure::not_found)?;
    accepted(package.engine.release(&package.plan, &entity, &id, &fields.unwrap_or_default()).await?)
}
