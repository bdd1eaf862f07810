//! Turns the pages of one read into chunks.

use std::collections::HashSet;
use std::sync::Arc;

use inlet_expr::{Expr, Scope};
use inlet_plan::{Plan, RowOrigin, Stream, WatermarkKind};
use inlet_ports::{Ledger, Sources};
use inlet_value::time::ParsedTime;
use inlet_value::{Fault, Instant, KeyHash, KeyRange, Redactor, Result, Row, Stamp, Value, path};

use super::DeltaFilter;
use super::delta_filter::change_stamp;
use super::observer::Observer;
use crate::read::mapping::{InputRow, LineStager, Mapper, checked_paths};
use crate::read::stream::StreamPage;
use crate::run::{ReadProgress, ReadSpec};
use crate::storage::ledger::{self, KeyIssues, Keyspaces};
use crate::storage::staging::{Channel, Chunks, Op, OpKind, Staged};

/// How many of a mapping's items a delta read searches for rows without a key. Any others are closed by a full read.
const KEYLESS_ITEMS: usize = 10_000;

pub struct Stager {
    pub stream: Arc<Stream>,
    pub chunks: Chunks,
    feeds: Vec<Feed>,
    tombstones: Vec<(Mapper, Observer)>,
    filter: Option<DeltaFilter>,
    /// The read has all the rows of each parent that it finishes.
    lists_lines: bool,
    is_sequence: bool,
    /// The rows, or their parents, may have only the properties that have changed.
    is_partial: bool,
    /// The rows come from `fetchOne`.
    is_fetched_alone: bool,
    /// See [`crate::run::Selection::hashes`].
    selected: Option<HashSet<KeyHash>>,
    now: Instant,
    staged: Vec<Staged>,
}

struct Feed {
    mapper: Mapper,
    observer: Observer,
    /// The hashes of the open items that hold rows without a key.
    keyless: HashSet<KeyHash>,
    /// For a composite whose stream is read parent by parent, the mapper of those parents.
    parent: Option<Mapper>,
    lines: Option<LineStager>,
    /// See [`ReadSpec::carries`].
    carries: Option<u32>,
}

impl Stager {
    pub fn new(sources: &dyn Sources, plan: &Plan, read: &ReadSpec, now: Instant) -> Result<Self> {
        let mappers = |keys: &[String]| {
            keys.iter().map(|key| Mapper::new(plan, plan.mapping_named(key)?, now)).collect::<Result<Vec<_>>>()
        };
        let (mappers, tombstones) = (mappers(&read.mappings)?, mappers(&read.tombstones)?);
        let own = mappers.first().map(|mapper| &mapper.mapping.stream);
        let stream = own.or_else(|| Some(&tombstones.first()?.mapping.deletes.tombstone.as_ref()?.stream)).cloned();
        let stream = stream.ok_or_else(|| Fault::permanent(format!("no mapping reads stream `{}`", read.stream)))?;
        let lists_in_full = read.since.is_none() || stream.lists_children_in_full();
        let feed = |mapper: Mapper| {
            let parent = mapper.parent().filter(|_| lists_in_full && mapper.is_read_per_parent());
            let parent = parent.map(|parent| Mapper::new(plan, parent, now)).transpose()?;
            let carries = read.carries.get(&mapper.mapping.key).copied();
            let lines = LineStager::new(plan, &mapper.mapping, now)?;
            let observer = Observer::new(&checked_paths(plan, &mapper.mapping));
            Ok(Feed { observer, mapper, keyless: HashSet::new(), parent, lines, carries })
        };
        let feeds = mappers.into_iter().map(feed).collect::<Result<_>>()?;
        let observed = |mapper: Mapper| {
            let keys = mapper.mapping.deletes.tombstone.iter().flat_map(|tombstone| &tombstone.key);
            let observer = Observer::new(&keys.flat_map(Expr::checked_paths).collect::<Vec<_>>());
            (mapper, observer)
        };
        let tombstones = tombstones.into_iter().map(observed).collect();
        let filter = DeltaFilter::of(sources, &stream, read.since.as_ref(), now);
        let selection = read.selection.as_ref();
        Ok(Self {
            is_fetched_alone: selection
                .is_some_and(|selection| !selection.keys.is_empty() && stream.parents().is_none()),
            selected: selection.filter(|it| !it.hashes.is_empty()).map(|it| it.hashes.iter().copied().collect()),
            is_sequence: stream.has_watermark_of(&WatermarkKind::Number),
            is_partial: read.since.is_some() && stream.has_watermark_of(&WatermarkKind::DeltaLink),
            lists_lines: lists_in_full,
            stream,
            feeds,
            tombstones,
            filter,
            now,
            chunks: Chunks::default(),
            staged: Vec::new(),
        })
    }

    #[must_use]
    pub fn fetching_alone(self) -> Self {
        Self { is_fetched_alone: true, ..self }
    }

    /// Loads the open items of rows without a key. A row that has gained its key is staged under another hash than its
    /// item, so the item has to be closed separately.
    pub async fn watch_keyless_items(&mut self, plan: &Plan, ledger: &dyn Ledger, mapping: &str) -> Result<()> {
        for Feed { mapper, keyless, .. } in self.feeds.iter_mut().filter(|feed| feed.mapper.mapping.key == mapping) {
            let keyspaces = Keyspaces::of(plan, &mapper.mapping);
            let all_issues =
                ledger::scan::<KeyIssues>(ledger, keyspaces.items(&mapper.mapping)[0], KeyRange::ALL, KEYLESS_ITEMS)
                    .await?;
            let is_keyless = |issues: &KeyIssues| issues.open_items.iter().any(|open_item| open_item.key.is_empty());
            keyless.extend(all_issues.iter().filter(|(_, issues)| is_keyless(issues)).map(|(hash, _)| *hash));
        }
        Ok(())
    }

    pub fn add_page(&mut self, page: &StreamPage, redactor: &Redactor, progress: &mut ReadProgress) {
        for (position, row) in page.rows.iter().enumerate() {
            self.add_row(row, page.parent_of(position), redactor, progress);
        }
        // A row of an earlier page may have changed before a row of this one did.
        progress.may_have_shifted |= self.is_sequence && page.end.is_none();
        page.finished_parents.iter().for_each(|parent| self.add_finished_parent(parent, progress.pass));
    }

    pub fn add_finished_parent(&mut self, row: &Value, pass: u8) {
        if self.is_partial && !self.shows_children(row) {
            return;
        }
        for Feed { mapper, parent, lines, .. } in self.feeds.iter().filter(|_| self.selected.is_none()) {
            let of_children = parent.as_ref().and_then(|parent| mapper.stage_listed(row, parent, pass));
            let of_lines =
                lines.as_ref().filter(|_| self.lists_lines).and_then(|lines| lines.stage_listed(mapper, row, pass));
            of_children.iter().chain(&of_lines).for_each(|staged| self.chunks.push(staged));
        }
    }

    /// Whether a parent has the properties from which its children are read.
    fn shows_children(&self, parent: &Value) -> bool {
        match &self.stream.origin {
            RowOrigin::Unnest(unnest) => path::find(parent, &unnest.path).is_some(),
            RowOrigin::Each(each, _) => {
                let mut paths = each.args.iter().map(|(_, expr)| expr).chain(&each.filter).flat_map(Expr::row_paths);
                paths.all(|path| path.is_in(Scope::new(parent, self.now)))
            }
            RowOrigin::Query(_) => true,
        }
    }

    /// Stages a row, and returns its operations for a preview. `parent` is the row in whose list it was read.
    pub fn add_row(
        &mut self,
        row: &Row,
        parent: Option<&Value>,
        redactor: &Redactor,
        progress: &mut ReadProgress,
    ) -> &[Staged] {
        self.map_row(row, parent, redactor, progress);
        self.staged.iter().for_each(|staged| self.chunks.push(staged));
        &self.staged
    }

    /// Returns the row's operations without staging them.
    pub fn map_row(
        &mut self,
        row: &Row,
        parent: Option<&Value>,
        redactor: &Redactor,
        progress: &mut ReadProgress,
    ) -> &[Staged] {
        self.staged.clear();
        let is_first_pass = i64::from(progress.is_first_pass());
        let (stamp, as_spelled) = self.stamp(row, redactor, progress).unzip();
        progress.rows += is_first_pass;
        progress.rows_again += 1 - is_first_pass;
        progress.unstamped += if stamp.is_none() { is_first_pass } else { 0 };
        // A sequence has no clock to compare with. But every row that has one of the first pass's numbers is there when
        // the second begins, so that pass has seen it unless it has got a higher one since.
        let is_safe = |stamp: &Instant| if self.is_sequence { progress.is_first_pass() } else { *stamp <= self.now };
        progress.newest = progress.newest.max(stamp.filter(is_safe));
        if as_spelled.zip(self.filter.as_ref()).is_some_and(|(stamp, filter)| !filter.takes_stamp(stamp)) {
            progress.filtered += is_first_pass;
            return &[];
        }
        let redacted = redactor.redact_bytes(&row.json);
        let raw = redacted.as_ref().unwrap_or(&row.json);
        let input = InputRow { value: &row.value, raw, stamp: stamp.map(Stamp), pass: progress.pass };
        let is_echo = redacted.is_some() && redactor.unmistakable_in(&row.json).is_some();
        let scope = Scope::new(&row.value, self.now);
        let parent = parent.or_else(|| row.value.get(self.stream.carries_parent_as()?));
        for feed in &self.feeds {
            if feed.lines.as_ref().zip(parent).is_some_and(|(lines, parent)| lines.is_deleted(parent)) {
                continue;
            }
            let first = self.staged.len();
            match is_echo {
                true => feed.mapper.stage_echo(input, redactor, &mut self.staged),
                false => feed.mapper.stage(input, &mut self.staged),
            }
            if self.is_fetched_alone {
                feed.mapper.discount_absent(&row.value, &mut self.staged, first);
                if self.staged.len() == first {
                    continue;
                }
            }
            if self.is_partial {
                progress.has_rejected |=
                    self.staged[first..].iter().any(|it| matches!(it.op.kind, OpKind::Rejected(_)));
                progress.needs_whole_rows |= feed.mapper.needs_whole_row(&row.value, progress.has_rejected);
            }
            feed.observer.observe(&feed.mapper, scope, &self.staged[first..], progress);
            let claims =
                feed.carries.zip(self.staged.last()).map(|(from, own)| feed.mapper.stage_link_claims(from, input, own));
            let own = self.staged.last().filter(|own| !own.op.key.is_empty() && own.op.kind != OpKind::Marked);
            let line = feed
                .lines
                .as_ref()
                .zip(parent)
                .zip(own)
                .map(|((lines, parent), own)| lines.stage_line(&feed.mapper, parent, own));
            feed.close_keyless_item(input, &mut self.staged);
            self.staged.extend(claims.into_iter().flatten().chain(line.into_iter().flatten()));
        }
        for (mapper, observer) in &self.tombstones {
            match mapper.stage_tombstone(input, &mut self.staged) {
                Ok(()) => observer.observe(mapper, scope, &self.staged, progress),
                Err(value_error) => {
                    let why =
                        || redactor.redact(&format!("{}. {}", value_error.cause, value_error.detail)).into_owned();
                    progress.unread_tombstones.entry(mapper.mapping.key.clone()).or_insert_with(why);
                }
            }
        }
        if let Some(selected) = &self.selected {
            self.staged.retain(|staged| {
                staged.op.is_row() && staged.section.channel == Channel::Rows && selected.contains(&staged.hash)
            });
        }
        for staged in &mut self.staged {
            if let OpKind::Rejected(value_error) = &mut staged.op.kind {
                value_error.detail = redactor.redact(&value_error.detail).into_owned();
            }
        }
        &self.staged
    }

    /// A row whose stamp can't be read is imported like one that has none.
    fn stamp(&self, row: &Row, redactor: &Redactor, progress: &mut ReadProgress) -> Option<(Instant, ParsedTime)> {
        let incremental = self.stream.incremental.as_ref()?;
        let stamp = change_stamp(incremental, &row.value, self.now)
            .and_then(|stamp| stamp.map(|stamp| Ok((stamp.instant(incremental.timezone)?, stamp))).transpose());
        stamp.unwrap_or_else(|value_error| {
            note_stamp_error(progress, redactor, || {
                format!(
                    "a change stamp can't be read, so it doesn't move the watermark. {} Check `incremental.format`.",
                    value_error.detail
                )
            });
            None
        })
    }
}

impl Feed {
    /// Closes the item that the row had while it lacked a key. The mapper must have just staged the row's operation.
    fn close_keyless_item(&self, input: InputRow<'_>, staged: &mut Vec<Staged>) {
        let Some(Staged { hash, .. }) = staged.last() else { return };
        if !self.keyless.is_empty() {
            let keyless = self.mapper.keyless_hash(input);
            if keyless != *hash && self.keyless.contains(&keyless) {
                staged.push(self.mapper.place(Channel::Rows, keyless, Op::bare(OpKind::Tombstone)));
            }
        }
    }
}

fn note_stamp_error(progress: &mut ReadProgress, redactor: &Redactor, stamp_error: impl FnOnce() -> String) {
    progress.stamp_error.get_or_insert_with(|| redactor.redact(&stamp_error()).into_owned());
}
