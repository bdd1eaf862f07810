//! Accounts whose rows have the same keys. Nothing that happens to one touches another.

use inlet_engine::Take;
use inlet_tests::world::{World, outcome};
use serde_json::json;

use crate::accounts::{PACKAGE, contacts, open, overview, package_with, run, serve};

scenarios!(
    writes_deletes_items_and_undo_stay_in_their_connection,
    references_lookups_and_candidates_stay_in_their_connection;
    the_delete_guard_counts_one_connections_records,
    a_record_that_moves_to_another_tenant_is_let_go,
    a_tenant_may_be_a_record_of_the_application,
);

async fn writes_deletes_items_and_undo_stay_in_their_connection(mut world: World) {
    open(&mut world, PACKAGE, &["north", "south"]).await;
    for key in ["north", "south"] {
        assert_eq!(outcome(&run(&world, key).await), "succeeded: read 3, created 3");
        world.edit("contact", &format!("{key} 1"), json!({ "city": "Oslo" })).await;
        serve(&world, key, "contacts", contacts(1..=2, "Bern"));
    }
    let north = run(&world, "north").await;
    assert_eq!(north.connection.as_deref(), Some("north"));
    assert_eq!(world.column("contact", "city").await, ["Oslo", "Bern", "Oslo", "Rome", "Rome"]);
    run(&world, "south").await;
    assert_eq!(overview(&world).await, ["north Connected Amber 2 1", "south Connected Amber 2 1"]);

    let items = world.items().await;
    let south = items.iter().find(|item| item.connection.as_deref() == Some("south")).unwrap();
    assert_eq!(world.resolve(&south.id, Take::Source).await.connection.as_deref(), Some("south"));
    assert_eq!(world.column("contact", "city").await, ["Oslo", "Bern", "Bern", "Bern"]);
    assert_eq!(Vec::from_iter(world.items().await.into_iter().filter_map(|item| item.connection)), ["north"]);

    assert_eq!(world.undo(&north).await.error, None);
    assert_eq!(world.column("contact", "city").await, ["Oslo", "Rome", "Rome", "Bern", "Bern"]);
    let paused = async |key| {
        world.engine.status(&world.engine.plan_for(world.plan(), key).await.unwrap()).await.unwrap()[0].paused_by_undo
    };
    assert_eq!((paused("north").await, paused("south").await), (true, false));
}

async fn references_lookups_and_candidates_stay_in_their_connection(mut world: World) {
    open(&mut world, PACKAGE, &["north", "south"]).await;
    let known = world.insert("contact", json!({ "tenant": "south", "email": "1@example.com" })).await;
    let won = world.insert("stage", json!({ "tenant": "south", "code": "won" })).await;
    serve(&world, "north", "contacts", contacts(1..=2, "Rome"));
    for key in ["north", "south"] {
        serve(&world, key, "deals", json!([{ "id": 1, "contact": 1, "stage": "won" }, { "id": 2, "contact": 3 }]));
    }
    assert_eq!(outcome(&run(&world, "north").await), "partial: read 4, created 2, failed 2");
    assert_eq!(run(&world, "south").await.counts.failed, 0);
    assert_eq!(world.record("contact", "south 1").await.id, known);
    // Contact 3 and the stage exist now, but for the other account.
    assert_eq!(run(&world, "north").await.counts.failed, 2);
    assert_eq!(world.column("deal", "label").await, ["south 1", "south 2"]);
    assert_eq!(world.column("deal", "stage").await[0], won.to_string());

    let own = world.insert("stage", json!({ "tenant": "north", "code": "won" })).await;
    run(&world, "north").await;
    assert_eq!(world.column("deal", "stage").await[..2], [own.to_string(), won.to_string()]);
    assert_eq!(world.column("deal", "contact").await[0], world.record("contact", "north 1").await.id.to_string());
}

async fn the_delete_guard_counts_one_connections_records(mut world: World) {
    open(&mut world, PACKAGE, &["large", "small"]).await;
    serve(&world, "large", "contacts", contacts(1..=150, "Rome"));
    serve(&world, "small", "contacts", contacts(1..=13, "Rome"));
    for key in ["large", "small"] {
        run(&world, key).await;
    }
    serve(&world, "small", "contacts", contacts([1], "Rome"));
    assert_eq!(run(&world, "small").await.counts.deleted, 0);
    let held = world.items().await;
    assert_eq!(held.len(), 12);
    assert_eq!(world.resolve(&held[0].id, Take::Source).await.counts.deleted, 12);
    assert_eq!(overview(&world).await, ["large Connected Green 150 0", "small Connected Green 1 0"]);
}

async fn a_record_that_moves_to_another_tenant_is_let_go(mut world: World) {
    open(&mut world, PACKAGE, &["north"]).await;
    run(&world, "north").await;
    for number in [1, 2] {
        world
            .edit(
                "contact",
                &format!("north {number}"),
                json!({ "tenant": "south", "label": format!("moved {number}") }),
            )
            .await;
    }
    serve(&world, "north", "contacts", contacts([1, 3], "Bern"));
    run(&world, "north").await;
    for moved in ["moved 1", "moved 2"] {
        let values = world.record("contact", moved).await.values;
        assert_eq!([&values[1], &values[4]].map(|value| value.to_text()), ["south", "Rome"]);
    }
}

async fn a_tenant_may_be_a_record_of_the_application(mut world: World) {
    let package = package_with("tenant: text, code", "owner: { type: ref, entity: company }, code")
        .replace("tenant: text", "tenant: { type: ref, entity: company }")
        .replace("entities:", "entities:\n  - { key: company, fields: { slug: text } }")
        .replace("fields: [{ target: label", "fields: [TENANT, { target: label")
        .replace("- { target: contact,", "- TENANT\n            - { target: contact,")
        .replace("TENANT", "{ target: tenant, lookup: { entity: company, by: slug } }");
    open(&mut world, &package, &["north", "south"]).await;
    let north = world.insert("company", json!({ "slug": "north" })).await;
    let known = world.insert("contact", json!({ "tenant": north, "email": "1@example.com" })).await;
    assert_eq!(run(&world, "south").await.counts.created, 0);
    let south = world.insert("company", json!({ "slug": "south" })).await;
    assert_eq!(run(&world, "south").await.counts.created, 3);
    assert_eq!(run(&world, "north").await.counts.created, 2);
    assert_eq!(world.record("contact", "north 1").await.id, known);
    let of_south = world.engine.plan_for(world.plan(), "south").await.unwrap();
    assert!(
        world.engine.explain(&of_south, "contact", &known).await.unwrap_err().to_string().contains("has no record")
    );
    world.insert("stage", json!({ "owner": south, "code": "won" })).await;
    serve(&world, "north", "deals", json!([{ "id": 1, "stage": "won" }]));
    assert_eq!(run(&world, "north").await.counts.failed, 1);
    assert_eq!(
        world.column("contact", "tenant").await,
        [&north, &north, &north, &south, &south, &south].map(ToString::to_string)
    );
}
