//! Takes the place of `stack.rs` in a build without the `aws` feature.

use std::sync::Arc;

use inlet_adapters::Buckets;
use inlet_engine::Engine;
use inlet_value::{Fault, Result};

use crate::arguments::Global;

pub async fn connect(_: &Global) -> Result<(Engine, Option<String>)> {
    Err(without_aws())
}

pub fn without_aws() -> Fault {
    Fault::usage("this build of Inlet has no AWS support, which `--stack` needs")
        .remedy("Build it without `--no-default-features`.")
}

pub fn buckets() -> Option<Arc<dyn Buckets>> {
    None
}
