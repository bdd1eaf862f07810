//! `RecordSelector`: where an answer has its records, which of them count, and what is changed in them.

use std::sync::Arc;

use inlet_value::path::items;
use inlet_value::{Number, Result, Value};

use crate::component::Component;
use crate::template::{JinjaTemplate, steps, to_python};
use crate::transformation::Transformation;
use crate::{Compiled, Context, DeclarativeStream};

const ANY: &str = "*";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AnswerFormat {
    Json,
    JsonLines,
    Xml,
    Csv { delimiter: u8, encoding: Option<String> },
}

pub enum Selected {
    Kept(Value),
    Dropped,
    /// The filter reads from something that the record lacks. Airbyte drops such a record.
    Undecided,
}

pub struct Selector {
    pub decoder: AnswerFormat,
    path: Vec<JinjaTemplate>,
    pub(crate) filter: Option<JinjaTemplate>,
    transformations: Vec<Transformation>,
    transforms_first: bool,
    /// Set if values are cast to the types of this schema.
    normalization: Option<Value>,
}

impl AnswerFormat {
    fn compile(own: Option<Component<'_>>) -> Compiled<Self> {
        let Some(own) = own else { return Ok(Self::Json) };
        Ok(match own.kind() {
            "JsonDecoder" => Self::Json,
            "JsonlDecoder" => Self::JsonLines,
            "XmlDecoder" => Self::Xml,
            // Compressed answers are known by their first bytes.
            "GzipDecoder" => Self::compile(own.child("decoder", "JsonDecoder")?)?,
            "CsvDecoder" => {
                own.expect("CsvDecoder", &["set_values_to_none"])?;
                let delimiter = own.text("delimiter")?.and_then(|text| text.replace("\\t", "\t").bytes().next());
                Self::Csv { delimiter: delimiter.unwrap_or(b','), encoding: own.text("encoding")? }
            }
            _ => return own.unknown(),
        })
    }
}

impl Selector {
    pub(crate) fn compile(stream: &Component<'_>, retriever: &Component<'_>, schema: &Value) -> Compiled<Self> {
        let own = retriever.needed_child("record_selector", "RecordSelector")?;
        own.expect("RecordSelector", &[])?;
        let extractor = own.needed_child("extractor", "DpathExtractor")?;
        extractor.expect("DpathExtractor", &["record_expander"])?;
        let filter = own.child("record_filter", "RecordFilter")?;
        filter.iter().try_for_each(|filter| filter.expect("RecordFilter", &[]))?;
        let condition = filter.map(|filter| filter.template("condition")).transpose()?.flatten();
        let normalization = match own.data("schema_normalization")? {
            Some(Value::Object(_)) => return own.needed_child("schema_normalization", "")?.unknown(),
            kind => kind.filter(|kind| kind.as_str() == Some("Default")).map(|_| schema.clone()),
        };
        let transformations = stream.children("transformations", "")?;
        Ok(Self {
            decoder: AnswerFormat::compile(retriever.child("decoder", "JsonDecoder")?)?,
            path: extractor.path("field_path")?,
            filter: condition.map(JinjaTemplate::comparing_as_python).transpose()?,
            transformations: transformations.iter().map(Transformation::compile).collect::<Compiled<_>>()?,
            transforms_first: own.flag("transform_before_filtering")?,
            normalization,
        })
    }

    /// The path to the records up to its first `*`, and the rest of it if there is one. In an answer that is a list,
    /// or has several lines, a path that begins with a name applies to each item.
    pub fn path(&self, context: &Context, is_list: bool) -> Result<(Vec<String>, Option<Vec<String>>)> {
        let mut path = steps(&self.path, context)?;
        let has_items = self.decoder == AnswerFormat::JsonLines || self.decoder == AnswerFormat::Json && is_list;
        if has_items && path.first().is_some_and(|step| step != ANY && step.parse::<usize>().is_err()) {
            path.insert(0, ANY.to_owned());
        }
        let any = path.iter().position(|step| step == ANY);
        let rest = any.map(|any| path.drain(any..).skip(1).collect());
        Ok((path, rest))
    }

    /// The records at `path`, in which `*` stands for every item or property.
    pub fn extract<'a>(value: &'a Value, path: &[String], found: &mut Vec<&'a Value>) {
        let Some((step, rest)) = path.split_first() else { return found.extend(items(Some(value))) };
        match value {
            Value::List(all) if step == ANY => all.iter().for_each(|item| Self::extract(item, rest, found)),
            Value::Object(all) if step == ANY => all.iter().for_each(|(_, item)| Self::extract(item, rest, found)),
            _ => inlet_value::path::find(value, &path[..1]).into_iter().for_each(|it| Self::extract(it, rest, found)),
        }
    }

    /// Whether [`Self::select`] returns each record as it is, if at all.
    pub fn changes_nothing(&self) -> bool {
        self.transformations.is_empty() && self.normalization.is_none()
    }

    pub fn select(&self, record: Value, context: &Context) -> Result<Selected> {
        if self.filter.is_none() && self.changes_nothing() {
            return Ok(Selected::Kept(record));
        }
        let mut record = Arc::new(record);
        for is_first in [true, false] {
            if is_first == self.transforms_first {
                self.transformations.iter().try_for_each(|it| it.apply(&mut record, context))?;
            } else if let Some(filter) = &self.filter {
                match filter.verdict(&context.with("record", record.clone()))? {
                    Some(true) => {}
                    Some(false) => return Ok(Selected::Dropped),
                    None => return Ok(Selected::Undecided),
                }
            }
        }
        let mut record = Arc::unwrap_or_clone(record);
        self.normalization.iter().for_each(|schema| normalize(&mut record, schema));
        Ok(Selected::Kept(record))
    }

    /// The paths of the added fields that differ from one read to the next.
    pub fn clock_fields(&self) -> impl Iterator<Item = &[String]> {
        self.transformations.iter().flat_map(Transformation::clock_fields)
    }
}

impl DeclarativeStream {
    /// Whether a template may look at the records within `response`. `path` leads to them.
    pub fn reads_records_in_response(&self, path: &[String]) -> bool {
        let templates =
            self.paginator.iter().flat_map(|it| it.templates()).chain(self.requester.error_handler.templates());
        let is_whole = |rest: &str| rest.trim_start().starts_with(['}', '|']);
        templates.map(JinjaTemplate::source).filter(|source| source.contains("response")).any(|source| {
            path.last().is_none_or(|name| source.contains(name)) || source.split("response").skip(1).any(is_whole)
        })
    }
}

/// Casts a value where its schema allows a single type, and nothing is lost by it.
fn normalize(value: &mut Value, schema: &Value) {
    let types: Vec<_> = items(schema.get("type")).iter().filter_map(Value::as_str).filter(|it| *it != "null").collect();
    let number = || Number::from_ascii(value.to_text().trim().as_bytes()).ok();
    let cast = match (&types[..], &*value) {
        (_, Value::Null) | (["string"], Value::Text(_)) => None,
        (["string"], other) => Some(to_python(other).into()),
        (["number"], Value::Text(_)) => number().map(Value::Number),
        (["integer"], _) => number().filter(Number::is_whole).map(|whole| Value::Number(whole.normalized())),
        (["boolean"], Value::Text(_) | Value::Number(_)) => match value.to_text().to_lowercase().as_str() {
            "y" | "yes" | "t" | "true" | "on" | "1" => Some(true.into()),
            "n" | "no" | "f" | "false" | "off" | "0" => Some(false.into()),
            _ => None,
        },
        (["array"], Value::Text(_) | Value::Number(_) | Value::Bool(_)) => Some(Value::List(vec![value.clone()])),
        _ => None,
    };
    cast.into_iter().for_each(|cast| *value = cast);
    match (value, schema.get("items"), schema.get("properties")) {
        (Value::List(all), Some(schema), _) => all.iter_mut().for_each(|item| normalize(item, schema)),
        (Value::Object(object), _, Some(properties)) => object.retain(|name, value| {
            properties.get(name).into_iter().for_each(|schema| normalize(value, schema));
            true
        }),
        _ => {}
    }
}
