//! Importers, their schedules and their webhooks.

use std::sync::Arc;

use chrono::{TimeZone, Utc};
use chrono_tz::Tz;
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use inlet_plan::{Connector, Health, Importer, Schedule, Setting, Webhook};
use serde_json::{Value as Json, json};

use super::config_field::ConfigField;
use super::connections::check_input;
use super::grammar::{Written, keys};
use super::names::{Declared, Distinct, PackageKey};
use super::report::Report;
use super::request::HeaderName;
use super::scalars::{Minutes, read_text};
use super::service::Services;
use super::setting::LookupName;
use super::tree::Node;
use crate::connector::WrittenConnector;
use crate::defaults;
use crate::health::WrittenHealth;
use crate::service::WrittenAfter;

const DEFAULT_SIGNATURE_HEADER: &str = "X-Hub-Signature-256";

keys! {
    pub struct WrittenImporter is "an importer" {
        /// Names the importer in commands, and in its webhook's URL. Unique in the package.
        Required "key" => key: PackageKey,
        /// A name for people.
        Optional "name" => name: String,
        /// Runs at this interval. Default: the connector's `sync`.
        Optional "everyMinutes" => every_minutes: Minutes<1>,
        /// Runs at these times: minute, hour, day of month, month, day of week.
        Optional "cron" => cron: Cron,
        /// The zone of `cron`. Default: UTC.
        Optional "timezone" => timezone: Tz,
        /// Lets `POST /hooks/<package>/<importer>` start a run.
        Optional "webhook" => webhook: WrittenWebhook,
        /// Posts each run's summary to one of the package's `services`.
        Optional "after" => after: WrittenAfter,
        /// When the importer counts as amber or red.
        Optional "health" => health: WrittenHealth,
    }
}

keys! {
    pub struct WrittenSync is "`sync`" {
        /// Runs at this interval.
        Optional "everyMinutes" => every_minutes: Minutes<1>,
        /// Runs at these times: minute, hour, day of month, month, day of week.
        Optional "cron" => cron: Cron,
        /// The zone of `cron`. Default: UTC.
        Optional "timezone" => timezone: Tz,
    }
}

keys! {
    pub struct WrittenWebhook is "a webhook" {
        /// The secret that callers prove they know, as `{ secret: NAME }`.
        Required "secret" => secret: WebhookSecret,
        /// The header that carries the signature. Default: `X-Hub-Signature-256`.
        Optional "header" => header: HeaderName,
    }
}

keys! {
    pub struct WebhookSecret is "`{ secret: NAME }`" {
        /// The name of a secret, whose value is read at use and never stored or shown.
        Optional "secret" => name: LookupName,
        /// The name of a secret input, for a secret of each connection's own.
        Optional "connection" => input: SecretInput,
    }
}

pub struct SecretInput(String);

impl Written for SecretInput {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let (LookupName(name), before) = (LookupName::read(node, report)?, report.count());
        if !check_input(&name, node.at, report) && report.count() == before {
            report.add(node.at, format!("`{name}` is no secret"), "Name an input of the type `secret`.");
        }
        Some(Self(name))
    }

    fn schema() -> Json {
        LookupName::schema()
    }
}

impl Written for Cron {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let text = read_text(node, "a cron pattern", report).filter(|_| !report.is_full())?;
        // The scheduler wakes once a minute, and a sixth field is seconds in one dialect and the year in another.
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
        let message = match parser.build().parse(text) {
            Ok(cron) if comes_due(&cron) => return Some(cron),
            Ok(_) => format!("the cron pattern `{text}` never comes due"),
            Err(error) => format!("`{text}` is not a cron pattern: {}", error.to_string().trim_end_matches('.')),
        };
        report.add(node.at, message, "Give minute, hour, day of month, month and day of week, as in \"30 2 * * 1-5\".");
        None
    }

    fn schema() -> Json {
        json!({ "type": "string" })
    }
}

/// Whether the pattern ever matches. An unsuccessful search runs to the last year that croner supports, so this one
/// starts near that year. Every date falls on every day of the week within 40 years.
fn comes_due(cron: &Cron) -> bool {
    let start = Utc.with_ymd_and_hms(croner::YEAR_UPPER_LIMIT - 50, 1, 1, 0, 0, 0).single();
    start.is_some_and(|start| cron.find_next_occurrence(&start, true).is_ok())
}

/// A connector's importers. One is `None` if a mistake keeps it from being planned.
pub fn check_importers(
    written: &WrittenConnector,
    connector: Option<&Arc<Connector>>,
    services: &Services,
    package_keys: &mut Distinct,
    report: &mut Report,
) -> Declared<Option<Importer>> {
    let sync = written.sync.get().and_then(|sync| schedule(&sync.every_minutes, &sync.cron, &sync.timezone, report));
    let mut declare = |importers: &mut Declared<_>, key: &ConfigField<PackageKey>, own: Option<&WrittenImporter>| {
        let clock = own.and_then(|own| schedule(&own.every_minutes, &own.cron, &own.timezone, report));
        let after = own.and_then(|own| own.after.get()?.plan(services, report));
        let health = own.map(|own| own.health.over(Health::default(), report)).unwrap_or_default();
        let importer = key.text().zip(connector).map(|(key, connector)| Importer {
            key: key.into(),
            name: own.and_then(|own| own.name.cloned()),
            connector: connector.clone(),
            schedule: clock.or_else(|| sync.clone()),
            webhook: own.and_then(|own| own.webhook.get()?.plan(report)),
            after,
            health,
        });
        // A duplicate within the connector is reported twice, and the report removes the repeat.
        if let Some(name) = key.text() {
            package_keys.claim(name, key.at, report);
        }
        importers.declare(key, importer, report);
    };

    let listed = written.imports.get().map(|imports| &imports.importers);
    let is_doubtful = written.imports.get().is_some_and(|imports| imports.origin.is_doubtful);
    let mut importers = Declared::new("importer", !is_doubtful && listed.is_none_or(ConfigField::is_whole));
    match listed.filter(|listed| !listed.items().is_empty()) {
        Some(listed) => listed.values().for_each(|own| declare(&mut importers, &own.key, Some(own))),
        None => declare(&mut importers, &written.key, None),
    }
    importers
}

fn schedule(
    every: &ConfigField<Minutes<1>>,
    cron: &ConfigField<Cron>,
    timezone: &ConfigField<Tz>,
    report: &mut Report,
) -> Option<Schedule> {
    every.excludes(cron, report);
    timezone.needs(cron, "Add `cron`, or remove `timezone`.", report);
    match cron.cloned() {
        Some(cron) => {
            Some(Schedule::Cron { pattern: Box::new(cron), timezone: timezone.cloned().unwrap_or(defaults::TIMEZONE) })
        }
        None => every.get().map(|minutes| Schedule::Every(minutes.duration())),
    }
}

impl WrittenWebhook {
    fn plan(&self, report: &mut Report) -> Option<Webhook> {
        let WebhookSecret { name, input, origin } = self.secret.get()?;
        name.excludes(input, report);
        if !name.is_given() && !input.is_given() {
            origin.report_missing("no secret is named", "Write `{ secret: NAME }`.", report);
        }
        let input = input.get().map(|input| Setting::Input(input.0.clone()));
        Some(Webhook {
            secret: name.get().map(|name| Setting::Secret(name.0.clone())).or(input)?,
            header: self.header.get().map_or(DEFAULT_SIGNATURE_HEADER, |header| &header.0).into(),
        })
    }
}
