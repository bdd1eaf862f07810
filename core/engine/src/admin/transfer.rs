//! Moves all that Inlet knows about a package from one host to another.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_ports::{Change, ListOptions, Revision, SLOT_LOCKS};
use inlet_value::{Fault, Instant, KeyRange, Result};
use secrecy::ExposeSecret;
use serde::Serialize;

use crate::Engine;
use crate::storage::Installation;
use crate::storage::export::{ExportReader, ExportWriter, Heading, Part};
use crate::storage::ledger::Keyspaces;
use crate::storage::store::{Store, next_page};

const ENTRIES_PER_PART: usize = 2000;
const CALLS_AT_ONCE: usize = 4;

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExportSummary {
    pub package: String,
    pub versions: usize,
    pub runs: usize,
    /// Links, open items, and what else is kept per key.
    pub ledger_entries: usize,
    /// Journals, and the rows of runs that can be continued.
    pub objects: usize,
}

impl ExportSummary {
    fn count(&mut self, part: &Part) {
        match part {
            Part::Documents { folder, documents } if folder.ends_with("/versions") => self.versions += documents.len(),
            Part::Documents { folder, documents } if folder.ends_with("/runs") => self.runs += documents.len(),
            Part::Entries { entries, .. } => self.ledger_entries += entries.len(),
            Part::Object { .. } => self.objects += 1,
            Part::Documents { .. } | Part::Credential { .. } | Part::End => {}
        }
    }
}

/// Reads an export to its end, and says what it holds.
pub fn check_export(file: impl Read) -> Result<ExportSummary> {
    let (mut reader, heading) = ExportReader::begin(file)?;
    let mut summary = ExportSummary { package: heading.package, ..ExportSummary::default() };
    while let Some(part) = reader.next()? {
        summary.count(&part);
    }
    Ok(summary)
}

fn staging_folders(package: &str) -> [String; 2] {
    ["journals", "chunks"].map(|kind| format!("{kind}/{package}"))
}

impl Engine {
    /// Fails if a run is under way at any time during the export. `checkout` is as for [`Self::push`].
    pub async fn export_state(&self, package: &str, checkout: &str, file: impl Write) -> Result<ExportSummary> {
        let (ports, store) = (&self.ports, self.store(package));
        self.require_whole_state(package).await?;
        self.newest_version(package).await?;
        let leases = self.idle_leases(package).await?;
        let heading = Heading {
            package: package.to_owned(),
            is_sync_off: self.installation(package).await?.is_sync_off,
            checkout: store.checkouts().get(checkout).await?.map(|checkout| checkout.version),
            keyspaces: self.keyspaces_of(package).await?.into_iter().collect(),
        };
        let mut writer = ExportWriter::begin(file, &heading)?;
        let mut summary = ExportSummary { package: heading.package, ..ExportSummary::default() };
        let mut add = |part: Part| {
            summary.count(&part);
            writer.add(&part)
        };
        // Runs come before their tasks, so that an interrupted import leaves no task that nothing leads to.
        for folder in store.folder_names().await?.into_iter().rev() {
            let mut after = None;
            while let Some(page) = next_page(&*ports.state, &folder, &mut after).await? {
                let documents = page.into_iter().map(|document| (document.name, document.body)).collect();
                add(Part::Documents { folder: folder.clone(), documents })?;
            }
        }
        for keyspace in heading.keyspaces {
            let mut rest = Some(KeyRange::ALL);
            while let Some(range) = rest {
                let entries = ports.ledger.scan(&keyspace, range, ENTRIES_PER_PART).await?;
                rest = entries.get(ENTRIES_PER_PART - 1).and_then(|last| range.after(last.key));
                let entries = entries.into_iter().map(|it| Change { key: it.key, value: Some(it.value) }).collect();
                add(Part::Entries { keyspace: keyspace.clone(), entries })?;
            }
        }
        for folder in staging_folders(package) {
            let load = async |name: String| {
                Result::Ok(ports.staging.get(&name).await?.map(|body| Part::Object { name, body }))
            };
            let mut objects = stream::iter(ports.staging.names(&folder).await?).map(load).buffered(CALLS_AT_ONCE);
            while let Some(object) = objects.try_next().await? {
                object.map(&mut add).transpose()?;
            }
        }
        for lock in ports.state.list(SLOT_LOCKS, ListOptions::ALL).await? {
            if let Some(sealed) = ports.secrets.kept(&lock.name).await? {
                add(Part::Credential { slot: lock.name, lock: lock.body, sealed: sealed.expose_secret().to_owned() })?;
            }
        }
        if self.idle_leases(package).await.ok() != Some(leases) {
            return Err(
                Fault::permanent("a run began during the export").remedy("Run `inlet sync off`, and export again.")
            );
        }
        add(Part::End).map(|()| summary)
    }

    /// Replaces the package's state by an export that has passed [`check_export`]. Only `may_replace` allows that where
    /// the package has already run. Until it ends, no run can start; after an error it can be called again.
    pub async fn import_state(&self, checkout: &str, file: impl Read, may_replace: bool) -> Result<()> {
        let (mut reader, Heading { package, is_sync_off, checkout: version, keyspaces }) = ExportReader::begin(file)?;
        let (package, installations) = (&package, Store::installations(&*self.ports.state));
        if !self.installation(package).await?.is_being_imported {
            let runs = self.store(package).runs().list(ListOptions { limit: 1, ..ListOptions::ALL }).await?;
            if !runs.is_empty() && !may_replace {
                let fault = Fault::usage(format!("package `{package}` has already run here"));
                return Err(
                    fault.remedy("`--replace` discards its links, open items and history for those of the export.")
                );
            }
            installations.edit(package, |it| it.is_being_imported = true).await?;
            if let Err(busy) = self.idle_leases(package).await {
                installations.edit(package, |it| it.is_being_imported = false).await?;
                return Err(busy);
            }
        }
        self.clear_state(package, keyspaces).await?;
        let parts = stream::iter(std::iter::from_fn(|| reader.next().transpose()));
        parts.try_for_each_concurrent(CALLS_AT_ONCE, |part| self.import_part(part)).await?;
        if let Some(version) = version {
            self.note_pulled(package, checkout, version).await?;
        }
        installations.edit(package, |it| *it = Installation { is_sync_off, is_being_imported: false }).await
    }

    pub(crate) async fn require_whole_state(&self, package: &str) -> Result<()> {
        if self.installation(package).await?.is_being_imported {
            let fault = Fault::permanent(format!("an import of the state of `{package}` has begun, and hasn't ended"));
            return Err(fault.remedy("If it was interrupted, run `inlet state import` again."));
        }
        Ok(())
    }

    async fn installation(&self, package: &str) -> Result<Installation> {
        Ok(Store::installations(&*self.ports.state).get(package).await?.unwrap_or_default())
    }

    /// The leases' revisions, which any run changes.
    async fn idle_leases(&self, package: &str) -> Result<Vec<Revision>> {
        let leases = self.store(package).leases().all("").await?;
        if let Some(id) = leases.iter().find_map(|lease| Some(&lease.value.line.first()?.id)) {
            let fault = Fault::permanent(format!("run {id} hasn't ended"));
            return Err(fault.remedy(format!(
                "Wait for it, or end it with `inlet stop {id}`. `inlet sync off` keeps others from starting."
            )));
        }
        Ok(leases.into_iter().map(|lease| lease.revision).collect())
    }

    /// Each run registers the keyspaces of its plan when it ends.
    async fn keyspaces_of(&self, package: &str) -> Result<BTreeSet<String>> {
        let registries = self.store(package).registry().all("").await?.into_iter();
        let mut keyspaces: BTreeSet<_> =
            registries.flat_map(|it| it.value.entries.into_values()).flat_map(|it| it.keyspaces).collect();
        // Except a run that ended without being able to read its plan.
        if let Ok((_, plan)) = self.newest_plan(package).await {
            keyspaces.extend(
                plan.mappings.iter().flat_map(|mapping| Keyspaces::of(&plan, mapping).all().map(str::to_owned)),
            );
        }
        Ok(keyspaces)
    }

    async fn clear_state(&self, package: &str, incoming_keyspaces: Vec<String>) -> Result<()> {
        let (ports, store) = (&self.ports, self.store(package));
        let mut keyspaces = self.keyspaces_of(package).await?;
        keyspaces.extend(incoming_keyspaces);
        for keyspace in keyspaces {
            let mut rest = Some(KeyRange::ALL);
            while let Some(range) = rest {
                let entries = ports.ledger.scan(&keyspace, range, ENTRIES_PER_PART).await?;
                rest = entries.get(ENTRIES_PER_PART - 1).and_then(|last| range.after(last.key));
                ports
                    .ledger
                    .write(&keyspace, entries.into_iter().map(|it| Change { key: it.key, value: None }).collect())
                    .await?;
            }
        }
        for folder in staging_folders(package) {
            ports.staging.clear(&folder).await?;
        }
        for folder in store.folder_names().await? {
            let mut after = None;
            while let Some(page) = next_page(&*ports.state, &folder, &mut after).await? {
                ports
                    .state
                    .delete(&folder, &page.into_iter().map(|document| document.name).collect::<Vec<_>>())
                    .await?;
            }
        }
        let checkouts = store.checkouts().all("").await?.into_iter().map(|checkout| checkout.name);
        store.checkouts().delete(&checkouts.collect::<Vec<_>>()).await
    }

    async fn import_part(&self, part: Part) -> Result<()> {
        match part {
            Part::Documents { folder, documents } => {
                for (name, body) in documents {
                    self.overwrite(&folder, &name, body).await?;
                }
                Ok(())
            }
            Part::Entries { keyspace, entries } => self.ports.ledger.write(&keyspace, entries).await,
            Part::Object { name, body } => self.ports.staging.put(&name, body).await,
            // Packages share credentials, and another one may have renewed this one here since.
            Part::Credential { slot, lock, sealed } => {
                let renewed = |lock: &[u8]| serde_json::from_slice::<Instant>(lock).ok();
                if self.ports.state.get(SLOT_LOCKS, &slot).await?.is_none_or(|own| renewed(&own.body) < renewed(&lock))
                {
                    self.ports.secrets.keep(&slot, &sealed.into()).await?;
                    self.overwrite(SLOT_LOCKS, &slot, lock).await?;
                }
                Ok(())
            }
            Part::End => Ok(()),
        }
    }

    async fn overwrite(&self, folder: &str, name: &str, body: Bytes) -> Result<()> {
        let mut expected = None;
        while self.ports.state.put(folder, name, body.clone(), expected).await?.is_none() {
            expected = self.ports.state.get(folder, name).await?.map(|document| document.revision);
        }
        Ok(())
    }
}
