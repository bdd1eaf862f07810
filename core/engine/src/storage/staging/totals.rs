//! A group's running totals. The result doesn't depend on the order in which rows with different keys are added.

use bigdecimal::BigDecimal;
use inlet_plan::{Aggregate, Group};
use inlet_value::{Number, RowKey, Value, ValueError};

use super::Grouped;

#[derive(Debug, Clone, PartialEq)]
pub struct Totals {
    row: Earliest<Value>,
    error: Earliest<ValueError>,
    columns: Vec<Total>,
}

#[derive(Debug, Clone, PartialEq)]
enum Total {
    First(Earliest<Value>),
    All(Vec<(RowKey, Value)>),
    Count(i64),
    Sum(BigDecimal),
}

/// What the row with the lowest key in the stream has offered.
#[derive(Debug, Clone, PartialEq)]
struct Earliest<T>(Option<(RowKey, T)>);

impl<T: Clone> Earliest<T> {
    fn offer(&mut self, key: &RowKey, value: &T) {
        if self.0.as_ref().is_none_or(|(earliest, _)| key.natural_order() < earliest.natural_order()) {
            self.0 = Some((key.clone(), value.clone()));
        }
    }
}

impl Totals {
    pub fn new(group: &Group) -> Self {
        let columns = group.columns.iter().map(|column| match column.aggregate {
            Aggregate::First => Total::First(Earliest(None)),
            Aggregate::All => Total::All(Vec::new()),
            Aggregate::Count => Total::Count(0),
            Aggregate::Sum => Total::Sum(BigDecimal::default()),
        });
        Self { row: Earliest(None), error: Earliest(None), columns: columns.collect() }
    }

    pub fn add(&mut self, Grouped { primary_key: key, row, columns, .. }: &Grouped) {
        self.row.offer(key, row);
        let values = match columns {
            Ok(values) => values,
            Err(value_error) => return self.error.offer(key, value_error),
        };
        for (total, value) in self.columns.iter_mut().zip(values).filter(|(_, value)| !value.is_empty()) {
            match (total, value) {
                (Total::First(first), _) => first.offer(key, value),
                (Total::All(all), _) => all.push((key.clone(), value.clone())),
                (Total::Count(count), _) => *count += i64::from(*value != Value::Bool(false)),
                (Total::Sum(sum), Value::Number(number)) => *sum += number.to_big(),
                (Total::Sum(_), _) => {}
            }
        }
    }

    /// The first row's key in its stream.
    pub fn first_key(&self) -> Option<&RowKey> {
        self.row.0.as_ref().map(|(key, _)| key)
    }

    /// The group's first row, with the aggregated columns added.
    pub fn into_row(self, group: &Group) -> Result<Value, ValueError> {
        let Some((_, Value::Object(mut row))) = self.row.0 else { return Ok(Value::Null) };
        if let Some((_, value_error)) = self.error.0 {
            return Err(value_error);
        }
        for (column, total) in group.columns.iter().zip(self.columns) {
            row.insert(&column.name, total.into_value().map_err(|value_error| value_error.at(&column.name))?);
        }
        Ok(Value::Object(row))
    }
}

impl Total {
    fn into_value(self) -> Result<Value, ValueError> {
        Ok(match self {
            Self::First(first) => first.0.map(|(_, value)| value).unwrap_or_default(),
            Self::All(mut all) => {
                all.sort_by_cached_key(|(key, _)| key.natural_order());
                Value::List(all.into_iter().map(|(_, value)| value).collect())
            }
            Self::Count(count) => count.into(),
            Self::Sum(sum) => {
                let too_long = |error| ValueError::new("the sum is too long", format!("{error}."));
                Value::Number(Number::from_big(&sum).map_err(too_long)?)
            }
        })
    }
}
