use std::time::Duration;

use inlet_ports::{Lane, Message, RunId};

use crate::host::Host;

conformance![every_message_reaches_its_lane, a_delayed_message_waits_and_holds_up_no_other];

pub fn messages(count: u32) -> Vec<Message> {
    let message = |task| {
        let lane = if task % 3 == 0 { Lane::Fetch } else { Lane::Write };
        Message {
            partition: "shop".into(),
            run: RunId("r".into()),
            lane,
            phase: 1,
            task: Some(task),
            stride: None,
            hops: 0,
            transient_faults: 0,
        }
    };
    (0..count).map(message).collect()
}

async fn every_message_reaches_its_lane(mut host: Host) {
    host.ports.queue.send(Vec::new(), Duration::ZERO).await.unwrap();
    host.ports.queue.send(messages(35), Duration::ZERO).await.unwrap();
    let mut delivered = host.delivered().await;
    delivered.sort_by_key(|message| message.task);
    assert_eq!(delivered, messages(35));
}

async fn a_delayed_message_waits_and_holds_up_no_other(mut host: Host) {
    let [never, soon, now] = messages(3).try_into().unwrap();
    let queue = host.ports.queue.clone();
    queue.send(vec![never], Duration::from_secs(900)).await.unwrap();
    queue.send(vec![now.clone()], Duration::ZERO).await.unwrap();
    assert_eq!(host.delivered().await, [now]);
    queue.send(vec![soon.clone()], Duration::from_millis(300)).await.unwrap();
    host.ports.clock.sleep(Duration::from_millis(1100)).await;
    assert_eq!(host.delivered().await, [soon]);
}
