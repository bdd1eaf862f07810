//! Detects a target that was restored from a backup. A few records that the last runs wrote are read again: after a
//! restore they hold their earlier values, or are gone.

use inlet_plan::{Mapping, Plan};
use inlet_ports::{Ledger, Record, Target};
use inlet_value::{Digest, Result};

use crate::Engine;
use crate::run::{JobKind, Mismatch, RecentWrite, Run, WriteKind};
use crate::storage::journal::{IntendedWrite, Intent, Journal};
use crate::storage::ledger::{self, Keyspaces, Link, LinkState};
use crate::write::link_matches;

const RECENT_WRITES: usize = 10;
/// How many batches of a run's journal are read at most. Most batches of a long journal have no write.
const BATCHES: usize = 20;
/// The weight of evidence that proves a restore. People delete a new record or two, or revert a change, without any
/// backup. See [`RestoreEvidence::weight`].
const PROOF: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum RestoreEvidence {
    AsWritten,
    AsBefore,
    Gone,
    /// Something else has happened to the record since.
    None,
}

impl RestoreEvidence {
    fn weight(self) -> u32 {
        match self {
            Self::AsBefore => 2,
            Self::Gone => 1,
            Self::AsWritten | Self::None => 0,
        }
    }
}

impl Engine {
    /// Puts a sample of a finished run's writes at the front of `recent_writes`, which is grouped by run.
    pub(crate) async fn add_recent_writes(
        &self,
        partition: &str,
        run: &Run,
        mapping: &Mapping,
        recent_writes: &mut Vec<Vec<RecentWrite>>,
    ) -> Result<()> {
        let jobs = run.job_queue.jobs.iter().enumerate().filter(|(_, job)| {
            job.kind() == JobKind::Records && job.mapping == mapping.key && job.counts.has_written()
        });
        let (mut newest, mut loads) = (Vec::new(), 0);
        'journal: for (position, job) in jobs.filter(|_| mapping.composite.is_none()) {
            for range in 0..job.ranges {
                let task = self.store(partition).tasks(run.id()).get(&Run::job_task(position, range)).await?;
                let written = task.and_then(|task| task.write).filter(|written| written.counts.has_written());
                for batch in 0..written.map_or(0, |written| written.batches) {
                    let name = run.journal_name(partition, position, range, batch);
                    let mut journal = Journal::new(&*self.ports.staging, name);
                    journal.load().await?;
                    newest.extend(
                        journal.applied().filter_map(|(_, intent, _)| recent_write(intent)).take(RECENT_WRITES),
                    );
                    loads += 1;
                    if newest.len() >= RECENT_WRITES || loads >= BATCHES {
                        break 'journal;
                    }
                }
            }
        }
        recent_writes.insert(0, newest);
        let mut seen = std::collections::BTreeSet::new();
        for of_run in recent_writes.iter_mut() {
            of_run.retain(|recent_write| seen.len() < RECENT_WRITES && seen.insert(recent_write.hash));
        }
        recent_writes.retain(|of_run| !of_run.is_empty());
        Ok(())
    }
}

/// The evidence that a write can later give. Overwritten local edits are left out, since the application may well write
/// such a value again without any backup.
fn recent_write(intent: &Intent) -> Option<RecentWrite> {
    let write = match &intent.action {
        IntendedWrite::Create { .. } => WriteKind::Created,
        IntendedWrite::Delete { .. } => WriteKind::Deleted,
        IntendedWrite::Update(changes) => {
            let (link, changes) = (intent.before.as_ref()?, changes.iter());
            let before = changes.map(|change| (Digest::tag(&change.field), change.before.digest()));
            let before: Vec<_> = before.filter(|(tag, value)| link.last_known(*tag) == *value).collect();
            WriteKind::Updated(Some(before).filter(|before| !before.is_empty())?)
        }
    };
    Some(RecentWrite { hash: intent.hash, write })
}

/// A backup lacks whole runs, the newest ones. So evidence is collected from the newest run backwards, up to the first
/// run of which a write is still in place.
pub(crate) async fn find_restore(
    plan: &Plan,
    mapping: &Mapping,
    (ledger, target): (&dyn Ledger, &dyn Target),
    recent_writes: &[Vec<RecentWrite>],
) -> Result<Option<Mismatch>> {
    let all: Vec<_> = recent_writes.iter().flatten().collect();
    let hashes: Vec<_> = all.iter().map(|recent_write| recent_write.hash).collect();
    let links = ledger::get::<Link>(ledger, &Keyspaces::of(plan, mapping).links, &hashes).await?;
    let mut neighbours = vec![Vec::new(); all.len()];
    for other in plan.neighbours(mapping) {
        let theirs = ledger::get::<Link>(ledger, &Keyspaces::of(plan, other).links, &hashes).await?;
        neighbours.iter_mut().zip(theirs).for_each(|(neighbours, link)| neighbours.extend(link));
    }
    let mut observed = vec![RestoreEvidence::None; all.len()];
    for destination in mapping.destinations() {
        let here = links.iter().enumerate().filter_map(|(position, link)| Some((position, link.as_ref()?)));
        let here: Vec<_> =
            here.filter(|(_, link)| link.entity == destination.entity.key && !link.has_passed_on()).collect();
        if here.is_empty() {
            continue;
        }
        let ids: Vec<_> = here.iter().map(|(_, link)| link.id.clone()).collect();
        for ((position, link), record) in here.into_iter().zip(target.read(&destination.entity, &ids).await?) {
            observed[position] = evidence_of(destination, all[position], link, &neighbours[position], record);
        }
    }
    let mut observed = observed.into_iter();
    let by_run = recent_writes.iter().map(|of_run| observed.by_ref().take(of_run.len()).collect::<Vec<_>>());
    let evidence: Vec<_> =
        by_run.take_while(|of_run| !of_run.contains(&RestoreEvidence::AsWritten)).flatten().collect();
    let is_proof = evidence.iter().map(|one| one.weight()).sum::<u32>() >= PROOF;
    let has_old_values = evidence.contains(&RestoreEvidence::AsBefore);
    Ok(is_proof.then_some(if has_old_values { Mismatch::TargetRestored } else { Mismatch::RecordsGone }))
}

/// What one record shows about a restore. The links tell what Inlet itself has done since, by an undo or through
/// another mapping.
fn evidence_of(
    mapping: &Mapping,
    recent_write: &RecentWrite,
    link: &Link,
    neighbours: &[Link],
    record: Option<Record>,
) -> RestoreEvidence {
    let entity = &mapping.entity;
    let is_superseded = |other: &Link| match link.state {
        LinkState::Linked => !other.is_linked() || other.id != link.id,
        _ => other.linked_by > link.linked_by,
    };
    if neighbours.iter().any(is_superseded) {
        return RestoreEvidence::None;
    }
    match (
        &recent_write.write,
        record.filter(|record| link_matches(mapping, entity, (recent_write.hash, link), record)),
    ) {
        (WriteKind::Deleted, Some(_)) if link.state == LinkState::Deleted => RestoreEvidence::AsBefore,
        (WriteKind::Created, None) if link.is_linked() => RestoreEvidence::Gone,
        (WriteKind::Deleted, None) | (WriteKind::Created, Some(_)) => RestoreEvidence::AsWritten,
        (WriteKind::Updated(before), Some(record)) => {
            let now = |tag: u32| {
                let field = entity.fields.iter().position(|field| Digest::tag(&field.name) == tag)?;
                Some(record.values[field].digest())
            };
            let is_inlets = |tag: u32| {
                let writers = neighbours.iter().filter(|other| other.writer(tag).is_some());
                writers.chain([link]).any(|link| Some(link.last_known(tag)) == now(tag))
            };
            match before {
                _ if before.iter().any(|(tag, _)| is_inlets(*tag)) => RestoreEvidence::AsWritten,
                _ if before.iter().all(|(tag, before)| now(*tag) == Some(*before)) => RestoreEvidence::AsBefore,
                _ => RestoreEvidence::None,
            }
        }
        _ => RestoreEvidence::None,
    }
}
