use std::fs;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use inlet_core::fault::{Fault, Result};
use inlet_core::ports::Secrets;
use secrecy::{ExposeSecret, SecretString};

use crate::folder::{Outlasts, StateFolder, blocking, file_fault, unless_missing};

pub struct LocalSecrets {
    env_file: PathBuf,
    folder: StateFolder,
}

impl LocalSecrets {
    pub fn new(package_folder: &Path, folder: &StateFolder) -> Self {
        Self { env_file: package_folder.join(".env"), folder: folder.clone() }
    }

    /// An empty value counts as none, since that is what an unfilled line or an unset CI secret gives.
    fn variable(&self, what: &str, name: &str) -> Result<String> {
        if let Some(value) = std::env::var(name).ok().filter(|value| !value.is_empty()) {
            return Ok(value);
        }
        let file = self.env_file.display();
        let text = read(&self.env_file)?.unwrap_or_default();
        let mut found = None;
        for entry in dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes()) {
            // The parser's error quotes the line, and so a secret.
            let (key, value) = entry.map_err(|_| {
                Fault::permanent(format!("{file} has a line that is not NAME=value"))
                    .remedy("Put single quotes around a value with spaces or special characters.")
            })?;
            if key == name {
                found = Some(value);
            }
        }
        found.filter(|value| !value.is_empty()).ok_or_else(|| {
            Fault::permanent(format!("the {what} {name} is not set"))
                .remedy(format!("Set the environment variable {name}, or add the line {name}='…' to {file}."))
        })
    }

    fn slot_path(&self, slot: &str) -> PathBuf {
        self.folder.path("credentials").join(slot)
    }
}

fn read(path: &Path) -> Result<Option<String>> {
    blocking(|| unless_missing(fs::read_to_string(path))).map_err(|error| file_fault("read", path, error))
}

#[async_trait]
impl Secrets for LocalSecrets {
    async fn secret(&self, name: &str) -> Result<SecretString> {
        Ok(self.variable("secret", name)?.into())
    }

    async fn setting(&self, name: &str) -> Result<String> {
        self.variable("setting", name)
    }

    async fn kept(&self, slot: &str) -> Result<Option<SecretString>> {
        Ok(read(&self.slot_path(slot))?.map(Into::into))
    }

    async fn keep(&self, slot: &str, value: &SecretString) -> Result<()> {
        let path = self.slot_path(slot);
        blocking(|| self.folder.write(&path, value.expose_secret().as_bytes(), Outlasts::PowerCut))
            .map_err(|error| file_fault("write", &path, error))
    }
}
