//! Keeps the records of connections apart: refuses what could mix two, and limits lookups to one.

use std::collections::HashMap;

use inlet_expr::Expr;
use inlet_plan::{CONNECTION_KEY, Entity, Field, Mapping, Reference, ReferenceTarget, Rule, Tenant};

use inlet_value::FieldType;

use super::outline::{MappingOutline, MappingOutlines};
use super::rule::WrittenRule;
use crate::report::Report;

/// By entity, its tenant field and the first mapping that writes it.
type Tenants = HashMap<String, (Tenant, String)>;

/// `mappings` are in the order of `all`.
pub(super) fn isolate(mappings: &mut [Mapping], all: &MappingOutlines, report: &mut Report) {
    if !mappings.iter().any(|mapping| mapping.connector.is_per_connection()) {
        return;
    }
    let mut tenants = Tenants::new();
    for (mapping, outline) in mappings.iter().zip(all.values()) {
        if mapping.connector.is_per_connection() && mapping.composite.is_none() {
            check_tenant(mapping, outline, &mut tenants, report);
        }
    }
    for (mapping, outline) in mappings.iter_mut().zip(all.values()) {
        check_neighbours(mapping, outline, all, &tenants, report);
        let owner = outline.owner(all).and_then(|owner| owner.entities.first());
        let own = owner.and_then(|entity| tenants.get(&entity.plan.key)).map(|(tenant, _)| tenant);
        limit_lookups(mapping, outline, (own, &tenants), report);
    }
}

fn check_tenant(mapping: &Mapping, outline: &MappingOutline, tenants: &mut Tenants, report: &mut Report) {
    let at = outline.written.key_parts.name_at;
    if outline.written.key_shape().is_some_and(|shape| shape.tenant.is_none()) {
        let help =
            "Add a field for it, as in `{ field: tenant, expr: connection.key }`. Two accounts may have the same ids.";
        return report.add(at, "`match` must hold `connection.key`", help);
    }
    for destination in mapping.destinations() {
        let Some((rule, tenant)) = destination.tenant_rule().zip(destination.tenant()) else { continue };
        let Rule { map, default, reference, .. } = &destination.rules[rule];
        let is_key_alone = destination.rules[rule].exprs().map(Expr::is_connection_key).eq([true])
            && (map.is_empty() && default.is_none())
            && reference.as_ref().is_none_or(|it| it.fallback.is_none() && it.lookup().is_some());
        if !is_key_alone {
            let help = "It can hold `connection.key`, or the id that a `lookup` finds for that. Remove the other keys.";
            let at = written_rule(outline, &tenant.field).map_or(at, |rule| rule.origin.at);
            report.add(at, format!("`{}` could be the same for two connections", tenant.field), help);
        }
        let (first, by) =
            tenants.entry(destination.entity.key.clone()).or_insert((tenant.clone(), mapping.key.clone()));
        if *first != tenant {
            let message =
                format!("`{by}` tells the connections in `{}` apart by `{}`", destination.entity.key, first.field);
            report.add(at, message, "Write `connection.key` into the same field, and in the same way.");
        }
    }
}

fn check_neighbours(
    mapping: &Mapping,
    outline: &MappingOutline,
    all: &MappingOutlines,
    tenants: &Tenants,
    report: &mut Report,
) {
    let is_per_connection = |other: &MappingOutline| other.importer.as_ref().is_some_and(|it| it.is_per_connection());
    let (written, is_own) = (outline.written, mapping.connector.is_per_connection());
    if let Some((composite, parent)) = written.composite.get().zip(outline.parent(all))
        && is_per_connection(parent) != is_own
    {
        let message = format!("only one of `{}` and `{}` has connections", mapping.key, parent.key());
        report.add(composite.parent().at, message, "Give the rows an entity of their own, and use `ref`.");
    }
    if is_own {
        return;
    }
    for (entity, (_, by)) in outline.entities.iter().filter_map(|it| tenants.get_key_value(&it.plan.key)) {
        let message =
            format!("`{by}` writes `{entity}` per connection, and this mapping could write any connection's records");
        report.add(
            written.entity.or(&written.key).at,
            message,
            "Give its connector `connections` too, or use another entity.",
        );
    }
    for rule in written.fields.values().filter(|rule| rule.referent(all).is_some_and(is_per_connection)) {
        let help = "Give this connector `connections` too, or use a `lookup` whose `by` has the tenant's field.";
        report.add(rule.reference.at, "nothing says which connection's record is meant", help);
    }
}

/// An entity that no connection writes has tenants too if it has a field like the mapping's `own`.
fn limit_lookups(
    mapping: &mut Mapping,
    outline: &MappingOutline,
    (own, tenants): (Option<&Tenant>, &Tenants),
    report: &mut Report,
) {
    for destination in mapping.route.iter_mut().flat_map(|route| &mut route.destinations) {
        limit_lookups(destination, outline, (own, tenants), report);
    }
    let tenant_rule = mapping.tenant_rule();
    for (position, rule) in mapping.rules.iter_mut().enumerate() {
        let Some(Reference { to: ReferenceTarget::Lookup(lookup), key, fallback }) = &mut rule.reference else {
            continue;
        };
        let alike = || like_tenant(own?, &outline.declared_entities.get(&lookup.entity)?.plan);
        let tenant = tenants.get(&lookup.entity).map(|(tenant, _)| tenant.clone()).or_else(alike);
        let Some(tenant) = tenant.filter(|_| tenant_rule != Some(position)) else { continue };
        let (field, entity) = (&tenant.field, &lookup.entity);
        let is_own_key = |part: usize| {
            key.get(part).is_some_and(Expr::is_connection_key)
                && tenant.lookup.is_none()
                && fallback.as_ref().is_none_or(|key| key.parts().nth(part) == Some(CONNECTION_KEY))
        };
        let help = match (mapping.connector.is_per_connection(), lookup.by.iter().position(|name| name == field)) {
            (true, None) => {
                lookup.tenant = Some(tenant.clone());
                continue;
            }
            (true, Some(part)) if !is_own_key(part) => format!("Leave `{field}` out of `by`. Inlet adds it."),
            (false, None) => format!("Add `{field}` to `by`."),
            _ => continue,
        };
        let rule = written_rule(outline, &mapping.entity.fields[rule.field].name);
        let at = rule.map_or(outline.written.key.at, |rule| rule.lookup.at);
        report.add(at, format!("this could find any connection's record of `{entity}`"), help);
    }
}

/// The entity's field that is named like the tenant field, or else the first that refers to the same entity.
fn like_tenant(own: &Tenant, entity: &Entity) -> Option<Tenant> {
    let stem = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "").trim_end_matches("id").to_owned();
    let is_for_tenants = |field: &&Field| {
        own.lookup.as_ref().is_some_and(|it| it.entity != entity.key && field.kind == FieldType::Ref(it.entity.clone()))
    };
    let fields = || entity.fields.iter();
    let named =
        fields().find(|it| it.name == own.field).or_else(|| fields().find(|it| stem(&it.name) == stem(&own.field)));
    named.or_else(|| fields().find(is_for_tenants)).map(|field| Tenant { field: field.name.clone(), ..own.clone() })
}

fn written_rule<'a>(outline: &MappingOutline<'a>, field: &str) -> Option<&'a WrittenRule> {
    outline.written.fields.values().find(|rule| rule.target.get().is_some_and(|target| target == field))
}
