//! Requesting, following and undoing runs. The work itself is queued.

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use inlet_engine::{Engine, Only, RecordChange, Relink, RunOptions, RunSummary, Take, Trigger};
use inlet_plan::Importer;
use inlet_ports::RunId;
use inlet_value::Fault;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::edit::Edit;
use super::failure::{ApiResult, Failure};
use super::json::even_if_null;
use super::package::{OfConnection, Package, PackagePath};
use super::{Page, page_size};
use crate::schema;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_runs, start_runs))
        .routes(routes!(relink))
        .routes(routes!(get_run))
        .routes(routes!(list_changes))
        .routes(routes!(stop_run))
        .routes(routes!(resume_run))
        .routes(routes!(undo_run))
}

pub type Accepted = Result<(StatusCode, Json<Queued>), Failure>;

#[derive(Serialize, ToSchema)]
pub struct Queued {
    /// The runs that do the work.
    #[schema(value_type = Vec<schema::RunId>)]
    runs: Vec<RunId>,
}

pub fn accepted(runs: Vec<RunId>) -> Accepted {
    Ok((StatusCode::ACCEPTED, Json(Queued { runs })))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct RunPath {
    #[param(value_type = schema::RunId)]
    run: RunId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct RunQuery {
    importer: Option<String>,
    #[param(value_type = Option<schema::RunId>)]
    from: Option<RunId>,
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ChangeQuery {
    from: Option<String>,
    limit: Option<usize>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Start {
    /// Without it, all importers in their order.
    importer: Option<String>,
    /// Reads everything, whatever the watermarks say.
    full: bool,
    /// Continues even if the target's schema has changed, or links are lost or point to unrelated records.
    force: bool,
    /// Counts what would change, and writes nothing.
    dry_run: bool,
    /// Creates records again that were deleted in the target.
    restore_deleted: bool,
    /// Syncs only the row with this `primaryKey`, through `fetchOne`: text, a number, or a list of the key's parts. It
    /// needs `importer`.
    // A null key is a mistake of the caller's, and must not start a whole run.
    #[serde(deserialize_with = "even_if_null")]
    key: Option<serde_json::Value>,
    /// With `key`, only this stream's row. Without it, that of each stream that has `fetchOne`.
    stream: Option<String>,
    /// For a dry run: runs the package as this edit would leave it.
    edit: Option<Edit>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Resume {
    /// Continues even if the target's schema has changed, or links are lost or point to unrelated records.
    force: bool,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Undo {
    /// Counts what would be taken back, and writes nothing.
    dry_run: bool,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Relinking {
    /// Without it, all mappings.
    mapping: Option<String>,
    /// Decides every difference at once. Without it, they become conflicts.
    #[schema(value_type = Option<schema::Take>)]
    take: Option<Take>,
    /// Counts what would change, and writes nothing.
    dry_run: bool,
}

/// Lists runs, newest first, without dry runs.
#[utoipa::path(get, path = "/packages/{package}/runs", tag = "Runs", params(PackagePath, OfConnection, RunQuery),
    responses((status = OK, body = Page<schema::RunSummary>)))]
async fn list_runs(package: Package, Query(query): Query<RunQuery>) -> ApiResult<Page<RunSummary>> {
    let limit = page_size(query.limit);
    let mut data = package
        .engine
        .runs(&package.plan.partition(), query.importer.as_deref(), query.from.as_ref(), limit + 1)
        .await?;
    let next = data.get(limit).map(|_| data[limit - 1].run.to_string());
    data.truncate(limit);
    Ok(Json(Page { data, next }))
}

/// Asks for a run. An importer with connections gets one for each, unless `connection` names one.
#[utoipa::path(post, path = "/packages/{package}/runs", tag = "Runs", params(PackagePath, OfConnection), request_body = Start,
    responses((status = ACCEPTED, body = Queued)))]
async fn start_runs(mut package: Package, Json(start): Json<Start>) -> Accepted {
    let Start { importer, full, force, dry_run, restore_deleted, key, stream, edit } = start;
    let mut draft = None;
    if let Some(edit) = &edit {
        if !dry_run {
            return Err(Fault::usage("an `edit` needs `dryRun`").into());
        }
        draft = Some(package.engine.keep_draft(&package.draft(edit).await?).await?);
        package.plan = package.plan_after(Some(edit)).await?;
    }
    if key.is_some() && (importer.is_none() || full) || key.is_none() && stream.is_some() {
        return Err(Fault::usage("`key` needs `importer` and rules out `full`, and `stream` needs `key`").into());
    }
    let only = key.map(|key| key_parts(&key).map(|key| Only::Row { key, stream })).transpose()?;
    let options = RunOptions { full, force, dry_run, restore_deleted, only, draft, ..RunOptions::default() };
    let importers = match &importer {
        Some(importer) => vec![package.plan.importer_named(importer)?],
        None => package.plan.importers.iter().collect(),
    };
    request_all(&package, importers, options).await
}

/// Asks for the runs that find the records again by `match`.
#[utoipa::path(post, path = "/packages/{package}/relink", tag = "Runs", params(PackagePath, OfConnection), request_body = Relinking,
    responses((status = ACCEPTED, body = Queued)))]
async fn relink(package: Package, Json(Relinking { mapping, take, dry_run }): Json<Relinking>) -> Accepted {
    let relink = Relink { mapping, take };
    request_all(
        &package,
        relink.importers(&package.plan)?,
        RunOptions { dry_run, relink: Some(relink), ..RunOptions::default() },
    )
    .await
}

async fn request_all(package: &Package, importers: Vec<&Importer>, options: RunOptions) -> Accepted {
    accepted(
        package
            .engine
            .request_all(&package.plan, &package.plan.narrowed(importers)?, &options, Trigger::Manual)
            .await?,
    )
}

/// Gives a run with its progress.
#[utoipa::path(get, path = "/packages/{package}/runs/{run}", tag = "Runs", params(PackagePath, RunPath),
    responses((status = OK, body = schema::RunSummary)))]
async fn get_run(package: Package, Path(RunPath { run }): Path<RunPath>) -> ApiResult<RunSummary> {
    Ok(Json(package.engine.run(package.key(), &run).await.map_err(Failure::not_found)?))
}

/// Lists what a run did to each record.
#[utoipa::path(get, path = "/packages/{package}/runs/{run}/changes", tag = "Runs",
    params(PackagePath, RunPath, ChangeQuery), responses((status = OK, body = Page<schema::RecordChange>)))]
async fn list_changes(
    package: Package,
    Path(RunPath { run }): Path<RunPath>,
    Query(query): Query<ChangeQuery>,
) -> ApiResult<Page<RecordChange>> {
    let from = query.from.as_deref().unwrap_or("0.0");
    let position = from.split_once('.').and_then(|(batch, seen)| batch.parse().ok().zip(seen.parse().ok()));
    let position = position.ok_or_else(|| Failure::bad_position(from))?;
    let changes = package.engine.changes(package.key(), &run, position, page_size(query.limit)).await;
    let (data, next) = changes.map_err(Failure::not_found)?;
    Ok(Json(Page { data, next: next.map(|(batch, seen)| format!("{batch}.{seen}")) }))
}

/// Asks a run to stop after the batches that are under way.
#[utoipa::path(post, path = "/packages/{package}/runs/{run}/stop", tag = "Runs", params(PackagePath, RunPath),
    responses((status = ACCEPTED, body = Queued)))]
async fn stop_run(package: Package, Path(RunPath { run }): Path<RunPath>) -> Accepted {
    package.engine.stop(package.key(), &run).await?;
    accepted(vec![run])
}

/// Continues a stopped or failed run.
#[utoipa::path(post, path = "/packages/{package}/runs/{run}/resume", tag = "Runs", params(PackagePath, RunPath),
    request_body = Resume, responses((status = ACCEPTED, body = Queued)))]
async fn resume_run(package: Package, Path(RunPath { run }): Path<RunPath>, Json(resume): Json<Resume>) -> Accepted {
    package.engine.resume(package.key(), &run, resume.force).await?;
    accepted(vec![run])
}

/// Asks for a run that takes this one back.
#[utoipa::path(post, path = "/packages/{package}/runs/{run}/undo", tag = "Runs", params(PackagePath, RunPath),
    request_body = Undo, responses((status = ACCEPTED, body = Queued)))]
async fn undo_run(package: Package, Path(RunPath { run }): Path<RunPath>, Json(undo): Json<Undo>) -> Accepted {
    accepted(vec![package.engine.undo(package.key(), &run, undo.dry_run).await?])
}

fn key_parts(key: &serde_json::Value) -> Result<Vec<String>, Fault> {
    let parts = key.as_array().map_or(std::slice::from_ref(key), Vec::as_slice).iter();
    let parts = parts.map(|part| part.as_str().map(str::to_owned).or(part.as_number().map(ToString::to_string)));
    let parts = parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty());
    parts.ok_or_else(|| Fault::usage("`key` must be text, a number, or a list of those"))
}
