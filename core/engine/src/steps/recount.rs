//! Brings the counts of a mapping's records and open items up to date as a run ends, however it ends.

use inlet_plan::{Mapping, Plan};
use inlet_value::{FaultKind, KeyRange, Result};

use crate::Engine;
use crate::run::item_id::GroupRevision;
use crate::run::{JobKind, MappingState, OpenCounts, Returns, Run, RunMapping};
use crate::storage::ledger::{self, KeyIssues, Keyspaces};

impl Engine {
    /// The mapping's state at the run's start, plus the writes of a halted run that were settled since.
    pub(crate) async fn settled_state(&self, partition: &str, noted: &RunMapping) -> Result<MappingState> {
        let mut state = noted.before.clone();
        if let Some((halted, counted)) = state.halted_growth.take()
            && let Some(halted) = self.store(partition).runs().get(halted.as_str()).await?
        {
            let uncounted = halted.gain(&noted.key) - counted;
            state.grow(uncounted, uncounted);
            // It isn't known whether the run's returns are among those records, so assume that one is.
            if uncounted > 0 && halted.may_have_returns(&noted.key) {
                state.returns.add(Returns::ONE);
            }
        }
        Ok(state)
    }

    /// Counts the open items in the ledger. If the run has ended for good, it also advances the group revision to cover
    /// them.
    pub(crate) async fn recount_items(
        &self,
        plan: &Plan,
        mapping: &Mapping,
        run: &Run,
        state: &mut MappingState,
    ) -> Result<()> {
        let is_whole_import = run.halt.is_none() && run.options().undoes.is_none();
        let last = run.job_queue.last(&mapping.key, JobKind::Records).filter(|_| is_whole_import);
        let counted = match last.filter(|job| job.resting().is_some()) {
            _ if is_whole_import && state.open.is_empty() => Ok(Default::default()),
            Some(job) if job.counts.opened > 0 => Ok((state.open, GroupRevision::at(run.id()))),
            Some(_) => Ok((state.open, GroupRevision::default())),
            None => self.count_items(plan, mapping).await,
        };
        let (open, newest) = match counted {
            Err(fault) if fault.kind() == FaultKind::Transient => return Err(fault),
            // A run must be able to end even if it failed because the ledger can't be read.
            Err(fault) => {
                tracing::warn!(%fault, "the open items are left for the next run to count");
                (state.open, GroupRevision::at(run.id()))
            }
            Ok(counted) => counted,
        };
        state.open = open;
        if run.halt.is_none() {
            state.group_revision = state.group_revision.max(Some(newest));
        }
        Ok(())
    }

    /// Also returns the lowest group revision that covers all the items, so that a run which opens nothing leaves the
    /// ids as they are.
    async fn count_items(&self, plan: &Plan, mapping: &Mapping) -> Result<(OpenCounts, GroupRevision)> {
        let (mut open, mut newest) = (OpenCounts::default(), GroupRevision::default());
        for keyspace in Keyspaces::of(plan, mapping).items(mapping) {
            let mut rest = Some(KeyRange::ALL);
            while let Some(all_issues) =
                ledger::next_page::<KeyIssues>(&*self.ports.ledger, keyspace, &mut rest).await?
            {
                for open_item in all_issues.iter().flat_map(|(_, issues)| &issues.open_items).filter(|it| it.is_open())
                {
                    open.count(open_item, 1);
                    newest = newest.max(GroupRevision::at(&open_item.run));
                }
            }
        }
        Ok((open, newest))
    }
}
