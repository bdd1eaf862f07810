//! The real binary, as a user or a script meets it.

mod bad_input;
mod commands;
mod crashes;
mod docs;
mod shop;
mod versions;
