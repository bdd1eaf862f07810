//! Inputs, and the mistakes that could mix two accounts.

use super::*;

const PACKAGE: &str = "key: saas
entities:
  - { key: contact, fields: { tenant: text, number: text, name: text, boss: { type: ref, entity: contact } } }
  - { key: note, fields: { number: text, about: { type: ref, entity: contact } } }
connectors:
  - key: crm
    connections: { inputs: { account: text, token: secret } }
    baseUrl: 'https://{connection.account}.example.com'
    auth: { type: bearer, token: { connection: token } }
    actions: [{ key: contact }]
    imports:
      mappings:
        - key: contact
          match: [{ field: tenant, expr: connection.key }, { field: number }]
          fields: [{ target: name, expr: connection.account }, { target: boss, lookup: { entity: contact, by: name } }]
  - key: own
    baseUrl: https://own.example.com
    actions: [{ key: note }]
    imports: { mappings: [{ key: note, match: [{ field: number }], fields: [] }] }
";

#[track_caller]
fn assert_mistakes(cases: &[(&str, &str, &str)]) {
    plan(PACKAGE);
    for (old, new, phrase) in cases {
        let found = mistakes(&edited(PACKAGE, old, new));
        assert!(found.0.iter().any(|mistake| mistake.message.contains(phrase)), "{new}: {found}");
    }
}

#[test]
fn a_mapping_that_could_mix_two_accounts_is_a_mistake() {
    let second = "          fields: [{ target: name, expr: connection.account }";
    assert_mistakes(&[
        ("{ field: tenant, expr: connection.key }, ", "", "must hold `connection.key`"),
        ("expr: connection.key", "expr: connection.account", "must hold `connection.key`"),
        ("expr: connection.key", "expr: 'lower(connection.key)'", "must hold `connection.key`"),
        (
            "fields: [{ target: name",
            "fields: [{ target: tenant, map: [{ from: a, to: b }] }, { target: name",
            "the same for two",
        ),
        ("by: name }", "by: [tenant, name] }, expr: [company, boss]", "any connection's record"),
        ("{ key: note, match", "{ key: note, entity: contact, match", "could write any connection's"),
        ("fields: [] }", "fields: [{ target: about, ref: contact }] }", "which connection's record"),
        (
            "fields: [] }",
            "fields: [{ target: about, lookup: { entity: contact, by: name } }] }",
            "any connection's record",
        ),
        (
            second,
            "        - key: more
          stream: contact
          entity: contact
          match: [{ field: name, expr: connection.key }, { field: number }]
          fields: [{ target: tenant }",
            "apart by `tenant`",
        ),
    ]);
}

#[test]
fn an_input_is_declared_and_a_secret_one_reaches_only_requests() {
    assert_mistakes(&[
        ("{ connection: token }", "{ connection: tokn }", "tokn"),
        ("{connection.account}", "{connection.acount}", "acount"),
        ("expr: connection.account", "expr: connection.token", "can't read the secret input"),
        ("expr: connection.account", "expr: connection", "needs one name"),
        ("https://own.example.com", "https://{connection.account}.example.com", "no connection here"),
        ("account: text", "account: text, key: text", "the connection's own key"),
        ("account: text", "account: { type: integer, default: many }", "doesn't fit"),
        ("token: secret", "token: { type: secret, default: x }", "default"),
        ("connections:", "connection:", "has no key"),
    ]);
}

#[test]
fn the_api_adds_a_connector_that_gets_nothing_of_the_hosts() {
    let added = |keys: &str| {
        let text = format!("{PACKAGE}  - {{ key: new, connection: {{ inputs: {{ token: secret }} }}, {keys} }}\n");
        sources(PACKAGE)
            .check_edit((&text, &[].into()), &sources(PACKAGE), &[])
            .map(|edit| edit.addressed)
            .map_err(|it| it.to_string())
    };
    let url = "baseUrl: 'https://new.example.com'";
    for keys in [
        &format!("{url}, auth: {{ type: bearer, token: {{ connection: token }} }}"),
        "api: sql, baseUrl: { connection: token }",
    ] {
        assert_eq!(Vec::from_iter(added(keys).unwrap()), ["new"]);
    }
    for (keys, phrase) in [
        (format!("{url}, auth: {{ type: bearer, token: {{ secret: OTHER }} }}"), "secret"),
        (format!("{url}, headers: {{ a: 'x {{env.HOME}}' }}"), "setting"),
        (format!("{url}, auth: {{ type: bearer, token: typed-credential }}"), "can't stand in the package"),
        ("baseUrl: { env: HOME }".into(), "setting"),
        ("api: files, baseUrl: /srv".into(), "can't be named through the API"),
        ("api: sql, baseUrl: 'sqlite:.inlet/state.db'".into(), "can't be named through the API"),
    ] {
        let refused = added(&keys).unwrap_err();
        assert!(refused.contains(phrase), "{keys}: {refused}");
    }
}
