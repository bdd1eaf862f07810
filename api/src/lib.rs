//! Inlet's HTTP routes and their OpenAPI description. It must never know its host or an adapter: `inlet serve` and a
//! stack's functions serve the same routes.

mod admin;
mod console;
mod hooks;
mod login;
mod monitoring;
mod schema;

pub use admin::{Token, admin, description, with_answers_of_at_most};
pub use console::{console, why_console_is_missing};
pub use hooks::hooks;
pub use login::login;
pub use monitoring::monitoring;
