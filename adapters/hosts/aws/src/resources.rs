use inlet_value::{Fault, Result};

use crate::stack::Outputs;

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

    /// The stack's own tables, with the state's first.
    pub(crate) fn tables(&self) -> [String; 2] {
        [self.state_table.clone(), self.ledger_table.clone()]
    }

    pub(crate) fn from_outputs(outputs: &Outputs) -> Result<Self> {
        let output = |key| outputs.get(key);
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
