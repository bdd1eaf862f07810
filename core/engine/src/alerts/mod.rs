//! Tells each receiver when an importer's health is no longer what it was last told.

mod message;

use std::collections::BTreeMap;

use chrono::TimeDelta;
use futures::future::join_all;
use inlet_plan::{Alert, Plan};
use inlet_ports::{Callback, look_up};
use inlet_value::{Instant, Redactor, Result};
use serde::{Deserialize, Serialize};

use crate::{Engine, ImporterStatus, Light};
use message::HealthChange;

/// How long one worker has a message to itself. If it hasn't arrived by then, anyone tries it again.
pub(crate) const TURN: TimeDelta = TimeDelta::seconds(50);
const CALL: TimeDelta = TimeDelta::seconds(10);

/// What an importer's receivers know, by their keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SentAlerts {
    receivers: BTreeMap<String, Told>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Told {
    health: Light,
    /// When the receiver took the last message, or the first was due. It names the next one, however often that is sent.
    at: Option<Instant>,
    turn_ends: Option<Instant>,
}

impl SentAlerts {
    /// Whether each of the plan's receivers was last told of this health.
    pub(crate) fn have_told(&self, plan: &Plan, health: Light) -> bool {
        plan.alerts
            .iter()
            .all(|alert| self.receivers.get(&alert.receiver.key).copied().unwrap_or_default().health == health)
    }
}

impl Engine {
    /// Names the alerts whose address can't be looked up, before one of them is needed.
    pub async fn alert_warnings(&self, plan: &Plan) -> Vec<String> {
        let mut warnings = Vec::new();
        for (alert, number) in plan.alerts.iter().zip(1..) {
            let found = look_up(&alert.receiver.base_url, &*self.ports.secrets, &Redactor::default()).await;
            warnings.extend(found.err().map(|fault| format!("alert {number} can't be sent: {fault}")));
        }
        warnings
    }

    /// A receiver that fails is only logged, and tried again by a later call.
    pub(crate) async fn send_alerts(&self, plan: &Plan) -> Result<()> {
        // Read before the health. A message that another worker has sent in between then shows as a changed record.
        let sent = self.store(&plan.partition()).alerts().all("").await?;
        let statuses = self.own_status(plan, &self.clocks(&plan.key).await?, Some(self.now())).await?;
        let mut calls = Vec::new();
        for (status, alert) in statuses.iter().flat_map(|status| plan.alerts.iter().map(move |alert| (status, alert))) {
            let receivers = sent.iter().find(|sent| sent.name == status.importer).map(|sent| &sent.value.receivers);
            let told = receivers.and_then(|all| all.get(&alert.receiver.key)).copied().unwrap_or_default();
            if told.health != status.health && told.turn_ends.is_none_or(|end| end <= self.now()) {
                calls.push(self.send_alert(plan, status, alert, told));
            }
        }
        join_all(calls).await.into_iter().collect()
    }

    async fn send_alert(&self, plan: &Plan, status: &ImporterStatus, alert: &Alert, told: Told) -> Result<()> {
        let (now, key, importer) = (self.now(), &alert.receiver.key, &status.importer);
        let documents = self.store(&plan.partition()).alerts();
        let replace = |old: Told, new: Told| {
            documents.replace(importer, move |stored| {
                let mut sent = stored.unwrap_or_default();
                (sent.receivers.insert(key.clone(), new).unwrap_or_default() == old).then_some(sent)
            })
        };
        let claimed = Told { at: told.at.or(Some(now)), turn_ends: Some(now + TURN), ..told };
        if replace(told, claimed).await?.is_none() {
            return Ok(());
        }
        let change = HealthChange::new(&plan.key, status, told.health, self.console_url.as_deref(), now);
        let since = claimed.at.map_or(0, |at| at.timestamp_micros());
        let idempotency_key = &format!("{}.{importer}.{since}.{:?}", plan.partition(), status.health);
        let callback =
            Callback { service: &alert.receiver, path: "", idempotency_key, json: change.to_json(alert.format) };
        match self.post(callback, now + CALL).await {
            Ok(()) => replace(claimed, Told { health: status.health, at: Some(now), turn_ends: None }).await.map(drop),
            Err(fault) => {
                // The remedies are those for a connector.
                let fault = fault.without_remedy().replace("`baseUrl`", "its `url`");
                let number = 1 + plan.alerts.iter().take_while(|other| other.receiver.key != *key).count();
                tracing::error!(
                    package = plan.key,
                    connection = plan.connection,
                    importer,
                    fault,
                    "alert {number} wasn't delivered, and is tried again"
                );
                Ok(())
            }
        }
    }
}
