//! Explores a connector that a package has already, with that connector's own address and credentials.

use std::sync::Arc;

use inlet_plan::{Connector, ConnectorKind, Setting, UPLOADS};
use inlet_ports::{Ports, Sampler, look_up_address};
use inlet_value::{Fault, Redactor, Result};
use url::Url;

use super::address::SourceAddress;
use super::draft::DraftConnector;
use super::explorer::Explorer;
use super::openapi::{self, Description};
use super::{DiscoverOptions, Discovery, Recipient, external, stores};

/// What a draft connector reads with, in place of its own keys.
#[derive(Debug, Clone)]
pub struct Access {
    pub connector: Arc<Connector>,
    pub partition: String,
    /// For HTTP, the connector's address.
    pub base: Option<Url>,
}

/// Where an HTTP connector's lists are looked for.
pub enum Place {
    /// Below its address.
    Path(String),
    /// In the text of an OpenAPI or Swagger description.
    Description(String),
}

/// Also gives an HTTP connector's address.
pub async fn explore(
    (ports, sampler): (&Ports, &dyn Sampler),
    Recipient { connector, partition, .. }: &Recipient<'_>,
    place: &Place,
    options: &DiscoverOptions,
) -> Result<(Discovery, Option<Url>)> {
    let ports = &inlet_vault::ports_for(ports, connector).await?;
    let mut access =
        Access { connector: Arc::new(Connector::clone(connector)), partition: partition.to_string(), base: None };
    let stand_in = DraftConnector::new(&connector.key, Setting::Secret("ADDRESS".into()), options)?;
    let (api, any) = match connector.kind {
        ConnectorKind::Sql => ("sql", stores::any_table()),
        ConnectorKind::Files if connector.base_url == Setting::Literal(UPLOADS.into()) => {
            ("files", stores::any_file("*", options))
        }
        ConnectorKind::Files => return Err(Fault::usage("a folder or a bucket is explored by `inlet discover`")),
        ConnectorKind::Airbyte | ConnectorKind::Program => {
            let draft = DraftConnector { access: Some(access), ..external::stand_in(connector)? };
            let findings = match connector.manifest() {
                Some(manifest) => external::of_manifest(ports, Some(sampler), &draft, manifest, options).await?,
                None => external::of_program(ports, sampler, &draft, options).await?,
            };
            return Ok((super::write(None, &draft, findings).await?, None));
        }
        ConnectorKind::Http => {
            let base = look_up_address(&connector.base_url, &*ports.secrets, &Redactor::default()).await?;
            let path = if let Place::Path(path) = place { path } else { "" };
            let slash = if path.is_empty() || path.starts_with('?') { "" } else { "/" };
            let mut address = SourceAddress::parse(
                &format!("{}{slash}{}", base.trim_end_matches('/'), path.trim_start_matches('/')),
                options,
            )?;
            if !address.secrets.is_empty() {
                return Err(Fault::usage("this address seems to hold a credential")
                    .remedy("Leave it out, and enter it as the connector's API key."));
            }
            access.base = Url::parse(&base).ok();
            (address.connector.key, address.connector.access) = (connector.key.clone(), Some(access.clone()));
            let mut explorer = Explorer::open(ports, address.connector.clone(), Default::default()).await?;
            let Place::Description(text) = place else {
                let first = super::first_answer(&explorer, &address).await?;
                return Ok((super::from_address(explorer, &address, first, options).await?, access.base));
            };
            let findings = openapi::explore_at(&mut explorer, &Description::of(text)?, &address.url, options).await;
            let findings = findings.map_err(|fault| explorer.redactor().redact_fault(fault))?;
            return Ok((super::write(Some(&explorer), &explorer.connector, findings).await?, access.base));
        }
    };
    let draft = DraftConnector { api: Some(api), access: Some(access), ..stand_in };
    let findings = stores::explore(ports, &draft, &any, options).await?;
    Ok((super::write(None, &draft, findings).await?, None))
}

impl Access {
    /// The connector of a draft's plan, with this one's credentials.
    pub fn lend(&self, draft: &Connector) -> Connector {
        let base_url = if self.base.is_some() { &draft.base_url } else { &self.connector.base_url }.clone();
        Connector { base_url, retries: draft.retries, ..Connector::clone(&self.connector) }
    }

    /// Exploring may follow the source to another origin, and the credentials must not.
    pub fn check(&self, address: &Setting) -> Result<()> {
        let origin =
            if let Setting::Literal(text) = address { Url::parse(text).ok().map(|url| url.origin()) } else { None };
        match self.base.as_ref().is_none_or(|base| Some(base.origin()) == origin) {
            true => Ok(()),
            false => Err(Fault::permanent("the source leads to another address than the connector's")
                .remedy("Connect that one instead.")),
        }
    }
}
