//! What the scheduler function does for the stack itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use inlet_dynamodb::{Dynamo, DynamoTable, protect};
use inlet_ports::State;
use inlet_value::{Instant, Result, format};
use serde::{Deserialize, Serialize};

/// No package's key has a colon.
const FOLDER: &str = "stack:";
const LAST_ROUND: &str = "last-round";

#[derive(Serialize, Deserialize)]
struct LastRound {
    at: Instant,
}

pub struct Upkeep {
    pub(crate) state: Arc<dyn State>,
    pub(crate) dynamo: Dynamo,
    pub(crate) tables: [String; 2],
    pub(crate) is_protected: AtomicBool,
}

impl Upkeep {
    pub async fn note_round(&self) -> Result<()> {
        let revision = self.state.get(FOLDER, LAST_ROUND).await?.map(|document| document.revision);
        let round = format::to_json(&LastRound { at: chrono::Utc::now() });
        self.state.put(FOLDER, LAST_ROUND, round.into(), revision).await.map(drop)
    }

    /// The template doesn't protect the tables from deletion, since a failed first deployment couldn't be rolled back
    /// then. So this is done once they hold something.
    pub async fn protect_tables(&self, has_packages: impl AsyncFnOnce() -> Result<bool>) -> Result<()> {
        if self.is_protected.load(Ordering::Relaxed) || !has_packages().await? {
            return Ok(());
        }
        let mut were_protected = true;
        for name in &self.tables {
            if DynamoTable::describe(&self.dynamo, name).await?.is_some_and(|table| !table.is_protected) {
                protect(&self.dynamo, name, true).await?;
                were_protected = false;
            }
        }
        self.is_protected.store(were_protected, Ordering::Relaxed);
        Ok(())
    }
}

pub(crate) async fn last_round(state: &dyn State) -> Result<Option<Instant>> {
    let Some(document) = state.get(FOLDER, LAST_ROUND).await? else { return Ok(None) };
    Ok(Some(format::from_json::<LastRound>("the scheduler's last round", &document.body)?.at))
}
