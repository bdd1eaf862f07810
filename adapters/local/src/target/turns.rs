//! Leaves the application its turn to write. SQLite keeps no queue of writers: a waiting one polls, and can miss
//! every short gap between Inlet's transactions until it gives up.

use std::time::{Duration, Instant};

/// Longer than the 100 ms that SQLite's busy handler sleeps at most.
const GAP: Duration = Duration::from_millis(110);

/// Well below the five seconds that most drivers wait.
const LONGEST_TURN: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Turns {
    /// From the first transaction after a gap to the end of the latest.
    turn: Option<(Instant, Instant)>,
}

impl Turns {
    pub fn take<T>(&mut self, transaction: impl FnOnce() -> T) -> T {
        let began = match self.turn {
            Some((began, ended)) if ended.elapsed() < GAP && began.elapsed() < LONGEST_TURN => began,
            Some((_, ended)) => {
                std::thread::sleep(GAP.saturating_sub(ended.elapsed()));
                Instant::now()
            }
            None => Instant::now(),
        };
        let result = transaction();
        self.turn = Some((began, Instant::now()));
        result
    }
}
