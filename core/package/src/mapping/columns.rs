//! Computed columns: per row with `derive`, and over many rows with `group`.

use std::collections::HashSet;

use inlet_expr::Expr;
use inlet_plan::{Aggregate, Group, GroupColumn};

use super::WrittenMapping;
use super::parts::KeyParts;
use crate::config_field::{ConfigField, List};
use crate::grammar::keys;
use crate::report::{Report, TextSpan};

keys! {
    pub struct WrittenColumn is "an entry of `derive`" {
        /// The name by which later expressions read the column.
        Required "as" => name: String,
        /// The column's value, as an expression over the row.
        Required "expr" => expr: Expr,
    }
}

keys! {
    pub struct WrittenGroup is "`group`" {
        /// The expressions in which the rows of one group agree.
        Required "by" => by: KeyParts<Expr>,
        /// What is worked out over the rows of a group.
        Optional "columns" => columns: List<WrittenGroupColumn>,
    }
}

keys! {
    pub struct WrittenGroupColumn is "a group's column" {
        /// The name by which `match` and `fields` read the column.
        Required "as" => name: String,
        /// Adds this expression up.
        Optional "sum" => sum: Expr,
        /// Counts the rows in which this expression is neither empty nor false.
        Optional "count" => count: Expr,
        /// Collects this expression's values in a list.
        Optional "all" => all: Expr,
        /// Takes this expression's first value that isn't empty.
        Optional "first" => first: Expr,
    }
}

impl WrittenMapping {
    pub(super) fn plan_derive(&self, report: &mut Report) -> Vec<(String, Expr)> {
        check_names_differ(self.derive.values().map(|column| &column.name), report);
        self.derive.values().filter_map(|column| column.name.cloned().zip(column.expr.cloned())).collect()
    }

    /// An expression that identifies a row's record can't use group totals, since it is needed before the group is
    /// complete.
    pub(super) fn check_is_same_throughout_group(&self, expr: &Expr, at: TextSpan, report: &mut Report) {
        let columns = self.group.get().into_iter().flat_map(|group| group.columns.values());
        let mut totals = columns.filter(|column| !column.first.is_given()).filter_map(|column| column.name.get());
        if let Some(name) = totals.find(|name| expr.reads(name)) {
            let message = format!("a key can't depend on `{name}`, which changes as the group grows");
            report.add(at, message, "Use the expressions of `by`.");
        }
    }
}

impl WrittenGroup {
    pub fn plan(&self, report: &mut Report) -> Option<Group> {
        check_names_differ(self.columns.values().map(|column| &column.name), report);
        let columns = self.columns.values().filter_map(|column| column.plan(report)).collect();
        Some(Group { by: self.by.get()?.parts.clone(), columns })
    }
}

impl WrittenGroupColumn {
    fn plan(&self, report: &mut Report) -> Option<GroupColumn> {
        let kinds = [
            (Aggregate::Sum, &self.sum),
            (Aggregate::Count, &self.count),
            (Aggregate::All, &self.all),
            (Aggregate::First, &self.first),
        ];
        let mut given = kinds.into_iter().filter(|(_, expr)| expr.is_given());
        let Some((aggregate, expr)) = given.next() else {
            let message = "a group's column needs `sum`, `count`, `all` or `first`";
            self.origin.report_missing(message, "Add one of them, as in `sum: amount`.", report);
            return None;
        };
        given.for_each(|(_, other)| expr.excludes(other, report));
        Some(GroupColumn { name: self.name.cloned()?, aggregate, expr: expr.cloned()? })
    }
}

fn check_names_differ<'a>(names: impl Iterator<Item = &'a ConfigField<String>>, report: &mut Report) {
    let mut seen = HashSet::new();
    for config_field in names {
        if let Some(name) = config_field.get().filter(|name| !seen.insert(*name)) {
            report.add(config_field.at, format!("the column `{name}` is declared twice"), "Rename one of them.");
        }
    }
}
