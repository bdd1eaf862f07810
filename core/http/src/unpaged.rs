//! Judges a list by documents that are no pages of it in the usual sense: saved files, and an export's status.

use bytes::Bytes;
use inlet_plan::Overrule;
use inlet_ports::End;
use inlet_value::Value;
use serde::{Deserialize, Serialize};

use crate::Answer;
use crate::completeness::incomplete;
use crate::hints::PagingHints;

/// What the documents have said so far. Each hint is kept by its name in `overrule`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UnpagedEvidence {
    partial: Option<String>,
    more: Option<String>,
    /// Of several saved pages, all but the last say that more follows.
    has_last_page: bool,
    total: Option<(u64, String)>,
}

impl UnpagedEvidence {
    /// `records` is where the envelope had its rows.
    pub fn note(&mut self, envelope: &Value, records: &[String], overrule: &Overrule) {
        let hints = PagingHints::read(&Answer::saved(Bytes::new()), envelope, records, overrule);
        let more = hints.more().map(|hint| hint.name.clone());
        self.has_last_page |= more.is_none();
        self.more = self.more.take().or(more);
        self.total = self.total.take().max(hints.total().map(|total| (total.rows, total.hint.clone())));
        self.partial = self.partial.take().or(hints.failure).or(hints.partial);
    }

    /// The end of a list that had this many rows. `whose` names the documents, as in "the file's".
    pub fn end(&self, rows: u64, whose: &str) -> End {
        match (&self.partial, &self.total, &self.more) {
            (Some(hint), ..) => incomplete(hint, &format!("{whose} `{hint}` says that rows are missing")),
            (_, Some((total, hint)), _) if *total > rows => {
                incomplete(hint, &format!("{whose} `{hint}` counts {total} rows, and there are {rows}"))
            }
            (.., Some(hint)) if !self.has_last_page => {
                incomplete(hint, &format!("{whose} `{hint}` says that more rows follow"))
            }
            _ => End::Complete,
        }
    }
}
