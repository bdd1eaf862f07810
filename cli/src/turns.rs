//! Which message's step starts next, so that no connection waits for another that is huge or slow.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use inlet_ports::{Lane, Message};

/// With those that only wait for their source, and so hold a thread but hardly any memory.
const MAX_STEPS: usize = 128;

/// From this age on, a step's share of work shows whether it mostly waits.
pub const SETTLED: Duration = Duration::from_millis(100);

/// The messages that are due. Their partitions take turns.
#[derive(Default)]
pub struct DueMessages {
    order: VecDeque<String>,
    messages: HashMap<String, VecDeque<Message>>,
}

/// What a running step is doing.
pub struct Activity {
    partition: String,
    lane: Lane,
    began: Instant,
    is_working: AtomicBool,
    worked_micros: AtomicU64,
}

impl DueMessages {
    pub fn add(&mut self, message: Message) {
        let queue = self.messages.entry(message.partition.clone()).or_default();
        self.order.extend(queue.is_empty().then(|| message.partition.clone()));
        queue.push_back(message);
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    /// `capacity` limits the steps that work, and the steps of one partition. A partition without a step goes first.
    pub fn take(&mut self, running: &[&Activity], capacity: usize) -> Option<Message> {
        if running.len() >= MAX_STEPS || running.iter().filter(|step| !step.mostly_waits()).count() >= capacity {
            return None;
        }
        let steps_of = |partition: &String| running.iter().filter(|step| step.partition == *partition).count();
        let turns = self.order.iter().take(running.len() + 1).map(steps_of).zip(0..);
        let (_, position) = turns.filter(|(steps, _)| *steps < capacity).min()?;
        let partition = self.order.remove(position)?;
        let queue = self.messages.get_mut(&partition)?;
        let message = queue.pop_front();
        if queue.is_empty() {
            self.messages.remove(&partition);
        } else {
            self.order.push_back(partition);
        }
        message
    }
}

impl Activity {
    pub fn of(message: &Message) -> Self {
        let (partition, lane) = (message.partition.clone(), message.lane);
        Self {
            partition,
            lane,
            began: Instant::now(),
            is_working: AtomicBool::new(true),
            worked_micros: AtomicU64::new(0),
        }
    }

    pub async fn measure<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        std::future::poll_fn(|context| {
            self.is_working.store(true, Ordering::Relaxed);
            let (began, polled) = (Instant::now(), work.as_mut().poll(context));
            self.worked_micros.fetch_add(began.elapsed().as_micros() as u64, Ordering::Relaxed);
            self.is_working.store(false, Ordering::Relaxed);
            polled
        })
        .await
    }

    /// A write step that waits for its target still holds its rows.
    fn mostly_waits(&self) -> bool {
        let (age, worked) = (self.began.elapsed(), Duration::from_micros(self.worked_micros.load(Ordering::Relaxed)));
        self.lane == Lane::Fetch && age > SETTLED && worked * 10 < age && !self.is_working.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use inlet_ports::RunId;

    use super::*;

    fn message(partition: &str, lane: Lane) -> Message {
        Message {
            partition: partition.into(),
            run: RunId("1".into()),
            lane,
            phase: 0,
            task: None,
            stride: None,
            hops: 0,
            transient_faults: 0,
        }
    }

    fn idle(partition: &str, lane: Lane) -> Activity {
        Activity {
            began: Instant::now() - SETTLED * 2,
            is_working: false.into(),
            ..Activity::of(&message(partition, lane))
        }
    }

    #[test]
    fn a_backlog_and_steps_that_wait_for_their_source_hold_up_no_other_partition() {
        let mut turns = DueMessages::default();
        ["huge", "huge", "huge", "huge", "small", "other"]
            .into_iter()
            .for_each(|it| turns.add(message(it, Lane::Write)));
        let mut next = |running: &[&Activity]| turns.take(running, 2).map(|message| message.partition);
        let (writing, slow) = (idle("huge", Lane::Write), [idle("a", Lane::Fetch), idle("b", Lane::Fetch)]);
        assert_eq!(next(&[&writing, &writing]), None);
        assert_eq!(next(&[&writing]).unwrap(), "small");
        assert_eq!(next(&[&writing, &slow[0], &slow[1]]).unwrap(), "other");
        assert_eq!(next(&[&writing]).unwrap(), "huge");
        let waiting = idle("huge", Lane::Fetch);
        assert_eq!(next(&[&waiting, &waiting]), None);
    }
}
