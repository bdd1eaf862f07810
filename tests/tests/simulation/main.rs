//! The real steps over ports that fail in every way that their contracts allow. See `docs/simulation.md`.

mod answers;
mod application;
mod billing;
mod conditions;
mod domain;
mod ledger;
mod lies;
mod links;
mod model;
mod operator;
mod ports;
mod scheduler;
mod seeds;
mod setup;
mod source;
mod story;
mod tenants;
mod tokens;
mod world;

#[test]
fn every_seed_keeps_the_promises() {
    seeds::try_all(story::tell, 0..300);
}

/// A run is killed after a create, and the next one settles it.
#[test]
fn a_settled_create_brings_no_needless_full_read() {
    seeds::try_all(story::tell, 10_364..10_365);
}

#[test]
fn tokens_and_delta_links_keep_the_promises() {
    seeds::try_all(tokens::tell, 0..150);
}

#[test]
fn a_seed_replays_call_for_call() {
    seeds::assert_replays(story::tell);
}
