//! The plans that valid packages produce.

use std::time::Duration;

use chrono::TimeDelta;
use chrono_tz::Europe::Berlin;
use inlet_expr::Expr;
use inlet_plan::*;
use inlet_value::FieldType;
use inlet_value::time::StampFormat;

use super::*;

#[test]
fn entities_and_the_target_are_planned() {
    let plan = plan(SHOP);
    assert!(
        matches!(&plan.target, Some(TargetKind::Sqlite { path }) if *path == inlet_plan::Setting::Literal("data/shop.db".into()))
    );
    let [customer, invoice] = &plan.entities[..] else { panic!("{plan:?}") };
    assert_eq!((customer.table.as_deref(), customer.id_field.as_str()), (None, "id"));
    assert_eq!((invoice.table.as_deref(), invoice.id_field.as_str()), (Some("Invoices"), "InvoiceId"));
    assert_eq!(customer.fields[0], Field { name: "number".into(), kind: FieldType::Text, required: true });
    assert_eq!(customer.fields[2].kind, FieldType::Enum(vec!["standard".into(), "gold".into()]));
    assert_eq!(plan.mapping("customers").unwrap().entity.lookups, [[0]]);
}

#[test]
fn an_importer_has_its_own_clock_or_its_connectors() {
    let plan = plan(SHOP);
    let [master, billing] = &plan.importers[..] else { panic!("{plan:?}") };
    assert_eq!(master.name.as_deref(), Some("Master data"));
    assert!(matches!(master.schedule, Some(Schedule::Cron { timezone, .. }) if timezone == Berlin));
    assert!(matches!(billing.schedule, Some(Schedule::Every(time)) if time == TimeDelta::minutes(15)));
    let webhook = billing.webhook.as_ref().unwrap();
    assert_eq!((&webhook.secret, webhook.header.as_str()), (&Setting::Secret("HOOK".into()), "X-Hub-Signature-256"));
    assert_eq!((billing.connector.timeout, billing.connector.retries), (Duration::from_secs(10), 2));
    assert!(matches!(&billing.connector.auth, Auth::Bearer { token: Setting::Secret(name) } if name == "ERP_TOKEN"));
}

#[test]
fn rare_and_abbreviated_cron_patterns_are_accepted() {
    for pattern in ["0 0 29 2 *", "0 0 * 2 MON#5", "0/15 * * * *", "@daily"] {
        let plan = plan(&shop_with("30 2 * * *", pattern));
        assert!(matches!(plan.importers[0].schedule, Some(Schedule::Cron { .. })), "{pattern}");
    }
}

#[test]
fn mappings_run_in_the_order_of_their_importers() {
    let plan = plan(SHOP);
    assert_eq!(plan.mappings.iter().map(|mapping| &mapping.key).collect::<Vec<_>>(), ["customers", "invoices"]);
}

#[test]
fn a_mappings_keys_and_their_defaults_reach_the_plan() {
    let plan = plan(SHOP);
    let settings =
        |mapping: &Mapping| (mapping.write, mapping.absent_field, mapping.timestamp_is_change, mapping.full_every);
    let policies = |mapping: &Mapping| mapping.rules.iter().map(|rule| rule.policy).collect::<Vec<_>>();
    let [customers, invoices] = &plan.mappings[..] else { panic!("{plan:?}") };

    assert_eq!(settings(customers), (WriteMode::Patch, AbsentField::Clear, true, None));
    assert_eq!(policies(customers), [Policy::Protected, Policy::Protected, Policy::Create]);
    assert_eq!(customers.rules[2].map, [("A".into(), "gold".into())]);
    assert_eq!(customers.rules[2].default, Some("standard".into()));

    assert_eq!(settings(invoices), (WriteMode::Replace, AbsentField::Keep, false, Some(TimeDelta::days(1))));
    assert_eq!(policies(invoices), [Policy::Source; 3]);
    assert_eq!(invoices.condition.as_ref().unwrap().text(), "total > 0");
    assert_eq!(invoices.rules[1].reading.timezone, Some(Berlin));
    assert!(matches!(invoices.rules[1].reading.format, StampFormat::Pattern(_)));
}

#[test]
fn a_stream_carries_its_action_with_the_connectors_defaults() {
    let plan = plan(SHOP);
    let customers = &plan.mapping("customers").unwrap().stream.query().unwrap().action;
    assert_eq!(customers.records, ["data"]);
    assert_eq!(customers.headers[1], ("x-tenant".into(), Template::Setting(Setting::Env("TENANT".into()))));
    let Some(Pagination::Cursor { next: NextCursor::Path(next), has_more, .. }) = &customers.pagination else {
        panic!()
    };
    assert_eq!((next.join("/"), has_more.clone()), ("meta/next".into(), Some(vec!["more".into()])));

    let invoices = &plan.mapping("invoices").unwrap().stream;
    assert_eq!((invoices.query().unwrap().action.method, invoices.max_records), (Method::Post, Some(5000)));
    let Some(Pagination::Offset { request, start: 0, total: Some(Total::Header(header)) }) =
        &invoices.query().unwrap().action.pagination
    else {
        panic!()
    };
    assert_eq!(
        (request.param.as_str(), request.size, request.in_body, header.as_str()),
        ("skip", Some(50), true, "X-Total")
    );
    let incremental = invoices.incremental.as_ref().unwrap();
    assert_eq!((incremental.arg.as_deref(), incremental.lookback), (Some("since"), TimeDelta::minutes(10)));
    assert!(matches!(incremental.format, StampFormat::EpochMillis));
}

#[test]
fn what_is_left_out_follows_from_the_keys() {
    let plan = plan(&small("", "", ""));
    let mapping = &plan.mappings[0];
    assert!(plan.target.is_none() && plan.importers[0].schedule.is_none());
    assert_eq!([&plan.importers[0].key, &mapping.importer], ["api", "api"]);
    assert_eq!([&mapping.stream.key, &mapping.stream.query().unwrap().action.key, &mapping.entity.key], ["item"; 3]);
    assert_eq!(mapping.stream.primary_key[0].text(), "id");
    assert_eq!((mapping.connector.timeout, mapping.connector.retries), (Duration::from_secs(60), 4));
    assert!(mapping.stream.query().unwrap().action.pagination.is_none());
}

#[test]
fn a_field_reads_the_property_of_its_name_unless_it_has_only_a_default() {
    let fields = "fields: [{ target: Odd Name }, { target: 'null' }, { target: label, default: x },
        { target: price, map: [{ from: free, to: 0 }], default: 1 }]";
    let mapping = small_mapping("", "", fields);
    let texts: Vec<_> = mapping.rules.iter().map(|rule| rule.expr.as_ref().map(Expr::text)).collect();
    assert_eq!(texts, [Some("code"), Some("`Odd Name`"), Some("`null`"), None, Some("price")]);
}

#[test]
fn a_match_field_listed_under_fields_has_one_rule_and_either_expression_serves_both() {
    let texts = |part: &str, rule: &str| {
        let fields = format!("fields: [{{ target: label }}, {{ target: code, policy: create, {rule} }}]");
        let plan = plan(&small("", "", &fields).replace("field: code", &format!("field: code, {part}")));
        let Mapping { key_parts, rules, .. } = &*plan.mappings[0];
        let rule = &rules[key_parts[0].rule];
        assert_eq!((rules.len(), rule.field, rule.policy), (2, 0, Policy::Create));
        [key_parts[0].expr.text().to_owned(), rule.expr.as_ref().unwrap().text().to_owned()]
    };
    assert_eq!(texts("expr: id", ""), ["id", "id"]);
    assert_eq!(texts("", "expr: id"), ["id", "id"]);
    assert_eq!(texts("expr: id", "expr: upper(id)"), ["id", "upper(id)"]);
}

#[test]
fn an_action_overrides_and_takes_back_its_connectors_defaults() {
    let connector = "params: { a: 1, b: 2, c: 3 }, headers: { Accept: x }, pagination: linkHeader,";
    let mapping = small_mapping(connector, "params: { b: null, c: 4 }, headers: { accept: y }, pagination: none", "");
    let action = &mapping.stream.query().unwrap().action;
    assert_eq!(action.params, [("a".into(), Template::Value(1.into())), ("c".into(), Template::Value(4.into()))]);
    assert_eq!(action.headers, [("accept".into(), Template::Value("y".into()))]);
    assert!(matches!(action.pagination, Some(Pagination::None)));
}

#[test]
fn every_kind_of_auth_is_planned() {
    let auth = |text: &str| format!("{:?}", small_mapping(&format!("auth: {text},"), "", "").connector.auth);
    assert_eq!(auth("none"), "None");
    assert_eq!(auth("{ type: basic, username: 007 }"), r#"Basic { username: Literal("007"), password: Literal("") }"#);
    assert_eq!(
        auth("{ type: apiKey, header: K, value: { env: E } }"),
        r#"ApiKeyHeader { header: "K", value: Env("E") }"#
    );
    assert_eq!(auth("{ type: apikey, param: k, value: v }"), r#"ApiKeyParam { param: "k", value: Literal("v") }"#);
    assert_eq!(
        auth("{ type: oauth2, tokenUrl: { env: U }, clientId: me, refreshToken: { secret: R }, scopes: read write }"),
        r#"Token { flow: OAuth2(OAuth2 { token_url: Env("U"), authorize_url: None, revoke_url: None, client_id: Literal("me"), client_secret: None, scopes: ["read", "write"], refresh_token: Some(Secret("R")), params: [], client_auth: None, headers: [], renamed: [] }), header: "authorization", prefix: "Bearer " }"#
    );
}

#[test]
fn every_kind_of_pagination_is_planned() {
    let paging = |text: &str| {
        let streams = "streams: [{ key: item, primaryKey: uid }],";
        small_mapping(streams, &format!("pagination: {text}"), "")
            .stream
            .query()
            .unwrap()
            .action
            .pagination
            .clone()
            .unwrap()
    };
    assert!(matches!(paging("page"), Pagination::Page { request, start: 1, total: None } if request.param == "page"));
    let from_zero = paging("{ type: page, start: 0, totalPath: n }");
    assert!(matches!(from_zero, Pagination::Page { start: 0, total: Some(Total::Path(path)), .. } if path == ["n"]));
    assert!(matches!(paging("{ type: nextUrl, urlPath: next }"), Pagination::NextUrl { url } if url == ["next"]));
    assert!(matches!(paging("linkHeader"), Pagination::LinkHeader));

    let cursor = |text: &str| match paging(text) {
        Pagination::Cursor { next: NextCursor::LastRow(expr), .. } => format!("row {}", expr.text()),
        Pagination::Cursor { next: NextCursor::Header(name), .. } => format!("header {name}"),
        other => panic!("{other:?}"),
    };
    assert_eq!(cursor("cursor"), "row uid");
    assert_eq!(cursor("{ type: cursor, cursorField: seq }"), "row seq");
    assert_eq!(cursor("{ type: cursor, cursorHeader: X-Next }"), "header X-Next");
}

#[test]
fn an_entity_has_each_set_of_match_fields_once() {
    let others = "}, { key: b, stream: item, entity: item, match: [{ field: day }, { field: label }]
        }, { key: c, stream: item, entity: item, match: [{ field: label }, { field: day }]";
    assert_eq!(small_mapping("", "", others).entity.lookups, [vec![0], vec![3, 1]]);
}
