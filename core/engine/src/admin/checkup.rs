//! Whether this host can reach all that a package needs, short of its sources.

use std::collections::BTreeSet;
use std::time::Duration;

use inlet_plan::{Entity, Plan, Setting};
use inlet_ports::look_up;
use inlet_value::{Fault, Redactor, Result};
use serde::{Deserialize, Serialize};

use crate::Engine;

const TARGET_TIME: Duration = Duration::from_secs(20);

#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    pub check: String,
    pub passed: bool,
    /// What was found. For a failed check, the cause and the remedy.
    pub detail: String,
}

impl Check {
    pub fn new(check: impl Into<String>, outcome: Result<String>) -> Self {
        Self { check: check.into(), passed: outcome.is_ok(), detail: outcome.unwrap_or_else(|fault| fault.to_string()) }
    }
}

impl Engine {
    /// The entities in which the package has records by its own count.
    pub async fn entities_with_records<'a>(&self, plan: &'a Plan) -> Result<Vec<&'a Entity>> {
        let mut keys = BTreeSet::new();
        for partition in self.partitions(&plan.key).await? {
            let states = self.store(&partition).mappings().all("").await?;
            let filled = states.iter().filter(|state| state.value.records > 0);
            let mappings = filled.filter_map(|state| plan.continuing(&state.name)).flat_map(|it| it.destinations());
            keys.extend(mappings.map(|mapping| &mapping.entity.key));
        }
        Ok(plan.entities.iter().filter(|entity| keys.contains(&entity.key)).map(|entity| &**entity).collect())
    }

    /// Reads each secret and setting, and looks at each entity's table. It writes nothing.
    pub async fn check_package(&self, package: &str) -> Result<Vec<Check>> {
        let (version, mut checks) = (self.newest_version(package).await?, Vec::new());
        for setting in version.sources.looked_up() {
            let name = match &setting {
                Setting::Secret(name) => format!("{package}: secret {name}"),
                Setting::Env(name) => format!("{package}: setting {name}"),
                _ => continue,
            };
            let found = look_up(&setting, &*self.ports.secrets, &Redactor::default()).await;
            checks.push(Check::new(name, found.map(|_| "it can be read".to_owned())));
        }
        let probe = async {
            let plan = self.plan_of(package, &version)?;
            let target = self.ports.targets.open(&plan)?;
            for entity in &plan.entities {
                target.probe(entity).await?;
            }
            Ok("it answers, and suits the entities".to_owned())
        };
        let silent = || {
            Fault::permanent(format!("it doesn't answer within {} seconds", TARGET_TIME.as_secs())).remedy(
                "Check its address and firewall. On a stack, a private address needs SubnetIds and SecurityGroupIds.",
            )
        };
        let probed = tokio::time::timeout(TARGET_TIME, probe).await.unwrap_or_else(|_| Err(silent()));
        checks.push(Check::new(format!("{package}: target"), probed));
        Ok(checks)
    }
}
