//! A connector's `connections` or `connection`, and the places that name their inputs.

use inlet_expr::Expr;
use inlet_plan::{Connections, Input, Setting};
use inlet_value::{FieldType, ParseOptions, Value};

use crate::config_field::{ConfigField, Named};
use crate::connector::WrittenConnector;
use crate::grammar::{Choice, Written, keys};
use crate::report::{Report, TextSpan};
use crate::tree::Node;

const MAX_INPUTS: usize = 50;

keys! {
    pub struct WrittenConnections is "a connector's connections" {
        /// What each connection fills in, by name.
        Optional "inputs" => inputs: Named<WrittenInput>,
    }
}

keys! {
    pub struct WrittenInput is "an input" {
        /// `text`, `secret`, `integer`, `decimal`, `boolean` or `date`. A secret is encrypted, and never shown.
        Required "type" => kind: InputType,
        /// The value for a connection that gives none.
        Optional "default" for ["text", "integer", "decimal", "boolean", "date"] => default: String,
    }
}

#[derive(Clone, Copy)]
pub enum InputType {
    Text,
    Secret,
    Integer,
    Decimal,
    Boolean,
    Date,
}

impl Choice for InputType {
    const WHAT: &str = "input type";
    const WORDS: &[(&str, Self)] = &[
        ("text", Self::Text),
        ("secret", Self::Secret),
        ("integer", Self::Integer),
        ("decimal", Self::Decimal),
        ("boolean", Self::Boolean),
        ("date", Self::Date),
    ];
}

impl WrittenConnections {
    fn inputs(&self, report: &mut Report) -> Vec<Input> {
        let listed = self.inputs.entries();
        if let Some(excess) = listed.get(MAX_INPUTS) {
            report.add(excess.name_at, format!("there are more than the limit of {MAX_INPUTS} inputs"), "Use fewer.");
        }
        listed.iter().take(MAX_INPUTS).filter_map(|written| input(written, report)).collect()
    }
}

fn input(written: &ConfigField<WrittenInput>, report: &mut Report) -> Option<Input> {
    let name = written.name.clone();
    if name == "key" {
        report.add(written.name_at, "`connection.key` is the connection's own key", "Give the input another name.");
    } else if !name.starts_with(|it: char| it.is_ascii_alphabetic())
        || !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    {
        let help = "Use ASCII letters, digits and `_`, and begin with a letter.";
        report.add(written.name_at, format!("`{name}` can't be the name of an input"), help);
    }
    let WrittenInput { kind, default, .. } = written.get()?;
    let kind = match kind.get()? {
        InputType::Secret => None,
        InputType::Text => Some(FieldType::Text),
        InputType::Integer => Some(FieldType::Integer),
        InputType::Decimal => Some(FieldType::Decimal),
        InputType::Boolean => Some(FieldType::Boolean),
        InputType::Date => Some(FieldType::Date),
    };
    let fitted =
        kind.as_ref().zip(default.get()).map(|(kind, text)| kind.fit(text.as_str().into(), &ParseOptions::default()));
    if let Some(Err(error)) = &fitted {
        report.add(default.at, format!("`default` doesn't fit `{name}`: {}", error.cause), "Change it, or the type.");
    }
    Some(Input { name, kind, default: fitted.and_then(Result::ok) })
}

/// The names that a connector's texts and expressions may use.
pub struct DeclaredInputs {
    has_key: bool,
    inputs: Vec<Input>,
    /// If false, an unknown name may belong to an input that couldn't be read.
    is_whole: bool,
}

/// A connector, read with its inputs in view.
pub struct FilledConnector {
    pub written: WrittenConnector,
    pub connections: Option<Connections>,
}

impl Written for FilledConnector {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        // A key without a value asks for connections too. Ignoring it would give all accounts one state.
        let have_keys = node.get("connections").is_some();
        let (block, before) = (node.get("connections").or_else(|| node.get("connection")), report.count());
        let written = block.filter(|block| !block.is_null()).and_then(|block| WrittenConnections::read(block, report));
        let inputs = written.map(|written| written.inputs(report)).unwrap_or_default();
        let is_whole = report.count() == before;
        report.inputs = block.map(|_| DeclaredInputs { has_key: have_keys, inputs: inputs.clone(), is_whole });
        let written = WrittenConnector::read(node, report);
        report.inputs = None;
        let written = written?;
        written.connections.excludes(&written.connection, report);
        let logs_in = written.auth.get().is_some_and(|auth| auth.authorize_url.is_given());
        let connections = (block.is_some() || logs_in).then(|| Connections {
            have_keys,
            inputs,
            could_divert_secrets: could_divert_secrets(node),
        });
        Some(Self { written, connections })
    }

    fn schema() -> serde_json::Value {
        WrittenConnector::schema()
    }
}

fn could_divert_secrets(connector: &Node) -> bool {
    let is_input = |path: &[&str]| {
        let node = path.iter().try_fold(connector, |node, key| node.get(key));
        node.and_then(Node::lookup).is_some_and(|entry| &*entry.key == "connection")
    };
    let names_issuer =
        [&["auth", "tokenUrl"][..], &["auth", "revokeUrl"], &["auth", "login", "path"]].into_iter().any(is_input);
    let mut could = false;
    connector.walk(&mut |place, node| {
        let is_hosts = |name: &str| ["secret", "env"].contains(&name);
        let within = Setting::within(node.text().unwrap_or_default());
        let looks_up = node.lookup().is_some_and(|entry| is_hosts(&entry.key))
            || within.iter().any(|(_, setting)| !matches!(setting, Setting::Input(_)));
        could |= looks_up
            && match place.iter().map(|(_, key)| *key).collect::<Vec<_>>()[..] {
                ["imports" | "ca" | "connection" | "connections", ..]
                | ["auth", "authorizeUrl" | "tokenUrl" | "revokeUrl", ..]
                | ["baseUrl"] => false,
                // The service only gets what the owner's own login has granted.
                ["auth", "clientId" | "clientSecret", ..]
                    if connector.get("auth").is_some_and(|it| it.get("authorizeUrl").is_some()) =>
                {
                    names_issuer
                }
                _ => names_issuer || is_input(&["baseUrl"]),
            };
    });
    could
}

/// Checks that `{ connection: NAME }` or `{connection.NAME}` names something here. Returns whether it is a secret.
pub fn check_input(name: &str, at: TextSpan, report: &mut Report) -> bool {
    let Some(declared) = report.inputs.take() else {
        let help = "Declare it under the connector's `connections.inputs`. Nothing outside a connector can use it.";
        report.add(at, format!("there is no connection here to give `{name}`"), help);
        return false;
    };
    let input = declared.inputs.iter().find(|input| input.name == name);
    if name == "key" && !declared.has_key {
        report.add(at, "a single `connection` has no key", "For one account per key, write `connections`.");
    } else if name != "key" && input.is_none() && declared.is_whole {
        let names = declared.inputs.iter().map(|input| input.name.as_str());
        report.unknown(at, "input", name, names.chain(declared.has_key.then_some("key")));
    }
    let is_secret = input.is_some_and(|input| input.kind.is_none());
    report.inputs = Some(declared);
    is_secret
}

/// Within a connector that has a connection, `connection` is no property of the row.
pub fn mark_inputs(expr: &mut Expr, at: TextSpan, report: &mut Report) {
    if report.inputs.is_none() {
        return;
    }
    let is_well_formed = expr.bind(&mut |name| {
        if check_input(name, at, report) {
            let help = "It would end up in records and open items. Only a request can hold it.";
            report.add(at, format!("an expression can't read the secret input `{name}`"), help);
        }
        Value::Null
    });
    if !is_well_formed {
        let help = "Write `connection.key` or `connection.NAME`. The row's own property is `_source.connection`.";
        report.add(at, "`connection` needs one name behind it", help);
    }
}
