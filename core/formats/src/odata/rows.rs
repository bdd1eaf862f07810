//! Gives V2's rows the shape of V4's: plain lists, real instants, and no `__metadata`.

use chrono::TimeDelta;
use inlet_plan::{DateOffset, ODataVersion};
use inlet_value::envelope::{NAVIGATION_LINK, NEXT_LINK};
use inlet_value::time::split_odata_date;
use inlet_value::{Fault, Instant, Result, Row, Text, Value};

pub fn normalize(row: &mut Row, version: ODataVersion, date_offset: Option<DateOffset>) -> Result<()> {
    // V4 has no such dates, but gateways that were built for V2 still send them.
    if version == ODataVersion::V2 || row.json.windows(5).any(|bytes| bytes == b"Date(") {
        *row = Row::of(plain(std::mem::take(&mut row.value), (version, date_offset))?);
    }
    Ok(())
}

fn plain(value: Value, dates: (ODataVersion, Option<DateOffset>)) -> Result<Value> {
    Ok(match value {
        Value::Text(text) => match read_date(&text, dates.1)? {
            // V2's `Edm.DateTime` has no zone and no offset, so a `timezone` applies to it.
            Some(time) if dates.0 == ODataVersion::V2 && !text["/Date(-".len()..].contains(['+', '-']) => {
                time.format("%Y-%m-%dT%H:%M:%S%.f").to_string().into()
            }
            instant => instant.map_or(Value::Text(text), Value::Instant),
        },
        Value::List(items) => Value::List(items.into_iter().map(|it| plain(it, dates)).collect::<Result<_>>()?),
        Value::Object(object) => {
            let mut properties: Vec<(Text, Value)> = Vec::new();
            for (name, value) in object.into_iter().filter(|(name, _)| name != "__metadata") {
                if let Some(deferred) = value.get("__deferred") {
                    let link = deferred.get("uri").cloned().unwrap_or(Value::Bool(true));
                    properties.push((format!("{name}{NAVIGATION_LINK}").into(), link));
                    continue;
                }
                if let Some(link) = value.get("__next") {
                    properties.push((format!("{name}{NEXT_LINK}").into(), link.clone()));
                }
                properties.push((name, plain(unwrap_results(value), dates)?));
            }
            Value::Object(properties.into())
        }
        other => other,
    })
}

fn unwrap_results(value: Value) -> Value {
    let is_wrapping = |(name, value): (&str, &Value)| match name {
        "results" => matches!(value, Value::List(_)),
        _ => name.starts_with("__"),
    };
    match value {
        Value::Object(mut object) if object.get("results").is_some() && object.iter().all(is_wrapping) => {
            object.get_mut("results").map(std::mem::take).unwrap_or_default()
        }
        other => other,
    }
}

/// `None` for text that isn't `/Date(milliseconds)/`, with or without an offset.
fn read_date(text: &str, date_offset: Option<DateOffset>) -> Result<Option<Instant>> {
    let parts = split_odata_date(text).and_then(|(millis, offset)| {
        let offset = if offset.is_empty() { 0 } else { offset.parse::<i32>().ok()? };
        Some((Instant::from_timestamp_millis(millis.parse().ok()?)?, offset))
    });
    match (parts, date_offset) {
        (None, _) => Ok(None),
        (Some((instant, 0)), _) | (Some((instant, _)), Some(DateOffset::Ignore)) => Ok(Some(instant)),
        (Some((local, minutes)), Some(DateOffset::Apply)) => Ok(local.checked_sub_signed(TimeDelta::minutes(minutes.into()))),
        (Some(_), None) => Err(Fault::permanent(format!("{text} has an offset, on whose meaning servers disagree")).remedy(
            "Set `dateOffset: ignore` if the milliseconds are UTC, or `dateOffset: apply` if they are local time and \
             the offset is in minutes.",
        )),
    }
}
