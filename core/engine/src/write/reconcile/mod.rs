//! Decides what to do with one key, given its row, its link and its record. Nothing here does I/O.

mod create;
mod delete;
mod relink;
mod stranger;
mod update;
mod want;

use inlet_plan::Mapping;
use inlet_ports::{ColumnRules, Record, Write};
use inlet_value::{KeyHash, Result, Stamp, Text, Value, ValueError};

use super::layout::{EntityLayout, passive_rules};
use super::locate::Location;
use super::verify::link_matches;
use super::work::{RecordTask, RecordWork};
use super::{JobContext, columns};
use crate::run::Take;
use crate::storage::journal::{FieldChange, IntendedWrite, Intent, Marks};
use crate::storage::ledger::{Counted, Link};
use crate::write::ownership;
use delete::is_marked_by_inlet;
use want::WantedValue;
pub use want::value_of;

#[expect(clippy::large_enum_variant, reason = "a step is taken apart at once, and most are writes when speed counts")]
pub enum Reconciled {
    Write(Intent, Write),
    Nothing,
}

pub struct Reconciler<'a> {
    context: &'a JobContext,
    /// The mapping that owns the records, once per entity that it writes.
    destinations: Vec<Destination<'a>>,
    /// A line table has its rows as parents.
    has_lines: bool,
}

struct Destination<'a> {
    mapping: &'a Mapping,
    layout: EntityLayout,
    passive: Vec<bool>,
    /// Per field, the rules of its column, if they can change a value.
    columns: Vec<Option<&'a ColumnRules>>,
    match_fields: Vec<usize>,
    /// Why it can create no record.
    unfilled: Option<ValueError>,
}

/// What a link keeps of its row, apart from the fields.
#[derive(PartialEq)]
struct RowMetadata<'a> {
    seeded: bool,
    aliases: &'a [(Text, KeyHash)],
    stamp: Option<Stamp>,
    outlived_tombstone: bool,
}

impl<'a> Reconciler<'a> {
    pub fn new(context: &'a JobContext) -> Result<Self> {
        let owner = context.owner();
        let destination = |mapping: &'a Mapping| {
            let rules = context.preflight.rules(&mapping.entity.key);
            let changes_values = |it: &&ColumnRules| it.takes_empty_text || it.fits_values();
            Ok(Destination {
                mapping,
                columns: mapping
                    .entity
                    .fields
                    .iter()
                    .map(|field| rules.columns.get(&field.name).filter(changes_values))
                    .collect(),
                match_fields: mapping.match_fields(),
                unfilled: columns::unfilled(&context.plan, mapping, rules),
                layout: EntityLayout::in_table(&context.plan, &mapping.entity, rules, context.now)?,
                passive: passive_rules(mapping),
            })
        };
        let has_lines = context.plan.mappings.iter().any(|lines| context.mapping().has_as_lines(lines));
        Ok(Self { context, has_lines, destinations: owner.destinations().map(destination).collect::<Result<_>>()? })
    }

    /// The destination mapping of the key's row, if the key has a row.
    pub fn destination(&self, work: &RecordWork) -> Option<&'a Mapping> {
        Some(self.destinations.get(usize::from(work.mapped()?.destination))?.mapping)
    }

    /// Whether the key's record in the entity is to be deleted, or moved to another.
    pub fn leaves(&self, work: &RecordWork, entity: &str) -> bool {
        work.link.as_ref().is_some_and(|link| link.entity == entity)
            && self.destination(work).is_none_or(|mapping| mapping.entity.key != entity)
            && !matches!(work.task, RecordTask::Touch)
    }

    pub fn layout(&self, entity: &str) -> Option<&EntityLayout> {
        self.find(entity).map(|destination| &destination.layout)
    }

    pub fn owner_for(&self, entity: &str) -> Option<&'a Mapping> {
        self.find(entity).map(|destination| destination.mapping)
    }

    /// See [`link_matches`]. A link into an entity that the mapping no longer writes can't be checked, and passes.
    pub fn is_record_of(&self, link: (KeyHash, &Link), record: &Record) -> bool {
        self.find(&link.1.entity).is_none_or(|it| link_matches(it.mapping, &it.layout.entity, link, record))
    }

    fn find(&self, entity: &str) -> Option<&Destination<'a>> {
        self.destinations.iter().find(|destination| destination.layout.entity.key == entity)
    }

    /// Returns the link if the row says exactly what it said last time, and the policies then write nothing whatever
    /// the record holds. For such a row, it is enough to check that the record still exists.
    pub fn settled<'w>(&self, work: &'w RecordWork) -> Option<&'w Link> {
        let destination = self.destinations.get(usize::from(work.mapped()?.destination))?;
        let (layout, link) = (&destination.layout, work.link.as_ref().filter(|link| link.is_linked())?);
        let needs_record = !layout.delete_marks.is_empty()
            || self.context.doubts_links
            || self.context.release.is_some()
            || self.context.preflight.unverified_ids.contains(&self.context.job.mapping)
            || work.is_outdated
            || link.entity != layout.entity.key
            || work.neighbours.iter().any(|other| other.id != link.id || !other.is_linked())
            || !work.notes.old.open_items.is_empty();
        let is_settled = |want: WantedValue<'_>| {
            destination.ignores(&want)
                || ownership::is_settled(want.policy, link.baseline(layout.tags[want.field]), want.digest())
        };
        let wants = || destination.wants(&work.task, &work.resolved.values, &work.parts, link);
        (!needs_record && self.row_news(work, link).is_none() && wants().all(is_settled)).then_some(link)
    }

    pub fn decide(&self, work: &mut RecordWork, location: Location) -> Result<Reconciled, ValueError> {
        let row_entity = self.destination(work).map(|mapping| &*mapping.entity.key);
        let link = work.link.as_ref().or(work.neighbours.first());
        let link_entity = link.map(|link| &*link.entity);
        let entity = if matches!(location, Location::Linked(_)) { link_entity } else { row_entity.or(link_entity) };
        let Some(destination) = entity.and_then(|entity| self.find(entity)) else {
            return Ok(self.pass(work, Counted::Skipped));
        };
        if let (Location::Linked(record), Some(link)) = (&location, &mut work.link) {
            for (field, _) in destination.columns.iter().enumerate().filter(|(_, column)| column.is_some()) {
                link.follow_spelling(destination.layout.tags[field], &record.values[field]);
            }
        }
        let is_moving = row_entity.is_some_and(|entity| entity != destination.layout.entity.key);
        let is_written = work.has_values() && !is_moving;
        let may_revive = |record: &Record| {
            let is_ours = |link: &Link| is_marked_by_inlet(&destination.layout, link, record);
            work.mapped().is_some() && (self.context.restore_deleted || work.link.as_ref().is_some_and(is_ours))
        };
        let is_linked = matches!(location, Location::Linked(_));
        match location {
            _ if self.lacks_record(work, &location) => self.ask_about_record(work, destination),
            Location::Unclear(value_error) => Err(value_error),
            Location::MatchMismatch(record) => self.leave_stranger(work, destination, &record),
            Location::Linked(record) | Location::Found(record)
                if destination.layout.is_marked_deleted(&record) && !(is_written && may_revive(&record)) =>
            {
                let has_row = is_written && work.mapped().is_some();
                match if has_row { self.ask_about_marks(work, destination, &record) } else { Some(Take::Local) } {
                    Some(Take::Source) => self.update(work, destination, record, !is_linked),
                    Some(Take::Local) if is_written || is_moving => Ok(self.pass(work, Counted::DeletedHere)),
                    Some(Take::Local) => Ok(self.pass(work, Counted::Skipped)),
                    None => {
                        work.notes.lacks_record = true;
                        work.count(Counted::Skipped);
                        Ok(Reconciled::Nothing)
                    }
                }
            }
            Location::Linked(record) if !is_written => Ok(self.delete(work, destination, record)),
            Location::Linked(record) => self.update(work, destination, record, false),
            Location::Found(record) if is_written => self.update(work, destination, record, true),
            Location::Deleted if work.mapped().is_some() && !self.context.restore_deleted => {
                Ok(self.pass(work, Counted::DeletedHere))
            }
            Location::Deleted | Location::Nowhere if work.mapped().is_some() => self.create(work, destination),
            _ => Ok(self.pass(work, Counted::Skipped)),
        }
    }

    /// Ends the work on a key that has no record to write, so no open item is kept for a retry.
    fn pass(&self, work: &mut RecordWork, counted: Counted) -> Reconciled {
        work.notes.new.open_items.clear();
        work.notes.lacks_record = true;
        work.count(counted);
        Reconciled::Nothing
    }

    fn note_row(&self, work: &RecordWork, link: &mut Link) {
        if let Some(RowMetadata { seeded, aliases, stamp, outlived_tombstone }) = self.row_news(work, link) {
            (link.seeded, link.aliases) = (seeded, aliases.to_vec());
            (link.stamp, link.outlived_tombstone) = (stamp, outlived_tombstone);
        }
    }

    /// What the link has to keep of the row. `None` if the link has all of it already.
    fn row_news<'w>(&self, work: &'w RecordWork, link: &Link) -> Option<RowMetadata<'w>> {
        let (RecordTask::Row { op, is_seed }, Some(mapped)) = (&work.task, work.mapped()) else { return None };
        let has_tombstones = self.context.mapping().deletes.tombstone.is_some();
        let Link { seeded, ref aliases, stamp, outlived_tombstone, .. } = *link;
        let news = RowMetadata {
            seeded: *is_seed,
            aliases: &mapped.aliases,
            stamp: if self.context.mapping().keeps_stamps() { op.stamp } else { stamp },
            outlived_tombstone: outlived_tombstone || has_tombstones && work.outlived_tombstone,
        };
        (news != RowMetadata { seeded, aliases, stamp, outlived_tombstone }).then_some(news)
    }

    fn intent(&self, work: &RecordWork, action: IntendedWrite, counted: Counted, after: Link) -> Intent {
        let issues = (!work.notes.old.open_items.is_empty()).then(|| Box::new(work.notes.old.clone()));
        Intent {
            hash: work.notes.hash,
            action,
            counted,
            before: work.link.clone().map(Box::new),
            after,
            issues,
            reverts: false,
            marks: Marks::All,
        }
    }
}

fn changes(layout: &EntityLayout, record: &Record, set: &[(usize, Value)]) -> IntendedWrite {
    let change = |(field, after): &(usize, Value)| FieldChange {
        field: layout.entity.fields[*field].name.as_str().into(),
        before: record.values[*field].clone(),
        after: after.clone(),
    };
    IntendedWrite::Update(set.iter().map(change).collect())
}

fn check_required(layout: &EntityLayout, field: usize, value: &Value) -> Result<(), ValueError> {
    let field = &layout.entity.fields[field];
    if field.required && value.is_empty() && !matches!(value, Value::List(_)) {
        let detail = "Correct the row at the source, or give the field a `default`.".to_owned();
        return Err(ValueError { cause: format!("{}: required, but empty", field.name), detail });
    }
    Ok(())
}
