//! Singer taps and Airbyte connectors as child processes.

use inlet_engine::Status;
use inlet_plan::Protocol;
use inlet_tests::program::ScriptedProgram;
use inlet_tests::world::{World, outcome};
use inlet_value::Fault;
use serde_json::json;

use crate::people::{numbers, people, person};

scenarios!(
    one_process_feeds_all_streams_and_resumes_from_its_state;
    a_state_is_kept_only_once_its_rows_are_written,
    a_crash_a_hang_or_a_bad_line_deletes_nothing_and_keeps_no_state,
    a_program_gets_its_secrets_by_no_way_that_others_can_read,
    a_change_log_gives_the_last_row_of_a_key_and_its_deletes,
    a_stream_that_is_never_finished_deletes_nothing,
    a_stream_that_the_program_lacks_is_named,
    a_config_that_the_program_changes_is_kept,
);

const TOKEN: &str = "the-token-0123456789";
const PROTOCOLS: [Protocol; 2] = [Protocol::Singer, Protocol::Airbyte];

/// The program has also the stream `unwanted`.
async fn push(world: &mut World, protocol: Protocol, connector: &str) -> ScriptedProgram {
    let program = ScriptedProgram::new(protocol, &["people", "teams", "unwanted"]);
    program.write("full", &full(&program, 1..=4, "first"));
    world.host.set("TOKEN", TOKEN);
    let keys = program.keys();
    let config = if connector.contains("config") { "" } else { "config: { token: { secret: TOKEN }, size: 2 }," };
    let package = format!(
        "key: staff
entities: [{{ key: person, fields: {{ number: text, name: text }} }}, {{ key: teams, fields: {{ number: text }} }}]
connectors:
  - {{ key: hr, {keys}, {config} imports: {{ mappings: [
        {{ key: people, entity: person, match: [{{ field: number, expr: id }}], fields: [{{ target: name }}], missing: delete }},
        {{ key: teams, match: [{{ field: number, expr: id }}] }}] }}, {connector} }}"
    );
    world.push(&package).await;
    program
}

fn full(program: &ScriptedProgram, ids: std::ops::RangeInclusive<usize>, bookmark: &str) -> String {
    let rows = [("teams", people([1])), ("unwanted", people([9])), ("people", people(ids))];
    rows.map(|(stream, rows)| program.records(stream, &rows) + &program.state(stream, bookmark)).concat()
}

async fn one_process_feeds_all_streams_and_resumes_from_its_state(mut world: World) {
    for protocol in PROTOCOLS {
        let program = push(&mut world, protocol, "").await;
        assert_eq!(world.run().await.counts.read, 5);
        assert_eq!((program.read("starts").lines().count(), &*program.read("given-state")), (1, ""));
        let catalog = program.read("given-catalog");
        assert!(!catalog.contains("unwanted") || catalog.contains(r#""selected":false"#), "{catalog}");

        let changes = program.records("people", &json!([person(2, "Ada", "")]));
        program.write("delta", &(changes + &program.state("people", "second")));
        assert_eq!(outcome(&world.run().await), "succeeded: read 1, updated 1");
        assert!(program.read("given-state").contains("first"));
        world.run().await;
        assert!(program.read("given-state").contains("second"));

        program.write("full", &full(&program, 1..=3, "third"));
        assert_eq!(outcome(&world.run_full().await), "succeeded: read 4, updated 1, unchanged 3, deleted 1");
    }
}

async fn a_state_is_kept_only_once_its_rows_are_written(mut world: World) {
    let program = push(&mut world, Protocol::Airbyte, "").await;
    world.run().await;
    program.write("delta", &(program.records("people", &people([5])) + &program.state("people", "second")));
    world.spy.lose_answer(0, Fault::permanent("the target is read-only"));
    assert_eq!(world.run().await.status, Status::Failed);
    assert_eq!(world.run().await.status, Status::Succeeded);
    assert!(!program.read("given-state").contains("second"));
    assert_eq!(numbers(&world).await, "1 2 3 4 5");
}

async fn a_crash_a_hang_or_a_bad_line_deletes_nothing_and_keeps_no_state(mut world: World) {
    for protocol in PROTOCOLS {
        let program = push(&mut world, protocol, "timeoutSeconds: 1").await;
        world.run().await;
        program.write("full", &full(&program, 1..=3, "doubtful"));
        let error = r#"echo '{"type":"TRACE","trace":{"type":"ERROR","error":{"message":"quota"}}}'"#;
        let mishaps = [
            (&*format!("echo refused {TOKEN} >&2; exit 3"), "failed (exit status: 3): refused"),
            ("kill -9 $$", "signal: 9"),
            ("sleep 60", "was silent for 1 s"),
            (r#"printf '{"type":"RECORD","stre'"#, "of the program's output is no message"),
            ("sleep 60 &", "its output is still open"),
            (error, "quota"),
        ];
        for (then, cause) in mishaps {
            program.write("then", then);
            let run = world.run_full().await;
            let shown = json!(run).to_string();
            assert!(run.status != Status::Succeeded && shown.contains(cause) && !shown.contains(TOKEN), "{shown}");
            assert_eq!(numbers(&world).await, "1 2 3 4");
        }
        program.write("then", "");
        world.run().await;
        assert!(!program.read("given-state").contains("doubtful"));
    }
    let program = push(&mut world, Protocol::Singer, "overrule: [badLine]").await;
    program.write("then", "echo Done.");
    assert_eq!(world.run().await.status, Status::Succeeded);
}

async fn a_program_gets_its_secrets_by_no_way_that_others_can_read(mut world: World) {
    let program = push(&mut world, Protocol::Singer, "environment: { REGION: eu }").await;
    program.write("then", "readlink /dev/fd/3 >place");
    world.run().await;
    assert_eq!(program.read("given-config"), json!({ "token": TOKEN, "size": 2 }).to_string());
    assert_eq!(program.read("starts"), "--config /dev/fd/3 --catalog /dev/fd/4\n");
    assert!(program.read("place").ends_with("(deleted)\n"), "{}", program.read("place"));
    let environment = program.read("environment");
    assert!(environment.contains("REGION=eu") && !environment.contains("CARGO"), "{environment}");
}

async fn a_change_log_gives_the_last_row_of_a_key_and_its_deletes(mut world: World) {
    for (protocol, stamp) in PROTOCOLS.into_iter().zip(["_sdc_deleted_at", "_ab_cdc_deleted_at"]) {
        let program = push(&mut world, protocol, "").await;
        world.run_full().await;
        let log =
            json!([person(1, "Ada", ""), { "id": 2, stamp: "2030-05-01" }, { "id": 1, "name": "Eve", stamp: null }]);
        program.write("delta", &program.records("people", &log));
        assert_eq!(world.run().await.status, Status::Succeeded);
        assert_eq!(world.column("person", "name").await, ["Eve", "Person 3", "Person 4"]);
    }
}

async fn a_stream_that_is_never_finished_deletes_nothing(mut world: World) {
    let program = push(&mut world, Protocol::Airbyte, "").await;
    world.run().await;
    let status = |name, status| {
        let status = json!({ "stream_descriptor": { "name": name }, "status": status });
        format!("{}\n", json!({ "type": "TRACE", "trace": { "type": "STREAM_STATUS", "stream_status": status } }))
    };
    let rows = status("people", "STARTED") + &full(&program, 1..=3, "second") + &status("teams", "COMPLETE");
    program.write("full", &rows);
    assert_eq!(outcome(&world.run_full().await), "partial: read 4, unchanged 4");
    program.write("full", &(rows + &status("people", "COMPLETE")));
    assert_eq!(outcome(&world.run_full().await), "succeeded: read 4, unchanged 4, deleted 1");
}

async fn a_stream_that_the_program_lacks_is_named(mut world: World) {
    let _program = push(&mut world, Protocol::Singer, "actions: [{ key: people, name: peeple }]").await;
    let error = world.run().await.error.unwrap();
    assert!(error.contains("`peeple`") && error.contains("`people`"), "{error}");
}

async fn a_config_that_the_program_changes_is_kept(mut world: World) {
    let program = push(&mut world, Protocol::Airbyte, "config: { refresh_token: { secret: TOKEN }, size: 2 }").await;
    let config = json!({ "refresh_token": "the-next-token", "size": 2 });
    let change = json!({ "type": "CONTROL", "control": { "connectorConfig": { "config": config } } });
    program.write("then", &format!("echo '{change}'; exit 1"));
    assert_eq!(world.run().await.status, Status::Failed);
    for (config, given) in [
        ("config: { refresh_token: { secret: TOKEN }, size: 2 }", r#"{"refresh_token":"the-next-token","size":2}"#),
        ("config: { refresh_token: { secret: TOKEN }, size: 3 }", r#"{"refresh_token":"the-next-token","size":3}"#),
        ("config: { refresh_token: { secret: OTHER } }", r#"{"refresh_token":"another-login"}"#),
    ] {
        world.host.set("OTHER", "another-login");
        let program = push(&mut world, Protocol::Airbyte, config).await;
        world.run().await;
        assert_eq!(program.read("given-config"), given);
    }
}
