//! Records that exist: adopting one, and deciding each of its fields.

use inlet_plan::Policy;
use inlet_ports::{Record, Write};
use inlet_value::{Digest, Value, ValueError};

use super::delete::revival;
use super::{Destination, Reconciled, Reconciler, changes, check_required, relink};
use crate::run::Take;
use crate::storage::ledger::{Counted, Link, LinkState, OpenItem, OpenItemKind};
use crate::write::JobContext;
use crate::write::layout::EntityLayout;
use crate::write::ownership::{self, Baseline, FieldState, FieldVerdict};
use crate::write::work::RecordWork;

impl Reconciler<'_> {
    pub(super) fn update(
        &self,
        work: &mut RecordWork,
        destination: &Destination<'_>,
        record: Record,
        is_new: bool,
    ) -> Result<Reconciled, ValueError> {
        let (context, layout) = (self.context, &destination.layout);
        let mut link = match work.link.as_ref().filter(|_| !is_new) {
            Some(link) => link.clone(),
            None => self.adopt(work, layout, &record),
        };
        self.note_row(work, &mut link);
        let mut set = revival(layout, &link, &record);
        let counted = if set.is_empty() { Counted::Updated } else { Counted::Created };
        // The new `linked_by` tells the mapping that soft-deleted the record that it has been revived.
        let has_marked = |other: &Link| other.id == record.id && matches!(other.state, LinkState::SoftDeleted(_));
        if !set.is_empty() && work.neighbours.iter().any(has_marked) {
            (link.linked_by, link.created_by_inlet) = (context.run.clone(), false);
        }
        link.state = LinkState::Linked;
        set.iter().for_each(|(field, value)| link.set_unmapped(layout.tags[*field], value.digest()));

        let (mut passive, mut has_news_already) = (Vec::new(), is_new);
        let wants = destination.wants(&work.task, &work.resolved.values, &work.parts, &link);
        for want in wants.filter(|want| !destination.ignores(want)).collect::<Vec<_>>() {
            let (tag, local, name) =
                (layout.tags[want.field], &record.values[want.field], &layout.entity.fields[want.field].name);
            let value = want.to_value();
            let source = FieldState::from(&value);
            let agreed = Baseline::new(source.digest, source.digest);
            // Replacing a stand-in with the real reference completes a write that the field's policy has already
            // allowed.
            let is_own_stand_in = work.notes.stand_in(name) == Some(local)
                && (link.writer(tag).is_some() || link.created_by_inlet && link.baseline(tag).is_none());
            let is_released =
                context.release.as_ref().is_some_and(|it| it.covers(&layout.entity.key, &record.id, name));
            let policy = match want.policy {
                _ if is_own_stand_in || is_released => Policy::Source,
                // A record that has passed to a new key has to get that key, whatever the policy.
                Policy::Create | Policy::Empty
                    if destination.match_fields.contains(&want.field) && link.baseline(tag).is_some() =>
                {
                    Policy::Protected
                }
                policy => policy,
            };
            // A link is verified by the baselines of its match fields, so those are never put in doubt.
            if let Some(baseline) = self.doubted_baseline(work, (&link, is_new), (&want, tag), local)
                && !destination.match_fields.contains(&want.field)
            {
                link.set(tag, baseline, None);
            }
            let last = link.baseline(tag);
            let about = |open_item| OpenItem { record: Some((link.entity.clone(), record.id.clone())), ..open_item };
            let writes = match ownership::decide(policy, last, source, local.into()) {
                FieldVerdict::Agree => {
                    has_news_already |=
                        last.is_some_and(|last| last.source != source.digest && last.stored() != source.digest);
                    link.set(tag, agreed, None);
                    false
                }
                FieldVerdict::Keep => false,
                FieldVerdict::Conflict if want.is_passive => false,
                FieldVerdict::Conflict => {
                    let open_item = about(conflict(context, work, name, last, &value, local));
                    let take = context.take_at_once().or_else(|| work.notes.raise(context, open_item));
                    if take == Some(Take::Local) {
                        link.set(tag, agreed, None);
                    }
                    take == Some(Take::Source)
                }
                FieldVerdict::Write if (want.is_absent || source.is_empty) && !local.is_empty() && !is_released => {
                    work.notes.clearing(
                        context,
                        about(context.held_clear(&work.key, name, local.clone(), want.is_absent)),
                        work.read > 0,
                        work.is_confirmed,
                    )
                }
                FieldVerdict::Write => true,
            };
            if writes {
                check_required(layout, want.field, &value)?;
                if want.is_passive { &mut passive } else { &mut set }.push((want.field, value));
            }
        }
        // A record counts as ahead of its row only if no other mapping and no earlier conflict explains its values.
        let is_sole =
            || layout.writers.iter().all(|writers| writers.len() <= 1) && work.notes.old.open_items.is_empty();
        if has_news_already && is_sole() {
            work.is_ahead = set.is_empty() && work.notes.new.open_items.is_empty();
            work.is_forgotten = work.link.is_none() && record.id.derived_from() == Some(work.notes.hash);
        }
        if set.is_empty() {
            work.link_is_dirty |= work.link.as_ref() != Some(&link);
            work.link = Some(link);
            work.count(Counted::Unchanged);
            return Ok(Reconciled::Nothing);
        }
        set.append(&mut passive);
        for (field, value) in set.iter_mut().filter(|(field, _)| !layout.entity.is_delete_mark(*field)) {
            let source = value.digest();
            if value.is_null() && destination.takes_empty_text(*field) {
                *value = "".into();
            }
            link.set(layout.tags[*field], Baseline::new(source, value.digest()), Some(&context.run));
        }
        Ok(Reconciled::Write(
            self.intent(work, changes(layout, &record, &set), counted, link),
            Write::Update { seen: record, set },
        ))
    }

    fn adopt(&self, work: &RecordWork, layout: &EntityLayout, record: &Record) -> Link {
        let mut link = Link::new(work.key.clone(), &layout.entity.key, record.id.clone(), self.context.run.clone());
        for (field, value) in
            record.values.iter().enumerate().filter(|(field, _)| !layout.entity.is_bookkeeping(*field))
        {
            link.set_unmapped(layout.tags[field], value.digest());
        }
        record.unlisted.iter().for_each(|column| link.note_unlisted(column));
        // The row comes back from another entity. When it left, this record had no edits, or they were given up.
        if work.link.as_ref().is_some_and(|link| link.entity != layout.entity.key) && layout.is_marked_deleted(record) {
            for (field, writers) in layout.writers.iter().enumerate() {
                if writers.iter().any(|(writer, _)| self.is_own(writer)) {
                    let stored = record.values[field].digest();
                    link.set(layout.tags[field], Baseline::new(stored, stored), None);
                }
            }
        }
        // What the application wrote before this mapping linked the record is a local edit for this mapping too.
        if let Some(neighbour) = work.neighbours.iter().find(|neighbour| neighbour.id == record.id) {
            layout
                .unmapped()
                .for_each(|field| link.set_unmapped(layout.tags[field], neighbour.last_known(layout.tags[field])));
            for tag in record.unlisted.iter().map(|column| Digest::tag(&column.name)) {
                link.set_unmapped(tag, neighbour.last_known(tag));
            }
            // A patch takes over the baselines of what the parent's own write has put into the patch's fields.
            let fields = work.parts.iter().filter(|_| self.context.mapping().composite.is_some());
            for tag in fields.filter_map(|part| Some(layout.tags[layout.entity.position(&part.field)?])) {
                if let Some(baseline) = neighbour.baseline(tag) {
                    link.set(tag, baseline, neighbour.writer(tag));
                }
            }
        }
        link
    }

    /// Whether this job writes the fields of the mapping with that key.
    pub(super) fn is_own(&self, writer: &str) -> bool {
        self.context.plan.mapping(writer).is_some_and(|writer| match &writer.composite {
            Some(composite) => composite.embedded && composite.parent == self.context.mapping().key,
            None => writer.key == self.context.mapping().key,
        })
    }
}

fn conflict(
    context: &JobContext,
    work: &RecordWork,
    field: &str,
    last: Option<Baseline>,
    source: &Value,
    local: &Value,
) -> OpenItem {
    let cause = match last {
        Some(last) if last.source == relink::unknown() => "the relink has found another value than the source's",
        Some(_) => "changed here and at the source",
        None => "the record had another value before the import",
    };
    OpenItem {
        field: Some(field.into()),
        source: source.clone(),
        local: local.clone(),
        ..context.open_item(OpenItemKind::Conflict, &work.key, format!("{field}: {cause}"))
    }
}
