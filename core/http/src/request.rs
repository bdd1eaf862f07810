//! An HTTP request, and the encoding of its parameters and body.

use std::sync::Arc;

use bytes::Bytes;
use inlet_ports::AddressRule;
use inlet_value::{Fault, Result, Value};
use percent_encoding::{AsciiSet, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use url::{Url, form_urlencoded};

use crate::Certificates;

/// Some OData servers know neither `%24filter` nor `+` for a space, so queries aren't encoded as forms are.
const QUERY: &AsciiSet =
    &inlet_value::SEGMENT.remove(b'$').remove(b',').remove(b':').remove(b'(').remove(b')').remove(b'*');

/// A request without its service's `auth`, which the session adds. It has no `Debug`, since it may hold secrets.
#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// The answer will be read as a stream, so a large one needn't be held in memory.
    pub is_streamed: bool,
    /// The session sets these for the origins that they are meant for.
    pub certificates: Option<Arc<Certificates>>,
    /// The session sets this for every request, whichever link or redirect has led to it.
    pub address_rule: Option<Arc<AddressRule>>,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
            is_streamed: false,
            certificates: None,
            address_rule: None,
        }
    }

    pub fn set_header(&mut self, name: &str, value: &str) -> Result<()> {
        let unfit = |what: &str| {
            Fault::permanent(format!("the {what} of the header `{name}` has a character that HTTP doesn't allow"))
                .remedy("Remove line breaks and other control characters from it.")
        };
        let name = HeaderName::try_from(name).map_err(|_| unfit("name"))?;
        self.headers.insert(name, HeaderValue::try_from(value.trim()).map_err(|_| unfit("value"))?);
        Ok(())
    }

    /// `content_type` applies unless a header has already set one.
    pub fn set_body(&mut self, content_type: &'static str, body: impl Into<Bytes>) {
        self.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        self.body = Some(body.into());
    }

    pub fn set_json(&mut self, body: &Value) {
        self.set_body("application/json", body.to_string());
    }

    pub fn set_form(&mut self, fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) {
        let mut form = form_urlencoded::Serializer::new(String::new());
        for (name, value) in fields {
            form.append_pair(name.as_ref(), value.as_ref());
        }
        self.set_body("application/x-www-form-urlencoded", form.finish());
    }

    pub fn has_param(&self, name: &str) -> bool {
        self.url.query_pairs().any(|(found, _)| found == name)
    }

    pub fn add_param(&mut self, name: &str, value: &str) {
        let pair = format!("{}={}", utf8_percent_encode(name, QUERY), utf8_percent_encode(value, QUERY));
        let query = match self.url.query() {
            None | Some("") => pair,
            Some(query) => format!("{query}&{pair}"),
        };
        self.url.set_query(Some(&query));
    }

    pub fn set_param(&mut self, name: &str, value: &str) {
        self.remove_params(|found, _| found == name);
        self.add_param(name, value);
    }

    /// The other parameters stay as they are spelled, since a link may be signed.
    pub fn remove_params(&mut self, is_unwanted: impl Fn(&str, &str) -> bool) {
        let Some(query) = self.url.query() else { return };
        let is_wanted = |pair: &&str| !form_urlencoded::parse(pair.as_bytes()).any(|(n, v)| is_unwanted(&n, &v));
        let query = query.split('&').filter(is_wanted).collect::<Vec<_>>().join("&");
        self.url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    }
}
