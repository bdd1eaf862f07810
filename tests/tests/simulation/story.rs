//! One seed's story: imports in calm and in storm, decisions, undos, and a look at what is left in the end.

use std::time::Duration;

use fastrand::Rng;
use inlet_engine::{Item, ItemKind, Origin, RunOptions, Take, Trigger};
use inlet_ports::RunId;
use inlet_value::KeyHash;

use crate::billing::Billing;
use crate::lies::Lie;
use crate::scheduler::Scheduler;
use crate::setup::{IMPORTER, LineKeys, PACKAGE, Watermarks, pick};
use crate::source::{Key, Kind, LINES_PER_INVOICE};

struct Story {
    host: Scheduler<Billing>,
    /// The runs that can be undone, oldest first.
    done: Vec<RunId>,
}

pub async fn tell(host: Scheduler<Billing>) {
    host.push(&host.setup.package()).await;
    let mut story = Story { host, done: Vec::new() };
    story.populate();
    // Most stories are short, and a few have a long past.
    loop {
        let weather = story.host.world.lock().random.u8(..20);
        match weather {
            _ if story.host.setup.watermarks != Watermarks::Stamps
                && !story.done.is_empty()
                && story.host.chance(0.3) =>
            {
                story.mislead(Lie::cut_customers, 0.0).await;
                story.calm().await;
            }
            0..5 if !story.done.is_empty() => story.mislead(Lie::draw, 0.7).await,
            0..12 => story.storm().await,
            _ => story.calm().await,
        }
        while story.host.chance(0.2) {
            story.undo().await;
        }
        story.change();
        if !story.host.chance(0.6) {
            break;
        }
    }
    story.calm().await;
    story.check_remains().await;
}

impl Story {
    fn populate(&self) {
        let mut world = self.host.world.lock();
        for kind in Kind::ALL {
            (0..world.random.u8(2..10)).for_each(|_| world.edit_at_source(kind));
        }
        if world.chance(0.3) {
            world.add_stranger();
        }
    }

    /// Between runs.
    fn change(&self) {
        let mut world = self.host.world.lock();
        if self.host.setup.watermarks != Watermarks::Stamps && world.chance(0.15) {
            world.source.forgotten_before = Some(world.now());
        }
        let longest = world.random.choice([1000, 300_000]).unwrap();
        for _ in 0..world.random.u8(..12) {
            let kind = world.any_kind();
            match world.random.u8(..20) {
                0 => world.remove_at_source(kind, 8),
                1..5 => world.remove_at_source(kind, 1),
                5..11 => world.act_on_any_record(),
                _ => world.edit_at_source(kind),
            }
            world.pass(0..longest);
        }
    }

    /// A run while people change things on both sides. It may be left stopped or failed.
    async fn storm(&mut self) {
        // A row that slips past both reads of a list by offset can't be told from one that is gone.
        self.host.world.lock().source.removals = if self.host.setup.pages_by_offset { 1 } else { u32::MAX };
        let options = RunOptions { full: self.host.chance(0.5), ..RunOptions::default() };
        self.host.world.lock().model.is_stormy = true;
        self.host.world.lock().model.note_unsteady();
        let run = self.host.request(IMPORTER, options).await;
        if self.host.chance(0.15) {
            let request = |engine: inlet_engine::Engine| async move {
                engine.request(PACKAGE, IMPORTER, RunOptions::default(), Trigger::Webhook).await.map(drop)
            };
            self.host.command("webhook", request).await;
        }
        while self.host.follow(&run).await.can_resume && self.host.chance(0.5) {
            self.host.resume(&run).await;
        }
        let newest = self.host.newest(IMPORTER).expect("a run");
        self.host.follow(&newest).await;
        self.done.extend([run, newest]);
        self.done.dedup();
        self.host.world.lock().model.is_stormy = false;
    }

    /// A run during which the source misleads. It is honest again afterwards.
    async fn mislead(&mut self, draw: fn(&mut Rng) -> Lie, odds_of_full: f64) {
        {
            let mut world = self.host.world.lock();
            let lie = draw(&mut world.random);
            world.note(|| format!("SOURCE misleads: {lie:?}"));
            world.model.note_lie(&lie);
            world.source.lie = Some(lie);
        }
        let full = self.host.chance(odds_of_full);
        let run = self.host.request(IMPORTER, RunOptions { full, ..RunOptions::default() }).await;
        let mut summary = self.host.follow(&run).await;
        while summary.can_resume && self.host.chance(0.8) {
            self.host.resume(&run).await;
            summary = self.host.follow(&run).await;
        }
        let mut world = self.host.world.lock();
        let lie = world.source.lie.take().expect("a lie");
        world.model.check_misled(&summary, &lie);
        self.done.push(run);
    }

    /// A run that gets to its end with no change meanwhile, and what may follow from it.
    async fn calm(&mut self) {
        if self.host.chance(0.2) {
            self.host.world.lock().add_known_customer();
        }
        let full = self.host.chance(0.4) || self.host.world.lock().model.needs_full_read;
        let options = RunOptions { full, restore_deleted: self.host.chance(0.08), ..RunOptions::default() };
        if self.host.chance(0.1) {
            self.rehearse(options.clone()).await;
        }
        let items = self.import(options).await;
        let decidable: Vec<_> = items.iter().filter(|item| item.kind != ItemKind::Rejected).collect();
        let item = pick(&mut self.host.world.lock().random, decidable);
        match item {
            Some(item) if self.host.chance(0.7) => self.decide(item, &items).await,
            _ if self.host.chance(0.15) => self.repeat(full, &items).await,
            _ => {}
        }
    }

    async fn import(&mut self, options: RunOptions) -> Vec<Item> {
        let items = self.items().await;
        let outset = {
            let mut world = self.host.world.lock();
            world.model.restores_deleted = options.restore_deleted;
            (world.source.served, world.source.listed) = Default::default();
            world.outset(&items)
        };
        let run = self.host.request(IMPORTER, options).await;
        let summary = self.host.complete(&run).await;
        let items = self.items().await;
        let mut world = self.host.world.lock();
        world.demand(&outset, &summary, &items);
        world.model.restores_deleted = false;
        self.done.push(run);
        items
    }

    /// With nothing changed, nothing is written.
    async fn repeat(&mut self, full: bool, items: &[Item]) {
        let bookings = self.host.world.lock().bookings;
        // The run after forgets the lines of a deleted invoice.
        let forgets_lines = self.host.world.lock().model.has_deleted_an_invoice(self.done.last().unwrap());
        self.import(RunOptions { full, ..RunOptions::default() }).await;
        let world = self.host.world.lock();
        let (has_written, has_booked) = (world.model.has_written(self.done.last().unwrap()), world.bookings > bookings);
        assert!(!has_written, "a rerun has written to the target");
        assert!(!has_booked || forgets_lines || !items.is_empty(), "a rerun has written to the ledger or a journal");
    }

    /// A dry run writes nothing to the target, and nothing lasting elsewhere.
    async fn rehearse(&mut self, options: RunOptions) {
        let before = self.host.ledger().await;
        let run = self.host.request(IMPORTER, RunOptions { dry_run: true, ..options }).await;
        self.host.follow(&run).await;
        assert!(!self.host.world.lock().model.has_written(&run), "a dry run has written to the target");
        assert!(self.host.ledger().await == before, "a dry run has changed the ledger");
    }

    async fn decide(&mut self, item: &Item, items: &[Item]) {
        let key = Key::parse(&item.key).expect("an item's key");
        let is_listed = self.host.world.lock().source.rows.contains_key(&key);
        if !item.deletes && is_listed && self.host.chance(0.2) {
            // Settled by hand, which the next run has to notice.
            self.host.world.lock().set_field(key, "name", item.source.clone());
            self.host.world.lock().model.note_settled(key, &item.source);
            self.import(RunOptions::default()).await;
            return;
        }
        let take = if self.host.chance(0.5) { Take::Source } else { Take::Local };
        let decided: Vec<_> = items.iter().filter(|other| other.id == item.id).collect();
        self.host.world.lock().note_decision(&decided, take);
        let run = self.host.resolve(IMPORTER, item, take).await;
        // A decision is about the record as it was.
        let is_overtaken = take == Take::Source && self.host.chance(0.3);
        if is_overtaken {
            self.host.world.lock().act_on(key);
        }
        self.host.complete(&run).await;
        self.host.world.lock().model.note_unsteady();
        let open = self.items().await;
        let mut world = self.host.world.lock();
        world.check_decision(if is_overtaken { &[] } else { &decided }, take, &open);
        world.forget_decisions();
        self.done.push(run);
    }

    async fn undo(&mut self) {
        let Some(undone) = self.done.pop() else { return };
        if self.host.chance(0.5) {
            self.change();
        }
        let is_stormy = self.host.chance(0.4);
        {
            let model = &mut self.host.world.lock().model;
            (model.undoes, model.is_stormy) = (Some(undone.clone()), is_stormy);
            model.note_unsteady();
        }
        let run = self.host.undo(IMPORTER, &undone).await;
        self.host.complete(&run).await;
        let mut world = self.host.world.lock();
        world.demand_undone(&undone);
        (world.model.undoes, world.model.is_stormy) = (None, false);
    }

    async fn items(&self) -> Vec<Item> {
        let mut items = self.host.items().await;
        // A line's number within its invoice says which line it is only together with where the item is filed.
        for item in
            items.iter_mut().filter(|item| item.mapping == "line" && self.host.setup.line_keys == LineKeys::Repeating)
        {
            let is_filed_under = |invoice: &Key| {
                item.place
                    .ends_with(&hex::encode(KeyHash::of(["invoice", "number", &format!("{invoice:?}")]).to_bytes()))
            };
            let (invoice, position) =
                (Kind::Invoice.keys().find(is_filed_under).unwrap(), Key::parse(&item.key).unwrap());
            item.key = format!("{:?}", Key(Kind::Line, invoice.1 * LINES_PER_INVOICE + position.1));
        }
        items
    }

    /// Once the last late message has come, nothing runs and nothing is staged. A month on, the history is gone too.
    async fn check_remains(&mut self) {
        self.host.drain().await;
        let runs = self.host.observer.runs(PACKAGE, None, None, usize::MAX).await.unwrap();
        for run in &runs {
            assert!(run.status.has_ended() && !run.can_resume, "run {} is not over: {run:?}", run.run);
            self.host.world.lock().model.check_counts(run);
        }
        assert_eq!(self.names().into_iter().find(|name| name.starts_with("chunks/")), None, "staging is not cleared");
        if runs.len() > 15 || !self.host.chance(0.05) {
            return;
        }
        let mut sources = self.host.setup.package();
        sources.text.truncate(sources.text.find("        - key: line\n").expect("the last mapping"));
        self.host.observer.save(&sources.check().unwrap(), &sources, Origin::File, Some(1)).await.unwrap();
        let has_keyspaces =
            async |host: &Scheduler<Billing>| host.ledger().await.keys().any(|name| name.contains("/line/"));
        // The first run finds the keyspaces unused. Later ones clear as much as their last step has time for.
        for round in 0..40 {
            if round < 2 {
                self.host.memory.host.advance(Duration::from_hours(31 * 24));
            } else if !has_keyspaces(&self.host).await {
                break;
            }
            let run = self.host.request(IMPORTER, RunOptions::default()).await;
            self.host.complete(&run).await;
        }
        self.host.drain().await;
        let is_old = |name: &String| runs.iter().any(|run| name.contains(run.run.as_str())) || name.ends_with("/line");
        assert_eq!(self.names().into_iter().find(is_old), None, "something outlasts its retention");
        assert!(!has_keyspaces(&self.host).await, "the keyspaces of a removed mapping outlast their retention");
    }

    /// Of all documents and staged objects.
    fn names(&self) -> std::collections::BTreeSet<String> {
        let folders = self.host.memory.state.folders.lock().unwrap();
        let documents =
            folders.iter().flat_map(|(folder, names)| names.keys().map(move |name| format!("{folder}/{name}")));
        documents.chain(self.host.memory.store.objects().keys().cloned()).collect()
    }
}
