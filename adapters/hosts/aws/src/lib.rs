//! Inlet's ports on AWS: DynamoDB for state, ledger and records, S3 for staging, SQS, Secrets Manager and EventBridge.
//! This crate must never know the engine, or what the documents and entries that it stores mean.

mod buckets;
mod events;
mod ledger;
mod metrics;
mod queue;
mod resources;
mod secrets;
mod staging;
mod state;

use std::sync::Arc;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use inlet_adapters::FileSources;
use inlet_ports::{Ports, SystemClock, WorkerId, Workers};
use inlet_value::{Fault, Result};

pub use buckets::S3Buckets;
pub use inlet_dynamodb::{Meter, Usage};
pub use metrics::Metrics;
pub use resources::Resources;
pub use secrets::ManagedSecrets;

/// The ports and the public URL of a deployed stack, for the command line. Region and credentials are found as the AWS CLI finds them.
pub async fn connect(stack_name: &str) -> Result<(Ports, Option<String>)> {
    let config = load_config().await?;
    let resources = Resources::of_stack(&config, stack_name).await?;
    Ok((Aws::new(&config, &resources).ports, resources.public_url))
}

pub struct Aws {
    pub ports: Ports,
    /// Counts what `ports` ask of AWS.
    pub meter: Meter,
    pub secrets: Arc<ManagedSecrets>,
}

impl Aws {
    /// For a function, whose environment names the stack's resources. Runs that end here are reported as metrics too.
    pub async fn from_environment() -> Result<(Self, Metrics)> {
        let resources = Resources::from_environment()?;
        let mut aws = Self::new(&load_config().await?, &resources);
        let metrics = Metrics { stack: resources.stack };
        aws.ports.events = Arc::new(metrics::MeasuredEvents { metrics: metrics.clone(), inner: aws.ports.events });
        Ok((aws, metrics))
    }

    pub fn new(config: &SdkConfig, resources: &Resources) -> Self {
        let config = &for_own_retries(config);
        let meter = Meter::default();
        let dynamo = inlet_dynamodb::Dynamo::new(config, &meter);
        let bucket = Arc::new(staging::Bucket::new(config, &meter, resources));
        let secrets = Arc::new(ManagedSecrets::new(config, &meter, resources));
        let ports = Ports {
            state: Arc::new(state::DynamoState::new(&dynamo, &bucket, resources)),
            ledger: Arc::new(ledger::DynamoLedger::new(&dynamo, &bucket, resources)),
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
        Self { ports, meter, secrets }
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
fn for_own_retries(config: &SdkConfig) -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(5))
        .operation_attempt_timeout(Duration::from_secs(30))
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
