//! The outside system: customers, invoices and their lines, which change at any moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fastrand::Rng;
use inlet_core::value::{Instant, Object, Value};
use url::Url;

use crate::setup::{Setup, pick};

/// Few, so that a key often goes and comes back.
const KEYS: u8 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Customer,
    Invoice,
    Line,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub Kind, pub u8);

impl Kind {
    pub const ALL: [Self; 3] = [Self::Customer, Self::Invoice, Self::Line];

    /// Of the stream, the mapping and the entity alike.
    pub fn name(self) -> &'static str {
        ["customer", "invoice", "line"][self as usize]
    }

    pub fn keys(self) -> impl Iterator<Item = Key> {
        (0..KEYS).map(move |number| Key(self, number))
    }

    /// The property by which a row names another, and the kind of that one.
    pub fn reference(self) -> (&'static str, Self) {
        [("boss", Self::Customer), ("customer", Self::Customer), ("invoice", Self::Invoice)][self as usize]
    }
}

impl Key {
    pub fn parse(text: &str) -> Option<Self> {
        let kind = Kind::ALL.into_iter().find(|kind| text.starts_with(&kind.name()[..1]))?;
        Some(Self(kind, text[1..].parse().ok()?))
    }

    pub fn in_field(object: &Object, field: &str) -> Option<Self> {
        Self::parse(object.get(field)?.as_str()?)
    }

    pub fn value(self) -> Value {
        format!("{self:?}").into()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", &self.0.name()[..1], self.1)
    }
}

pub struct Source {
    setup: Setup,
    pub rows: BTreeMap<Key, Object>,
    /// Every form that a row has had.
    pub history: BTreeMap<Key, Vec<Object>>,
    changed: BTreeMap<Key, Instant>,
    /// When each invoice was last deleted. That stays on the list when the invoice comes back.
    tombstones: BTreeMap<Key, Instant>,
    /// The rows that were deleted, and the lines that left their invoice, since the model last took stock.
    pub withdrawn: BTreeSet<Key>,
    /// Since the last run was asked for: the rows that were sent, and the lists that were asked for in full.
    pub served: BTreeSet<Key>,
    pub listed: BTreeSet<Kind>,
}

impl Source {
    pub fn new(setup: Setup) -> Self {
        let (rows, history, changed, tombstones, withdrawn, served, listed) = Default::default();
        Self { setup, rows, history, changed, tombstones, withdrawn, served, listed }
    }

    pub fn keys(&self, kind: Kind) -> impl Iterator<Item = Key> {
        self.rows.keys().copied().filter(move |key| key.0 == kind)
    }

    pub fn referent(&self, key: Key) -> Option<Key> {
        Key::in_field(self.rows.get(&key)?, key.0.reference().0)
    }

    pub fn referrers(&self, key: Key) -> impl Iterator<Item = Key> {
        self.rows.keys().copied().filter(move |other| *other != key && self.referent(*other) == Some(key))
    }

    /// Adds the row, or changes some of it. Values repeat, so that they often return to an earlier one.
    pub fn edit(&mut self, key: Key, random: &mut Rng, now: Instant) -> &Object {
        let (reference, referred) = key.0.reference();
        // Now and then a row is ahead of the one that it refers to.
        let is_ahead = random.u8(..8) == 0;
        let may_refer = |other: &Key| self.rows.contains_key(other) || is_ahead && !self.history.contains_key(other);
        let referent = pick(random, referred.keys().filter(may_refer));
        let referent = referent.or_else(|| referred.keys().find(|other| !self.history.contains_key(other)));
        let referent = referent.filter(|_| key.0 != Kind::Customer || self.setup.has_bosses && random.bool());
        let referent = referent.or((key.0 == Kind::Line).then_some(Key(referred, 0)));
        let mut fresh = vec![
            ("id", key.value()),
            ("name", format!("name {}", random.u8(..4)).into()),
            (reference, referent.map_or(Value::Null, Key::value)),
        ];
        if key.0 == Kind::Customer {
            fresh.push(("credit", if random.u8(..8) == 0 { "plenty".into() } else { random.i64(0..4).into() }));
            fresh.extend(["tier", "phone"].map(|field| (field, format!("{field} {}", random.u8(..4)).into())));
        }
        let mut row = self.rows.get(&key).cloned().unwrap_or_default();
        for (field, value) in fresh {
            if row.get(field).is_none() || random.bool() {
                row.insert(field, value);
            }
        }
        self.put(key, row, now)
    }

    pub fn put(&mut self, key: Key, row: Object, now: Instant) -> &Object {
        if key.0 == Kind::Line && self.referent(key).is_some_and(|old| Key::in_field(&row, "invoice") != Some(old)) {
            self.withdrawn.insert(key);
        }
        self.history.entry(key).or_default().push(row.clone());
        self.changed.insert(key, now);
        self.rows.insert(key, row);
        &self.rows[&key]
    }

    /// An invoice takes its lines with it, and a customer stays while anything refers to it.
    pub fn remove(&mut self, key: Key, now: Instant) -> bool {
        let referrers: Vec<_> = self.referrers(key).collect();
        if !self.rows.contains_key(&key) || key.0 == Kind::Customer && !referrers.is_empty() {
            return false;
        }
        for gone in referrers.into_iter().chain([key]) {
            self.rows.remove(&gone);
            self.withdrawn.insert(gone);
        }
        self.tombstones.extend((key.0 == Kind::Invoice).then_some((key, now)));
        true
    }

    pub fn page(&mut self, url: &Url) -> String {
        let parameter = |name| url.query_pairs().find(|(other, _)| other == name).map(|(_, value)| value.into_owned());
        let since = parameter("since").map(|since| since.parse::<Instant>().expect("`since` is an instant"));
        let kind = Kind::ALL.into_iter().find(|kind| url.path()[1..] == *kind.name());
        let mut list = self.list(kind);
        list.retain(|_, (changed, _)| since.is_none_or(|since| *changed >= since));
        let start = match (parameter("after").as_deref().and_then(Key::parse), parameter("offset")) {
            (Some(after), _) => list.range(..=after).count(),
            (None, offset) => offset.map_or(0, |offset| offset.parse().expect("`offset` is a number")),
        };
        let total = list.len();
        let page: Vec<_> = list.into_iter().skip(start).take(self.setup.page_size).collect();
        self.served.extend(page.iter().map(|(key, _)| *key).filter(|_| kind.is_some()));
        self.listed.extend(kind.filter(|_| since.is_none()));
        let next = page.last().map_or(Value::Null, |(key, _)| key.value());
        let more = start + page.len() < total;
        let rows = page.into_iter().map(|(_, (changed, mut row))| {
            row.insert("changed", changed.to_rfc3339().into());
            Value::Object(row)
        });
        format!(r#"{{"rows": {}, "total": {total}, "next": {next}, "more": {more}}}"#, Value::List(rows.collect()))
    }

    /// `None` stands for the tombstones.
    fn list(&self, kind: Option<Kind>) -> BTreeMap<Key, (Instant, Object)> {
        let mut list = BTreeMap::new();
        if kind.is_none() || kind == Some(Kind::Invoice) && !self.setup.has_tombstones {
            let void = |key: &Key| Object::from_iter([("id", key.value()), ("void", true.into())]);
            list.extend(self.tombstones.iter().map(|(key, at)| (*key, (*at, void(key)))));
        }
        let keys = kind.into_iter().flat_map(|kind| self.keys(kind));
        list.extend(keys.map(|key| (key, (self.changed[&key], self.rows[&key].clone()))));
        list
    }
}
