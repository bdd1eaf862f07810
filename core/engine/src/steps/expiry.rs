//! Removes the keyspaces of mappings that are gone or have another key, once no undo can need them.

use std::collections::BTreeMap;

use inlet_plan::Plan;
use inlet_value::Result;

use super::claim::Claimed;
use super::retention::RETENTION;
use crate::Engine;
use crate::storage::ledger::{self, Keyspaces};
use crate::storage::{KeyspaceRegistry, RegisteredKeyspaces};

const NAME: &str = "all";

impl Engine {
    /// What a step has no time for is left to the next run.
    pub(crate) async fn expire_keyspaces(&self, claimed: &Claimed<'_>, plan: &Plan) -> Result<()> {
        let (store, now) = (self.store(claimed.partition), self.now());
        let mut expired = BTreeMap::new();
        let note = |registry: &mut KeyspaceRegistry| {
            registry.note_use(plan, now);
            expired.clone_from(&registry.entries);
        };
        store.registry().edit(NAME, note).await?;
        expired.retain(|_, registered| registered.unused_since.is_some_and(|since| since + RETENTION < now));
        for (name, RegisteredKeyspaces { mapping: key, mut keyspaces, .. }) in expired {
            // This run may follow an older version than the one that has brought the mapping back.
            let (_, newest) = self.newest_plan(claimed.partition).await?;
            let (mapping, state) = (newest.continuing(&key), store.mappings().get(&key).await?.unwrap_or_default());
            if let Some(mapping) = mapping {
                let (present, formers) = (Keyspaces::of(&newest, mapping), mapping.formers_from(state.carried_through));
                let mut formers = formers.map(|(generation, _)| Keyspaces::of_former(&newest, mapping, generation));
                if present.links == name || formers.any(|former| former.links == name) {
                    continue;
                }
                keyspaces.retain(|keyspace| !present.all().contains(&keyspace.as_str()));
            }
            // A watermark must not outlast the links that it vouches for.
            if mapping.is_none_or(|mapping| !state.is_current_for(mapping)) {
                store.mappings().delete(std::slice::from_ref(&key)).await?;
            }
            if mapping.is_none() {
                let decisions = store.decisions().all("").await?.into_iter();
                let void = decisions.filter(|decision| decision.value.mapping == key).map(|decision| decision.name);
                store.decisions().delete(&void.collect::<Vec<_>>()).await?;
            }
            if !self.clear_keyspaces(claimed, keyspaces).await? {
                break;
            }
            store.registry().edit(NAME, |registry| drop(registry.entries.remove(&name))).await?;
        }
        Ok(())
    }

    /// Returns whether it finished before the step's time was up.
    pub(crate) async fn clear_keyspaces(&self, claimed: &Claimed<'_>, keyspaces: Vec<String>) -> Result<bool> {
        for keyspace in keyspaces {
            if !ledger::clear(&*self.ports.ledger, &keyspace, || claimed.is_out_of_time()).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
