//! A first look at what a mapping's stream gives, before any of it is mapped.

use std::sync::Arc;

use chrono::TimeDelta;
use inlet_expr::{Expr, Scope};
use inlet_plan::{Action, Connector, Mapping, Plan, RowOrigin};
use inlet_ports::{End, RawAnswer, ReadScope, SamplePages, Sampler, Source, SourcePage, Watermark};
use inlet_value::{Fault, Instant, Redactor, Result, Value, json};
use serde::Serialize;

use crate::Engine;
use crate::read::columns::columns_read;
use crate::read::stream::{StreamRead, StreamReader};

/// Enough to show the first request and how the following ones differ from it.
const PAGES: usize = 3;

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StreamSample {
    /// In the order in which they were sent, redacted.
    pub requests: Vec<String>,
    /// The first rows, redacted.
    #[serde(serialize_with = "json::serialize_all")]
    pub rows: Vec<Value>,
    /// How many rows each page had.
    pub pages: Vec<usize>,
    /// Whether these pages were all that the source has.
    pub is_complete: bool,
    pub error: Option<String>,
}

impl Engine {
    /// Reads the first few pages of a mapping's stream, as a delta run would if `since` is given.
    pub async fn sample_stream(
        &self,
        plan: &Plan,
        mapping: &str,
        since: Option<Instant>,
        limit: usize,
    ) -> Result<StreamSample> {
        let mut reader = self.open_sample(plan, plan.mapping_named(mapping)?, since).await?;
        let mut sample = StreamSample::default();
        sample.error = read_pages(&mut reader, limit, &mut sample).await.err().map(|fault| fault.to_string());
        sample.requests = reader.requests().to_vec();
        Ok(sample)
    }

    /// The source's answer to the first request of a mapping's action, or of what `adapt` makes of that action.
    pub async fn ask(
        &self,
        plan: &Plan,
        mapping: &str,
        adapt: impl FnOnce(&Action) -> Result<Action>,
    ) -> Result<RawAnswer> {
        let mapping @ Mapping { stream, connector, .. } = &**plan.mapping_named(mapping)?;
        let query = stream.query().ok_or_else(|| {
            Fault::usage(format!("stream `{}` sends no request of its own, since it unnests another", stream.key))
        })?;
        let (action, now) = (Arc::new(adapt(&query.action)?), self.now());
        let mut arguments = Vec::new();
        if let RowOrigin::Each(each, _) = &stream.origin {
            let parents = StreamRead { stream: each.parents.clone(), ..self.sample_read(plan, mapping, None) };
            let page = StreamReader::open(&self.ports, parents).await?.next_page().await?;
            let none = || Fault::permanent(format!("stream `{}` has no row to ask for", each.parents.key));
            let parent = page.rows.first().ok_or_else(none)?;
            let value = |expr: &Expr| expr.evaluate(Scope::new(&parent.value, now)).unwrap_or_default().into_owned();
            arguments.extend(each.args.iter().map(|(name, expr)| (name.clone(), value(expr))));
        }
        self.connect_for_sample(plan, connector).await?.raw_answer(action, arguments).await
    }

    pub(crate) async fn connect_for_sample(&self, plan: &Plan, connector: &Connector) -> Result<Arc<dyn Source>> {
        let now = self.now();
        let (partition, connector, folder) =
            (plan.partition_of(connector), Arc::new(connector.clone()), super::memory_run::FOLDER.to_owned());
        let ports = &inlet_vault::ports_for(&self.ports, &connector).await?;
        let scope = ReadScope {
            partition,
            connector,
            now,
            deadline: now + TimeDelta::seconds(5),
            folder,
            is_sample: true,
            columns: Arc::default(),
            has_imported: false,
            round: Default::default(),
        };
        ports.sources.connect(ports, scope).await
    }

    pub(crate) async fn open_sample(
        &self,
        plan: &Plan,
        mapping: &Mapping,
        since: Option<Instant>,
    ) -> Result<StreamReader> {
        StreamReader::open(&self.ports, self.sample_read(plan, mapping, since)).await
    }

    pub(crate) fn sample_read(&self, plan: &Plan, mapping: &Mapping, since: Option<Instant>) -> StreamRead {
        StreamRead {
            partition: plan.partition_of(&mapping.connector),
            connector: mapping.connector.clone(),
            stream: mapping.stream.clone(),
            since: since.filter(|_| mapping.stream.incremental.is_some()).map(Watermark::Instant),
            keys: Vec::new(),
            now: self.now(),
            position: Default::default(),
            deadline: self.now() + TimeDelta::seconds(20),
            folder: super::memory_run::FOLDER.to_owned(),
            parent_lists: None,
            sample: true,
            columns: columns_read(plan, &mapping.connector, &mapping.stream),
            has_imported: false,
            round: Default::default(),
        }
    }
}

async fn read_pages(reader: &mut StreamReader, limit: usize, sample: &mut StreamSample) -> Result<()> {
    while sample.pages.len() < PAGES {
        let page = reader.next_page().await?;
        let redactor = reader.redactor();
        sample.pages.push(page.rows.len());
        let rows = page.rows.iter().take(limit - sample.rows.len());
        sample.rows.extend(rows.map(|row| row.redacted(&redactor)));
        if let Some(end) = page.end {
            sample.is_complete = end == End::Complete;
            break;
        }
    }
    Ok(())
}

#[async_trait::async_trait]
impl Sampler for Engine {
    async fn sample(&self, plan: &Plan, mapping: &Mapping) -> Result<Box<dyn SamplePages>> {
        Ok(Box::new(self.open_sample(plan, mapping, None).await?))
    }
}

#[async_trait::async_trait]
impl SamplePages for StreamReader {
    async fn next_page(&mut self) -> Result<SourcePage> {
        let page = Self::next_page(self).await?;
        Ok(SourcePage { rows: page.rows, end: page.end, ..SourcePage::default() })
    }

    fn redactor(&self) -> Redactor {
        Self::redactor(self)
    }
}
