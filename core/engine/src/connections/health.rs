//! Keeps each connection's summary, and its wake-up, in step with its state.

use inlet_plan::{Connector, Importer, Plan, split_partition};
use inlet_value::{FaultKind, Instant, Result};
use inlet_vault::{KeptGrant, lapse_by_address, login_slot};

use super::bound;
use crate::admin::status::staleness;
use crate::storage::Connection;
use crate::storage::connection::{ImporterSummary, Summary};
use crate::storage::store::{Marker, Stored};
use crate::{Engine, ImporterStatus, Light, alerts};

const REASONS: usize = 3;
const REASON_BYTES: usize = 400;

impl Engine {
    /// Why the connector can't read until it is connected. Only a run that `has_failed` can have found its grant
    /// revoked or its address changed.
    pub(crate) async fn lapse_of(&self, connector: &Connector, has_failed: bool) -> Result<Option<String>> {
        let Some(account) = &connector.account else {
            return Ok(connector.connections.as_ref().map(|_| "isn't connected".to_owned()));
        };
        if account.lapse.is_some() || !has_failed {
            return Ok(account.lapse.clone());
        }
        let found = async {
            let kept = self.vault().get::<KeptGrant>(&login_slot(&account.slot)).await?;
            match kept.and_then(|(_, kept)| kept.revoked_because) {
                Some(why) => Ok(Some(format!("needs reconnecting, because {why}"))),
                None => lapse_by_address(&self.ports, connector, account).await,
            }
        };
        match found.await {
            Ok(lapse) => Ok(lapse),
            Err(fault) if fault.kind() == FaultKind::Transient => Err(fault),
            // The failed run names the cause, such as a missing key.
            Err(_) => Ok(None),
        }
    }

    /// Does nothing for a package's own partition.
    pub(crate) async fn renew_summary(&self, partition: &str) -> Result<()> {
        let (package, Some(key)) = split_partition(partition) else { return Ok(()) };
        match self.renewed(package, key).await {
            // A version that can't be read must not keep a lease from passing on.
            Err(fault) if fault.kind() == FaultKind::Transient => Err(fault),
            Err(fault) => {
                tracing::error!(package, connection = key, %fault, "a connection's summary can't be renewed");
                Ok(())
            }
            Ok(_) => Ok(()),
        }
    }

    pub(super) async fn renewed(&self, package: &str, key: &str) -> Result<Option<Connection>> {
        let (store, name) = (self.store(package), Connection::name(Some(key)));
        loop {
            // Read first, so that the write fails if another worker has summed up anything newer.
            let Some(Stored { revision, value: mut connection, .. }) = store.connections().stored(&name).await? else {
                return Ok(None);
            };
            let clocks = self.clocks(package).await?;
            let plan = bound(&clocks.plan, &connection);
            let mut statuses = self.own_status(&plan, &clocks, None).await?;
            statuses.retain(|status| connection.is_connected_to(&status.connector));
            let importers =
                statuses.into_iter().map(|status| (status.importer.clone(), ImporterSummary::of(status))).collect();
            let mut summary = Summary { stamp: clocks.stamp, wake_up: None, importers };
            let (old, at) = (connection.summary.wake_up.clone(), self.next_look(&plan, &summary).await?);
            // A name is never used again, so whoever deletes an old one can't delete a newer one.
            summary.wake_up = at.map(|at| {
                old.clone().filter(|old| old.starts_with(&wake_up_prefix(at))).unwrap_or_else(|| wake_up_name(at, key))
            });
            if summary == connection.summary {
                return Ok(Some(connection));
            }
            let new = summary.wake_up.clone().filter(|new| Some(new) != old.as_ref());
            if let Some(new) = &new {
                store.wake_ups().put(new, &Marker {}, None).await?;
            }
            connection.summary = summary;
            if store.connections().put(&name, &connection, Some(revision)).await?.is_some() {
                store
                    .wake_ups()
                    .delete(old.filter(|old| Some(old) != connection.summary.wake_up.as_ref()).as_slice())
                    .await?;
                return Ok(Some(connection));
            }
            store.wake_ups().delete(new.as_slice()).await?;
        }
    }

    /// When a run is due, an alert is to be tried again, or the age of the last success calls for one.
    async fn next_look(&self, plan: &Plan, summary: &Summary) -> Result<Option<Instant>> {
        let (now, mut times) = (self.now(), Vec::from_iter(summary.importers.values().filter_map(|it| it.next_run)));
        for importer in plan.own_importers().filter(|_| !plan.alerts.is_empty()) {
            let Some(own) = summary.importers.get(&importer.key) else { continue };
            let sent = self.store(&plan.partition()).alerts().get(&importer.key).await?.unwrap_or_default();
            times.extend((!sent.have_told(plan, own.at(plan, importer, now).health)).then(|| now + alerts::TURN));
            let limits = plan.mappings_of(&importer.key).flat_map(|it| [it.health.amber_stale, it.health.red_stale]);
            times.extend(limits.filter_map(|limit| Some(own.last_success? + limit?)).filter(|time| *time > now));
        }
        Ok(times.into_iter().min())
    }
}

pub(super) fn wake_up_name(at: Instant, key: &str) -> String {
    format!("{}{:08x}.{key}", wake_up_prefix(at), fastrand::u32(..))
}

/// Sorts by time.
pub(super) fn wake_up_prefix(at: Instant) -> String {
    format!("{:020}-", at.timestamp_nanos_opt().unwrap_or(i64::MAX))
}

impl ImporterSummary {
    pub(super) fn of(status: ImporterStatus) -> Self {
        let error = status
            .last_run
            .as_ref()
            .and_then(|run| run.error.clone())
            .filter(|error| !status.needs_reconnecting && !error.contains("needs reconnecting"));
        let reasons = error.into_iter().chain(status.reasons);
        let short = |reason: String| match reason.len() > REASON_BYTES {
            true => format!("{}…", &reason[..reason.floor_char_boundary(REASON_BYTES)]),
            false => reason,
        };
        Self {
            health: status.health,
            reasons: reasons.take(REASONS).map(short).collect(),
            needs_reconnecting: status.needs_reconnecting,
            has_failed: status.last_run.as_ref().is_some_and(|run| run.error.is_some()),
            last_success: status.last_success,
            last_run: status.last_run.map(|run| run.run),
            next_run: status.next_run,
            mappings: status.mappings.into_iter().map(|it| (it.mapping, (it.health, it.records, it.open))).collect(),
        }
    }

    /// With what the age of the last success adds at this time.
    pub(super) fn at(&self, plan: &Plan, importer: &Importer, now: Instant) -> Self {
        let (mut aged, mut worst) = (self.clone(), None::<(Light, String)>);
        for mapping in plan.mappings_of(&importer.key) {
            let Some(stale) = staleness(mapping.health, self.last_success, now) else { continue };
            aged.mappings.entry(mapping.key.clone()).and_modify(|(health, ..)| *health = stale.0.max(*health));
            worst = worst.max(Some(stale));
        }
        if let Some((light, reason)) = worst {
            aged.reasons.insert(if light > aged.health { 0 } else { aged.reasons.len() }, reason);
            aged.health = aged.health.max(light);
        }
        aged
    }
}
