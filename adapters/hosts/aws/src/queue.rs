use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::QueueAttributeName::{ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible};
use aws_sdk_sqs::types::SendMessageBatchRequestEntry;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_dynamodb::{Meter, malformed, until_done};
use inlet_ports::{Lane, Message, Queue};
use inlet_value::{Fault, Result};

use crate::Resources;

const MESSAGES_PER_BATCH: usize = 10;
const BATCHES_AT_ONCE: usize = 8;
const LONGEST_GROUP: usize = 128;
const LONGEST_DELAY_SECONDS: f64 = 900.0;

pub struct SqsQueue {
    client: Client,
    meter: Meter,
    fetch_url: String,
    write_url: String,
}

impl SqsQueue {
    pub fn new(config: &SdkConfig, meter: &Meter, resources: &Resources) -> Self {
        let (fetch_url, write_url) = (resources.fetch_queue_url.clone(), resources.write_queue_url.clone());
        Self { client: Client::new(config), meter: meter.clone(), fetch_url, write_url }
    }

    /// Gives the messages that SQS didn't take.
    async fn send_batch(&self, url: &str, messages: Vec<Message>, delay_seconds: i32) -> Result<Vec<Message>> {
        let mut request = self.client.send_message_batch().queue_url(url);
        for (id, message) in messages.iter().enumerate() {
            // With groups, a standard queue is a fair one: it delivers first what belongs to a group without a backlog.
            let group = &message.run.as_str()[..message.run.as_str().len().min(LONGEST_GROUP)];
            let entry = SendMessageBatchRequestEntry::builder()
                .id(id.to_string())
                .message_body(message.to_json())
                .message_group_id(group);
            request = request.entries(entry.delay_seconds(delay_seconds).build().map_err(malformed)?);
        }
        let output = self.meter.call("sqs:SendMessageBatch", url, || request.clone().send()).await?;
        if let Some(refused) = output.failed().iter().find(|failed| failed.sender_fault()) {
            let reason = refused.message().unwrap_or(refused.code());
            return Err(Fault::permanent(format!("{url} refused a message: {reason}")));
        }
        let was_taken = |id: usize| output.successful().iter().any(|taken| taken.id() == id.to_string());
        Ok(messages.into_iter().enumerate().filter(|(id, _)| !was_taken(*id)).map(|(_, message)| message).collect())
    }
}

#[async_trait]
impl Queue for SqsQueue {
    async fn send(&self, mut messages: Vec<Message>, delay: Duration) -> Result<()> {
        let seconds = delay.as_secs_f64().ceil().min(LONGEST_DELAY_SECONDS) as i32;
        // Neighbouring key ranges share a partition of the ledger, so they shouldn't be written at the same time.
        fastrand::shuffle(&mut messages);
        for (lane, url) in [(Lane::Fetch, &self.fetch_url), (Lane::Write, &self.write_url)] {
            let own: Vec<_> = messages.iter().filter(|message| message.lane == lane).cloned().collect();
            let send = |batch| until_done(url, batch, |rest| self.send_batch(url, rest, seconds));
            let batches = stream::iter(own).chunks(MESSAGES_PER_BATCH);
            batches.map(Ok).try_for_each_concurrent(BATCHES_AT_ONCE, send).await?;
        }
        Ok(())
    }

    async fn has_backlog(&self, lane: Lane) -> Result<bool> {
        let url = if lane == Lane::Fetch { &self.fetch_url } else { &self.write_url };
        let Depth { waiting, taken } = depth(&self.client, &self.meter, url).await?;
        Ok(waiting > 0 && taken > 0)
    }
}

/// About how many messages a queue has.
pub struct Depth {
    pub waiting: u64,
    pub taken: u64,
}

pub async fn depth(client: &Client, meter: &Meter, url: &str) -> Result<Depth> {
    let names = [ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible];
    let get = || client.get_queue_attributes().queue_url(url).set_attribute_names(Some(names.to_vec())).send();
    let attributes = meter.call("sqs:GetQueueAttributes", url, get).await?.attributes.unwrap_or_default();
    let [waiting, taken] = names.map(|name| attributes.get(&name).and_then(|count| count.parse().ok()).unwrap_or(0));
    Ok(Depth { waiting, taken })
}
