//! The services that are told when a run ends.

use std::sync::Arc;
use std::time::Duration;

use inlet_plan::{After, Auth, Connector, ConnectorKind, Setting};

use super::config_field::{ConfigField, List};
use super::grammar::keys;
use super::names::{Declared, PackageKey};
use super::report::Report;
use super::setting::WebAddress;
use crate::auth::WrittenAuth;

const TIMEOUT: Duration = Duration::from_secs(30);
const RETRIES: u32 = 4;

keys! {
    pub struct WrittenService is "a service" {
        /// Names the service for `after`.
        Required "key" => key: PackageKey,
        /// The URL that an operation's name is appended to.
        Required "url" => url: WebAddress,
        /// How calls are authenticated, as for a connector. Default: `none`.
        Optional "auth" => auth: WrittenAuth,
    }
}

keys! {
    pub struct WrittenAfter is "`after`" {
        /// One of the package's `services`.
        Required "service" => service: PackageKey,
        /// The run's summary is posted to `{url}/{operation}`.
        Required "operation" => operation: String,
    }
}

/// One is `None` if a mistake keeps it from being planned.
pub type Services = Declared<Option<Arc<Connector>>>;

pub fn check_services(written: &ConfigField<List<WrittenService>>, is_whole: bool, report: &mut Report) -> Services {
    let mut services = Declared::new("service", is_whole && written.is_whole());
    for service in written.values() {
        services.declare(&service.key, service.plan(report).map(Arc::new), report);
    }
    services
}

impl WrittenService {
    fn plan(&self, report: &mut Report) -> Option<Connector> {
        let auth = self.auth.get().map_or(Some(Auth::None), |auth| auth.check_without_login(report));
        Some(post_connector(self.key.text()?.into(), self.url.get()?.0.clone(), auth?))
    }
}

/// A connector without actions, for an address that Inlet posts to.
pub fn post_connector(key: String, base_url: Setting, auth: Auth) -> Connector {
    Connector {
        key,
        kind: ConnectorKind::Http,
        base_url,
        external: None,
        auth,
        tls: Default::default(),
        params: Vec::new(),
        headers: Vec::new(),
        timeout: TIMEOUT,
        retries: RETRIES,
        rate_limit: None,
        concurrency: 1,
        filter_columns: Default::default(),
        connections: None,
        account: None,
        confinement: Default::default(),
    }
}

impl WrittenAfter {
    pub fn plan(&self, services: &Services, report: &mut Report) -> Option<After> {
        Some(After { service: services.find(&self.service, report)?.clone()?, operation: self.operation.cloned()? })
    }
}
