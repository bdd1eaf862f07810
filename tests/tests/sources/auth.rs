use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use inlet_engine::{Fetched, StreamReader};
use inlet_tests::source::{Answer, TestSource};
use serde_json::json;

use crate::rig::{Rig, number, rows};

const ITEMS: &str = "actions: [{ key: items, path: /items }]";
const OAUTH: &str = "type: oauth2, tokenUrl: 'SOURCE/token', clientId: inlet, clientSecret: { secret: KEY }";
const KEY: &str = "s3cr3t/k+y";

async fn start() -> Rig {
    let rig = Rig::start().await;
    rig.memory.host.set("KEY", KEY);
    rig.source.rows("/items", rows([1]));
    rig
}

/// Issues `access-N` and `refresh-N`, and takes only the newest refresh token. Gives N.
fn issue_tokens(source: &TestSource) -> Arc<AtomicI64> {
    let issued = Arc::new(AtomicI64::new(0));
    let count = issued.clone();
    source.route("/token", move |request| {
        if request.form_field("refresh_token").is_some_and(|token| token != format!("refresh-{}", count.load(SeqCst))) {
            return Answer::json(json!({ "error": "invalid_grant" })).with_status(400);
        }
        let n = count.fetch_add(1, SeqCst) + 1;
        let grant =
            json!({ "access_token": format!("access-{n}"), "refresh_token": format!("refresh-{n}"), "expires_in": "3600" });
        Answer::json(grant)
    });
    issued
}

#[tokio::test]
async fn each_kind_of_auth_sends_its_credential() {
    for (auth, header, value) in [
        ("type: bearer, token: { secret: KEY }", "authorization", "Bearer s3cr3t/k+y"),
        ("type: basic, username: ada, password: { secret: KEY }", "authorization", "Basic YWRhOnMzY3IzdC9rK3k="),
        ("type: apiKey, header: X-Key, value: { secret: KEY }", "x-key", KEY),
    ] {
        let rig = start().await;
        rig.read(&format!("auth: {{ {auth} }}, {ITEMS}")).await.assert_complete("1");
        assert_eq!(rig.source.requests()[0].header(header), Some(value));
    }
}

#[tokio::test]
async fn a_key_that_a_failure_echoes_is_in_no_output() {
    for credential in [
        "auth: { type: apiKey, param: k, value: { secret: KEY } }",
        "auth: { type: apiKey, param: k, value: s3cr3t/k+y }",
        "params: { k: { secret: KEY } }",
        "params: { api_key: s3cr3t/k+y }",
        "headers: { Authorization: Token s3cr3t/k+y }",
    ] {
        let rig = start().await;
        rig.source.route("/items", |request| Answer::json(format!("no {KEY} in {}", request.query)).with_status(400));
        let outcome = rig.read(&format!("{credential}, {ITEMS}")).await;
        outcome.assert_fails(&["400", "no [redacted] in"]);
        outcome.assert_hides("s3cr3t");
    }
}

#[tokio::test]
async fn a_next_link_that_echoes_the_key_is_stored_without_it_and_still_resumes() {
    for credential in ["auth: { type: apiKey, param: k, value: { secret: KEY } }", "params: { k: { secret: KEY } }"] {
        let rig = start().await;
        let linking = |id, link| Answer::json(rows([id])).header("link", format!("<{link}>; rel=next"));
        let pages = [linking(1, "?c=a&k=s3cr3t%2fk%2by"), linking(2, "?c=b"), Answer::json(rows([3]))];
        rig.source.answers("/items", pages);
        let outcome = rig.read(&format!("{credential}, {ITEMS}")).await;
        outcome.assert_complete("1,2,3");
        outcome.assert_hides("s3cr3t");
        assert_eq!(rig.source.targets()[1..], [format!("/items?c=a&k={KEY}"), format!("/items?c=b&k={KEY}")]);
    }
}

#[tokio::test]
async fn no_credential_follows_a_link_or_redirect_to_another_origin() {
    let auths = [
        "type: bearer, token: { secret: KEY }",
        "type: apiKey, header: X-Key, value: { secret: KEY }",
        "type: apiKey, param: k, value: { secret: KEY }",
        OAUTH,
    ];
    for auth in auths {
        let (rig, other) = (start().await, TestSource::start().await);
        issue_tokens(&rig.source);
        other.rows("/more", rows([2]));
        let link = format!("{}/more?p=2&echo=s3cr3t%2Fk%2By", other.url());
        let linking = Answer::json(rows([])).header("link", format!("<{link}>; rel=next"));
        for answer in [linking, Answer::status(302).header("location", &link)] {
            rig.source.answers("/items", [answer]);
            let extras = "headers: { X-Own: { secret: KEY }, X-Tenant: literal }, params: { own: { secret: KEY } }";
            rig.read(&format!("auth: {{ {auth} }}, {extras}, {ITEMS}")).await.assert_incomplete("2", "otherOrigin");
        }
        assert_eq!(other.targets(), ["/more?p=2", "/more?p=2"]);
        for request in other.requests() {
            let mut names: Vec<_> = request.headers.keys().map(|name| name.as_str()).collect();
            names.sort_unstable();
            assert_eq!(names, ["accept", "accept-encoding", "host", "user-agent"]);
        }
    }
}

#[tokio::test]
async fn a_body_with_a_secret_is_not_redirected_to_another_origin() {
    let (rig, other) = (start().await, TestSource::start().await);
    rig.source.answers("/items", [Answer::status(307).header("location", other.url())]);
    let outcome = rig.read_action("method: POST, body: { form: { k: { secret: KEY } } }").await;
    outcome.assert_fails(&["would take a secret to", other.url()]);
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn redirects_within_the_origin_keep_credentials_and_cannot_go_on_for_ever() {
    let rig = start().await;
    rig.source.answers(
        "/items",
        [Answer::status(301).header("location", "/items/"), Answer::status(302).header("location", "/items")],
    );
    rig.source.rows("/items/", rows([1]));
    let connector = format!("auth: {{ type: apiKey, param: k, value: {{ secret: KEY }} }}, {ITEMS}");
    rig.read(&connector).await.assert_complete("1");
    assert_eq!(rig.source.requests()[1].param("k").unwrap(), KEY);
    rig.read(&connector).await.assert_fails(&["redirects", "limit of 10"]);
}

#[tokio::test]
async fn a_401_on_page_three_gets_one_new_token_and_repeats_that_page() {
    let rig = Rig { resumes: false, ..start().await };
    let issued = issue_tokens(&rig.source);
    rig.source.route("/items", |request| match (number(request, "p"), request.header("authorization").unwrap()) {
        (3, "Bearer access-1") => Answer::status(401),
        (page, _) => Answer::json(rows((page <= 3).then_some(page))),
    });
    let connector =
        format!("auth: {{ {OAUTH}, scopes: [a, b] }}, pagination: {{ type: page, param: p, start: 1 }}, {ITEMS}");
    rig.read(&connector).await.assert_complete("1,2,3");
    assert_eq!(issued.load(SeqCst), 2);
    let form = "grant_type=client_credentials&scope=a+b&client_id=inlet&client_secret=s3cr3t%2Fk%2By";
    assert_eq!(rig.source.requests()[0].body, form);
}

#[tokio::test]
async fn a_second_401_fails_and_shows_no_token() {
    let rig = start().await;
    let issued = issue_tokens(&rig.source);
    rig.source.route("/items", |request| Answer::json(request.header("authorization").unwrap()).with_status(401));
    let outcome = rig.read(&format!("auth: {{ {OAUTH} }}, {ITEMS}")).await;
    outcome.assert_fails(&["401", "`auth`"]);
    outcome.assert_hides("access-");
    assert_eq!(issued.load(SeqCst), 2);
}

#[tokio::test]
async fn an_issuer_may_insist_on_basic_auth_or_refuse_the_client() {
    let rig = start().await;
    let refusal = Answer::json(json!({ "error": "invalid_client" })).with_status(401);
    rig.source.answers("/token", [refusal.clone(), Answer::json(json!({ "access_token": "granted" })), refusal]);
    let connector = format!("auth: {{ {OAUTH} }}, {ITEMS}");
    rig.read(&connector).await.assert_complete("1");
    assert_eq!(rig.source.requests()[1].header("authorization"), Some("Basic aW5sZXQ6czNjcjN0JTJGayUyQnk="));
    rig.read(&connector).await.assert_fails(&["/token", "invalid_client", "`clientSecret`"]);
}

#[tokio::test]
async fn an_issuer_that_refuses_under_a_200_is_quoted() {
    let rig = start().await;
    let refusal = json!({ "error": "bad_client", "error_description": format!("{KEY} has expired") });
    rig.source.answers("/token", [Answer::json(refusal)]);
    let outcome = rig.read(&format!("auth: {{ {OAUTH} }}, {ITEMS}")).await;
    outcome.assert_fails(&["bad_client", "has expired", "`clientSecret`"]);
    outcome.assert_hides(KEY);
}

#[tokio::test]
async fn a_rotated_refresh_token_is_kept_until_the_configured_one_changes() {
    let rig = start().await;
    let issued = issue_tokens(&rig.source);
    rig.memory.host.set("REFRESH", "refresh-0");
    let connector = format!("auth: {{ {OAUTH}, refreshToken: {{ secret: REFRESH }} }}, {ITEMS}");
    for expected in 1..=3 {
        rig.read(&connector).await.assert_complete("1");
        rig.read(&connector).await.assert_complete("1");
        assert_eq!(issued.load(SeqCst), expected);
        rig.memory.host.advance(Duration::from_secs(3590));
    }
    assert!(!format!("{:?}", rig.memory.state.folders.lock().unwrap()).contains("refresh-"));

    issued.store(40, SeqCst);
    rig.read(&connector).await.assert_fails(&["invalid_grant", "new `refreshToken`"]);
    rig.memory.host.set("REFRESH", "refresh-40");
    rig.read(&connector).await.assert_complete("1");
}

#[tokio::test]
async fn a_refresh_token_that_format_1_has_kept_moves_into_the_state() {
    let rig = start().await;
    let issued = issue_tokens(&rig.source);
    issued.store(7, SeqCst);
    // The slot of the client `inlet` with the configured token `refresh-0`.
    let slot = "oauth-3fc4b8e0f9e706772d2f07ede02cd926";
    let grant = r#"{"accessToken":"access-7","renewAt":"2001-01-01T00:00:00Z","refreshToken":"refresh-7"}"#;
    rig.memory.host.kept.lock().unwrap().insert(slot.into(), grant.into());
    for expected in [8, 9] {
        rig.read(&format!("auth: {{ {OAUTH}, refreshToken: refresh-0 }}, {ITEMS}")).await.assert_complete("1");
        assert_eq!(issued.load(SeqCst), expected);
        assert!(rig.memory.host.kept.lock().unwrap().is_empty());
        rig.memory.host.advance(Duration::from_secs(3590));
    }
}

#[tokio::test]
async fn parallel_reads_in_several_processes_spend_a_refresh_token_once() {
    let rig = start().await;
    let issued = issue_tokens(&rig.source);
    let read = rig.read_of(&format!("auth: {{ {OAUTH}, refreshToken: refresh-0 }}, {ITEMS}"));
    let processes =
        [(); 3].map(|()| inlet_ports::Ports { clock: Arc::new(inlet_ports::SystemClock), ..rig.memory.ports() });
    let reads =
        processes.iter().cycle().take(9).map(async |ports| StreamReader::open(ports, read.clone()).await?.next().await);
    for fetched in futures::future::join_all(reads).await {
        assert!(matches!(fetched, Ok(Fetched::Page(_))), "{fetched:?}");
    }
    assert_eq!(issued.load(SeqCst), 1);
}
