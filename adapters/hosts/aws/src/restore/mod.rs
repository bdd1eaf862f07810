//! Takes a stack's tables and bucket back to one point in time. All stay where they are, with their names, tags and
//! backups, so nothing has to be pointed elsewhere and a restore can itself be taken back.

mod bucket;
pub(crate) mod tables;

use inlet_value::{Fault, Instant, Result};
use serde::Serialize;

use crate::Stack;
use crate::queue::depth;

pub const DELETED_TABLE: &str = "DynamoDB keeps a deleted table for 35 days, as the backup TABLE$DeletedTableBackup. \
                                 Restore that under the table's name, before a run creates an empty one.";

pub struct RestoreOptions {
    pub at: Instant,
    /// Leaves the entities' tables as they are.
    pub keeps_records: bool,
}

/// What a restore has changed in a table or in the bucket.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    pub name: String,
    pub written: usize,
    pub removed: usize,
}

impl Stack {
    /// The tables that a restore covers.
    pub async fn tables_to_restore(&self, options: &RestoreOptions) -> Result<Vec<String>> {
        let mut tables = Vec::from(self.resources.tables());
        let created = tables::created_at(&self.dynamo, &self.resources.state_table).await?;
        if options.at < created || options.at > chrono::Utc::now() {
            let fault = Fault::usage(format!("the stack has no backup of {}", options.at.format("%F %TZ")));
            return Err(fault.remedy(format!("Name a past time from {} on.", created.format("%F %TZ"))));
        }
        if !options.keeps_records {
            tables.extend(tables::of_entities(&self.dynamo, &self.resources.stack).await?);
        }
        Ok(tables)
    }

    /// Changes nothing until DynamoDB has made a copy of every table. After an error it can be called again.
    ///
    /// A table that is younger than the time is emptied, unless the restored state has it `in_use`. Then it replaces one
    /// that was deleted, and is left out.
    pub async fn restore(
        &self,
        options: &RestoreOptions,
        in_use: impl AsyncFn() -> Result<Vec<String>>,
        progress: impl Fn(&str),
    ) -> Result<Vec<Restored>> {
        let names = self.tables_to_restore(options).await?;
        self.require_rest().await?;
        progress(&format!("To take this back, restore to {}.", chrono::Utc::now().format("%FT%TZ")));
        let mut copies = Vec::new();
        for name in &names {
            copies.push(tables::begin_copy(&self.dynamo, name, options.at).await?);
        }
        for copy in copies.iter().flatten() {
            progress(&format!("Waiting for DynamoDB to fill {copy}"));
            tables::await_copy(&self.dynamo, copy).await?;
        }
        let (mut restored, mut younger) = (Vec::new(), Vec::new());
        for (name, copy) in names.iter().zip(&copies) {
            let Some(copy) = copy else {
                younger.push(name);
                continue;
            };
            progress(&format!("Restoring {name}"));
            restored.push(tables::mirror(&self.dynamo, name, Some(copy)).await?);
        }
        progress(&format!("Restoring {}", self.resources.bucket));
        restored.push(bucket::rewind(&self.bucket, options.at).await?);
        let in_use = in_use().await?;
        for name in younger.into_iter().filter(|name| !in_use.contains(name)) {
            progress(&format!("Emptying {name}"));
            restored.push(tables::mirror(&self.dynamo, name, None).await?);
        }
        // An interrupted restore to another time has left copies too. That of the state shows it, and so goes last.
        let mut copies = tables::copies(&self.dynamo, &self.resources.stack, &[names, in_use].concat()).await?;
        copies.sort_by_key(|copy| copy.starts_with(&self.resources.state_table));
        for copy in &copies {
            self.delete_table(copy).await?;
        }
        Ok(restored)
    }

    async fn require_rest(&self) -> Result<()> {
        if !self.is_paused() {
            let remedy = format!("Run `{}` first.", self.redeploy("Paused=true"));
            return Err(Fault::usage("the stack's functions would write during the restore").remedy(remedy));
        }
        let client = aws_sdk_sqs::Client::new(&self.config);
        for url in [&self.resources.fetch_queue_url, &self.resources.write_queue_url] {
            if depth(&client, &self.dynamo.meter, url).await?.taken > 0 {
                let fault = Fault::permanent("steps that began before the pause may still be at work");
                return Err(fault.remedy("Try again in a few minutes."));
            }
        }
        Ok(())
    }
}
