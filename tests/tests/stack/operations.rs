//! What an operator sees when things go wrong.

use std::time::Duration;

use inlet_ports::{Lane, Message};
use inlet_tests::waiting::eventually;
use serde_json::{Value, json};

use crate::deployment::{Deployment, list, sample_event};
use crate::shop::{Shop, sync_now};

#[test]
fn only_the_failed_message_of_a_batch_goes_back_to_its_queue() {
    for (function, sample) in
        [("FetchFunction", "fetch"), ("WriteFunction", "write"), ("SchedulerFunction", "dead-letter")]
    {
        // The sample's run doesn't exist, so nothing is left to do for it.
        let mut event = sample_event(sample);
        let newer = json!({ "messageId": "newer", "body": r#"{"format": 99}"# });
        event["Records"].as_array_mut().unwrap().insert(0, newer);
        let answer = Deployment::shared().invoke(function, &event);
        assert_eq!(answer["batchItemFailures"], json!([{ "itemIdentifier": "newer" }]), "{function}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_letter_fails_its_run_with_an_event_and_a_metric() {
    let deployment = Deployment::shared();
    let sqs = aws_sdk_sqs::Client::new(&deployment.emulator.config());
    let listener = sqs.create_queue().queue_name("listener").send().await.unwrap().queue_url.unwrap();
    let pattern = json!({ "source": ["inlet"], "detail-type": ["Run Ended"], "detail": { "package": ["dead"] } });
    let rule = deployment.aws("events", "put_rule", json!({ "Name": "ended", "EventPattern": pattern.to_string() }));
    let queue = "arn:aws:sqs:us-east-1:000000000000:listener";
    let allowed = json!({ "Statement": [{
        "Effect": "Allow", "Principal": { "Service": "events.amazonaws.com" }, "Action": "sqs:SendMessage",
        "Resource": queue, "Condition": { "ArnEquals": { "aws:SourceArn": rule["RuleArn"] } },
    }] });
    sqs.set_queue_attributes()
        .queue_url(&listener)
        .attributes("Policy".into(), allowed.to_string())
        .send()
        .await
        .unwrap();
    deployment.aws("events", "put_targets", json!({ "Rule": "ended", "Targets": [{ "Id": "1", "Arn": queue }] }));

    let shop = Shop::open(deployment, "dead", 1).await;
    shop.inlet(&["push"]).expect_status(0);
    *shop.stall.lock().unwrap() = Some((0, Duration::from_secs(10)));
    let run = sync_now(deployment, "dead").await;
    shop.stalled().await;
    let id = serde_json::from_value(run.clone()).unwrap();
    let step = Message {
        partition: "dead".into(),
        run: id,
        lane: Lane::Fetch,
        phase: 0,
        task: None,
        stride: None,
        hops: 0,
        transient_faults: 0,
    };
    sqs.send_message()
        .queue_url(deployment.output("DeadLetterQueueUrl"))
        .message_body(step.to_json())
        .send()
        .await
        .unwrap();

    let failed = shop.ended(&run).await;
    assert!(failed["status"] == "failed" && failed.to_string().contains("delivered five times"), "{failed}");
    let receive = async || sqs.receive_message().queue_url(&listener).send().await.unwrap().messages?.pop()?.body;
    let event: Value = serde_json::from_str(&eventually("the event arrives", receive).await).unwrap();
    assert_eq!(
        json!([event["detail"]["run"], event["detail"]["status"], event["detail"]["stack"]]),
        json!([run, "failed", "inlet"])
    );
    let line = deployment.whole_log(&run).await.into_iter().find(|line| line["RunsFailed"] == 1).unwrap();
    assert!(list(&line["_aws"]["CloudWatchMetrics"][0]["Metrics"]).iter().any(|metric| metric["Name"] == "RunsFailed"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_secret_says_where_to_put_it_and_a_present_one_is_never_logged() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "secretive", 1).await;
    let run = shop.json(&["run"]).remove(0);
    assert!(!deployment.invocations(&run).await.is_empty());
    assert_eq!(deployment.raw_log("erp-token-value"), [""; 0]);

    shop.edit("ERP_TOKEN", "UNSET_TOKEN");
    shop.inlet(&["push"]).expect_status(0);
    let failed = shop.inlet(&["run", "--json"]).expect_status(1);
    assert!(failed.stdout.contains("create-secret --name inlet/UNSET_TOKEN"), "{failed:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_functions_reach_only_the_application_tables_that_the_stack_names() {
    let deployment = Deployment::shared();
    deployment.emulator.create_table("payroll", &[("id", "S")]).await;
    let shop = Shop::open(deployment, "confined", 1).await;
    shop.edit("  - key: customer\n", "  - key: customer\n    table: payroll\n");
    let failed = shop.inlet(&["run", "--json"]).expect_status(1);
    assert!(failed.stdout.contains("ApplicationTables"), "{failed:?}");
}
