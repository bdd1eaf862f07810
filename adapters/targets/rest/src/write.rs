//! Conditional writes. Each reads its record just before, and sends the tag from that read as `If-Match`.
//!
//! No write is sent again on a guess: after a lost answer, the record or its key is looked up first.

use std::sync::atomic::Ordering;

use inlet_http::{Answer, Method, Request, StatusCode};
use inlet_plan::UpdateMethod;
use inlet_ports::{Outcome, Precondition, Record, Write};
use inlet_value::{Fault, Instant, Object, RecordId, Result, Value};
use percent_encoding::percent_decode_str;

use super::collection::{Resource, RestCollection};
use crate::property::nests_a_long_number;
use crate::service::{Attempts, Reply, is_gone};

/// How often a write starts over because another part of its record changed.
const MAX_MISMATCHES: usize = 3;

type Set = [(usize, Value)];

impl RestCollection<'_> {
    pub async fn write(&self, write: &Write, write_deadline: Instant) -> Result<Outcome> {
        if let Write::Create { set, .. } | Write::Update { set, .. } = write
            && let Some(name) = self.field_that_may_be_rounded(set)
        {
            let remedy = "set the target's `exactNumbers` if the API keeps them all";
            return Ok(Outcome::Refused(format!("`{name}` holds a number with more digits than a double; {remedy}")));
        }
        let attempts = &mut Attempts::until(write_deadline);
        match write {
            Write::Create { id: Some(id), .. } if self.fetch(id).await?.is_some() => Ok(Outcome::Stale),
            Write::Create { id, set, .. } => {
                let mut body = self.properties(set).await?;
                id.iter().for_each(|id| body.insert(&self.entity.id_field, id.as_str().into()));
                self.create(id.as_ref(), body, set, attempts).await
            }
            Write::Update { seen, set } => {
                self.change(Precondition::of_update(self.entity, seen, set), Some(set), attempts).await
            }
            Write::Delete { seen } => self.change(Precondition::of_delete(seen), None, attempts).await,
            Write::Restore { id, image } => self.restore(id, image, attempts).await,
        }
    }

    fn field_that_may_be_rounded(&self, set: &Set) -> Option<&str> {
        let mut fields = set.iter().map(|(field, value)| (&self.entity.fields[*field], value));
        let risky =
            fields.find(|(field, value)| !self.target.api.exact_numbers && nests_a_long_number(value, &field.kind));
        risky.map(|(field, _)| field.name.as_str())
    }

    async fn restore(&self, id: &RecordId, image: &Value, attempts: &mut Attempts) -> Result<Outcome> {
        let Value::Object(mut body) = image.clone() else { return Ok(Outcome::Stale) };
        let set: Vec<_> = self.record(&body).into_iter().flat_map(|record| record.values).enumerate().collect();
        if self.fetch(id).await?.is_some() {
            if self.target.api.takes_ids || self.look_for(None, &set).await?.is_some() {
                return Ok(Outcome::Stale);
            }
            // The id has gone to another record.
            body = body.into_iter().filter(|(name, _)| *name != self.entity.id_field).collect();
        }
        self.create(Some(id).filter(|_| self.target.api.takes_ids), body, &set, attempts).await
    }

    async fn create(&self, id: Option<&RecordId>, body: Object, set: &Set, attempts: &mut Attempts) -> Result<Outcome> {
        let (service, mut request) = (&self.target.service, self.request(Method::POST, None).await?);
        request.set_json(&Value::Object(body));
        let answer = loop {
            let loss = match service.attempt(&request, attempts).await? {
                Reply::Answered(answer) => break *answer,
                Reply::Throttled => continue,
                Reply::Lost(loss) => loss,
            };
            if let Some(record) = self.look_for(id, set).await? {
                return Ok(Outcome::Stored(self.as_created(record.id, None, set)));
            }
            if let Some(answer) = service.plan_retry(&request, attempts, loss).await? {
                break answer;
            }
        };
        if !answer.status.is_success() {
            return self.refusal(&request, &answer, set).await;
        }
        let body = self.body_of(&answer);
        let named = body.as_ref().and_then(|body| self.record(body)).map(|record| record.id);
        let id = match named.or_else(|| id.cloned()).or_else(|| id_in_location(&request, &answer)) {
            None => self.look_for(None, set).await?.map(|record| record.id),
            known => known,
        };
        let Some(id) = id else {
            let fault = Fault::permanent("the answer names no new record, and none is found by its key")
                .remedy("Check the entity's `idField`, and the target's `record` and `find`.");
            return Err(service.with_request(&request, fault).await);
        };
        Ok(Outcome::Stored(self.as_created(id, body.as_ref(), set)))
    }

    /// Finds the record that a create made. The engine creates only what it didn't find by its match fields, which are
    /// one of the lookups, so a record that agrees in all lookups is the new one.
    async fn look_for(&self, id: Option<&RecordId>, set: &Set) -> Result<Option<Record>> {
        if let Some(id) = id {
            return Ok(self.fetch(id).await?.map(|resource| resource.record));
        }
        let value = |field: &usize| set.iter().find(|(set, value)| set == field && !value.is_null()).map(|(_, it)| it);
        let whole = self.entity.lookups.iter().filter(|fields| fields.iter().all(|field| value(field).is_some()));
        let whole: Vec<_> = whole.collect();
        let Some(fields) = whole.first() else { return Ok(None) };
        let hits = self.find(fields, &[fields.iter().filter_map(value).cloned().collect()]).await?.concat();
        let agrees =
            |hit: &Record| whole.iter().copied().flatten().all(|field| value(field) == Some(&hit.values[*field]));
        Ok(hits.into_iter().find(agrees))
    }

    /// What an answer leaves out is taken to be as it was sent.
    fn as_created(&self, id: RecordId, body: Option<&Object>, set: &Set) -> Record {
        self.as_answered(Record::new(id, vec![Value::Null; self.entity.fields.len()]), body, set)
    }

    fn as_answered(&self, mut record: Record, body: Option<&Object>, set: &Set) -> Record {
        set.iter().for_each(|(field, value)| record.values[*field] = value.clone());
        // Without an id, the answer is about the request and not the record.
        if let Some((body, answered)) = body.and_then(|body| Some((body, self.record(body)?))) {
            let fields = self.entity.fields.iter().zip(answered.values).zip(&mut record.values);
            fields.filter(|((field, _), _)| body.get(&field.name).is_some()).for_each(|((_, new), old)| *old = new);
        }
        record
    }

    fn body_of(&self, answer: &Answer) -> Option<Object> {
        match inlet_value::path::find(&answer.json()?, &self.target.api.record)? {
            Value::Object(body) => Some(body.clone()),
            _ => None,
        }
    }

    /// An update, or without `set` a delete.
    async fn change(
        &self,
        precondition: Precondition<'_>,
        set: Option<&Set>,
        attempts: &mut Attempts,
    ) -> Result<Outcome> {
        let (service, seen) = (&self.target.service, precondition.seen());
        let holds = |now: &Resource| precondition.holds_for_fields(&now.record);
        // Done before the read, since it may take requests of its own, which would widen the gap between read and
        // write.
        let properties = self.properties(set.unwrap_or_default()).await?;
        let (mut current, mut mismatches) = (self.fetch(&seen.id).await?, 0);
        loop {
            let Some(before) = current.filter(|now| holds(now) && mismatches < MAX_MISMATCHES) else {
                return Ok(Outcome::Stale);
            };
            let request = self.change_request(&before, set.map(|_| &properties)).await?;
            let is_guarded = request.headers.contains_key("if-match");
            let answer = match service.attempt(&request, attempts).await? {
                Reply::Answered(answer) => *answer,
                Reply::Throttled => {
                    current = self.fetch(&seen.id).await?;
                    continue;
                }
                Reply::Lost(loss) => {
                    current = self.fetch(&seen.id).await?;
                    match (&current, set) {
                        (None, None) => return Ok(Outcome::Done),
                        (Some(now), Some(set)) if set.iter().all(|(field, new)| now.record.values[*field] == *new) => {
                            return Ok(Outcome::Done);
                        }
                        (Some(now), _) if holds(now) => {}
                        _ => return Err(service.with_request(&request, loss.into_fault()).await),
                    }
                    match service.plan_retry(&request, attempts, loss).await? {
                        Some(answer) => answer,
                        None => {
                            current = self.fetch(&seen.id).await?;
                            continue;
                        }
                    }
                }
            };
            match (answer.status, set) {
                (StatusCode::PRECONDITION_FAILED, _) if is_guarded => {
                    (current, mismatches) = (self.fetch(&seen.id).await?, mismatches + 1);
                    if current.as_ref().is_some_and(|now| now.tag == before.tag) {
                        if !before.tag.is_some_and(|tag| is_weak(&tag)) {
                            return self.refusal(&request, &answer, &[]).await;
                        }
                        self.target.weak_tags_fail.store(true, Ordering::Relaxed);
                    }
                }
                // A server that has no such method may say 404 as well.
                _ if is_gone(&answer) && self.fetch(&seen.id).await?.is_none() => return Ok(Outcome::Stale),
                (status, _) if !status.is_success() => {
                    return self.refusal(&request, &answer, set.unwrap_or_default()).await;
                }
                (_, None) => return Ok(Outcome::Done),
                (_, Some(set)) => return Ok(self.updated(seen, set, &before, &answer)),
            }
        }
    }

    async fn change_request(&self, before: &Resource, properties: Option<&Object>) -> Result<Request> {
        let (method, body) = match (properties, self.target.api.update) {
            (None, _) => (Method::DELETE, None),
            (Some(properties), UpdateMethod::Patch) => (Method::PATCH, Some(properties.clone())),
            (Some(properties), UpdateMethod::Put) => {
                let mut whole = before.body.clone();
                properties.iter().for_each(|(name, value)| whole.insert(name, value.clone()));
                (Method::PUT, Some(whole))
            }
        };
        let mut request = self.request(method, Some(&before.record.id)).await?;
        body.into_iter().for_each(|body| request.set_json(&Value::Object(body)));
        let can_match = |tag: &&String| !(is_weak(tag) && self.target.weak_tags_fail.load(Ordering::Relaxed));
        if let Some(tag) = before.tag.as_ref().filter(can_match) {
            request.set_header("if-match", tag)?;
        }
        Ok(request)
    }

    /// Only a strong tag is trusted to have kept other edits out. Without one, a change in a field that wasn't set may
    /// be a user's edit, and isn't reported as the write's.
    fn updated(&self, seen: &Record, set: &Set, before: &Resource, answer: &Answer) -> Outcome {
        let mut after = self.as_answered(before.record.clone(), self.body_of(answer).as_ref(), set);
        if before.tag.as_deref().is_none_or(is_weak) {
            let others = (0..after.values.len()).filter(|field| set.iter().all(|(set, _)| set != field));
            others.for_each(|field| after.values[field].clone_from(&before.record.values[field]));
        }
        after.keep_only_changes(&before.record, seen);
        Outcome::Stored(after)
    }

    /// A status that is about the record refuses only that record. Any other would recur for every record, and so ends
    /// the run.
    async fn refusal(&self, request: &Request, answer: &Answer, sent: &Set) -> Result<Outcome> {
        let service = &self.target.service;
        if !matches!(answer.status.as_u16(), 400 | 409 | 412 | 413 | 422 | 423 | 500) {
            return Err(service.failure(request, answer).await);
        }
        // The rest of an error's body tends to hold times and request ids, which would keep refusals from being
        // grouped.
        let reason = answer.json().and_then(|body| {
            ["errors", "detail", "message", "error"].into_iter().find_map(|name| Some(body.get(name)?.to_text().into()))
        });
        let reason = reason.unwrap_or_else(|| answer.explanation());
        Ok(Outcome::Refused(service.cause(&answer.status.to_string(), &reason, sent).await?))
    }
}

fn is_weak(tag: &str) -> bool {
    tag.starts_with("W/")
}

/// The id in `Location`, if that is directly under the collection. Any other location may be a job's or a page's.
fn id_in_location(request: &Request, answer: &Answer) -> Option<RecordId> {
    let url = answer.url.join(answer.header("location")?).ok()?;
    let (collection, id) = url.path().trim_end_matches('/').rsplit_once('/')?;
    let id = percent_decode_str(id).decode_utf8().ok()?;
    (collection == request.url.path().trim_end_matches('/')).then(|| id.as_ref().into())
}
