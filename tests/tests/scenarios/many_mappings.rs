//! Runs of many small mappings, whose jobs share a phase.

use inlet_tests::world::{World, outcome};
use inlet_value::Fault;
use serde_json::{Value, json};

scenarios!(a_run_that_fails_in_any_of_its_mappings_can_be_undone);

async fn push(world: &mut World, mappings: usize) {
    let keys = || (0..mappings).map(|number| format!("m{number}"));
    let entity = |key| json!({ "key": key, "fields": { "number": "integer", "size": "integer" } });
    let mapping = |key| {
        json!({ "key": key, "stream": "rows", "match": [{ "field": "number", "expr": "id" }], "fields": [{ "target": "size" }],
                "missing": "delete" })
    };
    let connector = json!({
        "key": "erp", "baseUrl": "SOURCE", "actions": [{ "key": "rows", "path": "/rows" }],
        "imports": { "mappings": Value::from_iter(keys().map(mapping)) },
    });
    world
        .push(&format!("key: many\nentities: {}\nconnectors: [{connector}]", Value::from_iter(keys().map(entity))))
        .await;
    world.source.rows("/rows", json!([{ "id": 1, "size": 0 }]));
}

#[tokio::test]
async fn a_run_is_stored_as_often_for_many_mappings_as_for_few() {
    let phases = async |mappings| {
        let mut world = World::memory().await;
        push(&mut world, mappings).await;
        assert_eq!(world.run().await.counts.created, mappings as i64);
        let run = world.run().await;
        assert_eq!(run.counts.unchanged, mappings as i64);
        let stored = world.engine.ports().state.get("many/runs", run.run.as_str()).await.unwrap().unwrap();
        serde_json::from_slice::<Value>(&stored.body).unwrap()["phase"].as_u64().unwrap()
    };
    assert_eq!(phases(30).await, phases(1).await);
}

async fn a_run_that_fails_in_any_of_its_mappings_can_be_undone(mut world: World) {
    push(&mut world, 3).await;
    world.run().await;
    world.source.rows("/rows", json!([{ "id": 1, "size": 5 }]));
    for written in 0..3 {
        world.spy.lose_answer(written, Fault::permanent("cut off"));
        let failed = world.run().await;
        assert_eq!((failed.error.as_deref(), failed.counts.updated), (Some("cut off"), written as i64));
        assert_eq!(outcome(&world.undo(&failed).await), format!("succeeded: updated {}", written + 1));
        for entity in ["m0", "m1", "m2"] {
            assert_eq!(world.column(entity, "size").await, ["0"]);
        }
    }
    assert_eq!(outcome(&world.run().await), "succeeded: read 1, updated 3");
}

#[tokio::test]
async fn undoing_an_unfinished_undo_is_refused_with_the_way_to_finish_it() {
    let mut world = World::memory().await;
    push(&mut world, 2).await;
    let run = world.run().await;
    world.spy.lose_answer(0, Fault::permanent("cut off"));
    let undo = world.undo(&run).await.run;
    let refusal = world.engine.undo(world.key(), &undo, false).await.unwrap_err().to_string();
    assert!(refusal.contains(&format!("`inlet resume {undo}`")), "{refusal}");
    world.engine.resume(world.key(), &undo, false).await.unwrap();
    assert_eq!(outcome(&world.finish(&undo).await), "succeeded: deleted 2");
}
