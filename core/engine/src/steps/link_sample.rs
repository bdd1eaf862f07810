//! Tells from a sample of a mapping's links whether state and target belong together.

use std::collections::BTreeSet;

use inlet_plan::{Mapping, Plan};
use inlet_ports::{Ledger, Target};
use inlet_value::{Fault, KeyHash, KeyRange, Result};

use crate::storage::ledger::{self, KeyIssues, Keyspaces, Link, OpenItemKind};
use crate::write::{are_recycled, link_matches};

/// Links are sorted by hash, so the first ones are a fair sample. The second, larger sample is taken if the first finds
/// none of its records.
const SAMPLES: [usize; 2] = [20, 980];

/// One record with other match values is more likely an edit than another database.
const MIN_STRANGERS: usize = 2;

#[derive(Default)]
pub(crate) struct LinkSample {
    /// The mapping has no link at all.
    pub has_no_links: bool,
    /// An id has passed to another record, and no open item says so yet.
    pub is_misled: bool,
    /// A link's record is gone.
    pub has_gap: bool,
    links: usize,
    matching: usize,
    strangers: usize,
    entities: BTreeSet<String>,
}

pub(crate) async fn sample_links(
    plan: &Plan,
    mapping: &Mapping,
    ledger: &dyn Ledger,
    target: &dyn Target,
) -> Result<LinkSample> {
    let (keyspace, mut sample, mut rest) =
        (Keyspaces::of(plan, mapping).links, LinkSample::default(), Some(KeyRange::ALL));
    for size in SAMPLES {
        let Some(range) = rest.filter(|_| sample.matching == 0 && sample.strangers < MIN_STRANGERS) else { break };
        let links = ledger::scan::<Link>(ledger, &keyspace, range, size).await?;
        sample.has_no_links = links.is_empty() && range == KeyRange::ALL;
        rest = links.get(size - 1).and_then(|(last, _)| range.after(*last));
        follow(plan, mapping, (ledger, target), unexplained(plan, mapping, ledger, links).await?, &mut sample).await?;
    }
    Ok(sample)
}

impl LinkSample {
    /// Fails if the links lead to records with other match values more often than to their own.
    pub fn check(&self, mapping: &Mapping) -> Result<()> {
        let (Self { links, matching, strangers, .. }, key) = (self, &mapping.key);
        if *strangers < MIN_STRANGERS || strangers <= matching {
            return Ok(());
        }
        let fault = Fault::permanent(format!(
            "the target isn't the one that mapping `{key}` has imported into: of {links} links checked, {strangers} lead \
             to records of {} with other match values, and {matching} to their own",
            self.entities()
        ));
        Err(fault.remedy(
            "Nothing was written. Check `target`. If it is right, `inlet relink` finds the records again by `match`, and \
             with `--dry-run` says what that will do.",
        ))
    }

    /// A notice, if none of the sampled links leads to its record.
    pub fn notice(&self, mapping: &Mapping) -> Option<String> {
        (self.links > 0 && self.matching == 0).then(|| {
            format!(
                "{}: the target for {} seems to have been emptied or replaced, since the imported records are gone. They \
                 count as deleted here. `inlet relink` looks for them, and `inlet run --restore-deleted` brings them back.",
                mapping.key,
                self.entities()
            )
        })
    }

    fn entities(&self) -> String {
        Vec::from_iter(self.entities.iter().cloned()).join(" and ")
    }
}

/// Leaves out the links whose record this mapping or another has deleted, or another has created again.
async fn unexplained(
    plan: &Plan,
    mapping: &Mapping,
    ledger: &dyn Ledger,
    mut links: Vec<(KeyHash, Link)>,
) -> Result<Vec<(KeyHash, Link)>> {
    links.retain(|(_, link)| link.is_linked());
    for other in plan.neighbours(mapping) {
        let hashes: Vec<_> = links.iter().map(|(hash, _)| *hash).collect();
        let mut theirs = ledger::get::<Link>(ledger, &Keyspaces::of(plan, other).links, &hashes).await?.into_iter();
        links.retain(|(_, own)| theirs.next().flatten().is_none_or(|link| link.is_linked() && link.id == own.id));
    }
    Ok(links)
}

async fn follow(
    plan: &Plan,
    mapping: &Mapping,
    (ledger, target): (&dyn Ledger, &dyn Target),
    links: Vec<(KeyHash, Link)>,
    sample: &mut LinkSample,
) -> Result<()> {
    let keyspaces = Keyspaces::of(plan, mapping);
    for destination in mapping.destinations() {
        let entity = &destination.entity;
        let links: Vec<_> = links.iter().filter(|(_, link)| link.entity == entity.key).collect();
        if links.is_empty() {
            continue;
        }
        sample.links += links.len();
        sample.entities.insert(entity.name().to_owned());
        let records = target.read(entity, &links.iter().map(|(_, link)| link.id.clone()).collect::<Vec<_>>()).await?;
        sample.has_gap |= records.contains(&None);
        let found =
            links.iter().zip(&records).filter_map(|((hash, link), record)| Some((*hash, link, record.as_ref()?)));
        let (own, others): (Vec<_>, Vec<_>) =
            found.partition(|(hash, link, record)| link_matches(destination, entity, (*hash, link), record));
        sample.matching += own.len();
        if others.is_empty() {
            continue;
        }
        let (hashes, others): (Vec<_>, Vec<_>) = others.into_iter().map(|(hash, _, record)| (hash, record)).unzip();
        let all_issues = ledger::get::<KeyIssues>(ledger, &keyspaces.record_items, &hashes).await?;
        for (issues, is_recycled) in
            all_issues.into_iter().zip(are_recycled(ledger, &keyspaces, destination, entity, &others).await?)
        {
            let is_known = issues.iter().flat_map(|it| &it.open_items).any(|it| it.kind == OpenItemKind::MatchMismatch);
            sample.is_misled |= !is_known;
            sample.links -= usize::from(is_known);
            sample.strangers += usize::from(!is_known && !is_recycled);
        }
    }
    Ok(())
}
