use inlet_tests::cli::Project;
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
