//! An alert's text. Its causes may quote a source, so they go only where the receiver reads no markup.

use inlet_plan::AlertFormat;
use inlet_ports::RunId;
use inlet_value::Instant;
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::{ImporterStatus, Light};

/// Slack takes 3,000 characters in a section, and escaping can make five of one.
const MAX_CAUSE_CHARACTERS: usize = 590;
const MAX_CAUSES: usize = 8;

#[derive(Serialize)]
pub struct HealthChange<'a> {
    package: &'a str,
    importer: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    connection: Option<&'a str>,
    health: Light,
    previous: Light,
    /// Only of keys and Inlet's own words.
    text: String,
    causes: Vec<&'a str>,
    run: Option<&'a RunId>,
    link: Option<String>,
    at: Instant,
}

impl<'a> HealthChange<'a> {
    pub fn new(
        package: &'a str,
        status: &'a ImporterStatus,
        previous: Light,
        console: Option<&str>,
        at: Instant,
    ) -> Self {
        let ImporterStatus { importer, connection, health, reasons, last_run, .. } = status;
        let whose = connection.as_ref().map(|key| format!(" of {key}")).unwrap_or_default();
        let failed = last_run.as_ref().and_then(|run| Some((&run.run, run.error.as_ref()?)));
        let news = match health {
            Light::Green => "has recovered",
            Light::Amber => "is amber",
            Light::Red => "is red",
        };
        let page = failed.map(|(run, _)| format!("/runs/{run}")).unwrap_or_default();
        Self {
            package,
            importer,
            connection: connection.as_deref(),
            health: *health,
            previous,
            text: format!("Inlet: {importer}{whose} in {package} {news}"),
            causes: failed.map(|(_, error)| error).into_iter().chain(reasons).map(String::as_str).collect(),
            run: last_run.as_ref().map(|run| &run.run),
            link: console.map(|console| format!("{console}/#/{package}{page}")),
            at,
        }
    }

    pub fn to_json(&self, format: AlertFormat) -> String {
        match format {
            AlertFormat::Json => json!(self),
            AlertFormat::Slack => self.for_slack(),
            AlertFormat::Teams => self.for_teams(),
        }
        .to_string()
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        let cut = |cause: &&str| match cause.char_indices().nth(MAX_CAUSE_CHARACTERS) {
            Some((end, _)) => format!("{}…", &cause[..end]),
            None => (*cause).to_owned(),
        };
        let more =
            self.causes.len().checked_sub(MAX_CAUSES).filter(|more| *more > 0).map(|more| format!("and {more} more"));
        [self.text.clone()].into_iter().chain(self.causes.iter().take(MAX_CAUSES).map(cut)).chain(more)
    }

    fn for_slack(&self) -> Json {
        let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let texts = self.lines().map(|line| json!({ "type": "plain_text", "text": escaped(&line), "emoji": false }));
        let link = self
            .link
            .iter()
            .map(|link| json!({ "type": "mrkdwn", "text": format!("<{}|Open the console>", escaped(link)) }));
        let blocks: Vec<_> = texts.chain(link).map(|text| json!({ "type": "section", "text": text })).collect();
        json!({ "text": self.text, "blocks": blocks })
    }

    /// An Adaptive Card. Unlike a `TextBlock`, a `TextRun` has no Markdown.
    fn for_teams(&self) -> Json {
        let block = |(at, line): (usize, String)| {
            let run = json!({ "type": "TextRun", "text": line.replace("{{", "{ {"), "weight": if at == 0 { "bolder" } else { "default" } });
            json!({ "type": "RichTextBlock", "inlines": [run] })
        };
        let body: Vec<_> = self.lines().enumerate().map(block).collect();
        let actions: Vec<_> = self
            .link
            .iter()
            .map(|link| json!({ "type": "Action.OpenUrl", "title": "Open the console", "url": link }))
            .collect();
        let card = json!({ "type": "AdaptiveCard", "version": "1.2", "body": body, "actions": actions });
        json!({ "type": "message", "attachments": [{ "contentType": "application/vnd.microsoft.card.adaptive", "content": card }] })
    }
}
