//! Conditional writes, many to a transaction. The write lock is held from the check to the commit.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use inlet_plan::Entity;
use inlet_ports::{IdSource, Outcome, Precondition, Record, UniqueCreates, Write};
use inlet_value::{RecordId, Value};
use rusqlite::{CachedStatement, Connection, ErrorCode, TransactionBehavior};

use super::bulk::{self, Bulk};
use super::conventions::KnownConventions;
use super::dependants::Dependants;
use super::lookup::{Freshness, Lookups};
use super::table::{ById, Ids, SqliteTable, record_id};
use super::unlisted::UnlistedReader;
use super::{SqliteSession, image};
use crate::database::SqliteResult;
use crate::rules;
use crate::spelling::Spelling;

const LONGEST_TRANSACTION: Duration = Duration::from_millis(250);

enum TransactionEnd {
    /// One outcome for each of the first writes.
    Committed(Vec<Outcome>),
    /// One of the first `tried` writes rolled back the whole transaction, by a deferred constraint or
    /// `RAISE(ROLLBACK)`.
    RolledBack {
        tried: usize,
        cause: String,
    },
    NoTable,
}

/// Gives `None` if there is no such table.
pub fn all(
    connection: &mut Connection,
    session: &mut SqliteSession,
    entity: &Entity,
    writes: &[Write],
) -> SqliteResult<Option<Vec<Outcome>>> {
    let mut outcomes = Vec::with_capacity(writes.len());
    let mut at_once = writes.len();
    while outcomes.len() < writes.len() {
        let rest = &writes[outcomes.len()..];
        let batch = &rest[..at_once.min(rest.len())];
        match session
            .turns
            .take(|| transact(connection, (&mut session.lookups, &mut session.conventions), entity, batch))?
        {
            TransactionEnd::Committed(done) => {
                outcomes.extend(done);
                at_once = at_once.saturating_mul(2);
            }
            TransactionEnd::RolledBack { tried: 1, cause } => outcomes.push(Outcome::Refused(cause)),
            TransactionEnd::RolledBack { tried, .. } => at_once = tried / 2,
            TransactionEnd::NoTable => return Ok(None),
        }
    }
    Ok(Some(outcomes))
}

/// All of the writes or none. Gives `None` if there is no such table.
pub fn together(
    connection: &mut Connection,
    SqliteSession { lookups: kept, turns, conventions }: &mut SqliteSession,
    entity: &Entity,
    writes: &[Write],
) -> SqliteResult<Option<Vec<Outcome>>> {
    let none = |outcome| Ok(Some(vec![outcome; writes.len()]));
    turns.take(|| {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let Some(table) = conventions.table(&transaction, entity)? else { return Ok(None) };
        table.require_every_column()?;
        // The pragma is reset when the transaction ends.
        transaction.execute_batch("PRAGMA defer_foreign_keys = ON")?;
        let (mut writer, mut outcomes) = (SqliteWriter::new(&transaction, &table)?, Vec::with_capacity(writes.len()));
        for write in writes {
            match writer.apply(write)? {
                failed @ (Outcome::Stale | Outcome::Refused(_)) => return none(failed),
                outcome => outcomes.push(outcome),
            }
        }
        drop(writer);
        kept.note(&transaction, &table, writes.iter().zip(&outcomes).filter_map(written_id))?;
        match transaction.commit() {
            Ok(()) => Ok(Some(outcomes)),
            Err(error) => none(Outcome::Refused(refusal(error)?)),
        }
    })
}

fn transact(
    connection: &mut Connection,
    (kept, conventions): (&mut Lookups, &mut KnownConventions),
    entity: &Entity,
    writes: &[Write],
) -> SqliteResult<TransactionEnd> {
    // Work on a copy, because a rollback also undoes changes to the private indexes.
    let mut lookups = kept.clone();
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let Some(table) = conventions.table(&transaction, entity)? else { return Ok(TransactionEnd::NoTable) };
    table.require_every_column()?;
    let mut stale = HashSet::new();
    for creates in UniqueCreates::among(writes) {
        let found = lookups.find(&transaction, &table, creates.fields, &creates.keys, Freshness::EveryInsert)?;
        stale.extend(creates.stale(found.iter().map(|hits| !hits.is_empty())));
    }
    let began = Instant::now();
    let mut writer = SqliteWriter::new(&transaction, &table)?;
    let mut outcomes = Vec::with_capacity(writes.len());
    let is_plain = table.is_plain && !writer.reads_back(Verb::InsertWithId) && writes.len() >= bulk::ROWS;
    let mut bulk = is_plain.then(|| Bulk::new(&transaction, &table)).transpose()?;
    while outcomes.len() < writes.len() && (outcomes.is_empty() || began.elapsed() < LONGEST_TRANSACTION) {
        if let Some((bulk, next)) = bulk.as_mut().zip(writes[outcomes.len()..].first_chunk()) {
            let created = bulk.create(next)?;
            outcomes.resize(outcomes.len() + created, Outcome::Done);
            if created == bulk::ROWS {
                continue;
            }
        }
        if stale.contains(&outcomes.len()) {
            outcomes.push(Outcome::Stale);
            continue;
        }
        match writer.apply(&writes[outcomes.len()])? {
            Outcome::Refused(cause) if transaction.is_autocommit() => {
                return Ok(TransactionEnd::RolledBack { tried: outcomes.len() + 1, cause });
            }
            outcome => outcomes.push(outcome),
        }
    }
    drop((writer, bulk));
    // Rows whose ids the table assigned are its latest, so the private indexes pick them up without being given their
    // ids.
    let is_named =
        |(write, _): &(&Write, _)| table.arrival.is_none() || !matches!(write, Write::Create { id: None, .. });
    lookups.note(&transaction, &table, writes.iter().zip(&outcomes).filter(is_named).filter_map(written_id))?;
    match transaction.commit() {
        Ok(()) => {
            *kept = lookups;
            Ok(TransactionEnd::Committed(outcomes))
        }
        Err(error) => Ok(TransactionEnd::RolledBack { tried: outcomes.len(), cause: refusal(error)? }),
    }
}

fn written_id<'a>((write, outcome): (&'a Write, &'a Outcome)) -> Option<&'a RecordId> {
    match (write, outcome) {
        (_, Outcome::Stored(record)) | (Write::Update { seen: record, .. }, Outcome::Done) => Some(&record.id),
        (Write::Create { id, .. }, Outcome::Done) => id.as_ref(),
        _ => None,
    }
}

/// Turns an error about the record into the cause of a refusal. An error about the database stays an error. Only for
/// statements that compiled.
fn refusal(error: rusqlite::Error) -> rusqlite::Result<String> {
    match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation | ErrorCode::TooBig | ErrorCode::TypeMismatch | ErrorCode::Unknown) => {
            Ok(error.to_string())
        }
        _ => Err(error),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    InsertWithId,
    Insert,
    Update,
    Delete,
}

struct PreparedWrite<'a> {
    verb: Verb,
    fields: Vec<usize>,
    statement: CachedStatement<'a>,
}

struct SqliteWriter<'a> {
    connection: &'a Connection,
    table: &'a SqliteTable<'a>,
    by_id: ById<'a>,
    unlisted: UnlistedReader<'a>,
    /// The latest statement, which the next write nearly always shares.
    prepared: Option<PreparedWrite<'a>>,
    /// The table may store something other than what it is sent: in a field, or in a new row's unlisted columns.
    changes_fields: bool,
    fills_unlisted: bool,
    /// Looked up for the first delete.
    dependants: Option<Dependants<'a>>,
}

impl<'a> SqliteWriter<'a> {
    fn new(connection: &'a Connection, table: &'a SqliteTable<'a>) -> rusqlite::Result<Self> {
        let changes_fields = table.has_triggers || table.columns.iter().flatten().any(|column| column.fills_itself);
        let fills_unlisted = table.unlisted.iter().any(|column| column.fills_itself);
        Ok(Self {
            connection,
            table,
            by_id: table.by_id(connection)?,
            unlisted: UnlistedReader::new(connection, table)?,
            prepared: None,
            changes_fields,
            fills_unlisted,
            dependants: None,
        })
    }

    fn reads_back(&self, verb: Verb) -> bool {
        match verb {
            Verb::Insert => true,
            Verb::InsertWithId => self.changes_fields || self.fills_unlisted,
            Verb::Update => self.changes_fields,
            Verb::Delete => false,
        }
    }

    fn read(&mut self, id: &RecordId, is_whole: bool) -> rusqlite::Result<Option<Record>> {
        let mut record = self.by_id.read(id)?;
        if let Some(record) = record.as_mut().filter(|_| is_whole) {
            record.unlisted = self.unlisted.read(id)?;
        }
        Ok(record)
    }

    fn apply(&mut self, write: &Write) -> rusqlite::Result<Outcome> {
        if !self.table.has_triggers {
            return self.check_and_write(write);
        }
        // A trigger's `RAISE(FAIL)` would leave half of a write behind.
        self.connection.prepare_cached("SAVEPOINT record")?.execute([])?;
        let outcome = self.check_and_write(write)?;
        if !self.connection.is_autocommit() {
            if matches!(outcome, Outcome::Refused(_)) {
                self.connection.prepare_cached("ROLLBACK TO record")?.execute([])?;
            }
            self.connection.prepare_cached("RELEASE record")?.execute([])?;
        }
        Ok(outcome)
    }

    fn check_and_write(&mut self, write: &Write) -> rusqlite::Result<Outcome> {
        match write {
            Write::Create { id: None, set, .. } => self.execute(Verb::Insert, None, set),
            Write::Create { id: Some(id), set, .. } => match self.execute(Verb::InsertWithId, Some(id), set)? {
                Outcome::Refused(_) if self.is_taken(id)? => Ok(Outcome::Stale),
                outcome => Ok(outcome),
            },
            Write::Update { seen, set } => self.update(seen, set),
            Write::Delete { seen } => self.delete(seen),
            Write::Restore { id, image } => self.restore(id, image),
        }
    }

    fn update(&mut self, seen: &Record, set: &[(usize, Value)]) -> rusqlite::Result<Outcome> {
        let precondition = Precondition::of_update(self.table.entity, seen, set);
        let Some(before) = self.read(&seen.id, self.table.has_triggers)?.filter(|now| precondition.holds_for(now))
        else {
            return Ok(Outcome::Stale);
        };
        if set.is_empty() {
            return Ok(Outcome::Done);
        }
        let mut outcome = self.execute(Verb::Update, Some(&seen.id), set)?;
        if let Outcome::Stored(after) = &mut outcome {
            after.keep_only_changes(&before, seen);
        }
        Ok(outcome)
    }

    fn delete(&mut self, seen: &Record) -> rusqlite::Result<Outcome> {
        let precondition = Precondition::of_delete(seen);
        if self.read(&seen.id, precondition.guards_unlisted())?.is_none_or(|now| !precondition.holds_for(&now)) {
            return Ok(Outcome::Stale);
        }
        let dependants = match &mut self.dependants {
            Some(dependants) => dependants,
            unknown => unknown.insert(Dependants::of(self.connection, self.table)?),
        };
        match dependants.refusal(&seen.id)? {
            Some(cause) => Ok(Outcome::Refused(cause)),
            None => self.execute(Verb::Delete, Some(&seen.id), &[]),
        }
    }

    fn restore(&mut self, id: &RecordId, image: &Value) -> rusqlite::Result<Outcome> {
        let verb = match image::take(self.connection, self.table, std::slice::from_ref(id))?.pop().flatten() {
            None => Verb::InsertWithId,
            Some(other) if other != *image && self.table.ids.source() == IdSource::Recycled => Verb::Insert,
            Some(_) => return Ok(Outcome::Stale),
        };
        let (columns, cells): (Vec<_>, Vec<_>) = image::cells(self.table, image).into_iter().unzip();
        let mut insert = self.connection.prepare_cached(&sql(self.table, verb, columns))?;
        for (cell, parameter) in cells.into_iter().zip(2..) {
            insert.raw_bind_parameter(parameter, cell)?;
        }
        match run(self.connection, &mut insert, (verb == Verb::InsertWithId).then_some(id))? {
            Ok(written) => self.read_back(&written, false),
            Err(cause) => Ok(Outcome::Refused(cause)),
        }
    }

    /// Whether an insert was refused because its id is taken. A trigger may have left the refused row behind, so the
    /// insert is rolled back first.
    fn is_taken(&mut self, id: &RecordId) -> rusqlite::Result<bool> {
        if self.connection.is_autocommit() {
            return Ok(false);
        }
        if self.table.has_triggers {
            self.connection.prepare_cached("ROLLBACK TO record")?.execute([])?;
        }
        Ok(self.by_id.read(id)?.is_some())
    }

    fn execute(&mut self, verb: Verb, id: Option<&RecordId>, set: &[(usize, Value)]) -> rusqlite::Result<Outcome> {
        let (connection, table) = (self.connection, self.table);
        let statement = self.statement(verb, set)?;
        for ((position, value), parameter) in set.iter().zip(2..) {
            let (field, column) = (&table.entity.fields[*position], table.columns[*position].as_ref());
            if let Some(what) = rules::unreadable(table, *position, value) {
                return Ok(Outcome::Refused(format!("the column `{}` can't hold {what}", field.name)));
            }
            match table.encode(*position, value) {
                Some(cell) => statement.raw_bind_parameter(parameter, cell)?,
                None if matches!(table.spelling(*position), Spelling::TimeOfDay(_)) => {
                    return Ok(Outcome::Refused(format!(
                        "the column `{}` takes a time of day without a time zone",
                        field.name
                    )));
                }
                None if table.spelling(*position).applies_to(value) => {
                    return Ok(Outcome::Refused(format!(
                        "the spelling of the column `{}` can't hold the value exactly",
                        field.name
                    )));
                }
                None => {
                    return Ok(Outcome::Refused(format!(
                        "the column `{}` is declared {}, which can't hold the value exactly, as TEXT would",
                        field.name,
                        column.map_or("", |column| &column.declared)
                    )));
                }
            }
        }
        match run(connection, statement, id)? {
            Ok(written) if self.reads_back(verb) => {
                self.read_back(&written, table.has_triggers || verb != Verb::Update && self.fills_unlisted)
            }
            Ok(_) => Ok(Outcome::Done),
            Err(cause) => Ok(Outcome::Refused(cause)),
        }
    }

    fn read_back(&mut self, id: &RecordId, is_whole: bool) -> rusqlite::Result<Outcome> {
        let vanished = || Outcome::Refused("the table gave the record no id, or a trigger removed it".into());
        Ok(self.read(id, is_whole)?.map_or_else(vanished, Outcome::Stored))
    }

    fn statement(&mut self, verb: Verb, set: &[(usize, Value)]) -> rusqlite::Result<&mut CachedStatement<'a>> {
        let fields = set.iter().map(|(field, _)| *field);
        let fits = |last: &PreparedWrite<'_>| last.verb == verb && last.fields.iter().copied().eq(fields.clone());
        let prepared = match self.prepared.take().filter(fits) {
            Some(last) => last,
            None => {
                let fields: Vec<_> = fields.collect();
                let columns = fields.iter().map(|&field| self.table.column(field)).collect();
                PreparedWrite {
                    verb,
                    statement: self.connection.prepare_cached(&sql(self.table, verb, columns))?,
                    fields,
                }
            }
        };
        Ok(&mut self.prepared.insert(prepared).statement)
    }
}

/// Gives the id of the record that was written, or why it was refused.
fn run(
    connection: &Connection,
    statement: &mut CachedStatement<'_>,
    id: Option<&RecordId>,
) -> rusqlite::Result<Result<RecordId, String>> {
    let written = match id {
        Some(id) => {
            statement.raw_bind_parameter(1, id.as_str())?;
            statement.raw_execute().map(|changed| (changed > 0).then(|| id.clone()))
        }
        None if statement.column_count() == 0 => {
            let row_id = || RecordId(connection.last_insert_rowid().to_string().into());
            statement.raw_execute().map(|changed| (changed > 0).then(row_id))
        }
        // A foreign key is checked only once the statement has run to its end.
        None => statement.raw_query().mapped(record_id).try_fold(None, |_, id| id.map(Some)),
    };
    match written {
        Ok(id) => Ok(id.ok_or_else(|| "a trigger of the table ignored the write".into())),
        Err(error) => refusal(error).map(Err),
    }
}

/// The id is `?1`, and the columns' values follow.
fn sql(table: &SqliteTable<'_>, verb: Verb, columns: Vec<String>) -> String {
    let SqliteTable { name, id, .. } = table;
    // `ON CONFLICT REPLACE` in the table would delete other records. The override reaches into triggers too, so it
    // is left out where it isn't needed.
    let or_abort = if table.has_conflict_clause { "OR ABORT" } else { "" };
    let cells = columns.into_iter().zip(2..).map(|(column, parameter)| (column, format!("?{parameter}")));
    let new_id = match (verb, table.ids) {
        (Verb::Delete, _) => return format!("DELETE FROM {name} WHERE {}", table.has_id()),
        (Verb::Update, _) => {
            let assignments: Vec<_> = cells.map(|(column, value)| format!("{column} = {value}")).collect();
            return format!("UPDATE {or_abort} {name} SET {} WHERE {}", assignments.join(", "), table.has_id());
        }
        (Verb::InsertWithId, _) => Some("?1".to_owned()),
        (Verb::Insert, Ids::NextNumber) => Some(format!("(SELECT coalesce(max({id}), 0) + 1 FROM {name})")),
        (Verb::Insert, Ids::Given) => Some("lower(hex(randomblob(16)))".to_owned()),
        (Verb::Insert, Ids::RowId { .. } | Ids::ColumnDefault) => None,
    };
    let (columns, values): (Vec<_>, Vec<_>) = new_id.map(|value| (id.clone(), value)).into_iter().chain(cells).unzip();
    let row = match columns.is_empty() {
        true => "DEFAULT VALUES".to_owned(),
        false => format!("({}) VALUES ({})", columns.join(", "), values.join(", ")),
    };
    // `RETURNING` builds a temporary table for each row, and the connection knows a row id without it.
    let needs_returning = verb == Verb::Insert && !matches!(table.ids, Ids::RowId { .. });
    let returning = if needs_returning { format!("RETURNING {id}") } else { String::new() };
    format!("INSERT {or_abort} INTO {name} {row} {returning}")
}
