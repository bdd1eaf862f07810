//! Traces what an expression reads in a list's items back to the row: `first(emails).address` to `emails[].address`.

use super::functions::FunctionBody;
use super::path::{PathStep, RowPath};
use super::tree::ExprNode;

/// What the paths in a node begin at.
#[derive(Clone, Copy)]
enum PathStart<'a> {
    Row,
    /// An item of `filter`'s list. `None` if that list is computed.
    Item(Option<&'a RowPath>),
}

pub fn of(root: &ExprNode) -> Vec<RowPath> {
    let mut paths = Vec::new();
    collect(root, PathStart::Row, &mut paths);
    paths
}

fn collect(node: &ExprNode, start: PathStart<'_>, paths: &mut Vec<RowPath>) {
    if let (ExprNode::Within(..), _) | (ExprNode::Path { from_source: false, .. }, PathStart::Item(_)) = (node, start) {
        paths.extend(origin(node, start));
    }
    match node {
        ExprNode::Call(call) if matches!(call.function.body, FunctionBody::Filter) => {
            let item = origin(&call.arguments[0], start).map(|list| joined(list, &[PathStep::Each]));
            collect(&call.arguments[0], start, paths);
            collect(&call.arguments[1], PathStart::Item(item.as_ref()), paths);
        }
        _ => node.children().iter().for_each(|child| collect(child, start, paths)),
    }
}

/// Where in the row the node's value comes from. `None` if it is computed.
fn origin(node: &ExprNode, start: PathStart<'_>) -> Option<RowPath> {
    match (node, start) {
        (ExprNode::Path { from_source: false, steps }, PathStart::Item(item)) => {
            // An item that is no object is called `value`, without having such a property.
            (steps.first().and_then(PathStep::name) != Some("value")).then_some(joined(item?.clone(), steps))
        }
        (ExprNode::Path { from_source, steps }, _) => Some(RowPath { from_source: *from_source, steps: steps.clone() }),
        (ExprNode::Within(base, steps), _) => {
            let base = origin(base, start)?;
            Some(match &steps[..] {
                // Any of the row's items may end up at that index.
                [PathStep::Index(_), rest @ ..] => joined(joined(base, &[PathStep::Each]), rest),
                steps => joined(base, steps),
            })
        }
        (ExprNode::Call(call), _) => match call.function.name {
            "filter" | "unique" => origin(&call.arguments[0], start),
            "first" | "last" => Some(joined(origin(&call.arguments[0], start)?, &[PathStep::Each])),
            _ => None,
        },
        _ => None,
    }
}

fn joined(mut path: RowPath, steps: &[PathStep]) -> RowPath {
    path.steps.extend_from_slice(steps);
    path
}
