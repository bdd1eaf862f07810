use std::collections::BTreeMap;

use bytes::Bytes;
use inlet_ports::{Change, Entry};
use inlet_value::{KeyHash, KeyRange};

use crate::host::Host;

conformance![
    each_key_is_answered_in_the_order_asked,
    scans_give_every_entry_of_a_range_once_and_in_order,
    a_value_may_grow_past_any_item_and_shrink_again,
    any_series_of_changes_leaves_what_a_sorted_map_would_hold,
    workers_that_write_among_each_others_keys_lose_nothing,
];

/// In the order of their keys.
pub fn entries(count: usize) -> Vec<Entry> {
    let entry = |number: usize| Entry { key: KeyHash::of([&*number.to_string()]), value: number.to_string().into() };
    let mut entries: Vec<_> = (0..count).map(entry).collect();
    entries.sort_by_key(|entry| entry.key);
    entries
}

/// As [`entries`], but as close together as those of one batch in a large keyspace.
pub fn neighbours(count: usize) -> Vec<Entry> {
    let near = |Entry { key, value }| Entry {
        key: KeyHash::from_bytes((u128::from_be_bytes(KeyHash::to_bytes(key)) >> 8).to_be_bytes()),
        value,
    };
    entries(count).into_iter().map(near).collect()
}

pub fn puts(entries: &[Entry]) -> Vec<Change> {
    entries.iter().map(|entry| Change { key: entry.key, value: Some(entry.value.clone()) }).collect()
}

async fn each_key_is_answered_in_the_order_asked(host: Host) {
    let (ledger, entries) = (&host.ports.ledger, entries(230));
    let keys: Vec<_> = entries.iter().rev().chain(&entries[..2]).map(|entry| entry.key).collect();
    assert_eq!(ledger.get("links", &keys[..2]).await.unwrap(), [None, None]);
    ledger.write("links", Vec::new()).await.unwrap();
    ledger.write("links", puts(&entries)).await.unwrap();
    let removals = [entries[0].key, KeyHash::MAX].map(|key| Change { key, value: None });
    ledger.write("links", removals.into()).await.unwrap();

    let kept = |entry: &Entry| (entry.key != entries[0].key).then(|| entry.value.clone());
    let expected: Vec<_> = entries.iter().rev().chain(&entries[..2]).map(kept).collect();
    assert_eq!(host.other_worker().ledger.get("links", &keys).await.unwrap(), expected);
    assert_eq!(ledger.get("items", &keys[..1]).await.unwrap(), [None]);
    assert_eq!(ledger.get("links", &[]).await.unwrap(), []);
}

async fn scans_give_every_entry_of_a_range_once_and_in_order(host: Host) {
    let (ledger, mut entries) = (&host.ports.ledger, entries(120));
    entries.insert(0, Entry { key: KeyHash::MIN, value: "first".into() });
    entries.push(Entry { key: KeyHash::MAX, value: "last".into() });
    ledger.write("links", puts(&entries)).await.unwrap();
    assert_eq!(ledger.scan("link", KeyRange::ALL, 10).await.unwrap(), []);
    assert_eq!(ledger.scan("links", KeyRange::ALL, usize::MAX).await.unwrap(), entries);

    let mut scanned = Vec::new();
    for index in 0..3 {
        let mut rest = Some(KeyRange::nth(index, 3));
        while let Some(range) = rest {
            let page = ledger.scan("links", range, 17).await.unwrap();
            assert!(page.len() <= 17);
            rest = page.get(16).and_then(|last| range.after(last.key));
            scanned.extend(page);
        }
    }
    assert_eq!(scanned, entries);
    let both_ends = KeyRange { first: entries[5].key, last: entries[6].key };
    assert_eq!(ledger.scan("links", both_ends, 10).await.unwrap(), entries[5..=6]);
}

async fn a_value_may_grow_past_any_item_and_shrink_again(host: Host) {
    let (ledger, key) = (&host.ports.ledger, KeyHash::of(["7"]));
    for value in [Some(vec![]), Some(vec![1; 2 << 20]), Some(vec![2; 500_000]), Some(vec![3]), None] {
        let value = value.map(Bytes::from);
        ledger.write("items", vec![Change { key, value: value.clone() }]).await.unwrap();
        assert!(ledger.get("items", &[key]).await.unwrap()[0] == value);
        assert!(ledger.scan("items", KeyRange::ALL, 2).await.unwrap().pop().map(|entry| entry.value) == value);
    }
}

async fn any_series_of_changes_leaves_what_a_sorted_map_would_hold(host: Host) {
    let (ledger, mut random, mut map) = (&host.ports.ledger, fastrand::Rng::with_seed(1), BTreeMap::new());
    let mut keys: Vec<_> = entries(40).into_iter().chain(neighbours(160)).map(|entry| entry.key).collect();
    for round in 0..20 {
        random.shuffle(&mut keys);
        let changed = keys[..random.usize(1..keys.len())].iter().map(|&key| {
            let length = if random.u8(..20) == 0 { 9000 } else { random.usize(..600) };
            let value = [vec![0; length / 2], vec![round; length / 2]].concat();
            Change { key, value: (random.u8(..20) >= round).then(|| value.into()) }
        });
        let changes: Vec<_> = changed.collect();
        map.extend(changes.iter().map(|change| (change.key, change.value.clone())));
        ledger.write("links", changes).await.unwrap();
        let expected: Vec<_> = keys.iter().map(|key| map.get(key).cloned().flatten()).collect();
        assert!(ledger.get("links", &keys).await.unwrap() == expected);
        let present = map.iter().filter_map(|(&key, value)| Some(Entry { key, value: value.clone()? }));
        assert!(ledger.scan("links", KeyRange::ALL, 150).await.unwrap() == present.take(150).collect::<Vec<_>>());
    }
}

async fn workers_that_write_among_each_others_keys_lose_nothing(host: Host) {
    let (ledgers, mut entries) = ([host.ports.ledger.clone(), host.other_worker().ledger], neighbours(300));
    for round in 0..3 {
        entries.iter_mut().for_each(|entry| entry.value = vec![round; 400].into());
        let own = |worker: usize| puts(&entries).into_iter().skip(worker).step_by(2).collect();
        futures::try_join!(ledgers[0].write("links", own(0)), ledgers[1].write("links", own(1))).unwrap();
        assert!(ledgers[0].scan("links", KeyRange::ALL, 1000).await.unwrap() == entries);
    }
}
