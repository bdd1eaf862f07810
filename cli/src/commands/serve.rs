//! `serve`: what the stack's scheduler and functions do, in one process.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Extension;
use inlet_api::Token;
use inlet_engine::Engine;
use inlet_value::{Fault, FaultKind};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::arguments::Serve;
use crate::driver::{Driver, WINDING_DOWN};
use crate::host::{Host, public_url};
use crate::signals::asked_to_end;

const TICK: Duration = Duration::from_secs(2);
/// How long a run pauses after a step couldn't write the state, as on a full disk.
const RECOVERY_PAUSE: Duration = Duration::from_secs(5);

/// Refuses what is wrong with the options, before anything is written.
pub fn check(arguments: &Serve) -> Result<(), Fault> {
    if given_token("INLET_TOKEN")?.is_none() && !arguments.host.is_loopback() {
        return Err(Fault::usage(format!("listening on {} needs INLET_TOKEN", arguments.host))
            .remedy("Set it to a long random text, such as the output of `openssl rand -hex 32`."));
    }
    given_token("INLET_METRICS_TOKEN").and(public_url(arguments.public_url.as_deref())).map(drop)
}

/// In a folder that holds nothing, writes a package that the console can fill.
pub fn begin_package(file: &Path) -> Result<()> {
    let Ok(entries) = std::fs::read_dir(std::path::absolute(file)?.with_file_name("")) else { return Ok(()) };
    if entries.flatten().all(|entry| entry.file_name().as_encoded_bytes().starts_with(b".")) {
        std::fs::write(file, "key: app\n")?;
    }
    Ok(())
}

pub async fn serve(host: &mut Host, arguments: Serve) -> Result<()> {
    let listener = listen(SocketAddr::new(arguments.host, arguments.port)).await?;
    let plan = host.plan_to_run().await?;
    let (own_url, public_url) =
        (format!("http://{}", listener.local_addr()?), public_url(arguments.public_url.as_deref())?);
    let url = public_url.as_ref().unwrap_or(&own_url);
    if arguments.host.is_loopback() {
        host.engine = host.engine.clone().with_local_api();
    }
    if public_url.is_some() || !arguments.host.is_unspecified() {
        host.set_console_url(url);
        if host.driver.is_some() {
            host.engine.note_served_at(&plan.key, url).await?;
        }
    }
    let given = given_token("INLET_TOKEN")?;
    let token = given.clone().map_or_else(|| inlet_vault::random_text(16), Ok)?;
    // A server's output ends up in logs that many can read.
    let shown = Some(&token).filter(|_| given.is_none());
    let link = format!("{url}/#/{}{}", plan.key, shown.map(|token| format!("?token={token}")).unwrap_or_default());
    let (missing, end) = (inlet_api::why_console_is_missing(), asked_to_end()?);
    host.output.show(
        &json!({ "url": own_url, "token": shown, "console": missing.is_none().then_some(&link) }),
        |_| {
            let console = missing.clone().unwrap_or_else(|| format!("The console:\n\n  {link}"));
            let token = shown.map_or("in INLET_TOKEN", |token| token);
            format!("{console}\n\nThe API is at {url}/api, with the bearer token {token}. Ctrl-C ends it.")
        },
    )?;

    let engine = host.engine.clone();
    let tokens: Vec<_> =
        [token].into_iter().chain(given_token("INLET_METRICS_TOKEN")?).map(|it| Token(Arc::new(it.into()))).collect();
    let routes = inlet_api::admin(engine.clone())
        .layer(Extension(tokens[0].clone()))
        .merge(inlet_api::hooks(engine.clone()))
        .merge(inlet_api::login(engine.clone()))
        .merge(inlet_api::monitoring(engine.clone(), tokens))
        .merge(inlet_api::console());
    let (stop, stopped) = oneshot::channel::<()>();
    let server =
        tokio::spawn(axum::serve(listener, routes).with_graceful_shutdown(async { _ = stopped.await }).into_future());
    tokio::select! {
        () = end => {}
        // A stack has its own scheduler and steps.
        Some(never) = async { Some(work(&engine, host.driver.as_mut()?).await) } => match never {},
    }
    tracing::info!("stopping");
    drop(stop);
    let steps = async { if let Some(driver) = &mut host.driver { driver.wind_down().await } else { true } };
    let (have_ended, _) = tokio::join!(steps, tokio::time::timeout(WINDING_DOWN, server));
    if !have_ended {
        tracing::warn!("a step hasn't ended in time; its run goes on from its last checkpoint");
    }
    Ok(())
}

async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::AddrNotAvailable => {
                format!("{} is no address of this machine. Choose another with `--host`", address.ip())
            }
            _ => format!("port {} can't be used. Choose another with `--port`", address.port()),
        };
        anyhow::Error::new(error).context(advice)
    })
}

fn given_token(variable: &str) -> Result<Option<String>, Fault> {
    let Ok(given) = std::env::var(variable) else { return Ok(None) };
    if given.len() < 16 || !given.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        let fault = Fault::usage(format!("{variable} must be at least 16 letters, digits, `-` or `_`"));
        return Err(fault.remedy("Set another, such as the output of `openssl rand -hex 32`."));
    }
    Ok(Some(given))
}

/// Runs the scheduler and the steps. A fault ends neither: the interrupted work is tried again.
async fn work(engine: &Engine, driver: &mut Driver) -> Infallible {
    let schedule = async {
        loop {
            let is_lasting = engine.tick().await.is_err_and(|fault| fault.kind() != FaultKind::Transient);
            tokio::time::sleep(if is_lasting { Duration::from_secs(30) } else { TICK }).await;
        }
    };
    let steps = async {
        let mut recoveries = tokio::time::interval(RECOVERY_PAUSE);
        loop {
            tokio::select! {
                stepped = driver.step() => if let Err(error) = stepped {
                    tracing::error!("a step failed: {error:#}");
                    recoveries.reset();
                },
                _ = recoveries.tick() => if let Err(error) = driver.recover().await {
                    tracing::debug!("a run can't go on yet: {error:#}");
                },
            }
        }
    };
    tokio::select! {
        never = schedule => never,
        never = steps => never,
    }
}
