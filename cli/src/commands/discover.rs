//! `discover` and `suggest`.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use inlet_discover::suggest::{self, Proposal};
use inlet_discover::{DiscoverOptions, FilesAddress, FoundManifest, SavedSample};
use inlet_engine::{Budgets, Engine};
use inlet_package::PackageFiles;
use inlet_plan::{DatabaseKind, FilePattern, Format, Protocol};
use inlet_ports::Sampler;
use inlet_value::{Fault, Value, json};

use crate::arguments::Discover;
use crate::host::Host;
use crate::{Exit, output};

/// Never reads the package file, because `inlet discover > FILE` may just have truncated it.
pub async fn discover(host: &Host, arguments: Discover) -> Result<Exit> {
    let Discover { source, records, bearer, basic, header, charset, footer_rows, date_offset, .. } = arguments;
    let (source, command) = (source.unwrap_or_default(), arguments.command);
    let basic = basic.map(|text| pair(&text, "--basic USER=SECRET")).transpose()?;
    let headers = header.iter().map(|text| pair(text, "--header NAME=SECRET")).collect::<Result<_, _>>()?;
    let config = config(&arguments.config, !command.is_empty())?;
    let options = DiscoverOptions { records, bearer, basic, headers, charset, footer_rows, date_offset, config };
    let (ports, folder) = (host.engine.ports(), host.folder());
    let sampler_over = &|ports| Box::new(Engine::new(ports, Budgets::local())) as Box<dyn Sampler>;
    let discovery = if let Some(protocol) = arguments.protocol {
        let protocol = if protocol == "singer" { Protocol::Singer } else { Protocol::Airbyte };
        inlet_discover::from_program(ports, sampler_over, (protocol, &command), &options).await
    } else if let Some((url, reachable)) = database(&source)? {
        options.refuse_config()?;
        inlet_discover::from_database(ports, &url, &reachable, &options).await
    } else if let Some(files) = files(&source)? {
        options.refuse_config()?;
        inlet_discover::from_files(ports, &files, &options).await
    } else if source.contains("://") {
        inlet_discover::from_url(ports, sampler_over, &source, &options).await
    } else {
        let (sample, place) = (read_sample(&source)?, std::path::absolute(&source)?);
        let text = std::str::from_utf8(sample.start()).unwrap_or_default();
        if let Some(found) =
            FoundManifest::recognize(text, if source == "-" { "" } else { place.to_str().unwrap_or_default() })?
        {
            let own = place.strip_prefix(std::path::absolute(folder.join("."))?).ok().and_then(Path::to_str);
            let path = own.and_then(inlet_package::within_folder).map(str::to_owned);
            inlet_discover::from_manifest(ports, sampler_over, &FoundManifest { path, ..found }, &options).await
        } else {
            options.refuse_config()?;
            let name = Path::new(&source).file_stem().and_then(|stem| stem.to_str()).filter(|_| source != "-");
            inlet_discover::from_saved(sample, name, &options).await
        }
    };
    let discovery = discovery.map_err(|fault| fault.reworded(in_terms_of_options))?;
    discovery.files.iter().try_for_each(|(path, text)| save_beside(folder, path, text))?;
    host.output.show(&discovery, |discovery| discovery.package.trim_end().to_owned())?;
    discovery.warnings.iter().for_each(output::note);
    Ok(if discovery.needs_edit { Exit::Partial } else { Exit::Succeeded })
}

pub async fn suggest(host: &Host, mapping: &str, with_ai: bool) -> Result<()> {
    let sources = PackageFiles::read(&host.file)?;
    let plan = host.engine.described(sources.check_unfinished()?.into(), &sources).await?;
    let plan = host.engine.plan_to_try(host.bound(plan).await?, mapping).await?;
    let suggestions = suggest::for_mapping(
        host.engine.ports(),
        &host.engine,
        &plan,
        mapping,
        suggest::Asking { with_ai, withheld: Vec::new() },
    )
    .await?;
    if !suggestions.proposals.is_empty() {
        let lines = |proposals: &[Proposal]| proposals.iter().map(Proposal::to_yaml).collect::<Vec<_>>().join("\n");
        host.output.show_all(&suggestions.proposals, lines)?;
    }
    suggestions.notices.iter().for_each(output::note);
    if !suggestions.unmatched.is_empty() {
        output::note(format_args!("Nothing was found for: {}.", suggestions.unmatched.join(", ")));
    }
    suggestions.failure.map_or(Ok(()), |why| Err(Fault::permanent(why).into()))
}

/// A manifest's spec gives each value its type. For a program, a value that is JSON counts as that.
fn config(arguments: &[String], is_typed: bool) -> Result<Value, Fault> {
    let mut config = Value::Null;
    for argument in arguments {
        if let Some((name, text)) = argument.split_once('=').filter(|_| !Path::new(argument).is_file()) {
            let typed = json::parse(text.as_bytes()).ok().filter(|it| is_typed && it.refuse_malformed().is_ok());
            config.set_nested(&Vec::from_iter(name.trim().split('.')), typed.unwrap_or_else(|| text.into()));
            continue;
        }
        // Neither the argument nor the parser's excerpt is repeated, since either may be a credential.
        let whole = std::fs::read(argument).ok().and_then(|bytes| json::parse(&bytes).ok());
        let Some(Value::Object(all)) = whole else {
            return Err(Fault::usage("--config takes NAME=VALUE, or the path of a file that holds a JSON object"));
        };
        all.into_iter().for_each(|(name, value)| config.set_nested(&[&name], value));
    }
    Ok(config)
}

fn save_beside(folder: &Path, path: &str, text: &str) -> Result<()> {
    let file = folder.join(path);
    match std::fs::read(&file) {
        Ok(present) if present == text.as_bytes() => return Ok(()),
        Ok(_) => {
            let remedy = format!("Remove it, or run `inlet discover {}`.", file.display());
            return Err(Fault::usage(format!("{} is another manifest", file.display())).remedy(remedy).into());
        }
        Err(_) => {}
    }
    let write = || std::fs::create_dir_all(file.parent().unwrap_or(folder)).and_then(|()| std::fs::write(&file, text));
    write().with_context(|| format!("{} can't be written", file.display()))?;
    output::note(format_args!("Saved the manifest as {}.", file.display()));
    Ok(())
}

/// A database's URL as the package is to name it, and as it can be read from here.
fn database(source: &str) -> io::Result<Option<(String, String)>> {
    let is_sqlite = !source.contains("://") && [".db", ".sqlite", ".sqlite3"].iter().any(|it| source.ends_with(it));
    if let Some(path) =
        source.strip_prefix("sqlite://").or(source.strip_prefix("sqlite:")).or(is_sqlite.then_some(source))
    {
        return Ok(Some((format!("sqlite:{path}"), format!("sqlite:{}", std::path::absolute(path)?.display()))));
    }
    Ok(DatabaseKind::of_url(source).map(|_| (source.to_owned(), source.to_owned())))
}

/// A folder, a pattern, a place in S3, or a file that can't be an API's saved answer.
fn files(source: &str) -> io::Result<Option<FilesAddress>> {
    let (is_bucket, path) = (source.starts_with("s3://"), Path::new(source));
    let wildcard = source.find(['*', '?', '[']).filter(|_| !path.exists());
    let format = Format::of_file(source);
    let is_saved_answer = !source.ends_with(".gz") && matches!(format, None | Some(Format::Json | Format::Xml));
    let (folder, pattern) = match source[..wildcard.unwrap_or(source.len())].rfind('/') {
        _ if !is_bucket && (source.contains("://") || !path.exists() && may_hold_credentials(source)) => {
            return Ok(None);
        }
        _ if path.is_dir() || is_bucket && wildcard.is_none() && format.is_none() => {
            (source.trim_end_matches('/'), "*")
        }
        _ if is_saved_answer && !is_bucket && wildcard.is_none() => return Ok(None),
        Some(slash) => (&source[..slash.max(1)], &source[slash + 1..]),
        None => (".", source),
    };
    Ok(Some(FilesAddress {
        reachable: if is_bucket { folder.to_owned() } else { std::path::absolute(folder)?.display().to_string() },
        base_url: folder.to_owned(),
        path: if path.is_file() { FilePattern::escape(pattern) } else { pattern.to_owned() },
    }))
}

/// Like an address that lacks its scheme, and has a user or a query.
fn may_hold_credentials(source: &str) -> bool {
    source.split('/').next().is_some_and(|host| host.contains('@'))
        || source.split_once('?').is_some_and(|(_, query)| query.contains('='))
}

/// Parsed here, since the argument parser's own error would repeat a credential that was given by mistake.
fn pair(text: &str, usage: &str) -> Result<(String, String), Fault> {
    let (name, secret) = text.split_once(['=', ':']).ok_or_else(|| {
        Fault::usage(format!("write {usage}")).remedy("SECRET is the name of a variable in the environment or `.env`.")
    })?;
    Ok((name.trim().to_owned(), secret.trim().to_owned()))
}

fn read_sample(source: &str) -> Result<SavedSample, Fault> {
    let sample = match source {
        "-" => SavedSample::of_stream(io::stdin()),
        _ => File::open(source).and_then(SavedSample::of_file),
    };
    sample.map_err(|error| {
        // An address without its scheme ends up here, and may hold credentials.
        let shown = source.split('?').next().and_then(|start| start.rsplit('@').next()).unwrap_or_default();
        Fault::usage(format!("the file {shown} can't be read"))
            .caused_by(error)
            .remedy("An address begins with https:// or http://.")
    })
}

/// Rewrites the package keys in a remedy as command-line options, since there is no package yet.
fn in_terms_of_options(text: &str) -> String {
    let options = [
        ("the action's `charset`", "--charset"),
        ("`csv.footerRows` on the action:", "--footer-rows:"),
        ("`excel.footerRows` on the action:", "--footer-rows:"),
        ("`dateOffset: ", "`--date-offset "),
    ];
    options.iter().fold(text.to_owned(), |text, (key, option)| text.replace(key, option))
}
