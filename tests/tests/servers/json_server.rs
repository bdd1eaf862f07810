use crate::store::{Kind, Store};

#[tokio::test]
async fn the_example_imports_by_page_and_then_only_what_changed() {
    Store::serve(Kind::JsonServer).imports_everything_and_then_only_changes(Some("_page=2")).await;
}

#[tokio::test]
async fn pages_without_a_total_end_at_an_empty_one() {
    let store = Store::serve(Kind::JsonServer).paged_by("{ type: page, param: _page, sizeParam: _limit, size: 100 }");
    store.imports_everything_and_then_only_changes(Some("_page=3")).await;
}

#[tokio::test]
async fn offsets_advance_to_the_total() {
    let store = Store::serve(Kind::JsonServer)
        .paged_by("{ type: offset, param: _start, sizeParam: _limit, size: 100, totalHeader: X-Total-Count }");
    store.imports_everything_and_then_only_changes(Some("_start=100")).await;
}

#[tokio::test]
async fn link_headers_are_followed_and_an_empty_one_is_the_end() {
    let store = Store::serve(Kind::JsonServer)
        .paged_by("{ type: linkHeader }")
        .edited("    actions:", "    params: { _page: 1, _limit: 100 }\n    actions:");
    store.imports_everything_and_then_only_changes(Some("_page=2")).await;
}

#[tokio::test]
async fn an_unpaged_list_takes_one_request() {
    Store::serve(Kind::JsonServer).paged_by("{ type: none }").imports_everything_and_then_only_changes(None).await;
}
