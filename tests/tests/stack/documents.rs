use inlet_tests::cli::Project;
use inlet_tests::documents::Documents;

use crate::deployment::Deployment;

#[test]
fn the_store_arrives_in_dynamodb_as_whole_documents_and_a_second_run_writes_nothing() {
    let project = Deployment::shared().point(Project::empty());
    let documents = Documents::serve(project, "{ type: dynamodb }", &["--stack", "inlet"]);
    documents.assert_first_run_is_right();
    assert_eq!(documents.run(&["--full"]), [0; 3]);
}
