//! Connections.

use std::collections::BTreeMap;

use inlet_value::Instant;

use super::{Light, RunId, enums, objects};

enums! {
    ConnectionState for inlet_engine::ConnectionState { Connected, WaitingForLogin, NeedsReconnecting, Disconnected }
}

objects! {
    ConnectionStatus for inlet_engine::ConnectionStatus {
        connector: String,
        /// Null for a connector without `connections`.
        key: Option<String>,
        state: ConnectionState,
        health: Light,
        reasons: Vec<String>,
        /// The plain inputs.
        inputs: BTreeMap<String, String>,
        /// The names of the secret inputs.
        secrets: Vec<String>,
        #[schema(value_type = Option<String>, format = DateTime)]
        connected_at: Option<Instant>,
        /// Set while a link for a login is valid.
        #[schema(value_type = Option<String>, format = DateTime)]
        link_expires_at: Option<Instant>,
        /// A run is under way or waits.
        running: bool,
        #[schema(value_type = Option<String>, format = DateTime)]
        last_success: Option<Instant>,
        #[schema(value_type = Option<String>, format = DateTime)]
        next_run: Option<Instant>,
        records: i64,
        open_items: i64,
    }

    /// `total` counts the connections that have been connected, and each of them has one of the three lights.
    ConnectionCounts for inlet_engine::ConnectionCounts {
        total: u64,
        green: u64,
        amber: u64,
        red: u64,
        needs_reconnecting: u64,
        waiting_for_login: u64,
        running: u64,
    }

    Connected for inlet_engine::Connected {
        connector: String,
        key: Option<String>,
        /// The source has answered a first request.
        tested: bool,
        /// Set if the account's owner has yet to log in. It can be used once.
        link: Option<String>,
        #[schema(value_type = Option<String>, format = DateTime)]
        expires_at: Option<Instant>,
        /// What the issuer has to know as the client's redirect URI.
        redirect_uri: Option<String>,
    }

    Disconnected for inlet_engine::Disconnected {
        connector: String,
        key: Option<String>,
        /// The runs that were under way or waiting.
        stopped: Vec<RunId>,
        notices: Vec<String>,
    }
}
