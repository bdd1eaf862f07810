//! Reads the URL, and connects.

use std::net::IpAddr;
use std::time::Duration;

use inlet_plan::Setting;
use inlet_ports::{AddressRule, Secrets, look_up, look_up_url};
use inlet_value::{Fault, Redactor, Result};
use percent_encoding::percent_decode_str;
use rustls::RootCertStore;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config};

use crate::{failure, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The parameters of a Prisma URL that set up only Prisma's own pool and driver.
const PRISMAS_OWN: [&str; 6] =
    ["connection_limit", "pool_timeout", "pgbouncer", "statement_cache_size", "socket_timeout", "sslaccept"];

pub struct PostgresConnection {
    pub client: Client,
    /// The URL's `schema`, which takes the place of the user's `search_path`.
    pub schema: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Server<'a> {
    pub url: &'a Setting,
    pub ca: Option<&'a Setting>,
    /// How messages name the URL's place in the package.
    pub key: &'a str,
}

/// Settings are looked up for each connection, so that a changed password needs no restart.
pub async fn connect(server: Server<'_>, secrets: &dyn Secrets) -> Result<PostgresConnection> {
    let redactor = Redactor::default();
    let url = look_up_url(server.url, secrets, &redactor).await?;
    redactor.learn(server.key, &url);
    let mut address = ServerAddress::parse(&url, server.key).map_err(|fault| redactor.redact_fault(fault))?;
    if let Some(rule) = secrets.address_rule() {
        address.confine(rule).await?;
    }
    let ca = match (server.ca, &address.root_file) {
        (Some(ca), _) => Some(look_up(ca, secrets, &redactor).await?),
        (None, Some(_)) if matches!(server.url, Setting::Literal(_) | Setting::Mixed(_)) => None,
        (None, Some(file)) => Some(tokio::fs::read_to_string(file).await.map_err(|error| {
            Fault::permanent("the file that the URL's `sslrootcert` names can't be read").caused_by(error)
        })?),
        (None, None) => None,
    };
    let mut config = address.config;
    let is_encrypted = address.wants_tls.unwrap_or(ca.is_some() || !stays_on_this_machine(&config));
    config.ssl_mode(if is_encrypted { SslMode::Require } else { SslMode::Disable });
    if config.get_application_name().is_none() {
        config.application_name("inlet");
    }
    let roots = if is_encrypted { tls::roots(ca.as_deref())? } else { RootCertStore::empty() };
    // Anyone can get a certificate from the system's CAs, so with those only the name proves anything.
    let tls = tls::connector(roots, address.checks_host_name || ca.is_none())?;
    let timeout = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
    config.connect_timeout(timeout);
    let hosts = config.get_hosts().len().max(1) as u32;
    let (client, connection) = tokio::time::timeout(timeout * hosts, config.connect(tls))
        .await
        .map_err(|_| failure::silence("can't connect to PostgreSQL", timeout))?
        .map_err(|error| redactor.redact_fault(failure::of_connecting(&error, server.key)))?;
    // The task ends when the client is dropped, and its errors reach the client's calls.
    tokio::spawn(connection);
    Ok(PostgresConnection { client, schema: address.schema })
}

struct ServerAddress {
    config: Config,
    wants_tls: Option<bool>,
    checks_host_name: bool,
    root_file: Option<String>,
    schema: Option<String>,
}

impl ServerAddress {
    /// Pins each host to an address that the rule permits.
    async fn confine(&mut self, rule: &AddressRule) -> Result<()> {
        if self.root_file.is_some() {
            return Err(AddressRule::refuse_local());
        }
        if !self.config.get_hostaddrs().is_empty() {
            return Err(Fault::permanent("a URL that was entered through the API can't have `hostaddr`"));
        }
        for host in self.config.get_hosts().to_vec() {
            let Host::Tcp(name) = host else { return Err(AddressRule::refuse_local()) };
            // The driver takes one address per host, and more servers listen on IPv4.
            if let Some(address) = rule.resolve(&name).await?.into_iter().min() {
                self.config.hostaddr(address);
            }
        }
        Ok(())
    }

    /// Takes out what the driver doesn't know: `sslrootcert`, the modes that verify, and Prisma's parameters.
    fn parse(url: &str, key: &str) -> Result<Self> {
        let wrong = |what: &str| {
            Fault::permanent(format!("{key} {what}")).remedy(
                "Write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of `@:/?%` in the password \
                 percent-encoded.",
            )
        };
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(wrong("doesn't begin with postgres://"));
        }
        let (place, query) = url.rsplit_once('?').unwrap_or((url, ""));
        let (mut wants_tls, mut root_file, mut others) = (None, None, Vec::new());
        let (mut checks_host_name, mut schema) = (true, None);
        for pair in query.split('&') {
            match pair.split_once('=') {
                Some(("sslmode", "disable")) => wants_tls = Some(false),
                Some(("sslmode", "require" | "verify-full")) => (wants_tls, checks_host_name) = (Some(true), true),
                Some(("sslmode", "verify-ca")) => (wants_tls, checks_host_name) = (Some(true), false),
                Some(("schema", name)) => schema = Some(percent_decode_str(name).decode_utf8_lossy().into()),
                Some((name, _)) if PRISMAS_OWN.contains(&name) => {}
                Some(("sslmode", "allow" | "prefer") | ("sslrootcert", "system")) => {}
                Some(("sslrootcert", file)) => root_file = Some(percent_decode_str(file).decode_utf8_lossy().into()),
                _ => others.push(pair),
            }
        }
        let rest = format!("{place}?{}", others.join("&"));
        let config: Config =
            rest.trim_end_matches('?').parse().map_err(|error| wrong("can't be read").caused_by(error))?;
        // The driver would take the rest of such a password for the host, and a fault could show it.
        if config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(name) if name.contains('@'))) {
            return Err(wrong("has more than one `@`"));
        }
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(wrong("names no host"));
        }
        Ok(Self { config, wants_tls, checks_host_name, root_file, schema })
    }
}

pub fn is_this_machine(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn stays_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => is_this_machine(name),
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_on_this_machine_may_go_without_tls_unasked() {
        for (place, is_local) in [
            ("localhost/shop", true),
            ("[::1]:5432/shop", true),
            ("db.example.com/shop", false),
            ("db.example.com/shop?sslmode=prefer", false),
            ("localhost,db.example.com/shop", false),
            ("localhost/shop?hostaddr=192.0.2.1", false),
        ] {
            let address = ServerAddress::parse(&format!("postgres://app@{place}"), "").unwrap();
            assert_eq!((stays_on_this_machine(&address.config), address.wants_tls), (is_local, None), "{place}");
        }
    }
}
