//! Lists connections with their health, and sums them up per importer.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use inlet_plan::{Connector, Importer};
use inlet_value::{Instant, Result};
use serde::{Deserialize, Serialize};

use super::{AT_ONCE, Clocks, PAGE};
use crate::storage::connection::{ImporterSummary, StoredAccount};
use crate::storage::{Connection, ImporterState, IndexedRun};
use crate::{Engine, ImporterStatus, Light, MappingStatus};

/// How many connections an importer's status names.
const NAMED: usize = 5;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionStatus {
    pub connector: String,
    /// `None` for a connector without `connections`.
    pub key: Option<String>,
    pub state: ConnectionState,
    pub health: Light,
    pub reasons: Vec<String>,
    /// The plain inputs, and the names of the secret ones.
    pub inputs: BTreeMap<String, String>,
    pub secrets: Vec<String>,
    pub connected_at: Option<Instant>,
    /// Set while a link for a login is valid.
    pub link_expires_at: Option<Instant>,
    pub running: bool,
    pub last_success: Option<Instant>,
    pub next_run: Option<Instant>,
    pub records: i64,
    pub open_items: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ConnectionState {
    Connected,
    WaitingForLogin,
    NeedsReconnecting,
    Disconnected,
}

#[derive(Debug, Clone, Default)]
pub struct ConnectionQuery {
    pub connector: Option<String>,
    /// A part of the key, in any letter case.
    pub search: Option<String>,
    pub health: Option<Light>,
    pub with_disconnected: bool,
}

/// `total` counts those that have been connected, and each of them has one of the three lights.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionCounts {
    pub total: u64,
    pub green: u64,
    pub amber: u64,
    pub red: u64,
    pub needs_reconnecting: u64,
    pub waiting_for_login: u64,
    pub running: u64,
}

impl Engine {
    /// About `limit` of the connections behind the position `from`, in the order of their keys, and the next position.
    pub async fn connections(
        &self,
        package: &str,
        query: &ConnectionQuery,
        from: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<ConnectionStatus>, Option<String>)> {
        let clocks = self.clocks(package).await?;
        query.connector.iter().try_for_each(|key| clocks.plan.connector_named(key).map(drop))?;
        let (active, search) =
            (self.active(package).await?, query.search.as_deref().unwrap_or_default().to_ascii_lowercase());
        let is_wanted = |status: &ConnectionStatus| {
            query.connector.as_ref().is_none_or(|connector| *connector == status.connector)
                && query.health.is_none_or(|health| health == status.health)
                && (query.with_disconnected || status.state != ConnectionState::Disconnected)
        };
        let (mut found, mut after) = (Vec::new(), from.map(str::to_owned));
        while let Some(page) = self.next_summaries(&clocks, &mut after).await? {
            for connection in page {
                let name = Connection::name(connection.key.as_deref());
                if name.contains(&search) {
                    found.extend(self.statuses(&clocks, &connection, &active).filter(is_wanted));
                }
                if found.len() >= limit {
                    return Ok((found, Some(name)));
                }
            }
        }
        Ok((found, None))
    }

    /// `None` if it has never been entered.
    pub async fn connection_status(
        &self,
        package: &str,
        connector: &str,
        key: Option<&str>,
    ) -> Result<Option<ConnectionStatus>> {
        let (clocks, active) = (self.clocks(package).await?, self.active(package).await?);
        let Some(connection) = self.connection(package, key).await? else { return Ok(None) };
        let connection = self.summed_up(&clocks, connection).await?;
        Ok(self.statuses(&clocks, &connection, &active).find(|status| status.connector == connector))
    }

    async fn active(&self, package: &str) -> Result<Vec<IndexedRun>> {
        let mut active: Vec<_> =
            self.store(package).active_runs().all("").await?.into_iter().map(|it| it.value).collect();
        for lease in self.store(package).leases().all("").await? {
            active.extend(
                lease.value.line.into_iter().map(|request| IndexedRun { run: request.id, importer: request.importer }),
            );
        }
        active.sort_by(|a, b| a.run.connection().cmp(&b.run.connection()));
        Ok(active)
    }

    /// The connections behind `after`, which it moves on, each with a summary that is up to date. `None` at the end.
    pub(super) async fn next_summaries(
        &self,
        clocks: &Clocks,
        after: &mut Option<String>,
    ) -> Result<Option<Vec<Connection>>> {
        let page = self.store(&clocks.plan.key).connections().page(after.as_deref(), PAGE).await?;
        let Some(last) = page.last() else { return Ok(None) };
        *after = Some(last.name.clone());
        let summaries = page.into_iter().map(|stored| self.summed_up(clocks, stored.value));
        stream::iter(Vec::from_iter(summaries)).buffered(AT_ONCE).try_collect().await.map(Some)
    }

    async fn summed_up(&self, clocks: &Clocks, mut connection: Connection) -> Result<Connection> {
        match &connection.key {
            Some(_) if connection.summary.stamp == clocks.stamp => {}
            Some(key) => connection = self.renewed(&clocks.plan.key, key).await?.unwrap_or(connection),
            None => {
                let statuses =
                    self.own_status(&*self.bind(clocks.plan.clone(), None).await?, clocks, None).await?.into_iter();
                connection.summary.importers =
                    statuses.map(|it| (it.importer.clone(), ImporterSummary::of(it))).collect();
            }
        }
        Ok(connection)
    }

    fn statuses<'a>(
        &'a self,
        clocks: &'a Clocks,
        connection: &'a Connection,
        active: &'a [IndexedRun],
    ) -> impl Iterator<Item = ConnectionStatus> + 'a {
        let connectors = clocks
            .plan
            .connectors
            .iter()
            .filter(|it| it.connections.is_some() && it.is_per_connection() == connection.key.is_some());
        connectors.filter_map(move |connector| {
            let account = connection.accounts.get(&connector.key)?;
            Some(describe(clocks, (connector, connection, account), runs_of(active, connection), self.now()))
        })
    }

    /// One status for each importer that has connections.
    pub(crate) async fn sum_up_connections(&self, clocks: &Clocks) -> Result<Vec<ImporterStatus>> {
        let (plan, active) = (&*clocks.plan, self.active(&clocks.plan.key).await?);
        let mut sums: Vec<_> = plan.importers.iter().filter(|it| it.is_per_connection()).map(Sum::new).collect();
        let mut after = None;
        while let Some(page) = self.next_summaries(clocks, &mut after).await? {
            for connection in page.iter().filter(|connection| connection.key.is_some()) {
                sums.iter_mut().for_each(|sum| sum.add(clocks, connection, runs_of(&active, connection), self.now()));
            }
        }
        let mut statuses = Vec::new();
        for Sum { importer, counts, all, worst } in sums {
            let more = (counts.amber + counts.red).saturating_sub(worst.len() as u64);
            let more = (more > 0).then(|| format!("and {more} more, which `inlet connections` lists"));
            let newest_active = active.iter().filter(|it| it.importer == importer.key).map(|it| &it.run).max();
            let mapping = |key: &String| {
                let (health, records, open) = all.mappings.get(key).copied().unwrap_or_default();
                MappingStatus { mapping: key.clone(), health, watermark: None, last_full_read: None, records, open }
            };
            statuses.push(ImporterStatus {
                importer: importer.key.clone(),
                name: importer.name.clone(),
                connector: importer.connector.key.clone(),
                connection: None,
                connections: Some(counts),
                needs_reconnecting: counts.needs_reconnecting > 0,
                health: all.health,
                reasons: worst.into_iter().map(|(_, reason)| reason).chain(more).collect(),
                sync: clocks.is_switched_on(importer, &ImporterState::default()),
                paused_by_undo: false,
                last_success: all.last_success,
                last_run: self.run_if_kept(&plan.key, all.last_run.as_ref()).await?,
                active_run: self.run_if_kept(&plan.key, newest_active).await?.filter(|run| !run.status.has_ended()),
                next_run: all.next_run,
                mappings: plan.mappings_of(&importer.key).map(|it| mapping(&it.key)).collect(),
            });
        }
        Ok(statuses)
    }
}

/// `active` is sorted by connection.
fn runs_of<'a>(active: &'a [IndexedRun], connection: &Connection) -> &'a [IndexedRun] {
    let key = connection.key.as_deref();
    &active[active.partition_point(|it| it.run.connection() < key)
        ..active.partition_point(|it| it.run.connection() <= key)]
}

fn describe(
    clocks: &Clocks,
    (connector, connection, account): (&Connector, &Connection, &StoredAccount),
    active: &[IndexedRun],
    now: Instant,
) -> ConnectionStatus {
    let (plan, is_connected, mut all) =
        (&*clocks.plan, connection.is_connected_to(&connector.key), ImporterSummary::default());
    let importers: Vec<_> = plan.importers.iter().filter(|it| it.connector.key == connector.key).collect();
    for importer in importers.iter().filter(|_| is_connected) {
        let Some(own) = connection.summary.importers.get(&importer.key).map(|own| own.at(plan, importer, now)) else {
            continue;
        };
        let unsaid: Vec<_> = own.reasons.iter().filter(|reason| !all.reasons.contains(reason)).cloned().collect();
        let at = if own.health > all.health { 0 } else { all.reasons.len() };
        all.reasons.splice(at..at, unsaid);
        all.add(&own);
    }
    let login = account.login.as_ref();
    all.reasons.extend(login.and_then(|login| Some(format!("the last login failed: {}", login.error.as_ref()?))));
    all.reasons
        .extend(login.filter(|it| it.expires_at <= now && !is_connected).map(|_| "its link has expired".to_owned()));
    let entry =
        account.entry.as_ref().filter(|_| is_connected).or(login.map(|login| &login.entry)).or(account.entry.as_ref());
    let owns_records = |key: &String| plan.mapping(key).is_some_and(|mapping| mapping.composite.is_none());
    ConnectionStatus {
        connector: connector.key.clone(),
        key: connection.key.clone(),
        state: match (is_connected, login) {
            (true, _) if all.needs_reconnecting => ConnectionState::NeedsReconnecting,
            (true, _) => ConnectionState::Connected,
            (false, Some(_)) => ConnectionState::WaitingForLogin,
            (false, None) => ConnectionState::Disconnected,
        },
        health: if !is_connected && login.is_some() { Light::Amber } else { all.health },
        inputs: entry.map(|entry| entry.inputs.clone()).unwrap_or_default(),
        secrets: entry
            .iter()
            .filter(|_| is_connected || login.is_some())
            .flat_map(|entry| entry.secrets.clone())
            .collect(),
        connected_at: account.entry.as_ref().filter(|_| is_connected).map(|entry| entry.connected_at),
        link_expires_at: login.map(|login| login.expires_at).filter(|end| *end > now),
        running: active.iter().any(|run| importers.iter().any(|importer| importer.key == run.importer)),
        last_success: all.last_success,
        next_run: all.next_run,
        records: all.mappings.iter().filter(|(key, _)| owns_records(key)).map(|(_, (_, records, _))| records).sum(),
        open_items: all.mappings.values().map(|(.., open)| open.total()).sum(),
        reasons: all.reasons,
    }
}

struct Sum<'a> {
    importer: &'a Importer,
    counts: ConnectionCounts,
    all: ImporterSummary,
    /// The worst few connections, each with its first reason.
    worst: BTreeSet<(std::cmp::Reverse<(Light, bool)>, String)>,
}

impl<'a> Sum<'a> {
    fn new(importer: &'a Importer) -> Self {
        Self { importer, counts: Default::default(), all: Default::default(), worst: BTreeSet::new() }
    }

    fn add(&mut self, clocks: &Clocks, connection: &Connection, active: &[IndexedRun], now: Instant) {
        let (importer, counts) = (self.importer, &mut self.counts);
        let Some(own) = connection.summary.importers.get(&importer.key).map(|own| own.at(&clocks.plan, importer, now))
        else {
            counts.waiting_for_login +=
                u64::from(connection.accounts.get(&importer.connector.key).is_some_and(|it| it.login.is_some()));
            return;
        };
        counts.total += 1;
        *match own.health {
            Light::Green => &mut counts.green,
            Light::Amber => &mut counts.amber,
            Light::Red => &mut counts.red,
        } += 1;
        counts.needs_reconnecting += u64::from(own.needs_reconnecting);
        counts.running += u64::from(active.iter().any(|run| run.importer == importer.key));
        if let Some((key, reason)) =
            connection.key.as_ref().zip(own.reasons.first()).filter(|_| own.health > Light::Green)
        {
            self.worst.insert((
                std::cmp::Reverse((own.health, own.has_failed || own.needs_reconnecting)),
                format!("{key}: {reason}"),
            ));
            if self.worst.len() > NAMED {
                self.worst.pop_last();
            }
        }
        self.all.add(&own);
    }
}

impl ImporterSummary {
    /// Adds all but the reasons.
    fn add(&mut self, other: &Self) {
        self.health = self.health.max(other.health);
        self.needs_reconnecting |= other.needs_reconnecting;
        self.last_success = self.last_success.max(other.last_success);
        self.last_run = self.last_run.take().max(other.last_run.clone());
        self.next_run = self.next_run.into_iter().chain(other.next_run).min();
        for (key, (health, records, open)) in &other.mappings {
            let sum = self.mappings.entry(key.clone()).or_default();
            (sum.0, sum.1) = (sum.0.max(*health), sum.1 + records);
            sum.2.add(*open);
        }
    }
}
