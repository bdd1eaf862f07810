//! Bulk writes. An update is a PUT of the whole instance with the version that was just read, because Emporix's
//! PATCH checks no version.

use std::collections::HashMap;

use inlet_http::Method;
use inlet_ports::{Outcome, Precondition, Write};
use inlet_rest::{Attempts, Reply};
use inlet_value::path::items;
use inlet_value::{Fault, Instant, RecordId, Result, Value};

use super::body::{object, property_at, put};
use super::instances::{Instance, Instances, NAME};

/// The result of one item of a bulk call.
struct BulkStatus {
    code: i64,
    message: String,
}

/// The code of an item whose call may have taken effect, but whose result didn't arrive.
const UNANSWERED: i64 = 0;
const VERSION: &[&str] = &["metadata", "version"];

impl Instances<'_> {
    /// `writes` must fit in one bulk call.
    pub async fn write(&self, writes: &[Write], write_deadline: Instant) -> Result<Vec<Outcome>> {
        let seen = writes.iter().filter_map(|write| match write {
            Write::Update { seen, .. } | Write::Delete { seen } => Some(seen.id.clone()),
            Write::Create { .. } | Write::Restore { .. } => None,
        });
        let current = self.by_id(&seen.collect::<Vec<_>>()).await?;
        let unchanged = |precondition: Precondition<'_>| {
            current.get(&precondition.seen().id).filter(|now| precondition.holds_for_fields(&now.record))
        };
        let (mut deletes, mut puts, mut posts) = (Vec::new(), Vec::new(), Vec::new());
        for (position, write) in writes.iter().enumerate() {
            match write {
                Write::Delete { seen } => {
                    let now = unchanged(Precondition::of_delete(seen));
                    deletes.extend(now.map(|_| (position, seen.id.as_str().into())));
                }
                Write::Update { seen, set } => {
                    if let Some(now) = unchanged(Precondition::of_update(self.entity, seen, set)) {
                        puts.push((position, self.with_fields(self.versioned(&now.body)?, set)));
                    }
                }
                Write::Create { id, set, .. } => posts.push((position, self.new_instance(id.as_ref(), set)?)),
                Write::Restore { image, .. } => posts.push((position, writable(image))),
            }
        }

        let mut outcomes = vec![Outcome::Stale; writes.len()];
        // A delete has no version to guard it, so it goes first, as soon after the read as possible.
        for (method, items) in [(Method::DELETE, deletes), (Method::PUT, puts), (Method::POST, posts)] {
            let mut results = Vec::new();
            let sent = self.bulk(method, items, write_deadline, &mut results).await;
            self.remove_revived(writes, &current, &results).await?;
            sent?;
            for (position, status) in results {
                outcomes[position] = match (status.code, &writes[position]) {
                    (201 | 404, Write::Update { .. }) | (404, Write::Delete { .. }) | (409, _) => Outcome::Stale,
                    (200..300, _) => Outcome::Done,
                    (_, write) => self.refusal(&status, write).await?,
                };
            }
        }
        Ok(outcomes)
    }

    /// A PUT creates an instance that it doesn't find. So if the application deleted one just before Inlet's update,
    /// this deletes it again, even past the deadline.
    async fn remove_revived(
        &self,
        writes: &[Write],
        before: &HashMap<RecordId, Instance>,
        results: &[(usize, BulkStatus)],
    ) -> Result<()> {
        let (mut revived, mut unanswered) = (Vec::new(), Vec::new());
        for (position, status) in results {
            match (status.code, &writes[*position]) {
                (201, Write::Update { seen, .. }) => revived.push((*position, Value::from(seen.id.as_str()))),
                (UNANSWERED, Write::Update { seen, set }) => unanswered.push((*position, &seen.id, set)),
                _ => {}
            }
        }
        let ids: Vec<_> = unanswered.iter().map(|&(_, id, _)| id.clone()).collect();
        // If this read fails too, the fault to report is the lost answer's.
        let after = self.by_id(&ids).await.unwrap_or_default();
        for (position, id, set) in unanswered {
            if before.get(id).zip(after.get(id)).is_some_and(|(before, after)| is_revived(before, set, after)) {
                revived.push((position, Value::from(id.as_str())));
            }
        }
        let mut removals = Vec::new();
        self.bulk(Method::DELETE, revived, Instant::MAX_UTC, &mut removals).await?;
        for (_, status) in removals {
            if !matches!(status.code, 200..300 | 404) {
                let message = "an update brought back an instance that was just deleted, and it can't be removed";
                return Err(Fault::permanent(format!("{message}: {}", self.cause(&status, &[]).await?)));
            }
        }
        Ok(())
    }

    fn new_instance(&self, id: Option<&RecordId>, set: &[(usize, Value)]) -> Result<Value> {
        let id = id.ok_or_else(|| Fault::permanent("a new Emporix instance needs its id"))?;
        Ok(self.with_fields(object([("id", id.as_str().into())]), set))
    }

    fn versioned(&self, body: &Value) -> Result<Value> {
        let version = property_at(body, VERSION).filter(|it| !it.is_null());
        let unguarded = || Fault::permanent(format!("an instance of `{}` has no `metadata.version`", self.type_id()));
        let mut versioned = writable(body);
        put(&mut versioned, VERSION, version.ok_or_else(unguarded)?.clone());
        Ok(versioned)
    }

    fn with_fields(&self, mut body: Value, set: &[(usize, Value)]) -> Value {
        for (field, value) in set {
            let field = &self.entity.fields[*field];
            put(&mut body, &self.path(field), self.encode(field, value));
        }
        // An instance must have a name, so one without a name gets its id.
        if body.get(NAME).is_none_or(|names| *names == object([])) {
            let id = body.get("id").cloned().unwrap_or_default();
            put(&mut body, &[NAME, &self.target.tenant.language], id);
        }
        if let Some(url) = self.mixin_url {
            put(&mut body, &["metadata", "mixins", self.mixin], url.into());
        }
        body
    }

    /// Each item comes with the position of its write, and so does each result. After a fault, `results` has those of
    /// the calls that were answered before it, and [`UNANSWERED`] for the items of a call whose answer was lost.
    async fn bulk(
        &self,
        method: Method,
        items: Vec<(usize, Value)>,
        write_deadline: Instant,
        results: &mut Vec<(usize, BulkStatus)>,
    ) -> Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        let (positions, items): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        let (service, mut request) = (&self.target.service, self.request(method, "/bulk").await?);
        request.set_json(&Value::List(items.clone()));
        let attempts = &mut Attempts::until(write_deadline);
        let answer = loop {
            match service.attempt(&request, attempts).await? {
                Reply::Answered(answer) => break answer,
                Reply::Throttled => {}
                Reply::Lost(loss) => {
                    results.extend(positions.into_iter().map(without_answer));
                    return Err(service.with_request(&request, loss.into_fault()).await);
                }
            }
        };
        match (answer.status.as_u16(), &positions[..]) {
            (200..300, _) => {}
            (code @ (400 | 413), [position]) => {
                let message = answer.json().as_ref().and_then(message_of).unwrap_or_else(|| answer.explanation());
                results.push((*position, BulkStatus { code: code.into(), message }));
                return Ok(());
            }
            // One item can fail the whole call, so bisect to find it.
            (400 | 413, _) => {
                let mut first: Vec<_> = positions.into_iter().zip(items).collect();
                let second = first.split_off(first.len() / 2);
                Box::pin(self.bulk(request.method.clone(), first, write_deadline, results)).await?;
                return Box::pin(self.bulk(request.method, second, write_deadline, results)).await;
            }
            _ => return Err(service.failure(&request, &answer).await),
        }
        let Some(statuses) = answer.json().and_then(|body| statuses(&body, positions.len())) else {
            results.extend(positions.into_iter().map(without_answer));
            return Err(service
                .with_request(&request, Fault::transient("the answer lacks a result for each item"))
                .await);
        };
        results.extend(positions.into_iter().zip(statuses));
        Ok(())
    }

    async fn refusal(&self, status: &BulkStatus, write: &Write) -> Result<Outcome> {
        let sent = if let Write::Create { set, .. } | Write::Update { set, .. } = write { &set[..] } else { &[] };
        let cause = self.cause(status, sent).await?;
        match status.code {
            401 | 403 | 404 => Err(Fault::permanent(cause).remedy("Check the type, and the scopes of the client.")),
            408 | 429 | 500.. => Err(Fault::transient(cause)),
            _ => Ok(Outcome::Refused(cause)),
        }
    }

    async fn cause(&self, status: &BulkStatus, sent: &[(usize, Value)]) -> Result<String> {
        self.target.service.cause(&status.code.to_string(), &status.message, sent).await
    }
}

fn without_answer(position: usize) -> (usize, BulkStatus) {
    (position, BulkStatus { code: UNANSWERED, message: String::new() })
}

/// An update raises the version. So an instance that holds exactly what a PUT sent, under a version no higher than
/// before, was created by that PUT. One that the application recreated would have values of its own.
fn is_revived(before: &Instance, set: &[(usize, Value)], after: &Instance) -> bool {
    let version =
        |instance: &Instance| -> Option<i64> { property_at(&instance.body, VERSION)?.to_key_text().parse().ok() };
    let mut sent = before.record.values.clone();
    for (field, value) in set {
        sent[*field].clone_from(value);
    }
    let has_begun_anew = version(before).zip(version(after)).is_some_and(|(before, after)| after <= before);
    has_begun_anew && after.record.values == sent && sent != before.record.values
}

/// The items' results, ordered by their `index`, since the answer may list them in any order.
fn statuses(body: &Value, count: usize) -> Option<Vec<BulkStatus>> {
    let Value::List(results) = body else { return None };
    let mut statuses: Vec<_> = (0..count).map(|_| None).collect();
    for result in results {
        let number = |name: &str| result.get(name)?.to_key_text().parse::<i64>().ok();
        let message = message_of(result).unwrap_or_default();
        *statuses.get_mut(usize::try_from(number("index")?).ok()?)? =
            Some(BulkStatus { code: number("code")?, message });
    }
    statuses.into_iter().collect()
}

/// A refusal's message is general, and its details name the attribute.
fn message_of(result: &Value) -> Option<String> {
    let details = items(result.get("details")).iter().map(|detail| detail.get("message").unwrap_or(detail));
    let parts: Vec<_> = result.get("message").into_iter().chain(details).map(Value::to_text).collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

/// An instance without the properties that Emporix maintains itself. The owner can't change, and may be of a type that
/// requests must not have.
fn writable(body: &Value) -> Value {
    let mut writable = object([]);
    for path in [&["id"][..], &[NAME], &["mixins"], &["metadata", "mixins"]] {
        if let Some(value) = property_at(body, path) {
            put(&mut writable, path, value.clone());
        }
    }
    writable
}
