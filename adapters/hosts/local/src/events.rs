use async_trait::async_trait;
use inlet_ports::{Events, RunEnded};
use inlet_value::Result;

pub struct LoggedEvents;

#[async_trait]
impl Events for LoggedEvents {
    async fn run_ended(&self, event: &RunEnded) -> Result<()> {
        // The engine logs "run ended" itself, on every host.
        tracing::info!(package = event.package, summary = %event.summary, "run summary");
        Ok(())
    }
}
