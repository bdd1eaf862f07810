//! The work of a write step on one batch of keys: choose among the rows, find the records, decide, and write.

mod assemble;
mod audit;
mod batch;
mod bookkeeping;
mod carry;
mod child;
mod child_sets;
mod choose;
mod classify;
mod co_writers;
mod collisions;
mod columns;
pub mod dry_run;
mod handover;
mod holds;
mod issue_tracker;
pub mod large_groups;
mod layout;
mod lines;
mod locate;
mod lookup;
mod neighbours;
mod order;
pub mod ownership;
mod parent_index;
mod reconcile;
mod record_batch;
mod records;
mod references;
mod refused;
mod rekey;
mod relink;
mod remaining_values;
mod returns;
mod rounds;
mod settled;
mod successors;
pub mod tenant;
mod twins;
mod undo;
mod unlisted;
mod verify;
mod work;

use std::collections::BTreeSet;
use std::sync::Arc;

use inlet_plan::{Entity, Mapping, Plan};
use inlet_ports::{Clock, Ledger, RunId, Target};
use inlet_value::{Fault, Instant, KeyHash, KeyRange, Result, Value};

use crate::read::mapping::Mapper;
use crate::run::{Decision, Job, JobWork, Preflight, ReadFindings, Release, Relink, Round, Take};
use crate::storage::journal::Journal;
use crate::storage::ledger::{self, Keyspaces, Link};
use crate::storage::staging::Slices;
pub use batch::BatchOutput;
pub use columns::refusing_columns;
pub use layout::EntityLayout;
pub use undo::undo_round;
pub use verify::{are_recycled, link_matches, read_linked};

/// Everything that a job needs to decide its batches.
pub struct JobContext {
    pub plan: Arc<Plan>,
    pub mapper: Mapper,
    pub keyspaces: Keyspaces,
    pub job: Job,
    pub preflight: Arc<Preflight>,
    pub run: RunId,
    /// The run's start.
    pub now: Instant,
    pub restore_deleted: bool,
    /// The run may have skipped the check for links that lead to other records, so each link is verified, whatever its
    /// row says.
    pub doubts_links: bool,
    /// Set if the run is a relink of this mapping.
    pub relink: Option<Relink>,
    /// Set if the run gives edited fields back to the source.
    pub release: Option<Release>,
    pub undoes: Option<RunId>,
    pub decisions: Vec<Decision>,
    pub batch_keys: usize,
    pub ledger: Arc<dyn Ledger>,
    pub target: Arc<dyn Target>,
    pub clock: Arc<dyn Clock>,
    /// No write to the target starts after this, since the range may have passed to another step before it lands.
    pub write_deadline: Instant,
}

impl JobContext {
    /// Works through the next batch of `range`.
    pub async fn run_batch(
        &self,
        slices: &mut Slices<'_>,
        range: KeyRange,
        journal: &mut Journal<'_>,
    ) -> Result<BatchOutput> {
        match &self.job.work {
            JobWork::Carry { generation } => carry::find_claims(self, slices, range, *generation).await,
            JobWork::Refile => carry::refile(self, slices, range).await,
            JobWork::PendingKeys => references::note_pending_keys(self, slices, range).await,
            JobWork::ParentIndex => parent_index::run(self, slices, range).await,
            JobWork::CandidateCollisions => collisions::run(self, slices, range).await,
            JobWork::LineSets => lines::compare_sets(self, slices, range).await,
            JobWork::LineIndex => lines::index_parents(self, slices, range).await,
            JobWork::Departures => rekey::find_departures(self, slices, range).await,
            JobWork::Unlink => rekey::unlink(self, slices, range).await,
            JobWork::ChildSets(_) => child_sets::run(self, slices, range).await,
            JobWork::Audit => audit::run(self, slices, range).await,
            JobWork::Values { fields } => remaining_values::run(self, slices, range, fields).await,
            JobWork::Records(_) => records::run(self, slices, range, journal).await,
            JobWork::Undo { .. } | JobWork::Regroup { .. } | JobWork::Retired => {
                Err(Fault::permanent("this job has no rows to work through"))
            }
        }
    }

    fn mapping(&self) -> &Mapping {
        &self.mapper.mapping
    }

    /// The mapping that owns the records: for a composite, its parent.
    fn owner(&self) -> &Mapping {
        self.mapper.parent().map_or(self.mapping(), |parent| &**parent)
    }

    async fn own_links(&self, hashes: &[KeyHash]) -> Result<Vec<Option<Link>>> {
        ledger::get(&*self.ledger, &self.keyspaces.links, hashes).await
    }

    async fn links_of(&self, mapping: &Mapping, hashes: &[KeyHash]) -> Result<Vec<Option<Link>>> {
        ledger::get(&*self.ledger, &Keyspaces::of(&self.plan, mapping).links, hashes).await
    }

    /// What the run's read says about the mapping. Empty after the first round, since only that round processes the
    /// rows that were read.
    fn findings(&self) -> &ReadFindings {
        const NONE: &ReadFindings = &ReadFindings::NONE;
        self.preflight.findings.get(&self.job.mapping).filter(|_| self.job.round() == Round::First).unwrap_or(NONE)
    }

    /// The values to find a record by, as the columns of these fields hold them.
    fn stored_key(&self, entity: &Entity, fields: &[usize], mut key: Vec<Value>) -> Vec<Value> {
        let rules = self.preflight.rules(&entity.key);
        for (field, value) in fields.iter().zip(&mut key) {
            *value = rules.key(&entity.fields[*field].name, std::mem::take(value));
        }
        key
    }

    /// The side that a relink takes in every difference, if it was given one.
    fn take_at_once(&self) -> Option<Take> {
        self.relink.as_ref()?.take
    }

    /// The mappings that this job refers to and that the run hasn't written yet.
    fn ahead(&self) -> &BTreeSet<String> {
        self.job.first_pass().map_or(const { &BTreeSet::new() }, |pass| &pass.ahead)
    }

    pub fn check_time(&self) -> Result<()> {
        if self.clock.now() > self.write_deadline {
            return Err(Fault::transient("a step ran out of time in the middle of a batch"));
        }
        Ok(())
    }
}

/// For the lists that each key of a batch has. `push` would allocate room for four, and nearly all get only one.
fn push_tightly<T>(list: &mut Vec<T>, item: T) {
    list.reserve_exact(usize::from(list.is_empty()));
    list.push(item);
}
