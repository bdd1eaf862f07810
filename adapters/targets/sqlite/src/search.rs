//! Lists the records that may meet a filter, in the order in which the table stores them.

use inlet_ports::{LetterPattern, RecordFilter, RecordPage};
use inlet_value::{FieldType, Value};
use rusqlite::types::Value as Stored;
use rusqlite::{Connection, Result, params_from_iter};

use crate::cell::{self, Affinity};
use crate::table::SqliteTable;

pub fn page(
    connection: &Connection,
    table: &SqliteTable<'_>,
    filter: &RecordFilter,
    after: Option<&str>,
    limit: usize,
) -> Result<RecordPage> {
    let mut parameters = Vec::new();
    let mut bind = |value: Stored| {
        parameters.push(value);
        format!("?{}", parameters.len())
    };
    let order = table.scan_order();
    let mut conditions = Vec::from_iter(after.map(|after| {
        format!(
            "{order} > {}",
            bind(after.parse().ok().filter(|_| table.has_row_ids).map_or(after.to_owned().into(), Stored::Integer))
        )
    }));
    conditions.extend(filter.equals.iter().filter_map(|(field, value)| may_equal(table, *field, value, &mut bind)));
    if let Some((text, pattern)) = filter.text.clone().zip(filter.like_pattern()) {
        let mut places = vec![format!("{} = {}", table.id, bind(text.into()))];
        let (pattern, number) = (bind(pattern.into()), filter.number().map(Value::Number));
        let letters = filter.letter_pattern().map(|LetterPattern { letter, words }| {
            let cases: Vec<_> = letter.iter().map(|case| bind(format!("*{case}*").into())).collect();
            (cases, bind(format!("*{}*", words.join("*")).into()))
        });
        for (position, field) in table.entity.fields.iter().enumerate().filter(|(at, _)| table.columns[*at].is_some()) {
            if RecordFilter::holds_text(field) {
                let column = table.column(position);
                // `LIKE`, `GLOB` and `length` stop at U+0000.
                places.push(format!("instr({column}, char(0))"));
                let is_like = format!("{column} LIKE {pattern}");
                let Some((cases, words)) = &letters else {
                    places.push(is_like);
                    continue;
                };
                let cases: Vec<_> = cases.iter().map(|case| format!("{column} GLOB {case}")).collect();
                let is_wide = format!("length({column}) < octet_length({column})");
                places.push(format!("{is_wide} AND ({}) AND {column} GLOB {words}", cases.join(" OR ")));
                places.extend(RecordFilter::holds_json(field).then(|| format!("instr({column}, '\\u') AND {is_like}")));
            } else if let Some(number) = number.as_ref().filter(|_| RecordFilter::holds_numbers(field)) {
                places.extend(may_equal(table, position, number, &mut bind));
            }
        }
        // `CASE` keeps the planner from trying an index for each alternative, and its depth doesn't grow with them.
        conditions.push(format!("CASE WHEN {} THEN 1 END", places.join(" THEN 1 WHEN ")));
    }
    let select =
        table.select_records().replacen(&format!(" FROM {}", table.name), &format!(", {order} FROM {}", table.name), 1);
    let conditions: String = conditions.iter().map(|condition| format!(" AND {condition}")).collect();
    let mut statement = connection.prepare(&format!("{select}{conditions} ORDER BY {order}"))?;
    let (mut rows, mut page) =
        (statement.query(params_from_iter(parameters))?, RecordPage { records: Vec::new(), next: None });
    while let Some(row) = rows.next()? {
        page.records.push(table.record(row)?);
        if page.records.len() >= limit {
            page.next = Some(cell::plain(row.get_ref(table.columns.len() + 1)?).to_text().into_owned());
            break;
        }
    }
    Ok(page)
}

/// A condition that holds at least wherever the field has the value. `None` if SQL can't tell.
fn may_equal(
    table: &SqliteTable<'_>,
    field: usize,
    value: &Value,
    bind: &mut impl FnMut(Stored) -> String,
) -> Option<String> {
    let (column, affinity) = (table.column(field), table.columns[field].as_ref()?.affinity);
    Some(match (&table.entity.fields[field].kind, value) {
        (FieldType::Text | FieldType::Enum(_), Value::Null) => format!("({column} IS NULL OR {column} = '')"),
        (FieldType::Text | FieldType::Enum(_) | FieldType::Ref(_), Value::Text(text)) if affinity != Affinity::None => {
            format!("{column} = {}", bind(text.to_string().into()))
        }
        (_, Value::Number(number))
            if affinity == Affinity::Numeric
                && let Some(whole) = number.to_i64() =>
        {
            format!("{column} = {}", bind(whole.into()))
        }
        (_, Value::Number(number)) => {
            format!("CAST({column} AS REAL) = CAST({} AS REAL)", bind(number.to_string().into()))
        }
        (_, Value::Instant(instant)) => {
            format!(
                "(typeof({column}) <> 'text' OR coalesce(abs(unixepoch({column}) - {}), 0) <= 1)",
                bind(instant.timestamp().into())
            )
        }
        _ => return None,
    })
}
