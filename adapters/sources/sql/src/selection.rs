//! The statements that list a query's rows.

use std::collections::HashMap;
use std::sync::Arc;

use inlet_http::caps;
use inlet_plan::{Api, DELTA_SINCE, DatabaseKind, Incremental, Query, Relation, Setting, names_in};
use inlet_ports::{Arguments, End, ListSpec, ReadPurpose, Watermark, look_up};
use inlet_value::{Fault, Result, Value, closest};
use tokio::sync::OnceCell;

use crate::column::{ColumnKind, SourceColumn};
use crate::limits::{self, QueryLimits};
use crate::statement::{Statement, quoted};
use crate::{SqlShared, delta};

/// What a `query` is called in the statement around it.
const ALIAS: &str = "selected";

pub struct SqlSelection {
    pub shared: Arc<SqlShared>,
    pub query: Query,
    pub purpose: ReadPurpose,
    pub incremental: Option<Incremental>,
    /// `None` unless it is of the stream's kind.
    pub since: Option<Watermark>,
    /// The stream's `args`, and the secrets and settings in its SQL.
    constants: HashMap<String, Value>,
    shape: OnceCell<SelectionShape>,
}

pub struct SelectionShape {
    /// The table's name, or the query's alias.
    name: Vec<String>,
    pub columns: Arc<[SourceColumn]>,
    /// Empty if the rows can't be paged, for want of a key that the database enforces.
    pub key: Vec<SourceColumn>,
    /// See [`crate::database::Table::key`].
    pub unique: Vec<String>,
}

/// A selection with the arguments of one list.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    pub selection: &'a SqlSelection,
    pub shape: &'a SelectionShape,
    arguments: &'a Arguments,
}

impl SqlSelection {
    pub async fn new(shared: &Arc<SqlShared>, spec: ListSpec<'_>) -> Result<Self> {
        let named =
            spec.query.texts().flat_map(names_in).filter_map(|name| Some((name.to_owned(), Setting::named(name)?)));
        let (settings, mut constants): (Vec<_>, _) = (named.chain(spec.query.args.clone()).collect(), HashMap::new());
        for (name, setting) in settings {
            constants.insert(name, look_up(&setting, &*shared.ports.secrets, &shared.redactor).await?.into());
        }
        Ok(Self {
            shared: shared.clone(),
            query: spec.query.clone(),
            purpose: spec.purpose,
            since: spec.since.filter(|since| spec.incremental.is_some_and(|it| delta::fits(it, since))).cloned(),
            incremental: spec.incremental.cloned(),
            constants,
            shape: OnceCell::new(),
        })
    }

    pub fn kind(&self) -> DatabaseKind {
        self.shared.database.kind()
    }

    pub async fn listing<'a>(&'a self, arguments: &'a Arguments) -> Result<Listing<'a>> {
        Ok(Listing {
            selection: self,
            shape: self.shape.get_or_try_init(|| self.find_shape(arguments)).await?,
            arguments,
        })
    }

    async fn find_shape(&self, arguments: &Arguments) -> Result<SelectionShape> {
        let database = &*self.shared.database;
        let table = match &self.query.action.api {
            Api::Sql(Relation::Table(name)) => Some(crate::catalog::find_table(database, name).await?),
            _ => None,
        };
        let name = table.as_ref().map_or_else(|| vec![ALIAS.to_owned()], |table| table.name.clone());
        let mut statement = Statement::new(self.kind(), "SELECT *");
        self.write_from(&mut statement, &name, arguments)?;
        let columns = crate::catalog::columns(database, &statement, table.as_ref()).await?;
        if let Some(twice) = columns.iter().find(|it| columns.iter().filter(|other| other.name == it.name).count() > 1)
        {
            return Err(
                Fault::permanent(format!("the query has two columns `{}`", twice.name)).remedy("Rename one with `AS`.")
            );
        }
        let pageable = |name: &String| columns.iter().find(|it| it.name == name && it.can_be_paged_by()).cloned();
        let key = table.as_ref().and_then(|table| match table.row_id {
            Some(row_id) => Some(vec![SourceColumn::new(row_id, ColumnKind::Integer)]),
            None => table.key.iter().map(pageable).collect(),
        });
        Ok(SelectionShape {
            name,
            columns: columns.into(),
            key: key.unwrap_or_default(),
            unique: table.map(|it| it.key).unwrap_or_default(),
        })
    }

    fn write_from(&self, statement: &mut Statement, name: &[String], arguments: &Arguments) -> Result<()> {
        statement.sql(" FROM ");
        if let Api::Sql(Relation::Query(query)) = &self.query.action.api {
            statement.written(query, |name| self.value_of(name, arguments))?.sql(" AS ");
        }
        statement.name(name.iter().map(String::as_str));
        Ok(())
    }

    fn value_of(&self, name: &str, arguments: &Arguments) -> Option<Value> {
        let given = arguments.iter().find(|(found, _)| found == name).map(|(_, value)| value);
        let bound = || (name == DELTA_SINCE).then(|| delta::written_bound(self));
        given.or_else(|| self.constants.get(name)).cloned().or_else(bound)
    }
}

impl Listing<'_> {
    pub fn column(&self, name: &str) -> Result<&SourceColumn> {
        let columns = &self.shape.columns;
        columns.iter().find(|column| column.name == name).ok_or_else(|| {
            let names = || columns.iter().map(|column| column.name.as_str());
            Fault::permanent(format!("the action `{}` selects no column `{name}`", self.selection.query.action.key))
                .remedy(match closest(name, names()) {
                    Some(meant) => format!("Did you mean `{meant}`?"),
                    None => format!("It has: {}.", names().collect::<Vec<_>>().join(", ")),
                })
        })
    }

    /// A bare name could stand for what is selected under it, which may be the column as text.
    pub fn reference(&self, column: &SourceColumn) -> String {
        quoted(self.selection.kind(), self.shape.name.iter().map(String::as_str).chain([&*column.name]))
    }

    /// Selects `outputs` from the rows that the package asks for. Further conditions can follow, each behind `AND`.
    pub fn select(&self, outputs: &str) -> Result<Statement> {
        let Self { selection, arguments, .. } = *self;
        let mut statement = Statement::new(selection.kind(), &format!("SELECT {outputs}"));
        selection.write_from(&mut statement, &self.shape.name, arguments)?;
        statement.sql(" WHERE true");
        let query = &selection.query;
        for condition in query.filter.iter().chain(query.delta_filter.iter().filter(|_| selection.since.is_some())) {
            statement.sql(" AND ").written(&condition.text, |name| selection.value_of(name, arguments))?;
        }
        let constants = query.args.iter().map(|(name, _)| (name, &selection.constants[name]));
        let all = arguments.iter().map(|(name, value)| (name, value)).chain(constants);
        for (name, value) in all.filter(|(name, _)| !query.mentions(name)) {
            let column = self.column(name)?;
            // A list would stand for several parameters.
            let value = if let Value::List(_) = value { &value.to_string().into() } else { value };
            statement.sql(" AND ").sql(&self.reference(column)).sql(" = ").bind_for(column, value);
        }
        Ok(statement)
    }

    /// Whether the action's query has reached its own `LIMIT`, given the number of rows that were listed.
    pub async fn end_by_caps(&self, listed: u64) -> Result<End> {
        let Self { selection, arguments, .. } = *self;
        let action = &selection.query.action;
        let Api::Sql(Relation::Query(query)) = &action.api else { return Ok(End::Complete) };
        let fill = |query: String, name: &str| {
            query.replace(&format!("{{{name}}}"), &selection.value_of(name, arguments).unwrap_or_default().to_text())
        };
        if matches!(selection.purpose, ReadPurpose::Value | ReadPurpose::OneRow) {
            return Ok(End::Complete);
        }
        let QueryLimits { mut caps, hidden } = limits::of(&names_in(query).fold(query.clone(), fill));
        if let Some(name) = hidden.iter().find(|name| !action.overrule.covers(name)) {
            return Ok(End::Limited(format!(
                "a `{name}` that is computed or part of a subquery may have been reached (if it cuts nothing off, add \
                 `overrule: [\"{name}\"]` to the action)"
            )));
        }
        caps.retain(|cap| !action.overrule.covers(&cap.name));
        if caps.is_empty() {
            return Ok(End::Complete);
        }
        // The conditions around the query apply after its limit, so what they leave doesn't show that it was reached.
        let rows = if self.has_conditions() { self.count_unfiltered().await? } else { listed };
        Ok(caps::end_of(&caps, rows, &action.overrule))
    }

    fn has_conditions(&self) -> bool {
        let SqlSelection { query, since, .. } = self.selection;
        let mut names = self.arguments.iter().map(|(name, _)| name).chain(query.args.iter().map(|(name, _)| name));
        query.filter.is_some() || since.is_some() || names.any(|name| !query.mentions(name))
    }

    async fn count_unfiltered(&self) -> Result<u64> {
        let mut statement = Statement::new(self.selection.kind(), "SELECT count(*)");
        self.selection.write_from(&mut statement, &self.shape.name, self.arguments)?;
        let cells = self.selection.shared.database.ask(&statement).await?.concat();
        let count = cells.first().and_then(|count| count.to_text().parse().ok());
        count.ok_or_else(|| Fault::permanent("the database gave no count of the query's rows"))
    }

    /// The columns, in the form in which the driver reads them.
    pub fn outputs<'c>(&self, columns: impl IntoIterator<Item = &'c SourceColumn>) -> String {
        let output = |column: &SourceColumn| {
            let name = quoted(self.selection.kind(), [&*column.name]);
            format!("{}{name}{}", column.wrapping.0, column.wrapping.1)
        };
        columns.into_iter().map(output).collect::<Vec<_>>().join(", ")
    }

    /// Ends the statement so that it gives the next rows in the order of the key. `after` is empty at the start.
    pub fn write_page(&self, statement: &mut Statement, after: &[Value], limit: u64) {
        let (key, names): (_, Vec<_>) = (&self.shape.key, self.shape.key.iter().map(|it| self.reference(it)).collect());
        if statement.kind == DatabaseKind::MySql {
            // MySQL uses no index for a comparison of row values.
            for greater in 0..after.len() {
                statement.sql(if greater == 0 { " AND ((" } else { " OR (" });
                for part in 0..=greater {
                    let (operator, behind) = if part < greater { (" = ", " AND ") } else { (" > ", ")") };
                    statement.sql(&names[part]).sql(operator).bind_for(&key[part], &after[part]).sql(behind);
                }
            }
        } else {
            for (part, value) in after.iter().enumerate() {
                let before = if part == 0 { format!(" AND ({}) > (", names.join(", ")) } else { ", ".to_owned() };
                statement.sql(&before).bind_for(&key[part], value);
            }
        }
        statement
            .sql(if after.is_empty() { "" } else { ")" })
            .sql(&format!(" ORDER BY {} LIMIT {limit}", names.join(", ")));
    }
}
