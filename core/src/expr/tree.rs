//! An expression after parsing.

use super::functions::{Function, Prepared};
use super::operators::Operator;
use super::path::Step;
use crate::value::Value;

#[derive(Debug, Clone)]
pub enum Node {
    Literal(Value),
    Path {
        from_source: bool,
        steps: Vec<Step>,
    },
    /// Steps into a computed value: `first(lines).price`.
    Within(Box<Node>, Vec<Step>),
    List(Vec<Node>),
    Not(Box<Node>),
    Binary(Operator, Box<[Node; 2]>),
    /// Condition, then, otherwise.
    Choice(Box<[Node; 3]>),
    Call(Box<Call>),
}

#[derive(Debug, Clone)]
pub struct Call {
    pub function: &'static Function,
    pub arguments: Vec<Node>,
    pub prepared: Prepared,
}

impl Node {
    pub fn children(&self) -> &[Self] {
        match self {
            Self::Literal(_) | Self::Path { .. } => &[],
            Self::Within(inner, _) | Self::Not(inner) => std::slice::from_ref(inner),
            Self::List(items) => items,
            Self::Binary(_, operands) => operands.as_slice(),
            Self::Choice(parts) => parts.as_slice(),
            Self::Call(call) => &call.arguments,
        }
    }

    pub fn visit(&self, visitor: &mut impl FnMut(&Self)) {
        visitor(self);
        self.children().iter().for_each(|child| child.visit(visitor));
    }

    pub fn height(&self) -> usize {
        1 + self.children().iter().map(Self::height).max().unwrap_or(0)
    }

    pub fn literal(&self) -> Option<&Value> {
        match self {
            Self::Literal(value) => Some(value),
            _ => None,
        }
    }
}
