use std::time::Duration;

/// Gives up only after a time that no busy machine needs, and before a claim would run out.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(400), waiting)
        .await
        .unwrap_or_else(|_| panic!("waited in vain until {what}"));
}
