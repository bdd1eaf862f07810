//! Connectors that were written elsewhere.

use std::sync::Arc;

use inlet_manifest::Manifest;

use crate::{Connector, Setting, Template};

/// The name of the argument that holds a manifest's [`inlet_manifest::PartitionTask`].
pub const PARTITION_TASK: &str = "@task";

#[derive(Debug, Clone)]
pub struct External {
    pub code: ExternalCode,
    /// An object. Its texts hold no placeholders.
    pub config: Template,
}

#[derive(Debug, Clone)]
pub enum ExternalCode {
    Manifest(Arc<Manifest>),
    Program(Program),
}

#[derive(Debug, Clone)]
pub struct Program {
    pub protocol: Protocol,
    /// Never empty.
    pub command: Vec<String>,
    pub environment: Vec<(String, Setting)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Singer,
    Airbyte,
}

impl External {
    /// The secrets, settings and inputs in `config`, each with the name under which it stands.
    pub fn settings(&self) -> Vec<(&str, &Setting)> {
        let mut settings = Vec::new();
        self.config.leaves("", &mut |name, leaf| {
            if let Template::Setting(setting) = leaf {
                settings.push((name, setting));
            }
        });
        settings
    }

    /// Whether a connection may have a say in where the credentials go.
    pub fn has_input_in_address(&self) -> bool {
        let ExternalCode::Manifest(manifest) = &self.code else { return false };
        let has_input = |setting: &Setting| setting.parts().iter().any(|part| matches!(part, Setting::Input(_)));
        self.settings().into_iter().any(|(name, setting)| has_input(setting) && manifest.is_in_an_address(name))
    }

    /// Whether the host's own secrets or settings would go there too.
    pub fn could_divert_secrets(&self) -> bool {
        let mut parts = self.settings().into_iter().flat_map(|(_, setting)| setting.parts());
        self.has_input_in_address() && parts.any(|part| matches!(part, Setting::Secret(_) | Setting::Env(_)))
    }
}

impl Connector {
    pub fn manifest(&self) -> Option<&Arc<Manifest>> {
        if let ExternalCode::Manifest(manifest) = &self.external.as_ref()?.code { Some(manifest) } else { None }
    }

    pub fn program(&self) -> Option<&Program> {
        if let ExternalCode::Program(program) = &self.external.as_ref()?.code { Some(program) } else { None }
    }
}
