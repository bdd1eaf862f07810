//! The values that go into requests: parameters, headers and bodies.

use http::header;
use indexmap::IndexMap;
use inlet_plan::{Body, DELTA_SINCE, PARENT, PARENT_KEYS, Setting, Template, placeholders};
use inlet_value::{Value, closest};
use serde_json::{Value as Json, json};

use super::config_field::ConfigField;
use super::grammar::{Written, keys};
use super::names::Distinct;
use super::report::{Report, TextSpan};
use super::scalars::read_text;
use super::setting::{LOOKUPS, check_inputs_in};
use super::tree::{Content, MapEntry, Node};

/// Applies separately to a request's parameters, headers and body. Every stream holds a copy of them.
const MAX_PART_BYTES: usize = 64 << 10;

const MAX_PLACEHOLDERS: usize = 100;

#[derive(Clone)]
pub struct HeaderName(pub String);

impl HeaderName {
    fn check(name: &str, at: TextSpan, report: &mut Report) -> Option<Self> {
        if header::HeaderName::try_from(name).is_err() {
            let help = "Use ASCII letters, digits and `-`, with no space or colon.";
            report.add(at, format!("`{name}` can't be the name of a header"), help);
            return None;
        }
        Some(Self(name.into()))
    }
}

impl Written for HeaderName {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        Self::check(read_text(node, "the name of a header", report)?, node.at, report)
    }

    fn schema() -> Json {
        json!({ "type": "string" })
    }
}

/// A part of a request, and the placeholders in it.
pub struct RequestPart<T> {
    pub content: T,
    pub mentions: Vec<Mention>,
}

/// A placeholder's name, and where it first appears.
#[derive(Clone)]
pub struct Mention {
    pub name: String,
    pub at: TextSpan,
}

/// Adds the placeholders in a scalar's `text` to `mentions`. Whether they get values is checked with the streams.
pub fn mentions_in(text: &str, scalar: TextSpan, mentions: &mut Vec<Mention>, report: &mut Report) -> Option<()> {
    check_inputs_in(text, scalar, report);
    for found in placeholders(text) {
        if found.is_doubled && is_built_in(found.name) {
            let message = format!("`{{{}}}` has doubled braces", found.name);
            report.add(report.narrow(scalar, text, found.bytes), message, "Write it with one pair.");
            return None;
        }
        if found.is_doubled
            || Setting::named(found.name).is_some()
            || mentions.iter().any(|mention| mention.name == found.name)
        {
            continue;
        }
        if mentions.len() == MAX_PLACEHOLDERS {
            report.add(
                scalar,
                format!("this has more than the limit of {MAX_PLACEHOLDERS} placeholders"),
                "Use fewer.",
            );
            return None;
        }
        mentions.push(Mention { name: found.name.into(), at: report.narrow(scalar, text, found.bytes) });
    }
    Some(())
}

pub fn is_built_in(name: &str) -> bool {
    name == DELTA_SINCE || name == PARENT_KEYS || name.starts_with(PARENT)
}

/// A name without a value removes the connector's default.
type Pairs = Vec<(String, Option<Template>)>;

/// Query parameters or the fields of a form.
pub struct Params(pub RequestPart<Pairs>);

pub struct Headers(pub RequestPart<Pairs>);

/// A target's headers, which take no placeholders. As in any request, an `x-` name is a header and not an annotation.
pub struct FixedHeaders(pub Vec<(String, Setting)>);

impl Written for FixedHeaders {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let entries = node.read_entries(report)?;
        let headers = entries.iter().map(|entry| {
            let name = HeaderName::check(&entry.key, entry.key_at, report);
            let value = ConfigField::<Setting>::of_entry(entry, report).cloned();
            Some((name?.0, value?))
        });
        all(headers).map(Self)
    }

    fn schema() -> Json {
        json!({ "type": "object", "additionalProperties": Setting::schema() })
    }
}

pub struct TextBody(RequestPart<Template>);

pub struct JsonBody(RequestPart<Template>);

/// The variables of a GraphQL query.
pub struct Variables(pub RequestPart<Vec<(String, Template)>>);

impl Written for Variables {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let entries = node.read_entries(report)?;
        TemplateReader::read(node, report, |reader| reader.properties(entries)).map(Self)
    }

    fn schema() -> Json {
        json!({ "type": "object" })
    }
}

impl Written for Params {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        TemplateReader::read(node, report, |reader| reader.pairs(node)).map(Self)
    }

    fn schema() -> Json {
        let value = json!({ "anyOf": [Setting::schema(), { "type": "array", "items": Setting::schema() }, { "type": "null" }] });
        json!({ "type": "object", "additionalProperties": value })
    }
}

impl Written for Headers {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let mut names = Distinct::new("header");
        for MapEntry { key, key_at, value } in node.entries().unwrap_or_default() {
            HeaderName::check(key, *key_at, report);
            names.claim(key, *key_at, report);
            for value in value.items().unwrap_or(std::slice::from_ref(value)) {
                if value.text().is_some_and(|text| header::HeaderValue::try_from(text).is_err()) {
                    let help = "Write it on one line, or begin a folded value with `>-`.";
                    report.add(value.at, "a header can't hold a line break or a control character", help);
                }
            }
        }
        Params::read(node, report).map(|params| Self(params.0))
    }

    fn schema() -> Json {
        Params::schema()
    }
}

impl Written for TextBody {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        TemplateReader::read(node, report, |reader| reader.single(node, Node::to_value_as_typed)).map(Self)
    }

    fn schema() -> Json {
        Setting::schema()
    }
}

impl Written for JsonBody {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        TemplateReader::read(node, report, |reader| reader.nested(node)).map(Self)
    }

    fn schema() -> Json {
        json!({})
    }
}

keys! {
    pub struct WrittenBody is "a body" {
        /// Fields, sent URL-encoded.
        Optional "form" => form: Params,
        /// Text, sent as it is.
        Optional "text" => text: TextBody,
        /// Any value, sent as JSON.
        Optional "json" => json: JsonBody,
    }
}

impl WrittenBody {
    pub fn check(&self, report: &mut Report) -> Option<RequestPart<Body>> {
        self.form.excludes(&self.text, report);
        self.form.excludes(&self.json, report);
        self.text.excludes(&self.json, report);
        if !(self.form.is_given() || self.text.is_given() || self.json.is_given()) {
            self.origin.report_missing(
                "a body needs `form`, `text` or `json`",
                "Add one of them, or remove `body`.",
                report,
            );
        }
        let (content, mentions) = match (self.form.get(), self.text.get(), self.json.get()) {
            (Some(Params(form)), _, _) => (Body::Form(merge(&form.content, str::to_owned)), &form.mentions),
            (_, Some(TextBody(text)), _) => (Body::Text(text.content.clone()), &text.mentions),
            (_, _, Some(JsonBody(json))) => (Body::Json(json.content.clone()), &json.mentions),
            _ => return None,
        };
        Some(RequestPart { content, mentions: mentions.clone() })
    }
}

impl<T> RequestPart<T> {
    /// For a part of `auth`, whose requests belong to no stream.
    pub fn refuse_placeholders(&self, report: &mut Report) {
        for Mention { name, at } in &self.mentions {
            report.add(
                *at,
                format!("unknown placeholder `{{{name}}}`"),
                "Under `auth`, only `{secret.NAME}` and `{env.NAME}` have values.",
            );
        }
    }
}

impl RequestPart<Pairs> {
    /// See [`Self::refuse_placeholders`].
    pub fn constant_pairs(&self, report: &mut Report) -> Vec<(String, Template)> {
        self.refuse_placeholders(report);
        merge(&self.content, str::to_owned)
    }
}

/// The pairs of a connector and then of an action, as they are sent.
pub fn merge_params<const N: usize>(parts: [&ConfigField<Params>; N]) -> Vec<(String, Template)> {
    merge(parts.into_iter().filter_map(ConfigField::get).flat_map(|params| &params.0.content), str::to_owned)
}

pub fn merge_headers<const N: usize>(parts: [&ConfigField<Headers>; N]) -> Vec<(String, Template)> {
    merge(parts.into_iter().filter_map(ConfigField::get).flat_map(|headers| &headers.0.content), str::to_lowercase)
}

/// Of pairs whose names count as equal, the last wins.
fn merge<'a>(
    pairs: impl IntoIterator<Item = &'a (String, Option<Template>)>,
    identity: fn(&str) -> String,
) -> Vec<(String, Template)> {
    let last: IndexMap<_, _> = pairs.into_iter().map(|pair| (identity(&pair.0), pair)).collect();
    last.into_values().filter_map(|(name, value)| Some((name.clone(), value.clone()?))).collect()
}

struct TemplateReader<'a> {
    report: &'a mut Report,
    mentions: Vec<Mention>,
}

impl<'a> TemplateReader<'a> {
    fn read<T>(
        node: &Node,
        report: &'a mut Report,
        content: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<RequestPart<T>> {
        if node.size > MAX_PART_BYTES {
            report.add(node.at, "this part of the request is larger than the limit of 64 kB", "Shorten it.");
            return None;
        }
        let mut reader = Self { report, mentions: Vec::new() };
        Some(RequestPart { content: content(&mut reader)?, mentions: reader.mentions })
    }

    fn pairs(&mut self, node: &Node) -> Option<Pairs> {
        let entries = node.read_entries(self.report)?;
        all(entries.iter().map(|MapEntry { key, value, .. }| {
            let value = match &value.content {
                Content::Null => None,
                Content::List(items) => {
                    Some(Template::List(all(items.iter().map(|item| self.single(item, Node::to_value_as_typed)))?))
                }
                _ => Some(self.single(value, Node::to_value_as_typed)?),
            };
            Some((key.to_string(), value))
        }))
    }

    fn nested(&mut self, node: &Node) -> Option<Template> {
        match &node.content {
            Content::Null => Some(Template::Value(Value::Null)),
            Content::List(items) => all(items.iter().map(|item| self.nested(item))).map(Template::List),
            // Without a connection, a property that is called `connection` is just that.
            Content::Map(entries)
                if node.lookup().is_none_or(|it| &*it.key == "connection" && self.report.inputs.is_none()) =>
            {
                self.properties(entries).map(Template::Object)
            }
            _ => self.single(node, Node::to_value),
        }
    }

    fn properties(&mut self, entries: &[MapEntry]) -> Option<Vec<(String, Template)>> {
        all(entries.iter().map(|entry| Some((entry.key.to_string(), self.nested(&entry.value)?))))
    }

    /// A scalar or a lookup.
    fn single(&mut self, node: &Node, to_value: fn(&Node) -> Value) -> Option<Template> {
        let is_lookup =
            node.sole_entry().is_some_and(|entry| closest(&entry.key, ["secret", "env", "connection"]).is_some());
        if node.entries().is_some() && !is_lookup {
            return node.refuse(
                &format!("text, {LOOKUPS}"),
                "If this is meant as text, put it in quotes.",
                self.report,
            );
        }
        match Setting::read(node, self.report)? {
            setting @ (Setting::Secret(_) | Setting::Env(_) | Setting::Input(_)) => Some(Template::Setting(setting)),
            Setting::Literal(text) | Setting::Mixed(text) => {
                mentions_in(&text, node.at, &mut self.mentions, self.report)?;
                Some(Template::Value(to_value(node)))
            }
        }
    }
}

/// Continues after a failure, so that every item's mistakes are reported.
fn all<T>(items: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    let items: Vec<_> = items.collect();
    items.into_iter().collect()
}
