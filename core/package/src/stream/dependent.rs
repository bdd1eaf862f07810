//! The reads that depend on other rows.

use std::sync::Arc;

use inlet_expr::Expr;
use inlet_plan::{
    Argument, Call, ConnectorKind, DELTA_SINCE, Each, PARENT, PARENT_KEYS, ParentBatch, Query, Stream, names_in,
};

use crate::action::CheckedAction;
use crate::config_field::{ConfigField, Named};
use crate::defaults;
use crate::grammar::{Choice, keys};
use crate::names::PackageKey;
use crate::report::{Report, TextSpan, listing};
use crate::request::Mention;
use crate::scalars::{AnswerPath, Whole};

const DEFAULT_BATCH: usize = 100;

keys! {
    pub struct WrittenEach is "`each`" {
        /// The stream whose rows are the parents.
        Required "stream" => stream: PackageKey,
        /// Expressions over the parent. Each fills the placeholder of its name, or else is sent under it.
        Optional "args" => args: Named<Expr>,
        /// The property under which each row carries its parent.
        Optional "as" => carry_as: String,
        /// A condition on the parent. Other parents are passed over.
        Optional "filter" => filter: Expr,
        /// Whose children a delta run reads: those of `all` parents (default), or of the `changed` ones.
        Optional "parents" => parents: Parents,
        /// How many keys `{parentKeys}` stands for. Default: 100.
        Optional "batch" => batch: Whole<1, 10_000>,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parents {
    All,
    Changed,
}

impl Choice for Parents {
    const WHAT: &str = "choice of parents";
    const WORDS: &[(&str, Self)] = &[("all", Self::All), ("changed", Self::Changed)];
}

keys! {
    pub struct WrittenUnnest is "`unnest`" {
        /// The stream whose rows hold the lists.
        Required "stream" => stream: PackageKey,
        /// The dotted path from such a row to its list.
        Required "path" => path: AnswerPath,
        /// The property under which each row carries its parent, less the list.
        Optional "as" => carry_as: String,
        /// The dotted path from the parent to the flag that says that the source has cut the list.
        Optional "hasMorePath" => has_more_path: AnswerPath,
        /// The action that fetches a list that is cut.
        Optional "action" => action: PackageKey,
        /// That action's arguments, as expressions over the parent.
        Optional "args" => args: Named<Expr>,
    }
}

keys! {
    pub struct WrittenEnrich is "an entry of `enrich`" {
        /// The property under which the answer joins the row.
        Required "as" => name: String,
        /// The action that is called for each row.
        Required "action" => action: PackageKey,
        /// Its arguments, as expressions over the row.
        Optional "args" => args: Named<Expr>,
    }
}

keys! {
    pub struct WrittenFetchOne is "`fetchOne`" {
        /// The action that fetches one row. 404 or 410 means that the row is gone.
        Required "action" => action: PackageKey,
        /// Its arguments, as expressions over the properties of `primaryKey`.
        Required "args" => args: Named<Expr>,
    }
}

impl WrittenFetchOne {
    /// `fetchOne` can rely only on the key, since nothing else is known of a row that is no longer listed.
    pub fn check(&self, primary_key: &[&Expr], report: &mut Report) {
        if let Some(part) = primary_key.iter().find(|part| part.property_path().is_none()) {
            let message = format!("`fetchOne` needs a `primaryKey` of plain properties, and `{}` is none", part.text());
            return report.add(self.origin.at, message, "Name the properties, and work with them under `args`.");
        }
        let known: Vec<_> = match primary_key {
            [] => vec![defaults::PRIMARY_KEY.to_owned()],
            parts => parts.iter().flat_map(|part| part.paths()).collect(),
        };

        let mut unread = known.clone();
        for arg in self.args.entries() {
            let Some(paths) = arg.get().map(Expr::paths) else { return };
            if let Some(path) = paths.iter().find(|path| !known.contains(path)) {
                let help = format!("Use {}, or change `primaryKey`.", listing(known.iter().map(|it| &**it), "and"));
                return report.add(arg.at, format!("`{path}` is no part of the stream's `primaryKey`"), help);
            }
            unread.retain(|part| !paths.contains(part));
        }
        if unread.len() == known.len() && self.args.get().is_some() {
            let help = format!("Send the key, as in `args: {{ id: {} }}`.", known[0]);
            report.add(self.args.at, "every row would get the same request", help);
        }
    }
}

impl ConfigField<Named<Expr>> {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries().iter().map(|arg| arg.name.as_str())
    }

    fn plan(&self) -> Vec<Argument> {
        self.entries().iter().filter_map(|arg| Some((arg.name.clone(), arg.cloned()?))).collect()
    }

    /// Checks a call of `action` for one row, which is named at `at`.
    pub fn check_call(&self, action: &CheckedAction, at: TextSpan, report: &mut Report) {
        if self.is_broken() || !action.is_clear() {
            return;
        }
        if action.kind() == ConnectorKind::Files {
            action.check_arguments_are_in_path(self, report);
        }
        let is_supplied =
            |name: &str| name == DELTA_SINCE || name.starts_with(PARENT) || self.names().any(|it| it == name);
        let missing = action.mentions().map(|mention| mention.name.as_str()).find(|name| !is_supplied(name));
        match missing.or_else(|| action.missing_variable(is_supplied)) {
            Some(PARENT_KEYS) => {
                report.add(at, "`{parentKeys}` can't be filled from one row", "Use `{parent.id}` or `args`.")
            }
            Some(name) => report.add(
                at,
                format!("this action needs `{name}`"),
                format!("Add it, as in `args: {{ {name}: id }}`."),
            ),
            None => {}
        }
    }

    pub fn call(&self, action: &CheckedAction, primary_key: &[Expr]) -> Option<Call> {
        let action = action.plan(primary_key)?;
        let args = with_attributes(self.plan(), action.texts())?;
        Some(Call { action: Arc::new(action), args })
    }
}

/// Adds an argument for each `{parent.attribute}` in `texts`.
fn with_attributes<'a>(mut args: Vec<Argument>, texts: impl Iterator<Item = &'a str>) -> Option<Vec<Argument>> {
    for name in texts.flat_map(names_in) {
        if let Some(path) = name.strip_prefix(PARENT).filter(|_| args.iter().all(|(found, _)| found != name)) {
            let plain = Expr::parse(path).ok().filter(|expr| expr.paths() == [path]);
            args.push((
                name.to_owned(),
                plain.or_else(|| Expr::parse(&format!("`{}`", path.replace('.', "`.`"))).ok())?,
            ));
        }
    }
    Some(args)
}

pub fn is_about_parent(mention: &Mention) -> bool {
    mention.name == PARENT_KEYS || mention.name.starts_with(PARENT)
}

impl WrittenEach {
    /// `mentions` are the placeholders of the stream's requests.
    pub fn check(&self, mentions: &[&Mention], report: &mut Report) {
        if self.origin.is_doubtful {
            return;
        }
        if mentions.iter().any(|mention| mention.name == PARENT_KEYS) {
            let help = "One answer holds the children of many parents. Use the rows' own link to theirs.";
            self.carry_as.refuse("can't be used with `{parentKeys}`", help, report);
            return;
        }
        self.batch.refuse(
            "has no effect without `{parentKeys}`",
            "Put that into the request, or remove `batch`.",
            report,
        );
        if !self.args.is_broken()
            && self.args.names().next().is_none()
            && !mentions.iter().any(|it| is_about_parent(it))
        {
            let help = "Add `args`, or put `{parent.id}` or `{parentKeys}` into the request.";
            report.add(self.origin.at, "every parent would get the same request", help);
        }
    }

    pub fn plan(&self, parents: Arc<Stream>, query: &Query) -> Option<Each> {
        let implied = implied_each(parents.clone(), &parents.primary_key, query)?;
        Some(Each {
            only_changed: self.parents.get() == Some(&Parents::Changed),
            filter: self.filter.cloned(),
            args: with_attributes(self.args.plan(), query.texts())?,
            carry_as: self.carry_as.cloned(),
            batch: implied
                .batch
                .map(|batch| ParentBatch { size: self.batch.get().map_or(batch.size, |it| it.0 as usize), ..batch }),
            parents,
        })
    }
}

/// The `each` that the placeholders of `query` imply. `None` if `{parentKeys}` is used with a key of several parts.
pub fn implied_each(parents: Arc<Stream>, parent_key: &[Expr], query: &Query) -> Option<Each> {
    let batch = match parent_key {
        _ if !query.mentions(PARENT_KEYS) => None,
        [only] => Some(ParentBatch { parent_key: only.clone(), size: DEFAULT_BATCH }),
        _ => return None,
    };
    let args = with_attributes(Vec::new(), query.texts())?;
    Some(Each { parents, only_changed: false, filter: None, args, carry_as: None, batch })
}
