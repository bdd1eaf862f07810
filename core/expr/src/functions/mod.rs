//! What a function is, and how it gets its arguments.

mod dates;
mod html;
mod lists;
mod numbers;
mod regexes;
mod table;
mod texts;

use std::borrow::Cow;

use chrono_tz::Tz;
use inlet_value::time::{ParsedTime, Pattern, StampFormat, parse_zone};
use inlet_value::{Number, Value, ValueError, scalar};
use regex::Regex;

pub use table::FUNCTIONS;

type FunctionResult = Result<Value, ValueError>;

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    /// A name that ends in `?` may be left out, and one that ends in `…` repeated.
    pub parameters: &'static [(&'static str, ArgumentKind)],
    pub body: FunctionBody,
    pub summary: &'static str,
    /// Expressions, and their results as JSON.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test runs them and writes the reference from them"))]
    pub examples: &'static [(&'static str, &'static str)],
}

#[derive(Debug, Clone, Copy)]
pub enum FunctionBody {
    /// Null in its first argument gives null, and so does a blank where a number or a date belongs.
    NullIn(fn(&FunctionArguments<'_>) -> FunctionResult),
    /// The function handles null itself.
    Total(fn(&FunctionArguments<'_>) -> FunctionResult),
    /// Evaluates only as many arguments as it needs.
    Coalesce,
    /// Evaluates its second argument once per item of the first.
    Filter,
    Now,
}

#[derive(Debug, Clone, Copy)]
pub enum ArgumentKind {
    Any,
    Text,
    Separator,
    DecimalMark,
    Number,
    Whole,
    Time,
    Format,
    Pattern,
    Regex,
    Zone,
}

/// Literal arguments that are parsed once and not for every row.
#[derive(Debug, Clone, Default)]
pub struct PreparedCall {
    format: Option<StampFormat>,
    pattern: Option<Pattern>,
    regex: Option<Regex>,
    zone: Option<Tz>,
}

pub struct FunctionArguments<'a> {
    pub values: &'a [Cow<'a, Value>],
    pub prepared: &'a PreparedCall,
}

impl Function {
    pub fn signature(&self) -> String {
        let names: Vec<_> = self.parameters.iter().map(|(name, _)| *name).collect();
        format!("{}({})", self.name, names.join(", "))
    }

    pub fn takes(&self, count: usize) -> bool {
        let required = self.parameters.iter().filter(|(name, _)| !name.ends_with('?')).count();
        let repeats = self.parameters.iter().any(|(name, _)| name.ends_with('…'));
        count >= required && (repeats || count <= self.parameters.len())
    }

    pub fn reads_clock(&self) -> bool {
        matches!(self.body, FunctionBody::Now)
    }

    /// Whether text in this one of `count` arguments is taken for a number, with no decimal mark named.
    pub fn reads_as_number(&self, position: usize, count: usize) -> bool {
        let kind = self.parameters.get(position).map(|(_, kind)| kind);
        matches!(kind, Some(ArgumentKind::Number | ArgumentKind::Whole))
            || matches!((self.name, count), ("sum" | "min" | "max", _) | ("number", 1))
    }

    pub fn gives_null_for(&self, values: &[Cow<'_, Value>]) -> bool {
        let mut typed = values
            .iter()
            .zip(self.parameters)
            .filter(|(_, (_, kind))| matches!(kind, ArgumentKind::Number | ArgumentKind::Whole | ArgumentKind::Time));
        matches!(self.body, FunctionBody::NullIn(_))
            && (values.first().is_some_and(|first| first.is_null()) || typed.any(|(value, _)| scalar::is_blank(value)))
    }
}

impl ArgumentKind {
    /// Refuses a literal that can never work here.
    pub fn prepare(self, value: &Value, prepared: &mut PreparedCall) -> Result<(), ValueError> {
        match self {
            Self::Any => {}
            Self::Number | Self::Whole | Self::Time if scalar::is_blank(value) => {}
            Self::Text => drop(scalar::text(value)?),
            Self::Separator => drop(texts::separator(value)?),
            Self::DecimalMark => drop(numbers::decimal_mark(value)?),
            Self::Number => drop(scalar::number(value)?),
            Self::Whole => drop(whole(value)?),
            Self::Time => drop(StampFormat::Iso.read_stamp(value, Tz::UTC)?),
            Self::Format => prepared.format = Some(format(value)?),
            Self::Pattern => prepared.pattern = Some(pattern(value)?),
            Self::Regex => prepared.regex = Some(regexes::compile(value)?),
            Self::Zone => prepared.zone = Some(zone(value)?),
        }
        Ok(())
    }
}

impl FunctionArguments<'_> {
    /// The argument at `position`, or null if it was left out.
    fn value(&self, position: usize) -> &Value {
        self.values.get(position).map_or(&Value::Null, Cow::as_ref)
    }

    fn text(&self, position: usize) -> Result<Cow<'_, str>, ValueError> {
        scalar::text(self.value(position))
    }

    fn number(&self, position: usize) -> Result<Number, ValueError> {
        scalar::number(self.value(position))
    }

    fn whole_or(&self, position: usize, default: i64) -> Result<i64, ValueError> {
        self.values.get(position).map_or(Ok(default), |value| whole(value))
    }

    fn stamp(&self, position: usize) -> Result<ParsedTime, ValueError> {
        StampFormat::Iso.read_stamp(self.value(position), Tz::UTC)
    }

    fn format(&self, position: usize) -> Result<Cow<'_, StampFormat>, ValueError> {
        prepared_or(self.prepared.format.as_ref(), || format(self.value(position)))
    }

    fn pattern(&self, position: usize) -> Result<Cow<'_, Pattern>, ValueError> {
        prepared_or(self.prepared.pattern.as_ref(), || pattern(self.value(position)))
    }

    fn regex(&self, position: usize) -> Result<Cow<'_, Regex>, ValueError> {
        prepared_or(self.prepared.regex.as_ref(), || regexes::compile(self.value(position)))
    }

    fn zone(&self, position: usize) -> Result<Tz, ValueError> {
        self.prepared.zone.map_or_else(|| self.values.get(position).map_or(Ok(Tz::UTC), |value| zone(value)), Ok)
    }
}

fn prepared_or<T: Clone>(
    prepared: Option<&T>,
    parse: impl FnOnce() -> Result<T, ValueError>,
) -> Result<Cow<'_, T>, ValueError> {
    prepared.map_or_else(|| parse().map(Cow::Owned), |prepared| Ok(Cow::Borrowed(prepared)))
}

fn whole(value: &Value) -> Result<i64, ValueError> {
    scalar::number(value)?.to_i64().ok_or_else(|| {
        ValueError::new(
            "not a whole number",
            format!("{} stands where a count or a position belongs. Round it.", value.excerpt()),
        )
    })
}

fn format(value: &Value) -> Result<StampFormat, ValueError> {
    StampFormat::parse(&value.to_text()).map_err(|problem| ValueError::new("not a date pattern", problem))
}

fn pattern(value: &Value) -> Result<Pattern, ValueError> {
    Pattern::parse(&value.to_text()).map_err(|problem| ValueError::new("not a date pattern", problem))
}

fn zone(value: &Value) -> Result<Tz, ValueError> {
    parse_zone(&value.to_text()).map_err(|problem| ValueError::new("not a time zone", problem))
}
