//! A stream's own keys, and the checks that need no other stream.

use inlet_expr::Expr;
use inlet_plan::{CONDITIONS, ConnectorKind, DELTA_SINCE, MAX_RECORDS, Setting};

use super::dependent::{WrittenEach, WrittenEnrich, WrittenFetchOne, WrittenUnnest, is_about_parent};
use super::incremental::WrittenIncremental;
use super::job::WrittenJob;
use super::query::{WrittenCondition, WrittenWindow};
use crate::action::{CheckedAction, delta_since};
use crate::config_field::{ConfigField, List, Named, OneOrMore};
use crate::grammar::keys;
use crate::names::{Distinct, PackageKey};
use crate::report::Report;
use crate::request::Mention;
use crate::scalars::Whole;

const MAX_ENRICH: usize = 20;

keys! {
    pub struct WrittenStream is "a stream" {
        /// Names the stream for mappings.
        Required "key" => key: PackageKey,
        /// The action that reads it. Default: the stream's key.
        Optional "action" => action: PackageKey,
        /// What identifies a row at the source; a list for several parts. Default: `id`.
        Optional "primaryKey" => primary_key: OneOrMore<Expr>,
        /// Values for the action's placeholders, the same in every request.
        Optional "args" => args: Named<Setting>,
        /// Makes the action the start of an export, which is polled and then read.
        Optional "job" => job: WrittenJob,
        /// Reads only what changed since the last run.
        Optional "incremental" => incremental: WrittenIncremental,
        /// A condition that the source evaluates. For a database it is SQL, for OData SQL-like, and elsewhere it goes into `filterArg`.
        Optional "filter" => filter: WrittenCondition,
        /// Like `filter`, on delta runs only.
        Optional "deltaFilter" => delta_filter: WrittenCondition,
        /// The parameter that carries `filter` and `deltaFilter`. Default for OData: `$filter`.
        Optional "filterArg" => filter_arg: String,
        /// Reads in stretches of time.
        Optional "window" => window: WrittenWindow,
        /// Reads once per row of another stream.
        Optional "each" => each: WrittenEach,
        /// Takes its rows from a list within the rows of another stream.
        Optional "unnest" => unnest: WrittenUnnest,
        /// Calls that are made for each row, whose answers join the row.
        Optional "enrich" => enrich: List<WrittenEnrich>,
        /// Fetches one row by its `primaryKey`, to confirm that it is gone before its record is deleted.
        Optional "fetchOne" => fetch_one: WrittenFetchOne,
        /// Stops after this many rows, so that nothing counts as missing.
        Optional "maxRecords" => max_records: Whole<1>,
    }
}

impl WrittenStream {
    /// Names the stream over whose rows this one is read.
    pub fn parents(&self) -> Option<&ConfigField<PackageKey>> {
        self.each.get().map(|each| &each.stream).or_else(|| self.unnest.get().map(|unnest| &unnest.stream))
    }

    pub fn key_parts(&self) -> usize {
        self.primary_key.get().map_or(1, |parts| parts.0.0.len())
    }

    /// The placeholders in its conditions.
    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        [&self.filter, &self.delta_filter]
            .into_iter()
            .filter_map(ConfigField::get)
            .flat_map(|condition| &condition.mentions)
    }

    /// The names that it has values for in its own requests.
    pub fn supplied(&self) -> impl Iterator<Item = &str> {
        let window = self.window.get().into_iter().flat_map(|window| [&window.start_arg, &window.end_arg]);
        let config_fields =
            window.chain([&self.filter_arg]).chain(self.incremental.get().map(|incremental| &incremental.arg));
        config_fields
            .filter_map(ConfigField::get)
            .map(String::as_str)
            .chain(self.each.get().into_iter().flat_map(|it| it.args.names()))
            .chain(self.constants().map(|entry| entry.name.as_str()))
    }

    pub fn constants(&self) -> impl Iterator<Item = &ConfigField<Setting>> {
        self.args.entries().iter()
    }

    /// The names that it has values for in the calls that it makes for single rows.
    pub fn supplied_to_calls(&self) -> impl Iterator<Item = &str> {
        let args = self.enrich.values().map(|enrich| &enrich.args).chain(self.unnest.get().map(|unnest| &unnest.args));
        args.chain(self.fetch_one.get().map(|fetch| &fetch.args)).flat_map(|args| args.names())
    }

    /// Whether `supplied` and `supplied_to_calls` are complete, with no name lost to a mistake.
    pub fn is_clear(&self) -> bool {
        let is_broken = [
            self.args.is_broken(),
            self.each.is_broken(),
            self.unnest.is_broken(),
            self.fetch_one.is_broken(),
            self.window.is_broken(),
            self.incremental.is_broken(),
            self.filter.is_broken(),
            self.delta_filter.is_broken(),
            self.filter_arg.is_broken(),
        ];
        !self.origin.is_doubtful
            && !is_broken.contains(&true)
            && self.each.get().is_none_or(|each| !each.origin.is_doubtful && !each.args.is_broken())
            && self.unnest.get().is_none_or(|unnest| !unnest.origin.is_doubtful && !unnest.args.is_broken())
            && self.window.get().is_none_or(|it| it.start_arg.get().is_some() && it.end_arg.get().is_some())
            && self.fetch_one.get().is_none_or(|fetch| !fetch.origin.is_doubtful && fetch.args.get().is_some())
            && self.enrich.is_whole()
            && self.enrich.values().all(|enrich| !enrich.origin.is_doubtful && !enrich.args.is_broken())
    }

    pub fn check(&self, report: &mut Report) {
        if self.key_parts() == 0 {
            report.add(self.primary_key.at, "`primaryKey` is empty", "Name a property, or remove the key.");
        }
        if let Some(incremental) = self.incremental.get() {
            incremental.check_template(report);
            incremental.check_kind(self, report);
        }
        if let Some(window) = self.window.get() {
            window.check(self.incremental.get(), report);
        }
        if self.enrich.items().len() > MAX_ENRICH {
            let message = format!("`enrich` has more than the limit of {MAX_ENRICH} entries");
            report.add(self.enrich.name_at, message, "Read some of them as streams of their own, with `each`.");
        }
        let mut names = Distinct::new("property");
        for (enrich, name) in self.enrich.values().filter_map(|enrich| Some((enrich, enrich.name.get()?))) {
            names.claim(name, enrich.name.at, report);
        }
        let primary_key: Vec<_> = self.primary_key.get().into_iter().flat_map(|parts| parts.0.values()).collect();
        if let Some(fetch) = self.fetch_one.get().filter(|_| self.primary_key.is_given() != primary_key.is_empty()) {
            fetch.check(&primary_key, report);
        }
        if let Some(unnest) = self.unnest.get() {
            self.check_unnest(unnest, report);
        }
    }

    fn check_unnest(&self, unnest: &WrittenUnnest, report: &mut Report) {
        self.unnest.excludes(&self.each, report);
        self.action.excludes(&unnest.action, report);
        let (problem, help) = ("has no effect with `unnest`", "Put it on the stream that is unnested.");
        self.filter.refuse(problem, help, report);
        self.delta_filter.refuse(problem, help, report);
        self.filter_arg.refuse(problem, help, report);
        self.window.refuse(problem, help, report);
        self.args.refuse(problem, help, report);
        self.job.refuse(problem, help, report);
        if let Some(incremental) = self.incremental.get() {
            incremental.arg.refuse(problem, help, report);
            incremental.template.refuse(problem, help, report);
            incremental.check_sending(true, false, report);
        }
        if unnest.path.get().is_some_and(|path| path.0.is_empty()) {
            report.add(unnest.path.at, "`path` names no property", "Give the path to the list, such as `lines`.");
        }
        if !unnest.origin.is_doubtful {
            unnest.args.needs(
                unnest.action.or(&self.action),
                "Name the action that fetches a list that is cut.",
                report,
            );
        }
    }

    /// Checks it against the action that lists its rows.
    pub fn check_query(&self, action: &CheckedAction, report: &mut Report) {
        if self.key_parts() > 1 && action.pagination().is_some_and(|pagination| pagination.follows_primary_key()) {
            let help = "Add `cursorPath`, `cursorHeader` or `cursorField` to the pagination.";
            report.add(self.primary_key.at, "a key of several parts can't be the next cursor", help);
        }
        match action.kind() {
            ConnectorKind::Http => self.check_conditions(action, report),
            ConnectorKind::Files => self.check_for_files(action, report),
            ConnectorKind::Sql => self.check_for_sql(report),
            ConnectorKind::Airbyte | ConnectorKind::Program => return self.check_for_external(action, report),
        }
        if let Some(incremental) = self.incremental.get() {
            incremental.check_arg(action, report);
            incremental.check_source(action, self.job.or(&action.written.job).is_given(), report);
        }
        if !action.is_clear() || !self.is_clear() {
            return;
        }
        let mentions: Vec<_> = action.mentions().chain(self.mentions()).collect();
        if let Some(each) = self.each.get() {
            each.check(&mentions, report);
        }
        match (self.incremental.get(), delta_since(self.mentions())) {
            (Some(incremental), _) if delta_since(mentions.into_iter()).is_none() => {
                let narrows_delta = self.window.is_given() || self.delta_filter.is_given();
                incremental.check_sending(
                    self.filter_arg.is_given() || action.is_odata() || action.takes_conditions(),
                    narrows_delta,
                    report,
                );
            }
            (None, Some(at)) if !self.delta_filter.is_given() => {
                report.add(at, "`{deltaSince}` would never be sent", "Add `incremental` to the stream.");
            }
            _ => {}
        }
    }

    fn check_conditions(&self, action: &CheckedAction, report: &mut Report) {
        for condition in [&self.filter, &self.delta_filter].into_iter().filter(|_| action.api().is_some()) {
            if action.is_odata() {
                condition.check_for_odata(report);
            } else if !action.takes_conditions() {
                condition.needs(
                    &self.filter_arg,
                    "Name the parameter that carries it, or use `where` on the mapping.",
                    report,
                );
            }
        }
        let has_template = self.incremental.get().is_some_and(|incremental| incremental.template.is_given());
        if !self.delta_filter.is_given() && !has_template {
            self.filter_arg.needs(&self.filter, "Add the condition, or remove `filterArg`.", report);
        }
    }
}

/// Whether a placeholder or variable of this name gets a value, if need be from a composite's parent.
pub fn is_supplied(stream: Option<&WrittenStream>, mention: &Mention) -> bool {
    [DELTA_SINCE, CONDITIONS, MAX_RECORDS].contains(&mention.name.as_str())
        || is_about_parent(mention)
        || supplies(stream, &mention.name)
}

pub fn supplies(stream: Option<&WrittenStream>, name: &str) -> bool {
    stream.is_some_and(|stream| stream.supplied().any(|supplied| supplied == name))
}
