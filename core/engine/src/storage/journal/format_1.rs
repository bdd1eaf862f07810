//! A commit as format 1 stored it. Only its counts and chunks differ from the current format.

use inlet_ports::Change;
use inlet_value::KeyHash;
use serde::Deserialize;

use super::{Commit, WriteResult};
use crate::run::{JobCounts, OpenCounts};
use crate::storage::staging::{Band, ChunkRef, Section};

#[derive(Deserialize)]
pub(super) struct StoredCommit {
    write_results: Vec<Vec<WriteResult>>,
    changes: Vec<(String, Vec<Change>)>,
    chunks: Vec<(Section, String, u64, (u64, u64))>,
    counts: ([i64; 7], OpenCounts, [i64; 6], Vec<String>),
    through: Option<KeyHash>,
}

impl From<StoredCommit> for Commit {
    fn from(StoredCommit { write_results, changes, chunks, counts, through }: StoredCommit) -> Self {
        let (rows, open, [live, unresolved, deferred, refused, ..], left) = counts;
        let [read, created, updated, unchanged, skipped, passed_over, deleted] = rows;
        let counts = JobCounts {
            read,
            created,
            updated,
            unchanged,
            skipped,
            passed_over,
            deleted,
            open,
            live,
            unresolved,
            deferred,
            refused,
            left,
            ..JobCounts::default()
        };
        let chunk = |(section, name, entries, index)| ChunkRef {
            section,
            name,
            entries,
            index,
            expanded: None,
            band: Band::default(),
        };
        Self { write_results, changes, chunks: chunks.into_iter().map(chunk).collect(), counts, through }
    }
}
