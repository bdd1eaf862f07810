//! A real OAuth issuer with a small API, and an account's owner who logs in there with a real browser.

use crate::browser::playwright;
use crate::cli::repository;
use crate::servers::{Server, tool};

/// Has a package's entities and connectors. `{env.ISSUER}` is the issuer's address.
pub const CONNECTOR: &str = "
entities: [{ key: contact, fields: { tenant: text, number: integer, name: text } }]
connectors:
  - key: crm
    connections: {}
    baseUrl: '{env.ISSUER}/api'
    auth:
      type: oauth2
      authorizeUrl: '{env.ISSUER}/auth?prompt=consent'
      tokenUrl: '{env.ISSUER}/token'
      revokeUrl: '{env.ISSUER}/token/revocation'
      clientId: inlet
      clientSecret: { secret: CLIENT_SECRET }
      scopes: [openid, offline_access]
    actions: [{ key: contact, path: /contacts }]
    imports:
      mappings:
        - { key: contact, match: [{ field: tenant, expr: connection.key }, { field: number, expr: id }], fields: [{ target: name }] }
";

pub const CLIENT_SECRET: &str = "marked-client-secret";

pub struct Issuer(pub Server);

impl Issuer {
    /// For an Inlet that is reached at `public_url`.
    pub fn start(public_url: &str) -> Self {
        let modules = tool("oidc-provider").join("node_modules");
        Self(Server::start(|port| {
            let mut command = std::process::Command::new("node");
            command.arg(repository().join("tests/tools/oauth-issuer.cjs")).env("NODE_PATH", &modules);
            command.args([port.to_string(), format!("{public_url}/oauth/callback")]);
            command
        }))
    }

    /// `word` is `expire` or `hang`, which the issuer's script explains.
    pub async fn tell(&self, word: &str) {
        self.0.client().post(format!("{}/{word}", self.0.url())).send().await.expect("the issuer answers");
    }

    /// The client's secret, and every token so far.
    pub fn credentials(&self) -> Vec<String> {
        let log = self.0.log();
        let tokens = log.lines().filter_map(|line| line.strip_prefix("ISSUED ")).flat_map(str::split_whitespace);
        tokens.chain([CLIENT_SECRET]).map(str::to_owned).collect()
    }
}

/// The owners of `ada` and `bo` log in by these links, and try what must be refused.
pub fn log_in([ada, bo]: &[String; 2]) {
    playwright("login", &[("INLET_LINK_ADA", ada), ("INLET_LINK_BO", bo)]);
}
