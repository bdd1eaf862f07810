//! The fetch and write functions. Each runs the steps from its own queue.

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use inlet_ports::Message;
use inlet_value::Result;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::{Value, json};
use tracing::Instrument;

use crate::host::FunctionHost;

pub async fn serve(host: &FunctionHost) -> Result<(), Error> {
    let handler = |event: LambdaEvent<Value>| async move {
        // `inlet doctor` asks this way.
        if let Some(package) = event.payload["check"].as_str() {
            let checks = host.invocation(host.engine.check_package(package)).await;
            return Ok::<_, Error>(json!(checks.map_err(|fault| fault.to_string())?));
        }
        let (deadline, batch) = (event.context.deadline().into(), serde_json::from_value(event.payload)?);
        Ok(json!(each_message(host, batch, |message| host.engine.handle(message, deadline)).await))
    };
    lambda_runtime::run(service_fn(handler)).await
}

/// Returns the messages that SQS must deliver again.
pub async fn each_message<Done>(
    host: &FunctionHost,
    event: SqsEvent,
    handle: impl Fn(Message) -> Done,
) -> SqsBatchResponse
where
    Done: Future<Output = Result<()>>,
{
    let mut response = SqsBatchResponse::default();
    for record in event.records {
        let (id, message) =
            (record.message_id.unwrap_or_default(), Message::from_json(&record.body.unwrap_or_default()));
        let span = match &message {
            Ok(message) => tracing::error_span!("message", run = %message.run, step = message.step()),
            Err(_) => tracing::Span::none(),
        };
        let attempt = async {
            if let Err(fault) = async { handle(message?).await }.await {
                tracing::error!(%fault, message_id = id, "a message goes back to its queue");
                response.add_failure(id);
            }
        };
        host.invocation(attempt).instrument(span).await;
    }
    response
}
