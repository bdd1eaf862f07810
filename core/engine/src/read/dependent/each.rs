//! `each`: one read per distinct set of arguments, or per batch of keys.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use inlet_expr::Scope;
use inlet_plan::{Each, PARENT_KEYS, Query, Stream};
use inlet_ports::{Arguments, End, ReadPurpose, Sent, Watermark};
use inlet_value::{Fault, KeyHash, Result, Value};

use super::parent_list::record_parents;
use super::paths::CheckedPaths;
use super::{arguments_for, carry, evaluate, has_all, listed_texts, unworkable};
use crate::read::cursor::{Cursor, PreparedList};
use crate::read::fan_out::Branches;
use crate::read::stream::ReadContext;
use crate::read::{DeltaFilter, StreamPage};

/// Under `as`, parents with equal arguments each get a copy of the rows. At most this many share a request, which
/// bounds the size of a page.
const PARENTS_PER_REQUEST: usize = 20;

pub struct EachWork {
    context: Arc<ReadContext>,
    each: Each,
    list: PreparedList,
    /// False for a query's partitions.
    has_parents: bool,
    /// Set for a stream with its own `incremental`.
    own_bound: Option<OwnBound>,
}

struct OwnBound {
    stream: String,
    /// The list without the watermark, for parents that are new.
    unbounded: PreparedList,
    /// The filter for the other parents' rows, if the source can't apply the watermark.
    filter: Option<DeltaFilter>,
}

/// What one parent asks for.
struct ParentRequest {
    arguments: Arguments,
    key: Option<Value>,
    /// Equal for parents that can share a batch.
    batch: KeyHash,
    /// Equal for parents that would get the same children.
    identity: KeyHash,
}

#[derive(Default)]
struct EachRequest {
    /// `None` for parents that need no request.
    arguments: Option<Arguments>,
    keys: Vec<Value>,
    parents: Vec<Value>,
    /// The last read didn't ask for these parents.
    is_new: bool,
}

pub struct EachRequests {
    work: Arc<EachWork>,
    branches: Vec<EachRequest>,
}

impl EachWork {
    pub async fn new(
        context: &Arc<ReadContext>,
        stream: &Stream,
        (each, query): (&Each, &Query),
        since: Option<&Watermark>,
    ) -> Result<Self> {
        // A query that has no use for the watermark lists all the children of each parent.
        let since = since.filter(|_| !stream.lists_children_in_full());
        let prepare = async |since| context.prepare(stream, query, since, ReadPurpose::Children).await;
        let mut own_bound = None;
        if stream.is_bounded_per_parent() {
            let filter = DeltaFilter::per_list(&*context.sources, stream, since, context.now);
            own_bound = Some(OwnBound { stream: stream.key.clone(), unbounded: prepare(None).await?, filter });
        }
        let (list, has_parents) = (prepare(since).await?, stream.parents().is_some());
        Ok(Self { context: context.clone(), each: each.clone(), list, has_parents, own_bound })
    }

    pub(super) fn wants(&self, parent: &Value) -> Result<bool> {
        let Some(filter) = &self.each.filter else { return Ok(true) };
        filter.holds(Scope::new(parent, self.context.now)).map_err(|value_error| unworkable(filter, value_error))
    }

    pub(super) fn paths(&self) -> CheckedPaths {
        let (mut paths, stream) = (CheckedPaths::default(), &self.each.parents.key);
        paths.add(&self.each.filter, "`each.filter`", stream);
        paths.add(self.each.args.iter().map(|(_, expr)| expr), "`each.args`", stream);
        paths.add(self.each.batch.iter().map(|batch| &batch.parent_key), "`{parentKeys}`", stream);
        paths
    }

    pub(super) fn has_inputs(&self, parent: &Value) -> bool {
        let scope = Scope::new(parent, self.context.now);
        has_all(&self.each.args, parent, self.context.now)
            && self.each.batch.as_ref().is_none_or(|batch| !batch.parent_key.rests_on_absent(scope))
    }

    pub(super) fn missing_inputs(&self) -> Fault {
        let key = self.each.batch.iter().map(|batch| &batch.parent_key);
        let needed = listed_texts(self.each.args.iter().map(|(_, expr)| expr).chain(key));
        let remedy = match self.each.batch {
            Some(_) => "`{parentKeys}` stands for that stream's `primaryKey`: check it, and the `args`.",
            None => "Check the `args` under `each`, or leave such parents out with its `filter`.",
        };
        Fault::permanent(format!("no row of `{}` has {needed}", self.each.parents.key)).remedy(remedy)
    }

    /// Stores which requests a part makes, so that later parts don't repeat them.
    pub(super) async fn stage_requests(&self, part: &str, parents: &[Value]) -> Result<()> {
        let mut identities = Vec::new();
        for parent in parents {
            identities.extend(self.ask(parent)?.iter().flat_map(|ask| ask.identity.to_bytes()));
        }
        self.context.store.put(&format!("{part}.asked"), &identities).await
    }

    /// Turns a part's parents into requests, one per branch. `is_sound` says that the `earlier` parts were read with
    /// nothing dropped.
    pub(super) async fn branches(
        self: &Arc<Self>,
        parents: Vec<Value>,
        earlier: Vec<String>,
        is_sound: bool,
    ) -> Result<EachRequests> {
        let asks = parents.iter().map(|parent| self.ask(parent)).collect::<Result<Vec<_>>>()?;
        let mut unasked: HashSet<_> = asks.iter().flatten().map(|ask| ask.identity).collect();
        let part = earlier.len() as u64;
        for part in earlier {
            for identity in self.context.store.get(&format!("{part}.asked")).await?.as_chunks().0 {
                unasked.remove(&KeyHash::from_bytes(*identity));
            }
        }

        let mut new = HashSet::new();
        if let Some(OwnBound { stream, .. }) = &self.own_bound {
            new = record_parents(&self.context, stream, part, asks.iter().flatten().map(|ask| ask.identity).collect())
                .await?;
        }
        let branch_for = |ask: ParentRequest| EachRequest {
            arguments: Some(ask.arguments),
            is_new: new.contains(&ask.identity),
            ..EachRequest::default()
        };

        let size = self.each.batch.as_ref().map_or(1, |batch| batch.size);
        // The first branch takes the parents that need no request.
        let mut branches = vec![EachRequest::default()];
        let (mut branch_of_identity, mut branch_of_batch) = (HashMap::new(), HashMap::new());
        let (mut carried, mut asked_again) = (HashMap::new(), Vec::new());
        for (parent, ask) in parents.into_iter().zip(asks) {
            let needs_own_request = |ask: &ParentRequest| {
                let sharing = carried.entry(ask.identity).or_insert(0);
                *sharing += 1;
                *sharing > PARENTS_PER_REQUEST || !unasked.contains(&ask.identity)
            };
            let is_asked_again = self.each.carry_as.is_some() && ask.as_ref().is_some_and(needs_own_request);
            let branch = match ask {
                None => 0,
                Some(ask) if is_asked_again => {
                    asked_again.push((ask, parent));
                    continue;
                }
                Some(ask) if unasked.contains(&ask.identity) => {
                    *branch_of_identity.entry(ask.identity).or_insert_with(|| {
                        let branch = branch_of_batch.entry((ask.batch, new.contains(&ask.identity))).or_insert(0);
                        let key = ask.key.clone();
                        if *branch == 0 || branches[*branch].keys.len() >= size {
                            *branch = branches.len();
                            branches.push(branch_for(ask));
                        }
                        branches[*branch].keys.extend(key);
                        *branch
                    })
                }
                Some(_) if is_sound => 0,
                Some(_) => continue,
            };
            branches[branch].parents.push(parent);
        }
        // Repeated requests come last, so that the other branches keep the numbers that a stored position has for them.
        branch_of_identity.clear();
        for (ask, parent) in asked_again {
            let branch = branch_of_identity.entry(ask.identity).or_insert(0);
            if *branch == 0 || branches[*branch].parents.len() >= PARENTS_PER_REQUEST {
                *branch = branches.len();
                branches.push(branch_for(ask));
            }
            branches[*branch].parents.push(parent);
        }
        Ok(EachRequests { work: self.clone(), branches })
    }

    fn ask(&self, parent: &Value) -> Result<Option<ParentRequest>> {
        let now = self.context.now;
        let key = self.each.batch.as_ref().map(|batch| evaluate(&batch.parent_key, parent, now)).transpose()?;
        let arguments = arguments_for(&self.each.args, &self.list, parent, now)?;
        let Some(arguments) = arguments.filter(|_| !key.as_ref().is_some_and(Value::is_empty)) else { return Ok(None) };
        let texts: Vec<_> = arguments.iter().map(|(_, value)| value).chain(&key).map(Value::to_key_text).collect();
        let batch = KeyHash::of(texts[..self.each.args.len()].iter().map(AsRef::as_ref));
        let identity = KeyHash::of(texts.iter().map(AsRef::as_ref));
        Ok(Some(ParentRequest { arguments, key, batch, identity }))
    }
}

#[async_trait]
impl Branches for EachRequests {
    fn count(&self) -> u64 {
        self.branches.len() as u64
    }

    async fn step(&self, branch: u64, cursor: &mut Cursor) -> Result<Sent<StreamPage>> {
        let EachRequest { arguments, keys, parents, is_new } = &self.branches[branch as usize];
        let Some(mut arguments) = arguments.clone() else {
            return Ok(Sent::Answered(StreamPage {
                finished_parents: if self.work.has_parents { parents.clone() } else { Vec::new() },
                ..StreamPage::ended(End::Complete)
            }));
        };
        if !keys.is_empty() {
            arguments.push((PARENT_KEYS.to_owned(), Value::List(keys.clone())));
        }
        let (list, filter) = match &self.work.own_bound {
            Some(bound) if *is_new => (&bound.unbounded, None),
            bound => (&self.work.list, bound.as_ref().and_then(|bound| bound.filter.as_ref())),
        };
        let mut sent = list.page(&arguments, cursor).await?;
        if let Sent::Answered(listed) = &mut sent
            && self.work.has_parents
        {
            listed.rows.retain(|row| filter.is_none_or(|filter| filter.takes(&row.value)));
            let name = self.work.each.carry_as.as_deref();
            let others = (1..parents.len()).filter(|at| name.is_some() && !parents[..*at].contains(&parents[*at]));
            let mut copies = Vec::new();
            for parent in others {
                let mut rows = listed.rows.clone();
                carry(&mut rows, name, &parents[parent]);
                copies.append(&mut rows);
            }
            carry(&mut listed.rows, name, &parents[0]);
            listed.rows.append(&mut copies);
            listed.belongs_to(&parents[0], name);
            if listed.end == Some(End::Complete) {
                listed.finished_parents.clone_from(parents);
            }
        }
        Ok(sent)
    }
}
