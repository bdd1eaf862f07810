//! Packages and their versions.

use inlet_package::PackageFiles;
use serde_json::Value;

use super::{enums, objects};

enums! {
    Origin for inlet_engine::Origin { File, Api }
    Side for inlet_package::Side { Mine, Theirs }
}

objects! {
    Mistake for inlet_package::Mistake {
        file: String,
        /// Counted from 1.
        line: usize,
        /// Counted from 1, in characters.
        column: usize,
        /// The keys and positions that lead to it.
        path: Vec<Step>,
        message: String,
        help: Option<String>,
    } = example_mistake();

    Clash for inlet_package::Clash {
        path: Vec<Step>,
        mine: Value,
        theirs: Value,
        take: Option<Side>,
    }

    /// The values that apply where a package leaves a key out. Each is named like its key, unless it says otherwise.
    Defaults for inlet_package::Defaults {
        api: String,
        /// A connector's `timeoutSeconds`.
        timeout_seconds: u64,
        retries: u32,
        per_seconds: u64,
        method: String,
        /// An action's `format`.
        format: String,
        /// The `start` of pagination by page numbers.
        first_page: i64,
        primary_key: String,
        lookback_minutes: i64,
        /// The `format` of dates and change stamps.
        stamp_format: String,
        timezone: String,
        write: String,
        policy: String,
        /// The `policy` of a mapping with `write: replace`.
        policy_with_replace: String,
        absent_field: String,
        timestamp_is_change: bool,
        stop_on_schema_change: bool,
        strategy: String,
        missing: String,
        /// The `missing` of a composite child.
        missing_for_child: String,
        /// The `percent` of `deleteGuard`.
        guard_percent: f64,
        /// The `records` of `deleteGuard`.
        guard_records: u64,
        red_failure_rate: f64,
        failed_run_is_red: bool,
    }
}

fn example_mistake() -> inlet_package::Mistake {
    let files = PackageFiles { name: "inlet.yaml".to_owned(), text: "[".to_owned(), catalog: Default::default() };
    files.check().map(drop).expect_err("the text isn't YAML").0.remove(0)
}

/// A map's key, a list's position, or the list's item that has these entries.
#[derive(serde::Serialize, utoipa::ToSchema)]
#[serde(untagged)]
pub enum Step {
    Key(String),
    Position(usize),
    Item(std::collections::BTreeMap<String, String>),
}
