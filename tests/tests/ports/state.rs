use bytes::Bytes;
use futures::future::join_all;
use inlet_ports::ListOptions;

use crate::host::Host;

conformance![
    a_write_needs_the_revision_that_it_expects,
    of_several_writers_exactly_one_wins,
    a_document_made_again_has_a_new_revision,
    a_listing_keeps_to_its_prefix_start_direction_and_limit,
    a_body_may_be_empty_or_eight_megabytes,
];

async fn a_write_needs_the_revision_that_it_expects(host: Host) {
    let state = &host.ports.state;
    assert_eq!(state.get("runs", "a").await.unwrap(), None);
    let first = state.put("runs", "a", "1".into(), None).await.unwrap();
    assert_eq!(state.put("runs", "a", "x".into(), None).await.unwrap(), None);
    assert_eq!(state.put("runs", "b", "x".into(), first).await.unwrap(), None);
    let second = state.put("runs", "a", "2".into(), first).await.unwrap().unwrap();
    assert_eq!(state.put("runs", "a", "x".into(), first).await.unwrap(), None);

    let document = host.other_worker().state.get("runs", "a").await.unwrap().unwrap();
    assert_eq!((&*document.name, document.revision, &*document.body), ("a", second, &b"2"[..]));
    assert_eq!(state.get("leases", "a").await.unwrap(), None);

    assert_eq!(state.get_again("runs", "a", first.unwrap()).await.unwrap(), Some(document));
    assert_eq!(state.get_again("runs", "a", second).await.unwrap().unwrap().revision, second);
    assert_eq!(state.get_again("leases", "a", second).await.unwrap(), None);
}

async fn of_several_writers_exactly_one_wins(host: Host) {
    let workers: Vec<_> = (0..6).map(|_| host.other_worker().state).collect();
    let mut expected = None;
    for _ in 0..2 {
        let puts = workers.iter().map(|state| state.put("leases", "erp", "same".into(), expected));
        let won: Vec<_> = join_all(puts).await.into_iter().filter_map(Result::unwrap).collect();
        assert_eq!(won.len(), 1);
        expected = Some(won[0]);
    }
}

async fn a_document_made_again_has_a_new_revision(host: Host) {
    let state = &host.ports.state;
    let old = state.put("leases", "erp", "1".into(), None).await.unwrap();
    state.delete("leases", &["erp".into(), "never written".into()]).await.unwrap();
    assert_eq!(state.get("leases", "erp").await.unwrap(), None);
    assert!(state.put("leases", "erp", "1".into(), None).await.unwrap().is_some());
    assert_eq!(state.put("leases", "erp", "2".into(), old).await.unwrap(), None);
}

async fn a_listing_keeps_to_its_prefix_start_direction_and_limit(host: Host) {
    let state = &host.ports.state;
    assert_eq!(state.list("runs", ListOptions::ALL).await.unwrap(), []);
    for name in ["b/2", "a", "b/10", "B", "b/ü", "b/1", "b0", "c"] {
        state.put("runs", name, Bytes::new(), None).await.unwrap();
    }
    state.put("runs/b", "b/0", Bytes::new(), None).await.unwrap();
    for (prefix, after, descending, limit, expected) in [
        ("", None, false, usize::MAX, "B a b/1 b/10 b/2 b/ü b0 c"),
        ("b/", None, true, 3, "b/ü b/2 b/10"),
        ("b/", Some("b/1"), false, 2, "b/10 b/2"),
        ("b/", Some("b/11"), false, 1, "b/2"),
        ("b/", Some("b/2"), true, 9, "b/10 b/1"),
        ("b/", Some("a"), false, 1, "b/1"),
        ("b/", Some("a"), true, 9, ""),
        ("b/", Some("c"), false, 9, ""),
        ("", None, false, 0, ""),
    ] {
        let listing = ListOptions { prefix, after, descending, limit };
        let names: Vec<_> = state.list("runs", listing).await.unwrap().into_iter().map(|found| found.name).collect();
        assert_eq!(names.join(" "), expected, "{listing:?}");
    }
}

async fn a_body_may_be_empty_or_eight_megabytes(host: Host) {
    let (state, mut revision) = (&host.ports.state, None);
    for body in [vec![], vec![1; 8 << 20], vec![2; 500_000], vec![3]].map(Bytes::from) {
        revision = state.put("versions", "1", body.clone(), revision).await.unwrap();
        assert_eq!(state.put("versions", "1", vec![9; 500_000].into(), None).await.unwrap(), None);
        assert!(state.get("versions", "1").await.unwrap().unwrap().body == body);
        assert!(state.list("versions", ListOptions::ALL).await.unwrap()[0].body == body);
    }
}
