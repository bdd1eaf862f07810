use inlet_tests::source::Answer;
use serde_json::json;

use crate::rig::{Rig, rows};

/// The bounds that were asked for. The clock stands at 2030-06-01T10:00:00Z.
async fn bounds(since: Option<&str>, window: &str, stream: &str) -> Vec<String> {
    let rig = Rig { since: since.map(|since| since.parse().unwrap()), resumes: false, ..Rig::start().await };
    rig.source.route("/items", |request| {
        Answer::json(json!([{ "id": format!("{} {}", request.param("from").unwrap(), request.param("to").unwrap()) }]))
    });
    let connector = format!(
        "actions: [{{ key: items, path: /items }}],
         streams: [{{ key: items, window: {{ startArg: from, endArg: to, {window} }}, {stream} }}]"
    );
    rig.read(&connector).await.column("id").split(',').map(str::to_owned).collect()
}

#[tokio::test]
async fn windows_meet_at_their_seams_and_the_last_one_takes_in_the_present() {
    let days = ["2030-05-12 2030-05-22", "2030-05-22 2030-06-01", "2030-06-01 2030-06-02"];
    assert_eq!(bounds(None, "from: 2030-05-12, days: 10", "").await, days);
    let instants = ["2030-05-30T10:00:00Z 2030-05-31T10:00:00Z", "2030-05-31T10:00:00Z 2030-06-01T10:00:01Z"];
    assert_eq!(bounds(None, "from: '2030-05-30T10:00:00Z', days: 1", "").await, instants);
}

#[tokio::test]
async fn windows_keep_to_midnight_when_the_clocks_change() {
    let window = "from: 2030-03-01, days: 60, timezone: Europe/Berlin, format: iso";
    assert_eq!(bounds(None, window, "").await[0], "2030-03-01T00:00:00+01:00 2030-04-30T00:00:00+02:00");
}

#[tokio::test]
async fn a_delta_skips_earlier_windows_only_if_they_are_cut_by_the_change_stamp() {
    let (since, window) = (Some("2030-05-30T08:00:00Z"), "from: 2030-05-12, days: 10");
    assert_eq!(bounds(since, window, "incremental: { field: at, arg: from }").await, ["2030-05-30 2030-06-02"]);
    assert_eq!(bounds(since, window, "incremental: { field: at, arg: since }").await.len(), 3);
    assert_eq!(bounds(since, window, "incremental: { field: at }").await.len(), 3);
}

#[tokio::test]
async fn each_parent_is_read_through_every_window() {
    let rig = Rig::start().await;
    rig.source.rows("/shops", rows([1, 2]));
    rig.source.route("/shops/*", |request| Answer::json(json!([{ "id": request.path[7..] }])));
    let connector = "actions: [{ key: shops, path: /shops }, { key: sales, path: '/shops/{shop}/{from}' }],
        streams: [{ key: items, action: sales, each: { stream: shops, args: { shop: id } },
                    window: { from: 2030-05-12, days: 15, startArg: from, endArg: to } }]";
    let outcome = rig.read(connector).await;
    outcome.assert_complete("1/2030-05-12,2/2030-05-12,1/2030-05-27,2/2030-05-27");
    assert_eq!(outcome.finished(), "1,2");
}
