//! The order in which importers and mappings run: as listed, except where one needs another.

use std::collections::{BTreeSet, HashMap};

use inlet_plan::Importer;

use super::outline::{MappingOutline, MappingOutlines};
use crate::report::{Report, TextSpan};

/// The run order, as positions in the package.
pub(super) struct Order {
    pub importers: Vec<usize>,
    pub mappings: Vec<usize>,
}

/// A dependency: one mapping must be written before another.
struct Need<'all, 'a> {
    later: &'all MappingOutline<'a>,
    earlier: &'all MappingOutline<'a>,
    /// Where the dependency is declared. `None` for a reference, which can be filled in later if it closes a cycle.
    at: Option<TextSpan>,
}

pub(super) fn run_order(all: &MappingOutlines, importers: &[Importer], report: &mut Report) -> Order {
    let mut of_mappings = Precedence::new(all.values().map(MappingOutline::key));
    let mut of_importers = Precedence::new(importers.iter().map(|importer| importer.key.as_str()));
    for Need { later, earlier, at } in needs(all, &of_mappings, report) {
        let (Some(own), Some(other)) = (&later.importer, &earlier.importer) else { continue };
        let (cycle, what, help) = match own.key == other.key {
            true => (of_mappings.add(later.key(), earlier.key()), "mappings", "Remove one of these `dependsOn`."),
            false => (
                of_importers.add(&own.key, &other.key),
                "importers",
                "Move the mappings that need each other into one importer, or remove a `dependsOn`.",
            ),
        };
        if let Some((cycle, at)) = cycle.zip(at) {
            report.add(at, format!("no order of the {what} is possible: `{}`", cycle.join("` needs `")), help);
        }
    }
    let order = of_importers.order();
    let rank: HashMap<_, _> = order.iter().enumerate().map(|(rank, at)| (&importers[*at].key, rank)).collect();
    let ranks: Vec<_> = all.values().map(|outline| rank.get(&outline.importer.as_ref()?.key)).collect();
    let mut mappings = of_mappings.order();
    mappings.sort_by_key(|mapping| ranks[*mapping]);
    Order { importers: order, mappings }
}

/// The dependencies between mappings, strongest first.
fn needs<'all, 'a>(all: &'all MappingOutlines<'a>, listed: &Precedence, report: &mut Report) -> Vec<Need<'all, 'a>> {
    let (mut needs, mut asked, mut references) = (Vec::new(), Vec::new(), Vec::new());
    for outline in all.values() {
        let written = outline.written;
        if let Some(parent) = outline.parent(all).filter(|_| outline.owner(all).is_some()) {
            let (later, earlier) = if outline.is_embedded(all) { (parent, outline) } else { (outline, parent) };
            needs.push(Need { later, earlier, at: Some(written.composite.at) });
        }
        for name in written.depends_on.get().into_iter().flat_map(|names| &names.0.0) {
            let Some(named) = all.find(name, report) else { continue };
            // The parts of one record are written together, in the order that their `composite` gives.
            let (own, earlier) = (carrier(outline, all), carrier(named, all));
            if !std::ptr::eq(own, earlier) || std::ptr::eq(outline, named) {
                asked.push(Need { later: outline, earlier, at: Some(name.at) });
            }
        }
        let referents = written.fields.values().flat_map(|rule| {
            let writers = rule.lookup.get().into_iter().flat_map(|lookup| lookup.writers(all));
            rule.referent(all).into_iter().chain(writers).map(move |earlier| (rule, earlier))
        });
        for (rule, earlier) in referents {
            let is_key = written.key_parts.values().any(|part| part.field.get() == rule.target.get());
            let can_wait = !is_key
                && !outline.entities.iter().any(|entity| rule.target.get().is_some_and(|name| entity.requires(name)));
            let is_listed_later = listed.positions[earlier.key()] > listed.positions[outline.key()];
            references.push(((can_wait, is_listed_later), Need { later: outline, earlier, at: None }));
        }
    }
    references.sort_by_key(|(rank, _)| *rank);
    needs.into_iter().chain(asked).chain(references.into_iter().map(|(_, need)| need)).collect()
}

/// The mapping whose write takes this one's rows to the target.
fn carrier<'all, 'a>(outline: &'all MappingOutline<'a>, all: &'all MappingOutlines<'a>) -> &'all MappingOutline<'a> {
    outline.lineage(all).find(|ancestor| !ancestor.is_embedded(all)).unwrap_or(outline)
}

/// A dependency graph of names. It never has a cycle.
struct Precedence<'a> {
    names: Vec<&'a str>,
    positions: HashMap<&'a str, usize>,
    needs: Vec<BTreeSet<usize>>,
}

impl<'a> Precedence<'a> {
    fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let names: Vec<_> = names.collect();
        Self { positions: names.iter().copied().zip(0..).collect(), needs: vec![BTreeSet::new(); names.len()], names }
    }

    /// Adds a dependency. If that would close a cycle, returns the cycle instead.
    fn add(&mut self, later: &str, earlier: &str) -> Option<Vec<&'a str>> {
        let (later, earlier) = (*self.positions.get(later)?, *self.positions.get(earlier)?);
        let Some(path) = self.path(earlier, later, &mut vec![false; self.names.len()]) else {
            self.needs[later].insert(earlier);
            return None;
        };
        Some([later].into_iter().chain(path.into_iter().rev()).map(|position| self.names[position]).collect())
    }

    /// The path between two nodes, in reverse order and including both ends.
    fn path(&self, from: usize, to: usize, seen: &mut [bool]) -> Option<Vec<usize>> {
        if std::mem::replace(&mut seen[from], true) {
            return None;
        }
        let mut path = if from == to {
            Vec::new()
        } else {
            self.needs[from].iter().find_map(|next| self.path(*next, to, seen))?
        };
        path.push(from);
        Some(path)
    }

    /// A topological order. Dependencies move to the front, so that everything else keeps its listed order.
    fn order(&self) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.names.len()]);
        (0..self.names.len()).for_each(|position| self.place(position, &mut seen, &mut order));
        order
    }

    fn place(&self, position: usize, seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[position], true) {
            self.needs[position].iter().for_each(|earlier| self.place(*earlier, seen, order));
            order.push(position);
        }
    }
}
