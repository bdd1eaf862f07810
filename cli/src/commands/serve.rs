//! `serve`: what the stack's scheduler and functions do, in one process on loopback.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use inlet_core::Engine;
use serde_json::json;
use tokio::net::TcpListener;

use crate::driver::Driver;
use crate::host::Host;

const TICK: Duration = Duration::from_secs(2);

pub async fn serve(host: &mut Host, port: u16) -> Result<()> {
    host.plan_to_run().await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("port {port} can't be used. Choose another with `--port`"))?;
    let url = format!("http://{}", listener.local_addr()?);
    host.output.show(&json!({ "url": url }), |_| format!("Serving on {url}. Ctrl-C ends it."))?;
    tokio::select! {
        served = axum::serve(listener, inlet_api::hooks(host.engine.clone())) => Ok(served?),
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
        // A stack has its own scheduler and steps.
        Some(never) = async { Some(work(&host.engine, host.driver.as_mut()?).await) } => never,
    }
}

/// Faults are logged and outlived: the scheduler revives what they have cut off.
async fn work(engine: &Engine, driver: &mut Driver) -> Result<()> {
    let mut ticks = tokio::time::interval(TICK);
    loop {
        tokio::select! {
            _ = ticks.tick() => if engine.tick().await.is_err() {
                ticks.reset_after(Duration::from_secs(60));
            },
            stepped = driver.step() => if let Err(error) = stepped {
                tracing::error!("a step failed: {error:#}");
            },
        }
    }
}
