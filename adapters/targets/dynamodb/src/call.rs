//! One request to AWS: metered, retried while its error is transient, and otherwise turned into a fault.
//!
//! The SDK's own retries are off. A conditional write that fails after a lost answer may have failed because its own
//! first attempt took effect, and only the loop that saw the lost answer knows that.

use std::error::Error;
use std::time::Duration;

use aws_sdk_dynamodb::config::http::HttpResponse;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use inlet_ports::{Clock, SystemClock};
use inlet_value::{Fault, Instant, Result};

use crate::meter::Meter;

/// Error codes for a request that AWS rejected for now and will accept later.
const NOT_NOW: &[&str] = &[
    "ContinuousBackupsUnavailableException",
    "LimitExceededException",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestTimeout",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
    "TransactionConflictException",
];

const RESTORING: [&str; 3] = ["dynamodb:ListTables", "dynamodb:RestoreTable", "s3:ListObjectVersions"];

pub const KMS_REMEDY: &str =
    "Name the key in the stack's KmsKeys parameter, and let its key policy allow the account's roles.";

const SIGN_IN: &str = "Check AWS_PROFILE or the AWS_ACCESS_KEY_ID variables, and sign in again if they have expired.";

#[derive(Debug)]
pub struct CallFailure {
    place: String,
    kind: FailureKind,
    code: String,
    pub(crate) message: String,
    /// An earlier attempt got no answer that says whether it took effect.
    pub follows_doubt: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum FailureKind {
    NotNow,
    Doubt,
    Refused,
    NotSent,
}

/// Five to ten seconds in all. The engine waits out a longer outage, with the step back in its queue.
struct RetryDelays(ExponentialBackoff);

impl RetryDelays {
    fn new() -> Self {
        let delays = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(20))
            .with_max_delay(Duration::from_secs(2))
            .with_max_times(8);
        Self(delays.with_jitter().build())
    }

    /// Waits before the next attempt. Returns false when no retries are left.
    async fn wait(&mut self) -> bool {
        let Some(delay) = self.0.next() else { return false };
        tokio::time::sleep(delay).await;
        true
    }
}

impl Meter {
    pub async fn call<T, E, Sent>(
        &self,
        operation: &'static str,
        resource: &str,
        send: impl Fn() -> Sent,
    ) -> Result<T, CallFailure>
    where
        Sent: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: Error + ProvideErrorMetadata + 'static,
    {
        self.call_until(operation, resource, Instant::MAX_UTC, send).await
    }

    /// Makes no retry once `write_deadline` has passed.
    pub(crate) async fn call_until<T, E, Sent>(
        &self,
        operation: &'static str,
        resource: &str,
        write_deadline: Instant,
        send: impl Fn() -> Sent,
    ) -> Result<T, CallFailure>
    where
        Sent: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: Error + ProvideErrorMetadata + 'static,
    {
        let (mut delays, mut follows_doubt) = (RetryDelays::new(), false);
        loop {
            self.with(|usage| *usage.requests.entry(operation.to_owned()).or_default() += 1);
            // Boxed because the SDK's futures are large, and would make every caller's future large too.
            let failure = match Box::pin(send()).await {
                Ok(output) => return Ok(output),
                Err(error) => CallFailure::new(format!("{operation} on {resource}"), &error, follows_doubt),
            };
            if !matches!(failure.kind, FailureKind::NotNow | FailureKind::Doubt)
                || !delays.wait().await
                || SystemClock.now() > write_deadline
            {
                return Err(failure);
            }
            follows_doubt |= failure.kind == FailureKind::Doubt;
        }
    }
}

/// Sends a batch, and then resends whatever AWS left unprocessed, for as long as that makes progress.
pub async fn until_done<T, Sent>(place: &str, mut batch: Vec<T>, send: impl Fn(Vec<T>) -> Sent) -> Result<()>
where
    Sent: Future<Output = Result<Vec<T>>>,
{
    let mut delays = RetryDelays::new();
    while !batch.is_empty() {
        let before = batch.len();
        batch = send(batch).await?;
        if batch.len() < before {
            delays = RetryDelays::new();
        }
        if !batch.is_empty() && !delays.wait().await {
            return Err(Fault::transient(format!("{place} keeps leaving part of a batch undone")));
        }
    }
    Ok(())
}

impl CallFailure {
    fn new<E: Error + ProvideErrorMetadata + 'static>(
        place: String,
        error: &SdkError<E, HttpResponse>,
        follows_doubt: bool,
    ) -> Self {
        let status = error.raw_response().map_or(0, |response| response.status().as_u16());
        let code = error.code().map_or_else(|| format!("HTTP {status}"), str::to_owned);
        let kind = match error {
            SdkError::ServiceError(_) if status == 429 || NOT_NOW.contains(&code.as_str()) => FailureKind::NotNow,
            SdkError::ServiceError(_) if (300..500).contains(&status) => FailureKind::Refused,
            SdkError::ConstructionFailure(_) => FailureKind::NotSent,
            SdkError::DispatchFailure(failure) if failure.is_other() && failure.as_other().is_none() => {
                FailureKind::NotSent
            }
            _ => FailureKind::Doubt,
        };
        Self { place, kind, code, message: message_of(error), follows_doubt }
    }

    pub fn is(&self, code: &str) -> bool {
        self.code == code
    }
}

impl From<CallFailure> for Fault {
    fn from(CallFailure { place, kind, code, message, .. }: CallFailure) -> Self {
        let text = format!("{place} failed: {}", message.trim_end_matches('.'));
        match (kind, code.as_str()) {
            (FailureKind::NotNow | FailureKind::Doubt, _) => Self::transient(text),
            (FailureKind::NotSent, _) | (_, "ExpiredToken" | "ExpiredTokenException") => Self::permanent(text).remedy(SIGN_IN),
            (_, "UnrecognizedClientException" | "InvalidClientTokenId") => Self::permanent(text).remedy(SIGN_IN),
            (_, "AccessDenied" | "AccessDeniedException" | "DecryptionFailure") if message.to_lowercase().contains("kms") => {
                Self::permanent(text).remedy(KMS_REMEDY)
            }
            (_, "AccessDenied" | "AccessDeniedException") if RESTORING.iter().any(|call| place.starts_with(call)) => {
                Self::permanent(text).remedy("A restore needs the policy in the stack's RestorePolicy output.")
            }
            (_, "AccessDenied" | "AccessDeniedException") if place.starts_with("dynamodb:") => Self::permanent(text)
                .remedy("Name the application's tables in the stack's ApplicationTables parameter, and give people its OperatorPolicies."),
            (_, "AccessDenied" | "AccessDeniedException") => {
                Self::permanent(text).remedy("People who use a stack need the policies in its OperatorPolicies output.")
            }
            _ => Self::permanent(format!("{text} ({code})")),
        }
    }
}

/// What the service said or, if it said nothing, the innermost cause.
pub fn message_of<E: Error + ProvideErrorMetadata + 'static>(error: &SdkError<E, HttpResponse>) -> String {
    let innermost = std::iter::successors(Some(error as &dyn Error), |error| (*error).source()).last();
    error.message().map(str::to_owned).or(innermost.map(ToString::to_string)).unwrap_or_default()
}

/// Turns a failure with the expected error `code` into `None`.
pub fn unless<T>(code: &str, result: Result<T, CallFailure>) -> Result<Option<T>, CallFailure> {
    match result {
        Err(failure) if failure.is(code) => Ok(None),
        other => other.map(Some),
    }
}
