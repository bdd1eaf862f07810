//! What `api: sql` asks of a connector, its actions and its streams.

use inlet_plan::{CONDITIONS, DatabaseKind, MAX_RECORDS, Relation, Setting};
use url::Url;

use crate::action::CheckedAction;
use crate::config_field::ConfigField;
use crate::http_keys::{NOT_FOR_SQL, refuse_all};
use crate::report::Report;
use crate::request::mentions_in;
use crate::stream::written::WrittenStream;

pub fn check_database_url(url: &ConfigField<Setting>, report: &mut Report) {
    if let Some(Setting::Literal(text)) = url.get()
        && DatabaseKind::of_url(text).is_none_or(|kind| kind != DatabaseKind::Sqlite && Url::parse(text).is_err())
    {
        let help = "Write `postgres://USER@HOST/DATABASE`, `mysql://USER@HOST/DATABASE` or `sqlite:PATH`, or give it \
            as `{ secret: NAME }`.";
        return report.add(url.at, "this is not a database URL", help);
    }
    check_holds_no_secret(url, report);
}

/// For the URL of a database, be it a source or the target.
pub fn check_holds_no_secret(url: &ConfigField<Setting>, report: &mut Report) {
    let Some(Setting::Literal(text) | Setting::Mixed(text)) = url.get() else { return };
    let has_password = |url: Url| url.password().is_some() || url.query_pairs().any(|(name, _)| name == "password");
    if matches!(url.get(), Some(Setting::Literal(_))) && Url::parse(text).is_ok_and(has_password) {
        let help = "Give the whole URL as `{ secret: NAME }`.";
        report.add(url.name_at, "the URL's password would be stored with the package", help);
    } else if text.contains("sslrootcert=") {
        report.add(url.at, "a package can't name a file of its host", "Give the certificate in `ca`.");
    }
}

impl CheckedAction<'_> {
    pub fn check_sql(&mut self, report: &mut Report) {
        let own = self.written;
        own.table.excludes(&own.query, report);
        if !own.table.is_given() && !own.query.is_given() {
            own.origin.report_missing("an action for a database needs `table` or `query`", "Add one of them.", report);
        }
        own.path.refuse(NOT_FOR_SQL, "Use `table` or `query`.", report);
        refuse_all!(NOT_FOR_SQL, report; own: files, format, csv, sheet, excel, charset, records, key_as, absent_records);
        let Some(query) = own.query.get() else { return };
        mentions_in(&query.text, own.query.at, &mut self.query_mentions, report);
        for mention in self.query_mentions.iter().filter(|it| [CONDITIONS, MAX_RECORDS].contains(&&*it.name)) {
            let help = "Remove it. Inlet applies the stream's keys around the query.";
            report.add(mention.at, format!("`{{{}}}` {NOT_FOR_SQL}", mention.name), help);
        }
    }

    pub fn relation(&self) -> Option<Relation> {
        let query = || Some(Relation::Query(self.written.query.get()?.text.clone()));
        self.written.table.get().map(|table| Relation::table(table)).or_else(query)
    }
}

impl WrittenStream {
    pub fn check_for_sql(&self, report: &mut Report) {
        self.refuse_http_keys(NOT_FOR_SQL, report);
        if self.each.is_given() {
            let help = "Read the table as a stream of its own, or use `parents: changed`.";
            self.incremental.refuse("can't be used with `each` on a database", help, report);
        }
        let field = self.incremental.get().map(|incremental| &incremental.field);
        if let Some(field) = field.filter(|field| field.get().is_some_and(|expr| expr.property_name().is_none())) {
            let help = "Name a column. To combine several, select the result under a name in the action's `query`.";
            report.add(field.at, "the database can't compare this with the watermark", help);
        }
    }
}
