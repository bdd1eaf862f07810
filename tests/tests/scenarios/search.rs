//! `records --search` and `--where` find the same records in every target.

use inlet_engine::RecordQuery;
use inlet_tests::sql::Sql;
use inlet_tests::world::World;
use serde_json::json;

use crate::people::{PEOPLE, People};

scenarios!(records_are_found_by_text_and_by_values);

async fn found(world: &World, search: Option<&str>, conditions: &[&str]) -> inlet_value::Result<String> {
    let conditions = conditions.iter().map(ToString::to_string).collect();
    let (query, mut from, mut keys) = (RecordQuery { search: search.map(Into::into), conditions }, None, Vec::new());
    loop {
        let page = world.engine.records(world.plan(), "person", &query, from.as_deref(), 2).await?;
        keys.extend(page.records.iter().map(|record| record.values[0].to_text().into_owned()));
        from = page.next;
        if from.is_none() {
            keys.sort();
            return Ok(keys.join(" "));
        }
    }
}

async fn records_are_found_by_text_and_by_values(mut world: World) {
    let rows = json!([
        { "id": "p", "name": "Émile Straße", "credit": 19.90, "active": true, "at": "2030-01-02T03:04:05Z" },
        { "id": "q", "name": "100% O'Neil", "credit": 100, "active": false, "tags": ["<vip>"] },
        { "id": "r", "name": "a_b\\c", "credit": 199, "active": true },
        { "id": "s", "name": "x=y", "active": true },
        { "id": "t" },
        { "id": "u", "name": "ΟΔΟΣ Иван-Петров 東京 İzmir", "tags": ["Łódź"] },
    ]);
    let package = People {
        fields: "number: text, name: text, credit: decimal, active: boolean, at: datetime, tags: array",
        rules: "{ target: name }, { target: credit }, { target: active }, { target: at }, { target: tags }",
        ..PEOPLE
    };
    package.import(&mut world, rows).await;
    for (text, expected) in [
        ("éMILE", "p"),
        ("STRAßE", "p"),
        ("οδος иВАН-п", "u"),
        ("иван петров", ""),
        ("京 İZ", "u"),
        ("łÓDŹ", "u"),
        ("[é]", ""),
        ("%", "q"),
        ("o'n", "q"),
        ("_", "r"),
        ("\\", "r"),
        ("<VIP>", "q"),
        ("19.9", "p"),
        ("100", "q"),
        ("' OR 1=1 --", ""),
    ] {
        assert_eq!(found(&world, Some(text), &[]).await.unwrap(), expected, "{text}");
    }
    let id = world.record("person", "t").await.id;
    assert_eq!(found(&world, Some(id.as_str()), &["name="]).await.unwrap(), "t");
    for (conditions, expected) in [
        (&["active=true"][..], "p r s"),
        (&["active=true", "credit="], "s"),
        (&["credit=19.900"], "p"),
        (&["name=x=y"], "s"),
        (&["name=X=Y"], ""),
        (&["at=2030-01-02T04:04:05+01:00"], "p"),
        (&[&format!("id={id}")], "t"),
    ] {
        assert_eq!(found(&world, None, conditions).await.unwrap(), expected, "{conditions:?}");
    }
    for (condition, cause) in
        [("nmae=a", "Did you mean `name`?"), ("credit=much", "doesn't fit"), ("name", "FIELD=VALUE")]
    {
        let fault = found(&world, None, &[condition]).await.unwrap_err().to_string();
        assert!(fault.contains(cause), "{fault}");
    }
}

#[tokio::test]
async fn text_is_found_in_json_that_holds_it_as_escapes() {
    for database in [Sql::sqlite().await, Sql::postgres().await] {
        database.run("CREATE TABLE person (id SERIAL, number text, tags json)").await;
        database
            .run(r#"INSERT INTO person (number, tags) VALUES ('p', '["\u0141\u00f3d\u017a"]'), ('q', '["d"]')"#)
            .await;
        let mut world = database.world().await;
        People { entity: "table: person", fields: "number: text, tags: json", rules: "", ..PEOPLE }
            .push(&mut world)
            .await;
        assert_eq!(found(&world, Some("łódź"), &[]).await.unwrap(), "p");
    }
}

#[tokio::test]
async fn a_record_is_found_by_its_id_as_django_shows_it() {
    let (database, id) = (Sql::sqlite().await, "0e5f7c1a-8a51-4f0b-9d57-3c2a7e1b6d44");
    database.run("CREATE TABLE person (id char(32) PRIMARY KEY, number text)").await;
    database.run(&format!("INSERT INTO person VALUES (replace('{id}', '-', ''), 'p')")).await;
    let mut world = database.world().await;
    People { entity: "table: person", fields: "", rules: "", ..PEOPLE }.push(&mut world).await;
    assert_eq!(found(&world, Some(id), &[]).await.unwrap(), "p");
}

#[tokio::test]
async fn text_is_found_behind_a_nul_character_in_sqlite() {
    let database = Sql::sqlite().await;
    let mut world = database.world().await;
    let rows = json!([{ "id": "p", "name": "a\0Łódź Road" }, { "id": "q", "name": "a\0b" }]);
    People { rules: "{ target: name }", ..PEOPLE }.import(&mut world, rows).await;
    for text in ["road", "łódź"] {
        assert_eq!(found(&world, Some(text), &[]).await.unwrap(), "p", "{text}");
    }
}
