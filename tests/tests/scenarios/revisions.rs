//! A decision covers what was listed under its id, and nothing that has come or changed since.

use inlet_engine::{Budgets, Item, Status, Take};
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::decisions::open_conflicts;
use crate::people::{DELETING, PEOPLE, people, person};

scenarios!(
    held_deletes_that_came_after_the_listing_stay_held,
    a_conflict_that_an_undo_reopens_is_not_part_of_an_earlier_listing;
    approving_some_deletes_does_not_let_the_few_others_through,
    a_run_that_is_under_way_adds_nothing_to_a_decision,
    a_changed_item_is_refused_and_left_out_of_its_group,
    an_item_that_changes_while_its_decision_waits_stays_open,
    a_group_is_decided_only_as_far_as_finished_runs_have_opened_it,
    the_pages_of_one_listing_give_a_group_one_id,
    what_format_1_left_is_decided_as_it_was_meant,
);

async fn refusal(world: &World, item: &Item, id: &str) -> String {
    let placed = [(id.to_owned(), item.place.clone())];
    let at_place = world.engine.resolve_at(world.plan(), &placed, Take::Local).await.unwrap_err().to_string();
    assert_eq!(
        world.engine.resolve(world.plan(), &[id.to_owned()], Take::Local).await.unwrap_err().to_string(),
        at_place
    );
    assert_eq!(world.engine.decisions(world.key()).await.unwrap(), []);
    at_place
}

/// Holds the deletes of 19 to 30, and has the source drop 3 to 18 as well.
async fn hold_twelve(world: &mut World) -> String {
    DELETING.import(world, people(1..=30)).await;
    world.source.rows("/people", people(1..=18));
    assert_eq!(world.run().await.counts.held, 12);
    let shown = world.items().await.remove(0).id;
    world.run().await;
    assert_eq!(world.items().await[0].id, shown, "a run that opens nothing leaves the id as it is");
    world.source.rows("/people", people(1..=2));
    shown
}

async fn assert_twelve_are_deleted(world: &World) {
    assert_eq!(world.column("person", "number").await, Vec::from_iter((1..=18).map(|id| id.to_string())));
    assert_eq!(world.items().await.len(), 16);
}

async fn held_deletes_that_came_after_the_listing_stay_held(mut world: World) {
    let shown = hold_twelve(&mut world).await;
    assert_eq!(world.run().await.counts.held, 28);
    world.resolve(&shown, Take::Source).await;
    assert_twelve_are_deleted(&world).await;
    let left = world.items().await.remove(0);
    assert!(refusal(&world, &left, &shown).await.contains("have changed since they were listed"));
    assert_eq!(world.resolve(&left.id, Take::Source).await.counts.deleted, 16);
}

async fn approving_some_deletes_does_not_let_the_few_others_through(mut world: World) {
    DELETING.import(&mut world, people(1..=20)).await;
    world.source.rows("/people", people(1..=9));
    world.run().await;
    let shown = world.items().await.remove(0).id;
    world.source.rows("/people", people(1..=1));
    assert_eq!(world.run().await.counts.held, 19);
    let run = world.resolve(&shown, Take::Source).await;
    assert_eq!(outcome(&run), "partial: read 1, unchanged 1, deleted 11, held 8");
}

async fn a_run_that_is_under_way_adds_nothing_to_a_decision(mut world: World) {
    hold_twelve(&mut world).await;
    let under_way = world.request("hr").await;
    world.step().await;
    assert_eq!(world.engine.run(world.key(), &under_way).await.unwrap().status, Status::Running);
    let shown = world.items().await;
    assert_eq!(shown.len(), 12);
    world.resolve(&shown[0].id, Take::Source).await;
    assert_twelve_are_deleted(&world).await;
}

fn rename_second(world: &World) {
    let rows = json!([person(1, "Theirs", "Rome"), person(2, "Other", "Rome"), person(3, "Theirs", "Rome")]);
    world.source.rows("/people", rows);
}

async fn a_changed_item_is_refused_and_left_out_of_its_group(mut world: World) {
    open_conflicts(&mut world).await;
    let shown = world.items().await;
    rename_second(&world);
    world.run().await;
    assert!(refusal(&world, &shown[1], &shown[1].id).await.contains("has changed since it was listed"));
    for id in [&shown[0].id, &shown[0].group] {
        assert!(refusal(&world, &shown[0], id.split('-').next().unwrap()).await.contains("has no revision"));
    }
    assert_eq!(outcome(&world.resolve(&shown[0].id, Take::Source).await), "partial: updated 1, conflicts 2");
    assert_eq!(outcome(&world.resolve(&shown[0].group, Take::Source).await), "partial: updated 1, conflicts 1");
    assert_eq!(world.column("person", "name").await, ["Theirs", "Mine", "Theirs"]);
}

async fn an_item_that_changes_while_its_decision_waits_stays_open(mut world: World) {
    open_conflicts(&mut world).await;
    let shown = world.items().await;
    rename_second(&world);
    world.request("hr").await;
    assert_eq!(outcome(&world.resolve(&shown[1].id, Take::Source).await), "partial: conflicts 3");
    assert_eq!(world.column("person", "name").await, ["Mine"; 3]);
}

async fn a_conflict_that_an_undo_reopens_is_not_part_of_an_earlier_listing(mut world: World) {
    open_conflicts(&mut world).await;
    let first = world.resolve(&world.items().await[0].id, Take::Source).await;
    let shown = world.items().await;
    world.undo(&first).await;
    assert_eq!(outcome(&world.resolve(&shown[0].group, Take::Source).await), "partial: updated 2, conflicts 1");
    assert_eq!(world.column("person", "name").await, ["Mine", "Theirs", "Theirs"]);
    assert_eq!(outcome(&world.resolve(&world.items().await[0].group, Take::Source).await), "succeeded: updated 1");
}

fn unfit(count: usize) -> Value {
    (1..=count).map(|id| json!({ "id": id, "name": { "a": 1 } })).collect()
}

async fn a_group_is_decided_only_as_far_as_finished_runs_have_opened_it(world: World) {
    let mut world = world.with_budgets(Budgets { range_bytes: 500, batch_keys: 2, ..Budgets::local() });
    PEOPLE.push(&mut world).await;
    world.source.rows("/people", unfit(30));
    let run = world.request("hr").await;
    while world.items().await.is_empty() {
        assert!(world.step().await);
    }
    world.engine.stop(world.key(), &run).await.unwrap();
    world.finish(&run).await;
    let shown = world.items().await;
    assert!(shown.len() < 30);
    assert_eq!(world.engine.status(world.plan()).await.unwrap()[0].mappings[0].open.rejected, shown.len() as i64);
    world.engine.resume(world.key(), &run, false).await.unwrap();
    world.finish(&run).await;
    assert!(refusal(&world, &shown[0], &shown[0].group).await.contains("a run that hadn't finished"));
    assert_eq!(world.resolve(&shown[0].id, Take::Local).await.counts.failed, 29);
    assert_eq!(world.resolve(&world.items().await[0].group, Take::Local).await.counts.failed, 0);
}

async fn the_pages_of_one_listing_give_a_group_one_id(mut world: World) {
    PEOPLE.push(&mut world).await;
    world.source.rows("/people", unfit(4));
    world.run().await;
    let mut cursor = world.engine.items(world.plan(), None);
    let first = cursor.find(|_| true, 2).await.unwrap();
    world.source.rows("/people", unfit(9));
    world.run().await;
    let mut later = world.engine.items(world.plan(), None).starting_at(cursor.position().as_deref()).unwrap();
    let second = later.find(|_| true, 9).await.unwrap();
    assert_eq!(second[0].group, first[0].group);
    assert_eq!(world.resolve(&second[0].group, Take::Local).await.counts.failed, 5);
}

async fn what_format_1_left_is_decided_as_it_was_meant(mut world: World) {
    open_conflicts(&mut world).await;
    let state = world.engine.ports().state.clone();
    let stored = state.get("staff/mappings", "people").await.unwrap().unwrap();
    let mut mapping: Value = serde_json::from_slice(&stored.body).unwrap();
    mapping.as_object_mut().unwrap().remove("horizon").unwrap();
    state.put("staff/mappings", "people", mapping.to_string().into(), Some(stored.revision)).await.unwrap().unwrap();
    let shown = world.items().await;
    for (item, take, at) in [(&shown[0], "source", shown[0].since), (&shown[1], "source", Default::default())] {
        let id = item.id.split('-').next().unwrap();
        let decision =
            json!({ "format": 1, "item": id, "mapping": "people", "take": take, "at": at, "needsRead": false });
        state.put("staff/decisions", id, decision.to_string().into(), None).await.unwrap().unwrap();
    }
    assert!(shown.iter().all(|item| item.is_covered_by(&shown[0].group)));
    assert_eq!(outcome(&world.run().await), "partial: read 3, updated 1, unchanged 2, conflicts 2");
    assert_eq!(outcome(&world.resolve(&shown[0].group, Take::Source).await), "succeeded: updated 2");
}
