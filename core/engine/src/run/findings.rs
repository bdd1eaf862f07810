//! What a run's reads showed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use inlet_plan::Mapping;
use inlet_ports::{End, IdSource, Probe, Span, TableRules};
use inlet_value::{KeyHash, RecordId};
use serde::{Deserialize, Serialize};

use super::guard::FEW;
use super::{MappingState, Mismatch, ReadSpec};
use crate::read::nested::Nesting;

/// What is known about the whole run before anything is written.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Preflight {
    /// By mapping, for those whose stream was read.
    pub findings: BTreeMap<String, ReadFindings>,
    /// The streams whose read was incomplete, although the package set no limit that explains it.
    pub doubtful: BTreeSet<String>,
    /// By mapping, how state and target disagree about earlier runs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mismatches: BTreeMap<String, Mismatch>,
    /// The mappings for which a record with a link's id may still be another record.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[serde(rename = "misled")]
    pub unverified_ids: BTreeSet<String>,
    /// By entity.
    pub ids: BTreeMap<String, IdSource>,
    /// The entities without a record.
    pub empty: BTreeSet<String>,
    /// By mapping, how the target declares each field that it writes.
    pub columns: BTreeMap<String, BTreeMap<String, String>>,
    /// By entity, for the tables that have any.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rules: BTreeMap<String, TableRules>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReadFindings {
    pub is_full: bool,
    /// The read has all that is left of a [log](inlet_plan::Stream::is_log). That isn't every row, but no read gives more.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_whole_log: bool,
    pub is_complete: bool,
    /// Absence says nothing about a row outside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
    /// The read is incomplete because the package limits it.
    pub is_limited: bool,
    pub rows: i64,
    /// The row count at which a list ended, if it is a common cap and no total confirms it.
    pub cap: Option<u64>,
    pub confirmation: Option<Confirmation>,
    /// The fields whose property no row has.
    pub vanished: BTreeSet<String>,
    /// The fields for which no row has a value, if clearing them may lose more values than the guard allows.
    pub emptied: BTreeSet<String>,
    /// Markers and tombstones, whether or not they have a record.
    pub marked: i64,
    /// A path that the marker reads and no row has.
    pub unseen_by_marker: Option<String>,
    /// Whether any row has a property that the marker reads. `None` without a marker, or without rows.
    pub marker_sees: Option<bool>,
    /// The fields in [`super::VanishedCounts::values`] whose property some row has again.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub returned: BTreeSet<String>,
    /// The stream is nested in parent rows, and none of them has the nested list.
    pub lacks_lists: bool,
    /// See [`super::ReadProgress::needs_whole_rows`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_whole_rows: bool,
    /// The read isn't full, but shows which lines of a line table its parents have lost.
    pub lists_lines: bool,
    pub has_near_twins: bool,
    /// The ledger has entries for the mapping, and the read may put them at risk.
    pub needs_audit: bool,
}

/// How the run has confirmed that the rows which its first read left out are gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Confirmation {
    /// Another complete read, with this many rows.
    Read {
        rows: i64,
    },
    FetchOne,
}

/// What one pass over a stream's rows showed about a mapping.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Observed {
    /// `None` before the first row that the mapping takes.
    pub gaps: Option<Gaps>,
    /// The paths in its expressions that no row has had. `None` before the first row.
    pub unseen_paths: Option<BTreeSet<String>>,
    pub marked: i64,
    pub has_near_twins: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gaps {
    /// The fields whose property no row has had.
    pub absent: BTreeSet<String>,
    /// The fields for which no row has had a value.
    pub empty: BTreeSet<String>,
}

impl Preflight {
    pub fn ids(&self, entity: &str) -> IdSource {
        self.ids.get(entity).copied().unwrap_or(IdSource::Given)
    }

    pub fn note_table(&mut self, entity: &str, probe: &Probe) {
        self.ids.insert(entity.to_owned(), probe.ids);
        self.empty.extend(probe.is_empty.then(|| entity.to_owned()));
        self.rules.extend((probe.rules != TableRules::default()).then(|| (entity.to_owned(), probe.rules.clone())));
    }

    pub fn rules(&self, entity: &str) -> &TableRules {
        static NONE: LazyLock<TableRules> = LazyLock::new(TableRules::default);
        self.rules.get(entity).unwrap_or(&NONE)
    }

    /// The id that a key's new record gets. `None` if the target assigns it.
    pub fn derived_id(&self, entity: &str, hash: KeyHash) -> Option<RecordId> {
        (self.ids(entity) == IdSource::Given).then(|| RecordId::derived_as(hash, self.rules(entity).id_style))
    }

    /// See [`TableRules::spelling`].
    pub fn spelling(&self, mapping: &Mapping) -> String {
        mapping.destinations().map(|destination| self.rules(&destination.entity.key).spelling.as_str()).collect()
    }

    /// Whether a delta may list a parent again whose children the mapping has kept since it went.
    pub fn may_reclaim_sets(&self, mapping: &Mapping, before: &MappingState) -> bool {
        before.has_kept_sets
            && self.about(&mapping.key).may_settle(mapping)
            && mapping.composite.as_ref().is_some_and(|composite| self.about(&composite.parent).rows > 0)
    }

    /// The findings about a mapping. They are empty if its stream wasn't read.
    pub fn about(&self, mapping: &str) -> &ReadFindings {
        self.findings.get(mapping).unwrap_or(const { &ReadFindings::NONE })
    }
}

impl ReadFindings {
    pub const NONE: Self = Self {
        is_full: false,
        is_whole_log: false,
        is_complete: false,
        span: None,
        is_limited: false,
        rows: 0,
        cap: None,
        confirmation: None,
        vanished: BTreeSet::new(),
        emptied: BTreeSet::new(),
        marked: 0,
        unseen_by_marker: None,
        marker_sees: None,
        returned: BTreeSet::new(),
        lacks_lists: false,
        needs_whole_rows: false,
        lists_lines: false,
        has_near_twins: false,
        needs_audit: false,
    };

    /// `None` if none of `reads` feeds the mapping. A later pass replaces the rows of an earlier one, so what any one
    /// pass lacks counts as lacking.
    pub fn of(mapping: &Mapping, before: &MappingState, reads: &[ReadSpec]) -> Option<Self> {
        let read = reads.iter().find(|read| read.mappings.contains(&mapping.key))?;
        let progress = &read.progress;
        let passes = || progress.observations(&mapping.key);
        let gaps = || passes().filter_map(|pass| pass.gaps.as_ref());
        let may_be_many = progress.rows.max(progress.rows_again) > FEW || before.open.held_clears > 0;
        let unseen: BTreeSet<_> = passes().filter_map(|pass| pass.unseen_paths.as_ref()).flatten().collect();
        // A row that `where` leaves out removes a child or a merge, just as a marker does.
        let condition = mapping.condition.iter().filter(|_| mapping.composite.is_some());
        let paths = mapping.deletes.marker.iter().chain(condition).flat_map(|expr| expr.checked_paths());
        let marker: Vec<_> = mapping.deletes.marker.iter().flat_map(|expr| expr.row_paths()).collect();
        let has_rows = passes().any(|pass| pass.unseen_paths.is_some());
        let has_returned =
            |field: &&String| gaps().next().is_some() && gaps().all(|gaps| !gaps.absent.contains(*field));
        let vanished =
            gaps().flat_map(|gaps| &gaps.absent).chain(progress.never_sent.get(&mapping.key).into_iter().flatten());
        Some(Self {
            is_full: read.is_full() && !mapping.stream.is_log(),
            is_whole_log: read.is_full() && mapping.stream.is_log(),
            is_complete: read.is_complete(),
            span: progress
                .summary
                .span
                .filter(|_| mapping.composite.is_none() || !mapping.stream.lists_children_in_full()),
            is_limited: matches!(progress.end, Some(End::Limited(_))),
            rows: progress.rows,
            cap: progress.cap,
            confirmation: match mapping.fetch_one_parts() {
                Some(_) => progress.found.contains_key(&mapping.key).then_some(Confirmation::FetchOne),
                None => read.was_repeated().then_some(Confirmation::Read { rows: progress.rows_again }),
            },
            vanished: vanished.cloned().collect(),
            emptied: gaps().filter(|_| may_be_many).flat_map(|gaps| &gaps.empty).cloned().collect(),
            marked: reads.iter().flat_map(|read| read.progress.observations(&mapping.key)).map(|it| it.marked).sum(),
            unseen_by_marker: paths.map(|path| path.to_string()).find(|path| unseen.contains(path)),
            marker_sees: (has_rows && !marker.is_empty())
                .then(|| marker.iter().any(|path| !unseen.contains(&path.to_string()))),
            returned: before.vanished.values.keys().filter(has_returned).cloned().collect(),
            needs_whole_rows: progress.needs_whole_rows,
            lacks_lists: progress.nesting.as_ref().is_some_and(Nesting::lacks_lists),
            lists_lines: !read.is_full()
                && read.is_complete()
                && mapping.has_partial_reads_of_lines()
                && before.has_line_index
                && before.is_current_for(mapping),
            has_near_twins: passes().any(|pass| pass.has_near_twins),
            needs_audit: false,
        })
    }

    /// Whether a row that wasn't read is one that the source doesn't list.
    pub fn lists_everything(&self) -> bool {
        self.is_full && self.is_complete
    }

    /// Whether the read is a delta that a full read could replace, to find children that are gone.
    pub fn may_settle(&self, mapping: &Mapping) -> bool {
        mapping.deletes.missing && self.is_complete && !self.is_full
    }

    /// Whether the read can show that one of the mapping's rows is gone.
    pub fn shows_absence(&self, mapping: &Mapping) -> bool {
        let lists_all =
            self.is_full || self.lists_lines || mapping.composite.is_some() && mapping.stream.lists_children_in_full();
        mapping.deletes.missing && self.is_complete && lists_all
    }

    /// Whether the run has to know what it would delete before it writes, if the mapping has records at all.
    pub fn may_cost_records(&self, mapping: &Mapping, before: &MappingState) -> bool {
        self.shows_absence(mapping) && self.confirmation.is_none()
            || self.marked > if before.open.held_deletes > 0 || self.marker_sees == Some(false) { 0 } else { FEW }
            || self.has_near_twins
    }
}
