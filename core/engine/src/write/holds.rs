//! Holds a key's delete, or the clearing of one of its fields, until the guard or a person lets it through.

use inlet_value::{RowKey, Value};

use super::JobContext;
use super::issue_tracker::IssueTracker;
use crate::run::{Confirmation, Round, Take};
use crate::storage::ledger::{OpenItem, OpenItemKind};

/// What the run itself knows of a row that is missing.
#[derive(Debug, Clone, Copy)]
pub struct Absence {
    /// The read that this job processes lacks the row.
    pub is_seen: bool,
    pub is_confirmed: bool,
}

impl JobContext {
    /// `is_fetched` says that the key has an [`crate::storage::staging::OpKind::Confirmed`]. `is_repeated` says that
    /// each of the run's reads would have listed the row.
    pub(super) fn absence(&self, is_seen: bool, is_fetched: bool, is_repeated: bool) -> Absence {
        let is_read_twice = matches!(self.findings().confirmation, Some(Confirmation::Read { .. }));
        Absence { is_seen, is_confirmed: is_fetched || is_seen && is_read_twice && is_repeated }
    }

    pub(super) fn held_delete(&self, key: &RowKey) -> OpenItem {
        self.open_item(OpenItemKind::HeldDelete, key, "the source no longer lists the row")
    }

    pub(super) fn held_marker(&self, key: &RowKey) -> OpenItem {
        self.open_item(OpenItemKind::HeldDelete, key, OpenItem::MARKED)
    }

    pub(super) fn held_clear(&self, key: &RowKey, field: &str, local: Value, is_absent: bool) -> OpenItem {
        let what = if is_absent { "stopped sending it" } else { "emptied it" };
        let cause = format!("{field}: the source has {what}, in every row");
        OpenItem { field: Some(field.into()), local, ..self.open_item(OpenItemKind::HeldClear, key, cause) }
    }
}

impl IssueTracker {
    /// Whether someone has decided about the key's held delete.
    pub fn is_delete_decided(&self, context: &JobContext, key: &RowKey) -> bool {
        let held = self.old.open_item(key, OpenItemKind::HeldDelete);
        held.is_some_and(|held| held.dismissed || self.decision(context, held).is_some())
    }

    pub fn is_delete_approved(&self, context: &JobContext, key: &RowKey) -> bool {
        let held = self.old.open_item(key, OpenItemKind::HeldDelete).filter(|held| !held.dismissed);
        held.is_some_and(|held| self.decision(context, held) == Some(Take::Source))
    }

    /// Whether the guard rules on this delete by marker or tombstone. A delete that has passed the guard before is
    /// exempt.
    pub fn is_marker_guarded(&self, key: &RowKey, is_fresh: bool) -> bool {
        is_fresh && self.old.open_item(key, OpenItemKind::DeleteConflict).is_none()
            || self.old.open_items.iter().any(|old| old.key == *key && old.is_held_marker())
    }

    /// Handles a row that the source no longer lists. Returns whether it may be deleted now.
    pub fn missing(&mut self, context: &JobContext, open_item: OpenItem, absence: Absence) -> bool {
        let old = self.old.open_item(&open_item.key, OpenItemKind::HeldDelete).cloned();
        match self.raise(context, open_item) {
            Some(Take::Source) if absence.is_seen => return true,
            // An approval counts only together with a read that still lacks the row.
            Some(Take::Source) => self.new.open_items.extend(old),
            Some(Take::Local) => {}
            None if absence.is_confirmed && context.job.round() == (Round::Release { deletes: true }) => {
                self.new.open_items.pop();
                return true;
            }
            None => (self.is_missing, self.is_confirmed) = (absence.is_seen, absence.is_seen && absence.is_confirmed),
        }
        false
    }

    /// Handles a row that a marker or tombstone deletes. Returns whether it may be deleted now.
    pub fn marked(&mut self, context: &JobContext, open_item: OpenItem, is_fresh: bool) -> bool {
        let old = self.old.open_items.iter().find(|old| old.key == open_item.key && old.is_held_marker()).cloned();
        let is_decided = old.is_some() && self.is_delete_decided(context, &open_item.key);
        if !self.is_marker_guarded(&open_item.key, is_fresh) || is_fresh && !context.job.holds_marked() && !is_decided {
            return true;
        }
        match self.raise(context, open_item) {
            // Had the read listed the row without its marker, this function wouldn't have been called.
            Some(Take::Source) if is_fresh || context.findings().lists_everything() => return true,
            Some(Take::Source) => self.new.open_items.extend(old),
            Some(Take::Local) | None => {}
        }
        false
    }

    /// Handles a value that the source has emptied or stopped sending. Returns whether it may be cleared. `is_fresh`
    /// says that this job has the row from the run's read, and `is_confirmed` that an earlier job of the run had it.
    pub fn clearing(&mut self, context: &JobContext, open_item: OpenItem, is_fresh: bool, is_confirmed: bool) -> bool {
        let is_this = |old: &&OpenItem| {
            (old.kind, &old.key, &old.field) == (OpenItemKind::HeldClear, &open_item.key, &open_item.field)
        };
        let (field, findings) = (open_item.field.as_deref().unwrap_or_default(), context.findings());
        let is_held = match self.old.open_items.iter().find(is_this) {
            Some(old) if old.dismissed => true,
            _ if is_fresh => findings.vanished.contains(field) || findings.emptied.contains(field),
            old => old.is_some() && !(is_confirmed && context.job.releases(field)),
        };
        self.is_confirmed |= is_held && is_fresh;
        !is_held || self.raise(context, open_item) == Some(Take::Source)
    }
}
