//! Groups. Each row is staged under the key of its group's record, and the write step folds the rows of each key
//! together.

use std::collections::{BTreeMap, BTreeSet};

use inlet_expr::{SOURCE, Scope};
use inlet_plan::{Aggregate, Group, Mapping, Plan};
use inlet_value::{Digest, FieldType, Object, ParseOptions, RowKey, Value, ValueError, annotation};

use super::paths::output_exprs;
use super::{Mapper, evaluate_key};
use crate::storage::staging::{Grouped, Mapped, Op, OpKind, Totals};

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

    /// The row of a group that has only this row.
    pub(super) fn group_row(&self, row: &Grouped) -> Option<Value> {
        let group = self.mapping.group.as_ref()?;
        let mut totals = Totals::new(group);
        totals.add(row);
        totals.into_row(group).ok()
    }

    fn map_group(&self, group: &Group, totals: Totals) -> Result<Mapped, ValueError> {
        let row = totals.into_row(group)?;
        let scope = Scope::new(&row, self.now);
        let link = self.mapping.composite.as_ref().map(|composite| evaluate_key(&composite.link, scope, "`link`"));
        Ok(Mapped { link: link.transpose()?.unwrap_or_default(), ..self.map(scope)? })
    }

    /// Whether rows that share this row's key in the stream, or its lack of one, may be one row that is listed twice.
    pub fn compares_twins(&self, row: &Grouped) -> bool {
        let has_windows = || self.mapping.stream.query().is_some_and(|query| query.window.is_some());
        row.content.is_some() && (!row.primary_key.is_empty() || has_windows())
    }
}

/// Folds the operations on one key into a row per group. A rejected row rejects them all, since a total without it
/// would be wrong.
pub fn fold_groups(mapper: &Mapper, group: &Group, mut ops: Vec<Op>) -> Vec<Op> {
    let Some(first) = ops.iter().find(|op| matches!(op.kind, OpKind::Rejected(_))).or(ops.first()) else { return ops };
    let (key, raw) = (first.key.clone(), first.raw.clone());
    let folded = |kind| Op { key: key.clone(), raw: raw.clone(), ..Op::bare(kind) };
    if matches!(first.kind, OpKind::Rejected(_)) {
        return vec![folded(first.kind.clone())];
    }
    let mut groups = BTreeMap::<Digest, Totals>::new();
    for op in ops.extract_if(.., |op| matches!(op.kind, OpKind::Folded(_))) {
        if let OpKind::Folded(folded) = op.kind {
            groups.extend(folded.totals);
        }
    }
    match distinct_rows(mapper, &ops) {
        Ok(rows) => {
            rows.into_iter().for_each(|row| groups.entry(row.by).or_insert_with(|| Totals::new(group)).add(row))
        }
        Err(value_error) => return vec![folded(OpKind::Rejected(value_error))],
    }
    if groups.is_empty() {
        return ops;
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_cached_key(|totals| totals.first_key().map(RowKey::natural_order));
    let mapped = groups.into_iter().map(|totals| mapper.map_group(group, totals));
    mapped.map(|mapped| folded(mapped.map_or_else(OpKind::Rejected, OpKind::Row))).collect()
}

/// The group's rows, without the repeats that a shifting list has caused.
fn distinct_rows<'a>(mapper: &Mapper, ops: &'a [Op]) -> Result<Vec<&'a Grouped>, ValueError> {
    let mut by_key: BTreeMap<_, Vec<(&Op, &Grouped)>> = BTreeMap::new();
    for op in ops {
        if let OpKind::Grouped(row) = &op.kind {
            by_key.entry(&row.primary_key).or_default().push((op, row));
        }
    }
    let mut rows = Vec::new();
    for (key, mut twins) in by_key {
        let last_pass = twins.iter().map(|(op, _)| op.pass).max();
        twins.retain(|(op, _)| Some(op.pass) == last_pass);
        let (mut contents, are_compared) = (BTreeSet::new(), mapper.compares_twins(twins[0].1));
        if are_compared
            && key.is_empty()
            && twins.iter().filter_map(|(_, row)| row.content).any(|it| !contents.insert(it))
        {
            let detail = "They may be one row that two windows list. Give the stream a `primaryKey`.";
            return Err(ValueError::new("two equal rows have no key", detail));
        }
        if are_compared && !key.is_empty() {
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
