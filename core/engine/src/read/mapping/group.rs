//! Groups. Each row is staged under the key of its group's record, and the write step folds the rows of each key
//! together.

use std::collections::{BTreeMap, BTreeSet};

use bigdecimal::BigDecimal;
use inlet_expr::{SOURCE, Scope};
use inlet_plan::{Aggregate, Group, Mapping, Plan};
use inlet_value::{Digest, FieldType, Number, Object, ParseOptions, Value, ValueError, annotation};

use super::paths::output_exprs;
use super::{Mapper, evaluate_key};
use crate::storage::staging::{Grouped, Mapped, Op, OpKind};

/// The paths that are read from a group's row.
pub(super) fn properties_read(plan: &Plan, mapping: &Mapping) -> Vec<String> {
    if mapping.group.is_none() {
        return Vec::new();
    }
    output_exprs(plan, mapping).flat_map(|expr| expr.paths()).collect()
}

impl Mapper {
    pub(super) fn grouped(&self, group: &Group, scope: Scope<'_>) -> Result<Grouped, ValueError> {
        let mut by = Digest::NULL;
        for expr in &group.by {
            let value = expr.evaluate(scope).map_err(|value_error| value_error.at("`group.by`"))?;
            by = by.then(Digest::of_text(&value.to_key_text()));
        }
        let columns = group.columns.iter().map(|column| {
            let value = column.expr.evaluate(scope).and_then(|value| match column.aggregate {
                Aggregate::Sum => super::values::fit(&FieldType::Decimal, value, &ParseOptions::default(), scope),
                _ => Ok(value.into_owned()),
            });
            value.map_err(|value_error| value_error.at(&column.name))
        });
        let is_read = |name: &str| {
            [SOURCE, annotation::DECIMAL_MARKS].contains(&name)
                || self.grouped_properties.iter().any(|path| path.is_empty() || path.contains(name))
        };
        let row = match scope.row {
            Value::Object(row) => {
                row.iter().filter(|(name, _)| is_read(name)).map(|(name, value)| (name, value.clone())).collect()
            }
            _ => Object::default(),
        };
        let primary_key = evaluate_key(&self.mapping.stream.primary_key, scope, "`primaryKey`").unwrap_or_default();
        // Rows that are read parent by parent are often numbered per parent, so equal rows needn't be the same row.
        let content = self.mapping.stream.parents().is_none().then(|| annotation::stripped(scope.source).digest());
        Ok(Grouped { by, primary_key, content, row: Value::Object(row), columns: columns.collect() })
    }

    /// The group's first row, with the aggregated columns added.
    pub(super) fn group_row(&self, rows: &[&Grouped]) -> Result<Value, ValueError> {
        let (Some(group), Some(Grouped { row: Value::Object(first), .. })) = (&self.mapping.group, rows.first()) else {
            return Ok(Value::Null);
        };
        let columns: Vec<_> =
            rows.iter().map(|row| row.columns.as_ref().map_err(Clone::clone)).collect::<Result<_, _>>()?;
        let mut row = first.clone();
        for (position, column) in group.columns.iter().enumerate() {
            let values = columns.iter().map(|columns| &columns[position]);
            row.insert(
                &column.name,
                aggregate(column.aggregate, values).map_err(|value_error| value_error.at(&column.name))?,
            );
        }
        Ok(Value::Object(row))
    }

    fn map_group(&self, rows: &[&Grouped]) -> Result<Mapped, ValueError> {
        let row = self.group_row(rows)?;
        let scope = Scope::new(&row, self.now);
        let link = self.mapping.composite.as_ref().map(|composite| evaluate_key(&composite.link, scope, "`link`"));
        Ok(Mapped { link: link.transpose()?.unwrap_or_default(), ..self.map(scope)? })
    }
}

fn aggregate<'a>(aggregate: Aggregate, values: impl Iterator<Item = &'a Value>) -> Result<Value, ValueError> {
    let mut values = values.filter(|value| !value.is_empty());
    Ok(match aggregate {
        Aggregate::First => values.next().cloned().unwrap_or_default(),
        Aggregate::All => Value::List(values.cloned().collect()),
        Aggregate::Count => (values.filter(|value| **value != Value::Bool(false)).count() as i64).into(),
        Aggregate::Sum => {
            let numbers =
                values.filter_map(|value| if let Value::Number(number) = value { Some(number.to_big()) } else { None });
            let too_long = |error| ValueError { cause: "the sum is too long".to_owned(), detail: format!("{error}.") };
            Value::Number(Number::from_big(&numbers.sum::<BigDecimal>()).map_err(too_long)?)
        }
    })
}

/// Folds the operations on one key into a row per group. A rejected row rejects them all, since a total without it
/// would be wrong.
pub fn fold_groups(mapper: &Mapper, ops: Vec<Op>) -> Vec<Op> {
    let Some(first) = ops.iter().find(|op| matches!(op.kind, OpKind::Rejected(_))).or(ops.first()) else { return ops };
    let folded = |kind| Op { key: first.key.clone(), raw: first.raw.clone(), ..Op::bare(kind) };
    if matches!(first.kind, OpKind::Rejected(_)) {
        return vec![folded(first.kind.clone())];
    }
    let distinct = match distinct_rows(&ops, mapper.mapping.stream.query().is_some_and(|query| query.window.is_some()))
    {
        Ok(rows) => rows,
        Err(value_error) => return vec![folded(OpKind::Rejected(value_error))],
    };
    let mut groups: Vec<Vec<&Grouped>> = Vec::new();
    for row in distinct {
        match groups.iter_mut().find(|rows| rows[0].by == row.by) {
            Some(rows) => rows.push(row),
            None => groups.push(vec![row]),
        }
    }
    if groups.is_empty() {
        return ops;
    }
    groups.iter().map(|rows| folded(mapper.map_group(rows).map_or_else(OpKind::Rejected, OpKind::Row))).collect()
}

/// The group's rows, without the repeats that a shifting list has caused. They are sorted by their keys in the stream,
/// so that `first` and `all` don't depend on how the source sorts.
fn distinct_rows(ops: &[Op], has_windows: bool) -> Result<Vec<&Grouped>, ValueError> {
    let mut by_key: BTreeMap<_, Vec<(&Op, &Grouped)>> = BTreeMap::new();
    for op in ops {
        if let OpKind::Grouped(row) = &op.kind {
            by_key.entry(row.primary_key.natural_order()).or_default().push((op, row));
        }
    }
    let mut rows = Vec::new();
    for (key, mut twins) in by_key {
        let last_pass = twins.iter().map(|(op, _)| op.pass).max();
        twins.retain(|(op, _)| Some(op.pass) == last_pass);
        let mut contents = BTreeSet::new();
        if key.is_empty()
            && has_windows
            && twins.iter().filter_map(|(_, row)| row.content).any(|it| !contents.insert(it))
        {
            let detail = "They may be one row that two windows list. Give the stream a `primaryKey`.";
            return Err(ValueError::new("two equal rows have no key", detail));
        }
        if !key.is_empty() && twins[0].1.content.is_some() {
            if twins.iter().all(|(op, _)| op.stamp.is_some()) {
                let newest = twins.iter().map(|(op, _)| op.stamp).max().flatten();
                twins.retain(|(op, _)| op.stamp == newest);
            }
            twins.dedup_by_key(|(_, row)| row.content);
            if let [(_, row), _, ..] = twins.as_slice() {
                let detail = format!(
                    "The source lists different rows under `{}`, and no change stamp says which is newer. If they \
                    all count, add what tells them apart to the stream's `primaryKey`.",
                    row.primary_key
                );
                return Err(ValueError { cause: "two different rows have one key".to_owned(), detail });
            }
        }
        rows.extend(twins.into_iter().map(|(_, row)| row));
    }
    Ok(rows)
}
