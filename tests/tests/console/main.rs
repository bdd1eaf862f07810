//! `inlet serve`: its API, and the console in a real browser.

mod access;
mod browser;
mod editing;
mod operating;
mod served;
mod webhook;
