//! Open items as people see and decide them. In the ledger they are stored per key, in [`KeyIssues`].

use std::collections::{BTreeMap, HashMap};

use inlet_plan::{Mapping, Plan};
use inlet_ports::RunId;
use inlet_value::{Fault, Instant, KeyHash, KeyRange, RecordId, Result, Value, annotation, json};
use serde::{Deserialize, Serialize};

use crate::Engine;
use crate::run::{Decision, GroupRevision, OpenItemIds, Take, item_id, split_id};
use crate::storage::ledger::{self, KeyIssues, Keyspaces, OpenItem, OpenItemKind};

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

fn place(name: impl std::fmt::Display, hash: KeyHash) -> String {
    format!("{name}.{}", hex::encode(hash.to_bytes()))
}

pub(crate) fn parse_place(place: &str) -> Result<(&str, KeyHash)> {
    let parse = |(name, hash)| Some((name, KeyHash::from_bytes(hex::FromHex::from_hex(hash).ok()?)));
    let parsed = place.split_once('.').and_then(parse);
    parsed.ok_or_else(|| Fault::usage(format!("`{place}` is no place in the list of open items")))
}

/// Goes through the open items of a package, a page at a time.
pub struct ItemCursor<'a> {
    engine: &'a Engine,
    plan: &'a Plan,
    /// The keyspaces that are left, each with its mapping, in reverse order.
    keyspaces: Vec<(&'a Mapping, String)>,
    range: KeyRange,
    /// The group revision of the current mapping. It is read before the mapping's first item, and applies to all of its
    /// items.
    group_revision: Option<GroupRevision>,
    /// How many more keys the cursor may look at.
    allowance: usize,
}

impl<'a> ItemCursor<'a> {
    pub(crate) fn new(engine: &'a Engine, plan: &'a Plan, only: Option<&str>) -> Self {
        let mappings = plan.mappings.iter().filter(|mapping| only.is_none_or(|only| mapping.key == only));
        let keyspaces = mappings.flat_map(|mapping| {
            let keyspaces = Keyspaces::of(plan, mapping);
            keyspaces.items(mapping).into_iter().map(|keyspace| (&**mapping, keyspace.to_owned())).collect::<Vec<_>>()
        });
        Self {
            engine,
            plan,
            keyspaces: keyspaces.rev().collect(),
            range: KeyRange::ALL,
            group_revision: None,
            allowance: usize::MAX,
        }
    }

    /// Goes on from an earlier cursor's [`Self::position`].
    pub fn starting_at(mut self, position: Option<&str>) -> Result<Self> {
        if let Some((name, first)) = position.map(parse_place).transpose()? {
            let (keyspaces_left, group_revision) = split_id(name);
            self.group_revision = group_revision.and_then(GroupRevision::parse);
            self.keyspaces.truncate(keyspaces_left.parse().unwrap_or(0));
            self.range.first = first;
        }
        Ok(self)
    }

    /// Makes the cursor stop once it has looked at this many keys.
    #[must_use]
    pub fn looking_at(self, allowance: usize) -> Self {
        Self { allowance, ..self }
    }

    /// Where a later cursor can continue. `None` once all items have been seen.
    pub fn position(&self) -> Option<String> {
        let group_revision = self.group_revision.map(|group_revision| format!("-{group_revision}")).unwrap_or_default();
        (!self.keyspaces.is_empty())
            .then(|| place(format_args!("{}{group_revision}", self.keyspaces.len()), self.range.first))
    }

    /// The next `limit` items that are wanted. There are fewer at the end, and more if that is needed to finish a key.
    pub async fn find(&mut self, is_wanted: impl Fn(&Item) -> bool, limit: usize) -> Result<Vec<Item>> {
        let mut found: Vec<Item> = Vec::new();
        while found.len() < limit {
            let keyspace = self.keyspaces.last().cloned();
            let (keyspaces_left, group_revision) = (self.keyspaces.len(), self.group_revision().await?);
            let Some(items) = self.next().await? else { break };
            for item in items.into_iter().filter(&is_wanted) {
                if found.len() >= limit && found.last().is_some_and(|last| last.place != item.place) {
                    self.keyspaces.truncate(keyspaces_left - 1);
                    self.keyspaces.extend(keyspace);
                    self.group_revision = group_revision;
                    self.range = KeyRange { first: parse_place(&item.place)?.1, ..KeyRange::ALL };
                    return Ok(found);
                }
                found.push(item);
            }
        }
        Ok(found)
    }

    /// The current mapping's group revision. `None` if there is nothing more to look at.
    async fn group_revision(&mut self) -> Result<Option<GroupRevision>> {
        let Some((mapping, _)) = self.keyspaces.last().filter(|_| self.allowance > 0) else { return Ok(None) };
        if self.group_revision.is_none() {
            self.group_revision = Some(self.engine.group_revision(self.plan, mapping).await?);
        }
        Ok(self.group_revision)
    }

    /// The next page of items, which may be empty. `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<Item>>> {
        let (Some(group_revision), Some((mapping, keyspace))) = (self.group_revision().await?, self.keyspaces.last())
        else {
            return Ok(None);
        };
        let mapping = *mapping;
        let mut rest = Some(self.range);
        let all_issues = ledger::next_page::<KeyIssues>(&*self.engine.ports().ledger, keyspace, &mut rest)
            .await?
            .unwrap_or_default();
        self.allowance = self.allowance.saturating_sub(all_issues.len());
        let items = all_issues.iter().flat_map(|(hash, issues)| Item::all_of(self.plan, mapping, *hash, issues));
        let items = items.map(|item| item.listed_at(group_revision)).collect();
        match rest {
            Some(rest) => self.range = rest,
            None => {
                self.keyspaces.pop();
                self.range = KeyRange::ALL;
                self.group_revision = self
                    .group_revision
                    .filter(|_| self.keyspaces.last().is_some_and(|(next, _)| next.key == mapping.key));
            }
        }
        Ok(Some(items))
    }

    /// Groups the items by cause. The groups are in the run order of their mappings, and within a mapping the largest
    /// comes first.
    pub(crate) async fn groups(&mut self, examples: usize, decisions: &[Decision]) -> Result<Vec<ItemGroup>> {
        let order: Vec<_> = self.keyspaces.iter().rev().map(|(mapping, _)| mapping.key.clone()).collect();
        let mut groups: BTreeMap<String, ItemGroup> = BTreeMap::new();
        while let Some(items) = self.next().await? {
            for item in items {
                let decided = item.decided(decisions);
                let group = groups.entry(item.group.clone()).or_insert_with(|| ItemGroup {
                    id: item.group.clone(),
                    cause_id: split_id(&item.group).0.to_owned(),
                    kind: item.kind,
                    mapping: item.mapping.clone(),
                    cause: item.cause.clone(),
                    count: 0,
                    examples: Vec::new(),
                    decided,
                });
                group.count += 1;
                group.decided = group.decided.filter(|_| group.decided == decided);
                group.examples.extend((group.examples.len() < examples).then_some(item));
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| {
            (order.iter().position(|mapping| *mapping == group.mapping), std::cmp::Reverse(group.count))
        });
        Ok(groups)
    }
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

    fn listed_at(self, group_revision: GroupRevision) -> Self {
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
                place: place(mapping, hash),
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
