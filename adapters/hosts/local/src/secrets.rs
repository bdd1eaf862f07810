use std::fs;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use inlet_ports::{SECRET_KEY, Secrets};
use inlet_sqlite::{StateFolder, blocking, file_fault, unless_missing};
use inlet_value::{Fault, Result};
use secrecy::SecretString;

pub struct LocalSecrets {
    env_file: PathBuf,
    folder: StateFolder,
    /// Apart from the state, so that a copy of that opens no credential.
    key_folder: StateFolder,
}

impl LocalSecrets {
    pub fn new(package_folder: &Path, folder: &StateFolder) -> Self {
        let key_folder = StateFolder::at(package_folder.join(".inlet-key"));
        Self { env_file: package_folder.join(".env"), folder: folder.clone(), key_folder }
    }

    /// The given keys and the generated one, where there are any.
    pub fn all_keys(&self) -> Result<SecretString> {
        let keys = [self.optional(SECRET_KEY)?, read(&self.key_folder.path("key"))?];
        Ok(keys.map(Option::unwrap_or_default).join("\n").into())
    }

    /// An empty value counts as none, since that is what an unfilled line or an unset CI secret gives.
    fn optional(&self, name: &str) -> Result<Option<String>> {
        if let Some(value) = std::env::var(name).ok().filter(|value| !value.is_empty()) {
            return Ok(Some(value));
        }
        let file = self.env_file.display();
        let text = read(&self.env_file)?.unwrap_or_default();
        let found = value_in(&text, name).map_err(|line| {
            Fault::permanent(format!("line {line} of {file} is not NAME=value"))
                .remedy("A value in quotes ends at the next quote of its kind, and only a comment may follow.")
        })?;
        Ok(found.filter(|value| !value.is_empty()))
    }

    fn variable(&self, what: &str, name: &str) -> Result<String> {
        let file = self.env_file.display();
        self.optional(name)?.ok_or_else(|| {
            Fault::permanent(format!("the {what} {name} is not set"))
                .remedy(format!("Set the environment variable {name}, or add the line {name}='…' to {file}."))
        })
    }

    fn slot_path(&self, slot: &str) -> PathBuf {
        self.folder.path("credentials").join(slot)
    }
}

/// The last value that a `.env` file gives `name`, or else the number of a line that can't be read.
///
/// The dotenv crates expand `$` and `\` as a shell does, which cuts a secret that holds one.
fn value_in(text: &str, name: &str) -> std::result::Result<Option<String>, usize> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1_usize..);
    let mut found = None;
    while let Some((line, number)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (key, rest) = line.split_once('=').ok_or(number)?;
        let is_wanted = key.split_whitespace().eq([name]) || key.split_whitespace().eq(["export", name]);
        let value = match rest.trim_start().chars().next() {
            Some(quote @ ('\'' | '"')) => {
                let mut quoted = rest.trim_start()[1..].to_owned();
                while !quoted.contains(quote) {
                    quoted.push('\n');
                    quoted.push_str(lines.next().ok_or(number)?.0);
                }
                let (value, behind) = quoted.split_once(quote).ok_or(number)?;
                // Another program's line may follow other rules. That matters only if it swallows further lines.
                if !without_comment(behind).is_empty() && (is_wanted || value.contains('\n')) {
                    return Err(number);
                }
                value.to_owned()
            }
            _ => without_comment(rest).to_owned(),
        };
        if is_wanted {
            found = Some(value);
        }
    }
    Ok(found)
}

fn without_comment(text: &str) -> &str {
    let comment = text.match_indices('#').map(|(at, _)| at).find(|at| text[..*at].ends_with([' ', '\t']));
    text[..comment.unwrap_or(text.len())].trim()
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

    async fn forget(&self, slot: &str) -> Result<()> {
        let path = self.slot_path(slot);
        blocking(|| unless_missing(fs::remove_file(&path)))
            .map(drop)
            .map_err(|error| file_fault("remove", &path, error))
    }

    async fn secret_key(&self, may_create: bool) -> Result<SecretString> {
        let path = self.key_folder.path("key");
        if let Some(given) = self.optional(SECRET_KEY)?.map_or_else(|| read(&path), |given| Ok(Some(given)))? {
            return Ok(given.into());
        }
        if may_create {
            let key = inlet_vault::random_text(32)? + "\n";
            let unwritable = |error| file_fault("write", &path, error).remedy(format!("Set {SECRET_KEY} instead."));
            blocking(|| self.key_folder.create(&path, key.as_bytes())).map_err(unwritable)?;
        }
        read(&path)?.map(Into::into).ok_or_else(|| {
            Fault::permanent(format!("the stored credentials need their key, and {} doesn't exist", path.display()))
                .remedy(format!("Put that file back, or set {SECRET_KEY}. If the key is lost, connect again."))
        })
    }
}
