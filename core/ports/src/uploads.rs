//! The file that was last uploaded for a connector. It is kept in staging, in a folder that is named by its time.

use bytes::Bytes;
use inlet_value::{Instant, Result};

use crate::Staging;

pub const MAX_UPLOAD_BYTES: usize = 64 << 20;

pub struct Uploads<'a> {
    staging: &'a dyn Staging,
    folder: String,
}

#[derive(Debug, Clone)]
pub struct Upload {
    pub name: String,
    pub at: Instant,
    /// Its name in staging.
    pub object: String,
}

impl<'a> Uploads<'a> {
    pub fn of(staging: &'a dyn Staging, partition: &str, connector: &str) -> Self {
        Self { staging, folder: format!("uploads/{partition}/{connector}") }
    }

    pub async fn newest(&self) -> Result<Option<Upload>> {
        Ok(self.all().await?.pop())
    }

    /// The earlier file goes only once this one is stored. Of `name`, only what any store can hold is kept.
    pub async fn replace(&self, name: &str, body: Bytes, now: Instant) -> Result<Upload> {
        let earlier = self.all().await?;
        let at = earlier.last().map_or(now, |last| now.max(last.at + std::time::Duration::from_millis(1)));
        let plain = name
            .chars()
            .rev()
            .take(100)
            .map(|it| if it.is_ascii_alphanumeric() || ".-".contains(it) { it } else { '_' });
        let name = String::from_iter(Vec::from_iter(plain).into_iter().rev()).trim_start_matches('.').to_owned();
        let object = format!("{}/{:015}/{name}", self.folder, at.timestamp_millis());
        self.staging.put(&object, body).await?;
        for upload in earlier {
            self.staging.clear(&format!("{}/{:015}", self.folder, upload.at.timestamp_millis())).await?;
        }
        Ok(Upload { name, at, object })
    }

    /// Oldest first.
    async fn all(&self) -> Result<Vec<Upload>> {
        let upload = |object: String| {
            let (time, name) = object.strip_prefix(&self.folder)?[1..].split_once('/')?;
            Some(Upload { name: name.to_owned(), at: Instant::from_timestamp_millis(time.parse().ok()?)?, object })
        };
        let mut all = Vec::from_iter(self.staging.names(&self.folder).await?.into_iter().filter_map(upload));
        all.sort_by(|a, b| a.object.cmp(&b.object));
        Ok(all)
    }
}
