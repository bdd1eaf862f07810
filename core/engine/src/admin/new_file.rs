//! A file has arrived in a bucket, and starts the importers that read it.

use inlet_plan::{Api, ConnectorKind, FilePattern, Importer, Plan, Stream, bucket_and_prefix};
use inlet_ports::look_up;
use inlet_value::{Redactor, Result};

use crate::Engine;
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
                for state in self.store(package).importers().all("").await? {
                    let (_, plan) = self.newest_plan(package).await?;
                    let importer = plan.importer(&state.name).filter(|_| state.value.is_syncing(&installation.value));
                    if let Some(importer) = importer
                        && self.reads_file(&plan, importer, bucket, key).await?
                    {
                        self.request(package, &importer.key, RunOptions::default(), Trigger::NewFile).await?;
                    }
                }
                Ok(())
            };
            result = result.and(start.await);
        }
        result
    }

    async fn reads_file(&self, plan: &Plan, importer: &Importer, bucket: &str, key: &str) -> Result<bool> {
        if importer.connector.kind != ConnectorKind::Files {
            return Ok(false);
        }
        let base_url = look_up(&importer.connector.base_url, &*self.ports.secrets, &Redactor::default()).await?;
        let name = bucket_and_prefix(&base_url)
            .filter(|(own, _)| *own == bucket)
            .and_then(|(_, prefix)| key.strip_prefix(&prefix));
        let streams = plan.mappings_of(&importer.key).flat_map(|mapping| {
            [&mapping.stream].into_iter().chain(mapping.deletes.tombstone.as_ref().map(|tombstone| &tombstone.stream))
        });
        let actions = streams.flat_map(|stream| stream.ancestry()).filter_map(Stream::query).map(|query| &query.action);
        let mut patterns =
            actions.filter(|it| matches!(it.api, Api::Files(_))).flat_map(|it| FilePattern::new(&it.path, |_| None));
        Ok(name.is_some_and(|name| patterns.any(|pattern| pattern.matches(name))))
    }
}
