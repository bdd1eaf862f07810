use std::fs;
use std::os::unix::fs::PermissionsExt;

use inlet_ports::{ListOptions, Ports};
use inlet_value::{KeyHash, KeyRange};
use secrecy::ExposeSecret;
use tempfile::TempDir;

use crate::entities::{customer, read, target};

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
