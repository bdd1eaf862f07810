//! The runs of all connections: asking for them, and two indexes that spare a look into each partition.

use futures::{StreamExt, TryStreamExt, stream};
use inlet_plan::{Importer, Plan, partition, split_partition};
use inlet_ports::{ListOptions, RunId};
use inlet_value::{Fault, FaultKind, Result};

use super::health::wake_up_name;
use super::{AT_ONCE, PAGE};
use crate::run::RunRequest;
use crate::storage::IndexedRun;
use crate::storage::store::Marker;
use crate::{Engine, RunOptions, RunSummary, Trigger};

/// What one call of the API or of a webhook has the time for.
const MAX_REQUESTED: usize = 2000;
const REQUESTS_AT_ONCE: usize = 32;

impl RunRequest {
    /// Its name among the active runs. A run that is continued has another.
    pub(crate) fn marker(&self) -> String {
        marker(&self.id, self.resumes)
    }
}

fn marker(run: &RunId, resumes: Option<u32>) -> String {
    format!("{run}/{}", resumes.map(|phase| phase.to_string()).unwrap_or_default())
}

impl Engine {
    /// Requests the importers' runs in this order. In a package's plan, an importer with connections gets one for each.
    pub async fn request_all(
        &self,
        plan: &Plan,
        importers: &[&Importer],
        options: &RunOptions,
        trigger: Trigger,
    ) -> Result<Vec<RunId>> {
        let mut wanted = Vec::new();
        for importer in importers {
            let keys = match plan.connection.is_none() && importer.is_per_connection() && options.only.is_none() {
                true => {
                    self.connection_keys(plan, Some(&importer.connector.key)).await?.into_iter().map(Some).collect()
                }
                false => vec![plan.connection.clone()],
            };
            wanted.push((importer.key.as_str(), keys));
        }
        if wanted.iter().map(|(_, keys)| keys.len()).sum::<usize>() > MAX_REQUESTED {
            return Err(Fault::usage(format!("one call starts at most {MAX_REQUESTED} runs"))
                .remedy("Name a connection, or use `inlet run`."));
        }
        let mut runs = Vec::new();
        for (importer, keys) in wanted {
            let request = |key: Option<String>| async move {
                self.request(&partition(&plan.key, key.as_deref()), importer, options.clone(), trigger).await
            };
            let requests = stream::iter(Vec::from_iter(keys.into_iter().map(request))).buffered(REQUESTS_AT_ONCE);
            runs.extend(requests.try_collect::<Vec<_>>().await?);
        }
        Ok(runs)
    }

    /// `join` puts a request into its line. If the caller dies before that is noted, a wake-up has the scheduler do it.
    pub(crate) async fn join_line(&self, partition: &str, join: impl Future<Output = Result<()>>) -> Result<()> {
        let Some(key) = split_partition(partition).1 else { return join.await };
        let (wake_ups, name) = (self.store(partition).wake_ups(), wake_up_name(self.now() + self.budgets.stall, key));
        wake_ups.put(&name, &Marker {}, None).await?;
        join.await?;
        wake_ups.delete(&[name]).await
    }

    /// Notes all requests in the partition's lines.
    pub(super) async fn note_lines(&self, partition: &str) -> Result<()> {
        for request in self.store(partition).requests_in_line().await? {
            self.note_queued(partition, (&request.id, request.resumes), &request.importer, &request.options).await?;
        }
        Ok(())
    }

    /// To be called once the request is in its line.
    pub(crate) async fn note_queued(
        &self,
        partition: &str,
        (run, resumes): (&RunId, Option<u32>),
        importer: &str,
        options: &RunOptions,
    ) -> Result<()> {
        if run.connection().is_none() {
            return Ok(());
        }
        let (store, indexed) = (self.store(partition), IndexedRun { run: run.clone(), importer: importer.to_owned() });
        store.active_runs().put(&marker(run, resumes), &indexed, None).await?;
        if !options.dry_run {
            store.run_index().put(run.as_str(), &indexed, None).await?;
        }
        Ok(())
    }

    pub(crate) async fn note_left(&self, partition: &str, request: &RunRequest) -> Result<()> {
        self.store(partition).active_runs().delete(request.id.connection().map(|_| request.marker()).as_slice()).await
    }

    /// Deletes those of the `markers` whose request is in none of the partition's lines.
    pub(crate) async fn drop_stale_markers(&self, partition: &str, markers: &[String]) -> Result<()> {
        let lines = Vec::from_iter(self.store(partition).requests_in_line().await?.iter().map(RunRequest::marker));
        self.store(partition)
            .active_runs()
            .delete(&Vec::from_iter(markers.iter().filter(|marker| !lines.contains(marker)).cloned()))
            .await
    }

    pub(crate) async fn runs_of_connections(
        &self,
        package: &str,
        importer: Option<&str>,
        before: Option<&RunId>,
        limit: usize,
    ) -> Result<Vec<RunSummary>> {
        let (mut after, mut runs) = (before.map(RunId::to_string), Vec::new());
        while runs.len() < limit {
            let listing = ListOptions { after: after.as_deref(), descending: true, limit: PAGE.min(limit), prefix: "" };
            let page = self.store(package).run_index().list(listing).await?;
            let Some(last) = page.last() else { break };
            after = Some(last.name.clone());
            let wanted = page.iter().filter(|it| importer.is_none_or(|importer| it.value.importer == importer));
            let summaries =
                stream::iter(Vec::from_iter(wanted.map(|it| self.run_if_kept(package, Some(&it.value.run)))));
            runs.extend(summaries.buffered(AT_ONCE).try_collect::<Vec<_>>().await?.into_iter().flatten());
        }
        Ok(runs)
    }

    pub(super) async fn run_if_kept(&self, package: &str, run: Option<&RunId>) -> Result<Option<RunSummary>> {
        let Some(run) = run else { return Ok(None) };
        match self.run(package, run).await {
            Err(fault) if fault.kind() == FaultKind::Usage => Ok(None),
            summary => summary.map(Some),
        }
    }
}
