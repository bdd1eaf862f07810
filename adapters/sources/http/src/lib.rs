//! The Source port over HTTP: REST, OData and GraphQL. It builds requests, follows pages, and gathers what the answers
//! say about their list. It knows nothing about streams, mappings or runs. Manifests are read with the parts that it exports.

mod ask;
mod caps;
mod contents;
mod distinct;
mod export;
mod listing;
mod odata;
mod paging;
mod progress;
mod query;
mod reader;
mod request;
mod rules;
mod scroll;
mod spilled_answer;
mod template;
mod token;
mod watermark;
mod window;

use std::sync::Arc;

use async_trait::async_trait;
use inlet_http::{HttpPool, Service, Session};
use inlet_plan::{Action, Incremental, Query};
use inlet_ports::{ColumnsRead, ListSpec, Ports, RawAnswer, ReadScope, Source, SourceList, Sources, SpillStore};
use inlet_value::{Instant, Redactor, Result};

pub use contents::whole_body;
pub use distinct::{Repeats, digests};
pub use progress::Progress;
pub use rules::refuse_failure;
pub use spilled_answer::SpilledAnswer;

#[derive(Default)]
pub struct HttpSources {
    pool: HttpPool,
    metadata: Arc<odata::MetadataCache>,
}

impl HttpSources {
    pub fn new(pool: HttpPool) -> Self {
        Self { pool, metadata: Arc::default() }
    }
}

struct HttpSource(Arc<HttpShared>);

/// What all the lists of one step share.
struct HttpShared {
    partition: String,
    session: Session,
    metadata: Arc<odata::MetadataCache>,
    store: SpillStore,
    now: Instant,
    deadline: Instant,
    is_sample: bool,
    columns: Arc<ColumnsRead>,
}

#[async_trait]
impl Sources for HttpSources {
    fn applies_watermark(&self, query: &Query, incremental: &Incremental) -> bool {
        watermark::is_applied(incremental, query)
    }

    async fn connect(&self, ports: &Ports, scope: ReadScope) -> Result<Arc<dyn Source>> {
        let store = SpillStore::of(ports, &scope);
        let ReadScope { partition, connector, now, deadline, is_sample, columns, .. } = scope;
        let (client, service) = (self.pool.client(ports), Service::of(&connector));
        let name = format!("{partition}.{}", connector.key);
        let session = client.connect_limited(service, name, connector.rate_limit, Redactor::default()).await?;
        let session = if is_sample { session } else { session.handing_back_pauses() };
        let metadata = self.metadata.clone();
        Ok(Arc::new(HttpSource(Arc::new(HttpShared {
            partition,
            session,
            metadata,
            store,
            now,
            deadline,
            is_sample,
            columns,
        }))))
    }
}

#[async_trait]
impl Source for HttpSource {
    async fn prepare(&self, spec: ListSpec<'_>) -> Result<Arc<dyn SourceList>> {
        Ok(Arc::new(reader::HttpList::new(&self.0, spec).await?))
    }

    fn redactor(&self) -> &Redactor {
        self.0.session.redactor()
    }

    fn requests(&self) -> Vec<String> {
        self.0.session.requests()
    }

    async fn raw_answer(&self, action: Arc<Action>, arguments: inlet_ports::Arguments) -> Result<RawAnswer> {
        ask::first_page(&self.0, action, arguments).await
    }
}
