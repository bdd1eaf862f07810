//! Connections. Each has a partition of its own in the state, the ledger and staging, and the engine works on it as it
//! does on a package. So no link, item, run or watermark of one connection can be reached from another.

mod clocks;
mod connect;
mod health;
mod listing;
mod login;
mod runs;
mod schedule;

use std::collections::BTreeSet;
use std::sync::Arc;

use inlet_plan::{Plan, partition, split_partition};
use inlet_ports::RunId;
use inlet_value::{Fault, FaultKind, RecordId, Result};

pub(crate) use clocks::Clocks;
pub use connect::{Connect, Connected, Disconnected};
pub use listing::{ConnectionCounts, ConnectionQuery, ConnectionState, ConnectionStatus};
pub use login::{CALLBACK_PATH, LoginOutcome};

use crate::Engine;
use crate::storage::Connection;
use crate::write::tenant;

/// How many connections are read or seen to side by side.
const AT_ONCE: usize = 8;
const PAGE: usize = 200;

/// The partition that has the run.
pub(crate) fn partition_of(package: &str, run: &RunId) -> String {
    partition(split_partition(package).0, run.connection())
}

impl Engine {
    /// Fills an unbound plan in with the accounts of the package itself, and then with those of `connection`.
    pub(crate) async fn bind(&self, mut plan: Arc<Plan>, connection: Option<&str>) -> Result<Arc<Plan>> {
        if plan.connectors.iter().any(|connector| connector.connections.is_some() && !connector.is_per_connection()) {
            plan = bound(&plan, &self.connection(&plan.key, None).await?.unwrap_or_default());
        }
        match connection {
            Some(key) => self.plan_for(&plan, key).await,
            None => Ok(plan),
        }
    }

    /// A package's plan, bound to the connection with this key in any letter case.
    pub async fn plan_for(&self, plan: &Plan, key: &str) -> Result<Arc<Plan>> {
        let found = self.connection(&plan.key, Some(key)).await?.filter(|connection| connection.key.is_some());
        let unknown =
            || Fault::usage(format!("there is no connection `{key}`")).remedy("`inlet connections` lists them.");
        Ok(bound(plan, &found.ok_or_else(unknown)?))
    }

    /// For trying a mapping: unless the plan has a connection or needs none, the first that can be read from.
    pub async fn plan_to_try(&self, plan: Arc<Plan>, mapping: &str) -> Result<Arc<Plan>> {
        let connector = plan.mapping_named(mapping)?.connector.key.clone();
        self.plan_to_read_from(plan, &connector).await
    }

    /// Likewise, for a connector.
    pub async fn plan_to_read_from(&self, plan: Arc<Plan>, connector: &str) -> Result<Arc<Plan>> {
        let connector = plan.connector_named(connector)?;
        if plan.connection.is_some() || !connector.is_per_connection() {
            return Ok(plan);
        }
        let is_usable = |it: &Connection| it.account(&plan.key, connector).is_some_and(|it| it.lapse.is_none());
        let none = || Fault::usage(format!("`{}` has no connection yet", connector.key));
        let first = self.first_connection(&plan.key, None, is_usable).await?;
        Ok(bound(&plan, &first.ok_or_else(|| none().remedy(format!("Run `inlet connect {} KEY`.", connector.key)))?))
    }

    /// Unless the plan has a connection, binds it to the one that the record belongs to.
    pub(crate) async fn plan_for_record(&self, plan: &Plan, entity: &str, id: &RecordId) -> Result<Arc<Plan>> {
        let (target, entity) = (self.ports.targets.open(plan)?, plan.entity_named(entity)?);
        if plan.connection.is_none()
            && let Some(key) = tenant::key_of(plan, &*target, entity, id).await?
        {
            match self.plan_for(plan, &key).await {
                Err(fault) if fault.kind() == FaultKind::Usage => {}
                bound => return bound,
            }
        }
        Ok(Arc::new(plan.clone()))
    }

    /// The keys of the connections that are connected to this connector, or to any.
    pub async fn connection_keys(&self, plan: &Plan, connector: Option<&str>) -> Result<Vec<String>> {
        let connectors =
            plan.connectors.iter().filter(|it| it.is_per_connection() && connector.is_none_or(|key| it.key == key));
        let connectors: Vec<_> = connectors.collect();
        let mut all = self.store(&plan.key).connections().all("").await?;
        all.retain(|stored| connectors.iter().any(|connector| stored.value.is_connected_to(&connector.key)));
        Ok(all.into_iter().filter_map(|stored| stored.value.key).collect())
    }

    /// The keys of the connections that have a run in line. A summary is renewed only after its run has ended, and
    /// before the run leaves the line, so the summaries of all other connections are up to date.
    pub(crate) async fn busy_connections(&self, package: &str) -> Result<BTreeSet<String>> {
        let active = self.store(package).active_runs().all("").await?;
        Ok(active.iter().filter_map(|stored| stored.value.run.connection().map(str::to_owned)).collect())
    }

    /// The key of the first connection behind `after` that may have open items.
    pub(crate) async fn next_with_items(
        &self,
        plan: &Plan,
        busy: &BTreeSet<String>,
        after: Option<&str>,
    ) -> Result<Option<String>> {
        let has_items = |Connection { key, summary, .. }: &Connection| {
            key.as_ref().is_some_and(|key| busy.contains(key))
                || summary.importers.values().flat_map(|it| it.mappings.values()).any(|(.., open)| !open.is_empty())
        };
        Ok(self.first_connection(&plan.key, after, has_items).await?.and_then(|connection| connection.key))
    }

    async fn first_connection(
        &self,
        package: &str,
        after: Option<&str>,
        is_wanted: impl Fn(&Connection) -> bool,
    ) -> Result<Option<Connection>> {
        // The very next one is often the one.
        let (mut after, mut limit) = (after.map(|key| Connection::name(Some(key))), 2);
        loop {
            let page = self.store(package).connections().page(after.as_deref(), limit).await?;
            (after, limit) = (page.get(limit - 1).map(|last| last.name.clone()), PAGE.min(limit * 4));
            let found = page.into_iter().map(|stored| stored.value).find(|it| it.key.is_some() && is_wanted(it));
            if found.is_some() || after.is_none() {
                return Ok(found);
            }
        }
    }

    /// A key may come from a stranger's request, so one that can't exist isn't looked for.
    async fn connection(&self, package: &str, key: Option<&str>) -> Result<Option<Connection>> {
        if !inlet_package::is_key(package) || key.is_some_and(|key| !inlet_package::is_key(key)) {
            return Ok(None);
        }
        self.store(package).connections().get(&Connection::name(key)).await
    }
}

fn bound(plan: &Plan, connection: &Connection) -> Arc<Plan> {
    Arc::new(plan.bound_to(connection.key.as_deref(), |connector| connection.account(&plan.key, connector)))
}
