use std::ops::Range;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_s3::Client;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use bytes::Bytes;
use inlet_dynamodb::{Meter, malformed, unless, until_done};
use inlet_ports::{Staging, journal_compression};
use inlet_value::{Fault, Result};

use crate::Resources;

const NAMES_PER_DELETE: usize = 1000;
/// The metadata that marks a compressed journal.
const COMPRESSION: &str = "compression";

/// State and ledger keep a value in the bucket, under `values/`, from this size on. It is far below DynamoDB's limit
/// because a write to the bucket costs as much as 8 KB written to a table.
pub const LARGE_VALUE: usize = 32 * 1024;

pub struct Bucket {
    pub client: Client,
    pub meter: Meter,
    pub name: String,
}

impl Bucket {
    pub fn new(config: &SdkConfig, meter: &Meter, resources: &Resources) -> Self {
        // An emulator has one host name for all buckets.
        let config = aws_sdk_s3::config::Builder::from(config).force_path_style(config.endpoint_url().is_some());
        Self { client: Client::from_conf(config.build()), meter: meter.clone(), name: resources.bucket.clone() }
    }

    pub async fn remove(&self, names: &[String]) -> Result<()> {
        for batch in names.chunks(NAMES_PER_DELETE) {
            until_done(&self.name, batch.to_vec(), |names| self.remove_batch(names)).await?;
        }
        Ok(())
    }

    /// Returns the names that S3 didn't remove.
    async fn remove_batch(&self, names: Vec<String>) -> Result<Vec<String>> {
        let objects = names.into_iter().map(|name| ObjectIdentifier::builder().key(name).build());
        let objects = objects.collect::<Result<_, _>>().map_err(malformed)?;
        let delete = Delete::builder().set_objects(Some(objects)).quiet(true).build().map_err(malformed)?;
        let request = self.client.delete_objects().bucket(&self.name).delete(delete);
        let output = self.meter.call("s3:DeleteObjects", &self.name, || request.clone().send()).await?;
        if output.errors().iter().any(|error| error.code() == Some("AccessDenied")) {
            return Err(Fault::permanent(format!("s3:DeleteObject on {} is denied", self.name))
                .remedy("Give your identity the stack's OperatorPolicies."));
        }
        Ok(output.errors.into_iter().flatten().filter_map(|error| error.key).collect())
    }

    async fn download(&self, name: &str, range: Option<String>) -> Result<Option<Bytes>> {
        let get = self.client.get_object().bucket(&self.name).key(name).set_range(range);
        let found = unless("NoSuchKey", self.meter.call("s3:GetObject", &self.name, || get.clone().send()).await)?;
        let Some(object) = found else { return Ok(None) };
        let is_compressed = object.metadata().is_some_and(|metadata| metadata.contains_key(COMPRESSION));
        let body = object.body.collect().await.map_err(|error| {
            Fault::transient(format!("the download of {name} from {} broke off", self.name)).caused_by(error)
        })?;
        Ok(Some(match is_compressed {
            true => journal_compression::decompress(name, &body.into_bytes())?,
            false => body.into_bytes(),
        }))
    }
}

#[async_trait]
impl Staging for Bucket {
    fn wants_compressed_chunks(&self) -> bool {
        true
    }

    async fn put(&self, name: &str, body: Bytes) -> Result<()> {
        let (body, metadata) = match journal_compression::compress(name, &body) {
            Some(block) => (block.into(), Some([(COMPRESSION.into(), "lz4".into())].into())),
            None => (body, None),
        };
        let put = || {
            let put = self.client.put_object().bucket(&self.name).key(name).set_metadata(metadata.clone());
            put.body(body.clone().into()).send()
        };
        self.meter.call("s3:PutObject", &self.name, put).await?;
        Ok(())
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        self.download(name, None).await
    }

    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.download(name, Some(format!("bytes={}-{}", range.start, range.end - 1))).await
    }

    async fn names(&self, folder: &str) -> Result<Vec<String>> {
        let mut list = self.client.list_objects_v2().bucket(&self.name).prefix(format!("{folder}/"));
        let mut names = Vec::new();
        loop {
            let page = self.meter.call("s3:ListObjectsV2", &self.name, || list.clone().send()).await?;
            names.extend(page.contents.into_iter().flatten().filter_map(|object| object.key));
            let Some(token) = page.next_continuation_token else { return Ok(names) };
            list = list.continuation_token(token);
        }
    }

    async fn clear(&self, folder: &str) -> Result<()> {
        self.remove(&self.names(folder).await?).await
    }
}
