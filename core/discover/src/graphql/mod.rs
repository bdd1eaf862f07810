//! Discovers a GraphQL endpoint by introspection.

mod list;
mod schema;

use inlet_http::Answer;
use inlet_value::path::items;
use inlet_value::{Fault, Object, Result, Value};

use super::DiscoverOptions;
use super::address::SourceAddress;
use super::draft::{self, Discovered, DraftBound, DraftCollection};
use super::explorer::Explorer;
use super::sample::SampleSize;
use list::GraphQlList;
use schema::{GraphQlSchema, INTROSPECTION};

pub fn is_named(address: &SourceAddress) -> bool {
    address.url.path().to_lowercase().split('/').any(|segment| segment.starts_with("graphql") || segment == "gql")
}

/// Whether the answer to a GET is a GraphQL server's complaint that it got no query.
pub fn misses_a_query(answer: &Answer) -> bool {
    let said = answer.json().and_then(|body| Some(body.get("errors")?.to_string().to_lowercase()));
    said.is_some_and(|said| said.contains("graphql") || said.contains("must provide query"))
}

pub async fn explore(
    explorer: &mut Explorer,
    address: &SourceAddress,
    options: &DiscoverOptions,
) -> Result<Discovered> {
    explorer.settle(Some("graphql"), address.url.as_str());
    let is_kept = |(name, _): &&(String, String)| !["query", "variables", "operationName"].contains(&name.as_str());
    let params: Vec<_> = address.params.iter().filter(is_kept).cloned().collect();
    let endpoint = GraphQlEndpoint { explorer, address, params };
    let answer = endpoint.ask(INTROSPECTION, Object::default()).await?;
    let schema = GraphQlSchema::read(&answer).ok_or_else(|| {
        let said = items(answer.get("errors")).first().map(message).unwrap_or_default();
        Fault::permanent(format!("the endpoint doesn't describe its schema: {said}").trim_end_matches([':', ' ']))
            .remedy("If introspection is switched off, save the answer to a query and give that file.")
    })?;
    let lists: Vec<_> = schema.roots().iter().filter_map(|root| GraphQlList::of(&schema, root)).collect();
    let chosen = draft::chosen(lists.iter().map(|list| list.root.name.clone()).collect(), options)?;
    let (mut outcomes, mut warnings) = (Vec::new(), Vec::new());
    for list in lists.into_iter().filter(|list| chosen.contains(&list.root.name)) {
        outcomes.push((list.root.name.clone(), endpoint.read(list, &mut warnings).await));
    }
    let mut findings = Discovered::of_service(outcomes, options)?;
    findings.warnings.extend(warnings);
    Ok(findings)
}

struct GraphQlEndpoint<'a> {
    explorer: &'a Explorer,
    address: &'a SourceAddress,
    params: Vec<(String, String)>,
}

impl GraphQlEndpoint<'_> {
    async fn ask(&self, query: &str, variables: Object) -> Result<Value> {
        let body = Object::from_iter([("query", query.into()), ("variables", Value::Object(variables))]);
        self.explorer.post(&self.address.url, &self.params, &Value::Object(body)).await
    }

    async fn read(&self, mut list: GraphQlList<'_>, warnings: &mut Vec<String>) -> Result<DraftCollection> {
        while self.drop_failing_fields(&mut list, warnings).await? {}
        let mut action = list.action(&self.params, 0);
        let mut sample = self.explorer.read(&action, SampleSize::THOROUGH).await;
        // A service that numbers its pages from 1 refuses page 0, or treats it as page 1.
        let has_pages = list.position().is_some_and(|position| position.name == "page");
        if has_pages && !sample.as_ref().is_ok_and(|sample| sample.first_page > 0 && !sample.repeats_itself()) {
            action = list.action(&self.params, 1);
            sample = self.explorer.read(&action, SampleSize::THOROUGH).await;
        }
        let sample = sample?;
        if sample.repeats_itself() || list.cap() == Some(sample.rows.len() as u64) {
            return Err(Fault::permanent(format!(
                "`{}` has no argument that leads to its second page",
                list.root.name
            ))
            .remedy("Write its query and `pagination` by hand."));
        }
        Ok(DraftCollection::new(action, list.hints(), sample, DraftBound::Unknown))
    }

    /// Drops fields that the server can't deliver or the credentials may not read, since one would fail every run.
    async fn drop_failing_fields(&self, list: &mut GraphQlList<'_>, warnings: &mut Vec<String>) -> Result<bool> {
        let number = list.position().filter(|position| position.type_name == "Int");
        let variables =
            number.map(|position| (position.name.as_str(), Value::from(i64::from(position.name == "page"))));
        let answer = self.ask(&list.query(), variables.into_iter().collect()).await?;
        let selected = list.selection.len();
        for error in items(answer.get("errors")) {
            let name = items(error.get("path")).get(list.depth()).and_then(Value::as_str);
            if let Some(at) = list.selection.iter().position(|(field, _)| Some(field.name.as_str()) == name) {
                let (field, _) = list.selection.remove(at);
                let said = self.explorer.redactor().excerpt(&message(error));
                warnings.push(format!(
                    "`{}.{}` is left out, since the server fails on it: {said}",
                    list.root.name, field.name
                ));
            }
        }
        Ok((1..selected).contains(&list.selection.len()))
    }
}

fn message(error: &Value) -> String {
    error.get("message").unwrap_or(error).to_text().into_owned()
}
