//! CloudWatch metrics in the embedded format: a line in a function's log, which needs no request.

use std::sync::Arc;

use async_trait::async_trait;
use inlet_ports::{Events, RunEnded};
use inlet_value::Result;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Metrics {
    pub(crate) stack: String,
}

impl Metrics {
    pub fn count(&self, metric: &str) {
        self.print(json!({}), &[(metric, 1)]);
    }

    /// The stack is the only dimension, since each further value would be billed as a metric of its own.
    /// `line` holds properties, by which the log can be searched.
    fn print(&self, mut line: Value, metrics: &[(&str, u64)]) {
        let definitions: Vec<_> = metrics.iter().map(|(name, _)| json!({ "Name": name, "Unit": "Count" })).collect();
        line["_aws"] = json!({
            "Timestamp": chrono::Utc::now().timestamp_millis(),
            "CloudWatchMetrics": [{ "Namespace": "Inlet", "Dimensions": [["Stack"]], "Metrics": definitions }],
        });
        line["Stack"] = self.stack.as_str().into();
        for (name, value) in metrics {
            line[name] = (*value).into();
        }
        println!("{line}");
    }
}

pub struct MeasuredEvents {
    pub metrics: Metrics,
    pub inner: Arc<dyn Events>,
}

#[async_trait]
impl Events for MeasuredEvents {
    async fn run_ended(&self, event: &RunEnded) -> Result<()> {
        let summary = &event.summary;
        let ended_as = |status: &str| u64::from(summary["status"] == status);
        let count = |name: &str| summary["counts"][name].as_u64().unwrap_or(0);
        let metrics = [
            ("RunsEnded", 1),
            ("RunsFailed", ended_as("failed")),
            ("RunsPartial", ended_as("partial")),
            ("RowsRead", count("read")),
            ("RowsFailed", count("failed")),
            ("RecordsWritten", count("created") + count("updated") + count("deleted")),
        ];
        self.metrics.print(json!({ "message": "run summary", "package": event.package, "summary": summary }), &metrics);
        self.inner.run_ended(event).await
    }
}
