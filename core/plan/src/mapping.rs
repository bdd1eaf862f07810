//! How a stream's rows become an entity's records.

use std::sync::Arc;

use chrono::TimeDelta;
use inlet_expr::Expr;
use inlet_value::{ParseOptions, RowKey, Value};

use super::{Connector, Entity, Field, Health, Stream, Tenant};

#[derive(Debug, Clone)]
pub struct Mapping {
    pub key: String,
    /// The key that it was first saved with, under which its links, items and watermarks are kept.
    pub origin: String,
    pub was: Option<String>,
    /// Earlier versions of `match`, oldest first. An index here is a *generation*, and the current `match` is the next.
    pub former_matches: Vec<FormerMatch>,
    pub importer: String,
    pub connector: Arc<Connector>,
    pub stream: Arc<Stream>,
    pub entity: Arc<Entity>,
    /// `match`, in its order.
    pub key_parts: Vec<KeyPart>,
    /// One per written field, match fields included.
    pub rules: Vec<Rule>,
    /// `where`.
    pub condition: Option<Expr>,
    pub write: WriteMode,
    pub absent_field: AbsentField,
    pub timestamp_is_change: bool,
    pub full_every: Option<TimeDelta>,
    /// Changes whenever the rows that are read or the values that are written could: with the mapping, the types
    /// of its fields, its stream, its action, the base URL and the target. It doesn't change with layout, comments,
    /// `x-` keys, the importer, clocks, auth, timeouts or retries.
    ///
    /// It also changes with its tombstone stream, and with how the composites that name it as parent attach.
    pub fingerprint: String,
    /// Changes only with what decides which rows the source lists: base URL, path, parameters, headers, body, query,
    /// filters and window, of its stream and of the streams that one is read through.
    pub scope: String,
    /// In rank order.
    pub candidates: Vec<Candidate>,
    pub derive: Vec<(String, Expr)>,
    pub group: Option<Group>,
    pub seeds: Vec<Seed>,
    pub route: Option<Route>,
    pub composite: Option<Composite>,
    pub deletes: Deletes,
    pub stop_on_schema_change: bool,
    /// The importer's, with the mapping's overrides.
    pub health: Health,
}

impl Mapping {
    /// Whether a row that is listed again under its key has changed meanwhile, so that the later one counts.
    pub fn reads_a_feed(&self) -> bool {
        let is_matched = |part: &Expr| self.key_parts.iter().any(|own| own.expr.text() == part.text());
        let is_programs_own = self.connector.program().is_some() && self.stream.query().is_some();
        self.stream.incremental.as_ref().is_some_and(|it| it.kind.is_token())
            || is_programs_own && self.stream.primary_key.iter().all(is_matched)
    }

    /// Whether its links keep the stamps of their rows.
    pub fn keeps_stamps(&self) -> bool {
        self.deletes.tombstone.is_some() || self.deletes.missing && self.stream.may_have_span()
    }

    /// The mapping as it applies to one of its entities. Destination 0 is its own `entity`.
    pub fn destination(&self, index: usize) -> &Mapping {
        self.destinations().nth(index).unwrap_or(self)
    }

    pub fn destinations(&self) -> impl Iterator<Item = &Mapping> {
        std::iter::once(self).chain(self.route.iter().flat_map(|route| &route.destinations))
    }

    /// The mappings that it refers to, and those that write the entities in which it looks records up.
    pub fn referents(&self) -> impl Iterator<Item = &String> {
        self.references().flat_map(|reference| match &reference.to {
            ReferenceTarget::Mapping(mapping) => std::slice::from_ref(mapping),
            ReferenceTarget::Lookup(lookup) => &lookup.writers,
        })
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.destinations().flat_map(|mapping| &mapping.rules).filter_map(|rule| rule.reference.as_ref())
    }

    pub fn lookups(&self) -> impl Iterator<Item = &Lookup> {
        self.references().filter_map(Reference::lookup)
    }

    /// Whether it can delete a record, or route one out of an entity.
    pub fn may_delete(&self) -> bool {
        let Deletes { marker, tombstone, missing, .. } = &self.deletes;
        marker.is_some() || tombstone.is_some() || *missing || self.route.is_some()
    }

    pub fn is_child(&self) -> bool {
        matches!(self.composite, Some(Composite { kind: CompositeKind::Child { .. }, .. }))
    }

    /// For a child, `uniqueKeys`.
    pub fn has_unique_keys(&self) -> Option<bool> {
        match self.composite.as_ref()?.kind {
            CompositeKind::Child { unique_keys, .. } => unique_keys,
            CompositeKind::Merge => None,
        }
    }

    /// Whether it is a child that can move: the same key under another parent may be the same child.
    pub fn may_move(&self) -> bool {
        let is_in_key = |link: &Expr| self.key_parts.iter().any(|part| part.expr.text() == link.text());
        self.is_child()
            && self.has_unique_keys() != Some(false)
            && self.composite.iter().any(|composite| !composite.link.iter().all(is_in_key))
            && self.group.is_none()
    }

    /// Whether a delta may show a child under a new parent without showing the old one.
    pub fn moves_unseen(&self) -> bool {
        self.may_move() && self.stream.incremental.is_some() && !self.stream.lists_children_in_full()
    }

    /// Whether it needs a parent index to find a child by its own key: after a move, or for a delete that names no
    /// parent.
    pub fn keeps_parent_index(&self) -> bool {
        self.moves_unseen()
            || self.may_move() && self.has_unique_keys() == Some(true)
            || self.is_child() && (self.deletes.marker.is_some() || self.deletes.tombstone.is_some())
    }

    /// Per part of the stream's `primaryKey`, its position in the mapping's keys. `None` if the stream has no
    /// `fetchOne`, or a key doesn't say which row to ask for.
    pub fn fetch_one_parts(&self) -> Option<Vec<usize>> {
        self.stream.fetch_one.as_ref().filter(|_| self.group.is_none())?;
        let own: Vec<&Expr> = match &self.composite {
            Some(Composite { kind: CompositeKind::Merge, link, .. }) => link.iter().collect(),
            _ => self.key_parts.iter().map(|part| &part.expr).collect(),
        };
        let position = |part: &Expr| {
            let path = part.property_path().filter(|path| self.derive.iter().all(|(name, _)| name != path[0]))?;
            own.iter().position(|expr| expr.property_path().as_ref() == Some(&path))
        };
        self.stream.primary_key.iter().map(position).collect()
    }

    pub fn field_of(&self, rule: &Rule) -> &Field {
        &self.entity.fields[rule.field]
    }

    /// Each match field's name with its expression, in `match` order.
    pub fn match_parts(&self) -> impl Iterator<Item = (&str, &Expr)> {
        self.key_parts.iter().map(|part| (self.field_of(&self.rules[part.rule]).name.as_str(), &part.expr))
    }

    /// The former matches from generation `first` on that may have left links to its records, newest first.
    pub fn formers_from(&self, first: u32) -> impl Iterator<Item = (u32, &FormerMatch)> {
        let formers = self.former_matches.iter().enumerate().map(|(at, former)| (at as u32, former)).rev();
        formers.filter(move |(generation, former)| *generation >= first && former.entity == self.entity.key)
    }

    /// The positions of the match fields, in `match` order.
    pub fn match_fields(&self) -> Vec<usize> {
        self.key_parts.iter().map(|part| self.rules[part.rule].field).collect()
    }
}

#[derive(Debug, Clone)]
pub struct FormerMatch {
    pub entity: String,
    /// Each field with its expression.
    pub parts: Vec<(String, Expr)>,
}

#[derive(Debug, Clone)]
pub struct Candidate {
    /// [`Mapping::candidate_fields`] of it are among the entity's lookups.
    pub field: usize,
    pub expr: Expr,
}

#[derive(Debug, Clone)]
pub struct Group {
    pub by: Vec<Expr>,
    pub columns: Vec<GroupColumn>,
}

#[derive(Debug, Clone)]
pub struct GroupColumn {
    pub name: String,
    pub aggregate: Aggregate,
    pub expr: Expr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aggregate {
    Sum,
    /// Counts the rows in which the expression is neither empty nor false.
    Count,
    All,
    First,
}

#[derive(Debug, Clone)]
pub struct Seed {
    pub key: RowKey,
    /// One per rule, match fields included, each fitted to its field. Null where the seed gives none and the rule has
    /// no default. For a reference it is the key that is referred to, as a list of its parts' key text, or a list of
    /// such keys.
    pub values: Vec<Value>,
}

#[derive(Debug, Clone)]
pub struct Route {
    pub expr: Expr,
    /// From a value's key text to a destination.
    pub map: Vec<(String, usize)>,
    /// Destinations 1 and up: the mapping once more for each other entity, with the `entity`, `rules`, `key_parts`
    /// and `candidates` for the fields that this entity has, and without a `route`.
    pub destinations: Vec<Mapping>,
}

/// Makes a mapping's rows part of another mapping's records.
///
/// A child's `entity` is synthetic: it has the mapping's key, and a field for each match field and target, of the given
/// `type` or else `json` (`ref` for a reference). A merge's `entity` is its base's, and it has no `key_parts`.
#[derive(Debug, Clone)]
pub struct Composite {
    pub kind: CompositeKind,
    /// `parent` or `base`: a mapping that has records of its own or, for a child, another child.
    pub parent: String,
    /// Evaluated on this mapping's rows, one per part of the parent's key or of `parent_key`.
    pub link: Vec<Expr>,
    /// Evaluated on the parent's rows. Only allowed where both mappings are in one importer.
    pub parent_key: Option<Vec<Expr>>,
    /// Whether it is written as part of the parent's own write. Otherwise it is patched into the parent's records
    /// afterwards, as with `strategy: patch` and for a merge in another importer. The child of a child is always
    /// embedded.
    pub embedded: bool,
}

#[derive(Debug, Clone)]
pub enum CompositeKind {
    /// `field` is `as`. The policy is the child mapping's own, or else its parent's.
    Child {
        field: String,
        policy: Policy,
        /// Whether a key stands for one child across all parents, if the package says.
        unique_keys: Option<bool>,
    },
    Merge,
}

#[derive(Debug, Clone, Default)]
pub struct Deletes {
    pub marker: Option<Expr>,
    pub tombstone: Option<Tombstone>,
    /// `missing: delete`. It defaults to true for a child, and to false otherwise.
    pub missing: bool,
    pub guard: DeleteGuard,
}

#[derive(Debug, Clone)]
pub struct Tombstone {
    pub stream: Arc<Stream>,
    /// One per part of the mapping's key (of `link`, for a merge).
    pub key: Vec<Expr>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DeleteGuard {
    pub percent: f64,
    pub records: u64,
}

impl Default for DeleteGuard {
    fn default() -> Self {
        Self { percent: 10.0, records: 10 }
    }
}

#[derive(Debug, Clone)]
pub struct Reference {
    pub to: ReferenceTarget,
    /// One per part of the key that is referred to. The rule has no `expr`; its `map` and `default` give keys, and only
    /// where there is one part beside `connection.key`.
    pub key: Vec<Expr>,
    /// `refElse`.
    pub fallback: Option<RowKey>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReferenceTarget {
    /// `ref`: a mapping that has records of its own.
    Mapping(String),
    Lookup(Lookup),
}

/// `lookup`: the one record of an entity that has the key's parts in these fields.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lookup {
    pub entity: String,
    /// In some order, they are one of the entity's lookups.
    pub by: Vec<String>,
    /// The mappings that have records in the entity.
    pub writers: Vec<String>,
    /// Set if the entity has records of several connections, and `by` doesn't tell them apart.
    pub tenant: Option<Tenant>,
}

impl Reference {
    pub fn lookup(&self) -> Option<&Lookup> {
        if let ReferenceTarget::Lookup(lookup) = &self.to { Some(lookup) } else { None }
    }
}

impl ReferenceTarget {
    /// The key of the mapping or the entity.
    pub fn key(&self) -> &str {
        let (Self::Mapping(key) | Self::Lookup(Lookup { entity: key, .. })) = self;
        key
    }
}

#[derive(Debug, Clone)]
pub struct KeyPart {
    pub expr: Expr,
    /// The rule that writes this part's field: the `fields` entry if there is one, else one made from `expr`.
    pub rule: usize,
}

#[derive(Debug, Clone)]
pub struct Rule {
    /// A position in the entity's fields.
    pub field: usize,
    /// `None` for a field that has only a `default`.
    pub expr: Option<Expr>,
    /// From a value's key text (empty for null) to what is written, which fits the field already.
    pub map: Vec<(String, Value)>,
    /// Fits the field already.
    pub default: Option<Value>,
    pub reading: ParseOptions,
    pub policy: Policy,
    pub reference: Option<Reference>,
}

impl Rule {
    /// Every expression that the rule's value depends on.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.expr.iter().chain(self.reference.iter().flat_map(|reference| &reference.key))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Policy {
    Protected,
    Source,
    Empty,
    Create,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    Patch,
    Replace,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AbsentField {
    Clear,
    Keep,
}
