use std::time::Duration;

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    poll(what, Duration::from_millis(50), async || holds().await.then_some(())).await;
}

/// For a check that costs a process or an invocation. Returns what it has found.
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Option<T>) -> T {
    poll(what, Duration::from_secs(1), check).await
}

/// Gives up only after a time that no busy machine needs, and before a claim would run out.
async fn poll<T>(what: &str, pause: Duration, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let waiting = async {
        loop {
            if let Some(found) = check().await {
                return found;
            }
            tokio::time::sleep(pause).await;
        }
    };
    let found = tokio::time::timeout(Duration::from_secs(400), waiting).await;
    found.unwrap_or_else(|_| panic!("waited in vain until {what}"))
}
