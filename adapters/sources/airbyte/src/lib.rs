//! The Source port on Airbyte's declarative manifests. `inlet_manifest` decides what to ask; this crate sends it with
//! Inlet's own client, and judges the answers as those of any API.

mod credential;
mod exchange;
mod list;
mod paging;
mod records;

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use inlet_http::{HttpClient, HttpPool, Service, Session};
use inlet_manifest::{Context, Manifest, Requester};
use inlet_plan::{Incremental, Query, Setting};
use inlet_ports::{ListSpec, Ports, ReadScope, Secrets, Source, SourceList, Sources, SpillStore, look_up_config};
use inlet_value::{Fault, Redactor, Result};

#[derive(Default)]
pub struct ManifestSources {
    pool: HttpPool,
}

struct ManifestSource(Arc<ManifestShared>);

/// What all the lists of one step share.
struct ManifestShared {
    scope: ReadScope,
    manifest: Arc<Manifest>,
    /// With the config and the run's start.
    context: Context,
    client: HttpClient,
    secrets: Arc<dyn Secrets>,
    redactor: Redactor,
    store: SpillStore,
    /// By the address of their requester, which the manifest keeps in place.
    sessions: Mutex<Vec<(usize, Arc<Session>)>>,
}

#[async_trait]
impl Sources for ManifestSources {
    fn applies_watermark(&self, _: &Query, _: &Incremental) -> bool {
        true
    }

    async fn connect(&self, ports: &Ports, scope: ReadScope) -> Result<Arc<dyn Source>> {
        let (connector, redactor) = (&scope.connector, Redactor::default());
        let parts = connector.external.as_ref().zip(connector.manifest().cloned());
        let (external, manifest) = parts.ok_or_else(|| Fault::permanent("the connector has no manifest"))?;
        Ok(Arc::new(ManifestSource(Arc::new(ManifestShared {
            context: Context::new(&look_up_config(external, &*ports.secrets, &redactor).await?, scope.now),
            client: self.pool.client(ports),
            secrets: ports.secrets.clone(),
            store: SpillStore::of(ports, &scope),
            sessions: Mutex::default(),
            manifest,
            redactor,
            scope,
        }))))
    }
}

impl ManifestShared {
    /// Each requester has its own origin and credential. They share the tokens, the rate limit and the redactor.
    async fn session(&self, requester: &Requester) -> Result<Arc<Session>> {
        let (connector, identity) = (&self.scope.connector, std::ptr::from_ref(requester).addr());
        let sessions = || self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, session)) = sessions().iter().find(|(own, _)| *own == identity) {
            return Ok(session.clone());
        }
        let service = Service {
            base_url: &Setting::Literal(requester.origin(&self.context)?.into()),
            auth: &credential::auth(requester.credential(&self.context)?, &self.redactor),
            retries: connector.retries.max(
                requester.error_handler.max_retries(&self.context)?.filter(|_| connector.retries > 0).unwrap_or(0),
            ),
            ..Service::of(connector)
        };
        let name = format!("{}.{}", self.scope.partition, connector.key);
        let session = self.client.connect_limited(service, name, connector.rate_limit, self.redactor.clone()).await?;
        let session = Arc::new(if self.scope.is_sample { session } else { session.handing_back_pauses() });
        sessions().push((identity, session.clone()));
        Ok(session)
    }

    /// `None` for a preview, which spills nothing.
    fn spill_store(&self) -> Option<&SpillStore> {
        Some(&self.store).filter(|_| !self.scope.is_sample)
    }
}

#[async_trait]
impl Source for ManifestSource {
    async fn prepare(&self, spec: ListSpec<'_>) -> Result<Arc<dyn SourceList>> {
        Ok(Arc::new(list::ManifestList::new(&self.0, spec).await?))
    }

    fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    fn requests(&self) -> Vec<String> {
        let sessions = self.0.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.iter().flat_map(|(_, session)| session.requests()).collect()
    }
}
