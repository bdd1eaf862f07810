//! The memory of a process that is killed if it takes more. Input that can't fit is refused before it is loaded.

use std::sync::OnceLock;

use crate::{Fault, Result};

/// What a step takes beside its input: the program, and two chunks.
const RESERVED_MB: u64 = 128;

static LIMIT: OnceLock<(u64, &str)> = OnceLock::new();

/// `setting` is where users can raise it.
pub fn limit_to(megabytes: u64, setting: &'static str) {
    LIMIT.get_or_init(|| (megabytes, setting));
}

/// The bytes of input that fit.
pub fn room() -> u64 {
    LIMIT.get().map_or(u64::MAX, |(megabytes, _)| megabytes.saturating_sub(RESERVED_MB) << 20)
}

/// Fails if `what` can't be held in memory.
pub fn require(bytes: u64, what: &str) -> Result<()> {
    require_or(bytes, what, "have the rows sent in several parts, as CSV or as JSON Lines")
}

/// As [`require`], with what else helps.
pub fn require_or(bytes: u64, what: &str, remedy: &str) -> Result<()> {
    match LIMIT.get().filter(|_| bytes > room()) {
        None => Ok(()),
        Some((megabytes, setting)) => {
            Err(Fault::permanent(format!("{what} can't be read in {megabytes} MB of memory"))
                .remedy(format!("Raise {setting}, or {remedy}.")))
        }
    }
}
