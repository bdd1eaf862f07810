//! The rule that wrote a field, as it was in the run that wrote it.

use inlet_plan::{Mapping, Plan, ReferenceTarget, Rule};
use inlet_ports::RunId;
use inlet_value::{FaultKind, Result};

use crate::Engine;
use crate::connections::partition_of;

impl Engine {
    /// The version that the run followed, and the field's rule in it. `origin` is that of the mapping.
    pub(super) async fn rule_in(
        &self,
        package: &str,
        run: &RunId,
        origin: &str,
        field: &str,
    ) -> Result<Option<(u32, String)>> {
        let partition = &partition_of(package, run);
        let version = match self.store(partition).runs().get(run.as_str()).await? {
            Some(run) => Some(run.version),
            // The run has expired, but its id says when it was asked for.
            None => self
                .versions(partition, None, usize::MAX)
                .await?
                .iter()
                .find(|it| Some(it.saved_at) <= run.time())
                .map(|it| it.number),
        };
        let Some(version) = version else { return Ok(None) };
        match self.plan(partition, version).await {
            Ok(plan) => Ok(plan
                .continuing(origin)
                .and_then(|mapping| of_field(&plan, mapping, field))
                .map(|text| (version, text))),
            Err(fault) if fault.kind() == FaultKind::Transient => Err(fault),
            Err(_) => Ok(None),
        }
    }
}

fn of_field(plan: &Plan, mapping: &Mapping, field: &str) -> Option<String> {
    if mapping.is_child() {
        return Some(format!("the rows of {}", mapping.stream.key));
    }
    let mut rules =
        mapping.destinations().flat_map(|it| it.rules.iter().filter(|rule| it.field_of(rule).name == field));
    rules.next().map(|rule| spell(plan, rule))
}

fn spell(plan: &Plan, rule: &Rule) -> String {
    let mut parts: Vec<_> = rule.exprs().map(|expr| expr.text().to_owned()).collect();
    let entries: Vec<_> = rule.map.iter().map(|(from, to)| format!("{from:?} → {to}")).collect();
    parts.extend((!entries.is_empty()).then(|| format!("map {}", entries.join(", "))));
    parts.extend(rule.default.iter().map(|default| format!("default {default}")));
    parts.extend(rule.reading.timezone.iter().map(|zone| format!("timezone {zone}")));
    parts.extend(rule.reference.iter().map(|reference| match &reference.to {
        ReferenceTarget::Mapping(mapping) => format!("ref {mapping}"),
        ReferenceTarget::Lookup(lookup) => {
            format!("lookup {} by {}", plan.entity_name(&lookup.entity), lookup.by.join(", "))
        }
    }));
    parts.join("; ")
}
