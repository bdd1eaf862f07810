//! Whose each record is, known from what has happened to it and not from the engine's links.
//!
//! `permit` judges each write at the moment that it lands. `demand` and `screen` say what must be true of the records,
//! and of what Inlet shows, after a run during which nobody changed anything.

mod backup;
mod demand;
mod permit;
mod screen;

use std::collections::{BTreeMap, BTreeSet};

use inlet_engine::{Item, RunOptions, Take};
use inlet_ports::RunId;
use inlet_value::{Instant, Object, RecordId, Value};

use super::Links;
use super::feed::{Feed, RowId, Table};
use super::source::table_of;
use crate::domain::{Applied, field};
use crate::world::World;

const FIELDS: [&str; 11] =
    ["number", "login", "name", "email", "phone", "plan", "rating", "person", "amount", "note", "gone"];

#[derive(Default, Clone)]
pub struct LinkModel {
    pub records: BTreeMap<(Table, RecordId), Truth>,
    last_serial: u32,
    /// By table.
    pub highest_ids: [u64; 4],
    bonds: BTreeMap<RowId, Bond>,
    /// The rows that may be passed over, since someone other than their mapping has taken their record away.
    bereft: BTreeSet<RowId>,
    /// When each id last ceased to lead to a row's record.
    former: BTreeMap<(RowId, Table, RecordId), Instant>,
    /// The emails of the records that were ever marked as deleted.
    marked_emails: Vec<Value>,
    /// The rows for which someone has taken the local side of a delete or a stranger.
    kept: BTreeSet<RowId>,
    /// The items for which someone has taken the source, until a run has applied that.
    surrendered: Vec<Item>,
    /// Writes whose outcome isn't journaled yet.
    unjournaled: Vec<Unjournaled>,
    /// By run, the writes that took effect.
    writes: BTreeMap<RunId, Vec<(RowId, Operation)>>,
    /// The connectors that may have a run which is under way, or was cut off in the middle of a batch.
    pub unsettled: BTreeSet<&'static str>,

    pub is_stormy: bool,
    /// Of the quiet run that is under way.
    options: RunOptions,
    /// The bonds as that run began.
    outset: BTreeMap<RowId, Bond>,
    /// The rows that have got a record after a time without one.
    replaced: BTreeSet<RowId>,
    /// How often a mapping has lost a record to the user or to another mapping.
    losses: u32,
    /// The target or the state was restored or lost at some time.
    was_restored: bool,
    /// The state is older than the records, and no relink has been through them yet.
    pub is_state_behind: bool,
}

/// What the model knows about a record besides its values. It goes with the record, whatever becomes of the id.
#[derive(Debug, Clone, Default)]
pub struct Truth {
    serial: u32,
    /// The row from whose key Inlet derived the id.
    derived_from: Option<RowId>,
    /// The mapping that has created it or, since then, set or taken off the marks of a soft delete.
    last_handler: Option<Feed>,
    /// The fields whose values are the application's.
    local: BTreeSet<&'static str>,
    /// Those with an older value of the source's that Inlet can't tell from an edit.
    stale: BTreeSet<&'static str>,
    /// The fields that were edited while a mapping was sure to have the record linked.
    edited: BTreeSet<(Feed, &'static str)>,
    emails: Vec<Value>,
    /// The row whose match value someone has last edited away.
    pub former_key: Option<RowId>,
}

/// A link that Inlet has, or may have.
#[derive(Debug, Clone, Copy)]
struct Bond {
    serial: u32,
    certainty: Certainty,
    /// The user has deleted the record or edited its match value.
    is_severed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    /// Inlet may never learn of it.
    Written,
    /// Its own mapping knows of it.
    Journaled,
    /// It is in the ledger, where other mappings see it.
    Settled,
}

#[derive(Clone)]
struct Unjournaled {
    step: u64,
    row: RowId,
    serial: u32,
    is_answered: bool,
}

/// A soft delete is a delete, and taking its marks off a create.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Operation {
    Create,
    Update,
    Delete,
}

/// A record as it is now.
#[derive(Debug)]
pub struct Found {
    table: Table,
    id: RecordId,
    values: Object,
    truth: Truth,
}

fn is_live(record: &Object) -> bool {
    field(record, "gone").is_null()
}

fn changed(write: &Applied) -> Vec<&'static str> {
    let value = |record: &Option<Object>, name| record.as_ref().map_or(Value::Null, |it| field(it, name).clone());
    FIELDS.into_iter().filter(|name| value(&write.before, *name) != value(&write.after, *name)).collect()
}

fn row_of(item: &Item) -> RowId {
    RowId::parse(Feed::named(&item.mapping), &item.key).unwrap_or_else(|| panic!("no row has {item:?}"))
}

/// Whether the conflict is about a row whose link leads to a stranger, or in a relink to no live record.
fn lacks_record(item: &Item) -> bool {
    ["other match values", "has no record", "marked as deleted"].iter().any(|text| item.cause.contains(text))
}

impl Truth {
    /// The row whose match value the record has, or whose key gave it its id.
    fn owner(&self, feed: Feed, record: &Object) -> Option<RowId> {
        let derived = self.derived_from.and_then(|row| row.siblings().find(|sibling| sibling.0 == feed));
        derived.or_else(|| RowId::in_value(feed, field(record, feed.match_field())))
    }
}

impl LinkModel {
    pub fn note_answer(&mut self, step: u64) {
        self.unjournaled.iter_mut().filter(|write| write.step == step).for_each(|write| write.is_answered = true);
    }

    /// Each part of a step's journal holds the outcomes of the writes before it.
    pub fn note_journal(&mut self, step: u64) {
        for write in self.unjournaled.extract_if(.., |write| write.step == step).filter(|write| write.is_answered) {
            if let Some(bond) = self.bonds.get_mut(&write.row).filter(|bond| bond.serial == write.serial) {
                bond.certainty = bond.certainty.max(Certainty::Journaled);
            }
        }
    }

    pub fn note_outset(&mut self, options: RunOptions) {
        (self.options, self.outset) = (options, self.bonds.clone());
    }

    pub fn has_written(&self, run: &RunId) -> bool {
        self.writes.contains_key(run)
    }

    /// `items` are those that one decision is about.
    pub fn note_decision(&mut self, items: &[&Item], take: Take) {
        for item in items {
            let row = row_of(item);
            match (take, item.field.as_deref()) {
                (Take::Source, _) => self.surrendered.push((*item).clone()),
                (Take::Local, None | Some("login")) => drop(self.kept.insert(row)),
                (Take::Local, Some(name)) => {
                    let place = (Table::named(item.entity.as_ref().unwrap()), item.record.clone().unwrap());
                    let truth = self.records.get_mut(&place).expect("a conflict has a record");
                    truth.stale.extend(FIELDS.into_iter().find(|field| *field == name));
                }
            }
            // The row is to get a new record, now or when it is next listed.
            if take == Take::Source && lacks_record(item) {
                self.forget_bonds(row);
            }
        }
    }

    /// What a relink that is under way takes for each difference. `Some(None)` makes them conflicts.
    fn relink(&self) -> Option<Option<Take>> {
        self.options.relink.as_ref().map(|relink| relink.take)
    }

    /// Whether the run that is under way is to give each row a record.
    fn restores_deleted(&self) -> bool {
        self.options.restore_deleted || self.relink() == Some(Some(Take::Source))
    }

    pub fn forget_decisions(&mut self) {
        self.surrendered.clear();
    }

    fn forget_bonds(&mut self, row: RowId) {
        self.bonds.retain(|other, _| !row.siblings().any(|sibling| sibling == *other));
    }

    /// As [`Self::linked`], and other mappings see it.
    fn is_settled(&self, row: RowId) -> bool {
        self.bonds.get(&row).is_some_and(|bond| !bond.is_severed && bond.certainty == Certainty::Settled)
    }

    /// The serial of the record that the row is certain to be linked to.
    fn linked(&self, row: RowId) -> Option<u32> {
        let bond = self.bonds.get(&row).filter(|bond| !bond.is_severed && bond.certainty > Certainty::Written);
        bond.map(|bond| bond.serial)
    }
}

impl World<Links> {
    fn all_in(&self, tables: &[Table]) -> Vec<Found> {
        let found = self.model.records.iter().filter(|((table, _), _)| tables.contains(table));
        let found = found.map(|((table, id), truth)| {
            let values = self.stored(table.name(), id).expect("the model knows only records that exist");
            Found { table: *table, id: id.clone(), values, truth: truth.clone() }
        });
        found.collect()
    }

    /// With those that are marked as deleted.
    pub fn records_of(&self, row: RowId) -> Vec<Found> {
        let mut found = self.all_in(row.0.tables());
        found.retain(|found| found.truth.owner(row.0, &found.values) == Some(row));
        found
    }

    /// Match values count only in the entity that the row is routed to. Elsewhere it takes a link. If the application has
    /// entered the key a second time, the row's record is the one that it has written.
    pub fn live_record(&self, row: RowId) -> Option<Found> {
        let routed = self.source.rows.get(&row).map(|listed| table_of(row, listed));
        let is_linked = |found: &Found| self.model.linked(row) == Some(found.truth.serial);
        let live = self.records_of(row).into_iter().filter(|found| is_live(&found.values));
        let is_written = |found: &Found| {
            let said = |name| self.source.forms(row).iter().any(|form| field(form, name) == field(&found.values, name));
            row.0
                .fields()
                .iter()
                .any(|name| !found.truth.local.contains(name) && !field(&found.values, name).is_null() && said(name))
        };
        live.filter(|found| is_linked(found) || routed.is_none_or(|table| table == found.table))
            .max_by_key(|found| (is_linked(found), is_written(found)))
    }

    /// Whether the account has ever looked for one of these emails.
    fn has_sought(&self, row: RowId, emails: &[Value]) -> bool {
        row.0 == Feed::Accounts && self.source.forms(row).iter().any(|form| emails.contains(field(form, "email")))
    }

    /// The rows that may be linked to the record. An account may have adopted one whose login it couldn't write.
    fn claimants(&self, table: Table, truth: &Truth, record: &Object) -> Vec<RowId> {
        let feeds = self.setup.feeds().filter(|feed| feed.tables().contains(&table));
        let may_have_adopted = |row| !field(record, "login").is_null() && self.may_adopt(row, truth);
        let rows = feeds.flat_map(Feed::rows);
        rows.filter(|row| truth.owner(row.0, record) == Some(*row) || may_have_adopted(*row)).collect()
    }

    /// By candidate: the account has no other record, and the record no other account.
    fn may_adopt(&self, row: RowId, truth: &Truth) -> bool {
        let is_in_the_way = |other| self.model.linked(other).is_some_and(|it| (other == row) != (it == truth.serial));
        self.has_sought(row, &truth.emails) && !row.0.rows().any(is_in_the_way)
    }

    /// Keeps the records' truths in step with any write, and gives the rows that have lost their record by it.
    fn track(&mut self, table: Table, write: &Applied) -> Vec<RowId> {
        let (place, now) = ((table, write.id.clone()), self.now());
        if write.before.is_none() {
            self.model.last_serial += 1;
            self.model.records.insert(place.clone(), Truth { serial: self.model.last_serial, ..Truth::default() });
            let highest = &mut self.model.highest_ids[table as usize];
            *highest = write.id.as_str().parse().unwrap_or(0).max(*highest);
        }
        let truth = &self.model.records[&place];
        let mut losers = write.before.as_ref().map_or(Vec::new(), |before| self.claimants(table, truth, before));
        if let Some(after) = write.after.as_ref().filter(|after| is_live(after)) {
            let changed = changed(write);
            losers.retain(|row| changed.contains(&row.0.match_field()) && truth.owner(row.0, after) != Some(*row));
        }
        self.model.former.extend(losers.iter().map(|row| ((*row, table, write.id.clone()), now)));
        let Some(after) = &write.after else {
            self.model.records.remove(&place);
            return losers;
        };
        let email = Some(field(after, "email").clone()).filter(|email| !email.is_null());
        self.model.marked_emails.extend(email.clone().filter(|_| !is_live(after)));
        let emails = &mut self.model.records.get_mut(&place).unwrap().emails;
        emails.extend(email.filter(|email| !emails.contains(email)));
        losers
    }

    pub fn note_local_write(&mut self, table: Table, write: &Applied) {
        let place = (table, write.id.clone());
        let serial = self.model.records.get(&place).map(|truth| truth.serial);
        let losers = self.track(table, write);
        // Inlet may be about to delete it, and then take this for its own doing.
        let is_raced = losers.iter().any(|row| {
            let is_unsettled = self.setup.connector_of(row.0).is_some_and(|it| self.model.unsettled.contains(it));
            is_unsettled && self.setup.deletes(row.0) && self.source.withdrawn.contains(row)
        });
        let model = &mut self.model;
        model.losses += u32::from(!losers.is_empty());
        for row in &losers {
            model.bereft.extend(row.siblings());
            if let Some(bond) = model.bonds.get_mut(row).filter(|bond| Some(bond.serial) == serial) {
                bond.is_severed = true;
                if is_raced {
                    model.bonds.remove(row);
                }
            }
        }
        let Some(after) = &write.after else { return };
        let linked = model.bonds.keys().filter(|row| serial.is_some() && model.linked(**row) == serial);
        let (linked, changed): (Vec<_>, _) = (linked.map(|row| row.0).collect(), changed(write));
        let truth = model.records.get_mut(&place).unwrap();
        truth.local.extend(&changed);
        truth.edited.extend(linked.iter().flat_map(|feed| changed.iter().map(|name| (*feed, *name))));
        // A mapping that links the record anew takes it as it then is.
        truth.edited.retain(|(feed, _)| losers.iter().all(|row| row.0 != *feed));
        truth.former_key = losers.first().copied().filter(|_| is_live(after)).or(truth.former_key);
        for feed in [Feed::People, Feed::Accounts].into_iter().filter(|feed| changed.contains(&feed.match_field())) {
            if let Some(row) = RowId::in_value(feed, field(after, feed.match_field())) {
                let truth = model.records.get_mut(&place).unwrap();
                truth.local.remove(feed.match_field());
                truth.edited.retain(|(_, name)| *name != feed.match_field());
                // A new record with the id and the match value of a deleted one is that one, edited, for all that anyone can tell.
                if write.before.is_none() && model.former.contains_key(&(row, table, write.id.clone())) {
                    truth.stale.extend(FIELDS);
                }
                model.forget_bonds(row);
            }
        }
    }
}
