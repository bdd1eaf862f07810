//! Open items as people see and decide them. In the ledger they are stored per key, in [`KeyIssues`].

use std::collections::HashMap;

use inlet_plan::{Mapping, Plan, partition, split_partition};
use inlet_ports::RunId;
use inlet_value::{Fault, Instant, KeyHash, RecordId, Result, Value, annotation, json};
use serde::{Deserialize, Serialize};

use crate::run::{Decision, GroupRevision, OpenItemIds, Take, item_id};
use crate::storage::ledger::{KeyIssues, OpenItem, OpenItemKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemKind {
    Rejected,
    Conflict,
    HeldDeletes,
}

/// One row's or record's part in an item. Held deletes are one item with many of these; other items have one.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    /// It changes with the item, so that a decision is about what was shown.
    pub id: String,
    /// Where it is kept. Beside an id, it saves looking through all items.
    pub place: String,
    pub kind: ItemKind,
    pub mapping: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    pub cause: String,
    /// The id of all items with this cause, as they were when this was listed.
    pub group: String,
    pub detail: String,
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<RecordId>,
    #[serde(serialize_with = "json::serialize")]
    pub source: Value,
    #[serde(serialize_with = "json::serialize")]
    pub local: Value,
    /// The rejected row as the source sent it.
    #[serde(serialize_with = "json::serialize", skip_serializing_if = "Value::is_null")]
    pub row: Value,
    /// Where the row is, if it comes from a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<i64>,
    /// Further rows that are rejected with `row`, since they have its key.
    #[serde(serialize_with = "json::serialize_all", skip_serializing_if = "Vec::is_empty")]
    pub other_rows: Vec<Value>,
    pub since: Instant,
    pub run: RunId,
    /// Taking the source deletes a record.
    pub deletes: bool,
}

/// The items with one cause.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemGroup {
    /// Stands for the items that the group had when it was listed, apart from those of a run that hadn't finished.
    pub id: String,
    /// The same for as long as the cause is. It lists the group's items, and can't decide them.
    pub cause_id: String,
    pub kind: ItemKind,
    pub mapping: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    pub cause: String,
    pub count: u64,
    pub examples: Vec<Item>,
    /// What was decided for all of them and is yet to be applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided: Option<Take>,
}

fn kind_of(open_item: &OpenItem) -> ItemKind {
    match open_item.kind {
        OpenItemKind::Rejected | OpenItemKind::Waiting => ItemKind::Rejected,
        OpenItemKind::Conflict | OpenItemKind::DeleteConflict | OpenItemKind::MatchMismatch => ItemKind::Conflict,
        OpenItemKind::HeldDelete | OpenItemKind::HeldClear => ItemKind::HeldDeletes,
    }
}

pub(super) fn place(name: impl std::fmt::Display, connection: Option<&str>, hash: KeyHash) -> String {
    format!("{}.{}", partition(&name.to_string(), connection), hex::encode(hash.to_bytes()))
}

pub(crate) fn parse_place(place: &str) -> Result<((&str, Option<&str>), KeyHash)> {
    let parse = |(name, hash)| Some((split_partition(name), KeyHash::from_bytes(hex::FromHex::from_hex(hash).ok()?)));
    let parsed = place.rsplit_once('.').and_then(parse);
    parsed.ok_or_else(|| Fault::usage(format!("`{place}` is no place in the list of open items")))
}

impl Item {
    /// Whether `id` is the item's own or its group's, at any revision.
    pub fn is_named_by(&self, id: &str) -> bool {
        item_id::names(id, Some(&self.id), &self.group)
    }

    /// Whether `id` is that of the item's group, at any revision.
    pub fn is_in_group(&self, id: &str) -> bool {
        item_id::names(id, None, &self.group)
    }

    /// Whether the item was shown under `id`, just as it is now.
    pub fn is_covered_by(&self, id: &str) -> bool {
        item_id::covers(id, Some(&self.id), &self.group, &self.run)
    }

    /// The decision that the next run will apply to the item.
    pub fn decided(&self, decisions: &[Decision]) -> Option<Take> {
        let covers = |decision: &&Decision| decision.covers(Some(&self.id), &self.group, &self.run, self.since);
        decisions.iter().filter(covers).max_by_key(|decision| decision.at).map(|decision| decision.take)
    }

    pub(super) fn listed_at(self, group_revision: GroupRevision) -> Self {
        let group = format!("{}-{group_revision}", self.group);
        Self { id: if self.id == self.group { group.clone() } else { self.id }, group, ..self }
    }

    /// The open items of one key. Their group ids have no revision, since the groups' other items aren't shown.
    pub(crate) fn all_of(plan: &Plan, mapping: &Mapping, hash: KeyHash, issues: &KeyIssues) -> Vec<Self> {
        let mapping = mapping.key.as_str();
        let mut by_key: HashMap<_, Vec<_>> = HashMap::new();
        issues.rows.iter().for_each(|row| by_key.entry(&row.op.key).or_default().push(&row.raw));
        let item = |open_item: &OpenItem| {
            let mut rows =
                by_key.get(&open_item.key).into_iter().flatten().filter_map(|raw| json::parse(raw.as_bytes()).ok());
            let (row, is_rejected) = (rows.next().unwrap_or_default(), open_item.kind == OpenItemKind::Rejected);
            let (file, line) = annotation::place(&row).map(|(file, line)| (file.to_owned(), line)).unzip();
            let OpenItemIds { item, group } = OpenItemIds::of(mapping, hash, open_item);
            Self {
                id: item.unwrap_or_else(|| group.clone()),
                place: place(mapping, open_item.run.connection(), hash),
                connection: open_item.run.connection().map(str::to_owned),
                kind: kind_of(open_item),
                mapping: mapping.to_owned(),
                cause: open_item.cause.clone(),
                group,
                detail: open_item.detail.clone(),
                key: open_item.key.to_string(),
                field: open_item.field.as_ref().map(ToString::to_string),
                entity: open_item.record.as_ref().map(|(entity, _)| plan.entity_name(entity).to_owned()),
                record: open_item.record.as_ref().map(|(_, id)| id.clone()),
                source: open_item.source.clone(),
                local: open_item.local.clone(),
                row: if is_rejected { row } else { Value::Null },
                file,
                line,
                other_rows: if is_rejected { rows.collect() } else { Vec::new() },
                since: open_item.since.0,
                run: open_item.run.clone(),
                deletes: matches!(open_item.kind, OpenItemKind::HeldDelete | OpenItemKind::DeleteConflict),
            }
        };
        issues.open_items.iter().filter(|open_item| open_item.is_open()).map(item).collect()
    }
}
