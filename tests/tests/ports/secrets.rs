use inlet_ports::SECRET_KEY;
use inlet_value::FaultKind;
use secrecy::ExposeSecret;

use crate::host::Host;

conformance![a_secret_is_read_at_each_use, all_workers_get_the_same_secret_key, a_live_worker_is_not_gone];

async fn a_secret_is_read_at_each_use(host: Host) {
    let secrets = &host.ports.secrets;
    for missing in [secrets.secret("ERP_TOKEN").await.unwrap_err(), secrets.setting("ERP_TOKEN").await.unwrap_err()] {
        assert_eq!(missing.kind(), FaultKind::Permanent);
        assert!(missing.to_string().contains("ERP_TOKEN is not set"), "{missing}");
    }
    for value in ["first", "pa$$ wörd #1"] {
        host.provide("ERP_TOKEN", value).await;
        assert_eq!(secrets.secret("ERP_TOKEN").await.unwrap().expose_secret(), value);
        assert_eq!(secrets.setting("ERP_TOKEN").await.unwrap(), value);
    }
}

async fn all_workers_get_the_same_secret_key(host: Host) {
    if host.has_shared_state() {
        assert!(host.ports.secrets.secret_key(true).await.unwrap_err().to_string().contains(SECRET_KEY));
        host.provide(SECRET_KEY, "a-key-for-all-the-processes").await;
    }
    let (mine, theirs) = (&host.ports.secrets, host.other_worker().secrets);
    let (a, b) = futures::future::try_join(mine.secret_key(true), theirs.secret_key(true)).await.unwrap();
    assert_eq!(a.expose_secret(), b.expose_secret());
    assert_eq!(theirs.secret_key(false).await.unwrap().expose_secret(), a.expose_secret());
    inlet_vault::Keyring::parse(&a).unwrap();
}

async fn a_live_worker_is_not_gone(host: Host) {
    let me = host.ports.workers.me();
    assert_eq!(host.ports.workers.me(), me);
    assert!(!host.ports.workers.is_gone(&me));
    assert!(!host.other_worker().workers.is_gone(&me));
}
