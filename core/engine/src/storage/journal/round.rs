//! The writes that go to the target together, and their intents as the journal stores them.
//!
//! A stored round consists of the format number, each intent preceded by `true`, a closing `false`, the images of the
//! records to delete by position, and the write results of the earlier rounds. An intent ends with its link in the
//! ledger's encoding, so that a link is encoded only once. Links are prefix-compressed: each is stored as the length of
//! the prefix that it shares with the previous link, and the remaining bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use inlet_plan::Plan;
use inlet_ports::{Change, Outcome, Target, Write};
use inlet_value::format::{self, FORMAT};
use inlet_value::{Instant, KeyHash, RecordId, Result, Text, Value};

use super::cycle::{self, Vacated};
use super::intent::{IntendedWrite, Intent, Marks, WriteResult};
use super::{AppliedWrite, WHAT, owner_change};
use crate::storage::ledger::Link;

/// The usual size of an intent, or of an uncompressed link.
const INTENT_BYTES: usize = 320;

/// An intent's flags.
const REVERTS: u8 = 1;
const ABRIDGED: u8 = 2;

pub struct JournalRound {
    body: Vec<u8>,
    /// The entries' links, uncompressed.
    links: Vec<u8>,
    /// The last link as the journal stores it, uncompressed.
    last_link: Vec<u8>,
    entries: Vec<JournalEntry>,
    /// The writes by entity, each with its position in the round.
    writes: BTreeMap<Text, (Vec<usize>, Vec<Write>)>,
    cycles: Vec<TargetCall>,
    /// By entity, the positions and record ids of the deletes. An undo's deletes are left out.
    deletes: BTreeMap<Text, (Vec<usize>, Vec<RecordId>)>,
}

/// A round that is ready to be stored and then sent.
pub(super) struct SealedRound {
    pub body: Bytes,
    links: Bytes,
    entries: Vec<JournalEntry>,
    calls: Vec<TargetCall>,
}

/// Writes that go to the target in one call.
struct TargetCall {
    entity: Text,
    positions: Vec<usize>,
    writes: Vec<Write>,
    /// `Some` if the writes form a cycle.
    vacated: Option<Vec<Vacated>>,
}

struct JournalEntry {
    hash: KeyHash,
    start: usize,
    link: Range<usize>,
    owner: Option<Change>,
}

impl JournalRound {
    pub fn with_capacity(writes: usize) -> Self {
        let mut body = Vec::with_capacity(1 + writes * INTENT_BYTES);
        body.push(FORMAT);
        let links = Vec::with_capacity(writes * INTENT_BYTES);
        Self {
            body,
            links,
            last_link: Vec::new(),
            entries: Vec::with_capacity(writes),
            writes: BTreeMap::new(),
            cycles: Vec::new(),
            deletes: BTreeMap::new(),
        }
    }

    pub fn push(&mut self, intent: &Intent, write: Write) {
        let position = self.note(intent, &write);
        let (positions, writes) = self.writes.entry(intent.after.entity.clone()).or_default();
        positions.push(position);
        writes.push(write);
    }

    /// Adds writes to one entity that can only take effect together.
    pub fn push_cycle(&mut self, entity: &str, cycle: Vec<(Intent, Write)>, vacated: Vec<Vacated>) {
        let (positions, writes) = cycle.into_iter().map(|(intent, write)| (self.note(&intent, &write), write)).unzip();
        self.cycles.push(TargetCall { entity: entity.into(), positions, writes, vacated: Some(vacated) });
    }

    /// Encodes the intent and returns its position in the round.
    fn note(&mut self, intent: &Intent, write: &Write) -> usize {
        let Intent { hash, action, counted, before, after, issues, reverts, .. } = intent;
        let (position, start, link_start) = (self.entries.len(), self.body.len() + 1, self.links.len());
        format::append(&(FORMAT, after), &mut self.links);
        let link = link_start..self.links.len();
        let abridged = intent.abridged().map(|[before, after]| (before, format::to_binary(&after)));
        let (old, new) = match &abridged {
            Some((before, after)) => (Some(before), &after[..]),
            None => (before.as_deref(), &self.links[link.clone()]),
        };
        let flags = (u8::from(*reverts) * REVERTS) | (u8::from(abridged.is_some()) * ABRIDGED);
        let shared = format::shared_start(&self.last_link, new);
        let rest = &new[shared..];
        format::append(&(true, hash, action, counted, old, issues, flags, shared, rest.len()), &mut self.body);
        self.last_link.truncate(shared);
        self.last_link.extend_from_slice(rest);
        self.body.extend_from_slice(rest);
        let owner = owner_change(*hash, before.as_deref(), after);
        self.entries.push(JournalEntry { hash: *hash, start, link, owner });
        if let (Write::Delete { seen }, false) = (write, reverts) {
            let (positions, ids) = self.deletes.entry(after.entity.clone()).or_default();
            positions.push(position);
            ids.push(seen.id.clone());
        }
        position
    }

    /// Completes the round for storing. A delete is journaled with the whole record, since the application's table may
    /// have more columns than the entity lists.
    pub(super) async fn seal(
        mut self,
        plan: &Plan,
        target: &dyn Target,
        earlier: &[Vec<WriteResult>],
    ) -> Result<SealedRound> {
        let mut images: Vec<(usize, Option<Value>)> = Vec::new();
        for (entity, (positions, ids)) in self.deletes {
            images.extend(positions.into_iter().zip(target.images(plan.linked_entity(&entity)?, &ids).await?));
        }
        format::append(&(false, images, earlier), &mut self.body);
        let call = |(entity, (positions, writes))| TargetCall { entity, positions, writes, vacated: None };
        let calls = self.writes.into_iter().map(call).chain(self.cycles).collect();
        Ok(SealedRound { body: self.body.into(), links: self.links.into(), entries: self.entries, calls })
    }
}

impl SealedRound {
    /// Makes the writes. Returns the result of each, and adds the links of those that took effect to `landed`.
    pub async fn send(
        self,
        plan: &Plan,
        target: &dyn Target,
        write_deadline: Instant,
        landed: &mut Vec<AppliedWrite>,
    ) -> Result<Vec<WriteResult>> {
        let mut write_results = vec![WriteResult::Stale; self.entries.len()];
        for TargetCall { entity, positions, writes, vacated } in self.calls {
            let entity = plan.linked_entity(&entity)?;
            let outcomes = match vacated {
                Some(vacated) => cycle::send(target, entity, (&writes, &vacated), write_deadline).await?,
                None => target.write_until(entity, &writes, write_deadline).await?,
            };
            landed.reserve(writes.len());
            for ((position, write), outcome) in positions.into_iter().zip(writes).zip(outcomes) {
                let JournalEntry { hash, start, link, owner } = &self.entries[position];
                write_results[position] = match outcome {
                    Outcome::Done => {
                        landed.push(AppliedWrite {
                            hash: *hash,
                            link: self.links.slice(link.clone()),
                            owner: owner.clone(),
                        });
                        WriteResult::Applied
                    }
                    Outcome::Stored(record) => {
                        let whole = |_, _: &[u8]| format::from_binary(WHAT, &self.links[link.clone()]);
                        let intent = take_intent(&mut &self.body[*start..], whole)?;
                        let write_result = intent.as_stored(entity, &write, &record);
                        landed.extend(intent.link_after(&write_result).map(|link| AppliedWrite::of(&intent, link)));
                        write_result
                    }
                    Outcome::Stale => WriteResult::Stale,
                    Outcome::Refused(cause) => WriteResult::Refused(cause),
                };
            }
        }
        Ok(write_results)
    }
}

/// Decodes a stored round into its intents and the write results of the rounds before it.
pub(super) fn read(mut body: &[u8]) -> Result<(Vec<Intent>, Vec<Vec<WriteResult>>)> {
    format::check(WHAT, format::take::<u8>(WHAT, &mut body)?.into())?;
    let (mut intents, mut link) = (Vec::new(), Vec::new());
    while format::take(WHAT, &mut body)? {
        intents.push(take_intent(&mut body, |shared, rest| {
            link.truncate(shared);
            link.extend_from_slice(rest);
            format::from_binary(WHAT, &link)
        })?);
    }
    let (images, earlier): (Vec<(usize, Option<Value>)>, _) = format::take(WHAT, &mut body)?;
    for (position, image) in images {
        let intent = intents.get_mut(position).ok_or_else(|| format::damaged(WHAT))?;
        intent.action = IntendedWrite::Delete { image: image.unwrap_or_default() };
    }
    Ok((intents, earlier))
}

/// Decodes the next intent. `link` is given the length of the prefix that its link shares, and the remaining bytes.
fn take_intent(body: &mut &[u8], link: impl FnOnce(usize, &[u8]) -> Result<Link>) -> Result<Intent> {
    let (hash, action, counted, before, issues, flags, shared, rest): (_, _, _, _, _, u8, usize, &[u8]) =
        format::take(WHAT, body)?;
    let marks = if flags & ABRIDGED == 0 { Marks::All } else { Marks::Changed };
    Ok(Intent {
        hash,
        action,
        counted,
        before,
        after: link(shared, rest)?,
        issues,
        reverts: flags & REVERTS != 0,
        marks,
    })
}
