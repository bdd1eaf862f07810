//! `connection.NAME`: a value that is the same for all rows of one connection.

use inlet_value::Value;

use super::Expr;
use super::path::PathStep;
use super::tree::ExprNode;

const CONNECTION: &str = "connection";
const KEY: &str = "key";

impl Expr {
    /// `connection.key`, without a value yet.
    pub fn connection_key() -> Self {
        Self { text: "connection.key".into(), root: ExprNode::Input(KEY.into(), Value::Null) }
    }

    pub fn is_connection_key(&self) -> bool {
        matches!(&self.root, ExprNode::Input(name, _) if name == KEY)
    }

    /// Makes each `connection.NAME` stand for what `value_of` gives, in place of a property of the row. Returns false
    /// if a path begins with `connection` and has another form.
    pub fn bind(&mut self, value_of: &mut dyn FnMut(&str) -> Value) -> bool {
        bind(&mut self.root, value_of)
    }
}

fn bind(node: &mut ExprNode, value_of: &mut dyn FnMut(&str) -> Value) -> bool {
    match node {
        ExprNode::Input(name, value) => *value = value_of(name),
        ExprNode::Path { from_source: false, steps } => match &steps[..] {
            [PathStep::Name(first), PathStep::Name(name)] if first == CONNECTION => {
                *node = ExprNode::Input(name.clone(), value_of(name));
            }
            [PathStep::Name(first), ..] if first == CONNECTION => return false,
            _ => {}
        },
        _ => return node.children_mut().iter_mut().all(|child| bind(child, value_of)),
    }
    true
}
