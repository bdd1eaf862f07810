//! The real binary, as a user or a script meets it.

mod bad_input;
mod builds;
mod commands;
mod crashes;
mod docs;
mod files;
mod full_disk;
mod hosting;
mod shop;
mod versions;
