//! Runs, and the health of importers.

use inlet_value::Instant;

use super::{ConnectionCounts, enums, objects};

/// A run's id. Ids sort by the time at which their runs were requested.
#[derive(utoipa::ToSchema)]
pub struct RunId(String);

enums! {
    /// A `waiting` run is queued behind another run of its connector.
    Status for inlet_engine::Status { Waiting, Running, Succeeded, Partial, Failed, Stopped }
    Mode for inlet_engine::Mode { Full, Delta }
    Trigger for inlet_engine::Trigger { Manual, Schedule, Webhook, NewFile }
    Light for inlet_engine::Light { Green, Amber, Red }
}

objects! {
    RunSummary for inlet_engine::RunSummary {
        run: RunId,
        importer: String,
        connection: Option<String>,
        status: Status,
        mode: Mode,
        /// `read` and `failed` count rows. The others count records, and a changed child is an update of its parent.
        counts: Counts,
        mappings: Vec<MappingSummary>,
        trigger: Trigger,
        version: Option<u32>,
        #[schema(value_type = Option<String>, format = DateTime)]
        started_at: Option<Instant>,
        #[schema(value_type = Option<String>, format = DateTime)]
        ended_at: Option<Instant>,
        dry_run: bool,
        /// Whether the run finds the records again by `match`.
        relinks: bool,
decides: bool,
        can_resume: bool,
        undoes: Option<RunId>,
        undone_by: Option<RunId>,
        error: Option<String>,
        notices: Vec<String>,
        /// What the run is doing, until it has ended.
        activity: Option<String>,
        /// What the run is retrying right now. `activity` says the same in words.
        retry: Option<Retry>,
    }

    MappingSummary for inlet_engine::MappingSummary {
        mapping: String,
        entity: String,
        /// The parent mapping of a composite. A composite's counts are of its rows, and not of records.
        parent: Option<String>,
        mode: Mode,
        counts: Counts,
    }

    Counts for inlet_engine::Counts {
        read: i64,
        created: i64,
        updated: i64,
        unchanged: i64,
        skipped: i64,
        deleted: i64,
        /// The rows that are in `rejected` items after the run.
        failed: i64,
        /// The skipped rows whose record was deleted in the target.
        passed_over: i64,
        conflicts: i64,
        /// The deletes and field clears that wait for a decision.
        held: i64,
    }

    /// A call or a step that has failed and is being retried.
    Retry for inlet_ports::Retry {
        /// The attempt that is due or under way, counted from 1.
        attempt: u32,
        /// The run fails after this many attempts.
        attempts: u32,
        /// Why the previous attempt failed.
        cause: String,
    }

    ImporterStatus for inlet_engine::ImporterStatus {
        importer: String,
        name: Option<String>,
        connector: String,
        /// Set if this is about one connection.
        connection: Option<String>,
        /// Set if this sums up all of the importer's connections.
        connections: Option<ConnectionCounts>,
        needs_reconnecting: bool,
        health: Light,
        /// Why `health` isn't green.
        reasons: Vec<String>,
        /// Whether automatic sync is switched on.
        sync: bool,
        paused_by_undo: bool,
        #[schema(value_type = Option<String>, format = DateTime)]
        last_success: Option<Instant>,
        last_run: Option<RunSummary>,
        /// The run that is under way or waiting.
        active_run: Option<RunSummary>,
        #[schema(value_type = Option<String>, format = DateTime)]
        next_run: Option<Instant>,
        mappings: Vec<MappingStatus>,
    }

    MappingStatus for inlet_engine::MappingStatus {
        mapping: String,
        health: Light,
        #[schema(value_type = Option<String>, format = DateTime)]
        watermark: Option<Instant>,
        #[schema(value_type = Option<String>, format = DateTime)]
        last_full_read: Option<Instant>,
        /// The number of linked records, or of a composite's rows. A record that was deleted in the target counts
        /// until the next full read.
        records: i64,
        open: Open,
    }

    /// The numbers of a mapping's open items.
    Open for inlet_engine::OpenCounts {
        rejected: i64,
        /// The rejected rows that have no key.
        keyless: i64,
        conflicts: i64,
        held_deletes: i64,
        held_clears: i64,
    }
}
