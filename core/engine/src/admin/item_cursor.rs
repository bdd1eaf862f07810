//! Goes through open items, a page at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use inlet_plan::{Mapping, Plan};
use inlet_value::{KeyRange, Result};

use super::items::{Item, ItemGroup, parse_place, place};
use crate::Engine;
use crate::run::item_id::GroupRevision;
use crate::run::{Decision, split_id};
use crate::storage::ledger::{self, KeyIssues, Keyspaces};

/// What moving on to a connection counts for, in keys.
const KEYS_PER_CONNECTION: usize = 100;

/// For a package, its own items come first, and then those of each connection.
pub struct ItemCursor<'a> {
    engine: &'a Engine,
    plan: &'a Plan,
    only: Option<String>,
    /// The plan of the connection that the cursor has moved on to.
    connection: Option<Arc<Plan>>,
    /// Whether further connections may follow.
    goes_on: bool,
    /// See [`Engine::busy_connections`]. It is read before the first summary.
    busy: Option<BTreeSet<String>>,
    /// The connection and the number of keyspaces of a position that has yet to be taken up.
    resumes: Option<(String, usize)>,
    /// The keyspaces that are left, each with its mapping, in reverse order.
    keyspaces: Vec<(Arc<Mapping>, String)>,
    /// The hashes that it looks at in each keyspace, and what is left of them in the current one.
    whole: KeyRange,
    range: KeyRange,
    /// The group revision of the current mapping. It is read before the mapping's first item, and applies to all of its
    /// items.
    group_revision: Option<GroupRevision>,
    /// How many more keys the cursor may look at.
    allowance: usize,
}

impl<'a> ItemCursor<'a> {
    pub(crate) fn new(engine: &'a Engine, plan: &'a Plan, only: Option<&str>) -> Self {
        Self {
            engine,
            plan,
            only: only.map(str::to_owned),
            connection: None,
            goes_on: plan.connection.is_none() && plan.has_connections(),
            busy: None,
            resumes: None,
            keyspaces: keyspaces_of(plan, only),
            whole: KeyRange::ALL,
            range: KeyRange::ALL,
            group_revision: None,
            allowance: usize::MAX,
        }
    }

    /// Goes on from an earlier cursor's [`Self::position`].
    pub fn starting_at(mut self, position: Option<&str>) -> Result<Self> {
        if let Some(((name, connection), first)) = position.map(parse_place).transpose()? {
            let (keyspaces_left, group_revision) = split_id(name);
            let keyspaces_left = keyspaces_left.parse().unwrap_or(0);
            self.group_revision = group_revision.and_then(GroupRevision::parse);
            self.resumes = connection.filter(|_| self.goes_on).map(|key| (key.to_owned(), keyspaces_left));
            self.keyspaces.truncate(keyspaces_left);
            self.range.first = first;
        }
        Ok(self)
    }

    /// Makes the cursor pass over the items whose key's hash isn't in `range`.
    pub(crate) fn within(self, range: KeyRange) -> Self {
        Self { whole: range, range, ..self }
    }

    /// Makes the cursor stop once it has looked at this many keys.
    #[must_use]
    pub fn looking_at(self, allowance: usize) -> Self {
        Self { allowance, ..self }
    }

    /// Where a later cursor can continue. `None` once all items have been seen.
    pub fn position(&self) -> Option<String> {
        let group_revision = self.group_revision.map(|group_revision| format!("-{group_revision}")).unwrap_or_default();
        let connection = self.connection.as_ref().and_then(|plan| plan.connection.as_deref());
        (self.goes_on || !self.keyspaces.is_empty())
            .then(|| place(format_args!("{}{group_revision}", self.keyspaces.len()), connection, self.range.first))
    }

    /// The next `limit` items that are wanted. There are fewer at the end, and more if that is needed to finish a key.
    pub async fn find(&mut self, is_wanted: impl Fn(&Item) -> bool, limit: usize) -> Result<Vec<Item>> {
        let mut found: Vec<Item> = Vec::new();
        while found.len() < limit {
            let group_revision = self.group_revision().await?;
            let (keyspaces_left, keyspace) = (self.keyspaces.len(), self.keyspaces.last().cloned());
            let Some(items) = self.next().await? else { break };
            for item in items.into_iter().filter(&is_wanted) {
                if found.len() >= limit && found.last().is_some_and(|last| last.place != item.place) {
                    self.keyspaces.truncate(keyspaces_left - 1);
                    self.keyspaces.extend(keyspace);
                    self.group_revision = group_revision;
                    self.range = KeyRange { first: parse_place(&item.place)?.1, ..self.whole };
                    return Ok(found);
                }
                found.push(item);
            }
        }
        Ok(found)
    }

    fn current_plan(&self) -> &Plan {
        self.connection.as_deref().unwrap_or(self.plan)
    }

    /// Once no keyspace is left, takes those of the next connection that has open items.
    async fn move_on(&mut self) -> Result<()> {
        while self.goes_on && (self.keyspaces.is_empty() || self.resumes.is_some()) {
            let after = self.current_plan().connection.clone();
            let next = match self.resumes.take() {
                Some(resumed) => Some(resumed),
                None => {
                    let busy = match &mut self.busy {
                        Some(busy) => busy,
                        unread => unread.insert(self.engine.busy_connections(&self.plan.key).await?),
                    };
                    self.engine.next_with_items(self.plan, busy, after.as_deref()).await?.map(|key| (key, usize::MAX))
                }
            };
            self.goes_on = next.is_some();
            if let Some((key, keyspaces_left)) = next {
                let plan = self.engine.plan_for(self.plan, &key).await?;
                self.keyspaces = keyspaces_of(&plan, self.only.as_deref());
                self.keyspaces.truncate(keyspaces_left);
                self.allowance = self.allowance.saturating_sub(KEYS_PER_CONNECTION).max(1);
                self.connection = Some(plan);
            }
        }
        Ok(())
    }

    /// The current mapping's group revision. `None` if there is nothing more to look at.
    async fn group_revision(&mut self) -> Result<Option<GroupRevision>> {
        if self.allowance == 0 {
            return Ok(None);
        }
        self.move_on().await?;
        let Some((mapping, _)) = self.keyspaces.last() else { return Ok(None) };
        if self.group_revision.is_none() {
            self.group_revision = Some(self.engine.group_revision(self.current_plan(), mapping).await?);
        }
        Ok(self.group_revision)
    }

    /// The next page of items, which may be empty. `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<Item>>> {
        let (Some(group_revision), Some((mapping, keyspace))) =
            (self.group_revision().await?, self.keyspaces.last().cloned())
        else {
            return Ok(None);
        };
        let mut rest = Some(self.range);
        let all_issues = ledger::next_page::<KeyIssues>(&*self.engine.ports().ledger, &keyspace, &mut rest)
            .await?
            .unwrap_or_default();
        self.allowance = self.allowance.saturating_sub(all_issues.len());
        let items = all_issues.iter().flat_map(|(hash, issues)| Item::all_of(self.plan, &mapping, *hash, issues));
        let items = items.map(|item| item.listed_at(group_revision)).collect();
        match rest {
            Some(rest) => self.range = rest,
            None => {
                self.keyspaces.pop();
                self.range = self.whole;
                self.group_revision = self
                    .group_revision
                    .filter(|_| self.keyspaces.last().is_some_and(|(next, _)| next.key == mapping.key));
            }
        }
        Ok(Some(items))
    }

    /// Groups the items by cause. The groups are in the order of their connections and in the run order of their
    /// mappings, and within a mapping the largest comes first.
    pub(crate) async fn groups(&mut self, examples: usize) -> Result<Vec<ItemGroup>> {
        let mut groups: BTreeMap<String, ItemGroup> = BTreeMap::new();
        let mut decisions: (Option<String>, Vec<Decision>) = Default::default();
        while let Some(items) = self.next().await? {
            let partition = self.current_plan().partition();
            if decisions.0.as_ref() != Some(&partition) {
                decisions = (Some(partition.clone()), self.engine.decisions(&partition).await?);
            }
            for item in items {
                let decided = item.decided(&decisions.1);
                let group = groups.entry(item.group.clone()).or_insert_with(|| ItemGroup {
                    id: item.group.clone(),
                    cause_id: split_id(&item.group).0.to_owned(),
                    kind: item.kind,
                    mapping: item.mapping.clone(),
                    connection: item.connection.clone(),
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
        groups.sort_by_cached_key(|group| {
            let turn = self.plan.mappings.iter().position(|mapping| mapping.key == group.mapping);
            (group.connection.clone(), turn, std::cmp::Reverse(group.count))
        });
        Ok(groups)
    }
}

fn keyspaces_of(plan: &Plan, only: Option<&str>) -> Vec<(Arc<Mapping>, String)> {
    let mappings = plan.mappings.iter().filter(|it| plan.owns(&it.connector) && only.is_none_or(|only| it.key == only));
    let keyspaces = mappings.flat_map(|mapping| {
        let keyspaces = Keyspaces::of(plan, mapping);
        keyspaces.items(mapping).into_iter().map(|keyspace| (mapping.clone(), keyspace.to_owned())).collect::<Vec<_>>()
    });
    keyspaces.rev().collect()
}
