//! What `api: files` asks of a connector, its actions and its streams.

use inlet_expr::Expr;
use inlet_plan::{
    CONDITIONS, FileChoice, FilePattern, FileSet, MAX_RECORDS, PARENT_KEYS, Setting, UPLOADS, bucket_and_prefix,
};

use crate::action::CheckedAction;
use crate::config_field::{ConfigField, Named};
use crate::grammar::Choice;
use crate::http_keys::NOT_FOR_FILES;
use crate::report::{Report, TextSpan};
use crate::stream::written::WrittenStream;

impl Choice for FileChoice {
    const WHAT: &str = "choice of files";
    const WORDS: &[(&str, Self)] = &[("newest", Self::Newest), ("all", Self::All), ("new", Self::New)];
}

pub fn check_folder(base_url: &Setting, at: TextSpan, report: &mut Report) {
    let Setting::Literal(text) = base_url else { return };
    if text != UPLOADS && text.contains("://") && bucket_and_prefix(text).is_none_or(|(bucket, _)| bucket.is_empty()) {
        let help = "Write a path such as `./inbox`, or `s3://BUCKET/PREFIX`. A file on the web needs `api: rest`.";
        report.add(at, "this is neither a folder nor a place in S3", help);
    }
}

impl CheckedAction<'_> {
    pub fn check_files(&self, report: &mut Report) {
        let own = self.written;
        own.query.refuse(NOT_FOR_FILES, "Remove it.", report);
        own.table.refuse(NOT_FOR_FILES, "Name a workbook's sheet with `sheet`.", report);
        self.check_format(report);
        if !own.path.is_given() {
            own.origin.report_missing(
                "an action for files needs `path`",
                "Add a name, or a pattern such as `prices-*.csv`.",
                report,
            );
        }
        let Some(path) = own.path.get().map(|path| &path.0) else { return };
        let has_open_ending =
            path.content.rsplit('.').next().is_some_and(|ending| ending.contains(['*', '?', ']', '}']));
        if let Err(why) = FilePattern::new(&path.content, |_| None) {
            report.add(own.path.at, format!("`path` is no pattern for files: {why}"), "Name files within `baseUrl`.");
        } else if self.format().is_none() && !has_open_ending && !own.format.is_given() {
            report.add(own.path.at, "this ending names no format", "Add `format`, such as `format: csv`.");
        }
        for mention in path.mentions.iter().filter(|it| [PARENT_KEYS, CONDITIONS, MAX_RECORDS].contains(&&*it.name)) {
            report.add(mention.at, format!("`{{{}}}` {NOT_FOR_FILES}", mention.name), "Remove it.");
        }
    }

    pub fn file_set(&self) -> FileSet {
        let choice = self.written.files.cloned().unwrap_or(FileChoice::Newest);
        FileSet { choice, follows_ending: !self.written.format.is_given(), csv: self.csv(), excel: self.excel() }
    }

    pub fn reads_new_files(&self) -> bool {
        self.written.files.get() == Some(&FileChoice::New)
    }

    /// An argument can only pick a file, since nothing is sent.
    pub fn check_argument_is_in_path<T>(&self, argument: &ConfigField<T>, report: &mut Report) {
        if self.is_clear() && self.path_mentions().all(|mention| mention.name != argument.name) {
            let help = format!(
                "Put `{{{}}}` into the action's `path`. To join two files, use `ref` or `composite`.",
                argument.name
            );
            argument.refuse("picks no file", &help, report);
        }
    }

    pub fn check_arguments_are_in_path(&self, args: &ConfigField<Named<Expr>>, report: &mut Report) {
        args.entries().iter().for_each(|arg| self.check_argument_is_in_path(arg, report));
    }
}

impl WrittenStream {
    pub fn check_for_files(&self, action: &CheckedAction, report: &mut Report) {
        self.filter.refuse(NOT_FOR_FILES, "Use `where` on the mapping.", report);
        self.delta_filter.refuse(NOT_FOR_FILES, "Use `files: new` on the action.", report);
        self.refuse_http_keys(NOT_FOR_FILES, report);
        self.constants().for_each(|constant| action.check_argument_is_in_path(constant, report));
        self.each.get().into_iter().for_each(|each| action.check_arguments_are_in_path(&each.args, report));
        if let Some(incremental) = self.incremental.get() {
            incremental.bound_format.refuse(NOT_FOR_FILES, "Remove it.", report);
        }
        if action.reads_new_files() {
            self.incremental.refuse("can't be used with `files: new`", "Remove it: each new file is a delta.", report);
            self.each.refuse("can't be used with `files: new`", "Use `newest` or `all`.", report);
        }
    }
}
