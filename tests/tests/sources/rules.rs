use inlet_tests::source::Answer;
use serde_json::json;

use crate::rig::{Outcome, Rig, rows};

/// Reads pages of one row, of which the second is `trouble`.
async fn read(trouble: Answer, rules: &str) -> (Outcome, usize) {
    let rig = Rig::start().await;
    let page = |ids: &[i64]| Answer::json(json!({ "data": rows(ids.to_vec()) }));
    rig.source.answers("/items", [page(&[1]), trouble, page(&[3]), page(&[])]);
    let connector = format!(
        "errors: [{{ status: [409, 410], then: empty }}], actions: [{{ key: items, path: /items, records: data,
         errors: {rules}, pagination: {{ type: offset, param: o, sizeParam: n, size: 1 }} }}]"
    );
    (rig.read(&connector).await, rig.source.requests().len())
}

#[tokio::test]
async fn each_reaction_does_as_it_says() {
    let trouble = || Answer::json(json!({ "error": { "code": 42, "message": "quota" } }));
    let rule = |then| format!("[{{ field: error.code, equals: '42', then: {then} }}]");
    read(trouble(), &rule("empty")).await.0.assert_complete("1");
    read(trouble(), &rule("ignore")).await.0.assert_limited("1,3", "ignored the answer 200 OK: quota");
    read(trouble(), &rule("finish")).await.0.assert_limited("1", "finished");
    read(trouble().with_status(400), &rule("retry")).await.0.assert_complete("1,3");
    let (outcome, requests) = read(trouble().with_status(503), &rule("fail")).await;
    outcome.assert_fails(&["error rule", "503", "quota"]);
    assert_eq!(requests, 2);
}

#[tokio::test]
async fn a_rule_needs_all_its_conditions_and_comes_before_the_connectors() {
    let gone = || Answer::bytes("text/html", "<html>archived</html>").with_status(410);
    read(gone(), "[{ status: 410, bodyContains: archived, then: ignore }]").await.0.assert_limited("1,3", "410");
    read(gone(), "[{ status: 410, bodyContains: moved, then: ignore }]").await.0.assert_complete("1");
    read(gone(), "[]").await.0.assert_fails(&["410"]);
}

#[tokio::test]
async fn a_404_for_a_later_page_names_the_rule_that_ends_the_list() {
    read(Answer::status(404), "[]").await.0.assert_fails(&["404", "{ status: 404, then: empty }"]);
    read(Answer::status(404), "[{ status: 404, then: empty }]").await.0.assert_complete("1");
}

#[tokio::test]
async fn a_rule_looks_into_lists_and_may_call_null_empty() {
    let listed = Answer::json(json!({ "problems": [{ "code": "a" }, { "code": "b" }] }));
    read(listed.clone(), "[{ field: problems.code, equals: b, then: empty }]").await.0.assert_complete("1");
    read(listed, "[{ field: problems, then: empty }]").await.0.assert_complete("1");
    read(Answer::json(json!({ "data": null })), "[{ field: data, equals: null, then: empty }]")
        .await
        .0
        .assert_complete("1");
}

#[tokio::test]
async fn ignored_answers_do_not_go_on_for_ever() {
    let rig = Rig::start().await;
    for (pagination, requests) in [("{ type: page }", 10), ("{ type: cursor, cursorPath: next }", 1)] {
        rig.source.forget_requests();
        let action = format!("errors: [{{ status: 404, then: ignore }}], pagination: {pagination}");
        rig.read_action(&action).await.assert_limited("", "404");
        assert_eq!(rig.source.requests().len(), requests);
    }
}
