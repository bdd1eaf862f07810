//! `validate`, `schema`, `push`, `pull` and `versions`.

use std::fs;

use anyhow::{Context, Result};
use inlet_engine::Saved;
use inlet_package::PackageFiles;
use inlet_plan::{CompositeKind, Mapping, Plan};
use inlet_value::{Fault, FaultKind};
use serde_json::json;

use crate::Exit;
use crate::arguments::Global;
use crate::host::{Host, PackageFile, package_path};
use crate::output::{self, Output};

pub fn validate(global: &Global) -> Result<Exit> {
    let sources = PackageFiles::read(&package_path(global))?;
    let plan = match sources.check() {
        Ok(plan) => plan,
        Err(mistakes) if global.json => return Ok(output::json(&mistakes.0).map(|()| Exit::WrongUsage)?),
        Err(mistakes) => return Err(mistakes.into()),
    };
    let order = plan.importers.iter().map(|importer| {
        json!({ "importer": importer.key, "mappings": plan.mappings_of(&importer.key).map(|mapping| &mapping.key).collect::<Vec<_>>() })
    });
    let result = json!({ "valid": true, "package": plan.key, "order": order.collect::<Vec<_>>() });
    Output::from(global)
        .show(&result, |_| format!("{} is valid. It runs in this order:\n\n{}", sources.name, run_order(&plan)))?;
    Ok(Exit::Succeeded)
}

fn run_order(plan: &Plan) -> String {
    let rows = plan.importers.iter().flat_map(|importer| {
        let row = |mapping: &Mapping| {
            [importer.key.clone(), mapping.key.clone(), mapping.stream.key.clone(), destination(mapping)]
        };
        let rows: Vec<_> = plan.mappings_of(&importer.key).map(|mapping| row(mapping)).collect();
        if rows.is_empty() {
            vec![[importer.key.clone(), "(none yet)".to_owned(), String::new(), String::new()]]
        } else {
            rows
        }
    });
    output::table(["Importer", "Mapping", "Reads", "Writes"], rows)
}

fn destination(mapping: &Mapping) -> String {
    match mapping.composite.as_ref().map(|composite| (&composite.kind, &composite.parent)) {
        Some((CompositeKind::Child { field, .. }, parent)) => format!("{field} of {parent}"),
        Some((CompositeKind::Merge, base)) => format!("fields of {base}"),
        None => mapping.destinations().map(|mapping| mapping.entity.name()).collect::<Vec<_>>().join(", "),
    }
}

pub fn schema(global: &Global) -> Result<()> {
    Ok(Output::from(global).show(&inlet_package::schema(), |schema| format!("{schema:#}"))?)
}

pub async fn push(host: &Host, force: bool) -> Result<()> {
    let file = PackageFile::read(&host.file)?;
    let (saved, PackageFile { sources, plan }) = (host.push(&file, force).await?, file);
    let (_, newest) = host.engine.newest_plan(&plan.key).await?;
    let prepared = if host.driver.is_none() { host.engine.prepare_target(&newest).await } else { Ok(()) };
    // The version is saved despite warnings, since the application may create or change its tables later.
    let warnings = match prepared {
        // The functions may reach a database that this machine can't, as in a VPC.
        Err(fault) if fault.kind() == FaultKind::Transient => {
            vec![format!("the tables are left to the first run: {fault}")]
        }
        Err(fault) => {
            return Err(fault.within(format!("version {} is saved, but has no tables", saved.newest())).into());
        }
        Ok(()) => host.engine.table_warnings(&newest).await.unwrap_or_else(|fault| vec![fault.to_string()]),
    };
    warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    let result = json!({ "package": plan.key, "version": saved.newest(), "saved": matches!(saved, Saved::New(_)) });
    Ok(host.output.show(&result, |_| match saved {
        Saved::New(number) => format!("Saved {} as version {number}.", sources.name),
        Saved::Unchanged(number) => format!("{} is version {number} already.", sources.name),
        Saved::Behind(number) => format!("{} hasn't changed, and version {number} is newer. `inlet pull` takes that, and `inlet push --force` replaces it.", sources.name),
    })?)
}

pub async fn pull(host: &Host) -> Result<()> {
    let key = key_to_pull(host).await?;
    let versions = host.engine.versions(&key, None, usize::MAX).await?;
    let newest = host.engine.newest_version(&key).await?;
    let is_saved = |text: &String| {
        versions
            .iter()
            .any(|version| version.sources.text == *text || version.sources.catalog.values().any(|saved| saved == text))
    };
    let folder = host.folder();
    let catalog = newest.sources.catalog.iter().filter(|(path, _)| !path.starts_with(inlet_package::BuiltIn::FOLDER));
    let catalog = catalog.map(|(path, text)| (folder.join(path), text));
    // A version that has moved here names the place that it came from, and would lead back there.
    let pulled = match host.driver {
        Some(_) => {
            inlet_package::with_state_of(&newest.sources.text, &fs::read_to_string(&host.file).unwrap_or_default())
        }
        None => newest.sources.text.clone(),
    };
    for (path, text) in catalog.chain([(host.file.clone(), &pulled)]) {
        let write = || {
            if path.exists() && !fs::read_to_string(&path).is_ok_and(|present| is_saved(&present)) {
                let backup = (1..)
                    .map(|number| path.with_added_extension(format!("{number}.bak")))
                    .find(|backup| !backup.exists())
                    .unwrap_or_default();
                fs::copy(&path, &backup)?;
                output::note(format_args!(
                    "{} had changes that no version has. They are kept in {}.",
                    path.display(),
                    backup.display()
                ));
            }
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(&path, text)
        };
        write().with_context(|| format!("{} can't be written", path.display()))?;
    }
    host.engine.note_pulled(&key, &host.checkout(), newest.number).await?;
    Ok(host.output.show(&json!({ "package": key, "version": newest.number }), |_| {
        format!("{} now holds version {}.", host.file.display(), newest.number)
    })?)
}

/// Must work when the package file is missing or invalid, since that is a common reason to pull.
async fn key_to_pull(host: &Host) -> Result<String> {
    let unreadable = match PackageFile::read(&host.file) {
        Ok(file) => return Ok(file.plan.key.clone()),
        Err(unreadable) => unreadable,
    };
    let packages = host.engine.packages().await?;
    let written = fs::read_to_string(&host.file).ok().and_then(|text| written_key(&text));
    if let Some(key) = written.filter(|key| packages.contains(key)) {
        return Ok(key);
    }
    match &packages[..] {
        [] => Err(unreadable),
        [only] => Ok(only.clone()),
        several => {
            let fault = Fault::usage(format!(
                "{} names none of the saved packages: {}",
                host.file.display(),
                several.join(", ")
            ));
            Err(fault.remedy("Write the line `key: NAME` into it, and pull again.").into())
        }
    }
}

/// The `key` of a file that has mistakes, and may not even parse.
fn written_key(text: &str) -> Option<String> {
    let text = text.trim_start_matches('\u{feff}');
    if let Ok(package) = serde_json::from_str::<serde_json::Value>(text) {
        return package["key"].as_str().map(str::to_owned);
    }
    let value = text.lines().find_map(|line| line.strip_prefix("key:"))?.split_whitespace().next()?;
    Some(value.trim_matches(['"', '\'']).to_owned())
}

pub async fn versions(host: &Host) -> Result<()> {
    let versions = host.engine.versions(&host.plan_to_read().await?.key, None, usize::MAX).await?;
    if host.output.is_json {
        let lines = versions
            .iter()
            .map(|version| json!({ "version": version.number, "savedAt": version.saved_at, "origin": version.origin }));
        return Ok(output::json(lines)?);
    }
    let rows = versions.iter().map(|version| {
        [version.number.to_string(), output::time(Some(version.saved_at)), output::word(version.origin)]
    });
    Ok(output::print(output::table(["Version", "Saved", "From"], rows))?)
}
