//! Works out an expression's value for one row.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Scope;
use super::functions::{Arguments, Body};
use super::operators::{Operator, is_true};
use super::path::{self, Step};
use super::tree::{Call, Node};
use crate::fit::Misfit;
use crate::value::Value;

/// What one evaluation may build in all, the values on the way included.
const MAX_BUILT_BYTES: usize = 64 << 20;

type Outcome<'a> = Result<Cow<'a, Value>, Misfit>;

pub struct Evaluator<'a> {
    scope: Scope<'a>,
    pub built_bytes: usize,
    /// Whether the result so far rests on an absent property.
    pub met_absent: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        Self { scope, built_bytes: 0, met_absent: false }
    }

    pub fn holds(&mut self, node: &'a Node) -> Result<bool, Misfit> {
        Ok(is_true(self.evaluate(node)?.as_ref()))
    }

    pub fn evaluate(&mut self, node: &'a Node) -> Outcome<'a> {
        match node {
            Node::Literal(value) => Ok(Cow::Borrowed(value)),
            Node::Path { from_source, steps } => self.follow(self.scope.start(*from_source), steps),
            Node::Within(base, steps) => match self.evaluate(base)? {
                Cow::Borrowed(base) => self.follow(base, steps),
                Cow::Owned(base) => Ok(Cow::Owned(self.follow(&base, steps)?.into_owned())),
            },
            Node::List(items) => self.list(items),
            Node::Not(operand) => Ok(Cow::Owned((!self.holds(operand)?).into())),
            Node::Binary(operator, operands) => self.binary(*operator, operands).map(Cow::Owned),
            Node::Choice(parts) => {
                let [condition, then, otherwise] = &**parts;
                let taken = if self.holds(condition)? { then } else { otherwise };
                self.evaluate(taken)
            }
            Node::Call(call) => self.call(call),
        }
    }

    fn follow<'v>(&mut self, start: &'v Value, steps: &[Step]) -> Outcome<'v> {
        match path::follow(start, steps) {
            Some(Cow::Owned(built)) => self.account_for(built),
            Some(borrowed) => Ok(borrowed),
            None => {
                self.met_absent = true;
                Ok(Cow::Owned(Value::Null))
            }
        }
    }

    fn list(&mut self, items: &'a [Node]) -> Outcome<'a> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            let value = self.evaluate(item)?.into_owned();
            values.push(self.account_for(value)?.into_owned());
        }
        Ok(Cow::Owned(Value::List(values)))
    }

    fn binary(&mut self, operator: Operator, [left, right]: &'a [Node; 2]) -> Result<Value, Misfit> {
        match operator {
            Operator::Or => Ok((self.holds(left)? || self.holds(right)?).into()),
            Operator::And => Ok((self.holds(left)? && self.holds(right)?).into()),
            Operator::Compare(comparison) => {
                comparison.apply(&*self.evaluate(left)?, &*self.evaluate(right)?).map(Value::Bool)
            }
            Operator::Calculate(calculation) => calculation.apply(&*self.evaluate(left)?, &*self.evaluate(right)?),
        }
    }

    fn call(&mut self, call: &'a Call) -> Outcome<'a> {
        let apply = match call.function.body {
            Body::Coalesce => return self.coalesce(&call.arguments),
            Body::Now => return Ok(Cow::Owned(Value::Instant(self.scope.now))),
            Body::Total(apply) | Body::NullIn(apply) => apply,
        };
        let mut values = SmallVec::<[_; 3]>::new();
        for argument in &call.arguments {
            values.push(self.evaluate(argument)?);
        }
        if call.function.gives_null_for(&values) {
            return Ok(Cow::Owned(Value::Null));
        }
        self.account_for(apply(&Arguments { values: &values, prepared: &call.prepared })?)
    }

    fn coalesce(&mut self, arguments: &'a [Node]) -> Outcome<'a> {
        let before = self.met_absent;
        let mut in_any = before;
        let mut value = Cow::Owned(Value::Null);
        for argument in arguments {
            self.met_absent = before;
            value = self.evaluate(argument)?;
            if !value.is_empty() {
                return Ok(value);
            }
            in_any |= self.met_absent;
        }
        self.met_absent = in_any;
        Ok(value)
    }

    fn account_for(&mut self, value: Value) -> Outcome<'static> {
        self.built_bytes += weight(&value);
        ensure_room(self.built_bytes)?;
        Ok(Cow::Owned(value))
    }
}

/// For a function whose result can be far larger than its arguments to ask before it builds.
pub fn ensure_room(bytes: usize) -> Result<(), Misfit> {
    if bytes <= MAX_BUILT_BYTES {
        return Ok(());
    }
    let detail = format!(
        "The expression builds more than the limit of {} MiB for one row. Make it build less.",
        MAX_BUILT_BYTES >> 20
    );
    Err(Misfit::new("a result that is too large", detail))
}

fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Text(text) => text.len(),
            Value::List(items) => items.iter().map(weight).sum(),
            Value::Object(object) => object.iter().map(|(name, value)| name.len() + weight(value)).sum(),
            _ => 0,
        }
}
