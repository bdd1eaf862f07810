//! Builds the fields that children and merges contribute to their parent, from the stored child sets.

use futures::future::BoxFuture;
use inlet_plan::{Composite, CompositeKind, Mapping, Policy};
use inlet_value::{FieldType, KeyHash, ParseOptions, Result, Text, Value};

use super::JobContext;
use crate::read::mapping::Identity;
use crate::storage::ledger::{self, Child, ChildSet, Keyspaces};

/// A record or a child whose composites are to be assembled.
pub struct ParentRef<'a> {
    /// The hash of its key.
    pub hash: KeyHash,
    pub aliases: &'a [(Text, KeyHash)],
}

#[derive(Clone)]
pub struct RecordPart {
    pub field: Text,
    /// `None` where a merge has no row: the field is then cleared if the merge has written it, and else left alone.
    pub value: Option<Value>,
    pub policy: Policy,
}

/// The parts that `composites` give each parent.
pub fn assemble<'a>(
    context: &'a JobContext,
    composites: Vec<(&'a Mapping, &'a Composite)>,
    parents: &'a [ParentRef<'a>],
) -> BoxFuture<'a, Result<Vec<Vec<RecordPart>>>> {
    Box::pin(async move {
        let mut parts = vec![Vec::new(); parents.len()];
        for (mapping, composite) in composites {
            let child_sets = child_sets(context, mapping, composite, parents).await?;
            match &composite.kind {
                CompositeKind::Child { field, policy, .. } => {
                    let policies: Vec<_> =
                        child_sets.iter().map(|it| array_policy(context, mapping, it, *policy)).collect();
                    let arrays =
                        arrays(context, mapping, child_sets.into_iter().map(|it| it.children).collect()).await?;
                    for ((parts, array), policy) in parts.iter_mut().zip(arrays).zip(policies) {
                        parts.push(RecordPart { field: field.into(), value: Some(array), policy });
                    }
                }
                CompositeKind::Merge => {
                    for (parts, child_set) in parts.iter_mut().zip(child_sets) {
                        parts.extend(merged(mapping, child_set.children.first()));
                    }
                }
            }
        }
        Ok(parts)
    })
}

pub fn embedded_in<'a>(context: &'a JobContext, parent: &'a str) -> Vec<(&'a Mapping, &'a Composite)> {
    let composites = context.plan.composites_of(parent).filter(|(_, composite)| composite.embedded);
    composites.map(|(mapping, composite)| (&**mapping, composite)).collect()
}

/// The composites that run in other importers, and so don't notice when a record of `parent` is created again.
pub fn patched_by_other_importers<'a>(
    context: &'a JobContext,
    parent: &'a Mapping,
) -> Vec<(&'a Mapping, &'a Composite)> {
    let composites = context.plan.composites_of(&parent.key).filter(|(mapping, _)| mapping.importer != parent.importer);
    composites.map(|(mapping, composite)| (&**mapping, composite)).collect()
}

pub async fn child_sets(
    context: &JobContext,
    mapping: &Mapping,
    composite: &Composite,
    parents: &[ParentRef<'_>],
) -> Result<Vec<ChildSet>> {
    let hash = |parent: &ParentRef<'_>| match composite.parent_key {
        None => Some(parent.hash),
        Some(_) => parent.aliases.iter().find(|(owner, _)| *owner == mapping.origin).map(|(_, hash)| *hash),
    };
    let hashes: Vec<_> = parents.iter().filter_map(hash).collect();
    let keyspace = Keyspaces::of(&context.plan, mapping).child_sets;
    let mut child_sets = ledger::get::<ChildSet>(&*context.ledger, &keyspace, &hashes).await?.into_iter();
    Ok(parents.iter().map(|parent| hash(parent).and_then(|_| child_sets.next()?).unwrap_or_default()).collect())
}

/// The policy for writing a child array. A record may hold children that the ledger doesn't know, from before the
/// mapping had its present key. No guard counts those, so an empty or partial answer must not replace them.
fn array_policy(context: &JobContext, child: &Mapping, child_set: &ChildSet, policy: Policy) -> Policy {
    let findings = context.preflight.findings.get(&child.key);
    let is_doubtful = findings.is_some_and(|read| !read.is_complete || read.is_full && read.rows == 0);
    if is_doubtful && child_set.link.is_empty() { Policy::Empty } else { policy }
}

async fn arrays(context: &JobContext, mapping: &Mapping, mut child_sets: Vec<Vec<Child>>) -> Result<Vec<Value>> {
    let nested = embedded_in(context, &mapping.key);
    if !nested.is_empty() {
        let identity = Identity::of(mapping);
        let children = child_sets.iter().flatten();
        let parents: Vec<_> =
            children.map(|child| ParentRef { hash: identity.hash(&child.key), aliases: &child.aliases }).collect();
        let parts = assemble(context, nested, &parents).await?;
        for (child, parts) in child_sets.iter_mut().flatten().zip(parts) {
            for part in parts {
                child.values.insert(&part.field, part.value.unwrap_or_default());
            }
        }
    }
    let array = |children: Vec<Child>| {
        let list = Value::List(children.into_iter().map(|child| Value::Object(child.values)).collect());
        FieldType::Array.fit(list, &ParseOptions::default()).unwrap_or_default()
    };
    Ok(child_sets.into_iter().map(array).collect())
}

fn merged(merge: &Mapping, child: Option<&Child>) -> Vec<RecordPart> {
    let parts = merge.rules.iter().filter_map(|rule| {
        let field = &merge.field_of(rule).name;
        // A property that the row never had says nothing about its field.
        let value = match child {
            Some(child) => Some(child.values.get(field)?.clone()),
            None => None,
        };
        Some(RecordPart { field: field.into(), value, policy: rule.policy })
    });
    parts.collect()
}
