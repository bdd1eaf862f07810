//! Listing and deciding open items.

use std::collections::BTreeSet;

use super::Engine;
use crate::fault::{Fault, Result};
use crate::items::{Decision, ItemCursor, ItemGroup, ItemKind, Take};
use crate::message::RunId;
use crate::plan::Plan;
use crate::run::{Options, Trigger};

impl Engine {
    pub fn items<'a>(&'a self, plan: &'a Plan, mapping: Option<&str>) -> ItemCursor<'a> {
        ItemCursor::new(&*self.ports.ledger, plan, mapping)
    }

    /// The open items by cause, each group with up to `examples` of them.
    pub async fn item_groups(&self, plan: &Plan, mapping: Option<&str>, examples: usize) -> Result<Vec<ItemGroup>> {
        let store = self.store(&plan.key);
        let mut groups = self.items(plan, mapping).groups(examples.max(1)).await?;
        let (states, decisions) = (store.mappings().all("").await?, store.decisions().all("").await?);
        for group in &mut groups {
            group.decided =
                decisions.iter().find(|decision| decision.name == group.id).map(|decision| decision.value.take);
            let state = states.iter().find(|state| state.name == group.mapping);
            let is_held = group.kind == ItemKind::HeldDeletes && group.examples.iter().all(|item| item.deletes);
            if let Some(reason) = state.and_then(|state| state.value.held_because.as_ref()).filter(|_| is_held) {
                group.cause = format!("{}; the deletes are held because {reason}", group.cause);
            }
        }
        Ok(groups)
    }

    /// Decides items or whole groups, and asks for the runs that apply the decisions.
    pub async fn resolve(&self, plan: &Plan, ids: &[String], take: Take) -> Result<Vec<RunId>> {
        let at = self.now();
        let mut unknown: BTreeSet<&str> = ids.iter().map(String::as_str).collect();
        let mut decisions = Vec::new();
        let mut cursor = self.items(plan, None);
        while !unknown.is_empty()
            && let Some(items) = cursor.next().await?
        {
            for item in items {
                for id in [&item.id, &item.group].into_iter().filter(|id| unknown.remove(id.as_str())) {
                    if item.kind == ItemKind::Rejected && take == Take::Source {
                        let fault = Fault::usage(format!(
                            "item {id} is a rejected row, which can't be taken as it is ({})",
                            item.cause
                        ));
                        return Err(
                            fault.remedy("Correct the row or the mapping, or dismiss the item with `--take local`.")
                        );
                    }
                    let needs_read = item.deletes && take == Take::Source;
                    // The clock of the worker that noted the problem may be ahead of this one.
                    decisions.push(Decision {
                        item: id.clone(),
                        mapping: item.mapping.clone(),
                        take,
                        at: at.max(item.since),
                        needs_read,
                    });
                }
            }
        }
        if let Some(id) = unknown.first() {
            return Err(Fault::usage(format!("there is no open item {id}")).remedy("`inlet items` lists them."));
        }
        for decision in &decisions {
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
