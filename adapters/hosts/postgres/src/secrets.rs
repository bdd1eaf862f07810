use std::sync::Arc;

use async_trait::async_trait;
use inlet_ports::Secrets;
use inlet_value::Result;
use secrecy::SecretString;

/// The process's secrets and settings, without its key file. Each process would make a key of its own.
pub struct WithoutKeyFile(pub Arc<dyn Secrets>);

#[async_trait]
impl Secrets for WithoutKeyFile {
    async fn secret(&self, name: &str) -> Result<SecretString> {
        self.0.secret(name).await
    }

    async fn setting(&self, name: &str) -> Result<String> {
        self.0.setting(name).await
    }

    async fn secret_key(&self, _: bool) -> Result<SecretString> {
        self.secret(inlet_ports::SECRET_KEY).await.map_err(|fault| {
            fault.remedy("Credentials in the state are encrypted under it. Give every process the same random text, such as the output of `openssl rand -hex 32`.")
        })
    }
}
