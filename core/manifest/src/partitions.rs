//! Partition routers: the parents and listed values for which a stream is read.
//!
//! Routers nest, multiply and join. They are flattened into routes, each a row of steps on a stack of partitions. A
//! task is a place on a route, and is plain data, so the engine can spill tasks and work on them side by side.

use std::sync::Arc;

use inlet_value::path::{find, items};
use inlet_value::{Fault, Object, Result, Value};

use crate::component::{Component, texts_of};
use crate::request::{Injections, RequestOption};
use crate::template::{JinjaTemplate, Templates, is_true};
use crate::{Compiled, Context, DeclarativeStream, Refusal};

const MAX_ROUTES: usize = 64;
const MAX_PARENTS: usize = 10;
const MAX_LISTED: usize = 100_000;

#[derive(Debug, Clone, Default)]
pub struct Partition {
    pub values: Object,
    pub extra_fields: Object,
}

pub struct Partitions {
    routes: Vec<Vec<RouteStep>>,
    /// The values of a partition that are sent without a template.
    options: Vec<(JinjaTemplate, RequestOption)>,
}

#[derive(Clone)]
enum RouteStep {
    /// Begins the partition of a parent stream.
    Begin,
    /// Adds each of the values to the top partition.
    List { field: JinjaTemplate, values: Templates },
    /// Reads a parent stream for the top partition, and adds each record's key to the partition below.
    Read { parent: Arc<ParentStream>, takes_watermark: bool },
}

struct ParentStream {
    stream: DeclarativeStream,
    key: JinjaTemplate,
    field: JinjaTemplate,
    extra_fields: Vec<Vec<String>>,
}

#[derive(Debug, Clone)]
pub struct PartitionTask {
    route: usize,
    step: usize,
    stack: Vec<Partition>,
}

impl Partitions {
    pub(crate) fn compile(retriever: &Component<'_>) -> Compiled<Self> {
        let mut all = Self { routes: vec![Vec::new()], options: Vec::new() };
        for router in retriever.children("partition_router", "")? {
            let own = match router.kind() {
                "ListPartitionRouter" => {
                    let field = router.needed("cursor_field", Component::template)?;
                    all.options
                        .extend(RequestOption::compile(&router, "request_option")?.map(|it| (field.clone(), it)));
                    vec![vec![RouteStep::List { field, values: router.needed("values", Component::templates)? }]]
                }
                "SubstreamPartitionRouter" => {
                    let parents = router.children("parent_stream_configs", "ParentStreamConfig")?;
                    parents.iter().map(|parent| all.routes_through(parent)).collect::<Compiled<Vec<_>>>()?.concat()
                }
                _ => return router.unknown(),
            };
            all.routes =
                all.routes.iter().flat_map(|first| own.iter().map(|then| [&first[..], then].concat())).collect();
            if all.routes.len() > MAX_ROUTES || all.depth() > MAX_PARENTS {
                return Err(Refusal(format!(
                    "has more than the limit of {MAX_PARENTS} parents in a row, or {MAX_ROUTES} in all"
                )));
            }
        }
        Ok(all)
    }

    fn routes_through(&mut self, own: &Component<'_>) -> Compiled<Vec<Vec<RouteStep>>> {
        own.expect("ParentStreamConfig", &["lazy_read_pointer"])?;
        let stream = DeclarativeStream::compile(&own.needed_child("stream", "DeclarativeStream")?)?;
        let parent = Arc::new(ParentStream {
            stream,
            key: own.needed("parent_key", Component::template)?,
            field: own.needed("partition_field", Component::template)?,
            extra_fields: own.list("extra_fields")?.iter().map(texts_of).collect(),
        });
        self.options.extend(RequestOption::compile(own, "request_option")?.map(|it| (parent.field.clone(), it)));
        let is_dependent = own.flag("incremental_dependency")?;
        let inherited = |step: &RouteStep| match step.clone() {
            RouteStep::Read { parent, takes_watermark } => {
                RouteStep::Read { parent, takes_watermark: takes_watermark && is_dependent }
            }
            other => other,
        };
        let read = RouteStep::Read { parent: parent.clone(), takes_watermark: is_dependent };
        let route = |own: &Vec<RouteStep>| {
            [RouteStep::Begin].into_iter().chain(own.iter().map(inherited)).chain([read.clone()]).collect()
        };
        Ok(parent.stream.partitions.routes.iter().map(route).collect())
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.routes[..], [only] if only.is_empty())
    }

    /// How many streams are read one after the other, at most, before a partition is known.
    pub fn depth(&self) -> usize {
        let reads = |route: &Vec<RouteStep>| route.iter().filter(|step| matches!(step, RouteStep::Read { .. })).count();
        self.routes.iter().map(reads).max().unwrap_or(0)
    }

    pub(crate) fn parents(&self) -> impl Iterator<Item = &DeclarativeStream> {
        let steps = self.routes.iter().flatten();
        steps.filter_map(|step| if let RouteStep::Read { parent, .. } = step { Some(&parent.stream) } else { None })
    }

    pub(crate) fn inject(&self, context: &Context, slice: &Partition, injections: &mut Injections) -> Result<()> {
        for (field, option) in &self.options {
            let value = slice.values.get(&field.spelled(context)?).filter(|value| !value.is_empty());
            injections.add(Some(option), context, value.cloned().unwrap_or_default())?;
        }
        Ok(())
    }

    /// The tasks that are known without a request.
    pub fn first_tasks(&self, context: &Context) -> Result<Vec<PartitionTask>> {
        let mut tasks = Vec::new();
        for route in 0..self.routes.len() {
            self.advance(PartitionTask { route, step: 0, stack: vec![Partition::default()] }, context, &mut tasks)?;
        }
        Ok(tasks)
    }

    fn step(&self, task: &PartitionTask) -> Option<&RouteStep> {
        self.routes.get(task.route)?.get(task.step)
    }

    /// The stream to read for the task's partition, and whether a delta's watermark applies to it. `None` once that
    /// partition is the finished one.
    pub fn parent_to_read(&self, task: &PartitionTask) -> Option<(&DeclarativeStream, bool)> {
        let RouteStep::Read { parent, takes_watermark } = self.step(task)? else { return None };
        Some((&parent.stream, *takes_watermark))
    }

    /// The tasks that follow from one record of [`Self::parent_to_read`]. `None` if the record lacks the key.
    pub fn tasks_for(
        &self,
        task: &PartitionTask,
        record: &Value,
        context: &Context,
    ) -> Result<Option<Vec<PartitionTask>>> {
        let (mut tasks, mut next) = (Vec::new(), PartitionTask { step: task.step + 1, ..task.clone() });
        let Some(RouteStep::Read { parent, .. }) = self.step(task) else { return Ok(Some(tasks)) };
        let path: Vec<_> = parent.key.spelled(context)?.split('/').map(str::to_owned).collect();
        let (key, parents) = (find(record, &path).filter(|key| !key.is_empty()), next.stack.pop().unwrap_or_default());
        let Some((key, own)) = key.zip(next.stack.last_mut()) else { return Ok(None) };
        own.add(&parent.field.spelled(context)?, key.clone());
        own.add("parent_slice", Value::Object(parents.values));
        for path in &parent.extra_fields {
            own.extra_fields.insert(&path.join("."), find(record, path).cloned().unwrap_or_default());
        }
        self.advance(next, context, &mut tasks).map(|()| Some(tasks))
    }

    /// Takes the steps that need no request.
    fn advance(&self, mut task: PartitionTask, context: &Context, tasks: &mut Vec<PartitionTask>) -> Result<()> {
        while let Some(RouteStep::Begin) = self.step(&task) {
            task.stack.push(Partition::default());
            task.step += 1;
        }
        let Some(RouteStep::List { field, values }) = self.step(&task) else {
            tasks.push(task);
            let too_many =
                || Fault::permanent(format!("the manifest lists more than the limit of {MAX_LISTED} partitions"));
            return if tasks.len() > MAX_LISTED { Err(too_many()) } else { Ok(()) };
        };
        let listed = match values {
            Templates::List(items) => {
                Value::List(items.iter().map(|item| item.as_written(context)).collect::<Result<_>>()?)
            }
            whole => whole.value(context)?,
        };
        for value in items(Some(&listed).filter(|listed| is_true(listed))) {
            let mut next = PartitionTask { step: task.step + 1, ..task.clone() };
            let name = field.spelled(context)?;
            next.stack.last_mut().into_iter().for_each(|own| own.add(&name, value.clone()));
            self.advance(next, context, tasks)?;
        }
        Ok(())
    }
}

impl Partition {
    /// Of several routers, the first wins.
    fn add(&mut self, name: &str, value: Value) {
        if self.values.get(name).is_none() {
            self.values.push(name, value);
        }
    }
}

impl PartitionTask {
    pub fn partition(&self) -> Partition {
        self.stack.last().cloned().unwrap_or_default()
    }

    pub fn to_value(&self) -> Value {
        let stack = self.stack.iter().flat_map(|it| [&it.values, &it.extra_fields]).cloned().map(Value::Object);
        Value::List([self.route, self.step].map(|number| Value::from(number as i64)).into_iter().chain(stack).collect())
    }

    pub fn of(value: &Value) -> Option<Self> {
        let [route, step, stack @ ..] = items(Some(value)) else { return None };
        let partition = |pair: &[Value]| match pair {
            [Value::Object(values), Value::Object(extra)] => {
                Some(Partition { values: values.clone(), extra_fields: extra.clone() })
            }
            _ => None,
        };
        let stack = stack.chunks(2).map(partition).collect::<Option<_>>()?;
        Some(Self { route: route.to_text().parse().ok()?, step: step.to_text().parse().ok()?, stack })
    }
}
