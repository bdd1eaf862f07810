//! Lists of records. A server may apply a filter loosely or not at all, so every record is checked against its key.

use inlet_http::{Method, Request, hints};
use inlet_ports::{Record, RecordPage};
use inlet_value::{Fault, Result, Value};
use tokio::sync::OnceCell;

use super::collection::RestCollection;
use crate::property::RecordMatches;

const MAX_PAGES: usize = 100_000;

pub struct CollectionPage {
    pub records: Vec<Record>,
    /// No row has some field's property, as in a list of summaries.
    lacks_fields: bool,
    request: Request,
    rest: Remainder,
}

enum Remainder {
    None,
    Next(Box<Request>),
    /// This evidence says that there are more records, but there is no way to request them.
    OutOfReach(String),
}

impl CollectionPage {
    pub fn is_last(&self) -> bool {
        matches!(self.rest, Remainder::None)
    }

    fn lists_the_same_as(&self, other: &Self) -> bool {
        self.records.iter().map(|record| &record.id).eq(other.records.iter().map(|record| &record.id))
    }
}

impl RestCollection<'_> {
    /// Fails if there is no such collection.
    pub async fn first_page(&self) -> Result<CollectionPage> {
        let request = self.request(Method::GET, None).await?;
        let Some(page) = self.page(request.clone(), true).await? else {
            let fault = Fault::permanent(format!("the server has no collection for the entity `{}`", self.entity.key))
                .remedy("Check the target's `baseUrl` and the entity's `path`.");
            return Err(self.target.service.with_request(&request, fault).await);
        };
        Ok(page)
    }

    async fn page(&self, request: Request, is_first: bool) -> Result<Option<CollectionPage>> {
        let (service, api) = (&self.target.service, &self.target.api);
        let Some((answer, body)) = service.ask(&request).await? else { return Ok(None) };
        let record = |row: &Value| if let Value::Object(body) = row { self.record(body) } else { None };
        let records: Result<Vec<_>> = match inlet_value::path::find(&body, &api.records) {
            Some(Value::List(rows)) => rows.iter().map(record).collect::<Option<_>>().ok_or_else(|| {
                Fault::permanent(format!("a listed record has no `{}`", self.entity.id_field))
                    .remedy("Set the entity's `idField` to the property that holds a record's id.")
            }),
            _ => Err(Fault::permanent("the answer holds no list of records where one is expected")
                .remedy("Set the target's `records` to the list's path, such as `data`.")),
        };
        let records = match records {
            Ok(records) => records,
            Err(fault) => return Err(service.with_request(&request, fault).await),
        };
        let rows = inlet_value::path::items(inlet_value::path::find(&body, &api.records));
        let lacks_fields = self.entity.fields.iter().any(|field| rows.iter().all(|row| row.get(&field.name).is_none()));
        let in_body = api
            .next
            .as_ref()
            .and_then(|path| inlet_value::path::find(&body, path)?.as_str())
            .filter(|link| !link.is_empty());
        let rest = match in_body.or(answer.next_link()).map(|link| answer.url.join(link)) {
            Some(Ok(url)) if url != answer.url => Remainder::Next(Request { url, ..request.clone() }.into()),
            Some(_) => Remainder::OutOfReach("its link to the next page leads nowhere new".to_owned()),
            None if !is_first => Remainder::None,
            None => hints::of_more(&answer, &body, &api.records, records.len() as u64)
                .into_iter()
                .find(|hint| !hint.is_weak)
                .map_or(Remainder::None, |hint| Remainder::OutOfReach(hint.evidence)),
        };
        Ok(Some(CollectionPage { records, lacks_fields, request, rest }))
    }

    pub async fn next_page(&self, page: CollectionPage) -> Result<Option<CollectionPage>> {
        let fault = match page.rest {
            Remainder::None => return Ok(None),
            Remainder::Next(next) => match self.page(*next, false).await? {
                None => Fault::transient("the list's next page is gone"),
                next => return Ok(next),
            },
            Remainder::OutOfReach(evidence) => Fault::permanent(format!("the list goes on, since {evidence}")).remedy(
                "Set the target's `find` to a filter that the API applies, or `next` to the path of its next-page URL.",
            ),
        };
        Err(self.target.service.with_request(&page.request, fault).await)
    }

    pub async fn find(&self, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        let (unfiltered, service) = (OnceCell::new(), &self.target.service);
        let mut found = Vec::with_capacity(keys.len());
        // Search for the first key alone, since its answer may show that the server ignores filters and returns
        // everything.
        for some in <[_; 2]>::from(keys.split_at(keys.len().min(1))) {
            let searches: Vec<_> = some.iter().map(|key| self.search(fields, key, &unfiltered)).collect();
            match service.each(searches).await?.into_iter().collect::<Option<Vec<_>>>() {
                Some(hits) => found.extend(hits),
                None => return self.collect_matches(self.first_page().await?, RecordMatches::new(fields, keys)).await,
            }
        }
        Ok(found)
    }

    /// Reads each of the page's `records` by itself if the list may give only a part of it.
    async fn read_whole(&self, records: Vec<Record>, lacks_fields: bool) -> Result<Vec<Record>> {
        if !lacks_fields {
            return Ok(records);
        }
        let read = self.fetch_all(&records.iter().map(|record| record.id.clone()).collect::<Vec<_>>()).await?;
        // One that only the list has must still count as found, or it would be created again.
        Ok(read.into_iter().zip(records).map(|(read, listed)| read.map_or(listed, |read| read.record)).collect())
    }

    /// `None` if the server ignores the filter.
    async fn search(
        &self,
        fields: &[usize],
        key: &[Value],
        unfiltered: &OnceCell<CollectionPage>,
    ) -> Result<Option<Vec<Record>>> {
        let mut request = self.request(Method::GET, None).await?;
        let (name, value) = &self.target.api.find;
        for (field, part) in fields.iter().zip(key) {
            let field = &self.entity.fields[*field].name;
            let value = value.replace("{field}", field).replace("{value}", &part.to_key_text());
            request.add_param(&name.replace("{field}", field), &value);
        }
        // Some servers answer 404 when nothing matches. The probe checks that the collection exists.
        let Some(page) = self.page(request, true).await? else { return Ok(Some(Vec::new())) };
        let all_match = page.records.iter().all(|record| fields.iter().map(|field| &record.values[*field]).eq(key));
        if all_match && (page.is_last() || page.records.len() > 1) {
            return self.read_whole(page.records, page.lacks_fields).await.map(Some);
        }
        if !all_match && page.lists_the_same_as(unfiltered.get_or_try_init(|| self.first_page()).await?) {
            return Ok(None);
        }
        Ok(self.collect_matches(page, RecordMatches::new(fields, &[key.to_vec()])).await?.pop())
    }

    /// Goes through a list from this page to its end.
    async fn collect_matches(
        &self,
        mut page: CollectionPage,
        mut matches: RecordMatches<'_>,
    ) -> Result<Vec<Vec<Record>>> {
        let (mut visited, mut lacks_fields) = (std::collections::HashSet::new(), false);
        while visited.len() < MAX_PAGES && visited.insert(page.request.url.clone()) {
            lacks_fields |= page.lacks_fields && !page.records.is_empty();
            std::mem::take(&mut page.records).into_iter().for_each(|record| matches.offer(record));
            match self.next_page(page).await? {
                Some(next) => page = next,
                None => {
                    let whole = matches.per_key().into_iter().map(|hits| self.read_whole(hits, lacks_fields));
                    return self.target.service.each(whole.collect::<Vec<_>>()).await;
                }
            }
        }
        let fault = Fault::permanent(format!("the list's pages go in a circle, or on past the limit of {MAX_PAGES}"));
        Err(self.target.service.with_request(&page.request, fault).await)
    }

    /// `from` is the number of records to skip, followed by the query of one of the collection's pages. It comes from
    /// outside, so it can't name another address, and it holds no secret.
    pub async fn list(&self, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        let (skip, query) = from.and_then(|from| from.split_once('?')).unwrap_or(("0", ""));
        let (mut skip, mut query) = (skip.parse().unwrap_or(0), query.to_owned());
        let mut request = self.request(Method::GET, None).await?;
        let (path, redactor) = (request.url.path().to_owned(), self.target.service.session().await?.redactor());
        if !query.is_empty() {
            request.url.set_query(Some(&query));
        }
        let (mut page, mut passed) = (self.page(request, query.is_empty()).await?, 0);
        for _ in 0..MAX_PAGES {
            let Some(current) = page else { break };
            let own = current.request.url.query().filter(|own| !redactor.finds_secret_in(own));
            if let Some(own) = own.filter(|_| current.request.url.path() == path) {
                (query, skip, passed) = (own.to_owned(), skip - passed, 0);
            }
            let records: Vec<_> = current.records.iter().skip(skip - passed).take(limit).cloned().collect();
            passed += current.records.len();
            if !records.is_empty() {
                let next = skip + records.len();
                let next = (next < passed || !current.is_last()).then(|| format!("{next}?{query}"));
                return Ok(RecordPage { records: self.read_whole(records, current.lacks_fields).await?, next });
            }
            page = self.next_page(current).await?;
        }
        Ok(RecordPage { records: Vec::new(), next: None })
    }
}
