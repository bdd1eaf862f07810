//! Every port in memory, with a clock that moves only when it is told to.

mod host;
mod store;
mod target;

use std::sync::Arc;

use inlet_core::ports::Ports;

pub use host::MemoryHost;
pub use store::MemoryStore;
pub use target::MemoryTarget;

#[derive(Clone, Default)]
pub struct Memory {
    pub host: Arc<MemoryHost>,
    pub store: Arc<MemoryStore>,
    pub target: MemoryTarget,
}

impl Memory {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn ports(&self) -> Ports {
        Ports {
            state: self.store.clone(),
            ledger: self.store.clone(),
            staging: self.store.clone(),
            queue: self.host.clone(),
            targets: Arc::new(self.target.clone()),
            secrets: self.host.clone(),
            clock: self.host.clone(),
            workers: self.host.clone(),
            events: self.host.clone(),
        }
    }
}
