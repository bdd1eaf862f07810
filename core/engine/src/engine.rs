//! The engine's handle, and how much work a step takes on.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use inlet_plan::{Confinement, Plan};
use inlet_ports::{Ledger, Ports, RunId, Target};
use inlet_value::{Instant, Result};
use inlet_vault::Vault;

use crate::run::Run;
use crate::storage::store::{Store, Stored};
use crate::storage::{DocumentCache, Version};
use crate::write::dry_run::DryRun;

/// Cheap to clone. It keeps nothing that the state doesn't have, apart from caches.
#[derive(Clone)]
pub struct Engine {
    pub(crate) ports: Ports,
    pub(crate) budgets: Budgets,
    pub(crate) plans: Arc<Mutex<Plans>>,
    pub(crate) versions: Arc<DocumentCache<Version>>,
    runs: Arc<DocumentCache<Run>>,
    pub(crate) console_url: Option<Arc<str>>,
    /// What holds for the addresses that are entered through the API.
    pub(crate) api_confinement: Confinement,
    is_winding_down: Arc<AtomicBool>,
}

/// By package and version, each with the time at which that version was saved.
pub(crate) type Plans = HashMap<(String, u32), (Instant, Arc<Plan>)>;

/// How much a step takes on. None of it changes a run's result.
#[derive(Debug, Clone, Copy)]
pub struct Budgets {
    /// A fetch step commits its rows once they take this much.
    pub chunk_bytes: usize,
    /// A fetch step also commits while it waits for the source. It leaves this long between its first chunks, and
    /// longer between later ones.
    pub commit_interval: Duration,
    /// After this many pages a fetch step hands over to the next step.
    pub pages_per_step: u32,
    /// After this long a write step, or any step of a connection, hands over, so that other runs get their turn.
    pub time_slice: Duration,
    /// Staged bytes per key range.
    pub range_bytes: u64,
    /// How many of a job's ranges are queued or at work.
    pub ranges_at_once: u32,
    /// The most chunks that a range reads from, where there are more ranges than that too. At least 2.
    pub fan_in: u32,
    /// Staged rows per batch of writes.
    pub batch_keys: usize,
    /// A step starts no new batch or page this close to its deadline.
    pub margin: Duration,
    /// How long a message is delayed when another step has its task, and after the first transient fault.
    pub pause: Duration,
    /// How many transient faults in a row are retried before the run fails.
    pub max_retries: u32,
    /// The longest chain of messages. It stands in for Lambda's own loop detection, which has to be off.
    pub max_hops: u32,
    /// A run without progress for this long has its messages sent again.
    pub stall: Duration,
}

impl Budgets {
    pub fn local() -> Self {
        Self {
            chunk_bytes: 8 << 20,
            commit_interval: Duration::from_millis(50),
            pages_per_step: u32::MAX,
            time_slice: Duration::from_secs(3),
            range_bytes: 2 << 20,
            ranges_at_once: 64,
            fan_in: 1024,
            batch_keys: 2000,
            margin: Duration::from_secs(60),
            pause: Duration::from_millis(250),
            max_retries: 3,
            max_hops: 100_000,
            stall: Duration::from_secs(300),
        }
    }

    pub fn functions() -> Self {
        Self {
            chunk_bytes: 32 << 20,
            commit_interval: Duration::from_secs(5),
            time_slice: Duration::from_secs(30),
            range_bytes: 12 << 20,
            ranges_at_once: 8,
            fan_in: 128,
            batch_keys: 1000,
            margin: Duration::from_secs(30),
            pause: Duration::from_secs(2),
            max_retries: 8,
            max_hops: 20_000,
            ..Self::local()
        }
    }
}

impl Engine {
    pub fn new(ports: Ports, budgets: Budgets) -> Self {
        Self {
            ports,
            budgets,
            plans: Arc::default(),
            versions: Arc::default(),
            runs: Arc::default(),
            console_url: None,
            api_confinement: Confinement::Public,
            is_winding_down: Arc::default(),
        }
    }

    /// Where people reach the console, for the links in alerts and those of logins.
    #[must_use]
    pub fn with_console_url(self, url: Option<&str>) -> Self {
        Self { console_url: url.map(|url| url.trim_end_matches('/').into()), ..self }
    }

    /// For an API that only this machine can call. What is entered through it may then name any host.
    #[must_use]
    pub fn with_local_api(self) -> Self {
        Self { api_confinement: Confinement::Network, ..self }
    }

    /// Has each step hand its task over after the page or batch that it is working on.
    pub fn wind_down(&self) {
        self.is_winding_down.store(true, Ordering::Relaxed);
    }

    pub fn is_winding_down(&self) -> bool {
        self.is_winding_down.load(Ordering::Relaxed)
    }

    pub fn ports(&self) -> &Ports {
        &self.ports
    }

    pub(crate) fn store(&self, partition: &str) -> Store<'_> {
        Store { state: &*self.ports.state, partition: partition.into() }
    }

    pub(crate) async fn current_run(&self, partition: &str, id: &RunId) -> Result<Option<Arc<Stored<Run>>>> {
        self.runs.get(&self.store(partition).runs(), id.as_str()).await
    }

    pub fn vault(&self) -> Vault<'_> {
        Vault::new(&*self.ports.state, &*self.ports.secrets)
    }

    pub(crate) fn now(&self) -> Instant {
        self.ports.clock.now()
    }

    /// The ledger and the target that a run works on. In a dry run, both only pretend to accept writes.
    pub(crate) fn ledger_and_target(&self, plan: &Plan, run: &Run) -> Result<(Arc<dyn Ledger>, Arc<dyn Target>)> {
        let (ledger, target) = (self.ports.ledger.clone(), self.ports.targets.open(plan)?);
        if !run.options().dry_run {
            return Ok((ledger, target));
        }
        let dry_run = Arc::new(DryRun { scratch: ledger.clone(), ledger, target, name: dry_run_name(run) });
        Ok((dry_run.clone(), dry_run))
    }
}

pub(crate) fn dry_run_name(run: &Run) -> String {
    format!("dry-run.{}", run.id())
}
