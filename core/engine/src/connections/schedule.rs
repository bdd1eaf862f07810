//! The scheduler's round for connections. It looks only at those that have a run under way or a wake-up that is due, so
//! its cost doesn't grow with the others.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use inlet_plan::partition;
use inlet_value::{Instant, Result};

use super::health::wake_up_prefix;
use super::{AT_ONCE, PAGE, bound};
use crate::storage::Sweep;
use crate::{Engine, RunOptions, Trigger};

const SWEEP: &str = "summaries";

impl Engine {
    /// Begins nothing after `until`. `woken` gets the keys of the connections that were due. A fault in one connection
    /// doesn't hold up the others.
    pub(crate) async fn see_to_connections(
        &self,
        package: &str,
        until: Instant,
        woken: &mut Vec<String>,
    ) -> Result<()> {
        // Under heavy load, each of the three gets a share of the time.
        let share = (until - self.now()) / 3;
        let swept = self.sweep(package, self.now() + share).await;
        let started = self.wake_due(package, until - share, woken).await;
        self.revive_connections(package, until).await.and(started).and(swept)
    }

    /// After a new version or a switch, works out each connection's next run again.
    async fn sweep(&self, package: &str, until: Instant) -> Result<()> {
        let (clocks, sweeps) = (self.clocks(package).await?, self.store(package).sweeps());
        let stored = sweeps.get(SWEEP).await?.filter(|sweep| sweep.stamp == clocks.stamp);
        let mut sweep = stored.unwrap_or_else(|| Sweep { stamp: clocks.stamp.clone(), ..Sweep::default() });
        while !sweep.is_done && self.now() < until {
            sweep.is_done = self.next_summaries(&clocks, &mut sweep.after).await?.is_none();
            sweeps.edit(SWEEP, |stored| stored.clone_from(&sweep)).await?;
        }
        Ok(())
    }

    async fn wake_due(&self, package: &str, until: Instant, woken: &mut Vec<String>) -> Result<()> {
        let (now, mut after, mut limit, mut result) = (wake_up_prefix(self.now()), None::<String>, 1, Ok(()));
        while self.now() < until {
            let page = self.store(package).wake_ups().page(after.as_deref(), limit).await?;
            let due: Vec<_> =
                page.into_iter().map(|it| it.name).filter(|name| name.get(..now.len()) <= Some(&now)).collect();
            let Some(last) = due.last() else { break };
            (after, limit) = (Some(last.clone()), PAGE);
            let named: Vec<_> = due.iter().filter_map(|name| Some((name.as_str(), name.split_once('.')?.1))).collect();
            woken.extend(named.iter().map(|(_, key)| (*key).to_owned()));
            result = result
                .and(self.each(named.iter().map(|(name, key)| self.wake(package, key, name)).collect(), until).await);
        }
        result
    }

    async fn wake(&self, package: &str, key: &str, wake_up: &str) -> Result<()> {
        let mut current = None;
        if let Some(connection) = self.connection(package, Some(key)).await? {
            let clocks = self.clocks(package).await?;
            let plan = bound(&clocks.plan, &connection);
            self.note_lines(&plan.partition()).await?;
            for status in self.own_status(&plan, &clocks, None).await? {
                let (importer, options) = (plan.importer_named(&status.importer)?, RunOptions::default());
                if status.next_run.is_some_and(|next| next <= self.now()) {
                    let lease = self.lease_of(&plan, importer);
                    self.queue_up(&plan.partition(), lease, &importer.key, &options, Trigger::Schedule).await?;
                }
            }
            current = self.renewed(package, key).await?.and_then(|connection| connection.summary.wake_up);
        }
        let is_outdated = current.as_deref() != Some(wake_up);
        self.store(package).wake_ups().delete(is_outdated.then(|| wake_up.to_owned()).as_slice()).await
    }

    async fn revive_connections(&self, package: &str, until: Instant) -> Result<()> {
        let mut markers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for active in self.store(package).active_runs().all("").await? {
            markers.entry(partition(package, active.value.run.connection())).or_default().push(active.name);
        }
        let mut markers = Vec::from_iter(markers);
        // If a round has no time for all, each still gets its turn.
        fastrand::shuffle(&mut markers);
        let revive = |(partition, markers): (String, Vec<String>)| async move {
            self.revive(&partition).await?;
            self.drop_stale_markers(&partition, &markers).await
        };
        self.each(markers.into_iter().map(revive).collect(), until).await
    }

    pub(crate) async fn send_alerts_of_connections(
        &self,
        package: &str,
        keys: &[String],
        until: Instant,
    ) -> Result<()> {
        let send = |partition: String| async move {
            self.send_alerts(&self.newest_plan(&partition).await?.1).await?;
            self.renew_summary(&partition).await
        };
        self.each(keys.iter().map(|key| send(partition(package, Some(key)))).collect(), until).await
    }

    /// Does all the work that can begin before `until`, and returns the first fault.
    async fn each(&self, work: Vec<impl Future<Output = Result<()>>>, until: Instant) -> Result<()> {
        let (mut work, mut under_way, mut result) = (work.into_iter(), stream::FuturesUnordered::new(), Ok(()));
        loop {
            let room = if self.now() < until { AT_ONCE - under_way.len() } else { 0 };
            under_way.extend(work.by_ref().take(room));
            let Some(outcome) = under_way.next().await else { return result };
            result = result.and(outcome);
        }
    }
}
