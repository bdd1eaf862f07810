//! An expression after parsing.

use inlet_value::{Text, Value};

use super::functions::{Function, FunctionBody, PreparedCall};
use super::operators::Operator;
use super::path::PathStep;

#[derive(Debug, Clone)]
pub enum ExprNode {
    Literal(Value),
    Path {
        from_source: bool,
        steps: Vec<PathStep>,
    },
    /// `connection.NAME`, with its value.
    Input(Text, Value),
    /// Steps into a computed value: `first(lines).price`.
    Within(Box<ExprNode>, Vec<PathStep>),
    List(Vec<ExprNode>),
    Not(Box<ExprNode>),
    Binary(Operator, Box<[ExprNode; 2]>),
    /// Condition, then, otherwise.
    Choice(Box<[ExprNode; 3]>),
    Call(Box<FunctionCall>),
}

#[derive(Debug, Clone)]
pub struct FunctionCall {
    pub function: &'static Function,
    pub arguments: Vec<ExprNode>,
    pub prepared: PreparedCall,
}

impl ExprNode {
    pub fn children(&self) -> &[Self] {
        match self {
            Self::Literal(_) | Self::Input(..) | Self::Path { .. } => &[],
            Self::Within(inner, _) | Self::Not(inner) => std::slice::from_ref(inner),
            Self::List(items) => items,
            Self::Binary(_, operands) => operands.as_slice(),
            Self::Choice(parts) => parts.as_slice(),
            Self::Call(call) => &call.arguments,
        }
    }

    pub fn children_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Literal(_) | Self::Input(..) | Self::Path { .. } => &mut [],
            Self::Within(inner, _) | Self::Not(inner) => std::slice::from_mut(inner),
            Self::List(items) => items,
            Self::Binary(_, operands) => operands.as_mut_slice(),
            Self::Choice(parts) => parts.as_mut_slice(),
            Self::Call(call) => &mut call.arguments,
        }
    }

    /// Visits every node, except the paths that read an item of `filter`'s list and not the row.
    pub fn visit(&self, visitor: &mut impl FnMut(&Self)) {
        self.visit_within(false, visitor);
    }

    fn visit_within(&self, reads_item: bool, visitor: &mut impl FnMut(&Self)) {
        if !(reads_item && matches!(self, Self::Path { from_source: false, .. })) {
            visitor(self);
        }
        let is_filter = matches!(self, Self::Call(call) if matches!(call.function.body, FunctionBody::Filter));
        for (position, child) in self.children().iter().enumerate() {
            child.visit_within(reads_item || is_filter && position == 1, visitor);
        }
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
