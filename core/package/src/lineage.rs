//! Tracks entities and mappings from one version to the next, across renames. Nothing here does I/O.
//!
//! Links, open items, watermarks and Inlet's own tables are stored under an *origin*: the key that their entity or
//! mapping had at first. So a rename moves nothing.

use std::collections::BTreeMap;

use inlet_plan::{CompositeKind, Entity, Mapping, Plan, TargetKind};
use inlet_value::{Fault, Result};
use serde::{Deserialize, Serialize};

/// From each key that a version has had to its origin.
pub type Origins = BTreeMap<String, String>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    pub entities: Origins,
    pub mappings: Origins,
    /// By a mapping's origin, each `match` that it has had, the present one last.
    pub matches: BTreeMap<String, Vec<Match>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Match {
    /// By its origin.
    pub entity: String,
    /// Each field with its expression.
    pub parts: Vec<(String, String)>,
}

/// What rename detection needs to know about an entity or a mapping.
struct Traced<'a> {
    key: &'a str,
    was: Option<&'a str>,
    /// Traits by which a removed item and an added one count as the same, strongest evidence first.
    likeness: [Option<String>; 3],
}

impl Lineage {
    /// The lineage of version `number`, which is `now` as written. `self` and `before` are the previous version's.
    pub fn next(&self, before: Option<&Plan>, now: &Plan, number: u32) -> Result<Self> {
        let mut next = self.clone();
        if let Some(before) = before {
            next.entities.extend(before.entities.iter().map(|entity| (entity.name().to_owned(), entity.key.clone())));
            next.mappings.extend(before.mappings.iter().map(|mapping| (mapping.key.clone(), mapping.origin.clone())));
            before.mappings.iter().for_each(|mapping| next.note_match(mapping));
        }
        trace("entity", &mut next.entities, &before.map(entities).unwrap_or_default(), &entities(now), number)?;
        let earlier = before.map(|before| mappings(before, &Origins::new())).unwrap_or_default();
        trace("mapping", &mut next.mappings, &earlier, &mappings(now, &next.entities), number)?;
        now.mappings.iter().for_each(|mapping| next.note_match(mapping));
        Ok(next)
    }

    fn note_match(&mut self, mapping: &Mapping) {
        if mapping.composite.is_some() {
            return;
        }
        let parts = mapping.match_parts().map(|(field, expr)| (field.to_owned(), expr.text().to_owned()));
        let present =
            Match { entity: origin(&self.entities, mapping.entity.name()).to_owned(), parts: parts.collect() };
        let matches = self.matches.entry(origin(&self.mappings, &mapping.key).to_owned()).or_default();
        // A different entity has its own links, so the last `match` has nothing to carry over.
        matches.pop_if(|last| last.entity != present.entity || sorted(&last.parts) == sorted(&present.parts));
        matches.push(present);
    }
}

pub fn origin<'a>(origins: &'a Origins, key: &'a str) -> &'a str {
    origins.get(key).map_or(key, String::as_str)
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

fn match_fields(mapping: &Mapping) -> Vec<&str> {
    sorted(mapping.match_parts().map(|(field, _)| field))
}

/// Two entities are the same if they use the same table. Inlet's own tables are named after the entity's key, so those
/// entities are compared by the mappings that write them.
fn entities(plan: &Plan) -> Vec<Traced<'_>> {
    let has_own_tables = !matches!(plan.target, Some(TargetKind::Http(_) | TargetKind::Emporix(_)));
    let by_writers = |entity: &Entity, known_by: fn(&Mapping) -> &str| {
        let writers = plan.mappings.iter().filter(|mapping| mapping.composite.is_none());
        let writers = writers.flat_map(|mapping| mapping.destinations()).filter(|it| it.entity.key == entity.key);
        let writers = sorted(writers.map(|mapping| (known_by(mapping), match_fields(mapping))));
        (has_own_tables && entity.table.is_none() && !writers.is_empty()).then(|| format!("{writers:?}"))
    };
    let named = plan.entities.iter().map(|entity| Traced {
        key: entity.name(),
        was: entity.was.as_deref(),
        likeness: [
            Some(entity.table.as_ref().unwrap_or(&entity.key).clone()),
            by_writers(entity, |mapping| &mapping.key),
            by_writers(entity, |mapping| &mapping.scope),
        ],
    });
    named.collect()
}

/// A mapping is the same if it writes to the same place, by the same keys or from the same list. `entities` is for a
/// plan whose entities aren't keyed by their origins yet.
fn mappings<'a>(plan: &'a Plan, entities: &Origins) -> Vec<Traced<'a>> {
    let named = plan.mappings.iter().map(|mapping| {
        let place = plan.ancestry(mapping).map(|mapping| match mapping.composite.as_ref().map(|it| &it.kind) {
            None => origin(entities, &mapping.entity.key),
            Some(CompositeKind::Child { field, .. }) => field,
            Some(CompositeKind::Merge) => "",
        });
        let keys = match mapping.key_parts.is_empty() {
            true => sorted(mapping.rules.iter().map(|rule| mapping.field_of(rule).name.as_str())),
            false => match_fields(mapping),
        };
        let (place, scope) = (place.collect::<Vec<_>>(), &mapping.scope);
        let likeness = [format!("{place:?}{keys:?}{scope}"), format!("{place:?}{keys:?}"), format!("{place:?}{scope}")];
        Traced { key: &mapping.key, was: mapping.was.as_deref(), likeness: likeness.map(Some) }
    });
    named.collect()
}

/// Adds the origins of `now` to `known`, which holds those of `before`.
fn trace(what: &str, known: &mut Origins, before: &[Traced<'_>], now: &[Traced<'_>], number: u32) -> Result<()> {
    let mut tracing = Tracing { known, before, now, found: Origins::new() };
    // A `was` that the previous version already had has been applied, and is ignored.
    let fresh = now.iter().filter(|new| !before.iter().any(|old| (old.key, old.was) == (new.key, new.was)));
    let mut unknown = None;
    for (key, was) in fresh.filter_map(|new| Some((new.key, new.was?))) {
        // In a first version, the state may have been lost while the records are still under the old name.
        let Some(origin) = tracing.known.get(was).map(String::as_str).or((number == 1).then_some(was)) else {
            unknown = Some((key, was));
            continue;
        };
        if !tracing.take(key, origin) {
            return Err(Fault::usage(format!("{what} `{key}` was `{was}`, and so was another"))
                .remedy("Leave `was` on the one that is to keep the links."));
        }
    }
    for old in before.iter().filter(|old| now.iter().any(|new| new.key == old.key)) {
        tracing.take(old.key, &tracing.known[old.key]);
    }
    for (rank, old) in (0..3).flat_map(|rank| before.iter().map(move |old| (rank, old))) {
        if let Some(successor) = tracing.only_successor(old, rank) {
            tracing.take(successor, &tracing.known[old.key]);
        }
    }
    for old in tracing.removed() {
        let remedy = format!("Give the {what} that takes its place `was: {}`.", old.key);
        if let Some((key, was)) = unknown.filter(|(key, _)| !tracing.found.contains_key(*key)) {
            let message = format!("{what} `{key}` was `{was}`, which no version had, and `{}` is gone", old.key);
            return Err(Fault::usage(message).remedy(remedy));
        }
        if let Some(new) = tracing.added().find(|new| (0..3).any(|rank| old.is_like(new, rank))) {
            let message =
                format!("{what} `{}` is gone, and it isn't clear whether `{}` is its new key", old.key, new.key);
            return Err(
                Fault::usage(message).remedy(format!("{remedy} If none does, save its removal by itself first."))
            );
        }
    }
    for Traced { key, .. } in now {
        if !tracing.take(key, origin(tracing.known, key)) {
            tracing.take(key, &format!("{key}_v{number}"));
        }
    }
    let found = tracing.found;
    known.extend(found);
    Ok(())
}

struct Tracing<'a> {
    known: &'a Origins,
    before: &'a [Traced<'a>],
    now: &'a [Traced<'a>],
    found: Origins,
}

impl<'a> Tracing<'a> {
    /// Assigns the origin to the key, unless either is already assigned. Returns whether it did.
    fn take(&mut self, key: &str, origin: &str) -> bool {
        let is_free = !self.found.contains_key(key) && !self.is_taken(origin);
        self.found.extend(is_free.then(|| (key.to_owned(), origin.to_owned())));
        is_free
    }

    fn is_taken(&self, origin: &str) -> bool {
        self.found.values().any(|taken| taken == origin)
    }

    fn removed(&self) -> impl Iterator<Item = &'a Traced<'a>> {
        self.before.iter().filter(|old| !self.is_taken(&self.known[old.key]))
    }

    fn added(&self) -> impl Iterator<Item = &'a Traced<'a>> {
        self.now.iter().filter(|new| !self.found.contains_key(new.key))
    }

    /// The key of the only added item that matches `old`, provided that no other removed item matches it too.
    fn only_successor(&self, old: &Traced<'_>, rank: usize) -> Option<&'a str> {
        let mut successors = self.added().filter(|new| old.is_like(new, rank));
        let successor = successors.next().filter(|_| successors.next().is_none())?;
        self.removed().all(|other| other.key == old.key || !other.is_like(successor, rank)).then_some(successor.key)
    }
}

impl Traced<'_> {
    fn is_like(&self, other: &Traced<'_>, rank: usize) -> bool {
        self.likeness[rank].is_some() && self.likeness[rank] == other.likeness[rank]
    }
}
