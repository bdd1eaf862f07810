//! `state`: the database that holds Inlet's own state.

use std::time::Duration;

use inlet_plan::{Setting, StateDatabase};

use crate::grammar::{Choice, Written, keys};
use crate::report::Report;
use crate::scalars::Whole;
use crate::target::check_postgres;
use crate::{MAX_BYTES, Mistakes, PackageFiles, yaml};

const DEFAULT_SCHEMA: &str = "inlet";

/// Half of it outlasts a request to a target, and all of it leaves time to take a run over within a minute.
const DEFAULT_TAKEOVER_SECONDS: u64 = 40;

/// PostgreSQL cuts a longer name silently.
const MAX_SCHEMA_BYTES: usize = 63;

keys! {
    pub struct WrittenState is "`state`" {
        /// The kind of store: `postgres`.
        Required "type" => kind: StateType,
        /// The database's `postgres://` URL, usually as `{ secret: NAME }`.
        Required "url" => url: Setting,
        /// The schema that holds Inlet's tables. Default: `inlet`.
        Optional "schema" => schema: String,
        /// The certificates, in PEM form, that vouch for the server. Default: the system's.
        Optional "ca" => ca: Setting,
        /// How long a process must have been silent before another takes its runs over. Default: 40.
        Optional "takeoverSeconds" => takeover_seconds: Whole<4, 600>,
    }
}

#[derive(Clone, Copy)]
pub struct StateType;

impl Choice for StateType {
    const WHAT: &str = "state type";
    const WORDS: &[(&str, Self)] = &[("postgres", Self)];
}

impl WrittenState {
    pub fn check(&self, report: &mut Report) -> Option<StateDatabase> {
        let schema = self.schema.get().map_or(DEFAULT_SCHEMA, String::as_str);
        if schema.is_empty()
            || schema.len() > MAX_SCHEMA_BYTES
            || schema.starts_with("pg_")
            || schema.contains(['{', '\0'])
        {
            let help = format!("Write a plain name of up to {MAX_SCHEMA_BYTES} bytes that doesn't begin with `pg_`.");
            report.add(self.schema.at, "this can't be the name of a schema", help);
        }
        self.kind.get()?;
        Some(StateDatabase {
            server: check_postgres(&self.url, &self.ca, report)?,
            schema: schema.to_owned(),
            takeover: Duration::from_secs(self.takeover_seconds.get().map_or(DEFAULT_TAKEOVER_SECONDS, |it| it.0)),
        })
    }
}

impl PackageFiles {
    /// The package's `state`, whatever mistakes the rest has: a saved version must stay within reach then.
    pub fn state(&self) -> Result<Option<StateDatabase>, Mistakes> {
        if !self.text.contains("state") || self.text.len() > MAX_BYTES {
            return Ok(None);
        }
        let mut report = Report::default();
        let root = yaml::Loader::default().load(&self.name, &self.text, &mut report);
        let state = root.get("state").filter(|state| !state.is_null());
        // A file that doesn't parse has no tree, but its lines still show whether it names a state.
        if state.is_none()
            && !self.text.lines().any(|line| line.trim_start_matches(['\u{feff}', '"', '\'']).starts_with("state"))
        {
            return Ok(None);
        }
        let state = state.and_then(|state| WrittenState::read(state, &mut report)?.check(&mut report));
        if report.count() > 0 { Err(report.into_mistakes()) } else { Ok(state) }
    }
}

/// `text` with the `state` of `other` in place of its own. Both have their top-level keys at the starts of lines.
pub fn with_state_of(text: &str, other: &str) -> String {
    let block = |text: &str| {
        let start = std::iter::once(0)
            .chain(text.match_indices('\n').map(|(at, _)| at + 1))
            .find(|at| text[*at..].starts_with("state:"))?;
        let mut lines = text[start..].split_inclusive('\n');
        let length =
            lines.next()?.len() + lines.take_while(|line| line.starts_with([' ', '}'])).map(str::len).sum::<usize>();
        Some(start..start + length)
    };
    let wanted = block(other).map_or("", |place| other[place].trim_end());
    match block(text) {
        Some(own) if text[own.clone()].trim_end() == wanted => text.to_owned(),
        Some(own) => format!("{}{wanted}\n{}", &text[..own.start], &text[own.end..]),
        None if wanted.is_empty() => text.to_owned(),
        None => format!("{}\n{wanted}\n", text.trim_end()),
    }
}
