//! Builds a request from an action and its arguments.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use inlet_http::{Request, Session};
use inlet_plan::{
    Action, Api, Body, CONDITIONS, DELTA_SINCE, Format, GraphQl, JOB_ID, MAX_RECORDS, Method, PARENT_KEYS, PART, Query,
    Setting, Template, names_in,
};
use inlet_value::{Fault, Object, Result, Value, names_a_credential};
use url::Url;

use super::template::{Filling, RequestArguments};

/// An action whose settings and secrets are looked up.
pub struct PreparedAction {
    pub action: Arc<Action>,
    /// The arguments that have a placeholder. Any other is sent under its own name.
    pub placed: HashSet<String>,
    /// The action's requests carry credentials, from `auth` or from the action itself.
    pub has_credentials: bool,
    settings: HashMap<Setting, String>,
    /// The stream's own arguments, and the secrets and settings within text.
    constants: RequestArguments,
}

/// The values that ask for one page.
#[derive(Default)]
pub struct PageValues<'a> {
    pub values: Vec<(&'a str, Value)>,
    pub in_body: bool,
}

impl PreparedAction {
    pub async fn new(query: &Query, session: &Session) -> Result<Self> {
        let (action, mut constants) = (query.action.clone(), RequestArguments::default());
        let mut placed: HashSet<_> = query.texts().flat_map(names_in).map(str::to_owned).collect();
        placed.extend([DELTA_SINCE, PARENT_KEYS, CONDITIONS, JOB_ID, PART].map(str::to_owned));
        placed.extend(action.fragments.iter().map(|fragment| fragment.name.clone()));
        for (name, setting) in placed.iter().filter_map(|name| Some((name, Setting::named(name)?))) {
            constants.set(name, Filling::Data(session.setting(&setting).await?.into()));
        }
        for (name, setting) in &query.args {
            constants.set(name, Filling::Own(session.setting(setting).await?.into()));
        }
        constants.set(CONDITIONS, Filling::Nothing);
        let limit = query.max_records.map(|limit| Filling::Own(limit.cast_signed().into()));
        constants.set(MAX_RECORDS, limit.unwrap_or(Filling::Nothing));
        constants.join.clone_from(&action.join);

        let mut settings = HashMap::new();
        let query = action.path.split_once('?').map_or("", |(_, query)| query);
        let mut texts: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        for (name, leaf) in action.leaves() {
            let text = match leaf {
                Template::Setting(setting) => {
                    settings.entry(setting.clone()).or_insert(session.setting(setting).await?).clone()
                }
                Template::Value(Value::Text(text)) => text.to_string(),
                _ => continue,
            };
            texts.push((name.to_owned(), text));
        }
        if let Some(Body::Text(Template::Value(Value::Text(text)))) = &action.body {
            texts.extend(credentials_in(text));
        }
        for (name, text) in
            texts.iter().filter(|(name, text)| names_a_credential(name) && names_in(text).next().is_none())
        {
            // Given `Bearer abc`, a service echoes only the last word.
            let credential = text.split_whitespace().last().unwrap_or_default();
            // A short value under such a name, as in `key: id`, is a word that rows may well hold.
            if credential.len() >= 8 {
                session.redactor().learn(&format!("`{name}` of `{}`", action.key), credential);
            }
        }
        let in_base_url = session.url("").query_pairs().any(|(name, _)| names_a_credential(&name));
        let has_credentials = session.has_credentials()
            || in_base_url
            || settings.keys().any(|setting| session.is_secret(setting))
            || placed.iter().filter_map(|name| Setting::named(name)).any(|setting| session.is_secret(&setting))
            || texts.iter().any(|(name, _)| names_a_credential(name));
        Ok(Self { action, placed, has_credentials, settings, constants })
    }

    /// `arguments` with the constants that they lack.
    pub fn with_constants(&self, arguments: &RequestArguments) -> RequestArguments {
        let mut all = self.constants.clone();
        arguments.iter().for_each(|(name, filling)| all.set(name, filling.clone()));
        all.link.clone_from(&arguments.link);
        all
    }

    pub fn request(&self, session: &Session, arguments: &RequestArguments, page: &PageValues<'_>) -> Result<Request> {
        let arguments = &mut self.with_constants(arguments);
        self.action.fragments.iter().for_each(|fragment| arguments.add_fragment(fragment));
        let method = match self.action.method {
            Method::Get => inlet_http::Method::GET,
            Method::Post => inlet_http::Method::POST,
        };
        let mut request = Request::new(method, session.url(&self.path(arguments)?));
        // Of a streamed answer, `bodyContains` sees only the start, and JSON may well end with its errors.
        request.is_streamed =
            self.action.format != Format::Json || self.action.errors.iter().all(|rule| rule.body_contains.is_none());
        request.set_header("accept", accepted(&self.action.format))?;
        for (name, value) in self.fill_flat(&self.action.headers, arguments)?.iter().filter(|(_, it)| !it.is_null()) {
            request.set_header(name, &texts_of(value).join(", "))?;
        }
        let mut params = self.fill_flat(&self.action.params, arguments)?;
        let mut in_body = Vec::new();
        for (name, filling) in arguments.iter().filter(|(name, _)| !self.placed.contains(*name)) {
            let value = match filling {
                Filling::LeftOut { .. } | Filling::Nothing => continue,
                Filling::Own(value) | Filling::Data(value) => value.clone(),
                Filling::Conditions(conditions) => {
                    let in_path =
                        request.url.query_pairs().filter(|(found, _)| found == name).map(|it| it.1.into_owned());
                    let configured = params.get(name).map_or_else(|| in_path.collect(), texts_of);
                    arguments.joined(&[configured, conditions.clone()].concat()).into()
                }
            };
            if self.action.declares(name) { in_body.push((name, value)) } else { params.insert(name, value) }
        }
        for (name, value) in &page.values {
            match page.in_body || self.action.api == Api::GraphQl {
                true => in_body.push((name, value.clone())),
                false => params.insert(name, value.clone()),
            }
        }
        for (name, value) in params.iter() {
            request.remove_params(|found, _| found == name);
            match texts_of(value) {
                // OData takes each of its options once, with commas between the items.
                texts if name.starts_with('$') && !texts.is_empty() => request.add_param(name, &texts.join(",")),
                texts => texts.iter().for_each(|text| request.add_param(name, text)),
            }
        }
        self.add_body(&mut request, arguments, &in_body)?;
        Ok(request)
    }

    fn path(&self, arguments: &RequestArguments) -> Result<String> {
        let (path, query) = self.action.path.split_once('?').unwrap_or((&self.action.path, ""));
        let is_step = |segment: &&str| matches!(*segment, "." | "..");
        let is_missing = names_in(path).any(|name| matches!(arguments.get(name), Some(Filling::LeftOut { .. })));
        let filled = Some(arguments.fill_url(path)).filter(|_| !is_missing);
        let filled = filled.filter(|it| it.split('/').filter(is_step).eq(path.split('/').filter(is_step)));
        let filled = filled.ok_or_else(|| {
            Fault::permanent(format!("the path `{path}` can't be filled: a value is missing, or is `.` or `..`"))
                .remedy("Send the value as a parameter, or leave such rows out with `filter`.")
        })?;
        let pairs =
            query.split('&').filter(|pair| !pair.split_once('=').is_some_and(|(_, value)| arguments.leaves_out(value)));
        let pairs = pairs.map(|pair| arguments.fill_url(pair));
        Ok(format!("{filled}?{}", pairs.collect::<Vec<_>>().join("&")))
    }

    fn add_body(
        &self,
        request: &mut Request,
        arguments: &RequestArguments,
        page_values: &[(&str, Value)],
    ) -> Result<()> {
        match &self.action.body {
            Some(Body::Form(fields)) => {
                let mut fields = self.fill_flat(fields, arguments)?;
                page_values.iter().for_each(|(name, value)| fields.insert(name, value.clone()));
                let pairs =
                    fields.iter().flat_map(|(name, value)| texts_of(value).into_iter().map(move |it| (name, it)));
                request.set_form(pairs);
            }
            Some(Body::Text(template)) => {
                let content_type = request.headers.get("content-type").and_then(|value| value.to_str().ok());
                let is_xml = content_type.is_some_and(|content_type| content_type.contains("xml"));
                let text = match template {
                    Template::Value(Value::Text(text)) if is_xml => arguments.fill_markup(text),
                    _ => self.fill(template, arguments).to_text().into_owned(),
                };
                request.set_body("text/plain; charset=utf-8", text);
            }
            Some(Body::GraphQl(GraphQl { query, operation, variables, .. })) => {
                let mut variables = Value::Object(self.fill_fields(variables, arguments));
                page_values.iter().for_each(|(name, value)| variables.set_nested(&dotted(name), value.clone()));
                let operation = operation.as_deref().map(|name| ("operationName", name.into()));
                let body = [("query", query.as_str().into()), ("variables", variables)].into_iter().chain(operation);
                request.set_json(&Value::Object(body.collect()));
            }
            None if page_values.is_empty() && self.action.method == Method::Get => {}
            None if page_values.is_empty() => {
                // Some servers answer 411 to a POST that doesn't say that it is empty.
                request.headers.insert(inlet_http::header::CONTENT_LENGTH, 0.into());
            }
            body => {
                let template = if let Some(Body::Json(template)) = body { Some(template) } else { None };
                let mut json = match template {
                    Some(Template::Object(fields)) => Value::Object(self.fill_fields(fields, arguments)),
                    Some(template) => self.fill(template, arguments),
                    None => Value::Object(Object::default()),
                };
                page_values.iter().for_each(|(name, value)| json.set_nested(&dotted(name), value.clone()));
                request.set_json(&json);
            }
        }
        Ok(())
    }

    /// For places that hold only text, where a list that fills a placeholder is joined with commas.
    fn fill_flat(&self, fields: &[(String, Template)], arguments: &RequestArguments) -> Result<Object> {
        let mut filled = Object::default();
        for (name, template) in sent(fields, arguments) {
            let value = match template {
                Template::Value(Value::Text(text)) if arguments.would_split(text) => {
                    return Err(Fault::permanent(format!("a key holds a comma, so `{name}` would take it for two"))
                        .remedy(format!(
                            "Put the placeholder in quotes, or repeat the parameter: `{name}: [\"{text}\"]`."
                        )));
                }
                Template::Value(Value::Text(text)) => match arguments.fill_value(text) {
                    list @ Value::List(_) => texts_of(&list).join(",").into(),
                    value => value,
                },
                _ => self.fill(template, arguments),
            };
            filled.insert(name, value);
        }
        Ok(filled)
    }

    fn fill_fields(&self, fields: &[(String, Template)], arguments: &RequestArguments) -> Object {
        sent(fields, arguments).map(|(name, template)| (name.as_str(), self.fill(template, arguments))).collect()
    }

    fn fill(&self, template: &Template, arguments: &RequestArguments) -> Value {
        let is_there = |it: &Template| !matches!(it, Template::Value(Value::Text(text)) if arguments.is_nothing(text));
        match template {
            Template::Value(Value::Text(text)) => arguments.fill_value(text),
            Template::Value(value) => value.clone(),
            Template::Setting(setting) => {
                self.settings.get(setting).map(|text| text.as_str().into()).unwrap_or_default()
            }
            Template::List(items) => {
                Value::List(items.iter().filter(|item| is_there(item)).map(|item| self.fill(item, arguments)).collect())
            }
            Template::Object(properties) => {
                let properties = properties.iter().filter(|(_, it)| is_there(it));
                Value::Object(properties.map(|(name, it)| (name.as_str(), self.fill(it, arguments))).collect())
            }
        }
    }
}

/// The parameters to send: all except those that consist only of a watermark, on a full read.
fn sent<'a>(
    fields: &'a [(String, Template)],
    arguments: &RequestArguments,
) -> impl Iterator<Item = &'a (String, Template)> {
    fields
        .iter()
        .filter(|(_, template)| !matches!(template, Template::Value(Value::Text(text)) if arguments.leaves_out(text)))
}

/// Points the first page's `request` at a next link. It keeps those of its own parameters that `is_carried` accepts and
/// the link lacks.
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

/// The names and values that a text body spells as `name=value`, `"name": "value"` or `<name>value</name>`.
fn credentials_in(text: &str) -> Vec<(String, String)> {
    let ends_name = |letter: char| !letter.is_alphanumeric() && !"-_".contains(letter);
    let (mut found, mut done) = (Vec::new(), 0);
    for piece in text.split_inclusive(ends_name) {
        let name = piece.trim_end_matches(ends_name);
        let rest = &text[done + name.len()..];
        done += piece.len();
        if !names_a_credential(name) {
            continue;
        }
        let value = match rest.trim_start_matches(['"', '\'', ' ']).strip_prefix(['=', ':']).map(str::trim_start) {
            Some(rest) if rest.starts_with(['"', '\'']) => rest[1..].split(&rest[..1]).next(),
            Some(rest) => rest.split(['&', ' ', '"', '\'', '<', '\n']).next(),
            None => {
                let content = rest.split_once('>').and_then(|(_, content)| content.split_once('<'));
                content.filter(|(_, behind)| behind.starts_with('/')).map(|(value, _)| value)
            }
        };
        found.extend(value.map(|value| (name.to_owned(), value.to_owned())));
    }
    found
}

fn accepted(format: &Format) -> &'static str {
    match format {
        Format::Json => "application/json",
        Format::JsonLines => "application/x-ndjson, application/jsonl, */*;q=0.5",
        Format::Csv(_) => "text/csv, */*;q=0.5",
        Format::Excel(_) => "*/*",
        Format::Xml => "application/xml, text/xml, */*;q=0.5",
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

fn dotted(name: &str) -> Vec<&str> {
    name.split('.').collect()
}
