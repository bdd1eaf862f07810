//! Several importers on one connector.

use inlet_core::run::{Mode, Options, Status};
use inlet_tests::world::{World, outcome};

use crate::shop::{ORDERS, STAMPED_SHOP, Shop, list_orders};

/// Of the importers `first` and `second`, one gets the orders and the other no mapping.
async fn give_orders_to(world: &mut World, importer: &str) {
    let orders = format!("{ORDERS}, importer: {importer}");
    Shop { importers: "{ key: first }, { key: second }", mappings: &[&orders], ..STAMPED_SHOP }.push(world).await;
}

#[tokio::test]
async fn an_importer_waits_for_its_connector_and_needs_no_mapping() {
    let mut world = World::memory().await;
    give_orders_to(&mut world, "first").await;
    list_orders(&world, &[(1, 0)]);
    let (first, second) = (world.request("first").await, world.request("second").await);
    assert_eq!(world.engine.run(world.key(), &second).await.unwrap().status, Status::Waiting);
    assert_eq!(outcome(&world.finish(&first).await), "succeeded: read 1, created 1");
    assert_eq!(world.finish(&second).await.status, Status::Succeeded);
    assert_eq!(world.source.targets(), ["/orders"]);
}

#[tokio::test]
async fn a_mapping_takes_its_links_and_watermark_to_another_importer() {
    let mut world = World::memory().await;
    give_orders_to(&mut world, "first").await;
    list_orders(&world, &[(1, 1), (2, 1)]);
    world.run().await;
    world.delete("order", "1").await;

    give_orders_to(&mut world, "second").await;
    list_orders(&world, &[(1, 5), (2, 5)]);
    let run = world.run_importer("second", Options::default()).await;
    assert_eq!((run.mode, &*outcome(&run)), (Mode::Delta, "succeeded: read 2, updated 1, skipped 1, passedOver 1"));
    assert_eq!(world.source.targets(), ["/orders", "/orders?since=2030-06-01T00:55:00Z"]);
}
