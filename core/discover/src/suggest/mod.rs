//! Proposes `fields` entries for the fields that a mapping doesn't write yet.

mod disclosure;
mod likeness;
mod model;
mod proposal;
mod rules;

use std::collections::{HashMap, HashSet};

use inlet_expr::{Expr, Scope};
use inlet_plan::{Aggregate, CompositeKind, Field, Mapping, Plan};
use inlet_ports::{Ports, Sampler};
use inlet_value::{FieldType, Instant, Result, Value};
use serde::Serialize;

use crate::profile::{Profile, ProfileHints};
use crate::sample::RowSample;
pub use disclosure::Shown;
pub use proposal::{Author, Proposal, Translation};

/// A model is asked about a field unless the rules are at least this sure.
const SURE: u8 = 90;

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Suggestions {
    /// In the order of the entity's fields.
    pub proposals: Vec<Proposal>,
    /// The unmapped fields for which nothing was found.
    pub unmatched: Vec<String>,
    pub notices: Vec<String>,
    /// What a model is shown of the source, unless it is withheld.
    pub shown: Vec<Shown>,
    /// Why the model gave no answer. The other proposals stand.
    pub failure: Option<String>,
}

/// Whether to ask a model, and the paths that it is told nothing about.
#[derive(Debug, Clone, Default)]
pub struct Asking {
    pub with_ai: bool,
    pub withheld: Vec<String>,
}

/// What proposals are made from, and tried on.
struct SuggestionInput<'a> {
    mapping: &'a Mapping,
    /// The unmapped fields.
    fields: Vec<&'a Field>,
    /// The sample rows, as the expressions under `fields` would see them.
    rows: Vec<Value>,
    profile: Profile,
    /// By mapping.
    referents: HashMap<&'a str, Referent<'a>>,
    now: Instant,
}

/// A mapping that an unmapped field could refer to.
struct Referent<'a> {
    entity: &'a str,
    keys: HashSet<String>,
    /// Whether `keys` holds all of the mapping's keys.
    is_whole: bool,
}

/// Reads the source, and writes nothing anywhere. `plan` needn't be saved.
pub async fn for_mapping(
    ports: &Ports,
    sampler: &dyn Sampler,
    plan: &Plan,
    mapping: &str,
    Asking { with_ai, withheld }: Asking,
) -> Result<Suggestions> {
    let mapping = plan.mapping_named(mapping)?;
    let model = if with_ai { Some(model::Model::configured(ports).await?) } else { None };
    let (fields, mut notices) = (unmapped(plan, mapping), Vec::new());
    if fields.is_empty() {
        notices.push(format!(
            "Every field of `{}` is mapped. Declare the others in the entity first.",
            mapping.entity.name()
        ));
        return Ok(Suggestions { notices, ..Suggestions::default() });
    }
    let now = ports.clock.now();
    let mut referents = HashMap::new();
    for other in plan.mappings.iter().filter(|other| other.composite.is_none() && other.key_parts.len() == 1) {
        if fields.iter().any(|field| matches!(&field.kind, FieldType::Ref(entity) if *entity == other.entity.key)) {
            referents.insert(
                other.key.as_str(),
                Referent::of(other, RowSample::of_mapping(ports, sampler, plan, other).await?, now),
            );
        }
    }
    let input = SuggestionInput::new(
        mapping,
        fields,
        RowSample::of_mapping(ports, sampler, plan, mapping).await?,
        referents,
        now,
    );
    notices.extend(input.rows.is_empty().then(|| "The sample has no rows to learn from.".to_owned()));

    let mut proposals = rules::propose(&input);
    let is_settled = |field: &&Field| proposals.iter().any(|it| it.target == field.name && it.confidence >= SURE);
    let open: Vec<_> = input.fields.iter().copied().filter(|field| !is_settled(field)).collect();
    let (mut shown, mut failure) = (disclosure::columns(&input), None);
    shown.retain(|column| !withheld.contains(&column.path));
    if let Some(model) = model.filter(|_| !open.is_empty() && !input.rows.is_empty()) {
        let proposed = model.propose(&input, (&open, &shown), &mut notices).await;
        for proposal in proposed.inspect_err(|fault| failure = Some(fault.to_string())).unwrap_or_default() {
            proposals.retain(|earlier| earlier.target != proposal.target);
            proposals.push(proposal);
        }
    }
    proposals.sort_by_key(|proposal| mapping.entity.position(&proposal.target));
    let unmatched = input.fields.iter().filter(|field| proposals.iter().all(|it| it.target != field.name));
    Ok(Suggestions {
        unmatched: unmatched.map(|field| field.name.clone()).collect(),
        proposals,
        notices,
        shown,
        failure,
    })
}

/// The fields that aren't written by the mapping, its base, its merges, its children or a soft delete.
fn unmapped<'a>(plan: &'a Plan, mapping: &'a Mapping) -> Vec<&'a Field> {
    let merge = mapping.composite.as_ref().filter(|composite| matches!(composite.kind, CompositeKind::Merge));
    let base = merge.and_then(|merge| plan.mapping(&merge.parent)).map_or(mapping, |base| base);
    let targets = |mapping: &'a Mapping| mapping.rules.iter().map(|rule| mapping.field_of(rule).name.as_str());
    let mut written: HashSet<_> = targets(base).collect();
    for (other, composite) in plan.composites_of(&base.key) {
        match &composite.kind {
            CompositeKind::Child { field, .. } => written.extend([field.as_str()]),
            CompositeKind::Merge => written.extend(targets(other)),
        }
    }
    let fields = &mapping.entity.fields;
    written.extend(mapping.entity.on_delete.iter().map(|(field, _)| fields[*field].name.as_str()));
    fields.iter().filter(|field| !written.contains(field.name.as_str())).collect()
}

impl<'a> SuggestionInput<'a> {
    fn new(
        mapping: &'a Mapping,
        fields: Vec<&'a Field>,
        sample: RowSample,
        referents: HashMap<&'a str, Referent<'a>>,
        now: Instant,
    ) -> Self {
        let rows: Vec<_> = sample.rows.into_iter().filter_map(|row| as_mapped(mapping, row, now)).collect();
        let profile = Profile::of(&rows, sample.is_whole, &ProfileHints::of(mapping));
        Self { mapping, fields, rows, profile, referents, now }
    }

    /// What `expr` gives for each row.
    fn values(&self, expr: &Expr) -> impl Iterator<Item = Option<Value>> {
        self.rows.iter().map(|row| Some(expr.evaluate(Scope::new(row, self.now)).ok()?.into_owned()))
    }
}

impl<'a> Referent<'a> {
    fn of(mapping: &'a Mapping, sample: RowSample, now: Instant) -> Self {
        let rows = sample.rows.into_iter().filter_map(|row| as_mapped(mapping, row, now));
        let keys = rows.filter_map(|row| {
            Some(mapping.key_parts[0].expr.evaluate(Scope::new(&row, now)).ok()?.to_key_text().into_owned())
        });
        let seeds = mapping.seeds.iter().flat_map(|seed| seed.key.parts()).map(str::to_owned);
        Self { entity: &mapping.entity.key, keys: keys.chain(seeds).collect(), is_whole: sample.is_whole }
    }
}

/// Adds the row's derived columns, and its group columns as if it were a group of one. Returns `None` if `where` skips
/// the row.
fn as_mapped(mapping: &Mapping, mut row: Value, now: Instant) -> Option<Value> {
    let value_of = |expr: &Expr, row: &Value| expr.evaluate(Scope::new(row, now)).unwrap_or_default().into_owned();
    let add = |row: &mut Value, name: &str, value| {
        if let Value::Object(object) = row {
            object.insert(name, value);
        }
    };
    for (name, expr) in &mapping.derive {
        let value = value_of(expr, &row);
        add(&mut row, name, value);
    }
    if mapping.condition.as_ref().is_some_and(|condition| condition.holds(Scope::new(&row, now)) == Ok(false)) {
        return None;
    }
    for column in mapping.group.iter().flat_map(|group| &group.columns) {
        let value = match column.aggregate {
            Aggregate::Sum | Aggregate::First => value_of(&column.expr, &row),
            Aggregate::Count => Value::from(1),
            Aggregate::All => Value::List(vec![value_of(&column.expr, &row)]),
        };
        add(&mut row, &column.name, value);
    }
    Some(row)
}
