//! What the engine may ask about a target instead of its kind.

/// What holds for a whole target and is known without a request. What depends on a table is in a
/// [`Probe`](crate::Probe).
///
/// There is no default, so that a new capability makes every adapter answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capabilities {
    /// Two creates with the same match values may both take effect, because the target has no lock and takes no id
    /// that is derived from them. The engine then runs the connectors that create an entity's records one at a time.
    pub may_create_duplicates: bool,
    /// The most keys that a batch should have, for a target where each key costs requests of its own. At least 1.
    pub max_batch_keys: Option<usize>,
    /// Tables declare their columns, and [`Probe::columns`](crate::Probe::columns) reports them.
    pub has_schema: bool,
    /// [`Target::find`](crate::Target::find) may miss a record for [`INDEX_LAG`](crate::INDEX_LAG), and indexes are built one by
    /// one in the background.
    pub has_lagging_indexes: bool,
    /// Each record that is read costs a request, so a full sync first asks [`Target::lists`](crate::Target::lists).
    pub is_cheaper_to_list: bool,
}
