//! The setup and the logging that all functions share.

use std::env;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use inlet_aws::{Aws, ManagedSecrets, Metrics, Tuning, Upkeep};
use inlet_dynamodb::Meter;
use inlet_engine::{Budgets, Engine};
use inlet_value::{Fault, Result};
use tracing::Instrument;
use tracing_subscriber::EnvFilter;

/// How long the secrets that strangers can make a function read are cached, and so how long a replaced one still works.
/// Reading them for each call would let anyone run up the bill.
pub const SECRET_LIFE: Duration = Duration::from_secs(60);

pub struct FunctionHost {
    pub role: String,
    pub engine: Engine,
    pub metrics: Metrics,
    pub secrets: Arc<ManagedSecrets>,
    pub upkeep: Upkeep,
    meter: Meter,
}

impl FunctionHost {
    pub async fn from_environment() -> Result<Self> {
        let mut budgets = budgets(&env::var("INLET_BUDGETS").unwrap_or_default())?;
        if let Some(seconds) = number_in("INLET_STEP_SECONDS") {
            // The usual margin would leave a short step no time to work.
            budgets.margin = budgets.margin.min(Duration::from_secs(seconds) / 3);
        }
        if let Some(steps) = number_in("INLET_WRITE_CONCURRENCY") {
            budgets.ranges_at_once = steps;
        }
        let role = env::var("_HANDLER").unwrap_or_default();
        let memory = number_in("AWS_LAMBDA_FUNCTION_MEMORY_SIZE");
        if let Some(megabytes) = memory.filter(|_| matches!(role.as_str(), "fetch" | "write")) {
            inlet_value::memory::limit_to(megabytes, "the stack's StepMemory");
        }
        // A function whose caller waits must have time to try a request to AWS again.
        let tuning = match role.as_str() {
            "webhook" => Tuning { attempt: Duration::from_secs(5), secret_life: SECRET_LIFE },
            "api" | "scheduler" => Tuning { attempt: Duration::from_secs(10), ..Tuning::PATIENT },
            _ => Tuning::PATIENT,
        };
        let (Aws { ports, meter, secrets, upkeep }, metrics) = Aws::from_environment(tuning).await?;
        Ok(Self {
            role,
            upkeep,
            engine: Engine::new(inlet_adapters::complete(ports), budgets)
                .with_console_url(env::var("INLET_PUBLIC_URL").ok().as_deref()),
            metrics,
            secrets,
            meter,
        })
    }

    /// Runs one invocation, and logs its resource use.
    pub async fn invocation<T>(&self, work: impl Future<Output = T>) -> T {
        let metered = async {
            let output = work.await;
            inlet_adapters::finish_refreshes().await;
            let usage = serde_json::json!(self.meter.take());
            tracing::info!(%usage, peak_memory_kb = peak_memory_kb(), "invocation ended");
            output
        };
        metered.instrument(tracing::error_span!("function", role = self.role)).await
    }
}

/// Libraries log only warnings and errors, since at lower levels they log requests with their credentials.
pub fn log_as_json() {
    let level = env::var("INLET_LOG_LEVEL").unwrap_or_else(|_| "info".into());
    let filter = EnvFilter::new(format!("warn,lambda_runtime=info,inlet={level}"));
    tracing_subscriber::fmt().json().flatten_event(true).with_span_list(true).with_env_filter(filter).init();
}

fn number_in<T: FromStr>(variable: &str) -> Option<T> {
    env::var(variable).ok()?.parse().ok()
}

fn peak_memory_kb() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}

/// `overrides` is the template's Budgets parameter, such as `pagesPerStep:50 batchKeys:500`.
fn budgets(overrides: &str) -> Result<Budgets> {
    let mut budgets = Budgets::functions();
    for entry in overrides.split([' ', ',']).filter(|entry| !entry.is_empty()) {
        let unreadable = || {
            Fault::usage(format!("the stack's Budgets parameter has `{entry}`"))
                .remedy("Give chunkBytes, rangeBytes, batchKeys or pagesPerStep, a colon, and a number above zero.")
        };
        let (name, amount) = entry.split_once(':').ok_or_else(unreadable)?;
        let amount = amount.parse::<std::num::NonZeroU32>().map_err(|_| unreadable())?.get();
        match name {
            "chunkBytes" => budgets.chunk_bytes = amount as usize,
            "rangeBytes" => budgets.range_bytes = amount.into(),
            "batchKeys" => budgets.batch_keys = amount as usize,
            "pagesPerStep" => budgets.pages_per_step = amount,
            _ => return Err(unreadable()),
        }
    }
    Ok(budgets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_change_only_the_budgets_that_they_name() {
        let changed = budgets("pagesPerStep:2, batchKeys:30").unwrap();
        assert_eq!((changed.pages_per_step, changed.batch_keys), (2, 30));
        assert_eq!(changed.chunk_bytes, Budgets::functions().chunk_bytes);
    }

    #[test]
    fn a_mistaken_override_is_named() {
        for entry in ["pages:2", "batchKeys", "batchKeys:0", "batchKeys:many"] {
            assert!(budgets(entry).err().unwrap().to_string().contains(entry));
        }
    }
}
