//! A source whose answers a test scripts, served on a free loopback port.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Response};
use bytes::Bytes;
use futures::{StreamExt, stream};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

type Handler = Arc<dyn Fn(&Request) -> Answer + Send + Sync>;

/// Stops serving when it is dropped. A path without a route answers 404.
pub struct TestSource {
    url: String,
    script: Arc<Script>,
    server: JoinHandle<()>,
}

#[derive(Default)]
struct Script {
    routes: Mutex<HashMap<String, Handler>>,
    requests: Mutex<Vec<Request>>,
}

impl TestSource {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free loopback port");
        let url = format!("http://{}", listener.local_addr().expect("the listener's address"));
        let script = Arc::<Script>::default();
        let app = axum::Router::new().fallback(serve).with_state(script.clone());
        let server = tokio::spawn(async { axum::serve(listener, app).await.expect("the test source serves") });
        Self { url, script, server }
    }

    /// Without a trailing slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Sets or replaces what `path` answers, for any method. A path that ends in `*` stands for all that begin so.
    pub fn route(&self, path: &str, handler: impl Fn(&Request) -> Answer + Send + Sync + 'static) {
        self.script.routes.lock().unwrap().insert(path.to_owned(), Arc::new(handler));
    }

    /// `path` always answers with this JSON, given as text or as a `serde_json::Value`.
    pub fn rows(&self, path: &str, json: impl ToString) {
        self.answers(path, [Answer::json(json)]);
    }

    /// `path` gives these answers in turn, and the last one from then on.
    pub fn answers(&self, path: &str, answers: impl IntoIterator<Item = Answer>) {
        let waiting = Mutex::new(Vec::from_iter(answers));
        self.route(path, move |_| {
            let mut waiting = waiting.lock().unwrap();
            if waiting.len() > 1 { waiting.remove(0) } else { waiting[0].clone() }
        });
    }

    /// Every request so far, in the order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.script.requests.lock().unwrap().clone()
    }

    /// The path and decoded query of every request so far, such as `/items?page=2`.
    pub fn targets(&self) -> Vec<String> {
        self.requests().iter().map(Request::target).collect()
    }

    pub fn forget_requests(&self) {
        self.script.requests.lock().unwrap().clear();
    }
}

impl Drop for TestSource {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(State(script): State<Arc<Script>>, head: Parts, body: Bytes) -> Response<Body> {
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: head.uri.query().unwrap_or_default().to_owned(),
        headers: head.headers,
        body,
    };
    script.requests.lock().unwrap().push(request.clone());
    let answer = script.handler(&request.path).map_or_else(|| Answer::status(404), |handler| handler(&request));
    if !answer.delay.is_zero() {
        tokio::time::sleep(answer.delay).await;
    }
    answer.into_response()
}

impl Script {
    fn handler(&self, path: &str) -> Option<Handler> {
        let routes = self.routes.lock().unwrap();
        let by_prefix =
            || routes.iter().find(|(route, _)| route.strip_suffix('*').is_some_and(|start| path.starts_with(start)));
        routes.get_key_value(path).or_else(by_prefix).map(|(_, handler)| handler.clone())
    }
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// As sent, still encoded.
    pub path: String,
    /// As sent, still encoded.
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    /// The first query parameter of this name, decoded.
    pub fn param(&self, name: &str) -> Option<String> {
        first_named(self.query.as_bytes(), name)
    }

    /// The first field of this name in a form body, decoded.
    pub fn form_field(&self, name: &str) -> Option<String> {
        first_named(&self.body, name)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).and_then(|value| value.to_str().ok())
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).expect("the request's body is JSON")
    }

    /// The path and the decoded query.
    pub fn target(&self) -> String {
        let pairs = url::form_urlencoded::parse(self.query.as_bytes()).map(|(name, value)| format!("{name}={value}"));
        let query = pairs.collect::<Vec<_>>().join("&");
        if query.is_empty() { self.path.clone() } else { format!("{}?{query}", self.path) }
    }
}

fn first_named(encoded: &[u8], name: &str) -> Option<String> {
    url::form_urlencoded::parse(encoded).find(|(found, _)| found == name).map(|(_, value)| value.into_owned())
}

#[derive(Debug, Clone)]
pub struct Answer {
    status: u16,
    headers: Vec<(String, String)>,
    body: Bytes,
    cut_off: bool,
    delay: Duration,
}

impl Answer {
    /// An answer without a body.
    pub fn status(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Bytes::new(), cut_off: false, delay: Duration::ZERO }
    }

    /// Takes text or a `serde_json::Value`.
    pub fn json(json: impl ToString) -> Self {
        Self::bytes("application/json", json.to_string())
    }

    pub fn bytes(content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..Self::status(200) }.header("content-type", content_type)
    }

    #[must_use]
    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// The connection breaks after half of the body.
    #[must_use]
    pub fn cut_off(self) -> Self {
        Self { cut_off: true, ..self }
    }

    /// Waits in real time before it answers.
    #[must_use]
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    fn into_response(self) -> Response<Body> {
        let head = Response::builder().status(self.status);
        let head = self.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        let body = if self.cut_off { half_of(&self.body) } else { Body::from(self.body) };
        head.body(body).expect("the scripted status and headers are valid")
    }
}

fn half_of(body: &Bytes) -> Body {
    let breakage = async {
        // Lets the server send what it has before the stream fails.
        tokio::task::yield_now().await;
        Err(std::io::Error::other("the script cuts this answer off"))
    };
    Body::from_stream(stream::iter([Ok(body.slice(..body.len() / 2))]).chain(stream::once(breakage)))
}
