//! Called each minute by the schedule, by the dead-letter queue, and for a new object in a source's bucket.

use std::collections::BTreeSet;

use inlet_ports::Message;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::host::FunctionHost;
use crate::steps::each_message;

const DEAD_LETTER: &str =
    "it was delivered five times. The stack's log has the cause, and `inlet resume` continues the run";

pub async fn serve(host: &FunctionHost) -> Result<(), Error> {
    lambda_runtime::run(service_fn(|event: LambdaEvent<Value>| handle(host, event.payload))).await
}

async fn handle(host: &FunctionHost, event: Value) -> Result<Value, Error> {
    if event.get("Records").is_some() {
        let abandon = |message: Message| async move { host.engine.abandon(&message, DEAD_LETTER).await };
        return Ok(json!(each_message(host, serde_json::from_value(event)?, abandon).await));
    }
    let detail = &event["detail"];
    if let Some((bucket, key)) = detail["bucket"]["name"].as_str().zip(detail["object"]["key"].as_str()) {
        // S3's other notifications encode the key as a form does, and its documentation leaves open whether these do.
        let decoded = percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned();
        for key in BTreeSet::from([key, &decoded]) {
            host.invocation(host.engine.file_arrived(bucket, key)).await.map_err(|fault| fault.to_string())?;
        }
        return Ok(Value::Null);
    }
    let round = async {
        let ticked = host.engine.tick().await;
        host.upkeep.note_round().await?;
        host.upkeep.protect_tables(async || Ok(!host.engine.packages().await?.is_empty())).await.and(ticked)
    };
    host.invocation(round).await.map_err(|fault| fault.to_string())?;
    host.metrics.count("SchedulerRounds");
    Ok(Value::Null)
}
