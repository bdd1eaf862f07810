//! What is particular to state in PostgreSQL: its schema, and processes that fall silent.

use std::future::pending;

use inlet_plan::StateDatabase;
use inlet_ports::{Change, Ports};
use inlet_postgres_host::Heartbeat;
use inlet_tests::memory::Memory;
use inlet_tests::postgres::{Database, Postgres};
use inlet_tests::waiting::until;
use inlet_value::{KeyHash, Result};

async fn open(settings: &StateDatabase) -> Result<(Ports, Heartbeat)> {
    inlet_postgres_host::open(settings, Memory::new().ports()).await
}

async fn refusal(settings: &StateDatabase) -> String {
    open(settings).await.err().expect("it is refused").to_string()
}

#[tokio::test]
async fn a_silent_process_is_gone_and_changes_nothing_any_more() {
    let database = Database::with("").await;
    let settings = database.for_state(database.url(), 4);
    let (watcher, _heartbeat) = open(&settings).await.unwrap();
    // This one believes itself enrolled for minutes, as one that was frozen does.
    let (frozen, heartbeat) = open(&database.for_state(database.url(), 600)).await.unwrap();
    assert!(!watcher.workers.is_gone(&frozen.workers.me()));
    drop(heartbeat);
    database.run("UPDATE inlet_workers SET alive_until = now() WHERE number = 2").await;
    until("that holds", async || watcher.workers.is_gone(&frozen.workers.me())).await;

    let change = Change { key: KeyHash::of(["a"]), value: Some("late".into()) };
    assert!(frozen.ledger.write("links", vec![change]).await.unwrap_err().to_string().contains("lost contact"));
    frozen.state.put("runs", "a", "late".into(), None).await.unwrap_err();
    frozen.staging.put("journals/a", "late".into()).await.unwrap_err();
    assert_eq!(
        database
            .ask("SELECT 1 FROM inlet_ledger UNION SELECT 1 FROM inlet_documents UNION SELECT 1 FROM inlet_objects")
            .await,
        [""; 0]
    );

    let (leaving, heartbeat) = open(&database.for_state(database.url(), 600)).await.unwrap();
    heartbeat.leave().await.unwrap();
    until("that holds", async || watcher.workers.is_gone(&leaving.workers.me())).await;
}

#[tokio::test]
async fn a_process_that_is_cut_off_drops_its_work_and_comes_back_as_another() {
    let database = Database::with("").await;
    let (ports, heartbeat) = open(&database.for_state(database.url(), 4)).await.unwrap();
    let (presence, first) = (heartbeat.presence(), ports.workers.me());
    let cut_off = async {
        database.run("BEGIN; LOCK TABLE inlet_workers").await;
        pending::<()>().await;
    };
    assert_eq!(presence.while_enrolled(cut_off).await, None);
    database.run("ROLLBACK").await;
    until("that holds", async || ports.workers.me() != first && ports.workers.is_gone(&first)).await;
    assert!(ports.state.put("runs", "a", "".into(), None).await.unwrap().is_some());
}

#[tokio::test]
async fn a_wrong_url_missing_rights_or_a_newer_schema_stop_before_any_write() {
    let (owner, guest) = (Database::with("").await, Database::with("").await);
    let own = owner.for_state(owner.url(), 600);
    let elsewhere = owner.for_state(format!("{}_not", owner.url()), 600);
    assert!(refusal(&elsewhere).await.contains(r#"database "postgres_not" does not exist"#));
    assert!(
        refusal(&StateDatabase { schema: "inlet".to_owned(), ..own.clone() })
            .await
            .contains("permission denied for database")
    );

    open(&own).await.unwrap().1.leave().await.unwrap();
    let as_guest = owner.for_state(guest.url(), 600);
    assert!(refusal(&as_guest).await.contains("lacks rights in the schema"));
    let (schema, user) = (&owner.user, &guest.user);
    owner
        .run(&format!("GRANT USAGE ON SCHEMA {schema} TO {user}; GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {user}"))
        .await;
    owner.run(&format!("REVOKE DELETE ON inlet_ledger FROM {user}")).await;
    assert!(refusal(&as_guest).await.contains(": DELETE on inlet_ledger."));

    owner.run("UPDATE inlet_installation SET version = 99").await;
    assert!(refusal(&own).await.contains("99"));
    assert_eq!(
        owner.ask("SELECT last_worker, (SELECT count(*) FROM inlet_workers) FROM inlet_installation").await,
        ["1|0"]
    );
}

#[tokio::test]
async fn processes_that_start_together_create_one_schema_of_any_name() {
    let database = Database::with("").await;
    Postgres::shared().administer(&format!("GRANT CREATE ON DATABASE postgres TO {}", database.user)).await;
    let settings = StateDatabase {
        schema: format!(r#"My "{}"; --"#, database.user),
        ..database.for_state(database.pooled_url(), 600)
    };
    let opened = futures::future::try_join_all([(); 4].map(|()| open(&settings))).await.unwrap();
    let workers: std::collections::BTreeSet<_> = opened.iter().map(|(ports, _)| ports.workers.me().0).collect();
    assert_eq!(workers.len(), 4);
}
