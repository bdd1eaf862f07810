//! Target and state cease to belong together: one of them is swapped, restored from a backup, or lost.

use inlet_engine::RunOptions;

use super::Links;
use crate::scheduler::Scheduler;

impl Scheduler<Links> {
    pub(super) async fn mishap(&mut self) {
        let unsettled = self.world.lock().model.unsettled.clone();
        for connector in unsettled {
            self.import(connector, RunOptions::default()).await;
        }
        let (connector, kind) = (self.any_connector(), self.world.lock().random.u8(..9));
        match kind {
            0..3 => self.swap_target(connector).await,
            3..5 => self.restore_target(connector).await,
            5..7 => self.restore_state(connector).await,
            _ => self.lose_state(connector, kind == 7).await,
        }
    }

    /// If the run stops, the swap may turn out to be a mistake, which must have cost nothing.
    async fn swap_target(&mut self, connector: &'static str) {
        let backup = self.world.lock().back_up_target();
        self.world.lock().swap_database();
        let must_stop = self.world.lock().is_plainly_foreign(connector, &backup.model);
        if self.try_import(connector, RunOptions::default()).await.is_some() {
            assert!(!must_stop, "a run has gone on in a foreign database");
        } else if self.chance(0.3) {
            self.world.lock().rewind_to(backup);
        }
    }

    async fn restore_target(&mut self, connector: &'static str) {
        let backup = self.world.lock().back_up_target();
        self.import_news(connector).await;
        let run = self.newest(connector).expect("a run");
        let is_missed = self.world.lock().is_missed_in(&backup, &run);
        self.world.lock().restore_target(backup);
        if self.try_import(connector, RunOptions::default()).await.is_some() {
            let reasons = self.status(connector).await.reasons;
            let is_noticed = reasons.iter().any(|reason| reason.contains("backup"));
            assert!(is_noticed || !is_missed, "the restore has gone unnoticed");
        }
        if self.chance(0.7) {
            self.import(connector, self.any_relink()).await;
        }
    }

    async fn restore_state(&mut self, connector: &'static str) {
        self.drain().await;
        let (folders, model) = (self.memory.state.folders.lock().unwrap().clone(), self.world.lock().model.clone());
        let (keyspaces, objects) = (self.memory.store.keyspaces().clone(), self.memory.store.objects().clone());
        self.import_news(connector).await;
        self.drain().await;
        *self.memory.state.folders.lock().unwrap() = folders;
        (*self.memory.store.keyspaces(), *self.memory.store.objects()) = (keyspaces, objects);
        self.world.lock().note_state_of(Some(&model));
        self.change();
        if self.chance(0.5) {
            self.run_unaware(connector).await;
        }
        self.relink_all().await;
    }

    async fn lose_state(&mut self, connector: &'static str, only_ledger: bool) {
        self.drain().await;
        let must_stop = match only_ledger {
            true => self.world.lock().has_imported(connector),
            false => self.world.lock().bears_imported_id(connector),
        };
        self.lose_ledger();
        if !only_ledger {
            self.memory.state.folders.lock().unwrap().clear();
            self.memory.store.objects().clear();
            self.push(&self.setup.package()).await;
        }
        self.world.lock().note_state_of(None);
        let has_gone_on = self.run_unaware(connector).await;
        assert!(!(must_stop && has_gone_on), "a run has gone on without its links");
        self.relink_all().await;
    }

    /// A run that has something to write.
    async fn import_news(&mut self, connector: &'static str) {
        for feed in self.setup.feeds_of(connector) {
            let mut world = self.world.lock();
            (0..world.random.u8(..4)).for_each(|_| world.edit_at_source(feed));
            if world.chance(0.3) {
                world.remove_at_source(feed);
            }
        }
        self.import(connector, RunOptions { full: self.chance(0.7), ..RunOptions::default() }).await;
    }

    /// A run by a state that is behind, of which only the writes are judged. Tells whether it went on to its end.
    async fn run_unaware(&mut self, connector: &'static str) -> bool {
        let run = self.request(connector, RunOptions::default()).await;
        self.see_through(&run).await.is_some()
    }

    async fn relink_all(&mut self) {
        let options = self.any_relink();
        for connector in self.setup.connectors() {
            self.try_import(connector, options.clone()).await.expect("a relink never stops");
        }
        self.world.lock().model.is_state_behind = false;
    }
}
