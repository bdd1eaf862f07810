//! The story of connections: three accounts whose rows have the same keys and emails sync side by side into the same
//! tables. Each value that an account's source or its people make begins with the account's key, so any that crosses shows.

use std::collections::BTreeMap;

use fastrand::Rng;
use inlet_engine::{Connect, ConnectionQuery, Engine, ItemKind, RunOptions, Status, Take, Trigger};
use inlet_http::StatusCode;
use inlet_package::PackageFiles;
use inlet_plan::{Entity, partition};
use inlet_ports::{Constraints, IdSource, Outcome, Probe, Write};
use inlet_tests::memory::Memory;
use inlet_value::{Object, RecordId, Value};
use serde_json::json;
use url::Url;

use crate::conditions::Conditions;
use crate::domain::{Applied, Domain, field, require};
use crate::operator::own_error;
use crate::scheduler::Scheduler;
use crate::seeds;
use crate::setup::{PACKAGE, pick};
use crate::world::{StepName, World};

const ACCOUNTS: [&str; 3] = ["a", "b", "c"];
const ENTITIES: [&str; 2] = ["contact", "deal"];
const KEYS: u8 = 6;

const TEXT: &str = "
entities:
  - { key: contact, fields: { tenant: text, number: integer, email: text, name: text } }
  - { key: deal, fields: { tenant: text, number: integer, name: text, contact: { type: ref, entity: contact }, payer: { type: ref, entity: contact } } }
connectors:
  - key: crm
    connections: { inputs: { token: secret } }
    baseUrl: 'http://source.test/{connection.key}'
    auth: { type: apiKey, param: token, value: { connection: token } }
    sync: { everyMinutes: 30 }
    actions: [{ key: contact, path: /contact }, { key: deal, path: /deal }]
    imports:
      mappings:
        - key: contact
          match: [{ field: tenant, expr: connection.key }, { field: number, expr: id }]
          candidates: [{ field: email }]
          missing: delete
          deleteGuard: { records: 2 }
          fields: [{ target: email }, { target: name }]
        - key: deal
          match: [{ field: tenant, expr: connection.key }, { field: number, expr: id }]
          missing: delete
          fields: [{ target: name }, { target: contact, ref: contact }, { target: payer, expr: email, lookup: { entity: contact, by: email } }]
";

pub struct Tenants;

/// By account, entity and key, a row's name.
type Rows = BTreeMap<(&'static str, &'static str, u8), String>;

/// Whose each record is, also after it was deleted.
type Owners = BTreeMap<(String, RecordId), String>;

impl Domain for Tenants {
    type Setup = IdSource;
    type Source = Rows;
    type Model = Owners;

    fn draw(random: &mut Rng, memory: &Memory) -> (Conditions, IdSource, Rows) {
        let (mut conditions, ids) =
            Conditions::draw_with(random, |random| random.choice([IdSource::Given, IdSource::Assigned]).unwrap());
        conditions.budgets.time_slice /= random.choice([1, 100, 1000]).unwrap();
        *memory.target.last_id.lock().unwrap() = (ids == IdSource::Assigned).then_some(0);
        (conditions, ids, Rows::new())
    }

    fn probe(_: &IdSource, probe: Probe) -> Probe {
        probe
    }

    fn constraints(_: &IdSource, _: &Entity) -> Constraints {
        Constraints::default()
    }

    fn answer(world: &mut World<Self>, url: &Url) -> (StatusCode, String) {
        let (account, entity) = url.path()[1..].split_once('/').expect("an account's list");
        world.note_verdict(require(
            url.query() == Some(&format!("token=token-of-{account}")),
            "another account's token was sent",
        ));
        let rows = world.source.iter().filter(|((own, kind, _), _)| (*own, *kind) == (account, entity));
        let row = |((.., id), name): (&(_, _, u8), _)| json!({ "id": id, "name": name, "email": format!("{id}@example.com"), "contact": id });
        (StatusCode::OK, json!(Vec::from_iter(rows.map(row))).to_string())
    }

    fn write(world: &mut World<Self>, step: &StepName, entity: &Entity, writes: &[Write]) -> Vec<Outcome> {
        let account = step.run.as_ref().and_then(|run| run.connection()).expect("only a connection's run writes");
        let mut write = |write| {
            let (outcome, applied) = world.apply(entity, write);
            let verdict = applied.map_or(Ok(()), |applied| world.judge(account, &entity.key, &applied));
            world.note_verdict(verdict);
            outcome
        };
        writes.iter().map(&mut write).collect()
    }

    fn meddle(_: &mut World<Self>, _: &Entity, _: &RecordId) {}

    fn disturb(world: &mut World<Self>) {
        if world.chance(0.005) {
            world.change();
        }
    }

    fn note_journal(_: &mut Owners, _: &str, _: u64) {}

    fn note_answer(_: &mut Owners, _: u64) {}
}

impl World<Tenants> {
    fn judge(&mut self, account: &str, entity: &str, Applied { id, before, after }: &Applied) -> Result<(), String> {
        let owner = self.model.entry((entity.to_owned(), id.clone())).or_insert(account.to_owned());
        require(owner == account, "a run has written another account's record")?;
        for record in before.iter().chain(after) {
            require(field(record, "tenant").to_text() == account, "a record has another account's tenant")?;
            require(field(record, "name").to_text().starts_with(account), "a record has another account's value")?;
            for referent in ["contact", "payer"].map(|name| field(record, name)).into_iter().filter(|it| !it.is_null())
            {
                let owner = self.model.get(&("contact".to_owned(), referent.to_text().as_ref().into()));
                require(owner.is_some_and(|owner| owner == account), "a record refers to another account's")?;
            }
        }
        Ok(())
    }

    fn change(&mut self) {
        let (account, entity) = (self.random.choice(ACCOUNTS).unwrap(), self.random.choice(ENTITIES).unwrap());
        let (key, name, kind) =
            (self.random.u8(..KEYS), format!("{account} {}", self.random.u16(..)), self.random.u8(..12));
        self.note(|| format!("CHANGE {kind} to {account} {entity} {key}: {name}"));
        let is_meant = |record: &Object| {
            field(record, "tenant").to_text() == account && field(record, "number").to_text() == key.to_string()
        };
        match kind {
            0 => self.source.retain(|(own, kind, id), _| (*own, *kind) != (account, entity) || *id == key),
            1 => drop(self.source.remove(&(account, entity, key))),
            2 | 3 => self.with_records(entity, |table| {
                table
                    .values_mut()
                    .filter(|it| is_meant(it))
                    .for_each(|record| record.insert("name", name.as_str().into()));
            }),
            _ => drop(self.source.insert((account, entity, key), name)),
        }
    }

    /// A contact that the application has before any import, which only its own account's candidate may find.
    fn add_known_contact(&mut self, account: &str, key: u8) {
        let (id, email) = (RecordId(format!("known-{account}-{key}").into()), format!("{key}@example.com"));
        let record =
            [("tenant", account), ("name", account), ("email", &email)].map(|(name, text)| (name, Value::from(text)));
        self.with_records("contact", |table| table.insert(id.clone(), record.into_iter().collect()));
        self.model.insert(("contact".to_owned(), id), account.to_owned());
    }
}

type Host = Scheduler<Tenants>;

async fn tell(mut host: Host) {
    host.push(&PackageFiles {
        name: "inlet.yaml".into(),
        text: format!("key: {PACKAGE}{TEXT}"),
        catalog: BTreeMap::new(),
    })
    .await;
    for account in ACCOUNTS {
        connect(&mut host, account).await;
        let key = host.world.lock().random.u8(..KEYS);
        host.world.lock().add_known_contact(account, key);
    }
    for round in 0..3 {
        (0..if round == 0 { 50 } else { 12 }).for_each(|_| host.world.lock().change());
        let (_, plan) = host.observer.newest_plan(PACKAGE).await.unwrap();
        let run_all = |engine: Engine| async move {
            engine.request_all(&plan, &[&plan.importers[0]], &RunOptions::default(), Trigger::Manual).await.map(drop)
        };
        host.command("run", run_all).await;
        while host.chance(0.6) {
            let turns = host.world.lock().random.u32(..400);
            for _ in 0..turns {
                Tenants::disturb(&mut host.world.lock());
                host.turn().await;
            }
            interfere(&mut host).await;
        }
        settle(&mut host).await;
    }
    check_remains(&mut host).await;
}

async fn connect(host: &mut Host, account: &'static str) {
    let is_connected = async |host: &Host| {
        let status = host.observer.connection_status(PACKAGE, "crm", Some(account)).await.unwrap();
        status.is_some_and(|status| status.connected_at.is_some())
    };
    while !is_connected(host).await {
        let secrets = [("token".into(), format!("token-of-{account}").into())].into();
        let request = Connect { connector: "crm".into(), key: Some(account.into()), secrets, ..Connect::default() };
        host.command("connect", |engine| async move { engine.connect(PACKAGE, request).await.map(drop) }).await;
    }
}

/// A person undoes a run, decides an item, or takes an account away and brings it back.
async fn interfere(host: &mut Host) {
    let (_, plan) = host.observer.newest_plan(PACKAGE).await.unwrap();
    let kind = host.world.lock().random.u8(..5);
    let (runs, items) = (host.observer.runs(PACKAGE, None, None, 6).await.unwrap(), host.items().await);
    let (run, item) = {
        let mut world = host.world.lock();
        let random = &mut world.random;
        (pick(random, runs), pick(random, items.into_iter().filter(|item| item.kind != ItemKind::Rejected)))
    };
    match (kind, run, item) {
        (0 | 1, Some(run), _) => {
            host.command("undo", |engine| async move { engine.undo(PACKAGE, &run.run, false).await.map(drop) }).await
        }
        (2 | 3, _, Some(item)) => {
            let take = if kind == 2 { Take::Source } else { Take::Local };
            host.command("resolve", |engine| async move { engine.resolve(&plan, &[item.id], take).await.map(drop) })
                .await;
        }
        _ => {
            let account = host.world.lock().random.choice(ACCOUNTS).unwrap();
            host.command("disconnect", |engine| async move {
                engine.disconnect(PACKAGE, "crm", Some(account)).await.map(drop)
            })
            .await;
            connect(host, account).await;
        }
    }
}

/// Waits until no run is under way, which fails if the scheduler has lost sight of one.
async fn settle(host: &mut Host) {
    loop {
        host.drain().await;
        let mut is_busy = host
            .observer
            .connections(PACKAGE, &ConnectionQuery::default(), None, 9)
            .await
            .unwrap()
            .0
            .iter()
            .any(|it| it.running);
        for account in ACCOUNTS {
            let (_, plan) = host.observer.newest_plan(&partition(PACKAGE, Some(account))).await.unwrap();
            is_busy |= host.observer.status(&plan).await.unwrap()[0].active_run.is_some();
        }
        if !is_busy {
            break;
        }
        host.turn().await;
    }
    for item in host.items().await {
        let (account, world) = (item.connection.clone().expect("an item has its connection"), host.world.lock());
        let owner = item.entity.clone().zip(item.record.clone()).map(|record| &world.model[&record]);
        assert!(owner.is_none_or(|owner| *owner == account), "{item:?} is about another account's record");
        assert!(item.field.as_deref() != Some("name") || item.source.to_text().starts_with(&account), "{item:?}");
    }
}

/// Once all is decided for the source, each account's contacts are its source's.
async fn check_remains(host: &mut Host) {
    for account in ACCOUNTS {
        let (own, options) = (
            partition(PACKAGE, Some(account)),
            RunOptions { full: true, restore_deleted: true, ..RunOptions::default() },
        );
        loop {
            let run = host.observer.request(&own, "crm", options.clone(), Trigger::Manual).await.unwrap();
            settle(host).await;
            let summary = host.observer.run(PACKAGE, &run).await.unwrap();
            assert_eq!(own_error(&summary), None);
            let open = host
                .items()
                .await
                .into_iter()
                .filter(|it| it.connection.as_deref() == Some(account) && it.kind != ItemKind::Rejected);
            let ids = Vec::from_iter(open.map(|item| item.id));
            match (matches!(summary.status, Status::Succeeded | Status::Partial), ids.is_empty()) {
                (true, true) => break,
                (true, false) => {
                    let (_, plan) = host.observer.newest_plan(&own).await.unwrap();
                    // A scheduled run may have been cut short since.
                    host.observer
                        .resolve(&plan, &ids, Take::Source)
                        .await
                        .inspect_err(|fault| assert!(fault.to_string().contains("have changed"), "{fault}"))
                        .ok();
                }
                (false, _) => {}
            }
        }
        let world = host.world.lock();
        for ((.., key), _) in
            world.source.iter().filter(|((own, entity, _), _)| (*own, *entity) == (account, "contact"))
        {
            let is_its = |it: &&Object| {
                field(it, "tenant").to_text() == account && field(it, "number").to_text() == key.to_string()
            };
            assert_eq!(
                world.with_records("contact", |table| table.values().filter(is_its).count()),
                1,
                "contact {key} of {account}"
            );
        }
    }
}

#[test]
fn nothing_crosses_between_connections() {
    seeds::try_all(tell, 0..40);
}

#[test]
fn a_seed_replays_call_for_call() {
    seeds::assert_replays(tell);
}
