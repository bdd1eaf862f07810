//! What a run has seen of a collection's list, which spares it a request for each unchanged record.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use inlet_ports::{RunId, listed_digest};
use inlet_value::Digest;

use super::collection::RestCollection;
use super::listing::CollectionPage;

/// A batch reads at most one page for this many of its records. That bounds its time, and what is wasted on a list of
/// mostly other records.
const RECORDS_PER_PAGE: usize = 4;
const MAX_RECORDS: usize = 3_000_000;
const MAX_LISTS: usize = 8;

/// A run, an entity and the fields that are compared.
type ListKey = (RunId, String, Vec<usize>);

/// Outlives the steps of a process.
#[derive(Clone, Default)]
pub struct SeenLists(Arc<Mutex<HashMap<ListKey, Arc<tokio::sync::Mutex<SeenList>>>>>);

#[derive(Default)]
struct SeenList {
    records: HashSet<Digest>,
    has_begun: bool,
    /// The last page that was read, if more may follow.
    page: Option<CollectionPage>,
}

impl SeenLists {
    fn get(&self, key: ListKey) -> Arc<tokio::sync::Mutex<SeenList>> {
        let mut lists = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        lists.retain(|other, _| other.1 != key.1 || other.0 == key.0 || other.0.connection() != key.0.connection());
        if lists.len() >= MAX_LISTS && !lists.contains_key(&key) {
            lists.clear();
        }
        lists.entry(key).or_default().clone()
    }
}

impl RestCollection<'_> {
    /// A list that can't be read further just ends, since the records that it hasn't shown are then asked for one by one.
    pub async fn lists(&self, run: &RunId, fields: &[usize], records: &[Digest]) -> Vec<bool> {
        let seen = self.target.seen.get((run.clone(), self.entity.key.clone(), fields.to_vec()));
        let (mut seen, mut pages) = (seen.lock().await, 0);
        while pages < records.iter().filter(|record| !seen.records.contains(record)).count() / RECORDS_PER_PAGE {
            let page = match (std::mem::replace(&mut seen.has_begun, true), seen.page.take()) {
                (false, _) => self.first_page().await.ok(),
                (true, Some(page)) if seen.records.len() < MAX_RECORDS => self.next_page(page).await.ok().flatten(),
                (true, _) => None,
            };
            let Some(mut page) = page else { break };
            let known = seen.records.len();
            seen.records.extend(
                std::mem::take(&mut page.records)
                    .iter()
                    .map(|record| listed_digest(&record.id, fields.iter().map(|field| record.values[*field].digest()))),
            );
            (seen.page, pages) = ((seen.records.len() > known).then_some(page), pages + 1);
        }
        records.iter().map(|record| seen.records.contains(record)).collect()
    }
}
