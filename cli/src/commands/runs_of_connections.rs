//! Runs importers for all of their connections, side by side. Within a connection they run one after the other.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use inlet_engine::{RunOptions, RunSummary, Status, Trigger};
use inlet_plan::{Importer, Plan, partition};
use inlet_ports::RunId;
use tokio::time::Instant;

use super::runs::{exit_of, report_ended, totals};
use crate::Exit;
use crate::host::Host;
use crate::output::{self, count};
use crate::progress::{spinner, ticker};

/// How many runs are asked for ahead. One that has lasted for `SLOW` no longer counts, so that it holds up no other.
const WINDOW: usize = 32;
const SLOW: Duration = Duration::from_secs(2);

/// Up to this many runs are reported in full.
const FEW: usize = 5;

struct UnderWay<'a> {
    run: RunId,
    since: Instant,
    /// The importers that come after it.
    rest: VecDeque<&'a str>,
}

pub async fn run(host: &mut Host, plan: &Plan, importers: &[&Importer], options: &RunOptions) -> Result<Exit> {
    let mut waiting: BTreeMap<String, VecDeque<&str>> = BTreeMap::new();
    for importer in importers {
        let keys = host.engine.connection_keys(plan, Some(&importer.connector.key)).await?;
        if keys.is_empty() {
            output::note(format_args!(
                "No account of {} is connected. `inlet connections` shows any that wait for a login, and `inlet connect {} KEY` adds one.",
                importer.key, importer.connector.key
            ));
        }
        keys.iter()
            .for_each(|key| waiting.entry(partition(&plan.key, Some(key))).or_default().push_back(&importer.key));
    }
    let total: usize = waiting.values().map(VecDeque::len).sum();
    let (mut ended, mut under_way, spinner) = (EndedRuns::default(), BTreeMap::<String, UnderWay>::new(), spinner()?);
    let mut polls = ticker(Duration::from_millis(500));
    let mut interrupt = std::pin::pin!(crate::signals::asked_to_end()?);
    loop {
        while under_way.values().filter(|it| it.since.elapsed() < SLOW).count() < WINDOW
            && let Some((partition, mut rest)) = waiting.pop_first()
            && let Some(importer) = rest.pop_front()
        {
            let run = host.engine.request(&partition, importer, options.clone(), Trigger::Manual).await?;
            under_way.insert(partition, UnderWay { run, since: Instant::now(), rest });
        }
        if under_way.is_empty() {
            break;
        }
        let (partitions, is_poll) = tokio::select! {
            _ = polls.tick() => (under_way.keys().cloned().collect(), true),
            Some(stepped) = async { Some(host.driver.as_mut()?.step().await) } => {
                (vec![stepped.context("the runs can't go on. Nothing is lost, and the next `inlet run` continues them")?], false)
            }
            () = &mut interrupt => match host.driver {
                Some(_) => bail!("the runs were interrupted. The next `inlet run` continues them."),
                None => bail!("the runs that have begun go on without this command."),
            },
        };
        for partition in partitions {
            let Some(UnderWay { run, since, .. }) = under_way.get(&partition) else { continue };
            let summary = host.engine.run(&partition, run).await?;
            if summary.status.has_ended() {
                spinner.suspend(|| ended.add(host, summary, total <= FEW))?;
                let rest = under_way.remove(&partition).map(|it| it.rest).filter(|rest| !rest.is_empty());
                waiting.extend(rest.map(|rest| (partition, rest)));
            } else if is_poll && host.driver.is_some() && since.elapsed() >= SLOW {
                // Another process may own this run, or the run ahead of it, and that process may have died.
                host.engine.revive(&partition).await?;
            }
        }
        spinner.set_message(format!("{} of {total} runs have ended", ended.statuses.len()));
        spinner.tick();
    }
    spinner.finish_and_clear();
    if let Some(driver) = &mut host.driver {
        driver.drain().await?;
    }
    if total > FEW && !host.output.is_json {
        output::print(ended.describe(options))?;
    }
    Ok(ended.statuses.into_iter().map(exit_of).max().unwrap_or(Exit::Succeeded))
}

#[derive(Default)]
struct EndedRuns {
    statuses: Vec<Status>,
    mappings: Vec<inlet_engine::MappingSummary>,
}

impl EndedRuns {
    fn add(&mut self, host: &Host, run: RunSummary, is_in_full: bool) -> Result<()> {
        let name = format!("{} of {}", run.importer, run.connection.as_deref().unwrap_or_default());
        if is_in_full || host.output.is_json {
            report_ended(host, &run)?;
        } else if run.status != Status::Succeeded || !run.notices.is_empty() {
            let said: String = run.error.iter().chain(&run.notices).map(|line| format!("\n  {line}")).collect();
            output::print(format_args!("{name}: {} (run {}){said}", output::word(run.status), run.run))?;
        }
        self.statuses.push(run.status);
        for mapping in run.mappings {
            match self.mappings.iter_mut().find(|sum| sum.mapping == mapping.mapping) {
                Some(sum) => sum.counts += mapping.counts,
                None => self.mappings.push(mapping),
            }
        }
        Ok(())
    }

    fn describe(&self, options: &RunOptions) -> String {
        let statuses =
            [Status::Succeeded, Status::Partial, Status::Failed, Status::Stopped].into_iter().filter_map(|status| {
                let number = self.statuses.iter().filter(|it| **it == status).count();
                (number > 0).then(|| format!("{number} {}", output::word(status)))
            });
        let (runs, statuses) = (count(self.statuses.len(), "run", "runs"), statuses.collect::<Vec<_>>().join(", "));
        format!(
            "{runs}: {statuses}\n\n{}{}",
            totals(&self.mappings),
            if options.dry_run { "\n\nNothing was written." } else { "" }
        )
    }
}
