//! Where a stream's rows go.
//!
//! Mappings name each other across connectors, so they are checked in two passes: `outline` looks up what a mapping
//! takes from its own connector, and `plan` does the rest once every outline is known.

mod columns;
mod composite;
mod deletes;
mod fields;
mod isolation;
mod lookup;
mod order;
mod outline;
mod parts;
mod plan;
mod reference;
mod route;
mod rule;
mod seed;
mod sharing;

use inlet_expr::Expr;
use inlet_plan::{AbsentField, Policy, WriteMode};

use super::config_field::{List, OneOrMore};
use super::grammar::Choice;
use super::names::PackageKey;
use super::scalars::Minutes;
use crate::defaults;
use crate::grammar::keys;
use crate::health::WrittenHealth;
use columns::{WrittenColumn, WrittenGroup};
pub use composite::ChildStrategy;
use composite::WrittenComposite;
pub use deletes::Missing;
use deletes::{WrittenDeletes, WrittenGuard};
use fields::WrittenKeyPart;
pub use outline::{MappingOutline, Surroundings};
pub use plan::{Planned, adopt_entities, plan_mappings};
use route::WrittenRoute;
use rule::WrittenRule;
use seed::WrittenSeed;

keys! {
    pub struct WrittenMapping is "a mapping" {
        /// Names the mapping, uniquely in the package.
        Required "key" => key: PackageKey,
        /// The key that it had before, where Inlet can't tell a rename by itself. Its links, items and watermark stay.
        Optional "was" => was: PackageKey,
        /// The importer that runs it. Needed if the connector has several.
        Optional "importer" => importer: PackageKey,
        /// The stream or action that is read. Default: the mapping's key.
        Optional "stream" => stream: PackageKey,
        /// The entity that is written. Default: the mapping's key.
        Optional "entity" => entity: PackageKey,
        /// The fields that together identify a row's record, as in `[{ field: number, expr: id }]`. A merge needs none.
        Optional "match" => key_parts: List<WrittenKeyPart>,
        /// Ranked fields to find an existing record by. The first that a row has a value for is tried before `match`.
        Optional "candidates" => candidates: List<WrittenKeyPart>,
        /// The other fields that are written.
        Optional "fields" => fields: List<WrittenRule>,
        /// An expression that rows must meet. Others are skipped.
        Optional "where" => condition: Expr,
        /// Columns that are worked out for each row, in order, and that other expressions can read.
        Optional "derive" => derive: List<WrittenColumn>,
        /// Folds the rows of the whole stream into one row per group.
        Optional "group" => group: WrittenGroup,
        /// Records that the source has no row for.
        Optional "seed" => seeds: List<WrittenSeed>,
        /// Sends rows to other entities by a value.
        Optional "route" => route: WrittenRoute,
        /// Makes the rows part of another mapping's records.
        Optional "composite" => composite: WrittenComposite,
        /// Mappings to write first, beyond those that `ref` and `composite` name.
        Optional "dependsOn" => depends_on: OneOrMore<PackageKey>,
        /// When the source may write a field. Default: `protected`, or `source` with `write: replace`.
        Optional "policy" => policy: Policy,
        /// `patch` (default) touches mapped fields only. `replace` also clears the others.
        Optional "write" => write: WriteMode,
        /// What a property missing from a row does to its field. Default: `clear`.
        Optional "absentField" => absent_field: AbsentField,
        /// False skips the write when only the change stamp differs. Default: true.
        Optional "timestampIsChange" => timestamp_is_change: bool,
        /// Reads an incremental stream in full at this interval. Default: 1440 with `missing: delete`, or if the
        /// stream is read over parents and has its own `incremental`.
        Optional "fullEveryMinutes" => full_every: Minutes<1>,
        /// What happens to records that the source no longer lists. Default: `keep`, and `delete` for a child.
        Optional "missing" => missing: Missing,
        /// How the source tells of its deletes: by `marker` or by `tombstone`.
        Optional "deletes" => deletes: WrittenDeletes,
        /// How many records may go missing in one run before their deletes are held for a decision.
        Optional "deleteGuard" => delete_guard: WrittenGuard,
        /// Whether a run stops if the target has changed in a way that touches this mapping. Default: true.
        Optional "stopOnSchemaChange" => stop_on_schema_change: bool,
        /// Overrides the importer's `health` for this mapping.
        Optional "health" => health: WrittenHealth,
    }
}

impl Choice for WriteMode {
    const WHAT: &str = "write mode";
    const WORDS: &[(&str, Self)] = &[("patch", Self::Patch), ("replace", Self::Replace)];
}

impl Choice for AbsentField {
    const WHAT: &str = "`absentField` setting";
    const WORDS: &[(&str, Self)] = &[("clear", Self::Clear), ("keep", Self::Keep)];
}

impl WrittenMapping {
    fn name(&self) -> &str {
        self.key.text().unwrap_or_default()
    }

    fn is_replace(&self) -> bool {
        self.write.cloned().unwrap_or(defaults::WRITE) == WriteMode::Replace
    }

    /// The policy of fields that have none of their own.
    fn default_policy(&self) -> Policy {
        self.policy.cloned().unwrap_or(if self.is_replace() { defaults::POLICY_WITH_REPLACE } else { defaults::POLICY })
    }
}
