//! The finish step: moves watermarks, tells whoever listens, and lets the next run start. All of it can be repeated.

use std::time::Duration;

use super::claim::{Claimed, Worked};
use super::{Engine, rehearsal_name};
use crate::fault::{FaultKind, Result};
use crate::plan::Plan;
use crate::ports::RunEnded;
use crate::rehearsal::Rehearsal;
use crate::run::{Run, Stage};

impl Engine {
    pub(super) async fn finish(&self, claimed: &mut Claimed<'_>) -> Result<Worked> {
        let (package, run) = (claimed.package, claimed.run);
        let store = self.store(package);
        // A run must be able to end even if it failed because its package can't be read.
        let plan = match self.plan(package, run.version).await {
            Err(fault) if fault.kind() == FaultKind::Transient => return Err(fault),
            plan => plan.ok(),
        };
        let mut ended = Run { stage: Stage::Ended, ended_at: Some(run.touched_at), ..run.clone() };
        if run.options().dry_run {
            if let Some(plan) = &plan
                && !self.clear_books(claimed, Rehearsal::books(&rehearsal_name(run), plan)).await?
            {
                return claimed.hand_over(Worked::Later(Duration::ZERO)).await;
            }
        } else {
            self.record_result(package, plan.as_deref(), run).await?;
            let summary = serde_json::json!(ended.summary());
            if let Some(plan) = &plan {
                ended.notices.extend(self.call_after(plan, run, &summary, claimed.closing_time()).await);
            }
            self.ports.events.run_ended(&RunEnded { package: package.to_owned(), summary }).await?;
        }
        match ended.can_resume() {
            true => self.keep_for_resuming(package, run).await?,
            false => self.clear_staging(package, run).await?,
        }
        self.expire_history(package).await?;
        if let Some(plan) = plan.as_ref().filter(|_| !run.options().dry_run) {
            self.expire_books(claimed, plan).await?;
        }

        let end = |stored: &mut Run| {
            let is_current = stored.phase == run.phase;
            stored.enter(Stage::Ended, self.now(), self.ports.workers.me());
            (stored.ended_at, stored.notices) = (Some(self.now()), ended.notices.clone());
            if !ended.can_resume() {
                stored.agenda.close();
            }
            is_current
        };
        store.runs().update(run.id().as_str(), end).await?;
        tracing::info!(status = ?ended.summary().status, "run ended");
        store.tasks(run.id()).delete(&[run.task_name(0)]).await?;
        self.pass_lease(package, &run.connector).await?;
        Ok(Worked::Done)
    }

    async fn record_result(&self, package: &str, plan: Option<&Plan>, run: &Run) -> Result<()> {
        let store = self.store(package);
        if let Some(undone) = &run.options().undoes {
            // Even part of an undo leaves records that the next run has to write again.
            return if run.agenda.jobs.is_empty() && run.halt.is_some() {
                Ok(())
            } else {
                self.rewind(package, run, undone).await
            };
        }
        if let Some(plan) = plan.filter(|_| run.halt.is_none()) {
            for (mapping, before) in
                run.mappings.iter().filter_map(|noted| Some((plan.mapping(&noted.key)?, &noted.before)))
            {
                store.mappings().edit(&mapping.key, |state| *state = before.after(run, mapping)).await?;
            }
            self.drop_applied_decisions(package, run).await?;
            self.index_new_tables(plan, run).await;
        }
        let note = |state: &mut super::ImporterState| {
            state.last_run = Some(run.id().clone());
            if run.halt.is_none() && !(run.options().items_only && run.reads.is_empty()) {
                state.last_success = Some(run.touched_at);
            }
        };
        store.importers().edit(&run.ticket.importer, note).await
    }

    async fn rewind(&self, package: &str, undo: &Run, undone: &crate::message::RunId) -> Result<()> {
        let store = self.store(package);
        let undone = self.stored_run(package, undone).await?;
        for (mapping, today) in undone.mappings.iter().zip(&undo.mappings) {
            let was_full = undone.reads.iter().any(|read| read.since.is_none() && read.mappings.contains(&mapping.key));
            // A composite's stored members aren't wound back, and only a full read shows which of them are gone.
            let needs_full = was_full || mapping.parent.is_some();
            let records = today.before.records + undo.agenda.growth(&mapping.key);
            store.mappings().edit(&mapping.key, |state| state.rewind(&mapping.before, needs_full, records)).await?;
        }
        if undo.halt.is_none() {
            store
                .runs()
                .update(undone.id().as_str(), |stored| stored.undone_by.replace(undo.id().clone()).is_none())
                .await?;
        }
        Ok(())
    }

    async fn drop_applied_decisions(&self, package: &str, run: &Run) -> Result<()> {
        if run.decisions.is_empty() {
            return Ok(());
        }
        let decisions = self.store(package).decisions();
        let has_read =
            |mapping: &str| run.survey.findings.get(mapping).is_some_and(|findings| findings.lists_everything());
        let applied = decisions.all("").await?.into_iter().filter(|stored| {
            run.decisions.contains(&stored.value) && (!stored.value.needs_read || has_read(&stored.value.mapping))
        });
        decisions.delete(&applied.map(|stored| stored.name).collect::<Vec<_>>()).await
    }

    /// A first load is quicker without its indexes. If making them fails, the next run's plan step does it.
    async fn index_new_tables(&self, plan: &Plan, run: &Run) {
        let index = async {
            let target = self.ports.targets.open(plan)?;
            for entity in plan.entities.iter().filter(|entity| run.survey.empty.contains(&entity.key)) {
                target.prepare(entity).await?;
            }
            Result::<()>::Ok(())
        };
        if let Err(fault) = index.await {
            tracing::warn!(%fault, "the indexes of new tables are left to the next run");
        }
    }
}
