//! Listing and deciding open items.

use std::collections::BTreeSet;

use super::Engine;
use crate::fault::{Fault, Result};
use crate::items::{Decision, Item, ItemCursor, ItemGroup, ItemKind, Take, parse_place};
use crate::ledger::{self, Books, Problem, Trouble};
use crate::message::RunId;
use crate::plan::Plan;
use crate::run::{Options, Trigger};

impl Engine {
    pub fn items<'a>(&'a self, plan: &'a Plan, mapping: Option<&str>) -> ItemCursor<'a> {
        ItemCursor::new(&*self.ports.ledger, plan, mapping)
    }

    /// The open items by cause, each group with up to `examples` of them.
    pub async fn item_groups(&self, plan: &Plan, mapping: Option<&str>, examples: usize) -> Result<Vec<ItemGroup>> {
        self.groups_of(plan, &mut self.items(plan, mapping), examples).await
    }

    /// As [`Self::item_groups`], for the items that `cursor` goes through.
    pub async fn groups_of(&self, plan: &Plan, cursor: &mut ItemCursor<'_>, examples: usize) -> Result<Vec<ItemGroup>> {
        let store = self.store(&plan.key);
        let mut groups = cursor.groups(examples.max(1)).await?;
        let (states, decisions) = (store.mappings().all("").await?, store.decisions().all("").await?);
        for group in &mut groups {
            group.decided =
                decisions.iter().find(|decision| decision.name == group.id).map(|decision| decision.value.take);
            let state = states.iter().find(|state| state.name == group.mapping);
            let is_held = group.kind == ItemKind::HeldDeletes && group.examples.iter().all(|item| item.deletes);
            let reason = state.and_then(|state| match group.cause == Problem::MARKED {
                true => state.value.marked_held_because.as_ref(),
                false => state.value.held_because.as_ref(),
            });
            if let Some(reason) = reason.filter(|_| is_held) {
                group.cause = format!("{}; the deletes are held because {reason}", group.cause);
            }
        }
        Ok(groups)
    }

    /// The decisions that no run has applied yet.
    pub async fn decisions(&self, package: &str) -> Result<Vec<Decision>> {
        Ok(self.store(package).decisions().all("").await?.into_iter().map(|stored| stored.value).collect())
    }

    /// Decides items or whole groups, and asks for the runs that apply the decisions.
    pub async fn resolve(&self, plan: &Plan, ids: &[String], take: Take) -> Result<Vec<RunId>> {
        let mut unknown: BTreeSet<&str> = ids.iter().map(String::as_str).collect();
        let mut decisions = Vec::new();
        let mut cursor = self.items(plan, None);
        while !unknown.is_empty()
            && let Some(items) = cursor.next().await?
        {
            for item in items {
                for id in [&item.id, &item.group].into_iter().filter(|id| unknown.remove(id.as_str())) {
                    decisions.push(self.decision(id, &item, take)?);
                }
            }
        }
        if let Some(id) = unknown.first() {
            return Err(Fault::usage(format!("there is no open item {id}")).remedy("`inlet items` lists them."));
        }
        self.apply(plan, &decisions).await
    }

    /// As [`Self::resolve`], in a time that doesn't grow with the number of open items. Each id comes with
    /// [`Item::place`], which for a group is that of any of its items.
    pub async fn resolve_at(&self, plan: &Plan, placed_ids: &[(String, String)], take: Take) -> Result<Vec<RunId>> {
        let mut decisions = Vec::new();
        for (id, place) in placed_ids {
            let (mapping, hash) = parse_place(place)?;
            let mapping = plan.mapping_named(mapping)?;
            let mut items = Vec::new();
            for book in Books::of(plan, mapping).items(mapping) {
                let troubles = ledger::get::<Trouble>(&*self.ports.ledger, book, &[hash]).await?;
                items.extend(troubles.iter().flatten().flat_map(|trouble| Item::all_of(&mapping.key, hash, trouble)));
            }
            let item = items.iter().find(|item| item.id == *id || item.group == *id).ok_or_else(|| {
                Fault::usage(format!("item {id} isn't open any more")).remedy("List the open items again.")
            })?;
            decisions.push(self.decision(id, item, take)?);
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
            // The clock of the worker that noted the problem may be ahead of this one.
            at: self.now().max(item.since),
            needs_read: item.deletes && take == Take::Source,
        })
    }

    async fn apply(&self, plan: &Plan, decisions: &[Decision]) -> Result<Vec<RunId>> {
        for decision in decisions {
            self.store(&plan.key).decisions().replace(&decision.item, |_| Some(decision.clone())).await?;
        }
        let importers = decisions
            .iter()
            .map(|decision| Ok(&plan.mapping_named(&decision.mapping)?.importer))
            .collect::<Result<BTreeSet<_>>>()?;
        let mut runs = Vec::new();
        for importer in importers {
            runs.push(
                self.request(&plan.key, importer, Options { items_only: true, ..Options::default() }, Trigger::Manual)
                    .await?,
            );
        }
        Ok(runs)
    }
}
