//! The few connections that one step has to a database.

use std::sync::{Mutex, PoisonError};

use inlet_plan::Connector;
use inlet_value::{Fault, Result};
use tokio::sync::Semaphore;

const MAX_CONNECTIONS: usize = 4;

pub struct SourcePool<C> {
    turns: Semaphore,
    idle: Mutex<Vec<C>>,
}

impl<C> SourcePool<C> {
    pub fn new(connector: &Connector) -> Self {
        Self { turns: Semaphore::new(connector.concurrency.min(MAX_CONNECTIONS)), idle: Mutex::default() }
    }

    /// `work` gets an idle connection if there is one, and gives back the one that can be used again.
    pub async fn lend<T, F>(&self, work: impl FnOnce(Option<C>) -> F) -> Result<T>
    where
        F: Future<Output = Result<(T, Option<C>)>>,
    {
        let _turn = self.turns.acquire().await.map_err(|error| Fault::permanent(error.to_string()))?;
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let (outcome, connection) = work(idle).await?;
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).extend(connection);
        Ok(outcome)
    }
}
