//! Runs the console's Playwright tests, which are in `console/tests`.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::cli::{Outcome, binary, repository};
use crate::servers::tool;

/// `project` is one of those in `playwright.config.ts`.
pub fn playwright(project: &str, settings: &[(&str, &str)]) {
    // Building the program installs the console's packages, Playwright among them.
    let inlet = binary();
    let chromium = env::var_os("INLET_CHROMIUM").map_or_else(|| tool("chromium").join("bin/chromium"), PathBuf::from);
    let mut npm = Command::new("npm");
    npm.args(["test", "--", "--project", project]).current_dir(repository().join("console"));
    npm.env("INLET_BINARY", inlet).env("INLET_CHROMIUM", chromium).envs(settings.iter().copied());
    Outcome::of(&mut npm).expect_status(0);
}
