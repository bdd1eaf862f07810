//! `HttpRequester` and `RequestOption`: what goes where in a request.

use inlet_value::path::items;
use inlet_value::{Fault, Object, Result, Value};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::Url;

use crate::authenticator::Authenticator;
use crate::component::Component;
use crate::template::{JinjaTemplate, Templates, steps, to_python};
use crate::{Compiled, Context, Credential, ErrorHandler, Partition, Refusal};

/// What would end a value in a path or a query. Slashes stay, since many services have them in their ids.
const IN_ADDRESS: &AsciiSet = &CONTROLS.add(b' ').add(b'?').add(b'#').add(b'&').add(b'+').add(b'\\');

pub struct Requester {
    base: JinjaTemplate,
    path: Option<JinjaTemplate>,
    method: String,
    params: Option<Templates>,
    headers: Option<Templates>,
    /// A form, or text.
    data: Option<Templates>,
    json: Option<Templates>,
    authenticator: Option<Authenticator>,
    pub error_handler: ErrorHandler,
}

/// A request without its credential, unless that belongs in the body. It has no `Debug`, since it may hold secrets.
pub struct PlannedRequest {
    pub method: String,
    pub url: Url,
    pub params: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    pub body: Option<PlannedBody>,
}

pub enum PlannedBody {
    Form(Vec<(String, String)>),
    Json(Value),
    Text(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OptionPlace {
    Param,
    Header,
    Form,
    Json,
}

#[derive(Clone)]
pub struct RequestOption {
    pub place: OptionPlace,
    /// It has several steps only in a JSON body.
    path: Vec<JinjaTemplate>,
}

/// What the paginator, the partition and the cursor add to a request.
#[derive(Default)]
pub struct Injections {
    values: Vec<(OptionPlace, Vec<String>, Value)>,
    /// Replaces the path.
    pub link: Option<String>,
}

impl RequestOption {
    pub fn compile(holder: &Component<'_>, key: &str) -> Compiled<Option<Self>> {
        holder.child(key, "RequestOption")?.as_ref().map(Self::of).transpose()
    }

    pub fn of(option: &Component<'_>) -> Compiled<Self> {
        let place = match option.needed("inject_into", Component::text)?.as_str() {
            "request_parameter" => OptionPlace::Param,
            "header" => OptionPlace::Header,
            "body_data" => OptionPlace::Form,
            "body_json" => OptionPlace::Json,
            other => return Err(Refusal::unbuilt(&format!("inject_into: {other}"))),
        };
        let path = match option.template("field_name")? {
            Some(name) => vec![name],
            None => option.needed("field_path", |it, key| Ok(Some(it.path(key)?).filter(|path| !path.is_empty())))?,
        };
        Ok(Self { place, path })
    }

    pub fn header(name: JinjaTemplate) -> Self {
        Self { place: OptionPlace::Header, path: vec![name] }
    }

    pub fn name(&self, context: &Context) -> Result<String> {
        Ok(steps(&self.path, context)?.join("."))
    }
}

impl Injections {
    pub fn add(&mut self, option: Option<&RequestOption>, context: &Context, value: Value) -> Result<()> {
        if let Some(option) = option.filter(|_| !value.is_null()) {
            self.values.push((option.place, steps(&option.path, context)?, value));
        }
        Ok(())
    }

    fn onto(&self, place: OptionPlace, own: Value) -> Value {
        self.values.iter().filter(|(own, ..)| *own == place).fold(own, |mut all, (_, path, value)| {
            all.set_nested(&path.iter().map(String::as_str).collect::<Vec<_>>(), value.clone());
            all
        })
    }

    /// A list repeats its name.
    fn pairs(&self, place: OptionPlace, own: Option<&Templates>, context: &Context) -> Result<Vec<(String, String)>> {
        let own = own.map(|own| own.fields(context)).transpose()?.unwrap_or_default();
        let Value::Object(fields) = self.onto(place, Value::Object(own)) else { return Ok(Vec::new()) };
        let values =
            |value| if matches!(value, &Value::List(_)) { items(Some(value)) } else { std::slice::from_ref(value) };
        let pairs = fields.iter().flat_map(|(name, value)| values(value).iter().map(move |value| (name, value)));
        Ok(pairs.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), to_python(value))).collect())
    }
}

impl Requester {
    pub(crate) fn compile(requester: &Component<'_>) -> Compiled<Self> {
        requester.expect("HttpRequester", &["query_properties", "fetch_properties_from_endpoint"])?;
        let (mut data, mut json) =
            (requester.templates("request_body_data")?, requester.templates("request_body_json")?);
        if let Some(body) = requester.child("request_body", "")? {
            match body.kind() {
                "RequestBodyPlainText" | "RequestBodyUrlEncodedForm" => data = body.templates("value")?,
                "RequestBodyJsonObject" | "RequestBodyGraphQL" => json = body.templates("value")?,
                _ => return body.unknown(),
            }
        }
        let params = requester.templates("request_parameters")?;
        if requester.data("request_parameters")?.is_some_and(|it| it.to_string().contains("\"QueryProperties\"")) {
            return Err(Refusal::unbuilt("QueryProperties"));
        }
        let authenticator = requester.child("authenticator", "")?;
        Ok(Self {
            base: requester.template("url")?.map_or_else(|| requester.needed("url_base", Component::template), Ok)?,
            path: requester.template("path")?,
            method: requester.text("http_method")?.unwrap_or_else(|| "GET".into()).to_uppercase(),
            headers: requester.templates("request_headers")?,
            authenticator: authenticator.as_ref().map(Authenticator::compile).transpose()?.flatten(),
            error_handler: ErrorHandler::compile(requester)?,
            params,
            data,
            json,
        })
    }

    /// Those that may select records.
    pub(crate) fn templates(&self) -> impl Iterator<Item = &JinjaTemplate> {
        let parts = [&self.params, &self.headers, &self.data, &self.json].into_iter().flatten();
        [&self.base].into_iter().chain(&self.path).chain(parts.flat_map(Templates::leaves))
    }

    pub fn credential(&self, context: &Context) -> Result<Option<Credential>> {
        Ok(self.authenticator.as_ref().map(|it| it.credential(context)).transpose()?.flatten())
    }

    /// The origin that gets the credential. It follows from the config alone, so no record can choose it.
    pub fn origin(&self, context: &Context) -> Result<Url> {
        let mut url = self.url(context, None).or_else(|_| address(&self.base.text(context)?))?;
        url.set_path("");
        url.set_query(None);
        Ok(url)
    }

    /// Its own origin, and that of its login.
    pub(crate) fn addresses(&self, context: &Context) -> Vec<Url> {
        let login = self.credential(context).ok().flatten().and_then(|credential| credential.address().cloned());
        self.origin(context).into_iter().chain(login).collect()
    }

    pub(crate) fn is_in_an_address(&self, property: &str) -> bool {
        let is_in_authority = |template: &JinjaTemplate| {
            let start = template.source().split(property).next().filter(|start| *start != template.source());
            start.is_some_and(|start| start.rsplit("://").next().is_some_and(|rest| !rest.contains('/')))
        };
        let whole_path = self.path.iter().filter(|path| path.source().starts_with("http"));
        let logins = self.authenticator.iter().flat_map(Authenticator::addresses);
        [&self.base].into_iter().chain(whole_path).chain(logins).any(is_in_authority)
    }

    pub(crate) fn base(&self) -> &JinjaTemplate {
        &self.base
    }

    fn url(&self, context: &Context, link: Option<&str>) -> Result<Url> {
        let base = self.base.text(context)?;
        let own = self.path.as_ref().filter(|_| link.is_none()).map(|path| path.text(context)).transpose()?;
        let path = link.or(own.as_deref()).unwrap_or_default().trim().trim_start_matches('/');
        if path.is_empty() || is_link(path) {
            return address(if path.is_empty() { &base } else { path });
        }
        let base = address(&format!("{}/", base.trim().trim_end_matches('/')))?;
        let mut url = base.join(&format!("./{path}")).map_err(|_| no_address(path))?;
        // Python drops empty steps when it joins addresses, and manifests have come to rely on that.
        while url.path().contains("//") {
            url.set_path(&url.path().replace("//", "/"));
        }
        Ok(url)
    }

    pub(crate) fn request(
        &self,
        context: &Context,
        slice: &Partition,
        mut added: Injections,
    ) -> Result<PlannedRequest> {
        let starts_with_value = self.path.as_ref().unwrap_or(&self.base).source().starts_with("{{");
        let escaped = escaped_slice(slice, starts_with_value);
        let url = self.url(&context.with_slice(&escaped), added.link.as_deref())?;
        if let Some(step) = self.path_traversal(context, slice)? {
            return Err(Fault::permanent(format!("the value `{step}` would lead the request to another path"))
                .remedy("Correct the record at the source."));
        }
        let context = &context.with_slice(slice);
        self.authenticator.iter().try_for_each(|it| it.inject_into_body(context, &mut added))?;
        let mut params = added.pairs(OptionPlace::Param, self.params.as_ref(), context)?;
        // A link to the next page may bring these along.
        params.retain(|(name, value)| url.query_pairs().all(|own| (&*own.0, &*own.1) != (name, value)));
        let headers = added.pairs(OptionPlace::Header, self.headers.as_ref(), context)?;
        Ok(PlannedRequest { method: self.method.clone(), body: self.body(context, &added)?, url, params, headers })
    }

    /// The address's path, if a value has put `.` or `..` into it.
    fn path_traversal(&self, context: &Context, slice: &Partition) -> Result<Option<String>> {
        let climbs = |text: &str| {
            let path = percent_decode_str(text.split('?').next().unwrap_or_default()).decode_utf8_lossy();
            path.split('/').filter(|step| [".", ".."].contains(&step.trim())).count()
        };
        let filled = escaped_slice(slice, false);
        for template in [&self.base].into_iter().chain(&self.path).filter(|it| it.source().contains("stream_")) {
            let text = template.text(&context.with_slice(&filled))?;
            if climbs(&text) > climbs(template.source()) {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }

    fn body(&self, context: &Context, added: &Injections) -> Result<Option<PlannedBody>> {
        let own = self.json.as_ref().map(|json| json.value(context)).transpose()?.unwrap_or_default();
        // JSON that is written as text, with its `true` and `null`, is no Python literal.
        let own = own.as_str().and_then(|text| inlet_value::json::parse(text.as_bytes()).ok()).unwrap_or(own);
        let json = added.onto(OptionPlace::Json, own);
        if crate::template::is_true(&json) {
            return Ok(Some(PlannedBody::Json(json)));
        }
        if let Some(Templates::Leaf(template)) = &self.data
            && let Value::Text(text) = template.value(context)?
        {
            return Ok(Some(PlannedBody::Text(text.into())));
        }
        let fields = added.pairs(OptionPlace::Form, self.data.as_ref(), context)?;
        Ok((!fields.is_empty()).then_some(PlannedBody::Form(fields)))
    }
}

fn is_link(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// The slice with its texts escaped for an address. `may_be_link` says that a value may be the whole address.
fn escaped_slice(slice: &Partition, may_be_link: bool) -> Partition {
    let escape = |object| as_text_in_address(object, may_be_link);
    Partition { values: escape(&slice.values), extra_fields: escape(&slice.extra_fields) }
}

fn as_text_in_address(object: &Object, may_be_link: bool) -> Object {
    let escaped = |value: &Value| match value {
        Value::Text(text) if !(may_be_link && is_link(text)) => {
            // Some services give their ids escaped already, so only a `%` that begins no escape is one.
            let is_escape = |rest: &str| rest.get(..2).is_some_and(|it| it.bytes().all(|it| it.is_ascii_hexdigit()));
            let mut parts = text.split('%').map(|part| (is_escape(part), utf8_percent_encode(part, IN_ADDRESS)));
            let first = parts.next().map(|(_, first)| first.to_string()).unwrap_or_default();
            parts
                .fold(first, |all, (is_escape, part)| format!("{all}%{}{part}", if is_escape { "" } else { "25" }))
                .into()
        }
        Value::Object(inner) => Value::Object(as_text_in_address(inner, may_be_link)),
        other => other.clone(),
    };
    object.iter().map(|(name, value)| (name, escaped(value))).collect()
}

pub fn address(text: &str) -> Result<Url> {
    Url::parse(text.trim()).ok().filter(|url| is_link(url.as_str())).ok_or_else(|| no_address(text))
}

fn no_address(text: &str) -> Fault {
    Fault::permanent(format!("the manifest leads to `{text}`, which is no HTTP address")).remedy("Check `config`.")
}
