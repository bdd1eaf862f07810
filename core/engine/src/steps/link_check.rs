//! Checks, before a run writes, whether a mapping's state and its target belong together.

use inlet_plan::{Mapping, Plan};
use inlet_ports::{IdSource, Ledger, Target};
use inlet_value::{Fault, Result, RowKey};

use super::link_sample::sample_links;
use super::restore_check::find_restore;
use crate::Engine;
use crate::read::mapping::Identity;
use crate::run::{MappingState, Mismatch, Preflight, Run};
use crate::storage::ledger::{self, Keyspaces};
use crate::write::tenant;

/// How many records are examined in search of one that an import has created.
const RECORDS: usize = 100;
/// If a mapping has fewer records than this, they may all be deleted by hand without casting doubt on the target.
const EMPTIED: i64 = 3;

pub(crate) struct LinkCheck<'a> {
    pub engine: &'a Engine,
    pub plan: &'a Plan,
    pub run: &'a Run,
    pub ledger: &'a dyn Ledger,
    pub target: &'a dyn Target,
}

impl LinkCheck<'_> {
    /// Fails if state and target don't belong together. A lesser mismatch is noted in `preflight`, and its notice is
    /// returned.
    pub async fn check(
        &self,
        mapping: &Mapping,
        before: &MappingState,
        preflight: &mut Preflight,
    ) -> Result<Option<String>> {
        let (plan, options) = (self.plan, self.run.options());
        let is_empty = preflight.empty.contains(&mapping.entity.key);
        let (mut mismatch, mut notice) = (before.mismatch, None);
        if self.run.relink_of(plan, mapping).is_some() {
            let was_imported = !is_empty || before.present() > 0;
            if was_imported && !self.has_links(&Keyspaces::of(plan, mapping)).await? {
                mismatch = Some(Mismatch::LinksLost);
            }
        } else if !options.restore_deleted {
            let sample = sample_links(plan, mapping, self.ledger, self.target).await?;
            // In another database or a backup, this very run may be given the id of a record that is gone.
            // The sample can't show that for the links which are still in a halted run's journal.
            let may_have_gap = sample.has_gap || before.halted_growth.is_some();
            let may_reissue = may_have_gap && preflight.ids(&mapping.entity.key) == IdSource::Assigned;
            preflight.unverified_ids.extend((sample.is_misled || may_reissue).then(|| mapping.key.clone()));
            if !options.force {
                if mismatch == Some(Mismatch::LinksLost) {
                    return Err(stop(Mismatch::LinksLost.describe(&mapping.key)));
                }
                sample.check(mapping)?;
                if sample.has_no_links {
                    self.check_is_new(mapping, before, preflight).await?;
                }
            }
            if mismatch.is_none() {
                mismatch = find_restore(plan, mapping, (self.ledger, self.target), &before.recent_writes).await?;
            }
            // Once the mapping's count of records is zero, their loss has been reported already.
            let emptied = sample.notice(mapping).filter(|_| before.present() > 0 || mismatch.is_some());
            mismatch = mismatch.or((emptied.is_some() && before.present() >= EMPTIED).then_some(Mismatch::RecordsGone));
            notice = emptied.or(mismatch.map(|mismatch| mismatch.describe(&mapping.key) + "."));
        }
        preflight.mismatches.extend(mismatch.map(|mismatch| (mapping.key.clone(), mismatch)));

        Ok(notice)
    }

    /// Stores the mismatch and the generation now, since they must be known even if this run never ends, and to other
    /// runs before it does. Call this only after all mappings have passed the check, since a run that stops may have
    /// had the wrong target.
    pub async fn note(&self, mapping: &Mapping, before: &MappingState, preflight: &Preflight) -> Result<()> {
        let (plan, mismatch) = (self.plan, preflight.mismatches.get(&mapping.key).copied());
        let generation = plan.generation(mapping);
        let is_news =
            *before == MappingState::default() || (mismatch, generation) != (before.mismatch, before.generation);
        if is_news && !self.run.options().dry_run {
            let note = |state: &mut MappingState| (state.mismatch, state.generation) = (mismatch, generation);
            self.engine.store(&plan.partition()).mappings().edit(&mapping.origin, note).await?;
        }
        Ok(())
    }

    /// Checks the target before an undo, whose journal describes the target that the undone run wrote to.
    pub async fn check_undo(&self) -> Result<()> {
        for noted in &self.run.mappings {
            let Some(mapping) = self.plan.continuing(noted.origin()) else { continue };
            let Some(owner) = self.plan.ancestry(mapping).last() else { continue };
            let sample = sample_links(self.plan, owner, self.ledger, self.target).await?;
            sample.check(owner)?;
            if noted.before.fingerprint.is_some()
                && !noted.before.is_current_for(mapping)
                && sample.notice(owner).is_some()
            {
                let cause =
                    format!("the package has changed, and its target has none of the records of `{}`", owner.key);
                return Err(Fault::permanent(cause).remedy("Nothing was written. Check `target`."));
            }
        }
        Ok(())
    }

    /// Checks that a mapping without links is really new. If it had lost its links, the run would bring back what was
    /// deleted here.
    async fn check_is_new(&self, mapping: &Mapping, before: &MappingState, preflight: &Preflight) -> Result<()> {
        let (plan, key, entity) = (self.plan, &mapping.key, mapping.entity.name());
        for (generation, _) in mapping.formers_from(before.carried_through) {
            if self.has_links(&Keyspaces::of_former(plan, mapping, generation)).await? {
                return Ok(());
            }
        }
        let is_empty = preflight.empty.contains(&mapping.entity.key);
        let has_imported = before.records.max(before.present()) > 0 && (!is_empty || before.is_current_for(mapping));
        let has_lost_items = before.is_current_for(mapping)
            && !before.open.is_empty()
            && ledger::is_empty(self.ledger, &Keyspaces::of(plan, mapping).record_items).await?;
        if has_imported || has_lost_items {
            return Err(stop(format!(
                "mapping `{key}` has no links to the records that it has imported: the ledger is lost, or its entity is \
                 another. Put that right if you can. Otherwise `inlet relink {key}` finds the records again by `match`"
            )));
        }
        let may_tell = !is_empty && preflight.ids(&mapping.entity.key) == IdSource::Given;
        // Look at the records before the state, since a concurrent run notes its mapping in the state before it writes.
        if may_tell && self.has_imported_records(mapping).await? && !self.knows_entity(mapping).await? {
            return Err(stop(format!(
                "{entity} has records that an import has created, and the state knows nothing of them. If the package's \
                 `key` has changed or the state is lost, put that right if you can. Otherwise `inlet relink {key}` \
                 finds the records again by `match`"
            )));
        }
        Ok(())
    }

    async fn has_links(&self, keyspaces: &Keyspaces) -> Result<bool> {
        Ok(!ledger::is_empty(self.ledger, &keyspaces.links).await?)
    }

    /// Whether some record was created by an import, which an id derived from a key shows. In an application's table,
    /// the id has to be derived from this mapping's key.
    async fn has_imported_records(&self, mapping: &Mapping) -> Result<bool> {
        let (identity, fields) = (Identity::of(mapping), mapping.match_fields());
        let Some(filter) = tenant::filter(self.plan, self.target, &mapping.entity, self.run.started_at).await? else {
            return Ok(false);
        };
        let records = tenant::page(self.target, &mapping.entity, &filter, None, RECORDS).await?.records;
        Ok(records.iter().any(|record| {
            let key = RowKey::of(fields.iter().map(|field| &record.values[*field]));
            record.id.derived_from() == Some(identity.hash(&key))
                || mapping.entity.table.is_none() && record.id.derived_from().is_some()
        }))
    }

    /// Whether any mapping that writes the entity has run, or has links.
    async fn knows_entity(&self, mapping: &Mapping) -> Result<bool> {
        let writes_it = |other: &Mapping| other.destinations().any(|it| it.entity.key == mapping.entity.key);
        for other in self.plan.mappings.iter().filter(|other| other.composite.is_none() && writes_it(other)) {
            let state = self.engine.store(&self.plan.partition()).mappings().get(&other.origin).await?;
            if state.is_some() || self.has_links(&Keyspaces::of(self.plan, other)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn stop(cause: String) -> Fault {
    Fault::permanent(cause).remedy("Nothing was written. With `--dry-run`, `relink` says what it would do.")
}
