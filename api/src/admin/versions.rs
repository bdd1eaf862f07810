//! Saving and restoring a package's text.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use inlet_engine::{Draft, Edited, Engine, Origin, Version};
use inlet_package::{Concealed, PackageFiles};
use inlet_value::Instant;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::edit::Edit;
use super::failure::{ApiResult, Failure};
use super::json::raw;
use super::package::{Package, PackagePath};
use super::{Page, page_size};
use crate::schema;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_versions, save_version))
        .routes(routes!(get_version))
        .routes(routes!(restore_version))
}

type Created = Result<(StatusCode, Json<VersionText>), Failure>;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct VersionEntry {
    version: u32,
    #[schema(value_type = String, format = DateTime)]
    saved_at: Instant,
    #[schema(value_type = schema::Origin)]
    origin: Origin,
}

/// Each credential that is typed into a text is replaced by a mark, such as `hidden-credential-1`.
#[derive(Serialize, ToSchema)]
pub struct VersionText {
    version: u32,
    /// The package file's name.
    name: String,
    text: String,
    /// The catalog files by path.
    catalog: BTreeMap<String, String>,
    /// The package with its aliases, merge keys and catalog files spelled out, which is what operations apply to.
    #[schema(value_type = serde_json::Value)]
    data: Box<serde_json::value::RawValue>,
}

impl From<Version> for VersionText {
    fn from(version: Version) -> Self {
        let sources = Concealed::new(&version.sources).sources;
        let data = raw(&sources.data().unwrap_or_default());
        let PackageFiles { name, text, catalog } = sources;
        Self { version: version.number, name, text, catalog, data }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct VersionQuery {
    from: Option<u32>,
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Restore {
    /// The newest version that the caller knows of.
    base: u32,
}

/// Lists the versions, newest first.
#[utoipa::path(get, path = "/packages/{package}/versions", tag = "Packages", params(PackagePath, VersionQuery),
    responses((status = OK, body = Page<VersionEntry>)))]
async fn list_versions(package: Package, Query(query): Query<VersionQuery>) -> ApiResult<Page<VersionEntry>> {
    let versions = package.engine.versions(package.key(), query.from, page_size(query.limit).min(50)).await?;
    let entry = |it: &Version| VersionEntry { version: it.number, saved_at: it.saved_at, origin: it.origin };
    let next = versions.last().filter(|last| last.number > 1).map(|last| last.number.to_string());
    Ok(Json(Page { data: versions.iter().map(entry).collect(), next }))
}

/// Gives one version's text.
#[utoipa::path(get, path = "/packages/{package}/versions/{version}", tag = "Packages",
    params(PackagePath, ("version" = u32, Path)), responses((status = OK, body = VersionText)))]
async fn get_version(package: Package, Path((_, number)): Path<(String, u32)>) -> ApiResult<VersionText> {
    Ok(Json(package.engine.version(package.key(), number).await.map_err(Failure::not_found)?.into()))
}

/// Saves an edit as the next version. The same edit sent again saves nothing more. Answers 409 if `base`
/// isn't the newest, and 422 if the edit has mistakes.
#[utoipa::path(post, path = "/packages/{package}/versions", tag = "Packages", params(PackagePath), request_body = Edit,
    responses((status = CREATED, body = VersionText)))]
async fn save_version(package: Package, Json(edit): Json<Edit>) -> Created {
    let draft = package.draft(&edit).await;
    if edit.base == package.version {
        return save(&package, draft?).await;
    }
    already_saved(&package, draft.ok().as_ref(), edit.base).await
}

/// Saves an earlier version again, as the next one.
#[utoipa::path(post, path = "/packages/{package}/versions/{version}/restore", tag = "Packages",
    params(PackagePath, ("version" = u32, Path)), request_body = Restore,
    responses((status = CREATED, body = VersionText)))]
async fn restore_version(
    package: Package,
    Path((_, number)): Path<(String, u32)>,
    Json(Restore { base }): Json<Restore>,
) -> Created {
    if base != package.version {
        return Err(outdated(base));
    }
    let earlier = Edited { base: number, ..Edited::default() };
    save(&package, package.engine.draft(package.key(), &earlier).await.map_err(Failure::not_found)??).await
}

async fn save(package: &Package, draft: Draft) -> Created {
    let saved = package.engine.save_draft(&draft, package.version).await?;
    let Some(number) = saved else { return already_saved(package, Some(&draft), package.version).await };
    created(package, number).await
}

async fn already_saved(package: &Package, draft: Option<&Draft>, base: u32) -> Created {
    match draft {
        Some(draft) if package.engine.has_saved(draft, base).await? => created(package, base + 1).await,
        _ => Err(outdated(base)),
    }
}

async fn created(package: &Package, number: u32) -> Created {
    Ok((StatusCode::CREATED, Json(package.engine.version(package.key(), number).await?.into())))
}

fn outdated(base: u32) -> Failure {
    let message = format!("version {base} is not the newest one. Load the package again, and repeat the change.");
    Failure::new(StatusCode::CONFLICT, message)
}
