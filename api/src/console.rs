//! Serves the console's files, which are embedded in the program. They hold no data, and so need no token.

use std::io::Read;
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::routing::get;
use flate2::Compression;
use flate2::bufread::GzEncoder;
use rust_embed::Embed;

/// The output of `build.rs`.
#[derive(Embed)]
#[folder = "../console/dist"]
#[allow_missing = true]
struct ConsoleFiles;

/// Allows nothing from or to another host. Inline styles are allowed because the editor and the graph set their own.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn console() -> Router {
    if let Some(reason) = why_console_is_missing() {
        return Router::new().route("/", get(async move || (StatusCode::NOT_FOUND, reason)));
    }
    // The build script's stamp is no part of the console.
    ConsoleFiles::iter().filter(|path| path != ".stamp").fold(Router::new(), |router, path| {
        let route = if path == "index.html" { "/".to_owned() } else { format!("/{path}") };
        let prepared = Arc::new(OnceLock::new());
        router.route(
            &route,
            get(async move || prepared.get_or_init(|| prepare(&path)).clone().ok_or(StatusCode::NOT_FOUND)),
        )
    })
}

/// Says why this build has no console, and what to do about it.
pub fn why_console_is_missing() -> Option<String> {
    let reason = option_env!("INLET_WHY_NO_CONSOLE")?;
    Some(format!(
        "This build has no console, because {reason}. Install Node.js 20.19 or later with npm, and build Inlet afresh."
    ))
}

/// Text is sent compressed to every caller, or a stranger could ask for three times the traffic. All browsers take gzip.
fn prepare(path: &str) -> Option<(HeaderMap, Bytes)> {
    let file = ConsoleFiles::get(path)?;
    let (kind, mut headers) = (file.metadata.mimetype(), HeaderMap::new());
    let is_text = kind.starts_with("text/");
    let kind = if is_text { format!("{kind}; charset=utf-8") } else { kind.to_owned() };
    // An asset's name changes with its content.
    let is_asset = path.starts_with("assets/");
    for (name, value) in [
        (header::CONTENT_TYPE, kind.as_str()),
        (header::CACHE_CONTROL, if is_asset { "public, max-age=31536000, immutable" } else { "no-cache" }),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ] {
        headers.insert(name, value.parse().ok()?);
    }
    if !(is_text && is_asset) {
        return Some((headers, file.data.into_owned().into()));
    }
    let mut compressed = Vec::new();
    GzEncoder::new(&*file.data, Compression::default()).read_to_end(&mut compressed).ok()?;
    headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    Some((headers, compressed.into()))
}
