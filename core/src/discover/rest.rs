//! Any address that answers with rows.

use super::Options;
use super::address::Address;
use super::document::{Document, Listing};
use super::draft::{Action, Bound, Collection, Findings};
use super::paging::{self, FirstPage};
use super::probe::Probe;
use super::profile::Hints;
use super::sample::{Extent, Sample};
use super::words;
use super::yaml::Node;
use crate::fault::Result;
use crate::source::signs;

pub async fn explore(probe: &mut Probe, address: &Address, document: &Document, options: &Options) -> Result<Findings> {
    let (base_url, action) = address.split();
    probe.settle(None, &base_url);
    let mut findings = Findings::default();
    for root in &document.chosen_roots(&options.records)? {
        let (Listing { rows, envelope, hints }, mut action) = (document.listing(root)?, action.clone());
        document.describe(root, &mut action);
        let signs = signs::of_more(&document.answer, &envelope, rows.len() as u64);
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
            (None, None) => unpaged(probe, &mut action).await?,
        };
        let hints = named(hints, address.name(), document.roots().len());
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
        let (Listing { rows, envelope, hints }, mut action) = (document.listing(&root)?, Action::default());
        document.describe(&root, &mut action);
        let signs = signs::of_more(&document.answer, &envelope, rows.len() as u64);
        let leads = signs.iter().map(|sign| sign.lead.clone()).collect();
        let guess =
            FirstPage { rows: &rows, envelope: &envelope, leads, page_param: None }.guesses().into_iter().next();
        let noted = |(guess, sign): (Node, &signs::Sign)| guess.noted(Some(format!("not tried; {}", sign.evidence)));
        action.pagination = guess.zip(signs.first()).map(noted);
        let hints = named(hints, name.clone(), document.roots().len());
        findings.collections.push(Collection { action, hints, sample: Sample::of(rows), bound: Bound::Unknown });
    }
    Ok(findings)
}

/// A root such as `orders` names the rows better than their address does, and one such as `data` worse.
fn named(hints: Hints, outer_name: Option<String>, roots: usize) -> Hints {
    const BLAND: &str = "data item items result results record records row rows value values content list entry entries \
        element elements hits docs nodes edges objects";
    let is_telling = !hints.name.is_empty() && (roots > 1 || !words::is_among(&hints.name.to_lowercase(), BLAND));
    if is_telling { hints } else { Hints { name: outer_name.unwrap_or_else(|| "rows".to_owned()), ..hints } }
}
