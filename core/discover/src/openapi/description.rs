//! Reads an OpenAPI 3 or Swagger 2 description: its references, schemas, server and security schemes.

use indexmap::IndexMap;
use inlet_http::Answer;
use inlet_value::path::items;
use inlet_value::{Fault, FieldType, Result, Value};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::package_data::data;

const VERSIONS: [&str; 2] = ["openapi", "swagger"];
const MAX_REFERENCES: usize = 16;
/// Of `allOf`, and of objects that are split into columns.
const MAX_DEPTH: usize = 3;
const MAX_COLUMNS: usize = 500;

pub struct Description(pub Value);

/// A part of a description, with its references followed. One that is absent, or lies in another file, is null.
#[derive(Clone, Copy)]
pub struct DescriptionPart<'a> {
    root: &'a Value,
    value: &'a Value,
}

impl Description {
    pub fn recognize(answer: &Answer) -> Result<Option<Self>> {
        let text = answer.lossy_text();
        let value = if text.trim_start().starts_with('{') {
            let is_named = VERSIONS.iter().any(|name| text.contains(&format!("\"{name}\"")));
            is_named.then(|| answer.json()).flatten()
        } else {
            let names_version = |line: &str| line.split_once(':').is_some_and(|(key, _)| VERSIONS.contains(&key));
            let unreadable = |fault: Fault| {
                fault.reworded(|text| text.replacen("error: ", "", 1).replace("inlet.yaml", "description"))
            };
            text.lines().any(names_version).then(|| data(&text).map_err(unreadable)).transpose()?
        };
        Ok(value.filter(Self::is_one).map(Self))
    }

    pub fn is_one(value: &Value) -> bool {
        VERSIONS.iter().any(|name| value.get(name).is_some()) && value.get("info").or(value.get("paths")).is_some()
    }

    pub fn of(text: &str) -> Result<Self> {
        Self::recognize(&Answer::saved(text.to_owned().into()))?.ok_or_else(|| {
            Fault::usage("this is neither an Airbyte manifest nor an OpenAPI or Swagger description")
                .remedy("Choose a connector's `manifest.yaml`, or an API's `openapi.json`.")
        })
    }

    pub fn root(&self) -> DescriptionPart<'_> {
        DescriptionPart { root: &self.0, value: &self.0 }
    }

    /// The server at the description's own origin, or else the first. `Err` has the path of one that names no host.
    pub fn server(&self, own: Option<&Url>) -> Result<Url, String> {
        let root = self.root();
        let filled = |server: DescriptionPart<'_>| {
            let variables = server.get("variables").entries();
            variables
                .fold(server.text("url"), |url, (name, it)| url.replace(&format!("{{{name}}}"), &it.text("default")))
        };
        let mut named: Vec<_> = root.get("servers").items().map(filled).collect();
        if named.is_empty() {
            let path = format!("/{}", root.text("basePath").trim_start_matches('/'));
            let mut schemes: Vec<_> = root.get("schemes").texts();
            schemes.sort_by_key(|scheme| scheme != "https");
            schemes.extend(schemes.is_empty().then(|| own.map_or("https", Url::scheme).to_owned()));
            named = match root.text("host") {
                host if host.is_empty() => vec![path],
                host => schemes.iter().map(|scheme| format!("{scheme}://{host}{path}")).collect(),
            };
        }
        let is_plain = |url: &Url| url.scheme().starts_with("http") && !url.authority().contains(['{', '@']);
        let urls = named.iter().filter_map(|url| Url::options().base_url(own).parse(url).ok()).filter(is_plain);
        let mut url =
            urls.min_by_key(|url| Some(url.origin()) != own.map(Url::origin)).ok_or_else(|| named.remove(0))?;
        url.set_query(None);
        url.set_fragment(None);
        Ok(url)
    }

    /// The first of the schemes that the description requires, or else of those that it defines.
    pub fn security_scheme(&self) -> Option<DescriptionPart<'_>> {
        let root = self.root();
        let defined = root.get("components").get("securitySchemes").or(root.get("securityDefinitions"));
        let required =
            root.get("security").items().flat_map(DescriptionPart::entries).map(|(name, _)| defined.get(name));
        required.chain(defined.entries().map(|(_, scheme)| scheme)).find(|scheme| !scheme.is_null())
    }
}

impl<'a> DescriptionPart<'a> {
    fn at(self, mut value: Option<&'a Value>) -> Self {
        for _ in 0..MAX_REFERENCES {
            let Some(pointer) = value.and_then(|value| value.get("$ref")?.as_str()) else { break };
            value = pointer.strip_prefix("#/").and_then(|pointer| {
                pointer.split('/').try_fold(self.root, |holder, step| {
                    let step = percent_decode_str(step).decode_utf8_lossy().replace("~1", "/").replace("~0", "~");
                    holder.get(&step).or_else(|| items(Some(holder)).get(step.parse::<usize>().ok()?))
                })
            });
        }
        Self { value: value.unwrap_or(const { &Value::Null }), ..self }
    }

    pub fn get(self, name: &str) -> Self {
        self.at(self.value.get(name))
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_null() { other } else { self }
    }

    pub fn is_null(self) -> bool {
        self.value.is_null()
    }

    pub fn is_same(self, other: Self) -> bool {
        !self.is_null() && std::ptr::eq(self.value, other.value)
    }

    /// Empty if there is no such entry.
    pub fn text(self, name: &str) -> String {
        self.get(name).texts().pop().unwrap_or_default()
    }

    /// The items of a list, or one value.
    pub fn texts(self) -> Vec<String> {
        items(Some(self.value)).iter().filter(|it| !it.is_null()).map(|it| it.to_text().into_owned()).collect()
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        items(Some(self.value)).iter().map(move |item| self.at(Some(item)))
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let object = if let Value::Object(object) = self.value { Some(object) } else { None };
        object.into_iter().flat_map(|object| object.iter()).map(move |(name, value)| (name, self.at(Some(value))))
    }

    /// Looks through the wrappers that make a schema nullable, or give it a description.
    fn unwrapped(self) -> Self {
        let choices = ["oneOf", "anyOf", "allOf"].into_iter().flat_map(|name| self.get(name).items());
        match Vec::from_iter(choices.filter(|choice| choice.text("type") != "null"))[..] {
            [only] if self.get("properties").is_null() => only,
            _ => self,
        }
    }

    pub fn properties(self) -> IndexMap<&'a str, Self> {
        let (mut properties, mut level) = (IndexMap::new(), vec![self.unwrapped()]);
        for _ in 0..=MAX_DEPTH {
            let own = level.iter().flat_map(|schema| schema.get("properties").entries());
            for (name, schema) in own.filter(|(_, schema)| schema.text("writeOnly") != "true") {
                properties.entry(name).or_insert(schema.unwrapped());
            }
            level = level.iter().flat_map(|schema| schema.get("allOf").items()).take(MAX_COLUMNS).collect();
        }
        properties
    }

    /// The schema of a list's rows, if it is a list of objects.
    pub fn rows(self) -> Option<Self> {
        Some(self.unwrapped().get("items").unwrapped()).filter(|rows| !rows.properties().is_empty())
    }

    pub fn field_type(self) -> FieldType {
        let mut types = self.get("type").texts();
        types.retain(|name| name != "null");
        match (types.join(" ").as_str(), self.text("format").as_str()) {
            ("integer", "uint64") => FieldType::Decimal,
            ("integer", _) => FieldType::Integer,
            ("number", _) | ("string", "decimal") => FieldType::Decimal,
            ("boolean", _) => FieldType::Boolean,
            ("string", "date") => FieldType::Date,
            ("string", "date-time") => FieldType::DateTime,
            ("string", _) => FieldType::Text,
            ("array", _) => FieldType::Array,
            _ => FieldType::Json,
        }
    }

    /// The columns of rows with this schema, by their paths.
    pub fn columns(self) -> IndexMap<Vec<String>, Option<FieldType>> {
        let mut columns = IndexMap::new();
        self.declare(&[], &[], &mut columns);
        columns
    }

    fn declare(self, above: &[String], holders: &[Self], columns: &mut IndexMap<Vec<String>, Option<FieldType>>) {
        let holders = [holders, &[self]].concat();
        for (name, schema) in self.properties() {
            let path = [above, &[name.to_owned()]].concat();
            let has_room = path.len() < MAX_DEPTH && columns.len() < MAX_COLUMNS;
            if has_room && !schema.properties().is_empty() && !holders.iter().any(|it| it.is_same(schema)) {
                schema.declare(&path, &holders, columns);
            } else {
                columns.insert(path, Some(schema.field_type()));
            }
        }
    }
}
