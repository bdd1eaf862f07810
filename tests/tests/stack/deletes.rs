//! The deployed functions confirm absence before they delete.

use std::sync::Mutex;

use inlet_tests::source::Answer;
use serde_json::{Value, json};

use crate::deployment::Deployment;
use crate::shop::Shop;

#[tokio::test(flavor = "multi_thread")]
async fn the_functions_confirm_absence_before_they_delete() {
    let shop = Shop::open(Deployment::shared(), "confirmed", 0).await;
    shop.edit("entity: customer\n", "entity: customer\n          missing: delete\n");
    let row = |id: u32| json!({ "id": id, "name": id.to_string() });
    let lists: [&[u32]; 6] = [&[1, 2, 3, 4, 5, 6], &[1, 2, 3, 4], &[1, 2, 3, 4, 5], &[1, 2, 3, 4, 5], &[1, 2, 3], &[1]];
    let lists = Mutex::new(lists.into_iter());
    shop.source.route("/flaky", move |_| {
        let rows: Value = lists.lock().unwrap().next().unwrap().iter().copied().map(row).collect();
        Answer::json(json!({ "data": rows, "next": null, "total": rows.as_array().unwrap().len().max(3) }))
    });
    shop.source.route("/one/4", move |_| Answer::json(row(4)));
    shop.source.route("/one/5", |_| Answer::status(404));
    shop.edit("path: /customers", "path: /flaky");
    shop.json(&["run"]);

    // Only the first of two reads leaves 5 out.
    assert_eq!(shop.json(&["run"])[0]["counts"]["deleted"], 1);
    assert_eq!(shop.names(), ["1", "2", "3", "4", "5"]);

    let fetching = "      - { key: one, path: '/one/{id}' }
    streams: [{ key: customers, fetchOne: { action: one, args: { id: id } } }]
    imports:";
    shop.edit("    imports:", fetching);
    shop.inlet(&["push"]).expect_status(0);
    shop.json(&["run"]);
    assert_eq!(shop.json(&["run"])[0]["counts"]["deleted"], 1);
    assert_eq!(shop.names(), ["1", "2", "3", "4"]);

    let short = shop.inlet(&["run", "--json"]).expect_status(3).json();
    assert!(short[0]["notices"].to_string().contains("counts 3 rows and sent 1"), "{short:?}");
    assert_eq!(shop.names(), ["1", "2", "3", "4"]);
}
