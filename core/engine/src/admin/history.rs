//! Runs, past and present, and what they changed.

use std::collections::BTreeMap;

use inlet_plan::split_partition;
use inlet_ports::{ListOptions, Retry, RunId};
use inlet_value::{Fault, RecordId, Result, Value, json};
use serde::Serialize;

use crate::Engine;
use crate::connections::partition_of;
use crate::run::{Run, RunRequest, RunSummary, Stage};
use crate::steps::advance::note_progress;
use crate::storage::journal::{IntendedWrite, Journal};
use crate::storage::ledger::Counted;

/// A position in a run's journal: a batch, and how many of its changes to skip.
type ChangePosition = (usize, usize);

/// What a run did to one record.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordChange {
    pub mapping: String,
    pub entity: String,
    pub record: RecordId,
    pub key: String,
    /// `created`, `updated` or `deleted`.
    pub action: &'static str,
    pub fields: Vec<ChangedField>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ChangedField {
    pub field: String,
    #[serde(serialize_with = "json::serialize")]
    pub before: Value,
    #[serde(serialize_with = "json::serialize")]
    pub after: Value,
}

impl Engine {
    /// A run as of now, with the progress of its steps.
    pub async fn run(&self, package: &str, id: &RunId) -> Result<RunSummary> {
        let partition = &partition_of(package, id);
        // Look at the lease queue first: a request leaves it only after its run has been stored.
        let waiting = self.waiting_requests(partition).await?.into_iter().find(|(_, request)| request.id == *id);
        match waiting {
            Some((_, request)) => Ok(RunSummary::waiting(&request)),
            None => self.live_summary(partition, self.stored_run(partition, id).await?).await,
        }
    }

    /// Lists runs newest first, starting before the given run. Dry runs are left out. Those of a package include those
    /// of its connections.
    pub async fn runs(
        &self,
        partition: &str,
        importer: Option<&str>,
        before: Option<&RunId>,
        limit: usize,
    ) -> Result<Vec<RunSummary>> {
        let is_wanted = |request: &RunRequest| {
            !request.options.dry_run && importer.is_none_or(|importer| request.importer == importer)
        };
        let mut summaries = BTreeMap::new();
        for (_, request) in self.waiting_requests(partition).await? {
            if request.resumes.is_none() && is_wanted(&request) && before.is_none_or(|before| request.id < *before) {
                summaries.insert(request.id.clone(), RunSummary::waiting(&request));
            }
        }
        let (mut after, mut stored) = (before.map(RunId::to_string), 0);
        while stored < limit {
            let listing = ListOptions {
                after: after.as_deref(),
                descending: true,
                limit: limit.clamp(20, 200),
                ..ListOptions::ALL
            };
            let runs = self.store(partition).runs().list(listing).await?;
            let Some(last) = runs.last() else { break };
            after = Some(last.name.clone());
            for run in runs.into_iter().filter(|run| is_wanted(&run.value.request)) {
                let summary = self.live_summary(partition, run.value).await?;
                summaries.insert(summary.run.clone(), summary);
                stored += 1;
            }
        }
        if split_partition(partition).1.is_none() {
            let of_connections = self.runs_of_connections(partition, importer, before, limit).await?;
            summaries.extend(of_connections.into_iter().map(|run| (run.run.clone(), run)));
        }
        Ok(summaries.into_values().rev().take(limit).collect())
    }

    /// Up to `limit` of the changes in a run's journal, and the position to go on from.
    pub async fn changes(
        &self,
        package: &str,
        id: &RunId,
        from: ChangePosition,
        limit: usize,
    ) -> Result<(Vec<RecordChange>, Option<ChangePosition>)> {
        let partition = &partition_of(package, id);
        let run = self.stored_run(partition, id).await?;
        let (_, plan) = self.newest_plan(partition).await?;
        let tasks = self.store(partition).tasks(id).all("").await?;
        let batches_of = |name: String| {
            tasks
                .iter()
                .find(|task| task.name == name)
                .and_then(|task| task.value.write.as_ref())
                .map_or(0, |write| write.batches)
        };
        let jobs = run.job_queue.jobs.iter().enumerate().filter(|(_, job)| job.writes_target());
        let ranges = jobs.flat_map(|(position, job)| (0..job.ranges).map(move |range| (position, range)));
        let batches: Vec<_> = ranges
            .flat_map(|(job, range)| (0..batches_of(Run::job_task(job, range))).map(move |batch| (job, range, batch)))
            .collect();
        let (mut changes, (first, mut seen)) = (Vec::new(), from);
        for (number, (job, range, batch)) in batches.into_iter().enumerate().skip(first) {
            let mut journal = Journal::new(&*self.ports.staging, run.journal_name(partition, job, range, batch));
            journal.load().await?;
            for (position, (_, intent, link)) in journal.applied().enumerate().skip(std::mem::take(&mut seen)) {
                if changes.len() >= limit {
                    return Ok((changes, Some((number, position))));
                }
                changes.push(RecordChange {
                    mapping: run.job_queue.jobs[job].mapping.clone(),
                    entity: plan.entity_name(&link.entity).to_owned(),
                    record: link.id.clone(),
                    key: link.key.to_string(),
                    action: match intent.counted {
                        Counted::Created => "created",
                        Counted::Deleted => "deleted",
                        _ => "updated",
                    },
                    fields: changed_fields(&intent.action),
                });
            }
        }
        Ok((changes, None))
    }

    pub(crate) async fn stored_run(&self, partition: &str, id: &RunId) -> Result<Run> {
        let unknown = || {
            Fault::usage(format!("package `{}` has no run {id}", split_partition(partition).0))
                .remedy("`inlet runs` lists them.")
        };
        self.store(partition).runs().get(id.as_str()).await?.ok_or_else(unknown)
    }

    /// The run requests whose run has yet to start or to continue, each with its connector.
    pub(crate) async fn waiting_requests(&self, partition: &str) -> Result<Vec<(String, RunRequest)>> {
        let store = self.store(partition);
        let mut waiting = Vec::new();
        for lease in store.leases().all("").await? {
            for request in lease.value.line {
                let run = store.runs().get(request.id.as_str()).await?;
                if run.is_none_or(|run| request.continues(&run)) {
                    waiting.push((lease.name.clone(), request));
                }
            }
        }
        Ok(waiting)
    }

    async fn live_summary(&self, partition: &str, mut run: Run) -> Result<RunSummary> {
        if run.stage == Stage::Ended {
            return Ok(run.summary());
        }
        let tasks = self.present_tasks(partition, &run).await?;
        note_progress(&mut run, &tasks);
        // Of a series, show only the jobs that have begun.
        if run.stage == Stage::Write {
            run.job_queue.jobs.truncate(run.job_queue.present().start + tasks.len().max(1));
        }
        let mut summary = run.summary();
        if let Some(until) =
            tasks.iter().filter_map(|task| task.value.not_before).max().filter(|until| *until > self.now())
        {
            summary.activity = Some(format!("waiting until {}, as the source asks", until.format("%F %T UTC")));
        }
        if self.ports.workers.is_gone(&run.driver) {
            summary.activity = Some("cut off, until the next `inlet run` continues it".to_owned());
            return Ok(summary);
        }
        let retries = tasks.into_iter().filter(|task| !task.value.is_done).filter_map(|task| task.value.retry);
        summary.retry = retries.max_by_key(|retry| retry.attempt);
        if let Some((activity, Retry { attempt, attempts, cause })) =
            summary.activity.as_mut().zip(summary.retry.as_ref())
        {
            *activity += &format!(" (attempt {attempt} of {attempts}, after {cause})");
        }
        Ok(summary)
    }
}

fn changed_fields(action: &IntendedWrite) -> Vec<ChangedField> {
    let IntendedWrite::Update(changes) = action else { return Vec::new() };
    let changed = changes.iter().map(|change| ChangedField {
        field: change.field.to_string(),
        before: change.before.clone(),
        after: change.after.clone(),
    });
    changed.collect()
}
