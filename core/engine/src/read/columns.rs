//! The names that a package reads from a stream's rows. A table's header is matched by them, and a large
//! property that none of them names needn't be parsed.

use std::collections::BTreeSet;
use std::sync::Arc;

use inlet_expr::{Expr, RowPath};
use inlet_plan::{Connector, Plan, Stream};
use inlet_ports::ColumnsRead;

use super::mapping::paths_of_mapping;

/// One read may feed the mappings of all streams with the same root, so their names count too.
pub fn columns_read(plan: &Plan, connector: &Connector, stream: &Stream) -> Arc<ColumnsRead> {
    Arc::new(ColumnsRead { names: header_names(plan, connector, stream), only: all_names(plan, connector, stream) })
}

/// `None` if a row may be needed whole. Calls, nested lists and groups copy or compare rows, as `_source` does.
fn all_names(plan: &Plan, connector: &Connector, stream: &Stream) -> Option<Vec<String>> {
    let is_plain = |stream: &Stream| {
        stream.parents().is_none()
            && stream.enrich.is_empty()
            && stream.query().is_some_and(|it| it.partitions.is_none())
    };
    let is_fed = |other: &Stream| other.ancestry().any(|it| it.key == stream.key);
    let mut paths: Vec<_> = is_plain(stream).then(|| stream.exprs().flat_map(Expr::row_paths))?.collect();
    for mapping in plan.mappings.iter().filter(|mapping| mapping.connector.key == connector.key) {
        if is_fed(&mapping.stream) {
            if !is_plain(&mapping.stream) || mapping.group.is_some() {
                return None;
            }
            let former = mapping.former_matches.iter().flat_map(|former| &former.parts);
            paths.extend(paths_of_mapping(plan, mapping).into_iter().chain(former.flat_map(|(_, it)| it.row_paths())));
        }
        if let Some(tombstone) = mapping.deletes.tombstone.as_ref().filter(|tombstone| is_fed(&tombstone.stream)) {
            paths.extend(is_plain(&tombstone.stream).then(|| tombstone.key.iter().flat_map(Expr::row_paths))?);
        }
    }
    paths.iter().all(|path| path.names().next().is_some()).then(|| names_in(&paths))
}

fn header_names(plan: &Plan, connector: &Connector, stream: &Stream) -> Vec<String> {
    let actions = |stream: &Stream| {
        let calls = stream.enrich.iter().map(|enrich| &enrich.call).chain(&stream.fetch_one);
        calls.map(|call| &call.action).chain(stream.query().map(|query| &query.action)).any(|it| it.may_have_header())
    };
    if !stream.ancestry().any(actions) {
        return Vec::new();
    }
    let root = |stream: &Stream| stream.ancestry().last().map(|root| root.key.clone());
    let of_stream =
        |stream: &Stream| stream.ancestry().flat_map(Stream::exprs).flat_map(Expr::row_paths).collect::<Vec<_>>();
    let mut paths = of_stream(stream);
    for mapping in plan.mappings.iter().filter(|mapping| mapping.connector.key == connector.key) {
        if root(&mapping.stream) == root(stream) {
            paths.extend(paths_of_mapping(plan, mapping).into_iter().chain(of_stream(&mapping.stream)));
        }
        let tombstones = mapping.deletes.tombstone.iter().filter(|tombstone| root(&tombstone.stream) == root(stream));
        paths.extend(tombstones.flat_map(|tombstone| &tombstone.key).flat_map(Expr::row_paths));
    }
    names_in(&paths)
}

fn names_in(paths: &[RowPath]) -> Vec<String> {
    paths.iter().flat_map(RowPath::names).collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}
