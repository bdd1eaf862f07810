//! The pages that an account's owner sees while logging in. They need no token, and say nothing about the installation.

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use inlet_engine::{CALLBACK_PATH, Engine, LoginOutcome};
use inlet_value::Fault;
use serde::Deserialize;

const HEADERS: [(header::HeaderName, &str); 3] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"),
];

const STYLE: &str = ":root { color-scheme: light dark; font: 1.05rem/1.5 system-ui, sans-serif } \
    main { max-width: 30rem; margin: 20vh auto; padding: 0 1.5rem } h1 { font-size: 1.4rem }";

pub fn login(engine: Engine) -> Router {
    Router::new().route("/connect/{link}", get(open_link)).route(CALLBACK_PATH, get(finish)).with_state(engine)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallbackQuery {
    state: String,
    code: String,
    error: String,
}

async fn open_link(State(engine): State<Engine>, Path(link): Path<String>) -> Response {
    match engine.open_link(&link).await {
        Ok(Some(issuer)) => {
            (StatusCode::SEE_OTHER, HEADERS, [(header::LOCATION, issuer)], "Go on to log in.").into_response()
        }
        Ok(None) => outcome(LoginOutcome::Refused),
        Err(fault) => unavailable(&fault),
    }
}

async fn finish(
    State(engine): State<Engine>,
    Query(CallbackQuery { state, code, error }): Query<CallbackQuery>,
) -> Response {
    // A visitor who leaves must not cut the exchange short, since the code is spent by then.
    let finished = tokio::spawn(async move {
        engine.finish_login(&state, if code.is_empty() || !error.is_empty() { Err(&error) } else { Ok(&code) }).await
    });
    match finished.await.unwrap_or_else(|error| Err(Fault::transient("the login was cut short").caused_by(error))) {
        Ok(ended) => outcome(ended),
        Err(fault) => unavailable(&fault),
    }
}

fn outcome(outcome: LoginOutcome) -> Response {
    match outcome {
        // A connector's key has only letters, digits, `-` and `_`.
        LoginOutcome::Connected { connector } => page(
            StatusCode::OK,
            "Connected",
            &format!("Your {connector} account is connected. You can close this page."),
        ),
        LoginOutcome::Refused => page(
            StatusCode::FORBIDDEN,
            "This link isn't valid",
            "It has been used already, has expired, or is incomplete. If your account isn't connected yet, ask for a new link.",
        ),
        LoginOutcome::Denied => page(
            StatusCode::FORBIDDEN,
            "Not connected",
            "Access wasn't granted. To try again, open the link once more.",
        ),
        LoginOutcome::Failed => page(
            StatusCode::BAD_REQUEST,
            "Not connected",
            "The service didn't accept the login. Open the link once more. If that fails too, tell whoever sent it to you.",
        ),
    }
}

/// The visitor may be anyone, so the cause goes only to the log.
fn unavailable(fault: &Fault) -> Response {
    tracing::error!(%fault, "a login can't go on");
    page(
        StatusCode::SERVICE_UNAVAILABLE,
        "Not connected",
        "Something went wrong on our side. Open the link again later, or tell whoever sent it to you.",
    )
}

fn page(status: StatusCode, title: &str, text: &str) -> Response {
    let html = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
         <title>{title}</title><style>{STYLE}</style><main><h1>{title}</h1><p>{text}</p></main></html>"
    );
    (status, HEADERS, Html(html)).into_response()
}
