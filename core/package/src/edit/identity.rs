//! Which values are the same, and which item of one list is which of another.

use std::collections::{HashMap, HashSet};

use inlet_value::Value;

/// The keys by which the items of a package's lists are known.
const NAMES: [&str; 5] = ["key", "target", "field", "as", "from"];

/// A key without a value counts as absent, and the order of keys doesn't matter.
pub fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(_), Value::Object(_)) => {
            names(a, b).into_iter().all(|name| is_same(entry(a, name), entry(b, name)))
        }
        (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        _ => a.kind() == b.kind() && a.to_text() == b.to_text(),
    }
}

pub fn entry<'a>(map: &'a Value, name: &str) -> &'a Value {
    map.get(name).unwrap_or(const { &Value::Null })
}

/// The keys of both maps, those of the first first.
pub fn names<'a>(a: &'a Value, b: &'a Value) -> Vec<&'a str> {
    let (mut seen, mut names) = (HashSet::new(), Vec::new());
    for map in [a, b] {
        if let Value::Object(entries) = map {
            names.extend(entries.iter().map(|(name, _)| name).filter(|name| seen.insert(*name)));
        }
    }
    names
}

/// The key that tells the items in each of the lists apart.
pub fn identifier(lists: &[&[Value]]) -> Option<&'static str> {
    NAMES.into_iter().find(|name| {
        lists.iter().all(|items| {
            let mut seen = HashSet::new();
            items.iter().all(|item| item.get(name).is_some_and(|value| seen.insert(value.to_string())))
        })
    })
}

/// For each new item, the position of the old one that has its `identifier`, or without one its content.
pub fn align(old: &[Value], new: &[Value], identifier: Option<&str>) -> Vec<Option<usize>> {
    if let Some(name) = identifier {
        let positions: HashMap<_, _> =
            old.iter().enumerate().map(|(at, item)| (entry(item, name).to_string(), at)).collect();
        return new.iter().map(|item| positions.get(&entry(item, name).to_string()).copied()).collect();
    }
    let mut free: Vec<_> = (0..old.len()).collect();
    new.iter().map(|item| Some(free.remove(free.iter().position(|at| is_same(&old[*at], item))?))).collect()
}

/// Takes each new item that has no partner for a changed form of the likeliest old one between its neighbours' partners.
pub fn pair_changed(old: &[Value], new: &[Value], partners: &mut [Option<usize>]) {
    for at in 0..new.len() {
        if partners[at].is_some() {
            continue;
        }
        let from = partners[..at].iter().flatten().next_back().map_or(0, |before| before + 1);
        let to = partners[at..].iter().flatten().next().copied().unwrap_or(old.len());
        let free: Vec<_> = (from..to).filter(|other| !partners.contains(&Some(*other))).collect();
        let likeness = |other: usize| {
            let (old, new) = (&old[other], &new[at]);
            names(old, new).into_iter().filter(|name| is_same(entry(old, name), entry(new, name))).count()
        };
        partners[at] = match free.len() == partners[at..].iter().take_while(|partner| partner.is_none()).count() {
            true => free.first().copied(),
            false => free.into_iter().rev().filter(|other| likeness(*other) > 0).max_by_key(|other| likeness(*other)),
        };
    }
}
