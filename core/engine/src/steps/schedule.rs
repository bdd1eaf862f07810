//! The scheduler: starts importers that are due, and revives runs that have stopped making progress.

use std::sync::Arc;

use inlet_plan::Plan;
use inlet_value::Result;

use crate::Engine;
use crate::run::{Run, RunOptions, Stage, Trigger};
use crate::storage::store::{Store, Stored};
use crate::storage::{ImporterState, Installation};

/// How often a stalled run's messages are sent again before it fails.
const MAX_REVIVALS: u32 = 6;

impl Engine {
    /// To be called about once a minute. A fault in one package doesn't hold up the others.
    pub async fn tick(&self) -> Result<()> {
        let mut result = Ok(());
        let mut installations = Store::installations(&*self.ports.state).all("").await?;
        installations.retain(|installation| !installation.value.is_being_imported);
        let mut note = |package: &str, outcome: Result<()>| {
            if let Err(fault) = outcome {
                tracing::error!(package, %fault, "the scheduler can't see to this package");
                result = Err(fault);
            }
        };
        let mut alerting = Vec::new();
        for Stored { name: package, value: installation, .. } in &installations {
            note(package, self.revive(package).await);
            let plan = self.start_due(package, installation).await;
            alerting.extend(plan.iter().flatten().filter(|plan| !plan.alerts.is_empty()).map(|_| package));
            note(package, plan.map(drop));
        }
        // A slow receiver must not delay any run.
        for package in alerting {
            note(package, self.send_alerts(package).await);
        }
        result
    }

    /// Switches automatic sync on or off, for one importer or for all.
    pub async fn set_sync(&self, package: &str, importer: Option<&str>, is_on: bool) -> Result<()> {
        let (store, (_, plan)) = (self.store(package), self.newest_plan(package).await?);
        let importers = match importer {
            Some(importer) => vec![plan.importer_named(importer)?],
            None => plan.importers.iter().collect(),
        };
        for key in importers.into_iter().map(|importer| &importer.key) {
            let switch = |state: &mut ImporterState| {
                state.sync = importer.map(|_| is_on);
                state.is_paused_by_undo &= !is_on;
            };
            store.importers().edit(key, switch).await?;
        }
        if importer.is_none() {
            Store::installations(&*self.ports.state)
                .edit(package, |installation| installation.is_sync_off = !is_on)
                .await?;
        }
        Ok(())
    }

    /// Gets a package's runs going again where their messages or their steps were lost.
    pub async fn revive(&self, package: &str) -> Result<()> {
        let store = self.store(package);
        for lease in store.leases().all("").await? {
            let Some(request) = lease.value.line.first() else { continue };
            match store.runs().get(request.id.as_str()).await? {
                Some(run) if run.stage != Stage::Ended => self.revive_run(package, run).await?,
                _ => self.pass_lease(package, &lease.name).await?,
            }
        }
        Ok(())
    }

    async fn revive_run(&self, package: &str, mut run: Run) -> Result<()> {
        let (now, workers) = (self.now(), &*self.ports.workers);
        let tasks = self.store(package).tasks(run.id()).all(&run.task_prefix()).await?;
        let tasks: Vec<_> = tasks.into_iter().map(|task| task.value).collect();
        let progressed_at = tasks.iter().map(|task| task.not_before.unwrap_or(task.touched_at)).max();
        let is_at_work = tasks.iter().any(|task| task.is_claimed(now, workers));
        let is_stalled =
            !is_at_work && progressed_at.unwrap_or_default().max(run.touched_at) + self.budgets.stall < now;
        let has_lost_a_step = tasks
            .iter()
            .filter_map(|task| task.claim.as_ref())
            .any(|claim| (run.touched_at..now).contains(&claim.until));
        let is_orphaned = workers.is_gone(&run.driver);
        if !(is_stalled || has_lost_a_step || is_orphaned) {
            return Ok(());
        }
        // Several processes may notice at once, and only one is to take the run over.
        let adopt = |stored: &mut Run| std::mem::replace(&mut stored.driver, workers.me()) == run.driver;
        if is_orphaned && self.store(package).runs().update(run.id().as_str(), adopt).await?.is_none() {
            return Ok(());
        }
        run.revivals = if is_stalled && progressed_at < Some(run.touched_at) { run.revivals + 1 } else { 0 };
        if run.revivals > MAX_REVIVALS && run.halt.is_none() && run.stage != Stage::Finish {
            let error = "the run has stopped making progress, although its steps were queued again and again. Check that the functions are running.";
            return self.halt(package, run.id(), Some(error.to_owned())).await;
        }
        tracing::info!(package, run = %run.id(), "run revived");
        let run = self.advance(package, run.id()).await?.unwrap_or(run);
        self.dispatch(package, &run, 0).await
    }

    /// Returns the plan, unless nothing has ever run.
    async fn start_due(&self, package: &str, installation: &Installation) -> Result<Option<Arc<Plan>>> {
        let states = self.store(package).importers().all("").await?;
        if states.is_empty() {
            return Ok(None);
        }
        let (_, plan) = self.newest_plan(package).await?;
        for importer in &plan.importers {
            let state = states.iter().find(|state| state.name == importer.key);
            if state
                .and_then(|state| state.value.next_run(importer, installation))
                .is_some_and(|next| next <= self.now())
            {
                self.queue_up(
                    package,
                    self.lease_of(&plan, importer),
                    &importer.key,
                    &RunOptions::default(),
                    Trigger::Schedule,
                )
                .await?;
            }
        }
        Ok(Some(plan))
    }
}
