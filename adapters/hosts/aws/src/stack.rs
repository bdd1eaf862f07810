//! A deployed stack, as an operator's machine sees it.

use std::collections::HashMap;
use std::time::Duration;

use aws_config::SdkConfig;
use inlet_dynamodb::{Dynamo, DynamoTable, Meter, NO_SUCH_TABLE, protect, unless};
use inlet_plan::{Entity, Plan, TargetKind};
use inlet_ports::Ports;
use inlet_value::{Fault, Result};

use crate::staging::Bucket;
use crate::{Aws, Resources, Tuning, for_own_retries, load_config};

pub struct Stack {
    pub resources: Resources,
    pub ports: Ports,
    pub(crate) config: SdkConfig,
    pub(crate) dynamo: Dynamo,
    pub(crate) bucket: Bucket,
    outputs: Outputs,
}

pub(crate) struct Outputs {
    stack: String,
    values: HashMap<String, String>,
    /// The second in which its last deployment began.
    deployed_at: i64,
}

impl Outputs {
    async fn of(config: &SdkConfig, name: &str) -> Result<Self> {
        let client = aws_sdk_cloudformation::Client::new(config);
        let region = config.region().map_or("this region", |region| region.as_ref());
        let describe = || client.describe_stacks().stack_name(name).send();
        let described =
            unless("ValidationError", Meter::default().call("cloudformation:DescribeStacks", name, describe).await)?;
        let described = described.ok_or_else(|| {
            Fault::usage(format!("there is no stack `{name}` in {region}"))
                .remedy("Check the name, AWS_REGION and AWS_PROFILE, or deploy the stack with `sam deploy`.")
        })?;
        let outputs = described.stacks().iter().take(1).flat_map(|stack| stack.outputs());
        let values = outputs.filter_map(|output| output.output_key.clone().zip(output.output_value.clone())).collect();
        let deployed_at = described.stacks().first().and_then(|stack| stack.last_updated_time.or(stack.creation_time));
        Ok(Self { stack: name.to_owned(), values, deployed_at: deployed_at.map_or(0, |time| time.secs()) })
    }

    pub fn get(&self, key: &str) -> Result<String> {
        self.values.get(key).cloned().ok_or_else(|| {
            Fault::usage(format!("the stack `{}` has no output {key}", self.stack))
                .remedy("Deploy it from this release's template, and let its deployment finish.")
        })
    }
}

impl Stack {
    /// Region and credentials are found as the AWS CLI finds them.
    pub async fn connect(name: &str) -> Result<Self> {
        Self::with_config(&load_config().await?, name).await
    }

    pub async fn with_config(config: &SdkConfig, name: &str) -> Result<Self> {
        let config = for_own_retries(config, Tuning::PATIENT);
        let outputs = Outputs::of(&config, name).await?;
        let resources = Resources::from_outputs(&outputs)?;
        let Aws { ports, meter, .. } = Aws::new(&config, &resources);
        let (dynamo, bucket) = (Dynamo::new(&config, &meter), Bucket::new(&config, &meter, &resources));
        Ok(Self { resources, ports, config, dynamo, bucket, outputs })
    }

    pub(crate) fn output(&self, key: &str) -> Result<String> {
        self.outputs.get(key)
    }

    pub fn is_paused(&self) -> bool {
        self.output("Paused").is_ok_and(|paused| paused == "true")
    }

    /// Whether it was deployed within the last quarter of an hour.
    pub fn is_new(&self) -> bool {
        chrono::Utc::now().timestamp() - self.outputs.deployed_at < 900
    }

    /// The command that changes parameters.
    pub fn redeploy(&self, parameters: &str) -> String {
        format!("sam deploy --stack-name {} --parameter-overrides {parameters}", self.resources.stack)
    }

    /// The tables that Inlet creates for these of a package's entities.
    pub fn own_tables(&self, plan: &Plan, entities: &[&Entity]) -> Vec<String> {
        let is_here = matches!(plan.target, None | Some(TargetKind::DynamoDb));
        let own = entities.iter().filter(|entity| is_here && entity.table.is_none());
        own.map(|entity| inlet_dynamodb::own_table_name(&self.resources.stack, &plan.key, &entity.key)).collect()
    }

    pub async fn delete_entity_table(&self, package: &str, entity: &str) -> Result<()> {
        self.delete_table(&inlet_dynamodb::own_table_name(&self.resources.stack, package, entity)).await
    }

    /// Returns once the table is gone.
    pub(crate) async fn delete_table(&self, name: &str) -> Result<()> {
        while let Some(table) = DynamoTable::describe(&self.dynamo, name).await? {
            if table.is_protected {
                protect(&self.dynamo, name, false).await?;
            } else if table.is_steady {
                let delete = || self.dynamo.client.delete_table().table_name(name).send();
                unless(NO_SUCH_TABLE, self.dynamo.meter.call("dynamodb:DeleteTable", name, delete).await)?;
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    }
}
