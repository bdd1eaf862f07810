//! What the source says about fields that were edited here. A link keeps only digests, so the source is asked, and its
//! rows go through a dry run of releasing those fields.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use inlet_plan::{Mapping, Plan, Setting, UPLOADS};
use inlet_ports::{End, Ports, Staging, Target, Upload, Uploads};
use inlet_value::{Digest, Fault, Result};

use super::edits::release_of;
use super::explain::{Explained, FieldExplanation};
use super::memory_run::{FOLDER, MemoryRun};
use crate::Engine;
use crate::read::stager::Stager;
use crate::read::stream::{StreamRead, StreamReader};
use crate::run::{Only, ReadProgress, ReadSpec, RunOptions};
use crate::storage::ledger::{self, Keyspaces, Link};

impl Engine {
    /// Fills in the source's side of the edited fields, as far as it can be read in this time. Returns why some may be
    /// missing.
    pub(super) async fn ask_source(
        &self,
        plan: &Arc<Plan>,
        records: &mut [Explained<'_>],
        time_limit: Duration,
    ) -> Vec<String> {
        let is_wanted = |field: &FieldExplanation| field.changed_here && field.owner.is_some() && !field.source_known;
        let release = release_of(plan, records, is_wanted);
        let (mut notices, deadline) = (Vec::new(), self.now() + time_limit);
        for mapping in plan.mappings.iter().filter(|mapping| release.keys.contains_key(&mapping.key)) {
            let time_limit = (deadline - self.now()).to_std().unwrap_or_default();
            if let Err(fault) = self.ask_for(plan, mapping, Only::Release(release.clone()), records, time_limit).await {
                notices.push(format!("{}: what the source says is unknown: {fault}", mapping.key));
            }
        }
        notices
    }

    async fn ask_for(
        &self,
        plan: &Arc<Plan>,
        mapping: &Mapping,
        only: Only,
        records: &mut [Explained<'_>],
        time_limit: Duration,
    ) -> Result<()> {
        let (selection, now) = (only.selection(mapping, &[]), self.now());
        let spec = ReadSpec { selection, ..ReadSpec::for_mapping(mapping) };
        let mut run = MemoryRun::new(self, plan, mapping, RunOptions { only: Some(only), ..RunOptions::default() })?;
        let mut stager = Stager::new(&*self.ports.sources, plan, &spec, now)?;
        let read = StreamRead {
            keys: spec.keys(),
            now,
            deadline: now + time_limit,
            sample: false,
            ..self.sample_read(plan, mapping, None)
        };
        // The read must leave nothing in staging, which is also where an uploaded file is.
        if mapping.connector.base_url == Setting::Literal(UPLOADS.into())
            && let Some(Upload { object, .. }) =
                Uploads::of(&*self.ports.staging, &read.partition, &mapping.connector.key).newest().await?
        {
            run.scratch.put(&object, self.ports.staging.get(&object).await?.unwrap_or_default()).await?;
        }
        let reader = StreamReader::open(&Ports { staging: run.scratch.clone(), ..self.ports.clone() }, read).await?;
        let outcome = tokio::select! {
            biased;
            outcome = stage_selected(reader, mapping, &spec, &mut stager) => outcome,
            () = self.ports.clock.alarm(time_limit) => Err(Fault::transient(format!("it wasn't read to its end in {} s", time_limit.as_secs()))),
        };
        // Some of a group's or a parent's rows would give a wrong value.
        if outcome.is_ok() || has_one_row_per_key(mapping) {
            let chunks = stager.chunks.seal().store(&*run.scratch, FOLDER).await?;
            run.write(&[mapping], chunks).await?;
            take_values(plan, mapping, &run, records).await?;
        }
        outcome
    }
}

fn has_one_row_per_key(mapping: &Mapping) -> bool {
    mapping.group.is_none() && mapping.composite.is_none()
}

async fn stage_selected(
    mut reader: StreamReader,
    mapping: &Mapping,
    spec: &ReadSpec,
    stager: &mut Stager,
) -> Result<()> {
    let mut wanted: HashSet<_> = spec.selection.iter().flat_map(|selection| &selection.hashes).copied().collect();
    let (redactor, mut progress) = (reader.redactor(), ReadProgress::default());
    loop {
        let page = reader.next_page().await?;
        for row in &page.rows {
            for staged in stager.add_row(row, None, &redactor, &mut progress) {
                wanted.remove(&staged.hash);
            }
        }
        match page.end {
            _ if wanted.is_empty() && has_one_row_per_key(mapping) => return Ok(()),
            Some(End::Complete) => return Ok(()),
            Some(End::Incomplete(why) | End::Limited(why)) => return Err(Fault::permanent(why)),
            None => {}
        }
    }
}

/// A field has the source's value if its link agrees with it after the dry run.
async fn take_values(plan: &Plan, mapping: &Mapping, run: &MemoryRun<'_>, records: &mut [Explained<'_>]) -> Result<()> {
    let Some(entity) = records.first().map(|record| plan.entity_named(&record.explanation.entity)).transpose()? else {
        return Ok(());
    };
    let ids: Vec<_> = records.iter().map(|record| record.explanation.id.clone()).collect();
    let owned: Vec<_> = ids.iter().map(|id| (&*entity.key, id)).collect();
    let links: Vec<Option<(_, Link)>> =
        ledger::links_of_records(&*run.dry_run, &Keyspaces::of(plan, mapping), &owned).await?;
    let released = run.dry_run.read(entity, &ids).await?;
    for (record, found) in records.iter_mut().zip(links.into_iter().zip(released)) {
        let (Some((_, link)), Some(released)) = found else { continue };
        for (field, value) in
            record.explanation.fields.iter_mut().zip(released.values).filter(|(field, _)| !field.source_known)
        {
            if link.baseline(Digest::tag(&field.field)).is_some_and(|baseline| baseline.stored() == value.digest()) {
                (field.source, field.source_known) = (value, true);
            }
        }
    }
    Ok(())
}
