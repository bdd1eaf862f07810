//! Carries one request to its server and the answer back.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use inlet_ports::AddressRule;
use inlet_value::{Fault, Result};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, Identity};
use tokio::sync::Mutex;

use super::answer::network_fault;
use super::{Answer, Request};

/// A transport follows no redirect and retries nothing. The simulation has one that works in memory.
#[async_trait]
pub trait Transport: Send + Sync {
    async fn transmit(&self, request: Request, timeout: Duration) -> Result<Answer>;
}

/// A service's `ca` and `clientCertificate`, as PEM text. It has no `Debug`, since it holds a private key.
#[derive(PartialEq, Eq, Hash)]
pub struct Certificates {
    pub ca: Option<String>,
    pub client: Option<String>,
}

/// Whether it speaks TLS, with which certificates, and where it may connect.
type ClientKind = (bool, Option<Arc<Certificates>>, Option<Arc<AddressRule>>);

/// Each connection may have a host of its own, and a process may have only a thousand open files.
const IDLE_TIME: Duration = Duration::from_secs(4);

/// Each client is built on first use. The one for plain HTTP is separate, since loading the system's certificates takes
/// time and fails on a system that has none.
#[derive(Default)]
pub(super) struct Network(Mutex<HashMap<ClientKind, reqwest::Client>>);

impl Network {
    async fn client(&self, kind: ClientKind) -> Result<reqwest::Client> {
        Ok(match self.0.lock().await.entry(kind) {
            Entry::Occupied(built) => built.get().clone(),
            Entry::Vacant(free) => {
                let client = build(free.key())?;
                free.insert(client).clone()
            }
        })
    }
}

/// Gives the client only addresses that it may dial, so that a name can't lead elsewhere after it has been judged.
struct RuleResolver(Arc<AddressRule>);

impl Resolve for RuleResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let rule = self.0.clone();
        Box::pin(async move {
            let addresses = rule.resolve(name.as_str()).await?.into_iter();
            Ok(Box::new(addresses.map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

fn build((is_secure, certificates, rule): &ClientKind) -> Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("inlet/", env!("CARGO_PKG_VERSION")))
        .pool_idle_timeout(IDLE_TIME)
        // A session follows redirects itself, since only it knows which parts of a request are credentials.
        .redirect(reqwest::redirect::Policy::none());
    if let Some(rule) = rule {
        // A proxy would look the name up itself.
        builder = builder.no_proxy().dns_resolver(RuleResolver(rule.clone()));
    }
    if !is_secure {
        builder = builder.tls_certs_only([]);
    }
    let certificates = certificates.as_deref().filter(|_| *is_secure);
    if let Some(pem) = certificates.and_then(|it| it.ca.as_ref()) {
        let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
        builder = builder.tls_certs_merge(roots.ok_or_else(|| {
            Fault::permanent("there is no certificate in `ca`")
                .remedy("Set it to the text of a PEM file, from its BEGIN line to its END line.")
        })?);
    }
    if let Some(pem) = certificates.and_then(|it| it.client.as_ref()) {
        builder = builder.identity(Identity::from_pem(pem.as_bytes()).map_err(|_| {
            Fault::permanent("`clientCertificate` lacks a certificate or its private key")
                .remedy("Set it to the text of both PEM files, one after the other. The key must have no passphrase.")
        })?);
    }
    builder.build().map_err(|error| {
        Fault::permanent("the HTTP client can't start")
            .caused_by(error)
            .remedy("Check `ca` and `clientCertificate`, and the system's CA certificates and proxy settings.")
    })
}

#[async_trait]
impl Transport for Network {
    async fn transmit(&self, request: Request, timeout: Duration) -> Result<Answer> {
        let rule = request.address_rule.filter(|rule| **rule != AddressRule::AnyHost);
        // The client asks no resolver for a literal address.
        if let Some((rule, host)) = rule.as_ref().zip(request.url.host_str()).filter(|_| request.url.domain().is_none())
        {
            rule.resolve(host).await?;
        }
        let client = self.client((request.url.scheme() == "https", request.certificates, rule)).await?;
        let mut outgoing = client.request(request.method, request.url).headers(request.headers);
        if let Some(body) = request.body {
            outgoing = outgoing.body(body);
        }
        match outgoing.timeout(timeout).send().await {
            Ok(response) => Answer::receive(response, request.is_streamed, timeout).await,
            Err(error) if error.is_builder() => Err(Fault::permanent("a link or redirect leads to no HTTP address")
                .remedy("Check the `pagination` settings against the service's answers.")),
            Err(error) => {
                let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
                let judged = causes.find_map(|cause| cause.downcast_ref::<Fault>());
                let judged = judged.map(|fault| Fault::new(fault.kind(), fault.to_string()));
                Err(judged.unwrap_or_else(|| network_fault(error, timeout)))
            }
        }
    }
}
