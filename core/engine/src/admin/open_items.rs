//! Listing and deciding open items.

use std::collections::{BTreeMap, BTreeSet};

use inlet_plan::{Mapping, Plan, partition};
use inlet_ports::RunId;
use inlet_value::{Fault, KeyRange, Result};

use crate::Engine;
use crate::admin::item_cursor::ItemCursor;
use crate::admin::items::{Item, ItemGroup, ItemKind, parse_place};
use crate::run::item_id::{self, GroupRevision};
use crate::run::{Decision, RunOptions, Take, Trigger, split_id};
use crate::storage::ledger::{self, KeyIssues, Keyspaces, OpenItem};

impl Engine {
    pub fn items<'a>(&'a self, plan: &'a Plan, mapping: Option<&str>) -> ItemCursor<'a> {
        ItemCursor::new(self, plan, mapping)
    }

    /// Goes through the items that these ids may name.
    fn search_items<'a>(&'a self, plan: &'a Plan, ids: &[String]) -> ItemSearch<'a> {
        let ranges = ids.iter().map(|id| item_id::range_of(id)).collect::<Option<Vec<_>>>();
        let ranges = ranges.unwrap_or_else(|| vec![KeyRange::ALL]);
        ItemSearch(ranges.into_iter().map(|range| self.items(plan, None).within(range)).collect())
    }

    /// Any open item that one of the ids names, at whatever revision.
    pub async fn item_named_by(&self, plan: &Plan, ids: &[String]) -> Result<Option<Item>> {
        let mut search = self.search_items(plan, ids);
        while let Some(items) = search.next().await? {
            if let Some(item) = items.into_iter().find(|item| ids.iter().any(|id| item.is_named_by(id))) {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    /// The revision of the mapping's groups, for a listing that begins now.
    pub(crate) async fn group_revision(&self, plan: &Plan, mapping: &Mapping) -> Result<GroupRevision> {
        let store = self.store(&plan.partition());
        if let Some(group_revision) =
            store.mappings().get(&mapping.origin).await?.and_then(|state| state.group_revision)
        {
            return Ok(group_revision);
        }
        // Format 1 stored no revision.
        let last_run = store.importers().get(&mapping.importer).await?.and_then(|state| state.last_run);
        let unfinished = store.unfinished_requests().await?;
        let unfinished = unfinished.iter().filter(|request| request.importer == mapping.importer);
        let last = last_run.as_ref().map(GroupRevision::at).unwrap_or_default();
        Ok(unfinished.map(|request| GroupRevision::before(&request.id)).fold(last, GroupRevision::min))
    }

    /// The open items by cause, each group with up to `examples` of them.
    pub async fn item_groups(&self, plan: &Plan, mapping: Option<&str>, examples: usize) -> Result<Vec<ItemGroup>> {
        self.groups_of(plan, &mut self.items(plan, mapping), examples).await
    }

    /// As [`Self::item_groups`], for the items that `cursor` goes through.
    pub async fn groups_of(&self, plan: &Plan, cursor: &mut ItemCursor<'_>, examples: usize) -> Result<Vec<ItemGroup>> {
        let mut groups = cursor.groups(examples.max(1)).await?;
        let is_held = |group: &&mut ItemGroup| {
            group.kind == ItemKind::HeldDeletes && group.examples.iter().all(|item| item.deletes)
        };
        for group in groups.iter_mut().filter(is_held) {
            let states = self.store(&partition(&plan.key, group.connection.as_deref())).mappings();
            let state = states.get(&plan.mapping_named(&group.mapping)?.origin).await?;
            let reason = state.and_then(|state| match group.cause == OpenItem::MARKED {
                true => state.marked_held_because,
                false => state.held_because,
            });
            if let Some(reason) = reason {
                group.cause = format!("{}; the deletes are held because {reason}", group.cause);
            }
        }
        Ok(groups)
    }

    /// The decisions that no run has applied yet.
    pub async fn decisions(&self, partition: &str) -> Result<Vec<Decision>> {
        Ok(self.store(partition).decisions().all("").await?.into_iter().map(|stored| stored.value).collect())
    }

    /// As [`Self::decisions`], for all connections that these items belong to.
    pub async fn decisions_about(&self, package: &str, items: &[Item]) -> Result<Vec<Decision>> {
        let mut decisions = Vec::new();
        for connection in BTreeSet::from_iter(items.iter().map(|item| item.connection.as_deref())) {
            decisions.extend(self.decisions(&partition(package, connection)).await?);
        }
        Ok(decisions)
    }

    /// Decides items or groups as they were listed, and asks for the runs that apply the decisions. If one of the ids
    /// covers nothing any more, none is decided.
    pub async fn resolve(&self, plan: &Plan, ids: &[String], take: Take) -> Result<Vec<RunId>> {
        let mut unknown: BTreeSet<&str> = ids.iter().map(String::as_str).collect();
        let mut by_stem: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        unknown.iter().for_each(|id| by_stem.entry(split_id(id).0).or_default().push(id));
        let (mut decisions, mut outdated) = (Vec::new(), BTreeSet::new());
        let mut search = self.search_items(plan, ids);
        while !unknown.is_empty()
            && let Some(items) = search.next().await?
        {
            for item in items {
                for &id in [&item.id, &item.group].into_iter().filter_map(|own| by_stem.get(split_id(own).0)).flatten()
                {
                    if !item.is_covered_by(id) {
                        outdated.insert(id);
                    } else if unknown.remove(id) {
                        decisions.push((item.connection.clone(), self.decision(id, &item, take)?));
                    }
                }
            }
        }
        match unknown.first() {
            Some(id) if outdated.contains(id) => return Err(not_as_shown(id)),
            Some(id) => {
                return Err(Fault::usage(format!("there is no open item {id}")).remedy("`inlet items` lists them."));
            }
            None => {}
        }
        self.apply(plan, &decisions).await
    }

    /// As [`Self::resolve`], without a search through connections or for a group's items. Each id comes with
    /// [`Item::place`], which for a group is that of any of its items.
    pub async fn resolve_at(&self, plan: &Plan, placed_ids: &[(String, String)], take: Take) -> Result<Vec<RunId>> {
        let mut decisions = Vec::new();
        for (id, place) in placed_ids {
            let ((mapping, connection), hash) = parse_place(place)?;
            let bound = match connection.filter(|_| plan.connection.is_none()) {
                Some(key) => Some(self.plan_for(plan, key).await?),
                None => None,
            };
            let plan = bound.as_deref().unwrap_or(plan);
            let mapping = plan.mapping_named(mapping)?;
            let mut items = Vec::new();
            for keyspace in Keyspaces::of(plan, mapping).items(mapping) {
                let all_issues = ledger::get::<KeyIssues>(&*self.ports.ledger, keyspace, &[hash]).await?;
                items.extend(all_issues.iter().flatten().flat_map(|issues| Item::all_of(plan, mapping, hash, issues)));
            }
            items.retain(|item| item.is_named_by(id));
            if items.is_empty() {
                return Err(Fault::usage(format!("item {id} isn't open any more")).remedy("List the open items again."));
            }
            let item = items.iter().find(|item| item.is_covered_by(id)).ok_or_else(|| not_as_shown(id))?;
            decisions.push((item.connection.clone(), self.decision(id, item, take)?));
        }
        self.apply(plan, &decisions).await
    }

    /// `id` is the item's or its group's.
    fn decision(&self, id: &str, item: &Item, take: Take) -> Result<Decision> {
        if item.kind == ItemKind::Rejected && take == Take::Source {
            let fault =
                Fault::usage(format!("item {id} is a rejected row, which can't be taken as it is ({})", item.cause));
            return Err(fault.remedy("Correct the row or the mapping, or dismiss the item with `--take local`."));
        }
        Ok(Decision {
            item: id.to_owned(),
            mapping: item.mapping.clone(),
            take,
            at: self.now(),
            needs_read: item.deletes && take == Take::Source,
        })
    }

    /// Each decision comes with its item's connection.
    async fn apply(&self, plan: &Plan, decisions: &[(Option<String>, Decision)]) -> Result<Vec<RunId>> {
        let mut importers = BTreeSet::new();
        for (connection, decision) in decisions {
            let partition = partition(&plan.key, connection.as_deref());
            self.store(&partition).decisions().replace(&decision.item, |_| Some(decision.clone())).await?;
            importers.insert((partition, &plan.mapping_named(&decision.mapping)?.importer));
        }
        let mut runs = Vec::new();
        for (partition, importer) in importers {
            let options = RunOptions { items_only: true, ..RunOptions::default() };
            runs.push(self.request(&partition, importer, options, Trigger::Manual).await?);
        }
        Ok(runs)
    }
}

struct ItemSearch<'a>(Vec<ItemCursor<'a>>);

impl ItemSearch<'_> {
    async fn next(&mut self) -> Result<Option<Vec<Item>>> {
        while let Some(cursor) = self.0.last_mut() {
            match cursor.next().await? {
                None => drop(self.0.pop()),
                items => return Ok(items),
            }
        }
        Ok(None)
    }
}

fn not_as_shown(id: &str) -> Fault {
    match split_id(id) {
        (_, None) => Fault::usage(format!("{id} has no revision, so it doesn't say what you have seen"))
            .remedy("List the open items again, and give the whole id."),
        (stem, _) if stem.starts_with('g') => Fault::usage(format!(
            "the items of {id} have changed since they were listed, or come from a run that hadn't finished"
        ))
        .remedy("Nothing was decided. List the open items again, once a run has finished."),
        _ => Fault::usage(format!("item {id} has changed since it was listed"))
            .remedy("Nothing was decided. List the open items again."),
    }
}
