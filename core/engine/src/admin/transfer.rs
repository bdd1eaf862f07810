//! Moves all that Inlet knows about a package from one host to another.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_plan::{partition, split_partition};
use inlet_ports::{Change, Document, Revision};
use inlet_value::{Fault, KeyRange, Result};
use inlet_vault::{Keyring, SHARED_GRANTS};
use serde::Serialize;

use crate::Engine;
use crate::run::Stage;
use crate::storage::Installation;
use crate::storage::export::{ExportReader, ExportWriter, Heading, Part};
use crate::storage::ledger::{self, Keyspaces};
use crate::storage::store::{Store, next_page};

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

#[derive(Default)]
pub struct ImportOptions {
    /// Allows it where the package has already run, or has connections.
    pub may_replace: bool,
    /// For an export whose key is lost.
    pub without_credentials: bool,
    /// Keys that may open the export's credentials, beside this host's own.
    pub keyring: Option<Keyring>,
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

fn staging_folders(partition: &str) -> [String; 2] {
    ["journals", "chunks"].map(|kind| format!("{kind}/{partition}"))
}

impl Engine {
    /// Fails if a run is under way at any time during the export. `checkout` is as for [`Self::push`].
    pub async fn export_state(&self, package: &str, checkout: &str, file: impl Write) -> Result<ExportSummary> {
        let (ports, store) = (&self.ports, self.store(package));
        self.require_whole_state(package).await?;
        self.newest_version(package).await?;
        let (leases, partitions, vault) =
            (self.idle_leases(package).await?, self.partitions(package).await?, self.vault());
        vault.carry_over_all().await?;
        let heading = Heading {
            package: package.to_owned(),
            is_sync_off: self.installation(package).await?.is_sync_off,
            checkout: store.checkouts().get(checkout).await?.map(|checkout| checkout.version),
            keyspaces: self.keyspaces_of(&partitions).await?.into_iter().collect(),
        };
        let mut writer = ExportWriter::begin(file, &heading)?;
        let mut summary = ExportSummary { package: heading.package, ..ExportSummary::default() };
        let mut add = |part: Part| {
            summary.count(&part);
            writer.add(&part)
        };
        for prefix in [SHARED_GRANTS, &format!("{package}/")] {
            let mut after = None;
            while let Some(page) = vault.next_page(prefix, &mut after).await? {
                page.into_iter()
                    .try_for_each(|Document { name, body, .. }| add(Part::Credential { slot: name, sealed: body }))?;
            }
        }
        let mut folders = Vec::new();
        for partition in &partitions {
            folders.extend(self.store(partition).folder_names().await?.into_iter().rev());
        }
        // Connections come before their runs, and runs before their tasks, so that an interrupted import leaves nothing
        // that nothing leads to.
        for folder in folders {
            let mut after = None;
            while let Some(page) = next_page(&*ports.state, &folder, &mut after).await? {
                let documents = page.into_iter().map(|document| (document.name, document.body)).collect();
                add(Part::Documents { folder: folder.clone(), documents })?;
            }
        }
        for keyspace in heading.keyspaces {
            let mut rest = Some(KeyRange::ALL);
            while let Some(entries) = ledger::next_raw_page(&*ports.ledger, &keyspace, &mut rest).await? {
                let entries = entries.into_iter().map(|it| Change { key: it.key, value: Some(it.value) }).collect();
                add(Part::Entries { keyspace: keyspace.clone(), entries })?;
            }
        }
        for folder in partitions.iter().flat_map(|partition| staging_folders(partition)) {
            let load = async |name: String| {
                Result::Ok(ports.staging.get(&name).await?.map(|body| Part::Object { name, body }))
            };
            let mut objects = stream::iter(ports.staging.names(&folder).await?).map(load).buffered(CALLS_AT_ONCE);
            while let Some(object) = objects.try_next().await? {
                object.map(&mut add).transpose()?;
            }
        }
        if self.idle_leases(package).await.ok() != Some(leases) {
            return Err(
                Fault::permanent("a run began during the export").remedy("Run `inlet sync off`, and export again.")
            );
        }
        add(Part::End).map(|()| summary)
    }

    /// Replaces the package's state by an export that has passed [`check_export`]. Until it ends, no run can start;
    /// after an error it can be called again.
    pub async fn import_state(&self, checkout: &str, file: impl Read, options: ImportOptions) -> Result<()> {
        let (mut reader, Heading { package, is_sync_off, checkout: version, keyspaces }) = ExportReader::begin(file)?;
        let (package, installations) = (&package, Store::installations(&*self.ports.state));
        let (vault, mut credentials, mut next) = (self.vault(), Vec::new(), reader.next()?);
        while let Some(Part::Credential { slot, sealed }) = &next {
            if !options.without_credentials {
                let opened = vault.open_foreign(slot, sealed, options.keyring.as_ref()).await.map_err(|fault| {
                    fault.within("the export").remedy("Add the key of the installation that it comes from to INLET_SECRET_KEY, or import `--without-credentials`.")
                })?;
                vault.keyring(true).await?;
                credentials.push((slot.clone(), opened));
            }
            next = reader.next()?;
        }
        if !self.installation(package).await?.is_being_imported {
            let store = self.store(package);
            let is_new =
                store.runs().page(None, 1).await?.is_empty() && store.connections().page(None, 1).await?.is_empty();
            if !is_new && !options.may_replace {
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
        for (slot, opened) in credentials {
            vault.adopt(&slot, opened).await?;
        }
        let parts = stream::iter(next.map(Ok).into_iter().chain(std::iter::from_fn(|| reader.next().transpose())));
        parts.try_for_each_concurrent(CALLS_AT_ONCE, |part| self.import_part(part)).await?;
        if options.without_credentials {
            self.note_credentials_lost(package).await?;
        }
        if let Some(version) = version {
            self.note_pulled(package, checkout, version).await?;
        }
        installations.edit(package, |it| (it.is_sync_off, it.is_being_imported) = (is_sync_off, false)).await
    }

    /// Removes all that Inlet has stored for a package. Its records stay.
    pub async fn remove_package(&self, package: &str) -> Result<()> {
        self.clear_state(package, Vec::new()).await?;
        self.ports.staging.clear(&format!("uploads/{package}")).await?;
        Store::installations(&*self.ports.state).delete(&[package.to_owned()]).await
    }

    pub(crate) async fn require_whole_state(&self, partition: &str) -> Result<()> {
        let (package, _) = split_partition(partition);
        if self.installation(package).await?.is_being_imported {
            let fault = Fault::permanent(format!("an import of the state of `{package}` has begun, and hasn't ended"));
            return Err(fault.remedy("If it was interrupted, run `inlet state import` again."));
        }
        Ok(())
    }

    pub(crate) async fn installation(&self, package: &str) -> Result<Installation> {
        Ok(Store::installations(&*self.ports.state).get(package).await?.unwrap_or_default())
    }

    /// Whether no run of the partition is under way or waiting.
    pub async fn is_idle(&self, partition: &str) -> Result<bool> {
        Ok(self.store(partition).requests_in_line().await?.is_empty())
    }

    /// The leases' revisions, which any run changes.
    async fn idle_leases(&self, package: &str) -> Result<Vec<Revision>> {
        let mut leases = Vec::new();
        for partition in self.partitions(package).await? {
            let store = self.store(&partition);
            // A run that has just ended may not have left its line yet.
            for lease in store.leases().all("").await? {
                if let [only] = &lease.value.line[..]
                    && only.resumes.is_none()
                    && store.runs().get(only.id.as_str()).await?.is_some_and(|run| run.stage == Stage::Ended)
                {
                    self.pass_lease(&partition, &lease.name).await?;
                }
            }
            leases.extend(store.leases().all("").await?);
        }
        if let Some(id) = leases.iter().find_map(|lease| Some(&lease.value.line.first()?.id)) {
            let fault = Fault::permanent(format!("run {id} hasn't ended"));
            return Err(fault.remedy(format!(
                "Wait for it, or end it with `inlet stop {id}`. `inlet sync off` keeps others from starting."
            )));
        }
        Ok(leases.into_iter().map(|lease| lease.revision).collect())
    }

    /// The package's own comes first.
    pub(crate) async fn partitions(&self, package: &str) -> Result<Vec<String>> {
        let keys = self.store(package).connections().all("").await?.into_iter().filter_map(|it| it.value.key);
        Ok([package.to_owned()].into_iter().chain(keys.map(|key| partition(package, Some(&key)))).collect())
    }

    /// Each run registers the keyspaces of its plan when it ends.
    async fn keyspaces_of(&self, partitions: &[String]) -> Result<BTreeSet<String>> {
        let mut keyspaces = BTreeSet::new();
        for partition in partitions {
            let registries = self.store(partition).registry().all("").await?.into_iter();
            keyspaces.extend(registries.flat_map(|it| it.value.entries.into_values()).flat_map(|it| it.keyspaces));
            // Except a run that ended without being able to read its plan.
            if let Ok((_, plan)) = self.newest_plan(partition).await {
                keyspaces.extend(
                    plan.own_mappings().flat_map(|mapping| Keyspaces::of(&plan, mapping).all().map(str::to_owned)),
                );
            }
        }
        Ok(keyspaces)
    }

    async fn clear_state(&self, package: &str, incoming_keyspaces: Vec<String>) -> Result<()> {
        let (ports, store, partitions) = (&self.ports, self.store(package), self.partitions(package).await?);
        let mut keyspaces = self.keyspaces_of(&partitions).await?;
        keyspaces.extend(incoming_keyspaces);
        for keyspace in keyspaces {
            ledger::clear(&*ports.ledger, &keyspace, || false).await?;
        }
        self.vault().erase(&format!("{package}/")).await?;
        for partition in partitions.iter().rev() {
            for folder in staging_folders(partition) {
                ports.staging.clear(&folder).await?;
            }
            for folder in self.store(partition).folder_names().await? {
                let mut after = None;
                while let Some(page) = next_page(&*ports.state, &folder, &mut after).await? {
                    ports
                        .state
                        .delete(&folder, &page.into_iter().map(|document| document.name).collect::<Vec<_>>())
                        .await?;
                }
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
            Part::Credential { .. } | Part::End => Ok(()),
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
