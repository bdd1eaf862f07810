//! Shows what a mapping's first rows would write, by a dry run of the real jobs in memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use inlet_plan::{Mapping, Plan};
use inlet_ports::{Record, Target};
use inlet_value::{Fault, KeyHash, Object, RecordId, Result, Row, RowKey, Value, json};
use serde::Serialize;

use super::memory_run::{FOLDER, MemoryRun};
use crate::Engine;
use crate::admin::items::{Item, ItemKind};
use crate::read::stager::Stager;
use crate::run::{ReadProgress, ReadSpec, RunOptions};
use crate::storage::ledger::{self, ChildSet, KeyIssues, Keyspaces, Link};
use crate::storage::staging::{Channel, OpKind, Section};
use crate::write::dry_run::DryRun;
use crate::write::refusing_columns;

/// How many rows are read of each other stream that the sample depends on: its children, its parents, and what it
/// refers to.
const SUPPORTING_ROWS: usize = 10_000;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub mapping: String,
    pub requests: Vec<String>,
    pub notices: Vec<String>,
    pub rows: Vec<PreviewRow>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewRow {
    pub key: String,
    pub outcome: PreviewOutcome,
    /// The entity or, for a composite, the parent's mapping.
    pub into: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<RecordId>,
    #[serde(serialize_with = "json::serialize")]
    pub row: Value,
    /// The record, or the composite's row, as it is and as it would be.
    #[serde(serialize_with = "json::serialize")]
    pub before: Value,
    #[serde(serialize_with = "json::serialize")]
    pub record: Value,
    pub items: Vec<Item>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum PreviewOutcome {
    Create,
    Update,
    Unchanged,
    Delete,
    Skip,
    Reject,
}

struct PreviewSample {
    hash: KeyHash,
    key: RowKey,
    row: Value,
    is_skipped: bool,
}

impl Engine {
    /// Reads the source, and writes nothing anywhere. `plan` needn't be saved.
    pub async fn preview(&self, plan: Arc<Plan>, mapping: &str, limit: usize) -> Result<Preview> {
        let subject = plan.mapping_named(mapping)?;
        let mut run = MemoryRun::new(self, &plan, subject, RunOptions::default())?;
        let mut preview =
            Preview { mapping: subject.key.clone(), requests: Vec::new(), notices: Vec::new(), rows: Vec::new() };

        let involved = self.involved(&plan, subject).await?;
        let (mut chunks, mut samples) = (Vec::new(), Vec::new());
        for mapping in &involved {
            let is_subject = mapping.key == subject.key;
            let needs_more =
                !is_subject || mapping.group.is_some() || mapping.referents().any(|referent| *referent == mapping.key);
            let rows = if needs_more { SUPPORTING_ROWS.max(limit) } else { limit };
            let (mut stager, read) = self.stage_sample(&plan, mapping, rows, needs_more, &mut preview).await?;
            chunks.extend(stager.chunks.seal().store(&*run.scratch, FOLDER).await?);
            if is_subject {
                let mut seen = BTreeSet::new();
                samples = read
                    .into_iter()
                    .filter(|sample| mapping.group.is_none() || seen.insert(sample.hash))
                    .take(limit)
                    .collect();
            }
        }
        run.write(&involved, chunks).await?;
        let owners = involved.iter().filter(|mapping| mapping.composite.is_none());
        preview.notices.extend(owners.flat_map(|mapping| refusing_columns(&plan, mapping, &run.run.preflight)));
        for sample in samples {
            preview.rows.push(describe(&plan, subject, sample, &run.dry_run).await?);
        }
        Ok(preview)
    }

    /// The mappings that the preview has to run, in run order: the subject, its embedded composites, and those of its
    /// referents and parents that were never imported.
    async fn involved<'a>(&self, plan: &'a Plan, subject: &'a Mapping) -> Result<Vec<&'a Mapping>> {
        let (mut involved, mut open) = (BTreeSet::from([&subject.key]), vec![subject]);
        while let Some(mapping) = open.pop() {
            let mut needed: Vec<&Mapping> = plan
                .composites_of(&mapping.key)
                .filter(|(_, composite)| composite.embedded)
                .map(|(child, _)| &**child)
                .collect();
            for key in mapping.referents().chain(mapping.composite.iter().map(|composite| &composite.parent)) {
                let other = plan.mapping_named(key)?;
                if ledger::is_empty(&*self.ports.ledger, &Keyspaces::of(plan, other).links).await? {
                    needed.push(other);
                }
            }
            open.extend(needed.into_iter().filter(|needed| involved.insert(&needed.key)));
        }
        Ok(plan.mappings.iter().filter(|mapping| involved.contains(&mapping.key)).map(|mapping| &**mapping).collect())
    }

    async fn stage_sample(
        &self,
        plan: &Plan,
        mapping: &Mapping,
        rows: usize,
        wants_all: bool,
        preview: &mut Preview,
    ) -> Result<(Stager, Vec<PreviewSample>)> {
        let state = self
            .store(&plan.partition_of(&mapping.connector))
            .mappings()
            .get(&mapping.origin)
            .await?
            .unwrap_or_default();
        let carries = state.carry(mapping).into_iter().collect();
        let spec = ReadSpec { carries, ..ReadSpec::for_mapping(mapping) };
        let mut stager = Stager::new(&*self.ports.sources, plan, &spec, self.now())?;
        let within = |fault: Fault| fault.within(format_args!("stream `{}`", spec.stream));
        let mut reader = self.open_sample(plan, mapping, None).await.map_err(within)?;
        let (redactor, mut progress, mut samples) = (reader.redactor(), ReadProgress::default(), Vec::new());
        let section = Section { mapping: mapping.key.as_str().into(), channel: Channel::Rows };
        while progress.end.is_none() && (progress.rows as usize) < rows {
            let page = reader.next_page().await.map_err(within)?;
            for row in page.rows.iter().take(rows - progress.rows as usize) {
                // Redact the row before mapping it, or an expression could turn an echoed secret into a form that isn't
                // recognised.
                let row = Row::of(row.redacted(&redactor));
                let staged = stager
                    .add_row(&row, None, &redactor, &mut progress)
                    .iter()
                    .rfind(|staged| staged.section == section);
                samples.extend(staged.filter(|_| mapping.key == preview.mapping).map(|staged| PreviewSample {
                    hash: staged.hash,
                    key: staged.op.key.clone(),
                    row: row.value.clone(),
                    is_skipped: staged.op.kind == OpKind::Skipped,
                }));
            }
            progress.end = page.end;
        }
        if wants_all && progress.rows as usize >= rows {
            preview.notices.push(format!(
                "{}: only the first {rows} rows were read, so totals, children and references may fall short.",
                spec.stream
            ));
        }
        preview.notices.extend(ReadSpec { progress, ..spec }.notices(&mapping.stream));
        preview.requests.extend_from_slice(reader.requests());
        Ok((stager, samples))
    }
}

async fn describe(plan: &Plan, mapping: &Mapping, sample: PreviewSample, dry_run: &DryRun) -> Result<PreviewRow> {
    let (keyspaces, hashes) = (Keyspaces::of(plan, mapping), [sample.hash]);
    let issues = ledger::get::<KeyIssues>(dry_run, keyspaces.items(mapping)[0], &hashes)
        .await?
        .pop()
        .flatten()
        .unwrap_or_default();
    let mut items = Item::all_of(plan, mapping, sample.hash, &issues);
    items.retain(|item| item.key == sample.key.to_string());
    let mut row = PreviewRow {
        key: sample.key.to_string(),
        outcome: PreviewOutcome::Skip,
        into: mapping.composite.as_ref().map_or(mapping.entity.name(), |composite| &composite.parent).to_owned(),
        id: None,
        row: sample.row,
        before: Value::Null,
        record: Value::Null,
        items,
    };
    if mapping.composite.is_some() {
        let child = |child_sets: Vec<Option<ChildSet>>| {
            let child = child_sets
                .into_iter()
                .flatten()
                .flat_map(|child_set| child_set.children)
                .find(|child| child.key == sample.key);
            child.map_or(Value::Null, |child| Value::Object(child.values))
        };
        row.before = child(ledger::get(&*dry_run.ledger, &keyspaces.child_sets, &hashes).await?);
        row.record = child(ledger::get(dry_run, &keyspaces.child_sets, &hashes).await?);
    } else if let Some(link) = ledger::get::<Link>(dry_run, &keyspaces.links, &hashes).await?.pop().flatten()
        && !link.has_passed_on()
    {
        let (entity, ids) = (plan.linked_entity(&link.entity)?, [link.id.clone()]);
        let fields = |records: Vec<Option<Record>>| {
            let fields =
                |record: Record| entity.fields.iter().map(|field| &*field.name).zip(record.values).collect::<Object>();
            records.into_iter().flatten().next().map_or(Value::Null, |record| Value::Object(fields(record)))
        };
        row.before = fields(dry_run.target.read(entity, &ids).await?);
        row.record = fields(dry_run.read(entity, &ids).await?);
        (row.into, row.id) = (entity.name().to_owned(), Some(link.id));
    }
    row.outcome = match (&row.before, &row.record) {
        _ if row.items.iter().any(|item| item.kind == ItemKind::Rejected) => PreviewOutcome::Reject,
        (Value::Null, Value::Null) => PreviewOutcome::Skip,
        (_, Value::Null) => PreviewOutcome::Delete,
        _ if sample.is_skipped => PreviewOutcome::Skip,
        (Value::Null, _) => PreviewOutcome::Create,
        (before, after) if before == after => PreviewOutcome::Unchanged,
        _ => PreviewOutcome::Update,
    };
    Ok(row)
}
