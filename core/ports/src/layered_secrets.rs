//! Secrets that add something to others, and leave the rest to those.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_value::Result;
use secrecy::SecretString;

use crate::{AddressRule, OpenAccount, Ports, Secrets};

pub enum SecretsLayer {
    /// The values of secrets that the user has yet to set.
    Pasted(HashMap<String, String>),
    /// What one connector's source gets. It replaces that of any other connector.
    Connector { account: Option<OpenAccount>, rule: Option<Arc<AddressRule>> },
}

impl SecretsLayer {
    pub fn over(self, ports: &Ports) -> Ports {
        Ports { secrets: Arc::new(LayeredSecrets { layer: self, below: ports.secrets.clone() }), ..ports.clone() }
    }
}

struct LayeredSecrets {
    layer: SecretsLayer,
    below: Arc<dyn Secrets>,
}

#[async_trait]
impl Secrets for LayeredSecrets {
    async fn secret(&self, name: &str) -> Result<SecretString> {
        match &self.layer {
            SecretsLayer::Pasted(values) if let Some(value) = values.get(name) => Ok(value.as_str().into()),
            _ => self.below.secret(name).await,
        }
    }

    async fn setting(&self, name: &str) -> Result<String> {
        self.below.setting(name).await
    }

    async fn secret_key(&self, may_create: bool) -> Result<SecretString> {
        self.below.secret_key(may_create).await
    }

    async fn kept(&self, slot: &str) -> Result<Option<SecretString>> {
        self.below.kept(slot).await
    }

    async fn forget(&self, slot: &str) -> Result<()> {
        self.below.forget(slot).await
    }

    fn account(&self) -> Option<&OpenAccount> {
        match &self.layer {
            SecretsLayer::Pasted(_) => self.below.account(),
            SecretsLayer::Connector { account, .. } => account.as_ref(),
        }
    }

    fn address_rule(&self) -> Option<&Arc<AddressRule>> {
        match &self.layer {
            SecretsLayer::Pasted(_) => self.below.address_rule(),
            SecretsLayer::Connector { rule, .. } => rule.as_ref(),
        }
    }
}
