//! A child is identified by its parent and its key, and no move is guessed.

use inlet_engine::{Mode, RunSummary, Status};
use inlet_tests::source::Answer;
use inlet_tests::world::World;

use crate::shop::*;

scenarios!(a_key_that_a_delta_adds_to_another_order_stays_in_the_first);

async fn import(world: &mut World, unique_keys: &str) {
    let mapping = LINES.replace("link: order", &format!("link: order, {unique_keys}"));
    Shop { mappings: &[ORDERS, &mapping], ..STAMPED_SHOP }.push(world).await;
    list_orders(world, &[(1, 0), (2, 0), (3, 0)]);
    list_lines(world, &[(1, 1, 0), (2, 2, 1)]);
    world.run().await;
}

/// Runs a delta, and gives it with the number of its requests for all lines.
async fn delta(world: &World, listed: &[(usize, usize, usize)]) -> (RunSummary, usize) {
    list_lines(world, listed);
    world.source.forget_requests();
    let run = world.run().await;
    (run, world.source.targets().iter().filter(|target| *target == "/lines").count())
}

async fn a_key_that_a_delta_adds_to_another_order_stays_in_the_first(mut world: World) {
    import(&mut world, "").await;
    let (run, full_reads) = delta(&world, &[(1, 1, 0), (2, 2, 1), (3, 1, 5)]).await;
    assert_eq!((run.status, full_reads, run.mappings[0].mode), (Status::Succeeded, 1, Mode::Full));
    assert!(run.notices[0].contains("`composite.uniqueKeys`"), "{:?}", run.notices);
    assert_eq!(lines(&world).await, ["1×0", "2×1", "1×5"]);

    // A change to one of the two needs no full read, and a move of one does.
    assert_eq!(delta(&world, &[(1, 1, 0), (2, 2, 1), (3, 1, 6)]).await.1, 0);
    assert_eq!(delta(&world, &[(2, 1, 7), (2, 2, 1), (3, 1, 6)]).await.1, 2);
    assert_eq!(lines(&world).await, ["", "1×7 2×1", "1×6"]);
}

#[tokio::test]
async fn a_line_that_moves_on_a_delta_is_settled_as_the_package_says() {
    for (unique_keys, full_reads, first) in [("", 2, ""), ("uniqueKeys: true", 0, ""), ("uniqueKeys: false", 0, "1×0")]
    {
        let mut world = World::memory().await;
        import(&mut world, unique_keys).await;
        let (run, reads) = delta(&world, &[(3, 1, 5), (2, 2, 1)]).await;
        assert_eq!((run.status, reads), (Status::Succeeded, full_reads), "{unique_keys}");
        assert_eq!(lines(&world).await, [first, "2×1", "1×5"], "{unique_keys}");
        assert_eq!(delta(&world, &[(3, 1, 5), (2, 2, 1)]).await.1, 0, "{unique_keys}");
        world.run_full().await;
        assert_eq!(lines(&world).await, ["", "2×1", "1×5"], "{unique_keys}");
    }
}

#[tokio::test]
async fn all_lines_of_a_small_shop_may_move_at_once() {
    let mut world = World::memory().await;
    import(&mut world, "").await;
    assert_eq!(delta(&world, &[(3, 1, 5), (3, 2, 5)]).await.0.status, Status::Succeeded);
    assert_eq!(lines(&world).await, ["", "", "1×5 2×5"]);
}

#[tokio::test]
async fn any_number_of_lines_may_move_while_the_guard_holds_other_deletes() {
    let mut world = World::memory().await;
    import(&mut world, "").await;
    let in_order = |order: usize, at: usize, ids: std::ops::Range<usize>| ids.map(move |id| (order, id, at));
    delta(&world, &Vec::from_iter(in_order(1, 2, 10..40).chain(in_order(2, 2, 40..60)))).await;
    let (run, _) = delta(&world, &Vec::from_iter(in_order(3, 5, 10..40))).await;
    assert_eq!((run.status, run.counts.held), (Status::Partial, 22));
    let sizes = async || lines(&world).await.iter().map(|lines| lines.split(' ').count()).collect::<Vec<_>>();
    assert_eq!(sizes().await, [1, 21, 30]);
    assert_eq!(delta(&world, &Vec::from_iter(in_order(1, 6, 10..39).chain([(3, 39, 5)]))).await.0.counts.held, 22);
    assert_eq!(sizes().await, [30, 21, 1]);
}

#[tokio::test]
async fn a_key_that_only_the_first_full_read_leaves_out_of_its_order_stays() {
    let mut world = World::memory().await;
    import(&mut world, "").await;
    let answer = |lines: &[(usize, usize, usize)]| {
        Answer::json(lines.iter().map(|(order, id, at)| line(*order, *id, *at)).collect::<serde_json::Value>())
    };
    let (short, whole) = (answer(&[(2, 2, 1), (3, 1, 5)]), answer(&[(1, 1, 0), (2, 2, 1), (3, 1, 5)]));
    world.source.answers("/lines", [answer(&[(3, 1, 5)]), short, whole]);
    world.run().await;
    assert_eq!(lines(&world).await, ["1×0", "2×1", "1×5"]);
}

#[tokio::test]
async fn a_move_whose_full_read_fails_is_settled_by_the_next_run() {
    let mut world = World::memory().await;
    import(&mut world, "").await;
    let moved = Answer::json(serde_json::json!([line(3, 1, 5)]));
    world.source.answers("/lines", [moved, Answer::status(403)]);
    assert_eq!(world.run().await.status, Status::Failed);
    assert_eq!(lines(&world).await, ["1×0", "2×1", ""]);
    delta(&world, &[(3, 1, 5), (2, 2, 1)]).await;
    assert_eq!(lines(&world).await, ["", "2×1", "1×5"]);
}

#[tokio::test]
async fn keys_that_are_wrongly_declared_unique_are_named() {
    let mut world = World::memory().await;
    import(&mut world, "uniqueKeys: true").await;
    assert_eq!(world.run_full().await.notices, [""; 0]);
    list_lines(&world, &[(1, 1, 0), (2, 1, 1), (2, 2, 1)]);
    let notices = world.run_full().await.notices;
    assert!(notices[0].contains("the source lists keys under several parents (1 of them)"), "{notices:?}");
}

#[tokio::test]
async fn an_order_that_is_back_in_a_delta_has_only_the_lines_that_are_back_with_it() {
    let mut world = World::memory().await;
    import(&mut world, "").await;
    delta(&world, &[(1, 1, 0), (1, 3, 1), (1, 4, 1), (2, 2, 2)]).await;
    list_orders(&world, &[(2, 0), (3, 2)]);
    list_lines(&world, &[(2, 2, 4), (3, 3, 3)]);
    world.run_full().await;
    assert_eq!(lines(&world).await, ["1×0 3×1 4×1", "2×4", "3×3"]);
    assert_eq!(delta(&world, &[(2, 2, 4), (3, 3, 3)]).await.1, 0);

    list_orders(&world, &[(1, 5), (2, 0), (3, 2)]);
    let listed = [(1, 1, 0), (2, 2, 4), (3, 3, 3)];
    assert_eq!(delta(&world, &listed).await.0.status, Status::Succeeded);
    assert_eq!(lines(&world).await, ["1×0", "2×4", "3×3"]);
    assert_eq!(delta(&world, &listed).await.1, 0);
}

#[tokio::test]
async fn so_has_an_order_that_a_marker_in_a_delta_had_deleted() {
    let mut world = World::memory().await;
    Shop { mappings: &[&format!("{ORDERS}, deletes: {{ marker: gone }}"), LINES], ..STAMPED_SHOP }
        .push(&mut world)
        .await;
    let list = |at, gone| {
        let orders = serde_json::json!([{ "id": 1, "gone": gone, "at": hour(at) }, { "id": 2, "at": hour(0) }]);
        crate::people::list_changes(&world, "/orders", orders);
    };
    list(1, false);
    delta(&world, &[(1, 1, 0), (1, 3, 0), (2, 2, 2)]).await;
    list(3, true);
    for _ in 0..2 {
        assert_eq!(delta(&world, &[(2, 2, 2)]).await.1, 0);
    }
    list(5, false);
    delta(&world, &[(1, 3, 0), (1, 4, 5), (2, 2, 2)]).await;
    assert_eq!(lines(&world).await, ["3×0 4×5", "2×2"]);
}
