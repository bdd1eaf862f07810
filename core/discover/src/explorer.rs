//! Calls the source. Rows are read through a checked package, so that what is printed is what was tried.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use inlet_http::{Answer, Method, Request, RetryState, Service, Session};
use inlet_plan::{Plan, RowOrigin, Setting};
use inlet_ports::Ports;
use inlet_value::{Fault, Instant, Redactor, Result, Value};
use url::Url;

use super::defaults;
use super::draft::{self, DraftAction, DraftConnector};
use super::pasted::with_pasted;
use super::sample::{RowSample, SampleSize};
use super::yaml::YamlNode;

/// Fewer retries than in a run, since the user is waiting and wrong guesses often get a 500.
const RETRIES: u32 = 2;

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Explorer {
    ports: Ports,
    session: Session,
    pub connector: DraftConnector,
}

impl Explorer {
    pub async fn open(ports: &Ports, connector: DraftConnector, pasted: HashMap<String, String>) -> Result<Self> {
        let (lender, no_tls) = (connector.access.as_ref().map(|access| &access.connector), Default::default());
        let ports = with_pasted(ports, pasted);
        let service = Service {
            base_url: lender.map_or(&connector.base_url, |it| &it.base_url),
            auth: lender.map_or(&connector.auth, |it| &it.auth),
            tls: lender.map_or(&no_tls, |it| &it.tls),
            timeout: TIMEOUT,
            retries: RETRIES,
        };
        let session = inlet_http::HttpClient::over(&ports).connect(service).await?;
        Ok(Self { ports, session, connector })
    }

    pub fn settle(&mut self, api: Option<&'static str>, base_url: &str) {
        (self.connector.api, self.connector.base_url) = (api, Setting::Literal(base_url.to_owned()));
    }

    pub fn redactor(&self) -> &Redactor {
        self.session.redactor()
    }

    pub async fn request(&self, url: &Url, params: &[(String, String)], accept: &str) -> Result<Request> {
        let mut request = Request::new(Method::GET, url.clone());
        request.set_header("accept", accept)?;
        params.iter().for_each(|(name, value)| request.add_param(name, value));
        for (name, secret) in &self.connector.secret_params {
            request.add_param(name, &self.session.setting(&Setting::Secret(secret.clone())).await?);
        }
        for (name, secret) in &self.connector.secret_headers {
            request.set_header(name, &self.session.setting(&Setting::Secret(secret.clone())).await?)?;
        }
        if let Some(access) = self.connector.access.as_ref().filter(|_| self.session.is_own(url)) {
            defaults::add_to_request(&access.connector, &self.session, &mut request).await?;
        }
        Ok(request)
    }

    /// Retries transient failures, and returns an answer with any other status.
    pub async fn send(&self, request: &Request) -> Result<Answer> {
        let deadline = self.ports.clock.now() + TimeDelta::seconds(20);
        self.session.call(request, &mut RetryState::default(), deadline).await?.answered()
    }

    pub fn refusal(&self, request: &Request, answer: &Answer) -> Fault {
        let fault = self.session.refusal(answer);
        let fault = match answer.status.as_u16() {
            401 | 403 => {
                fault.remedy("Check the credentials, which --bearer, --basic and --header take from a secret.")
            }
            404 | 405 | 410 => fault.remedy("Check the address."),
            _ => fault,
        };
        self.session.with_request(request, fault)
    }

    /// Requests an address that may not exist.
    pub async fn try_get(&self, url: &Url, params: &[(String, String)], accept: &str) -> Option<Answer> {
        let answer = self.send(&self.request(url, params, accept).await.ok()?).await.ok()?;
        answer.status.is_success().then_some(answer)
    }

    /// GraphQL servers send their errors under any status, so the body counts if it is JSON.
    pub async fn post(&self, url: &Url, params: &[(String, String)], body: &Value) -> Result<Value> {
        let mut request = self.request(url, params, "application/json").await?;
        request.method = Method::POST;
        request.set_json(body);
        let answer = self.session.send_once(&request).await?;
        let has_data = |body: &Value| body.get("data").is_some() || body.get("errors").is_some();
        let is_denied = matches!(answer.status.as_u16(), 401 | 403);
        answer.json().filter(|body| has_data(body) && !is_denied).ok_or_else(|| self.refusal(&request, &answer))
    }

    pub async fn read(&self, action: &DraftAction, extent: SampleSize) -> Result<RowSample> {
        self.read_changes(action, None, extent).await
    }

    /// `changes` has the stream's `incremental`, and the bound.
    pub async fn read_changes(
        &self,
        action: &DraftAction,
        changes: Option<(YamlNode, Instant)>,
        extent: SampleSize,
    ) -> Result<RowSample> {
        let (incremental, since) = changes.unzip();
        let plan = plan_of(&self.connector, action, incremental)?;
        RowSample::of_query(&self.ports, &plan, plan.mapping_named("rows")?, since, extent).await
    }
}

/// A package whose only mapping reads this action.
pub fn plan_of(connector: &DraftConnector, action: &DraftAction, incremental: Option<YamlNode>) -> Result<Plan> {
    let stream = [("key", "rows".into())].into_iter().chain(incremental.map(|node| ("incremental", node)));
    let mapping = YamlNode::map([
        ("key", "rows".into()),
        ("match", YamlNode::List(vec![YamlNode::pairs([("field", "number")])])),
    ]);
    let (access, address, files) = (&connector.access, &connector.base_url, connector.files());
    let connector = connector.node(vec![
        ("retries", YamlNode::Number(if connector.api == Some("program") { 0 } else { RETRIES.into() })),
        ("actions", YamlNode::List(vec![action.node("rows")])),
        ("streams", YamlNode::List(vec![YamlNode::map(stream)])),
        ("imports", YamlNode::map([("mappings", YamlNode::List(vec![mapping]))])),
    ]);
    let entity = YamlNode::map([("key", "rows".into()), ("fields", YamlNode::pairs([("number", "text")]))]);
    let package = YamlNode::map([
        ("key", "probe".into()),
        ("entities", YamlNode::List(vec![entity])),
        ("connectors", YamlNode::List(vec![connector])),
    ]);
    let mut plan = draft::check(&package.lines().join("\n"), files)?;
    if let Some(access) = access {
        access.check(address)?;
        plan.change_connectors(|draft| Some(access.lend(draft)));
        if let RowOrigin::Query(query) = &mut Arc::make_mut(&mut Arc::make_mut(&mut plan.mappings[0]).stream).origin {
            defaults::add_to_action(&access.connector, Arc::make_mut(&mut query.action));
        }
        plan.key.clone_from(&access.partition);
    }
    Ok(plan)
}
