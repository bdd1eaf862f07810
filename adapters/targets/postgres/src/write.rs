//! Conditional writes, many to a statement.
//!
//! A transaction locks the rows that it is to change, checks their preconditions, and then sends one statement per kind
//! of write and set of columns. If the server refuses a row, the whole transaction is rolled back, and the caller
//! retries with fewer writes until it has isolated that row.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use inlet_ports::{IdSource, Outcome, Precondition, Record, Write};
use inlet_value::{FieldType, RecordId, Result, Value};
use tokio_postgres::Row;

use crate::column::{ClockKind, ColumnShape, PostgresColumn};
use crate::duplicates::DuplicateCreates;
use crate::failure::{PostgresFailure, PostgresResult};
use crate::key_filter::KeyFilters;
use crate::name::quoted;
use crate::pool::{Cells, Transaction};
use crate::table::{PostgresTable, RowDepth, parameter_index, record_id, rows_of};
use crate::{cell, delete};

pub const IGNORED: &str = "a trigger or policy of the table ignored the write";

/// From this many new rows on, `COPY` saves more than its further round trips cost.
const COPY_FROM_ROWS: usize = 100;

/// One write's cells, each with the position of its column.
type RowCells<'a> = Vec<(usize, Option<Cow<'a, str>>)>;

struct RowChange<'a> {
    write: usize,
    cells: RowCells<'a>,
}

/// Changes that one statement can make, by the columns in which they must agree.
type Groups<'a> = BTreeMap<Vec<usize>, Vec<RowChange<'a>>>;

pub struct PostgresWriter<'a> {
    table: &'a PostgresTable<'a>,
    filters: &'a KeyFilters,
    /// Per field, the position of its column.
    positions: Vec<usize>,
    id_position: usize,
    /// The table may store something other than what it is sent.
    reads_back: bool,
    /// The same for a new row, where unlisted columns count too.
    reads_back_new: bool,
}

impl<'a> PostgresWriter<'a> {
    pub fn new(table: &'a PostgresTable<'a>, filters: &'a KeyFilters) -> Result<Self> {
        let (positions, columns) = (table.every_position()?, &table.relation.columns);
        let mut fields = table.entity.fields.iter().zip(positions.iter().map(|position| &columns[*position]));
        let reads_back = table.relation.has_triggers
            || fields.any(|(field, column)| column.fills_itself || column.respells(&field.kind));
        let id_position = columns.iter().position(|column| column.number == table.id.number).unwrap_or_default();
        let reads_back_new = reads_back || table.unlisted().any(|column| column.fills_itself);
        Ok(Self { table, filters, positions, id_position, reads_back, reads_back_new })
    }

    pub async fn apply(&self, transaction: &Transaction<'_>, writes: &[Write]) -> PostgresResult<Vec<Outcome>> {
        self.send(transaction, writes, true).await
    }

    /// For a transaction that is only committed if each write takes effect. Ends at the first that doesn't.
    pub async fn apply_together(
        &self,
        transaction: &Transaction<'_>,
        writes: &[Write],
    ) -> PostgresResult<Vec<Outcome>> {
        transaction.run("SET CONSTRAINTS ALL DEFERRED").await?;
        // Rows that refer to each other must be created or deleted in one statement, but no statement can update a row
        // twice.
        let mut ids = HashSet::new();
        let has_repeats =
            writes.iter().any(|write| matches!(write, Write::Update { seen, .. } if !ids.insert(&seen.id)));
        let mut outcomes = Vec::with_capacity(writes.len());
        for step in writes.chunks(if has_repeats { 1 } else { writes.len().max(1) }) {
            let is_last = outcomes.len() + step.len() == writes.len();
            outcomes.extend(self.send(transaction, step, is_last).await?);
            if outcomes.last().is_some_and(has_failed) {
                break;
            }
        }
        Ok(outcomes)
    }

    async fn send(
        &self,
        transaction: &Transaction<'_>,
        writes: &[Write],
        is_last: bool,
    ) -> PostgresResult<Vec<Outcome>> {
        let mut outcomes = vec![Outcome::Stale; writes.len()];
        let duplicates = DuplicateCreates::find(transaction, self.table, self.filters, writes).await?;
        let before = self.lock(transaction, writes).await?;
        let (mut deletes, mut updates, mut inserts) = (Vec::new(), Groups::new(), Groups::new());
        for (position, write) in writes.iter().enumerate() {
            let now = before.get(&position);
            let (groups, cells) = match write {
                Write::Delete { seen } => {
                    let now = now.filter(|now| Precondition::of_delete(seen).holds_for(now));
                    deletes.extend(now.map(|_| (position, &seen.id)));
                    continue;
                }
                Write::Update { seen, set } => {
                    if !now.is_some_and(|now| Precondition::of_update(self.table.entity, seen, set).holds_for(now)) {
                        continue;
                    }
                    if set.is_empty() {
                        outcomes[position] = Outcome::Done;
                        continue;
                    }
                    (&mut updates, self.cells(Some(&seen.id), set))
                }
                Write::Create { .. } if duplicates.has(position) || now.is_some() => continue,
                Write::Create { id, set, .. } => (&mut inserts, self.cells(id.as_ref(), set)),
                Write::Restore { .. } if now.is_some() => continue,
                Write::Restore { image, .. } => (&mut inserts, Ok(self.image_cells(image))),
            };
            match cells {
                Err(cause) => outcomes[position] = Outcome::Refused(cause),
                Ok(cells) => {
                    // A new row's null is the same as no value, unless the column has a default.
                    let is_update = matches!(write, Write::Update { .. });
                    let columns = cells.iter().map(|(column, _)| *column);
                    let decisive = columns.filter(|column| is_update || self.column(*column).fills_itself).collect();
                    groups.entry(decisive).or_default().push(RowChange { write: position, cells });
                }
            }
        }

        for changes in updates.values_mut().chain(inserts.values_mut()) {
            self.refuse_cut_intervals(transaction, changes, &mut outcomes).await?;
        }
        // In this order, a unique value that one row gives up is free for the next.
        for (position, outcome) in delete::rows(transaction, self.table, deletes).await? {
            outcomes[position] = outcome;
        }
        for changes in updates.into_values().filter(|changes| !changes.is_empty()) {
            self.update(transaction, changes, &mut outcomes).await?;
        }
        for changes in inserts.into_values().filter(|changes| !changes.is_empty()) {
            self.insert(transaction, changes, writes, &mut outcomes).await?;
        }
        duplicates.confirm(&outcomes)?;
        // Run deferred constraints and triggers now. At the commit they would run after the last check of the deadline.
        if is_last {
            transaction.run("SET CONSTRAINTS ALL IMMEDIATE").await?;
        }
        if self.table.relation.has_triggers {
            self.read_back(transaction, &mut outcomes).await?;
        }
        for (position, before) in &before {
            if let (Write::Update { seen, .. }, Outcome::Stored(after)) = (&writes[*position], &mut outcomes[*position])
            {
                after.keep_only_changes(before, seen);
            }
        }
        Ok(outcomes)
    }

    /// Only the server knows all the ways to spell an interval, so it is asked which ones their column would cut.
    async fn refuse_cut_intervals(
        &self,
        transaction: &Transaction<'_>,
        changes: &mut Vec<RowChange<'_>>,
        outcomes: &mut [Outcome],
    ) -> PostgresResult<()> {
        for &position in &self.positions {
            let PostgresColumn { name, declared, base_type, shape, .. } = self.column(position);
            if !matches!(shape, ColumnShape::Clock { kind: ClockKind::CoarseInterval, .. }) {
                continue;
            }
            let cells =
                changes.iter().map(|change| change.cells.iter().find(|(column, _)| *column == position)?.1.clone());
            let sql = format!(
                "SELECT v.position FROM {} WHERE v.c1::{base_type} <> v.c1::{base_type}::{declared}",
                rows_of(1)
            );
            for row in transaction.query(&sql, &[cells.collect()]).await? {
                let cause = format!("the column `{name}` is {declared}, which can't hold a smaller unit");
                outcomes[changes[parameter_index(&row)].write] = Outcome::Refused(cause);
            }
            changes.retain(|change| !matches!(outcomes[change.write], Outcome::Refused(_)));
        }
        Ok(())
    }

    /// Locks and reads the records that the writes refer to, by the position of their write.
    async fn lock(&self, transaction: &Transaction<'_>, writes: &[Write]) -> PostgresResult<BTreeMap<usize, Record>> {
        let known = writes.iter().enumerate().filter_map(|(position, write)| match write {
            Write::Update { seen, .. } | Write::Delete { seen } => Some((position, &seen.id)),
            Write::Restore { id, .. } => Some((position, id)),
            Write::Create { id, .. } => Some((position, id.as_ref().filter(|_| !self.table.is_id_enforced)?)),
        });
        let (positions, ids): (Vec<_>, Vec<_>) = known.unzip();
        // Only the stronger lock keeps the application from adding a reference to the row.
        let deletes = writes.iter().any(|write| matches!(write, Write::Delete { .. }));
        let strength = if deletes { "UPDATE" } else { "NO KEY UPDATE" };
        let ending = format!("ORDER BY {} FOR {strength} OF t", self.table.id.reference());
        let depth = if deletes || self.table.relation.has_triggers { RowDepth::Whole } else { RowDepth::Fields };
        let records = self.table.read(transaction, &ids, depth, &ending).await?;
        Ok(positions.into_iter().zip(records).filter_map(|(position, record)| Some((position, record?))).collect())
    }

    fn column(&self, position: usize) -> &PostgresColumn {
        &self.table.relation.columns[position]
    }

    /// The id comes first.
    fn cells<'w>(&self, id: Option<&'w RecordId>, set: &'w [(usize, Value)]) -> Result<RowCells<'w>, String> {
        let mut cells = Vec::with_capacity(set.len() + 1);
        cells.extend(id.map(|id| (self.id_position, Some(id.as_str().into()))));
        for (field, value) in set {
            let (kind, position): (&FieldType, _) = (&self.table.entity.fields[*field].kind, self.positions[*field]);
            let PostgresColumn { name, declared, .. } = self.column(position);
            let refusal = |what| format!("the column `{name}` is {declared}, which can't hold {what}");
            cells.push((position, cell::encode(value, kind, self.column(position)).map_err(refusal)?));
        }
        Ok(cells)
    }

    /// The image's cells for the columns that the table still has.
    fn image_cells<'w>(&self, image: &'w Value) -> RowCells<'w> {
        let columns = self.table.relation.columns.iter().enumerate().filter(|(_, column)| !column.is_generated);
        columns
            .filter_map(|(position, column)| Some((position, image.get(&column.name)?.as_str().map(Into::into))))
            .collect()
    }

    async fn update(
        &self,
        transaction: &Transaction<'_>,
        changes: Vec<RowChange<'_>>,
        outcomes: &mut [Outcome],
    ) -> PostgresResult<()> {
        let (written, mut columns) = by_column(changes);
        let ids = columns.remove(&self.id_position).unwrap_or_default();
        let assign = |(position, n): (&usize, usize)| {
            let column = self.column(*position);
            format!("{} = {}", quoted(&column.name), column.cast(&format!("v.c{n}")))
        };
        let sql = format!(
            "UPDATE {} t SET {} FROM {} WHERE {} RETURNING {}, v.position",
            self.table.relation.name,
            columns.keys().zip(2..).map(assign).collect::<Vec<_>>().join(", "),
            rows_of(columns.len() + 1),
            self.table.id.equals("v.c1"),
            if self.reads_back { self.table.record_list() } else { "NULL::text".to_owned() }
        );
        written.iter().for_each(|write| outcomes[*write] = Outcome::Refused(IGNORED.to_owned()));
        let parameters: Vec<_> = std::iter::once(ids).chain(columns.into_values()).collect();
        for row in transaction.query(&sql, &parameters).await? {
            let write = written[parameter_index(&row)];
            outcomes[write] = if self.reads_back { Outcome::Stored(self.table.record(&row)) } else { Outcome::Done };
        }
        Ok(())
    }

    async fn insert(
        &self,
        transaction: &Transaction<'_>,
        changes: Vec<RowChange<'_>>,
        writes: &[Write],
        outcomes: &mut [Outcome],
    ) -> PostgresResult<()> {
        let (written, columns) = by_column(changes);
        let assigns_ids = written.iter().any(|write| matches!(writes[*write], Write::Create { id: None, .. }));
        if !self.reads_back_new && !assigns_ids && self.table.is_own() && written.len() >= COPY_FROM_ROWS {
            let names: Vec<_> = columns.keys().map(|position| quoted(&self.column(*position).name)).collect();
            let sql = format!("COPY {} ({}) FROM STDIN", self.table.relation.name, names.join(", "));
            transaction.copy(&sql, &columns.into_values().collect::<Vec<_>>()).await?;
            written.iter().for_each(|write| outcomes[*write] = Outcome::Done);
            return Ok(());
        }
        let returning = match (self.reads_back_new, assigns_ids) {
            (true, _) => format!("RETURNING {}", self.table.whole_list()),
            (false, true) => format!("RETURNING {}", self.table.id.text()),
            (false, false) => String::new(),
        };
        let sql = format!("INSERT INTO {} AS t {} {returning}", self.table.relation.name, self.new_rows(&columns)?);
        let parameters =
            if columns.is_empty() { vec![vec![None; written.len()]] } else { columns.into_values().collect() };
        let rows = transaction.query(&sql, &parameters).await?;
        if returning.is_empty() {
            written.iter().for_each(|write| outcomes[*write] = Outcome::Done);
            return Ok(());
        }
        // Rows come back in the order of insertion, so they can be matched to their writes only if none is missing.
        if rows.len() != written.len() {
            return Err(PostgresFailure::Row(IGNORED.to_owned()));
        }
        for (write, row) in written.into_iter().zip(rows) {
            outcomes[write] = self.created(&writes[write], &row)?;
        }
        Ok(())
    }

    fn new_rows(&self, columns: &BTreeMap<usize, Cells<'_>>) -> Result<String> {
        let columns = columns.keys().map(|position| self.column(*position));
        let overriding = if columns.clone().any(|column| column.is_identity) { "OVERRIDING SYSTEM VALUE" } else { "" };
        let rows = rows_of(columns.len().max(1));
        let (mut names, mut values): (Vec<_>, Vec<_>) =
            columns.zip(1..).map(|(column, n)| (quoted(&column.name), column.cast(&format!("v.c{n}")))).unzip();
        let id = &self.table.id;
        if !names.contains(&quoted(&id.name)) && self.table.ids()? == IdSource::Given {
            names.push(quoted(&id.name));
            values.push(id.cast("gen_random_uuid()"));
        }
        let names = if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) };
        Ok(format!("{names} {overriding} SELECT {} FROM {rows} ORDER BY v.position", values.join(", ")))
    }

    fn created(&self, write: &Write, row: &Row) -> PostgresResult<Outcome> {
        if record_id(row).as_str().is_empty() {
            return Err(PostgresFailure::Row("the table gave the new row no id".to_owned()));
        }
        Ok(match write {
            _ if self.reads_back_new => Outcome::Stored(self.table.whole_record(row)),
            Write::Create { id: None, set, .. } => {
                let mut values = vec![Value::Null; self.positions.len()];
                set.iter().for_each(|(field, value)| values[*field] = value.clone());
                Outcome::Stored(Record::new(record_id(row), values))
            }
            _ => Outcome::Done,
        })
    }

    /// `RETURNING` doesn't show what a trigger does after the write.
    async fn read_back(&self, transaction: &Transaction<'_>, outcomes: &mut [Outcome]) -> PostgresResult<()> {
        let stored = outcomes.iter_mut().filter_map(|outcome| match outcome {
            Outcome::Stored(record) => Some(record),
            _ => None,
        });
        let stored: Vec<_> = stored.collect();
        let ids: Vec<_> = stored.iter().map(|record| &record.id).collect();
        let now = self.table.read(transaction, &ids, RowDepth::Whole, "").await?;
        for (stored, now) in stored.into_iter().zip(now) {
            *stored = now.ok_or_else(|| PostgresFailure::Row("a trigger of the table removed the row".to_owned()))?;
        }
        Ok(())
    }
}

pub fn has_failed(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Stale | Outcome::Refused(_))
}

/// The positions of the changes' writes, and per column a cell for each, which is null where it has none.
fn by_column(changes: Vec<RowChange<'_>>) -> (Vec<usize>, BTreeMap<usize, Cells<'_>>) {
    let (written, mut columns) = (changes.iter().map(|change| change.write).collect::<Vec<_>>(), BTreeMap::new());
    for (row, change) in changes.into_iter().enumerate() {
        for (column, cell) in change.cells {
            columns.entry(column).or_insert_with(|| vec![None; written.len()])[row] = cell;
        }
    }
    (written, columns)
}
