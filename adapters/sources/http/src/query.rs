//! A stream's query: its action, with the watermark, conditions and windows that are sent to the source.

use std::ops::Range;
use std::sync::Arc;

use inlet_formats::odata::Metadata;
use inlet_plan::{Action, Api, DELTA_SINCE, Incremental, Query, WatermarkKind};
use inlet_ports::{End, ListSpec, RowKind, Sent, SourcePage, Watermark};
use inlet_value::{FaultKind, Result, Row};

use super::contents::ExpectedShape;
use super::listing::{ListPosition, PagedList};
use super::odata::{self, Dialect};
use super::template::{Filling, RequestArguments};
use super::window::Windows;
use super::{token, watermark};
use crate::HttpShared;
use crate::export::Export;
use crate::token::TokenPlace;

pub struct HttpQuery {
    query: Query,
    pub list: PagedList,
    /// The stream's own settings, not inherited ones.
    incremental: Option<Incremental>,
    /// Of the kind that `incremental` has.
    since: Option<Watermark>,
    /// The unsealed text of a watermark that is a token.
    token: Option<String>,
    windows: Option<Windows>,
    export: Option<Export>,
}

impl HttpQuery {
    pub async fn new(shared: &Arc<HttpShared>, spec: ListSpec<'_>, shape: ExpectedShape) -> Result<Self> {
        let (incremental, session) = (spec.incremental.cloned(), &shared.session);
        let kind = incremental.as_ref().map_or(&WatermarkKind::Instant, |incremental| &incremental.kind);
        let query =
            &if *kind == WatermarkKind::DeltaLink { token::tracking_changes(spec.query) } else { spec.query.clone() };
        let token = match spec.since.filter(|_| kind.is_token()) {
            Some(since) => token::unseal(since, session).await,
            None => None,
        };
        // A watermark that another adapter has left can't be sent, so the list is read in full.
        let since = spec.since.cloned().filter(|since| match since {
            Watermark::Instant(_) => *kind == WatermarkKind::Instant,
            Watermark::Number(_) => *kind == WatermarkKind::Number,
            Watermark::Token(_) => token.is_some(),
        });
        let mut list = PagedList::new(shared, query, spec.primary_key, shape).await?;
        list.token_place = incremental.as_ref().and_then(|incremental| TokenPlace::of(incremental, query));
        let export = match &query.job {
            Some(job) => Some(Export::new(shared, job, spec.primary_key, shape).await?),
            None => None,
        };
        let windows = query.window.clone().map(|window| {
            let is_moved = incremental.as_ref().is_some_and(|incremental| watermark::moves_window(incremental, query));
            let from = since
                .as_ref()
                .and_then(Watermark::instant)
                .filter(|_| is_moved)
                .map_or(window.from, |since| since.max(window.from));
            Windows { window, from, now: shared.now }
        });
        let query = query.clone();
        Ok(Self { query, list, incremental, since, token, windows, export })
    }

    pub fn action(&self) -> &Action {
        &self.query.action
    }

    pub fn window_count(&self) -> u64 {
        self.windows.as_ref().map_or(1, Windows::count)
    }

    /// Whether the query's requests ask only for what has changed.
    pub fn is_delta(&self, position: &ListPosition) -> bool {
        let is_bounded =
            self.incremental.as_ref().is_some_and(|incremental| watermark::is_applied(incremental, &self.query));
        self.since.is_some() && !position.is_resync && (is_bounded || self.query.delta_filter.is_some())
    }

    /// Reads the next page, going through these windows in order.
    pub async fn page(
        &self,
        arguments: &RequestArguments,
        windows: Range<u64>,
        position: &mut ListPosition,
    ) -> Result<Sent<SourcePage>> {
        let mut sent = self.page_in_window(arguments, windows.clone(), position).await;
        let is_refused = position.refused_with.take().is_some_and(|status| token::REFUSALS.contains(&status));
        if sent.as_ref().is_err_and(|fault| fault.kind() == FaultKind::Permanent)
            && is_refused
            && self.token.is_some()
            && !position.is_resync
        {
            *position = ListPosition::default();
            position.is_resync = true;
            sent = self.page_in_window(arguments, windows, position).await;
        }
        let mut sent = sent?;
        if let Sent::Answered(page) = &mut sent {
            self.finish(page, position);
        }
        Ok(sent)
    }

    fn finish(&self, page: &mut SourcePage, position: &mut ListPosition) {
        if let Some(limit) = self.query.max_records {
            position.all_rows += page.rows.len() as u64;
            let limited = End::Limited(format!("maxRecords ({limit}) was reached"));
            page.end = page.end.take().map(|end| if position.all_rows >= limit { limited.and(end) } else { end });
        }
        let Some(place) = self.list.token_place.as_ref().filter(|_| page.end.is_some()) else { return };
        // A delta without changes may give no new token.
        let unchanged = self.since.clone().filter(|_| !position.is_resync);
        page.watermark = position.token.as_ref().map(token::watermark).or(unchanged);
        page.notices.extend(page.watermark.is_none().then(|| place.notice()));
        page.notices.extend(
            position.is_resync.then(|| "the source has refused the last token, so everything was read.".to_owned()),
        );
    }

    async fn page_in_window(
        &self,
        arguments: &RequestArguments,
        windows: Range<u64>,
        position: &mut ListPosition,
    ) -> Result<Sent<SourcePage>> {
        let (mut arguments, window) = (self.list.prepared.with_constants(arguments), windows.start + position.window);
        let since = self.since.as_ref().filter(|_| !position.is_resync);
        match &self.incremental {
            Some(incremental) if incremental.kind.is_token() => {
                token::add_to(&mut arguments, incremental, since.and(self.token.as_deref()))
            }
            Some(incremental) => watermark::add_bound(incremental, &self.query, since, &mut arguments),
            None => arguments.set(DELTA_SINCE, Filling::no_bound()),
        }
        if let Some(windows) = &self.windows {
            windows.add_bounds(window, &mut arguments);
        }
        if let Sent::Later(delay) = self.add_conditions(&mut arguments, position).await? {
            return Ok(Sent::Later(delay));
        }
        let before = matches!(self.query.action.api, Api::OData { .. }).then(|| position.clone());
        let mut sent = match &self.export {
            Some(export) => export.page(&self.list, &arguments, position).await?,
            None => self.list.page(&arguments, position).await?,
        };
        if let Sent::Answered(listed) = &mut sent
            && let Sent::Later(delay) = self.key_removed_entries(&mut listed.rows, position).await?
        {
            let retry_state = std::mem::take(&mut position.retry_state);
            *position = before.unwrap_or_default();
            position.retry_state = retry_state;
            return Ok(Sent::Later(delay));
        }
        if let Sent::Answered(listed @ SourcePage { ends_read: false, .. }) = &mut sent
            && window + 1 < windows.end
            && let Some(end) = listed.end.take()
        {
            position.enter_next_window(end);
        }
        Ok(sent)
    }

    /// A removed entry may have its key only as part of its address. Where the stream doesn't name the key's
    /// property, `$metadata` does.
    async fn key_removed_entries(&self, rows: &mut [Row], position: &mut ListPosition) -> Result<Sent<()>> {
        let is_removed = |row: &Row| RowKind::of(&row.value) == RowKind::Removed;
        if !rows.iter().any(is_removed) {
            return Ok(Sent::Answered(()));
        }
        let described: Option<Arc<Metadata>>;
        let key = &self.list.reading.primary_key;
        let mut names: Vec<_> = key.iter().filter_map(|part| part.property_name()).filter(|_| key.len() == 1).collect();
        if names == ["id"] && matches!(self.query.action.api, Api::OData { .. }) {
            let metadata = match self.metadata(position).await? {
                Sent::Answered(metadata) => metadata,
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            };
            described = metadata;
            names.extend(
                described.as_deref().and_then(|metadata| odata::key_property(metadata, &self.query.action.path)),
            );
        }
        rows.iter_mut().filter(|row| is_removed(row)).for_each(|row| odata::give_key(row, &names));
        Ok(Sent::Answered(()))
    }

    async fn metadata(&self, position: &mut ListPosition) -> Result<Sent<Option<Arc<Metadata>>>> {
        self.list.shared.metadata.get(&self.list, &mut position.retry_state).await
    }

    async fn add_conditions(&self, arguments: &mut RequestArguments, position: &mut ListPosition) -> Result<Sent<()>> {
        let Some(parameter) = &self.query.filter_arg else { return Ok(Sent::Answered(())) };
        let since = self.since.as_ref().filter(|_| !position.is_resync);
        let delta_filter = self.query.delta_filter.iter().filter(|_| since.is_some());
        let conditions: Vec<_> = self.query.filter.iter().chain(delta_filter).collect();
        let Api::OData { version, .. } = self.query.action.api else {
            let texts: Vec<_> = conditions
                .iter()
                .filter(|it| !arguments.leaves_out(&it.text))
                .map(|it| arguments.fill_condition(&it.text))
                .collect();
            texts.into_iter().for_each(|text| arguments.add_condition(parameter, text));
            return Ok(Sent::Answered(()));
        };

        let stamp = self.incremental.as_ref().zip(since).and_then(|(incremental, since)| {
            Some((watermark::odata_property(incremental, &self.query)?, incremental, since))
        });
        if conditions.is_empty() && stamp.is_none() {
            return Ok(Sent::Answered(()));
        }
        let metadata = match self.metadata(position).await? {
            Sent::Answered(metadata) => metadata,
            Sent::Later(delay) => return Ok(Sent::Later(delay)),
        };
        let zone = self.incremental.as_ref().map_or(chrono_tz::UTC, |incremental| incremental.timezone);
        let dialect =
            Dialect::new(version, metadata.as_deref(), &self.query.action.path, zone).at(self.list.shared.now);
        let mut parts = Vec::new();
        for filter in conditions.iter().filter_map(|condition| condition.odata.as_ref()) {
            parts.push(dialect.translate(filter, arguments)?);
        }
        if let Some((property, incremental, since)) = stamp {
            parts.extend(match since {
                Watermark::Instant(since) => {
                    Some(dialect.changed_since(&property, *since, &incremental.bound_format)?)
                }
                Watermark::Number(number) => Some(dialect.numbered_from(&property, *number)?),
                Watermark::Token(_) => None,
            });
        }
        if !parts.is_empty() {
            arguments.add_condition(parameter, parts.join(" and "));
        }
        Ok(Sent::Answered(()))
    }
}
