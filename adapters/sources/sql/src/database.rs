//! What differs from one database to the next.

use std::time::Duration;

use async_trait::async_trait;
use inlet_plan::DatabaseKind;
use inlet_value::{Fault, Result, Value};

use crate::collector::Collector;
use crate::column::SourceColumn;
use crate::statement::Statement;

/// Each call is a read-only transaction of its own. A fault is transient if the same call may succeed later.
#[async_trait]
pub trait SourceDatabase: Send + Sync {
    fn kind(&self) -> DatabaseKind;

    /// The columns of the statement's result.
    async fn describe(&self, statement: &Statement) -> Result<Vec<SourceColumn>>;

    async fn select(&self, statement: &Statement, collector: Collector) -> Result<Collector>;

    /// `None` if there is no such table or view.
    async fn table(&self, name: &[String]) -> Result<Option<Table>>;

    /// The tables and views that aren't the database's own, as `table` takes their names.
    async fn tables(&self) -> Result<Vec<ListedTable>>;

    async fn foreign_keys(&self, table: &Table) -> Result<Vec<ForeignKeyColumn>>;

    /// Other sessions' transactions that may still commit rows. `None` if this user may not see them.
    async fn open_transactions(&self) -> Result<Option<Vec<OpenTransaction>>>;

    /// The cells of each row of a small result.
    async fn ask(&self, statement: &Statement) -> Result<Vec<Vec<Value>>> {
        Ok(self.select(statement, Collector::of_cells()).await?.cells)
    }

    /// As [`Self::ask`], for a query of the database's own catalog whose parameters are names.
    async fn ask_catalog(&self, query: &str, names: &[String]) -> Result<Vec<Vec<Value>>> {
        self.ask(&Statement::with(self.kind(), query, names.iter().map(|name| name.as_str().into()))).await
    }
}

pub struct Table {
    pub name: Vec<String>,
    /// The primary key, or else a unique key without nulls. Empty if there is none.
    pub key: Vec<String>,
    /// The hidden column by which every row can be found.
    pub row_id: Option<&'static str>,
    /// The columns' declared types, where a result doesn't show them.
    pub declared: Vec<SourceColumn>,
}

/// One column of a foreign key. Those of one key follow each other.
pub struct ForeignKeyColumn {
    pub constraint: String,
    pub column: String,
    pub table: Vec<String>,
    /// `None` for the column in the same place of that table's key.
    pub refers_to: Option<String>,
}

pub struct OpenTransaction {
    pub id: String,
    /// `None` if this user may not see it.
    pub age: Option<Duration>,
}

impl ForeignKeyColumn {
    /// From the constraint, the column, the other column, and the parts of the other table's name, which may be null.
    pub fn of(cells: &[Value]) -> Self {
        let refers_to = cells[2].as_str().map(str::to_owned);
        Self { constraint: text(&cells[0]), column: text(&cells[1]), refers_to, table: texts(&cells[3..]) }
    }
}

impl OpenTransaction {
    /// From the id and the age in whole seconds.
    pub fn of(cells: &[Value]) -> Self {
        let seconds = cells[1].to_text().parse::<i64>().ok();
        Self { id: text(&cells[0]), age: seconds.map(|seconds| Duration::from_secs(seconds.max(0).unsigned_abs() + 1)) }
    }
}

pub fn text(cell: &Value) -> String {
    cell.to_text().into_owned()
}

/// Without the nulls.
pub fn texts<'a>(cells: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    cells.into_iter().filter(|cell| !cell.is_null()).map(text).collect()
}

pub fn too_slow(timeout: Duration) -> Fault {
    Fault::permanent(format!("the database's answer wasn't whole within {} s", timeout.as_secs()))
        .remedy("Raise `timeoutSeconds`, or give the table an index for the condition, and a key by which it is paged.")
}

pub struct ListedTable {
    pub name: Vec<String>,
    pub is_view: bool,
}

impl ListedTable {
    /// From the table's kind and the parts of its name.
    pub fn of(row: &[Value]) -> Self {
        Self { name: texts(&row[1..]), is_view: row[0].to_text().eq_ignore_ascii_case("view") }
    }
}
