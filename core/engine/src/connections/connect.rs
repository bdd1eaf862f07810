//! Connecting an account, testing it, and disconnecting it.

use std::collections::BTreeMap;
use std::sync::Arc;

use inlet_plan::{Confinement, Connector, ConnectorKind, Plan, partition};
use inlet_ports::RunId;
use inlet_value::{Fault, FaultKind, Instant, ParseOptions, Result};
use inlet_vault::{AccountSecrets, origins_of, ports_for, random_text, with_account};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;

use crate::Engine;
use crate::read::stream::{StreamRead, StreamReader};
use crate::storage::Connection;
use crate::storage::connection::{EnteredInputs, StoredAccount};

const MAX_INPUT_BYTES: usize = 2048;
const MAX_SECRET_BYTES: usize = 16 << 10;

/// What isn't given stays as it was entered last time.
#[derive(Default)]
pub struct Connect {
    pub connector: String,
    pub key: Option<String>,
    pub inputs: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, SecretString>,
    pub skips_test: bool,
    pub is_through_api: bool,
    /// For how long a link is valid.
    pub link_minutes: Option<u32>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Connected {
    pub connector: String,
    pub key: Option<String>,
    /// The source has answered a first request.
    pub tested: bool,
    /// Set if the account's owner has yet to log in.
    pub link: Option<String>,
    pub expires_at: Option<Instant>,
    /// What the issuer has to know as the client's redirect URI.
    pub redirect_uri: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Disconnected {
    pub connector: String,
    pub key: Option<String>,
    /// The runs that were under way or waiting.
    pub stopped: Vec<RunId>,
    pub notices: Vec<String>,
}

impl Engine {
    /// Tests and saves an account, or gives the link by which its owner logs in. After a fault, the account is as it was.
    pub async fn connect(&self, package: &str, request: Connect) -> Result<Connected> {
        self.require_whole_state(package).await?;
        let (plan, key) = (self.plan_of(package, &self.newest_version(package).await?)?, request.key.as_deref());
        let connector = plan.connector_named(&request.connector)?;
        check_key(&plan, connector, key)?;
        let stored = self
            .connection(package, key)
            .await?
            .unwrap_or_else(|| Connection { key: request.key.clone(), ..Connection::default() });
        check_is_same_key(&stored, key)?;
        let before = stored.accounts.get(&connector.key).cloned().unwrap_or_default();
        let (entry, mut secrets) = self.enter(package, connector, &request, &before)?;
        let tried = with_entry(&plan, connector, key, &entry);
        let connector = tried.connector_named(&connector.key)?;
        self.complete_secrets(connector, &before, &mut secrets).await?;

        self.vault().put(&entry.slot, &secrets, None).await?;
        let mut connected = Connected {
            connector: connector.key.clone(),
            key: request.key.clone(),
            tested: false,
            link: None,
            expires_at: None,
            redirect_uri: None,
        };
        let tried = match entry.has_login {
            true => self.invite(package, &request, entry.clone(), &mut connected).map(Some),
            false if request.skips_test => Ok(None),
            false => {
                self.try_reading(&tried, &connector.key).await.map(|tested| connected.tested = tested).map(|()| None)
            }
        };
        let login = match tried {
            Ok(login) => login,
            Err(fault) => return self.vault().erase(&entry.slot).await.and(Err(fault)),
        };
        let change = |account: &mut StoredAccount| {
            match &login {
                Some(login) => account.login = Some(login.clone()),
                None => account.take_up(entry.clone(), self.now()),
            }
            true
        };
        self.change_account(package, (&connector.key, key), change).await?;
        Ok(connected)
    }

    /// The entry with its plain inputs, and the secrets that were given.
    fn enter(
        &self,
        package: &str,
        connector: &Connector,
        request: &Connect,
        before: &StoredAccount,
    ) -> Result<(EnteredInputs, AccountSecrets)> {
        let last = before.last_entry();
        let named = |name: &str| {
            let unknown = || Fault::unknown("input", name, connector.inputs().iter().map(|input| input.name.as_str()));
            connector.inputs().iter().find(|input| input.name == name).ok_or_else(unknown)
        };
        let (mut inputs, mut secrets) =
            (BTreeMap::new(), AccountSecrets { seed: random_text(32)?, ..AccountSecrets::default() });
        for (name, secret) in &request.secrets {
            let text = secret.expose_secret().trim();
            if named(name)?.kind.is_some() {
                return Err(
                    Fault::usage(format!("`{name}` is no secret, and would be shown")).remedy("Give it with `--set`.")
                );
            } else if text.is_empty() || text.len() > MAX_SECRET_BYTES {
                return Err(Fault::usage(format!("`{name}` is empty, or longer than the limit of 16 kB")));
            }
            secrets.inputs.insert(name.clone(), text.to_owned());
        }
        for (name, text) in &request.inputs {
            let is_secret = || {
                Fault::usage(format!("`{name}` is a secret"))
                    .remedy(format!("Put it into a variable, and give `--secret {name}=VARIABLE`."))
            };
            let kind = named(name)?.kind.as_ref().ok_or_else(is_secret)?;
            let fitted = kind.fit(check_plain(name, text.trim())?.into(), &ParseOptions::default());
            let fitted =
                fitted.map_err(|error| Fault::usage(format!("`{name}` is no {}: {}", kind.name(), error.cause)))?;
            inputs.insert(name.clone(), fitted.to_text().into_owned());
        }
        let mut confinement = if request.is_through_api { self.api_confinement } else { Confinement::None };
        for input in connector
            .inputs()
            .iter()
            .filter(|it| !request.inputs.contains_key(&it.name) && !request.secrets.contains_key(&it.name))
        {
            confinement = confinement.max(last.map(|last| last.confinement).unwrap_or_default());
            match last.and_then(|last| last.inputs.get(&input.name)).filter(|_| input.kind.is_some()) {
                Some(text) => drop(inputs.insert(input.name.clone(), text.clone())),
                None if input.default.is_some() || input.kind.is_none() => {}
                None => return Err(Fault::usage(format!("`{}` needs the input `{}`", connector.key, input.name))),
            }
        }
        let could_divert_secrets = connector.connections.iter().any(|it| it.could_divert_secrets)
            || connector.external.iter().any(|it| it.could_divert_secrets());
        if request.is_through_api && could_divert_secrets {
            let message = format!(
                "`{}` would send the host's own secrets or settings to an address that is an input",
                connector.key
            );
            return Err(Fault::usage(message).remedy("Connect it with `inlet connect`, or make those inputs too."));
        }
        let entry = EnteredInputs {
            inputs,
            secrets: connector.inputs().iter().filter(|it| it.kind.is_none()).map(|it| it.name.clone()).collect(),
            slot: Connection::vault_folder(package, &connector.key, request.key.as_deref())
                + &format!("{:016x}", fastrand::u64(..)),
            has_login: connector.auth.login_by_link().is_some(),
            confinement: if connector.has_input_in_authority() { confinement } else { Confinement::None },
            connected_at: self.now(),
            changed_at: Instant::default(),
        };
        Ok((entry, secrets))
    }

    /// Adds the secrets of last time that weren't given again, if they go to the same origins. `connector` is bound.
    async fn complete_secrets(
        &self,
        connector: &Connector,
        before: &StoredAccount,
        secrets: &mut AccountSecrets,
    ) -> Result<()> {
        let lacking =
            connector.inputs().iter().filter(|it| it.kind.is_none() && !secrets.inputs.contains_key(&it.name));
        let lacking: Vec<_> = lacking.map(|input| &input.name).collect();
        let mut old = AccountSecrets::default();
        if let Some(last) = before.last_entry().filter(|_| !lacking.is_empty()) {
            old = self.vault().get(&last.slot).await?.map(|(_, old)| old).unwrap_or_default();
        }
        for name in &lacking {
            let needed = || Fault::usage(format!("`{}` needs the secret input `{name}`", connector.key));
            secrets.inputs.insert((*name).clone(), old.inputs.remove(*name).ok_or_else(needed)?);
        }
        secrets.origins = origins_of(&with_account(&self.ports, connector, secrets).await?, connector).await?;
        match lacking.first().filter(|_| !secrets.origins.is_subset(&old.origins)) {
            Some(name) => {
                Err(Fault::usage(format!("`{name}` was entered for another address")).remedy("Give it again."))
            }
            None => Ok(()),
        }
    }

    /// Reads the first page of one of the connector's streams. Returns false if it has none that answers at once.
    pub async fn try_reading(&self, plan: &Plan, connector: &str) -> Result<bool> {
        let mappings = plan.mappings.iter().filter(|mapping| mapping.connector.key == connector);
        let mut roots =
            mappings.map(|mapping| (mapping, std::iter::successors(Some(&mapping.stream), |it| it.parents()).last()));
        let first = roots.find_map(|(mapping, root)| {
            Some((mapping, root.filter(|it| it.query().is_some_and(|it| it.job.is_none()))?))
        });
        let Some((mapping, stream)) = first else { return self.try_address(plan, connector).await.map(|()| false) };
        let read = StreamRead { stream: stream.clone(), ..self.sample_read(plan, mapping, None) };
        let page = async { StreamReader::open(&self.ports, read).await?.next_page().await }.await;
        // A fault of the source's is no wrong usage, and nobody tries this again by itself.
        page.map(|_| true)
            .map_err(|fault| fault.into_permanent().within(format_args!("the test of stream `{}` failed", stream.key)))
    }

    /// Without a stream, a source can still refuse its address.
    async fn try_address(&self, plan: &Plan, connector: &str) -> Result<()> {
        let connector = plan.connector_named(connector)?;
        if connector.kind == ConnectorKind::Sql {
            self.connect_for_sample(plan, connector).await.map(drop)
        } else {
            Ok(())
        }
    }

    /// Erases an account's credentials and stops its runs. Its records, links and history stay.
    pub async fn disconnect(&self, package: &str, connector: &str, key: Option<&str>) -> Result<Disconnected> {
        let (_, plan) = self.newest_plan(package).await?;
        let Some(connection) = self.connection(package, key).await?.filter(|it| it.accounts.contains_key(connector))
        else {
            check_key(&plan, plan.connector_named(connector)?, key)?;
            let name = key.map(|key| format!(" `{key}`")).unwrap_or_default();
            return Err(Fault::usage(format!("`{connector}` has no connection{name}"))
                .remedy("`inlet connections` lists them."));
        };
        let (key, mut stopped, mut notices) = (connection.key.as_deref(), Vec::new(), Vec::new());
        let plan = if key.is_some() { super::bound(&plan, &connection) } else { plan };
        // The package may no longer have the connector.
        if let Ok(found) = plan.connector_named(connector)
            && connection.is_connected_to(connector)
            && found.auth.login_by_link().is_some_and(|settings| settings.revoke_url.is_some())
            && let Err(fault) =
                async { self.ports.logins.revoke(&ports_for(&self.ports, found).await?, found).await }.await
        {
            notices.push(format!("The issuer hasn't revoked the grant: {}", fault.without_remedy()));
        }
        let change = |account: &mut StoredAccount| {
            (account.is_disconnected, account.login) = (true, None);
            true
        };
        self.change_account(package, (connector, key), change).await?;
        self.vault().erase(&Connection::vault_folder(package, connector, key)).await?;
        let requests = self.store(&plan.partition()).requests_in_line().await?;
        for request in requests.into_iter().rev().filter(|request| request.options.undoes.is_none()) {
            if plan.importer(&request.importer).is_some_and(|importer| importer.connector.key == connector) {
                match self.stop(package, &request.id).await {
                    // It has just ended.
                    Err(fault) if fault.kind() == FaultKind::Usage => {}
                    outcome => outcome.map(|()| stopped.push(request.id))?,
                }
            }
        }
        Ok(Disconnected { connector: connector.to_owned(), key: connection.key, stopped, notices })
    }

    /// Each account that had any then needs reconnecting.
    pub(crate) async fn note_credentials_lost(&self, package: &str) -> Result<()> {
        let forget = |account: &mut StoredAccount| {
            account.login = None;
            account.entry.iter_mut().for_each(|entry| (entry.secrets, entry.has_login) = Default::default());
            true
        };
        for stored in self.store(package).connections().all("").await? {
            for connector in stored.value.accounts.keys() {
                self.change_account(package, (connector, stored.value.key.as_deref()), forget).await?;
            }
        }
        Ok(())
    }

    /// Stores what `change` makes of the account if it returns true, and erases the slots that are no longer used.
    pub(super) async fn change_account(
        &self,
        package: &str,
        (connector, key): (&str, Option<&str>),
        mut change: impl FnMut(&mut StoredAccount) -> bool,
    ) -> Result<bool> {
        let slots = |account: &StoredAccount| {
            Vec::from_iter(
                account.entry.iter().chain(account.login.iter().map(|it| &it.entry)).map(|it| it.slot.clone()),
            )
        };
        let (mut unused, mut clash) = (Vec::new(), Ok(()));
        let replace = |stored: Option<Connection>| {
            let mut connection =
                stored.unwrap_or_else(|| Connection { key: key.map(str::to_owned), ..Connection::default() });
            clash = check_is_same_key(&connection, key);
            let account = connection.accounts.entry(connector.to_owned()).or_default();
            unused = slots(account);
            let is_changed = clash.is_ok() && change(account);
            unused.retain(|slot| !slots(account).contains(slot));
            connection.summary.stamp.clear();
            is_changed.then_some(connection)
        };
        if self.store(package).connections().replace(&Connection::name(key), replace).await?.is_none() {
            return clash.map(|()| false);
        }
        for slot in unused {
            self.vault().erase(&slot).await?;
        }
        self.renew_summary(&partition(package, key)).await.map(|()| true)
    }
}

impl StoredAccount {
    /// What was entered last, even if its owner has yet to log in.
    fn last_entry(&self) -> Option<&EnteredInputs> {
        self.login.as_ref().map(|login| &login.entry).or(self.entry.as_ref())
    }

    pub(super) fn take_up(&mut self, entry: EnteredInputs, now: Instant) {
        let changed_at = self.entry.as_ref().map(|old| if old.inputs == entry.inputs { old.changed_at } else { now });
        *self = Self {
            entry: Some(EnteredInputs { connected_at: now, changed_at: changed_at.unwrap_or_default(), ..entry }),
            ..Self::default()
        };
    }
}

/// `plan`, which is unbound, as if the entry had been saved.
pub(super) fn with_entry(plan: &Plan, connector: &Connector, key: Option<&str>, entry: &EnteredInputs) -> Arc<Plan> {
    Arc::new(plan.bound_to(key, |other| (other.key == connector.key).then(|| entry.account(&plan.key, other, key))))
}

fn check_key(plan: &Plan, connector: &Connector, key: Option<&str>) -> Result<()> {
    let name = &connector.key;
    match (&connector.connections, key) {
        (None, _) => Err(Fault::usage(format!(
            "`{name}` has neither `connections` nor `authorizeUrl`, so there is nothing to connect"
        ))),
        (Some(connections), None) if connections.have_keys => {
            Err(Fault::usage(format!("a connection of `{name}` needs a key"))
                .remedy("Give the one by which your application knows the account."))
        }
        (Some(connections), Some(_)) if !connections.have_keys => {
            Err(Fault::usage(format!("`{name}` has a single account, which takes no key"))
                .remedy("Leave the key out, or give the connector `connections`."))
        }
        (_, Some(key)) if !inlet_package::is_key(key) => {
            Err(Fault::usage("this can't be a connection's key")
                .remedy("Use up to 64 ASCII letters, digits, `-` and `_`."))
        }
        (_, key) => key.map_or(Ok(()), |key| plan.check_connection_key(name, key)),
    }
}

fn check_is_same_key(stored: &Connection, key: Option<&str>) -> Result<()> {
    match stored.key.as_deref().zip(key).filter(|(taken, key)| taken != key) {
        Some((taken, key)) => {
            Err(Fault::usage(format!("`{key}` differs from the connection `{taken}` only in letter case"))
                .remedy("Use that key, or another one."))
        }
        None => Ok(()),
    }
}

fn check_plain<'a>(name: &str, text: &'a str) -> Result<&'a str> {
    let user = text.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    let why = match text {
        "" => "is empty",
        _ if text.len() > MAX_INPUT_BYTES => "is longer than the limit of 2 kB",
        _ if text.contains(char::is_control) => "holds a line break or a control character",
        _ if user.is_some_and(|(user, _)| user.contains(':')) => "holds a password, so its type has to be `secret`",
        _ => return Ok(text),
    };
    Err(Fault::usage(format!("`{name}` {why}")))
}
