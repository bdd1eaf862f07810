//! The functions and filters that Airbyte adds to Jinja, or that differ between Jinja and minijinja.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, FixedOffset, TimeDelta};
use inlet_value::time::Strftime;
use inlet_value::{Value as Plain, json};
use minijinja::value::{Kwargs, Rest, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Value};
use regex::Regex;
use sha2::Digest;

use super::context::{NOW, to_value};
use super::to_python;
use crate::time::{self, IsoDuration, Time};

pub const FUEL: u64 = 100_000;

type Outcome<T> = Result<T, Error>;

pub static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    // With these, a loop could double a text in each round.
    environment.remove_global("namespace");
    environment.remove_global("range");
    environment.set_formatter(|output, _, value| Ok(output.write_str(&spelled(value))?));
    environment.set_unknown_method_callback(|state, value, method, arguments| {
        let is_absent = value.is_undefined() || value.is_none() || method == "get" && value.kind() != ValueKind::Map;
        if is_absent {
            return Err(ErrorKind::UndefinedError.into());
        }
        minijinja_contrib::pycompat::unknown_method_callback(state, value, method, arguments)
    });
    add_time_functions(&mut environment);
    environment.add_function("max", |values: Rest<Value>| among(values).map(|all| all.into_iter().max()));
    environment.add_function("min", |values: Rest<Value>| among(values).map(|all| all.into_iter().min()));
    environment.add_filter("ordered", |value: Value| match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => Err(ErrorKind::InvalidOperation.into()),
        _ => Ok(value),
    });
    environment.add_filter("hash", hash);
    environment.add_filter("base64encode", |text: &str| BASE64_STANDARD.encode(text));
    environment.add_filter("base64decode", |text: &str| {
        let bytes = BASE64_STANDARD.decode(text).ok();
        bytes.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| unfit("this is no text in Base64"))
    });
    environment.add_filter("string", |value: Value| match to_value(&value) {
        Plain::Text(text) => text.to_string(),
        other => as_json(&other),
    });
    environment.add_filter("tojson", |value: Value| as_json(&to_value(&value)));
    environment.add_filter("int", |value: Value, default: Option<Value>| {
        let whole = spelled(&value).trim().parse::<i128>().ok().or(number(&value)?.map(|float| float as i128));
        Outcome::Ok(whole.map(Value::from).or(default).unwrap_or(Value::from(0)))
    });
    environment.add_filter("float", |value: Value| number(&value).map(Option::unwrap_or_default));
    environment.add_filter("length", |value: Value| match value.len() {
        None if !value.is_undefined() => minijinja::filters::length(&value),
        length => Ok(length.unwrap_or(0)),
    });
    environment.add_filter("regex_search", |text: Value, pattern: &str| {
        let text = if text.is_none() || text.is_undefined() { String::new() } else { spelled(&text) };
        let group = regex(pattern)?.captures(&text).and_then(|found| Some(found.get(1)?.as_str().to_owned()));
        Outcome::Ok(group.unwrap_or_default())
    });
    environment.add_filter("regex_replace", |text: &str, pattern: &str, replacement: &str| {
        let replacement = regex(r"\\(\d+)")?.replace_all(&replacement.replace('$', "$$"), "$${$1}").into_owned();
        Outcome::Ok(regex(pattern)?.replace_all(text, replacement).into_owned())
    });
    environment
});

fn add_time_functions(environment: &mut Environment<'static>) {
    let moment = |time| Value::from_object(Time::Moment(time));
    environment.add_function("now_utc", move |state: &State| now(state).map(moment));
    environment
        .add_function("today_utc", |state: &State| now(state).map(|it| Value::from_object(Time::Day(it.date_naive()))));
    environment.add_function("today_with_timezone", |state: &State, zone: &str| {
        let zone = inlet_value::time::parse_zone(zone).map_err(|why| unfit(&why))?;
        Outcome::Ok(Value::from_object(Time::Day(now(state)?.with_timezone(&zone).date_naive())))
    });
    environment.add_function("str_to_datetime", move |value: Value| time_of(&value, None).map(moment));
    environment.add_function("timestamp", |value: Value| match value.kind() {
        ValueKind::Number => Ok(Value::from(number(&value)?.unwrap_or_default() as i64)),
        _ => time_of(&value, None).map(time::seconds),
    });
    environment.add_function("day_delta", |state: &State, days: i64, format: Option<&str>, named: Kwargs| {
        let then = TimeDelta::try_days(days).and_then(|days| now(state).ok()?.checked_add_signed(days));
        let format = format.or(named.get("format")?).unwrap_or("%Y-%m-%dT%H:%M:%S.%f%z");
        written(then.ok_or_else(|| unfit("the date is out of range"))?, format)
    });
    environment.add_function("format_datetime", |value: Value, to: Option<&str>, from: Option<&str>, named: Kwargs| {
        let time = time_of(&value, from.or(named.get("input_format")?))?;
        written(time, to.or(named.get("format")?).ok_or(ErrorKind::MissingArgument)?)
    });
    for (name, sign) in [("later_by", 1), ("earlier_by", -1)] {
        environment.add_filter(name, move |time: Value, duration: &str| {
            let duration = IsoDuration::parse(duration).ok_or_else(|| unfit("this is no ISO 8601 duration"))?;
            let time = time.downcast_object_ref::<Time>().and_then(|time| time.shifted(duration.times(sign)));
            time.map(Value::from_object).ok_or_else(|| unfit("a duration can be added only to a time"))
        });
    }
}

/// An error that no condition takes for a result.
fn unfit(cause: &str) -> Error {
    Error::new(ErrorKind::BadSerialization, cause.to_owned())
}

fn spelled(value: &Value) -> String {
    match value.kind() {
        ValueKind::Seq | ValueKind::Map | ValueKind::Iterable => to_python(&to_value(value)),
        _ => value.to_string(),
    }
}

/// With the spaces that Python puts in.
fn as_json(value: &Plain) -> String {
    match value {
        Plain::List(items) => format!("[{}]", items.iter().map(as_json).collect::<Vec<_>>().join(", ")),
        Plain::Object(object) => {
            let entries = object.iter().map(|(name, value)| format!("{}: {}", Plain::from(name), as_json(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

fn defined(value: &Value) -> Outcome<&Value> {
    if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) }
}

fn number(value: &Value) -> Outcome<Option<f64>> {
    Ok(match defined(value)?.kind() {
        ValueKind::Bool => Some(f64::from(value.is_true())),
        _ => value.to_string().trim().parse().ok(),
    })
}

fn among(values: Rest<Value>) -> Outcome<Vec<Value>> {
    match &values[..] {
        [list] => Ok(list.try_iter()?.collect()),
        several => several.iter().map(|value| defined(value).cloned()).collect(),
    }
}

fn regex(pattern: &str) -> Outcome<Regex> {
    Regex::new(pattern).map_err(|_| unfit("the regular expression is invalid, or looks ahead or behind"))
}

fn hash(value: Value, kind: Option<&str>, salt: Option<&str>, named: Kwargs) -> Outcome<String> {
    let text = spelled(&value) + salt.or(named.get("salt")?).unwrap_or_default();
    Ok(match kind.or(named.get("hash_type")?).unwrap_or("md5") {
        "md5" => hex::encode(md5::Md5::digest(text)),
        "sha1" => hex::encode(sha1::Sha1::digest(text)),
        "sha256" => hex::encode(sha2::Sha256::digest(text)),
        "sha512" => hex::encode(sha2::Sha512::digest(text)),
        other => return Err(unfit(&format!("the hash `{other}` is unknown"))),
    })
}

fn now(state: &State) -> Outcome<DateTime<FixedOffset>> {
    time_of(&state.lookup(NOW).unwrap_or_default(), None)
}

fn time_of(value: &Value, format: Option<&str>) -> Outcome<DateTime<FixedOffset>> {
    let text = defined(value)?.to_string();
    let epoch = || json::parse(text.as_bytes()).ok().and_then(|_| Strftime::new("%s").read(&text));
    let time = match format {
        Some(format) => Strftime::new(format).read(&text),
        None => epoch().or_else(|| time::read_iso(&text)),
    };
    time.map(|time| time.to_utc().fixed_offset()).ok_or_else(|| unfit(&format!("`{text}` is no time")))
}

fn written(time: DateTime<FixedOffset>, format: &str) -> Outcome<String> {
    Strftime::new(format).write(time).ok_or_else(|| unfit(&format!("`{format}` is no format for times")))
}
