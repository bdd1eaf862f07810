use std::sync::Arc;

use async_trait::async_trait;
use inlet_ports::Secrets;
use inlet_value::Result;
use secrecy::{ExposeSecret, SecretString};
use tokio_postgres::types::Type;

use crate::database::Database;

/// Takes secrets and settings from the process's own, and keeps credentials in the database.
pub struct PostgresSecrets {
    pub database: Arc<Database>,
    pub given: Arc<dyn Secrets>,
}

#[async_trait]
impl Secrets for PostgresSecrets {
    async fn secret(&self, name: &str) -> Result<SecretString> {
        self.given.secret(name).await
    }

    async fn setting(&self, name: &str) -> Result<String> {
        self.given.setting(name).await
    }

    async fn kept(&self, slot: &str) -> Result<Option<SecretString>> {
        let rows =
            self.database.read("SELECT sealed FROM inlet_credentials WHERE slot = $1", &[(&slot, Type::TEXT)]).await?;
        Ok(rows.first().map(|row| row.get::<_, String>(0).into()))
    }

    async fn keep(&self, slot: &str, value: &SecretString) -> Result<()> {
        let sql =
            "INSERT INTO inlet_credentials VALUES ($1, $2) ON CONFLICT (slot) DO UPDATE SET sealed = excluded.sealed";
        self.database.write(sql, &[(&slot, Type::TEXT), (&value.expose_secret(), Type::TEXT)]).await.map(drop)
    }
}
