//! What an answer means: by the package's error rules, and else by its status and protocol.

use std::time::Duration;

use inlet_http::hints::PagingHints;
use inlet_http::{Answer, Session};
use inlet_plan::{Action, Api, ErrorRule, Reaction};
use inlet_value::path::{find, items};
use inlet_value::{Fault, FaultKind, Result, Value};

pub enum AnswerVerdict {
    Rows,
    Empty,
    /// Holds a reason that quotes the source.
    Ignore(String),
    Finish(String),
    /// Tried again if it is transient.
    Fault(Fault),
}

/// `is_numbered` says that the request asked for a later page by number or offset, and so may have gone past the last.
pub fn judge(
    action: &Action,
    answer: &Answer,
    envelope: &Value,
    is_numbered: bool,
    session: &Session,
) -> AnswerVerdict {
    let said = || format!("{}: {}", answer.status, session.redactor().excerpt(&answer.explanation()));
    let rule = rule_for(action, answer, envelope);
    // The excerpt of a long answer may end before the rule's field.
    let matched = || {
        let path = rule?.field.as_ref()?;
        let found = session.redactor().excerpt(&find(envelope, path)?.to_string());
        Some(format!("`{}` = {found} in ", path.join(".")))
    };
    let ruled = |kind| {
        Fault::new(kind, format!("an error rule matches {}the answer {}", matched().unwrap_or_default(), said()))
            .remedy("Clear the cause at the source, or change the rule under `errors`.")
    };
    match rule.map(|rule| rule.then) {
        Some(Reaction::Empty) => AnswerVerdict::Empty,
        Some(Reaction::Ignore) => AnswerVerdict::Ignore(format!("an error rule ignored the answer {}", said())),
        Some(Reaction::Finish) => {
            AnswerVerdict::Finish(format!("an error rule finished the read at the answer {}", said()))
        }
        Some(Reaction::Retry) => AnswerVerdict::Fault(ruled(FaultKind::Transient)),
        Some(Reaction::Fail) => AnswerVerdict::Fault(ruled(FaultKind::Permanent)),
        None => match items(envelope.get("errors")) {
            errors @ [_, ..]
                if action.api == Api::GraphQl
                    && !answer.is_throttled()
                    && ![401, 403].contains(&answer.status.as_u16()) =>
            {
                AnswerVerdict::Fault(graphql_fault(errors, answer, session))
            }
            _ if answer.status.is_success() => AnswerVerdict::Rows,
            _ if is_numbered && answer.status.as_u16() == 404 => AnswerVerdict::Fault(session.refusal(answer).remedy(
                "If that is how the source answers a page past the last, add `errors: [{ status: 404, then: empty }]`.",
            )),
            _ => AnswerVerdict::Fault(session.refusal(answer)),
        },
    }
}

pub fn rule_for<'a>(action: &'a Action, answer: &Answer, envelope: &Value) -> Option<&'a ErrorRule> {
    action.errors.iter().find(|rule| matches(rule, answer, envelope))
}

/// An answer that calls itself failed may lack any of its rows, whatever its status. It is tried again.
pub fn refuse_failure(hints: &PagingHints, envelope: &Value, session: &Session) -> Result<()> {
    let Some(hint) = &hints.failure else { return Ok(()) };
    let said = session.redactor().excerpt(&envelope.to_string());
    Err(Fault::transient(format!("`{hint}` says that the request failed. Beside its rows, the answer has {said}")).remedy(format!(
        "Run again when the source is back. If the rows are whole all the same, add `overrule: [\"{hint}\"]` to the action."
    )))
}

/// Whether `holds` is true of any value at `path`. Where the path meets a list, the rest of it applies to each item.
fn any_at(value: &Value, path: &[String], holds: &dyn Fn(&Value) -> bool) -> bool {
    if let Some(found) = find(value, path) {
        return holds(found);
    }
    (0..path.len()).any(|length| match find(value, &path[..length]) {
        Some(Value::List(items)) => items.iter().any(|item| any_at(item, &path[length..], holds)),
        _ => false,
    })
}

/// GraphQL data that comes with errors has nulls where it failed, so none of it is used.
fn graphql_fault(errors: &[Value], answer: &Answer, session: &Session) -> Fault {
    let messages = errors.iter().map(|error| error.get("message").unwrap_or(error).to_text());
    let said = session.redactor().excerpt(&messages.collect::<Vec<_>>().join("; "));
    if errors.iter().all(is_throttling) {
        return Fault::transient(format!("the server is throttling: {said}"))
            .remedy("Run again later, or slow down with `rateLimit`.");
    }
    let kind = answer.fault_kind();
    Fault::new(kind, format!("the server answered with GraphQL errors: {}", said.trim_end_matches('.')))
        .remedy("Check the `query` and `variables`, or add a rule under `errors`.")
}

/// Whether a GraphQL answer throttles, and the pause after which Shopify's `throttleStatus` has room for the query.
pub fn graphql_throttle(action: &Action, envelope: &Value) -> Option<Option<Duration>> {
    let errors = items(envelope.get("errors"));
    let cost = |path: &[&str]| {
        let value = path.iter().try_fold(envelope.get("extensions")?.get("cost")?, |value, name| value.get(name))?;
        value.to_text().parse::<f64>().ok()
    };
    let pause = || {
        let lacking = cost(&["requestedQueryCost"])? - cost(&["throttleStatus", "currentlyAvailable"])?;
        Duration::try_from_secs_f64(lacking / cost(&["throttleStatus", "restoreRate"])?).ok()
    };
    (action.api == Api::GraphQl && !errors.is_empty() && errors.iter().all(is_throttling)).then(pause)
}

fn is_throttling(error: &Value) -> bool {
    let code = error.get("extensions").and_then(|extensions| extensions.get("code"));
    [code, error.get("type"), error.get("message")].into_iter().flatten().any(|text| {
        let text = text.to_text().to_lowercase().replace([' ', '_', '-'], "");
        ["throttl", "ratelimit", "toomanyrequests"].iter().any(|hint| text.contains(hint))
    })
}

fn matches(rule: &ErrorRule, answer: &Answer, envelope: &Value) -> bool {
    (rule.statuses.is_empty() || rule.statuses.contains(&answer.status.as_u16()))
        && rule.body_contains.as_ref().is_none_or(|text| answer.lossy_text().contains(text.as_str()))
        && rule.field.as_ref().is_none_or(|path| {
            any_at(envelope, path, &|found| match &rule.equals {
                Some(expected) => found.to_key_text() == expected.to_key_text(),
                None => !found.is_empty() && *found != Value::Bool(false),
            })
        })
}
