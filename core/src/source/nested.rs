//! A stream that does nothing but unnest another, taken from that one's pages as they are read for its own mappings.

use serde::{Deserialize, Serialize};

use super::dependent::UnnestWork;
use super::odata::Entry;
use super::pipeline::Bound;
use super::{End, Row};
use crate::plan::{Origin, Stream, Unnest};
use crate::value::{Instant, Value};

pub struct Nested {
    work: UnnestWork,
    bound: Option<Bound>,
    is_delta: bool,
}

/// What the parents so far have shown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Nesting {
    has_parents: bool,
    has_list: bool,
    has_cut_list: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cut_sign: Option<String>,
}

impl Nesting {
    /// There were parents, and none of them had the list, not even an empty one.
    pub fn lacks_lists(&self) -> bool {
        self.has_parents && !self.has_list
    }
}

impl Stream {
    /// `None` if the stream makes requests or ends on its own.
    pub fn plain_unnest(&self) -> Option<&Unnest> {
        let Origin::Unnest(unnest) = &self.origin else { return None };
        Some(unnest).filter(|_| unnest.rest.is_none() && self.enrich.is_empty() && self.max_records.is_none())
    }
}

impl Nested {
    /// `since` is the bound with which the parents are read.
    pub fn new(unnest: &Unnest, since: Option<Instant>, now: Instant) -> Self {
        let bound = Bound::of(&unnest.parents, since, now);
        Self { work: UnnestWork::without_rest(unnest, now), bound, is_delta: since.is_some() }
    }

    /// The rows within `parent`, and whether they are all of its children.
    pub fn rows(&self, parent: &Value, nesting: &mut Nesting) -> (Vec<Row>, bool) {
        if Entry::of(parent) != Entry::Entity || self.bound.as_ref().is_some_and(|bound| !bound.takes(parent)) {
            return (Vec::new(), false);
        }
        let cut_sign = self.work.cut_sign(parent);
        let is_cut = cut_sign.is_some();
        nesting.has_parents = true;
        nesting.has_list = nesting.has_list || self.work.understands(parent);
        nesting.has_cut_list |= is_cut;
        nesting.cut_sign = nesting.cut_sign.take().or(cut_sign);
        (self.work.rows(parent, true, Vec::new()), !is_cut)
    }

    pub fn end(&self, of_parents: &End, nesting: &Nesting) -> End {
        let own = if nesting.has_cut_list {
            self.work.cut_short(nesting.cut_sign.as_deref())
        // Some sources leave an empty list out. Where that would cost a delta children, a full read takes its place.
        } else if nesting.lacks_lists() && !self.is_delta && *of_parents == End::Complete {
            End::Incomplete(self.work.misunderstanding())
        } else {
            End::Complete
        };
        of_parents.clone().and(own)
    }
}
