//! A store whose only file is the one that was last uploaded.

use std::io::{Seek, Write};
use std::sync::Arc;

use async_trait::async_trait;
use inlet_plan::FilePattern;
use inlet_ports::{Staging, Upload};
use inlet_value::{Fault, Result};

use crate::store::{FileStore, Opened, StoredFile};

pub struct Uploaded(pub Arc<dyn Staging>, pub Upload);

#[async_trait]
impl FileStore for Uploaded {
    async fn list(&self, pattern: &FilePattern) -> Result<Vec<StoredFile>> {
        let Upload { name, at, object } = self.1.clone();
        Ok(Vec::from_iter(pattern.matches(&name).then_some(StoredFile { name, modified: at, version: object })))
    }

    async fn open(&self, name: &str) -> Result<Opened> {
        let Some(body) = self.0.get(&self.1.object).await?.filter(|_| name == self.1.name) else {
            return Ok(Opened::Gone);
        };
        let file =
            tempfile::tempfile().and_then(|mut file| file.write_all(&body).and_then(|()| file.rewind()).map(|()| file));
        let file = file.map_err(|error| Fault::transient("the temporary folder can't be written").caused_by(error))?;
        Ok(Opened::Whole { file, version: self.1.object.clone() })
    }
}
