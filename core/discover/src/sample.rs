//! Reads the first rows of a stream, the way a run would.

use std::sync::Arc;

use chrono::TimeDelta;
use inlet_plan::{Mapping, Plan};
use inlet_ports::{
    Collection, End, ListSpec, Ports, Position, ReadPurpose, ReadScope, Reader, SamplePages, Sampler, Source,
    SourcePage, Watermark,
};
use inlet_value::{Fault, Instant, Redactor, Result, Row, Value};

use super::profile::{Profile, ProfileHints};

/// A read ends at whichever of its limits it reaches first, but not before its second page.
#[derive(Debug, Clone, Copy)]
pub struct SampleSize {
    pub rows: usize,
    pub pages: usize,
}

impl SampleSize {
    pub const ONE_PAGE: Self = Self { rows: 0, pages: 1 };
    pub const TWO_PAGES: Self = Self { rows: 0, pages: 2 };
    pub const GLANCE: Self = Self { rows: 500, pages: 5 };
    pub const THOROUGH: Self = Self { rows: 10_000, pages: 20 };
}

const READING_TIME: TimeDelta = TimeDelta::seconds(5);

const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(20);

#[derive(Debug, Default)]
pub struct RowSample {
    pub rows: Vec<Value>,
    /// How many of the rows the first page held.
    pub first_page: usize,
    /// The rows are all that the source has.
    pub is_whole: bool,
    redactor: Redactor,
}

impl RowSample {
    /// For rows that weren't read from the source, and so may be incomplete.
    pub fn of(rows: Vec<Value>) -> Self {
        Self { first_page: rows.len(), rows, ..Self::default() }
    }

    /// The rows of a stream that is a plain query, straight from its source.
    pub async fn of_query(
        ports: &Ports,
        plan: &Plan,
        mapping: &Mapping,
        since: Option<Instant>,
        size: SampleSize,
    ) -> Result<Self> {
        let (stream, since) = (&mapping.stream, since.map(Watermark::Instant));
        let source = connect(ports, plan, mapping).await?;
        let query = stream.query().ok_or_else(|| Fault::usage(format!("stream `{}` has no query", stream.key)))?;
        let (primary_key, incremental) = (&stream.primary_key, stream.own_incremental());
        let spec = ListSpec { query, primary_key, incremental, since: since.as_ref(), purpose: ReadPurpose::Rows };
        let list = source.prepare(spec).await?;
        let reader = list.clone().open(Vec::new(), 0..list.slices(), Position::default())?;
        Self::collect(ports, &mut QueryPages { source, reader }, size).await
    }

    async fn collect(ports: &Ports, reader: &mut dyn SamplePages, size: SampleSize) -> Result<Self> {
        let now = ports.clock.now();
        let mut sample = Self { redactor: reader.redactor(), ..Self::default() };
        for pages in 1..=size.pages {
            let page = reader.next_page().await?;
            sample.rows.extend(page.rows.into_iter().map(|row| row.value));
            if pages == 1 {
                sample.first_page = sample.rows.len();
            }
            sample.is_whole = page.end == Some(End::Complete);
            let has_enough = sample.rows.len() >= size.rows || ports.clock.now() > now + READING_TIME;
            if page.end.is_some() || (pages > 1 && has_enough) {
                break;
            }
        }
        Ok(sample)
    }

    /// Reads a mapping's first rows, and redacts any secret that the source echoes.
    pub async fn of_mapping(ports: &Ports, sampler: &dyn Sampler, plan: &Plan, mapping: &Mapping) -> Result<Self> {
        let read = Self::of_stream(ports, sampler, plan, mapping).await;
        read.map_err(|fault| fault.within(format_args!("stream `{}`", mapping.stream.key)))
    }

    /// As [`Self::of_mapping`], with a fault that doesn't name the stream.
    pub async fn of_stream(ports: &Ports, sampler: &dyn Sampler, plan: &Plan, mapping: &Mapping) -> Result<Self> {
        let mut sample = Self::collect(ports, &mut *sampler.sample(plan, mapping).await?, SampleSize::GLANCE).await?;
        for row in &mut sample.rows {
            *row = Row::of(std::mem::take(row)).redacted(&sample.redactor);
        }
        Ok(sample)
    }

    pub fn profile(&self, hints: &ProfileHints) -> Profile {
        Profile::of(&self.rows, self.is_whole, hints)
    }

    /// Whether the second page began like the first.
    pub fn repeats_itself(&self) -> bool {
        self.first_page > 0 && self.rows.get(self.first_page) == self.rows.first()
    }
}

/// What the source of a plan's only mapping says that it holds.
pub async fn collections(ports: &Ports, plan: &Plan) -> Result<Vec<Collection>> {
    let mapping = &plan.mappings[0];
    let query = mapping.stream.query().ok_or_else(|| Fault::usage("there is no action"))?;
    let source = connect(ports, plan, mapping).await?;
    source.collections(query.action.clone()).await.map_err(|fault| source.redactor().redact_fault(fault))
}

pub async fn config_schema(ports: &Ports, plan: &Plan) -> Result<Value> {
    connect(ports, plan, &plan.mappings[0]).await?.config_schema().await
}

async fn connect(ports: &Ports, plan: &Plan, mapping: &Mapping) -> Result<Arc<dyn Source>> {
    let (partition, connector, now) = (plan.key.clone(), mapping.connector.clone(), ports.clock.now());
    let (folder, columns) = ("sample".to_owned(), Arc::default());
    let scope = ReadScope {
        partition,
        connector,
        now,
        deadline: now + LONGEST_WAIT,
        folder,
        is_sample: true,
        columns,
        has_imported: false,
        round: Default::default(),
    };
    ports.sources.connect(ports, scope).await
}

struct QueryPages {
    source: Arc<dyn Source>,
    reader: Box<dyn Reader>,
}

#[async_trait::async_trait]
impl SamplePages for QueryPages {
    async fn next_page(&mut self) -> Result<SourcePage> {
        self.reader.next().await.map_err(|fault| self.source.redactor().redact_fault(fault))?.answered()
    }

    fn redactor(&self) -> Redactor {
        self.source.redactor().clone()
    }
}
