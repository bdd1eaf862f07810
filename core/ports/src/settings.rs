//! Looks up the secrets and settings that a package names.

use inlet_plan::Setting;
use inlet_value::{Redactor, Result, encode_segment};
use secrecy::ExposeSecret;

use crate::Secrets;

/// The setting's text. `redactor` learns each secret in it.
pub async fn look_up(setting: &Setting, secrets: &dyn Secrets, redactor: &Redactor) -> Result<String> {
    filled(setting, secrets, redactor, false).await
}

/// As [`look_up`], for a URL. A secret within it may hold any character, as a password does.
pub async fn look_up_url(setting: &Setting, secrets: &dyn Secrets, redactor: &Redactor) -> Result<String> {
    Ok(filled(setting, secrets, redactor, true).await?.trim().to_owned())
}

async fn filled(setting: &Setting, secrets: &dyn Secrets, redactor: &Redactor, is_url: bool) -> Result<String> {
    match setting {
        Setting::Literal(text) => Ok(text.clone()),
        Setting::Mixed(text) => {
            let mut text = text.clone();
            for (place, setting) in Setting::within(&text) {
                let value = Box::pin(look_up(&setting, secrets, redactor)).await?;
                let is_part = is_url && matches!(setting, Setting::Secret(_)) && text[..place.start].contains("://");
                text.replace_range(place, &if is_part { encode_segment(&value) } else { value });
            }
            Ok(text)
        }
        Setting::Env(name) => secrets.setting(name).await,
        Setting::Secret(name) => {
            let secret = secrets.secret(name).await?;
            // A secret that was piped from a file ends in a line break that isn't part of it.
            let value = secret.expose_secret().trim_end_matches(['\r', '\n']);
            redactor.learn(&format!("the secret {name}"), value.trim());
            Ok(value.to_owned())
        }
    }
}
