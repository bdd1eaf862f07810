//! Each connection has its own clock, webhook, health and alerts, and none waits for another.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use inlet_engine::{Budgets, Light, RunOptions, RunSummary, Status, Trigger, WebhookAnswer};
use inlet_ports::Clock;
use inlet_tests::memory::Memory;
use inlet_tests::source::Answer;
use inlet_tests::world::World;
use serde_json::json;

use crate::accounts::{contacts, enter, entered, open, overview, package_with, run, serve};

scenarios!(
    clocks_are_spread_and_a_broken_account_stops_no_other;
    a_webhook_after_alerts_and_events_name_the_connection,
);

async fn runs_after(world: &World, minutes: u64) -> Vec<RunSummary> {
    for _ in 0..minutes {
        world.pass_minutes(1);
        world.engine.tick().await.unwrap();
        while world.step().await {}
    }
    world.engine.runs("saas", None, None, 999).await.unwrap()
}

async fn clocks_are_spread_and_a_broken_account_stops_no_other(mut world: World) {
    let keys = ["a", "b", "c", "d", "e", "f"];
    open(&mut world, &package_with("[{ key: crm }]", "[{ key: crm, everyMinutes: 20 }]"), &keys).await;
    world.source.answers("/b/contacts", [Answer::status(500)]);
    assert!(runs_after(&world, 2).await.is_empty(), "a person starts the first import");
    run(&world, "a").await;
    let runs = runs_after(&world, 40).await;
    for key in keys {
        let own = Vec::from_iter(runs.iter().filter(|run| run.connection.as_deref() == Some(key)));
        assert!((2..=3).contains(&own.len()), "{key} has run {} times", own.len());
        assert_eq!(own[0].status, if key == "b" { Status::Failed } else { Status::Succeeded });
    }
    let minutes: BTreeSet<_> = runs[..6].iter().map(|run| run.started_at.unwrap().timestamp() / 60).collect();
    assert!(minutes.len() >= 4, "{minutes:?}");

    let status = world.engine.status(world.plan()).await.unwrap().remove(0);
    let counts = status.connections.unwrap();
    assert_eq!(
        (counts.total, counts.green, counts.red, status.health, status.mappings[0].records),
        (6, 5, 1, Light::Red, 15)
    );
    assert!(status.reasons[0].starts_with("b: "), "{:?}", status.reasons);

    world.engine.set_sync("saas", None, false).await.unwrap();
    assert_eq!(runs_after(&world, 21).await.len(), runs.len());
    world.engine.set_sync("saas", None, true).await.unwrap();
    serve(&world, "new", "contacts", contacts([1], "Rome"));
    serve(&world, "new", "deals", json!([]));
    enter(&world, entered("new")).await.unwrap();
    assert!(runs_after(&world, 1).await.iter().any(|run| run.connection.as_deref() == Some("new")));
}

async fn a_webhook_after_alerts_and_events_name_the_connection(mut world: World) {
    let importer =
        "[{ key: crm, webhook: { secret: { connection: token } }, after: { service: app, operation: done } }]";
    let package = package_with("[{ key: crm }]", importer)
        + "services: [{ key: app, url: SOURCE }]\nalerts: [{ url: 'SOURCE/alert', format: json }]\n";
    open(&mut world, &package, &["north", "south"]).await;
    world.source.rows("/done", "{}");
    world.source.rows("/alert", "{}");
    world.source.answers("/south/contacts", [Answer::status(403)]);
    let call = async |connection, token: &str| {
        let header =
            |name: &str| name.eq_ignore_ascii_case("authorization").then(|| format!("Bearer marked-token-{token}"));
        world.engine.webhook("saas", ("crm", connection), header, b"").await.unwrap()
    };
    for (connection, token) in [(Some("south"), "north"), (None, "north"), (Some("east"), "east")] {
        assert!(matches!(call(connection, token).await, WebhookAnswer::Unauthorized | WebhookAnswer::NotFound));
    }
    for key in ["north", "south"] {
        let WebhookAnswer::Accepted(run) = call(Some(key), key).await else { panic!("{key} is refused") };
        assert_eq!(world.finish(&run).await.connection.as_deref(), Some(key));
    }
    let named = |path: &str| {
        Vec::from_iter(
            world.source.requests().iter().filter(|it| it.path == path).map(|it| it.json()["connection"].clone()),
        )
    };
    assert_eq!((named("/done"), named("/alert")), (vec![json!("north"), json!("south")], vec![json!("south")]));
    assert_eq!(
        Vec::from_iter(world.host.events.lock().unwrap().iter().map(|it| it.summary["connection"].clone())),
        ["north", "south"]
    );
    assert_eq!(overview(&world).await, ["north Connected Green 3 0", "south Connected Red 0 0"]);
}

#[tokio::test]
async fn with_one_worker_a_slow_and_a_throttled_account_let_the_others_go_first() {
    let budgets = Budgets { time_slice: Duration::from_secs(30), ..Budgets::local() };
    let mut world = World::memory().await.with_budgets(budgets);
    let paged = "path: /contacts, pagination: { type: page, param: page, start: 1 },";
    let keys = ["a-slow", "b-throttled", "c-small"];
    open(&mut world, &package_with("path: /contacts,", paged).replace("retries: 0", "retries: 3"), &keys).await;
    for (key, pages, seconds) in [(keys[0], 20, 20), (keys[2], 1, 0)] {
        let host = world.host.clone();
        world.source.route(&format!("/{key}/contacts"), move |request| {
            host.advance(Duration::from_secs(seconds));
            Answer::json(contacts(
                request.param("page").and_then(|page| page.parse().ok()).filter(|page| *page <= pages),
                "Rome",
            ))
        });
    }
    world.source.answers("/b-throttled/contacts", [Answer::status(429).header("retry-after", 600), Answer::json("[]")]);
    let importers = [&world.plan().importers[0]];
    let began = world.host.now();
    let runs =
        world.engine.request_all(world.plan(), &importers, &RunOptions::default(), Trigger::Manual).await.unwrap();
    let mut seconds = Vec::new();
    for run in &runs {
        let summary = world.finish(run).await;
        assert_eq!(summary.status, Status::Succeeded, "{:?}", summary.error);
        seconds.push((summary.ended_at.unwrap() - began).num_seconds());
    }
    assert!(seconds[0] >= 400 && seconds[1] >= 600 && seconds[2] <= 160, "{seconds:?}");
}

#[tokio::test]
async fn a_round_with_nothing_due_reads_no_more_for_many_connections_than_for_few() {
    let mut reads = Vec::new();
    for count in [3, 30] {
        let (memory, keys) = (Memory::new(), Vec::from_iter((0..count).map(|number| format!("k{number}"))));
        let mut world = World::over(memory.ports(), None).await;
        let package = package_with("[{ key: crm }]", "[{ key: crm, cron: '0 3 * * *' }]");
        open(&mut world, &package, &Vec::from_iter(keys.iter().map(String::as_str))).await;
        run(&world, "k0").await;
        assert_eq!(runs_after(&world, 17).await.len(), count);
        memory.state.documents_read.store(0, Ordering::Relaxed);
        world.engine.tick().await.unwrap();
        reads.push(memory.state.documents_read.load(Ordering::Relaxed));
    }
    assert!(reads[0] == reads[1] && reads[0] > 0, "{reads:?}");
}
