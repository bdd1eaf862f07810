//! Judges a list by documents that Inlet hasn't paged through itself: saved files, and an export's status.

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
    pub(crate) partial: Option<String>,
    pub(crate) more: Option<String>,
    pub(crate) total: Option<(u64, String)>,
}

/// `records` is where the envelope had its rows.
pub(crate) fn hints_in(envelope: &Value, records: &[String], overrule: &Overrule) -> PagingHints {
    PagingHints::read(&Answer::saved(Bytes::new()), envelope, records, overrule)
}

impl UnpagedEvidence {
    /// Of a document that has no rows itself.
    pub fn of(document: &Value, overrule: &Overrule) -> Self {
        let mut evidence = Self::default();
        evidence.note(&hints_in(document, &[], overrule));
        evidence
    }

    pub(crate) fn note(&mut self, hints: &PagingHints) {
        self.more = hints.more().map(|hint| hint.name.clone()).or(self.more.take());
        self.total = self.total.take().max(hints.total().map(|total| (total.rows, total.hint.clone())));
        self.partial = self.partial.take().or_else(|| hints.failure.clone()).or_else(|| hints.partial.clone());
    }

    /// The end of a list that had this many rows. `whose` names the documents, as in "the file's".
    pub fn end(&self, rows: u64, whose: &str) -> End {
        match (&self.partial, &self.total, &self.more) {
            (Some(hint), ..) => incomplete(hint, &format!("{whose} `{hint}` says that rows are missing")),
            (_, Some((total, hint)), _) if *total > rows => {
                incomplete(hint, &format!("{whose} `{hint}` counts {total} rows, and there are {rows}"))
            }
            (.., Some(hint)) => incomplete(hint, &format!("{whose} `{hint}` says that more rows follow")),
            _ => End::Complete,
        }
    }
}
