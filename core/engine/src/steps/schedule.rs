//! The scheduler: starts importers that are due, and revives runs that have stopped making progress.

use std::sync::Arc;

use chrono::TimeDelta;
use inlet_plan::{Plan, split_partition};
use inlet_value::{Fault, Result};

use crate::Engine;
use crate::run::{Run, RunOptions, Stage, Trigger};
use crate::storage::store::{Store, Stored};
use crate::storage::{ImporterState, Installation};

/// How often a stalled run's messages are sent again before it fails.
const MAX_REVIVALS: u32 = 6;

/// How long a round starts the runs of connections, and then sends their alerts. The next round goes on with the rest.
const ROUND: TimeDelta = TimeDelta::seconds(25);
const ALERTING: TimeDelta = TimeDelta::seconds(5);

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
        let (mut alerting, until) = (Vec::new(), self.now() + ROUND);
        for Stored { name: package, value: installation, .. } in &installations {
            note(package, self.revive(package).await);
            let started = self.start_due(package, installation).await;
            alerting.extend(started.iter().flatten().map(|plan| (plan.clone(), Vec::new())));
            note(package, started.map(drop));
        }
        for (plan, woken) in alerting.iter_mut().filter(|(plan, _)| plan.has_connections()) {
            note(&plan.key, self.see_to_connections(&plan.key, until, woken).await);
        }
        // A slow receiver must not delay any run.
        let until = self.now() + ALERTING;
        for (plan, woken) in alerting.iter().filter(|(plan, _)| !plan.alerts.is_empty()) {
            note(&plan.key, self.send_alerts(plan).await);
            note(&plan.key, self.send_alerts_of_connections(&plan.key, woken, until).await);
        }
        result
    }

    /// Switches automatic sync on or off, for one importer or for all. A connection's own switch can only hold it back.
    pub async fn set_sync(&self, partition: &str, importer: Option<&str>, is_on: bool) -> Result<()> {
        let (store, (_, plan)) = (self.store(partition), self.newest_plan(partition).await?);
        let importers = match importer {
            Some(importer) => vec![plan.importer_named(importer)?],
            None => plan.importers.iter().filter(|it| plan.connection.is_none() || it.is_per_connection()).collect(),
        };
        for chosen in importers {
            if plan.connection.is_some() && !chosen.is_per_connection() {
                return Err(Fault::usage(format!("importer `{}` has no connections", chosen.key)));
            }
            let switch = |state: &mut ImporterState| {
                state.sync = importer.or(plan.connection.as_deref()).map(|_| is_on);
                state.is_paused_by_undo &= !is_on;
                state.switched_on_at = (is_on && chosen.is_per_connection()).then(|| self.now());
            };
            store.importers().edit(&chosen.key, switch).await?;
        }
        if importer.is_none() && plan.connection.is_none() {
            Store::installations(&*self.ports.state)
                .edit(partition, |installation| installation.is_sync_off = !is_on)
                .await?;
        }
        self.renew_summary(partition).await
    }

    /// Gets a partition's runs going again where their messages or their steps were lost.
    pub async fn revive(&self, partition: &str) -> Result<()> {
        let store = self.store(partition);
        for lease in store.leases().all("").await? {
            let Some(request) = lease.value.line.first() else { continue };
            match store.runs().get(request.id.as_str()).await? {
                Some(run) if run.stage != Stage::Ended => self.revive_run(partition, run).await?,
                _ => self.pass_lease(partition, &lease.name).await?,
            }
        }
        Ok(())
    }

    async fn revive_run(&self, partition: &str, mut run: Run) -> Result<()> {
        let (now, workers) = (self.now(), &*self.ports.workers);
        let tasks = self.present_tasks(partition, &run).await?;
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
        if is_orphaned && self.store(partition).runs().update(run.id().as_str(), adopt).await?.is_none() {
            return Ok(());
        }
        let is_unanswered = is_stalled
            && progressed_at < Some(run.touched_at)
            && !self.ports.queue.has_backlog(run.message(partition, None, 0).lane).await?;
        run.revivals = if is_unanswered { run.revivals + 1 } else { 0 };
        if run.revivals > MAX_REVIVALS && run.halt.is_none() && run.stage != Stage::Finish {
            let error = "the run has stopped making progress, although its steps were queued again and again. Check that the functions are running.";
            return self.halt(partition, run.id(), Some(error.to_owned())).await;
        }
        tracing::info!(package = split_partition(partition).0, run = %run.id(), "run revived");
        let run = self.advance(partition, run.id()).await?.unwrap_or(run);
        self.dispatch(partition, &run, 0).await
    }

    /// Returns the plan, unless nothing has ever run or been connected.
    async fn start_due(&self, package: &str, installation: &Installation) -> Result<Option<Arc<Plan>>> {
        let states = self.store(package).importers().all("").await?;
        if states.is_empty() && self.store(package).connections().page(None, 1).await?.is_empty() {
            return Ok(None);
        }
        let (_, plan) = self.newest_plan(package).await?;
        for importer in plan.own_importers() {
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
