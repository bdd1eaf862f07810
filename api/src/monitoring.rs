//! `/healthz` and `/metrics`. Both come from the state, so every process of an installation gives the same metrics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use inlet_engine::{Counts, Engine, ImporterStatus, MappingStatus, OpenCounts};
use inlet_value::Instant;
use prometheus::{GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};

use crate::Token;

const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

/// Each of `tokens` opens `/metrics`.
pub fn monitoring(engine: Engine, tokens: Vec<Token>) -> Router {
    let (checked, tokens) = (engine.clone(), Arc::<[Token]>::from(tokens));
    Router::new()
        .route("/healthz", get(async move || health(&checked).await))
        .route("/metrics", get(async move |headers: HeaderMap| metrics(&engine, &tokens, &headers).await))
}

/// It says whether this process can work, not whether the imports go well. Anyone may ask, so it names no cause.
async fn health(engine: &Engine) -> (StatusCode, &'static str) {
    match tokio::time::timeout(HEALTH_TIMEOUT, engine.packages()).await {
        _ if engine.is_winding_down() => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        Ok(Ok(_)) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the state can't be read\n"),
    }
}

async fn metrics(engine: &Engine, tokens: &[Token], headers: &HeaderMap) -> Response {
    if !tokens.iter().any(|token| token.is_sent_in(headers)) {
        let advice = "send INLET_METRICS_TOKEN or the API's token as `Authorization: Bearer TOKEN`\n";
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response();
    }
    match gather(engine).await {
        Ok(text) => ([(header::CONTENT_TYPE, TEXT_FORMAT)], text).into_response(),
        Err(error) => {
            tracing::error!(%error, "the metrics can't be gathered");
            (StatusCode::SERVICE_UNAVAILABLE, "the metrics can't be gathered; the log says why\n").into_response()
        }
    }
}

async fn gather(engine: &Engine) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let mut gauges = Gauges::default();
    for package in engine.packages().await? {
        for status in engine.status(&engine.newest_plan(&package).await?.1).await? {
            gauges.add_importer(&package, &status)?;
        }
    }
    Ok(TextEncoder::new().encode_to_string(&gauges.registry.gather())?)
}

#[derive(Default)]
struct Gauges {
    registry: Registry,
    by_name: BTreeMap<&'static str, GaugeVec>,
}

impl Gauges {
    fn add_importer(&mut self, package: &str, status: &ImporterStatus) -> prometheus::Result<()> {
        let seconds = |instant: Option<Instant>| instant.map(|instant| instant.timestamp() as f64);
        let (own, last) = ([("package", package), ("importer", &status.importer)], status.last_run.as_ref());
        let took = last.and_then(|run| Some((run.ended_at? - run.started_at?).as_seconds_f64()));
        for (name, help, value) in [
            ("health", "0 for green, 1 for amber and 2 for red.", Some(f64::from(status.health as u8))),
            ("running", "1 while a run is under way or waits.", Some(f64::from(status.active_run.is_some()))),
            ("last_success_timestamp_seconds", "When the last import finished.", seconds(status.last_success)),
            ("next_run_timestamp_seconds", "When the next automatic run is due.", seconds(status.next_run)),
            ("last_run_duration_seconds", "How long the last run took.", took),
        ] {
            self.set(name, help, &own, value)?;
        }
        if let Some(counts) = status.connections {
            for (health, count) in [("green", counts.green), ("amber", counts.amber), ("red", counts.red)] {
                let labels = [own[0], own[1], ("health", health)];
                self.set("connections", "An importer's connections.", &labels, Some(count as f64))?;
            }
        }
        if let Some(Counts { read, created, updated, unchanged, skipped, deleted, .. }) = last.map(|run| run.counts) {
            let counts = [
                ("read", read),
                ("created", created),
                ("updated", updated),
                ("unchanged", unchanged),
                ("skipped", skipped),
                ("deleted", deleted),
            ];
            for (outcome, count) in counts {
                self.set(
                    "last_run_rows",
                    "The counts of the last run.",
                    &[own[0], own[1], ("outcome", outcome)],
                    Some(count as f64),
                )?;
            }
        }
        for MappingStatus { mapping, records, open, watermark, .. } in &status.mappings {
            let own = [own[0], own[1], ("mapping", mapping)];
            self.set("records", "The records that a mapping has linked.", &own, Some(*records as f64))?;
            self.set("watermark_timestamp_seconds", "Where the next delta begins.", &own, seconds(*watermark))?;
            let OpenCounts { rejected, conflicts, held_deletes, held_clears, .. } = *open;
            for (kind, count) in [("rejected", rejected), ("conflict", conflicts), ("held", held_deletes + held_clears)]
            {
                self.set(
                    "open_items",
                    "What waits for a correction or a decision.",
                    &[own[0], own[1], own[2], ("kind", kind)],
                    Some(count as f64),
                )?;
            }
        }
        Ok(())
    }

    fn set(
        &mut self,
        name: &'static str,
        help: &str,
        labels: &[(&str, &str)],
        value: Option<f64>,
    ) -> prometheus::Result<()> {
        let Some(value) = value else { return Ok(()) };
        let (names, values): (Vec<_>, Vec<_>) = labels.iter().copied().unzip();
        if !self.by_name.contains_key(name) {
            let gauge = GaugeVec::new(Opts::new(name, help).namespace("inlet"), &names)?;
            self.registry.register(Box::new(gauge.clone()))?;
            self.by_name.insert(name, gauge);
        }
        self.by_name[name].get_metric_with_label_values(&values).map(|gauge| gauge.set(value))
    }
}
