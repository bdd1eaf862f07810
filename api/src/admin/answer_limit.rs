//! Keeps answers within what a host can send.

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use tower::ServiceExt;

use super::failure::Failure;
use super::page_size;

/// A page that is too large is asked for again with fewer entries, and any other such answer becomes an error. `bytes`
/// applies to the body as a string in JSON.
pub fn with_answers_of_at_most(bytes: usize, routes: Router) -> Router {
    Router::new().route("/api/{*path}", axum::routing::any(answer)).with_state((bytes, routes))
}

async fn answer(State((most, routes)): State<(usize, Router)>, request: Request) -> Response {
    let (mut head, mut body) = request.into_parts();
    let token = head.extensions.remove::<super::Token>();
    // The routes must not see this router's own path parameter.
    head.extensions.clear();
    token.map(|token| head.extensions.insert(token));
    loop {
        let Ok(response) = routes.clone().oneshot(Request::from_parts(head.clone(), std::mem::take(&mut body))).await;
        let (parts, content) = response.into_parts();
        let content = to_bytes(content, usize::MAX).await.unwrap_or_default();
        let size = content.len() + content.iter().filter(|byte| matches!(byte, b'"' | b'\\' | ..b' ')).count();
        if size <= most {
            return Response::from_parts(parts, Body::from(content));
        }
        match shorter(&head.uri, size.div_ceil(most)).filter(|_| head.method == Method::GET) {
            Some(uri) => head.uri = uri,
            None => {
                let message = format!(
                    "the answer is past this host's limit of {} MB; the command line has none",
                    most / 1_000_000
                );
                return Failure::new(StatusCode::UNPROCESSABLE_ENTITY, message).into_response();
            }
        }
    }
}

/// `uri` with its `limit` divided by `factor`. `None` if that is 1 already.
fn shorter(uri: &Uri, factor: usize) -> Option<Uri> {
    let parameters = uri.query().unwrap_or_default().split('&').filter(|parameter| !parameter.is_empty());
    let (limits, mut others): (Vec<_>, Vec<_>) = parameters.partition(|parameter| parameter.starts_with("limit="));
    let limit = page_size(limits.first().and_then(|limit| limit["limit=".len()..].parse().ok()));
    let fewer = format!("limit={}", (limit / factor).max(1));
    others.push(&fewer);
    format!("{}?{}", uri.path(), others.join("&")).parse().ok().filter(|_| limit > 1)
}
