//! A connection as it is stored: what was entered for each connector, and a summary of how its imports go.

use std::collections::{BTreeMap, BTreeSet};

use inlet_plan::{Account, Confinement, Connector, DISCONNECTED};
use inlet_ports::RunId;
use inlet_value::{Instant, ParseOptions, Value};
use serde::{Deserialize, Serialize};

use crate::{Light, OpenCounts};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    /// `None` for the one that holds the accounts of the connectors without `connections`.
    pub key: Option<String>,
    /// By connector.
    pub accounts: BTreeMap<String, StoredAccount>,
    pub summary: Summary,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredAccount {
    /// It outlasts a disconnect, since an undo needs the plain inputs.
    pub entry: Option<EnteredInputs>,
    pub is_disconnected: bool,
    pub login: Option<PendingLogin>,
}

/// What one `inlet connect` has entered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EnteredInputs {
    pub inputs: BTreeMap<String, String>,
    /// The names of the secret inputs.
    pub secrets: BTreeSet<String>,
    /// Where the vault has them. Each entry has a new slot, so that inputs and credentials change together.
    pub slot: String,
    pub has_login: bool,
    pub confinement: Confinement,
    pub connected_at: Instant,
    /// When a plain input last changed.
    pub changed_at: Instant,
}

/// The one link that is valid. Its entry takes effect once the owner has logged in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingLogin {
    pub entry: EnteredInputs,
    /// A digest of the link's token.
    pub link: String,
    pub expires_at: Instant,
    pub redirect_uri: String,
    /// Until then, a worker is exchanging a code.
    pub busy_until: Option<Instant>,
    /// Why the last attempt failed.
    pub error: Option<String>,
}

/// Is worked out from the connection's own state, so that one listing shows all connections.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// Of the package's version and switches. With another, the summary is out of date.
    pub stamp: String,
    /// The name of the connection's wake-up.
    pub wake_up: Option<String>,
    pub importers: BTreeMap<String, ImporterSummary>,
}

/// It leaves out what depends on the time of day.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImporterSummary {
    pub health: Light,
    pub reasons: Vec<String>,
    pub needs_reconnecting: bool,
    /// Its last run has.
    pub has_failed: bool,
    pub last_success: Option<Instant>,
    pub last_run: Option<RunId>,
    pub next_run: Option<Instant>,
    /// By mapping: its health, its records and its open items.
    pub mappings: BTreeMap<String, (Light, i64, OpenCounts)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IndexedRun {
    pub run: RunId,
    pub importer: String,
}

/// How far the scheduler has got with renewing the summaries after a change of their stamp.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sweep {
    pub stamp: String,
    pub after: Option<String>,
    pub is_done: bool,
}

impl Connection {
    /// Keys must differ by more than letter case, which some columns and file systems ignore.
    pub fn name(key: Option<&str>) -> String {
        key.map_or_else(|| ".".to_owned(), str::to_ascii_lowercase)
    }

    /// The vault's folder for an account's credentials.
    pub fn vault_folder(package: &str, connector: &str, key: Option<&str>) -> String {
        format!("{package}/{connector}/{}/", Self::name(key))
    }

    pub fn account(&self, package: &str, connector: &Connector) -> Option<Account> {
        let stored = self.accounts.get(&connector.key)?;
        let account = stored.entry.as_ref()?.account(package, connector, self.key.as_deref());
        Some(Account { lapse: stored.is_disconnected.then(|| DISCONNECTED.to_owned()).or(account.lapse), ..account })
    }

    /// Whether the connector has been connected, and not disconnected since.
    pub fn is_connected_to(&self, connector: &str) -> bool {
        self.accounts.get(connector).is_some_and(|account| account.entry.is_some() && !account.is_disconnected)
    }
}

impl EnteredInputs {
    /// The package may have changed since the entry was made.
    pub fn account(&self, package: &str, connector: &Connector, key: Option<&str>) -> Account {
        let mut inputs = BTreeMap::from_iter(key.map(|key| ("key".to_owned(), Value::from(key))));
        let mut lacking = (connector.auth.login_by_link().is_some() && !self.has_login).then(|| "login".to_owned());
        for input in connector.inputs() {
            let value = match (&input.kind, self.inputs.get(&input.name)) {
                (None, _) if self.secrets.contains(&input.name) => continue,
                (Some(kind), Some(text)) => kind.fit(text.as_str().into(), &ParseOptions::default()).ok(),
                _ => input.default.clone(),
            };
            match value {
                Some(value) => drop(inputs.insert(input.name.clone(), value)),
                None => lacking = Some(format!("fitting `{}`", input.name)),
            }
        }
        Account {
            inputs,
            folder: Connection::vault_folder(package, &connector.key, key),
            slot: self.slot.clone(),
            confinement: self.confinement,
            connected_at: self.connected_at,
            changed_at: self.changed_at,
            lapse: lacking.map(|what| format!("needs reconnecting, because it has no {what}")),
        }
    }
}
