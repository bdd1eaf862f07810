//! The steps of a run, and what moves a run from one to the next. A step takes a message, claims a task, does I/O
//! through the ports, and sends further messages.

pub mod advance;
mod after;
mod claim;
mod expiry;
mod fetch;
mod fetch_missing;
mod finish;
mod indexes;
mod lease;
mod link_check;
mod link_sample;
pub mod preflight;
mod recount;
mod respell;
mod restore_check;
pub mod retention;
mod schedule;
mod start;
mod step;
pub mod write;
