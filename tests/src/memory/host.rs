use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use inlet_ports::{Clock, Events, Lane, Message, Queue, RunEnded, SECRET_KEY, Secrets, WorkerId, Workers};
use inlet_value::{Fault, Instant, Result};
use secrecy::SecretString;

/// The queue, secrets, clock and events.
pub struct MemoryHost {
    pub now: Mutex<Instant>,
    /// Each message with the time at which it is due.
    pub queued: Mutex<Vec<(Instant, Message)>>,
    /// Other messages than those in `queued` keep the workers busy.
    pub has_backlog: AtomicBool,
    pub events: Mutex<Vec<RunEnded>>,
    settings: Mutex<HashMap<String, String>>,
    /// The rotated tokens of format 1.
    pub kept: Mutex<HashMap<String, SecretString>>,
}

impl Default for MemoryHost {
    fn default() -> Self {
        Self {
            now: Mutex::new("2030-06-01T10:00:00Z".parse().unwrap()),
            queued: Mutex::default(),
            has_backlog: AtomicBool::new(false),
            events: Mutex::default(),
            settings: Mutex::new([(SECRET_KEY.to_owned(), "the-key-of-the-memory-host".to_owned())].into()),
            kept: Mutex::default(),
        }
    }
}

impl MemoryHost {
    /// Gives both `{ secret: name }` and `{ env: name }` a value.
    pub fn set(&self, name: &str, value: &str) {
        self.settings.lock().unwrap().insert(name.to_owned(), value.to_owned());
    }

    pub fn advance(&self, duration: Duration) {
        *self.now.lock().unwrap() += duration;
    }

    /// The message that is due first, with the clock moved on to it.
    pub fn next_message(&self) -> Option<Message> {
        let mut queued = self.queued.lock().unwrap();
        let first = (0..queued.len()).min_by_key(|&index| queued[index].0)?;
        let (due, message) = queued.remove(first);
        let mut now = self.now.lock().unwrap();
        *now = due.max(*now);
        Some(message)
    }
}

#[async_trait]
impl Queue for MemoryHost {
    async fn send(&self, messages: Vec<Message>, delay: Duration) -> Result<()> {
        assert!(delay <= Duration::from_secs(900), "no queue takes a delay of {delay:?}");
        let due = self.now() + delay;
        self.queued.lock().unwrap().extend(messages.into_iter().map(|message| (due, message)));
        Ok(())
    }

    async fn has_backlog(&self, _: Lane) -> Result<bool> {
        Ok(self.has_backlog.load(Ordering::Relaxed))
    }
}

#[async_trait]
impl Secrets for MemoryHost {
    async fn secret(&self, name: &str) -> Result<SecretString> {
        Ok(self.setting(name).await?.into())
    }

    async fn setting(&self, name: &str) -> Result<String> {
        let value = self.settings.lock().unwrap().get(name).cloned();
        value.ok_or_else(|| Fault::permanent(format!("{name} is not set")))
    }

    async fn kept(&self, slot: &str) -> Result<Option<SecretString>> {
        Ok(self.kept.lock().unwrap().get(slot).cloned())
    }

    async fn forget(&self, slot: &str) -> Result<()> {
        self.kept.lock().unwrap().remove(slot);
        Ok(())
    }
}

#[async_trait]
impl Clock for MemoryHost {
    fn now(&self) -> Instant {
        *self.now.lock().unwrap()
    }

    async fn sleep(&self, duration: Duration) {
        self.advance(duration);
        tokio::task::yield_now().await;
    }
}

impl Workers for MemoryHost {
    fn me(&self) -> WorkerId {
        WorkerId("memory".to_owned())
    }

    fn is_gone(&self, _: &WorkerId) -> bool {
        false
    }
}

#[async_trait]
impl Events for MemoryHost {
    async fn run_ended(&self, event: &RunEnded) -> Result<()> {
        self.events.lock().unwrap().push(event.clone());
        Ok(())
    }
}
