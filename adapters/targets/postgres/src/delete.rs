//! Refuses deletes that would cascade. An undo restores the row, but not what a foreign key did to other rows.

use std::collections::BTreeMap;

use inlet_ports::Outcome;
use inlet_value::RecordId;

use crate::catalog::{self, PostgresDependant};
use crate::failure::PostgresResult;
use crate::pool::Transaction;
use crate::table::{PostgresTable, parameter_index, rows_of};
use crate::write::IGNORED;

/// Takes rows that are locked, each with the position of its write, and gives an outcome per position.
pub async fn rows(
    transaction: &Transaction<'_>,
    table: &PostgresTable<'_>,
    mut open: Vec<(usize, &RecordId)>,
) -> PostgresResult<BTreeMap<usize, Outcome>> {
    let mut outcomes = BTreeMap::new();
    if open.is_empty() {
        return Ok(outcomes);
    }
    let dependants = catalog::dependants(transaction, table.entity).await?;
    let (name, condition) = (&table.relation.name, table.id.equals("v.c1"));
    let delete = format!("DELETE FROM {name} t USING {} WHERE {condition} RETURNING v.position", rows_of(1));
    // A row is judged as if those before it were gone already. So in a tree, each round deletes the leaves.
    loop {
        let mut held = BTreeMap::new();
        for dependant in &dependants {
            let positions = referred_to(transaction, table, dependant, &open).await?;
            held.extend(positions.into_iter().map(|position| (position, Outcome::Refused(refusal(dependant)))));
        }
        let free: Vec<_> = open.extract_if(.., |(position, _)| !held.contains_key(position)).collect();
        outcomes.extend(held);
        outcomes.extend(free.iter().map(|(position, _)| (*position, Outcome::Refused(IGNORED.to_owned()))));
        for row in transaction.query(&delete, &[table.id_cells(free.iter().map(|(_, id)| *id))]).await? {
            outcomes.insert(free[parameter_index(&row)].0, Outcome::Done);
        }
        if free.is_empty() || open.is_empty() || !dependants.iter().any(|dependant| dependant.is_same_table) {
            return Ok(outcomes);
        }
    }
}

async fn referred_to(
    transaction: &Transaction<'_>,
    table: &PostgresTable<'_>,
    dependant: &PostgresDependant,
    open: &[(usize, &RecordId)],
) -> PostgresResult<Vec<usize>> {
    if !dependant.is_visible {
        return Ok(open.iter().map(|(position, _)| *position).collect());
    }
    let is_another = if dependant.is_same_table { "AND (d.tableoid, d.ctid) <> (t.tableoid, t.ctid)" } else { "" };
    let ending = format!("AND EXISTS (SELECT FROM {} d WHERE {} {is_another})", dependant.table, dependant.join);
    let keys = [table.id_cells(open.iter().map(|(_, id)| *id))];
    let rows = table.select(transaction, "1", (&[&table.id], &keys), &ending).await?;
    Ok(rows.into_iter().map(|(index, _)| open[index].0).collect())
}

fn refusal(PostgresDependant { table, constraint, is_visible, .. }: &PostgresDependant) -> String {
    let doubt = if *is_visible { "" } else { ", as far as can be told without the right to read them all" };
    format!("rows of `{table}` refer to it{doubt}, and `{constraint}` would delete or change them beyond undoing")
}
