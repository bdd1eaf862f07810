//! Stands between the adapters and the emulator, and does what AWS does and the emulator doesn't.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use inlet_aws::{Aws, Resources};
use inlet_tests::emulator::{Emulator, config_for};
use reqwest::StatusCode;
use serde_json::{Value, json};

#[derive(Clone)]
pub enum Mishap {
    /// The request isn't passed on.
    Answer(u16, Value),
    /// The request takes effect, and the answer is a server error.
    LoseAnswer,
    /// The function takes a part out of the request, and gives properties to put in the answer.
    Withhold(fn(&mut Value) -> Value),
}

impl Mishap {
    pub fn refusal(code: &str) -> Self {
        Self::Answer(400, json!({ "__type": format!("com.amazonaws.dynamodb.v20120810#{code}"), "message": code }))
    }
}

type Script = Arc<Mutex<VecDeque<(&'static str, Mishap)>>>;

pub struct Proxy {
    pub aws: Aws,
    pub resources: Resources,
    script: Script,
}

impl Proxy {
    pub async fn start() -> Self {
        let (resources, script) = (Emulator::shared().resources().await, Script::default());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = config_for(&format!("http://{}", listener.local_addr().unwrap()));
        tokio::spawn(
            axum::serve(listener, axum::Router::new().fallback(serve).with_state(script.clone())).into_future(),
        );
        Self { aws: Aws::new(&config, &resources), resources, script }
    }

    /// For the next requests to `operation`, in turn. S3's operations go by their HTTP method.
    pub fn plan(&self, operation: &'static str, mishaps: impl IntoIterator<Item = Mishap>) {
        self.script.lock().unwrap().extend(mishaps.into_iter().map(|mishap| (operation, mishap)));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.script.lock().unwrap().is_empty(), "a planned mishap never happened");
    }
}

async fn serve(State(script): State<Script>, request: Parts, body: Bytes) -> Response {
    let operation = request.headers.get("x-amz-target").and_then(|target| target.to_str().ok()?.rsplit('.').next());
    let operation = operation.unwrap_or(request.method.as_str());
    let mishap = {
        let mut script = script.lock().unwrap();
        script.iter().position(|(planned, _)| *planned == operation).and_then(|next| script.remove(next))
    };
    match mishap.map(|(_, mishap)| mishap) {
        None => {
            let answer = forward(request, body).await;
            (answer.status(), answer.headers().clone(), answer.bytes().await.unwrap()).into_response()
        }
        Some(Mishap::Answer(status, body)) => (StatusCode::from_u16(status).unwrap(), body.to_string()).into_response(),
        Some(Mishap::LoseAnswer) => {
            forward(request, body).await;
            (StatusCode::INTERNAL_SERVER_ERROR, "{}").into_response()
        }
        Some(Mishap::Withhold(split)) => {
            let mut body = serde_json::from_slice(&body).unwrap();
            let Value::Object(withheld) = split(&mut body) else { panic!("properties are an object") };
            let mut answer: Value = forward(request, body.to_string().into()).await.json().await.unwrap();
            answer.as_object_mut().unwrap().extend(withheld);
            answer.to_string().into_response()
        }
    }
}

async fn forward(mut request: Parts, body: Bytes) -> reqwest::Response {
    request.headers.remove("content-length");
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let url = format!("{}{}", Emulator::shared().url(), request.uri);
    client.request(request.method, url).headers(request.headers).body(body).send().await.unwrap()
}
