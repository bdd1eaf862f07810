//! The console's files, which the build script has put into the program. They hold no data, and so need no token.

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

/// Each file by its path, or why the console wasn't built.
type Files = Result<&'static [(&'static str, &'static [u8])], &'static str>;

static FILES: Files = include!(concat!(env!("OUT_DIR"), "/console.rs"));

/// Nothing comes from or goes to another host. The editor and the graph set styles of their own.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn console() -> Router {
    routes(FILES)
}

/// With what to do about it.
pub fn why_console_is_missing() -> Option<String> {
    FILES.err().map(explain)
}

fn explain(reason: &str) -> String {
    format!(
        "This build has no console, because {reason}. Install Node.js 20.19 or later with npm, and build Inlet afresh."
    )
}

fn routes(files: Files) -> Router {
    let files = match files {
        Ok(files) => files,
        Err(reason) => return Router::new().route("/", get(async move || (StatusCode::NOT_FOUND, explain(reason)))),
    };
    files.iter().fold(Router::new(), |router, &(path, content)| {
        let route = if path == "index.html" { "/".to_owned() } else { format!("/{path}") };
        router.route(&route, get(async move || file(path, content)))
    })
}

fn file(path: &str, content: &'static [u8]) -> impl IntoResponse + use<> {
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "text/plain; charset=utf-8",
    };
    // An asset's name changes with its content.
    let caching = if path.starts_with("assets/") { "public, max-age=31536000, immutable" } else { "no-cache" };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, caching),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    (headers, content)
}
