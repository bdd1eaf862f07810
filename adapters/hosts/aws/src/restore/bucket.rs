//! Makes each object of the bucket what it was, from its earlier versions.

use std::collections::BTreeMap;

use aws_sdk_s3::primitives::DateTime;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_value::{Instant, Result, encode_segment};

use super::Restored;
use crate::staging::Bucket;

const COPIES_AT_ONCE: usize = 16;
/// Tables and bucket aren't restored to the very same moment, so a value that existed within this many seconds of it is
/// kept. One that no item names does no harm.
const SLACK: i64 = 60;

struct ObjectVersion {
    second: i64,
    is_latest: bool,
    /// Its id and the tag of its content. `None` for a delete marker.
    object: Option<(String, String)>,
}

#[derive(Debug, PartialEq)]
enum Repair {
    Revive(String),
    Remove,
}

/// `history` has the versions before the delete markers, and each kind newest first.
fn repair(name: &str, mut history: Vec<ObjectVersion>, at: i64) -> Option<Repair> {
    history.sort_by_key(|version| std::cmp::Reverse((version.second, version.is_latest)));
    let as_of = |second: i64| history.iter().position(|version| version.second <= second);
    let object_at = |position: usize| history[position].object.as_ref();
    let around =
        as_of(at + SLACK).unwrap_or(history.len())..as_of(at - SLACK).map_or(history.len(), |oldest| oldest + 1);
    let nearby = || around.filter(|_| name.starts_with("values/")).find_map(object_at);
    match (as_of(at).and_then(object_at).or_else(nearby), object_at(0)) {
        (then, now) if then.map(|(_, content)| content) == now.map(|(_, content)| content) => None,
        (Some((id, _)), _) => Some(Repair::Revive(id.clone())),
        (None, _) => Some(Repair::Remove),
    }
}

pub async fn rewind(bucket: &Bucket, at: Instant) -> Result<Restored> {
    let Bucket { client, meter, name } = bucket;
    let mut restored = Restored { name: name.clone(), written: 0, removed: 0 };
    let (mut list, mut histories) = (client.list_object_versions().bucket(name), BTreeMap::<_, Vec<_>>::new());
    loop {
        let page = meter.call("s3:ListObjectVersions", name, || list.clone().send()).await?;
        let mut note = |key: &Option<String>, time: Option<DateTime>, is_latest: Option<bool>, object| {
            let version = ObjectVersion {
                second: time.map_or(0, |time| time.secs()),
                is_latest: is_latest == Some(true),
                object,
            };
            histories.entry(key.clone().unwrap_or_default()).or_default().push(version);
        };
        page.versions()
            .iter()
            .for_each(|it| note(&it.key, it.last_modified, it.is_latest, it.version_id.clone().zip(it.e_tag.clone())));
        page.delete_markers().iter().for_each(|it| note(&it.key, it.last_modified, it.is_latest, None));
        // The last object's history may go on in the next page.
        let next = page.next_key_marker.filter(|_| page.is_truncated == Some(true));
        let (mut revived, mut removed) = (Vec::new(), Vec::new());
        for (key, history) in histories.extract_if(.., |key, _| Some(key) != next.as_ref()) {
            match repair(&key, history, at.timestamp()) {
                Some(Repair::Revive(id)) => revived.push((key, id)),
                Some(Repair::Remove) => removed.push(key),
                None => {}
            }
        }
        (restored.written, restored.removed) = (restored.written + revived.len(), restored.removed + removed.len());
        let revive = async |(key, id): (String, String)| -> Result<()> {
            let path = Vec::from_iter(key.split('/').map(encode_segment)).join("/");
            let copy = client.copy_object().bucket(name).key(&key).copy_source(format!("{name}/{path}?versionId={id}"));
            Ok(meter.call("s3:CopyObject", name, || copy.clone().send()).await.map(drop)?)
        };
        stream::iter(revived).map(Ok).try_for_each_concurrent(COPIES_AT_ONCE, revive).await?;
        bucket.remove(&removed).await?;
        let Some(next) = next else { return Ok(restored) };
        list = list.key_marker(next).set_version_id_marker(page.next_version_id_marker);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_becomes_what_it_was_and_a_value_from_around_that_time_is_kept() {
        let revive = |id: &str| Some(Repair::Revive(id.to_owned()));
        for (name, newest_first, expected) in [
            ("journals/a", &[(900, Some("1"))][..], None),
            ("journals/a", &[(1001, Some("1"))], Some(Repair::Remove)),
            ("journals/a", &[(1100, None), (1000, Some("1"))], revive("1")),
            ("journals/a", &[(1100, Some("2")), (900, Some("1"))], revive("1")),
            ("journals/a", &[(1200, Some("1 again")), (1100, None), (900, Some("1"))], None),
            ("journals/a", &[(990, None), (900, Some("1"))], None),
            ("journals/a", &[(1200, None), (1100, Some("1"))], None),
            ("values/a", &[(990, None), (900, Some("1"))], revive("1")),
            ("values/a", &[(930, None), (900, Some("1"))], None),
            ("values/a", &[(1001, Some("1"))], None),
            ("values/a", &[(1061, Some("1"))], Some(Repair::Remove)),
            ("values/a", &[(1010, Some("2")), (900, Some("1"))], revive("1")),
        ] {
            let version = |(position, &(second, id)): (usize, &(i64, Option<&str>))| ObjectVersion {
                second,
                is_latest: position == 0,
                object: id.map(|id| (id.to_owned(), id.trim_end_matches(" again").to_owned())),
            };
            let history = newest_first.iter().enumerate().map(version).collect();
            assert_eq!(repair(name, history, 1000), expected, "{name} {newest_first:?}");
        }
    }
}
