//! Settings and addresses: text that is written out, or names a secret, an environment variable or an input.

use inlet_plan::{DatabaseKind, Placeholder, Setting, placeholders};
use serde_json::{Value as Json, json};
use url::Url;

use super::connections::check_input;
use super::grammar::{Written, extended, keys};
use super::report::{Report, TextSpan};
use super::scalars::{read_text, scalar_schema};
use super::tree::Node;

pub const LOOKUPS: &str = "`{ secret: NAME }` or `{ env: NAME }`";

keys! {
    pub struct WrittenSetting is "a secret or a setting" {
        /// The name of a secret, whose value is read at use and never stored or shown.
        Optional "secret" => secret: LookupName,
        /// The name of an environment variable that holds a plain setting.
        Optional "env" => env: LookupName,
        /// The name of an input that the connector's connection fills in.
        Optional "connection" => input: LookupName,
    }
}

pub struct LookupName(pub String);

pub fn is_lookup_name(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte))
}

impl Written for LookupName {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let name = read_text(node, "a name", report)?;
        if !is_lookup_name(name) {
            // It may be the secret itself, so the message doesn't repeat it.
            let help = "Give the name, such as `ERP_TOKEN`, in ASCII letters, digits and `_-./`.";
            report.add(node.at, "this is not the name of a secret or a setting", help);
            return None;
        }
        Some(Self(name.into()))
    }

    fn schema() -> Json {
        json!({ "type": "string", "pattern": "^[A-Za-z0-9_./-]+$" })
    }
}

impl Written for Setting {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        if let Some(text) = node.text() {
            check_inputs_in(text, node.at, report);
            let is_variable =
                |found: &Placeholder| text[..found.bytes.start].ends_with('$') && Self::named(found.name).is_none();
            let Some(variable) = placeholders(text).find(is_variable) else { return Some(Self::of_text(text)) };
            let name = variable.name;
            let help = format!("Write `{{secret.{name}}}` or `{{env.{name}}}` instead.");
            report.add(node.at, format!("`${{{name}}}` is not looked up"), help);
            return None;
        }
        if node.entries().is_none() {
            return node.refuse(&format!("text, {LOOKUPS}"), "", report);
        }
        let WrittenSetting { secret, env, input, origin } = WrittenSetting::read(node, report)?;
        secret.excludes(&env, report);
        secret.or(&env).excludes(&input, report);
        if let Some(LookupName(name)) = input.get() {
            check_input(name, input.at, report);
            return Some(Self::Input(name.clone()));
        }
        if !secret.is_given() && !env.is_given() && !input.is_given() && !origin.is_doubtful {
            report.add(node.at, "nothing is named to look up", format!("Write {LOOKUPS}."));
        }
        let secret = secret.get().map(|name| Self::Secret(name.0.clone()));
        secret.or_else(|| env.get().map(|name| Self::Env(name.0.clone())))
    }

    fn schema() -> Json {
        json!({ "anyOf": [scalar_schema(), extended(WrittenSetting::schema(), json!({ "minProperties": 1 }))] })
    }
}

pub fn check_inputs_in(text: &str, scalar: TextSpan, report: &mut Report) {
    for (place, setting) in Setting::within(text) {
        if let Setting::Input(name) = setting {
            check_input(&name, report.narrow(scalar, text, place), report);
        }
    }
}

pub struct WebAddress(pub Setting);

impl Written for WebAddress {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        Self::check(Setting::read(node, report)?, node.at, report)
    }

    fn schema() -> Json {
        Setting::schema()
    }
}

impl WebAddress {
    pub fn check(setting: Setting, at: TextSpan, report: &mut Report) -> Option<Self> {
        let text = match &setting {
            Setting::Mixed(text) if text.starts_with("{connection.") => {
                let help = "Begin with `https://`, or let the input be the whole address: `{ connection: NAME }`.";
                report.add(at, "within an address, an input is one label or path segment", help);
                return None;
            }
            Setting::Literal(text) => text,
            Setting::Mixed(text) if placeholders(text).any(|found| Setting::named(found.name).is_none()) => text,
            _ => return Some(Self(setting)),
        };
        let whole = "Write it whole, as in `https://erp.example.com/api`.";
        let (message, help) = match Url::parse(text) {
            _ if placeholders(text).next().is_some() => {
                ("a URL takes no such placeholder".into(), "Write the value out, or put `{env.NAME}` in its place.")
            }
            Ok(url) if url.fragment().is_some() => ("the URL has a `#`".into(), "Remove it and what follows it."),
            Ok(url) if matches!(url.scheme(), "http" | "https") => return Some(Self(setting)),
            Ok(url) if url.scheme() == "s3" || DatabaseKind::of_url(text).is_some() => (
                "this is no address of an API".into(),
                "A connector for a bucket needs `api: files`, and one for a database `api: sql`.",
            ),
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                ("the URL doesn't begin with `https://` or `http://`".into(), whole)
            }
            Err(error) => (format!("this is not a URL: {error}"), whole),
        };
        report.add(at, message, help);
        None
    }
}
