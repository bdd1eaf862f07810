//! Keeps a chain of refresh tokens in the vault. One worker at a time spends the newest, and stores its successor
//! before anything else is done with the grant.

use std::time::Duration;

use inlet_ports::Revision;
use inlet_value::{Fault, Result};
use inlet_vault::{Grant, KeptGrant, Turn, Vault};

use super::oauth::{Chain, OAuthClient, Refreshed};
use super::{HeldGrant, Issuer};

const TURN_POLL: Duration = Duration::from_millis(200);

pub(super) struct Unkept {
    /// The refresh token that was spent on the grant.
    spent: String,
}

pub(super) struct Rotation<'a> {
    issuer: &'a Issuer,
    client: &'a OAuthClient,
    chain: &'a Chain,
    vault: Vault<'a>,
}

impl<'a> Rotation<'a> {
    pub fn new(issuer: &'a Issuer, client: &'a OAuthClient, chain: &'a Chain) -> Self {
        let shared = &issuer.lookup.shared;
        Self { issuer, client, chain, vault: Vault::new(&*shared.state, &*shared.secrets) }
    }

    /// Uses a grant that another worker has got in the meantime, or else redeems the newest refresh token.
    pub async fn current(&self, held: &mut HeldGrant, refused: Option<&str>) -> Result<Grant> {
        let (issuer, shared) = (self.issuer, &self.issuer.lookup.shared);
        self.keep(held).await?;
        let (mut kept, revision) = loop {
            let (revision, mut kept) = self.load().await?;
            kept.grant.iter().for_each(|grant| issuer.learn(grant));
            if let Some(grant) = kept.grant.as_ref().filter(|grant| issuer.serves(grant, refused)) {
                return Ok(held.grant.insert(grant.clone()).clone());
            }
            if kept.turn.as_ref().is_some_and(|turn| turn.until > issuer.now() && !shared.workers.is_gone(&turn.worker))
            {
                shared.clock.sleep(TURN_POLL).await;
                continue;
            }
            // Storing the turn also shows that the successor can be stored, before the token is spent.
            kept.turn = Some(Turn { worker: shared.workers.me(), until: issuer.now() + 2 * issuer.timeout });
            if let Some(revision) = self.vault.put(&self.chain.slot, &kept, revision).await? {
                break (kept, revision);
            }
        };
        let newest = self.newest(&kept).map(str::to_owned);
        let refreshed = match &newest {
            Some(newest) => self.client.refresh(issuer, newest).await,
            None => {
                Ok(Refreshed::Revoked("its access token no longer works, and the issuer gave no refresh token".into()))
            }
        };
        let fault = match refreshed {
            Ok(Refreshed::Granted(mut grant)) => {
                let spent = newest.unwrap_or_default();
                grant.refresh_token.get_or_insert_with(|| spent.clone());
                issuer.learn(&grant);
                *held = HeldGrant { grant: Some(grant.clone()), unkept: Some(Unkept { spent }) };
                return self.keep(held).await.map(|()| grant);
            }
            Ok(Refreshed::Revoked(why)) => revoked(kept.revoked_because.insert(why)),
            Err(fault) => fault,
        };
        kept.turn = None;
        if let Err(fault) = self.vault.put(&self.chain.slot, &kept, Some(revision)).await {
            tracing::debug!(%fault, "the turn at the refresh token ends by itself");
        }
        Err(fault)
    }

    async fn load(&self) -> Result<(Option<Revision>, KeptGrant)> {
        let (revision, kept) = self.vault.grant(&self.chain.slot).await?.unzip();
        let kept = match (kept, &self.chain.first) {
            (Some(kept), _) => kept,
            (None, Some(_)) => KeptGrant::default(),
            (None, None) => return Err(Fault::transient("the account's grant is gone").remedy("Connect it again.")),
        };
        kept.revoked_because.iter().try_for_each(|why| Err(revoked(why)))?;
        if kept.issuer.as_ref().is_some_and(|origin| *origin != self.client.origin()) {
            return Err(Fault::permanent("the rotated refresh token was issued at another address than `tokenUrl`")
                .remedy("Change `tokenUrl` back, or set a new `refreshToken`."));
        }
        Ok((revision, kept))
    }

    fn newest<'k>(&'k self, kept: &'k KeptGrant) -> Option<&'k str> {
        kept.grant.as_ref().and_then(|grant| grant.refresh_token.as_deref()).or(self.chain.first.as_deref())
    }

    /// Stores a grant that only this process has, unless the chain has moved on or was erased.
    async fn keep(&self, held: &mut HeldGrant) -> Result<()> {
        let within = |fault: Fault| fault.within("keeping the new refresh token");
        while let Some(Unkept { spent }) = &held.unkept {
            let stored = self.vault.get::<KeptGrant>(&self.chain.slot).await.map_err(within)?;
            let Some((revision, _)) = stored.filter(|(_, kept)| self.newest(kept) == Some(spent)) else { break };
            let (issuer, renewed_at) = (Some(self.client.origin()), Some(self.issuer.now()));
            let kept = KeptGrant { grant: held.grant.clone(), issuer, renewed_at, ..KeptGrant::default() };
            if self.vault.put(&self.chain.slot, &kept, Some(revision)).await.map_err(within)?.is_some() {
                break;
            }
        }
        held.unkept = None;
        Ok(())
    }
}

fn revoked(why: &str) -> Fault {
    Fault::permanent(format!("the account needs reconnecting, because {why}"))
        .remedy("`inlet connect` gives a new link.")
}
