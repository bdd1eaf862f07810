//! Open items and decisions. Each call scans a bounded number of items.

use axum::Json;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use inlet_engine::{Engine, Item, ItemCursor, ItemGroup, Take};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::failure::{ApiResult, Failure};
use super::package::{OfConnection, Package, PackagePath};
use super::runs::{Accepted, Queued, accepted};
use super::{Page, page_size};
use crate::schema;

const KEYS_PER_CALL: usize = 10_000;
/// A function's answer has at most 6 MB.
const MAX_EXPORT_BYTES: usize = 4 << 20;
const MAX_DECIDED: usize = 100;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_item_groups))
        .routes(routes!(list_items))
        .routes(routes!(export_rejected_rows))
        .routes(routes!(decide))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct GroupQuery {
    mapping: Option<String>,
    from: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ItemQuery {
    mapping: Option<String>,
    /// A group's `id` or `causeId`. Either lists the items that it has now.
    group: Option<String>,
    from: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    mapping: Option<String>,
    /// A group's `id` or `causeId`.
    group: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ListedItem {
    #[serde(flatten)]
    #[schema(value_type = schema::Item)]
    item: Item,
    /// A decision that hasn't been applied yet.
    #[schema(value_type = Option<schema::Take>)]
    decided: Option<Take>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Decide {
    /// For held deletes, `source` deletes and `local` keeps. A rejected row can only be dismissed, with `local`.
    #[schema(value_type = schema::Take)]
    take: Take,
    /// At most 100.
    items: Vec<Decided>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Decided {
    /// An item's id or a group's, as it was listed. The decision covers only what was listed under it.
    id: String,
    /// The item's `place`, or that of any item in the group.
    place: String,
}

fn cursor<'a>(package: &'a Package, mapping: Option<&str>, from: Option<&str>) -> Result<ItemCursor<'a>, Failure> {
    mapping.map(|mapping| package.plan.mapping_named(mapping)).transpose()?;
    Ok(package.engine.items(&package.plan, mapping).starting_at(from)?.looking_at(KEYS_PER_CALL))
}

/// Groups about 10,000 open items by cause. A group may come again on later pages, and its counts then add up.
#[utoipa::path(get, path = "/packages/{package}/item-groups", tag = "Open items", params(PackagePath, OfConnection, GroupQuery),
    responses((status = OK, body = Page<schema::ItemGroup>)))]
async fn list_item_groups(package: Package, Query(query): Query<GroupQuery>) -> ApiResult<Page<ItemGroup>> {
    let mut cursor = cursor(&package, query.mapping.as_deref(), query.from.as_deref())?;
    let data = package.engine.groups_of(&package.plan, &mut cursor, 1).await?;
    Ok(Json(Page { data, next: cursor.position() }))
}

/// Lists open items. Held deletes have an entry per record, all with one id.
#[utoipa::path(get, path = "/packages/{package}/items", tag = "Open items", params(PackagePath, OfConnection, ItemQuery),
    responses((status = OK, body = Page<ListedItem>)))]
async fn list_items(package: Package, Query(query): Query<ItemQuery>) -> ApiResult<Page<ListedItem>> {
    let mut cursor = cursor(&package, query.mapping.as_deref(), query.from.as_deref())?;
    let is_wanted = |item: &Item| query.group.as_ref().is_none_or(|group| item.is_in_group(group));
    let items = cursor.find(is_wanted, page_size(query.limit)).await?;
    let decisions = package.engine.decisions_about(package.key(), &items).await?;
    let listed = |item: Item| ListedItem { decided: item.decided(&decisions), item };
    Ok(Json(Page { data: items.into_iter().map(listed).collect(), next: cursor.position() }))
}

/// Gives the rejected rows as CSV, each with its file, line and cause. More than 4 MB of them are refused.
#[utoipa::path(get, path = "/packages/{package}/rejected-rows", tag = "Open items", params(PackagePath, OfConnection, ExportQuery),
    responses((status = OK, content_type = "text/csv", body = String)))]
async fn export_rejected_rows(
    package: Package,
    Query(query): Query<ExportQuery>,
) -> Result<impl IntoResponse, Failure> {
    let (mapping, group) = (query.mapping.as_deref(), query.group.as_deref());
    mapping.map(|mapping| package.plan.mapping_named(mapping)).transpose()?;
    let csv = package.engine.rejected_rows(&package.plan, mapping, group, MAX_EXPORT_BYTES).await?;
    Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=rejected.csv")], csv))
}

/// Decides items or groups as they were listed, and asks for the runs that apply the decisions.
#[utoipa::path(post, path = "/packages/{package}/decisions", tag = "Open items", params(PackagePath, OfConnection),
    request_body = Decide, responses((status = ACCEPTED, body = Queued)))]
async fn decide(package: Package, Json(Decide { take, items }): Json<Decide>) -> Accepted {
    if items.len() > MAX_DECIDED {
        let message = format!("one call decides at most {MAX_DECIDED} items. Decide their group, or call again.");
        return Err(Failure::new(StatusCode::BAD_REQUEST, message));
    }
    let placed_ids: Vec<_> = items.into_iter().map(|Decided { id, place }| (id, place)).collect();
    accepted(package.engine.resolve_at(&package.plan, &placed_ids, take).await?)
}
