//! Turns a checked stream into its part of the plan, and into the digests that tell when it has changed.

use std::sync::Arc;

use inlet_expr::Expr;
use inlet_plan::{CONDITIONS, Enrich, Incremental, MAX_RECORDS, Query, RowOrigin, Stream, Unnest, WatermarkKind};
use inlet_value::Digest;

use super::written::WrittenStream;
use super::{StreamLink, incremental, job};
use crate::action::CheckedAction;
use crate::defaults;

impl StreamLink<'_> {
    pub(super) fn build(&self, parents: Option<Arc<Stream>>) -> Option<Stream> {
        let primary_key: Vec<_> = match self.written.and_then(|stream| stream.primary_key.get()) {
            Some(parts) => parts.0.values().cloned().collect(),
            None => match self.action.filter(|_| !self.is_unnest()).and_then(CheckedAction::declared_key) {
                Some(parts) => parts,
                None => vec![Expr::parse(defaults::PRIMARY_KEY).ok()?],
            },
        };
        let Some(written) = self.written else {
            let origin = RowOrigin::Query(self.plain_query(&primary_key)?);
            return Some(Stream {
                key: self.key.into(),
                origin,
                primary_key,
                incremental: self.implied_incremental(),
                max_records: None,
                enrich: Vec::new(),
                fetch_one: None,
            });
        };
        let origin = match (written.unnest.get(), written.each.get()) {
            (Some(unnest), _) => RowOrigin::Unnest(Unnest {
                parents: parents?,
                path: unnest.path.cloned()?.0,
                carry_as: unnest.carry_as.cloned(),
                has_more: unnest.has_more_path.path(),
                rest: self.action.and_then(|action| unnest.args.call(action, &primary_key)),
            }),
            (None, Some(each)) => {
                let query = self.query(written, &primary_key)?;
                RowOrigin::Each(each.plan(parents?, &query)?.into(), query)
            }
            (None, None) => RowOrigin::Query(self.query(written, &primary_key)?),
        };
        let enrich = written.enrich.values().zip(&self.enrich).map(|(enrich, action)| {
            Some(Enrich { name: enrich.name.cloned()?, call: enrich.args.call((*action)?, &primary_key)? })
        });
        Some(Stream {
            key: self.key.into(),
            incremental: self.implied_incremental().or_else(|| Self::incremental(written, &origin)),
            max_records: written.max_records.get().map(|limit| limit.0),
            enrich: enrich.collect::<Option<_>>()?,
            fetch_one: written.fetch_one.get().and_then(|fetch| fetch.args.call(self.fetch_one?, &primary_key)),
            origin,
            primary_key,
        })
    }

    fn plain_query(&self, primary_key: &[Expr]) -> Option<Query> {
        let action = self.action?.plan(primary_key)?;
        // The package's own arguments take the place of a manifest's partitions.
        let has_arguments = self.written.is_some_and(|it| it.each.is_given() || it.args.is_given());
        let partitions = self.action?.partitions(&action).filter(|_| !has_arguments);
        let Some(job) = &self.job else { return Some(Query { partitions, ..Query::of(Arc::new(action)) }) };
        Some(Query { job: Some(Arc::new(job.plan(primary_key)?)), ..Query::of(Arc::new(job::unpaged(action))) })
    }

    fn query(&self, written: &WrittenStream, primary_key: &[Expr]) -> Option<Query> {
        let is_odata = self.action?.is_odata();
        let own_place = if is_odata { Some("$filter") } else { self.action?.takes_conditions().then_some(CONDITIONS) };
        let is_limited_there = self.mentions().any(|mention| mention.name == MAX_RECORDS);
        Some(Query {
            filter: written.filter.plan(is_odata),
            delta_filter: written.delta_filter.plan(is_odata),
            filter_arg: written.filter_arg.cloned().or(own_place.map(Into::into)),
            window: written.window.get().and_then(|window| window.plan(written.incremental.get())),
            args: written.constants().filter_map(|entry| Some((entry.name.clone(), entry.cloned()?))).collect(),
            max_records: written.max_records.get().filter(|_| is_limited_there).map(|limit| limit.0),
            ..self.plain_query(primary_key)?
        })
    }

    /// What its action says about deltas.
    pub(super) fn implied_incremental(&self) -> Option<Incremental> {
        self.by_new_files().or_else(|| self.action.filter(|_| !self.is_unnest())?.declared_incremental())
    }

    pub(super) fn by_new_files(&self) -> Option<Incremental> {
        let is_so = self.action.is_some_and(CheckedAction::reads_new_files) && !self.is_unnest();
        is_so.then(|| Incremental { kind: WatermarkKind::FilesRead, ..incremental::by_the_clock() })
    }

    fn incremental(written: &WrittenStream, origin: &RowOrigin) -> Option<Incremental> {
        let (parents, carry_as) = match origin {
            _ if written.incremental.is_given() => return written.incremental.get().map(|own| own.plan()),
            _ if written.delta_filter.is_given() => return Some(incremental::by_the_clock()),
            RowOrigin::Each(each, _) if each.only_changed => (&each.parents, &each.carry_as),
            RowOrigin::Unnest(unnest) => (&unnest.parents, &unnest.carry_as),
            _ => return None,
        };
        Some(incremental::inherited(parents.incremental.as_ref()?, carry_as.as_deref()))
    }

    pub(super) fn digest(&self) -> Digest {
        let own =
            self.written.map_or(Digest::NULL, |stream| stream.origin.digest_without(&["key", "action", "fetchOne"]));
        let actions = [&self.action]
            .into_iter()
            .chain(&self.enrich)
            .chain(self.job.iter().flat_map(|job| [&job.poll, &job.result]));
        actions.map(|action| action.map_or(Digest::NULL, CheckedAction::digest)).fold(own, Digest::then)
    }

    pub(super) fn scope(&self) -> Digest {
        // A stream with none of these must have the same digest as an action that is used as a stream directly.
        let narrowing = self
            .written
            .into_iter()
            .flat_map(|it| [it.filter.digest, it.window.digest, it.each.digest, it.unnest.digest, it.args.digest]);
        narrowing
            .filter(|digest| *digest != Digest::NULL)
            .fold(self.action.map_or(Digest::NULL, CheckedAction::scope), Digest::then)
    }
}
