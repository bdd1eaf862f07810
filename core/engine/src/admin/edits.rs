//! The mapped fields that were edited here, and giving them back to the source.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use inlet_plan::Plan;
use inlet_ports::RunId;
use inlet_value::{Fault, RecordId, Result, Value, json};
use serde::Serialize;

use super::explain::{Explained, FieldExplanation, link_holder};
use crate::Engine;
use crate::run::{Only, Release, RunOptions, Trigger};
use crate::write::tenant;

const PAGE: usize = 1000;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    pub record: RecordId,
    pub mapping: String,
    pub key: String,
    pub field: String,
    #[serde(serialize_with = "json::serialize")]
    pub local: Value,
    /// The value that the mapping makes of the source's row, if `source_known`.
    #[serde(serialize_with = "json::serialize")]
    pub source: Value,
    pub source_known: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct EditPage {
    pub data: Vec<Edit>,
    pub next: Option<String>,
    /// Why the source's side of some edits is unknown.
    pub notices: Vec<String>,
}

impl FieldExplanation {
    /// Whether a mapping writes the field, and it doesn't have the source's value because of what was done here.
    pub fn is_edit(&self) -> bool {
        self.owner.is_some() && if self.source_known { self.source != self.value } else { self.changed_here }
    }
}

impl Engine {
    /// The edits of about `limit` records. It looks at records for half of `time_limit`, and reads the source for the
    /// other half.
    pub async fn edits(
        &self,
        plan: &Arc<Plan>,
        entity: &str,
        from: Option<&str>,
        limit: usize,
        time_limit: Duration,
    ) -> Result<EditPage> {
        let (target, entity) = (self.ports.targets.open(plan)?, plan.entity_named(entity)?);
        if plan.connection.is_none() && plan.tenant_of(entity).is_some() {
            return Err(Fault::usage(format!("each record of {} belongs to a connection", entity.name()))
                .remedy("Name one with `--connection`, or in the API with `?connection=`."));
        }
        let Some(own) = tenant::filter(plan, &*target, entity, self.now()).await? else {
            return Ok(EditPage { data: Vec::new(), next: None, notices: Vec::new() });
        };
        let (mut edited, mut next, until) = (Vec::new(), from.map(str::to_owned), self.now() + time_limit / 2);
        loop {
            let page = tenant::page(&*target, entity, &own, next.as_deref(), PAGE.min(limit)).await?;
            let explained = self.explain_all(plan, entity, page.records).await?.into_iter();
            edited.extend(explained.filter(|record| record.explanation.fields.iter().any(FieldExplanation::is_edit)));
            next = page.next;
            if next.is_none() || edited.len() >= limit || self.now() > until {
                break;
            }
        }
        let (notices, mut data) = (self.ask_source(plan, &mut edited, time_limit / 2).await, Vec::new());
        for Explained { explanation, .. } in edited {
            for FieldExplanation { field, value, owner, source, source_known, .. } in
                explanation.fields.into_iter().filter(FieldExplanation::is_edit)
            {
                let mapping = owner.unwrap_or_default();
                let link = explanation.links.iter().find(|link| link.mapping == link_holder(plan, &mapping));
                let key = link.map(|link| link.key.clone()).unwrap_or_default();
                data.push(Edit {
                    record: explanation.id.clone(),
                    mapping,
                    key,
                    field,
                    local: value,
                    source,
                    source_known,
                });
            }
        }
        Ok(EditPage { data, next, notices })
    }

    /// Asks for the runs that write the source's values into these fields, or into all edited ones. There is none if no
    /// field is named or edited.
    pub async fn release(&self, plan: &Plan, entity: &str, id: &RecordId, fields: &[String]) -> Result<Vec<RunId>> {
        let plan = &*self.plan_for_record(plan, entity, id).await?;
        let record = [self.explain_one(plan, entity, id).await?];
        let known = &record[0].explanation.fields;
        if record[0].links.is_empty() {
            return Err(Fault::usage(format!("no mapping has linked {entity} {id}, so it has no source")));
        }
        for name in fields {
            let unknown = || Fault::unknown("field", name, known.iter().map(|field| field.field.as_str()));
            if known.iter().find(|field| field.field == *name).ok_or_else(unknown)?.owner.is_none() {
                return Err(Fault::usage(format!("no mapping writes `{name}`, so it has no source")));
            }
        }
        let release =
            release_of(
                plan,
                &record,
                |field| if fields.is_empty() { field.is_edit() } else { fields.contains(&field.field) },
            );
        let importers: BTreeSet<_> = release.keys.keys().filter_map(|key| Some(&plan.mapping(key)?.importer)).collect();
        let (options, mut runs) =
            (RunOptions { only: Some(Only::Release(release)), ..RunOptions::default() }, Vec::new());
        for importer in plan.importers.iter().filter(|importer| importers.contains(&importer.key)) {
            runs.push(
                self.request(&plan.partition_of(&importer.connector), &importer.key, options.clone(), Trigger::Manual)
                    .await?,
            );
        }
        Ok(runs)
    }

    /// The record's fields that are still edited, by what the ledger knows.
    pub async fn edited_fields(&self, plan: &Plan, entity: &str, id: &RecordId) -> Result<Vec<String>> {
        let plan = &*self.plan_for_record(plan, entity, id).await?;
        let fields = self.explain_one(plan, entity, id).await?.explanation.fields.into_iter();
        Ok(fields.filter(FieldExplanation::is_edit).map(|field| field.field).collect())
    }
}

/// The records are of one entity.
pub(super) fn release_of(
    plan: &Plan,
    records: &[Explained<'_>],
    is_wanted: impl Fn(&FieldExplanation) -> bool,
) -> Release {
    let mut release = Release::default();
    for Explained { explanation, links } in records {
        let fields: Vec<_> = explanation.fields.iter().filter(|field| is_wanted(field)).collect();
        let holders: BTreeSet<_> =
            fields.iter().filter_map(|field| Some(link_holder(plan, field.owner.as_ref()?))).collect();
        for (mapping, hash, link) in links.iter().filter(|(mapping, ..)| holders.contains(mapping.key.as_str())) {
            // A patch with a `parentKey` stages its rows under an alias that its parent's link has.
            let aliases =
                links.iter().flat_map(|(.., link)| &link.aliases).filter(|(origin, _)| *origin == mapping.origin);
            let hashes = [*hash].into_iter().chain(aliases.map(|(_, alias)| *alias)).collect();
            release.keys.entry(mapping.key.clone()).or_default().push((link.key.clone(), hashes));
            // A link may spell a derived id in another style than the record does.
            release.fields.insert(link.id.clone(), fields.iter().map(|field| field.field.clone()).collect());
            release.entity = link.entity.to_string();
        }
    }
    release
}
