//! From an action and its arguments to a request.

use std::collections::HashMap;
use std::sync::Arc;

use url::Url;

use super::template::{Arguments, Filling, placeholders};
use crate::fault::{Fault, Result};
use crate::http::{self, Request, Session, encode_segment, names_a_credential};
use crate::plan::{Action, Body, Method, Setting, Template};
use crate::value::{Object, Value};

/// An action whose settings and secrets are looked up.
pub struct Prepared {
    pub action: Arc<Action>,
    settings: HashMap<String, String>,
    secrets: HashMap<String, String>,
}

/// The values that ask for one page.
#[derive(Default)]
pub struct PageValues<'a> {
    pub values: Vec<(&'a str, Value)>,
    pub in_body: bool,
}

impl Action {
    /// The scalars, settings and secrets of its parameters, headers and body, each with its name.
    fn leaves(&self) -> Vec<(&str, &Template)> {
        let mut leaves = Vec::new();
        let mut collect = |name, leaf| leaves.push((name, leaf));
        let form = if let Some(Body::Form(fields)) = &self.body { fields.as_slice() } else { &[] };
        for (name, template) in self.params.iter().chain(&self.headers).chain(form) {
            template.leaves(name, &mut collect);
        }
        if let Some(Body::Text(template) | Body::Json(template)) = &self.body {
            template.leaves("", &mut collect);
        }
        leaves
    }

    /// Its path and every other text in which placeholders are filled.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        let texts = self.leaves().into_iter().filter_map(|(_, leaf)| match leaf {
            Template::Value(value) => value.as_str(),
            _ => None,
        });
        texts.chain([self.path.as_str()])
    }

    pub(crate) fn mentions(&self, name: &str) -> bool {
        self.texts().flat_map(placeholders).any(|(_, found)| found == name)
    }
}

impl Prepared {
    pub async fn new(action: Arc<Action>, session: &Session) -> Result<Self> {
        let (mut settings, mut secrets) = (HashMap::new(), HashMap::new());
        let query = action.path.split_once('?').map_or("", |(_, query)| query);
        let mut texts: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        for (name, leaf) in action.leaves() {
            let text = match leaf {
                Template::Env(key) => {
                    settings.entry(key.clone()).or_insert(session.setting(&Setting::Env(key.clone())).await?).clone()
                }
                Template::Secret(key) => {
                    secrets.entry(key.clone()).or_insert(session.setting(&Setting::Secret(key.clone())).await?).clone()
                }
                Template::Value(Value::Text(text)) => text.to_string(),
                _ => continue,
            };
            texts.push((name.to_owned(), text));
        }
        for (name, text) in texts.iter().filter(|(name, text)| names_a_credential(name) && !text.contains('{')) {
            // Of `Bearer abc`, a service echoes the last word alone.
            let credential = text.split_whitespace().last().unwrap_or_default();
            session.redactor().learn(&format!("`{name}` of `{}`", action.key), credential);
        }
        Ok(Self { action, settings, secrets })
    }

    pub fn request(&self, session: &Session, arguments: &Arguments, page: &PageValues<'_>) -> Result<Request> {
        let method = match self.action.method {
            Method::Get => http::Method::GET,
            Method::Post => http::Method::POST,
        };
        let mut request = Request::new(method, session.url(&self.path(arguments)?));
        request.set_header("accept", "application/json")?;
        for (name, template) in &self.action.headers {
            if let Some(value) = self.fill(template, arguments).filter(|value| !value.is_null()) {
                request.set_header(name, &texts_of(&value).join(", "))?;
            }
        }
        let mut params = self.fill_fields(&self.action.params, arguments);
        for (name, filling) in arguments.0.iter().filter(|(name, _)| self.is_parameter(name)) {
            if let Filling::Own(value) | Filling::Data(value) = filling {
                params.insert(name, value.clone());
            }
        }
        let in_body = if page.in_body { page.values.as_slice() } else { &[] };
        for (name, value) in page.values.iter().filter(|_| !page.in_body) {
            params.insert(name, value.clone());
        }
        for (name, value) in params.iter() {
            request.remove_params(|found, _| found == name);
            texts_of(value).iter().for_each(|text| request.add_param(name, text));
        }
        self.add_body(&mut request, arguments, in_body);
        Ok(request)
    }

    /// An argument that has no placeholder is sent under its own name.
    fn is_parameter(&self, name: &str) -> bool {
        name != super::watermark::DELTA_SINCE && !self.action.mentions(name)
    }

    fn path(&self, arguments: &Arguments) -> Result<String> {
        let (path, query) = self.action.path.split_once('?').unwrap_or((&self.action.path, ""));
        let is_step = |segment: &&str| matches!(*segment, "." | "..");
        let filled = arguments.fill(path, encode_segment);
        let filled = filled.filter(|it| it.split('/').filter(is_step).eq(path.split('/').filter(is_step)));
        let filled = filled.ok_or_else(|| {
            Fault::permanent(format!("the path `{path}` can't be filled: a value is missing, or is `.` or `..`"))
                .remedy("Send the value as a parameter, or leave such rows out with `filter`.")
        })?;
        let pairs = query.split('&').filter_map(|pair| arguments.fill(pair, encode_segment));
        Ok(format!("{filled}?{}", pairs.collect::<Vec<_>>().join("&")))
    }

    fn add_body(&self, request: &mut Request, arguments: &Arguments, page_values: &[(&str, Value)]) {
        match &self.action.body {
            Some(Body::Form(fields)) => {
                let mut fields = self.fill_fields(fields, arguments);
                page_values.iter().for_each(|(name, value)| fields.insert(name, value.clone()));
                let pairs =
                    fields.iter().flat_map(|(name, value)| texts_of(value).into_iter().map(move |it| (name, it)));
                request.set_form(pairs);
            }
            Some(Body::Text(template)) => {
                let is_xml = request.headers.get("content-type").is_some_and(|it| it.as_bytes().ends_with(b"xml"));
                let text = match template {
                    Template::Value(Value::Text(text)) if is_xml => {
                        arguments.fill(text, |value| quick_xml::escape::escape(value).into_owned())
                    }
                    _ => self.fill(template, arguments).map(|value| value.to_text().into_owned()),
                };
                request.set_body("text/plain; charset=utf-8", text.unwrap_or_default());
            }
            None if page_values.is_empty() && self.action.method == Method::Get => {}
            None if page_values.is_empty() => {
                // Some servers answer 411 to a POST that doesn't say that it is empty.
                request.headers.insert(http::header::CONTENT_LENGTH, 0.into());
            }
            body => {
                let template = if let Some(Body::Json(template)) = body { Some(template) } else { None };
                let filled = template.and_then(|template| self.fill(template, arguments));
                let mut json = filled.unwrap_or(Value::Object(Object::default()));
                page_values.iter().for_each(|(name, value)| set_nested(&mut json, name, value));
                request.set_json(&json);
            }
        }
    }

    fn fill_fields(&self, fields: &[(String, Template)], arguments: &Arguments) -> Object {
        fields.iter().filter_map(|(name, template)| Some((name.as_str(), self.fill(template, arguments)?))).collect()
    }

    /// `None` for what is left out, which takes along the lists and objects that held nothing else.
    fn fill(&self, template: &Template, arguments: &Arguments) -> Option<Value> {
        match template {
            Template::Value(Value::Text(text)) => arguments.fill_value(text),
            Template::Value(value) => Some(value.clone()),
            Template::Env(name) => self.settings.get(name).map(|text| text.as_str().into()),
            Template::Secret(name) => self.secrets.get(name).map(|text| text.as_str().into()),
            Template::List(items) => {
                let filled: Vec<_> = items.iter().filter_map(|item| self.fill(item, arguments)).collect();
                (items.is_empty() || !filled.is_empty()).then_some(Value::List(filled))
            }
            Template::Object(properties) => {
                let filled = self.fill_fields(properties, arguments);
                // A condition such as `{ field, operator, value }` means nothing without its value.
                let lost_value = properties.iter().any(|(name, _)| name == "value") && filled.get("value").is_none();
                (properties.is_empty() || !(filled.is_empty() || lost_value)).then_some(Value::Object(filled))
            }
        }
    }
}

/// Points the first page's `request` at a next link, with those of its parameters that `is_carried` and that the
/// link lacks.
pub fn follow(request: &mut Request, link: Url, is_carried: impl Fn(&str, &str) -> bool) {
    let first = std::mem::replace(&mut request.url, link);
    if first.origin() != request.url.origin() {
        return;
    }
    let pairs = first.query_pairs().filter(|(name, value)| !request.has_param(name) && is_carried(name, value));
    for (name, value) in pairs.collect::<Vec<_>>() {
        request.add_param(&name, &value);
    }
}

/// One text for each time that a parameter is sent.
fn texts_of(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::List(items) => items.iter().flat_map(texts_of).collect(),
        other => vec![other.to_text().into_owned()],
    }
}

fn set_nested(target: &mut Value, dotted_name: &str, value: &Value) {
    if !matches!(target, Value::Object(_)) {
        *target = Value::Object(Object::default());
    }
    let Value::Object(object) = target else { return };
    let Some((name, rest)) = dotted_name.split_once('.') else { return object.insert(dotted_name, value.clone()) };
    let mut inner = object.get_mut(name).map(std::mem::take).unwrap_or_default();
    set_nested(&mut inner, rest, value);
    object.insert(name, inner);
}
