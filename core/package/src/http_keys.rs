//! The keys that only an HTTP API has a use for.

use inlet_plan::ConnectorKind;

use crate::action::CheckedAction;
use crate::connector::WrittenConnector;
use crate::report::Report;
use crate::stream::written::WrittenStream;

/// Reports each of these fields of `$holder` that is present.
macro_rules! refuse_all {
    ($problem:expr, $report:expr; $holder:ident: $($field:ident),+) => {
        $($holder.$field.refuse($problem, "Remove it.", $report);)+
    };
}
pub(crate) use refuse_all;

pub const NOT_FOR_FILES: &str = "isn't for files";
pub const NOT_FOR_SQL: &str = "isn't for a database";

fn not_for(kind: ConnectorKind) -> &'static str {
    if kind == ConnectorKind::Files { NOT_FOR_FILES } else { NOT_FOR_SQL }
}

impl WrittenConnector {
    pub fn refuse_http_keys(&self, kind: ConnectorKind, report: &mut Report) {
        refuse_all!(not_for(kind), report; self: auth, client_certificate, join, params, headers, pagination, errors);
        refuse_all!(not_for(kind), report; self: date_offset, rate_limit);
        if kind == ConnectorKind::Files {
            refuse_all!(not_for(kind), report; self: ca, timeout_seconds);
        }
    }
}

impl CheckedAction<'_> {
    pub fn refuse_http_keys(&self, report: &mut Report) {
        let (own, problem) = (self.written, not_for(self.kind()));
        refuse_all!(problem, report; own: method, params, headers, body, variables, operation, join, fragments);
        refuse_all!(problem, report; own: filter_columns, job, pagination, errors, date_offset);
    }
}

impl WrittenStream {
    pub fn refuse_http_keys(&self, problem: &str, report: &mut Report) {
        refuse_all!(problem, report; self: filter_arg, window, job);
        if let Some(incremental) = self.incremental.get() {
            refuse_all!(problem, report; incremental: arg, template, token_path);
        }
    }
}
