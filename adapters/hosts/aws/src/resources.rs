use aws_config::SdkConfig;
use inlet_dynamodb::Meter;
use inlet_value::{Fault, Result};

/// What `infra/template.yaml` creates, by name.
#[derive(Debug, Clone)]
pub struct Resources {
    pub stack: String,
    pub state_table: String,
    pub ledger_table: String,
    pub bucket: String,
    pub fetch_queue_url: String,
    pub write_queue_url: String,
    /// The secret whose text encrypts the credentials in the state. `None` for a stack of an earlier release.
    pub secret_key: Option<String>,
    /// Where people reach the console.
    pub public_url: Option<String>,
}

impl Resources {
    pub(crate) fn from_environment() -> Result<Self> {
        let variable = |name: &str| {
            std::env::var(name).map_err(|_| {
                Fault::permanent(format!("the function has no variable {name}"))
                    .remedy("Deploy it with Inlet's template.")
            })
        };
        Ok(Self {
            stack: variable("INLET_STACK_NAME")?,
            state_table: variable("INLET_STATE_TABLE")?,
            ledger_table: variable("INLET_LEDGER_TABLE")?,
            bucket: variable("INLET_BUCKET")?,
            fetch_queue_url: variable("INLET_FETCH_QUEUE_URL")?,
            write_queue_url: variable("INLET_WRITE_QUEUE_URL")?,
            secret_key: variable("INLET_KEY_SECRET").ok(),
            public_url: variable("INLET_PUBLIC_URL").ok(),
        })
    }

    /// From the outputs of a CloudFormation stack.
    pub(crate) async fn of_stack(config: &SdkConfig, name: &str) -> Result<Self> {
        let client = aws_sdk_cloudformation::Client::new(&crate::for_own_retries(config));
        let region = config.region().map_or("this region", |region| region.as_ref());
        let describe = || client.describe_stacks().stack_name(name).send();
        let described = match Meter::default().call("cloudformation:DescribeStacks", name, describe).await {
            Err(failure) if failure.is("ValidationError") => {
                return Err(Fault::usage(format!("there is no stack `{name}` in {region}"))
                    .remedy("Check the name, AWS_REGION and AWS_PROFILE, or deploy the stack with `sam deploy`."));
            }
            other => other?,
        };
        let outputs = described.stacks().first().map(|stack| stack.outputs()).unwrap_or_default();
        let output = |key: &str| {
            let value = outputs.iter().find(|output| output.output_key() == Some(key));
            value.and_then(|output| output.output_value.clone()).ok_or_else(|| {
                Fault::usage(format!("the stack `{name}` has no output {key}"))
                    .remedy("Name a stack that was deployed from Inlet's template, and let its deployment finish.")
            })
        };
        Ok(Self {
            stack: output("StackName")?,
            state_table: output("StateTable")?,
            ledger_table: output("LedgerTable")?,
            bucket: output("Bucket")?,
            fetch_queue_url: output("FetchQueueUrl")?,
            write_queue_url: output("WriteQueueUrl")?,
            secret_key: output("KeySecret").ok(),
            public_url: output("HttpUrl").ok(),
        })
    }
}
