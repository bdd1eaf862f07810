//! The story of links: two connectors write one application's tables, whose ids say nothing about whose a record is.

mod application;
mod database;
mod features;
mod feed;
mod mishaps;
mod model;
mod source;
mod story;

use fastrand::Rng;
use inlet_http::StatusCode;
use inlet_plan::Entity;
use inlet_ports::{Constraints, Outcome, Probe, Write};
use inlet_tests::memory::Memory;
use inlet_value::RecordId;
use url::Url;

use crate::conditions::Conditions;
use crate::domain::Domain;
use crate::seeds;
use crate::world::{StepName, World};
use features::Features;
use feed::Table;
use model::LinkModel;
use source::Systems;

pub struct Links;

impl Domain for Links {
    type Setup = Features;
    type Source = Systems;
    type Model = LinkModel;

    fn draw(random: &mut Rng, _: &Memory) -> (Conditions, Features, Systems) {
        let (conditions, features) = Conditions::draw_with(random, Features::draw);
        (conditions, features, Systems::default())
    }

    fn probe(features: &Features, probe: Probe) -> Probe {
        Probe { ids: features.ids, columns: vec![Some("any".to_owned()); probe.columns.len()], ..probe }
    }

    fn constraints(features: &Features, entity: &Entity) -> Constraints {
        let is_unique = features.has_unique_email && Table::named(&entity.key) == Table::Person;
        let columns = Vec::from_iter(is_unique.then(|| "email".to_owned()));
        Constraints {
            unique: Vec::from_iter(is_unique.then(|| columns.clone())),
            nullable: columns,
            ..Constraints::default()
        }
    }

    fn answer(world: &mut World<Self>, url: &Url) -> (StatusCode, String) {
        (StatusCode::OK, world.source.page(url, world.setup.page_size))
    }

    fn write(world: &mut World<Self>, step: &StepName, entity: &Entity, writes: &[Write]) -> Vec<Outcome> {
        let (outcomes, applied) = world.transact(entity, writes);
        for write in applied {
            let verdict = world.judge(step, Table::named(&entity.key), &write);
            world.note_verdict(verdict);
        }
        outcomes
    }

    fn meddle(world: &mut World<Self>, entity: &Entity, id: &RecordId) {
        if world.model.is_stormy && world.chance(0.25) {
            world.act_on(Table::named(&entity.key), id);
        }
    }

    fn disturb(world: &mut World<Self>) {
        if world.model.is_stormy && world.chance(0.02) {
            world.change_something();
        }
    }

    fn note_journal(model: &mut LinkModel, _: &str, step: u64) {
        model.note_journal(step);
    }

    fn note_answer(model: &mut LinkModel, step: u64) {
        model.note_answer(step);
    }
}

#[test]
fn no_seed_touches_a_stranger_or_shows_an_untruth() {
    seeds::try_all(story::tell, 0..100);
}

#[test]
fn a_seed_replays_call_for_call() {
    seeds::assert_replays(story::tell);
}

/// A relink creates an order again whose person it hasn't found.
#[test]
fn a_record_is_not_created_without_its_reference() {
    seeds::try_all(story::tell, 30_713..30_714);
}

/// One connector's run adopts what a later run of the other has created, and the other soft-deletes it.
#[test]
fn a_soft_delete_is_not_taken_for_a_new_record() {
    seeds::try_all(story::tell, 1613..1614);
}
