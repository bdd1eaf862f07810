//! Picks the adapter for a package's sources and target. It must never know which host it runs on: a host supplies the
//! target that only it can reach, SQLite or DynamoDB, and this crate adds all the others.

mod apis;
mod sources;

use std::sync::Arc;

use inlet_plan::{Plan, TargetKind};
use inlet_ports::{Callbacks, Logins, Ports, Target, Targets};
use inlet_postgres::Databases;
use inlet_value::Result;

use apis::Apis;
pub use inlet_http::finish_refreshes;
pub use inlet_source_files::{Buckets, FileSources};
pub use inlet_source_program::refusal_on_a_stack;
pub use sources::sources;

pub fn callbacks() -> Arc<dyn Callbacks> {
    Arc::<inlet_http::HttpPool>::default()
}

pub fn logins() -> Arc<dyn Logins> {
    Arc::<inlet_http::HttpPool>::default()
}

/// The host's ports, with every kind of target.
pub fn complete(ports: Ports) -> Ports {
    let databases = Databases::new(ports.secrets.clone(), ports.clock.clone());
    Ports {
        targets: Arc::new(AnyTarget { hosts_own: ports.targets.clone(), databases, apis: Apis::new(&ports) }),
        ..ports
    }
}

struct AnyTarget {
    hosts_own: Arc<dyn Targets>,
    databases: Databases,
    apis: Apis,
}

impl Targets for AnyTarget {
    fn open(&self, plan: &Plan) -> Result<Arc<dyn Target>> {
        match &plan.target {
            None | Some(TargetKind::Sqlite { .. } | TargetKind::DynamoDb) => self.hosts_own.open(plan),
            Some(TargetKind::Postgres(database)) => Ok(self.databases.open(database, plan)),
            Some(TargetKind::Http(api)) => Ok(self.apis.rest(api, plan)),
            Some(TargetKind::Emporix(tenant)) => Ok(self.apis.emporix(tenant, plan)),
        }
    }
}
