//! Open items and decisions.

use inlet_value::Instant;
use serde_json::Value;

use super::{RecordId, RunId, enums, objects};

enums! {
    ItemKind for inlet_engine::ItemKind { Rejected, Conflict, HeldDeletes }
    Take for inlet_engine::Take { Source, Local }
}

objects! {
    /// An open item's entry for one row or record. Held deletes are one item with many entries. Other items have one.
    Item for inlet_engine::Item {
        /// Changes whenever the item does, so that a decision applies only to what was shown.
        id: String,
        /// Where the item is stored. A decision sends it with the id, which saves a search through all items.
        place: String,
        kind: ItemKind,
        mapping: String,
        connection: Option<String>,
        cause: String,
        /// The id of the group of items that had this cause when the item was listed.
        group: String,
        detail: String,
        key: String,
        field: Option<String>,
        entity: Option<String>,
        record: Option<RecordId>,
        source: Value,
        local: Value,
        /// The rejected row as the source sent it.
        #[schema(required = false)]
        row: Value,
        /// Where the row is, if it comes from a file.
        file: Option<String>,
        line: Option<i64>,
        /// Further rows that are rejected with `row`, since they have its key.
        #[schema(required = false)]
        other_rows: Vec<Value>,
        #[schema(value_type = String, format = DateTime)]
        since: Instant,
        run: RunId,
        /// Whether the decision `source` deletes a record.
        deletes: bool,
    }

    /// The items that have the same cause.
    ItemGroup for inlet_engine::ItemGroup {
        /// Identifies the items that the group had when it was listed, except those of an unfinished run.
        id: String,
        /// Stays the same for as long as the cause does. It can be used to list the items, but not to decide them.
        cause_id: String,
        kind: ItemKind,
        mapping: String,
        connection: Option<String>,
        cause: String,
        /// The number of rows or records.
        count: u64,
        /// The first few items.
        examples: Vec<Item>,
        /// A decision for the whole group that hasn't been applied yet.
        decided: Option<Take>,
    }
}
