//! Why a record's fields have their values.

use std::sync::Arc;
use std::time::Duration;

use inlet_plan::{Entity, Mapping, Plan, Policy};
use inlet_ports::{Record, RunId};
use inlet_value::{Fault, KeyHash, RecordId, Result, Value, json};
use serde::Serialize;

use crate::Engine;
use crate::admin::items::{Item, ItemKind};
use crate::storage::ledger::{self, KeyIssues, Keyspaces, Link};
use crate::write::{EntityLayout, link_matches};

/// How long the source is read for the values of edited fields.
const SOURCE_TIME: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub entity: String,
    pub id: RecordId,
    pub links: Vec<LinkExplanation>,
    pub fields: Vec<FieldExplanation>,
    pub items: Vec<Item>,
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LinkExplanation {
    pub mapping: String,
    pub key: String,
    /// The run that created the record or, if it existed, first met it.
    pub run: RunId,
    pub created: bool,
    /// The parts of the stream's `primaryKey`, if the link's key has them all.
    pub row_key: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FieldExplanation {
    pub field: String,
    #[serde(serialize_with = "json::serialize")]
    pub value: Value,
    /// The mapping that writes it. `None` for a field that belongs to the application.
    pub owner: Option<String>,
    pub policy: Option<Policy>,
    pub last_written_by: Option<RunId>,
    /// Since Inlet last wrote it or, if it never has, since the record was linked.
    pub changed_here: bool,
    /// The value that the mapping makes of the source's row, if `source_known`.
    #[serde(serialize_with = "json::serialize")]
    pub source: Value,
    pub source_known: bool,
    /// The field's rule in the run that last wrote it, and the package's version in that run.
    pub rule: Option<String>,
    pub rule_version: Option<u32>,
}

/// A record's explanation, with the links that it rests on.
pub(super) struct Explained<'a> {
    pub explanation: Explanation,
    pub links: Vec<(&'a Mapping, KeyHash, Link)>,
}

impl Engine {
    pub async fn explain(&self, plan: &Arc<Plan>, entity: &str, id: &RecordId) -> Result<Explanation> {
        let plan = &self.plan_for_record(plan, entity, id).await?;
        let mut explained = [self.explain_one(plan, entity, id).await?];
        let notices = self.ask_source(plan, &mut explained, SOURCE_TIME).await;
        let [Explained { mut explanation, .. }] = explained;
        for field in &mut explanation.fields {
            let owner = field.owner.as_deref().and_then(|owner| plan.mapping(owner));
            if let Some((owner, run)) = owner.zip(field.last_written_by.as_ref()) {
                (field.rule_version, field.rule) =
                    self.rule_in(&plan.key, run, &owner.origin, &field.field).await?.unzip();
            }
        }
        Ok(Explanation { notices, ..explanation })
    }

    pub(super) async fn explain_one<'a>(&self, plan: &'a Plan, entity: &str, id: &RecordId) -> Result<Explained<'a>> {
        let entity = plan.entity_named(entity)?;
        let records = self.records_by_id(plan, entity, std::slice::from_ref(id)).await?;
        self.explain_all(plan, entity, records).await?.pop().ok_or_else(|| {
            Fault::usage(format!("{} has no record with the id {id}", entity.name()))
                .remedy(format!("`inlet records {}` lists them.", entity.name()))
        })
    }

    /// What the ledger knows about the records. It leaves out the rules, and asks no source.
    pub(super) async fn explain_all<'a>(
        &self,
        plan: &'a Plan,
        entity: &Arc<Entity>,
        records: Vec<Record>,
    ) -> Result<Vec<Explained<'a>>> {
        let ids: Vec<_> = records.iter().map(|record| (&*entity.key, &record.id)).collect();
        let mut known: Vec<(Vec<_>, Vec<Item>)> = vec![Default::default(); records.len()];
        for mapping in
            plan.mappings.iter().filter(|it| it.composite.as_ref().is_none_or(|composite| !composite.embedded))
        {
            let owner =
                plan.ancestry(mapping).last().and_then(|it| it.destinations().find(|it| it.entity.key == entity.key));
            let (Some(owner), keyspaces) = (owner, Keyspaces::of(plan, mapping)) else { continue };
            let found = ledger::links_of_records(&*self.ports.ledger, &keyspaces, &ids).await?.into_iter().enumerate();
            let found = found.filter_map(|(at, found)| {
                Some((at, found.filter(|(hash, link)| link_matches(owner, entity, (*hash, link), &records[at]))?))
            });
            let found: Vec<_> = found.collect();
            let hashes: Vec<_> = found.iter().map(|(_, (hash, _))| *hash).collect();
            let all_issues = ledger::get::<KeyIssues>(&*self.ports.ledger, &keyspaces.record_items, &hashes).await?;
            for ((at, (hash, link)), issues) in found.into_iter().zip(all_issues) {
                known[at].0.push((&**mapping, hash, link));
                known[at].1.extend(issues.iter().flat_map(|issues| Item::all_of(plan, mapping, hash, issues)));
            }
        }
        let layout = EntityLayout::new(plan, entity, self.now())?;
        Ok(records
            .into_iter()
            .zip(known)
            .map(|(record, (links, items))| explained(plan, &layout, record, links, items))
            .collect())
    }
}

/// The mapping through whose link this one's fields are written.
pub(super) fn link_holder<'a>(plan: &'a Plan, writer: &'a str) -> &'a str {
    let composite =
        plan.mapping(writer).and_then(|writer| writer.composite.as_ref()).filter(|composite| composite.embedded);
    composite.map_or(writer, |composite| &composite.parent)
}

fn explained<'a>(
    plan: &Plan,
    layout: &EntityLayout,
    record: Record,
    links: Vec<(&'a Mapping, KeyHash, Link)>,
    items: Vec<Item>,
) -> Explained<'a> {
    let entity = &layout.entity;
    let link_for = |writer: &str| {
        links.iter().find(|(mapping, ..)| mapping.key == link_holder(plan, writer)).map(|(.., link)| link)
    };
    let fields = record.values.into_iter().enumerate().map(|(position, value)| {
        let (name, tag) = (&entity.fields[position].name, layout.tags[position]);
        let linked =
            layout.writers[position].iter().filter_map(|(writer, policy)| Some((writer, *policy, link_for(writer)?)));
        let owner = linked.max_by_key(|(.., link)| link.writer(tag));
        let link = owner.map(|(.., link)| link).or(links.first().map(|(.., link)| link));
        let changed_here = link.is_some_and(|link| !link.knows(tag, &value)) && !entity.is_bookkeeping(position);
        let conflict = items.iter().find(|item| item.kind == ItemKind::Conflict && item.field.as_ref() == Some(name));
        let is_as_sent = !changed_here && owner.is_some_and(|(.., link)| link.baseline(tag).is_some());
        let source = conflict.map(|item| item.source.clone()).or_else(|| is_as_sent.then(|| value.clone()));
        FieldExplanation {
            field: name.clone(),
            owner: owner.map(|(writer, ..)| writer.clone()),
            policy: owner.map(|(_, policy, _)| policy),
            last_written_by: link.and_then(|link| link.writer(tag)).cloned(),
            changed_here,
            source_known: source.is_some(),
            source: source.unwrap_or_default(),
            rule: None,
            rule_version: None,
            value,
        }
    });
    let shown = links.iter().map(|(mapping, _, link)| LinkExplanation {
        mapping: mapping.key.clone(),
        key: link.key.to_string(),
        run: link.linked_by.clone(),
        created: link.created_by_inlet,
        row_key: row_key(mapping, link).unwrap_or_default(),
    });
    let (fields, shown) = (fields.collect(), shown.collect());
    let explanation = Explanation {
        entity: entity.name().to_owned(),
        id: record.id,
        links: shown,
        fields,
        items,
        notices: Vec::new(),
    };
    Explained { explanation, links }
}

fn row_key(mapping: &Mapping, link: &Link) -> Option<Vec<String>> {
    let part = |expr: &inlet_expr::Expr| {
        link.key
            .parts()
            .nth(mapping.key_parts.iter().position(|part| part.expr.text() == expr.text())?)
            .map(str::to_owned)
    };
    mapping.stream.primary_key.iter().map(part).collect()
}
