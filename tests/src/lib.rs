//! What Inlet's test binaries share.

pub mod browser;
pub mod cli;
pub mod dataset;
pub mod documents;
pub mod emulator;
pub mod memory;
pub mod postgres;
pub mod servers;
pub mod source;
pub mod world;
