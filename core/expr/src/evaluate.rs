//! Works out an expression's value for one row.

use std::borrow::Cow;

use inlet_value::json::MALFORMED;
use inlet_value::{Object, Value, ValueError, annotation};
use smallvec::SmallVec;

use super::Scope;
use super::functions::{FunctionArguments, FunctionBody};
use super::operators::{Comparison, Operator, is_true};
use super::path::{self, PathStep};
use super::tree::{ExprNode, FunctionCall};

/// How much one evaluation may build in total, including intermediate values.
const MAX_BUILT_BYTES: usize = 64 << 20;

type Evaluated<'a> = Result<Cow<'a, Value>, ValueError>;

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

    pub fn holds(&mut self, node: &'a ExprNode) -> Result<bool, ValueError> {
        Ok(is_true(self.evaluate(node)?.as_ref()))
    }

    pub fn evaluate(&mut self, node: &'a ExprNode) -> Evaluated<'a> {
        match node {
            ExprNode::Literal(value) | ExprNode::Input(_, value) => Ok(Cow::Borrowed(value)),
            ExprNode::Path { from_source: true, steps } if steps.is_empty() => {
                Ok(annotation::stripped(self.scope.start(true)))
            }
            ExprNode::Path { from_source, steps } => self.follow(self.scope.start(*from_source), steps),
            ExprNode::Within(base, steps) => match self.evaluate(base)? {
                Cow::Borrowed(base) => self.follow(base, steps),
                Cow::Owned(base) => Ok(Cow::Owned(self.follow(&base, steps)?.into_owned())),
            },
            ExprNode::List(items) => self.list(items),
            ExprNode::Not(operand) => Ok(Cow::Owned((!self.holds(operand)?).into())),
            ExprNode::Binary(operator, operands) => self.binary(*operator, operands).map(Cow::Owned),
            ExprNode::Choice(parts) => {
                let [condition, then, otherwise] = &**parts;
                let taken = if self.holds(condition)? { then } else { otherwise };
                self.evaluate(taken)
            }
            ExprNode::Call(call) => self.call(call),
        }
    }

    fn follow<'v>(&mut self, start: &'v Value, steps: &[PathStep]) -> Evaluated<'v> {
        match path::follow(start, steps) {
            Some(Cow::Owned(built)) => self.account_for(built),
            Some(Cow::Borrowed(value)) if value.get(MALFORMED).is_some() => {
                value.refuse_malformed().map(|()| Cow::Borrowed(value))
            }
            Some(borrowed) => Ok(borrowed),
            None => {
                self.met_absent = true;
                Ok(Cow::Owned(Value::Null))
            }
        }
    }

    fn list(&mut self, items: &'a [ExprNode]) -> Evaluated<'a> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            let value = self.evaluate(item)?.into_owned();
            values.push(self.account_for(value)?.into_owned());
        }
        Ok(Cow::Owned(Value::List(values)))
    }

    fn binary(&mut self, operator: Operator, [left, right]: &'a [ExprNode; 2]) -> Result<Value, ValueError> {
        match operator {
            Operator::Or => Ok((self.holds(left)? || self.holds(right)?).into()),
            Operator::And => Ok((self.holds(left)? && self.holds(right)?).into()),
            Operator::Compare(comparison) => {
                let (mut left, mut right) = (self.evaluate(left)?, self.evaluate(right)?);
                let is_order = !matches!(comparison, Comparison::Equal | Comparison::Unequal);
                if is_order || [&left, &right].into_iter().any(|side| matches!(**side, Value::Number(_))) {
                    (left, right) = (self.numeric(left)?, self.numeric(right)?);
                }
                comparison.apply(&left, &right).map(Value::Bool)
            }
            Operator::Calculate(calculation) => {
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
                calculation.apply(&*self.numeric(left)?, &*self.numeric(right)?)
            }
        }
    }

    /// Applies the decimal marks of the row's columns to a value, or a list of values, that is wanted as a number.
    fn numeric(&self, value: Cow<'a, Value>) -> Evaluated<'a> {
        let row = self.scope.source;
        match &*value {
            Value::List(items) if row.get(annotation::DECIMAL_MARKS).is_some() => {
                let items = items.iter().map(|item| Ok(annotation::as_number(Cow::Borrowed(item), row)?.into_owned()));
                Ok(Cow::Owned(Value::List(items.collect::<Result<_, ValueError>>()?)))
            }
            _ => annotation::as_number(value, row),
        }
    }

    fn call(&mut self, call: &'a FunctionCall) -> Evaluated<'a> {
        let apply = match call.function.body {
            FunctionBody::Coalesce => return self.coalesce(&call.arguments),
            FunctionBody::Filter => return self.filter(&call.arguments[0], &call.arguments[1]),
            FunctionBody::Now => return Ok(Cow::Owned(Value::Instant(self.scope.now))),
            FunctionBody::Total(apply) | FunctionBody::NullIn(apply) => apply,
        };
        let mut values = SmallVec::<[_; 3]>::new();
        for (position, argument) in call.arguments.iter().enumerate() {
            let value = self.evaluate(argument)?;
            let is_number = call.function.reads_as_number(position, call.arguments.len());
            values.push(if is_number { self.numeric(value)? } else { value });
        }
        if call.function.gives_null_for(&values) {
            return Ok(Cow::Owned(Value::Null));
        }
        self.account_for(apply(&FunctionArguments { values: &values, prepared: &call.prepared })?)
    }

    fn coalesce(&mut self, arguments: &'a [ExprNode]) -> Evaluated<'a> {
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

    fn filter(&mut self, list: &'a ExprNode, condition: &'a ExprNode) -> Evaluated<'a> {
        let (list, mut kept) = (self.evaluate(list)?, Vec::new());
        if list.is_null() {
            return Ok(list);
        }
        for item in path::items_of(&list) {
            let row = match item {
                Value::Object(_) => Cow::Borrowed(item),
                other => Cow::Owned(Value::Object(Object::from_iter([("value", other.clone())]))),
            };
            let mut inner = Evaluator::new(Scope { row: &row, ..self.scope });
            // Each item counts, so that filters within filters can't run for ever.
            inner.built_bytes = self.built_bytes + size_of::<Value>();
            ensure_room(inner.built_bytes)?;
            if inner.holds(condition)? {
                kept.push(item.clone());
            }
            self.built_bytes = inner.built_bytes;
        }
        self.account_for(Value::List(kept))
    }

    fn account_for(&mut self, value: Value) -> Evaluated<'static> {
        self.built_bytes += weight(&value);
        ensure_room(self.built_bytes)?;
        Ok(Cow::Owned(value))
    }
}

/// Fails if `bytes` exceeds the limit. A function whose result can be far larger than its arguments calls this before
/// it builds the result.
pub fn ensure_room(bytes: usize) -> Result<(), ValueError> {
    if bytes <= MAX_BUILT_BYTES {
        return Ok(());
    }
    let detail = format!(
        "The expression builds more than the limit of {} MiB for one row. Make it build less.",
        MAX_BUILT_BYTES >> 20
    );
    Err(ValueError::new("a result that is too large", detail))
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
