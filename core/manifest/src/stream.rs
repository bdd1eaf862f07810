//! One stream of a manifest, and the requests for its pages.

use chrono::TimeDelta;
use inlet_value::{Result, Value};

use crate::component::{Component, texts_of};
use crate::request::Injections;
use crate::template::JinjaTemplate;
use crate::{
    Compiled, Config, Context, CursorWindow, DatetimeCursor, Paginator, Partition, Partitions, PlannedRequest,
    Requester, Selector,
};

/// What changes when the clock is put forward by this much depends on the clock.
pub const MUCH_LATER: TimeDelta = TimeDelta::days(400);

const CLOCK_FUNCTIONS: [&str; 4] = ["now_utc", "today_utc", "today_with_timezone", "day_delta"];

pub struct DeclarativeStream {
    pub name: String,
    /// The path of each part. Empty if it has no key, or one that is made from the clock.
    pub primary_key: Vec<Vec<String>>,
    /// The JSON Schema of its records, if the manifest holds it.
    pub schema: Value,
    pub requester: Requester,
    pub selector: Selector,
    pub paginator: Option<Paginator>,
    pub partitions: Partitions,
    pub cursor: Option<DatetimeCursor>,
    sends_slice_only_once: bool,
}

pub fn name_of(stream: &Component<'_>) -> Compiled<String> {
    fixed_text(stream.template("name")?.as_ref())
}

/// For a name, which may depend on parameters, but has to be known without a config.
pub fn fixed_text(template: Option<&JinjaTemplate>) -> Compiled<String> {
    let context = Context::new(&Config(Default::default()), Default::default());
    Ok(template.and_then(|template| template.spelled(&context).ok()).unwrap_or_default())
}

pub fn reads_clock(template: &JinjaTemplate) -> bool {
    CLOCK_FUNCTIONS.iter().any(|name| template.source().contains(name))
}

impl DeclarativeStream {
    pub(crate) fn compile(stream: &Component<'_>) -> Compiled<Self> {
        stream.expect("DeclarativeStream", &["file_uploader"])?;
        let retriever = stream.needed_child("retriever", "SimpleRetriever")?;
        retriever.expect("SimpleRetriever", &["pagination_reset"])?;
        let loader = stream.children("schema_loader", "")?.into_iter().next();
        // A schema only helps discovery and normalization, so one that refers to itself is done without.
        let schema = loader.and_then(|loader| loader.data("schema").ok().flatten()).unwrap_or_default();
        let requester = Requester::compile(&retriever.needed_child("requester", "HttpRequester")?)?;
        let selector = Selector::compile(stream, &retriever, &schema)?;
        let templates: Vec<_> = requester.templates().chain(&selector.filter).collect();
        let cursor = stream.child("incremental_sync", "DatetimeBasedCursor")?;
        let cursor = cursor.map(|cursor| DatetimeCursor::compile(&cursor, &templates)).transpose()?;
        let mut primary_key: Vec<Vec<String>> = stream.list("primary_key")?.iter().map(texts_of).collect();
        if primary_key.iter().any(|part| selector.clock_fields().any(|field| field == part)) {
            primary_key.clear();
        }
        Ok(Self {
            name: name_of(stream)?,
            paginator: Paginator::compile(&retriever)?,
            partitions: Partitions::compile(&retriever)?,
            sends_slice_only_once: retriever.flag("ignore_stream_slicer_parameters_on_paginated_requests")?,
            primary_key,
            schema,
            requester,
            selector,
            cursor,
        })
    }

    /// This stream, and those whose records its partitions come from.
    pub fn with_parents(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.partitions.parents())
    }

    /// Its cursor, if that leaves out the records before its start.
    pub fn bounding_cursor(&self) -> Option<&DatetimeCursor> {
        self.cursor.as_ref().filter(|cursor| cursor.is_applied)
    }

    /// What templates see as `stream_slice`.
    pub fn slice(&self, partition: &Partition, window: Option<&CursorWindow>) -> Result<Partition> {
        let mut slice = partition.clone();
        if let Some((cursor, window)) = self.cursor.as_ref().zip(window) {
            cursor.describe(window, &mut slice.values)?;
        }
        Ok(slice)
    }

    /// `token` is `None` for the first page.
    pub fn request(&self, context: &Context, slice: &Partition, token: Option<&Value>) -> Result<PlannedRequest> {
        let first = self.paginator.as_ref().and_then(Paginator::first_token);
        let (token, mut injections) = (token.or(first.as_ref()), Injections::default());
        let context = &match token {
            Some(token) => context
                .with("next_page_token", Value::Object([("next_page_token", token.clone())].into_iter().collect())),
            None => context.clone(),
        };
        if let Some(paginator) = &self.paginator {
            paginator.inject(context, token, &mut injections)?;
        }
        if token.is_none() || !self.sends_slice_only_once {
            self.partitions.inject(context, slice, &mut injections)?;
            self.cursor.iter().try_for_each(|cursor| cursor.inject(context, slice, &mut injections))?;
        }
        self.requester.request(context, slice, injections)
    }

    /// Whether the clock selects its records, other than through its own cursor.
    pub fn is_selected_by_clock(&self, context: &Context) -> bool {
        let later = &context.at(context.now + MUCH_LATER);
        let asks_by_clock = |stream: &Self| {
            let differs = |template: &JinjaTemplate| template.spelled(context).ok() != template.spelled(later).ok();
            stream.requester.templates().filter(|template| reads_clock(template)).any(differs)
                || stream.selector.filter.as_ref().is_some_and(reads_clock)
        };
        let starts_by_clock = |parent: &Self| parent.bounding_cursor().is_some_and(|it| it.starts_by_clock(context));
        self.with_parents().any(asks_by_clock) || self.partitions.parents().any(starts_by_clock)
    }
}
