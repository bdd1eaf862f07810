//! Inlet's engine: everything that a host can ask of it. The steps of a run carry a plan out through ports, so the same
//! code serves one local process and a fleet of functions. It knows no HTTP client, SQL, AWS or OpenAPI.

mod admin;
mod alerts;
mod connections;
mod engine;
mod read;
mod run;
mod steps;
mod storage;
mod write;

pub use admin::checkup::Check;
pub use admin::drafts::{Draft, Edited};
pub use admin::edits::{Edit, EditPage};
pub use admin::explain::{Explanation, FieldExplanation, LinkExplanation};
pub use admin::history::{ChangedField, RecordChange};
pub use admin::item_cursor::ItemCursor;
pub use admin::items::{Item, ItemGroup, ItemKind};
pub use admin::preview::{Preview, PreviewOutcome, PreviewRow};
pub use admin::records::RecordQuery;
pub use admin::sample::StreamSample;
pub use admin::status::{ImporterStatus, Light, MappingStatus};
pub use admin::transfer::{ExportSummary, ImportOptions, check_export};
pub use admin::versions::Saved;
pub use admin::webhook::{WebhookAnswer, is_bearer};
pub use connections::{
    CALLBACK_PATH, Connect, Connected, ConnectionCounts, ConnectionQuery, ConnectionState, ConnectionStatus,
    Disconnected, LoginOutcome,
};
pub use engine::{Budgets, Engine};
pub use read::{Fetched, StreamPage, StreamPosition, StreamRead, StreamReader, cut_lists, is_watermark_applied};
pub use run::{Counts, MappingSummary, Mode, Only, OpenCounts, Relink, RunOptions, RunSummary, Status, Take, Trigger};
pub use storage::export::is_export;
pub use storage::{MemoryStorage, Origin, Version};
