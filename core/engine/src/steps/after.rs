//! `after`: tells one of the package's services how a run went.

use inlet_plan::Plan;
use inlet_ports::{Callback, Sent};
use inlet_value::{Fault, Instant, Result};

use crate::Engine;
use crate::run::Run;

impl Engine {
    /// Returns a notice if the call fails. The run's work is done by then, so the failure doesn't fail the run.
    pub(crate) async fn call_after(
        &self,
        plan: &Plan,
        run: &Run,
        summary: &serde_json::Value,
        deadline: Instant,
    ) -> Option<String> {
        let after = plan.importer(&run.request.importer)?.after.as_ref()?;
        let (path, json) = (&after.operation, summary.to_string());
        let callback = Callback { service: &after.service, path, idempotency_key: run.id().as_str(), json };
        let fault = self.post(callback, deadline).await.err()?;
        Some(format!("`after` did not reach {}: {fault}", after.service.key))
    }

    pub(crate) async fn post(&self, callback: Callback<'_>, deadline: Instant) -> Result<()> {
        let call = self.ports.callbacks.post(&self.ports, callback, deadline);
        let allowed = (deadline - self.now()).to_std().unwrap_or_default().max(self.budgets.margin / 4);
        match tokio::time::timeout(allowed, call).await {
            Ok(Ok(Sent::Answered(()))) => Ok(()),
            Ok(Ok(Sent::Later(_))) | Err(_) => Err(Fault::transient("it did not take the call in time")),
            Ok(Err(fault)) => Err(fault),
        }
    }
}
