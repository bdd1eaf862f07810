//! What a mapping reads of the source's rows.

use inlet_expr::{Expr, RowPath};
use inlet_plan::{Mapping, Plan};

/// The expressions that are evaluated for each row or, if the mapping has `group`, for each group's row.
pub(super) fn output_exprs<'a>(plan: &'a Plan, mapping: &'a Mapping) -> impl Iterator<Item = &'a Expr> {
    let own = mapping.destinations().flat_map(|mapping| {
        let keys = mapping.key_parts.iter().map(|part| &part.expr);
        let candidates = mapping.candidates.iter().map(|candidate| &candidate.expr);
        mapping.rules.iter().flat_map(|rule| rule.exprs()).chain(keys).chain(candidates)
    });
    let route = mapping.route.iter().map(|route| &route.expr);
    let link = mapping.composite.iter().flat_map(|composite| &composite.link);
    let parent_keys = plan.composites_of(&mapping.key).flat_map(|(_, composite)| composite.parent_key.iter().flatten());
    own.chain(route).chain(link).chain(parent_keys)
}

pub fn of_mapping(plan: &Plan, mapping: &Mapping) -> Vec<RowPath> {
    collect(plan, mapping, Expr::row_paths)
}

/// The paths that get a notice if no row has them.
pub fn checked_paths(plan: &Plan, mapping: &Mapping) -> Vec<RowPath> {
    collect(plan, mapping, Expr::checked_paths)
}

fn collect(plan: &Plan, mapping: &Mapping, paths_of: fn(&Expr) -> Vec<RowPath>) -> Vec<RowPath> {
    let derived: Vec<&str> = mapping.derive.iter().map(|(name, _)| &**name).collect();
    let columns = mapping.group.iter().flat_map(|group| &group.columns);
    let all_columns: Vec<&str> = derived.iter().copied().chain(columns.clone().map(|column| &*column.name)).collect();
    let conditions = mapping.deletes.marker.iter().chain(&mapping.condition);
    let grouping = mapping.group.iter().flat_map(|group| &group.by).chain(columns.map(|column| &column.expr));
    let mut paths = source_paths(output_exprs(plan, mapping).flat_map(paths_of), &all_columns);
    paths.extend(source_paths(conditions.chain(grouping).flat_map(paths_of), &derived));
    for (position, (_, expr)) in mapping.derive.iter().enumerate() {
        paths.extend(source_paths(paths_of(expr), &derived[..position]));
    }
    paths
}

/// Those of `paths` that begin at none of these columns.
pub fn source_paths(paths: impl IntoIterator<Item = RowPath>, columns: &[&str]) -> Vec<RowPath> {
    paths.into_iter().filter(|path| !columns.iter().any(|column| path.begins_at_column(column))).collect()
}
