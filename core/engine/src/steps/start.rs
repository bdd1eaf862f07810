//! A run begins, or goes on after a halt.

use std::sync::Arc;

use inlet_plan::{Mapping, split_partition};
use inlet_value::{Fault, FaultKind, Result};

use super::retention::parent_list_folder;
use crate::Engine;
use crate::run::{Halt, ReadSpec, Run, RunMapping, RunRequest, Stage, Trigger};
use crate::storage::ImporterState;

impl Engine {
    /// Starts the run of `request`, which holds the lease. The scheduler and the webhook call this too, and they are
    /// not allowed to read the ledger.
    pub(crate) async fn start(&self, partition: &str, connector: &str, request: RunRequest) -> Result<()> {
        let mut run = Run::new(request, connector, self.now(), self.ports.workers.me());
        let refusal = match self.lay_out(partition, &mut run).await {
            Ok(true) => None,
            Ok(false) => Some(None),
            Err(fault) if fault.kind() == FaultKind::Transient => return Err(fault),
            Err(fault) => Some(Some(fault.to_string())),
        };
        run.halt = refusal.map(|error| Halt { error, at: None });
        run.stage = match (&run.halt, run.reads.is_empty()) {
            (Some(_), _) => Stage::Finish,
            (None, true) => Stage::Plan,
            (None, false) => Stage::Fetch,
        };
        if self.store(partition).runs().put(run.id().as_str(), &run, None).await?.is_some() {
            tracing::info!(package = split_partition(partition).0, run = %run.id(), importer = run.request.importer, "run started");
            self.dispatch(partition, &run, 0).await?;
        }
        Ok(())
    }

    pub(crate) async fn restart(&self, partition: &str, request: &RunRequest) -> Result<()> {
        let resume = |run: &mut Run| {
            let Some(stage) = run.halt.as_ref().and_then(|halt| halt.at).filter(|_| request.resumes == Some(run.phase))
            else {
                return false;
            };
            run.enter(stage, self.now(), self.ports.workers.me());
            (run.halt, run.ended_at) = (None, None);
            run.request.options.force |= request.options.force;
            // Records may have been added since the target was found empty.
            Arc::make_mut(&mut run.preflight).empty.clear();
            run.job_queue.jobs.iter_mut().for_each(|job| job.empty.clear());
            true
        };
        match self.store(partition).runs().update(request.id.as_str(), resume).await? {
            Some(run) => self.dispatch(partition, &run, 0).await,
            None => Ok(()),
        }
    }

    /// Pins the version and what is to be read. Returns false if the run is automatic and an undo has paused its
    /// importer.
    async fn lay_out(&self, partition: &str, run: &mut Run) -> Result<bool> {
        let store = self.store(partition);
        let (version, plan) = self.plan_to_run(partition, run.options()).await?;
        run.version = version;
        let RunRequest { importer, options, trigger, .. } = run.request.clone();
        if let Some(undone) = &options.undoes {
            let undone = self.undoable(partition, undone).await?;
            run.job_queue.lay_out_undo(&undone);
            run.mappings = undone.mappings;
            for mapping in &mut run.mappings {
                mapping.before = store.mappings().get(mapping.origin()).await?.unwrap_or_default();
            }
            for importer in run.importers(&plan).into_iter().filter(|_| !options.dry_run) {
                store.importers().edit(importer, |state| state.is_paused_by_undo = true).await?;
            }
            return Ok(true);
        }
        if self.lease_of(&plan, plan.importer_named(&importer)?) != run.connector {
            return Err(Fault::permanent(format!("importer `{importer}` has moved to another connector"))
                .remedy("Run it again."));
        }
        if trigger != Trigger::Manual
            && store.importers().get(&importer).await?.is_some_and(|state| state.is_paused_by_undo)
        {
            return Ok(false);
        }
        if !options.dry_run && !options.items_only && options.only.is_none() {
            let note_start = |state: &mut ImporterState| {
                state.last_start = state.last_start.max(Some(run.started_at));
                state.is_paused_by_undo &= trigger != Trigger::Manual;
            };
            store.importers().edit(&importer, note_start).await?;
        }

        let mut states = store.mappings().all("").await?;
        if let Some(key) = &plan.connection {
            plan.check_connection_key(&plan.importer_named(&importer)?.connector.key, key)?;
            // Its mappings may refer to those that all connections share.
            let is_own = |origin: &str| plan.continuing(origin).is_some_and(|it| plan.owns(&it.connector));
            states.retain(|state| is_own(&state.name));
            states.extend(self.store(&plan.key).mappings().all("").await?.into_iter().filter(|it| !is_own(&it.name)));
        }
        let mappings: Vec<_> = plan.mappings_of(&importer).map(|mapping| &**mapping).collect();
        let state_of = |mapping: &Mapping| states.iter().find(|state| state.name == mapping.origin).map(|it| &it.value);
        for mapping in &mappings {
            let mut before = state_of(mapping).cloned().unwrap_or_default();
            before.follow(&plan, mapping, |leader| state_of(leader).map(|state| state.returns).unwrap_or_default());
            let parent = mapping.composite.as_ref().map(|composite| composite.parent.clone());
            run.mappings.push(RunMapping {
                key: mapping.key.clone(),
                origin: (mapping.origin != mapping.key).then(|| mapping.origin.clone()),
                entity: mapping.entity.name().to_owned(),
                parent,
                before,
            });
        }
        run.decisions = self.decisions(partition).await?;
        run.decisions.retain(|decision| mappings.iter().any(|mapping| mapping.key == decision.mapping));
        run.decisions.sort_by_key(|decision| decision.at);
        let with_states: Vec<_> =
            mappings.iter().zip(&run.mappings).map(|(mapping, noted)| (*mapping, &noted.before)).collect();
        run.reads = ReadSpec::plan(
            &with_states,
            &options,
            &run.decisions,
            (run.started_at, &parent_list_folder(partition, run)),
        );
        for read in &mut run.reads {
            // One step then takes all reads in turn, so only one of them starts the program.
            read.is_small |= mappings.iter().any(|mapping| mapping.connector.program().is_some());
            if mappings.iter().any(|mapping| mapping.stream.key == read.stream && mapping.stream.is_log()) {
                read.has_imported = store.importers().get(&importer).await?.is_some_and(|it| it.last_success.is_some());
            }
        }
        run.job_queue.lay_out(&mappings);
        Ok(true)
    }
}
