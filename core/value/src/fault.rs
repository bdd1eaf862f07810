//! The error that steps, ports and sources share.

use std::error::Error;
use std::fmt;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// What happened and where, and what the user can do about it.
#[derive(Debug)]
pub struct Fault {
    kind: FaultKind,
    is_wait: bool,
    message: String,
    remedy: Option<String>,
    cause: Option<Box<dyn Error + Send + Sync>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// The same call may succeed later: throttling, a lock, a lost connection.
    Transient,
    /// Repeating the call won't help until someone acts.
    Permanent,
    /// The request itself is wrong: an unknown name, or an invalid package.
    Usage,
}

impl Fault {
    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Transient, message)
    }

    /// A transient fault that ends by itself, however long that takes. It uses up no retries.
    pub fn wait(message: impl Into<String>) -> Self {
        Self { is_wait: true, ..Self::transient(message) }
    }

    pub fn permanent(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Permanent, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Usage, message)
    }

    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, is_wait: false, message: message.into(), remedy: None, cause: None }
    }

    /// A name that the user gave is none of `known`.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::unknown_in("the package", what, name, known)
    }

    pub fn unknown_in<'a>(holder: &str, what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let fault = Self::usage(format!("{holder} has no {what} `{name}`"));
        match crate::spelling::closest(name, known.iter().copied()) {
            Some(closest) => fault.remedy(format!("Did you mean `{closest}`?")),
            None if known.is_empty() => fault,
            None => fault.remedy(format!("It has: {}.", known.join(", "))),
        }
    }

    /// Stored data was written by a later release.
    pub fn newer_format(what: &str, found: u32, known: u32) -> Self {
        Self::permanent(format!("{what} has format {found}, and this release of Inlet reads up to format {known}"))
            .remedy("Upgrade Inlet.")
    }

    /// A large answer can't be spilled to disk.
    pub fn temporary_file(error: std::io::Error) -> Self {
        Self::permanent("a large answer can't be kept in a temporary file")
            .caused_by(error)
            .remedy("Free some space in the folder for temporary files, or ask for less at a time.")
    }

    /// Adds what to do next, as a full sentence.
    #[must_use]
    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    #[must_use]
    pub fn caused_by(mut self, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        self.cause = Some(cause.into());
        self
    }

    /// Puts where the fault happened in front of the message.
    #[must_use]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// For a fault whose retries are used up.
    #[must_use]
    pub fn into_permanent(self) -> Self {
        Self { kind: FaultKind::Permanent, is_wait: false, ..self }
    }

    /// Passes all of its text through `reword`. The causes become part of the message.
    #[must_use]
    pub fn reworded(mut self, reword: impl Fn(&str) -> String) -> Self {
        let remedy = self.remedy.take().map(|remedy| reword(&remedy));
        Self { message: reword(&self.to_string()), remedy, cause: None, ..self }
    }

    /// What happened, for a fault that nobody has to act on yet.
    pub fn without_remedy(&self) -> String {
        let causes = std::iter::successors(self.source(), |cause| (*cause).source());
        causes.fold(self.message.clone(), |text, cause| format!("{text}: {cause}"))
    }

    pub fn is_wait(&self) -> bool {
        self.is_wait
    }

    pub fn kind(&self) -> FaultKind {
        self.kind
    }
}

/// Shows the message, its chain of causes and the remedy, since every reader of a fault needs all three.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.without_remedy())?;
        match &self.remedy {
            Some(remedy) => write!(f, ". {remedy}"),
            None => Ok(()),
        }
    }
}

impl Error for Fault {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}
