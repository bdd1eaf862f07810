//! The journal makes a batch of writes safe to interrupt at any point, and possible to undo.
//!
//! A batch goes to the target in rounds, each journaled before it is sent. Then a commit records how each write went
//! and what else is to change, and only after that is the ledger touched. So a retry either finds the commit and
//! replays it, or finds the ledger as it was, asks the target how the last round went, and decides the rest afresh.

mod cycle;
mod format_1;
mod intent;
mod round;

use std::collections::BTreeMap;

use bytes::Bytes;
use inlet_plan::Plan;
use inlet_ports::{Change, Ledger, Record, Staging, Target, read_unlisted};
use inlet_value::{Instant, KeyHash, Result, format};
use serde::{Deserialize, Serialize};

use crate::run::JobCounts;
use crate::storage::ledger::{self, Keyspaces, Link, LinkState};
use crate::storage::staging::ChunkRef;
pub use cycle::Vacated;
pub use intent::{FieldChange, IntendedWrite, Intent, Marks, WriteResult};
pub use round::JournalRound;

const WHAT: &str = "a run's journal";

/// The result of a batch.
#[derive(Debug, Serialize, Deserialize)]
pub struct Commit {
    write_results: Vec<Vec<WriteResult>>,
    /// The ledger changes by keyspace, in the order in which to make them. The links of applied intents are not listed,
    /// since the journal's rounds have them.
    pub changes: Vec<(String, Vec<Change>)>,
    pub chunks: Vec<ChunkRef>,
    pub counts: JobCounts,
    /// The batch's last key.
    pub through: Option<KeyHash>,
}

impl Commit {
    pub fn new(
        changes: Vec<(String, Vec<Change>)>,
        chunks: Vec<ChunkRef>,
        counts: JobCounts,
        through: Option<KeyHash>,
    ) -> Self {
        Self { write_results: Vec::new(), changes, chunks, counts, through }
    }
}

/// The journal of one batch.
pub struct Journal<'a> {
    staging: &'a dyn Staging,
    name: String,
    /// The rounds that were loaded from staging.
    rounds: Vec<Vec<Intent>>,
    /// The write results per round: first of the loaded rounds, then of those sent since.
    write_results: Vec<Vec<WriteResult>>,
    /// The writes that took effect in the rounds sent since loading.
    landed: Vec<AppliedWrite>,
}

/// The ledger entries that follow from a write that took effect.
struct AppliedWrite {
    hash: KeyHash,
    link: Bytes,
    owner: Option<Change>,
}

impl AppliedWrite {
    fn of(intent: &Intent, link: &Link) -> Self {
        let owner = owner_change(intent.hash, intent.before.as_deref(), link);
        Self { hash: intent.hash, link: format::to_binary(link), owner }
    }
}

impl<'a> Journal<'a> {
    pub fn new(staging: &'a dyn Staging, name: String) -> Self {
        Self { staging, name, rounds: Vec::new(), write_results: Vec::new(), landed: Vec::new() }
    }

    /// Loads what earlier attempts have journaled, and returns the commit if one of them got that far.
    pub async fn load(&mut self) -> Result<Option<Commit>> {
        while let Some(bytes) = self.staging.get(&self.round_name(self.rounds.len())).await? {
            let (intents, write_results) = round::read(&bytes)?;
            self.write_results = write_results;
            self.rounds.push(intents);
        }
        let Some(bytes) = self.staging.get(&self.commit_name()).await? else { return Ok(None) };
        let commit: Commit = match bytes.first() {
            Some(1) => format::from_binary::<format_1::StoredCommit>(WHAT, &bytes)?.into(),
            _ => format::from_binary(WHAT, &bytes)?,
        };
        if commit.write_results.len() != self.rounds.len() {
            return Err(format::damaged(WHAT));
        }
        self.write_results.clone_from(&commit.write_results);
        Ok(Some(commit))
    }

    /// As [`Self::load`], to go on with the batch. The links get back the marks that the journal has left out, which the
    /// ledger has whether or not the commit has reached it.
    pub async fn reopen(&mut self, ledger: &dyn Ledger, keyspaces: &Keyspaces) -> Result<Option<Commit>> {
        let commit = self.load().await?;
        let abridged: Vec<_> = self.rounds.iter_mut().flatten().filter(|it| it.marks == Marks::Changed).collect();
        let hashes: Vec<_> = abridged.iter().map(|intent| intent.hash).collect();
        for (intent, stored) in abridged.into_iter().zip(ledger::get::<Link>(ledger, &keyspaces.links, &hashes).await?)
        {
            intent.after.fields = intent.after.fields.over(&stored.map(|link| link.fields).unwrap_or_default());
        }
        Ok(commit)
    }

    /// Journals the round's intents, makes its writes, and returns the result of each. An open round must be settled
    /// first.
    pub async fn apply(
        &mut self,
        plan: &Plan,
        target: &dyn Target,
        round: JournalRound,
        write_deadline: Instant,
    ) -> Result<&[WriteResult]> {
        let (number, round) = (self.write_results.len(), round.seal(plan, target, &self.write_results).await?);
        self.staging.put(&self.round_name(number), round.body.clone()).await?;
        self.write_results.push(round.send(plan, target, write_deadline, &mut self.landed).await?);
        Ok(&self.write_results[number])
    }

    /// Whether the round that was left open can only be settled by a search for the records that it created.
    pub fn needs_search(&self) -> bool {
        self.rounds.get(self.write_results.len()).into_iter().flatten().any(|intent| !intent.found_by().is_empty())
    }

    /// Asks the target what became of the writes in the round that an earlier attempt left open.
    pub async fn settle(&mut self, plan: &Plan, target: &dyn Target) -> Result<()> {
        let Some(intents) = self.rounds.get(self.write_results.len()) else { return Ok(()) };
        let mut write_results = vec![WriteResult::Stale; intents.len()];
        let mut by_lookup: BTreeMap<(&str, Vec<&str>), Vec<usize>> = BTreeMap::new();
        for (position, intent) in intents.iter().enumerate() {
            let fields = intent.found_by().iter().map(|(field, _)| field.as_str()).collect();
            by_lookup.entry((&intent.after.entity, fields)).or_default().push(position);
        }
        for ((entity, fields), positions) in by_lookup {
            let entity = plan.linked_entity(entity)?;
            let mut records = if fields.is_empty() {
                let ids: Vec<_> = positions.iter().map(|&position| intents[position].after.id.clone()).collect();
                target.read(entity, &ids).await?
            } else {
                let fields: Vec<_> = fields.iter().filter_map(|field| entity.position(field)).collect();
                let key =
                    |&position: &usize| intents[position].found_by().iter().map(|(_, value)| value.clone()).collect();
                let hits = target.find(entity, &fields, &positions.iter().map(key).collect::<Vec<_>>()).await?;
                hits.into_iter().map(|hits| <[Record; 1]>::try_from(hits).ok().map(|[record]| record)).collect()
            };
            let is_create = |position: usize| matches!(intents[position].action, IntendedWrite::Create { .. });
            let new = positions.iter().zip(&mut records).filter(|(position, _)| is_create(**position));
            read_unlisted(target, entity, new.filter_map(|(_, record)| record.as_mut()).collect()).await?;
            for (position, record) in positions.into_iter().zip(records) {
                write_results[position] = intents[position].write_result_given(entity, record);
            }
        }
        self.write_results.push(write_results);
        Ok(())
    }

    /// The loaded intents that took effect, in order, each with its round and the link that it left.
    pub fn applied(&self) -> impl Iterator<Item = (usize, &Intent, &Link)> {
        let rounds = self.rounds.iter().zip(&self.write_results).enumerate();
        rounds.flat_map(|(round, (intents, write_results))| {
            intents
                .iter()
                .zip(write_results)
                .filter_map(move |(intent, write_result)| Some((round, intent, intent.link_after(write_result)?)))
        })
    }

    /// Stores the commit. Returns false if there was nothing to store.
    pub async fn commit(&self, commit: &mut Commit) -> Result<bool> {
        if self.write_results.is_empty() && commit.changes.is_empty() && commit.chunks.is_empty() {
            return Ok(false);
        }
        commit.write_results.clone_from(&self.write_results);
        self.staging.put(&self.commit_name(), format::to_binary(commit)).await?;
        Ok(true)
    }

    /// Applies a commit to the ledger. This is idempotent.
    pub async fn replay(
        self,
        ledger: &dyn Ledger,
        keyspaces: &Keyspaces,
        changes: Vec<(String, Vec<Change>)>,
    ) -> Result<()> {
        let mut landed: Vec<_> = self.applied().map(|(_, intent, link)| AppliedWrite::of(intent, link)).collect();
        landed.extend(self.landed);
        landed.sort_by_key(|landed| landed.hash);
        let (mut links, mut owners) = (Vec::with_capacity(landed.len()), BTreeMap::new());
        let mut landed = landed.into_iter().peekable();
        while let Some(AppliedWrite { hash, link, owner }) = landed.next() {
            if landed.peek().is_none_or(|later| later.hash != hash) {
                links.push(Change { key: hash, value: Some(link) });
                owners.extend(owner.map(|change| (change.key, change)));
            }
        }
        let journaled = [(keyspaces.links.clone(), links), (keyspaces.owners.clone(), owners.into_values().collect())];
        for (keyspace, changes) in journaled.into_iter().chain(changes) {
            if !changes.is_empty() {
                ledger.write(&keyspace, changes).await?;
            }
        }
        Ok(())
    }

    fn round_name(&self, number: usize) -> String {
        format!("{}.{number}.intents", self.name)
    }

    fn commit_name(&self) -> String {
        format!("{}.commit", self.name)
    }
}

/// The ledger change that records which key a newly linked record belongs to. None is needed if the record's id is
/// derived from that key.
pub fn owner_change(hash: KeyHash, before: Option<&Link>, after: &Link) -> Option<Change> {
    let is_new = before
        .is_none_or(|before| (&before.id, &before.entity, before.is_linked()) != (&after.id, &after.entity, true));
    // A soft-deleted record may have belonged to another key in the meantime.
    let is_revived = before.is_some_and(|before| matches!(before.state, LinkState::SoftDeleted(_)));
    (is_new && after.is_linked() && (is_revived || after.id.derived_from() != Some(hash)))
        .then(|| ledger::change(ledger::owner_key(&after.entity, &after.id), Some(&hash)))
}
