//! The Source port over files, in a folder or a bucket. It knows nothing about streams, mappings or runs.

mod choice;
mod decoder;
mod folder;
mod parts;
mod reader;
mod store;
mod uploaded;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_plan::{
    Action, Api, FileChoice, FilePattern, FileSet, Incremental, Query, Setting, UPLOADS, bucket_and_prefix, names_in,
};
use inlet_ports::{
    AddressRule, Collection, ListSpec, Ports, ReadPurpose, ReadScope, RequestLog, Source, SourceList, Sources,
    SpillStore, Uploads, Watermark, look_up, look_up_address,
};
use inlet_value::{Fault, Redactor, Result, Value};

pub use store::{Buckets, FileStore, MAX_FILES, Opened, StoredFile, too_large, too_many};

const SHOWN_FILES: usize = 5;

/// Where a host lets packages read files.
#[derive(Clone, Default)]
pub struct FileSources {
    /// What a folder's path is relative to. `None` on a host without files.
    pub folder: Option<PathBuf>,
    pub buckets: Option<Arc<dyn Buckets>>,
}

struct FileSource(Arc<FilesShared>);

/// What all the lists of one step share.
struct FilesShared {
    store: Arc<dyn FileStore>,
    /// `baseUrl`, for messages.
    name: String,
    ports: Ports,
    scope: ReadScope,
    spills: SpillStore,
    redactor: Redactor,
    opened: RequestLog,
}

/// A prepared action.
struct FileList {
    shared: Arc<FilesShared>,
    action: Arc<Action>,
    files: FileSet,
    purpose: ReadPurpose,
    /// For a delta of `files: new`.
    known: Option<choice::KnownFiles>,
    /// The stream's `args`, and the secrets and settings in the path.
    constants: HashMap<String, String>,
}

#[async_trait]
impl Sources for FileSources {
    fn applies_watermark(&self, _: &Query, incremental: &Incremental) -> bool {
        incremental.kind.is_token()
    }

    async fn connect(&self, ports: &Ports, scope: ReadScope) -> Result<Arc<dyn Source>> {
        let redactor = Redactor::default();
        let name = look_up_address(&scope.connector.base_url, &*ports.secrets, &redactor).await?;
        if name != UPLOADS && ports.secrets.address_rule().is_some() {
            return Err(AddressRule::refuse_local());
        }
        let store = match (bucket_and_prefix(&name), &self.buckets, &self.folder) {
            _ if name == UPLOADS => {
                let upload = Uploads::of(&*ports.staging, &scope.partition, &scope.connector.key).newest().await?;
                let none = || {
                    Fault::permanent("no file has been uploaded yet").remedy("Upload one on the console's overview.")
                };
                Arc::new(uploaded::Uploaded(ports.staging.clone(), upload.ok_or_else(none)?))
            }
            (Some((bucket, prefix)), Some(buckets), _) => buckets.open(bucket, prefix).await?,
            (Some(_), None, _) => {
                return Err(Fault::permanent("this build of Inlet has no AWS support, which `s3://` needs")
                    .remedy("Build it without `--no-default-features`."));
            }
            (None, _, Some(folder)) => Arc::new(folder::SourceFolder(folder.join(&name))),
            (None, _, None) => {
                return Err(Fault::permanent("a stack has no folders to read files from")
                    .remedy("Put the files into S3, and set `baseUrl` to `s3://BUCKET/PREFIX`."));
            }
        };
        let spills = SpillStore::of(ports, &scope);
        let opened = RequestLog::new(SHOWN_FILES);
        let shared = FilesShared { store, name, ports: ports.clone(), scope, spills, redactor, opened };
        Ok(Arc::new(FileSource(Arc::new(shared))))
    }
}

impl FileSource {
    async fn list(&self, query: &Query, purpose: ReadPurpose, since: Option<&Watermark>) -> Result<FileList> {
        let Api::Files(mut files) = query.action.api.clone() else {
            return Err(Fault::usage(format!("the action `{}` names no files", query.action.key)));
        };
        if files.choice == FileChoice::New && purpose != ReadPurpose::Rows {
            files.choice = FileChoice::All;
        }
        let named = names_in(&query.action.path).filter_map(|name| Some((name.to_owned(), Setting::named(name)?)));
        let (settings, mut constants): (Vec<_>, _) = (named.chain(query.args.clone()).collect(), HashMap::new());
        for (name, setting) in settings {
            let (secrets, redactor) = (&*self.0.ports.secrets, &self.0.redactor);
            let value = match &setting {
                // As a part of a path, it can't lead into another connection's folder.
                Setting::Input(input) => {
                    look_up_address(&Setting::Mixed(format!("{{connection.{input}}}")), secrets, redactor).await?
                }
                _ => look_up(&setting, secrets, redactor).await?,
            };
            constants.insert(name, value);
        }
        let known = match (since, files.choice) {
            (Some(Watermark::Token(token)), FileChoice::New) => choice::files_in(token),
            _ => None,
        };
        Ok(FileList { shared: self.0.clone(), action: query.action.clone(), files, purpose, known, constants })
    }
}

#[async_trait]
impl Source for FileSource {
    async fn prepare(&self, spec: ListSpec<'_>) -> Result<Arc<dyn SourceList>> {
        Ok(Arc::new(self.list(spec.query, spec.purpose, spec.since).await?))
    }

    fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    fn requests(&self) -> Vec<String> {
        self.0.opened.lines()
    }

    async fn collections(&self, action: Arc<Action>) -> Result<Vec<Collection>> {
        parts::collections(&self.list(&Query::of(action), ReadPurpose::Rows, None).await?).await
    }
}

impl FilesShared {
    async fn open(&self, name: &str) -> Result<Opened> {
        self.opened.note(|| self.redactor.redact(&format!("{}/{name}", self.name.trim_end_matches('/'))).into_owned());
        self.store.open(name).await.map_err(|fault| fault.within(name))
    }
}

impl FileList {
    fn pattern(&self, arguments: &[(String, Value)]) -> Result<FilePattern> {
        let given =
            |name: &str| arguments.iter().find(|(found, _)| found == name).map(|(_, value)| value.to_key_text().into());
        FilePattern::new(&self.action.path, |name| given(name).or_else(|| self.constants.get(name).cloned()))
            .map_err(|why| Fault::permanent(format!("`path` is no pattern for files: {why}")))
    }

    fn no_match(&self, pattern: &FilePattern) -> Fault {
        Fault::permanent(format!("no file in {} matches `{}`", self.shared.name, pattern.text()))
            .remedy("Check `baseUrl` and the action's `path`. Hidden files and unfinished uploads never match.")
    }
}
