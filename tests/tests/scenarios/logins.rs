//! Logins by link, against a scripted issuer and a clock that the scenario moves. `console/logins.rs` has a real one.

use std::collections::HashMap;

use inlet_engine::{Connect, LoginOutcome, Status};
use inlet_tests::source::Answer;
use inlet_tests::world::World;
use serde_json::json;
use url::Url;

use crate::accounts::{contacts, enter, entered, listed, overview, package_with, run, serve};

scenarios!(a_link_connects_its_own_account_once_and_in_time; a_revoked_grant_needs_reconnecting_and_the_links_stay);

async fn push(world: &mut World) {
    let auth = "{ type: oauth2, authorizeUrl: 'SOURCE/authorize?prompt=consent', tokenUrl: SOURCE/token, revokeUrl: SOURCE/revoke,
        clientId: inlet, scopes: [read, offline] }";
    world.engine = world.engine.clone().with_console_url(Some("https://inlet.example.com/"));
    world
        .push(&package_with("{ type: bearer, token: { connection: token } }", auth).replace("token: secret, ", ""))
        .await;
    world.source.route("/token", |request| match request.form_field("code") {
        Some(account) if account != "wrong" => Answer::json(json!({
            "access_token": format!("marked-token-{account}"), "refresh_token": "marked-refresh", "expires_in": 3600,
        })),
        _ => Answer::json(json!({ "error": "invalid_grant" })).with_status(400),
    });
    for key in ["north", "south"] {
        serve(world, key, "contacts", contacts(1..=3, "Rome"));
        serve(world, key, "deals", json!([]));
    }
}

/// What follows `/connect/`.
async fn link(world: &World, key: &str) -> String {
    let link = enter(world, Connect { secrets: [].into(), ..entered(key) }).await.unwrap().link.unwrap();
    link.strip_prefix("https://inlet.example.com/connect/").unwrap().to_owned()
}

async fn visit(world: &World, link: &str) -> Option<HashMap<String, String>> {
    let page = world.engine.open_link(link).await.unwrap()?;
    Some(Url::parse(&page).unwrap().query_pairs().into_owned().collect())
}

async fn finish(world: &World, state: &str, code: &str) -> LoginOutcome {
    world.engine.finish_login(state, Ok(code)).await.unwrap()
}

async fn log_in(world: &World, key: &str) {
    let state = visit(world, &link(world, key).await).await.unwrap().remove("state").unwrap();
    assert_eq!(finish(world, &state, key).await, LoginOutcome::Connected { connector: "crm".into() });
}

fn with_each_part_altered(text: &str) -> impl Iterator<Item = String> {
    let ends = text.match_indices('.').map(|(at, _)| at).chain([text.len()]);
    ends.map(move |end| {
        format!("{}{}{}", &text[..end - 1], if text[..end].ends_with('0') { 1 } else { 0 }, &text[end..])
    })
}

async fn a_link_connects_its_own_account_once_and_in_time(mut world: World) {
    push(&mut world).await;
    let (replaced, north, south) =
        (link(&world, "north").await, link(&world, "north").await, link(&world, "south").await);
    for altered in with_each_part_altered(&north).chain([replaced, north.replace("north", "south"), String::new()]) {
        assert_eq!(visit(&world, &altered).await, None, "{altered}");
    }
    let (page, late) = (visit(&world, &north).await.unwrap(), visit(&world, &south).await.unwrap());
    assert_eq!(
        ["prompt", "scope", "code_challenge_method"].map(|name| &page[name]),
        ["consent", "read offline", "S256"]
    );
    let state = &page["state"];
    for altered in with_each_part_altered(state).chain([state.replace("north", "south"), north.clone()]) {
        assert_eq!(finish(&world, &altered, "north").await, LoginOutcome::Refused, "{altered}");
    }
    assert!(world.source.requests().is_empty());

    assert_eq!(world.engine.finish_login(state, Err("access_denied")).await.unwrap(), LoginOutcome::Denied);
    assert_eq!(finish(&world, state, "wrong").await, LoginOutcome::Failed);
    assert!(listed(&world).await[0].reasons.iter().any(|reason| reason.contains("invalid_grant")));
    assert!(matches!(finish(&world, state, "north").await, LoginOutcome::Connected { .. }));
    assert_eq!((finish(&world, state, "south").await, visit(&world, &north).await), (LoginOutcome::Refused, None));
    assert_eq!(run(&world, "north").await.status, Status::Succeeded);

    world.pass_minutes(31);
    assert_eq!(
        (finish(&world, &late["state"], "south").await, visit(&world, &south).await),
        (LoginOutcome::Refused, None)
    );
}

async fn a_revoked_grant_needs_reconnecting_and_the_links_stay(mut world: World) {
    push(&mut world).await;
    log_in(&world, "north").await;
    run(&world, "north").await;
    world.pass_minutes(61);
    for _ in 0..2 {
        assert!(run(&world, "north").await.error.unwrap().contains("needs reconnecting"));
    }
    let refreshes = world.source.requests().into_iter().filter(|it| it.form_field("refresh_token").is_some());
    assert_eq!((refreshes.count(), overview(&world).await), (1, vec!["north NeedsReconnecting Red 3 0".to_owned()]));

    log_in(&world, "north").await;
    assert_eq!(run(&world, "north").await.counts.unchanged, 3);
    assert_eq!(overview(&world).await, ["north Connected Green 3 0"]);

    // An issuer that doesn't answer can't keep the credentials from being erased.
    assert!(world.engine.disconnect("saas", "crm", Some("north")).await.unwrap().notices[0].contains("hasn't revoked"));
    assert_eq!(world.source.requests().pop().unwrap().form_field("token").unwrap(), "marked-refresh");
    assert!(world.engine.vault().next_page("", &mut None).await.unwrap().is_none());
}
