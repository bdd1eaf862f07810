//! Inlet's ports on AWS: DynamoDB for state, ledger and records, S3 for staging, SQS, Secrets Manager and EventBridge.
//! This crate must never know the engine, or what the documents and entries that it stores mean.

mod buckets;
mod checks;
mod events;
mod ledger;
mod metrics;
mod queue;
mod resources;
mod restore;
mod secrets;
mod stack;
mod staging;
mod state;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_sdk_dynamodb::config::Credentials;
use inlet_adapters::FileSources;
use inlet_ports::{Ports, SystemClock, WorkerId, Workers};
use inlet_value::{Fault, Result};

pub use buckets::S3Buckets;
pub use inlet_dynamodb::{Meter, Usage};
pub use ledger::{PackedLedger, Packing, PageStore};
pub use metrics::Metrics;
pub use resources::Resources;
pub use restore::{DELETED_TABLE, RestoreOptions, Restored};
pub use secrets::ManagedSecrets;
pub use stack::Stack;
pub use upkeep::Upkeep;

/// How long a function waits for AWS, and how long it believes a secret that it has read.
#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    pub attempt: Duration,
    pub secret_life: Duration,
}

impl Tuning {
    pub const PATIENT: Self = Self { attempt: Duration::from_secs(30), secret_life: Duration::ZERO };
}

pub struct Aws {
    pub ports: Ports,
    /// Counts what `ports` ask of AWS.
    pub meter: Meter,
    pub secrets: Arc<ManagedSecrets>,
    pub upkeep: Upkeep,
}

impl Aws {
    /// For a function, whose environment names the stack's resources. Runs that end here are reported as metrics too.
    pub async fn from_environment(tuning: Tuning) -> Result<(Self, Metrics)> {
        let resources = Resources::from_environment()?;
        let mut aws = Self::tuned(&config_of_function().await?, &resources, tuning);
        let metrics = Metrics { stack: resources.stack };
        aws.ports.events = Arc::new(metrics::MeasuredEvents { metrics: metrics.clone(), inner: aws.ports.events });
        Ok((aws, metrics))
    }

    pub fn new(config: &SdkConfig, resources: &Resources) -> Self {
        Self::tuned(config, resources, Tuning::PATIENT)
    }

    pub fn tuned(config: &SdkConfig, resources: &Resources, tuning: Tuning) -> Self {
        let config = &for_own_retries(config, tuning);
        let meter = Meter::default();
        let dynamo = inlet_dynamodb::Dynamo::new(config, &meter);
        let bucket = Arc::new(staging::Bucket::new(config, &meter, resources));
        let secrets = Arc::new(ManagedSecrets::new(config, &meter, resources, tuning.secret_life));
        let state = Arc::new(state::DynamoState::new(&dynamo, &bucket, resources));
        let items = Arc::new(ledger::LedgerItems::new(&dynamo, &bucket, resources));
        let ports = Ports {
            ledger: Arc::new(PackedLedger::new(items, state.clone(), state.clone(), Packing::STACK)),
            state,
            staging: bucket,
            queue: Arc::new(queue::SqsQueue::new(config, &meter, resources)),
            targets: Arc::new(inlet_dynamodb::DynamoTargets::new(&dynamo, &resources.stack)),
            sources: inlet_adapters::sources(FileSources {
                folder: None,
                buckets: Some(Arc::new(S3Buckets::of(config))),
            }),
            callbacks: inlet_adapters::callbacks(),
            logins: inlet_adapters::logins(),
            secrets: secrets.clone(),
            clock: Arc::new(SystemClock),
            workers: Arc::new(Unobserved(WorkerId(format!("aws-{:016x}", fastrand::u64(..))))),
            events: Arc::new(events::BusEvents::new(config, &meter, resources)),
        };
        let upkeep =
            Upkeep { state: ports.state.clone(), dynamo, tables: resources.tables(), is_protected: false.into() };
        Self { ports, meter, secrets, upkeep }
    }
}

/// `sam local invoke` gives a function the caller's own credentials, and drops every variable that the template doesn't
/// declare, `AWS_ENDPOINT_URL` too.
async fn config_of_function() -> Result<SdkConfig> {
    match std::env::var("INLET_EMULATOR_URL").ok().filter(|url| !url.is_empty()) {
        Some(url) => Ok(aws_config::defaults(BehaviorVersion::latest())
            .endpoint_url(url)
            .credentials_provider(Credentials::new("test", "test", None, None, "emulator"))
            .load()
            .await),
        None if std::env::var_os("AWS_SAM_LOCAL").is_some() => {
            Err(Fault::usage("a function under `sam local` would call a real AWS account")
                .remedy("Use `infra/local-stack invoke`, which sets INLET_EMULATOR_URL."))
        }
        None => load_config().await,
    }
}

async fn load_config() -> Result<SdkConfig> {
    let config = aws_config::load_defaults(BehaviorVersion::latest()).await;
    if config.region().is_none() {
        return Err(
            Fault::usage("no AWS region is set").remedy("Set AWS_REGION, or AWS_PROFILE to a profile with one.")
        );
    }
    Ok(config)
}

/// The SDK's retries would hide whether an earlier attempt may have taken effect. See [`inlet_dynamodb::until_done`].
fn for_own_retries(config: &SdkConfig, tuning: Tuning) -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(5))
        .operation_attempt_timeout(tuning.attempt)
        .build();
    config.to_builder().retry_config(RetryConfig::disabled()).timeout_config(timeouts).build()
}

/// Lambda doesn't say when an instance has ended.
struct Unobserved(WorkerId);

impl Workers for Unobserved {
    fn me(&self) -> WorkerId {
        self.0.clone()
    }

    fn is_gone(&self, _: &WorkerId) -> bool {
        false
    }
}
