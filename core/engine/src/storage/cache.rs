//! Documents that each task of a run looks at, and that grow with the number of tasks. Each is decoded once per revision.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use inlet_value::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::store::{Folder, Stored};

const DOCUMENTS: usize = 16;

/// By folder and name.
pub struct DocumentCache<T>(Mutex<HashMap<String, Arc<Stored<T>>>>);

impl<T> Default for DocumentCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Serialize + DeserializeOwned> DocumentCache<T> {
    /// The document as it is stored now.
    pub async fn get(&self, folder: &Folder<'_, T>, name: &str) -> Result<Option<Arc<Stored<T>>>> {
        let (key, documents) = (folder.path_of(name), || self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let known = documents().get(&key).cloned();
        let current = folder.get_again(name, known).await?;
        let mut documents = documents();
        if documents.len() > DOCUMENTS {
            documents.clear();
        }
        documents.extend(current.clone().map(|current| (key, current)));
        Ok(current)
    }
}
