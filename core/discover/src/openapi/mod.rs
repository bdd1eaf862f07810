//! Discovers an API from its OpenAPI or Swagger description, and tries its lists where that is safe.

mod description;
mod lists;

use inlet_plan::{Auth, Setting};
use inlet_value::path::find;
use inlet_value::{Fault, Result, Value, encode_segment};
use url::Url;

pub use description::Description;
use lists::{DescribedList, ParentList};

use super::DiscoverOptions;
use super::draft::{self, Discovered, DraftAction, DraftBound, DraftCollection, DraftConnector, DraftEach};
use super::explorer::Explorer;
use super::paging;
use super::sample::SampleSize;
use super::words::{self, Names};
use super::yaml::YamlNode;

/// For how many parents a list is tried.
const TRIED_PARENTS: usize = 10;

const UNTRIED: &str = "No request was tried, so check the paging and the keys with `inlet preview`.";

/// The credentials were given for the description's origin, so a server elsewhere isn't called.
pub async fn explore(
    explorer: &mut Explorer,
    description: &Description,
    own: &Url,
    options: &DiscoverOptions,
) -> Result<Discovered> {
    let Some(server) = description.server(Some(own)).ok().filter(|server| server.origin() == own.origin()) else {
        let mut connector = DraftConnector::new(&explorer.connector.key, Setting::Literal(String::new()), options)?;
        let findings = of_description(description, Some(own), &mut connector, options)?;
        explorer.connector.access.iter().try_for_each(|access| access.check(&connector.base_url))?;
        explorer.connector = connector;
        return Ok(findings);
    };
    explore_at(explorer, description, &server, options).await
}

pub async fn explore_at(
    explorer: &mut Explorer,
    description: &Description,
    server: &Url,
    options: &DiscoverOptions,
) -> Result<Discovered> {
    explorer.settle(None, server.as_str().trim_end_matches('/'));
    let lists = lists::lists(description);
    let mut outcomes: Vec<(String, Result<DraftCollection>)> = Vec::new();
    let (mut warnings, mut is_cut) = (Vec::new(), false);
    for (list, parent) in chosen(description, &lists, options)? {
        let mut collection = untried(list, parent.as_ref());
        collection.bound = if list.has_bound() { DraftBound::Suffix("_gte") } else { DraftBound::Unknown };
        let tried = match &parent {
            None => {
                settle_start(explorer, list, &mut collection.action).await;
                explorer.read(&collection.action, SampleSize::GLANCE).await.map(|sample| collection.sample = sample)
            }
            Some(parent) => match outcomes.iter().find(|(path, _)| path == parent.path) {
                Some((_, Ok(rows))) => {
                    let tried = try_for_parents(explorer, list, &mut collection, parent, &rows.sample.rows).await;
                    tried.map_err(|fault| fault.within(parent.guess()))
                }
                _ => Err(Fault::permanent(format!("it is read for each of `{}`", parent.path))),
            },
        };
        let (rows, is_one_page) =
            (collection.sample.rows.len(), collection.sample.rows.len() == collection.sample.first_page);
        if tried.is_ok() && is_one_page && list.cap().is_some_and(|(_, most)| most.is_none_or(|most| rows >= most)) {
            is_cut |= list.cap().is_some_and(|(_, most)| most.is_some());
            warnings.extend(unknown_paging(list));
        }
        outcomes.push((list.path.to_owned(), tried.map(|()| collection)));
    }
    let findings = Discovered::of_service(outcomes, options)?;
    Ok(Discovered { warnings: [findings.warnings, warnings].concat(), needs_edit: is_cut, ..findings })
}

fn unknown_paging(list: &DescribedList<'_>) -> Option<String> {
    let ((size, _), path) = (list.cap()?, list.path);
    Some(format!(
        "`{path}` takes `{size}`, but no way to a next page was found. If rows are missing, add `pagination`."
    ))
}

/// Makes pages count from 0 if that page has rows of its own. Returns whether it has.
async fn settle_start(explorer: &Explorer, list: &DescribedList<'_>, action: &mut DraftAction) -> bool {
    let Some((zero, one)) = list.pagination(Some(0)).zip(list.pagination(Some(1))) else { return false };
    let first = async |pagination: &YamlNode| {
        explorer.read(&action.paged(pagination.clone()), SampleSize::ONE_PAGE).await.ok()?.rows.into_iter().next()
    };
    let counts_from_zero = zero.lines() != one.lines()
        && match first(&zero).await {
            Some(row) => first(&one).await.is_none_or(|other| paging::identity(&other) != paging::identity(&row)),
            None => false,
        };
    if counts_from_zero {
        action.pagination = Some(zero);
    }
    counts_from_zero
}

/// Gives `connector` the description's server, and its credentials unless the user has named some.
pub fn of_description(
    description: &Description,
    own: Option<&Url>,
    connector: &mut DraftConnector,
    options: &DiscoverOptions,
) -> Result<Discovered> {
    let lists = lists::lists(description);
    let collections = chosen(description, &lists, options)?;
    let mut warnings = vec![UNTRIED.to_owned()];
    warnings.extend(collections.iter().filter_map(|(list, _)| unknown_paging(list)));
    let collections = collections.iter().map(|(list, parent)| untried(list, parent.as_ref())).collect();
    connector.base_url = match description.server(own) {
        Ok(server) => Setting::Literal(server.as_str().trim_end_matches('/').to_owned()),
        Err(server) => {
            let setting = words::variable(&format!("{} url", connector.key));
            warnings
                .push(format!("Set {setting} to the API's full address, which the description gives as `{server}`."));
            Setting::Env(setting)
        }
    };
    if matches!(connector.auth, Auth::None) && connector.secret_headers.is_empty() {
        warnings.extend(add_credentials(description, connector));
    }
    Ok(Discovered { collections, warnings, needs_edit: false })
}

/// Returns what the user has to set.
pub fn add_credentials(description: &Description, connector: &mut DraftConnector) -> Option<String> {
    let scheme = description.security_scheme()?;
    let [user, password, token] =
        ["user", "password", "token"].map(|name| words::variable(&format!("{} {name}", connector.key)));
    let mut secrets = token.clone();
    match (scheme.text("type").as_str(), scheme.text("in").as_str()) {
        ("apiKey", "query") => {
            connector.auth = Auth::ApiKeyParam { param: scheme.text("name"), value: Setting::Secret(token) }
        }
        ("apiKey", "header") => {
            connector.auth = Auth::ApiKeyHeader { header: scheme.text("name"), value: Setting::Secret(token) }
        }
        ("apiKey" | "mutualTLS", _) => return Some("Add `auth` to the connector.".to_owned()),
        (kind, _) if kind == "basic" || scheme.text("scheme").eq_ignore_ascii_case("basic") => {
            secrets = format!("{user} and {password}");
            connector.auth = Auth::Basic { username: Setting::Secret(user), password: Setting::Secret(password) };
        }
        _ => connector.auth = Auth::Bearer { token: Setting::Secret(token) },
    }
    Some(format!("Set {secrets}, in the environment or `.env`."))
}

type ChosenList<'a, 'l> = (&'l DescribedList<'a>, Option<ParentList<'a>>);

/// The lists to import, with the parents that they need before them.
fn chosen<'a, 'l>(
    description: &'a Description,
    lists: &'l [DescribedList<'a>],
    options: &DiscoverOptions,
) -> Result<Vec<ChosenList<'a, 'l>>> {
    let records = options.records.iter().map(|path| path.trim_start_matches('/').to_owned()).collect();
    let options = DiscoverOptions { records, ..options.clone() };
    let readable = lists.iter().map(|list| (list, list.parent(description, lists, &options.records)));
    let mut readable: Vec<_> = readable.filter(|(list, parent)| parent.is_some() || !list.needs_parent()).collect();
    readable.sort_by_key(|(_, parent)| parent.is_some());
    let is_readable = |path: &str| readable.iter().any(|(list, _)| list.path == path);
    let is_described = |path: &str| !description.root().get("paths").get(&format!("/{path}")).is_null();
    let remedy = "References to other files, and rows of several shapes or without a schema, aren't read. Give the \
                  list's own URL instead.";
    if let Some(path) = options.records.iter().find(|path| !is_readable(path)) {
        let alike = readable.iter().map(|(list, _)| list.path.to_owned()).filter(|it| it.contains(path.as_str()));
        let alike = Vec::from_iter(alike);
        if is_described(path) {
            let cause = format!("`{path}` lists no objects, or needs a value that no list gives");
            return Err(Fault::usage(cause).remedy(remedy));
        } else if !alike.is_empty() {
            let choice = draft::advice_to_pick(alike.into_iter());
            return Err(Fault::usage(format!("the description has no path `{path}`")).remedy(choice));
        }
    }
    if readable.is_empty() {
        return Err(Fault::permanent("the description has no list that can be read without arguments").remedy(remedy));
    }
    let mut paths = draft::chosen(readable.iter().map(|(list, _)| list.path.to_owned()).collect(), &options)?;
    let parents = readable.iter().filter(|(list, _)| paths.iter().any(|path| path == list.path));
    let parents: Vec<_> = parents.filter_map(|(_, parent)| Some(parent.as_ref()?.path.to_owned())).collect();
    paths.extend(parents);
    readable.retain(|(list, _)| paths.iter().any(|path| path == list.path));
    Ok(readable)
}

fn untried(list: &DescribedList<'_>, parent: Option<&ParentList<'_>>) -> DraftCollection {
    let each = parent.map(|parent| {
        // A parameter's own name could be that of a built-in placeholder, or of a secret.
        let (mut names, mut path, mut args) = (Names::default(), list.path.to_owned(), Vec::new());
        for (parameter, steps) in &parent.arguments {
            let name = names.claim(&words::key(&words::split(&format!("parent {}", steps.join(" "))), "parent"));
            path = path.replacen(&format!("{{{parameter}}}"), &format!("{{{name}}}"), 1);
            args.push((name, inlet_expr::path_of(steps)));
        }
        DraftEach { parent: parent.path.to_owned(), path, args }
    });
    DraftCollection { action: list.action(), hints: list.hints(), each, ..DraftCollection::default() }
}

/// Takes the sample from the parent with most rows, and leaves the action at that parent's path.
async fn try_for_parents(
    explorer: &Explorer,
    list: &DescribedList<'_>,
    collection: &mut DraftCollection,
    parent: &ParentList<'_>,
    rows: &[Value],
) -> Result<()> {
    let template = collection.action.clone();
    let action_for = |row: &Value| {
        let path = parent.arguments.iter().try_fold(template.path.clone(), |path, (name, steps)| {
            let value = find(row, steps).filter(|value| !value.is_null())?.to_text();
            Some(path.replace(&format!("{{{name}}}"), &encode_segment(&value)))
        });
        Some(DraftAction { path: path?, ..template.clone() })
    };
    let (mut has_worked, mut lacks_some, mut refusal) = (false, false, None);
    for mut action in rows.iter().filter_map(action_for).take(TRIED_PARENTS) {
        action.pagination.clone_from(&collection.action.pagination);
        if collection.sample.rows.is_empty() && settle_start(explorer, list, &mut action).await {
            collection.action.pagination.clone_from(&action.pagination);
        }
        match explorer.read(&action, SampleSize::TWO_PAGES).await {
            Ok(sample)
                if !std::mem::replace(&mut has_worked, true) || sample.rows.len() > collection.sample.rows.len() =>
            {
                (collection.action, collection.sample) = (action, sample);
            }
            Ok(_) => {}
            Err(fault) => {
                action.settings.push(none_if_not_found());
                if explorer.read(&action, SampleSize::TWO_PAGES).await.is_err() {
                    return Err(fault);
                }
                (lacks_some, refusal) = (true, Some(fault));
            }
        }
    }
    // What holds for one parent's rows needn't hold for the others'.
    collection.sample.is_whole = false;
    collection.action.settings.extend(lacks_some.then(none_if_not_found));
    refusal.filter(|_| !has_worked).map_or(Ok(()), Err)
}

fn none_if_not_found() -> (&'static str, YamlNode) {
    let rule = YamlNode::map([("status", YamlNode::Number(404)), ("then", "empty".into())]);
    ("errors", YamlNode::List(vec![rule]).inline().noted(Some("some parents have no such list")))
}
