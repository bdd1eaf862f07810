//! An export holds all of a package's state, and an import puts nothing else in its place.

use std::collections::BTreeMap;

use bytes::Bytes;
use inlet_engine::{Budgets, Engine, ImportOptions, Status, check_export};
use inlet_ports::Ports;
use inlet_tests::memory::Memory;
use inlet_tests::world::{World, outcome};
use inlet_vault::KeptGrant;
use serde_json::json;

use crate::people::{DELETING, PAGED, People, people, person, serve_pages};

scenarios!(state_that_has_moved_away_and_back_goes_on_as_if_it_had_stayed);

async fn export(engine: &Engine) -> Vec<u8> {
    let mut file = Vec::new();
    let summary = engine.export_state("staff", "inlet.yaml", &mut file).await.unwrap();
    assert_eq!(check_export(&file[..]).unwrap(), summary);
    file
}

fn replacing() -> ImportOptions {
    ImportOptions { may_replace: true, ..ImportOptions::default() }
}

pub fn engine_over(memory: &Memory) -> Engine {
    Engine::new(memory.ports(), Budgets::local())
}

async fn state_that_has_moved_away_and_back_goes_on_as_if_it_had_stayed(mut world: World) {
    DELETING.import(&mut world, people(1..=5)).await;
    world.edit("person", "1", json!({ "city": "Oslo" })).await;
    world.delete("person", "2").await;
    world.source.rows(
        "/people",
        json!([person(1, "Ada", "Bern"), person(2, "Bo", "Rome"), person(3, "Cy", "Rome"), person(4, "Di", "Rome")]),
    );
    let last = world.run().await;
    let causes = world.causes().await;

    let away = engine_over(&Memory::new());
    away.import_state("other", &export(&world.engine).await[..], ImportOptions::default()).await.unwrap();
    let file = export(&away).await;
    assert!(
        world
            .engine
            .import_state("inlet.yaml", &file[..], ImportOptions::default())
            .await
            .unwrap_err()
            .to_string()
            .contains("--replace")
    );
    world.engine.import_state("inlet.yaml", &file[..], replacing()).await.unwrap();

    assert_eq!((world.causes().await, causes.len()), (causes.clone(), 1));
    let again = world.run().await.counts;
    assert_eq!((again.created, again.updated, again.deleted, again.conflicts), (0, 0, 0, 1));
    assert_eq!(world.undo(&last).await.error, None);
    assert_eq!(world.column("person", "name").await, ["Person 1", "Person 3", "Person 4", "Person 5"]);
}

/// Every byte that the host holds.
pub fn contents(memory: &Memory) -> BTreeMap<String, Bytes> {
    let (folders, keyspaces) = (memory.state.folders.lock().unwrap(), memory.store.keyspaces());
    let documents = folders
        .iter()
        .flat_map(|(folder, all)| all.values().map(move |it| (format!("{folder} {}", it.name), it.body.clone())));
    let entries = keyspaces
        .iter()
        .flat_map(|(name, all)| all.iter().map(move |(key, value)| (format!("{name} {key:?}"), value.clone())));
    documents.chain(entries).chain(memory.store.objects().clone()).collect()
}

#[tokio::test]
async fn every_byte_moves_even_after_an_interrupted_import_and_a_failed_run_continues() {
    let (here, there) = (Memory::new(), Memory::new());
    let mut world = World::over(here.ports(), None).await;
    DELETING.import(&mut world, people(1..=30)).await;
    People { fields: "number: integer, name: text, city: text", ..PAGED }.push(&mut world).await;
    world.engine.set_sync("staff", None, false).await.unwrap();
    serve_pages(&world, people(1..=31), Some(20));
    let failed = world.run().await;
    assert!(failed.can_resume);

    let (file, engine) = (export(&world.engine).await, engine_over(&there));
    let cut_off = &file[..file.len() - 20];
    assert!(check_export(cut_off).unwrap_err().to_string().contains("cut off"));
    engine.import_state("inlet.yaml", cut_off, ImportOptions::default()).await.unwrap_err();
    let refused = engine.resume("staff", &failed.run, false).await.unwrap_err();
    assert!(refused.to_string().contains("`inlet state import` again"), "{refused}");
    engine.import_state("inlet.yaml", &file[..], ImportOptions::default()).await.unwrap();
    assert_eq!(contents(&there), contents(&here));

    let Ports { state, ledger, staging, .. } = there.ports();
    world.engine = Engine::new(Ports { state, ledger, staging, ..world.engine.ports().clone() }, Budgets::local());
    serve_pages(&world, people(1..=31), None);
    world.engine.resume("staff", &failed.run, true).await.unwrap();
    let continued = world.finish(&failed.run).await;
    assert_eq!((continued.status, world.all("person").await.len()), (Status::Succeeded, 31), "{}", outcome(&continued));
}

#[tokio::test]
async fn nothing_moves_while_a_run_is_under_way() {
    let mut world = World::memory().await;
    DELETING.import(&mut world, people(1..=3)).await;
    let (file, run) = (export(&world.engine).await, world.request("hr").await);
    let exported = world.engine.export_state("staff", "", Vec::new()).await.map(drop);
    for refused in [exported, world.engine.import_state("", &file[..], replacing()).await] {
        assert!(refused.unwrap_err().to_string().contains(&format!("run {run} hasn't ended")));
    }
    world.finish(&run).await;
    assert_eq!(outcome(&world.run().await), "succeeded: read 3, unchanged 3");
}

#[tokio::test]
async fn a_rotated_token_moves_unless_the_other_host_has_a_newer_one() {
    let (here, there) = (Memory::new(), Memory::new());
    DELETING.push(&mut World::over(here.ports(), None).await).await;
    for (memory, slot, year) in [(&here, "a", 2031), (&here, "b", 2031), (&there, "a", 2030), (&there, "b", 2032)] {
        let kept = KeptGrant { renewed_at: format!("{year}-01-01T00:00:00Z").parse().ok(), ..KeptGrant::default() };
        engine_over(memory).vault().put(&format!(".oauth-{slot}"), &kept, None).await.unwrap();
    }
    engine_over(&there)
        .import_state("", &export(&engine_over(&here)).await[..], ImportOptions::default())
        .await
        .unwrap();
    for (slot, year) in [("a", "2031"), ("b", "2032")] {
        let (_, kept) = engine_over(&there).vault().grant(&format!(".oauth-{slot}")).await.unwrap().unwrap();
        assert_eq!(kept.renewed_at.unwrap().format("%Y").to_string(), year);
    }
}
