//! OAuth grants whose refresh token may rotate, so that only the newest one works.

use inlet_ports::{ListOptions, Revision, WorkerId};
use inlet_value::{Instant, Result};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use crate::Vault;

/// What the slots of grants that began with one of the host's secrets are named with. Packages share them.
pub const SHARED_GRANTS: &str = ".oauth-";

/// The state's folder in which format 1 had a lock for each slot of [`Secrets::kept`](inlet_ports::Secrets::kept).
const FORMAT_1_LOCKS: &str = "token-turns";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    pub access_token: String,
    pub renew_at: Option<Instant>,
    pub refresh_token: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptGrant {
    pub grant: Option<Grant>,
    /// The origin of the issuer. `None` for a grant of format 1 that hasn't been renewed since.
    pub issuer: Option<String>,
    pub renewed_at: Option<Instant>,
    pub turn: Option<Turn>,
    /// What the issuer said when it refused the grant for good.
    pub revoked_because: Option<String>,
}

/// One worker's right to spend the refresh token. An issuer that sees one twice may revoke its successors.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub worker: WorkerId,
    pub until: Instant,
}

/// The slot of the grant that an account's owner has given by logging in.
pub fn login_slot(account_slot: &str) -> String {
    format!("{account_slot}/grant")
}

impl Vault<'_> {
    /// Moves a shared grant here first, if format 1 has kept it.
    pub async fn grant(&self, slot: &str) -> Result<Option<(Revision, KeptGrant)>> {
        let (stored, former) = (self.get(slot).await?, slot.strip_prefix('.'));
        let Some(former) = former.filter(|_| stored.is_none()) else { return Ok(stored) };
        self.carry_over(former).await?;
        self.get(slot).await
    }

    /// Moves all grants here that format 1 has kept.
    pub async fn carry_over_all(&self) -> Result<()> {
        for lock in self.state.list(FORMAT_1_LOCKS, ListOptions::ALL).await? {
            self.carry_over(&lock.name).await?;
        }
        Ok(())
    }

    async fn carry_over(&self, former: &str) -> Result<()> {
        let Some(text) = self.secrets.kept(former).await? else { return Ok(()) };
        let kept = KeptGrant { grant: serde_json::from_str(text.expose_secret()).ok(), ..KeptGrant::default() };
        self.put(&format!(".{former}"), &kept, None).await?;
        match self.secrets.forget(former).await {
            Ok(()) => self.state.delete(FORMAT_1_LOCKS, &[former.to_owned()]).await,
            Err(fault) => {
                tracing::warn!(%fault, "a refresh token has moved into the state, and its old copy can't be erased");
                Ok(())
            }
        }
    }
}
