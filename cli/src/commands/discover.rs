//! `discover` and `suggest`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Result;
use inlet_discover::suggest::{self, Proposal};
use inlet_discover::{DiscoverOptions, FilesAddress};
use inlet_http::MAX_ANSWER_BYTES;
use inlet_package::PackageFiles;
use inlet_plan::{DatabaseKind, FilePattern, Format};
use inlet_value::Fault;

use crate::arguments::Discover;
use crate::host::Host;
use crate::{Exit, output};

/// Never reads the package file, because `inlet discover > FILE` may just have truncated it.
pub async fn discover(host: &Host, arguments: Discover) -> Result<Exit> {
    let Discover { source, records, bearer, basic, header, charset, footer_rows, date_offset, .. } = arguments;
    let source = source.unwrap_or_default();
    let basic = basic.map(|text| pair(&text, "--basic USER=SECRET")).transpose()?;
    let headers = header.iter().map(|text| pair(text, "--header NAME=SECRET")).collect::<Result<_, _>>()?;
    let options = DiscoverOptions { records, bearer, basic, headers, charset, footer_rows, date_offset };
    let ports = host.engine.ports();
    let discovery = if let Some((url, reachable)) = database(&source)? {
        inlet_discover::from_database(ports, &url, &reachable, &options).await
    } else if let Some(files) = files(&source)? {
        inlet_discover::from_files(ports, &files, &options).await
    } else if source.contains("://") {
        inlet_discover::from_url(ports, &source, &options).await
    } else {
        let name = Path::new(&source).file_stem().and_then(|stem| stem.to_str()).filter(|_| source != "-");
        inlet_discover::from_sample(read_sample(&source)?.into(), name, &options).await
    };
    let discovery = discovery.map_err(|fault| fault.reworded(in_terms_of_options))?;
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

fn read_sample(source: &str) -> Result<Vec<u8>, Fault> {
    let mut sample = Vec::new();
    let reader = if source == "-" {
        Ok(Box::new(io::stdin()) as Box<dyn Read>)
    } else {
        File::open(source).map(|file| Box::new(file) as _)
    };
    reader.and_then(|reader| reader.take(MAX_ANSWER_BYTES + 1).read_to_end(&mut sample)).map_err(|error| {
        // An address without its scheme ends up here, and may hold credentials.
        let shown = source.split('?').next().and_then(|start| start.rsplit('@').next()).unwrap_or_default();
        Fault::usage(format!("the file {shown} can't be read"))
            .caused_by(error)
            .remedy("An address begins with https:// or http://.")
    })?;
    if sample.len() as u64 > MAX_ANSWER_BYTES {
        let trouble = format!("the sample is larger than the limit of {} MB", MAX_ANSWER_BYTES >> 20);
        return Err(Fault::usage(trouble).remedy("Give its first rows."));
    }
    Ok(sample)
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
