//! What valid packages come to.

use std::path::Path;
use std::time::Duration;

use chrono::TimeDelta;
use chrono_tz::Europe::Berlin;

use super::*;
use crate::plan::*;
use crate::time::StampFormat;

#[test]
fn entities_and_the_target_are_planned() {
    let plan = plan(SHOP);
    assert!(matches!(&plan.target, Some(TargetKind::Sqlite { path }) if path == Path::new("data/shop.db")));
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
    assert_eq!((webhook.secret.as_str(), webhook.header.as_str()), ("HOOK", "X-Hub-Signature-256"));
    assert_eq!((billing.connector.timeout, billing.connector.retries), (Duration::from_secs(10), 2));
    assert!(matches!(&billing.connector.auth, Auth::Bearer { token: Setting::Secret(name) } if name == "ERP_TOKEN"));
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
    let customers = &plan.mapping("customers").unwrap().stream.action;
    assert_eq!(customers.records, ["data"]);
    assert_eq!(customers.headers[1], ("x-tenant".into(), Template::Env("TENANT".into())));
    let Some(Pagination::Cursor { next: NextCursor::Path(next), has_more, .. }) = &customers.pagination else {
        panic!()
    };
    assert_eq!((next.join("/"), has_more.clone()), ("meta/next".into(), Some(vec!["more".into()])));

    let invoices = &plan.mapping("invoices").unwrap().stream;
    assert_eq!((invoices.action.method, invoices.max_records), (Method::Post, Some(5000)));
    let Some(Pagination::Offset { request, total: Some(Total::Header(header)) }) = &invoices.action.pagination else {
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
