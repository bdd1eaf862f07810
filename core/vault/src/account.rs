//! An account's secret inputs, which go only to the origins that they were entered for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use inlet_plan::{Account, Connector, ConnectorKind, ExternalCode};
use inlet_ports::{AddressRule, OpenAccount, Ports, SecretsLayer, look_up_address, look_up_config, look_up_url};
use inlet_value::{Fault, Redactor, Result};
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use crate::Vault;

const MOVED: &str = "needs reconnecting, because its credentials were entered for another address";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AccountSecrets {
    pub origins: BTreeSet<String>,
    pub inputs: BTreeMap<String, String>,
    /// What the values of a login by link are derived from.
    pub seed: String,
}

/// The ports through which the connector's source is read. Fails unless it has the account that it needs.
pub async fn ports_for(ports: &Ports, connector: &Connector) -> Result<Ports> {
    if connector.connections.is_none() {
        return with_account(ports, connector, &AccountSecrets::default()).await;
    }
    let key = &connector.key;
    let named =
        connector.account.as_ref().and_then(|it| it.inputs.get("key")).map_or("KEY".into(), |key| key.to_text());
    let connect = format!(
        "Run `inlet connect {key}{}`.",
        if connector.is_per_connection() { format!(" {named}") } else { String::new() }
    );
    let lacking = |why: &str| Fault::permanent(format!("`{key}` {why}")).remedy(&connect);
    let account = connector.account.as_ref().ok_or_else(|| lacking("isn't connected"))?;
    account.lapse.iter().try_for_each(|why| Err(lacking(why)))?;
    let stored = Vault::new(&*ports.state, &*ports.secrets).get::<AccountSecrets>(&account.slot).await?;
    let secrets = match stored {
        Some((_, secrets)) => secrets,
        None if connector.inputs().iter().all(|it| it.kind.is_some()) && connector.auth.login_by_link().is_none() => {
            AccountSecrets::default()
        }
        // The account has been connected again or disconnected since the plan was bound.
        None => return Err(Fault::transient(format!("the credentials of `{key}` are gone")).remedy(&connect)),
    };
    let ports = with_account(ports, connector, &secrets).await?;
    if has_moved(&ports, connector, &secrets).await? {
        return Err(lacking(MOVED));
    }
    Ok(ports)
}

/// Set if the account's credentials were entered for another address than the connector has now.
pub async fn lapse_by_address(ports: &Ports, connector: &Connector, account: &Account) -> Result<Option<String>> {
    let Some((_, secrets)) = Vault::new(&*ports.state, &*ports.secrets).get(&account.slot).await? else {
        return Ok(None);
    };
    Ok(has_moved(&with_account(ports, connector, &secrets).await?, connector, &secrets)
        .await?
        .then(|| MOVED.to_owned()))
}

async fn has_moved(ports: &Ports, connector: &Connector, secrets: &AccountSecrets) -> Result<bool> {
    let has_credentials = !secrets.inputs.is_empty() || connector.auth.login_by_link().is_some();
    Ok(has_credentials && !origins_of(ports, connector).await?.is_subset(&secrets.origins))
}

/// As [`ports_for`], without asking whether the secrets are meant for the connector's addresses.
pub async fn with_account(ports: &Ports, connector: &Connector, secrets: &AccountSecrets) -> Result<Ports> {
    let confinement = connector.account.iter().fold(connector.confinement, |most, it| most.max(it.confinement));
    let rule = AddressRule::of(confinement, &*ports.secrets).await?.map(Arc::new);
    let secrets = secrets.inputs.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect();
    let account = connector.account.clone().map(|account| OpenAccount { account, secrets });
    Ok(SecretsLayer::Connector { account, rule }.over(ports))
}

/// Scheme, host and port of each address that gets the connector's credentials. `ports` are the account's.
pub async fn origins_of(ports: &Ports, connector: &Connector) -> Result<BTreeSet<String>> {
    let (mut origins, redactor) = (BTreeSet::new(), Redactor::default());
    if let Some(external) = &connector.external {
        return Ok(match &external.code {
            ExternalCode::Manifest(manifest) => {
                manifest.origins(&look_up_config(external, &*ports.secrets, &redactor).await?)
            }
            // Any plain input may tell a program where to go.
            ExternalCode::Program(program) => {
                let inputs = connector.account.iter().flat_map(|account| &account.inputs);
                [format!(
                    "{:?} {:?}",
                    program.command,
                    inputs.map(|(name, it)| (name, it.to_text())).collect::<Vec<_>>()
                )]
                .into()
            }
        });
    }
    for address in connector.addresses() {
        let text = match connector.kind {
            ConnectorKind::Sql => look_up_url(address, &*ports.secrets, &redactor).await?,
            _ => look_up_address(address, &*ports.secrets, &redactor).await?,
        };
        origins.insert(match Url::parse(&text) {
            Ok(url) => {
                // PostgreSQL also takes its server from the query.
                let servers = url.query_pairs().filter(|(name, _)| ["host", "hostaddr", "port"].contains(&&**name));
                let servers: String = servers.map(|(name, value)| format!(" {name}={value}")).collect();
                format!("{}://{}{servers}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort])
            }
            // Such as a list of several hosts.
            Err(_) if text.contains("://") => text,
            // A path belongs to another of the addresses.
            Err(_) => continue,
        });
    }
    Ok(origins)
}
