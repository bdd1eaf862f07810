//! `alerts`: who is told when an importer's health changes.

use std::sync::Arc;
use std::time::Duration;

use inlet_plan::{Alert, AlertFormat, Auth, Connector, Setting};

use crate::grammar::{Choice, keys};
use crate::report::Report;
use crate::service;
use crate::setting::WebAddress;

/// The scheduler waits for an alert, and tries it again later by itself.
const ALERT_TIMEOUT: Duration = Duration::from_secs(5);

keys! {
    pub struct WrittenAlert is "an alert" {
        /// Where to post when an importer's health changes, usually as `{ secret: NAME }`.
        Required "url" => url: WebAddress,
        /// `slack`, `teams` or `json`. Default: `json`.
        Optional "format" => format: AlertFormat,
    }
}

impl Choice for AlertFormat {
    const WHAT: &str = "alert format";
    const WORDS: &[(&str, Self)] = &[("json", Self::Json), ("slack", Self::Slack), ("teams", Self::Teams)];
}

impl WrittenAlert {
    pub fn check(&self, report: &mut Report) -> Option<Alert> {
        let (url, format) = (self.url.get()?.0.clone(), self.format.cloned().unwrap_or(AlertFormat::Json));
        if format != AlertFormat::Json && matches!(url, Setting::Literal(_)) {
            report.add(
                self.url.name_at,
                "whoever knows this URL can post to the channel",
                "Give it as `{ secret: NAME }`.",
            );
        }
        let key = format!("{:016x}", u64::from_be_bytes(self.origin.digest_without(&[]).to_bytes()));
        let receiver =
            Connector { timeout: ALERT_TIMEOUT, retries: 0, ..service::post_connector(key, url, Auth::None) };
        Some(Alert { receiver: Arc::new(receiver), format })
    }
}
