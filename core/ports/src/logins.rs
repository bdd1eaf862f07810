//! OAuth's authorization code grant, by which an account's owner logs in.

use async_trait::async_trait;
use inlet_plan::Connector;
use inlet_value::Result;

use crate::Ports;

/// In each call, `ports` are those for the connector's account. Faults are redacted.
#[async_trait]
pub trait Logins: Send + Sync {
    /// The issuer's page, which sends the owner back with a code and `state`. No request is made.
    async fn authorize_url(
        &self,
        ports: &Ports,
        connector: &Connector,
        login: Authorization<'_>,
        state: &str,
    ) -> Result<String>;

    /// Exchanges the code, and keeps the grant in the vault as the account's. A code can be sent only once.
    async fn redeem(&self, ports: &Ports, connector: &Connector, login: Authorization<'_>, code: &str) -> Result<()>;

    /// Asks the issuer to revoke the account's grant, if there is one and the connector has a `revokeUrl`.
    async fn revoke(&self, ports: &Ports, connector: &Connector) -> Result<()>;
}

/// What both halves of one login share.
#[derive(Clone, Copy)]
pub struct Authorization<'a> {
    pub redirect_uri: &'a str,
    /// PKCE's `code_verifier`.
    pub verifier: &'a str,
}
