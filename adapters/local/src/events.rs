use async_trait::async_trait;
use inlet_core::fault::Result;
use inlet_core::ports::{Events, RunEnded};

pub struct LoggedEvents;

#[async_trait]
impl Events for LoggedEvents {
    async fn run_ended(&self, event: &RunEnded) -> Result<()> {
        tracing::info!(package = event.package, summary = %event.summary, "run ended");
        Ok(())
    }
}
