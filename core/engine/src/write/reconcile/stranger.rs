//! Handles a stranger: a linked record that has other match values than its key. That record is never written, whatever
//! is decided.

use inlet_ports::Record;
use inlet_value::{Value, ValueError};

use super::{Destination, Reconciled, Reconciler};
use crate::run::Take;
use crate::storage::ledger::{Counted, LinkState, OpenItem, OpenItemKind};
use crate::write::verify::match_values;
use crate::write::work::RecordWork;

const CAUSE: &str = "the linked record has other match values";
const DETAIL: &str = "They were edited, or the id has passed to another record. Put them back to go on syncing it. Taking the \
                      source leaves it alone and gives the row a new record.";

impl Reconciler<'_> {
    pub(super) fn leave_stranger(
        &self,
        work: &mut RecordWork,
        destination: &Destination<'_>,
        record: &Record,
    ) -> Result<Reconciled, ValueError> {
        let context = self.context;
        let linked = work.link.as_ref().and_then(|link| self.find(&link.entity)).unwrap_or(destination);
        let values = match_values(linked.mapping, &linked.layout.entity, record);
        let open_item = OpenItem {
            detail: DETAIL.to_owned(),
            record: Some((linked.layout.entity.key.as_str().into(), record.id.clone())),
            source: work.key.to_string().as_str().into(),
            local: Value::Object(values.map(|(name, value)| (name, value.clone())).collect()),
            ..context.open_item(OpenItemKind::MatchMismatch, &work.key, CAUSE)
        };
        let waiting = std::mem::take(&mut work.notes.new.open_items);
        let take = if context.restore_deleted { Some(Take::Source) } else { work.notes.raise(context, open_item) };
        if take == Some(Take::Source) {
            if work.mapped().is_some() {
                work.notes.new.open_items = waiting;
                return self.create(work, destination);
            }
            work.link.iter_mut().for_each(|link| link.state = LinkState::Undone);
            work.link_is_dirty = true;
        }
        work.notes.lacks_record = true;
        work.count(if take.is_some() && work.mapped().is_some() { Counted::DeletedHere } else { Counted::Skipped });
        Ok(Reconciled::Nothing)
    }
}
