//! Sends a mapping's rows to several entities.

use inlet_expr::Expr;
use inlet_plan::{Mapping, Route};

use super::rule::spellings;
use crate::config_field::{ConfigField, List};
use crate::entity::CheckedEntity;
use crate::grammar::keys;
use crate::names::{Declared, PackageKey};
use crate::report::Report;
use crate::tree::Node;

/// Limited because each destination gets its own copy of the mapping.
const MAX_DESTINATIONS: usize = 100;

keys! {
    pub struct WrittenRoute is "`route`" {
        /// The value that picks a row's entity.
        Required "expr" => expr: Expr,
        /// The entity for each value, as a list of `from` and `to`. Other values go to the mapping's `entity`.
        Required "map" => map: List<WrittenRouteEntry>,
    }
}

keys! {
    pub struct WrittenRouteEntry is "an entry of a route's `map`" {
        /// The value that the expression gives.
        Required "from" => from: Node,
        /// The entity that such rows go to.
        Required "to" => to: PackageKey,
    }
}

impl ConfigField<WrittenRoute> {
    /// The entities that it routes to, with duplicates. `None` if a mistake leaves one unknown.
    pub fn entities<'a>(
        &self,
        entities: &'a Declared<CheckedEntity<'a>>,
        report: &mut Report,
    ) -> Option<Vec<&'a CheckedEntity<'a>>> {
        let Some(route) = self.get() else { return (!self.is_given()).then(Vec::new) };
        let found: Vec<_> = route.map.values().map(|entry| entities.find(&entry.to, report)).collect();
        found.into_iter().collect::<Option<_>>().filter(|_| route.map.is_whole())
    }
}

impl WrittenRoute {
    pub fn check_size(&self, entities: usize, report: &mut Report) -> bool {
        if entities > MAX_DESTINATIONS {
            let message = format!("the route leads to more than the limit of {MAX_DESTINATIONS} entities");
            report.add(self.map.name_at, message, "Split the mapping with `where`.");
        }
        entities <= MAX_DESTINATIONS
    }

    /// `destinations` are for the entities other than the mapping's own.
    pub fn plan(&self, destinations: Vec<Mapping>, report: &mut Report) -> Option<Route> {
        let index = |entry: &WrittenRouteEntry| {
            destinations.iter().position(|other| Some(&*other.entity.key) == entry.to.text()).map_or(0, |at| at + 1)
        };
        let map = spellings(self.map.values().map(|entry| (&entry.from, index(entry))).collect(), report);
        Some(Route { expr: self.expr.cloned()?, map, destinations })
    }
}
