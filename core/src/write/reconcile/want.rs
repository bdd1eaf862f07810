//! What the source says about each field of a record.

use super::Destination;
use crate::ledger::Link;
use crate::plan::{AbsentField, Policy, WriteMode};
use crate::staging::{Op, OpKind};
use crate::value::{Lent, Value};
use crate::write::assemble::Part;
use crate::write::work::{Task, Work};

pub(super) struct Want<'a> {
    pub field: usize,
    pub value: Lent<'a>,
    pub policy: Policy,
    pub is_absent: bool,
    pub is_unknown: bool,
    pub is_passive: bool,
}

impl Destination<'_> {
    pub(super) fn wants<'w>(
        &self,
        task: &'w Task,
        resolved: &'w [(usize, Option<Value>)],
        parts: &'w [Part],
        link: &Link,
    ) -> Vec<Want<'w>> {
        let Destination { mapping, layout, passive } = self;
        let want = |field, value, policy| Want {
            field,
            value,
            policy,
            is_absent: false,
            is_unknown: false,
            is_passive: false,
        };
        let mut wants = Vec::with_capacity(layout.tags.len());
        if let Task::Row { op: Op { kind: OpKind::Row(mapped), .. }, .. } = task {
            let (mut absent, mut unknown) = (mapped.absent.iter().peekable(), mapped.unknown.iter().peekable());
            for (position, (rule, staged)) in mapping.rules.iter().zip(mapped.values.iter()).enumerate() {
                let is_here = |rule: &&u16| usize::from(**rule) == position;
                let (is_absent, is_unknown) = (absent.next_if(is_here).is_some(), unknown.next_if(is_here).is_some());
                if let Some(value) = rule_value(staged, resolved, position) {
                    wants.push(Want {
                        is_absent,
                        is_unknown,
                        is_passive: passive[position],
                        ..want(rule.field, value, rule.policy)
                    });
                }
            }
            if mapping.write == WriteMode::Replace {
                wants.extend(layout.unmapped().map(|field| want(field, Lent::Plain(&Value::Null), Policy::Source)));
            }
        }
        for part in parts {
            let Some(field) = layout.entity.position(&part.field) else { continue };
            let cleared = link.baseline(layout.tags[field]).map(|_| &Value::Null);
            wants.extend(part.value.as_ref().or(cleared).map(|value| want(field, Lent::Plain(value), part.policy)));
        }
        wants
    }

    pub(super) fn ignores(&self, want: &Want<'_>) -> bool {
        want.is_unknown || want.is_absent && self.mapping.absent_field == AbsentField::Keep
    }
}

/// The value of a row's rule, with its reference resolved. `None` while that is put off.
pub fn value_of(work: &Work, rule: usize) -> Option<Value> {
    rule_value(work.mapped()?.values.iter().nth(rule)?, &work.resolved.values, rule).map(Lent::to_value)
}

fn rule_value<'a>(staged: Lent<'a>, resolved: &'a [(usize, Option<Value>)], rule: usize) -> Option<Lent<'a>> {
    let resolved = resolved.iter().find(|(other, _)| *other == rule);
    resolved.map_or(Some(staged), |(_, value)| value.as_ref().map(Lent::Plain))
}
