//! What Inlet's test binaries share.

pub mod memory;
pub mod source;
