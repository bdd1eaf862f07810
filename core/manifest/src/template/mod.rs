//! Jinja templates. As in Airbyte, a template gives text, and text that spells a Python literal stands for that value.

mod context;
mod functions;
mod literal;

use std::io;
use std::sync::{Arc, LazyLock};

use inlet_value::{Fault, Object, Result, Value};
use minijinja::{Environment, ErrorKind};
use regex::Regex;

pub use context::{Config, Context};
pub use literal::{is_true, to_python};

use crate::{Compiled, Refusal};

const MAX_OUTPUT_BYTES: usize = 4 << 20;

const NAME: &str = "template";

/// A template has no operators for times, so `a - duration(b)` is rewritten as a filter, which binds as tightly.
static SHIFT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([+-])\s*duration\(").expect("a valid pattern"));

/// A record's property that is compared by size.
static ORDERED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\brecord(?:\.get\([^()]*\)|\.\w+|\[[^\[\]]+\])+)(\s*[<>])").expect("a valid pattern")
});

#[derive(Clone)]
pub enum JinjaTemplate {
    Fixed(Value),
    Jinja(Arc<Jinja>),
}

pub struct Jinja {
    source: String,
    environment: Environment<'static>,
    parameters: Arc<Value>,
}

/// Templates in the places of a JSON value's texts and names.
#[derive(Clone)]
pub enum Templates {
    Leaf(JinjaTemplate),
    List(Vec<Self>),
    Map(Vec<(JinjaTemplate, Self)>),
}

enum RenderError {
    /// It has read from something that isn't there.
    Undefined,
    /// It has applied an operation to a value of the wrong type.
    Type(Fault),
    Other(Fault),
}

impl JinjaTemplate {
    pub fn new(value: &Value, parameters: &Arc<Value>) -> Compiled<Self> {
        let Some(source) = value.as_str() else { return Ok(Self::Fixed(value.clone())) };
        if !["{{", "{%", "{#"].iter().any(|mark| source.contains(mark)) {
            return Ok(Self::Fixed(source.strip_suffix('\n').unwrap_or(source).into()));
        }
        let shift = |found: &regex::Captures<'_>| if &found[1] == "+" { "|later_by(" } else { "|earlier_by(" };
        let mut environment = functions::ENVIRONMENT.clone();
        environment
            .add_template_owned(NAME, SHIFT.replace_all(source, shift).into_owned())
            .map_err(|error| Refusal(format!("has the template {}, with a {}", value.excerpt(), describe(&error))))?;
        Ok(Self::Jinja(Arc::new(Jinja { source: source.to_owned(), environment, parameters: parameters.clone() })))
    }

    /// For a filter of records. minijinja takes an absent value as the smallest, where Python fails.
    pub fn comparing_as_python(self) -> Compiled<Self> {
        let Self::Jinja(jinja) = &self else { return Ok(self) };
        Self::new(&(*ORDERED.replace_all(&jinja.source, "$1|ordered$2")).into(), &jinja.parameters)
    }

    pub fn of_text(text: &str) -> Self {
        Self::Fixed(text.into())
    }

    /// Empty unless it has anything to work out.
    pub fn source(&self) -> &str {
        if let Self::Jinja(jinja) = self { &jinja.source } else { "" }
    }

    fn render(&self, context: &Context) -> Result<String, RenderError> {
        let jinja = match self {
            Self::Fixed(value) => return Ok(to_python(value)),
            Self::Jinja(jinja) => jinja,
        };
        let mut output = Bounded(Vec::new());
        let variables = context.with_parameters(&jinja.parameters);
        let template = jinja.environment.get_template(NAME);
        let error = match template.and_then(|template| template.render_captured_to(variables, &mut output).map(drop)) {
            Ok(()) => return Ok(String::from_utf8_lossy(&output.0).into_owned()),
            Err(error) => error,
        };
        let fault = |cause: String| {
            Fault::permanent(format!("the manifest's template {} {cause}", Value::from(&*jinja.source).excerpt()))
                .remedy("Check it against `config` and the source's answers.")
        };
        let (failed, is_about_nothing) =
            (format!("fails: {}", describe(&error)), describe(&error).contains("undefined"));
        Err(match error.kind() {
            ErrorKind::UndefinedError => RenderError::Undefined,
            ErrorKind::InvalidOperation if is_about_nothing => RenderError::Undefined,
            ErrorKind::InvalidOperation => RenderError::Type(fault(failed)),
            ErrorKind::OutOfFuel => RenderError::Other(fault(format!("passes the limit of {} steps", functions::FUEL))),
            ErrorKind::WriteFailure => {
                RenderError::Other(fault(format!("gives more than the limit of {} MB", MAX_OUTPUT_BYTES >> 20)))
            }
            _ => RenderError::Other(fault(failed)),
        })
    }

    /// Empty if it reads from something that isn't there.
    pub fn spelled(&self, context: &Context) -> Result<String> {
        match self.render(context) {
            Ok(text) => Ok(text),
            Err(RenderError::Undefined) => Ok(String::new()),
            Err(RenderError::Type(fault) | RenderError::Other(fault)) => Err(fault),
        }
    }

    /// Null if it gives nothing.
    pub fn value(&self, context: &Context) -> Result<Value> {
        if let Self::Fixed(value) = self
            && value.as_str().is_none()
        {
            return Ok(value.clone());
        }
        let text = self.spelled(context)?;
        Ok(if text.is_empty() { Value::Null } else { literal::parse(&text).unwrap_or_else(|| text.into()) })
    }

    /// For a field of a record, which is empty text if it gives nothing.
    pub fn added(&self, context: &Context, is_text: bool) -> Result<Value> {
        let value = if is_text { self.text_or_list(context)? } else { self.value(context)? };
        Ok(if value.is_null() && self.spelled(context)?.is_empty() { "".into() } else { value })
    }

    /// For a place that takes text or a list, where a number keeps its spelling. Null if it gives nothing.
    pub fn text_or_list(&self, context: &Context) -> Result<Value> {
        let text = self.spelled(context)?;
        Ok(match literal::parse(&text) {
            Some(value @ (Value::Text(_) | Value::Null)) => value,
            Some(list @ Value::List(_)) if text.trim_start().starts_with('[') => list,
            _ if text.is_empty() => Value::Null,
            _ => text.into(),
        })
    }

    pub fn text(&self, context: &Context) -> Result<String> {
        Ok(match self.text_or_list(context)? {
            Value::Null => String::new(),
            other => to_python(&other),
        })
    }

    pub fn number(&self, context: &Context) -> Result<Option<f64>> {
        let text = self.text(context)?;
        let unfit = |_| Fault::permanent(format!("the manifest has `{text}` where a number belongs"));
        Some(text.trim()).filter(|text| !text.is_empty()).map(|text| text.parse().map_err(unfit)).transpose()
    }

    pub fn holds(&self, context: &Context) -> Result<bool> {
        self.verdict(context).map(Option::unwrap_or_default)
    }

    /// `None` if it reads from something that isn't there. Manifests count on Airbyte's habit that a condition holds
    /// if it fails on a type, as `'next' in none` does.
    pub fn verdict(&self, context: &Context) -> Result<Option<bool>> {
        match self.render(context) {
            Ok(text) => {
                let value = literal::parse(&text).unwrap_or_else(|| text.into());
                Ok(Some(is_true(&value) && !matches!(value.as_str(), Some("false" | "False" | "0"))))
            }
            Err(RenderError::Undefined) => Ok(None),
            Err(RenderError::Type(_)) => Ok(Some(true)),
            Err(RenderError::Other(fault)) => Err(fault),
        }
    }
}

fn describe(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()))
}

pub fn steps(path: &[JinjaTemplate], context: &Context) -> Result<Vec<String>> {
    path.iter().map(|step| step.spelled(context)).collect()
}

impl Templates {
    pub fn new(value: &Value, parameters: &Arc<Value>) -> Compiled<Self> {
        Ok(match value {
            Value::List(items) => {
                Self::List(items.iter().map(|it| Self::new(it, parameters)).collect::<Compiled<_>>()?)
            }
            Value::Object(object) => {
                let entry = |(name, value): (&str, _)| {
                    Ok((JinjaTemplate::new(&name.into(), parameters)?, Self::new(value, parameters)?))
                };
                Self::Map(object.iter().map(entry).collect::<Compiled<_>>()?)
            }
            scalar => Self::Leaf(JinjaTemplate::new(scalar, parameters)?),
        })
    }

    /// A map leaves out the entries that give nothing.
    pub fn value(&self, context: &Context) -> Result<Value> {
        self.filled(context, &JinjaTemplate::value)
    }

    /// As [`Self::value`], but plain text stays text.
    pub fn as_written(&self, context: &Context) -> Result<Value> {
        if let Self::Leaf(JinjaTemplate::Fixed(value)) = self { Ok(value.clone()) } else { self.value(context) }
    }

    /// The entries of a map, or of the one that a single template gives, each as text or a list.
    pub fn fields(&self, context: &Context) -> Result<Object> {
        let value = match self {
            Self::Map(_) => self.filled(context, &JinjaTemplate::text_or_list)?,
            _ => self.value(context)?,
        };
        Ok(if let Value::Object(fields) = value { fields } else { Object::default() })
    }

    fn filled(&self, context: &Context, leaf: &dyn Fn(&JinjaTemplate, &Context) -> Result<Value>) -> Result<Value> {
        Ok(match self {
            Self::Leaf(template) => leaf(template, context)?,
            Self::List(items) => Value::List(items.iter().map(|it| it.filled(context, leaf)).collect::<Result<_>>()?),
            Self::Map(entries) => {
                let mut object = Object::default();
                for (name, templates) in entries {
                    let value = templates.filled(context, leaf)?;
                    if !value.is_null() {
                        object.insert(&name.spelled(context)?, value);
                    }
                }
                Value::Object(object)
            }
        })
    }

    pub fn leaves(&self) -> Vec<&JinjaTemplate> {
        match self {
            Self::Leaf(template) => vec![template],
            Self::List(items) => items.iter().flat_map(Self::leaves).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(_, value)| value.leaves()).collect(),
        }
    }
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests;
