//! The rows that an action gives, and how changes to them are found.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use chrono::TimeDelta;
use chrono_tz::Tz;

use super::action::{CheckedAction, delta_since};
use super::connector::WrittenConnector;
use super::grammar::keys;
use super::names::{Declared, Key};
use super::placeholder::placeholders;
use super::report::{Report, Span};
use super::scalars::{Minutes, Whole};
use super::slot::OneOrMore;
use crate::expr::Expr;
use crate::plan::{Incremental, Stream};
use crate::time::StampFormat;
use crate::value::Digest;

const DEFAULT_LOOKBACK: TimeDelta = TimeDelta::minutes(5);

keys! {
    pub struct WrittenStream is "a stream" {
        /// Names the stream for mappings.
        Required "key" => key: Key,
        /// The action that reads it. Default: the stream's key.
        Optional "action" => action: Key,
        /// What identifies a row at the source; a list for several parts. Default: `id`.
        Optional "primaryKey" => primary_key: OneOrMore<Expr>,
        /// Reads only what changed since the last run.
        Optional "incremental" => incremental: WrittenIncremental,
        /// Stops after this many rows, which leaves the read incomplete.
        Optional "maxRecords" => max_records: Whole<1>,
    }
    not built: ["filter", "deltaFilter", "filterArg", "enrich", "unnest", "each", "window"]
}

keys! {
    pub struct WrittenIncremental is "`incremental`" {
        /// The row's change stamp. Without it, the watermark is the start of the last complete read.
        Optional "field" => field: Expr,
        /// How the source spells stamps: `iso` (default), `epochSeconds`, `epochMillis` or a Joda pattern.
        Optional "format" => format: StampFormat,
        /// The zone of stamps that name none, and of the bound that is sent. Default: UTC.
        Optional "timezone" => timezone: Tz,
        /// How far before the watermark a read begins, to catch rows that were listed late. Default: 5.
        Optional "lookbackMinutes" => lookback: Minutes<0>,
        /// The parameter that carries the watermark.
        Optional "arg" => arg: String,
        /// The text that is sent, with `{since}` where the watermark goes.
        Optional "template" => template: String,
    }
}

pub struct CheckedStream<'a> {
    key: &'a str,
    /// `None` for an action that is a stream without being declared.
    written: Option<&'a WrittenStream>,
    action: Option<&'a CheckedAction<'a>>,
    /// Made when a mapping first reads it.
    plan: OnceCell<Option<Arc<Stream>>>,
}

/// The declared streams, and one for each action.
pub fn check_streams<'a>(
    connector: &'a WrittenConnector,
    actions: &'a Declared<CheckedAction<'a>>,
    report: &mut Report,
) -> Declared<CheckedStream<'a>> {
    let is_whole = connector.streams.is_whole() && actions.is_whole() && !connector.origin.is_doubtful;
    let mut streams = Declared::new("stream", is_whole);
    for written in connector.streams.values() {
        let action = actions.find_or_namesake(&written.action, &written.key, written.origin.is_doubtful, report);
        written.check(action, report);
        let key = written.key.text().unwrap_or_default();
        let stream = CheckedStream { key, written: Some(written), action, plan: OnceCell::new() };
        streams.declare(&written.key, stream, report);
    }
    if streams.is_whole() && streams.values().all(|stream| stream.action.is_some()) {
        check_delta_since_is_filled(connector, actions, &streams, report);
    }
    for (key, action) in actions.iter() {
        streams.imply(key, CheckedStream { key, written: None, action: Some(action), plan: OnceCell::new() });
    }
    streams
}

fn check_delta_since_is_filled(
    connector: &WrittenConnector,
    actions: &Declared<CheckedAction>,
    streams: &Declared<CheckedStream>,
    report: &mut Report,
) {
    let incremental = streams.values().filter(|stream| stream.may_be_incremental());
    let filled: HashSet<_> = incremental.filter_map(|stream| stream.action?.written.key.text()).collect();
    let unfilled = actions.iter().filter(|(key, _)| !filled.contains(key));
    let in_defaults = delta_since(&connector.params, &connector.headers).filter(|_| filled.is_empty());
    for at in unfilled.filter_map(|(_, action)| action.own_delta_since()).chain(in_defaults) {
        let help = "Declare a stream for the action under `streams`, with `incremental`.";
        report.add(at, "`{deltaSince}` would never be sent, since no incremental stream uses it", help);
    }
}

fn check_needs_no_argument(action: &CheckedAction, at: Span, report: &mut Report) {
    if let (Some(argument), Some(key)) = (action.path_argument(), action.written.key.text()) {
        let message = format!("the action `{key}` can't be read as a stream, since its path needs `{{{argument}}}`");
        report.add(at, message, "Write the value into the path.");
    }
}

impl WrittenStream {
    fn check(&self, action: Option<&CheckedAction>, report: &mut Report) {
        let key_parts = self.primary_key.get().map_or(1, |parts| parts.0.0.len());
        if key_parts == 0 {
            report.add(self.primary_key.at, "`primaryKey` is empty", "Name a property, or remove the key.");
        }
        if let Some(incremental) = self.incremental.get() {
            incremental.check_template(report);
        }
        let Some(action) = action.filter(|_| !self.origin.is_doubtful) else { return };
        check_needs_no_argument(action, self.action.or(&self.key).at, report);
        if key_parts > 1 && action.pagination().is_some_and(|pagination| pagination.follows_primary_key()) {
            let help = "Add `cursorPath`, `cursorHeader` or `cursorField` to the pagination.";
            report.add(self.primary_key.at, "a key of several parts can't be the next cursor", help);
        }
        if let Some(incremental) = self.incremental.get() {
            incremental.check_sending(action, report);
        }
    }
}

impl WrittenIncremental {
    fn check_template(&self, report: &mut Report) {
        let Some(template) = self.template.get() else { return };
        if let Some(other) = placeholders(template).find(|found| found.name != "since") {
            let at = report.narrow(self.template.at, template, other.bytes);
            report.add(at, format!("unknown placeholder `{{{}}}`", other.name), "A template knows `{since}`.");
        } else if !template.contains("{since}") {
            report.add(self.template.at, "`template` has no `{since}`", "Put `{since}` where the watermark goes.");
        }
    }

    fn check_sending(&self, action: &CheckedAction, report: &mut Report) {
        if let Some(arg) = self.arg.get().filter(|arg| action.pagination().is_some_and(|paging| paging.sends(arg))) {
            let help = "Name the parameter by which the source filters on change stamps.";
            report.add(self.arg.at, format!("`{arg}` carries a paging value already"), help);
        }
        if self.arg.is_given() || !action.lacks_delta_since() || self.origin.is_doubtful {
            return;
        }
        if self.template.is_given() {
            let help = "Name the parameter that carries it with `arg`, or put `{deltaSince}` into the request.";
            self.template.needs(&self.arg, help, report);
        } else if !self.field.is_given() {
            let help = "Name the rows' change stamp with `field`, or the parameter for the watermark with `arg`.";
            report.add(self.origin.at, "`incremental` has no way to tell what changed", help);
        }
    }

    fn plan(&self) -> Incremental {
        Incremental {
            field: self.field.cloned(),
            format: self.format.cloned().unwrap_or_default(),
            timezone: self.timezone.cloned().unwrap_or(Tz::UTC),
            lookback: self.lookback.get().map_or(DEFAULT_LOOKBACK, Minutes::duration),
            arg: self.arg.cloned(),
            template: self.template.cloned(),
        }
    }
}

impl CheckedStream<'_> {
    fn may_be_incremental(&self) -> bool {
        self.written.is_some_and(|stream| stream.incremental.is_given() || stream.origin.is_doubtful)
    }

    /// Whether it is sure that its rows have no change stamp.
    pub fn lacks_stamp(&self) -> bool {
        match self.written.and_then(|stream| stream.incremental.get()) {
            Some(incremental) => !incremental.field.is_given() && !incremental.origin.is_doubtful,
            None => !self.may_be_incremental(),
        }
    }

    /// The stream for the mapping that names it at `at`.
    pub fn plan(&self, at: Span, report: &mut Report) -> Option<Arc<Stream>> {
        let action = self.action?;
        if self.written.is_none() {
            check_needs_no_argument(action, at, report);
        }
        self.plan.get_or_init(|| self.build(action).map(Arc::new)).clone()
    }

    fn build(&self, action: &CheckedAction) -> Option<Stream> {
        let primary_key: Vec<_> = match self.written.and_then(|stream| stream.primary_key.get()) {
            Some(parts) => parts.0.values().cloned().collect(),
            None => vec![Expr::parse("id").ok()?],
        };
        Some(Stream {
            key: self.key.into(),
            action: Arc::new(action.plan(&primary_key)?),
            primary_key,
            incremental: self.written.and_then(|stream| stream.incremental.get()).map(WrittenIncremental::plan),
            max_records: self.written.and_then(|stream| stream.max_records.get()).map(|limit| limit.0),
        })
    }

    pub fn digest(&self) -> Digest {
        let own = self.written.map_or(Digest::NULL, |stream| stream.origin.digest_without(&["key", "action"]));
        own.then(self.action.map_or(Digest::NULL, CheckedAction::digest))
    }
}
