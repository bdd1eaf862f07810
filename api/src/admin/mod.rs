//! The admin API, under `/api`. Each handler translates one call of the engine.

mod answer_limit;
mod connections;
mod discovery;
mod drafts;
mod edit;
mod entities;
mod expressions;
mod failure;
mod items;
mod json;
mod mappings;
mod outline;
mod package;
mod runs;
mod sources;
mod status;
mod uploads;
mod versions;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use inlet_engine::{Engine, is_bearer};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;

pub use answer_limit::with_answers_of_at_most;
use failure::{Failure, Problem};

/// Holds the largest package with its manifests, as JSON spells them.
const MAX_BODY_BYTES: usize = 6 << 20;
/// API Gateway times out after 30 seconds, with a less helpful message.
const MAX_TIME: Duration = Duration::from_secs(25);

/// What callers have to send as their bearer token. The host adds it to each request as an [`Extension`], which lets
/// it change while the routes stay.
#[derive(Clone)]
pub struct Token(pub Arc<SecretString>);

impl Token {
    /// False for an empty token, whatever is sent.
    pub(crate) fn is_sent_in(&self, headers: &HeaderMap) -> bool {
        let sent = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        sent.is_some_and(|sent| is_bearer(sent, self.0.expose_secret()))
    }
}

#[derive(OpenApi)]
#[openapi(
    info(title = "Inlet", description = "Runs imports, edits packages and decides open items."),
    servers((url = "/api")),
    security(("token" = [])),
    components(schemas(Problem))
)]
struct ApiInfo;

/// One page of a list.
#[derive(Serialize, ToSchema)]
struct Page<T> {
    data: Vec<T>,
    /// The `from` of the next page, or null after the last. A page that has one may be short, or empty.
    next: Option<String>,
}

fn page_size(asked: Option<usize>) -> usize {
    asked.unwrap_or(50).clamp(1, 500)
}

fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::with_openapi(ApiInfo::openapi())
        .merge(outline::routes())
        .merge(versions::routes())
        .merge(drafts::routes())
        .merge(uploads::routes())
        .merge(sources::routes())
        .merge(status::routes())
        .merge(connections::routes())
        .merge(runs::routes())
        .merge(items::routes())
        .merge(entities::routes())
        .merge(mappings::routes())
        .merge(discovery::routes())
        .merge(expressions::routes())
}

/// The API's OpenAPI description.
pub fn description() -> utoipa::openapi::OpenApi {
    let mut description = routes().into_openapi();
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("token", scheme);
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let failure =
        ResponseBuilder::new().description("Why the call failed").content("application/json", problem).build();
    for path in description.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.put, &mut path.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), failure.clone().into());
        }
    }
    description
}

/// Needs a [`Token`].
pub fn admin(engine: Engine) -> Router {
    let routes = Router::from(routes())
        .route("/openapi.json", get(async || Json(description())))
        .fallback(async || {
            Failure::new(StatusCode::NOT_FOUND, "the API has no such path; /api/openapi.json lists them")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn(guard))
        .with_state(engine);
    Router::new().nest("/api", routes)
}

/// The token is accepted only in a header, which a browser never adds by itself, and no answer allows another origin.
/// So other sites can neither use nor read the API.
async fn guard(Extension(token): Extension<Token>, request: Request, next: Next) -> Response {
    let mut response = if !token.is_sent_in(request.headers()) {
        let failure = Failure::new(StatusCode::UNAUTHORIZED, "send the API's token as `Authorization: Bearer TOKEN`");
        ([(header::WWW_AUTHENTICATE, "Bearer")], failure).into_response()
    } else if let Ok(response) = tokio::time::timeout(MAX_TIME, next.run(request)).await {
        failure::in_json(response).await
    } else {
        let message = format!("the source or the target didn't answer within {} seconds", MAX_TIME.as_secs());
        Failure::new(StatusCode::FAILED_DEPENDENCY, message).into_response()
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
