//! The AWS adapters beside an application with tables and habits of its own, and what they use up.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aws_sdk_dynamodb::types::AttributeValue::{self, B, Bool, Bs, L, M, N, Ns, Null, S, Ss};
use inlet_aws::{Aws, Resources, Tuning};
use inlet_plan::{Entity, Plan, TargetKind};
use inlet_ports::{IdSource, Outcome, Target, Write};
use inlet_tests::emulator::Emulator;
use inlet_value::{FaultKind, FieldType, Instant};
use secrecy::ExposeSecret;

use crate::entities::{
    create, create_once, customer, delete_for_restoring, entity, find, plan, read, record, target, update, write,
};

struct Application {
    aws: Aws,
    resources: Resources,
    target: Arc<dyn Target>,
    /// Where Inlet keeps the entity `item`.
    table: String,
}

impl Application {
    async fn new() -> Self {
        let resources = Emulator::shared().resources().await;
        let aws = Aws::new(&Emulator::shared().config(), &resources);
        Self { target: target(&aws.ports), table: format!("{}-shop-item", resources.stack), aws, resources }
    }

    async fn put(&self, attributes: &[(&str, AttributeValue)]) {
        let item = attributes.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).collect();
        Emulator::shared().dynamodb().put_item().table_name(&self.table).set_item(Some(item)).send().await.unwrap();
    }

    async fn items(&self) -> Vec<HashMap<String, AttributeValue>> {
        Emulator::shared().dynamodb().scan().table_name(&self.table).send().await.unwrap().items.unwrap()
    }
}

#[tokio::test]
async fn its_records_are_found_through_an_index_and_keep_their_other_attributes() {
    let app = Application::new().await;
    let entity = Entity { lookups: vec![vec![0, 1]], ..customer() };
    app.target.prepare(&entity).await.unwrap();
    let tags = Ss(vec!["vip".into()]);
    app.put(&[("id", S("own".into())), ("number", N("7".into())), ("name", S("Ada".into())), ("tags", tags.clone())])
        .await;
    app.aws.meter.take();
    assert_eq!(find(&*app.target, &entity, r#"[7, "Ada"]"#).await, ["own"]);
    assert_eq!(app.aws.meter.take().requests_to("dynamodb:Scan"), 0);
    write(&*app.target, &entity, &[update(record("own", r#"[7, "Ada"]"#), 0, "8")]).await;
    let item = app.items().await.remove(0);
    assert_eq!((&item["number"], &item["tags"]), (&N("8".into()), &tags));
}

#[tokio::test]
async fn its_sets_stay_sets_while_they_can_hold_the_list() {
    let app = Application::new().await;
    let entity = entity(&[("number", FieldType::Integer), ("tags", FieldType::Array)]);
    app.target.prepare(&entity).await.unwrap();
    app.put(&[("id", S("a".into())), ("tags", Ss(vec!["old".into()]))]).await;
    let seen = read(&*app.target, &entity, "a").await.unwrap();
    let outcomes = app.target.write(&entity, &[update(seen, 1, r#"["b", "a"]"#)]).await.unwrap();
    let seen = read(&*app.target, &entity, "a").await.unwrap();
    assert_eq!(seen, record("a", r#"[null, ["a", "b"]]"#));
    assert_eq!(outcomes, [Outcome::Stored(seen.clone())]);
    assert!(app.items().await[0]["tags"].is_ss());
    assert_eq!(write(&*app.target, &entity, &[update(seen, 1, r#"["a", "a"]"#)]).await, ["written"]);
    assert_eq!(app.items().await[0]["tags"], L(vec![S("a".into()); 2]));
}

#[tokio::test]
async fn its_own_spelling_of_a_value_is_no_edit() {
    let app = Application::new().await;
    let entity = entity(&[("number", FieldType::Integer), ("at", FieldType::DateTime), ("note", FieldType::Text)]);
    app.target.prepare(&entity).await.unwrap();
    app.put(&[("id", S("a".into())), ("at", S("2030-01-02T10:00:00.000+07:00".into())), ("note", Null(true))]).await;
    let seen = read(&*app.target, &entity, "a").await.unwrap();
    assert_eq!(write(&*app.target, &entity, &[update(seen, 2, r#""hello""#)]).await, ["written"]);
    let seen = read(&*app.target, &entity, "a").await.unwrap();
    assert_eq!(write(&*app.target, &entity, &[Write::Delete { seen }]).await, ["written"]);
    assert_eq!(app.items().await, []);
}

#[tokio::test]
async fn its_table_is_never_altered_and_may_count_its_ids() {
    let app = Application::new().await;
    Emulator::shared().create_table(&app.table, &[("id", "N")]).await;
    for entity in [customer(), Entity { table: Some(app.table.clone()), ..customer() }] {
        app.target.prepare(&entity).await.unwrap();
        assert_eq!(app.target.probe(&entity).await.unwrap().ids, IdSource::Assigned);
    }
    assert_eq!(app.aws.meter.take().requests_to("dynamodb:Update"), 0);
    let outcomes = app.target.write(&customer(), &[create("", "[7]")]).await.unwrap();
    let [Outcome::Stored(stored)] = &*outcomes else { panic!("{outcomes:?}") };
    assert_eq!(read(&*app.target, &customer(), stored.id.as_str()).await.as_ref(), Some(stored));
    assert_eq!(find(&*app.target, &customer(), "[7]").await, [stored.id.as_str()]);
}

#[tokio::test]
async fn a_table_that_cannot_serve_is_named() {
    let app = Application::new().await;
    app.target.prepare(&customer()).await.unwrap();
    for (entity, cause) in [
        (Entity { table: Some("nowhere".into()), ..customer() }, "there is no DynamoDB table `nowhere`"),
        (Entity { table: Some(app.resources.state_table.clone()), ..customer() }, "is keyed by `folder` and `name`"),
        (entity(&[("number", FieldType::Text)]), "takes `number` as type N"),
    ] {
        let fault = app.target.probe(&entity).await.unwrap_err().to_string();
        assert!(fault.contains(cause), "{fault}");
    }
    let sqlite = plan(Some(TargetKind::Sqlite { path: inlet_plan::Setting::Literal("inlet.db".into()) }));
    assert!(app.aws.ports.targets.open(&sqlite).err().unwrap().to_string().contains("SQLite"));
}

#[tokio::test]
async fn two_entities_never_share_a_table_by_a_clash_of_names() {
    let app = Application::new().await;
    app.target.prepare(&Entity { key: "eu-item".into(), ..customer() }).await.unwrap();
    let other = app.aws.ports.targets.open(&Plan { key: "shop-eu".into(), ..plan(None) }).unwrap();
    assert!(other.prepare(&customer()).await.unwrap_err().to_string().contains("Give the entity another key."));
}

#[tokio::test]
async fn a_table_that_was_deleted_reads_as_empty_and_is_made_again() {
    let app = Application::new().await;
    app.target.prepare(&customer()).await.unwrap();
    write(&*app.target, &customer(), &[create("a", "[1]")]).await;
    let delete = Emulator::shared().dynamodb().delete_table().table_name(&app.table);
    assert!(delete.send().await.is_err(), "it isn't protected");
    let unprotect =
        Emulator::shared().dynamodb().update_table().table_name(&app.table).deletion_protection_enabled(false);
    unprotect.send().await.unwrap();
    Emulator::shared().dynamodb().delete_table().table_name(&app.table).send().await.unwrap();
    assert_eq!(read(&*app.target, &customer(), "a").await, None);
    app.target.prepare(&customer()).await.unwrap();
    assert_eq!(write(&*app.target, &customer(), &[create("a", "[1]")]).await, ["written"]);
}

#[tokio::test]
async fn a_record_past_a_limit_is_refused_by_itself() {
    let app = Application::new().await;
    let entity = entity(&[("code", FieldType::Text), ("a", FieldType::Json), ("b", FieldType::Text)]);
    app.target.prepare(&entity).await.unwrap();
    let (long, digits) = (format!("\"{}\"", "x".repeat(300_000)), "1234567890".repeat(4));
    let half_full = format!(r#"["k", {long}, null]"#);
    write(&*app.target, &entity, &[create("grows", &half_full)]).await;
    let cases = [
        (create("a", &format!(r#"["k", {long}, {long}]"#)), "limit of 400 KB"),
        (update(record("grows", &half_full), 2, &long), "limit of 400 KB"),
        (create("b", &format!(r#"["k", [0.{digits}]]"#)), "`a` is past DynamoDB's limit of 38 digits"),
        (create("c", r#"["k", 1e126]"#), "1e-130 to 1e126"),
        (create("d", &format!(r#"["k", {}1{}]"#, "[".repeat(40), "]".repeat(40))), "32 levels"),
        (create("e", &format!(r#"["k", 0.{}]"#, &digits[..38])), "written"),
    ];
    let outcomes = write(&*app.target, &entity, &cases.clone().map(|(write, _)| write)).await;
    for (outcome, (_, expected)) in outcomes.iter().zip(cases) {
        assert!(outcome.contains(expected), "{outcome}");
    }
}

#[tokio::test]
async fn empty_text_in_an_indexed_field_is_stored_as_nothing() {
    let app = Application::new().await;
    let entity = entity(&[("email", FieldType::Text)]);
    app.target.prepare(&entity).await.unwrap();
    let outcomes = app.target.write(&entity, &[create("a", r#"[""]"#)]).await.unwrap();
    assert_eq!(outcomes, [Outcome::Stored(record("a", "[null]"))]);
}

#[tokio::test]
async fn a_package_reaches_only_its_stacks_secrets() {
    let Application { aws, resources, .. } = Application::new().await;
    Emulator::shared().store_secret(&format!("{}/kept/erp.credential", resources.stack), "token").await;
    assert!(aws.ports.secrets.secret("kept/erp.credential").await.is_err());
    assert!(aws.ports.secrets.setting("PATH").await.is_err());

    assert_eq!(aws.ports.secrets.kept("erp").await.unwrap().unwrap().expose_secret(), "token");
    for _ in 0..2 {
        aws.ports.secrets.forget("erp").await.unwrap();
        assert!(aws.ports.secrets.kept("erp").await.unwrap().is_none());
    }
}

#[tokio::test]
async fn a_value_from_a_file_loses_its_line_break_and_an_empty_one_is_named() {
    let Application { aws, resources, .. } = Application::new().await;
    let id = format!("{}/settings/TENANT", resources.stack);
    Emulator::shared().store_secret(&id, "north\r\n").await;
    assert_eq!(aws.ports.secrets.setting("TENANT").await.unwrap(), "north");
    assert_eq!(aws.secrets.by_id(&id, Duration::ZERO).await.unwrap().expose_secret(), "north");
    Emulator::shared().store_secret(&id, "\n").await;
    let fault = aws.ports.secrets.setting("TENANT").await.unwrap_err().to_string();
    assert!(fault.contains("holds no text") && fault.contains("put-secret-value"), "{fault}");
}

#[tokio::test]
async fn a_name_may_have_slashes_outside_the_stacks_own_folders() {
    let Application { aws, resources, .. } = Application::new().await;
    for name in ["erp/token", "settings/erp/tenant"] {
        Emulator::shared().store_secret(&format!("{}/{name}", resources.stack), name).await;
    }
    let secrets = &aws.ports.secrets;
    assert_eq!(secrets.secret("erp/token").await.unwrap().expose_secret(), "erp/token");
    assert_eq!(secrets.setting("erp/tenant").await.unwrap(), "settings/erp/tenant");
    assert_eq!(secrets.secret("settings/erp/tenant").await.unwrap_err().kind(), FaultKind::Usage);
}

#[tokio::test]
async fn a_restored_item_has_attributes_of_every_type_back() {
    let app = Application::new().await;
    app.target.prepare(&customer()).await.unwrap();
    let sets = vec![Ss(vec!["a".into()]), Ns(vec!["1.5".into()]), Bs(vec![vec![0, 255].into()])];
    let map = M([("sets".into(), L(sets)), ("none".into(), Null(true)), ("flag".into(), Bool(false))].into());
    app.put(&[("id", S("a".into())), ("number", N("7".into())), ("photo", B(vec![1].into())), ("more", map)]).await;
    let before = app.items().await;
    let restore = delete_for_restoring(&*app.target, &customer(), "a").await;
    assert_eq!(write(&*app.target, &customer(), &[restore]).await, ["written"]);
    assert_eq!(app.items().await, before);
}

#[tokio::test]
async fn no_write_starts_after_the_last_call() {
    let app = Application::new().await;
    app.target.prepare(&customer()).await.unwrap();
    write(&*app.target, &customer(), &[create("a", "[1]")]).await;
    let (seen, before) = (record("a", "[1, null]"), app.items().await);
    for late in [create("b", "[2]"), update(seen.clone(), 0, "2"), Write::Delete { seen }] {
        let fault = app.target.write_until(&customer(), &[late], Instant::MIN_UTC).await.unwrap_err();
        assert_eq!(fault.kind(), FaultKind::Transient);
    }
    assert_eq!(app.items().await, before);
}

#[tokio::test]
async fn two_creates_for_one_key_meet_in_one_numeric_id() {
    let (app, entity) = (Application::new().await, customer());
    Emulator::shared().create_table(&app.table, &[("id", "N")]).await;
    let once = async |row| write(&*app.target, &entity, &[create_once(&entity, row)]).await.remove(0);
    assert_eq!([once(r#"[7, "Ada"]"#).await, once("[7]").await, once("[8]").await], ["written", "stale", "written"]);

    // The record keeps its id under another key.
    let id = find(&*app.target, &entity, "[7]").await.remove(0);
    write(&*app.target, &entity, &[update(record(&id, r#"[7, "Ada"]"#), 0, "9")]).await;
    assert_eq!([once("[7]").await, once("[7]").await], ["written", "stale"]);
    assert_eq!(read(&*app.target, &entity, &id).await, Some(record(&id, r#"[9, "Ada"]"#)));
}

#[tokio::test]
async fn a_table_that_was_restored_by_hand_gets_its_tag_its_backups_and_its_protection() {
    let (app, dynamodb) = (Application::new().await, Emulator::shared().dynamodb());
    let elsewhere = format!("{}-shop-other", app.resources.stack);
    app.target.prepare(&Entity { key: "other".into(), ..customer() }).await.unwrap();
    dynamodb
        .restore_table_to_point_in_time()
        .source_table_name(elsewhere)
        .target_table_name(&app.table)
        .send()
        .await
        .unwrap();
    app.target.prepare(&customer()).await.unwrap();
    let table = dynamodb.describe_table().table_name(&app.table).send().await.unwrap().table.unwrap();
    assert_eq!(table.deletion_protection_enabled(), Some(true));
    let tags = dynamodb.list_tags_of_resource().set_resource_arn(table.table_arn).send().await.unwrap();
    assert_eq!(tags.tags()[0].value, format!("{}/shop/item", app.resources.stack));
    let backups = dynamodb.describe_continuous_backups().table_name(&app.table).send().await.unwrap();
    assert!(format!("{backups:?}").contains("point_in_time_recovery_status: Some(Enabled)"));
}

#[tokio::test]
async fn no_condition_has_more_than_300_operators() {
    let app = Application::new().await;
    for (fields, expected) in [(149, "written"), (150, "than fit in one condition")] {
        let names: Vec<_> = (0..fields).map(|field| format!("f{field}")).collect();
        let entity = entity(&Vec::from_iter(names.iter().map(|name| (name.as_str(), FieldType::Integer))));
        let (id, row) = (fields.to_string(), format!("{:?}", vec![1; fields]));
        app.target.prepare(&entity).await.unwrap();
        write(&*app.target, &entity, &[create(&id, &row)]).await;
        let outcome = write(&*app.target, &entity, &[Write::Delete { seen: record(&id, &row) }]).await.remove(0);
        assert!(outcome.contains(expected), "{outcome}");
    }
}

#[tokio::test]
async fn a_function_that_strangers_can_call_reads_a_secret_once_even_if_it_is_missing() {
    let resources = Emulator::shared().resources().await;
    let aws = Aws::tuned(
        &Emulator::shared().config(),
        &resources,
        Tuning { secret_life: Duration::from_secs(600), ..Tuning::PATIENT },
    );
    Emulator::shared().store_secret(&format!("{}/HOOK", resources.stack), "value").await;
    for _ in 0..3 {
        assert_eq!(aws.ports.secrets.secret("HOOK").await.unwrap().expose_secret(), "value");
        assert!(aws.ports.secrets.secret("UNSET").await.is_err());
    }
    assert_eq!(aws.meter.take().requests_to("secretsmanager:"), 2);
}
