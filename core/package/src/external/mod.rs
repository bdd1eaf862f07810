//! What `api: airbyte` and `api: program` ask of a connector, its actions and its streams.

mod config;
mod implied;
mod streams;

use std::sync::Arc;

use inlet_plan::{ConnectorKind, External, ExternalCode, Program, Protocol, Template};
use inlet_value::Digest;

use crate::connector::WrittenConnector;
use crate::grammar::Choice;
use crate::http_keys::refuse_all;
use crate::report::Report;
pub use config::WrittenConfig;
pub use implied::{imply_actions, key_for};

pub const NOT_FOR_MANIFESTS: &str = "isn't for a manifest, which makes its own requests";
pub const NOT_FOR_PROGRAMS: &str = "isn't for a program, which makes its own requests";

impl Choice for Protocol {
    const WHAT: &str = "protocol";
    const WORDS: &[(&str, Self)] = &[("singer", Self::Singer), ("airbyte", Self::Airbyte)];
}

impl WrittenConnector {
    /// `None` for any other kind of connector, and after a mistake.
    pub fn external(&self, kind: ConnectorKind, report: &mut Report) -> Option<Arc<External>> {
        if kind != ConnectorKind::Airbyte {
            self.manifest.refuse("is for `api: airbyte`", "Add that, or remove it.", report);
        }
        if kind != ConnectorKind::Program {
            refuse_all!("is for `api: program`", report; self: protocol, command, environment);
        }
        let code = match kind {
            ConnectorKind::Airbyte => self.manifest_code(report),
            ConnectorKind::Program => self.program_code(report),
            _ => {
                self.config.refuse("is for `api: airbyte` and `api: program`", "Remove it.", report);
                None
            }
        };
        let config = self.config.get().map_or(Template::Object(Vec::new()), |config| config.template.clone());
        Some(Arc::new(External { code: code?, config }))
    }

    pub fn external_digests(&self) -> [Digest; 4] {
        [self.manifest.digest, self.command.digest, self.environment.digest, self.config.digest]
    }

    fn require(&self, is_given: bool, key: &str, help: &str, report: &mut Report) {
        if !is_given {
            self.origin.report_missing(format!("this connector needs `{key}`"), help, report);
        }
    }

    fn manifest_code(&self, report: &mut Report) -> Option<ExternalCode> {
        refuse_all!(NOT_FOR_MANIFESTS, report; self: base_url, auth, join, params, headers, pagination, errors, date_offset);
        self.require(
            self.manifest.is_given(),
            "manifest",
            "Add the path of its file, from the package's folder.",
            report,
        );
        let manifest = &self.manifest.get()?.0;
        if !self.config.is_broken() && !self.origin.is_doubtful {
            config::check(&self.config, manifest, report);
        }
        Some(ExternalCode::Manifest(manifest.clone()))
    }

    fn program_code(&self, report: &mut Report) -> Option<ExternalCode> {
        refuse_all!(NOT_FOR_PROGRAMS, report; self: base_url, auth, join, params, headers, pagination, errors, date_offset);
        refuse_all!(NOT_FOR_PROGRAMS, report; self: ca, client_certificate, rate_limit, concurrency);
        self.require(self.protocol.is_given(), "protocol", "Add `protocol: singer` or `protocol: airbyte`.", report);
        let is_named = self.command.is_given() && self.command.get().is_none_or(|list| !list.0.is_empty());
        self.require(is_named, "command", "Add the program and its arguments, as in `command: [tap-github]`.", report);
        for word in self.command.items().iter().filter(|word| word.get().is_some_and(|it| it.contains("{secret."))) {
            let help = "Anyone on the machine can read a command line. Put it under `config` or `environment`.";
            report.add(word.at, "a command can't hold a secret", help);
        }
        let variables = self.environment.entries().iter();
        Some(ExternalCode::Program(Program {
            protocol: self.protocol.cloned()?,
            command: Some(self.command.values().cloned().collect::<Vec<_>>()).filter(|words| !words.is_empty())?,
            environment: variables.filter_map(|variable| Some((variable.name.clone(), variable.cloned()?))).collect(),
        }))
    }
}
