//! Records: where their values came from, what a run changed, and what a run would write.

use serde_json::Value;

use super::{Item, RunId, enums, objects};

/// A record's id in its target. It is text even if the target uses numbers.
#[derive(utoipa::ToSchema)]
pub struct RecordId(String);

enums! {
    Policy for inlet_plan::Policy { Protected, Source, Empty, Create }
    PreviewOutcome for inlet_engine::PreviewOutcome { Create, Update, Unchanged, Delete, Skip, Reject }
}

objects! {
    Explanation for inlet_engine::Explanation {
        entity: String,
        id: RecordId,
        links: Vec<LinkExplanation>,
        fields: Vec<FieldExplanation>,
        items: Vec<Item>,
        /// Why the source's value of an edited field is unknown.
        notices: Vec<String>,
    }

    LinkExplanation for inlet_engine::LinkExplanation {
        mapping: String,
        key: String,
        /// The run that created the record or, if it existed already, first linked it.
        run: RunId,
        created: bool,
        /// The `key` by which `POST /runs` syncs its row. Empty if `match` doesn't hold the stream's `primaryKey`.
        row_key: Vec<String>,
    }

    FieldExplanation for inlet_engine::FieldExplanation {
        field: String,
        value: Value,
        /// The mapping that writes the field. Null if the field belongs to the application.
        owner: Option<String>,
        policy: Option<Policy>,
        last_written_by: Option<RunId>,
        /// Whether it was edited in the target since Inlet last wrote it or, failing that, linked the record.
        changed_here: bool,
        /// The value that the mapping makes of the source's row, if `sourceKnown`.
        source: Value,
        source_known: bool,
        /// The field's rule in the run that last wrote it.
        rule: Option<String>,
        /// The package's version in that run.
        rule_version: Option<u32>,
    }

    /// A mapped field that was edited in the target.
    LocalEdit for inlet_engine::Edit {
        record: RecordId,
        mapping: String,
        key: String,
        field: String,
        local: Value,
        /// The value that the mapping makes of the source's row, if `sourceKnown`.
        source: Value,
        source_known: bool,
    }

    EditPage for inlet_engine::EditPage {
        data: Vec<LocalEdit>,
        /// The `from` of the next page, or null after the last. A page that has one may be short, or empty.
        next: Option<String>,
        /// Why the source's side of some edits is unknown.
        notices: Vec<String>,
    }

    /// What a run did to one record.
    RecordChange for inlet_engine::RecordChange {
        mapping: String,
        entity: String,
        record: RecordId,
        key: String,
        /// `created`, `updated` or `deleted`.
        action: String,
        fields: Vec<ChangedField>,
    }

    ChangedField for inlet_engine::ChangedField {
        field: String,
        before: Value,
        after: Value,
    }

    Preview for inlet_engine::Preview {
        mapping: String,
        requests: Vec<String>,
        notices: Vec<String>,
        rows: Vec<PreviewRow>,
    }

    PreviewRow for inlet_engine::PreviewRow {
        key: String,
        outcome: PreviewOutcome,
        /// The entity or, for a composite, the parent mapping.
        into: String,
        id: Option<RecordId>,
        /// The row as the source sent it.
        row: Value,
        /// The record, or the composite's row, as it is now.
        before: Value,
        /// The record, or the composite's row, as it would be.
        record: Value,
        items: Vec<Item>,
    }
}
