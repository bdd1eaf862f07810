//! The instances of one type, and the reading of them.

use std::collections::{BTreeSet, HashMap};

use inlet_http::{Method, Request};
use inlet_plan::{Entity, Field};
use inlet_ports::Record;
use inlet_rest::property::{self, RecordMatches};
use inlet_value::{Fault, FieldType, RecordId, Result, Value, encode_segment};

use super::body::{object, property_at};
use super::{BULK, EmporixTarget, query};

/// The field that is the instance's own name, and no part of the mixin.
pub const NAME: &str = "name";

pub struct Instances<'a> {
    pub target: &'a EmporixTarget,
    pub entity: &'a Entity,
    pub mixin: &'a str,
    pub mixin_url: Option<&'a str>,
}

pub struct Instance {
    pub record: Record,
    pub body: Value,
}

impl<'a> Instances<'a> {
    pub fn of(target: &'a EmporixTarget, entity: &'a Entity) -> Self {
        let mixin = target.tenant.mixins.get(&entity.key);
        let mixin_url = mixin.and_then(|mixin| mixin.url.as_deref());
        Self { target, entity, mixin: mixin.map_or(&entity.key, |mixin| &mixin.name), mixin_url }
    }

    pub fn type_id(&self) -> String {
        self.entity.table.clone().unwrap_or_else(|| self.type_of(&self.entity.key))
    }

    /// The custom entity type of the entity with this key.
    fn type_of(&self, entity: &str) -> String {
        self.target.tenant.mixins.get(entity).map_or_else(|| entity.to_ascii_uppercase(), |mixin| mixin.type_id.clone())
    }

    /// Where an instance holds the field.
    pub fn path(&self, field: &'a Field) -> Vec<&'a str> {
        if field.name == NAME {
            vec![NAME, &self.target.tenant.language]
        } else {
            vec!["mixins", self.mixin, &field.name]
        }
    }

    /// The attribute that holds this value of the field.
    pub fn encode(&self, field: &Field, value: &Value) -> Value {
        match (&field.kind, value) {
            (FieldType::Ref(_), Value::List(ids)) => Value::List(ids.iter().map(|id| self.encode(field, id)).collect()),
            (FieldType::Ref(entity), id) if !id.is_null() => {
                object([("emporixReferenceType", self.type_of(entity).as_str().into()), ("id", id.clone())])
            }
            (kind, value) => property::encode(value, kind),
        }
    }

    pub async fn request(&self, method: Method, ending: &str) -> Result<Request> {
        let service = &self.target.service;
        let tenant = encode_segment(&service.session().await?.setting(&self.target.tenant.tenant).await?);
        let path = format!("/schema/{tenant}/custom-entities/{}/instances{ending}", encode_segment(&self.type_id()));
        let mut request = service.request(method, &path).await?;
        // Ask for all languages. With only one, a PUT would drop the other translations.
        request.set_header("accept-language", "*")?;
        request.set_header("content-language", "*")?;
        Ok(request)
    }

    fn instance(&self, body: Value) -> Option<Instance> {
        let value = |field: &'a Field| {
            let property = property_at(&body, &self.path(field));
            let stands_in = field.name == NAME && property == body.get("id");
            match property.filter(|_| !stands_in) {
                Some(reference) if matches!(field.kind, FieldType::Ref(_)) => field.kind.recognize(ids_in(reference)),
                property => property::decode(property, &field.kind),
            }
        };
        let values = self.entity.fields.iter().map(value).collect();
        Some(Instance { record: Record::new(body.get("id")?.as_str()?.into(), values), body })
    }

    /// `None` if there is no such type.
    pub async fn page(&self, condition: Option<&str>, number: usize, size: usize) -> Result<Option<Vec<Instance>>> {
        let mut request = match condition {
            None => self.request(Method::GET, "").await?,
            Some(_) => self.request(Method::POST, "/search").await?,
        };
        if let Some(condition) = condition {
            request.set_json(&object([("q", condition.into())]));
        }
        request.add_param("pageNumber", &number.to_string());
        request.add_param("pageSize", &size.to_string());
        request.add_param("sort", "id");
        let instances = match self.target.service.ask(&request).await? {
            None => return Ok(None),
            Some((_, Value::List(bodies))) => bodies.into_iter().map(|body| self.instance(body)).collect(),
            Some(_) => None,
        };
        if instances.is_none() {
            let fault = Fault::permanent("the answer is no list of instances").remedy("Check the target's `baseUrl`.");
            return Err(self.target.service.with_request(&request, fault).await);
        }
        Ok(instances)
    }

    /// Passes each instance that meets the condition to `take`, until a page is empty or `take` returns true.
    async fn search(&self, condition: Option<&str>, mut take: impl FnMut(Instance) -> bool) -> Result<()> {
        let mut previous = None;
        for number in 1.. {
            let page = self.page(condition, number, BULK).await?.unwrap_or_default();
            let Some(first) = page.first().map(|instance| instance.record.id.clone()) else { break };
            if previous.replace(first.clone()) == Some(first) {
                return Err(Fault::transient(format!("Emporix gave one page of `{}` twice", self.type_id())));
            }
            if page.into_iter().any(&mut take) {
                break;
            }
        }
        Ok(())
    }

    pub async fn by_id(&self, ids: &[RecordId]) -> Result<HashMap<RecordId, Instance>> {
        let (plain, odd): (Vec<_>, Vec<_>) = BTreeSet::from_iter(ids).into_iter().partition(|id| query::can_name(id));
        let service = &self.target.service;
        let searched = service.each(plain.chunks(BULK).map(|ids| self.search_ids(ids)).collect::<Vec<_>>()).await?;
        let fetched = service.each(odd.into_iter().map(|id| self.fetch(id)).collect::<Vec<_>>()).await?;
        let found = searched.into_iter().flatten().chain(fetched.into_iter().flatten());
        Ok(found.map(|instance| (instance.record.id.clone(), instance)).collect())
    }

    async fn search_ids(&self, ids: &[&RecordId]) -> Result<Vec<Instance>> {
        let mut found = Vec::new();
        let take = |instance: Instance| {
            found.extend(ids.contains(&&instance.record.id).then_some(instance));
            found.len() >= ids.len()
        };
        self.search(Some(&query::ids(ids)), take).await?;
        Ok(found)
    }

    async fn fetch(&self, id: &RecordId) -> Result<Option<Instance>> {
        let request = self.request(Method::GET, &format!("/{}", encode_segment(id.as_str()))).await?;
        Ok(self.target.service.ask(&request).await?.and_then(|(_, body)| self.instance(body)))
    }

    /// A query may match more than its keys, or have no condition at all, since each instance is checked against the
    /// keys.
    pub async fn find(&self, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        let condition = |keys: &[Vec<Value>]| {
            let part = |(part, field): (usize, &usize)| {
                let field = &self.entity.fields[*field];
                let values: Vec<_> = keys.iter().map(|key| property::encode(&key[part], &field.kind)).collect();
                let mut path = self.path(field);
                path.extend(matches!(field.kind, FieldType::Ref(_)).then_some("id"));
                query::one_of(&path, values.iter())
            };
            let parts: Vec<_> = fields.iter().enumerate().filter_map(part).collect();
            (!parts.is_empty()).then(|| parts.join(" "))
        };
        let mut conditions: Vec<_> = keys.chunks(BULK).map(condition).collect();
        if conditions.contains(&None) {
            conditions = vec![None];
        }
        let mut matches = RecordMatches::new(fields, keys);
        for condition in conditions {
            let take = |instance: Instance| {
                matches.offer(instance.record);
                false
            };
            self.search(condition.as_deref(), take).await?;
        }
        Ok(matches.per_key())
    }
}

/// Emporix's dashboard clears a reference by emptying its id.
fn ids_in(reference: &Value) -> Value {
    match reference {
        Value::List(references) => Value::List(references.iter().map(ids_in).collect()),
        Value::Object(object) => object.get("id").filter(|id| !id.is_empty()).cloned().unwrap_or_default(),
        id => id.clone(),
    }
}
