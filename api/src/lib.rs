//! Inlet's HTTP routes. `inlet serve` and the stack's functions serve the same ones.

mod hooks;

pub use hooks::hooks;
