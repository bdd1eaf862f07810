//! The names that a package reads from a stream's rows, by which a table's header is matched.

use std::collections::BTreeSet;
use std::sync::Arc;

use inlet_expr::{Expr, RowPath};
use inlet_plan::{Connector, Plan, Stream};

use super::mapping::paths_of_mapping;

/// One read may feed the mappings of all streams with the same root, so their names count too.
pub fn columns_read(plan: &Plan, connector: &Connector, stream: &Stream) -> Arc<[String]> {
    let actions = |stream: &Stream| {
        let calls = stream.enrich.iter().map(|enrich| &enrich.call).chain(&stream.fetch_one);
        calls.map(|call| &call.action).chain(stream.query().map(|query| &query.action)).any(|it| it.may_have_header())
    };
    if !stream.ancestry().any(actions) {
        return Arc::default();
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
    paths.iter().flat_map(RowPath::names).collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}
