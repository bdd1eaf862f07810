//! The file that was last uploaded for a connector. It is kept in staging, in a folder that is named by its time.

use std::collections::VecDeque;

use bytes::Bytes;
use inlet_value::{Instant, Result};
use percent_encoding::percent_decode_str;

use crate::Staging;

pub const MAX_UPLOAD_BYTES: usize = 64 << 20;
const MAX_NAME_BYTES: usize = 200;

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

    /// The earlier file goes only once this one is stored.
    pub async fn replace(&self, name: &str, body: Bytes, now: Instant) -> Result<Upload> {
        let earlier = self.all().await?;
        let at = earlier.last().map_or(now, |last| now.max(last.at + std::time::Duration::from_millis(1)));
        let stored = encoded(name);
        let (name, object) = (decoded(&stored), format!("{}/{:015}/{stored}", self.folder, at.timestamp_millis()));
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
            Some(Upload { name: decoded(name), at: Instant::from_timestamp_millis(time.parse().ok()?)?, object })
        };
        let mut all = Vec::from_iter(self.staging.names(&self.folder).await?.into_iter().filter_map(upload));
        all.sort_by(|a, b| a.object.cmp(&b.object));
        Ok(all)
    }
}

/// The end of a file's name as any store can hold it: `_` and two digits for each byte but letters, digits, `.` and `-`.
fn encoded(name: &str) -> String {
    let spelled = |letter: char| match letter.is_ascii_alphanumeric() || ".-".contains(letter) {
        true => letter.to_string(),
        false => letter.to_string().bytes().map(|byte| format!("_{byte:02x}")).collect(),
    };
    let mut letters: VecDeque<_> =
        name.trim_start_matches('.').chars().map(|it| if "/\\".contains(it) { '-' } else { it }).map(spelled).collect();
    let mut length: usize = letters.iter().map(String::len).sum();
    while length > MAX_NAME_BYTES || letters.front().is_some_and(|first| first == ".") {
        length -= letters.pop_front().map_or(0, |first| first.len());
    }
    letters.into_iter().collect()
}

fn decoded(stored: &str) -> String {
    percent_decode_str(&stored.replace('_', "%")).decode_utf8_lossy().into_owned()
}
