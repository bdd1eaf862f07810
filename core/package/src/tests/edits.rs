//! Edits that come through the API.

use crate::{Concealed, PackageFiles};

const PACKAGE: &str = r#"key: shop
x-shared: &shared first-credential # for two headers
entities:
  - { key: customer, fields: { number: text, name: text } }
connectors:
  - key: crm
    baseUrl: https://crm.example.com
    auth: { type: bearer, token: { secret: CRM_TOKEN } }
    headers:
      X-Api-Key: *shared
      X-Token: second,credential
      X-Region: { env: REGION }
      X-Secret: |-
        third-credential
    actions:
      - { key: customers, path: /customers, params: { apiKey: "fourth-credential" } }
    imports:
      mappings:
        - key: customers
          entity: customer
          match: [{ field: number, expr: id }]
          fields: [{ target: name, expr: name }]
  - key: erp
    baseUrl: https://me:fifth-credential@erp.example.com
  - key: shared
    catalog: true
"#;

fn package() -> PackageFiles {
    let shared = "baseUrl: https://shared.example.com\nauth: { type: basic, username: sixth-credential }\n";
    let catalog = [("connectors/shared.yaml".to_owned(), shared.to_owned())].into();
    PackageFiles { name: "inlet.yaml".into(), text: PACKAGE.into(), catalog }
}

fn edit(from: &str, to: &str) -> Result<PackageFiles, String> {
    let shown = Concealed::new(&package()).sources.text;
    assert!(shown.contains(from), "{shown}");
    let checked = package()
        .check_edit((&shown.replacen(from, to, 1), &[].into()), &package(), &[])
        .map(|edit| (edit.sources, edit.plan));
    checked.map(|(sources, _)| sources).map_err(|mistakes| mistakes.to_string())
}

#[test]
fn no_typed_credential_is_shown() {
    let shown = Concealed::new(&package()).sources;
    let all = format!("{}{}", shown.text, shown.catalog["connectors/shared.yaml"]);
    for word in ["first", "second", "third", "fourth", "fifth", "sixth"] {
        assert!(!all.contains(word), "{word} is in {all}");
    }
    assert!(all.contains("{ secret: CRM_TOKEN }") && all.contains("# for two headers"));
}

#[test]
fn a_credential_is_known_by_any_of_its_usual_names() {
    for name in ["secret_key", "X-Private-Key", "passwd", "passphrase"] {
        let sources = PackageFiles { text: PACKAGE.replace("apiKey", name), ..package() };
        assert!(!Concealed::new(&sources).sources.text.contains("fourth"), "{name}");
    }
}

#[test]
fn a_typed_private_key_is_hidden_and_put_back() {
    for written in [
        "auth: { type: jwt, algorithm: HS256, privateKey: seventh-credential, claims: { iss: me } }",
        "clientCertificate: |-\n      seventh-credential",
    ] {
        let text = PACKAGE.replace("auth: { type: bearer, token: { secret: CRM_TOKEN } }", written);
        let concealed = Concealed::new(&PackageFiles { text, ..package() });
        assert!(!concealed.sources.text.contains("seventh"), "{}", concealed.sources.text);
        assert!(concealed.reveal(&concealed.sources.text).contains("seventh-credential"));
    }
}

#[test]
fn a_credential_with_a_brace_or_in_a_text_body_is_hidden_and_put_back() {
    let action = r#"{ key: customers, path: /customers, params: { apiKey: "fourth-credential" } }"#;
    for written in [
        "params: { apiKey: 'four{th-credential' }",
        "path: '/customers?token=four{th-credential'",
        "body: { text: 'user=me&api_key=fourth-credential' }",
        "body:\n          text: |\n            <Login>\n              <s:Password>fourth-credential</s:Password>\n            </Login>",
    ] {
        let text = PACKAGE.replace(action, &format!("key: customers\n        method: POST\n        {written}"));
        let concealed = Concealed::new(&PackageFiles { text: text.clone(), ..package() });
        assert!(!concealed.sources.text.contains("four"), "{}", concealed.sources.text);
        let expected = text.replace("second,credential", "\"second,credential\"");
        assert_eq!(concealed.reveal(&concealed.sources.text), expected);
    }
}

#[test]
fn an_edit_gets_its_credentials_back() {
    let expected = PACKAGE.replace("expr: name", "expr: title").replace("second,credential", "\"second,credential\"");
    assert_eq!(edit("expr: name", "expr: title").unwrap(), PackageFiles { text: expected, ..package() });
}

#[test]
fn an_edit_may_add_plain_values_and_drop_lookups() {
    edit("X-Region: { env: REGION }", "X-Region: north").unwrap();
    edit("name: text", "name: text, secret: text").unwrap();
    edit("params: {", "params: { env: production,").unwrap();
}

#[test]
fn an_edit_reaches_nothing_that_the_file_does_not() {
    let refused = [
        ("{ env: REGION }", "{ env: HOME }", "the setting HOME"),
        ("{ env: REGION }", "{ env: HOME, secret: , x-note: a }", "the setting HOME"),
        ("{ env: REGION }", "{ env: CRM_TOKEN }", "the setting CRM_TOKEN"),
        ("{ env: REGION }", "{ secret: CRM_TOKEN }", "the secret CRM_TOKEN"),
        ("{ secret: CRM_TOKEN }", "{ secret: OTHER }", "`baseUrl` and `auth` of `crm`"),
        ("crm.example.com", "elsewhere.example.com", "`baseUrl` and `auth` of `crm`"),
        ("catalog: true", "catalog: true\n    baseUrl: https://elsewhere.example.com", "of `shared`"),
        ("- key: erp", "- key: erp\n    headers: { X-Region: { env: REGION } }", "the setting REGION"),
        ("- key: shared", "- key: unknown", "connectors/unknown.yaml doesn't exist"),
        ("key: shop", "key: shop\ntarget: { type: sqlite, path: ../other.db }", "`target` can't be changed"),
        ("key: shop", "key: other", "`key` can't be changed"),
        ("expr: name", "default: hidden-credential-2", "can't be moved"),
        ("expr: name", "*shared : []", "can't be moved"),
        ("expr: name", "policy: *shared", "can't be moved"),
    ];
    for (from, to, expected) in refused {
        let message = edit(from, to).expect_err(to);
        assert!(message.contains(expected) && !message.contains("first-credential"), "{to}: {message}");
    }
}
