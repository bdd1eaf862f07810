//! Discovers files and databases, which can say themselves what they hold.

use std::collections::HashMap;

use inlet_plan::{DatabaseKind, Format, Setting};
use inlet_ports::{Collection, Ports};
use inlet_value::{Fault, Result};
use percent_encoding::percent_decode_str;
use url::Url;

use super::document::table_layout;
use super::draft::{self, Discovered, DraftAction, DraftBound, DraftCollection, DraftConnector};
use super::pasted::with_pasted;
use super::profile::ProfileHints;
use super::sample::{self, RowSample, SampleSize};
use super::{DiscoverOptions, Discovery, explorer, pasted, words};

pub struct FilesAddress {
    /// As the package is to name it.
    pub base_url: String,
    /// The same place, as it can be read from here.
    pub reachable: String,
    /// A pattern. `*` takes each file by itself.
    pub path: String,
}

pub async fn from_files(ports: &Ports, files: &FilesAddress, options: &DiscoverOptions) -> Result<Discovery> {
    let last_name =
        |path: &str| words::split(path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default());
    let key = words::key(&last_name(&files.path), &words::key(&last_name(&files.base_url), "files"));
    let connector = DraftConnector {
        api: Some("files"),
        ..DraftConnector::new(&key, Setting::Literal(files.reachable.clone()), options)?
    };
    let any = any_file(&files.path, options);
    let findings = explore(ports, &connector, &any, options).await?;
    super::write(None, &DraftConnector { base_url: Setting::Literal(files.base_url.clone()), ..connector }, findings)
        .await
}

/// `reachable` is `url` with a SQLite file's path made absolute. A password in the URL becomes a secret.
pub async fn from_database(ports: &Ports, url: &str, reachable: &str, options: &DiscoverOptions) -> Result<Discovery> {
    let name = url.split('?').next().and_then(|place| place.rsplit(['/', ':']).next()?.split('.').next());
    let key = words::key(&words::split(name.filter(|name| !name.contains('@')).unwrap_or_default()), "database");
    let (mut base_url, mut pasted) = (Setting::Literal(url.to_owned()), HashMap::new());
    let mut read_from = Setting::Literal(reachable.to_owned());
    if DatabaseKind::of_url(url) != Some(DatabaseKind::Sqlite) {
        let mut parsed =
            Url::parse(url).ok().filter(|url| !url.path().contains('@') && url.fragment().is_none()).ok_or_else(
                || Fault::usage("this is no database's URL").remedy("Percent-encode any of `@:/?%#` in the password."),
            )?;
        if let Some(password) = parsed.password() {
            let name = words::variable(&format!("{key} password"));
            pasted.insert(name.clone(), percent_decode_str(password).decode_utf8_lossy().into_owned());
            _ = parsed.set_password(None);
            base_url = Setting::Mixed(parsed.as_str().replacen('@', &format!(":{{secret.{name}}}@"), 1));
        } else if parsed.query_pairs().any(|(name, _)| name == "password" || name == "sslrootcert") {
            let name = words::variable(&format!("{key} url"));
            pasted.insert(name.clone(), url.to_owned());
            base_url = Setting::Secret(name);
        }
        read_from = base_url.clone();
    }
    let connector = DraftConnector { api: Some("sql"), ..DraftConnector::new(&key, read_from, options)? };
    let mut findings = explore(&with_pasted(ports, pasted.clone()), &connector, &any_table(), options).await?;
    findings.warnings.extend(pasted::advice("address", &pasted));
    super::write(None, &DraftConnector { base_url, ..connector }, findings).await
}

/// `any` is an action with which the source can be asked what it holds.
pub async fn explore(
    ports: &Ports,
    connector: &DraftConnector,
    any: &DraftAction,
    options: &DiscoverOptions,
) -> Result<Discovered> {
    let collections = sample::collections(ports, &explorer::plan_of(connector, any, None)?).await?;
    if collections.is_empty() {
        return Err(Fault::permanent("the database has no table that this user may read").remedy("Check the URL."));
    }
    let listed_name = |picked: &String| {
        let qualified = || collections.iter().find(|it| it.qualified_name.as_ref() == Some(picked));
        collections.iter().find(|it| it.name == *picked).or_else(qualified).map_or(picked, |it| &it.name).clone()
    };
    let options = &DiscoverOptions { records: options.records.iter().map(listed_name).collect(), ..options.clone() };
    let is_offered =
        |it: &&Collection| !it.is_derived || !options.records.is_empty() || collections.iter().all(|it| it.is_derived);
    let chosen = draft::chosen(collections.iter().filter(is_offered).map(|it| it.name.clone()).collect(), options)?;
    let mut outcomes = Vec::new();
    for collection in collections.into_iter().filter(|it| chosen.contains(&it.name)) {
        outcomes.push((collection.name.clone(), drafted(ports, connector, collection, options).await));
    }
    Discovered::of_service(outcomes, options)
}

async fn drafted(
    ports: &Ports,
    connector: &DraftConnector,
    collection: Collection,
    options: &DiscoverOptions,
) -> Result<DraftCollection> {
    let Collection { name, settings, columns, key, foreign_keys, file, .. } = collection;
    let settings = settings.into_iter().map(|(key, value)| (key, value.as_str().into())).collect();
    let (action, format) =
        (DraftAction { settings, ..DraftAction::default() }, file.as_deref().and_then(Format::of_file));
    let hints = format.as_ref().map(ProfileHints::of_format).unwrap_or_default();
    let completed = |rows: &[_]| {
        let mut action = if matches!(format, Some(Format::Excel(_)) | None) {
            action.clone()
        } else {
            with_options(action.clone(), options)
        };
        action.settings.extend(
            format.as_ref().filter(|_| hints.is_table).and_then(|it| table_layout(it, options.footer_rows, rows)),
        );
        action
    };
    let plan = explorer::plan_of(connector, &completed(&[]), None)?;
    let sample = RowSample::of_query(ports, &plan, &plan.mappings[0], None, SampleSize::THOROUGH).await?;
    if sample.rows.is_empty() && columns.is_empty() {
        return Err(Fault::permanent(format!("`{name}` has no rows to learn from")));
    }
    let declared = columns.into_iter().map(|(name, kind)| (vec![name], kind)).collect();
    let bound = if file.is_some() { DraftBound::Pointless } else { DraftBound::Sql };
    let action = completed(&sample.rows);
    Ok(DraftCollection {
        action,
        hints: ProfileHints { name, is_relation: file.is_none(), declared, key, foreign_keys, ..hints },
        sample,
        bound,
        ..DraftCollection::default()
    })
}

pub fn any_table() -> DraftAction {
    DraftAction { settings: vec![("table", "any".into())], ..DraftAction::default() }
}

pub fn any_file(pattern: &str, options: &DiscoverOptions) -> DraftAction {
    with_options(DraftAction { path: pattern.to_owned(), ..DraftAction::default() }, options)
}

fn with_options(mut action: DraftAction, options: &DiscoverOptions) -> DraftAction {
    action.settings.extend(options.charset.as_ref().map(|charset| ("charset", charset.into())));
    action
}
