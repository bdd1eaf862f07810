//! The buckets that packages read files from.

use std::error::Error;
use std::io::Write;
use std::sync::Arc;

use async_trait::async_trait;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use inlet_dynamodb::{KMS_REMEDY, message_of};
use inlet_plan::FilePattern;
use inlet_source_files::{Buckets, FileStore, MAX_FILES, Opened, StoredFile, too_large, too_many};
use inlet_value::{Fault, Instant, Result};
use tokio::sync::OnceCell;

/// Where S3 is asked if nothing names a region. It answers with the bucket's own.
const FIRST_REGION: &str = "us-east-1";

/// By default, region and credentials are found as the AWS CLI finds them, once a bucket is read.
#[derive(Default)]
pub struct S3Buckets(OnceCell<SdkConfig>);

struct Prefix {
    client: Client,
    /// For a bucket that has turned out to be in another region.
    redirected: OnceCell<Client>,
    bucket: String,
    prefix: String,
}

impl S3Buckets {
    pub fn of(config: &SdkConfig) -> Self {
        Self(OnceCell::new_with(Some(config.clone())))
    }
}

#[async_trait]
impl Buckets for S3Buckets {
    async fn open(&self, bucket: &str, prefix: String) -> Result<Arc<dyn FileStore>> {
        let config = self.0.get_or_init(|| aws_config::load_defaults(BehaviorVersion::latest())).await;
        let own = aws_sdk_s3::config::Builder::from(config)
            .force_path_style(config.endpoint_url().is_some())
            .region(config.region().cloned().unwrap_or(Region::from_static(FIRST_REGION)))
            .retry_config(RetryConfig::standard());
        let client = Client::from_conf(own.build());
        Ok(Arc::new(Prefix { client, redirected: OnceCell::new(), bucket: bucket.to_owned(), prefix }))
    }
}

impl Prefix {
    /// Follows S3 to the bucket's region.
    async fn call<T, E, F>(&self, send: impl Fn(&Client) -> F) -> Result<T, SdkError<E, HttpResponse>>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    {
        let client = self.redirected.get().unwrap_or(&self.client);
        let outcome = Box::pin(send(client)).await;
        let named = outcome.as_ref().err().and_then(|error| error.raw_response()?.headers().get("x-amz-bucket-region"));
        let region = named.map(|name| Region::new(name.to_owned())).filter(|it| Some(it) != client.config().region());
        let Some(region) = region else { return outcome };
        let moved = async || Client::from_conf(self.client.config().to_builder().region(region).build());
        Box::pin(send(self.redirected.get_or_init(moved).await)).await
    }

    fn fault<E: Error + ProvideErrorMetadata + 'static>(&self, error: &SdkError<E, HttpResponse>) -> Fault {
        let cause = message_of(error);
        let message = format!("the bucket {} can't be read: {}", self.bucket, cause.trim_end_matches('.'));
        match error.raw_response().map(|response| response.status().as_u16()) {
            Some(403) if cause.contains("kms:") => Fault::permanent(message).remedy(KMS_REMEDY),
            Some(403) => Fault::permanent(message).remedy(
                "On a stack, add its ARN to the SourceBuckets parameter. Otherwise your AWS identity needs s3:ListBucket and s3:GetObject.",
            ),
            Some(300..500) => Fault::permanent(message).remedy("Check `baseUrl`."),
            _ => Fault::transient(message).remedy("Check the network, and AWS_PROFILE or the AWS_ACCESS_KEY_ID variables."),
        }
    }
}

#[async_trait]
impl FileStore for Prefix {
    async fn list(&self, pattern: &FilePattern) -> Result<Vec<StoredFile>> {
        let prefix = format!("{}{}", self.prefix, pattern.only_name().unwrap_or(pattern.fixed_folder()));
        let (mut found, mut token) = (Vec::new(), None);
        loop {
            let list = |client: &Client| {
                let list =
                    client.list_objects_v2().bucket(&self.bucket).prefix(&prefix).set_continuation_token(token.clone());
                list.set_delimiter((pattern.depth() == 1).then(|| "/".to_owned())).send()
            };
            let page = self.call(list).await.map_err(|error| self.fault(&error))?;
            found.extend(page.contents().iter().filter_map(|object| {
                let name = object
                    .key()?
                    .strip_prefix(&self.prefix)
                    .filter(|name| !name.ends_with('/') && pattern.matches(name))?;
                let modified = Instant::from_timestamp_millis(object.last_modified()?.to_millis().ok()?)?;
                Some(StoredFile { name: name.to_owned(), modified, version: object.e_tag()?.to_owned() })
            }));
            token = page.next_continuation_token;
            match token {
                _ if found.len() > MAX_FILES => return Err(too_many()),
                None => return Ok(found),
                Some(_) => {}
            }
        }
    }

    /// An object appears whole or not at all.
    async fn open(&self, name: &str) -> Result<Opened> {
        let get =
            |client: &Client| client.get_object().bucket(&self.bucket).key(format!("{}{name}", self.prefix)).send();
        let mut object = match self.call(get).await {
            Err(error) if error.code() == Some("NoSuchKey") => return Ok(Opened::Gone),
            object => object.map_err(|error| self.fault(&error))?,
        };
        too_large(object.content_length.unwrap_or_default().unsigned_abs()).map_or(Ok(()), Err)?;
        let mut file = tempfile::tempfile().map_err(Fault::temporary_file)?;
        let broken = |error| Fault::transient("the download broke off").caused_by(error);
        while let Some(chunk) = object.body.try_next().await.map_err(broken)? {
            file.write_all(&chunk).map_err(Fault::temporary_file)?;
        }
        Ok(Opened::Whole { file, version: object.e_tag.unwrap_or_default() })
    }
}
