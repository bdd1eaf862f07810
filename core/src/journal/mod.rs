//! The journal makes a batch of writes safe to cut off anywhere, and possible to take back.
//!
//! A batch goes to the target in rounds, each journaled before it is sent. Then a commit records how each write went
//! and what else is to change, and only after that is the ledger touched. So a retry either finds the commit and
//! replays it, or finds the ledger as it was, settles the last round against the target, and decides the rest afresh.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::fault::Result;
use crate::format;
use crate::key::{KeyHash, RecordId};
use crate::ledger::{self, Books, Counted, Link, Trouble};
use crate::ownership::Baseline;
use crate::plan::{Entity, Plan};
use crate::ports::{Change, Ledger, Outcome, Record, Staging, Target, Write};
use crate::run::Tally;
use crate::staging::ChunkRef;
use crate::value::{Digest, Instant, Text, Value};

const WHAT: &str = "a run's journal";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub hash: KeyHash,
    pub action: Action,
    pub counted: Counted,
    pub before: Option<Box<Link>>,
    /// Names the record too.
    pub after: Link,
    /// What was open for the key, where the source may not send its row again.
    pub trouble: Option<Box<Trouble>>,
    /// Part of an undo, whose values are not the source's.
    pub reverts: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// Where the target assigns the id, the match fields find a record whose answer was lost.
    Create {
        found_by: Vec<(Text, Value)>,
    },
    Update(Vec<FieldChange>),
    Delete {
        image: Value,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    pub field: Text,
    pub before: Value,
    pub after: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Fate {
    Applied,
    /// The target assigned the id or stored values its own way, and this link holds in place of the intended one.
    AppliedAs(Box<Link>),
    Stale,
    Refused(String),
}

#[derive(Default, Serialize, Deserialize)]
struct Round {
    /// Of the rounds before this one.
    fates: Vec<Vec<Fate>>,
    intents: Vec<Intent>,
}

/// The result of a batch.
#[derive(Debug, Serialize, Deserialize)]
pub struct Commit {
    fates: Vec<Vec<Fate>>,
    /// By book, in the order in which to make them. The links of applied intents go without saying.
    pub changes: Vec<(String, Vec<Change>)>,
    pub chunks: Vec<ChunkRef>,
    pub tally: Tally,
    /// The batch's last key.
    pub through: Option<KeyHash>,
}

impl Commit {
    pub fn new(
        changes: Vec<(String, Vec<Change>)>,
        chunks: Vec<ChunkRef>,
        tally: Tally,
        through: Option<KeyHash>,
    ) -> Self {
        Self { fates: Vec::new(), changes, chunks, tally, through }
    }
}

/// The journal of one batch.
pub struct Journal<'a> {
    staging: &'a dyn Staging,
    name: String,
    rounds: Vec<Vec<Intent>>,
    fates: Vec<Vec<Fate>>,
}

impl<'a> Journal<'a> {
    pub fn new(staging: &'a dyn Staging, name: String) -> Self {
        Self { staging, name, rounds: Vec::new(), fates: Vec::new() }
    }

    /// Reads what earlier attempts left, and gives the commit if one of them got that far.
    pub async fn load(&mut self) -> Result<Option<Commit>> {
        while let Some(bytes) = self.staging.get(&self.round_name()).await? {
            let Round { fates, intents } = format::from_binary(WHAT, &bytes)?;
            self.fates = fates;
            self.rounds.push(intents);
        }
        let Some(bytes) = self.staging.get(&self.commit_name()).await? else { return Ok(None) };
        let commit: Commit = format::from_binary(WHAT, &bytes)?;
        if commit.fates.len() != self.rounds.len() {
            return Err(format::damaged(WHAT));
        }
        self.fates.clone_from(&commit.fates);
        Ok(Some(commit))
    }

    /// Journals the intents, makes their writes, and gives each intent with its fate.
    pub async fn apply(
        &mut self,
        plan: &Plan,
        target: &dyn Target,
        intents: Vec<Intent>,
        writes: Vec<Write>,
        last_call: Instant,
    ) -> Result<impl Iterator<Item = (&Intent, &Fate)>> {
        let mut round = Round { fates: self.fates.clone(), intents };
        let mut fates = vec![Fate::Stale; writes.len()];
        let mut by_entity: BTreeMap<&str, (Vec<usize>, Vec<Write>)> = BTreeMap::new();
        let names: Vec<Text> = round.intents.iter().map(|intent| intent.after.entity.clone()).collect();
        for (position, write) in writes.into_iter().enumerate() {
            let (positions, writes) = by_entity.entry(&names[position]).or_default();
            positions.push(position);
            writes.push(write);
        }
        for (entity, (positions, writes)) in &by_entity {
            take_images(target, plan.entity_named(entity)?, &mut round.intents, positions, writes).await?;
        }
        self.staging.put(&self.round_name(), format::to_binary(&round)).await?;
        for (entity, (positions, writes)) in &by_entity {
            let entity = plan.entity_named(entity)?;
            let outcomes = target.write_until(entity, writes, last_call).await?;
            for ((&position, write), outcome) in positions.iter().zip(writes).zip(outcomes) {
                fates[position] = match outcome {
                    Outcome::Done => Fate::Applied,
                    Outcome::Stored(record) => round.intents[position].as_stored(entity, write, &record),
                    Outcome::Stale => Fate::Stale,
                    Outcome::Refused(cause) => Fate::Refused(cause),
                };
            }
        }
        self.rounds.push(round.intents);
        self.fates.push(fates);
        Ok(self.rounds.last().into_iter().flatten().zip(self.fates.last().into_iter().flatten()))
    }

    /// Whether the round that was left open can only be settled by a search for the records that it created.
    pub fn needs_search(&self) -> bool {
        self.rounds.get(self.fates.len()).into_iter().flatten().any(|intent| !intent.found_by().is_empty())
    }

    /// Finds out from the target how the round went that an earlier attempt left open.
    pub async fn settle(&mut self, plan: &Plan, target: &dyn Target) -> Result<()> {
        let Some(intents) = self.rounds.get(self.fates.len()) else { return Ok(()) };
        let mut fates = vec![Fate::Stale; intents.len()];
        let mut by_lookup: BTreeMap<(&str, Vec<&str>), Vec<usize>> = BTreeMap::new();
        for (position, intent) in intents.iter().enumerate() {
            let fields = intent.found_by().iter().map(|(field, _)| field.as_str()).collect();
            by_lookup.entry((&intent.after.entity, fields)).or_default().push(position);
        }
        for ((entity, fields), positions) in by_lookup {
            let entity = plan.entity_named(entity)?;
            let records = if fields.is_empty() {
                let ids: Vec<_> = positions.iter().map(|&position| intents[position].after.id.clone()).collect();
                target.read(entity, &ids).await?
            } else {
                let fields: Vec<_> = fields.iter().filter_map(|field| entity.position(field)).collect();
                let key =
                    |&position: &usize| intents[position].found_by().iter().map(|(_, value)| value.clone()).collect();
                let hits = target.find(entity, &fields, &positions.iter().map(key).collect::<Vec<_>>()).await?;
                hits.into_iter().map(|hits| <[Record; 1]>::try_from(hits).ok().map(|[record]| record)).collect()
            };
            for (position, record) in positions.into_iter().zip(records) {
                fates[position] = intents[position].fate_given(entity, record);
            }
        }
        self.fates.push(fates);
        Ok(())
    }

    /// The intents that took effect, in order, each with its round and the link that it left.
    pub fn applied(&self) -> impl Iterator<Item = (usize, &Intent, &Link)> {
        let rounds = self.rounds.iter().zip(&self.fates).enumerate();
        rounds.flat_map(|(round, (intents, fates))| {
            intents.iter().zip(fates).filter_map(move |(intent, fate)| Some((round, intent, intent.link_after(fate)?)))
        })
    }

    /// Stores the commit, and tells whether there was anything to store.
    pub async fn commit(&self, commit: &mut Commit) -> Result<bool> {
        if self.rounds.is_empty() && commit.changes.is_empty() && commit.chunks.is_empty() {
            return Ok(false);
        }
        commit.fates.clone_from(&self.fates);
        self.staging.put(&self.commit_name(), format::to_binary(commit)).await?;
        Ok(true)
    }

    /// Brings the ledger up to a commit. Doing so twice does no harm.
    pub async fn replay(&self, ledger: &dyn Ledger, books: &Books, changes: Vec<(String, Vec<Change>)>) -> Result<()> {
        let links: BTreeMap<_, _> = self.applied().map(|(_, intent, link)| (intent.hash, (intent, link))).collect();
        let owners: BTreeMap<_, _> = links
            .iter()
            .filter_map(|(hash, (intent, link))| {
                owner_change(*hash, intent.before.as_deref(), link).map(|change| (change.key, change))
            })
            .collect();
        let links = links.iter().map(|(hash, (_, link))| ledger::change(*hash, Some(link))).collect();
        let journaled = [(books.links.clone(), links), (books.owners.clone(), owners.into_values().collect())];
        for (book, changes) in journaled.into_iter().chain(changes) {
            if !changes.is_empty() {
                ledger.write(&book, changes).await?;
            }
        }
        Ok(())
    }

    fn round_name(&self) -> String {
        format!("{}.{}.intents", self.name, self.rounds.len())
    }

    fn commit_name(&self) -> String {
        format!("{}.commit", self.name)
    }
}

/// Records whose key a newly linked record has, unless its id says so.
pub fn owner_change(hash: KeyHash, before: Option<&Link>, after: &Link) -> Option<Change> {
    let is_new = before
        .is_none_or(|before| (&before.id, &before.entity, before.is_linked()) != (&after.id, &after.entity, true));
    (is_new && after.is_linked() && after.id.derived_from() != Some(hash))
        .then(|| ledger::change(ledger::owner_key(&after.entity, &after.id), Some(&hash)))
}

/// A delete is journaled with the whole record, since the application's table may hold more than the entity says.
async fn take_images(
    target: &dyn Target,
    entity: &Entity,
    intents: &mut [Intent],
    positions: &[usize],
    writes: &[Write],
) -> Result<()> {
    let deletes = positions.iter().zip(writes).filter_map(|(&position, write)| match write {
        Write::Delete { seen } if !intents[position].reverts => Some((position, seen.id.clone())),
        _ => None,
    });
    let (positions, ids): (Vec<usize>, Vec<RecordId>) = deletes.unzip();
    if !ids.is_empty() {
        for (position, image) in positions.into_iter().zip(target.images(entity, &ids).await?) {
            intents[position].action = Action::Delete { image: image.unwrap_or_default() };
        }
    }
    Ok(())
}

impl Intent {
    pub fn link_after<'a>(&'a self, fate: &'a Fate) -> Option<&'a Link> {
        match fate {
            Fate::Applied => Some(&self.after),
            Fate::AppliedAs(link) => Some(link),
            Fate::Stale | Fate::Refused(_) => None,
        }
    }

    fn found_by(&self) -> &[(Text, Value)] {
        match &self.action {
            Action::Create { found_by } => found_by,
            _ => &[],
        }
    }

    /// Takes what the target made of a write into the link, so that it isn't mistaken for a local edit.
    fn as_stored(&self, entity: &Entity, write: &Write, stored: &Record) -> Fate {
        let mut link = Link { id: stored.id.clone(), ..self.after.clone() };
        for (position, field) in entity.fields.iter().enumerate().filter(|_| !self.reverts) {
            let tag = Digest::tag(&field.name);
            if let Write::Update { seen, set } = write {
                let was_written = set.iter().any(|(written, _)| *written == position);
                if !was_written && seen.values[position].digest() != link.last_known(tag) {
                    continue;
                }
            }
            let digest = stored.values[position].digest();
            match link.baseline(tag) {
                Some(baseline) => link.set(tag, Baseline::new(baseline.source, digest), None),
                None => link.set_unmapped(tag, digest),
            }
        }
        if link == self.after { Fate::Applied } else { Fate::AppliedAs(Box::new(link)) }
    }

    /// Whether a write whose answer was lost took effect, judging by the record now. In doubt an update didn't:
    /// deciding again then writes what is missing, and at worst opens a conflict.
    fn fate_given(&self, entity: &Entity, record: Option<Record>) -> Fate {
        match (&self.action, record) {
            (Action::Create { .. }, Some(record)) => {
                Fate::AppliedAs(Box::new(Link { id: record.id, ..self.after.clone() }))
            }
            (Action::Delete { .. }, None) => Fate::Applied,
            (Action::Update(changes), Some(record)) => {
                let now =
                    |change: &FieldChange| entity.position(&change.field).map(|field| record.values[field].digest());
                let some_arrived = changes.iter().any(|change| now(change) == Some(change.after.digest()));
                let some_missing = changes.iter().any(|change| now(change) == Some(change.before.digest()));
                if some_arrived && !some_missing { Fate::Applied } else { Fate::Stale }
            }
            _ => Fate::Stale,
        }
    }
}
