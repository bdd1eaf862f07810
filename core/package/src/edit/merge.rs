//! Merges two changes of one package. List items are followed by their identity, and not by their position.

use inlet_value::{Value, json};
use serde::{Deserialize, Serialize};

use super::identity::{align, entry, identifier, is_same, names, pair_changed};
use super::operation::{Step, as_map};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Side {
    Mine,
    Theirs,
}

/// Both have changed this, and differently. Null stands for what was removed.
#[derive(Debug, Clone, Serialize)]
pub struct Clash {
    pub path: Vec<Step>,
    #[serde(serialize_with = "json::serialize")]
    pub mine: Value,
    #[serde(serialize_with = "json::serialize")]
    pub theirs: Value,
    pub take: Option<Side>,
}

struct Merger<'a> {
    decided: &'a [(Vec<Step>, Side)],
    path: Vec<Step>,
    clashes: Vec<Clash>,
}

/// An item as the base, I and they have it.
struct AlignedItem<'a> {
    step: Step,
    sides: [&'a Value; 3],
}

const ABSENT: &Value = &Value::Null;

pub fn merge(base: &Value, mine: &Value, theirs: &Value, decided: &[(Vec<Step>, Side)]) -> (Value, Vec<Clash>) {
    let mut merger = Merger { decided, path: Vec::new(), clashes: Vec::new() };
    (merger.merge([base, mine, theirs]), merger.clashes)
}

impl Merger<'_> {
    fn merge(&mut self, sides @ [base, mine, theirs]: [&Value; 3]) -> Value {
        if is_same(mine, base) || is_same(mine, theirs) {
            return theirs.clone();
        } else if is_same(theirs, base) {
            return mine.clone();
        }
        // Half of one key and half of another would be nobody's key.
        let is_whole = self.path.last() == Some(&Step::key("match"));
        match sides.map(|side| (side, items_of(side))) {
            _ if is_whole => {}
            [(_, Some(base)), (_, Some(mine)), (_, Some(theirs))] => {
                return Value::List(self.merge_lists(base, mine, theirs));
            }
            _ if mine.is_null() || theirs.is_null() || !sides.iter().any(|side| matches!(side, Value::Object(_))) => {}
            _ => {
                if let [Some(base), Some(mine), Some(theirs)] = sides.map(|side| as_map(side).map(Value::Object)) {
                    return self.merge_maps([&base, &mine, &theirs]);
                }
            }
        }
        let take = self.decided.iter().find(|(path, _)| *path == self.path).map(|(_, side)| *side);
        self.clashes.push(Clash { path: self.path.clone(), mine: mine.clone(), theirs: theirs.clone(), take });
        if take == Some(Side::Mine) { mine.clone() } else { theirs.clone() }
    }

    fn within(&mut self, step: Step, sides: [&Value; 3]) -> Value {
        self.path.push(step);
        let merged = self.merge(sides);
        self.path.pop();
        merged
    }

    fn merge_maps(&mut self, sides @ [_, mine, theirs]: [&Value; 3]) -> Value {
        let merged = names(theirs, mine)
            .into_iter()
            .map(|name| (name, self.within(Step::key(name), sides.map(|side| entry(side, name)))));
        let is_kept = |(name, value): &(&str, Value)| {
            !value.is_null() || [mine, theirs].iter().any(|side| side.get(name).is_some_and(Value::is_null))
        };
        Value::Object(merged.filter(is_kept).collect())
    }

    fn merge_lists(&mut self, base: &[Value], mine: &[Value], theirs: &[Value]) -> Vec<Value> {
        let name = identifier(&[base, mine, theirs]);
        let origins = [mine, theirs].map(|side| {
            let mut partners = align(base, side, name);
            if name.is_none() {
                pair_changed(base, side, &mut partners);
            }
            partners
        });
        // Whoever has reordered the list gives the order.
        let leader = usize::from(origins[0].iter().flatten().is_sorted());
        let mut items: Vec<(Option<usize>, AlignedItem)> = Vec::new();
        for side in [leader, 1 - leader] {
            let mut next = 0;
            for (value, origin) in [mine, theirs][side].iter().zip(&origins[side]) {
                let is_twin = |other: &Value| {
                    name.map_or_else(
                        || is_same(other, value),
                        |name| other.get(name).is_some_and(|it| is_same(it, entry(value, name))),
                    )
                };
                let known = items.iter().position(|(other, item)| {
                    other == origin
                        && item.sides[1 + side].is_null()
                        && (origin.is_some() || is_twin(item.sides[2 - side]))
                });
                let at = known.unwrap_or_else(|| {
                    // Behind what the leader has added at this place.
                    let at = next + items[next..].iter().take_while(|(origin, _)| origin.is_none()).count();
                    let step = name.map_or(Step::Position(origin.unwrap_or(at)), |name| {
                        Step::item(name, &entry(value, name).to_text())
                    });
                    items.insert(
                        at,
                        (*origin, AlignedItem { step, sides: [origin.map_or(ABSENT, |at| &base[at]), ABSENT, ABSENT] }),
                    );
                    at
                });
                (items[at].1.sides[1 + side], next) = (value, at + 1);
            }
        }
        items.into_iter().map(|(_, item)| self.within(item.step, item.sides)).filter(|item| !item.is_null()).collect()
    }
}

/// A list of plain values, such as the parts of a key, is one value.
fn items_of(value: &Value) -> Option<&[Value]> {
    match value {
        Value::Null => Some(&[]),
        Value::List(items) => {
            Some(&items[..]).filter(|items| items.iter().all(|item| matches!(item, Value::Object(_))))
        }
        _ => None,
    }
}
