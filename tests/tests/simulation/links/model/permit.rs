//! What Inlet may do to a record, at any moment of any run.

use inlet_engine::{Item, Take};
use inlet_ports::{IdSource, RunId};
use inlet_value::{Object, RecordId, Value};

use super::{Bond, Certainty, Operation, Truth, Unjournaled, changed, is_live, lacks_record, row_of};
use crate::domain::{Applied, field, require};
use crate::links::Links;
use crate::links::feed::{Feed, RowId, Table};
use crate::links::source::table_of;
use crate::setup::PACKAGE;
use crate::world::{StepName, World};

/// A write that took effect, with the record's truth from before it.
struct Judged<'a> {
    step: &'a StepName,
    table: Table,
    write: &'a Applied,
    truth: Truth,
    operation: Operation,
}

impl World<Links> {
    pub fn judge(&mut self, step: &StepName, table: Table, write: &Applied) -> Result<(), String> {
        let run = step.run.clone().ok_or("something other than a step has written")?;
        let operation = match [&write.before, &write.after].map(|record| record.as_ref().is_some_and(is_live)) {
            [false, true] => Operation::Create,
            [true, false] => Operation::Delete,
            _ => Operation::Update,
        };
        let truth = self.model.records.get(&(table, write.id.clone())).cloned().unwrap_or_default();
        let judged = Judged { step, table, write, truth, operation };
        let feed = self.writer(&run, table, write);
        let mut causes = Vec::new();
        for row in self.rows_served_by(feed, &judged) {
            match self.permit(row, &judged) {
                Ok(()) => {
                    self.note_write(run, row, &judged);
                    return Ok(());
                }
                Err(cause) => causes.push(format!("{cause}, for {row:?}")),
            }
        }
        let why = causes.first().map_or("it touches a stranger", String::as_str);
        Err(format!("a write of {feed:?} is not permitted, since {why}: {write:?} on {:?}", judged.truth))
    }

    fn writer(&self, run: &RunId, table: Table, write: &Applied) -> Feed {
        let folders = self.memory.state.folders.lock().unwrap();
        let stored = &folders[&format!("{PACKAGE}/runs")][run.as_str()].body;
        let is_its =
            |connector: &&str| str::from_utf8(stored).unwrap().contains(&format!(r#""importer":"{connector}""#));
        let connector = self.setup.connectors().into_iter().find(is_its).expect("a run has an importer");
        let feeds: Vec<_> = self.setup.feeds_of(connector).filter(|feed| feed.tables().contains(&table)).collect();
        let is_patch = feeds[0] != Feed::People && changed(write) == Feed::Ratings.fields();
        if is_patch { Feed::Ratings } else { feeds[0] }
    }

    /// The rows that the record belongs to, or that may adopt it.
    fn rows_served_by(&self, feed: Feed, Judged { table, write, truth, operation, .. }: &Judged) -> Vec<RowId> {
        let (Some(before), after) = (&write.before, &write.after) else {
            return Vec::from_iter(write.after.as_ref().and_then(|after| truth.owner(feed, after)));
        };
        let mut rows = self.claimants(*table, truth, before);
        rows.retain(|row| row.0 == feed);
        let may_take = |row: &RowId| self.may_adopt(*row, truth) || self.may_succeed(*row, truth);
        rows.extend(feed.rows().filter(|row| *operation != Operation::Delete && may_take(row)));
        rows.sort_by_key(|row| truth.owner(feed, after.as_ref().unwrap_or(before)) != Some(*row));
        rows
    }

    /// By candidate, an account without a record may take over that of an account which the source has removed.
    fn may_succeed(&self, row: RowId, truth: &Truth) -> bool {
        let mut holders = row.0.rows().filter(|other| self.model.linked(*other) == Some(truth.serial));
        self.has_sought(row, &truth.emails)
            && self.model.linked(row).is_none()
            && holders.all(|holder| self.source.withdrawn.contains(&holder))
    }

    fn permit(&self, row: RowId, judged: &Judged) -> Result<(), String> {
        let Judged { write, truth, operation, .. } = judged;
        match operation {
            Operation::Delete => return self.permit_delete(row, judged),
            Operation::Create => self.permit_create(row, judged)?,
            Operation::Update => require(!changed(write).is_empty(), "it changed nothing")?,
        }
        if *operation == Operation::Create || changed(write).contains(&row.0.match_field()) {
            require(!self.has_twin(row, judged), "it made a twin")?;
        }
        let after = write.after.as_ref().ok_or("it removes a record that is marked as deleted")?;
        for name in changed(write).into_iter().filter(|name| *name != "gone") {
            let is_given_up =
                |item: &Item| item.field.as_deref() == Some(name) && item.record.as_ref() == Some(&write.id);
            let is_sources = self.setup.overwrites && !["number", "login"].contains(&name)
                || self.model.relink() == Some(Some(Take::Source));
            // An empty field is filled, and a value that the row has had may have become the baseline.
            let old = write.before.as_ref().map_or(&Value::Null, |before| field(before, name));
            let is_local = truth.local.contains(name)
                && !old.is_null()
                && self.source.forms(row).iter().all(|form| field(form, name) != old);
            require(
                !is_local || is_sources || self.model.surrendered.iter().any(is_given_up),
                &format!("{name} belongs to the application"),
            )?;
            self.permit_value(row, name, after, judged)?;
        }
        Ok(())
    }

    fn has_twin(&self, row: RowId, Judged { table, write, .. }: &Judged) -> bool {
        let is_twin = |((other, id), truth): (&(Table, RecordId), &Truth)| {
            let record = self.stored(other.name(), id).filter(|_| (other, id) != (table, &write.id));
            let is_near = other == table || self.model.linked(row) == Some(truth.serial);
            record.is_some_and(|record| is_near && is_live(&record) && truth.owner(row.0, &record) == Some(row))
        };
        self.model.records.iter().any(is_twin)
    }

    fn permit_create(&self, row: RowId, Judged { truth, .. }: &Judged) -> Result<(), String> {
        let is_known_severed = |sibling: RowId| {
            let least = if sibling == row { Certainty::Journaled } else { Certainty::Settled };
            self.model.bonds.get(&sibling).is_some_and(|bond| bond.is_severed && bond.certainty >= least)
        };
        let is_given_up = self.model.surrendered.iter().any(|item| row_of(item) == row && lacks_record(item));
        let is_deleted_here = row.siblings().any(is_known_severed) || truth.local.contains("gone") && !is_given_up;
        require(!is_deleted_here || self.model.restores_deleted(), "what was deleted here stays deleted")
    }

    fn permit_delete(&self, row: RowId, Judged { table, truth, .. }: &Judged) -> Result<(), String> {
        let is_elsewhere = self.source.rows.get(&row).is_some_and(|listed| table_of(row, listed) != *table);
        require(self.setup.deletes(row.0), "the mapping deletes nothing")?;
        require(self.source.withdrawn.contains(&row) || is_elsewhere, "the source still lists the row")?;
        let is_protected = |name: &str| !self.setup.overwrites || ["note", "number", "login"].contains(&name);
        let edit = truth.edited.iter().find(|(feed, name)| *feed == row.0 && is_protected(name));
        let is_given_up = self.model.surrendered.iter().any(|item| item.deletes && row_of(item) == row);
        edit.filter(|_| !is_given_up).map_or(Ok(()), |(_, name)| Err(format!("its {name} was edited here")))
    }

    /// The row must have said so at some time. That it is the latest is for `demand` to say.
    fn permit_value(&self, row: RowId, name: &str, record: &Object, judged: &Judged) -> Result<(), String> {
        let value = field(record, name);
        let giver = if name == "rating" && row.0 == Feed::People { RowId(Feed::Ratings, row.1) } else { row };
        let mut forms = self.source.forms(giver).iter();
        let was_said = match name {
            _ if name == row.0.match_field() => *value == row.key(),
            _ if !giver.0.fields().contains(&name) => false,
            // A read that people disturb adds up prices of different moments.
            "amount" => true,
            "person" => {
                let mut people = forms.filter_map(|form| RowId::in_value(Feed::People, field(form, name)));
                let leads_there = people.any(|person| self.has_led_to(person, value, judged.step));
                return require(leads_there, "it refers to a stranger, or to nothing");
            }
            _ => forms.any(|form| field(form, name) == value),
        };
        require(was_said, &format!("the row never gave {name} that value"))
    }

    /// At some moment of the step. No target makes one record's write conditional on another record.
    fn has_led_to(&self, person: RowId, id: &Value, step: &StepName) -> bool {
        let id = RecordId(id.to_key_text().as_ref().into());
        self.records_of(person).iter().any(|found| found.id == id)
            || self.model.former.get(&(person, Table::Person, id)).is_some_and(|until| *until >= step.began)
    }

    fn note_write(&mut self, run: RunId, row: RowId, Judged { step, table, write, operation, .. }: &Judged) {
        let losers = self.track(*table, write);
        let model = &mut self.model;
        model.writes.entry(run).or_default().push((row, *operation));
        model.losses += u32::from(losers.iter().any(|loser| loser.0 != row.0));
        for loser in losers {
            model.bonds.remove(&loser);
            model.bereft.extend(loser.siblings());
        }
        if let Some(truth) =
            model.records.get_mut(&(*table, write.id.clone())).filter(|_| *operation != Operation::Update)
        {
            truth.last_handler = Some(row.0);
            // It has passed to another key.
            truth.derived_from.take_if(|first| *operation == Operation::Create && first.0 == row.0 && *first != row);
        }
        if *operation == Operation::Delete {
            model.bereft.remove(&row);
            if let Some(marked) = model.records.get_mut(&(*table, write.id.clone())) {
                marked.edited.clear();
            }
            return;
        }
        if *operation == Operation::Create {
            model.forget_bonds(row);
        }
        let (truth, changed) = (model.records.get_mut(&(*table, write.id.clone())).unwrap(), changed(write));
        truth.local.retain(|name| !changed.contains(name));
        truth.stale.retain(|name| !changed.contains(name));
        truth.edited.retain(|(_, name)| !changed.contains(name));
        if write.before.is_none() && self.setup.ids == IdSource::Given {
            truth.derived_from = Some(row);
        }
        let serial = truth.serial;
        let is_its = write.after.as_ref().is_some_and(|after| is_live(after) && truth.owner(row.0, after) == Some(row));
        if model.bonds.get(&row).is_none_or(|bond| bond.serial != serial || bond.is_severed && is_its) {
            model.bonds.remove(&row);
            model
                .bonds
                .extend(is_its.then_some((row, Bond { serial, certainty: Certainty::Written, is_severed: false })));
        }
        model.unjournaled.push(Unjournaled { step: step.number, row, serial, is_answered: false });
    }
}
