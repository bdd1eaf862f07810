//! The plan step: looks at the whole run before anything is written.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use inlet_plan::{Entity, Mapping, Plan};
use inlet_ports::Probe;
use inlet_ports::Span;
use inlet_value::{Fault, FaultKind, Instant, KeyRange, Result};

use super::claim::{Claimed, Worked};
use super::link_check::LinkCheck;
use super::respell::{is_respelling_due, respell};
use crate::Engine;
use crate::run::{Preflight, ReadFindings, Run, TargetSchema};
use crate::storage::ledger::Keyspaces;
use crate::write::{EntityLayout, refusing_columns};

/// How long saving a version waits for the target's schema.
const SCHEMA_TIMEOUT: Duration = Duration::from_secs(3);

impl Engine {
    pub(crate) async fn preflight(&self, claimed: &mut Claimed<'_>) -> Result<Worked> {
        let (partition, run) = (claimed.partition, claimed.run);
        let plan = self.plan(partition, run.version).await?;
        let (mut preflight, mut notices) = (Preflight::default(), Vec::new());
        if run.options().undoes.is_none() {
            (preflight, notices) = self.inspect(&plan, run).await?;
        } else {
            let (ledger, target) = self.ledger_and_target(&plan, run)?;
            if !run.options().force {
                LinkCheck { engine: self, plan: &plan, run, ledger: &*ledger, target: &*target }.check_undo().await?;
            }
            let mappings: Vec<_> =
                run.mappings.iter().filter_map(|noted| Some(&**plan.continuing(noted.origin())?)).collect();
            for (key, entity) in used_entities(&plan, &mappings).into_iter().filter(|(_, it)| !it.on_update.is_empty())
            {
                preflight.rules.insert(key.clone(), target.probe(entity).await?.rules);
            }
        }
        if !run.options().dry_run {
            self.supersede_halted_runs(partition, run).await?;
        }
        self.plan_audits(&plan, run, &mut preflight).await?;
        let note = |stored: &mut Run| {
            (stored.preflight, stored.notices) = (Arc::new(preflight.clone()), notices.clone());
            stored.phase == run.phase
        };
        self.store(partition).runs().update(run.id().as_str(), note).await?;
        claimed.hand_over(Worked::Done).await
    }

    /// Decides which mappings need an audit. This must follow the settling of halted runs, whose open batches may hold
    /// a mapping's only links.
    async fn plan_audits(&self, plan: &Plan, run: &Run, preflight: &mut Preflight) -> Result<()> {
        for noted in run.mappings.iter().filter(|_| run.options().undoes.is_none()) {
            let mapping = plan.mapping_named(&noted.key)?;
            let awaits_returns =
                preflight.awaits_returns(plan, mapping) || preflight.may_reclaim_sets(mapping, &noted.before);
            let Some(findings) = preflight.findings.get_mut(&noted.key) else { continue };
            // Only a run that gets to its end counts the records, so a count of none proves nothing.
            if awaits_returns || findings.may_cost_records(mapping, &noted.before) {
                let keyspaces = Keyspaces::of(plan, mapping);
                let keyspace = if mapping.composite.is_some() { keyspaces.child_sets } else { keyspaces.links };
                findings.needs_audit = noted.before.carry(mapping).is_some()
                    || !self.ports.ledger.scan(&keyspace, KeyRange::ALL, 1).await?.is_empty();
            }
        }
        Ok(())
    }

    async fn inspect(&self, plan: &Plan, run: &Run) -> Result<(Preflight, Vec<String>)> {
        let (ledger, target) = self.ledger_and_target(plan, run)?;
        let (mut preflight, mut notices) = (Preflight::default(), Vec::new());
        let mappings =
            run.mappings.iter().map(|mapping| Ok(&**plan.mapping_named(&mapping.key)?)).collect::<Result<Vec<_>>>()?;
        for read in &run.reads {
            let is_doubtful = read.doubt().is_some() || !read.progress.unread_tombstones.is_empty();
            preflight.doubtful.extend(is_doubtful.then(|| read.stream.clone()));
            let streams = mappings.iter().flat_map(|mapping| {
                [&mapping.stream].into_iter().chain(mapping.deletes.tombstone.iter().map(|tombstone| &tombstone.stream))
            });
            notices.extend(
                streams.filter(|stream| stream.key == read.stream).take(1).flat_map(|stream| read.notices(stream)),
            );
        }
        for (mapping, noted) in mappings.iter().zip(&run.mappings) {
            let Some(findings) = ReadFindings::of(mapping, &noted.before, &run.reads) else { continue };
            notices.extend(notice_rereads(mapping, run, &findings));
            if findings.span == Some(Span::Unknown) && findings.is_full && mapping.deletes.missing {
                notices.push(format!(
                    "{}: nothing is deleted for being absent, because the clock decides which rows `{}` lists. Give it a \
                     fixed start date or, if no row ever drops out, add `overrule: [clock]` to its action.",
                    mapping.key, mapping.stream.key
                ));
            }
            preflight.findings.insert(mapping.key.clone(), findings);
        }

        let entities = used_entities(plan, &mappings);
        let mut probes = BTreeMap::new();
        for (key, entity) in &entities {
            probes.insert(key.as_str(), target.probe(entity).await?);
        }
        if !run.options().force {
            self.check_schemas(plan, run, &probes).await?;
        }
        for (key, entity) in entities {
            notices.extend(notice_kept_table(entity));
            target.prepare(entity).await?;
            if probes[key.as_str()].columns.contains(&None) {
                probes.insert(key, target.probe(entity).await?);
            }
            preflight.note_table(key, &probes[key.as_str()]);
        }
        let check = LinkCheck { engine: self, plan, run, ledger: &*ledger, target: &*target };
        for (&mapping, noted) in mappings.iter().zip(&run.mappings) {
            if let Some(read) =
                preflight.findings.get(&mapping.key).filter(|it| mapping.group.is_some() && !it.is_complete)
            {
                let new = if read.is_limited { "may be short" } else { "wait" };
                notices
                    .push(format!("{}: without all the rows, existing totals stay, and new ones {new}.", mapping.key));
            }
            preflight.columns.insert(mapping.key.clone(), columns(plan, mapping, &probes, run.started_at)?);
            if mapping.composite.is_none() {
                notices.extend(refusing_columns(plan, mapping, &preflight));
                notices.extend(check.check(mapping, &noted.before, &mut preflight).await?);
            }
        }
        for (mapping, noted) in mappings.iter().zip(&run.mappings).filter(|(mapping, _)| mapping.composite.is_none()) {
            check.note(mapping, &noted.before, &preflight).await?;
            if !run.options().dry_run && is_respelling_due(mapping, &noted.before, &preflight) {
                respell(plan, mapping, &*ledger, &*target).await?;
            }
        }
        Ok((preflight, notices))
    }

    /// The schema that a mapping's last run found takes precedence over the one noted when the mapping was saved, so a
    /// forced run accepts a change for good.
    async fn check_schemas(&self, plan: &Plan, run: &Run, probes: &BTreeMap<&str, Probe>) -> Result<()> {
        let mut version = None;
        for noted in &run.mappings {
            let mapping = plan.mapping_named(&noted.key)?;
            if !mapping.stop_on_schema_change {
                continue;
            }
            let found = noted.before.schema.as_ref().filter(|schema| schema.fingerprint == mapping.fingerprint);
            if found.is_none() && version.is_none() {
                version = Some(self.version(&plan.key, run.version).await?);
            }
            let saved = version.as_ref().and_then(|version| version.schemas.get(&mapping.origin));
            check_schema(plan, mapping, found.or(saved), probes, run)?;
        }
        Ok(())
    }

    /// The schemas for a new version, by mapping. An unchanged mapping keeps the one it has in `earlier`. A mapping
    /// whose tables can't be probed just now gets none, and its first run reports the error or notes the schema.
    pub(crate) async fn schemas_to_save(
        &self,
        plan: &Plan,
        mut earlier: BTreeMap<String, TargetSchema>,
    ) -> Result<BTreeMap<String, TargetSchema>> {
        let target = self.ports.targets.open(plan)?;
        // A package that names no target has its schemas saved on every host, without columns where there are none.
        if plan.target.is_some() && !target.capabilities().has_schema {
            return Ok(BTreeMap::new());
        }
        let (mut schemas, mut unnoted, mut entities) = (BTreeMap::new(), Vec::new(), BTreeMap::new());
        for mapping in &plan.mappings {
            if let Some(schema) = earlier.remove(&mapping.origin).filter(|it| it.fingerprint == mapping.fingerprint) {
                schemas.insert(mapping.origin.clone(), schema);
            } else if mapping.stop_on_schema_change {
                unnoted.push(mapping);
                for owner in written_entities(plan, mapping) {
                    entities.insert(owner.entity.key.as_str(), &owner.entity);
                }
            }
        }

        let mut probes = BTreeMap::new();
        let probe_all = async {
            for (key, entity) in entities {
                match target.probe(entity).await {
                    Ok(probe) => {
                        probes.insert(key, probe);
                    }
                    Err(fault) if fault.kind() == FaultKind::Transient => break,
                    Err(_) => {}
                }
            }
        };
        tokio::select! {
            biased;
            () = probe_all => {}
            () = self.ports.clock.alarm(SCHEMA_TIMEOUT) => {}
        }

        for mapping in unnoted {
            if written_entities(plan, mapping).all(|owner| probes.contains_key(owner.entity.key.as_str()))
                && let Ok(columns) = columns(plan, mapping, &probes, self.now())
            {
                schemas
                    .insert(mapping.origin.clone(), TargetSchema { fingerprint: mapping.fingerprint.clone(), columns });
            }
        }
        Ok(schemas)
    }
}

/// Warns about a renamed entity without `was`. Only the state knows of that rename, so a new state would create a
/// second table.
fn notice_kept_table(entity: &Entity) -> Option<String> {
    let (name, table) = (entity.name(), &entity.key);
    (entity.table.is_none() && name != table && entity.was.as_ref() != Some(table)).then(|| {
        format!(
            "{name}: its records are still stored as `{table}`. Give it `was: {table}`, so that the package says so."
        )
    })
}

/// Notices about the extra reads that a setting would have avoided.
fn notice_rereads(mapping: &Mapping, run: &Run, findings: &ReadFindings) -> Vec<String> {
    let (key, mut notices) = (&mapping.key, Vec::new());
    if run.job_queue.jobs.iter().any(|job| job.mapping == *key && job.counts.unsettled > 0) {
        notices.push(format!(
            "{key}: the delta didn't show which parent a key belongs to, so the stream was read in full. To spare that, \
             set `composite.uniqueKeys`: `true` if a key is one child across all parents, `false` if keys start again in each."
        ));
    }
    let is_unused = mapping.stream.fetch_one.is_some() && mapping.fetch_one_parts().is_none();
    if is_unused && findings.shows_absence(mapping) && findings.confirmation.is_some() {
        notices.push(format!(
            "{key}: its keys don't hold the stream's `primaryKey`, so a second read takes the place of `fetchOne`."
        ));
    }
    notices
}

/// By key, the entities that the mappings write or look records up in.
pub(crate) fn used_entities<'a>(plan: &'a Plan, mappings: &[&'a Mapping]) -> BTreeMap<&'a String, &'a Arc<Entity>> {
    let written = mappings.iter().flat_map(|mapping| written_entities(plan, mapping)).map(|owner| &owner.entity);
    let looked_up =
        mappings.iter().flat_map(|mapping| mapping.lookups()).filter_map(|lookup| plan.entity(&lookup.entity));
    written.chain(looked_up).map(|entity| (&entity.key, entity)).collect()
}

/// The mapping that owns the records, once per entity. An embedded composite writes no records itself.
fn written_entities<'a>(plan: &'a Plan, mapping: &'a Mapping) -> impl Iterator<Item = &'a Mapping> {
    let owner = match &mapping.composite {
        None => Some(mapping),
        Some(composite) => {
            plan.mapping(&composite.parent).map(|parent| &**parent).filter(|parent| parent.composite.is_none())
        }
    };
    owner.into_iter().flat_map(Mapping::destinations)
}

/// How the target declares the fields that the mapping writes, by `entity.field`.
fn columns(
    plan: &Plan,
    mapping: &Mapping,
    probes: &BTreeMap<&str, Probe>,
    now: Instant,
) -> Result<BTreeMap<String, String>> {
    let mut columns = BTreeMap::new();
    for entity in written_entities(plan, mapping).map(|owner| &owner.entity) {
        let layout = EntityLayout::new(plan, entity, now)?;
        for ((field, writers), column) in
            entity.fields.iter().zip(&layout.writers).zip(&probes[entity.key.as_str()].columns)
        {
            if writers.iter().any(|(writer, _)| *writer == mapping.key) {
                columns.extend(column.clone().map(|column| (format!("{}.{}", entity.key, field.name), column)));
            }
        }
    }
    Ok(columns)
}

fn check_schema(
    plan: &Plan,
    mapping: &Mapping,
    known: Option<&TargetSchema>,
    probes: &BTreeMap<&str, Probe>,
    run: &Run,
) -> Result<()> {
    let Some(known) = known.filter(|known| known.fingerprint == mapping.fingerprint) else { return Ok(()) };
    let now = columns(plan, mapping, probes, run.started_at)?;
    // A table that is gone altogether is a replaced target, which has its own notice.
    let has_table = |column: &str| {
        probes
            .get(column.split('.').next().unwrap_or(""))
            .is_some_and(|probe| probe.columns.iter().any(Option::is_some))
    };
    let changes = known.columns.iter().filter(|(column, _)| has_table(column)).filter_map(|(column, was)| {
        match now.get(column) {
            Some(is) if is == was => None,
            Some(is) => Some(format!("{column} was `{was}` and is `{is}`")),
            None => Some(format!("{column} is gone")),
        }
    });
    let changes: Vec<_> = changes.collect();
    if changes.is_empty() {
        return Ok(());
    }
    let fault = Fault::permanent(format!(
        "the target's schema has changed under mapping `{}`: {}",
        mapping.key,
        changes.join("; ")
    ));
    Err(fault.remedy("Nothing was written. Adapt the mapping, or go on with `inlet run --force`."))
}
