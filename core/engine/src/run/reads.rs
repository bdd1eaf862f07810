//! What a run reads, and how far it has got.

use std::collections::{BTreeMap, BTreeSet};

use inlet_plan::{Mapping, Stream};
use inlet_ports::{End, Position, Watermark};
use inlet_value::{Instant, KeyHash, Value, json};
use serde::{Deserialize, Serialize};

use super::{FetchOneSpec, MappingState, Observed, Only, RunOptions, Selection, mapping_state};
use crate::read::ReadSummary;
use crate::read::dependent::parent_list::ParentLists;
use crate::read::nested::Nesting;
use crate::read::stream::StreamPosition;
use crate::run::Decision;

/// A stream that held fewer records than this is read in one step with the others.
const SMALL: i64 = 10_000;

/// One stream, read once for all the mappings that it feeds.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadSpec {
    pub stream: String,
    /// `None` asks for every row.
    pub since: Option<Watermark>,
    /// For a log, whether the importer has finished an import before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_imported: bool,
    /// Set if the read is for a few rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selection>,
    /// The stream in whose rows this stream's rows are nested, if they are taken from that stream's read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    pub mappings: Vec<String>,
    /// The mappings whose tombstones the stream lists.
    pub tombstones: Vec<String>,
    /// By mapping, the first generation of its `match` that may have links to carry over.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub carries: BTreeMap<String, u32>,
    /// Set for a stream that has a watermark per parent, or that depends on such a stream.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "rosters")]
    pub parent_lists: Option<ParentLists>,
    /// Whether a list that may have shifted is read a second time at once. This is set where a row that slipped between
    /// pages would be lost behind the watermark or left out of a total.
    pub confirms: bool,
    pub is_small: bool,
    /// The last of the run's fetch stages in which this read asks the source.
    #[serde(default)]
    pub round: u32,
    /// Set if that stage fetches single rows instead of the list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lookup: Option<FetchOneSpec>,
    /// The progress as of the end of the fetch stage.
    pub progress: ReadProgress,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReadProgress {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<StreamPosition>,
    /// Replaces `position` for a read that is nested in another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nesting: Option<Nesting>,
    pub pass: u8,
    /// The number of the first pass that counts. It is above 0 if a full read has replaced a delta.
    pub first_pass: u8,
    pub may_have_shifted: bool,
    /// An entry of the delta lacks a property without which it can't be applied.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_whole_rows: bool,
    /// An earlier run, or this read of partial entries, has rejected a row.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_rejected: bool,
    pub end: Option<End>,
    #[serde(skip_serializing_if = "ReadSummary::is_empty")]
    pub summary: ReadSummary,
    /// The row count of the first pass.
    pub rows: i64,
    /// The row count of the last pass, if there was more than one.
    pub rows_again: i64,
    /// The row count at which a list ended, if it is a common cap and no total confirms it.
    pub cap: Option<u64>,
    pub notices: BTreeSet<String>,
    /// The rows that were dropped as older than `since`, because the source can't filter them out.
    pub filtered: i64,
    /// The newest stamp that isn't past the run's start.
    pub newest: Option<Instant>,
    pub unstamped: i64,
    /// The first error in reading a stamp. It is reported as a notice, since it can't be an open item.
    #[serde(rename = "complaint")]
    pub stamp_error: Option<String>,
    /// By mapping, why the first tombstone without a key has none. This is no open item, since an item without a key
    /// would hold the deletes by absence.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unread_tombstones: BTreeMap<String, String>,
    /// By mapping, what this pass has shown. `observed_earlier` has the same for each earlier pass.
    pub observed: BTreeMap<String, Observed>,
    pub observed_earlier: Vec<BTreeMap<String, Observed>>,
    /// By mapping, the fields whose property no row has had, in a read of format 1.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub never_sent: BTreeMap<String, BTreeSet<String>>,
    /// By mapping, how many of the rows that the list left out `fetchOne` has found.
    pub found: BTreeMap<String, i64>,
    /// By mapping, the first key for which `fetchOne` has neither returned the row nor said that it is gone.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unanswered: BTreeMap<String, String>,
    /// The last key that `fetchOne` has answered for, and the retry state of the request for the next key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub looked_up: Option<(Option<KeyHash>, Position)>,
}

impl ReadProgress {
    pub fn is_first_pass(&self) -> bool {
        self.pass == self.first_pass
    }

    /// Stores the summary at the end of a pass. The read counts as a resync only if every pass was one, since two
    /// passes confirm an absence only if both have listed every row.
    pub fn note_summary(&mut self, summary: ReadSummary) {
        let is_resync = summary.is_resync && (self.is_first_pass() || self.summary.is_resync);
        // A source that gives the next sequence number itself knows which rows lie before it.
        self.may_have_shifted &= !matches!(summary.watermark, Some(Watermark::Number(_)));
        // A row that only the first pass has listed is written, so the next delta has to bring its removal.
        let earlier = self.summary.watermark.take().filter(|_| !self.is_first_pass());
        self.summary = ReadSummary { is_resync, watermark: earlier.or(summary.watermark), ..summary };
    }

    /// Keeps `end`: a read that fell short stays incomplete, whatever the next pass finds.
    pub fn begin_next_pass(&mut self) {
        (self.pass, self.position, self.rows_again) = (self.pass + 1, None, 0);
        self.observed_earlier.push(std::mem::take(&mut self.observed));
    }

    /// What each pass has shown about the mapping.
    pub(super) fn observations(&self, mapping: &str) -> impl Iterator<Item = &Observed> {
        self.observed_earlier.iter().chain([&self.observed]).filter_map(move |pass| pass.get(mapping))
    }
}

impl ReadSpec {
    pub fn plan(
        mappings: &[(&Mapping, &MappingState)],
        options: &RunOptions,
        decisions: &[Decision],
        (now, parent_list_folder): (Instant, &str),
    ) -> Vec<Self> {
        let (mut reads, mut streams): (Vec<Self>, Vec<&Stream>) = Default::default();
        if let Some(only) = &options.only {
            return Self::plan_only(mappings, only);
        }
        if options.items_only && !decisions.iter().any(|decision| decision.needs_read) {
            return reads;
        }
        for (mapping, state) in mappings {
            // The lines of a parent that is to be deleted go first.
            let mut deciding =
                mappings.iter().map(|(other, _)| other).filter(|it| it.key == mapping.key || it.has_as_lines(mapping));
            let is_asked =
                deciding.any(|it| decisions.iter().any(|decision| decision.needs_read && decision.mapping == it.key));
            let is_full = options.full
                || options.restore_deleted
                || options.relink.is_some()
                || is_asked
                || state.needs_full_read(mapping, now);
            let tombstones = mapping.deletes.tombstone.as_ref().map(|tombstone| (&tombstone.stream, true));
            for (stream, is_tombstones) in [(&mapping.stream, false)].into_iter().chain(tombstones) {
                let watermark = if is_tombstones { &state.tombstone_watermark } else { &state.watermark };
                let since = mapping_state::delta_start(stream, watermark.as_ref().filter(|_| !is_full));
                let position = reads.iter().position(|read| read.stream == stream.key).unwrap_or_else(|| {
                    let mut ancestry = std::iter::successors(Some(stream), |stream| stream.parents());
                    let parent_lists = ancestry.any(|stream| stream.is_bounded_per_parent()).then(|| ParentLists {
                        last: state.parent_lists.get(&stream.key).cloned(),
                        own: format!("{parent_list_folder}/{}", stream.key),
                    });
                    reads.push(Self { parent_lists, ..Self::new(stream, since.clone()) });
                    streams.push(stream);
                    reads.len() - 1
                });
                let read = &mut reads[position];
                read.since = Watermark::older(read.since.as_ref(), since.as_ref());
                if let Some(ParentLists { last, .. }) = &mut read.parent_lists {
                    last.take_if(|last| Some(&*last) != state.parent_lists.get(&stream.key));
                }
                read.confirms |= mapping.group.is_some() && !is_tombstones;
                // Any other full read needs no confirmation: the watermark stays, so the next delta brings a row that
                // slipped.
                let starts_afresh = watermark.is_none() || options.restore_deleted || !state.is_current_for(mapping);
                read.confirms |= stream.incremental.is_some() && (since.is_some() || starts_afresh);
                read.is_small &= since.is_some() || state.fingerprint.is_some() && state.records < SMALL;
                read.carries.extend(state.carry(mapping).filter(|_| !is_tombstones));
                if is_tombstones { &mut read.tombstones } else { &mut read.mappings }.push(mapping.key.clone());
            }
        }
        Self::nest(&mut reads, &streams);
        reads
    }

    fn plan_only(mappings: &[(&Mapping, &MappingState)], only: &Only) -> Vec<Self> {
        let (mut reads, mut streams): (Vec<Self>, Vec<&Stream>) = Default::default();
        let all: Vec<_> = mappings.iter().map(|(mapping, _)| *mapping).collect();
        for (mapping, state) in mappings {
            let Some(selection) = only.selection(mapping, &all) else { continue };
            let position = reads.iter().position(|read| read.stream == mapping.stream.key).unwrap_or_else(|| {
                reads.push(Self { selection: Some(selection.clone()), ..Self::new(&mapping.stream, None) });
                streams.push(&mapping.stream);
                reads.len() - 1
            });
            let read = &mut reads[position];
            read.selection.iter_mut().for_each(|own| own.add(selection.clone()));
            read.carries.extend(state.carry(mapping));
            read.mappings.push(mapping.key.clone());
        }
        // A release may fetch one parent, and need a line of another.
        if only.release().is_none() {
            Self::nest(&mut reads, &streams);
        }
        reads
    }

    /// See [`crate::StreamRead::keys`].
    pub fn keys(&self) -> Vec<Value> {
        self.selection
            .iter()
            .flat_map(|selection| &selection.keys)
            .filter_map(|key| json::parse(key.as_bytes()).ok())
            .collect()
    }

    /// Arranges for nested lists to be taken from their parents' read, where that read lists all the parents that they
    /// need.
    fn nest(reads: &mut [Self], streams: &[&Stream]) {
        let nested = streams.iter().enumerate().filter_map(|(inner, stream)| {
            let parents = &stream.plain_unnest()?.parents;
            Some((inner, streams.iter().position(|stream| stream.key == parents.key)?))
        });
        let nested: Vec<_> = nested.collect();
        let following = nested.iter().filter(|(inner, _)| streams[*inner].follows_parents());
        while let Some(&(inner, outer)) = following.clone().find(|(a, b)| reads[*a].since != reads[*b].since) {
            let oldest = Watermark::older(reads[inner].since.as_ref(), reads[outer].since.as_ref());
            (reads[inner].since, reads[outer].since) = (oldest.clone(), oldest);
        }
        for (inner, outer) in nested {
            if streams[inner].follows_parents() || reads[outer].since.is_none() {
                reads[inner].within = Some(streams[outer].key.clone());
            }
        }
    }

    /// A read of the mapping's whole stream that feeds no other mapping.
    pub fn for_mapping(mapping: &Mapping) -> Self {
        Self { mappings: vec![mapping.key.clone()], ..Self::new(&mapping.stream, None) }
    }

    fn new(stream: &Stream, since: Option<Watermark>) -> Self {
        let (within, mappings, tombstones, progress) = Default::default();
        Self {
            stream: stream.key.clone(),
            since,
            has_imported: false,
            selection: None,
            within,
            mappings,
            tombstones,
            carries: BTreeMap::new(),
            parent_lists: None,
            confirms: false,
            is_small: true,
            round: 0,
            lookup: None,
            progress,
        }
    }

    /// Whether the read is meant to list every row. A read without a watermark is complete only if its source has said
    /// so.
    pub fn is_full(&self) -> bool {
        self.selection.is_none() && (self.since.is_none() || self.progress.summary.is_resync)
    }

    pub fn is_complete(&self) -> bool {
        self.progress.end == Some(End::Complete)
    }

    pub fn was_repeated(&self) -> bool {
        !self.progress.is_first_pass()
    }

    /// Why rows or deletes may be missing, unless the package asked for no more.
    pub fn doubt(&self) -> Option<String> {
        let progress = &self.progress;
        match (&progress.end, progress.cap) {
            (Some(End::Incomplete(why)), _) => Some(why.clone()),
            (_, Some(cap)) if progress.found.values().any(|found| *found > 0) => {
                Some(format!("the list ends at exactly {cap} rows, and `fetchOne` finds rows that it leaves out"))
            }
            _ => progress
                .unanswered
                .values()
                .next()
                .map(|key| format!("`fetchOne` doesn't say whether row {key} is gone")),
        }
    }

    /// What the user should know about this read.
    pub fn notices(&self, stream: &Stream) -> Vec<String> {
        let (name, progress) = (&self.stream, &self.progress);
        let mut notices: Vec<_> =
            progress.stamp_error.iter().map(|stamp_error| format!("{name}: {stamp_error}")).collect();
        for (mapping, why) in &progress.unread_tombstones {
            notices.push(format!(
                "{name}: a tombstone for `{mapping}` can't be read, so this stream's watermark stays: {why}"
            ));
        }
        notices.extend(progress.notices.iter().map(|notice| format!("{name}: {notice}")));
        for (mapping, found) in progress.found.iter().filter(|(_, found)| **found > 0) {
            let cap = progress.cap.map(|cap| format!(" The list ends at exactly {cap} rows, so new rows may be missing too: narrow it with `window`, or check its `pagination`."));
            notices.push(format!(
                "{name}: `fetchOne` finds {found} of the rows that the list leaves out, so `{mapping}` keeps them.{}",
                cap.unwrap_or_default()
            ));
        }
        for (mapping, key) in &progress.unanswered {
            notices.push(format!(
                "{name}: the list leaves out row {key}, and `fetchOne` gives neither that row nor a 404, so `{mapping}` keeps \
                 such records. Check the action's `path` and `records`, or add an error rule with `then: empty` for its answer."
            ));
        }
        for (mapping, observed) in progress.observed.iter().filter(|_| self.is_full() || stream.is_log()) {
            let paths: Vec<_> = observed.unseen_paths.iter().flatten().map(|path| format!("`{path}`")).collect();
            if !paths.is_empty() {
                notices.push(format!("{mapping}: no row of `{name}` has {}. Check the spelling.", paths.join(", ")));
            }
        }
        if let Some(End::Incomplete(why) | End::Limited(why)) = &progress.end {
            let kind = if matches!(progress.end, Some(End::Limited(_))) { "limited" } else { "incomplete" };
            notices.push(format!("{name}: the read is {kind}, because {why}. Its watermark stays, and nothing is deleted for being absent."));
        }
        let field = stream.incremental.as_ref().and_then(|incremental| incremental.field.as_ref());
        if let Some(field) = field.filter(|_| {
            self.selection.is_none()
                && progress.rows > 0
                && progress.unstamped == progress.rows
                && progress.stamp_error.is_none()
        }) {
            notices.push(format!(
                "{name}: no row has the change stamp `{}`, so the watermark can't move. Check `incremental.field`.",
                field.text()
            ));
        }
        notices
    }
}
