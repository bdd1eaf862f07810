//! `connect`, `connections`, `disconnect` and `rekey`.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
use inlet_engine::{Connect, Connected, ConnectionQuery, ConnectionState, ConnectionStatus};
use inlet_value::Fault;
use tokio::net::TcpListener;
use url::Url;

use crate::Exit;
use crate::arguments::{ConnectArguments, DEFAULT_PORT};
use crate::host::{Host, public_url};
use crate::output::{self, count};

const POLL: Duration = Duration::from_millis(500);

pub async fn connect(host: &mut Host, arguments: ConnectArguments) -> Result<()> {
    let ConnectArguments { connector, key, set, secret, no_test, link_minutes, .. } = arguments;
    let package = host.plan_to_run().await?.key.clone();
    let mut request = Connect { connector, key, skips_test: no_test, link_minutes, ..Connect::default() };
    for text in &set {
        let (name, value) = text.split_once('=').ok_or_else(|| Fault::usage("write `--set NAME=VALUE`"))?;
        request.inputs.insert(name.trim().to_owned(), value.to_owned());
    }
    for text in &secret {
        // Neither message repeats what was given, which may be the secret itself.
        let (name, variable) = text.split_once('=').ok_or_else(|| Fault::usage("write `--secret NAME=VARIABLE`"))?;
        let unset = |_| {
            Fault::usage(format!("the variable for `--secret {name}` is not set"))
                .remedy("Give the name of a variable in the environment or `.env`, and not its value.")
        };
        request
            .secrets
            .insert(name.trim().to_owned(), host.own_secrets()?.secret(variable.trim()).await.map_err(unset)?);
    }
    let url = match public_url(arguments.public_url.as_deref())?.or(host.stack_url.clone()) {
        Some(url) => url,
        None => host.engine.served_at(&package).await?.unwrap_or(format!("http://127.0.0.1:{DEFAULT_PORT}")),
    };
    host.set_console_url(&url);
    let connected = host.engine.connect(&package, request).await?;
    let here = loopback_port(&url).filter(|_| host.driver.is_some());
    let waits = connected.link.is_some() && (arguments.wait || here.is_some() && std::io::stdout().is_terminal());
    // If the port is taken, `inlet serve` presumably has it.
    if let Some(port) = here.filter(|_| waits)
        && let Ok(listener) = TcpListener::bind(("127.0.0.1", port)).await
    {
        tokio::spawn(axum::serve(listener, inlet_api::login(host.engine.clone())).into_future());
    }
    host.output.show(&connected, |connected| describe(connected, waits || host.driver.is_none()))?;
    if waits {
        await_login(host, &package, &connected).await?;
    }
    Ok(())
}

fn loopback_port(url: &str) -> Option<u16> {
    let url = Url::parse(url).ok().filter(|url| url.scheme() == "http" && url.path() == "/")?;
    url.port_or_known_default().filter(|_| matches!(url.host_str(), Some("127.0.0.1" | "localhost")))
}

fn name_of(connector: &str, key: Option<&str>) -> String {
    key.map_or_else(|| connector.to_owned(), |key| format!("{key} of {connector}"))
}

fn describe(
    Connected { connector, key, tested, link, expires_at, redirect_uri }: &Connected,
    is_served: bool,
) -> String {
    let name = name_of(connector, key.as_deref());
    let Some((link, redirect_uri)) = link.as_ref().zip(redirect_uri.as_ref()) else {
        return format!("{name} is connected{}.", if *tested { "" } else { ", without a test" });
    };
    format!(
        "To connect {name}, the account's owner opens this link. It works once, until {}.\n\n  {link}\n\n\
         The issuer must know the redirect URI {redirect_uri}{}",
        output::time(*expires_at),
        if is_served { "" } else { "\n`inlet serve` must be running there. Without it, use `--wait`." }
    )
}

async fn await_login(
    host: &Host,
    package: &str,
    Connected { connector, key, expires_at, .. }: &Connected,
) -> Result<()> {
    let (began, mut told) = (host.engine.ports().clock.now(), Vec::new());
    loop {
        tokio::time::sleep(POLL).await;
        let status = host.engine.connection_status(package, connector, key.as_deref()).await?;
        match status {
            Some(status) if status.connected_at >= Some(began) => {
                output::note(format_args!("{} is connected.", name_of(connector, key.as_deref())));
                // The owner's browser is still waiting for its page.
                tokio::time::sleep(POLL).await;
                return Ok(());
            }
            Some(status) if status.link_expires_at == *expires_at => {
                status
                    .reasons
                    .iter()
                    .filter(|it| it.starts_with("the last login") && !told.contains(*it))
                    .for_each(output::note);
                told = status.reasons;
            }
            _ => return Err(Fault::permanent("the link has expired or was withdrawn, and nobody has logged in").into()),
        }
    }
}

pub async fn list(host: &Host, query: &ConnectionQuery) -> Result<()> {
    let (all, _) = host.engine.connections(&host.plan_to_read().await?.key, query, None, usize::MAX).await?;
    Ok(host.output.show_all(&all, |all| {
        if all.is_empty() {
            return "No connections. `inlet connect` adds one.".to_owned();
        }
        let row = |status: &ConnectionStatus| {
            let state = match status.state {
                ConnectionState::Connected if status.running => "running",
                ConnectionState::Connected => "connected",
                ConnectionState::WaitingForLogin => "waiting for login",
                ConnectionState::NeedsReconnecting => "needs reconnecting",
                ConnectionState::Disconnected => "disconnected",
            };
            // What a disconnected account has left isn't counted.
            let number = |count: i64| match status.state {
                ConnectionState::Disconnected => String::new(),
                _ => count.to_string(),
            };
            [
                status.connector.clone(),
                status.key.clone().unwrap_or_default(),
                state.to_owned(),
                output::word(status.health),
                number(status.records),
                number(status.open_items),
                output::time(status.last_success),
                status.reasons.first().cloned().unwrap_or_default(),
            ]
        };
        output::table(
            ["Connector", "Key", "State", "Health", "Records", "Open", "Last success", "Why"],
            all.iter().map(row),
        )
    })?)
}

pub async fn disconnect(host: &mut Host, connector: &str, key: Option<&str>) -> Result<()> {
    let package = host.plan_to_read().await?.key.clone();
    let disconnected = host.engine.disconnect(&package, connector, key).await?;
    disconnected.notices.iter().for_each(output::note);
    // A run that this process has stopped needs a step to end.
    for run in disconnected.stopped.iter() {
        host.follow(&package, run).await?;
    }
    let name = name_of(connector, disconnected.key.as_deref());
    Ok(host.output.show(&disconnected, |_| {
        format!("{name} is disconnected. Its credentials are erased, and its records stay.")
    })?)
}

pub async fn rekey(host: &Host) -> Result<Exit> {
    let rekeyed = host.engine.vault().rekey().await?;
    host.output.show(&rekeyed, |rekeyed| {
        let done = format!(
            "Encrypted {} again, and {} had the first key already.",
            count(rekeyed.changed, "credential", "credentials"),
            rekeyed.unchanged
        );
        match &rekeyed.unreadable[..] {
            [] => format!("{done} Any other key can now be removed."),
            slots => format!(
                "{done} None of the keys opens these, so add theirs, or connect them again:\n  {}",
                slots.join("\n  ")
            ),
        }
    })?;
    Ok(if rekeyed.unreadable.is_empty() { Exit::Succeeded } else { Exit::Partial })
}
