//! One conformance suite per port, run against every adapter, and then what is particular to an adapter.

/// Makes a test per adapter of each named `async fn(Host)`.
macro_rules! conformance {
    ($($case:ident),* $(,)?) => {
        conformance!(@on memory: $($case)*);
        conformance!(@on local: $($case)*);
        conformance!(@on aws: $($case)*);
        conformance!(@on postgres_state: $($case)*);
        conformance!(@on pooled_state: $($case)*);
    };
    (@on $host:ident: $($case:ident)*) => {
        mod $host {
            $(#[tokio::test]
            async fn $case() {
                super::$case(crate::host::Host::$host().await).await;
            })*
        }
    };
}

mod aws_faults;
mod aws_storage;
mod dynamodb;
mod emporix;
mod entities;
mod host;
mod ledger;
mod local_files;
mod postgres;
mod postgres_host;
mod proxy;
mod queue;
mod rest;
mod secrets;
mod source;
mod sqlite;
mod staging;
mod state;
mod target;
mod unique_creates;
