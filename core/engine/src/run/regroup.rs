//! Each key range reads a slice of each chunk, and both grow with the rows. So where there are many of both, a job first
//! copies the chunks into ones that each hold a narrow band of keys, and no task reads more than a bounded number.

use super::job_queue::{MAX_RANGES, Unread};
use super::{Job, JobKind, JobQueue, Round, SchedulingInput};
use crate::storage::staging::{Band, ChunkRef};

impl JobQueue {
    /// The job for the first section that needs one.
    pub(super) fn open_regroup(&mut self, input: &SchedulingInput<'_>) -> Option<Job> {
        let fan_in = u64::from(input.fan_in);
        let is_awaited = |unread: &&Unread| self.upcoming().any(|job| job.section == unread.0);
        let job = self.unread.iter().filter(is_awaited).find_map(|Unread(section, ..)| {
            let parts = || self.unread.iter().filter(|unread| unread.0 == *section);
            let ranges =
                parts().map(|Unread(_, _, bytes, ..)| bytes).sum::<u64>().div_ceil(input.range_bytes).min(MAX_RANGES);
            let per_key: u64 = parts().map(|Unread(.., chunks, bits)| u64::from(chunks >> bits)).sum();
            let bits = parts().map(|Unread(.., bits)| *bits).min()? + (fan_in / 4).max(2).ilog2();
            (per_key > fan_in && ranges > fan_in).then(|| Job {
                ranges: ranges.next_multiple_of(1 << bits) as u32,
                inputs: parts().map(|Unread(_, tasks, ..)| tasks.clone()).collect(),
                ..Job::of_section(section.clone(), JobKind::Regroup { bits }, Round::First)
            })
        })?;
        self.unread.retain(|unread| unread.0 != job.section);
        Some(job)
    }
}

/// The band of one of the job's tasks, and its share of `chunks`. The tasks of a band take them in order, which keeps the
/// operations on a key in theirs.
pub fn share_of(task: u32, tasks: u32, bits: u32, chunks: Vec<ChunkRef>) -> (Band, Vec<ChunkRef>) {
    let per_band = tasks >> bits;
    let band = Band { bits, number: task / per_band };
    let keys = band.range();
    let weight = |chunk: &ChunkRef| u128::from(chunk.bytes() >> bits.saturating_sub(chunk.band.bits)) + 1;
    let (total, mut before) = (chunks.iter().filter(|chunk| chunk.overlaps(keys)).map(weight).sum::<u128>(), 0);
    let own = chunks.into_iter().filter(|chunk| chunk.overlaps(keys)).filter(|chunk| {
        let share = before * u128::from(per_band) / total;
        before += weight(chunk);
        share == u128::from(task % per_band)
    });
    (band, own.collect())
}
