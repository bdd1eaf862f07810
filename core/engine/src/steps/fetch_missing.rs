//! The fetch step for `fetchOne`: asks the source for each row that its list has left out.

use std::time::Duration;

use futures::future::join_all;
use inlet_plan::{Mapping, Plan};
use inlet_ports::{Position, Sent};
use inlet_value::{KeyHash, KeyRange, Redactor, Result, Row, RowKey};

use super::claim::{Claimed, Worked};
use super::fetch::{is_commit_due, read_of};
use crate::Engine;
use crate::read::fetch_one::{FetchOne, RowLookup, key_row};
use crate::read::stager::Stager;
use crate::run::{FetchOneSpec, ReadProgress, ReadSpec, Run};
use crate::storage::staging::{Channel, Op, OpKind, Section, Slices, Staged};

impl Engine {
    pub(crate) async fn fetch_missing(
        &self,
        claimed: &mut Claimed<'_>,
        plan: &Plan,
        spec: &ReadSpec,
        lookup: &FetchOneSpec,
    ) -> Result<Worked> {
        let (partition, run, mapping) = (claimed.partition, claimed.run, plan.mapping_named(&lookup.mapping)?);
        let folder = run.chunk_folder(partition);
        let mut progress = claimed.task.reads.get(&spec.stream).unwrap_or(&spec.progress).clone();
        let (mut through, mut position) = progress.looked_up.take().unwrap_or_default();
        let rest = |through: Option<KeyHash>| through.map_or(Some(KeyRange::ALL), |last| KeyRange::ALL.after(last));

        let section = Section { mapping: mapping.key.as_str().into(), channel: Channel::Deletes };
        let chunks = self.chunks_of(partition, run, &[Run::job_prefix(lookup.job)], &section).await?;
        let keys = rest(through).unwrap_or(KeyRange::ALL);
        let mut slices = Slices::load(&*self.ports.staging, &folder, &chunks, keys).await?;
        let source = FetchOne::open(&self.ports, read_of(claimed, plan, spec, &mapping.stream)?).await?;
        let only = ReadSpec::for_mapping(mapping);
        let mut stager = Stager::new(&*self.ports.sources, plan, &only, run.started_at)?.fetching_alone();
        claimed.task.not_before = None;

        let mut stored_at = self.now();
        let worked = loop {
            let last = slices.end_of_batch(mapping.connector.concurrency).unwrap_or(KeyHash::MAX);
            let keys = slices.take_through(last)?.into_iter();
            let keys: Vec<_> = keys.flat_map(|(hash, ops)| ops.into_iter().map(move |op| (hash, op.key))).collect();
            let found = match ask_for_all(&source, mapping, &keys, &mut position).await? {
                Sent::Answered(found) => found,
                Sent::Later(delay) => {
                    claimed.pause_for(delay);
                    break Worked::Later(delay);
                }
            };
            let mut answers = Answers { stager: &mut stager, redactor: source.redactor(), pass: progress.pass };
            let mut kept = 0;
            for ((hash, key), sought) in keys.into_iter().zip(found) {
                if let RowLookup::Unknown = sought {
                    progress.unanswered.entry(mapping.key.clone()).or_insert_with(|| key.to_string());
                }
                let is_found = matches!(sought, RowLookup::Found(_));
                kept += i64::from(answers.stage(mapping, hash, &key, sought) && is_found);
            }
            *progress.found.entry(mapping.key.clone()).or_default() += kept;
            through = Some(last);
            if last == KeyHash::MAX {
                break Worked::Done;
            }
            if claimed.is_out_of_time() {
                break Worked::Later(Duration::ZERO);
            }
            if is_commit_due(claimed, stored_at, false) || stager.chunks.size() >= self.budgets.chunk_bytes {
                claimed.task.chunks.extend(stager.chunks.seal().store(&*self.ports.staging, &folder).await?);
                let looked_up = Some((through, Position::default()));
                claimed.task.reads.insert(spec.stream.clone(), ReadProgress { looked_up, ..progress.clone() });
                claimed.checkpoint().await?;
                stored_at = self.now();
                if claimed.is_interrupted().await? {
                    return Ok(Worked::Interrupted);
                }
            }
        };
        progress.looked_up = (!matches!(worked, Worked::Done)).then_some((through, position));
        claimed.task.chunks.extend(stager.chunks.seal().store(&*self.ports.staging, &folder).await?);
        claimed.task.reads.insert(spec.stream.clone(), progress);
        claimed.hand_over(worked).await
    }
}

/// Asks `fetchOne` for each key. `position` holds the retry state of a lookup that a pause has postponed.
async fn ask_for_all(
    source: &FetchOne,
    mapping: &Mapping,
    keys: &[(KeyHash, RowKey)],
    position: &mut Position,
) -> Result<Sent<Vec<RowLookup>>> {
    let mut all = Vec::with_capacity(keys.len());
    let before = std::mem::take(position);
    for keys in keys.chunks(mapping.connector.concurrency) {
        let ask = async |key: &RowKey| {
            let mut position = before.clone();
            (source.get(&key_row(mapping, key), &mut position).await, position)
        };
        for (sent, own) in join_all(keys.iter().map(|(_, key)| ask(key))).await {
            match sent? {
                Sent::Answered(sought) => all.push(sought),
                Sent::Later(delay) => {
                    *position = own;
                    return Ok(Sent::Later(delay));
                }
            }
        }
    }
    Ok(Sent::Answered(all))
}

struct Answers<'a> {
    stager: &'a mut Stager,
    redactor: &'a Redactor,
    pass: u8,
}

impl Answers<'_> {
    /// Stages the answer for one key, and returns whether the row still exists.
    fn stage(&mut self, mapping: &Mapping, hash: KeyHash, key: &RowKey, sought: RowLookup) -> bool {
        let section = Section { mapping: mapping.key.as_str().into(), channel: Channel::Rows };
        let staged = match &sought {
            RowLookup::Found(row) => self.map(mapping, row),
            RowLookup::Gone | RowLookup::Ignored | RowLookup::Unknown => Vec::new(),
        };
        // The answer may be about another row, or lack the properties that its key comes from.
        let own = staged.iter().rfind(|staged| staged.op.is_row()).filter(|staged| staged.op.key == *key);
        let is_there = match own {
            Some(own) => own.hash == hash && own.op.kind != OpKind::Marked,
            None => !matches!(sought, RowLookup::Gone),
        };
        let verdict = if own.is_none() && is_there { OpKind::Exists } else { OpKind::Confirmed };
        if own.is_some() {
            staged.iter().for_each(|staged| self.stager.chunks.push(staged));
        }
        self.stager.chunks.push(&Staged { section, hash, op: Op::about(key, verdict) });
        is_there
    }

    fn map(&mut self, mapping: &Mapping, row: &Row) -> Vec<Staged> {
        let mut progress = ReadProgress { pass: self.pass, ..ReadProgress::default() };
        let staged = self.stager.map_row(row, None, self.redactor, &mut progress).iter();
        staged.filter(|staged| staged.section.mapping == mapping.key).cloned().collect()
    }
}
