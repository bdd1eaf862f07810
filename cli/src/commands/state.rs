//! `state export` and `state import`.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use inlet_engine::{ExportSummary, ImportOptions, check_export};
use inlet_value::Fault;
use inlet_vault::Keyring;
use tempfile::NamedTempFile;

use crate::host::{Host, PackageFile};
use crate::output::count;

/// The file appears whole or not at all, and only its owner can read it: open items and journals hold rows.
pub async fn export(host: &Host, path: &Path) -> Result<()> {
    let package = PackageFile::read(&host.file)?.plan.key.clone();
    let unwritable = || format!("{} can't be written", path.display());
    if path.exists() && !path.is_file() || open(path).is_ok_and(|file| !inlet_engine::is_export(file)) {
        return Err(Fault::usage(format!("{} exists, and is no earlier export", path.display()))
            .remedy("Name another file.")
            .into());
    }
    let folder = std::path::absolute(path)?.parent().unwrap_or(path).to_owned();
    let mut packed = GzEncoder::new(NamedTempFile::new_in(folder).with_context(unwritable)?, Compression::fast());
    let summary = host.engine.export_state(&package, &host.checkout(), &mut packed).await?;
    let draft = packed.finish().with_context(unwritable)?;
    draft.as_file().sync_all().with_context(unwritable)?;
    draft.persist(path).with_context(unwritable)?;
    Ok(host.output.show(&summary, |summary| format!("Exported {} to {}.", describe(summary), path.display()))?)
}

pub async fn import(host: &Host, path: &Path, may_replace: bool, without_credentials: bool) -> Result<()> {
    let plan = PackageFile::read(&host.file)?.plan;
    let package = plan.key.clone();
    let summary = check_export(open(path)?)?;
    if summary.package != package {
        let fault = Fault::usage(format!(
            "the export is of the package `{}`, and {} is `{package}`",
            summary.package,
            host.file.display()
        ));
        return Err(fault.remedy("Name that package's file with `--package`.").into());
    }
    if host.driver.is_none() {
        let remedy = "Move the records to a target that both hosts reach, and export again.";
        host.engine.ports().targets.open(&plan).map_err(|fault| fault.remedy(remedy))?;
    }
    // The export may come from this very folder, whose key the host to move to doesn't have.
    let keyring = inlet_local::secret_keys(host.folder()).and_then(|key| Keyring::parse(&key)).ok();
    host.engine
        .import_state(&host.checkout(), open(path)?, ImportOptions { may_replace, without_credentials, keyring })
        .await?;
    Ok(host.output.show(&summary, |summary| format!("Imported {}.", describe(summary)))?)
}

fn open(path: &Path) -> Result<GzDecoder<BufReader<File>>, Fault> {
    let file =
        File::open(path).map_err(|error| Fault::usage(format!("{} can't be read", path.display())).caused_by(error))?;
    Ok(GzDecoder::new(BufReader::new(file)))
}

fn describe(ExportSummary { package, versions, runs, ledger_entries, .. }: &ExportSummary) -> String {
    let (versions, runs) = (count(versions, "version", "versions"), count(runs, "run", "runs"));
    format!("`{package}` with {versions}, {runs} and {}", count(ledger_entries, "ledger entry", "ledger entries"))
}
