//! Credentials in the state, each encrypted in a slot of its own under a key that the state never holds.

mod account;
mod grant;
mod keyring;

use bytes::Bytes;
use inlet_ports::{Document, ListOptions, Revision, Secrets, State};
use inlet_value::{Fault, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

pub use account::{AccountSecrets, lapse_by_address, origins_of, ports_for, with_account};
pub use grant::{Grant, KeptGrant, SHARED_GRANTS, Turn, login_slot};
pub use keyring::Keyring;

/// The state's folder of slots. The name of one that belongs to a package begins with the package's key and a slash.
pub const FOLDER: &str = "credentials";

const PAGE: usize = 100;

/// Reads the keys once, so it is meant for one task.
pub struct Vault<'a> {
    state: &'a dyn State,
    secrets: &'a dyn Secrets,
    keyring: OnceCell<Keyring>,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Rekeyed {
    /// The slots that are now under the first key, and were under another.
    pub changed: usize,
    pub unchanged: usize,
    /// The slots that none of the keys opens.
    pub unreadable: Vec<String>,
}

impl<'a> Vault<'a> {
    pub fn new(state: &'a dyn State, secrets: &'a dyn Secrets) -> Self {
        Self { state, secrets, keyring: OnceCell::new() }
    }

    pub async fn keyring(&self, may_create: bool) -> Result<&Keyring> {
        self.keyring.get_or_try_init(async || Keyring::parse(&self.secrets.secret_key(may_create).await?)).await
    }

    pub async fn get<T: DeserializeOwned>(&self, slot: &str) -> Result<Option<(Revision, T)>> {
        let Some(document) = self.state.get(FOLDER, slot).await? else { return Ok(None) };
        let plain = self.keyring(false).await?.open(slot, &document.body)?;
        // Serde's error would quote the value.
        let value = serde_json::from_slice(&plain).map_err(|_| inlet_value::format::damaged(keyring::WHAT))?;
        Ok(Some((document.revision, value)))
    }

    /// Conditional, as [`State::put`] is.
    pub async fn put(
        &self,
        slot: &str,
        value: &impl Serialize,
        expected: Option<Revision>,
    ) -> Result<Option<Revision>> {
        let plain = serde_json::to_vec(value).expect("a credential is plain data");
        self.state.put(FOLDER, slot, self.keyring(true).await?.seal(slot, plain)?, expected).await
    }

    /// Writes over whatever value the slot has, unless that can't be read.
    pub async fn replace<T: Serialize + DeserializeOwned>(&self, slot: &str, value: &T) -> Result<()> {
        loop {
            let revision = self.get::<T>(slot).await?.map(|(revision, _)| revision);
            if self.put(slot, value, revision).await?.is_some() {
                return Ok(());
            }
        }
    }

    /// Erases the slots whose names begin with `prefix`. It needs no key.
    pub async fn erase(&self, prefix: &str) -> Result<()> {
        let mut after = None;
        while let Some(page) = self.next_page(prefix, &mut after).await? {
            self.state.delete(FOLDER, &page.into_iter().map(|slot| slot.name).collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    /// The encrypted slots behind `after`, which it moves on. `None` at the end.
    pub async fn next_page(&self, prefix: &str, after: &mut Option<String>) -> Result<Option<Vec<Document>>> {
        let page = self
            .state
            .list(FOLDER, ListOptions { prefix, after: after.as_deref(), limit: PAGE, descending: false })
            .await?;
        *after = page.last().map(|last| last.name.clone());
        Ok(after.is_some().then_some(page))
    }

    /// Encrypts every slot under the first key. It may run beside imports.
    pub async fn rekey(&self) -> Result<Rekeyed> {
        self.carry_over_all().await?;
        let (mut rekeyed, mut after) = (Rekeyed::default(), None);
        while let Some(page) = self.next_page("", &mut after).await? {
            for document in page {
                self.rekey_slot(document, &mut rekeyed).await?;
            }
        }
        Ok(rekeyed)
    }

    async fn rekey_slot(&self, document: Document, rekeyed: &mut Rekeyed) -> Result<()> {
        let (keyring, mut stored) = (self.keyring(false).await?, Some(document));
        while let Some(Document { name, revision, body }) = stored.take() {
            if keyring.is_current(&body) {
                rekeyed.unchanged += 1;
            } else if let Ok(plain) = keyring.open(&name, &body) {
                match self.state.put(FOLDER, &name, keyring.seal(&name, plain)?, Some(revision)).await? {
                    Some(_) => rekeyed.changed += 1,
                    None => stored = self.state.get(FOLDER, &name).await?,
                }
            } else {
                rekeyed.unreadable.push(name);
            }
        }
        Ok(())
    }

    /// A slot of another installation, decrypted by one of that one's keys or of this one's.
    pub async fn open_foreign(&self, slot: &str, body: &[u8], theirs: Option<&Keyring>) -> Result<Vec<u8>> {
        match theirs.and_then(|keyring| keyring.open(slot, body).ok()) {
            Some(plain) => Ok(plain),
            None => self.keyring(false).await?.open(slot, body),
        }
    }

    /// Stores what [`Self::open_foreign`] has given. A shared grant that was renewed here since stays.
    pub async fn adopt(&self, slot: &str, plain: Vec<u8>) -> Result<()> {
        let renewed = |plain: &[u8]| serde_json::from_slice::<KeptGrant>(plain).ok()?.renewed_at;
        let keyring = self.keyring(true).await?;
        let sealed: Bytes = keyring.seal(slot, plain.clone())?;
        loop {
            let own = self.state.get(FOLDER, slot).await?;
            let own_plain = own.as_ref().and_then(|own| keyring.open(slot, &own.body).ok());
            if own_plain.is_some_and(|own| renewed(&own) > renewed(&plain))
                || self.state.put(FOLDER, slot, sealed.clone(), own.map(|own| own.revision)).await?.is_some()
            {
                return Ok(());
            }
        }
    }
}

/// As hexadecimal digits.
pub fn random_text(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random)
        .map_err(|error| Fault::permanent(format!("the system gives no random numbers: {error}")))?;
    Ok(hex::encode(random))
}

/// A keyed hash of `purpose`, as 64 hexadecimal digits.
pub fn derived_text(seed: &str, purpose: &str) -> String {
    blake3::keyed_hash(blake3::hash(seed.as_bytes()).as_bytes(), purpose.as_bytes()).to_hex().to_string()
}
