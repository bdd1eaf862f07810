//! A package whose connector has connections, for the scenarios about them. The account `north` has the token
//! `marked-token-north`, and its lists are below `/north`.

use inlet_engine::{Connect, Connected, ConnectionQuery, ConnectionStatus, RunOptions, RunSummary, Trigger};
use inlet_tests::source::Answer;
use inlet_tests::world::World;
use inlet_value::Result;
use serde_json::{Value, json};

pub const PACKAGE: &str = "key: saas
entities:
  - { key: contact, fields: { label: text, tenant: text, number: integer, email: text, city: text } }
  - { key: deal, fields: { label: text, tenant: text, number: integer, contact: { type: ref, entity: contact }, stage: { type: ref, entity: stage } } }
  - { key: stage, fields: { label: text, tenant: text, code: text } }
connectors:
  - key: crm
    connections: { inputs: { account: text, token: secret, size: { type: integer, default: 50 } } }
    baseUrl: 'SOURCE/{connection.account}'
    auth: { type: bearer, token: { connection: token } }
    retries: 0
    actions: [{ key: contact, path: /contacts, params: { size: { connection: size } } }, { key: deal, path: /deals }]
    imports:
      importers: [{ key: crm }]
      mappings:
        - key: contact
          match: [{ field: tenant, expr: connection.key }, { field: number, expr: id }]
          candidates: [{ field: email }]
          missing: delete
          fields: [{ target: label, expr: \"concat(connection.key, ' ', id)\" }, { target: email }, { target: city }]
        - key: deal
          match: [{ field: tenant, expr: connection.key }, { field: number, expr: id }]
          fields:
            - { target: label, expr: \"concat(connection.key, ' ', id)\" }
            - { target: contact, ref: contact }
            - { target: stage, lookup: { entity: stage, by: code } }
";

pub fn package_with(old: &str, new: &str) -> String {
    assert!(PACKAGE.contains(old), "{old}");
    PACKAGE.replace(old, new)
}

pub fn contacts(ids: impl IntoIterator<Item = u32>, city: &str) -> Value {
    ids.into_iter().map(|id| json!({ "id": id, "email": format!("{id}@example.com"), "city": city })).collect()
}

/// Only to the account's own token.
pub fn serve(world: &World, account: &str, list: &str, rows: Value) {
    let expected = format!("Bearer marked-token-{account}");
    world.source.route(&format!("/{account}/{list}"), move |request| match request.header("authorization") {
        Some(given) if given == expected => Answer::json(&rows),
        _ => Answer::status(401),
    });
}

pub fn entered(key: &str) -> Connect {
    Connect {
        connector: "crm".into(),
        key: Some(key.into()),
        inputs: [("account".into(), key.into())].into(),
        secrets: [("token".into(), format!("marked-token-{key}").into())].into(),
        ..Connect::default()
    }
}

pub async fn enter(world: &World, request: Connect) -> Result<Connected> {
    world.engine.connect(world.key(), request).await
}

/// Each account has the contacts 1 to 3 in Rome, and no deal.
pub async fn open(world: &mut World, package: &str, keys: &[&str]) {
    world.push(package).await;
    for key in keys {
        serve(world, key, "contacts", contacts(1..=3, "Rome"));
        serve(world, key, "deals", json!([]));
        assert!(enter(world, entered(key)).await.unwrap().tested);
    }
}

pub async fn run(world: &World, key: &str) -> RunSummary {
    let partition = inlet_plan::partition(world.key(), Some(key));
    world.finish(&world.engine.request(&partition, "crm", RunOptions::default(), Trigger::Manual).await.unwrap()).await
}

pub async fn listed(world: &World) -> Vec<ConnectionStatus> {
    let query = ConnectionQuery { with_disconnected: true, ..ConnectionQuery::default() };
    world.engine.connections(world.key(), &query, None, usize::MAX).await.unwrap().0
}

/// Each as `key state health records open`.
pub async fn overview(world: &World) -> Vec<String> {
    let line = |it: ConnectionStatus| {
        format!("{} {:?} {:?} {} {}", it.key.unwrap_or_default(), it.state, it.health, it.records, it.open_items)
    };
    listed(world).await.into_iter().map(line).collect()
}
