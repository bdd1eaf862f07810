//! Keeps the config that a program has changed, as it does when a refresh token can be used only once.

use inlet_ports::learn_secrets;
use inlet_value::{Result, Value, json};
use inlet_vault::{SHARED_GRANTS, Vault, derived_text};

use crate::Connection;

impl Connection {
    fn vault(&self) -> Vault<'_> {
        Vault::new(&*self.ports.state, &*self.ports.secrets)
    }

    /// Another `config` in the package begins anew.
    fn slot(&self) -> String {
        let folder = self.ports.secrets.account().map_or(SHARED_GRANTS, |open| &open.account.folder);
        format!("{folder}config-{}", derived_text(&self.config.to_string(), "program"))
    }

    pub async fn current_config(&self) -> Result<Value> {
        let kept =
            self.vault().get::<String>(&self.slot()).await?.and_then(|(_, text)| json::parse(text.as_bytes()).ok());
        kept.iter().for_each(|config| learn_secrets(config, &[], &self.redactor));
        Ok(kept.unwrap_or_else(|| Value::clone(&self.config)))
    }

    pub async fn keep_config(&self, config: &Value) -> Result<()> {
        let (vault, slot) = (self.vault(), self.slot());
        learn_secrets(config, &[], &self.redactor);
        loop {
            let revision = vault.get::<String>(&slot).await?.map(|(revision, _)| revision);
            if vault.put(&slot, &config.to_string(), revision).await?.is_some() {
                return Ok(());
            }
        }
    }
}
