//! Looks up the secrets, settings and inputs that a package names.

use inlet_plan::{Setting, ends_in_authority};
use inlet_value::{Fault, Redactor, Result, encode_segment};
use secrecy::{ExposeSecret, SecretString};

use crate::Secrets;
use crate::secrets::InputValue;

#[derive(Clone, Copy, PartialEq, Eq)]
enum SettingUse {
    Text,
    Address,
    DatabaseUrl,
}

/// The setting's text. `redactor` learns each secret in it.
pub async fn look_up(setting: &Setting, secrets: &dyn Secrets, redactor: &Redactor) -> Result<String> {
    filled(setting, secrets, redactor, SettingUse::Text).await
}

/// As [`look_up`], for a URL or a folder. An input within it stays one label or path segment.
pub async fn look_up_address(setting: &Setting, secrets: &dyn Secrets, redactor: &Redactor) -> Result<String> {
    filled(setting, secrets, redactor, SettingUse::Address).await
}

/// As [`look_up_address`], for a database. A secret within it may hold any character, as a password does.
pub async fn look_up_url(setting: &Setting, secrets: &dyn Secrets, redactor: &Redactor) -> Result<String> {
    Ok(filled(setting, secrets, redactor, SettingUse::DatabaseUrl).await?.trim().to_owned())
}

async fn filled(setting: &Setting, secrets: &dyn Secrets, redactor: &Redactor, used_as: SettingUse) -> Result<String> {
    let learnt = |label: String, secret: &SecretString| {
        // A secret that was piped from a file ends in a line break that isn't part of it.
        let value = secret.expose_secret().trim_end_matches(['\r', '\n']);
        redactor.learn(&label, value.trim());
        value.to_owned()
    };
    match setting {
        Setting::Literal(text) => Ok(text.clone()),
        Setting::Mixed(text) => {
            let (mut whole, mut done) = (String::new(), 0);
            for (bytes, setting) in Setting::within(text).into_iter().rev() {
                whole += &text[done..bytes.start];
                done = bytes.end;
                let value = Box::pin(look_up(&setting, secrets, redactor)).await?;
                whole += &match setting {
                    Setting::Input(name) if used_as != SettingUse::Text => {
                        address_part(&name, &value, &whole, &text[done..])?
                    }
                    Setting::Secret(_) if used_as == SettingUse::DatabaseUrl && whole.contains("://") => {
                        encode_segment(&value)
                    }
                    _ => value,
                };
            }
            Ok(whole + &text[done..])
        }
        Setting::Env(name) => secrets.setting(name).await,
        Setting::Secret(name) => Ok(learnt(format!("the secret {name}"), &secrets.secret(name).await?)),
        Setting::Input(name) => match secrets.account().and_then(|account| account.input(name)) {
            Some(InputValue::Plain(text)) => Ok(text),
            Some(InputValue::Secret(secret)) => Ok(learnt(format!("the input {name}"), secret)),
            None => {
                Err(Fault::permanent(format!("the connection has no `{name}`")).remedy("Give it with `inlet connect`."))
            }
        },
    }
}

/// How an input is spelled between these two parts of an address. The fault doesn't quote it, since it may be secret.
fn address_part(name: &str, value: &str, before: &str, behind: &str) -> Result<String> {
    let unfit = |what: &str| Err(Fault::usage(format!("`{name}` is part of an address, so it {what}")));
    let is_user = behind.split(['/', '?']).next().is_some_and(|rest| rest.contains('@'));
    let is_label = value.len() <= 63 && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    // A folder and a bucket's prefix know no escapes.
    let is_spelled_out = !before.contains("://") || before.starts_with("s3://");
    match ends_in_authority(before) {
        true if is_user => Ok(encode_segment(value)),
        true if is_label => Ok(value.to_owned()),
        true => unfit("must be one label of a host name: up to 63 ASCII letters, digits, `-` and `_`"),
        false if value.bytes().all(|byte| byte == b'.') => unfit("can't be only dots"),
        false if !is_spelled_out => Ok(encode_segment(value)),
        false if value.contains(['/', '\\', '?', '#', ':', '%', '\0']) => unfit("can't hold any of `/\\?#:%`"),
        false => Ok(value.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::address_part;

    #[test]
    fn an_input_stays_one_label_or_segment() {
        for (address, value, expected) in [
            ("https://*.crm.example/api", "acme-1", Some("acme-1")),
            ("https://*.crm.example/api", "evil.example/", None),
            ("https://*.crm.example/api", "evil.example", None),
            ("https://*.crm.example/api", "a@b", None),
            ("https://*.crm.example/api", "evil#", None),
            ("https://crm.example*", ":8080", None),
            ("https://crm.example/*/v1", "a/../b?c", Some("a%2F..%2Fb%3Fc")),
            ("https://crm.example/*/v1", "..", None),
            ("postgres://app:*@db.example/crm", "p@ss/", Some("p%40ss%2F")),
            ("./inbox/*", "Müller & Co", Some("Müller & Co")),
            ("./inbox/*", "../other", None),
            ("s3://files/*/in", "a/b", None),
            ("sqlite:data/*.db", "..\\x", None),
        ] {
            let (before, behind) = address.split_once('*').unwrap();
            assert_eq!(address_part("input", value, before, behind).ok().as_deref(), expected, "{value} in {address}");
        }
    }
}
