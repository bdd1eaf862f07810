//! A key as a package gives it: one value, or a list with one per part.

use inlet_expr::Expr;
use inlet_plan::CONNECTION_KEY;
use inlet_value::{Digest, RowKey, Value};
use serde_json::{Value as Json, json};

use crate::config_field::{ConfigField, List, OneOrMore};
use crate::grammar::Written;
use crate::report::{Report, TextSpan};
use crate::scalars::{read_text, scalar_schema};
use crate::tree::Node;

/// Never empty.
pub struct KeyParts<T> {
    pub parts: Vec<T>,
    pub is_list: bool,
    digest: Digest,
}

impl<T: Written + Clone> Written for KeyParts<T> {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let OneOrMore(List(items)) = OneOrMore::<T>::read(node, report)?;
        let Some(digest) = items.iter().map(|item| item.digest).reduce(Digest::then) else {
            report.add(node.at, "the list is empty", "Give one entry for each part of the key.");
            return None;
        };
        let parts = items.iter().map(ConfigField::cloned).collect::<Option<_>>()?;
        Some(Self { parts, is_list: node.items().is_some(), digest })
    }

    fn schema() -> Json {
        json!({ "anyOf": [T::schema(), { "type": "array", "items": T::schema(), "minItems": 1 }] })
    }

    fn digest(&self, _: &Node) -> Digest {
        self.digest
    }
}

/// How many parts a key has, and which of them is `connection.key`.
#[derive(Clone, Copy)]
pub struct KeyShape {
    pub length: usize,
    pub tenant: Option<usize>,
}

impl KeyShape {
    pub fn of(exprs: &[Expr]) -> Self {
        Self { length: exprs.len(), tenant: exprs.iter().position(Expr::is_connection_key) }
    }

    pub fn plain(length: usize) -> Self {
        Self { length, tenant: None }
    }

    /// How many parts a package has to give.
    pub fn own_length(self) -> usize {
        (self.length - usize::from(self.tenant.is_some())).max(1)
    }

    /// Adds `connection.key` where the package has left it out.
    pub fn complete<T: KeyEntry>(self, mut parts: Vec<T>, at: TextSpan, report: &mut Report) -> Vec<T> {
        match self.tenant {
            Some(tenant) if parts.len() + 1 == self.length => parts.insert(tenant, T::connection_key()),
            Some(tenant) if parts.len() == self.length && !parts[tenant].is_connection_key() => {
                let help = "Leave that part out. It is always `connection.key`.";
                report.add(at, format!("part {} of this key could name another connection", tenant + 1), help);
            }
            _ => {}
        }
        parts
    }
}

pub trait KeyEntry: Clone {
    fn connection_key() -> Self;
    fn is_connection_key(&self) -> bool;
}

impl KeyEntry for Expr {
    fn connection_key() -> Self {
        Self::connection_key()
    }

    fn is_connection_key(&self) -> bool {
        Self::is_connection_key(self)
    }
}

impl KeyEntry for KeyLiteral {
    fn connection_key() -> Self {
        Self(CONNECTION_KEY.into())
    }

    fn is_connection_key(&self) -> bool {
        self.0.as_str() == Some(CONNECTION_KEY)
    }
}

impl<T: KeyEntry> ConfigField<KeyParts<T>> {
    /// Returns the parts, or reports that their number isn't as `expected`. `whose` names what sets the number, as in
    /// "the key of `orders`".
    pub fn counted(&self, expected: Option<KeyShape>, whose: &str, report: &mut Report) -> Option<Vec<T>> {
        let given = &self.get()?.parts;
        let Some(expected) = expected else { return Some(given.clone()) };
        let parts = expected.complete(given.clone(), self.at, report);
        if parts.len() != expected.length {
            let message = format!(
                "`{}` has {}, but {whose} has {}",
                self.name,
                count_of_parts(given.len()),
                expected.own_length()
            );
            let order = if whose == "`by`" { whose } else { "`match`" };
            report.add(self.at, message, format!("Give a list with one entry for each part, in the order of {order}."));
            return None;
        }
        Some(parts)
    }
}

pub fn count_of_parts(count: usize) -> String {
    if count == 1 { "1 part".into() } else { format!("{count} parts") }
}

/// One part of a key, as a literal.
#[derive(Clone)]
pub struct KeyLiteral(pub Value);

impl Written for KeyLiteral {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        read_text(node, "a key", report).map(|_| Self(node.to_value_as_typed()))
    }

    fn schema() -> Json {
        scalar_schema()
    }
}

pub fn row_key(parts: &[KeyLiteral]) -> RowKey {
    RowKey::of(parts.iter().map(|part| &part.0))
}
