//! A connector's `spec`: the JSON Schema of its config, which also says what is secret.

use inlet_value::path::items;
use inlet_value::{Object, Value, closest, json};
use regex::Regex;

/// Specs call some identifiers secret that the source's records repeat, and a record that holds a secret is rejected.
const IDENTIFIERS: [&str; 10] = ["id", "ids", "domain", "email", "user", "name", "url", "slug", "region", "account"];

#[derive(Debug, Clone, Default)]
pub struct Spec(Value);

/// A scalar or a list in the config.
#[derive(Debug, Clone)]
pub struct SpecProperty {
    pub path: Vec<String>,
    pub title: String,
    pub is_secret: bool,
    pub is_required: bool,
    /// The only value that it can have.
    pub constant: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigMistake {
    /// To the value, or to the map that lacks it.
    pub path: Vec<String>,
    pub message: String,
    pub help: String,
}

fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let own = schema.get("properties").and_then(|it| if let Value::Object(all) = it { Some(all) } else { None });
    own.into_iter().flat_map(Object::iter)
}

fn constant(schema: &Value) -> Option<&Value> {
    schema.get("const").or_else(|| if let [only] = items(schema.get("enum")) { Some(only) } else { None })
}

fn is_required(schema: &Value, name: &str) -> bool {
    items(schema.get("required")).iter().any(|required| required.as_str() == Some(name))
}

fn is_secret(name: &str, schema: &Value) -> bool {
    schema.get("airbyte_secret") == Some(&true.into())
        && !IDENTIFIERS.iter().any(|it| name.to_lowercase().ends_with(it))
}

fn has_type(schema: &Value, wanted: &str) -> bool {
    items(schema.get("type")).iter().any(|kind| kind.as_str() == Some(wanted))
}

/// The one of a `oneOf` that `given` fits best, or else the schema itself.
fn variant<'a>(schema: &'a Value, given: &Value) -> &'a Value {
    let fit = |variant: &&Value| {
        let score = |(name, schema): (&str, &Value)| match (given.get(name), constant(schema)) {
            (Some(value), Some(constant)) => {
                if value == constant {
                    100
                } else {
                    -100
                }
            }
            (Some(_), None) => 2,
            (None, None) if is_required(variant, name) => -1,
            (None, _) => 0,
        };
        properties(variant).map(score).sum::<i32>()
    };
    items(schema.get("oneOf")).iter().rev().max_by_key(fit).unwrap_or(schema)
}

fn below(path: &[String], name: &str) -> Vec<String> {
    path.iter().cloned().chain([name.to_owned()]).collect()
}

impl Spec {
    pub fn new(schema: Value) -> Self {
        Self(schema)
    }

    /// What a new config has to fill in or may, for the variants that suit `given`. Of the others it takes the one that
    /// needs least, which is rarely OAuth.
    pub fn properties(&self, given: &Value) -> Vec<SpecProperty> {
        let mut found = Vec::new();
        collect(&self.0, given, (&[], true), &mut found);
        found
    }

    /// The names of the secret properties, in any variant.
    pub fn secret_names(&self) -> Vec<&str> {
        let (mut names, mut open) = (Vec::new(), vec![&self.0]);
        while let Some(schema) = open.pop() {
            names.extend(properties(schema).filter(|(name, schema)| is_secret(name, schema)).map(|(name, _)| name));
            open.extend(
                properties(schema).map(|(_, it)| it).chain(items(schema.get("oneOf"))).chain(schema.get("items")),
            );
        }
        names
    }

    /// The config with its defaults, and with each value in the type that the spec names. `is_open` says of a path that
    /// its value is yet to be looked up, and `is_used` of a name that the connector reads it although it isn't listed.
    pub fn complete(
        &self,
        config: &Value,
        is_open: &dyn Fn(&[String]) -> bool,
        is_used: &dyn Fn(&str) -> bool,
    ) -> Result<Value, Vec<ConfigMistake>> {
        let mut check = ConfigCheck { is_open, is_used, mistakes: Vec::new() };
        let config = check.value(&self.0, config.clone(), &[]);
        if check.mistakes.is_empty() { Ok(config) } else { Err(check.mistakes) }
    }
}

fn collect(schema: &Value, given: &Value, (path, is_needed): (&[String], bool), found: &mut Vec<SpecProperty>) {
    let schema = variant(schema, given);
    for (name, own) in properties(schema) {
        let (path, has_default) = (below(path, name), own.get("default").is_some());
        let is_object = own.get("oneOf").is_some() || own.get("properties").is_some();
        // Many specs call their credentials optional.
        let is_required =
            is_needed && (is_required(schema, name) || is_object && own.to_string().contains("airbyte_secret"));
        if is_object {
            collect(own, given.get(name).unwrap_or(&Value::Null), (&path, is_required), found);
            continue;
        }
        let title = own.get("title").and_then(Value::as_str).unwrap_or(name).to_owned();
        let (constant, is_secret) = (constant(own).cloned(), is_secret(name, own));
        let is_required = if constant.is_some() { is_needed } else { is_required && !has_default };
        found.push(SpecProperty { path, title, is_secret, is_required, constant });
    }
}

struct ConfigCheck<'a> {
    is_open: &'a dyn Fn(&[String]) -> bool,
    is_used: &'a dyn Fn(&str) -> bool,
    mistakes: Vec<ConfigMistake>,
}

impl ConfigCheck<'_> {
    /// No message quotes the value, which may be secret.
    fn refuse(&mut self, path: &[String], problem: &str, help: String) {
        let message =
            format!("`{}` {problem}", below(&["config".to_owned()], &path.join(".")).join(".").trim_end_matches('.'));
        self.mistakes.push(ConfigMistake { path: path.to_vec(), message, help });
    }

    fn value(&mut self, schema: &Value, value: Value, path: &[String]) -> Value {
        if (self.is_open)(path) {
            return value;
        }
        let value = cast(schema, value);
        let kinds: &[&str] = match &value {
            Value::Bool(_) => &["boolean"],
            Value::Number(number) if number.is_whole() => &["integer", "number"],
            Value::Number(_) => &["number"],
            Value::List(_) => &["array"],
            Value::Object(_) => &["object"],
            _ => &["string"],
        };
        let (types, choices) = (items(schema.get("type")), items(schema.get("enum")));
        let listed =
            |values: &[Value]| values.iter().map(|it| format!("`{}`", it.to_text())).collect::<Vec<_>>().join(", ");
        let pattern = schema.get("pattern").and_then(Value::as_str).and_then(|pattern| Regex::new(pattern).ok());
        if !types.is_empty() && !kinds.iter().any(|kind| has_type(schema, kind)) {
            self.refuse(path, "has the wrong type", format!("The connector's spec asks for {}.", listed(types)));
        } else if !choices.is_empty() && !choices.contains(&value) && !matches!(value, Value::List(_)) {
            self.refuse(
                path,
                "is none of the values that the connector knows",
                format!("Use one of {}.", listed(choices)),
            );
        } else if let Some(pattern) = pattern.filter(|it| value.as_str().is_some_and(|text| !it.is_match(text))) {
            let example = items(schema.get("examples")).first().map(|it| format!(", as `{}` does", it.to_text()));
            let help = format!("It must match `{pattern}`{}.", example.unwrap_or_default());
            self.refuse(path, "isn't spelled as the connector needs it", help);
        }
        match (value, schema.get("items")) {
            (object @ Value::Object(_), _) => self.object(variant(schema, &object), object, path),
            (Value::List(all), Some(schema)) => {
                let item = |(at, item): (usize, _)| self.value(schema, item, &below(path, &at.to_string()));
                Value::List(all.into_iter().enumerate().map(item).collect())
            }
            (other, _) => other,
        }
    }

    fn object(&mut self, schema: &Value, given: Value, path: &[String]) -> Value {
        let (Value::Object(given), mut all) = (given, Object::default()) else { return Value::Null };
        for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            let (own, path) = (schema.get("properties").and_then(|all| all.get(&name)), below(path, &name));
            if own.is_none() && properties(schema).next().is_some() && !(self.is_used)(&name) {
                let names: Vec<_> = properties(schema).map(|(name, _)| name).collect();
                let help = closest(&name, names.iter().copied()).map_or_else(
                    || format!("It knows `{}`.", names.join("`, `")),
                    |it| format!("Did you mean `{it}`?"),
                );
                self.refuse(&path, "is unknown to the connector", help);
            }
            all.insert(&name, self.value(own.unwrap_or(&Value::Null), value, &path));
        }
        for (name, own) in properties(schema) {
            match own.get("default").or(constant(own).filter(|_| !path.is_empty())).filter(|it| !it.is_null()) {
                _ if all.get(name).is_some() => {}
                Some(default) => all.insert(name, default.clone()),
                None if is_required(schema, name) => {
                    let title = own.get("title").and_then(Value::as_str).map(|title| format!(" ({title})"));
                    let how = if is_secret(name, own) { ", as `{ secret: NAME }`" } else { "" };
                    self.refuse(path, &format!("needs `{name}`"), format!("Add it{}{how}.", title.unwrap_or_default()));
                }
                None => {}
            }
        }
        Value::Object(all)
    }
}

/// What is looked up comes as text, and YAML takes some texts for numbers.
fn cast(schema: &Value, value: Value) -> Value {
    match &value {
        Value::Number(_) | Value::Bool(_) if has_type(schema, "string") => value.to_text().into_owned().into(),
        Value::Text(text) if !has_type(schema, "string") && schema.get("type").is_some() => {
            let split = || Value::List(text.split(',').map(|item| item.trim().into()).collect());
            match json::parse(text.as_bytes()) {
                Ok(list @ Value::List(_)) => list,
                _ if has_type(schema, "array") => split(),
                parsed => parsed.unwrap_or(value),
            }
        }
        _ => value,
    }
}
