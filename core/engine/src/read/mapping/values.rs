//! The values that a row gives its fields.

use std::borrow::Cow;

use inlet_expr::{Expr, Scope};
use inlet_plan::{Mapping, Reference, Rule};
use inlet_value::{FieldType, Packed, ParseOptions, RowKey, Value, ValueError, annotation, staged_key};

use super::Mapper;
use crate::storage::staging::Mapped;

/// More than a packed value usually takes.
const VALUE_BYTES: usize = 32;

impl Mapper {
    pub(super) fn map(&self, scope: Scope<'_>) -> Result<Mapped, ValueError> {
        let destination = self.destination(scope)?;
        let mapping = self.mapping.destination(destination);
        let mut mapped = Mapped {
            destination: destination as u16,
            values: Packed::with_capacity(mapping.rules.len() * VALUE_BYTES),
            candidate: candidate(mapping, scope)?,
            aliases: self.aliases(scope).map(|(mapping, hash)| (mapping.origin.as_str().into(), hash)).collect(),
            ..Mapped::default()
        };
        let is_dropped = self.mapping.stream.unanswered(scope.source).next().is_some();
        let picked = self.properties[destination].pick(scope.row);
        for (position, (rule, picked)) in mapping.rules.iter().zip(&picked).enumerate() {
            let is_key = mapping.key_parts.iter().any(|part| part.rule == position);
            let (kind, mut is_absent) = (&mapping.field_of(rule).kind, false);
            let value = match (&rule.reference, picked, &rule.expr) {
                (Some(reference), ..) => referred_key(rule, reference, scope, &mut is_absent).map(Cow::Owned),
                (_, Some(property), _) => field_value(kind, rule, is_key, Cow::Borrowed(property), scope),
                (.., Some(expr)) => expr
                    .evaluate_noting(scope, &mut is_absent)
                    .and_then(|value| field_value(kind, rule, is_key, value, scope)),
                (.., None) => field_value(kind, rule, is_key, Cow::Owned(Value::Null), scope),
            };
            let value = value.map_err(|value_error| value_error.at(&mapping.field_of(rule).name))?;
            if !is_key && is_dropped && rule.exprs().any(|expr| self.is_unknown(expr, scope.source)) {
                mapped.unknown.push(position as u16);
            } else if !is_key && is_absent {
                mapped.absent.push(position as u16);
            }
            mapped.values.push(&value);
        }
        Ok(mapped)
    }

    /// Whether `expr` reads a dropped `enrich` answer, itself or through a derived column.
    fn is_unknown(&self, expr: &Expr, row: &Value) -> bool {
        let mut unknown: Vec<_> = self.mapping.stream.unanswered(row).collect();
        for (name, column) in &self.mapping.derive {
            if unknown.iter().any(|unknown| column.reads(unknown)) {
                unknown.push(name);
            }
        }
        unknown.iter().any(|name| expr.reads(name))
    }

    fn destination(&self, scope: Scope<'_>) -> Result<usize, ValueError> {
        let Some(route) = &self.mapping.route else { return Ok(0) };
        let value = route.expr.evaluate(scope).map_err(|value_error| value_error.at("`route`"))?;
        Ok(look_up(&route.map, &value).copied().unwrap_or(0))
    }
}

fn look_up<'a, T>(map: &'a [(String, T)], value: &Value) -> Option<&'a T> {
    let text = value.to_key_text();
    map.iter().find(|(from, _)| *from == text).map(|(_, to)| to)
}

/// The value that `map` and `default` substitute. Without a default, an unmapped value stays as it is.
fn substitute<'a>(rule: &'a Rule, value: &Value) -> Option<&'a Value> {
    if rule.map.is_empty() {
        return rule.default.as_ref().filter(|_| value.is_empty());
    }
    look_up(&rule.map, value).or(rule.default.as_ref())
}

#[inline]
fn field_value<'a>(
    kind: &FieldType,
    rule: &'a Rule,
    is_key: bool,
    value: Cow<'a, Value>,
    scope: Scope<'_>,
) -> Result<Cow<'a, Value>, ValueError> {
    match (&*value, kind) {
        (Value::List(items), FieldType::Array) if !rule.map.is_empty() && !items.is_empty() => {
            let items = items.iter().map(|item| look_up(&rule.map, item).unwrap_or(item).clone());
            kind.fit(Value::List(items.collect()), &rule.reading).map(Cow::Owned)
        }
        _ if let Some(substitute) = substitute(rule, &value) => Ok(Cow::Borrowed(substitute)),
        // `7.0` and `7` are one key, so they must be written alike.
        (Value::Number(number), FieldType::Text) if is_key => Ok(Cow::Owned(number.normalized().to_string().into())),
        _ if kind.takes_as_it_is(&value) => Ok(value),
        _ => fit(kind, value, &rule.reading, scope).map(Cow::Owned),
    }
}

/// Fits a value that comes from the row in `scope`.
pub(super) fn fit(
    kind: &FieldType,
    value: Cow<'_, Value>,
    reading: &ParseOptions,
    scope: Scope<'_>,
) -> Result<Value, ValueError> {
    let is_numeric = matches!(kind, FieldType::Integer | FieldType::Decimal);
    kind.fit(if is_numeric { annotation::as_number(value, scope.source)? } else { value }.into_owned(), reading)
}

fn candidate(mapping: &Mapping, scope: Scope<'_>) -> Result<Option<(u16, Value)>, ValueError> {
    for candidate in &mapping.candidates {
        let field = &mapping.entity.fields[candidate.field];
        let value = candidate.expr.evaluate(scope).map_err(|value_error| value_error.at("`candidates`"))?;
        if !value.is_empty() && !value.to_text().trim().is_empty() {
            let rule = mapping.rules.iter().find(|rule| rule.field == candidate.field);
            let reading = rule.map_or_else(ParseOptions::default, |rule| rule.reading.clone());
            let value = fit(&field.kind, value, &reading, scope).map_err(|value_error| value_error.at(&field.name))?;
            return Ok(Some((candidate.field as u16, value)));
        }
    }
    Ok(None)
}

/// A reference's staged value: null, a key as the list of its parts, or a list of keys. Parts that are lists are
/// zipped.
fn referred_key(
    rule: &Rule,
    reference: &Reference,
    scope: Scope<'_>,
    is_absent: &mut bool,
) -> Result<Value, ValueError> {
    let parts =
        reference.key.iter().map(|expr| expr.evaluate_noting(scope, is_absent)).collect::<Result<Vec<_>, _>>()?;
    let key = |parts: Vec<&Value>| {
        let is_given = |expr: &Expr| reference.key.len() == 1 || !expr.is_connection_key();
        let parts = parts.into_iter().zip(&reference.key);
        let parts: Vec<_> =
            parts.map(|(part, expr)| substitute(rule, part).filter(|_| is_given(expr)).unwrap_or(part)).collect();
        if let Some(part) = parts.iter().find(|part| matches!(part, Value::List(_) | Value::Object(_))) {
            let detail = format!("{} can't be a key. Name one property of it.", part.excerpt());
            return Err(ValueError { cause: "the reference is not a key".to_owned(), detail });
        }
        let is_empty = parts.iter().any(|part| part.to_text().trim().is_empty());
        Ok((!is_empty).then(|| staged_key(&RowKey::of(parts))))
    };
    let lengths =
        parts.iter().filter_map(|part| if let Value::List(items) = &**part { Some(items.len()) } else { None });
    let Some(length) = lengths.max() else {
        return Ok(key(parts.iter().map(|part| &**part).collect())?.unwrap_or_default());
    };
    let mut keys = Vec::new();
    for position in 0..length {
        let nth = parts.iter().map(|part| match &**part {
            Value::List(items) => items.get(position).unwrap_or(&Value::Null),
            single => single,
        });
        keys.extend(key(nth.collect())?);
    }
    Ok(if keys.is_empty() { Value::Null } else { Value::List(keys) })
}

/// The keys in a reference's staged value, and whether they came as a list.
pub fn referred_keys(value: &Value) -> (Vec<RowKey>, bool) {
    let key = |value: &Value| if let Value::List(parts) = value { Some(RowKey::of(parts)) } else { None };
    match value {
        Value::List(items) if matches!(items.first(), Some(Value::List(_))) => {
            (items.iter().filter_map(key).collect(), true)
        }
        single => (key(single).into_iter().collect(), false),
    }
}
