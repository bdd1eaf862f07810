//! The streams of a connector, and how they depend on each other.

mod dependent;
mod incremental;
mod job;
mod plan;
mod query;
pub mod written;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use inlet_expr::Expr;
use inlet_plan::{DELTA_SINCE, PARENT_KEYS, RowOrigin, Stream};
use inlet_value::{Digest, closest};

use super::action::{CheckedAction, delta_since, mentions};
use super::names::Declared;
use super::report::{Report, TextSpan};
use super::request::Mention;
use crate::connector::WrittenConnector;
use dependent::{Parents, implied_each, is_about_parent};
pub use incremental::by_the_clock;
pub use job::WrittenJob;
use job::{CheckedJob, is_of_job};
pub use query::WrittenCondition;
use written::{WrittenStream, is_supplied, supplies};

/// The longest chain of streams that are read over each other's rows.
const MAX_CHAIN: usize = 10;

pub struct CheckedStream<'a> {
    own: StreamLink<'a>,
    /// Its parents, their parents and so on. `None` if one of them is unknown.
    ancestors: Option<Vec<StreamLink<'a>>>,
    /// If false, a placeholder without a value is already reported, or may result from a mistake that is.
    are_placeholders_known: bool,
    /// Made when a mapping first reads it.
    plan: OnceCell<Option<Arc<Stream>>>,
}

/// One stream of a chain, with its actions looked up.
#[derive(Clone)]
struct StreamLink<'a> {
    key: &'a str,
    /// `None` for an action that is a stream without being declared.
    written: Option<&'a WrittenStream>,
    /// With `unnest`, this is the action that fetches the rest of a truncated list.
    action: Option<&'a CheckedAction<'a>>,
    enrich: Vec<Option<&'a CheckedAction<'a>>>,
    fetch_one: Option<&'a CheckedAction<'a>>,
    job: Option<CheckedJob<'a>>,
}

/// The declared streams, and one for each action.
pub fn check_streams<'a>(
    connector: &'a WrittenConnector,
    actions: &'a Declared<CheckedAction<'a>>,
    report: &mut Report,
) -> Declared<CheckedStream<'a>> {
    let is_whole = connector.streams.is_whole() && actions.is_whole() && !connector.origin.is_doubtful;
    let known = check_placeholders_are_known(connector, actions, report);
    let mut links = Declared::new("stream", is_whole);
    let jobs = actions.iter().filter_map(|(key, action)| Some((key, action.written.job.get()?.check(actions, report))));
    let jobs: HashMap<_, _> = jobs.collect();
    for written in connector.streams.values() {
        let mut link = StreamLink::check(written, actions, report);
        let inherited =
            link.action.filter(|_| !link.is_unnest()).and_then(|action| jobs.get(action.written.key.text()?));
        link.job = written.job.get().map(|job| job.check(actions, report)).or(inherited.cloned());
        links.declare(&written.key, link, report);
    }
    if links.is_whole() && links.values().all(|link| link.action.is_some() || link.is_unnest()) {
        check_delta_since_is_filled(connector, actions, &links, report);
    }
    for (key, action) in actions.iter() {
        let job = jobs.get(key).cloned();
        links.imply(
            key,
            StreamLink { key, written: None, action: Some(action), enrich: Vec::new(), fetch_one: None, job },
        );
    }
    for link in links.values().filter(|_| known) {
        if let Some(written) = link.written {
            link.check_arguments(written.action.or(&written.key).at, report);
        }
    }
    links.map(|link| CheckedStream {
        own: link.clone(),
        ancestors: link.ancestors(&links, report),
        are_placeholders_known: known,
        plan: OnceCell::new(),
    })
}

/// Reports the placeholders outside paths that no stream has a value for. Returns false if it reports any, or can't
/// tell.
fn check_placeholders_are_known(
    connector: &WrittenConnector,
    actions: &Declared<CheckedAction>,
    report: &mut Report,
) -> bool {
    if !connector.streams.is_whole() || !connector.streams.values().all(WrittenStream::is_clear) {
        return false;
    }
    let streams = || connector.streams.values();
    let supplied: HashSet<_> =
        streams().flat_map(|stream| stream.supplied().chain(stream.supplied_to_calls())).collect();
    let in_actions = actions.values().flat_map(CheckedAction::other_mentions);
    let all = mentions(&connector.params, &connector.headers)
        .chain(in_actions)
        .chain(streams().flat_map(WrittenStream::mentions));
    let before = report.count();
    let has_jobs = streams().any(|it| it.job.is_given()) || actions.values().any(|it| it.written.job.is_given());
    let is_known =
        |it: &Mention| is_supplied(None, it) || supplied.contains(it.name.as_str()) || has_jobs && is_of_job(&it.name);
    // A catalog has actions for which a package's streams supply the values, if it reads them at all.
    let is_open = connector.catalog.get() == Some(&true);
    for Mention { name, at } in all.filter(|it| !is_known(it) && !is_open) {
        if report.is_full() {
            break;
        }
        let help = match closest(name, [DELTA_SINCE, "since", PARENT_KEYS].into_iter().chain(supplied.iter().copied()))
        {
            Some("since") => "Did you mean `{deltaSince}`?".into(),
            Some(meant) => format!("Did you mean `{{{meant}}}`?"),
            None => {
                format!("Give it a value under a stream's `args`. To send the braces as text, write `{{{{{name}}}}}`.")
            }
        };
        report.add(*at, format!("unknown placeholder `{{{name}}}`"), help);
    }
    report.count() == before
}

fn check_delta_since_is_filled(
    connector: &WrittenConnector,
    actions: &Declared<CheckedAction>,
    links: &Declared<StreamLink>,
    report: &mut Report,
) {
    let incremental = links.values().filter(|link| link.may_be_incremental());
    let filled: HashSet<_> = incremental.filter_map(|link| link.action?.written.key.text()).collect();
    let unfilled = actions.iter().filter(|(key, _)| !filled.contains(key));
    let in_defaults = delta_since(mentions(&connector.params, &connector.headers)).filter(|_| filled.is_empty());
    for at in unfilled.filter_map(|(_, action)| action.own_delta_since()).chain(in_defaults) {
        let help = "Declare a stream for the action under `streams`, with `incremental`.";
        report.add(at, "`{deltaSince}` would never be sent, since no incremental stream uses it", help);
    }
}

impl<'a> StreamLink<'a> {
    fn check(written: &'a WrittenStream, actions: &'a Declared<CheckedAction<'a>>, report: &mut Report) -> Self {
        written.check(report);
        let mut call = |reference, args: &super::config_field::ConfigField<_>, is_doubtful: bool| {
            let action = actions.find(reference, report)?;
            action.check_takes_arguments(reference.at, report);
            if !is_doubtful {
                args.check_call(action, reference.at, report);
            }
            Some(action)
        };
        let enrich = written.enrich.values().map(|it| call(&it.action, &it.args, it.origin.is_doubtful)).collect();
        let fetch_one = written.fetch_one.get().and_then(|it| call(&it.action, &it.args, !it.args.is_given()));
        let action = match written.unnest.get() {
            Some(unnest) => call(unnest.action.or(&written.action), &unnest.args, unnest.origin.is_doubtful),
            None if written.unnest.is_broken() => None,
            None => {
                let action =
                    actions.find_or_namesake(&written.action, &written.key, written.origin.is_doubtful, report);
                action.inspect(|action| {
                    if !written.origin.is_doubtful {
                        written.check_query(action, report)
                    }
                })
            }
        };
        Self {
            key: written.key.text().unwrap_or_default(),
            written: Some(written),
            action,
            enrich,
            fetch_one,
            job: None,
        }
    }

    fn is_unnest(&self) -> bool {
        self.written.is_some_and(|stream| stream.unnest.is_given())
    }

    fn may_be_incremental(&self) -> bool {
        self.written.is_some_and(|it| it.incremental.is_given() || it.delta_filter.is_given() || it.origin.is_doubtful)
            || self.implied_incremental().is_some()
    }

    /// The placeholders in the requests that list its rows.
    fn mentions(&self) -> impl Iterator<Item = &Mention> {
        let own = self.written.into_iter().flat_map(WrittenStream::mentions);
        self.action.filter(|_| !self.is_unnest()).into_iter().flat_map(CheckedAction::mentions).chain(own)
    }

    /// A placeholder for a parent, in a stream that names no parents.
    fn orphan_mention(&self) -> Option<&Mention> {
        let has_parents = self.written.is_some_and(|stream| stream.each.is_given() || stream.origin.is_doubtful);
        self.mentions().find(|mention| is_about_parent(mention) && !has_parents)
    }

    fn check_arguments(&self, at: TextSpan, report: &mut Report) {
        let Some(action) = self.action.filter(|action| action.is_clear() && !self.is_unnest()) else { return };
        let missing = self
            .mentions()
            .find(|mention| !is_supplied(self.written, mention))
            .or_else(|| self.job.as_ref()?.unsupplied(self.written))
            .map(|it| format!("{{{}}}", it.name));
        let variable = || action.missing_variable(|name| supplies(self.written, name)).map(|name| format!("${name}"));
        if let (Some(missing), Some(key)) = (missing.or_else(variable), action.written.key.text()) {
            let message = format!("the action `{key}` can't be read as this stream, since it needs `{missing}`");
            report.add(at, message, "Write the value into the action, or declare a stream with `args` or `each`.");
        }
    }

    /// For a stream that is read on its own, or as the parents of another.
    fn check_needs_no_parent(&self, at: TextSpan, report: &mut Report) {
        if let Some(Mention { name, .. }) = self.orphan_mention() {
            let message = format!("the stream `{}` uses `{{{name}}}`, but has no parents", self.key);
            report.add(at, message, "Give the stream an `each`, or read it in a mapping that is a composite child.");
        }
    }

    fn ancestors(&self, links: &Declared<Self>, report: &mut Report) -> Option<Vec<Self>> {
        let Some((written, reference)) = self.written.and_then(|it| Some((it, it.parents()?))) else {
            return Some(Vec::new());
        };
        let mut ancestors = vec![links.find(reference, report)?.clone()];
        while let Some(reference) = ancestors.last()?.written.and_then(WrittenStream::parents) {
            if ancestors.len() + 1 >= MAX_CHAIN {
                let (message, help) = match ancestors.iter().any(|ancestor| ancestor.key == self.key) {
                    true => (
                        format!("the stream `{}` is read over its own rows", self.key),
                        "Begin with a stream that has no parents.",
                    ),
                    false => (
                        format!("the chain of parents is longer than the limit of {MAX_CHAIN}"),
                        "Check it for a cycle.",
                    ),
                };
                report.add(written.parents()?.at, message, help);
                return None;
            }
            ancestors.push(links.find(reference, report)?.clone());
        }
        let parents = &ancestors[0];
        if parents.written.is_none() {
            parents.check_arguments(reference.at, report);
        }
        parents.check_needs_no_parent(reference.at, report);
        if let Some(each) = written.each.get() {
            if parents.written.is_some_and(|it| it.key_parts() > 1) && self.mentions().any(|it| it.name == PARENT_KEYS)
            {
                report.add(
                    reference.at,
                    "`{parentKeys}` can't stand for a key of several parts",
                    "Use `args` instead.",
                );
            }
            if each.parents.get() == Some(&Parents::Changed) && !Self::may_have_deltas(&ancestors) {
                let message = format!("the stream `{}` can't tell which of its rows changed", parents.key);
                report.add(each.parents.at, message, "Give it `incremental`, or read `all` parents.");
            }
        }
        Some(ancestors)
    }

    /// Whether the first of a chain has a watermark, of its own or from its parents.
    fn may_have_deltas(chain: &[Self]) -> bool {
        chain.split_first().is_some_and(|(first, rest)| {
            first.may_be_incremental() || first.follows_parents() && Self::may_have_deltas(rest)
        })
    }

    fn follows_parents(&self) -> bool {
        let each = self.written.and_then(|stream| stream.each.get());
        self.is_unnest() || each.is_some_and(|each| each.parents.get() == Some(&Parents::Changed))
    }
}

impl CheckedStream<'_> {
    /// Whether its rows certainly have no change stamp.
    pub fn lacks_stamp(&self) -> bool {
        match self.own.written.and_then(|stream| stream.incremental.get()) {
            Some(incremental) => !incremental.field.is_given() && !incremental.origin.is_doubtful,
            None => !self.own.may_be_incremental() || self.own.by_new_files().is_some(),
        }
    }

    /// The stream for the mapping that names it at `at`.
    pub fn plan(&self, at: TextSpan, report: &mut Report) -> Option<Arc<Stream>> {
        self.plan_under(None, at, report)
    }

    /// As [`Self::plan`]. For a composite child, `parent` is the stream of its parent mapping and the key of that
    /// mapping's rows, over which the child is read if its requests have placeholders for a parent but no `each`.
    pub fn plan_under(
        &self,
        parent: Option<(&Arc<Stream>, &[Expr])>,
        at: TextSpan,
        report: &mut Report,
    ) -> Option<Arc<Stream>> {
        if self.own.written.is_none() && self.are_placeholders_known {
            self.own.check_arguments(at, report);
        }
        let links = self.ancestors.iter().flatten().chain([&self.own]);
        links.filter_map(|link| link.action).for_each(|action| action.check_can_be_read(at, report));
        let stream = self.plan.get_or_init(|| self.build()).clone();
        let (Some(mention), Some((parents, parent_key))) = (self.own.orphan_mention(), parent) else {
            self.own.check_needs_no_parent(at, report);
            return stream;
        };
        let (stream, query) = stream.as_deref().and_then(|stream| Some((stream.clone(), stream.query()?.clone())))?;
        let Some(each) = implied_each(parents.clone(), parent_key, &query) else {
            report.add(
                mention.at,
                "`{parentKeys}` can't stand for a key of several parts",
                "Use `{parent.attribute}`.",
            );
            return None;
        };
        // Mappings that name one stream share its read. With different parents they can't, so the key includes the
        // parent.
        let key = format!("{}-per-{}", stream.key, parents.key);
        Some(Arc::new(Stream { key, origin: RowOrigin::Each(each.into(), query), ..stream }))
    }

    fn build(&self) -> Option<Arc<Stream>> {
        let mut chain = self.ancestors.as_ref()?.iter().rev().chain([&self.own]);
        chain.try_fold(None, |parents, link| link.build(parents).map(|stream| Some(Arc::new(stream))))?
    }

    pub fn digest(&self) -> Digest {
        self.ancestors.iter().flatten().map(StreamLink::digest).fold(self.own.digest(), Digest::then)
    }

    /// A digest of the settings that may affect which rows the source lists.
    pub fn scope(&self) -> Digest {
        self.ancestors.iter().flatten().map(StreamLink::scope).fold(self.own.scope(), Digest::then)
    }

    /// Whether its requests have placeholders for a parent that no `each` names.
    pub fn needs_parents(&self) -> bool {
        self.own.orphan_mention().is_some()
    }
}
