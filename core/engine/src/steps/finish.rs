//! The finish step: moves watermarks, notifies listeners, and lets the next run start. All of it is safe to repeat.

use std::time::Duration;

use inlet_plan::{Plan, split_partition};
use inlet_ports::RunEnded;
use inlet_value::{FaultKind, Result};

use super::claim::{Claimed, Worked};
use crate::Engine;
use crate::engine::dry_run_name;
use crate::run::{MappingState, Mismatch, Run, RunMapping, Stage};
use crate::storage::{ImporterState, Interruption};
use crate::write::dry_run::DryRun;

impl Engine {
    pub(crate) async fn finish(&self, claimed: &mut Claimed<'_>) -> Result<Worked> {
        let (partition, run) = (claimed.partition, claimed.run);
        let store = self.store(partition);
        // A run must be able to end even if it failed because its package can't be read.
        let plan = match self.plan(partition, run.version).await {
            Err(fault) if fault.kind() == FaultKind::Transient => return Err(fault),
            plan => plan.ok(),
        };
        let mut ended = Run { stage: Stage::Ended, ended_at: Some(run.touched_at), ..run.clone() };
        if run.options().dry_run {
            if let Some(plan) = &plan
                && !self.clear_keyspaces(claimed, DryRun::keyspaces(&dry_run_name(run), plan)).await?
            {
                return claimed.hand_over(Worked::Later(Duration::ZERO)).await;
            }
        } else {
            ended.notices.extend(self.record_result(partition, plan.as_deref(), run).await?);
            let summary = serde_json::json!(ended.summary());
            if let Some(plan) = &plan {
                ended.notices.extend(self.call_after(plan, run, &summary, claimed.soft_deadline()).await);
            }
            self.ports
                .events
                .run_ended(&RunEnded { package: split_partition(partition).0.to_owned(), summary })
                .await?;
        }
        match ended.can_resume() {
            true => self.keep_for_resuming(partition, run).await?,
            false => self.clear_staging(partition, run).await?,
        }
        self.expire_history(partition).await?;
        if let Some(plan) = plan.as_ref().filter(|_| !run.options().dry_run) {
            self.expire_keyspaces(claimed, plan).await?;
        }

        let end = |stored: &mut Run| {
            let is_current = stored.phase == run.phase;
            stored.enter(Stage::Ended, self.now(), self.ports.workers.me());
            (stored.ended_at, stored.notices) = (Some(self.now()), ended.notices.clone());
            if !ended.can_resume() {
                stored.job_queue.close();
            }
            is_current
        };
        store.runs().update(run.id().as_str(), end).await?;
        tracing::info!(status = ?ended.summary().status, "run ended");
        store.tasks(run.id()).delete(&[run.task_name(0)]).await?;
        // The scheduler sends what is left over.
        if plan.is_some_and(|plan| !plan.alerts.is_empty() && !run.options().dry_run)
            && let Err(fault) = async { self.send_alerts(&self.newest_plan(partition).await?.1).await }.await
        {
            tracing::error!(%fault, "alerts can't be sent");
        }
        self.pass_lease(partition, &run.connector).await?;
        Ok(Worked::Done)
    }

    /// Updates the state of the run's mappings and importers. Returns notices about what could only be found at the
    /// end.
    async fn record_result(&self, partition: &str, plan: Option<&Plan>, run: &Run) -> Result<Vec<String>> {
        let (store, mut notices) = (self.store(partition), Vec::new());
        let is_untouched = run.job_queue.jobs.is_empty() && run.halt.is_some();
        match (&run.options().undoes, plan.filter(|_| run.halt.is_none())) {
            _ if is_untouched => {}
            // Even part of an undo leaves records that the next run has to write again.
            (Some(undone), _) => self.rewind(partition, plan, run, undone).await?,
            (None, Some(plan)) => {
                for (mapping, noted) in run.mappings.iter().filter_map(|noted| Some((plan.mapping(&noted.key)?, noted)))
                {
                    let mut after = self.settled_state(partition, noted).await?.after(run, mapping);
                    after.note_followed(run, plan, mapping);
                    self.recount_items(plan, mapping, run, &mut after).await?;
                    after.note_mismatch(&noted.before, run, plan, mapping);
                    let news = after.mismatch.filter(|it| Some(it) != run.preflight.mismatches.get(&mapping.key));
                    notices.extend(news.map(|mismatch| mismatch.describe(&mapping.key) + "."));
                    self.add_recent_writes(partition, run, mapping, &mut after.recent_writes).await?;
                    store.mappings().edit(&mapping.origin, |state| state.clone_from(&after)).await?;
                }
                self.drop_applied_decisions(partition, run).await?;
                self.index_new_tables(plan, run).await;
            }
            (None, None) => {
                for noted in &run.mappings {
                    let counted = self.counted_state(partition, plan, run, noted).await?;
                    store.mappings().edit(noted.origin(), |state| state.take_counts(&counted)).await?;
                }
            }
        }
        for importer in plan.map_or_else(|| [run.request.importer.as_str()].into(), |plan| run.importers(plan)) {
            self.note_in_importer(partition, importer, run).await?;
        }
        Ok(notices)
    }

    async fn note_in_importer(&self, partition: &str, importer: &str, run: &Run) -> Result<()> {
        let store = self.store(partition);
        let is_success = run.halt.is_none() && run.is_import();
        let mut interruption = Interruption::of(run);
        // Format 1 noted only the last run, which this one is about to replace.
        if !is_success && let Some(last) = store.importers().get(importer).await?.and_then(|state| state.last_run) {
            interruption = interruption.max(store.runs().get(last.as_str()).await?.as_ref().and_then(Interruption::of));
        }
        let note = |state: &mut ImporterState| {
            state.interruption = state.interruption.max(interruption).filter(|_| !is_success);
            if run.options().undoes.is_none() {
                state.last_run = Some(run.id().clone());
            }
            if is_success {
                state.last_success = Some(run.touched_at);
            }
        };
        store.importers().edit(importer, note).await?;
        // The first import of any connection starts the clocks of all.
        if let ((package, Some(_)), true) = (split_partition(partition), is_success) {
            let note = |state: &mut ImporterState| state.last_success = state.last_success.or(Some(run.touched_at));
            self.store(package).importers().edit(importer, note).await?;
        }
        Ok(())
    }

    /// The mapping's counts after a halted run or an undo.
    async fn counted_state(
        &self,
        partition: &str,
        plan: Option<&Plan>,
        run: &Run,
        noted: &RunMapping,
    ) -> Result<MappingState> {
        let mut state = self.settled_state(partition, noted).await?;
        state.count(run, &noted.key);
        if let Some((plan, mapping)) = plan.and_then(|plan| Some((plan, plan.continuing(noted.origin())?))) {
            self.recount_items(plan, mapping, run, &mut state).await?;
        }
        Ok(state)
    }

    async fn rewind(
        &self,
        partition: &str,
        plan: Option<&Plan>,
        undo: &Run,
        undone: &inlet_ports::RunId,
    ) -> Result<()> {
        let store = self.store(partition);
        let undone = self.stored_run(partition, undone).await?;
        for (mapping, today) in undone.mappings.iter().zip(&undo.mappings) {
            let was_full = undone.reads.iter().any(|read| read.is_full() && read.mappings.contains(&mapping.key));
            // A composite's stored children aren't rewound, and only a full read shows which of them are gone.
            let needs_full = was_full || mapping.parent.is_some();
            let mut counted = self.counted_state(partition, plan, undo, today).await?;
            // The records that show those children are rewound, so their count is too.
            if mapping.parent.is_some() && undo.halt.is_none() {
                counted.present = Some(mapping.before.present());
            }
            // What the undone relink had corrected differs again, and would look like local edits.
            let has_written =
                undo.job_queue.jobs.iter().any(|job| job.mapping == today.key && job.counts.has_written());
            let mismatch = (has_written && undone.options().relink.is_some()).then_some(Mismatch::RelinkUndone);
            let rewind = |state: &mut MappingState| {
                state.mismatch = state.mismatch.max(mismatch);
                state.take_counts(&counted);
                state.rewind(&mapping.before, needs_full);
            };
            store.mappings().edit(today.origin(), rewind).await?;
        }
        if undo.halt.is_none() {
            let note = |stored: &mut Run| match undo.job_queue.unreverted() {
                0 => stored.undone_by.replace(undo.id().clone()).is_none(),
                _ => !std::mem::replace(&mut stored.is_partly_undone, true),
            };
            store.runs().update(undone.id().as_str(), note).await?;
        }
        Ok(())
    }

    async fn drop_applied_decisions(&self, partition: &str, run: &Run) -> Result<()> {
        if run.decisions.is_empty() {
            return Ok(());
        }
        let decisions = self.store(partition).decisions();
        let has_read = |mapping: &str| run.preflight.about(mapping).lists_everything();
        let applied = decisions.all("").await?.into_iter().filter(|stored| {
            run.decisions.contains(&stored.value) && (!stored.value.needs_read || has_read(&stored.value.mapping))
        });
        decisions.delete(&applied.map(|stored| stored.name).collect::<Vec<_>>()).await
    }

    /// A first load is quicker without its indexes. If making them fails, the next run's plan step does it.
    async fn index_new_tables(&self, plan: &Plan, run: &Run) {
        let index = async {
            let target = self.ports.targets.open(plan)?;
            for entity in plan.entities.iter().filter(|entity| run.preflight.empty.contains(&entity.key)) {
                target.prepare(entity).await?;
            }
            Result::<()>::Ok(())
        };
        if let Err(fault) = index.await {
            tracing::warn!(%fault, "the indexes of new tables are left to the next run");
        }
    }
}
