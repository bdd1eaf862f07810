//! Turns a source's lists into staged operations on keys. All of it works on any source.

pub mod columns;
mod cursor;
mod cut_lists;
mod delta_filter;
pub mod dependent;
mod fan_out;
pub mod fetch_one;
pub mod mapping;
pub mod nested;
mod observer;
mod pipeline;
pub mod stager;
pub mod stream;
pub mod stream_stager;

pub use cut_lists::cut_lists;
pub use delta_filter::{DeltaFilter, is_watermark_applied};
pub use dependent::ParentLists;
pub use stream::{Fetched, ReadSummary, StreamPage, StreamPosition, StreamRead, StreamReader};
