//! Open items as people see and decide them. In the ledger they are the problems of each key.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::fault::{Fault, Result};
use crate::key::{KeyHash, KeyRange, RecordId};
use crate::ledger::{self, Books, Problem, ProblemKind, Trouble};
use crate::message::RunId;
use crate::plan::{Mapping, Plan};
use crate::ports::Ledger;
use crate::value::{Instant, Value, json};

const PAGE: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Take {
    Source,
    Local,
}

/// Waits for the next run, which applies it to those of its problems that are still what they were at `at`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// An item's or a group's id.
    pub item: String,
    pub mapping: String,
    pub take: Take,
    pub at: Instant,
    /// It deletes, so a full read must show first that the rows are still gone.
    pub needs_read: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum ItemKind {
    Rejected,
    Conflict,
    HeldDeletes,
}

/// One row's or record's part in an item. Held deletes are one item with many of these; other items have one.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub id: String,
    /// Where it is kept. Beside an id, it saves looking through all items.
    pub place: String,
    pub kind: ItemKind,
    pub mapping: String,
    pub cause: String,
    /// The id of all items with this cause.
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
    #[schema(value_type = serde_json::Value)]
    pub source: Value,
    #[serde(serialize_with = "json::serialize")]
    #[schema(value_type = serde_json::Value)]
    pub local: Value,
    /// The rejected row as the source sent it.
    #[serde(serialize_with = "json::serialize", skip_serializing_if = "Value::is_null")]
    #[schema(value_type = serde_json::Value)]
    pub row: Value,
    #[schema(value_type = String, format = DateTime)]
    pub since: Instant,
    pub run: RunId,
    /// Taking the source deletes a record.
    pub deletes: bool,
}

/// The items with one cause.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ItemGroup {
    pub id: String,
    pub kind: ItemKind,
    pub mapping: String,
    pub cause: String,
    /// Of rows or records.
    pub count: u64,
    /// The first few.
    pub examples: Vec<Item>,
    /// What was decided and is yet to be applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided: Option<Take>,
}

fn kind_of(problem: &Problem) -> ItemKind {
    match problem.kind {
        ProblemKind::Rejected | ProblemKind::Waiting => ItemKind::Rejected,
        ProblemKind::Conflict | ProblemKind::DeleteConflict => ItemKind::Conflict,
        ProblemKind::HeldDelete | ProblemKind::HeldClear => ItemKind::HeldDeletes,
    }
}

fn short_id<'a>(prefix: char, parts: impl IntoIterator<Item = &'a str>) -> String {
    format!("{prefix}{}", hex::encode(&KeyHash::of(parts).to_bytes()[..6]))
}

pub(crate) fn group_id(mapping: &str, problem: &Problem) -> String {
    short_id('g', [mapping, &problem.cause])
}

pub(crate) fn item_id(mapping: &str, hash: KeyHash, problem: &Problem) -> String {
    if kind_of(problem) == ItemKind::HeldDeletes {
        return group_id(mapping, problem);
    }
    let hash = hex::encode(hash.to_bytes());
    short_id('i', [mapping, &hash, &problem.cause].into_iter().chain(problem.key.parts()))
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
    ledger: &'a dyn Ledger,
    /// Each with its mapping, last first.
    books: Vec<(&'a Mapping, String)>,
    range: KeyRange,
    /// How many more keys it may look at.
    allowance: usize,
}

impl<'a> ItemCursor<'a> {
    pub fn new(ledger: &'a dyn Ledger, plan: &'a Plan, only: Option<&str>) -> Self {
        let mappings = plan.mappings.iter().filter(|mapping| only.is_none_or(|only| mapping.key == only));
        let books = mappings.flat_map(|mapping| {
            let books = Books::of(plan, mapping);
            books.items(mapping).into_iter().map(|book| (&**mapping, book.to_owned())).collect::<Vec<_>>()
        });
        Self { ledger, books: books.rev().collect(), range: KeyRange::ALL, allowance: usize::MAX }
    }

    /// Goes on from an earlier cursor's [`Self::position`].
    pub fn starting_at(mut self, position: Option<&str>) -> Result<Self> {
        if let Some((books_left, first)) = position.map(parse_place).transpose()? {
            self.books.truncate(books_left.parse().unwrap_or(0));
            self.range.first = first;
        }
        Ok(self)
    }

    /// Ends early, once it has looked at this many keys.
    #[must_use]
    pub fn looking_at(self, allowance: usize) -> Self {
        Self { allowance, ..self }
    }

    /// `None` at the very end.
    pub fn position(&self) -> Option<String> {
        (!self.books.is_empty()).then(|| place(self.books.len(), self.range.first))
    }

    /// The next items that are wanted: `limit` of them, or fewer where it ends, or more to finish a key.
    pub async fn find(&mut self, is_wanted: impl Fn(&Item) -> bool, limit: usize) -> Result<Vec<Item>> {
        let mut found: Vec<Item> = Vec::new();
        while found.len() < limit {
            let book = self.books.last().cloned();
            let books_left = self.books.len();
            let Some(items) = self.next().await? else { break };
            for item in items.into_iter().filter(&is_wanted) {
                if found.len() >= limit && found.last().is_some_and(|last| last.place != item.place) {
                    self.books.truncate(books_left - 1);
                    self.books.extend(book);
                    self.range = KeyRange { first: parse_place(&item.place)?.1, ..KeyRange::ALL };
                    return Ok(found);
                }
                found.push(item);
            }
        }
        Ok(found)
    }

    /// `None` at the end. A page may be empty.
    pub async fn next(&mut self) -> Result<Option<Vec<Item>>> {
        let Some((mapping, book)) = self.books.last().filter(|_| self.allowance > 0) else { return Ok(None) };
        let troubles = ledger::scan::<Trouble>(self.ledger, book, self.range, PAGE).await?;
        self.allowance = self.allowance.saturating_sub(troubles.len());
        let items = troubles.iter().flat_map(|(hash, trouble)| Item::all_of(&mapping.key, *hash, trouble)).collect();
        match troubles.get(PAGE - 1).and_then(|(last, _)| self.range.after(*last)) {
            Some(rest) => self.range = rest,
            None => {
                self.books.pop();
                self.range = KeyRange::ALL;
            }
        }
        Ok(Some(items))
    }

    /// In run order of their mappings, and the largest first within each.
    pub async fn groups(&mut self, examples: usize) -> Result<Vec<ItemGroup>> {
        let order: Vec<_> = self.books.iter().rev().map(|(mapping, _)| mapping.key.clone()).collect();
        let mut groups: BTreeMap<String, ItemGroup> = BTreeMap::new();
        while let Some(items) = self.next().await? {
            for item in items {
                let group = groups.entry(item.group.clone()).or_insert_with(|| ItemGroup {
                    id: item.group.clone(),
                    kind: item.kind,
                    mapping: item.mapping.clone(),
                    cause: item.cause.clone(),
                    count: 0,
                    examples: Vec::new(),
                    decided: None,
                });
                group.count += 1;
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
    pub(crate) fn all_of(mapping: &str, hash: KeyHash, trouble: &Trouble) -> Vec<Self> {
        // In reverse, so that the first row of a key is the one that stays.
        let rows: HashMap<_, _> = trouble.rows.iter().rev().map(|row| (&row.op.key, row)).collect();
        let item = |problem: &Problem| {
            let row = rows.get(&problem.key).filter(|_| problem.kind == ProblemKind::Rejected);
            Self {
                id: item_id(mapping, hash, problem),
                place: place(mapping, hash),
                kind: kind_of(problem),
                mapping: mapping.to_owned(),
                cause: problem.cause.clone(),
                group: group_id(mapping, problem),
                detail: problem.detail.clone(),
                key: problem.key.to_string(),
                field: problem.field.as_ref().map(ToString::to_string),
                entity: problem.record.as_ref().map(|(entity, _)| entity.to_string()),
                record: problem.record.as_ref().map(|(_, id)| id.clone()),
                source: problem.source.clone(),
                local: problem.local.clone(),
                row: row.and_then(|row| json::parse(row.raw.as_bytes()).ok()).unwrap_or_default(),
                since: problem.since.0,
                run: problem.run.clone(),
                deletes: matches!(problem.kind, ProblemKind::HeldDelete | ProblemKind::DeleteConflict),
            }
        };
        trouble.problems.iter().filter(|problem| problem.is_open()).map(item).collect()
    }
}
