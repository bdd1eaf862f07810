//! Any address that answers with rows.

use super::Options;
use super::address::Address;
use super::document::{Document, Listing};
use super::draft::{Action, Bound, Collection, Findings};
use super::paging::{self, FirstPage};
use super::probe::Probe;
use super::profile::Hints;
use super::sample::{Extent, Sample};
use super::yaml::Node;
use crate::fault::Result;
use crate::source::signs::Sign;

pub async fn explore(probe: &mut Probe, address: &Address, document: &Document, options: &Options) -> Result<Findings> {
    let (base_url, action) = address.split();
    probe.settle(None, &base_url);
    let mut findings = Findings::default();
    for root in &document.chosen_roots(&options.records)? {
        let (Listing { rows, signs, envelope, hints }, mut action) = (document.listing(root)?, action.clone());
        document.describe(root, &mut action);
        let leads = signs.iter().map(|sign| sign.lead.clone()).collect();
        let first = FirstPage { rows: &rows, envelope: &envelope, leads, page_param: address.page_param.as_deref() };
        let sample = match (first.verified(probe, &action).await, signs.first()) {
            (Some(pagination), _) => {
                action.pagination = Some(pagination.noted(Some("led to a second page")));
                probe.read(&action, Extent::THOROUGH).await?
            }
            (None, Some(sign)) => {
                findings.needs_edit = true;
                findings.warnings.push(format!(
                    "There are more rows ({}), but none of the usual parameters leads to them. Add `pagination: {}` to the action.",
                    sign.evidence, sign.lead
                ));
                Sample::of(rows)
            }
            (None, None) => {
                let sample = unpaged(probe, &mut action).await?;
                let count = sample.rows.len();
                findings.warnings.extend(paging::is_usual_page(count).then(|| format!("The answer has exactly {count} rows, and no next page was found. If there is one, add `pagination`.")));
                sample
            }
        };
        let hints = named(hints, address.name());
        findings.collections.push(Collection { action, hints, sample, bound: Bound::Suffix("_gte") });
    }
    Ok(findings)
}

/// Where there is no next page, a size in the address only cuts the list short.
async fn unpaged(probe: &Probe, action: &mut Action) -> Result<Sample> {
    let sample = probe.read(action, Extent::THOROUGH).await?;
    let mut uncapped = action.clone();
    uncapped.params.retain(|(name, value)| !(paging::is_size(name) && value.parse() == Ok(sample.rows.len())));
    if uncapped.params.len() < action.params.len()
        && let Ok(larger) = probe.read(&uncapped, Extent::THOROUGH).await
        && larger.rows.len() > sample.rows.len()
    {
        *action = uncapped;
        return Ok(larger);
    }
    Ok(sample)
}

/// From a saved answer, whose paging can only be guessed.
pub fn of_sample(document: &Document, name: Option<String>, options: &Options) -> Result<Findings> {
    let mut findings = Findings::default();
    for root in document.chosen_roots(&options.records)? {
        let (Listing { rows, signs, envelope, hints }, mut action) = (document.listing(&root)?, Action::default());
        document.describe(&root, &mut action);
        let leads = signs.iter().map(|sign| sign.lead.clone()).collect();
        let guess = FirstPage { rows: &rows, envelope: &envelope, leads, page_param: None }
            .guesses()
            .into_iter()
            .next()
            .map(|guess| guess.pagination);
        let noted = |(guess, sign): (Node, &Sign)| guess.noted(Some(format!("not tried; {}", sign.evidence)));
        action.pagination = guess.zip(signs.first()).map(noted);
        if root.starts_with("data.") && (root.ends_with(".nodes") || root.ends_with(".edges")) {
            findings.needs_edit = true;
            findings.warnings.push(
                "This answers a GraphQL query. Add `api: graphql` and that `query`, and check `pagination`.".to_owned(),
            );
        }
        let hints = named(hints, name.clone());
        findings.collections.push(Collection { action, hints, sample: Sample::of(rows), bound: Bound::Unknown });
    }
    Ok(findings)
}

/// A root's name says more about its rows than their address does, if it has one.
fn named(hints: Hints, outer_name: Option<String>) -> Hints {
    if hints.name.is_empty() { Hints { name: outer_name.unwrap_or_default(), ..hints } } else { hints }
}
