//! Decides what to do with one key, given its row, its link and its record. Nothing here does I/O.

use super::Context;
use super::layout::{Layout, passive_rules};
use super::locate::Location;
use super::work::{Task, Work};
use crate::fault::Result;
use crate::fit::Misfit;
use crate::items::Take;
use crate::journal::{Action, FieldChange, Intent};
use crate::key::{KeyHash, RecordId};
use crate::ledger::{Counted, Link, Problem, ProblemKind, Standing};
use crate::ownership::{self, Baseline, Seen, Verdict};
use crate::plan::{AbsentField, Mapping, Policy, WriteMode};
use crate::ports::{IdSource, Record, Write};
use crate::staging::{Op, OpKind};
use crate::value::{Lent, Object, Stamp, Text, Value};

#[expect(clippy::large_enum_variant, reason = "a step is taken apart at once, and most are writes when speed counts")]
pub enum Step {
    Write(Intent, Write),
    Nothing,
}

pub struct Reconciler<'a> {
    context: &'a Context,
    /// The mapping that has the records, once per entity.
    destinations: Vec<Destination<'a>>,
}

struct Destination<'a> {
    mapping: &'a Mapping,
    layout: Layout,
    passive: Vec<bool>,
}

/// What the source says about one field.
struct Want<'a> {
    field: usize,
    value: Lent<'a>,
    policy: Policy,
    is_absent: bool,
    is_unknown: bool,
    is_passive: bool,
}

/// What a link keeps of its row, apart from the fields.
#[derive(PartialEq)]
struct RowNews<'a> {
    seeded: bool,
    aliases: &'a [(Text, KeyHash)],
    stamp: Option<Stamp>,
    outlived_tombstone: bool,
}

impl Destination<'_> {
    fn ignores(&self, want: &Want<'_>) -> bool {
        want.is_unknown || want.is_absent && self.mapping.absent_field == AbsentField::Keep
    }
}

/// The value of a row's rule, with its reference resolved. `None` while that is put off.
pub fn value_of(work: &Work, rule: usize) -> Option<Value> {
    rule_value(work.mapped()?.values.iter().nth(rule)?, &work.resolved.values, rule).map(Lent::to_value)
}

fn rule_value<'a>(staged: Lent<'a>, resolved: &'a [(usize, Option<Value>)], rule: usize) -> Option<Lent<'a>> {
    let resolved = resolved.iter().find(|(other, _)| *other == rule);
    resolved.map_or(Some(staged), |(_, value)| value.as_ref().map(Lent::Plain))
}

impl<'a> Reconciler<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        let owner = context.mapper.parent().map_or(context.mapping(), |parent| &**parent);
        let destination = |mapping: &'a Mapping| {
            Ok(Destination {
                mapping,
                layout: Layout::new(&context.plan, &mapping.entity, context.now)?,
                passive: passive_rules(mapping),
            })
        };
        Ok(Self { context, destinations: owner.destinations().map(destination).collect::<Result<_>>()? })
    }

    /// Where the key's row goes, if it has one.
    pub fn destination(&self, work: &Work) -> Option<&'a Mapping> {
        Some(self.destinations.get(usize::from(work.mapped()?.destination))?.mapping)
    }

    pub fn layout(&self, entity: &str) -> Option<&Layout> {
        self.find(entity).map(|destination| &destination.layout)
    }

    pub fn owner_for(&self, entity: &str) -> Option<&'a Mapping> {
        self.find(entity).map(|destination| destination.mapping)
    }

    fn find(&self, entity: &str) -> Option<&Destination<'a>> {
        self.destinations.iter().find(|destination| destination.layout.entity.key == entity)
    }

    /// The link of a row that says just what it said last time, under policies by which the source then writes nothing,
    /// whatever the record holds. All that is left to ask about such a row is whether its record is still there.
    pub fn settled<'w>(&self, work: &'w Work) -> Option<&'w Link> {
        let destination = self.destinations.get(usize::from(work.mapped()?.destination))?;
        let (layout, link) = (&destination.layout, work.link.as_ref().filter(|link| link.is_linked())?);
        let needs_record = !layout.delete_marks.is_empty()
            || self.context.survey.ids(&layout.entity.key) == IdSource::Recycled
            || link.entity != layout.entity.key
            || !work.notes.old.problems.is_empty();
        let is_settled = |want: &Want<'_>| {
            destination.ignores(want)
                || ownership::is_settled(want.policy, link.baseline(layout.tags[want.field]), want.value.digest())
        };
        let wants = || self.wants(destination, &work.task, &work.resolved.values, &work.parts, link);
        (!needs_record && self.row_news(work, link).is_none() && wants().iter().all(is_settled)).then_some(link)
    }

    pub fn decide(&self, work: &mut Work, location: Location) -> Result<Step, Misfit> {
        let row_entity = self.destination(work).map(|mapping| &*mapping.entity.key);
        let link = work.link.as_ref().or(work.neighbours.first());
        let link_entity = link.map(|link| &*link.entity);
        let entity = if matches!(location, Location::Linked(_)) { link_entity } else { row_entity.or(link_entity) };
        let Some(destination) = entity.and_then(|entity| self.find(entity)) else {
            return Ok(self.pass(work, Counted::Skipped));
        };
        let is_moving = row_entity.is_some_and(|entity| entity != destination.layout.entity.key);
        let is_written = matches!(work.task, Task::Row { .. } | Task::Touch) && !is_moving;
        let may_revive = |record: &Record| {
            let is_ours = |link: &Link| is_marked_by_inlet(&destination.layout, link, record);
            work.mapped().is_some() && (self.context.restore_deleted || work.link.as_ref().is_some_and(is_ours))
        };
        match location {
            Location::Unclear(misfit) => Err(misfit),
            Location::Linked(record) | Location::Found(record)
                if destination.layout.is_marked_deleted(&record) && !(is_written && may_revive(&record)) =>
            {
                Ok(self.pass(work, if is_written || is_moving { Counted::PassedOver } else { Counted::Skipped }))
            }
            Location::Linked(record) if !is_written => Ok(self.delete(work, destination, record)),
            Location::Linked(record) => self.update(work, destination, record, false),
            Location::Found(record) if is_written => self.update(work, destination, record, true),
            Location::Deleted if work.mapped().is_some() && !self.context.restore_deleted => {
                Ok(self.pass(work, Counted::PassedOver))
            }
            Location::Deleted | Location::Nowhere if work.mapped().is_some() => self.create(work, destination),
            _ => Ok(self.pass(work, Counted::Skipped)),
        }
    }

    /// There is no record to write, and so nothing to come back to.
    fn pass(&self, work: &mut Work, counted: Counted) -> Step {
        work.notes.new.problems.clear();
        work.count(counted);
        Step::Nothing
    }

    fn wants<'w>(
        &self,
        destination: &Destination<'_>,
        task: &'w Task,
        resolved: &'w [(usize, Option<Value>)],
        parts: &'w [super::assemble::Part],
        link: &Link,
    ) -> Vec<Want<'w>> {
        let Destination { mapping, layout, passive } = destination;
        let want = |field, value, policy| Want {
            field,
            value,
            policy,
            is_absent: false,
            is_unknown: false,
            is_passive: false,
        };
        let mut wants = Vec::with_capacity(layout.tags.len());
        if let Task::Row { op: Op { kind: OpKind::Row(mapped), .. }, .. } = task {
            let (mut absent, mut unknown) = (mapped.absent.iter().peekable(), mapped.unknown.iter().peekable());
            for (position, (rule, staged)) in mapping.rules.iter().zip(mapped.values.iter()).enumerate() {
                let is_here = |rule: &&u16| usize::from(**rule) == position;
                let (is_absent, is_unknown) = (absent.next_if(is_here).is_some(), unknown.next_if(is_here).is_some());
                if let Some(value) = rule_value(staged, resolved, position) {
                    wants.push(Want {
                        is_absent,
                        is_unknown,
                        is_passive: passive[position],
                        ..want(rule.field, value, rule.policy)
                    });
                }
            }
            if mapping.write == WriteMode::Replace {
                wants.extend(layout.unmapped().map(|field| want(field, Lent::Plain(&Value::Null), Policy::Source)));
            }
        }
        for part in parts {
            let Some(field) = layout.entity.position(&part.field) else { continue };
            let cleared = link.baseline(layout.tags[field]).map(|_| &Value::Null);
            wants.extend(part.value.as_ref().or(cleared).map(|value| want(field, Lent::Plain(value), part.policy)));
        }
        wants
    }

    fn create(&self, work: &mut Work, destination: &Destination<'_>) -> Result<Step, Misfit> {
        let (context, Destination { mapping, layout, .. }) = (self.context, destination);
        let entity = &layout.entity;
        let id = (context.survey.ids(&entity.key) == IdSource::Given).then(|| RecordId::derived(work.notes.hash));
        let mut link =
            Link::new(work.key.clone(), &entity.key, id.clone().unwrap_or_else(|| "".into()), context.run.clone());
        link.created_by_inlet = true;
        self.note_row(work, &mut link);
        let wants = self.wants(destination, &work.task, &work.resolved.values, &work.parts, &link);
        let mut set: Vec<_> = wants.iter().map(|want| (want.field, want.value.to_value())).collect();
        link.fields.reserve(set.len());
        set.iter().for_each(|(field, value)| link.set_at_birth(layout.tags[*field], value.digest()));
        set.retain(|(_, value)| !value.is_null());
        for (field, _) in entity.fields.iter().enumerate().filter(|(_, field)| field.required) {
            check_required(
                layout,
                field,
                set.iter().find(|(set, _)| *set == field).map_or(&Value::Null, |(_, value)| value),
            )?;
        }
        let found_by = mapping.key_parts.iter().filter(|_| id.is_none()).map(|part| {
            (
                mapping.field_of(&mapping.rules[part.rule]).name.as_str().into(),
                value_of(work, part.rule).unwrap_or_default(),
            )
        });
        let action = Action::Create { found_by: found_by.collect() };
        Ok(Step::Write(self.intent(work, action, Counted::Created, link), Write::Create { id, set }))
    }

    fn update(
        &self,
        work: &mut Work,
        destination: &Destination<'_>,
        record: Record,
        is_new: bool,
    ) -> Result<Step, Misfit> {
        let (context, layout) = (self.context, &destination.layout);
        let mut link = match work.link.as_ref().filter(|_| !is_new) {
            Some(link) => link.clone(),
            None => self.adopt(work, layout, &record),
        };
        self.note_row(work, &mut link);
        let mut set = revival(layout, &link, &record);
        let counted = if set.is_empty() { Counted::Updated } else { Counted::Created };
        link.standing = Standing::Linked;
        set.iter().for_each(|(field, value)| link.set_unmapped(layout.tags[*field], value.digest()));

        let mut passive = Vec::new();
        for want in self.wants(destination, &work.task, &work.resolved.values, &work.parts, &link) {
            if destination.ignores(&want) {
                continue;
            }
            let (tag, local, name) =
                (layout.tags[want.field], &record.values[want.field], &layout.entity.fields[want.field].name);
            let value = want.value.to_value();
            let source = Seen::from(&value);
            let agreed = Baseline::new(source.digest, source.digest);
            let about = |problem| Problem { record: Some((link.entity.clone(), record.id.clone())), ..problem };
            // Putting a stand-in right finishes a write that the field's policy has allowed already.
            let is_own_stand_in = work.notes.stand_in(name) == Some(local)
                && (link.writer(tag).is_some() || link.created_by_inlet && link.baseline(tag).is_none());
            let policy = if is_own_stand_in { Policy::Source } else { want.policy };
            let writes = match ownership::decide(policy, link.baseline(tag), source, local.into()) {
                Verdict::Agree => {
                    link.set(tag, agreed, None);
                    false
                }
                Verdict::Keep => false,
                Verdict::Conflict if want.is_passive => false,
                Verdict::Conflict => {
                    let problem = about(conflict(context, work, name, link.baseline(tag).is_some(), &value, local));
                    let take = work.notes.raise(context, problem);
                    if take == Some(Take::Local) {
                        link.set(tag, agreed, None);
                    }
                    take == Some(Take::Source)
                }
                Verdict::Write if want.is_absent && !local.is_empty() => work.notes.clearing(
                    context,
                    about(context.held_clear(&work.key, name, local.clone())),
                    work.read > 0,
                ),
                Verdict::Write => true,
            };
            if writes {
                check_required(layout, want.field, &value)?;
                if want.is_passive { &mut passive } else { &mut set }.push((want.field, value));
            }
        }
        if set.is_empty() {
            work.link_is_dirty |= work.link.as_ref() != Some(&link);
            work.link = Some(link);
            work.count(Counted::Unchanged);
            return Ok(Step::Nothing);
        }
        set.append(&mut passive);
        for (field, value) in set.iter().filter(|(field, _)| layout.delete_marks.iter().all(|(mark, ..)| mark != field))
        {
            link.set(layout.tags[*field], Baseline::new(value.digest(), value.digest()), Some(&context.run));
        }
        Ok(Step::Write(
            self.intent(work, changes(layout, &record, &set), counted, link),
            Write::Update { seen: record, set },
        ))
    }

    fn adopt(&self, work: &Work, layout: &Layout, record: &Record) -> Link {
        let mut link = Link::new(work.key.clone(), &layout.entity.key, record.id.clone(), self.context.run.clone());
        for (tag, value) in layout.tags.iter().zip(&record.values) {
            link.set_unmapped(*tag, value.digest());
        }
        // What the application wrote before this mapping came is a local edit for it too.
        if let Some(neighbour) = work.neighbours.iter().find(|neighbour| neighbour.id == record.id) {
            layout
                .unmapped()
                .for_each(|field| link.set_unmapped(layout.tags[field], neighbour.last_known(layout.tags[field])));
            // A patch takes over what the parent's own write has put into its fields.
            let fields = work.parts.iter().filter(|_| self.context.mapping().composite.is_some());
            for tag in fields.filter_map(|part| Some(layout.tags[layout.entity.position(&part.field)?])) {
                if let Some(baseline) = neighbour.baseline(tag) {
                    link.set(tag, baseline, neighbour.writer(tag));
                }
            }
        }
        link
    }

    fn note_row(&self, work: &Work, link: &mut Link) {
        if let Some(RowNews { seeded, aliases, stamp, outlived_tombstone }) = self.row_news(work, link) {
            (link.seeded, link.aliases) = (seeded, aliases.to_vec());
            (link.stamp, link.outlived_tombstone) = (stamp, outlived_tombstone);
        }
    }

    /// `None` if the link says all this already.
    fn row_news<'w>(&self, work: &'w Work, link: &Link) -> Option<RowNews<'w>> {
        let (Task::Row { op, is_seed }, Some(mapped)) = (&work.task, work.mapped()) else { return None };
        let has_tombstones = self.context.mapping().deletes.tombstone.is_some();
        let Link { seeded, ref aliases, stamp, outlived_tombstone, .. } = *link;
        let news = RowNews {
            seeded: *is_seed,
            aliases: &mapped.aliases,
            stamp: if has_tombstones { op.stamp } else { stamp },
            outlived_tombstone: outlived_tombstone || has_tombstones && work.outlived_tombstone,
        };
        (news != RowNews { seeded, aliases, stamp, outlived_tombstone }).then_some(news)
    }

    /// The source has deleted the row, no longer lists it, or has it go to another entity.
    fn delete(&self, work: &mut Work, destination: &Destination<'_>, record: Record) -> Step {
        let (context, layout) = (self.context, &destination.layout);
        let Some(mut link) = work.link.clone().filter(Link::is_linked) else {
            return self.pass(work, Counted::Skipped);
        };
        let about = |problem| Problem { record: Some((link.entity.clone(), record.id.clone())), ..problem };
        if let Task::Missing { is_confirmed } = work.task {
            if !work.notes.missing(context, about(context.held_delete(&work.key)), is_confirmed) {
                work.notes.carry_over(&work.key);
                work.notes.close_if_kept(&work.key);
                return Step::Nothing;
            }
            work.task = Task::Delete(Op { key: work.key.clone(), ..Op::bare(OpKind::Marked) });
        }
        let edits = self.local_edits(work, layout, &link, &record);
        let was_kept =
            work.notes.old.problem(&work.key, ProblemKind::DeleteConflict).is_some_and(|problem| problem.dismissed);
        if !edits.is_empty() || was_kept {
            let (cause, detail) = match self.destination(work) {
                Some(mapping) => (
                    format!("changed here, and routed to {} by the source", mapping.entity.key),
                    "Taking the source moves the record, without the edits.",
                ),
                None => ("changed here, and deleted at the source".to_owned(), "Taking the source deletes the record."),
            };
            let problem = Problem {
                detail: detail.to_owned(),
                local: Value::Object(edits),
                ..context.problem(ProblemKind::DeleteConflict, &work.key, cause)
            };
            if work.notes.raise(context, about(problem)) != Some(Take::Source) {
                work.count(Counted::Skipped);
                return Step::Nothing;
            }
        }
        link.stamp =
            if let Task::Delete(Op { kind: OpKind::Tombstone, stamp, .. }) = &work.task { *stamp } else { None };
        if layout.delete_marks.is_empty() {
            link.standing = Standing::Deleted;
            return Step::Write(
                self.intent(work, Action::Delete { image: Value::Null }, Counted::Deleted, link),
                Write::Delete { seen: record },
            );
        }
        let set: Vec<_> = layout.delete_marks.iter().map(|(field, value, _)| (*field, value.clone())).collect();
        let replaced = set
            .iter()
            .map(|(field, _)| (layout.entity.fields[*field].name.as_str().into(), record.values[*field].clone()));
        link.standing = Standing::SoftDeleted(replaced.collect());
        set.iter().for_each(|(field, mark)| link.set_unmapped(layout.tags[*field], mark.digest()));
        Step::Write(
            self.intent(work, changes(layout, &record, &set), Counted::Deleted, link),
            Write::Update { seen: record, set },
        )
    }

    /// The protected and the unmapped fields that were changed here, with their values.
    fn local_edits(&self, work: &Work, layout: &Layout, link: &Link, record: &Record) -> Object {
        let plan = &self.context.plan;
        let is_edited = |field: usize| {
            let (tag, value) = (layout.tags[field], &record.values[field]);
            let writers = &layout.writers[field];
            if writers.is_empty() {
                return self.context.mapping().write == WriteMode::Patch
                    && layout.unmapped().any(|unmapped| unmapped == field)
                    && value.digest() != link.last_known(tag);
            }
            let mut links =
                [link].into_iter().chain(work.neighbours.iter()).filter(|link| link.baseline(tag).is_some()).peekable();
            let is_own = |writer: &str| {
                plan.mapping(writer).is_some_and(|writer| match &writer.composite {
                    Some(composite) => composite.embedded && composite.parent == self.context.mapping().key,
                    None => writer.key == self.context.mapping().key,
                })
            };
            writers.iter().any(|(_, policy)| *policy == Policy::Protected)
                && match links.peek() {
                    Some(_) => links.all(|link| link.last_known(tag) != value.digest()),
                    None => !value.is_empty() && writers.iter().all(|(writer, _)| is_own(writer)),
                }
        };
        let edited = (0..layout.tags.len()).filter(|field| is_edited(*field));
        edited.map(|field| (&*layout.entity.fields[field].name, record.values[field].clone())).collect()
    }

    fn intent(&self, work: &Work, action: Action, counted: Counted, after: Link) -> Intent {
        let trouble = (!work.notes.old.problems.is_empty()).then(|| Box::new(work.notes.old.clone()));
        Intent {
            hash: work.notes.hash,
            action,
            counted,
            before: work.link.clone().map(Box::new),
            after,
            trouble,
            reverts: false,
        }
    }
}

/// Whether the marks of a soft delete are Inlet's, and not those of someone who took them off and set them again.
fn is_marked_by_inlet(layout: &Layout, link: &Link, record: &Record) -> bool {
    let is_as_left = |field: usize| record.values[field].digest() == link.last_known(layout.tags[field]);
    match link.standing {
        Standing::Linked => false,
        // The row comes back from the entity that it had moved to.
        _ if link.entity != layout.entity.key => true,
        Standing::SoftDeleted(_) => layout.delete_marks.iter().all(|(field, ..)| is_as_left(*field)),
        Standing::Deleted => false,
    }
}

/// What takes the marks of a soft delete off a record.
fn revival(layout: &Layout, link: &Link, record: &Record) -> Vec<(usize, Value)> {
    let unmarked = |(field, mark, _): &(usize, Value, bool)| {
        let field_named = |(name, _): &&(Text, Value)| *name == layout.entity.fields[*field].name;
        let value = match (&link.standing, mark) {
            (Standing::SoftDeleted(replaced), _) => replaced.iter().find(field_named).map(|(_, value)| value.clone()),
            (_, Value::Bool(mark)) => Some((!mark).into()),
            _ => None,
        };
        (*field, value.unwrap_or_default())
    };
    layout.delete_marks.iter().filter(|_| layout.is_marked_deleted(record)).map(unmarked).collect()
}

fn changes(layout: &Layout, record: &Record, set: &[(usize, Value)]) -> Action {
    let change = |(field, after): &(usize, Value)| FieldChange {
        field: layout.entity.fields[*field].name.as_str().into(),
        before: record.values[*field].clone(),
        after: after.clone(),
    };
    Action::Update(set.iter().map(change).collect())
}

fn conflict(context: &Context, work: &Work, field: &str, was_linked: bool, source: &Value, local: &Value) -> Problem {
    let cause =
        if was_linked { "changed here and at the source" } else { "the record had another value before the import" };
    Problem {
        field: Some(field.into()),
        source: source.clone(),
        local: local.clone(),
        ..context.problem(ProblemKind::Conflict, &work.key, format!("{field}: {cause}"))
    }
}

fn check_required(layout: &Layout, field: usize, value: &Value) -> Result<(), Misfit> {
    let field = &layout.entity.fields[field];
    if field.required && value.is_empty() && !matches!(value, Value::List(_)) {
        let detail = "Correct the row at the source, or give the field a `default`.".to_owned();
        return Err(Misfit { cause: format!("{}: required, but empty", field.name), detail });
    }
    Ok(())
}
