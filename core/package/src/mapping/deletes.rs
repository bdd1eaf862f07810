//! How a mapping learns that a row is gone.

use chrono::TimeDelta;
use inlet_expr::Expr;
use inlet_plan::{DeleteGuard, Deletes, Stream, Tombstone};

use super::WrittenMapping;
use super::composite::CompositeType;
use super::outline::MappingOutline;
use super::parts::{KeyParts, KeyShape};
use crate::defaults;
use crate::grammar::{Choice, keys};
use crate::names::PackageKey;
use crate::report::Report;
use crate::scalars::{Minutes, Percent, Whole};

/// The default interval of full reads, since only a full read shows which rows are missing.
const FULL_EVERY: TimeDelta = TimeDelta::days(1);

keys! {
    pub struct WrittenDeletes is "`deletes`" {
        /// An expression that holds for the rows that the source has deleted.
        Optional "marker" => marker: Expr,
        /// A stream that lists the keys of deleted rows.
        Optional "tombstone" => tombstone: WrittenTombstone,
    }
}

keys! {
    pub struct WrittenTombstone is "`tombstone`" {
        /// The stream or action that lists the deletes.
        Required "stream" => stream: PackageKey,
        /// The deleted row's key, as an expression over the tombstone; a list for several parts.
        Required "key" => key: KeyParts<Expr>,
    }
}

keys! {
    pub struct WrittenGuard is "`deleteGuard`" {
        /// Deletes are held if they take more than this share of the records, and more than `records`. Default: 10.
        Optional "percent" => percent: Percent,
        /// This many deletes pass whatever `percent` says, unless they are more than half. Default: 10.
        Optional "records" => records: Whole<0>,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    Keep,
    Delete,
}

impl Choice for Missing {
    const WHAT: &str = "`missing` setting";
    const WORDS: &[(&str, Self)] = &[("keep", Self::Keep), ("delete", Self::Delete)];
}

impl WrittenMapping {
    pub(super) fn tombstone(&self) -> Option<&WrittenTombstone> {
        self.deletes.get()?.tombstone.get()
    }
}

impl MappingOutline<'_> {
    pub(super) fn plan_deletes(&self, link: Option<&[Expr]>, report: &mut Report) -> Deletes {
        let written = self.written;
        let is_empty =
            |it: &&WrittenDeletes| !(it.marker.is_given() || it.tombstone.is_given() || it.origin.is_doubtful);
        if let Some(deletes) = written.deletes.get().filter(is_empty) {
            let help = "Add one of them, as in `marker: isDeleted`. For rows that just vanish, use `missing: delete`.";
            report.add(deletes.origin.at, "`deletes` needs `marker` or `tombstone`", help);
        }
        let tombstone = written.tombstone().and_then(|tombstone| {
            let key = match written.composite.get().filter(|_| self.is(CompositeType::Merge)) {
                Some(_) => tombstone.key.counted(link.map(KeyShape::of), "`link`", report),
                None => tombstone.key.counted(written.key_shape(), "`match`", report),
            };
            Some(Tombstone { stream: self.tombstones.as_ref()?.stream.clone(), key: key? })
        });
        let (guard, default) = (written.delete_guard.get(), DeleteGuard::default());
        Deletes {
            marker: written.deletes.get().and_then(|deletes| deletes.marker.cloned()),
            tombstone,
            missing: self.deletes_missing(),
            guard: DeleteGuard {
                percent: guard.and_then(|guard| guard.percent.get()).map_or(default.percent, |percent| percent.0),
                records: guard.and_then(|guard| guard.records.get()).map_or(default.records, |records| records.0),
            },
        }
    }

    /// The interval of full reads. Incremental child streams need them too, since a row that moves to another parent
    /// may keep its old stamp.
    pub(super) fn full_every(&self, stream: &Stream) -> Option<TimeDelta> {
        let needs_full_reads = self.deletes_missing()
            || stream.own_incremental().is_some() && stream.parents().is_some()
            || stream.is_bounded_per_parent();
        self.written
            .full_every
            .get()
            .map(Minutes::duration)
            .or((needs_full_reads && !stream.is_log()).then_some(FULL_EVERY))
    }

    fn deletes_missing(&self) -> bool {
        let default = if self.is(CompositeType::Child) { defaults::MISSING_FOR_CHILD } else { defaults::MISSING };
        self.written.missing.cloned().unwrap_or(default) == Missing::Delete
    }
}
