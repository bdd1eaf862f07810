//! Watermarks that the source gives itself: tokens and delta links.

use inlet_http::{Answer, Session};
use inlet_plan::{DELTA_SINCE, Incremental, Query, Template, WatermarkKind};
use inlet_ports::Watermark;
use inlet_value::path::find;
use inlet_value::{Fault, Redactor, Result, SealedText, Value};
use url::Url;

use crate::paging;
use crate::template::{Filling, RequestArguments};

/// The statuses with which sources refuse a token that has expired or is unknown.
pub const REFUSALS: [u16; 5] = [400, 404, 409, 410, 422];

const DELTA_LINKS: [&[&str]; 3] = [&["@odata.deltaLink"], &["@deltaLink"], &["d", "__delta"]];

/// Where answers have their token.
pub struct TokenPlace {
    paths: Vec<Vec<String>>,
    /// The request has no place for a token, so it must be an address.
    is_link: bool,
}

impl TokenPlace {
    pub fn of(incremental: &Incremental, query: &Query) -> Option<Self> {
        let paths = match &incremental.kind {
            WatermarkKind::Instant | WatermarkKind::Number | WatermarkKind::FilesRead => return None,
            WatermarkKind::Token(path) => vec![path.clone()],
            WatermarkKind::DeltaLink => DELTA_LINKS.map(|path| path.iter().map(ToString::to_string).collect()).into(),
        };
        Some(Self { paths, is_link: incremental.arg.is_none() && !query.mentions(DELTA_SINCE) })
    }

    pub fn token_in(&self, answer: &Answer, envelope: &Value, redactor: &Redactor) -> Result<Option<SealedText>> {
        let token = self.paths.iter().find_map(|path| find(envelope, path));
        let Some(token @ (Value::Text(_) | Value::Number(_))) = token.filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        let is_address = |text: &str| link(text).is_some() || text.starts_with('/') || text.contains('?');
        if self.is_link && self.paths.len() == 1 && !is_address(&token.to_text()) {
            return Err(Fault::permanent(format!("the token at `{}` is no URL", self.paths[0].join(".")))
                .remedy("Name the parameter that takes it as `incremental.arg`."));
        }
        Ok(Some(match self.is_link {
            true => redactor.seal(paging::resolve(&token.to_text(), &answer.url, envelope)?.as_str()),
            false => redactor.seal(&token.to_text()),
        }))
    }

    pub fn notice(&self) -> String {
        format!("no answer has a token at `{}`, so the next run reads everything again.", self.paths[0].join("."))
    }
}

pub fn watermark(token: &SealedText) -> Watermark {
    Watermark::Token(serde_json::to_string(token).expect("sealed text is plain data"))
}

/// `None` for a watermark of another kind or adapter, or with a secret that is no longer set.
pub async fn unseal(watermark: &Watermark, session: &Session) -> Option<String> {
    let Watermark::Token(text) = watermark else { return None };
    session.unseal(&serde_json::from_str(text).ok()?).await.ok()
}

/// `token` is `None` on a full read.
pub fn add_to(arguments: &mut RequestArguments, incremental: &Incremental, token: Option<&str>) {
    arguments.link = token.and_then(link);
    let filling = match token.filter(|_| arguments.link.is_none()) {
        Some(token) => Filling::Data(token.into()),
        None => Filling::Nothing,
    };
    for name in incremental.arg.iter().map(String::as_str).chain([DELTA_SINCE]) {
        arguments.set(name, filling.clone());
    }
}

pub fn link(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// A service gives a delta link only if it is asked to.
pub fn tracking_changes(query: &Query) -> Query {
    const PREFERENCE: &str = "odata.track-changes";
    let mut action = inlet_plan::Action::clone(&query.action);
    let own = Template::Value(PREFERENCE.into());
    match action.headers.iter_mut().find(|(name, _)| name.eq_ignore_ascii_case("prefer")) {
        Some((_, Template::Value(given))) if given.to_text().contains("track-changes") => {}
        Some((_, given)) => *given = Template::List(vec![own, given.clone()]),
        None => action.headers.push(("Prefer".to_owned(), own)),
    }
    Query { action: action.into(), ..query.clone() }
}
