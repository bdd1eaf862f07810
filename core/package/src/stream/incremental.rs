//! How changes to a stream's rows are found.

use chrono_tz::Tz;
use inlet_expr::Expr;
use inlet_plan::{Incremental, WatermarkKind, placeholders};
use inlet_value::time::StampFormat;
use serde_json::{Value as Json, json};

use super::written::WrittenStream;
use crate::action::CheckedAction;
use crate::defaults;
use crate::grammar::{Written, keys};
use crate::report::Report;
use crate::scalars::{AnswerPath, Minutes};
use crate::tree::Node;

keys! {
    pub struct WrittenIncremental is "`incremental`" {
        /// The row's change stamp. Without it, the watermark is the start of the last complete read.
        Optional "field" => field: Expr,
        /// How the source spells stamps: `iso` (default), `epochSeconds`, `epochMillis`, a Joda pattern, or `number` for a sequence.
        Optional "format" => format: ChangeFormat,
        /// How the watermark is sent, if not as `format`.
        Optional "boundFormat" => bound_format: StampFormat,
        /// The dotted path to the token in the last answer that is the next watermark.
        Optional "tokenPath" => token_path: AnswerPath,
        /// Follows OData's delta links.
        Optional "deltaLink" => delta_link: bool,
        /// The zone of stamps that name none, and of the bound that is sent. Default: UTC.
        Optional "timezone" => timezone: Tz,
        /// How far before the watermark a read begins, to catch rows that were listed late. Default: 5.
        Optional "lookbackMinutes" => lookback: Minutes<0>,
        /// The parameter that carries the watermark.
        Optional "arg" => arg: String,
        /// The text that is sent, with `{since}` where the watermark goes.
        Optional "template" => template: String,
    }
}

#[derive(Clone)]
pub enum ChangeFormat {
    Time(StampFormat),
    Number,
}

impl Written for ChangeFormat {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        if node.text() == Some("number") {
            Some(Self::Number)
        } else {
            <StampFormat as Written>::read(node, report).map(Self::Time)
        }
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["iso", "epochSeconds", "epochMillis", "number", "yyyy-MM-dd HH:mm:ss"] })
    }
}

impl WrittenIncremental {
    fn kind(&self) -> WatermarkKind {
        match (self.token_path.get(), self.delta_link.get(), self.format.get()) {
            (Some(path), ..) => WatermarkKind::Token(path.0.clone()),
            (_, Some(true), _) => WatermarkKind::DeltaLink,
            (.., Some(ChangeFormat::Number)) => WatermarkKind::Number,
            _ => WatermarkKind::Instant,
        }
    }

    fn stamp_format(&self) -> Option<StampFormat> {
        if let ChangeFormat::Time(format) = self.format.get()? { Some(format.clone()) } else { None }
    }

    pub fn sent_format(&self) -> Option<StampFormat> {
        self.bound_format.cloned().or_else(|| self.stamp_format())
    }

    pub fn check_kind(&self, stream: &WrittenStream, report: &mut Report) {
        self.token_path.excludes(&self.delta_link, report);
        let kind = self.kind();
        let problem = match kind {
            WatermarkKind::Instant => return,
            WatermarkKind::Number => "has no effect on a sequence number",
            WatermarkKind::Token(_) | WatermarkKind::DeltaLink | WatermarkKind::FilesRead => {
                "can't be used with a token as the watermark"
            }
        };
        self.lookback.refuse(problem, "Remove it.", report);
        self.bound_format.refuse(problem, "Remove it.", report);
        if !kind.is_token() {
            self.timezone.refuse(problem, "Remove it.", report);
            if !self.origin.is_doubtful {
                self.format.needs(&self.field, "Name the row's sequence number.", report);
            }
            return;
        }
        if matches!(self.format.get(), Some(ChangeFormat::Number)) {
            self.format.refuse(problem, "Remove it.", report);
        }
        self.template.refuse(problem, "Put `{deltaSince}` where the token goes.", report);
        if kind == WatermarkKind::DeltaLink {
            self.arg.refuse("has no effect with `deltaLink`", "Remove it.", report);
        }
        let help = "A token stands for one whole list. Put `incremental` on the stream that has no parents.";
        stream.each.refuse(problem, help, report);
        stream.unnest.refuse(problem, help, report);
        stream.window.refuse(problem, "Remove it.", report);
        stream.delta_filter.refuse(problem, "Remove it.", report);
    }

    pub fn check_source(&self, action: &CheckedAction, has_job: bool, report: &mut Report) {
        if action.api().is_some() && !action.is_odata() && self.kind() == WatermarkKind::DeltaLink {
            self.delta_link.refuse("is for OData", "Set `api: odataV4`, or use `tokenPath`.", report);
        }
        if has_job || action.has_only_rows() {
            self.token_path.refuse("leads nowhere in an export, CSV or JSON Lines", "Use `field`.", report);
        }
    }

    pub fn check_template(&self, report: &mut Report) {
        let Some(template) = self.template.get() else { return };
        if let Some(other) = placeholders(template).find(|found| found.name != "since") {
            let at = report.narrow(self.template.at, template, other.bytes);
            report.add(at, format!("unknown placeholder `{{{}}}`", other.name), "A template knows `{since}`.");
        } else if !template.contains("{since}") {
            report.add(self.template.at, "`template` has no `{since}`", "Put `{since}` where the watermark goes.");
        }
    }

    pub fn check_arg(&self, action: &CheckedAction, report: &mut Report) {
        // A token is often the cursor behind the last page.
        if let Some(arg) = self
            .arg
            .get()
            .filter(|arg| !self.token_path.is_given() && action.pagination().is_some_and(|paging| paging.sends(arg)))
        {
            let help = "Name the parameter by which the source filters on change stamps.";
            report.add(self.arg.at, format!("`{arg}` carries a paging value already"), help);
        }
    }

    /// For a request without `{deltaSince}`. `has_filter_arg` says that a parameter carries conditions, and
    /// `narrows_delta` that a delta read differs from a full one in some other way.
    pub fn check_sending(&self, has_filter_arg: bool, narrows_delta: bool, report: &mut Report) {
        if self.arg.is_given() || self.token_path.is_given() || self.kind().is_token() || self.origin.is_doubtful {
            return;
        }
        if self.template.is_given() && !has_filter_arg {
            let help = "Name the parameter that carries it with `arg`, or put `{deltaSince}` into the request.";
            self.template.needs(&self.arg, help, report);
        } else if !self.field.is_given() && !self.template.is_given() && !narrows_delta {
            let help = "Name the rows' change stamp with `field`, or the parameter for the watermark with `arg`.";
            report.add(self.origin.at, "`incremental` has no way to tell what changed", help);
        }
    }

    pub fn plan(&self) -> Incremental {
        let default = by_the_clock();
        Incremental {
            field: self.field.cloned(),
            kind: self.kind(),
            format: self.stamp_format().unwrap_or_default(),
            bound_format: self.sent_format().unwrap_or_default(),
            timezone: self.timezone.cloned().unwrap_or(default.timezone),
            lookback: self.lookback.get().map_or(default.lookback, Minutes::duration),
            arg: self.arg.cloned(),
            template: self.template.cloned(),
            ..default
        }
    }
}

/// The settings of a stream without a change stamp. Its watermark is the start of the last complete read.
pub fn by_the_clock() -> Incremental {
    Incremental {
        field: None,
        kind: WatermarkKind::Instant,
        format: StampFormat::Iso,
        bound_format: StampFormat::Iso,
        timezone: defaults::TIMEZONE,
        lookback: defaults::LOOKBACK,
        arg: None,
        template: None,
        is_inherited: false,
    }
}

/// For a stream that follows its parents' changes. If its rows carry their parent, they carry its stamp too.
pub fn inherited(parents: &Incremental, carry_as: Option<&str>) -> Incremental {
    let is_path = |field: &&Expr| field.paths() == [field.text().trim()];
    let stamp = parents.field.as_ref().filter(is_path).zip(carry_as);
    let field = stamp.and_then(|(field, name)| Expr::parse(&format!("`{name}`.{}", field.text().trim())).ok());
    Incremental { field, arg: None, template: None, is_inherited: true, ..parents.clone() }
}
