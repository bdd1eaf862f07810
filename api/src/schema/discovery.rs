//! Samples of a source, and what is inferred from them.

use inlet_discover::suggest;
use serde_json::Value;

use super::{enums, objects};

enums! {
    Author for suggest::Author { Rules, Model }
}

objects! {
    StreamSample for inlet_engine::StreamSample {
        /// The requests in the order in which they were sent, with secrets redacted.
        requests: Vec<String>,
        /// The first rows, with secrets redacted.
        rows: Vec<Value>,
        /// How many rows each page had.
        pages: Vec<usize>,
        /// Whether these pages were all that the source has.
        is_complete: bool,
        /// Why the read failed. The requests up to then often show the cause.
        error: Option<String>,
    }

    SamplePath for inlet_discover::SamplePath {
        /// The path as it is written in an expression, such as `address.city` or `lines[].sku`.
        path: String,
        /// The kind of its first value: `text`, `number`, `boolean`, `list` or `object`. `empty` if all are null.
        kind: String,
        /// Its distinct values as text, without nulls. A list is cut to 200 characters.
        values: Vec<String>,
    }

    RawAnswer for inlet_ports::RawAnswer {
        request: String,
        status: u16,
        /// The response body, with secrets redacted.
        body: String,
    }

    Discovery for inlet_discover::Discovery {
        /// The package as valid YAML, with comments.
        package: String,
        /// What the package leaves out, or needs before it can run. Its first lines repeat these.
        warnings: Vec<String>,
        /// Whether a run would fail until the package is edited.
        needs_edit: bool,
    } = inlet_discover::Discovery::default();

    Inspection for inlet_discover::Inspection {
        /// The value for an action's `format`.
        format: String,
        /// The possible values of `records`. The empty one means the answer itself.
        roots: Vec<String>,
        /// The root that `profile` describes.
        records: String,
        profile: Profile,
    }

    Profile for inlet_discover::Profile {
        /// How many distinct rows were profiled.
        rows: usize,
        /// Whether those rows are all that the source has.
        is_whole: bool,
        columns: Vec<Column>,
        /// Likely keys, best first. Each is never empty, and is unique in the sample or, in a nested list, per parent.
        keys: Vec<KeyCandidate>,
        /// The path of the column that says when a row last changed.
        change_stamp: Option<String>,
    }

    Column for inlet_discover::Column {
        /// The path as it is written in an expression, such as `address.city`.
        path: String,
        /// An expression whose value fits the type. It is the path, unless the value needs converting.
        expr: String,
        /// A name for the column's field, unique in the profile.
        field: String,
        #[schema(rename = "type")]
        kind: String,
        format: Option<String>,
        /// What was guessed, or couldn't be determined.
        note: Option<String>,
        /// How many rows have the property.
        present: usize,
        /// How many rows have a value in it.
        filled: usize,
        /// How many distinct values they have.
        distinct: usize,
        examples: Vec<String>,
        /// For a list of objects, the profile of its items.
        #[schema(no_recursion)]
        items: Option<Profile>,
    } = example_column();

    KeyCandidate for inlet_discover::KeyCandidate {
        /// The paths of the key's columns.
        parts: Vec<String>,
        /// From 0 to 100.
        score: u8,
        reason: String,
    }

    Suggestions for suggest::Suggestions {
        /// In the order of the entity's fields.
        proposals: Vec<Proposal>,
        /// The unmapped fields for which nothing was found.
        unmatched: Vec<String>,
        notices: Vec<String>,
        /// What a model is told of the source.
        shown: Vec<Shown>,
        /// Why the model gave no answer.
        failure: Option<String>,
    }

    Shown for inlet_discover::suggest::Shown {
        path: String,
        #[schema(rename = "type")]
        kind: String,
        format: Option<String>,
        values: Option<Vec<String>>,
    }

    /// `target`, `expr`, `map`, `format` and `ref` make up an entry of a mapping's `fields`.
    Proposal for suggest::Proposal {
        target: String,
        expr: String,
        #[schema(required = false)]
        map: Vec<Translation>,
        format: Option<String>,
        #[schema(rename = "ref")]
        reference: Option<String>,
        /// From 0 to 100.
        confidence: u8,
        reason: String,
        has_misfits: bool,
        by: Author,
    }

    Translation for suggest::Translation {
        from: String,
        to: String,
    }
}

fn example_column() -> inlet_discover::Column {
    let inspection = inlet_discover::inspect_sample(r#"[{ "lines": [{ "id": 1 }] }]"#.into(), Some(""));
    inspection.expect("the sample is a list of rows").profile.columns.remove(0)
}
