//! One message when an importer's health changes, one when it recovers, and none in between.

use inlet_engine::RunOptions;
use inlet_tests::source::{Answer, Request};
use inlet_tests::world::World;
use serde_json::{Value, json};

use crate::people::people;

scenarios!(each_change_of_health_is_told_once);

async fn watch(world: &mut World, formats: &[&str]) {
    let mut alerts = Vec::new();
    for format in formats {
        world.host.set(format, &format!("{}/hook/{format}?sig=marked-secret", world.source.url()));
        world.source.route(&format!("/hook/{format}"), |_| Answer::bytes("text/plain", "ok"));
        alerts.push(format!("{{ url: {{ secret: {format} }}, format: {format} }}"));
    }
    let package = format!(
        "key: staff
alerts: [{}]
entities: [{{ key: person, fields: {{ number: integer, name: text }} }}]
connectors:
  - {{ key: hr, baseUrl: 'SOURCE', retries: 0, actions: [{{ key: people, path: /people }}],
      imports: {{ importers: [{{ key: hr, health: {{ amberStaleMinutes: 60 }} }}],
        mappings: [{{ key: people, entity: person, match: [{{ field: number, expr: id }}], fields: [{{ target: name }}] }}] }} }}",
        alerts.join(", ")
    );
    world.engine = world.engine.clone().with_console_url(Some("https://inlet.example.com/"));
    world.push(&package).await;
    world.source.rows("/people", people(1..=3));
    world.run().await;
}

fn posts(world: &World, format: &str) -> Vec<Request> {
    world.source.requests().into_iter().filter(|request| request.path == format!("/hook/{format}")).collect()
}

fn told(world: &World) -> Vec<String> {
    posts(world, "json").iter().map(|post| post.json()["health"].as_str().unwrap().to_owned()).collect()
}

async fn each_change_of_health_is_told_once(mut world: World) {
    watch(&mut world, &["json"]).await;
    world.source.route("/people", |_| Answer::status(401));
    world.run_with(RunOptions { dry_run: true, ..RunOptions::default() }).await;
    assert_eq!(told(&world), [""; 0]);
    let failed = world.run().await;
    assert_eq!(told(&world), ["red"]);
    world.run().await;
    world.pass_minutes(2);
    world.engine.tick().await.unwrap();
    world.source.rows("/people", people(1..=3));
    world.run().await;
    world.run().await;
    assert_eq!(told(&world), ["red", "green"]);

    world.pass_minutes(61);
    futures::future::try_join_all([(); 3].map(|()| world.engine.tick())).await.unwrap();
    assert_eq!(told(&world), ["red", "green", "amber"]);

    let (first, link) = (&posts(&world, "json")[0], format!("https://inlet.example.com/#/staff/runs/{}", failed.run));
    let message = first.json();
    assert_eq!(first.query, "sig=marked-secret");
    assert_eq!(
        [&message["previous"], &message["causes"][0], &message["link"]],
        ["green", &failed.error.unwrap(), &link]
    );
}

#[tokio::test]
async fn a_receiver_that_is_down_is_tried_again_and_holds_up_nobody() {
    let mut world = World::memory().await;
    watch(&mut world, &["json", "slack"]).await;
    world.source.answers("/hook/json", [Answer::status(503), Answer::status(200)]);
    world.source.route("/people", |_| Answer::status(401));
    world.run().await;
    world.engine.tick().await.unwrap();
    assert_eq!(told(&world), ["red"]);
    for _ in 0..3 {
        world.pass_minutes(1);
        world.engine.tick().await.unwrap();
    }
    let [first, second] = &posts(&world, "json")[..] else { panic!("{:?}", told(&world)) };
    assert_eq!(first.header("idempotency-key").unwrap(), second.header("idempotency-key").unwrap());
    assert_eq!(posts(&world, "slack").len(), 1);
}

#[tokio::test]
async fn a_sources_text_stays_text() {
    let mut world = World::memory().await;
    watch(&mut world, &["slack", "teams"]).await;
    world
        .source
        .route("/people", |_| Answer::bytes("text/plain", "no <!channel> [pay](http://x) & *now*").with_status(400));
    world.run().await;

    let slack = posts(&world, "slack")[0].json();
    let cause = &slack["blocks"][1]["text"];
    assert_eq!((&slack["text"], &cause["type"]), (&json!("Inlet: hr in staff is red"), &json!("plain_text")));
    assert!(cause["text"].as_str().unwrap().contains("no &lt;!channel&gt; [pay](http://x) &amp; *now*"), "{slack}");

    let teams = posts(&world, "teams")[0].json();
    let blocks = teams["attachments"][0]["content"]["body"].as_array().unwrap();
    assert!(
        blocks.iter().all(|block: &Value| block["type"] == "RichTextBlock" && block["inlines"][0]["type"] == "TextRun")
    );
    assert!(blocks[1]["inlines"][0]["text"].as_str().unwrap().contains("<!channel> [pay](http://x)"), "{teams}");
}
