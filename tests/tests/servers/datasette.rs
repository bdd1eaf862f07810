use crate::store::{Kind, Store};

#[tokio::test]
async fn the_example_imports_by_cursor_and_then_only_what_changed() {
    Store::serve(Kind::Datasette).imports_everything_and_then_only_changes(Some("_next=")).await;
}

#[tokio::test]
async fn next_urls_are_followed() {
    let store = Store::serve(Kind::Datasette).paged_by("{ type: nextUrl, urlPath: next_url }");
    store.imports_everything_and_then_only_changes(Some("_next=")).await;
}

#[tokio::test]
async fn link_headers_are_followed() {
    let store = Store::serve(Kind::Datasette).paged_by("{ type: linkHeader }");
    store.imports_everything_and_then_only_changes(Some("_next=")).await;
}

#[tokio::test]
async fn link_headers_are_followed_without_being_asked() {
    let store = Store::serve(Kind::Datasette).with_pagination_line("");
    store.imports_everything_and_then_only_changes(Some("_next=")).await;
}

#[tokio::test]
async fn the_last_rows_key_serves_as_a_cursor() {
    let store = Store::serve(Kind::Datasette).edited(
        "path: /Track.json,",
        "path: /Track.json, pagination: { type: cursor, param: TrackId__gt, cursorField: TrackId },",
    );
    store.imports_everything_and_then_only_changes(Some("TrackId__gt=")).await;
}
