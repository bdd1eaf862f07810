use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use inlet_engine::{Engine, WebhookAnswer};
use serde::Deserialize;
use serde_json::{Value, json};

/// Lambda's limit for a request. The body is used only to check its signature.
const MAX_BODY_BYTES: usize = 6 << 20;

#[derive(Deserialize)]
struct Hook {
    package: String,
    importer: String,
    connection: Option<String>,
}

#[derive(Deserialize)]
struct HookQuery {
    connection: Option<String>,
}

/// `POST /hooks/<package>/<importer>`: sync now. A connection is named behind a further slash, or as `?connection=`.
pub fn hooks(engine: Engine) -> Router {
    Router::new()
        .route("/hooks/{package}/{importer}", post(sync_now))
        .route("/hooks/{package}/{importer}/{connection}", post(sync_now))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(engine)
}

async fn sync_now(
    State(engine): State<Engine>,
    Path(Hook { package, importer, connection }): Path<Hook>,
    Query(query): Query<HookQuery>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.to_owned());
    let (status, error) =
        match engine.webhook(&package, (&importer, connection.or(query.connection).as_deref()), header, &body).await {
            Ok(WebhookAnswer::Accepted(run)) => return (StatusCode::ACCEPTED, Json(json!({ "run": run }))),
            Ok(WebhookAnswer::AcceptedForAll(runs)) => return (StatusCode::ACCEPTED, Json(json!({ "runs": runs }))),
            Ok(WebhookAnswer::Unauthorized) => {
                (StatusCode::UNAUTHORIZED, "send the webhook's secret as bearer token, or sign the body with it")
            }
            Ok(WebhookAnswer::NotFound) => (StatusCode::NOT_FOUND, "there is no such webhook or connection"),
            Ok(WebhookAnswer::Paused) => {
                (StatusCode::CONFLICT, "a run was undone, and sync is paused until the next manual run")
            }
            // The caller may not be authenticated, so the cause goes only to the log.
            Err(fault) => {
                tracing::error!(package, importer, %fault, "a webhook call failed");
                (StatusCode::SERVICE_UNAVAILABLE, "the call could not be taken; the log says why")
            }
        };
    (status, Json(json!({ "error": error })))
}
