//! Secrets are in Secrets Manager under the stack's name, and so are settings: a function's environment holds its AWS
//! credentials, so a package must not be able to read it.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_secretsmanager::Client;
use inlet_dynamodb::{Meter, unless};
use inlet_ports::Secrets;
use inlet_value::{Fault, Result};
use secrecy::SecretString;

use crate::Resources;

const NO_SUCH_SECRET: &str = "ResourceNotFoundException";
const SETTINGS: &str = "settings/";
const KEPT: &str = "kept/";

pub struct ManagedSecrets {
    client: Client,
    meter: Meter,
    stack: String,
    secret_key: Option<String>,
    life: Duration,
    /// By id, when each was read. Ids come from packages alone, so strangers can't make this grow.
    known: Mutex<HashMap<String, (Instant, Option<String>)>>,
}

impl ManagedSecrets {
    pub fn new(config: &SdkConfig, meter: &Meter, resources: &Resources, life: Duration) -> Self {
        Self {
            client: Client::new(config),
            meter: meter.clone(),
            stack: resources.stack.clone(),
            secret_key: resources.secret_key.clone(),
            life,
            known: Mutex::default(),
        }
    }

    /// Reads one of the stack's own secrets, which lie outside the names that a package can ask for. It may be `life` old.
    pub async fn by_id(&self, id: &str, life: Duration) -> Result<SecretString> {
        let found = self.read(id, life).await?;
        Ok(found.ok_or_else(|| Fault::permanent(format!("the secret {id} doesn't exist")))?.into())
    }

    /// The secret as it was at most `life` ago.
    async fn recent(&self, id: &str, life: Duration) -> Result<Option<String>> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, text)) = known().get(id).filter(|(read_at, _)| read_at.elapsed() < life) {
            return Ok(text.clone());
        }
        let get = || self.client.get_secret_value().secret_id(id).send();
        let found = unless(NO_SUCH_SECRET, self.meter.call("secretsmanager:GetSecretValue", id, get).await)?;
        let text = found.map(|found| found.secret_string.unwrap_or_default());
        known().extend((!life.is_zero()).then(|| (id.to_owned(), (Instant::now(), text.clone()))));
        Ok(text)
    }

    async fn read(&self, id: &str, life: Duration) -> Result<Option<String>> {
        let Some(text) = self.recent(id, life).await? else { return Ok(None) };
        // A value that was stored from a file ends in a line break that isn't part of it.
        let text = text.trim_end_matches(['\r', '\n']);
        if text.is_empty() {
            return Err(Fault::permanent(format!("the secret {id} holds no text")).remedy(format!(
                "Store its value with `aws secretsmanager put-secret-value --secret-id {id} --secret-string …`."
            )));
        }
        Ok(Some(text.to_owned()))
    }

    async fn require(&self, what: &str, folder: &str, name: &str) -> Result<String> {
        let id = format!("{}/{folder}{name}", self.stack);
        self.read(&id, self.life).await?.ok_or_else(|| {
            Fault::permanent(format!("the {what} {name} is not set")).remedy(format!(
                "Store it as text with `aws secretsmanager create-secret --name {id} --secret-string …`."
            ))
        })
    }

    fn slot_id(&self, slot: &str) -> String {
        format!("{}/{KEPT}{slot}.credential", self.stack)
    }
}

#[async_trait]
impl Secrets for ManagedSecrets {
    async fn secret(&self, name: &str) -> Result<SecretString> {
        if let Some(folder) = [SETTINGS, KEPT].into_iter().find(|folder| name.starts_with(*folder)) {
            let fault =
                Fault::usage(format!("the secret {name} begins with `{folder}`, which a stack keeps for itself"));
            return Err(fault.remedy("Rename it."));
        }
        Ok(self.require("secret", "", name).await?.into())
    }

    async fn setting(&self, name: &str) -> Result<String> {
        self.require("setting", SETTINGS, name).await
    }

    async fn kept(&self, slot: &str) -> Result<Option<SecretString>> {
        Ok(self.read(&self.slot_id(slot), Duration::ZERO).await?.map(Into::into))
    }

    async fn forget(&self, slot: &str) -> Result<()> {
        let id = self.slot_id(slot);
        let delete = || self.client.delete_secret().secret_id(&id).force_delete_without_recovery(true).send();
        Ok(unless(NO_SUCH_SECRET, self.meter.call("secretsmanager:DeleteSecret", &id, delete).await).map(drop)?)
    }

    async fn secret_key(&self, _: bool) -> Result<SecretString> {
        let older =
            || Fault::permanent("the stack has no key for credentials").remedy("Deploy this release's template.");
        self.by_id(self.secret_key.as_deref().ok_or_else(older)?, self.life).await
    }
}
