//! Declares the parts of a package. One declaration gives the reading, the check of its keys and the JSON Schema.

use std::collections::HashMap;

use inlet_value::{Digest, closest};
use serde_json::{Map, Value as Json, json};

use super::config_field::ConfigField;
use super::report::{Report, TextSpan, listing, suggestion};
use super::tree::{MapEntry, Node, digest_by_name};

/// A type that can be read from a package.
pub trait Written: Sized {
    /// Whether `null` is a value here. Elsewhere it is the same as leaving the key out.
    const TAKES_NULL: bool = false;

    /// Returns `None` only after reporting a mistake.
    fn read(node: &Node, report: &mut Report) -> Option<Self>;

    fn schema() -> Json;

    /// A digest that changes whenever the meaning of `node` does. `self` was read from `node`.
    fn digest(&self, node: &Node) -> Digest {
        node.digest()
    }
}

/// Declares a map with fixed keys, as a struct with a [`ConfigField`] per key.
///
/// ```text
/// keys! {
///     pub struct WrittenThing is "a thing" {
///         /// What editors show for the key.
///         Required "type" => kind: ThingType,
///         /// Only for some values of `type`, which then comes first.
///         Optional "pageSize" for ["page"] => page_size: Whole<1>,
///     }
/// }
/// ```
///
/// A key that no code reads causes a dead-code warning, so a package can't accept a key that has no effect.
macro_rules! keys {
    (
        pub struct $name:ident is $what:literal {
            $(
                $(#[doc = $description:literal])+
                $presence:ident $key:literal $(for [$($only_for:literal),+])? => $field:ident: $kind:ty,
            )+
        }
    ) => {
        pub struct $name {
            pub origin: $crate::grammar::MapContext,
            $($(#[doc = $description])+ pub $field: $crate::config_field::ConfigField<$kind>,)+
        }

        const _: () = {
            use $crate::grammar::{KeyRule, MapReader, Presence, Shape, Written};
            use $crate::{report::Report, tree::Node};

            static SHAPE: Shape = Shape {
                what: $what,
                keys: &[$(KeyRule {
                    name: $key,
                    description: concat!($($description),+),
                    presence: Presence::$presence,
                    only_for: &[$($($only_for),+)?],
                    schema: <$kind>::schema,
                }),+],
            };

            impl Written for $name {
                fn read(node: &Node, report: &mut Report) -> Option<Self> {
                    let mut reader = MapReader::open(&SHAPE, node, report)?;
                    Some(Self { $($field: reader.take($key, report),)+ origin: reader.finish() })
                }

                fn schema() -> serde_json::Value {
                    SHAPE.schema()
                }

                fn digest(&self, _: &Node) -> inlet_value::Digest {
                    self.origin.digest_without(&[])
                }
            }
        };
    };
}
pub(crate) use keys;

/// The key that picks among a map's variants. A bare word in place of such a map is its `type`.
const TYPE: &str = "type";

pub struct Shape {
    /// With its article: "an action".
    pub what: &'static str,
    pub keys: &'static [KeyRule],
}

pub struct KeyRule {
    pub name: &'static str,
    pub description: &'static str,
    pub presence: Presence,
    /// The values of `type` that have this key. Empty for all.
    pub only_for: &'static [&'static str],
    pub schema: fn() -> Json,
}

#[derive(PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
}

/// What is known about a map beyond its values.
pub struct MapContext {
    pub at: TextSpan,
    /// The map has an unknown key, so a key that seems absent may only be misspelled.
    pub is_doubtful: bool,
    digests: Vec<(&'static str, Digest)>,
}

impl MapContext {
    /// Reports that the map lacks something, unless an unknown key in it may have been meant as that.
    pub fn report_missing(&self, message: impl AsRef<str>, help: impl AsRef<str>, report: &mut Report) {
        if !self.is_doubtful {
            report.add(self.at, message, help);
        }
    }

    pub fn digest_without(&self, keys: &[&str]) -> Digest {
        digest_by_name(self.digests.iter().copied().filter(|(name, _)| !keys.contains(name)))
    }

    pub fn digest_of(&self, keys: &[&str]) -> Digest {
        digest_by_name(self.digests.iter().copied().filter(|(name, _)| keys.contains(name)))
    }
}

impl Shape {
    fn rule(&self, name: &str) -> Option<&KeyRule> {
        self.keys.iter().find(|rule| rule.name == name)
    }

    pub fn schema(&self) -> Json {
        let mut properties = Map::new();
        let mut required = Vec::new();
        let mut conditions = Vec::new();
        for rule in self.keys {
            let description = json!({ "description": rule.description.trim() });
            properties.insert(rule.name.into(), extended(description, (rule.schema)()));
            let has_type = json!({ "properties": { TYPE: { "enum": rule.only_for } } });
            let has_key = json!({ "required": [rule.name] });
            match (&rule.presence, rule.only_for.is_empty()) {
                (Presence::Required, true) => required.push(rule.name),
                (Presence::Optional, true) => {}
                (Presence::Required, false) => {
                    conditions.push(json!({ "if": has_type, "then": has_key, "else": { "not": has_key } }));
                }
                (Presence::Optional, false) => conditions.push(json!({ "if": has_key, "then": has_type })),
            }
        }
        let mut map = json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "patternProperties": { "^(x-|\\$schema$)": {} },
            "additionalProperties": false,
        });
        if !conditions.is_empty() {
            map["allOf"] = conditions.into();
        }
        match self.rule(TYPE) {
            Some(rule) if rule.presence == Presence::Required => json!({ "anyOf": [(rule.schema)(), map] }),
            _ => map,
        }
    }
}

/// A schema with the keywords of both.
pub fn extended(mut schema: Json, more: Json) -> Json {
    if let (Some(schema), Json::Object(more)) = (schema.as_object_mut(), more) {
        schema.extend(more);
    }
    schema
}

/// Hands out the values of one map by the keys of its shape.
pub struct MapReader {
    shape: &'static Shape,
    /// By their keys, with obvious misspellings corrected.
    entries: HashMap<&'static str, MapEntry>,
    variant: Option<String>,
    origin: MapContext,
}

impl MapReader {
    pub fn open(shape: &'static Shape, node: &Node, report: &mut Report) -> Option<Self> {
        let origin = MapContext { at: node.at, is_doubtful: false, digests: Vec::new() };
        let mut reader = Self { shape, entries: HashMap::new(), variant: None, origin };
        if node.text().is_some() && shape.rule(TYPE).is_some_and(|rule| rule.presence == Presence::Required) {
            reader.entries.insert(TYPE, MapEntry { key: TYPE.into(), key_at: node.at, value: node.clone() });
            return Some(reader);
        }
        let Some(entries) = node.entries() else {
            let help = format!("Write a map with keys such as `{}`.", shape.keys.first()?.name);
            return node.refuse(shape.what, &help, report);
        };
        let mut unknown = Vec::new();
        for entry in entries.iter().filter(|entry| !entry.is_annotation()) {
            match shape.rule(&entry.key) {
                Some(rule) => _ = reader.entries.insert(rule.name, entry.clone()),
                None => unknown.push(entry),
            }
        }
        for entry in unknown {
            reader.report_unknown(entry, report);
        }
        Some(reader)
    }

    fn report_unknown(&mut self, entry: &MapEntry, report: &mut Report) {
        let names = || self.shape.keys.iter().map(|rule| rule.name);
        let meant = closest(&entry.key, names().filter(|name| !self.entries.contains_key(name)));
        let help = match meant {
            Some(meant) => format!("Did you mean `{meant}`?"),
            None => suggestion(&entry.key, names()),
        };
        report.add(entry.key_at, format!("unknown key `{}` in {}", entry.key, self.shape.what), help);
        match meant {
            Some(meant) => _ = self.entries.insert(meant, entry.clone()),
            None => self.origin.is_doubtful = true,
        }
    }

    pub fn take<T: Written>(&mut self, name: &'static str, report: &mut Report) -> ConfigField<T> {
        let entry = self.entries.remove(name).filter(|entry| T::TAKES_NULL || !entry.value.is_null());
        let Some(entry) = entry else { return self.left_out(name, report) };
        let is_guess = &*entry.key != name;
        if let Some(rule) = self.shape.rule(name)
            && let Some(variant) = self.variant.as_ref().filter(|_| !self.applies(rule))
        {
            if !is_guess {
                let help = format!("Remove it, or change `type` to {}.", listing(rule.only_for.iter().copied(), "or"));
                report.add(entry.key_at, format!("`{name}` doesn't belong to the type `{variant}`"), help);
            }
            self.origin.is_doubtful = true;
            return ConfigField::left_out(name, self.origin.at);
        }

        let before = report.count();
        let mut config_field = ConfigField::of_entry(&entry, report);
        config_field.name = name.into();
        if is_guess && config_field.is_broken() {
            report.truncate(before);
        }
        if name == TYPE && !config_field.is_broken() {
            self.variant = entry.value.text().map(String::from);
        }
        self.origin.digests.push((name, config_field.digest));
        config_field
    }

    fn left_out<T>(&self, name: &str, report: &mut Report) -> ConfigField<T> {
        let required = self.shape.rule(name).filter(|rule| rule.presence == Presence::Required && self.applies(rule));
        let Some(rule) = required else { return ConfigField::left_out(name, self.origin.at) };
        if !self.origin.is_doubtful {
            let help = format!("Add `{name}`:{}", rule.description);
            report.add(self.origin.at, format!("{} needs `{name}`", self.shape.what), help);
        }
        ConfigField::broken(name, self.origin.at)
    }

    fn applies(&self, rule: &KeyRule) -> bool {
        let variant = self.variant.as_deref().unwrap_or_default();
        rule.only_for.is_empty() || rule.only_for.iter().any(|name| name.eq_ignore_ascii_case(variant))
    }

    pub fn finish(self) -> MapContext {
        self.origin
    }
}

/// One of a few words, in any letter case.
pub trait Choice: Copy + 'static {
    /// Without an article: "policy".
    const WHAT: &str;
    const WORDS: &[(&str, Self)];
    /// Words from other tools, each with the word to suggest instead.
    const FOREIGN_WORDS: &[(&str, &str)] = &[];
}

impl<T: Choice> Written for T {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let words = || T::WORDS.iter().map(|(word, _)| *word);
        let text = node.text().or_else(|| node.refuse(&listing(words(), "or"), "", report))?;
        if let Some((_, choice)) = T::WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)) {
            return Some(*choice);
        }
        match T::FOREIGN_WORDS.iter().find(|(foreign, _)| foreign.eq_ignore_ascii_case(text)) {
            Some((_, ours)) => {
                report.add(node.at, format!("unknown {} `{text}`", T::WHAT), format!("Did you mean `{ours}`?"))
            }
            None => report.unknown(node.at, T::WHAT, text, words()),
        }
        None
    }

    fn schema() -> Json {
        json!({ "enum": T::WORDS.iter().map(|(word, _)| *word).collect::<Vec<_>>() })
    }

    fn digest(&self, node: &Node) -> Digest {
        Digest::of_text(&node.text().unwrap_or_default().to_ascii_lowercase())
    }
}
