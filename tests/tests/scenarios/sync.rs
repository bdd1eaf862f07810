//! Clocks, webhooks, `after` and health. A world's clock starts at 10:00 UTC on 1 June 2030.

use inlet_engine::{Light, Status, WebhookAnswer};
use inlet_tests::source::Answer;
use inlet_tests::world::World;
use serde_json::json;

use crate::people::people;

scenarios!(
    automatic_sync_begins_after_the_first_import_and_obeys_its_switch;
    cron_follows_its_time_zone,
    undo_pauses_automatic_sync_until_the_next_manual_run,
    a_webhook_call_proves_itself_and_a_burst_is_one_run,
    after_posts_each_runs_summary_and_its_failure_fails_no_run,
    health_follows_failures_and_staleness,
);

async fn push(world: &mut World, importer: &str, mapping: &str) {
    let package = format!(
        "key: staff
services: [{{ key: app, url: 'SOURCE/app', auth: {{ type: bearer, token: {{ secret: APP_TOKEN }} }} }}]
entities: [{{ key: people, fields: {{ number: text, name: text }} }}]
connectors:
  - {{ key: hr, baseUrl: 'SOURCE', actions: [{{ key: people, path: /people }}],
      imports: {{ importers: [{{ key: hr, {importer} }}], mappings: [
        {{ key: people, match: [{{ field: number, expr: id }}], fields: [{{ target: name }}], {mapping} }} ] }} }}"
    );
    world.push(&package).await;
    world.source.rows("/people", people(1..=3));
}

/// Lets the scheduler tick twice after so many minutes, and gives the number of runs so far.
async fn runs_after(world: &World, minutes: u64) -> usize {
    world.pass_minutes(minutes);
    world.engine.tick().await.unwrap();
    world.engine.tick().await.unwrap();
    while world.step().await {}
    world.engine.runs(world.key(), None, None, 99).await.unwrap().len()
}

async fn automatic_sync_begins_after_the_first_import_and_obeys_its_switch(mut world: World) {
    push(&mut world, "everyMinutes: 15", "").await;
    assert_eq!(runs_after(&world, 60).await, 0);
    world.run().await;
    assert_eq!([runs_after(&world, 14).await, runs_after(&world, 1).await, runs_after(&world, 1).await], [1, 2, 2]);
    world.engine.set_sync(world.key(), None, false).await.unwrap();
    assert_eq!(runs_after(&world, 60).await, 2);
    world.engine.set_sync(world.key(), Some("hr"), true).await.unwrap();
    assert_eq!(runs_after(&world, 0).await, 3);
}

#[tokio::test]
async fn a_first_import_that_fails_starts_no_automatic_sync() {
    let mut world = World::memory().await;
    push(&mut world, "everyMinutes: 15", "").await;
    world.source.answers("/people", [Answer::status(403), Answer::json(people([1]))]);
    assert_eq!(world.run().await.status, Status::Failed);
    assert_eq!(runs_after(&world, 60).await, 1);
    world.run().await;
    assert_eq!(runs_after(&world, 15).await, 3);
}

async fn cron_follows_its_time_zone(mut world: World) {
    push(&mut world, "cron: '30 13 * * *', timezone: Europe/Berlin", "").await;
    world.run().await;
    assert_eq!(json!(world.engine.status(world.plan()).await.unwrap()[0].next_run), "2030-06-01T11:30:00Z");
    assert_eq!([runs_after(&world, 89).await, runs_after(&world, 1).await, runs_after(&world, 60).await], [1, 2, 2]);
}

async fn undo_pauses_automatic_sync_until_the_next_manual_run(mut world: World) {
    push(&mut world, "everyMinutes: 15, webhook: { secret: { secret: HOOK } }", "").await;
    world.host.set("HOOK", "open sesame");
    world.undo(&world.run().await).await;
    assert_eq!(runs_after(&world, 60).await, 2);
    assert_eq!(call(&world, "authorization", "Bearer open sesame").await, WebhookAnswer::Paused);
    world.run().await;
    assert_eq!(runs_after(&world, 15).await, 4);
}

async fn call(world: &World, header: &str, value: &str) -> WebhookAnswer {
    let header = |name: &str| name.eq_ignore_ascii_case(header).then(|| value.to_owned());
    world.engine.webhook(world.key(), ("hr", None), header, b"what do ya want for nothing?").await.unwrap()
}

async fn a_webhook_call_proves_itself_and_a_burst_is_one_run(mut world: World) {
    // Test case 2 of RFC 4231.
    const SIGNATURE: &str = "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    world.host.set("HOOK", "Jefe");
    push(&mut world, "", "").await;
    assert_eq!(call(&world, "authorization", "Bearer Jefe").await, WebhookAnswer::NotFound);
    push(&mut world, "webhook: { secret: { secret: HOOK } }", "").await;
    let wrong = [
        ("accept", ""),
        ("authorization", "Bearer Jef"),
        ("authorization", "Jefe"),
        ("x-hub-signature-256", &SIGNATURE[..69]),
        ("x-hub-signature-256", "sha256="),
    ];
    for (header, value) in wrong {
        assert_eq!(call(&world, header, value).await, WebhookAnswer::Unauthorized, "{header}: {value}");
    }
    let first = call(&world, "x-hub-signature-256", SIGNATURE).await;
    assert!(matches!(first, WebhookAnswer::Accepted(_)));
    assert_eq!(call(&world, "authorization", "bearer Jefe").await, first);
    world.host.set("HOOK", "\n");
    assert_eq!(call(&world, "authorization", "Bearer ").await, WebhookAnswer::Unauthorized);
    world.host.set("HOOK", "Jefe\r\n");
    assert_eq!(call(&world, "authorization", "Bearer Jefe").await, first);
    assert_eq!(call(&world, "x-hub-signature-256", SIGNATURE).await, first);
    assert_eq!(runs_after(&world, 0).await, 1);
    assert_ne!(call(&world, "authorization", "Bearer Jefe").await, first);
}

async fn after_posts_each_runs_summary_and_its_failure_fails_no_run(mut world: World) {
    push(&mut world, "after: { service: app, operation: recalculate }", "").await;
    world.host.set("APP_TOKEN", "the app's token");
    world.source.answers("/app/recalculate", [Answer::status(503), Answer::status(204), Answer::status(400)]);
    let run = world.run().await;
    let call = world.source.requests().pop().unwrap();
    assert_eq!(
        (&*call.method, call.header("idempotency-key"), call.header("authorization")),
        ("POST", Some(run.run.as_str()), Some("Bearer the app's token"))
    );
    assert_eq!(
        (&call.json()["status"], &call.json()["counts"]["created"], run.notices.len()),
        (&json!("succeeded"), &json!(3), 0)
    );
    let run = world.run().await;
    assert!(run.status == Status::Succeeded && run.notices[0].contains("400"), "{run:?}");
}

async fn health_follows_failures_and_staleness(mut world: World) {
    let health = async |world: &World| world.engine.status(world.plan()).await.unwrap().remove(0).health;
    let limits = "health: { amberFailureRate: 20, redFailureRate: 50, amberStaleMinutes: 60, redStaleMinutes: 120, failedRunIsRed: false }";
    push(&mut world, limits, "").await;
    for (failing, expected) in [(1, Light::Green), (3, Light::Amber), (6, Light::Red), (0, Light::Green)] {
        let mut rows = people(1..=10);
        (0..failing).for_each(|row| rows[row]["name"] = json!({ "not": "text" }));
        world.source.rows("/people", rows);
        world.run().await;
        assert_eq!(health(&world).await, expected, "{failing} of 10");
    }
    for expected in [Light::Amber, Light::Red] {
        world.pass_minutes(61);
        assert_eq!(health(&world).await, expected);
    }
    push(&mut world, limits, "health: { redStaleMinutes: 500 }").await;
    assert_eq!(health(&world).await, Light::Amber);
    world.run().await;
    world.source.route("/people", |_| Answer::status(403));
    world.run().await;
    assert_eq!(health(&world).await, Light::Amber);
    push(&mut world, "", "").await;
    assert_eq!(health(&world).await, Light::Red);
}
