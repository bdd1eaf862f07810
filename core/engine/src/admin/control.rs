//! Stopping, continuing and undoing a run.

use inlet_plan::Mapping;
use inlet_ports::RunId;
use inlet_value::{Fault, Result};

use crate::Engine;
use crate::connections::partition_of;
use crate::run::{Halt, Run, RunOptions, RunRequest, Stage, Trigger};
use crate::steps::retention::RETENTION;
use crate::storage::Lease;

impl Engine {
    /// Asks a run to stop after the batches that are under way.
    pub async fn stop(&self, package: &str, id: &RunId) -> Result<()> {
        let partition = &partition_of(package, id);
        let store = self.store(partition);
        if let Some((connector, request)) =
            self.waiting_requests(partition).await?.into_iter().find(|(_, request)| request.id == *id)
        {
            let mut run = Run::new(request.clone(), &connector, self.now(), self.ports.workers.me());
            (run.stage, run.ended_at, run.halt) =
                (Stage::Ended, Some(self.now()), Some(Halt { error: None, at: None }));
            store.runs().put(id.as_str(), &run, None).await?;
            let leave = |lease: &mut Lease| {
                let holder = lease.line.first().cloned();
                lease.line.retain(|request| request.id != *id || Some(request) == holder.as_ref());
            };
            store.leases().edit(&connector, leave).await?;
            self.pass_lease(partition, &connector).await?;
            self.drop_stale_markers(partition, &[request.marker()]).await?;
            return self.halt(partition, id, None).await;
        }
        if self.stored_run(partition, id).await?.stage == Stage::Ended {
            return Err(Fault::usage(format!("run {id} has ended already")));
        }
        self.halt(partition, id, None).await
    }

    /// Continues a stopped or failed run, with the version that it started with.
    pub async fn resume(&self, package: &str, id: &RunId, force: bool) -> Result<()> {
        let partition = &partition_of(package, id);
        self.require_whole_state(partition).await?;
        let run = self.stored_run(partition, id).await?;
        if run.stage != Stage::Ended {
            return Ok(());
        }
        if !run.can_resume() {
            let why = match &run.superseded_by {
                Some(later) => format!("run {later} has taken its place"),
                None if run.halt.is_none() => "it has done all its work".to_owned(),
                None => "it has nothing to go on from".to_owned(),
            };
            return Err(
                Fault::usage(format!("run {id} can't be continued: {why}")).remedy("`inlet run` starts a new one.")
            );
        }
        let request = RunRequest {
            resumes: Some(run.phase),
            options: RunOptions { force, ..run.options().clone() },
            ..run.request
        };
        let join = |lease: &mut Lease| {
            if !lease.line.iter().any(|other| (&other.id, other.resumes) == (id, request.resumes)) {
                lease.line.push(request.clone());
            }
        };
        let join = async {
            self.store(partition).leases().edit(&run.connector, join).await?;
            self.note_queued(partition, (id, request.resumes), &request.importer, &request.options).await
        };
        self.join_line(partition, join).await?;
        self.pass_lease(partition, &run.connector).await
    }

    /// Requests a run that reverts what run `id` wrote, and returns the new run's id.
    pub async fn undo(&self, package: &str, id: &RunId, dry_run: bool) -> Result<RunId> {
        let partition = &partition_of(package, id);
        let run = self.stored_run(partition, id).await?;
        // A run whose process has died will never end by itself.
        let is_cut_off = run.stage != Stage::Ended && self.ports.workers.is_gone(&run.driver);
        if is_cut_off && run.options().undoes.is_none() && !dry_run {
            self.halt(partition, id, None).await?;
        } else {
            self.undoable(partition, id).await?;
        }
        let options = RunOptions { dry_run, undoes: Some(id.clone()), ..RunOptions::default() };
        self.queue_up(partition, &run.connector, &run.request.importer, &options, Trigger::Manual).await
    }

    pub(crate) async fn undoable(&self, partition: &str, id: &RunId) -> Result<Run> {
        let run = self.stored_run(partition, id).await?;
        let why = match &run.undone_by {
            Some(undo) => format!("run {undo} has undone it already"),
            None if run.options().undoes.is_some() && (run.stage != Stage::Ended || run.can_resume()) => {
                format!("it is an undo that hasn't finished. `inlet resume {id}` continues it")
            }
            None if run.stage != Stage::Ended => format!("it hasn't ended. `inlet stop {id}` stops it"),
            None if run.options().undoes.is_some() => {
                "it is an undo itself. `inlet run` imports its rows again".to_owned()
            }
            None if run.options().dry_run => "it was a dry run".to_owned(),
            None if run.started_at + RETENTION < self.now() => {
                format!("journals are kept for {} days", RETENTION.num_days())
            }
            None => match self.change_since(partition, &run).await? {
                Some(change) => change,
                None => return Ok(run),
            },
        };
        Err(Fault::usage(format!("run {id} can't be undone: {why}")))
    }

    /// The reason why the run can't be undone, if something has since replaced the links that its journal refers to.
    async fn change_since(&self, partition: &str, run: &Run) -> Result<Option<String>> {
        if run.mappings.is_empty() {
            return Ok(None);
        }
        let (then, (_, now)) = (self.plan(partition, run.version).await?, self.newest_plan(partition).await?);
        for noted in &run.mappings {
            let (key, mapping) = (&noted.key, then.mapping_named(&noted.key)?);
            let state = self.store(partition).mappings().get(noted.origin()).await?.unwrap_or_default();
            if then.generation(mapping) < state.generation {
                return Ok(Some(format!("`match` of `{key}` has changed since, and its links with it")));
            }
            if let Some(relink) = state.relinked_by.filter(|relink| relink > run.id()) {
                return Ok(Some(format!("relink {relink} has given `{key}` other records since")));
            }
            let is_embedded = |mapping: &Mapping| mapping.composite.as_ref().map(|composite| composite.embedded);
            if now.continuing(noted.origin()).is_some_and(|today| is_embedded(today) != is_embedded(mapping)) {
                return Ok(Some(format!(
                    "`{key}` has changed between embedded and patched since. Change that back first"
                )));
            }
        }
        Ok(None)
    }
}
