//! `unnest`: reads the list within each parent, and fetches the rest of a list that the source has cut short.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_expr::Expr;
use inlet_plan::{Stream, Unnest};
use inlet_ports::{End, ReadPurpose, Sent, key_digest};
use inlet_value::envelope::NAVIGATION_LINK;
use inlet_value::path::{behind, find, items};
use inlet_value::{Instant, Object, Result, Row, Value};

use super::paths::CheckedPaths;
use super::{arguments_for, carry};
use crate::read::cursor::{Cursor, PreparedList};
use crate::read::fan_out::Branches;
use crate::read::stream::ReadContext;
use crate::read::{StreamPage, cut_lists};

pub struct UnnestWork {
    unnest: Unnest,
    rest: Option<PreparedList>,
    primary_key: Vec<Expr>,
    now: Instant,
}

impl UnnestWork {
    pub async fn new(context: &Arc<ReadContext>, stream: &Stream, unnest: &Unnest) -> Result<Self> {
        let rest = match &unnest.rest {
            Some(call) => Some(context.prepare_call(stream, call, ReadPurpose::RestOfList).await?),
            None => None,
        };
        Ok(Self { unnest: unnest.clone(), rest, primary_key: stream.primary_key.clone(), now: context.now })
    }

    pub fn without_rest(unnest: &Unnest, now: Instant) -> Self {
        Self { unnest: unnest.clone(), rest: None, primary_key: Vec::new(), now }
    }

    /// Whether the parent has the list. An empty enclosing element counts, since that is how XML spells an empty list.
    pub fn has_inputs(&self, parent: &Value) -> bool {
        let path = &self.unnest.path;
        find(parent, path).is_some()
            || (1..path.len()).any(|length| find(parent, &path[..length]).is_some_and(Value::is_empty))
            || self.is_cut(parent)
    }

    pub(super) fn paths(&self) -> CheckedPaths {
        let mut paths = CheckedPaths::default();
        let args = self.unnest.rest.iter().flat_map(|call| &call.args);
        paths.add(args.map(|(_, expr)| expr), "`unnest.args`", &self.unnest.parents.key);
        paths
    }

    pub fn missing_inputs(&self) -> String {
        format!("no row of `{}` has `{}`: check `unnest.path`", self.unnest.parents.key, self.unnest.path.join("."))
    }

    /// How many of `parents` a preview takes. Only a cut list costs a request, so the preview stops after the first
    /// parent that has one.
    pub(super) fn sample_size(&self, parents: &[Value]) -> usize {
        parents.iter().position(|parent| self.is_cut(parent)).map_or(parents.len(), |first| first + 1)
    }

    pub fn cut_short(&self, hint: Option<&str>) -> End {
        let path = self.unnest.path.join(".");
        let overrule =
            hint.map(|hint| format!(", or add `overrule: [\"{hint}\"]` to the parents' action if it is whole"));
        End::Incomplete(format!(
            "the source cut a list at `{path}`: give `unnest` an `action` and `args` that fetch it{}",
            overrule.unwrap_or_default()
        ))
    }

    /// The rows of one parent: the embedded ones if `with_embedded`, followed by the `fetched` ones.
    pub fn rows(&self, parent: &Value, with_embedded: bool, fetched: Vec<Row>) -> Vec<Row> {
        let embedded = items(find(parent, &self.unnest.path).filter(|_| with_embedded));
        let mut rows: Vec<_> = embedded.iter().cloned().map(as_object).map(Row::of).chain(fetched).collect();
        if let Some(name) = self.unnest.carry_as.as_deref().filter(|_| !rows.is_empty()) {
            carry(&mut rows, Some(name), &without(parent, &self.unnest.path));
        }
        rows
    }

    fn is_cut(&self, parent: &Value) -> bool {
        self.cut_hint(parent).is_some()
    }

    /// The path of the property which says that `parent` has only the start of its list.
    pub fn cut_hint(&self, parent: &Value) -> Option<String> {
        let Unnest { path, has_more, parents, .. } = &self.unnest;
        let (name, above) = path.split_last()?;
        let beside = || {
            let Value::Object(holder) = find(parent, above)? else { return None };
            let has = |name: &str| holder.get(name).is_some_and(|value| !value.is_null());
            let not_loaded = || (!has(name)).then(|| format!("{name}{NAVIGATION_LINK}")).filter(|link| has(link));
            let hint = cut_lists::hint(holder, name, !above.is_empty() && has_more.is_none()).or_else(not_loaded)?;
            Some(cut_lists::hint_path(above, &hint))
        };
        let named = has_more.as_ref().filter(|path| find(parent, path).is_some_and(cut_lists::says_more));
        named.map(|path| path.join(".")).or_else(beside).filter(|hint| !parents.overrules(hint))
    }

    /// Fetches a page of a cut list, and also returns whether it is the first. The source may send the whole list or
    /// only what was missing, so rows that the parent already holds are dropped.
    async fn fetch_rest(&self, parent: &Value, cursor: &mut Cursor) -> Result<(Sent<StreamPage>, bool)> {
        let arguments = match self.unnest.rest.as_ref().zip(self.rest.as_ref()) {
            Some((call, list)) => arguments_for(&call.args, list, parent, self.now)?,
            None => None,
        };
        let Some((list, arguments)) = self.rest.as_ref().zip(arguments) else {
            return Ok((Sent::Answered(StreamPage::ended(self.cut_short(self.cut_hint(parent).as_deref()))), true));
        };
        let is_first_page = list.is_at_start(&arguments, cursor)?;
        let mut sent = list.page(&arguments, cursor).await?;
        if let Sent::Answered(listed) = &mut sent {
            let identity = |row: &Value| key_digest(&self.primary_key, row, self.now).unwrap_or_else(|| row.digest());
            let known: HashSet<_> = items(find(parent, &self.unnest.path)).iter().map(identity).collect();
            listed.rows.retain(|row| !known.contains(&identity(&row.value)));
        }
        Ok((sent, is_first_page))
    }
}

#[async_trait]
impl Branches for (Arc<UnnestWork>, Vec<Value>) {
    fn count(&self) -> u64 {
        self.1.len() as u64
    }

    async fn step(&self, branch: u64, cursor: &mut Cursor) -> Result<Sent<StreamPage>> {
        let (work, parent) = (&self.0, &self.1[branch as usize]);
        let (mut listed, is_first_page) = match work.is_cut(parent) {
            false => (StreamPage::ended(End::Complete), true),
            true => match work.fetch_rest(parent, cursor).await? {
                (Sent::Answered(listed), is_first_page) => (listed, is_first_page),
                (later, _) => return Ok(later),
            },
        };
        listed.rows = work.rows(parent, is_first_page, listed.rows);
        listed.belongs_to(parent, work.unnest.carry_as.as_deref());
        if listed.end == Some(End::Complete) {
            listed.finished_parents.push(parent.clone());
        }
        Ok(Sent::Answered(listed))
    }
}

fn as_object(item: Value) -> Value {
    if matches!(item, Value::Object(_)) { item } else { Value::Object(Object::from_iter([("value", item)])) }
}

/// The parent without its list. If each row carried the list too, memory would grow with the square of the list's
/// length.
fn without(parent: &Value, path: &[String]) -> Value {
    let kept = |name: &str, value: &Value| match behind(name, path) {
        None => Some(value.clone()),
        Some([]) => None,
        Some(rest) => Some(without(value, rest)),
    };
    match parent {
        Value::Object(object) => {
            Value::Object(object.iter().filter_map(|(name, value)| Some((name, kept(name, value)?))).collect())
        }
        Value::List(list) => {
            let list = list.iter().enumerate().map(|(index, item)| kept(&index.to_string(), item).unwrap_or_default());
            Value::List(list.collect())
        }
        other => other.clone(),
    }
}
