//! Turns referred keys into record ids, through the links of the mapping that is referred to, or by a lookup.
//!
//! If that mapping is not written before this one, its keys are first noted as pending. A row that refers to a pending
//! key is written without the reference, and a later round fills it in.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use inlet_plan::{Field, Mapping, Reference, ReferenceTarget};
use inlet_value::{
    Digest, FieldType, KeyHash, KeyRange, ParseOptions, RecordId, Result, RowKey, Text, Value, ValueError,
};

use super::batch::{self, BatchInputs, BatchOutput};
use super::verify::has_linked;
use super::{JobContext, lookup};
use crate::read::mapping::{Identity, referred_keys};
use crate::storage::ledger::{self, KeyIssues, Keyspaces, Link, RunNotes};
use crate::storage::staging::{Mapped, Op, Slices};

pub async fn note_pending_keys(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let keyspaces = &context.keyspaces;
    let inputs = BatchInputs::records(keyspaces, false);
    let batch = batch::gather::<Link>(context, slices, range, inputs).await?;
    // A record that is restored or found again may get another id than its link has.
    let coming = batch.keys.into_iter().filter(|key| {
        key.ops.iter().any(Op::has_values)
            && (context.restore_deleted || context.relink.is_some() || key.entry.as_ref().is_none_or(Link::is_removed))
    });
    let pending = coming.map(|key| {
        ledger::change(
            key.hash,
            Some(&KeyIssues {
                run_notes: RunNotes { pending: Some(context.run.clone()), ..key.issues.run_notes },
                ..key.issues
            }),
        )
    });
    let mut output = BatchOutput::new(batch.through);
    output.change(&keyspaces.record_items, pending.collect());
    Ok(output)
}

/// A row whose references are to be resolved.
pub struct Referrer<'a>(Vec<Referral<'a>>);

/// One rule's reference in one row.
struct Referral<'a> {
    rule: usize,
    field: &'a Field,
    reference: &'a Reference,
    keys: Vec<RowKey>,
    is_list: bool,
    /// What the source gave for the rule last time.
    previous: Option<Digest>,
}

impl<'a> Referrer<'a> {
    pub fn new(mapping: &'a Mapping, row: &Mapped, previous: impl Fn(usize) -> Option<Digest>) -> Self {
        let referrals =
            mapping.rules.iter().zip(row.values.iter()).enumerate().filter_map(|(position, (rule, staged))| {
                let reference = rule.reference.as_ref()?;
                let (keys, is_list) = referred_keys(&staged.to_value());
                Some(Referral {
                    rule: position,
                    field: mapping.field_of(rule),
                    reference,
                    keys,
                    is_list,
                    previous: previous(position),
                })
            });
        Self(referrals.collect())
    }
}

#[derive(Default)]
pub struct Resolved {
    /// By rule. `None` for a reference that a later round fills in.
    pub values: Vec<(usize, Option<Value>)>,
    /// The fields whose reference is deferred or falls back on `refElse`, each with its stand-in value. The row is
    /// tried again for as long as there are any.
    pub waiting: Vec<(Text, Value)>,
    /// Another round of this run is needed.
    pub is_deferred: bool,
}

enum Referent {
    Record {
        link: Box<Link>,
        is_gone: bool,
    },
    /// This run writes the record, and may not have done so yet.
    Coming,
    /// What a lookup has found: one record, or two of several.
    Found(Vec<RecordId>),
}

type Referents<'a> = BTreeMap<&'a ReferenceTarget, HashMap<RowKey, Referent>>;

pub async fn resolve(context: &JobContext, rows: &[Referrer<'_>]) -> Result<Vec<Result<Resolved, ValueError>>> {
    let mut wanted: BTreeMap<&ReferenceTarget, HashSet<&RowKey>> = BTreeMap::new();
    for Referral { reference, keys, .. } in rows.iter().flat_map(|row| &row.0) {
        wanted.entry(&reference.to).or_default().extend(keys.iter().chain(&reference.fallback));
    }
    let mut referents = Referents::new();
    for (to, keys) in wanted {
        let mut keys: Vec<_> = keys.into_iter().cloned().collect();
        keys.sort_unstable();
        let known = match to {
            ReferenceTarget::Mapping(mapping) => follow_links(context, mapping, keys).await?,
            ReferenceTarget::Lookup(lookup) => {
                let hits = lookup::find(context, lookup, &keys).await?;
                keys.into_iter()
                    .zip(hits)
                    .filter(|(_, ids)| !ids.is_empty())
                    .map(|(key, ids)| (key, Referent::Found(ids)))
                    .collect()
            }
        };
        referents.insert(to, known);
    }
    note_deleted(context, rows, &mut referents).await?;
    Ok(rows.iter().map(|row| resolve_row(context, row, &referents)).collect())
}

async fn follow_links(context: &JobContext, mapping: &str, keys: Vec<RowKey>) -> Result<HashMap<RowKey, Referent>> {
    let mapping = context.plan.mapping_named(mapping)?;
    let (keyspaces, identity) = (Keyspaces::of(&context.plan, mapping), Identity::of(mapping));
    let hashes: Vec<KeyHash> = keys.iter().map(|key| identity.hash(key)).collect();
    let is_ahead = context.ahead().contains(&mapping.key);
    // Read the items first: another range writes a key's link before it removes the pending note.
    let all_issues =
        ledger::get::<KeyIssues>(&*context.ledger, &keyspaces.record_items, if is_ahead { &hashes } else { &[] })
            .await?;
    let links = ledger::get::<Link>(&*context.ledger, &keyspaces.links, &hashes).await?;
    let referents = keys.into_iter().zip(links).enumerate().filter_map(|(position, (key, link))| {
        let is_pending = all_issues.get(position).and_then(|issues| issues.as_ref()?.run_notes.pending.as_ref())
            == Some(&context.run);
        let is_seed = mapping.seeds.iter().any(|seed| seed.key == key);
        match link.filter(|link| !link.is_removed()) {
            Some(link) if is_pending || is_ahead && link.linked_by == context.run => Some((key, Referent::Coming)),
            Some(link) => Some((key, Referent::Record { link: Box::new(link), is_gone: false })),
            None if is_pending || is_ahead && is_seed => Some((key, Referent::Coming)),
            None => None,
        }
    });
    Ok(referents.collect())
}

/// Checks that referred records still exist, since a new reference must not dangle. An unchanged reference is checked
/// only in a run that may give its record another id: a relink, or one that restores deleted records.
async fn note_deleted<'a>(context: &JobContext, rows: &[Referrer<'a>], referents: &mut Referents<'a>) -> Result<()> {
    // By mapping and entity.
    let mut doubtful: BTreeMap<(&ReferenceTarget, Text), BTreeSet<RowKey>> = BTreeMap::new();
    for referral in rows.iter().flat_map(|row| &row.0).filter(|referral| referral.reference.lookup().is_none()) {
        let (reference, known) = (referral.reference, &referents[&referral.reference.to]);
        if context.relink.is_none() && !context.restore_deleted && unchanged_value(referral, known).is_some() {
            continue;
        }
        for key in referral.keys.iter().chain(&reference.fallback) {
            if let Some(Referent::Record { link, .. }) = known.get(key) {
                doubtful.entry((&reference.to, link.entity.clone())).or_default().insert(key.clone());
            }
        }
    }
    for ((mapping, entity), keys) in doubtful {
        let Some(known) = referents.get_mut(mapping) else { continue };
        let mut links: Vec<&Link> = Vec::with_capacity(keys.len());
        for key in &keys {
            if let Some(Referent::Record { link, .. }) = known.get(key) {
                links.push(link);
            }
        }
        let (mapping, entity) = (context.plan.mapping_named(mapping.key())?, context.plan.linked_entity(&entity)?);
        let found = has_linked(&*context.target, mapping, entity, &links).await?;
        for (key, is_found) in keys.iter().zip(found) {
            if let Some(Referent::Record { is_gone, .. }) = known.get_mut(key) {
                *is_gone = !is_found;
            }
        }
    }
    Ok(())
}

/// The ids in the form that the field stores, so that they compare equal with what the target returns.
fn shaped(field: &Field, ids: Vec<Value>, is_list: bool) -> Result<Value, ValueError> {
    let value = match is_list || field.kind == FieldType::Array && !ids.is_empty() {
        true => Value::List(ids),
        false => ids.into_iter().next().unwrap_or_default(),
    };
    if !matches!(field.kind, FieldType::Text | FieldType::Integer) {
        return Ok(value);
    }
    let name = &field.name;
    let remedy =
        if is_list { "Give one key, as with `first()`, or use an `array` field." } else { "Make the field a `ref`." };
    let detail = format!("It can't hold {}. {remedy}", value.excerpt());
    let value_error = ValueError { cause: format!("{name}: the reference doesn't fit the field's type"), detail };
    if is_list { Err(value_error) } else { field.kind.fit(value, &ParseOptions::default()).or(Err(value_error)) }
}

/// The reference's value, if every key is linked and the value is the one that it had before.
fn unchanged_value(referral: &Referral<'_>, known: &HashMap<RowKey, Referent>) -> Option<Value> {
    let (Referral { field, keys, is_list, .. }, previous) = (referral, referral.previous?);
    let id = |key| {
        if let Referent::Record { link, .. } = known.get(key)? { Some(Value::from(link.id.as_str())) } else { None }
    };
    let value = shaped(field, keys.iter().map(id).collect::<Option<_>>()?, *is_list).ok()?;
    (value.digest() == previous).then_some(value)
}

fn resolve_row(context: &JobContext, row: &Referrer<'_>, referents: &Referents<'_>) -> Result<Resolved, ValueError> {
    let mut resolved = Resolved::default();
    for referral @ &Referral { rule: position, field, reference, ref keys, is_list, .. } in &row.0 {
        let known = &referents[&reference.to];
        if let Some(value) = unchanged_value(referral, known) {
            // A relink leaves the field as it finds it, since in this target the id may never have been that record's.
            let is_gone = |key| matches!(known.get(key), Some(Referent::Record { is_gone: true, .. }));
            let is_doubted = context.relink.is_some() && keys.iter().any(is_gone);
            // The target may have refused the record so far, and take it in a later pass.
            if context.restore_deleted && !is_doubted && keys.iter().any(is_gone) {
                resolved.waiting.push((field.name.as_str().into(), value.clone()));
            }
            resolved.values.push((position, Some(value).filter(|_| !is_doubted)));
            continue;
        }
        let usable = |key: &RowKey| {
            Some((
                key.clone(),
                known.get(key).filter(|referent| !matches!(referent, Referent::Record { is_gone: true, .. }))?,
            ))
        };
        let (mut ids, mut is_waiting) = (Some(Vec::new()), false);
        for key in keys {
            let direct = usable(key);
            is_waiting |= direct.is_none();
            let found = direct.or_else(|| usable(reference.fallback.as_ref()?));
            let id = match found.ok_or_else(|| unknown(context, field, reference, key, known))? {
                (key, Referent::Found(hits)) => match (&hits[..], reference.lookup()) {
                    ([first, second], Some(lookup)) => {
                        return Err(lookup::several(context, field, lookup, &key, [first, second]));
                    }
                    _ => hits.first().cloned(),
                },
                (_, Referent::Record { link, .. }) => Some(link.id.clone()),
                (key, Referent::Coming) => {
                    (is_waiting, resolved.is_deferred) = (true, true);
                    expected_id(context, reference, &key).filter(|_| field.required)
                }
            };
            ids = ids.zip(id).map(|(mut ids, id)| {
                ids.push(Value::from(id.as_str()));
                ids
            });
        }
        let value = ids.map(|ids| shaped(field, ids, is_list)).transpose()?;
        resolved.waiting.extend(is_waiting.then(|| (field.name.as_str().into(), value.clone().unwrap_or_default())));
        resolved.values.push((position, value));
    }
    Ok(resolved)
}

/// The id that a pending key's record will have, if ids are derived from keys. A required field gets this id, since it
/// can't stay empty until a later round.
fn expected_id(context: &JobContext, reference: &Reference, key: &RowKey) -> Option<RecordId> {
    let mapping = context.plan.mapping(reference.to.key())?;
    context.preflight.derived_id(&mapping.entity.key, Identity::of(mapping).hash(key))
}

/// The error for a reference where neither `key` nor the `refElse` key has a record. If either is in `known`, its
/// record was deleted here.
fn unknown(
    context: &JobContext,
    field: &Field,
    reference: &Reference,
    key: &RowKey,
    known: &HashMap<RowKey, Referent>,
) -> ValueError {
    if let Some(lookup) = reference.lookup() {
        return lookup::none(context, field, lookup, key);
    }
    let (name, mapping) = (&field.name, reference.to.key());
    let (cause, remedy) = match known.contains_key(key) {
        true => (
            format!("{name}: refers to a record of `{mapping}` that was deleted here"),
            format!(
                "The record of `{key}` is gone, or has other match values. `inlet run --restore-deleted` brings it back."
            ),
        ),
        false => (
            format!("{name}: refers to an unknown key of `{mapping}`"),
            format!("`{mapping}` has no record for `{key}`. The row is written once it has."),
        ),
    };
    let stand_in = match &reference.fallback {
        None => "`refElse` can name a record that stands in meanwhile.".to_owned(),
        Some(other) if known.contains_key(other) => {
            format!("The stand-in `{other}` was deleted here, and comes back with `inlet run --restore-deleted`.")
        }
        Some(other) => format!("The stand-in `{other}` has no record either: check `refElse`, or add a `seed`."),
    };
    ValueError { cause, detail: format!("{remedy} {stand_in}") }
}
