//! A file has arrived in a bucket, and starts the importers that read it.

use inlet_plan::{Api, CONNECTION, ConnectorKind, FilePattern, Importer, Plan, Stream, bucket_and_prefix};
use inlet_ports::look_up_address;
use inlet_value::{FaultKind, Redactor, Result};

use crate::Engine;
use crate::connections::Clocks;
use crate::run::{RunOptions, Trigger};
use crate::storage::store::Store;

impl Engine {
    /// Like the clock, it starts only importers that have imported once and whose sync is on. A fault in one package
    /// doesn't hold up the others.
    pub async fn file_arrived(&self, bucket: &str, key: &str) -> Result<()> {
        let mut result = Ok(());
        for installation in Store::installations(&*self.ports.state).all("").await? {
            let package = &installation.name;
            let start = async {
                let clocks = match self.clocks(package).await {
                    Err(fault) if fault.kind() == FaultKind::Usage => return Ok(()),
                    clocks => clocks?,
                };
                let plan = self.bind(clocks.plan.clone(), None).await?;
                self.start_readers(&plan, &clocks, (bucket, key)).await?;
                if plan.connectors.iter().any(|it| it.is_per_connection() && it.kind == ConnectorKind::Files) {
                    for connection in self.connection_keys(&plan, None).await? {
                        self.start_readers(&*self.plan_for(&plan, &connection).await?, &clocks, (bucket, key)).await?;
                    }
                }
                Ok(())
            };
            result = result.and(start.await);
        }
        result
    }

    async fn start_readers(&self, plan: &Plan, clocks: &Clocks, (bucket, key): (&str, &str)) -> Result<()> {
        for importer in
            plan.own_importers().filter(|it| it.connector.account.as_ref().is_none_or(|it| it.lapse.is_none()))
        {
            if !self.reads_file(plan, importer, bucket, key).await? {
                continue;
            }
            let state = self.store(&plan.partition()).importers().get(&importer.key).await?.unwrap_or_default();
            if clocks.is_syncing(importer, &state) {
                self.request(&plan.partition(), &importer.key, RunOptions::default(), Trigger::NewFile).await?;
            }
        }
        Ok(())
    }

    async fn reads_file(&self, plan: &Plan, importer: &Importer, bucket: &str, key: &str) -> Result<bool> {
        if importer.connector.kind != ConnectorKind::Files {
            return Ok(false);
        }
        let ports = inlet_vault::ports_for(&self.ports, &importer.connector).await?;
        let base_url = look_up_address(&importer.connector.base_url, &*ports.secrets, &Redactor::default()).await?;
        let name = bucket_and_prefix(&base_url)
            .filter(|(own, _)| *own == bucket)
            .and_then(|(_, prefix)| key.strip_prefix(&prefix));
        let streams = plan.mappings_of(&importer.key).flat_map(|mapping| {
            [&mapping.stream].into_iter().chain(mapping.deletes.tombstone.as_ref().map(|tombstone| &tombstone.stream))
        });
        let actions = streams.flat_map(|stream| stream.ancestry()).filter_map(Stream::query).map(|query| &query.action);
        let inputs = importer.connector.account.as_ref().map(|account| &account.inputs);
        let input = |name: &str| Some(inputs?.get(name.strip_prefix(CONNECTION)?)?.to_text().into_owned());
        let mut patterns =
            actions.filter(|it| matches!(it.api, Api::Files(_))).flat_map(|it| FilePattern::new(&it.path, input));
        Ok(name.is_some_and(|name| patterns.any(|pattern| pattern.matches(name))))
    }
}
