use std::sync::Arc;
use std::time::Duration;

use inlet_aws::{Aws, Resources};
use inlet_local::Inbox;
use inlet_plan::{Postgres, Setting, TargetKind};
use inlet_ports::{Clock, Lane, Message, Ports, Target};
use inlet_postgres_host::Heartbeat;
use inlet_tests::emporix::Tenant;
use inlet_tests::emulator::Emulator;
use inlet_tests::memory::Memory;
use inlet_tests::postgres::Database;
use tempfile::TempDir;

use crate::entities::{plan, target_kind};

/// Fresh ports, and the other ends of those that have one.
pub struct Host {
    pub ports: Ports,
    behind: Behind,
    /// `None` for the host's own.
    target: Option<TargetKind>,
    _tenant: Option<Tenant>,
    /// With the state in PostgreSQL, the ports of a second process, and what keeps both enrolled.
    other: Option<(Ports, [Heartbeat; 2])>,
}

enum Behind {
    Memory(Memory),
    Local(TempDir, Inbox),
    Aws(Resources),
}

impl Host {
    pub async fn memory() -> Self {
        let memory = Memory::new();
        Self { ports: memory.ports(), behind: Behind::Memory(memory), target: None, other: None, _tenant: None }
    }

    pub async fn local() -> Self {
        let folder = TempDir::new().unwrap();
        let local = inlet_local::open(folder.path(), None).unwrap();
        Self {
            ports: local.ports,
            behind: Behind::Local(folder, local.inbox),
            target: None,
            other: None,
            _tenant: None,
        }
    }

    pub async fn aws() -> Self {
        let resources = Emulator::shared().resources().await;
        Self {
            ports: Aws::new(&Emulator::shared().config(), &resources).ports,
            behind: Behind::Aws(resources),
            target: None,
            other: None,
            _tenant: None,
        }
    }

    pub async fn postgres_state() -> Self {
        Self::with_state_at(Database::url).await
    }

    pub async fn pooled_state() -> Self {
        Self::with_state_at(Database::pooled_url).await
    }

    async fn with_state_at(url: fn(&Database) -> String) -> Self {
        let (local, database) = (Self::local().await, Database::with("").await);
        let settings = database.for_state(url(&database), 600);
        let open = || inlet_postgres_host::open(&settings, local.other_worker());
        let ((ports, mine), (other, theirs)) = futures::future::try_join(open(), open()).await.unwrap();
        Self {
            ports: Ports { queue: local.ports.queue.clone(), ..ports },
            other: Some((other, [mine, theirs])),
            ..local
        }
    }

    pub async fn postgres() -> Self {
        Self::with_database(Database::with("").await.url()).await
    }

    pub async fn pgbouncer() -> Self {
        Self::with_database(Database::with("").await.pooled_url()).await
    }

    /// With Inlet's ids, which the suite names. Scenarios leave ids to the server.
    pub async fn json_server() -> Self {
        let url = inlet_tests::collections::fresh_url();
        Self::writing_to(target_kind(&format!("{{ type: http, baseUrl: '{url}', ids: client }}"))).await
    }

    pub async fn emporix() -> Self {
        let tenant = Tenant::start().await;
        Self { _tenant: Some(tenant.clone()), ..Self::writing_to(target_kind(&tenant.target())).await }
    }

    async fn with_database(url: String) -> Self {
        Self::writing_to(TargetKind::Postgres(Postgres { url: Setting::Literal(url), ca: None })).await
    }

    async fn writing_to(target: TargetKind) -> Self {
        let host = Self::memory().await;
        Self { ports: inlet_adapters::complete(host.ports), target: Some(target), ..host }
    }

    pub fn target(&self) -> Arc<dyn Target> {
        self.ports.targets.open(&plan(self.target.clone())).unwrap()
    }

    /// A JSON row without what the target can't hold. Its own tests show that it refuses those values.
    pub fn within_limits(&self, row: &str) -> String {
        match self.target {
            Some(TargetKind::Postgres(_)) => row.replace("789Z", "Z").replace("\\u0000", ""),
            Some(TargetKind::Http(_)) => row.replace("9007199254740993}", "9007199254740992}"),
            _ => row.to_owned(),
        }
    }

    pub fn has_shared_state(&self) -> bool {
        self.other.is_some()
    }

    /// The ports of a second process.
    pub fn other_worker(&self) -> Ports {
        if let Some((ports, _)) = &self.other {
            return ports.clone();
        }
        match &self.behind {
            Behind::Memory(memory) => memory.ports(),
            Behind::Local(folder, _) => inlet_local::open(folder.path(), None).unwrap().ports,
            Behind::Aws(resources) => Aws::new(&Emulator::shared().config(), resources).ports,
        }
    }

    /// Gives both the secret and the setting of that name a value.
    pub async fn provide(&self, name: &str, value: &str) {
        match &self.behind {
            Behind::Memory(memory) => memory.host.set(name, value),
            Behind::Local(folder, _) => {
                std::fs::write(folder.path().join(".env"), format!("{name}='{value}'\n")).unwrap()
            }
            Behind::Aws(Resources { stack, .. }) => {
                Emulator::shared().store_secret(&format!("{stack}/{name}"), value).await;
                Emulator::shared().store_secret(&format!("{stack}/settings/{name}"), value).await;
            }
        }
    }

    /// Takes the messages that are due.
    pub async fn delivered(&mut self) -> Vec<Message> {
        let mut messages = Vec::new();
        match &mut self.behind {
            Behind::Memory(Memory { host, .. }) => {
                let (now, mut queued) = (host.now(), host.queued.lock().unwrap());
                messages.extend(queued.extract_if(.., |(due, _)| *due <= now).map(|(_, message)| message));
            }
            Behind::Local(_, inbox) => {
                while let Ok(message) = tokio::time::timeout(Duration::from_millis(20), inbox.next()).await {
                    messages.push(message);
                }
            }
            Behind::Aws(resources) => {
                for (lane, url) in
                    [(Lane::Fetch, &resources.fetch_queue_url), (Lane::Write, &resources.write_queue_url)]
                {
                    let drained = Emulator::shared().drain(url).await;
                    assert!(drained.iter().all(|message| message.lane == lane));
                    messages.extend(drained);
                }
            }
        }
        messages
    }
}
