//! The variables that a template sees. Large values are looked into, and never copied.

use std::fmt;
use std::sync::Arc;

use inlet_value::{Instant, Number, Object as Properties, Value, json};
use minijinja::Value as Jinja;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};

use super::to_python;
use crate::Partition;
use crate::time::Time;

/// The variable from which functions take the time.
pub const NOW: &str = "__now";

/// A connector's `config`, with its secrets looked up. It has no `Debug` for that reason.
#[derive(Clone)]
pub struct Config(pub Arc<Value>);

#[derive(Clone)]
pub struct Context {
    pub config: Config,
    pub now: Instant,
    /// The latest of a name counts.
    variables: Vec<(&'static str, Jinja)>,
}

impl Context {
    pub fn new(config: &Config, now: Instant) -> Self {
        let nothing = || view(&Arc::new(Value::Object(Properties::default())), &[]);
        let variables =
            vec![("next_page_token", Jinja::from(())), ("stream_slice", nothing()), ("stream_state", nothing())];
        Self { config: config.clone(), now, variables }
    }

    #[must_use]
    pub fn with(&self, name: &'static str, value: impl Into<Arc<Value>>) -> Self {
        self.with_variable(name, view(&value.into(), &[]))
    }

    #[must_use]
    pub fn with_slice(&self, slice: &Partition) -> Self {
        let (values, extra_fields) = (Value::Object(slice.values.clone()), Value::Object(slice.extra_fields.clone()));
        let slice = SliceView { values: view(&values.into(), &[]), extra_fields: view(&extra_fields.into(), &[]) };
        self.with_variable("stream_slice", Jinja::from_object(slice))
    }

    /// The names in `headers` are in lower case.
    #[must_use]
    pub fn with_headers(&self, headers: Properties) -> Self {
        self.with_variable("headers", Jinja::from_object(HeadersView(view(&Value::Object(headers).into(), &[]))))
    }

    #[must_use]
    pub fn at(&self, now: Instant) -> Self {
        Self { now, ..self.clone() }
    }

    fn with_variable(&self, name: &'static str, value: Jinja) -> Self {
        let mut context = self.clone();
        context.variables.push((name, value));
        context
    }

    pub(super) fn with_parameters(&self, parameters: &Arc<Value>) -> Jinja {
        Jinja::from_object(TemplateScope(self.clone(), parameters.clone()))
    }
}

struct TemplateScope(Context, Arc<Value>);

impl Object for TemplateScope {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let name = match key.as_str()? {
            "config" => return Some(view(&self.0.config.0, &[])),
            "parameters" => return Some(view(&self.1, &[])),
            NOW => return Some(Jinja::from_object(Time::Moment(self.0.now.fixed_offset()))),
            "stream_partition" | "stream_interval" => "stream_slice",
            name => name,
        };
        self.0.variables.iter().rfind(|(own, _)| *own == name).map(|(_, value)| value.clone())
    }
}

impl fmt::Debug for TemplateScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TemplateScope")
    }
}

/// A list or an object within `root`, reached by the positions in `path`.
#[derive(Debug)]
struct View {
    root: Arc<Value>,
    path: Vec<usize>,
}

fn at<'a>(root: &'a Value, path: &[usize]) -> &'a Value {
    path.iter().fold(root, |value, position| match value {
        Value::List(items) => &items[*position],
        Value::Object(object) => object.iter().nth(*position).map_or(value, |(_, value)| value),
        _ => value,
    })
}

fn view(root: &Arc<Value>, path: &[usize]) -> Jinja {
    match at(root, path) {
        Value::Null => Jinja::from(()),
        Value::Bool(flag) => Jinja::from(*flag),
        Value::Number(number) => of_number(number),
        Value::List(_) | Value::Object(_) => Jinja::from_object(View { root: root.clone(), path: path.to_vec() }),
        text => Jinja::from(&*text.to_text()),
    }
}

/// A number that a float would change can be written out, but not calculated with.
fn of_number(number: &Number) -> Jinja {
    let text = number.to_string();
    let is_exact = |float: &f64| Number::from_ascii(float.to_string().as_bytes()).is_ok_and(|it| it == *number);
    match (text.parse::<i128>(), text.parse::<f64>().ok().filter(is_exact)) {
        (Ok(integer), _) => i64::try_from(integer).map_or_else(|_| Jinja::from(integer), Jinja::from),
        (_, Some(float)) => Jinja::from(float),
        _ => Jinja::from_object(Digits(number.clone())),
    }
}

pub fn to_value(value: &Jinja) -> Value {
    if let Some(View { root, path }) = value.downcast_object_ref() {
        return at(root, path).clone();
    }
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Seq | ValueKind::Iterable => Value::List(items().map(|item| to_value(&item)).collect()),
        ValueKind::Map => {
            let entry = |key: Jinja| (key.to_string(), to_value(&value.get_item(&key).unwrap_or_default()));
            Value::Object(items().map(entry).collect())
        }
        kind if kind == ValueKind::Number || value.downcast_object_ref::<Digits>().is_some() => {
            json::parse(value.to_string().as_bytes()).unwrap_or_default()
        }
        _ => value.to_string().into(),
    }
}

impl Object for View {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if matches!(at(&self.root, &self.path), Value::List(_)) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let position = match at(&self.root, &self.path) {
            Value::List(items) => key.as_usize().filter(|position| *position < items.len())?,
            Value::Object(object) => key.as_str().and_then(|key| object.iter().rposition(|(name, _)| name == key))?,
            _ => return None,
        };
        Some(view(&self.root, &[&self.path[..], &[position]].concat()))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match at(&self.root, &self.path) {
            Value::List(items) => Enumerator::Seq(items.len()),
            Value::Object(object) => Enumerator::Values(object.iter().map(|(name, _)| name.into()).collect()),
            _ => Enumerator::Empty,
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&to_python(at(&self.root, &self.path)))
    }
}

#[derive(Debug)]
struct Digits(Number);

impl Object for Digits {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

fn keys(map: &Jinja) -> Enumerator {
    Enumerator::Values(map.try_iter().into_iter().flatten().collect())
}

fn entry(map: &Jinja, name: &str) -> Option<Jinja> {
    map.get_attr(name).ok().filter(|value| !value.is_undefined())
}

#[derive(Debug)]
struct SliceView {
    values: Jinja,
    extra_fields: Jinja,
}

impl Object for SliceView {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        match key.as_str()? {
            "extra_fields" => Some(self.extra_fields.clone()),
            "partition" | "cursor_slice" => Some(self.values.clone()),
            name => entry(&self.values, name),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        keys(&self.values)
    }
}

#[derive(Debug)]
struct HeadersView(Jinja);

impl Object for HeadersView {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        entry(&self.0, &key.as_str()?.to_ascii_lowercase())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        keys(&self.0)
    }
}
