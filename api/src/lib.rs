//! Inlet's HTTP routes. `inlet serve` and the stack's functions serve the same ones.

mod admin;
mod console;
mod hooks;

pub use admin::{Token, admin, description};
pub use console::{console, why_console_is_missing};
pub use hooks::hooks;
