//! An object's properties, in the order in which they came.

use serde::{Deserialize, Serialize};

use super::{Text, Value};

/// Properties in the order in which they came. Rows have few, so a list beats a hash map.
#[derive(Debug, Clone, Default, Eq, Serialize, Deserialize)]
pub struct Object(Vec<(Text, Value)>);

impl Object {
    /// If several properties have the same name the last one counts, as in most JSON readers.
    pub fn get(&self, name: &str) -> Option<&Value> {
        // Most names differ in their first letter, which saves the call that compares them whole.
        let is_named = |key: &Text| key.len() == name.len() && key.bytes().next() == name.bytes().next() && key == name;
        self.0.iter().rev().find(|(key, _)| is_named(key)).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.0.iter_mut().rev().find(|(key, _)| key.as_str() == name).map(|(_, value)| value)
    }

    pub fn insert(&mut self, name: &str, value: Value) {
        match self.get_mut(name) {
            Some(slot) => *slot = value,
            None => self.0.push((name.into(), value)),
        }
    }

    /// Appends a property without looking for one of its name, over which it wins.
    pub fn push(&mut self, name: &str, value: Value) {
        self.0.push((name.into(), value));
    }

    pub fn retain(&mut self, mut is_kept: impl FnMut(&str, &mut Value) -> bool) {
        self.0.retain_mut(|(name, value)| is_kept(name, value));
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> + DoubleEndedIterator {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.0.iter_mut().map(|(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn sorted(&self) -> Vec<(&str, &Value)> {
        let mut properties: Vec<_> = self.iter().collect();
        properties.sort_by_key(|(name, _)| *name);
        properties
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.sorted() == other.sorted()
    }
}

impl From<Vec<(Text, Value)>> for Object {
    fn from(properties: Vec<(Text, Value)>) -> Self {
        Self(properties)
    }
}

impl<N: Into<Text>> FromIterator<(N, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(properties: I) -> Self {
        Self(properties.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }
}

impl IntoIterator for Object {
    type Item = (Text, Value);
    type IntoIter = std::vec::IntoIter<(Text, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
