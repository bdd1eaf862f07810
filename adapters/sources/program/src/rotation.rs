//! Keeps what a program has changed in its config, as it does when a refresh token can be used only once.

use inlet_ports::{learn_secrets, refresh_tokens_in};
use inlet_value::{Result, Value, json};
use inlet_vault::{SHARED_GRANTS, Vault, derived_text};

use crate::ProgramShared;

impl ProgramShared {
    fn vault(&self) -> Vault<'_> {
        Vault::new(&*self.ports.state, &*self.ports.secrets)
    }

    /// A new refresh token in the package selects a new slot. So does any change of a `config` that has none.
    fn slot(&self) -> String {
        let folder = self.ports.secrets.account().map_or(SHARED_GRANTS, |open| &open.account.folder);
        let identity =
            refresh_tokens_in(&self.config).into_iter().find(|token| !token.is_empty()).unwrap_or(&self.config);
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
        learn_secrets(config, &[], &self.redactor);
        self.vault().replace(&self.slot(), &[self.config.to_string(), config.to_string()]).await
    }
}

/// The package and the program have each changed `base`. Where both have, the package wins.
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
