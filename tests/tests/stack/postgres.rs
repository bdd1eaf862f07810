use inlet_plan::DatabaseKind;
use inlet_tests::cli::Project;
use inlet_tests::legacy::Legacy;
use inlet_tests::store_in_postgres::StoreInPostgres;

use crate::deployment::Deployment;
use crate::shop::on_stack;

#[tokio::test(flavor = "multi_thread")]
async fn the_functions_import_the_music_store_into_an_existing_schema_and_undo_that() {
    let (deployment, store) = (Deployment::shared(), StoreInPostgres::set_up().await);
    deployment.emulator.store_secret("inlet/STORE_URL", &store.database.pooled_url()).await;
    let project = deployment.point(Project::new(&store.package));
    store.imports_adopts_and_is_undone(|arguments| on_stack(&project, arguments)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_functions_read_postgresql_and_mariadb() {
    let deployment = Deployment::shared();
    for (key, kind) in [("postgres", DatabaseKind::Postgres), ("mariadb", DatabaseKind::MySql)] {
        let legacy =
            Legacy::with(kind, "CREATE TABLE item (id integer PRIMARY KEY); INSERT INTO item VALUES (1), (2)").await;
        deployment.emulator.store_secret(&format!("inlet/{key}"), &legacy.url()).await;
        let project = deployment.point(Project::new(&format!(
            "key: from-{key}
entities: [{{ key: item, fields: {{ number: integer }} }}]
connectors:
  - {{ key: legacy, api: sql, baseUrl: {{ secret: {key} }}, actions: [{{ key: item, table: item }}],
      imports: {{ mappings: [{{ key: item, match: [{{ field: number, expr: id }}] }}] }} }}"
        )));
        assert_eq!(on_stack(&project, &["run", "--json"]).expect_status(0).json()[0]["counts"]["created"], 2);
    }
}
