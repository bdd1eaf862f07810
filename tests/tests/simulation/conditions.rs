//! What a seed fixes for any story: the host, and how often things go wrong.

use std::time::Duration;

use fastrand::Rng;
use inlet_aws::Packing;
use inlet_engine::Budgets;

pub const STEP_TIME: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy)]
pub struct Conditions {
    /// Steps share one process and its queue, so a crash takes them all, and its successor can tell.
    pub is_local: bool,
    /// Of a fault at any one port call.
    pub fault_odds: f64,
    pub budgets: Budgets,
    /// The ledger is that of a stack, and its chunks are compressed.
    pub packing: Option<Packing>,
    pub has_lagging_indexes: bool,
}

impl Conditions {
    /// Together with the story's own choices.
    pub fn draw_with<T>(random: &mut Rng, draw: impl FnOnce(&mut Rng) -> T) -> (Self, T) {
        let budgets = Budgets {
            chunk_bytes: random.choice([1, 600, 1 << 20]).unwrap(),
            commit_interval: Duration::from_millis(random.choice([40, 2000]).unwrap()),
            pages_per_step: random.choice([1, 3, u32::MAX, u32::MAX]).unwrap(),
            range_bytes: random.choice([700, 1500, 1 << 20]).unwrap(),
            ranges_at_once: random.choice([1, 2, 64]).unwrap(),
            fan_in: random.choice([2, 1024]).unwrap(),
            batch_keys: random.choice([1, 2, 4, 100, 100]).unwrap(),
            margin: STEP_TIME / 3,
            pause: Duration::from_millis(random.choice([50, 2000]).unwrap()),
            max_retries: random.choice([0, 1, 8]).unwrap(),
            max_hops: 10_000,
            stall: Duration::from_secs(90),
            time_slice: random.choice([Duration::from_millis(100), STEP_TIME, STEP_TIME]).unwrap(),
        };
        let (is_local, setup) = (random.u8(..3) == 0, draw(random));
        let packing = (!is_local && random.bool()).then(|| Packing {
            min_changes: random.usize(1..4),
            page_bytes: random.choice([300, 1000]).unwrap(),
            large_value: random.choice([250, 10_000]).unwrap(),
            shard_bits: random.u32(..2),
        });
        // Pages take several calls for each call of the ledger, and a step still has to get through now and then.
        let fault_odds = random.choice([0.003, 0.01, 0.02]).unwrap() / if packing.is_some() { 2.0 } else { 1.0 };
        (Self { is_local, fault_odds, budgets, packing, has_lagging_indexes: random.bool() }, setup)
    }
}
