//! Discovers a plain HTTP endpoint that returns rows.

use inlet_http::hints::PagingHint;
use inlet_value::Result;

use super::DiscoverOptions;
use super::address::SourceAddress;
use super::document::{FoundList, SampleDocument};
use super::draft::{Discovered, DraftAction, DraftBound, DraftCollection};
use super::explorer::Explorer;
use super::paging::{self, FirstPage};
use super::profile::ProfileHints;
use super::sample::{RowSample, SampleSize};
use super::yaml::YamlNode;

pub async fn explore(
    explorer: &mut Explorer,
    address: &SourceAddress,
    document: &SampleDocument,
    options: &DiscoverOptions,
) -> Result<Discovered> {
    let (base_url, action) = address.split();
    explorer.settle(None, &base_url);
    let mut findings = Discovered::default();
    for root in &document.chosen_roots(&options.records)? {
        let (FoundList { rows, paging, envelope, hints }, mut action) = (document.listing(root)?, action.clone());
        document.describe(root, &rows, &mut action);
        let leads = paging.iter().map(|hint| hint.lead.clone()).collect();
        let first = FirstPage { rows: &rows, envelope: &envelope, leads, page_param: address.page_param.as_deref() };
        let sample = match (first.verified(explorer, &action).await, paging.first()) {
            (Some(pagination), _) => {
                action.pagination = Some(pagination.noted(Some("led to a second page")));
                paged(explorer, &mut action).await?
            }
            (None, Some(hint)) => {
                findings.needs_edit = true;
                findings.warnings.push(format!(
                    "There are more rows ({}), but none of the usual parameters leads to them. Add `pagination: {}` to the action.",
                    hint.evidence, hint.lead
                ));
                RowSample::of(rows)
            }
            (None, None) => {
                let sample = unpaged(explorer, &mut action).await?;
                let count = sample.rows.len();
                findings.warnings.extend(paging::is_usual_page(count).then(|| format!("The answer has exactly {count} rows, and no next page was found. If there is one, add `pagination`.")));
                sample
            }
        };
        let hints = named(hints, address.name());
        findings.collections.push(DraftCollection::new(action, hints, sample, DraftBound::Suffix("_gte")));
    }
    Ok(findings)
}

/// Reads a source with paging, whose empty pages may lack their list.
async fn paged(explorer: &Explorer, action: &mut DraftAction) -> Result<RowSample> {
    let fault = match explorer.read(action, SampleSize::THOROUGH).await {
        Ok(sample) => return Ok(sample),
        Err(fault) => fault,
    };
    action.settings.push(("absentRecords", YamlNode::from("empty").noted(Some("a later page had no list"))));
    explorer.read(action, SampleSize::THOROUGH).await.map_err(|_| fault)
}

/// Reads a source without paging. A size parameter in the URL would only truncate the list, so it is dropped if that
/// gives more rows.
async fn unpaged(explorer: &Explorer, action: &mut DraftAction) -> Result<RowSample> {
    let sample = explorer.read(action, SampleSize::THOROUGH).await?;
    let mut uncapped = action.clone();
    uncapped.params.retain(|(name, value)| !(paging::is_size(name) && value.parse() == Ok(sample.rows.len())));
    if uncapped.params.len() < action.params.len()
        && let Ok(larger) = explorer.read(&uncapped, SampleSize::THOROUGH).await
        && larger.rows.len() > sample.rows.len()
    {
        *action = uncapped;
        return Ok(larger);
    }
    Ok(sample)
}

/// Discovers from a saved answer, whose paging can be guessed but not tested.
pub fn of_sample(document: &SampleDocument, name: Option<String>, options: &DiscoverOptions) -> Result<Discovered> {
    let mut findings = Discovered::default();
    for root in document.chosen_roots(&options.records)? {
        let (FoundList { rows, paging, envelope, hints }, mut action) =
            (document.listing(&root)?, DraftAction::default());
        document.describe(&root, &rows, &mut action);
        let leads = paging.iter().map(|hint| hint.lead.clone()).collect();
        let guess = FirstPage { rows: &rows, envelope: &envelope, leads, page_param: None }
            .guesses()
            .into_iter()
            .next()
            .map(|guess| guess.pagination);
        let noted = |(guess, hint): (YamlNode, &PagingHint)| guess.noted(Some(format!("not tried; {}", hint.evidence)));
        action.pagination = guess.zip(paging.first()).map(noted);
        if root.starts_with("data.") && (root.ends_with(".nodes") || root.ends_with(".edges")) {
            findings.needs_edit = true;
            findings.warnings.push(
                "This answers a GraphQL query. Add `api: graphql` and that `query`, and check `pagination`.".to_owned(),
            );
        }
        let hints = named(hints, name.clone());
        findings.collections.push(DraftCollection::new(action, hints, RowSample::of(rows), DraftBound::Unknown));
    }
    Ok(findings)
}

/// Names the rows after their root, which is more specific than the URL. Falls back to `outer_name`.
fn named(hints: ProfileHints, outer_name: Option<String>) -> ProfileHints {
    if hints.name.is_empty() { ProfileHints { name: outer_name.unwrap_or_default(), ..hints } } else { hints }
}
