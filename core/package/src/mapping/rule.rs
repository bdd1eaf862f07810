//! How one field gets its value.

use std::collections::HashMap;

use chrono_tz::Tz;
use inlet_expr::Expr;
use inlet_plan::{Field, Policy, Rule};
use inlet_value::time::StampFormat;
use inlet_value::{FieldType, ParseOptions, Value, ValueError};

use super::lookup::WrittenLookup;
use super::outline::MappingOutlines;
use super::parts::{KeyLiteral, KeyParts};
use crate::config_field::{ConfigField, List};
use crate::entity::TypeName;
use crate::grammar::{Choice, keys};
use crate::names::PackageKey;
use crate::report::{Report, TextSpan};
use crate::tree::{Content, Node};

keys! {
    pub struct WrittenRule is "a mapped field" {
        /// The entity's field that is written.
        Required "target" => target: String,
        /// The value, as an expression over the row. Default: the property named like the field.
        /// With `ref` or `lookup`, a list gives the parts of a composite key.
        Optional "expr" => expr: KeyParts<Expr>,
        /// Translates values, as a list of `from` and `to`.
        Optional "map" => map: List<WrittenMapEntry>,
        /// Written in place of an empty or unmapped value. With no `expr` and no `map`, it is always written.
        Optional "default" => default: Node,
        /// How the source spells a date or an instant: a Joda pattern, `epochSeconds` or `epochMillis`. Default: `iso`.
        Optional "format" => format: StampFormat,
        /// The zone of times that name none. Default: UTC.
        Optional "timezone" => timezone: Tz,
        /// When the source may write the field. Default: the mapping's policy.
        Optional "policy" => policy: Policy,
        /// The value is a key of this mapping, and the id of that key's record is written.
        Optional "ref" => reference: PackageKey,
        /// The value is in the field `by` of one record of `entity`, and the id of that record is written.
        Optional "lookup" => lookup: WrittenLookup,
        /// The key of a record to refer to until the right one arrives; a list for several parts.
        Optional "refElse" => fallback: KeyParts<KeyLiteral>,
        /// The type of a child's field. Default: the value stays as the source sends it.
        Optional "type" => kind: TypeName,
    }
}

keys! {
    pub struct WrittenMapEntry is "an entry of `map`" {
        /// The value that the expression gives.
        Required "from" => from: Node,
        /// The value that is written.
        Required "to" => to: Node,
    }
}

impl Choice for Policy {
    const WHAT: &str = "policy";
    const WORDS: &[(&str, Self)] =
        &[("protected", Self::Protected), ("source", Self::Source), ("empty", Self::Empty), ("create", Self::Create)];
}

impl WrittenRule {
    /// `match_expr` is the expression that `match` gives for the same field.
    pub(super) fn check(
        &self,
        position: usize,
        field: &Field,
        match_expr: Option<Expr>,
        default_policy: Policy,
        all: &MappingOutlines,
        report: &mut Report,
    ) -> Rule {
        if !matches!(field.kind, FieldType::Date | FieldType::DateTime) && !self.kind.is_broken() {
            let given =
                [(self.format.is_given(), self.format.name_at), (self.timezone.is_given(), self.timezone.name_at)];
            if let Some((_, at)) = given.into_iter().find(|(is_given, _)| *is_given) {
                let help = "Change the field's type, or use `parseDate` and `formatDate` in the expression.";
                report.add(at, format!("`{}` is no date or datetime, so this key has no effect", field.name), help);
            }
        }
        let reading =
            ParseOptions { format: self.format.cloned().unwrap_or_default(), timezone: self.timezone.cloned() };
        let expr = match (self.expr.get(), match_expr) {
            (Some(exprs), _) => exprs.parts.first().cloned(),
            (None, Some(expr)) => Some(expr),
            _ if self.expr.is_given() || self.is_constant() => None,
            _ => property(&field.name, self.target.at, report),
        };
        // A reference's constants are keys, whatever its field holds.
        let kind = if self.refers() { FieldType::Text } else { field.kind.clone() };
        let constants = Field { kind, ..field.clone() };
        let default = self.fit(&self.default, &constants, &reading, report);
        if field.required && expr.is_none() && !self.expr.is_given() && default.as_ref().is_some_and(Value::is_null) {
            let message = format!("the required field `{}` would always be empty", field.name);
            report.add(self.default.at, message, "Give it a value, or an `expr`.");
        }
        let fitted =
            self.map.values().map(|it| (&it.from, self.fit(&it.to, &constants, &reading, report).unwrap_or_default()));
        let map = spellings(fitted.collect(), report);
        let policy = self.policy.cloned().unwrap_or(default_policy);
        let mut rule = Rule { field: position, expr, map, default, reading, policy, reference: None };
        if self.refers() {
            let implied = rule.expr.take().or_else(|| Expr::parse("null").ok());
            rule.reference = self.check_reference(field, implied, all, report);
            return rule;
        }
        self.check_needs_no_reference(field, all, report);
        if self.expr.get().is_some_and(|exprs| exprs.is_list) && !self.origin.is_doubtful {
            let help =
                "Only the key of a `ref` or `lookup` is given as a list. If this is one expression, put it in quotes.";
            report.add(self.expr.at, "expected an expression, found a list", help);
        }
        rule
    }

    pub(super) fn is_constant(&self) -> bool {
        !self.expr.is_given() && self.default.is_given() && !self.map.is_given()
    }

    fn fit(
        &self,
        constant: &ConfigField<Node>,
        field: &Field,
        reading: &ParseOptions,
        report: &mut Report,
    ) -> Option<Value> {
        if self.format.is_broken() { None } else { fit_constant(constant, field, reading, report) }
    }
}

/// The entries of a `map`, by each key text that their `from` matches.
pub fn spellings<T: Clone>(entries: Vec<(&ConfigField<Node>, T)>, report: &mut Report) -> Vec<(String, T)> {
    let mut places = HashMap::new();
    let mut pairs = Vec::new();
    let mut other_spellings = Vec::new();
    for (from, to) in entries {
        let Some(node) = from.get() else { continue };
        let Some(typed) = node.text().or(node.is_null().then_some("")) else {
            node.refuse::<()>("a single value", "Give each value an entry of its own.", report);
            continue;
        };
        if let Some(first) = places.insert(typed.to_owned(), from.at) {
            let help = format!("The other is on {}. Keep one of them.", report.place(first, from.at));
            report.add(from.at, format!("`{typed}` is translated twice"), help);
        }
        other_spellings.push((node.to_value().to_key_text().into_owned(), to.clone(), from.at));
        pairs.push((typed.to_owned(), to));
    }
    // `from: 1.10` is the text "1.10", and also the number whose key text is "1.1" unless that has its own entry.
    for (key, to, at) in other_spellings {
        if places.insert(key.clone(), at).is_none() {
            pairs.push((key, to));
        }
    }
    pairs
}

pub fn fit_constant(
    constant: &ConfigField<Node>,
    field: &Field,
    reading: &ParseOptions,
    report: &mut Report,
) -> Option<Value> {
    let node = constant.get().filter(|node| !matches!(node.content, Content::Broken))?;
    let value = match field.kind {
        FieldType::Text | FieldType::Enum(_) => node.text().map_or_else(|| node.to_value(), Value::from),
        _ => node.to_value(),
    };
    match (fit_either_way(reading, &field.kind, value), &field.kind, node.text()) {
        (Ok(fitted), ..) => return Some(fitted),
        (Err(_), FieldType::Enum(values), Some(text)) => {
            report.unknown(constant.at, "value", text, values.iter().map(String::as_str));
        }
        (Err(value_error), ..) => {
            let message = format!("`{}` doesn't fit the field `{}`: {}", constant.name, field.name, value_error.cause);
            report.add(constant.at, message, "Change the value, or the field's type.");
        }
    }
    None
}

/// The expression that reads the property of this name.
pub fn property(name: &str, at: TextSpan, report: &mut Report) -> Option<Expr> {
    let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let bare = Expr::parse(name).ok().filter(|expr| is_word && expr.paths() == [name]);
    let expr = bare.or_else(|| Expr::parse(&format!("`{name}`")).ok().filter(|_| !name.contains('`')));
    if expr.is_none() {
        report.add(at, format!("`{name}` can't be read as a property"), "Add `expr`.");
    }
    expr
}

/// Parses a constant, which may be in the source's format or in the standard one.
pub(super) fn fit_either_way(options: &ParseOptions, kind: &FieldType, value: Value) -> Result<Value, ValueError> {
    let plain = ParseOptions { format: StampFormat::Iso, ..options.clone() };
    kind.fit(value.clone(), options).or_else(|value_error| kind.fit(value, &plain).or(Err(value_error)))
}
