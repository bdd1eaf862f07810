//! What only a real account can show about a stack. Each check says what it found, or fails with the remedy.

use aws_sdk_dynamodb::types::PointInTimeRecoveryStatus;
use aws_sdk_lambda::types::EventSourceMappingConfiguration;
use chrono::TimeDelta;
use inlet_dynamodb::DynamoTable;
use inlet_ports::Staging;
use inlet_value::{Fault, KeyRange, Result};

use crate::Stack;
use crate::queue::depth;
use crate::restore::DELETED_TABLE;
use crate::restore::tables::copies;
use crate::upkeep::last_round;

/// The executions that steps must leave free: one each for the schedule, dead letters, the webhook and the console.
const OTHER_EXECUTIONS: i32 = 4;
const LONGEST_SILENCE: TimeDelta = TimeDelta::minutes(3);
const STEP_FUNCTIONS: [&str; 2] = ["FetchFunction", "WriteFunction"];

impl Stack {
    fn lambda(&self) -> aws_sdk_lambda::Client {
        aws_sdk_lambda::Client::new(&self.config)
    }

    /// `key` is that of a package which nobody uses.
    pub async fn check_rights(&self, key: &str) -> Result<String> {
        let (ports, folder) = (&self.ports, format!("chunks/{key}"));
        ports.state.put(key, key, "{}".into(), None).await?;
        ports.state.delete(key, &[key.to_owned()]).await?;
        ports.ledger.scan(key, KeyRange::nth(0, 256), 1).await?;
        self.bucket.put(&format!("{folder}/probe"), "{}".into()).await?;
        self.bucket.clear(&folder).await?;
        Ok("you can use the stack's tables and bucket".to_owned())
    }

    async fn event_source(&self, function: &str) -> Result<EventSourceMappingConfiguration> {
        let (client, name) = (self.lambda(), self.output(function)?);
        let list = || client.list_event_source_mappings().function_name(&name).send();
        let found = self.dynamo.meter.call("lambda:ListEventSourceMappings", &name, list).await?;
        found.event_source_mappings.unwrap_or_default().pop().ok_or_else(|| {
            Fault::permanent(format!("no queue leads to the function {name}")).remedy(
                "Its event source mapping was deleted outside the stack. Create it again as the template has it.",
            )
        })
    }

    pub async fn check_concurrency(&self) -> Result<String> {
        let client = self.lambda();
        let settings =
            self.dynamo.meter.call("lambda:GetAccountSettings", "the account", || client.get_account_settings().send());
        let quota = settings.await?.account_limit.and_then(|limit| limit.unreserved_concurrent_executions).unwrap_or(0);
        let mut needed = OTHER_EXECUTIONS;
        for function in STEP_FUNCTIONS {
            needed +=
                self.event_source(function).await?.scaling_config.and_then(|it| it.maximum_concurrency).unwrap_or(0);
        }
        let found = format!("the stack needs {needed} concurrent executions, and the account has {quota} unreserved");
        if quota < needed {
            return Err(Fault::permanent(found).remedy(
                "Ask for more in Service Quotas, under Lambda's `Concurrent executions`, or lower the stack's \
                 FetchConcurrency and WriteConcurrency.",
            ));
        }
        Ok(found)
    }

    pub async fn check_queues(&self) -> Result<String> {
        for function in STEP_FUNCTIONS {
            let source = self.event_source(function).await?;
            if source.state() != Some("Enabled") {
                let (state, id) =
                    (source.state().unwrap_or_default().to_lowercase(), source.uuid().unwrap_or_default());
                return Err(Fault::permanent(format!("the queue of {function} is {state}"))
                    .remedy(format!("Run `aws lambda update-event-source-mapping --uuid {id} --enabled`.")));
            }
        }
        let client = aws_sdk_sqs::Client::new(&self.config);
        let waiting = async |key| depth(&client, &self.dynamo.meter, &self.output(key)?).await.map(|it| it.waiting);
        let parked = waiting("ParkedQueueUrl").await?;
        if parked > 0 {
            return Err(Fault::permanent(format!("the parked queue has messages ({parked})")).remedy(format!(
                "Remove the cause that the log names, and run `aws sqs purge-queue --queue-url {}`.",
                self.output("ParkedQueueUrl")?
            )));
        }
        Ok(format!("steps waiting: {}", waiting("FetchQueueUrl").await? + waiting("WriteQueueUrl").await?))
    }

    pub async fn check_schedule(&self) -> Result<String> {
        let silence = last_round(&*self.ports.state).await?.map(|round| chrono::Utc::now() - round);
        let cause = match silence {
            Some(silence) if silence < LONGEST_SILENCE => {
                return Ok(format!("the scheduler's last round was {} s ago", silence.num_seconds().max(0)));
            }
            Some(silence) => format!("the scheduler's last round was {} minutes ago", silence.num_minutes()),
            None => "the scheduler has never run".to_owned(),
        };
        Err(Fault::permanent(cause).remedy(
            "Check that the stack's schedule is enabled in EventBridge Scheduler, and search the log for `scheduler`.",
        ))
    }

    /// `in_use` has the entities' tables.
    pub async fn check_backups(&self, in_use: &[String]) -> Result<String> {
        let tables = [&self.resources.tables(), in_use].concat();
        let copies = copies(&self.dynamo, &self.resources.stack, &tables).await?;
        if !copies.is_empty() {
            return Err(Fault::permanent(format!("a restore hasn't ended, and has left {}", copies.join(", ")))
                .remedy("Repeat `inlet restore` before you start the stack again."));
        }
        let mut commands = Vec::new();
        for table in &tables {
            if DynamoTable::describe(&self.dynamo, table).await?.is_none() {
                return Err(Fault::permanent(format!("the table {table} is gone")).remedy(DELETED_TABLE));
            }
            let describe = || self.dynamo.client.describe_continuous_backups().table_name(table).send();
            let backups = self.dynamo.meter.call("dynamodb:DescribeContinuousBackups", table, describe).await?;
            let recovery = backups.continuous_backups_description.and_then(|it| it.point_in_time_recovery_description);
            if recovery.and_then(|it| it.point_in_time_recovery_status) != Some(PointInTimeRecoveryStatus::Enabled) {
                commands.push(format!(
                    "`aws dynamodb update-continuous-backups --table-name {table} \
                     --point-in-time-recovery-specification PointInTimeRecoveryEnabled=true`"
                ));
            }
        }
        if !commands.is_empty() {
            let fault = Fault::permanent("not every table has point-in-time recovery");
            return Err(fault.remedy(format!("Run {}.", commands.join(" and "))));
        }
        let state = DynamoTable::describe(&self.dynamo, &self.resources.state_table).await?;
        Ok(match state.is_some_and(|table| table.is_protected) {
            true => "the tables can be restored, and are protected from deletion",
            false => "the tables can be restored; the scheduler protects them from deletion once they hold a package",
        }
        .to_owned())
    }

    /// Has the write function answer `event`, so that it is its role and its network that are tried.
    pub async fn ask_function(&self, event: &serde_json::Value) -> Result<serde_json::Value> {
        let (client, name) = (self.lambda(), self.output("WriteFunction")?);
        let invoke = || client.invoke().function_name(&name).payload(event.to_string().into_bytes().into()).send();
        let output = self.dynamo.meter.call("lambda:InvokeFunction", &name, invoke).await?;
        let answer: serde_json::Value =
            output.payload.and_then(|payload| serde_json::from_slice(payload.as_ref()).ok()).unwrap_or_default();
        match output.function_error {
            Some(_) => Err(Fault::permanent(format!("the function {name} failed: {}", answer["errorMessage"]))
                .remedy("The stack's log has the cause.")),
            None => Ok(answer),
        }
    }
}
