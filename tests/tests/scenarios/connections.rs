//! Connecting and disconnecting accounts, and where their credentials go.

use inlet_engine::{Connect, Engine, ImportOptions, Status, Trigger};
use inlet_ports::SECRET_KEY;
use inlet_tests::memory::Memory;
use inlet_tests::source::{Answer, TestSource};
use inlet_tests::world::{World, outcome};
use inlet_vault::Keyring;
use serde_json::json;

use crate::accounts::{PACKAGE, contacts, enter, entered, listed, open, overview, package_with, run, serve};
use crate::transfers::{contents, engine_over};

scenarios!(
    a_connection_makes_no_version_and_keeps_its_links_while_it_is_away,
    the_key_changes_without_a_gap;
    a_change_to_the_package_reaches_every_connection,
    a_connections_items_are_listed_before_its_summary_is_renewed,
);

async fn a_connections_items_are_listed_before_its_summary_is_renewed(mut world: World) {
    open(&mut world, PACKAGE, &["north"]).await;
    // Enough rows for several steps.
    serve(&world, "north", "contacts", (0..60).map(|id| json!({ "id": format!("no {id}") })).collect());
    let run = world.engine.request("saas.north", "crm", Default::default(), Trigger::Manual).await.unwrap();
    while world.items().await.is_empty() {
        assert!(world.step().await);
    }
    assert_eq!(world.engine.run("saas", &run).await.unwrap().ended_at, None);
}

async fn a_connection_makes_no_version_and_keeps_its_links_while_it_is_away(mut world: World) {
    open(&mut world, PACKAGE, &["north"]).await;
    run(&world, "north").await;
    assert_eq!(world.engine.versions("saas", None, 9).await.unwrap().len(), 1);
    let waiting = world.engine.request("saas.north", "crm", Default::default(), Trigger::Manual).await.unwrap();
    assert_eq!(
        world.engine.disconnect("saas", "crm", Some("north")).await.unwrap().stopped,
        std::slice::from_ref(&waiting)
    );
    assert_eq!(world.finish(&waiting).await.status, Status::Stopped);
    assert!(world.engine.vault().next_page("", &mut None).await.unwrap().is_none());
    assert_eq!(world.all("contact").await.len(), 3);

    let lacking = enter(&world, Connect { secrets: [].into(), ..entered("north") }).await.unwrap_err();
    assert!(lacking.to_string().contains("needs the secret input `token`"), "{lacking}");
    enter(&world, Connect { inputs: [].into(), ..entered("north") }).await.unwrap();
    assert_eq!(outcome(&run(&world, "north").await), "succeeded: read 3, unchanged 3");
}

async fn a_change_to_the_package_reaches_every_connection(mut world: World) {
    open(&mut world, PACKAGE, &["north", "south"]).await;
    world.push(&package_with("{ target: city }", "{ target: city, expr: connection.account }")).await;
    for key in ["north", "south"] {
        run(&world, key).await;
    }
    assert_eq!(world.column("contact", "city").await, ["north", "north", "north", "south", "south", "south"]);

    world.push(&package_with("token: secret,", "token: secret, region: text,")).await;
    assert!(listed(&world).await.iter().all(|it| it.reasons[0].contains("`region`")), "{:?}", listed(&world).await);
    enter(&world, Connect { inputs: [("region".into(), "eu".into())].into(), secrets: [].into(), ..entered("north") })
        .await
        .unwrap();
    assert_eq!(run(&world, "north").await.counts.updated, 3);
    assert_eq!(overview(&world).await, ["north Connected Green 3 0", "south NeedsReconnecting Red 3 0"]);
}

async fn the_key_changes_without_a_gap(mut world: World) {
    let (old, new) = ("the-old-key-0123456789", "the-new-key-0123456789");
    world.host.set(SECRET_KEY, old);
    open(&mut world, PACKAGE, &["north", "south"]).await;
    world.host.set(SECRET_KEY, new);
    assert!(run(&world, "north").await.error.unwrap().contains(SECRET_KEY));
    assert_eq!(world.engine.vault().rekey().await.unwrap().unreadable.len(), 2);

    world.host.set(SECRET_KEY, &format!("{new},{old}"));
    assert_eq!(run(&world, "north").await.status, Status::Succeeded);
    assert_eq!(
        json!(world.engine.vault().rekey().await.unwrap()),
        json!({ "changed": 2, "unchanged": 0, "unreadable": [] })
    );
    world.host.set(SECRET_KEY, new);
    assert_eq!(run(&world, "south").await.status, Status::Succeeded);
}

#[tokio::test]
async fn what_is_entered_wrongly_is_named_and_changes_nothing() {
    let mut world = World::memory().await;
    open(&mut world, PACKAGE, &["north"]).await;
    let with_input =
        |name: &str, value: &str| Connect { inputs: [(name.into(), value.into())].into(), ..entered("north") };
    for (request, expected) in [
        (Connect { secrets: [("token".into(), "marked-wrong".into())].into(), ..entered("north") }, "401"),
        (with_input("size", "many"), "`size` is no integer"),
        (with_input("acount", "north"), "`account`"),
        (with_input("token", "marked-token-north"), "is a secret"),
        (with_input("account", " "), "is empty"),
        (with_input("account", "a\r\nb"), "line break"),
        (with_input("account", ".."), "account"),
        (with_input("account", &"a".repeat(3000)), "2 kB"),
        (Connect { key: Some("North".into()), ..entered("north") }, "only in letter case"),
        (Connect { key: Some("a/b".into()), ..entered("north") }, "can't be a connection's key"),
        (Connect { key: None, ..entered("north") }, "needs a key"),
        (Connect { key: Some("east".into()), inputs: [].into(), ..entered("north") }, "needs the input `account`"),
    ] {
        let fault = enter(&world, request).await.unwrap_err().to_string();
        assert!(fault.contains(expected) && !fault.contains("marked"), "{fault}");
    }
    assert_eq!((run(&world, "north").await.status, listed(&world).await.len()), (Status::Succeeded, 1));
    assert_eq!(world.engine.vault().next_page("", &mut None).await.unwrap().unwrap().len(), 1);

    world.source.forget_requests();
    enter(&world, with_input("account", "../south?x=#")).await.unwrap_err();
    assert!(
        world.source.requests().iter().all(|request| request.path == "/..%2Fsouth%3Fx%3D%23/contacts"),
        "{:?}",
        world.source.targets()
    );
}

#[tokio::test]
async fn a_changed_address_never_gets_an_old_credential() {
    let (mut world, other) = (World::memory().await, TestSource::start().await);
    open(&mut world, PACKAGE, &["north"]).await;
    world.push(&package_with("SOURCE", other.url())).await;
    assert!(run(&world, "north").await.error.unwrap().contains("entered for another address"));
    assert_eq!(overview(&world).await, ["north NeedsReconnecting Red 0 0"]);
    let again = enter(&world, Connect { secrets: [].into(), ..entered("north") }).await.unwrap_err();
    assert!(again.to_string().contains("entered for another address"), "{again}");

    // The address as an input.
    world.push(&package_with("'SOURCE/{connection.account}'", "{ connection: account }")).await;
    let at = |url: &str| Connect {
        inputs: [("account".into(), format!("{url}/north"))].into(),
        secrets: [].into(),
        ..entered("north")
    };
    enter(&world, at(other.url())).await.unwrap_err();
    enter(&world, at(world.source.url())).await.unwrap();
    assert_eq!((run(&world, "north").await.status, other.requests().len()), (Status::Succeeded, 0));
}

#[tokio::test]
async fn an_address_from_the_api_is_dialled_only_if_it_is_allowed() {
    let (mut world, other) = (World::memory().await, TestSource::start().await);
    world.push(&package_with("'SOURCE/{connection.account}'", "{ connection: account }")).await;
    serve(&world, "north", "contacts", contacts([1], "Rome"));
    let by_name = world.source.url().replace("127.0.0.1", "localhost");
    let at = |url: &str| Connect {
        inputs: [("account".into(), format!("{url}/north"))].into(),
        is_through_api: true,
        ..entered("north")
    };
    for url in [world.source.url(), &by_name] {
        assert!(enter(&world, at(url)).await.unwrap_err().to_string().contains("INLET_ALLOWED_HOSTS"));
    }
    assert!(world.source.requests().is_empty());

    world.host.set("INLET_ALLOWED_HOSTS", "localhost");
    enter(&world, at(&by_name)).await.unwrap();
    world.source.answers("/north/contacts", [Answer::status(302).header("location", other.url())]);
    assert!(run(&world, "north").await.error.unwrap().contains("INLET_ALLOWED_HOSTS"));
    assert!(other.requests().is_empty());
}

async fn export(engine: &Engine) -> Vec<u8> {
    let mut file = Vec::new();
    engine.export_state("saas", "inlet.yaml", &mut file).await.unwrap();
    file
}

#[tokio::test]
async fn no_credential_is_in_the_state_an_export_an_item_or_an_event() {
    let memory = Memory::new();
    let mut world = World::over(memory.ports(), None).await;
    open(&mut world, PACKAGE, &["north", "south"]).await;
    serve(
        &world,
        "north",
        "contacts",
        json!([{ "id": 1, "city": "?key=marked-token-north" }, { "id": "x", "self": "marked-token-north" }]),
    );
    world
        .source
        .answers("/south/contacts", [Answer::json(json!({ "error": "marked-token-south is wrong" })).with_status(403)]);
    let runs = [run(&world, "north").await, run(&world, "south").await];
    assert_eq!((runs[0].counts.failed, runs[1].status), (2, Status::Failed));

    let mut all = export(&world.engine).await;
    all.extend(contents(&memory).into_values().flatten());
    let events = Vec::from_iter(world.host.events.lock().unwrap().iter().map(|event| event.summary.clone()));
    all.extend(
        json!([runs, world.items().await, listed(&world).await, events, world.records("contact").await])
            .to_string()
            .bytes(),
    );
    let all = String::from_utf8_lossy(&all);
    assert!(all.contains("is wrong") && all.contains("?key=") && !all.contains("marked-token"));
}

#[tokio::test]
async fn connections_move_with_the_state_if_their_key_comes_along() {
    let (mut world, there) = (World::memory().await, Memory::new());
    world.host.set(SECRET_KEY, "the-key-of-the-old-host");
    open(&mut world, PACKAGE, &["north", "south"]).await;
    run(&world, "north").await;
    world.edit("contact", "north 1", json!({ "city": "Oslo" })).await;
    let (file, engine) = (export(&world.engine).await, engine_over(&there));
    let refused = engine.import_state("", &file[..], ImportOptions::default()).await.unwrap_err();
    assert!(refused.to_string().contains(SECRET_KEY), "{refused}");

    let inlet_ports::Ports { state, ledger, staging, secrets, .. } = there.ports();
    world.engine = Engine::new(
        inlet_ports::Ports { state, ledger, staging, secrets, ..world.engine.ports().clone() },
        inlet_engine::Budgets::local(),
    );
    engine
        .import_state("", &file[..], ImportOptions { without_credentials: true, may_replace: true, keyring: None })
        .await
        .unwrap();
    assert!(
        listed(&world).await.iter().all(|it| it.state == inlet_engine::ConnectionState::NeedsReconnecting),
        "{:?}",
        listed(&world).await
    );

    let keyring = Keyring::parse(&"the-key-of-the-old-host".into()).ok();
    engine
        .import_state("", &file[..], ImportOptions { without_credentials: false, may_replace: true, keyring })
        .await
        .unwrap();
    serve(&world, "north", "contacts", contacts(1..=3, "Bern"));
    assert_eq!(run(&world, "north").await.counts.conflicts, 1);
    assert_eq!(run(&world, "south").await.counts.created, 3);
}
