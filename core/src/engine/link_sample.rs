//! Tells from a sample of a mapping's links whether state and target belong together.

use std::collections::BTreeSet;

use crate::fault::{Fault, Result};
use crate::key::{KeyHash, KeyRange};
use crate::ledger::{self, Books, Link, ProblemKind, Trouble};
use crate::mapping::Identity;
use crate::plan::{Mapping, Plan};
use crate::ports::{Ledger, Target};
use crate::write::{are_recycled, is_believed};

/// Links lie in the order of their hashes, so the first ones are a fair sample. The second size is for a target in which
/// the first sample finds none of its records.
const SAMPLES: [usize; 2] = [20, 1000];

/// One record with other match values is more likely an edit than another database.
const MIN_STRANGERS: usize = 2;

#[derive(Default)]
struct Sample {
    links: usize,
    believed: usize,
    strangers: usize,
    entities: BTreeSet<String>,
}

/// Fails if the links lead to strangers more often than to their records, and gives a notice if they lead nowhere.
pub(super) async fn check_links(
    plan: &Plan,
    mapping: &Mapping,
    ledger: &dyn Ledger,
    target: &dyn Target,
    is_forced: bool,
) -> Result<Option<String>> {
    let mut sample = Sample::default();
    for size in SAMPLES {
        let links = ledger::scan::<Link>(ledger, &Books::of(plan, mapping).links, KeyRange::ALL, size).await?;
        let is_all = links.len() < size;
        sample = follow(plan, mapping, ledger, target, unexplained(plan, mapping, ledger, links).await?).await?;
        if is_all || sample.believed > 0 || sample.strangers >= MIN_STRANGERS {
            break;
        }
    }
    let Sample { links, believed, strangers, entities } = sample;
    let (key, entities) = (&mapping.key, Vec::from_iter(entities).join(" and "));
    if strangers >= MIN_STRANGERS && strangers > believed && !is_forced {
        let fault = Fault::permanent(format!(
            "the target isn't the one that mapping `{key}` has imported into: of {links} links checked, {strangers} lead \
             to records of {entities} with other match values, and {believed} to their own"
        ));
        return Err(fault.remedy(
            "Nothing was written. Check `target`. If it is right, `inlet run --restore-deleted` finds the records again by \
             `match` and creates those that it lacks, and `inlet run --full --force` opens a conflict for each such link.",
        ));
    }
    Ok((links > 0 && believed == 0).then(|| {
        format!(
            "{key}: the target for {entities} seems to have been emptied or replaced, since the imported records are gone. \
             They count as deleted here; `inlet run --restore-deleted` brings them back."
        )
    }))
}

/// Fails if the mapping has imported `records`, and has no link to any of them.
pub(super) async fn check_has_links(plan: &Plan, mapping: &Mapping, ledger: &dyn Ledger, records: i64) -> Result<()> {
    if records == 0 || !ledger.scan(&Books::of(plan, mapping).links, KeyRange::ALL, 1).await?.is_empty() {
        return Ok(());
    }
    let fault = Fault::permanent(format!(
        "mapping `{}` has no links to the records that it has imported: its `match` fields or its entity have changed, or \
         the ledger is lost",
        mapping.key
    ));
    Err(fault.remedy(
        "Nothing was written. Take the change back, or restore the ledger. Or else `inlet run --full --force` finds the records \
         by `match` and creates one for each row that finds none, deleted ones too: try it with `--dry-run` first.",
    ))
}

/// Leaves out the links whose record this mapping or another has deleted, or another has created anew.
async fn unexplained(
    plan: &Plan,
    mapping: &Mapping,
    ledger: &dyn Ledger,
    mut links: Vec<(KeyHash, Link)>,
) -> Result<Vec<(KeyHash, Link)>> {
    let identity = Identity::of(mapping);
    links.retain(|(_, link)| link.is_linked());
    for other in &plan.mappings {
        if other.key != mapping.key && other.composite.is_none() && Identity::of(other) == identity {
            let hashes: Vec<_> = links.iter().map(|(hash, _)| *hash).collect();
            let mut theirs = ledger::get::<Link>(ledger, &Books::of(plan, other).links, &hashes).await?.into_iter();
            links.retain(|(_, own)| theirs.next().flatten().is_none_or(|link| link.is_linked() && link.id == own.id));
        }
    }
    Ok(links)
}

async fn follow(
    plan: &Plan,
    mapping: &Mapping,
    ledger: &dyn Ledger,
    target: &dyn Target,
    links: Vec<(KeyHash, Link)>,
) -> Result<Sample> {
    let (books, mut sample) = (Books::of(plan, mapping), Sample::default());
    for destination in mapping.destinations() {
        let entity = &destination.entity;
        let links: Vec<_> = links.iter().filter(|(_, link)| link.entity == entity.key).collect();
        if links.is_empty() {
            continue;
        }
        sample.links += links.len();
        sample.entities.insert(entity.key.clone());
        let records = target.read(entity, &links.iter().map(|(_, link)| link.id.clone()).collect::<Vec<_>>()).await?;
        let found =
            links.iter().zip(&records).filter_map(|((hash, link), record)| Some((*hash, link, record.as_ref()?)));
        let (own, others): (Vec<_>, Vec<_>) =
            found.partition(|(hash, link, record)| is_believed(destination, entity, (*hash, link), record));
        sample.believed += own.len();
        if others.is_empty() {
            continue;
        }
        let (hashes, others): (Vec<_>, Vec<_>) = others.into_iter().map(|(hash, _, record)| (hash, record)).unzip();
        let troubles = ledger::get::<Trouble>(ledger, &books.record_items, &hashes).await?;
        for (trouble, is_recycled) in
            troubles.into_iter().zip(are_recycled(ledger, &books, destination, entity, &others).await?)
        {
            let is_known = trouble.iter().flat_map(|it| &it.problems).any(|it| it.kind == ProblemKind::Stranger);
            sample.links -= usize::from(is_known);
            sample.strangers += usize::from(!is_known && !is_recycled);
        }
    }
    Ok(sample)
}
