//! An entity's table, and the reading of its records.

use inlet_plan::{Entity, Field};
use inlet_ports::{IdSource, Record, RecordFilter, Unlisted};
use inlet_value::{Fault, FieldType, RecordId, Result, Value};
use tokio_postgres::Row;

use crate::catalog::{self, CatalogRelation};
use crate::column::{ColumnShape, PostgresColumn};
use crate::failure::PostgresResult;
use crate::pool::{Cells, Transaction};
use crate::{cell, name, own_table, search};

const UUID_LENGTH: usize = 36;

pub struct PostgresTable<'a> {
    pub entity: &'a Entity,
    pub relation: CatalogRelation,
    pub id: PostgresColumn,
    /// False for a partitioned table, whose key has to include the partition's columns.
    pub is_id_enforced: bool,
    /// Per field, its position among the relation's columns.
    positions: Vec<Option<usize>>,
}

/// How much of a row is read.
#[derive(Clone, Copy)]
pub enum RowDepth {
    Fields,
    /// With [`Record::unlisted`].
    Whole,
}

impl<'a> PostgresTable<'a> {
    pub async fn inspect(transaction: &Transaction<'_>, entity: &'a Entity) -> PostgresResult<Option<Self>> {
        let Some(relation) = catalog::relation(transaction, entity).await? else { return Ok(None) };
        let has_key = |id: &PostgresColumn, others: &[i16]| {
            let is_key = |columns: &[i16]| {
                columns.contains(&id.number) && columns.iter().all(|it| *it == id.number || others.contains(it))
            };
            relation.indexes.iter().any(|index| index.is_unique && is_key(&index.columns))
        };
        let id = position(&relation, &entity.id_field).map(|position| &relation.columns[position]);
        let id = id.filter(|id| has_key(id, &relation.partition_key)).ok_or_else(|| no_id(entity, &relation))?.clone();
        let is_id_enforced = has_key(&id, &[]);
        let positions = entity.fields.iter().map(|field| position(&relation, &field.name)).collect();
        Ok(Some(Self { entity, relation, id, is_id_enforced, positions }))
    }

    pub fn is_own(&self) -> bool {
        self.relation.comment.as_deref().is_some_and(|comment| comment.starts_with(own_table::MARK))
    }

    /// Per field.
    pub fn columns(&self) -> impl Iterator<Item = Option<&PostgresColumn>> {
        self.positions.iter().map(|position| Some(&self.relation.columns[(*position)?]))
    }

    /// Per field, its position among the relation's columns. Fails unless each field has a column.
    pub fn every_position(&self) -> Result<Vec<usize>> {
        self.positions.iter().copied().collect::<Option<_>>().ok_or_else(|| {
            let missing = self.entity.fields.iter().zip(&self.positions).filter(|(_, position)| position.is_none());
            let missing = name::listing(missing.map(|(field, _)| field.name.as_str()));
            Fault::permanent(format!("the table `{}` has no column {missing}", name::of_table(self.entity))).remedy(
                "Add the column or correct the entity's fields. Inlet doesn't alter a table that it didn't create.",
            )
        })
    }

    /// No field is marked as required, since a column may have a default, and the table itself refuses a missing value.
    pub fn fields(&self) -> Vec<Field> {
        // Where no column may be read, the probe names the missing right.
        let is_readable = |column: &PostgresColumn| column.may_select || !self.id.may_select;
        let is_field = |column: &&PostgresColumn| {
            column.number != self.id.number && !column.is_generated && column.declared != "bytea" && is_readable(column)
        };
        let field =
            |column: &PostgresColumn| Field { name: column.name.clone(), kind: column.field_type(), required: false };
        self.relation.columns.iter().filter(is_field).map(field).collect()
    }

    pub fn ids(&self) -> Result<IdSource> {
        let holds_uuids = match self.id.shape {
            ColumnShape::Text { length, .. } => length.is_none_or(|length| length >= UUID_LENGTH),
            ColumnShape::Uuid => true,
            _ => false,
        };
        if holds_uuids && (self.is_own() || !self.id.fills_itself) {
            return Ok(IdSource::Given);
        }
        if self.id.fills_itself || self.relation.has_triggers {
            return Ok(IdSource::Assigned);
        }
        let (table, PostgresColumn { name, declared, .. }) = (name::of_table(self.entity), &self.id);
        Err(Fault::permanent(format!("nothing gives new rows of `{table}` their `{name}`, which is {declared}"))
            .remedy("Make it an identity column or give it a default, or set `idField` to a unique column for UUIDs."))
    }

    /// What [`Self::record`] reads, from the table called `t`.
    pub fn record_list(&self) -> String {
        let fields =
            self.columns().map(|column| column.map_or_else(|| "NULL::text".to_owned(), PostgresColumn::readable));
        std::iter::once(self.id.text()).chain(fields).collect::<Vec<_>>().join(", ")
    }

    pub fn record(&self, row: &Row) -> Record {
        let values = self.entity.fields.iter().zip(self.columns()).zip(1..).map(|((field, column), index)| {
            column.map_or(Value::Null, |column| cell::decode(row.get(index), &field.kind, column))
        });
        Record::new(record_id(row), values.collect())
    }

    /// The stored columns that can be read, and are neither the id nor a field.
    pub fn unlisted(&self) -> impl Iterator<Item = &PostgresColumn> {
        let columns = self.relation.columns.iter().enumerate().filter(|(at, _)| !self.positions.contains(&Some(*at)));
        columns.map(|(_, it)| it).filter(|it| it.number != self.id.number && !it.is_generated && it.may_select)
    }

    /// What [`Self::whole_record`] reads.
    pub fn whole_list(&self) -> String {
        let unlisted = self.unlisted().map(|column| format!(", {}, {}", column.readable(), column.is_default()));
        self.record_list() + &unlisted.collect::<String>()
    }

    pub fn whole_record(&self, row: &Row) -> Record {
        let unlisted = self.unlisted().zip((self.positions.len() + 1..).step_by(2)).map(|(column, at)| Unlisted {
            name: column.name.clone(),
            value: cell::decode(row.get(at), &column.field_type(), column),
            is_default: row.get(at + 1),
            is_computed: column.fills_itself && column.constant.is_none(),
        });
        Record { unlisted: unlisted.collect(), ..self.record(row) }
    }

    /// An id that the column couldn't hold becomes null, which no row has.
    pub fn id_cells<'i>(&self, ids: impl IntoIterator<Item = &'i RecordId>) -> Cells<'i> {
        let cell = |id: &'i RecordId| {
            let fits = cell::encode(&id.as_str().into(), &FieldType::Text, &self.id).is_ok();
            fits.then(|| id.as_str().into())
        };
        ids.into_iter().map(cell).collect()
    }

    /// Selects `list` from the rows whose `columns` hold one of the keys, each with the position of that key.
    pub async fn select(
        &self,
        transaction: &Transaction<'_>,
        list: &str,
        (columns, keys): (&[&PostgresColumn], &[Cells<'_>]),
        ending: &str,
    ) -> PostgresResult<Vec<(usize, Row)>> {
        let conditions: Vec<_> = columns.iter().zip(1..).map(|(column, n)| column.equals(&format!("v.c{n}"))).collect();
        let sql = format!(
            "SELECT {list}, v.position FROM {} JOIN {} t ON {} WHERE {} IS NOT NULL {ending}",
            rows_of(columns.len()),
            self.relation.name,
            conditions.join(" AND "),
            self.id.reference()
        );
        let rows = transaction.query(&sql, keys).await?;
        Ok(rows.into_iter().map(|row| (parameter_index(&row), row)).collect())
    }

    /// One answer per id. `ending` may lock the rows.
    pub async fn read(
        &self,
        transaction: &Transaction<'_>,
        ids: &[&RecordId],
        depth: RowDepth,
        ending: &str,
    ) -> PostgresResult<Vec<Option<Record>>> {
        let mut records = vec![None; ids.len()];
        if !ids.is_empty() {
            let keys = [self.id_cells(ids.iter().copied())];
            let (list, record): (_, fn(&Self, &Row) -> Record) = match depth {
                RowDepth::Fields => (self.record_list(), Self::record),
                RowDepth::Whole => (self.whole_list(), Self::whole_record),
            };
            for (position, row) in self.select(transaction, &list, (&[&self.id], &keys), ending).await? {
                if records[position].replace(record(self, &row)).is_some() {
                    let (table, column) = (name::of_table(self.entity), &self.id.name);
                    let cause =
                        format!("several partitions of `{table}` have a row with the `{column}` {}", ids[position]);
                    return Err(Fault::permanent(cause).remedy("Give each row an id of its own.").into());
                }
            }
        }
        Ok(records)
    }

    pub async fn has(&self, transaction: &Transaction<'_>, ids: &[RecordId]) -> PostgresResult<Vec<bool>> {
        let mut found = vec![false; ids.len()];
        for (position, _) in self.select(transaction, "NULL", (&[&self.id], &[self.id_cells(ids)]), "").await? {
            found[position] = true;
        }
        Ok(found)
    }

    pub async fn find(
        &self,
        transaction: &Transaction<'_>,
        fields: &[usize],
        keys: &[Vec<Value>],
    ) -> PostgresResult<Vec<Vec<Record>>> {
        let mut found = vec![Vec::new(); keys.len()];
        let columns = fields.iter().map(|field| self.columns().nth(*field).flatten());
        let Some(columns) = columns.collect::<Option<Vec<_>>>() else { return Ok(found) };
        let cells = |part: usize| -> Cells<'_> {
            let kind = &self.entity.fields[fields[part]].kind;
            keys.iter().map(|key| cell::encode(&key[part], kind, columns[part]).ok().flatten()).collect()
        };
        let cells: Vec<_> = (0..fields.len()).map(cells).collect();
        for (position, row) in self.select(transaction, &self.record_list(), (&columns, &cells), "").await? {
            found[position].push(self.record(&row));
        }
        Ok(found)
    }

    /// Each row as an object of its stored columns' text.
    pub async fn images(&self, transaction: &Transaction<'_>, ids: &[RecordId]) -> PostgresResult<Vec<Option<Value>>> {
        let columns: Vec<_> = self.relation.columns.iter().filter(|column| !column.is_generated).collect();
        let list = columns.iter().map(|column| column.text()).collect::<Vec<_>>().join(", ");
        let mut images = vec![None; ids.len()];
        for (position, row) in self.select(transaction, &list, (&[&self.id], &[self.id_cells(ids)]), "").await? {
            let cell = |index: usize| row.get::<_, Option<&str>>(index).map_or(Value::Null, Value::from);
            let cells = columns.iter().enumerate().map(|(index, column)| (column.name.as_str(), cell(index)));
            images[position] = Some(Value::Object(cells.collect()));
        }
        Ok(images)
    }

    /// The records that may meet the filter, by id.
    pub async fn page(
        &self,
        transaction: &Transaction<'_>,
        filter: &RecordFilter,
        after: Option<&str>,
        limit: usize,
    ) -> PostgresResult<Vec<Record>> {
        let (id, mut cells) = (self.id.reference(), vec![after.map(Into::into)]);
        let behind = after.map_or_else(|| "IS NOT NULL".to_owned(), |_| format!("> {}", self.id.cast("$1[1]")));
        let conditions = search::conditions(self, filter, &mut cells);
        let (list, table, limit) = (self.record_list(), &self.relation.name, limit.min(i32::MAX as usize));
        let sql = format!("SELECT {list} FROM {table} t WHERE {id} {behind} {conditions} ORDER BY {id} LIMIT {limit}");
        Ok(transaction.query(&sql, &[cells]).await?.iter().map(|row| self.record(row)).collect())
    }

    pub async fn is_empty(&self, transaction: &Transaction<'_>) -> PostgresResult<bool> {
        Ok(transaction.query(&format!("SELECT 1 FROM {} LIMIT 1", self.relation.name), &[]).await?.is_empty())
    }
}

/// Turns `count` parameters into the rows of `v (c1, c2, …, position)`.
pub fn rows_of(count: usize) -> String {
    let numbered = |prefix: &str| (1..=count).map(|n| format!("{prefix}{n}")).collect::<Vec<_>>().join(", ");
    format!("unnest({}) WITH ORDINALITY v ({}, position)", numbered("$"), numbered("c"))
}

/// Reads the `position` of [`rows_of`] from a row's last column, as an index into the parameters.
pub fn parameter_index(row: &Row) -> usize {
    row.get::<_, i64>(row.len() - 1) as usize - 1
}

/// Reads the id from a row's first column.
pub fn record_id(row: &Row) -> RecordId {
    row.get::<_, Option<&str>>(0).unwrap_or_default().into()
}

/// Prefers the exact name. A name that differs only in letter case is accepted if just one column has it.
fn position(relation: &CatalogRelation, name: &str) -> Option<usize> {
    let columns = || relation.columns.iter().enumerate();
    let mut alike = columns().filter(|(_, column)| column.name.eq_ignore_ascii_case(name));
    let exact = columns().find(|(_, column)| column.name == name);
    exact.or_else(|| alike.next().filter(|_| alike.next().is_none())).map(|(position, _)| position)
}

fn no_id(entity: &Entity, relation: &CatalogRelation) -> Fault {
    let primary = relation.indexes.iter().find(|index| index.is_primary && index.columns.len() == 1);
    let primary = primary.and_then(|index| relation.columns.iter().find(|column| index.columns == [column.number]));
    let remedy = match primary {
        Some(column) => format!("Set the entity's `idField` to `{}`, its primary key.", column.name),
        None => "Set the entity's `idField` to a column that is unique by itself, or add one.".to_owned(),
    };
    Fault::permanent(format!("the table `{}` has no unique column `{}`", name::of_table(entity), entity.id_field))
        .remedy(remedy)
}
