//! Finds a service's `$metadata`, which may be tens of megabytes, and fetches it once for all of a run's streams.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use inlet_formats::odata::Metadata;
use inlet_http::{Method, Request, RetryState};
use inlet_ports::Sent;
use inlet_value::{Fault, Instant, Result};
use tokio::sync::OnceCell;
use url::Url;

use crate::HttpShared;
use crate::listing::PagedList;
use crate::request::PageValues;
use crate::template::RequestArguments;

/// What an address has answered: the metadata, that it has none, or something else.
type Published = Result<Option<Arc<Metadata>>, String>;
type MetadataCell = Arc<OnceCell<Published>>;

/// By partition and address, with the start of the run that has asked. A run keeps nothing from other runs.
#[derive(Default)]
pub struct MetadataCache(Mutex<HashMap<(String, Url), (Instant, MetadataCell)>>);

impl MetadataCache {
    /// `None` if the service doesn't publish it. The service's root may end at any slash before a key in the action's
    /// path, as in `/sap/SRV/Orders` and `/me/messages`.
    pub async fn get(&self, list: &PagedList, retry_state: &mut RetryState) -> Result<Sent<Option<Arc<Metadata>>>> {
        let path = list.prepared.action.path.split('?').next().unwrap_or_default().trim_matches('/');
        let plain = &path[..path.find(['(', '{']).unwrap_or(path.len())];
        let plain = if path[plain.len()..].starts_with('{') { plain.trim_end_matches('/') } else { plain };
        let roots = plain.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""]);
        let mut refusal = None;
        for root in roots {
            let request = request(list, root)?;
            let fetch = async || match fetch(&list.shared, &request, retry_state).await {
                Ok(Sent::Answered(published)) => Ok(published),
                Ok(Sent::Later(delay)) => Err(Ok(Sent::Later(delay))),
                Err(fault) => Err(Err(fault)),
            };
            match self.entry(&request.url, &list.shared).get_or_try_init(fetch).await {
                Ok(Ok(Some(metadata))) => return Ok(Sent::Answered(Some(metadata.clone()))),
                Ok(Ok(None)) => {}
                Ok(Err(cause)) => drop(refusal.get_or_insert_with(|| cause.clone())),
                Err(outcome) => return outcome,
            }
        }
        refusal.map_or(Ok(Sent::Answered(None)), |cause| Err(Fault::permanent(cause)))
    }

    fn entry(&self, url: &Url, HttpShared { partition, now: run, .. }: &HttpShared) -> MetadataCell {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|_, (other, _)| other == run);
        entries.entry((partition.clone(), url.clone())).or_insert_with(|| (*run, Arc::default())).1.clone()
    }
}

fn request(list: &PagedList, root: &str) -> Result<Request> {
    let session = &list.shared.session;
    // Parameters and headers such as `sap-client` pick the system, and so apply here too.
    let mut request = list.prepared.request(session, &RequestArguments::default(), &PageValues::default())?;
    request.url.set_path(session.url(&format!("{root}$metadata")).path());
    request.remove_params(|name, value| name.starts_with('$') || value.contains('{'));
    request.set_header("accept", "application/xml")?;
    (request.method, request.body) = (Method::GET, None);
    Ok(request)
}

async fn fetch(shared: &HttpShared, request: &Request, retry_state: &mut RetryState) -> Result<Sent<Published>> {
    let session = &shared.session;
    let answer = match session.call(request, retry_state, shared.deadline).await? {
        Sent::Answered(answer) => answer,
        Sent::Later(delay) => return Ok(Sent::Later(delay)),
    };
    *retry_state = RetryState::default();
    let metadata = match answer.status.as_u16() {
        404 | 405 => return Ok(Sent::Answered(Ok(None))),
        200..300 => answer.utf8(None).and_then(|document| Metadata::parse(&document)),
        _ => Err(session.refusal(&answer)),
    };
    let published = metadata.map(|metadata| Some(Arc::new(metadata)));
    Ok(Sent::Answered(published.map_err(|fault| session.with_request(request, fault).to_string())))
}
