//! Reaching an AWS deployment. A build without the `aws` feature has `no_stack.rs` in its place.

use std::sync::Arc;

use inlet_adapters::Buckets;
use inlet_aws::{S3Buckets, Stack};
use inlet_engine::{Budgets, Engine};
use inlet_value::{Fault, Result};

use crate::arguments::Global;
use crate::output;

/// The stack that `--stack` names.
pub async fn open(global: &Global) -> Result<Stack> {
    let unnamed = || Fault::usage("this command works on an AWS deployment").remedy("Name it with `--stack`.");
    Stack::connect(global.stack.as_ref().ok_or_else(unnamed)?).await
}

pub fn engine_of_stack(stack: &Stack) -> Engine {
    Engine::new(inlet_adapters::complete(stack.ports.clone()), Budgets::functions())
}

/// The tables that Inlet has created, and in which it has records.
pub async fn tables_in_use(stack: &Stack) -> Result<Vec<String>> {
    let (engine, mut tables) = (engine_of_stack(stack), Vec::new());
    for package in engine.packages().await? {
        let (_, plan) = engine.newest_plan(&package).await?;
        tables.extend(stack.own_tables(&plan, &engine.entities_with_records(&plan).await?));
    }
    Ok(tables)
}

/// The engine of `--stack`, and where people reach that.
pub async fn connect(global: &Global) -> Result<(Engine, Option<String>)> {
    let stack = open(global).await?;
    if stack.is_paused() {
        output::note(format_args!(
            "warning: the stack is paused, so runs wait for `{}`.",
            stack.redeploy("Paused=false")
        ));
    }
    Ok((engine_of_stack(&stack), stack.resources.public_url))
}

pub fn buckets() -> Option<Arc<dyn Buckets>> {
    Some(Arc::<S3Buckets>::default())
}
