//! Passes what a run's jobs have counted to the guard, and turns its rulings into the run's next steps.

use std::collections::BTreeSet;

use inlet_plan::Mapping;

use super::guard::{Absent, FEW, Loss, Ruling};
use super::job::WritePass;
use super::job_queue::kinds;
use super::{Job, JobKind, JobQueue, JobWork, MappingState, Preflight, ReadFindings, Reread, SchedulingInput};

impl JobQueue {
    /// The mappings whose delta has to be replaced by a full read. These are the child mappings with a key whose parent
    /// only a full read can determine, with a parent that is back, or that miss children while no parent has a list, the
    /// mappings that depend on a record which is about to come back, and those whose partial entries can't be applied.
    pub(super) fn full_reads(&self, input: &SchedulingInput<'_>) -> Vec<(String, Reread)> {
        let is_unsettled = |job: &&Job| {
            let findings = input.preflight.about(&job.mapping);
            !findings.is_full
                && match job.kind() {
                    JobKind::Audit => job.counts.missing > 0 && findings.lacks_lists || job.counts.reclaimed_sets > 0,
                    JobKind::ParentIndex => job.counts.unsettled > 0,
                    _ => false,
                }
        };
        let partial = input.preflight.findings.iter().filter(|(_, it)| it.needs_whole_rows && !it.is_full);
        (self.jobs.iter().filter(is_unsettled).map(|job| &job.mapping))
            .chain(partial.map(|(mapping, _)| mapping))
            .map(|mapping| (mapping.clone(), Reread::InFull))
            .chain(self.reads_for_returns(input))
            .filter(|(mapping, _)| !input.preflight.about(mapping).is_whole_log)
            .collect()
    }

    /// The mappings that have something to delete once it is confirmed. Rereads of lists come first, since they may
    /// leave fewer rows for `fetchOne`.
    pub(super) fn confirmations(&self, input: &SchedulingInput<'_>) -> Vec<(String, Reread)> {
        if self.jobs.iter().any(Job::stores_rows) {
            return Vec::new();
        }
        let confirmation = |(key, before): (&&str, &&MappingState)| {
            let mapping = input.plan.mapping(key)?;
            let job = self.jobs.iter().rposition(|job| job.mapping == *key && job.kind() == JobKind::Audit)?;
            let reread = if mapping.fetch_one_parts().is_some() { Reread::OneByOne { job } } else { Reread::Again };
            let rulings = [
                self.rule_on_absence(&self.jobs[job], mapping, before, input.preflight),
                self.rule_on_displaced(mapping, before, input.preflight),
            ];
            rulings.contains(&Some(Ruling::ConfirmFirst)).then(|| (mapping.key.clone(), reread))
        };
        let (again, one_by_one): (Vec<_>, _) =
            input.before.iter().filter_map(confirmation).partition(|(_, reread)| *reread == Reread::Again);
        if again.is_empty() { one_by_one } else { again }
    }

    /// Whether the job that is about to process the mapping's rows has to hold the deletes by marker and tombstone.
    pub(super) fn hold_marked(&mut self, mapping: &Mapping, before: &MappingState, preflight: &Preflight) -> bool {
        let Some(audit) = self.last(&mapping.key, JobKind::Audit) else { return false };
        let findings = preflight.about(&mapping.key);
        let blind_after = (findings.marker_sees == Some(false)).then_some(before.vanished.deletes);
        let loss =
            Loss::Marked { count: audit.counts.marked, unseen: findings.unseen_by_marker.as_deref(), blind_after };
        let Ruling::Hold(reason) = self.rule(loss, mapping, before, preflight) else { return false };
        self.marked_held_because.insert(mapping.key.clone(), reason);
        true
    }

    /// Whether the Values job is needed: a delta has emptied a field in so many rows that it matters whether any other
    /// record has a value in it.
    pub(super) fn look_for_values(&self, job: &mut Job, mapping: &Mapping, findings: &ReadFindings) -> bool {
        let held = self.last(&mapping.key, kinds(mapping)[0]).into_iter().flat_map(|last| &last.counts.held_values);
        let many = held.filter(|(field, count)| **count > FEW && findings.emptied.contains(*field));
        let fields: BTreeSet<_> = many.map(|(field, _)| field.clone()).collect();
        let is_needed = !fields.is_empty() && !findings.lists_everything();
        job.work = JobWork::Values { fields };
        is_needed
    }

    /// Asks the guard about what the mapping's jobs have held back, and returns whether anything is to be carried out.
    pub(super) fn release(
        &mut self,
        job: &mut Job,
        mapping: &Mapping,
        before: &MappingState,
        preflight: &Preflight,
    ) -> bool {
        let Some(last) = self.last(&job.mapping, job.kind()) else { return false };
        let (findings, values) = (preflight.about(&mapping.key), self.last(&mapping.key, JobKind::Values));
        let mut fields = BTreeSet::new();
        for (field, &count) in &last.counts.held_values {
            let has_vanished = findings.vanished.contains(field);
            let is_filled_elsewhere = values.is_some_and(|values| values.counts.filled.contains(field));
            let earlier = before.vanished.values.get(field).copied().unwrap_or(0);
            let loss = Loss::Emptied { count, has_vanished, is_filled_elsewhere, earlier };
            let ruling = self.rule(loss, mapping, before, preflight);
            if ruling == Ruling::CarryOut && (has_vanished || findings.emptied.contains(field)) {
                fields.insert(field.clone());
            }
        }
        let ruling = self.rule_on_absence(last, mapping, before, preflight);
        let deletes = ruling == Some(Ruling::CarryOut);
        let reason = match ruling {
            Some(Ruling::Hold(reason)) => Some(reason),
            Some(Ruling::ConfirmFirst) => Some("nothing has confirmed that their rows are gone".to_owned()),
            Some(Ruling::CarryOut) | None => None,
        };
        self.held_because.extend(reason.map(|reason| (mapping.key.clone(), reason)));
        let is_needed = deletes || !fields.is_empty();
        if let Some(pass) = job.work.write_pass() {
            *pass = WritePass::Release { deletes, fields };
        }
        is_needed
    }

    /// The guard's ruling on the absent rows as of `last`, the newest job that counts what is held. `None` if this run
    /// found nothing missing.
    fn rule_on_absence(
        &self,
        last: &Job,
        mapping: &Mapping,
        before: &MappingState,
        preflight: &Preflight,
    ) -> Option<Ruling> {
        let findings = preflight.about(&mapping.key);
        let first = self.first_look(mapping).filter(|job| job.counts.missing > 0 && findings.shows_absence(mapping))?;
        // New children don't replace those whose deletes were held earlier, and a child that has moved replaces only
        // itself.
        let absent = Absent {
            count: last.counts.open.held_deletes,
            replacements: if before.records_at_hold.is_none() {
                first.counts.arrived - first.counts.displaced
            } else {
                0
            },
            has_keyless_rows: last.counts.open.keyless > 0,
            ..evidence(mapping, before, findings)
        };
        Some(self.rule(Loss::Absent(absent), mapping, before, preflight))
    }

    /// The guard's ruling on children that have left one parent for another. They are no loss, however many there are.
    /// But they need the same evidence as any other absence, since the key might instead be one that repeats under
    /// several parents. `None` if there is no such child, or other keys are known to repeat.
    pub(super) fn rule_on_displaced(
        &self,
        mapping: &Mapping,
        before: &MappingState,
        preflight: &Preflight,
    ) -> Option<Ruling> {
        self.last(&mapping.key, JobKind::ParentIndex)
            .filter(|parent_index| parent_index.counts.displaced > 0 && parent_index.counts.repeated == 0)?;
        Some(self.rule(
            Loss::Absent(evidence(mapping, before, preflight.about(&mapping.key))),
            mapping,
            before,
            preflight,
        ))
    }

    fn rule(&self, loss: Loss<'_>, mapping: &Mapping, before: &MappingState, preflight: &Preflight) -> Ruling {
        // What a decision deletes doesn't count as staying, or approving some deletes would let the others through.
        let approved = self.last(&mapping.key, JobKind::Audit).map_or(0, |audit| audit.counts.approved);
        let records = before.guard_base(self.records_before(mapping, preflight, before) - approved);
        super::guard::rule(mapping.deletes.guard, loss, records)
    }
}

/// The evidence that the run's reads give for absent rows, whatever their number.
fn evidence(mapping: &Mapping, before: &MappingState, findings: &ReadFindings) -> Absent {
    // An empty delta is no better evidence than the empty answer before it.
    let is_still_empty = findings.rows == 0 && before.read == 0 && before.open.held_deletes > 0;
    Absent {
        rows: (findings.is_full || is_still_empty).then_some(findings.rows),
        cap: findings.cap,
        was_narrowed: before.was_narrowed(mapping),
        by_fetch_one: mapping.fetch_one_parts().is_some(),
        confirmation: findings.confirmation,
        ..Absent::default()
    }
}
