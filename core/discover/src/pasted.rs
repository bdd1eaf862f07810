//! Credentials that the user has pasted into an address or a config. They stand in for secrets that aren't set yet.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use inlet_ports::{Ports, Secrets};
use inlet_value::Result;
use secrecy::SecretString;

/// Tells the user which secrets to set. `holder` is what they were found in.
pub fn advice(holder: &str, pasted: &HashMap<String, String>) -> Vec<String> {
    let advice =
        |name| format!("The {holder} held a credential. Set the secret {name} to it, in the environment or `.env`.");
    BTreeSet::from_iter(pasted.keys()).into_iter().map(advice).collect()
}

/// `pasted` holds the values of secrets that the user has yet to set.
pub fn with_pasted(ports: &Ports, pasted: HashMap<String, String>) -> Ports {
    Ports { secrets: Arc::new(PastedFirst { pasted, others: ports.secrets.clone() }), ..ports.clone() }
}

struct PastedFirst {
    pasted: HashMap<String, String>,
    others: Arc<dyn Secrets>,
}

#[async_trait]
impl Secrets for PastedFirst {
    async fn secret(&self, name: &str) -> Result<SecretString> {
        match self.pasted.get(name) {
            Some(value) => Ok(value.as_str().into()),
            None => self.others.secret(name).await,
        }
    }

    async fn setting(&self, name: &str) -> Result<String> {
        self.others.setting(name).await
    }

    async fn secret_key(&self, may_create: bool) -> Result<SecretString> {
        self.others.secret_key(may_create).await
    }

    async fn kept(&self, slot: &str) -> Result<Option<SecretString>> {
        self.others.kept(slot).await
    }

    async fn forget(&self, slot: &str) -> Result<()> {
        self.others.forget(slot).await
    }
}
