//! Inlet's engine. A package is checked into a [`plan::Plan`], and the steps of a run carry it out through
//! [`ports`], so the same code serves one local process and a fleet of functions.

pub mod expr;
pub mod fault;
pub mod fit;
pub mod http;
pub mod key;
pub mod message;
pub mod package;
pub mod plan;
pub mod ports;
pub mod source;
pub mod spelling;
pub mod time;
pub mod value;
