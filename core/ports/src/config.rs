//! Looks up the `config` of a connector that was written elsewhere.

use inlet_manifest::Config;
use inlet_plan::{External, ExternalCode, Template};
use inlet_value::{Fault, Object, Redactor, Result, Value, names_a_credential, names_a_refresh_token};

use crate::{Secrets, look_up};

/// `redactor` learns each secret in it, also one that only the spec or its name shows to be one.
pub async fn look_up_config(external: &External, secrets: &dyn Secrets, redactor: &Redactor) -> Result<Config> {
    let config = filled(&external.config, secrets, redactor).await?;
    let ExternalCode::Manifest(manifest) = &external.code else {
        learn_secrets(&config, &[], redactor);
        return Ok(Config(config.into()));
    };
    learn_secrets(&config, &manifest.spec.secret_names(), redactor);
    let config = manifest.spec.complete(&config, &|_| false, &|_| true);
    let config = config.map_err(|mistakes| Fault::permanent(&mistakes[0].message).remedy(&mistakes[0].help))?;
    Ok(Config(config.into()))
}

/// Learns the texts in `config` whose name is among `names`, or is that of a credential.
pub fn learn_secrets(config: &Value, names: &[&str], redactor: &Redactor) {
    match config {
        Value::List(items) => items.iter().for_each(|item| learn_secrets(item, names, redactor)),
        Value::Object(object) => {
            for (name, value) in object.iter() {
                if let Some(text) = value.as_str().filter(|_| names.contains(&name) || names_a_credential(name)) {
                    redactor.learn(&format!("`{name}` of `config`"), text.trim());
                }
                learn_secrets(value, names, redactor);
            }
        }
        _ => {}
    }
}

/// The values in `config` that are named as refresh tokens, in objects at any depth. Empty ones are included.
pub fn refresh_tokens_in(config: &Value) -> Vec<&Value> {
    let Value::Object(object) = config else { return Vec::new() };
    let tokens = |(name, value)| if names_a_refresh_token(name) { vec![value] } else { refresh_tokens_in(value) };
    object.iter().flat_map(tokens).collect()
}

async fn filled(template: &Template, secrets: &dyn Secrets, redactor: &Redactor) -> Result<Value> {
    Ok(match template {
        Template::Value(value) => value.clone(),
        Template::Setting(setting) => look_up(setting, secrets, redactor).await?.into(),
        Template::List(items) => {
            let mut values = Vec::new();
            for item in items {
                values.push(Box::pin(filled(item, secrets, redactor)).await?);
            }
            Value::List(values)
        }
        Template::Object(entries) => {
            let mut object = Object::default();
            for (name, template) in entries {
                object.insert(name, Box::pin(filled(template, secrets, redactor)).await?);
            }
            Value::Object(object)
        }
    })
}
