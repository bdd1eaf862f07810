//! Every port in memory, with a clock that moves only when it is told to.

mod host;
mod source;
mod state;
mod target;

use std::sync::Arc;

use inlet_engine::MemoryStorage;
use inlet_ports::Ports;

pub use host::MemoryHost;
pub use source::MemorySource;
pub use state::MemoryState;
pub use target::MemoryTarget;

#[derive(Clone, Default)]
pub struct Memory {
    pub host: Arc<MemoryHost>,
    pub state: Arc<MemoryState>,
    pub store: Arc<MemoryStorage>,
    pub target: MemoryTarget,
}

impl Memory {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn ports(&self) -> Ports {
        Ports {
            state: self.state.clone(),
            ledger: self.store.clone(),
            staging: self.store.clone(),
            queue: self.host.clone(),
            targets: Arc::new(self.target.clone()),
            sources: inlet_adapters::sources(inlet_adapters::FileSources { folder: Some("/".into()), buckets: None }),
            callbacks: inlet_adapters::callbacks(),
            logins: inlet_adapters::logins(),
            secrets: self.host.clone(),
            clock: self.host.clone(),
            workers: self.host.clone(),
            events: self.host.clone(),
        }
    }
}
