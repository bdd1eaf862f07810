//! A database's tables, with their columns and keys.

use inlet_plan::DatabaseKind;
use inlet_ports::{Collection, ForeignKey};
use inlet_value::{Fault, Result, closest};

use crate::column::SourceColumn;
use crate::database::{ForeignKeyColumn, ListedTable, SourceDatabase, Table};
use crate::statement::{Statement, quoted};

pub async fn find_table(database: &dyn SourceDatabase, name: &[String]) -> Result<Table> {
    if let Some(table) = database.table(name).await? {
        return Ok(table);
    }
    let (name, known): (_, Vec<_>) =
        (spelled(name), database.tables().await?.iter().map(|it| spelled(&it.name)).collect());
    let in_other_schema = known.iter().map(String::as_str).find(|other| other.ends_with(&format!(".{name}")));
    Err(Fault::permanent(format!("the database has no table `{name}`")).remedy(
        match in_other_schema.or_else(|| closest(&name, known.iter().map(String::as_str))) {
            Some(meant) => format!("Did you mean `{meant}`?"),
            None => "Check its name, and that the URL's user may read it.".to_owned(),
        },
    ))
}

/// `statement` selects all columns, of `table` if it is given.
pub async fn columns(
    database: &dyn SourceDatabase,
    statement: &Statement,
    table: Option<&Table>,
) -> Result<Vec<SourceColumn>> {
    let declared = |column: SourceColumn| {
        table.and_then(|table| table.declared.iter().find(|it| it.name == column.name)).cloned().unwrap_or(column)
    };
    Ok(database.describe(statement).await?.into_iter().map(declared).collect())
}

/// A table whose columns can't be seen is listed without them, and reading it says why.
pub async fn collections(database: &dyn SourceDatabase) -> Result<Vec<Collection>> {
    let (mut tables, listed) = (Vec::new(), database.tables().await?);
    for ListedTable { name, is_view } in &listed {
        match find_table(database, name).await {
            // A view whose tables have changed must not keep the others from being listed.
            Err(_) if *is_view => {}
            table => tables.push((spelled(name), table?)),
        }
    }
    let mut collections = Vec::new();
    for (name, table) in &tables {
        let mut all = Statement::new(database.kind(), "SELECT * FROM ");
        let columns = columns(database, all.name(table.name.iter().map(String::as_str)), Some(table)).await;
        let columns =
            columns.unwrap_or_default().into_iter().map(|it| (it.name.to_string(), it.field_type())).collect();
        let foreign_key = |parts: &[ForeignKeyColumn]| {
            let wanted = spelled(&parts[0].table);
            let exact = tables.iter().find(|(_, other)| spelled(&other.name) == wanted);
            let (collection, other) =
                exact.or_else(|| tables.iter().find(|(name, _)| name.eq_ignore_ascii_case(&wanted)))?;
            let pair = |(place, part): (usize, &ForeignKeyColumn)| {
                Some((part.column.clone(), part.refers_to.as_ref().or(other.key.get(place))?.clone()))
            };
            Some(ForeignKey {
                collection: collection.clone(),
                columns: parts.iter().enumerate().map(pair).collect::<Option<_>>()?,
            })
        };
        let parts = database.foreign_keys(table).await?;
        let foreign_keys = parts.chunk_by(|a, b| a.constraint == b.constraint).filter_map(foreign_key).collect();
        let settings = vec![("table", name.clone())];
        collections.push(Collection {
            schema: Default::default(),
            name: name.clone(),
            qualified_name: Some(match database.kind() {
                DatabaseKind::Sqlite => format!("main.{name}"),
                _ => spelled(&table.name),
            }),
            settings,
            file: None,
            is_derived: listed.iter().any(|it| it.is_view && spelled(&it.name) == *name),
            columns,
            key: table.key.clone(),
            foreign_keys,
        });
    }
    Ok(collections)
}

/// As a package writes it.
fn spelled(name: &[String]) -> String {
    let part = |part: &String| match part.contains(['.', '"', '`']) || part.trim() != part {
        true => quoted(DatabaseKind::Postgres, [&**part]),
        false => part.clone(),
    };
    name.iter().map(part).collect::<Vec<_>>().join(".")
}
