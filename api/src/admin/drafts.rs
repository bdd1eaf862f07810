//! What an edit would do, before it is saved.

use axum::Json;
use inlet_engine::Engine;
use inlet_package::{Clash, Concealed, Mistake, PackageFiles, Side, Step};
use inlet_plan::{Mapping, Plan};
use inlet_value::FaultKind;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::edit::Edit;
use super::failure::ApiResult;
use super::json::raw;
use super::outline::Parts;
use super::package::{Package, PackagePath};
use crate::schema;

/// How many operations are taken back one by one, to outline an edit that has mistakes.
const LOOKS_BACK: usize = 24;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new().routes(routes!(check_edit)).routes(routes!(review_edit))
}

#[derive(Serialize, ToSchema)]
struct Findings {
    /// Empty if the edit could be saved.
    #[schema(value_type = Vec<schema::Mistake>)]
    mistakes: Vec<Mistake>,
    /// Null if an operation can't be applied.
    text: Option<String>,
    /// As a version's.
    #[schema(value_type = Option<serde_json::Value>)]
    data: Option<Box<RawValue>>,
    /// After as many of the operations as give a valid package, apart from unmapped fields.
    parts: Option<Parts>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReviewRequest {
    edit: Edit,
    #[serde(default)]
    decided: Vec<DecidedClash>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct DecidedClash {
    #[schema(value_type = Vec<schema::Step>)]
    path: Vec<Step>,
    #[schema(value_type = schema::Side)]
    take: Side,
}

/// To save it, send `base` and `text` to `/versions`, once every clash has a `take`.
#[derive(Serialize, ToSchema)]
struct Review {
    /// The newest version, and its text.
    base: u32,
    before: String,
    /// The edit, merged with whatever was saved since.
    text: String,
    #[schema(value_type = Vec<schema::Clash>)]
    clashes: Vec<Clash>,
    #[schema(value_type = Vec<schema::Mistake>)]
    mistakes: Vec<Mistake>,
    /// The mappings that would read or write differently.
    touched: Vec<Touched>,
}

#[derive(Serialize, ToSchema)]
struct Touched {
    mapping: String,
    importer: String,
    connector: String,
    change: Change,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
enum Change {
    Added,
    Changed,
    Removed,
}

/// Checks an edit without saving it.
#[utoipa::path(post, path = "/packages/{package}/check", tag = "Packages", params(PackagePath), request_body = Edit,
    responses((status = OK, body = Findings)))]
async fn check_edit(package: Package, Json(edit): Json<Edit>) -> ApiResult<Findings> {
    let (engine, base, count) = (&package.engine, package.base_of(&edit).await?, edit.operations.len());
    let (text, mut mistakes) = match edit.text(&base, count)? {
        Ok(text) => (Some(text.clone()), engine.mistakes_in(package.key(), &edit.giving(text)).await?),
        Err(mistakes) => (None, mistakes.0),
    };
    let mut parts = None;
    for count in (count.saturating_sub(LOOKS_BACK)..=count).rev() {
        let Ok(text) = edit.text(&base, count)? else { continue };
        match engine.unfinished_plan(package.key(), &edit.giving(text)).await {
            Ok(Ok(plan)) => {
                parts = Some(Parts::of(&plan));
                break;
            }
            Ok(Err(_)) => {}
            Err(fault) if fault.kind() == FaultKind::Transient => break,
            // Such as a table that doesn't exist.
            Err(fault) if mistakes.is_empty() => mistakes = base.mistake(&[], fault.to_string()).0,
            Err(_) => {}
        }
    }
    let data = text.clone().and_then(|text| PackageFiles { text, ..base }.data().ok());
    Ok(Json(Findings { mistakes, text, data: data.as_ref().map(raw), parts }))
}

/// Merges an edit with the versions that were saved since its base, and says what saving it would change.
#[utoipa::path(post, path = "/packages/{package}/review", tag = "Packages", params(PackagePath), request_body = ReviewRequest,
    responses((status = OK, body = Review)))]
async fn review_edit(
    package: Package,
    Json(ReviewRequest { edit, decided }): Json<ReviewRequest>,
) -> ApiResult<Review> {
    let (engine, key) = (&package.engine, package.key());
    let (newest, mut text) = (engine.version(key, package.version).await?.sources, package.text_after(&edit).await?);
    let mut clashes = Vec::new();
    if edit.base != package.version {
        let decided = Vec::from_iter(decided.into_iter().map(|it| (it.path, it.take)));
        let merged = PackageFiles::merge(
            &engine.version(key, edit.base).await?.sources,
            &text,
            &newest,
            &decided,
            edit.text.is_some(),
        )?;
        (text, clashes) = (merged.text, merged.clashes);
    }
    let merged = Edit { base: package.version, text: Some(text.clone()), operations: Vec::new(), ..edit };
    let (mistakes, mut touched) = (engine.mistakes_in(key, &merged.giving(text.clone())).await?, Vec::new());
    if mistakes.is_empty() {
        touched = touched_by(&package.plan, &*package.plan_after(Some(&merged)).await?);
    }
    Ok(Json(Review {
        base: package.version,
        before: Concealed::new(&newest).sources.text,
        text,
        clashes,
        mistakes,
        touched,
    }))
}

fn touched_by(before: &Plan, after: &Plan) -> Vec<Touched> {
    let touched = |mapping: &Mapping, change| Touched {
        mapping: mapping.key.clone(),
        importer: mapping.importer.clone(),
        connector: mapping.connector.key.clone(),
        change,
    };
    let changed = after.mappings.iter().filter_map(|mapping| {
        match before.mappings.iter().find(|old| old.origin == mapping.origin) {
            Some(old) => (old.fingerprint != mapping.fingerprint).then(|| touched(mapping, Change::Changed)),
            None => Some(touched(mapping, Change::Added)),
        }
    });
    let removed =
        before.mappings.iter().filter(|old| after.mappings.iter().all(|mapping| mapping.origin != old.origin));
    changed.chain(removed.map(|old| touched(old, Change::Removed))).collect()
}
