//! `inlet serve`: its API, and the console in a real browser.

mod access;
mod browser;
mod connections;
mod editing;
mod logins;
mod operating;
mod served;
mod sources;
mod webhook;
