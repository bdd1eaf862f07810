//! Fills a plan in with one connection's key and inputs.

use std::sync::Arc;

use inlet_expr::Expr;
use inlet_value::{Digest, ParseOptions, RowKey, Value};

use crate::{
    Account, Action, CONNECTION_KEY, Call, Connector, Mapping, NextCursor, Pagination, Plan, Query, RowOrigin, Stream,
};

impl Plan {
    /// With a `key`, binds the connectors that have a connection per key. Without one, binds the others.
    #[must_use]
    pub fn bound_to(&self, key: Option<&str>, account_of: impl Fn(&Connector) -> Option<Account>) -> Self {
        let mut plan = Self { connection: key.map(str::to_owned), ..self.clone() };
        let is_meant = |it: &Connector| it.connections.is_some() && it.is_per_connection() == key.is_some();
        plan.change_connectors(|connector| {
            let account = is_meant(connector).then(|| account_of(connector))?.map(Arc::new);
            let mut connector = Connector { account, ..connector.clone() };
            let mut binder = Binder { key, account: connector.account.as_deref() };
            for columns in connector.filter_columns.values_mut() {
                binder.stream(&mut columns.stream);
                binder.exprs([&mut columns.expr]);
            }
            Some(connector)
        });
        for mapping in plan.mappings.iter_mut().filter(|mapping| is_meant(&mapping.connector)) {
            let account = mapping.connector.account.clone();
            Binder { key, account: account.as_deref() }.mapping(Arc::make_mut(mapping));
        }
        plan
    }

    /// Replaces each connector for which `change` gives another, wherever the plan holds it.
    pub fn change_connectors(&mut self, change: impl Fn(&Connector) -> Option<Connector>) {
        for connector in &mut self.connectors {
            let Some(changed) = change(connector) else { continue };
            *connector = Arc::new(changed);
            for importer in self.importers.iter_mut().filter(|importer| importer.connector.key == connector.key) {
                importer.connector = connector.clone();
            }
            for mapping in self.mappings.iter_mut().filter(|mapping| mapping.connector.key == connector.key) {
                let mapping = Arc::make_mut(mapping);
                mapping.connector = connector.clone();
                let destinations = mapping.route.iter_mut().flat_map(|route| &mut route.destinations);
                destinations.for_each(|destination| destination.connector = connector.clone());
            }
        }
    }
}

/// It takes mappings and streams apart in full, so that a new key with an expression can't be overlooked.
struct Binder<'a> {
    key: Option<&'a str>,
    account: Option<&'a Account>,
}

impl Binder<'_> {
    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e mut Expr>) {
        let mut value_of = |name: &str| match self.key.filter(|_| name == "key") {
            Some(key) => key.into(),
            None => self.account.and_then(|account| account.inputs.get(name)).cloned().unwrap_or_default(),
        };
        for expr in exprs {
            expr.bind(&mut value_of);
        }
    }

    fn mapping(&mut self, mapping: &mut Mapping) {
        self.seeds(mapping);
        let Mapping {
            former_matches,
            stream,
            key_parts,
            rules,
            condition,
            fingerprint,
            scope,
            candidates,
            derive,
            group,
            route,
            composite,
            deletes,
            key: _,
            origin: _,
            was: _,
            importer: _,
            connector: _,
            entity: _,
            write: _,
            absent_field: _,
            timestamp_is_change: _,
            full_every: _,
            seeds: _,
            stop_on_schema_change: _,
            health: _,
        } = mapping;
        // Other inputs may give other rows.
        for (name, value) in self.account.iter().flat_map(|it| &it.inputs).filter(|(name, _)| *name != "key") {
            for digest in [&mut *fingerprint, &mut *scope] {
                *digest = Digest::of_text(digest).then(Digest::of_text(name)).then(value.digest()).to_string();
            }
        }
        self.stream(stream);
        self.exprs(former_matches.iter_mut().flat_map(|former| &mut former.parts).chain(derive).map(|(_, expr)| expr));
        self.exprs(key_parts.iter_mut().map(|part| &mut part.expr).chain(condition).chain(&mut deletes.marker));
        self.exprs(candidates.iter_mut().map(|candidate| &mut candidate.expr));
        for rule in rules {
            self.exprs(&mut rule.expr);
            if let Some(reference) = &mut rule.reference {
                self.exprs(&mut reference.key);
                reference.fallback.iter_mut().for_each(|key| self.row_key(key));
            }
        }
        if let Some(group) = group {
            self.exprs(group.by.iter_mut().chain(group.columns.iter_mut().map(|column| &mut column.expr)));
        }
        if let Some(composite) = composite {
            self.exprs(composite.link.iter_mut().chain(composite.parent_key.iter_mut().flatten()));
        }
        if let Some(tombstone) = &mut deletes.tombstone {
            self.stream(&mut tombstone.stream);
            self.exprs(&mut tombstone.key);
        }
        if let Some(route) = route {
            self.exprs([&mut route.expr]);
            route.destinations.iter_mut().for_each(|destination| self.mapping(destination));
        }
    }

    fn seeds(&self, mapping: &mut Mapping) {
        let (Some(key), Some(tenant)) = (self.key, mapping.tenant_rule()) else { return };
        for seed in &mut mapping.seeds {
            self.row_key(&mut seed.key);
            for (position, (rule, value)) in mapping.rules.iter().zip(&mut seed.values).enumerate() {
                if rule.reference.is_some() {
                    fill_keys(value, key);
                } else if position == tenant {
                    let kind = &mapping.entity.fields[rule.field].kind;
                    *value = kind.fit(key.into(), &ParseOptions::default()).unwrap_or_default();
                }
            }
        }
    }

    fn row_key(&self, row_key: &mut RowKey) {
        for (part, key) in row_key.0.iter_mut().filter(|part| *part == CONNECTION_KEY).zip(self.key) {
            *part = key.into();
        }
    }

    fn stream(&mut self, stream: &mut Arc<Stream>) {
        let Stream { origin, primary_key, incremental, enrich, fetch_one, key: _, max_records: _ } =
            Arc::make_mut(stream);
        self.exprs(primary_key.iter_mut().chain(incremental.iter_mut().flat_map(|incremental| &mut incremental.field)));
        enrich.iter_mut().map(|enrich| &mut enrich.call).chain(fetch_one).for_each(|call| self.call(call));
        match origin {
            RowOrigin::Query(query) => self.query(query),
            RowOrigin::Each(each, query) => {
                self.stream(&mut each.parents);
                self.exprs(each.args.iter_mut().map(|(_, expr)| expr).chain(&mut each.filter));
                self.exprs(each.batch.iter_mut().map(|batch| &mut batch.parent_key));
                self.query(query);
            }
            RowOrigin::Unnest(unnest) => {
                self.stream(&mut unnest.parents);
                unnest.rest.iter_mut().for_each(|call| self.call(call));
            }
        }
    }

    fn call(&mut self, Call { action, args }: &mut Call) {
        self.action(action);
        self.exprs(args.iter_mut().map(|(_, expr)| expr));
    }

    fn query(&mut self, query: &mut Query) {
        self.action(&mut query.action);
        if let Some(job) = &mut query.job {
            self.action(&mut Arc::make_mut(job).result);
        }
    }

    fn action(&mut self, action: &mut Arc<Action>) {
        if matches!(action.pagination, Some(Pagination::Cursor { next: NextCursor::LastRow(_), .. }))
            && let Some(Pagination::Cursor { next: NextCursor::LastRow(expr), .. }) =
                &mut Arc::make_mut(action).pagination
        {
            self.exprs([expr]);
        }
    }
}

/// `value` is a key as the list of its parts, or a list of keys.
fn fill_keys(value: &mut Value, key: &str) {
    match value {
        Value::List(items) => items.iter_mut().for_each(|item| fill_keys(item, key)),
        part if part.as_str() == Some(CONNECTION_KEY) => *part = key.into(),
        _ => {}
    }
}
