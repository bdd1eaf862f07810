//! What a run reads, and what the reads showed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{MappingState, Options};
use crate::items::Decision;
use crate::plan::{Mapping, Stream};
use crate::ports::IdSource;
use crate::source::{End, Nesting, Position};
use crate::value::Instant;

/// A stream that held fewer records than this is read in one step with the others.
const SMALL: i64 = 10_000;

/// One stream, read once for all the mappings that it feeds.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadSpec {
    pub stream: String,
    /// `None` for a full read.
    pub since: Option<Instant>,
    /// The stream in whose rows this one's are nested, if they are taken from that one's read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    pub mappings: Vec<String>,
    /// The mappings whose tombstones it lists.
    pub tombstones: Vec<String>,
    /// A row that slipped past would be lost behind the watermark, taken for deleted or left out of a total, so a list
    /// that may have shifted is read a second time.
    pub confirms: bool,
    pub is_small: bool,
    /// As of the end of the fetch stage.
    pub progress: ReadProgress,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadProgress {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    /// In place of a position, for a read within another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nesting: Option<Nesting>,
    pub pass: u8,
    pub may_have_shifted: bool,
    pub end: Option<End>,
    /// Of the first pass.
    pub rows: i64,
    /// Older than `since`, from a source that can't be told so.
    pub filtered: i64,
    /// The newest stamp that isn't past the run's start.
    pub newest: Option<Instant>,
    pub unstamped: i64,
    /// The first trouble with a stamp, which can't be an open item.
    pub complaint: Option<String>,
    /// By mapping, why the first tombstone without a key has none. An open item would hold the deletes by absence.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unread_tombstones: BTreeMap<String, String>,
    /// By mapping, the fields whose property no row has had.
    pub never_sent: BTreeMap<String, BTreeSet<String>>,
}

/// The run-wide view, taken before anything is written.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    /// By mapping, for those whose stream was read.
    pub findings: BTreeMap<String, Findings>,
    /// By entity.
    pub ids: BTreeMap<String, IdSource>,
    /// The entities without a record.
    pub empty: BTreeSet<String>,
    /// By mapping, how the target declares each field that it writes.
    pub columns: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    pub is_full: bool,
    pub is_complete: bool,
    pub rows: i64,
    pub vanished: BTreeSet<String>,
}

impl Survey {
    pub fn ids(&self, entity: &str) -> IdSource {
        self.ids.get(entity).copied().unwrap_or(IdSource::Given)
    }
}

impl Findings {
    pub const NONE: Self = Self { is_full: false, is_complete: false, rows: 0, vanished: BTreeSet::new() };

    /// Whether a row that wasn't read is one that the source doesn't list.
    pub fn lists_everything(&self) -> bool {
        self.is_full && self.is_complete
    }
}

impl ReadSpec {
    pub fn plan(
        mappings: &[(&Mapping, &MappingState)],
        options: &Options,
        decisions: &[Decision],
        now: Instant,
    ) -> Vec<Self> {
        let (mut reads, mut streams): (Vec<Self>, Vec<&Stream>) = Default::default();
        if options.items_only && !decisions.iter().any(|decision| decision.needs_read) {
            return reads;
        }
        for (mapping, state) in mappings {
            let is_asked = decisions.iter().any(|decision| decision.needs_read && decision.mapping == mapping.key);
            let is_full = options.full || options.restore_deleted || is_asked || state.needs_full_read(mapping, now);
            let tombstones = mapping.deletes.tombstone.as_ref().map(|tombstone| (&tombstone.stream, true));
            for (stream, is_tombstones) in [(&mapping.stream, false)].into_iter().chain(tombstones) {
                let watermark = if is_tombstones { state.tombstone_watermark } else { state.watermark };
                let since = stream.since(watermark.filter(|_| !is_full));
                let position = reads.iter().position(|read| read.stream == stream.key).unwrap_or_else(|| {
                    reads.push(Self::new(stream, since));
                    streams.push(stream);
                    reads.len() - 1
                });
                let read = &mut reads[position];
                read.since = read.since.min(since);
                read.confirms |= mapping.group.is_some() && !is_tombstones;
                read.confirms |= stream.incremental.is_some() || mapping.deletes.missing && state.records > 0;
                read.is_small &= since.is_some() || state.fingerprint.is_some() && state.records < SMALL;
                if is_tombstones { &mut read.tombstones } else { &mut read.mappings }.push(mapping.key.clone());
            }
        }
        Self::nest(&mut reads, &streams);
        reads
    }

    /// Has nested lists taken from the read of their parents, where that lists all the parents that they need.
    fn nest(reads: &mut [Self], streams: &[&Stream]) {
        let nested = streams.iter().enumerate().filter_map(|(inner, stream)| {
            let parents = &stream.plain_unnest()?.parents;
            Some((inner, streams.iter().position(|stream| stream.key == parents.key)?))
        });
        let nested: Vec<_> = nested.collect();
        let following = nested.iter().filter(|(inner, _)| streams[*inner].follows_parents());
        while let Some(&(inner, outer)) = following.clone().find(|(a, b)| reads[*a].since != reads[*b].since) {
            let oldest = reads[inner].since.min(reads[outer].since);
            (reads[inner].since, reads[outer].since) = (oldest, oldest);
        }
        for (inner, outer) in nested {
            if streams[inner].follows_parents() || reads[outer].since.is_none() {
                reads[inner].within = Some(streams[outer].key.clone());
            }
        }
    }

    pub fn new(stream: &Stream, since: Option<Instant>) -> Self {
        let (within, mappings, tombstones, progress) = Default::default();
        Self {
            stream: stream.key.clone(),
            since,
            within,
            mappings,
            tombstones,
            confirms: false,
            is_small: true,
            progress,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.progress.end == Some(End::Complete)
    }

    pub fn findings(&self, mapping: &str) -> Findings {
        Findings {
            is_full: self.since.is_none(),
            is_complete: self.is_complete(),
            rows: self.progress.rows,
            vanished: self.progress.never_sent.get(mapping).cloned().unwrap_or_default(),
        }
    }

    /// What the user should know about this read.
    pub fn notices(&self, stream: &Stream) -> Vec<String> {
        let (name, progress) = (&self.stream, &self.progress);
        let mut notices: Vec<_> = progress.complaint.iter().map(|complaint| format!("{name}: {complaint}")).collect();
        for (mapping, why) in &progress.unread_tombstones {
            notices.push(format!(
                "{name}: a tombstone for `{mapping}` can't be read, so this stream's watermark stays: {why}"
            ));
        }
        if let Some(End::Incomplete(why) | End::Limited(why)) = &progress.end {
            notices.push(format!("{name}: the read is incomplete, because {why}. Its watermark stays, and nothing is deleted for being absent."));
        }
        let field = stream.incremental.as_ref().and_then(|incremental| incremental.field.as_ref());
        if let Some(field) =
            field.filter(|_| progress.rows > 0 && progress.unstamped == progress.rows && progress.complaint.is_none())
        {
            notices.push(format!(
                "{name}: no row has the change stamp `{}`, so the watermark can't move. Check `incremental.field`.",
                field.text()
            ));
        }
        notices
    }
}
