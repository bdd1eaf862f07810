//! Error handlers: what an answer means, and how long to wait before the next attempt.

use std::time::Duration;

use inlet_value::{Result, Value};
use regex::Regex;

use crate::component::Component;
use crate::template::JinjaTemplate;
use crate::{Compiled, Context, Refusal};

#[derive(Default)]
pub struct ErrorHandler {
    /// Of a composite's handlers, in their order.
    filters: Vec<ResponseFilter>,
    backoffs: Vec<BackoffStrategy>,
    max_retries: Option<JinjaTemplate>,
}

struct ResponseFilter {
    statuses: Vec<u16>,
    predicate: Option<JinjaTemplate>,
    message_part: Option<String>,
    action: ResponseAction,
    message: Option<JinjaTemplate>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResponseAction {
    Success,
    Fail,
    Retry,
    RateLimited,
    Ignore,
}

pub struct Resolution {
    pub action: ResponseAction,
    /// The manifest's own words.
    pub message: String,
}

enum BackoffStrategy {
    Constant(JinjaTemplate),
    Exponential(JinjaTemplate),
    /// The header has a number of seconds or, with `until`, a time and the shortest wait.
    Header {
        name: JinjaTemplate,
        pattern: Option<Regex>,
        until: Option<JinjaTemplate>,
    },
}

impl ErrorHandler {
    pub(crate) fn compile(requester: &Component<'_>) -> Compiled<Self> {
        let mut all = Self::default();
        requester.child("error_handler", "DefaultErrorHandler")?.iter().try_for_each(|own| all.add(own))?;
        Ok(all)
    }

    fn add(&mut self, own: &Component<'_>) -> Compiled<()> {
        if own.kind() == "CompositeErrorHandler" {
            return own.children("error_handlers", "DefaultErrorHandler")?.iter().try_for_each(|it| self.add(it));
        }
        own.expect("DefaultErrorHandler", &[])?;
        self.max_retries = self.max_retries.take().or(own.template("max_retries")?);
        for filter in own.children("response_filters", "HttpResponseFilter")? {
            let action = match filter.text("action")?.as_deref() {
                None => continue,
                Some("SUCCESS") => ResponseAction::Success,
                Some("FAIL") => ResponseAction::Fail,
                // A token that is refused is renewed in any case.
                Some("RETRY" | "REFRESH_TOKEN_THEN_RETRY") => ResponseAction::Retry,
                Some("RATE_LIMITED") => ResponseAction::RateLimited,
                Some("IGNORE") => ResponseAction::Ignore,
                Some(other) => return Err(Refusal::unbuilt(&format!("action: {other}"))),
            };
            self.filters.push(ResponseFilter {
                statuses: filter.list("http_codes")?.iter().filter_map(|code| code.to_text().parse().ok()).collect(),
                predicate: filter.template("predicate")?,
                message_part: filter.text("error_message_contains")?,
                message: filter.template("error_message")?,
                action,
            });
        }
        for backoff in own.children("backoff_strategies", "")? {
            self.backoffs.push(match backoff.kind() {
                "ConstantBackoffStrategy" => {
                    BackoffStrategy::Constant(backoff.template_or("backoff_time_in_seconds", 0)?)
                }
                "ExponentialBackoffStrategy" => BackoffStrategy::Exponential(backoff.template_or("factor", 5)?),
                kind @ ("WaitTimeFromHeader" | "WaitUntilTimeFromHeader") => BackoffStrategy::Header {
                    name: backoff.needed("header", Component::template)?,
                    pattern: backoff.text("regex")?.and_then(|pattern| Regex::new(&pattern).ok()),
                    until: (kind == "WaitUntilTimeFromHeader")
                        .then(|| backoff.template_or("min_wait", 0))
                        .transpose()?,
                },
                _ => return backoff.unknown(),
            });
        }
        Ok(())
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &JinjaTemplate> {
        self.filters.iter().flat_map(|filter| &filter.predicate)
    }

    pub fn max_retries(&self, context: &Context) -> Result<Option<u32>> {
        let count = self.max_retries.as_ref().map(|count| count.number(context)).transpose()?.flatten();
        Ok(count.map(|count| count.min(100.0) as u32))
    }

    /// The first filter that matches. `context` has the answer as `response` and `headers`, and `said` gives what the
    /// answer has beside its records.
    pub fn resolve(&self, status: u16, context: &Context, said: impl Fn() -> String) -> Result<Option<Resolution>> {
        for ResponseFilter { statuses, predicate, message_part, action, message } in &self.filters {
            if statuses.contains(&status)
                || predicate.as_ref().is_some_and(|predicate| matches!(predicate.value(context), Ok(Value::Bool(true))))
                || message_part.as_ref().is_some_and(|part| said().contains(part))
            {
                let message = message.as_ref().and_then(|message| message.spelled(context).ok()).unwrap_or_default();
                return Ok(Some(Resolution { action: *action, message }));
            }
        }
        Ok(None)
    }

    /// The pause after so many earlier attempts, if the manifest has one for this answer.
    pub fn pause<'a>(
        &self,
        attempts: u32,
        context: &Context,
        header: impl Fn(&str) -> Option<&'a str>,
    ) -> Option<Duration> {
        let number = |template: &JinjaTemplate| template.number(context).ok().flatten();
        let seconds = |backoff: &BackoffStrategy| match backoff {
            BackoffStrategy::Constant(seconds) => number(seconds),
            BackoffStrategy::Exponential(factor) => Some(number(factor)? * 2_f64.powi(attempts.min(20) as i32 + 1)),
            BackoffStrategy::Header { name, pattern, until } => {
                let text = header(&name.spelled(context).ok()?);
                let text = pattern.as_ref().map_or(text, |pattern| Some(pattern.find(text?)?.as_str()));
                let given = text.and_then(|text| text.parse::<f64>().ok());
                let Some(least) = until else { return given };
                Some(given.map_or(0.0, |end| end - context.now.timestamp() as f64).max(number(least)?))
            }
        };
        self.backoffs
            .iter()
            .filter_map(seconds)
            .find(|it| *it > 0.0)
            .and_then(|it| Duration::try_from_secs_f64(it).ok())
    }
}
