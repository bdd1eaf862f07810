//! Finds the creates that would duplicate a row's key, under a lock that keeps Inlet's other processes from adding one.
//!
//! Without an index on the key, a search scans the table, and one scan per batch would make a first load quadratic. But
//! where a sequence gives the ids, rows created under the lock have rising ids. So each batch adds only the keys of the
//! rows since the last batch to a [`KeyFilter`], and searches only for the keys that the filter may contain.

use std::collections::HashSet;

use inlet_ports::{Outcome, UniqueCreates, Write};
use inlet_value::{Fault, FieldType, KeyHash, Value};
use tokio_postgres::Row;

use crate::column::{ColumnShape, PostgresColumn};
use crate::failure::{PostgresFailure, PostgresResult};
use crate::key_filter::{FilterScope, KeyFilter, KeyFilters, SharedFilter};
use crate::pool::Transaction;
use crate::table::PostgresTable;
use crate::{catalog, cell};

/// A batch with fewer creates is not a bulk load, and not worth a filter's memory.
const FILTER_FROM_KEYS: usize = 32;

/// The most rows that a filter reads per create. That is enough to catch up with the other steps of a load, while a few
/// creates don't cause a large table to be read.
const ROWS_PER_KEY: usize = 32;

#[derive(Default)]
pub struct DuplicateCreates {
    /// By position among the writes.
    stale: HashSet<usize>,
    advances: Vec<Advance>,
}

/// How far a filter has read.
struct Advance {
    filter: SharedFilter,
    through: Option<(i64, KeyHash)>,
    /// The positions of the creates that were checked against the filter.
    positions: Vec<usize>,
}

/// A table's key.
struct UniqueKey<'a> {
    table: &'a PostgresTable<'a>,
    parts: Vec<(&'a FieldType, &'a PostgresColumn)>,
}

impl DuplicateCreates {
    /// Must be the first call in its transaction. See [`Transaction::take_turn`].
    pub async fn find(
        transaction: &Transaction<'_>,
        table: &PostgresTable<'_>,
        filters: &KeyFilters,
        writes: &[Write],
    ) -> PostgresResult<Self> {
        let (mut duplicates, groups) = (Self::default(), UniqueCreates::among(writes));
        let brings_id = |write: &Write| matches!(write, Write::Create { id: Some(_), .. } | Write::Restore { .. });
        if !groups.is_empty() || !table.is_id_enforced && writes.iter().any(brings_id) {
            transaction.take_turn(&table.relation.name).await?;
        }
        for creates in groups {
            let key = UniqueKey::of(table, creates.fields);
            let mut is_taken = vec![true; creates.keys.len()];
            if let Some(filter) = key.filter(transaction, filters, creates.keys.len()).await? {
                let (through, is_whole) = key.catch_up(transaction, &filter, creates.keys.len()).await?;
                if is_whole {
                    let filter = filter.lock();
                    is_taken = creates.keys.iter().map(|values| filter.may_have(key.hash(values))).collect();
                }
                duplicates.advances.push(Advance { filter, through, positions: creates.positions.clone() });
            }
            let doubtful = creates.keys.iter().zip(&is_taken).filter(|(_, may_be)| **may_be);
            let doubtful: Vec<_> = doubtful.map(|(values, _)| values.clone()).collect();
            if !doubtful.is_empty() {
                let found = table.find(transaction, creates.fields, &doubtful).await?;
                is_taken.iter_mut().filter(|may_be| **may_be).zip(found).for_each(|(is, hits)| *is = !hits.is_empty());
            }
            duplicates.stale.extend(creates.stale(is_taken));
        }
        Ok(duplicates)
    }

    pub fn has(&self, position: usize) -> bool {
        self.stale.contains(&position)
    }

    /// Checks by the new rows' ids that the sequence is past the rows that a filter has read. It isn't if the
    /// application has inserted a high id itself, and then the filter may have skipped another process's rows.
    pub fn confirm(self, outcomes: &[Outcome]) -> PostgresResult<()> {
        for Advance { filter, through, positions } in self.advances {
            let ids = positions.iter().filter_map(|position| match &outcomes[*position] {
                Outcome::Stored(record) => record.id.as_str().parse::<i64>().ok(),
                _ => None,
            });
            let Some(lowest) = ids.min() else { continue };
            let mut filter = filter.lock();
            if through.is_some_and(|(id, _)| lowest <= id) {
                filter.is_useless = true;
                return Err(PostgresFailure::Contention(Fault::transient("a table's new ids are not its highest")));
            }
            filter.through = through;
        }
        Ok(())
    }
}

impl<'a> UniqueKey<'a> {
    fn of(table: &'a PostgresTable<'a>, fields: &[usize]) -> Self {
        let part = |field: &usize| Some((&table.entity.fields[*field].kind, table.columns().nth(*field)??));
        Self { table, parts: fields.iter().filter_map(part).collect() }
    }

    /// `None` where the table is to be searched for every key.
    async fn filter(
        &self,
        transaction: &Transaction<'_>,
        filters: &KeyFilters,
        creates: usize,
    ) -> PostgresResult<Option<SharedFilter>> {
        let PostgresTable { entity, relation, id, .. } = self.table;
        let columns: Vec<_> = self.parts.iter().map(|(_, column)| column.number).collect();
        let is_indexed = relation.indexes.iter().any(|index| {
            let leading = index.columns.iter().take_while(|column| columns.contains(column)).count();
            leading >= columns.len() || index.is_unique && leading == index.columns.len()
        });
        let comes_back_equal = self.parts.iter().all(|(kind, column)| {
            !column.respells(kind)
                || !column.is_array && matches!(column.shape, ColumnShape::Uuid | ColumnShape::Whole { .. })
        });
        if is_indexed || !comes_back_equal || !matches!(id.shape, ColumnShape::Whole { .. }) {
            return Ok(None);
        }
        let scope = FilterScope { entity: entity.key.clone(), table: relation.name.clone(), columns };
        Ok(match filters.get(&scope) {
            Some(filter) => Some(filter).filter(|filter| !filter.lock().is_useless),
            None if creates < FILTER_FROM_KEYS => None,
            None => catalog::counts_upwards(transaction, relation, id).await?.then(|| filters.add(scope)),
        })
    }

    /// Gives the last row that the filter has now, and whether that is the table's last.
    async fn catch_up(
        &self,
        transaction: &Transaction<'_>,
        filter: &SharedFilter,
        creates: usize,
    ) -> PostgresResult<(Option<(i64, KeyHash)>, bool)> {
        let (id, known) = (&self.table.id, filter.lock().through);
        let limit = ROWS_PER_KEY * creates.max(FILTER_FROM_KEYS);
        let list: Vec<_> = self.parts.iter().map(|(_, column)| column.readable()).collect();
        // Until the table is analysed, the planner takes a third of it to be new, and would scan it.
        transaction.run("SET LOCAL enable_seqscan = off").await?;
        let sql = format!(
            "SELECT {id}::bigint, {} FROM {} t WHERE {id} >= $1[1]::bigint ORDER BY {id} LIMIT {limit}",
            list.join(", "),
            self.table.relation.name,
            id = id.reference()
        );
        let from = known.map_or(i64::MIN, |(id, _)| id).to_string();
        let rows = transaction.query(&sql, &[vec![Some(from.into())]]).await?;
        transaction.run("SET LOCAL enable_seqscan = DEFAULT").await?;
        let rows: Vec<_> = rows.iter().map(|row| (row.get(0), self.hash_of_row(row))).collect();
        let mut filter = filter.lock();
        // The table may have been emptied, and its ids started again.
        if known.is_some_and(|known| rows.first() != Some(&known)) {
            *filter = KeyFilter::new();
            return Ok((None, false));
        }
        rows.iter().for_each(|(_, key)| filter.insert(*key));
        Ok((rows.last().copied(), rows.len() < limit))
    }

    fn hash_of_row(&self, row: &Row) -> KeyHash {
        let values = self.parts.iter().zip(1..).map(|((kind, column), at)| cell::decode(row.get(at), kind, column));
        self.hash(&values.collect::<Vec<_>>())
    }

    fn hash(&self, values: &[Value]) -> KeyHash {
        let parts = self.parts.iter().zip(values).map(|((kind, column), value)| match column.shape {
            ColumnShape::Uuid | ColumnShape::Whole { .. } => {
                cell::encode(value, kind, column).ok().flatten().unwrap_or_default()
            }
            _ => value.to_key_text(),
        });
        KeyHash::of(parts.collect::<Vec<_>>().iter().map(AsRef::as_ref))
    }
}
