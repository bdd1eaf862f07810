use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use inlet_ports::{Change, Entry, ListOptions, Ports};
use inlet_value::{KeyHash, KeyRange};
use secrecy::ExposeSecret;
use tempfile::TempDir;

use crate::entities::{customer, read, target};
use crate::ledger::{entries, puts};

fn open(folder: &TempDir) -> Ports {
    inlet_local::open(folder.path(), None).unwrap().ports
}

#[tokio::test]
async fn reading_leaves_no_trace() {
    let folder = TempDir::new().unwrap();
    let ports = open(&folder);
    ports.state.get("runs", "a").await.unwrap();
    ports.state.list("runs", ListOptions::ALL).await.unwrap();
    ports.ledger.get("links", &[KeyHash::MIN]).await.unwrap();
    ports.ledger.scan("links", KeyRange::ALL, 1).await.unwrap();
    ports.staging.get("chunks/a").await.unwrap();
    ports.secrets.kept("a").await.unwrap();
    ports.secrets.secret_key(false).await.unwrap_err();
    target(&ports).probe(&customer()).await.unwrap();
    read(&*target(&ports), &customer(), "a").await;
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn the_secret_key_is_apart_from_the_state_and_hidden_from_other_users_and_from_git() {
    let folder = TempDir::new().unwrap();
    open(&folder).secrets.secret_key(true).await.unwrap();
    let mode = fs::metadata(folder.path().join(".inlet-key/key")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_eq!(fs::read_to_string(folder.path().join(".inlet-key/.gitignore")).unwrap(), "*\n");
    assert!(!folder.path().join(".inlet").exists());
}

#[tokio::test]
async fn state_of_a_newer_format_is_refused() {
    let folder = TempDir::new().unwrap();
    open(&folder).state.put("runs", "a", "1".into(), None).await.unwrap();
    let state = rusqlite::Connection::open(folder.path().join(".inlet/state.db")).unwrap();
    state.execute_batch("PRAGMA user_version = 99").unwrap();
    let fault = open(&folder).state.get("runs", "a").await.unwrap_err().to_string();
    assert!(fault.contains("has format 99") && fault.contains("Upgrade Inlet."), "{fault}");
}

#[tokio::test]
async fn an_env_file_is_read_as_editors_save_it_and_never_quoted() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(".env"), "\u{feff}ERP_TOKEN=abc\r\n\r\n# note\r\nexport UNFILLED=\r\n").unwrap();
    let secrets = open(&folder).secrets;
    assert_eq!(secrets.secret("ERP_TOKEN").await.unwrap().expose_secret(), "abc");
    assert!(secrets.secret("UNFILLED").await.unwrap_err().to_string().contains("is not set"));

    for broken in ["hunter2", "ERP_TOKEN='hunter2", r#"ERP_TOKEN="hunter2\"x""#, "OTHER='a\nERP_TOKEN='hunter2'"] {
        fs::write(folder.path().join(".env"), format!("# note\n{broken}\n")).unwrap();
        let fault = secrets.secret("ERP_TOKEN").await.unwrap_err().to_string();
        assert!(fault.contains("line 2 of") && !fault.contains("hunter2"), "{fault}");
    }
}

#[tokio::test]
async fn a_value_in_an_env_file_arrives_as_it_is_written() {
    let folder = TempDir::new().unwrap();
    let secrets = open(&folder).secrets;
    let cases = [
        ("ERP_TOKEN=abc$def123", "abc$def123"),
        (r#"ERP_TOKEN="pa$$word ${HOME}""#, "pa$$word ${HOME}"),
        (r"ERP_TOKEN=a\b\n", r"a\b\n"),
        ("ERP_TOKEN=#it's#a=b", "#it's#a=b"),
        ("export ERP_TOKEN = two words # note", "two words"),
        ("ERP_TOKEN=' a #b ' # it's a note", " a #b "),
        ("ERP_TOKEN='two\r\nlines'", "two\nlines"),
        ("ERP_TOKEN=old\nERP_TOKEN=new\nOTHER='\nERP_TOKEN=inside\n'", "new"),
        ("OTHER=a b\nJSON=\"{\\\"a\\\":1}\"\nERP_TOKEN=abc", "abc"),
    ];
    for (text, value) in cases {
        fs::write(folder.path().join(".env"), text).unwrap();
        assert_eq!(secrets.secret("ERP_TOKEN").await.unwrap().expose_secret(), value, "{text}");
    }
}

#[test]
fn a_worker_is_gone_once_it_has_ended_or_crashed() {
    let folder = TempDir::new().unwrap();
    let (ended, watcher) = (open(&folder), open(&folder));
    let worker = ended.workers.me();
    drop(ended);
    assert!(watcher.workers.is_gone(&worker));
    // A crash leaves the file, without its lock.
    fs::write(folder.path().join(".inlet/workers").join(&worker.0), "").unwrap();
    assert!(watcher.workers.is_gone(&worker));
}

#[tokio::test]
async fn scattered_changes_read_the_same_in_every_process_before_and_after_they_are_merged() {
    let (folder, mut random, mut map) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(3), BTreeMap::new());
    let (ledgers, mut keys) =
        ([open(&folder).ledger, open(&folder).ledger], Vec::from_iter(entries(4000).iter().map(|it| it.key)));
    let buffered = || {
        let file = rusqlite::Connection::open(folder.path().join(".inlet/ledger.db")).unwrap();
        file.query_one("SELECT count(*) FROM buffered", [], |row| row.get(0)).unwrap_or(0)
    };
    let mut seen = Vec::new();
    for (round, (writer, count)) in
        [(0, 4000), (0, 600), (0, 5), (0, 600), (1, 5), (1, 600), (1, 4000)].into_iter().enumerate()
    {
        random.shuffle(&mut keys);
        let value = |key: KeyHash| [key.to_bytes().repeat(12), vec![round as u8]].concat().into();
        let changes = Vec::from_iter(
            keys[..count].iter().map(|&key| Change { key, value: (random.u8(..5) > 0).then(|| value(key)) }),
        );
        map.extend(changes.iter().map(|change| (change.key, change.value.clone())));
        ledgers[writer].write("owners", changes).await.unwrap();
        seen.push(buffered());
        let range = KeyRange::nth(1, 3);
        let present =
            map.range(range.first..=range.last).filter_map(|(&key, value)| Some(Entry { key, value: value.clone()? }));
        let present: Vec<_> = present.collect();
        for ledger in &ledgers {
            assert!(ledger.get("owners", &keys).await.unwrap().iter().eq(keys.iter().map(|key| &map[key])));
            assert!(ledger.scan("owners", range, 100).await.unwrap() == present[..100]);
            assert!(ledger.scan("owners", range, usize::MAX).await.unwrap() == present);
        }
    }
    assert_eq!(seen, [0, 1, 2, 3, 0, 1, 0]);
}

#[tokio::test]
async fn the_ledgers_file_shrinks_when_its_entries_go() {
    let folder = TempDir::new().unwrap();
    let size_after = async |changes| {
        open(&folder).ledger.write("dry-run", changes).await.unwrap();
        fs::metadata(folder.path().join(".inlet/ledger.db")).unwrap().len()
    };
    let changes = puts(&entries(50_000));
    let full = size_after(changes.clone()).await;
    assert!(size_after(changes.into_iter().map(|change| Change { value: None, ..change }).collect()).await < full / 10);
}
