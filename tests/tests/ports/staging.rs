use crate::host::Host;

conformance![an_object_is_read_whole_or_in_part, listing_and_clearing_a_folder_spare_its_neighbours];

async fn an_object_is_read_whole_or_in_part(host: Host) {
    let staging = &host.ports.staging;
    for name in ["chunks/run/0.1", "journals/run/0.1"] {
        assert_eq!(staging.get(name).await.unwrap(), None);
        assert_eq!(staging.get_range(name, 0..1).await.unwrap(), None);
        staging.put(name, "an earlier, longer attempt".into()).await.unwrap();
        staging.put(name, "0123456789".into()).await.unwrap();
        assert_eq!(host.other_worker().staging.get(name).await.unwrap().unwrap(), "0123456789");
    }
    assert_eq!(staging.get_range("chunks/run/0.1", 2..5).await.unwrap().unwrap(), "234");
    assert_eq!(staging.get_range("chunks/run/0.1", 9..10).await.unwrap().unwrap(), "9");
    assert_eq!(staging.get_ranges("chunks/run/0.1", &[7..9, 0..1, 7..8]).await.unwrap().unwrap(), ["78", "0", "7"]);
    assert_eq!(staging.get_ranges("chunks/run/none", &[0..1, 1..2]).await.unwrap(), None);
    let large: Vec<u8> = (0..50_000_u32).flat_map(u32::to_le_bytes).collect();
    for body in [Vec::new(), large.clone()] {
        staging.put("chunks/run/large", body.clone().into()).await.unwrap();
        assert_eq!(staging.get("chunks/run/large").await.unwrap().unwrap(), body);
    }
    for range in [0..65_536, 32_767..32_769, 65_536..65_537, 1000..200_000] {
        let part = staging.get_range("chunks/run/large", range.start as u64..range.end as u64).await.unwrap().unwrap();
        assert_eq!(part, large[range]);
    }
}

async fn listing_and_clearing_a_folder_spare_its_neighbours(host: Host) {
    let staging = &host.ports.staging;
    staging.clear("chunks/run").await.unwrap();
    let names = [("chunks/run/a", false), ("chunks/run/b/c", false), ("chunks/run2/a", true), ("journals/run/a", true)];
    for (name, _) in names {
        staging.put(name, "x".into()).await.unwrap();
    }
    let mut listed = staging.names("chunks/run").await.unwrap();
    listed.sort();
    assert_eq!(listed, ["chunks/run/a", "chunks/run/b/c"]);
    staging.clear("chunks/run").await.unwrap();
    assert_eq!(staging.names("chunks/run").await.unwrap(), [""; 0]);
    for (name, stays) in names {
        assert_eq!(staging.get(name).await.unwrap().is_some(), stays, "{name}");
    }
}
