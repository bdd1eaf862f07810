//! Remembers which keys a table has, so that one without an index on them isn't scanned for each batch of new rows.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use inlet_plan::Entity;
use inlet_value::KeyHash;

/// 16 MB. With six million keys, about one batch of a thousand new ones in thirty has a false hit and costs a scan.
const BITS: u64 = 1 << 27;
const PROBES: u64 = 12;
/// Beyond this nearly every batch has a false hit.
const MAX_KEYS: usize = 10_000_000;

/// Jobs run one after the other, so a process seldom loads more tables at once.
const MAX_FILTERS: usize = 2;

/// Between runs the application may change the keys of rows that were read.
const LONGEST_IDLE: Duration = Duration::from_secs(60);

/// A Bloom filter of the keys of a table's rows, up to some id.
pub struct KeyFilter {
    bits: Vec<u64>,
    keys: usize,
    /// The id and key of the row up to which all are in the filter. Every row that Inlet creates gets a higher id.
    pub through: Option<(i64, KeyHash)>,
    /// The table's ids have turned out not to rise.
    pub is_useless: bool,
}

impl KeyFilter {
    pub fn new() -> Self {
        Self { bits: vec![0; (BITS / 64) as usize], keys: 0, through: None, is_useless: false }
    }

    pub fn insert(&mut self, key: KeyHash) {
        self.keys += usize::from(!self.may_have(key));
        self.is_useless |= self.keys > MAX_KEYS;
        probes(key).for_each(|(word, bit)| self.bits[word] |= bit);
    }

    pub fn may_have(&self, key: KeyHash) -> bool {
        probes(key).all(|(word, bit)| self.bits[word] & bit != 0)
    }
}

fn probes(key: KeyHash) -> impl Iterator<Item = (usize, u64)> {
    let hash = u128::from_le_bytes(key.to_bytes());
    let (start, stride) = (hash as u64, (hash >> 64) as u64 | 1);
    (0..PROBES).map(move |probe| {
        let position = start.wrapping_add(stride.wrapping_mul(probe)) % BITS;
        ((position / 64) as usize, 1 << (position % 64))
    })
}

#[derive(Clone)]
pub struct SharedFilter(Arc<Mutex<KeyFilter>>);

impl SharedFilter {
    pub fn lock(&self) -> MutexGuard<'_, KeyFilter> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The table and key columns that a filter covers.
#[derive(PartialEq, Eq)]
pub struct FilterScope {
    pub entity: String,
    pub table: String,
    pub columns: Vec<i16>,
}

/// The filters of one database, with the most recently used last.
#[derive(Default)]
pub struct KeyFilters(Mutex<VecDeque<(FilterScope, SharedFilter, Instant)>>);

impl KeyFilters {
    pub fn get(&self, scope: &FilterScope) -> Option<SharedFilter> {
        let mut filters = self.lock();
        let position = filters.iter().position(|(known, ..)| known == scope)?;
        let (scope, filter, _) = filters.remove(position)?;
        filters.push_back((scope, filter.clone(), Instant::now()));
        Some(filter)
    }

    pub fn add(&self, scope: FilterScope) -> SharedFilter {
        let (mut filters, filter) = (self.lock(), SharedFilter(Arc::new(Mutex::new(KeyFilter::new()))));
        if filters.len() == MAX_FILTERS {
            filters.pop_front();
        }
        filters.push_back((scope, filter.clone(), Instant::now()));
        filter
    }

    /// Drops the entity's filters, so that a new run sees the table as it is now.
    pub fn forget(&self, entity: &Entity) {
        self.lock().retain(|(scope, ..)| scope.entity != entity.key);
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(FilterScope, SharedFilter, Instant)>> {
        let mut filters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        filters.retain(|(.., used)| used.elapsed() < LONGEST_IDLE);
        filters
    }
}
