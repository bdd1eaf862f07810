//! Keeps what a program has changed in its config, as it does when a refresh token can be used only once.

use inlet_ports::learn_secrets;
use inlet_value::{Result, Value, json, names_a_refresh_token};
use inlet_vault::{SHARED_GRANTS, Vault, derived_text};

use crate::Connection;

impl Connection {
    fn vault(&self) -> Vault<'_> {
        Vault::new(&*self.ports.state, &*self.ports.secrets)
    }

    /// Another refresh token in the package begins anew. So does any change of a `config` that has none.
    fn slot(&self) -> String {
        let folder = self.ports.secrets.account().map_or(SHARED_GRANTS, |open| &open.account.folder);
        let identity = refresh_token(&self.config).unwrap_or(&self.config);
        format!("{folder}config-{}", derived_text(&identity.to_string(), "program"))
    }

    pub async fn current_config(&self) -> Result<Value> {
        let kept = self.vault().get::<[String; 2]>(&self.slot()).await?;
        let kept = kept.map(|(_, texts)| texts.map(|text| json::parse(text.as_bytes())));
        let Some([Ok(base), Ok(changed)]) = kept else { return Ok(Value::clone(&self.config)) };
        learn_secrets(&changed, &[], &self.redactor);
        Ok(merged(Some(&base), Some(&self.config), Some(&changed)).unwrap_or_default())
    }

    pub async fn keep_config(&self, config: &Value) -> Result<()> {
        let (vault, slot, texts) = (self.vault(), self.slot(), [self.config.to_string(), config.to_string()]);
        learn_secrets(config, &[], &self.redactor);
        loop {
            let revision = vault.get::<[String; 2]>(&slot).await?.map(|(revision, _)| revision);
            if vault.put(&slot, &texts, revision).await?.is_some() {
                return Ok(());
            }
        }
    }
}

fn refresh_token(config: &Value) -> Option<&Value> {
    let Value::Object(all) = config else { return None };
    let own = |(name, value)| if names_a_refresh_token(name) { Some(value) } else { refresh_token(value) };
    all.iter().filter(|(_, value)| !value.is_empty()).find_map(own)
}

/// The package and the program have each changed `base`. Where both have, the package has its way.
fn merged(base: Option<&Value>, package: Option<&Value>, program: Option<&Value>) -> Option<Value> {
    match (package, program) {
        _ if package == base => program.cloned(),
        (Some(Value::Object(own)), Some(Value::Object(changed))) => {
            let names = own.iter().chain(changed.iter().filter(|(name, _)| own.get(name).is_none()));
            let entry =
                |name| Some((name, merged(base.and_then(|it| it.get(name)), own.get(name), changed.get(name))?));
            Some(Value::Object(names.filter_map(|(name, _)| entry(name)).collect()))
        }
        _ => package.cloned(),
    }
}
