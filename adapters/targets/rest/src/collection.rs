//! An entity's collection: its addresses, and its records to and from JSON.

use std::collections::HashMap;
use std::sync::{MutexGuard, PoisonError};

use inlet_http::{Answer, Method, Request};
use inlet_plan::Entity;
use inlet_ports::Record;
use inlet_value::{Fault, FaultKind, FieldType, KeyHash, Object, RecordId, Result, Value, encode_segment};

use super::RestTarget;
use crate::property;

#[derive(Clone, Copy)]
pub struct RestCollection<'a> {
    pub target: &'a RestTarget,
    pub entity: &'a Entity,
}

/// A record as the server has it.
pub struct Resource {
    pub record: Record,
    pub body: Object,
    pub tag: Option<String>,
}

impl RestCollection<'_> {
    pub async fn request(&self, method: Method, id: Option<&RecordId>) -> Result<Request> {
        let whole = self.entity.table.as_deref().unwrap_or(&self.entity.key);
        let Some(id) = id else { return self.target.service.request(method, whole).await };
        // As a path segment, these would name the collection or its parent.
        if matches!(id.as_str(), "" | "." | "..") {
            return Err(Fault::permanent(format!("a record of {whole} has the id `{id}`, which no URL can name")));
        }
        let (path, query) = whole.split_once('?').unwrap_or((whole, ""));
        let slash = if path.ends_with('/') { "/" } else { "" };
        let path = format!("{}/{}{slash}?{query}", path.trim_end_matches('/'), encode_segment(id.as_str()));
        self.target.service.request(method, &path).await
    }

    pub async fn fetch(&self, id: &RecordId) -> Result<Option<Resource>> {
        let (service, request) = (&self.target.service, self.request(Method::GET, Some(id)).await?);
        let answered = match service.ask(&request).await {
            Err(fault) if fault.kind() != FaultKind::Transient && self.refuses_ids_like(id).await => None,
            answered => answered?,
        };
        let Some((answer, body)) = answered else { return Ok(None) };
        if let Some(Value::Object(body)) = inlet_value::path::find(&body, &self.target.api.record)
            && let Some(record) = self.record(body).filter(|record| record.id == *id)
        {
            return Ok(Some(Resource { record, body: body.clone(), tag: answer.header("etag").map(str::to_owned) }));
        }
        let fault = Fault::permanent(format!("the answer is no record whose `{}` is {id}", self.entity.id_field))
            .remedy("Check the entity's `idField`, and set the target's `record` if answers wrap their record.");
        Err(service.with_request(&request, fault).await)
    }

    /// A link without a record holds a derived id, which an API that assigns its own may refuse as malformed. But a 400
    /// has other causes too, and real records may have such ids. Taking one of them for absent would count it as deleted
    /// for good. So the API must also refuse a like id that no record has, and list none of that form.
    async fn refuses_ids_like(&self, id: &RecordId) -> bool {
        if self.target.api.takes_ids || id.derived_from().is_none() {
            return false;
        }
        let known = || self.target.refusing_derived_ids.lock().unwrap_or_else(PoisonError::into_inner);
        if known().contains(&self.entity.key) {
            return true;
        }
        let shows_it = async {
            let unused = self.request(Method::GET, Some(&RecordId::derived(KeyHash::of([id.as_str()])))).await?;
            let is_malformed = |answer: &Answer| matches!(answer.status.as_u16(), 400 | 422);
            Ok::<_, Fault>(
                self.target.service.ask_unless(&unused, is_malformed).await?.is_none()
                    && self.first_page().await?.records.iter().all(|record| record.id.derived_from().is_none()),
            )
        };
        let refuses = shows_it.await.unwrap_or(false);
        known().extend(refuses.then(|| self.entity.key.clone()));
        refuses
    }

    pub async fn fetch_all(&self, ids: &[RecordId]) -> Result<Vec<Option<Resource>>> {
        self.target.service.each(ids.iter().map(|id| self.fetch(id)).collect::<Vec<_>>()).await
    }

    /// `None` if it has no id.
    pub fn record(&self, body: &Object) -> Option<Record> {
        let id = body.get(&self.entity.id_field).filter(|id| matches!(id, Value::Text(_) | Value::Number(_)))?;
        if !self.numbered().contains_key(&self.entity.key) {
            self.numbered().insert(self.entity.key.clone(), matches!(id, Value::Number(_)));
        }
        let values = self.entity.fields.iter().map(|field| property::decode(body.get(&field.name), &field.kind));
        Some(Record::new(id.to_key_text().as_ref().into(), values.collect()))
    }

    pub async fn properties(&self, set: &[(usize, Value)]) -> Result<Object> {
        let mut properties = Object::default();
        for (field, value) in set {
            let field = &self.entity.fields[*field];
            let property = match (&field.kind, value) {
                (FieldType::Ref(entity), Value::List(ids)) => {
                    let mut references = Vec::with_capacity(ids.len());
                    for id in ids {
                        references.push(self.reference(entity, id).await?);
                    }
                    Value::List(references)
                }
                (FieldType::Ref(entity), id) => self.reference(entity, id).await?,
                (_, Value::Number(_)) if self.target.api.exact_numbers => value.clone(),
                (kind, value) => property::encode(value, kind),
            };
            properties.insert(&field.name, property);
        }
        Ok(properties)
    }

    /// The engine has every id as text. It goes back as a number if that is what the API gave.
    async fn reference(&self, entity: &str, id: &Value) -> Result<Value> {
        let Some(number) = id.as_str().and_then(|text| text.parse::<i64>().ok().filter(|it| it.to_string() == text))
        else {
            return Ok(id.clone());
        };
        let is_known = self.numbered().contains_key(entity);
        if let Some(other) = self.target.entities.iter().find(|other| other.key == entity && !is_known) {
            self.target.collection(other).fetch(&id.to_text().as_ref().into()).await?;
        }
        Ok(if self.numbered().get(entity) == Some(&false) { id.clone() } else { number.into() })
    }

    fn numbered(&self) -> MutexGuard<'_, HashMap<String, bool>> {
        self.target.numbered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
