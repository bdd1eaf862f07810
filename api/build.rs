//! Builds the console with npm and lists its files for `src/console.rs`. Without npm, it notes why there are none.
//!
//! Cargo runs this once per profile and kind of build, so the result is kept in `console/dist` with a stamp of its
//! sources, and npm runs only when those have changed.

use std::error::Error;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SOURCES: [&str; 6] =
    ["package.json", "package-lock.json", "index.html", "vite.config.ts", "tsconfig.json", "src"];

fn main() -> Result<()> {
    let console = Path::new(&env::var("CARGO_MANIFEST_DIR")?).with_file_name("console");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", console.join(source).display());
    }
    let files = build(&console, &out).unwrap_or_else(|reason| {
        let reason = reason.to_string();
        reason.lines().for_each(|line| println!("cargo::warning=the console is left out: {line}"));
        println!("cargo::rerun-if-env-changed=PATH");
        format!("Err({:?})", reason.lines().next().unwrap_or_default())
    });
    Ok(fs::write(out.join("console.rs"), files)?)
}

/// Gives the expression that holds the files.
fn build(console: &Path, out: &Path) -> Result<String> {
    let turn = File::open(console.join(".npmrc")).map_err(|error| format!("its sources can't be read ({error})"))?;
    turn.lock()?;
    let dist = console.join("dist");
    refresh(&console.join("dist/.stamp"), stamp(console, &SOURCES)?, || {
        refresh(&console.join("node_modules/.stamp"), stamp(console, &["package-lock.json"])?, || {
            npm(console, &["ci", "--include=dev"])
        })?;
        npm(console, &["run", "build"])
    })?;

    let mut entries = String::new();
    for (number, file) in files_in(&dist)?.iter().filter(|file| !file.ends_with(".stamp")).enumerate() {
        // A later build of the console may replace `dist` before the compiler has read it.
        let copy = out.join(format!("file-{number}"));
        fs::copy(file, &copy)?;
        let name = file.strip_prefix(&dist)?.to_string_lossy().replace('\\', "/");
        entries += &format!("({name:?}, include_bytes!({copy:?})),");
    }
    Ok(format!("Ok(&[{entries}])"))
}

fn refresh(stamp_file: &Path, stamp: String, make: impl FnOnce() -> Result<()>) -> Result<()> {
    if fs::read_to_string(stamp_file).is_ok_and(|present| present == stamp) {
        return Ok(());
    }
    make()?;
    Ok(fs::write(stamp_file, stamp)?)
}

fn stamp(console: &Path, sources: &[&str]) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    for source in sources {
        for file in files_in(&console.join(source))? {
            (file.strip_prefix(console)?, fs::read(&file)?).hash(&mut hasher);
        }
    }
    Ok(hasher.finish().to_string())
}

/// In a fixed order. A file stands for itself.
fn files_in(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        files.extend(files_in(&entry?.path())?);
    }
    files.sort();
    Ok(files)
}

fn npm(console: &Path, arguments: &[&str]) -> Result<()> {
    let program = if cfg!(windows) { "npm.cmd" } else { "npm" };
    let output = Command::new(program).args(arguments).current_dir(console).output();
    let output = output.map_err(|error| format!("npm can't be started ({error})"))?;
    if output.status.success() {
        return Ok(());
    }
    Err(format!("`npm {}` failed\n{}", arguments.join(" "), String::from_utf8_lossy(&output.stderr)).into())
}
