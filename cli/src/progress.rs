//! Waits for a run, showing its progress on a terminal.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use inlet_engine::RunSummary;
use inlet_ports::RunId;
use tokio::time::{Interval, MissedTickBehavior};

use crate::driver::Driver;
use crate::host::Host;
use crate::output;

pub fn spinner() -> Result<ProgressBar> {
    Ok(ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?))
}

/// Doesn't catch up on the ticks that it has missed.
pub fn ticker(period: Duration) -> Interval {
    let mut ticker = tokio::time::interval(period);
    ticker.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticker
}

impl Host {
    pub async fn follow(&mut self, package: &str, id: &RunId) -> Result<RunSummary> {
        let spinner = spinner()?;
        let summary = self.wait(&inlet_plan::partition(package, id.connection()), id, &spinner).await;
        spinner.finish_and_clear();
        summary
    }

    async fn wait(&mut self, partition: &str, id: &RunId, spinner: &ProgressBar) -> Result<RunSummary> {
        let mut polls = ticker(Duration::from_millis(if self.driver.is_some() { 200 } else { 500 }));
        let mut interrupt = std::pin::pin!(crate::signals::asked_to_end()?);
        let mut told = None;
        loop {
            let is_poll = tokio::select! {
                _ = polls.tick() => true,
                Some(stepped) = async { Some(self.driver.as_mut()?.step().await) } => {
                    stepped.with_context(|| format!("run {id} can't go on. Nothing is lost, and the next `inlet run` continues it"))?;
                    false
                }
                () = &mut interrupt => match self.driver {
                    Some(_) => bail!("run {id} was interrupted. The next `inlet run` continues it, and `inlet stop {id}` ends it."),
                    None => bail!("run {id} goes on without this command. `inlet stop {id}` stops it."),
                },
            };
            // A summary reads every task, and a large run has thousands of steps.
            if !is_poll && self.driver.as_ref().is_some_and(Driver::is_busy) {
                continue;
            }
            let summary = self.engine.run(partition, id).await?;
            if summary.status.has_ended() {
                if let Some(driver) = &mut self.driver {
                    driver.drain().await?;
                }
                return Ok(summary);
            }
            if is_poll && self.driver.is_some() {
                // Another process may own this run, or the run ahead of it, and that process may have died.
                self.engine.revive(partition).await?;
            }
            // A log has no spinner, so print the reason for a wait, which may last hours.
            let wait =
                summary.activity.clone().filter(|activity| activity.starts_with("waiting") || summary.retry.is_some());
            if let Some(wait) = wait.as_ref().filter(|_| spinner.is_hidden() && told != wait) {
                output::note(format_args!("{}: {wait}", summary.importer));
            }
            told = wait;
            spinner.set_message(describe(&summary));
            spinner.tick();
        }
    }
}

fn describe(run: &RunSummary) -> String {
    let counts = run.counts;
    let figures = [
        (counts.read, "read"),
        (counts.created, "created"),
        (counts.updated, "updated"),
        (counts.unchanged, "unchanged"),
        (counts.deleted, "deleted"),
    ];
    let figures = figures
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(" · {} {what}", HumanCount(count.unsigned_abs())));
    format!("{}: {}{}", run.importer, run.activity.as_deref().unwrap_or_default(), figures.collect::<String>())
}
