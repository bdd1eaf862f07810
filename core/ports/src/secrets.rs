//! What a package looks up by name: the host's secrets and settings, and a connection's inputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_plan::Account;
use inlet_value::Result;
use secrecy::SecretString;

use crate::AddressRule;

/// The variable that holds the keys under which credentials are encrypted.
pub const SECRET_KEY: &str = "INLET_SECRET_KEY";

#[async_trait]
pub trait Secrets: Send + Sync {
    /// The value of `{ secret: NAME }`. If there is none, the fault says where to put it.
    async fn secret(&self, name: &str) -> Result<SecretString>;

    /// The value of `{ env: NAME }`. If there is none, the fault says where to put it.
    async fn setting(&self, name: &str) -> Result<String>;

    /// The text of [`SECRET_KEY`], or of the host's stand-in for it, which is never part of the state. With `may_create`,
    /// a host that can make one does so, and all its processes get the same.
    async fn secret_key(&self, _may_create: bool) -> Result<SecretString> {
        self.secret(SECRET_KEY).await
    }

    /// The rotated token that format 1 kept in this slot, outside the state.
    async fn kept(&self, _slot: &str) -> Result<Option<SecretString>> {
        Ok(None)
    }

    /// Erases what [`Self::kept`] gives.
    async fn forget(&self, _slot: &str) -> Result<()> {
        Ok(())
    }

    /// Set in the secrets that one connector's source gets, if the connector has a connection.
    fn account(&self) -> Option<&OpenAccount> {
        None
    }

    /// Likewise, if the connector's address doesn't come from the package file. Whoever dials must obey it.
    fn address_rule(&self) -> Option<&Arc<AddressRule>> {
        None
    }
}

/// An account with its secret inputs decrypted.
pub struct OpenAccount {
    pub account: Arc<Account>,
    pub secrets: BTreeMap<String, SecretString>,
}

pub(crate) enum InputValue<'a> {
    Plain(String),
    Secret(&'a SecretString),
}

impl OpenAccount {
    pub(crate) fn input(&self, name: &str) -> Option<InputValue<'_>> {
        let plain = || Some(InputValue::Plain(self.account.inputs.get(name)?.to_text().into_owned()));
        self.secrets.get(name).map(InputValue::Secret).or_else(plain)
    }
}
