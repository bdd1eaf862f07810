//! Pairs fields with columns, by their names and by how the values fit.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use inlet_expr::Expr;
use inlet_plan::Field;
use inlet_value::path::items;
use inlet_value::{FieldType, ParseOptions, Value, scalar};

use super::proposal::{Proposal, Translation};
use super::{SuggestionInput, likeness};
use crate::{Column, dates, words};

const LEAST_CONFIDENCE: u8 = 50;

/// A column with more different values than this isn't translated to an enum.
const MAX_CHOICES: usize = 50;

/// Each field and each column gets the best partner that is still free.
pub fn propose(input: &SuggestionInput<'_>) -> Vec<Proposal> {
    let mut candidates = Vec::new();
    let read: HashSet<_> = input.mapping.rules.iter().flat_map(|rule| rule.exprs()).flat_map(Expr::paths).collect();
    for column in &input.profile.columns {
        let Ok(path) = Expr::parse(&column.path) else { continue };
        let values: Vec<_> = input.values(&path).flatten().filter(|value| !scalar::is_blank(value)).collect();
        let proposals =
            input.fields.iter().filter_map(|field| Pairing { field, column, values: &values, input }.propose());
        // A column that is in use already is taken again only on strong evidence.
        let least = if read.contains(&column.path) { super::SURE } else { LEAST_CONFIDENCE };
        candidates
            .extend(proposals.filter(|proposal| proposal.confidence >= least).map(|proposal| (&column.path, proposal)));
    }
    candidates.sort_by_key(|(_, proposal)| Reverse(proposal.confidence));
    let (mut columns, mut proposals) = (HashSet::new(), Vec::<Proposal>::new());
    for (column, proposal) in candidates {
        if proposals.iter().all(|earlier| earlier.target != proposal.target)
            && (columns.insert(column) || proposal.confidence >= super::SURE)
        {
            proposals.push(proposal);
        }
    }
    proposals
}

struct Pairing<'a> {
    field: &'a Field,
    column: &'a Column,
    /// The column's values, without the blank ones.
    values: &'a [Value],
    input: &'a SuggestionInput<'a>,
}

impl Pairing<'_> {
    fn propose(&self) -> Option<Proposal> {
        let mut proposal =
            Proposal { target: self.field.name.clone(), expr: self.column.path.clone(), ..Proposal::default() };
        let by_name = self.name_likeness();
        let by_values = match &self.field.kind {
            FieldType::Enum(choices) => self.translate(choices, &mut proposal),
            FieldType::Ref(entity) => self.refer(entity, &mut proposal),
            _ => self.shape(),
        };
        let (likeness, reason) = match by_values {
            Some((likeness, reason)) if likeness > by_name => (likeness + by_name / 10.0, reason),
            _ if by_name == 1.0 => (by_name, "same name"),
            _ if by_name > 0.0 => (by_name, "similar name"),
            _ => return None,
        };
        self.convert(&mut proposal);
        let trial = proposal.try_on(self.field, self.input).ok()?;
        let fitting = 1.0 - trial.value_errors.len() as f64 / trial.values.max(1) as f64;
        proposal.confidence = (likeness * 100.0) as u8;
        proposal.has_misfits = !trial.value_errors.is_empty();
        proposal.reason = match trial.value_errors.first() {
            None if trial.values == 0 => format!("{reason}; empty in the sample"),
            None => reason.to_owned(),
            Some(_)
                if by_name > 0.5
                    && let Some(doubt) = self.doubt_about_dates() =>
            {
                proposal.confidence = (likeness * 70.0) as u8;
                format!("{reason}; {doubt}")
            }
            // Drop the proposal if many values don't fit, unless the names match well and the values may be an enum's
            // codes. The user can settle those, or a few outliers.
            Some(_) if fitting < 0.9 && !(by_name > 0.9 && self.is_enum_material()) => return None,
            Some(example) => {
                proposal.confidence = (likeness * (60.0 + 20.0 * fitting)) as u8;
                format!(
                    "{reason}, but {} of {} values don't fit, such as {}",
                    trial.value_errors.len(),
                    trial.values,
                    example.excerpt()
                )
            }
        };
        Some(proposal)
    }

    fn name_likeness(&self) -> f64 {
        let context = words::singular(&words::split(self.input.mapping.entity.name()));
        let with = |name: &str| likeness::of_names(&words::split(name), &self.column.words, &context);
        let own = with(&self.field.name).max(if self.field.name == self.column.field { 1.0 } else { 0.0 });
        match &self.field.kind {
            FieldType::Ref(entity) if *entity != self.input.mapping.entity.key => own.max(with(entity) * 0.9),
            _ => own,
        }
    }

    fn doubt_about_dates(&self) -> Option<String> {
        let wants_dates = matches!(self.field.kind, FieldType::Date | FieldType::DateTime);
        let dates = dates::recognize(&self.values.iter().collect::<Vec<_>>(), wants_dates)?;
        dates.note.filter(|_| wants_dates && dates.kind == FieldType::Text)
    }

    fn is_enum_material(&self) -> bool {
        matches!(self.field.kind, FieldType::Enum(_)) && self.column.distinct <= MAX_CHOICES
    }

    fn translate(&self, choices: &[String], proposal: &mut Proposal) -> Option<(f64, &'static str)> {
        let values = self.values.iter().filter(|_| self.is_enum_material());
        let values: BTreeSet<_> = values.map(|value| value.to_key_text()).collect();
        let mut spelled_out = 0;
        for value in &values {
            if self.field.kind.fit(value.as_ref().into(), &ParseOptions::default()).is_ok() {
                spelled_out += 1;
            } else if let Some(choice) = likeness::choice_for(value, choices) {
                spelled_out += usize::from(value.len() > 2);
                proposal.map.push(Translation { from: value.to_string(), to: choice.to_owned() });
            }
        }
        (spelled_out > 0 && spelled_out == values.len()).then_some((0.85, "its values are the enum's"))
    }

    /// Finds the mapping whose keys the values match. Small numbers match nearly any mapping's keys, so only other
    /// values count as evidence by themselves.
    fn refer(&self, entity: &str, proposal: &mut Proposal) -> Option<(f64, &'static str)> {
        let keys: Vec<_> = self.values.iter().flat_map(|value| items(Some(value))).map(Value::to_key_text).collect();
        let referents = self.input.referents.iter().filter(|(_, referent)| referent.entity == entity);
        let known = referents
            .map(|(mapping, referent)| (keys.iter().filter(|key| referent.keys.contains(&***key)).count(), *mapping));
        let (known, mapping) = known.max()?;
        proposal.reference = Some(mapping.to_owned());
        let is_telling = keys.iter().any(|key| key.parse::<u16>().is_err());
        (is_telling && known * 2 > keys.len()).then_some((0.75, "its values are that mapping's keys"))
    }

    fn shape(&self) -> Option<(f64, &'static str)> {
        let all = |test: fn(&str) -> bool| {
            !self.values.is_empty() && self.values.iter().all(|it| it.as_str().is_some_and(test))
        };
        let name = words::split(&self.field.name);
        if words::ends_in(&name, "email mail")
            && all(|text| !text.contains(' ') && text.split_once('@').is_some_and(|(_, host)| host.contains('.')))
        {
            return Some((0.7, "its values are mail addresses"));
        }
        let are_addresses = words::ends_in(&name, "url website homepage link")
            && all(|text| text.starts_with("http://") || text.starts_with("https://"));
        are_addresses.then_some((0.6, "its values are web addresses"))
    }

    /// Adds the conversion that the values need to fit the field.
    fn convert(&self, proposal: &mut Proposal) {
        match self.field.kind {
            FieldType::Integer | FieldType::Decimal => proposal.expr.clone_from(&self.column.expr),
            FieldType::Array if self.column.kind != FieldType::Array => proposal.expr.push_str("[]"),
            FieldType::Date | FieldType::DateTime if !self.values.is_empty() => {
                let Some(dates) = dates::recognize(&self.values.iter().collect::<Vec<_>>(), true) else { return };
                let path = &self.column.path;
                proposal.expr = match dates.format.as_deref() {
                    _ if self.field.kind == FieldType::DateTime || dates.kind != FieldType::DateTime => {
                        proposal.format = dates.format;
                        return;
                    }
                    None => format!("date({path})"),
                    Some("epochSeconds") => format!("date(fromEpoch({path} * 1000))"),
                    Some("epochMillis") => format!("date(fromEpoch({path}))"),
                    Some(pattern) => format!("date(parseDate({path}, '{pattern}'))"),
                };
            }
            _ => {}
        }
    }
}
