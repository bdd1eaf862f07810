//! A package, its source, and an application that edits the records, around the real engine.
//!
//! State, ledger, staging and target are a backend's own. The clock, the queue and secrets are in memory, so that a
//! scenario moves time itself and ends when the queue is empty.

mod application;
mod spy;

use std::sync::Arc;
use std::time::Duration;

use inlet_aws::Aws;
use inlet_engine::{Budgets, Engine, Item, Origin, Relink, RunOptions, RunSummary, Take, Trigger};
use inlet_package::PackageFiles;
use inlet_plan::{Plan, TargetKind};
use inlet_ports::{Clock, Ports, RunId, SystemClock, Targets};
use tempfile::TempDir;

use crate::emulator::Emulator;
use crate::memory::{Memory, MemoryHost, MemorySource};
use crate::postgres::Database;
use crate::source::TestSource;
pub use spy::Spy;

pub struct World {
    pub engine: Engine,
    pub source: TestSource,
    pub host: Arc<MemoryHost>,
    pub spy: Arc<Spy>,
    /// What the next package that is pushed has as `manifest.yaml`.
    pub manifest: Option<String>,
    /// Of the package that was last pushed.
    plan: Option<(u32, Arc<Plan>)>,
    /// The application's way to the records, past the spy.
    targets: Arc<dyn Targets>,
    /// Where a local backend keeps its files.
    pub folder: Option<TempDir>,
    /// The `target` that each pushed package gets.
    target: Option<String>,
    _heartbeat: Option<inlet_postgres_host::Heartbeat>,
}

impl World {
    pub async fn memory() -> Self {
        Self::over(Memory::new().ports(), None).await
    }

    pub async fn local() -> Self {
        let folder = TempDir::new().unwrap();
        Self::over(inlet_local::open(folder.path(), None).unwrap().ports, Some(folder)).await
    }

    pub async fn aws() -> Self {
        let resources = Emulator::shared().resources().await;
        Self::over(Aws::new(&Emulator::shared().config(), &resources).ports, None).await
    }

    pub async fn postgres() -> Self {
        Self::writing_to(format!("{{ type: postgres, url: '{}' }}", Database::with("").await.url())).await
    }

    /// In memory, but for the state, the ledger and staging.
    pub async fn postgres_state() -> Self {
        let database = Database::with("").await;
        let (ports, heartbeat) =
            inlet_postgres_host::open(&database.for_state(database.url(), 600), Memory::new().ports()).await.unwrap();
        Self { _heartbeat: Some(heartbeat), ..Self::over(ports, None).await }
    }

    pub async fn json_server() -> Self {
        Self::writing_to(format!("{{ type: http, baseUrl: '{}' }}", crate::collections::fresh_url())).await
    }

    /// In memory, but for the records.
    pub async fn writing_to(target: String) -> Self {
        let ports = inlet_adapters::complete(Ports { clock: Arc::new(SystemClock), ..Memory::new().ports() });
        Self::over(ports, None).await.with_target(target)
    }

    pub async fn over(backend: Ports, folder: Option<TempDir>) -> Self {
        let memory = Memory::new();
        let spy = Arc::new(Spy::new(memory.host.clone()));
        let Ports { state, ledger, staging, targets, .. } = backend;
        let ports = spy.watch(Ports { state, ledger, staging, targets: targets.clone(), ..memory.ports() });
        Self {
            engine: Engine::new(ports, small_budgets()),
            source: TestSource::start().await,
            host: memory.host,
            spy,
            manifest: None,
            plan: None,
            targets,
            folder,
            target: None,
            _heartbeat: None,
        }
    }

    #[must_use]
    pub fn with_budgets(self, budgets: Budgets) -> Self {
        Self { engine: Engine::new(self.engine.ports().clone(), budgets), ..self }
    }

    /// Has every connector read from a change feed in memory, in place of [`Self::source`].
    pub fn use_change_feed(&mut self) -> MemorySource {
        let feed = MemorySource::default();
        self.engine =
            Engine::new(Ports { sources: Arc::new(feed.clone()), ..self.engine.ports().clone() }, small_budgets());
        feed
    }

    pub fn lose_ledger(&mut self) {
        let ports = Ports { ledger: Memory::new().store, ..self.engine.ports().clone() };
        self.engine = Engine::new(ports, small_budgets());
    }

    /// With the saved versions, so the package has to be pushed again.
    pub fn lose_state(&mut self) {
        let Ports { state, ledger, staging, .. } = Memory::new().ports();
        self.engine = Engine::new(Ports { state, ledger, staging, ..self.engine.ports().clone() }, small_budgets());
        self.plan = None;
    }

    /// Gives each package that is pushed this `target`.
    #[must_use]
    pub fn with_target(self, target: String) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Saves a package in which `SOURCE` stands for the source's address.
    pub async fn push(&mut self, package: &str) {
        self.try_push(package).await.unwrap();
    }

    pub async fn try_push(&mut self, package: &str) -> inlet_value::Result<()> {
        let target = self.target.as_ref().map_or_else(String::new, |target| format!("\ntarget: {target}\n"));
        let text = package.replace("SOURCE", self.source.url()) + &target;
        let manifest = |text: &String| ("manifest.yaml".to_owned(), text.replace("SOURCE", self.source.url()));
        let sources =
            PackageFiles { name: "inlet.yaml".to_owned(), text, catalog: self.manifest.iter().map(manifest).collect() };
        let plan = sources.check().unwrap_or_else(|mistakes| panic!("{mistakes}"));
        let base = self.plan.as_ref().map(|(version, _)| *version);
        let version = self.engine.save(&plan, &sources, Origin::File, base).await?.unwrap();
        self.plan = Some((version, self.engine.plan(&plan.key, version).await.unwrap()));
        Ok(())
    }

    /// Takes up a package that the backend has already.
    pub async fn adopt(&mut self, package: &str) {
        self.plan = Some(self.engine.newest_plan(package).await.unwrap());
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan.as_ref().expect("a package was pushed").1
    }

    pub fn writes_over_http(&self) -> bool {
        matches!(self.plan().target, Some(TargetKind::Http(_)))
    }

    pub fn key(&self) -> &str {
        &self.plan().key
    }

    pub fn pass_minutes(&self, minutes: u64) {
        self.host.advance(Duration::from_secs(minutes * 60));
    }

    /// Runs the first importer.
    pub async fn run(&self) -> RunSummary {
        self.run_with(RunOptions::default()).await
    }

    pub async fn run_full(&self) -> RunSummary {
        self.run_with(RunOptions { full: true, ..RunOptions::default() }).await
    }

    pub async fn run_with(&self, options: RunOptions) -> RunSummary {
        self.run_importer(&self.plan().importers[0].key, options).await
    }

    pub async fn run_importer(&self, importer: &str, options: RunOptions) -> RunSummary {
        self.finish(&self.engine.request(self.key(), importer, options, Trigger::Manual).await.unwrap()).await
    }

    /// Relinks all mappings of the first importer.
    pub async fn relink(&self, take: Option<Take>) -> RunSummary {
        self.run_with(RunOptions { relink: Some(Relink { mapping: None, take }), ..RunOptions::default() }).await
    }

    /// Asks for a run, and takes none of its steps.
    pub async fn request(&self, importer: &str) -> RunId {
        self.engine.request(self.key(), importer, RunOptions::default(), Trigger::Manual).await.unwrap()
    }

    pub async fn undo(&self, run: &RunSummary) -> RunSummary {
        self.finish(&self.engine.undo(self.key(), &run.run, false).await.unwrap()).await
    }

    /// Decides an item or a group, and gives the run that applies that.
    pub async fn resolve(&self, id: &str, take: Take) -> RunSummary {
        self.finish(&self.engine.resolve(self.plan(), &[id.to_owned()], take).await.unwrap()[0]).await
    }

    /// Takes steps until the queue is empty, and gives the run as it is then.
    pub async fn finish(&self, run: &RunId) -> RunSummary {
        while self.step().await {}
        self.engine.run(self.key(), run).await.unwrap()
    }

    /// Hands the next message to the engine, and tells whether there was one.
    pub async fn step(&self) -> bool {
        let Some(message) = self.host.next_message() else { return false };
        self.engine.handle(message, self.host.now() + Duration::from_secs(900)).await.unwrap();
        true
    }

    /// One per row or record, in the order of mapping, key and cause.
    pub async fn items(&self) -> Vec<Item> {
        let (mut items, mut cursor) = (Vec::new(), self.engine.items(self.plan(), None));
        while let Some(page) = cursor.next().await.unwrap() {
            items.extend(page);
        }
        items.sort_by_cached_key(|item| (item.mapping.clone(), item.key.len(), item.key.clone(), item.cause.clone()));
        items
    }

    /// Each item as `key: cause`.
    pub async fn causes(&self) -> Vec<String> {
        self.items().await.iter().map(|item| format!("{}: {}", item.key, item.cause)).collect()
    }
}

/// Small enough that a few dozen rows take several chunks, ranges and batches.
fn small_budgets() -> Budgets {
    Budgets { chunk_bytes: 2000, range_bytes: 3000, batch_keys: 8, ..Budgets::local() }
}

/// A run's status and those of its counts that aren't zero, such as `succeeded: read 3, created 3`.
pub fn outcome(run: &RunSummary) -> String {
    let summary = serde_json::json!(run);
    let counts = summary["counts"].as_object().unwrap().iter().filter(|(_, count)| **count != 0);
    let counts: Vec<_> = counts.map(|(name, count)| format!("{name} {count}")).collect();
    let error = run.error.as_ref().filter(|_| counts.is_empty());
    format!("{}: {}", summary["status"].as_str().unwrap(), error.cloned().unwrap_or_else(|| counts.join(", ")))
}
