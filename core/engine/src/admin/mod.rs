//! What people ask of the engine between steps: versions, previews, status, history, open items, stop, resume and undo.

pub mod checkup;
mod control;
pub mod drafts;
pub mod edits;
pub mod explain;
mod filter_columns;
pub mod history;
pub mod item_cursor;
pub mod items;
mod memory_run;
mod new_file;
mod open_items;
pub mod preview;
pub mod records;
mod rejected_rows;
mod rule_text;
pub mod sample;
mod source_values;
pub mod status;
pub mod transfer;
pub mod versions;
pub mod webhook;
