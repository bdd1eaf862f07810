//! Typed access to the documents that the state holds for a package or for one of its connections.

use std::marker::PhantomData;
use std::sync::Arc;

use inlet_plan::split_partition;
use inlet_ports::{Document, ListOptions, Revision, RunId, State};
use inlet_value::{Result, Text, format};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::alerts::SentAlerts;
use crate::run::{Decision, MappingState, Run, RunRequest, Task};
use crate::storage::{
    Checkout, Connection, ImporterState, IndexedRun, Installation, KeyspaceRegistry, Lease, Sweep, Version,
};

pub struct Store<'a> {
    pub state: &'a dyn State,
    /// See [`inlet_plan::partition`].
    pub partition: Text,
}

impl<'a> Store<'a> {
    /// By package key.
    pub fn installations(state: &'a dyn State) -> Folder<'a, Installation> {
        Folder { state, name: "packages".to_owned(), kind: PhantomData }
    }

    /// By version number, padded.
    pub fn versions(&self) -> Folder<'a, Version> {
        self.of_package("versions")
    }

    pub fn drafts(&self) -> Folder<'a, Version> {
        self.of_package("drafts")
    }

    pub fn checkouts(&self) -> Folder<'a, Checkout> {
        self.of_package("checkouts")
    }

    pub fn runs(&self) -> Folder<'a, Run> {
        self.folder("runs")
    }

    /// The ids of the runs that can still be continued.
    pub fn halted(&self) -> Folder<'a, Marker> {
        self.folder("halted")
    }

    pub fn tasks(&self, run: &RunId) -> Folder<'a, Task> {
        self.folder(&format!("tasks/{run}"))
    }

    /// By connector.
    pub fn leases(&self) -> Folder<'a, Lease> {
        self.folder("leases")
    }

    /// The requests that hold or wait for a lease.
    pub async fn requests_in_line(&self) -> Result<Vec<RunRequest>> {
        Ok(self.leases().all("").await?.into_iter().flat_map(|lease| lease.value.line).collect())
    }

    /// As [`Self::requests_in_line`], and those of the runs that can be continued. The line is read first, since such a run
    /// is marked as halted before it leaves the line.
    pub async fn unfinished_requests(&self) -> Result<Vec<RunRequest>> {
        let mut requests = self.requests_in_line().await?;
        for marker in self.halted().all("").await? {
            requests.extend(self.runs().get(&marker.name).await?.map(|run| run.request));
        }
        Ok(requests)
    }

    pub fn importers(&self) -> Folder<'a, ImporterState> {
        self.folder("importers")
    }

    pub fn mappings(&self) -> Folder<'a, MappingState> {
        self.folder("mappings")
    }

    /// Decisions by item id, kept until a run has applied them.
    pub fn decisions(&self) -> Folder<'a, Decision> {
        self.folder("decisions")
    }

    pub fn registry(&self) -> Folder<'a, KeyspaceRegistry> {
        self.folder("shelves")
    }

    /// By importer.
    pub fn alerts(&self) -> Folder<'a, SentAlerts> {
        self.folder("alerts")
    }

    /// By [`Connection::name`].
    pub fn connections(&self) -> Folder<'a, Connection> {
        self.of_package("connections")
    }

    /// When the scheduler is next to look at each connection, by that time and the connection's key.
    pub fn wake_ups(&self) -> Folder<'a, Marker> {
        self.of_package("wake-ups")
    }

    /// The requests that wait for or hold a connection's lease, by their run.
    pub fn active_runs(&self) -> Folder<'a, IndexedRun> {
        self.of_package("active-runs")
    }

    /// The runs of all connections, by id.
    pub fn run_index(&self) -> Folder<'a, IndexedRun> {
        self.of_package("run-index")
    }

    pub fn sweeps(&self) -> Folder<'a, Sweep> {
        self.of_package("sweeps")
    }

    /// The names of all of the partition's folders but the checkouts, which describe one host's files.
    pub async fn folder_names(&self) -> Result<Vec<String>> {
        let mut names = vec![
            self.halted().name,
            self.leases().name,
            self.importers().name,
            self.mappings().name,
            self.decisions().name,
            self.registry().name,
            self.alerts().name,
        ];
        if split_partition(&self.partition).1.is_none() {
            names.extend([self.versions().name, self.wake_ups().name, self.active_runs().name]);
            names.extend([self.run_index().name, self.sweeps().name, self.connections().name]);
        }
        let (runs, mut after) = (self.runs().name, None);
        while let Some(page) = next_page(self.state, &runs, &mut after).await? {
            names.extend(page.into_iter().map(|run| self.tasks(&RunId(run.name.into())).name));
        }
        // Last, since only the runs lead to their tasks.
        names.push(runs);
        Ok(names)
    }

    fn of_package<T>(&self, name: &str) -> Folder<'a, T> {
        Folder { state: self.state, name: format!("{}/{name}", split_partition(&self.partition).0), kind: PhantomData }
    }

    fn folder<T>(&self, name: &str) -> Folder<'a, T> {
        Folder { state: self.state, name: format!("{}/{name}", self.partition), kind: PhantomData }
    }
}

/// The documents behind `after`, which it moves on. `None` at the folder's end.
pub async fn next_page(state: &dyn State, folder: &str, after: &mut Option<String>) -> Result<Option<Vec<Document>>> {
    let page = state.list(folder, ListOptions { after: after.as_deref(), limit: 100, ..ListOptions::ALL }).await?;
    *after = page.last().map(|last| last.name.clone());
    Ok(after.is_some().then_some(page))
}

/// An empty document: only its name matters.
#[derive(Debug, Clone, Default, PartialEq, Serialize, serde::Deserialize)]
pub struct Marker {}

pub struct Folder<'a, T> {
    state: &'a dyn State,
    name: String,
    kind: PhantomData<fn() -> T>,
}

pub struct Stored<T> {
    pub name: String,
    pub revision: Revision,
    pub value: T,
}

impl<T: Serialize + DeserializeOwned> Folder<'_, T> {
    pub async fn get(&self, name: &str) -> Result<Option<T>> {
        Ok(self.stored(name).await?.map(|stored| stored.value))
    }

    pub async fn stored(&self, name: &str) -> Result<Option<Stored<T>>> {
        self.state.get(&self.name, name).await?.map(|document| self.decode(document)).transpose()
    }

    /// Gives `known` back if the document is still at its revision.
    pub(super) async fn get_again(&self, name: &str, known: Option<Arc<Stored<T>>>) -> Result<Option<Arc<Stored<T>>>> {
        let Some(known) = known else { return Ok(self.stored(name).await?.map(Arc::new)) };
        let found = self.state.get_again(&self.name, name, known.revision).await?;
        found
            .map(|it| if it.revision == known.revision { Ok(known) } else { self.decode(it).map(Arc::new) })
            .transpose()
    }

    pub async fn list(&self, listing: ListOptions<'_>) -> Result<Vec<Stored<T>>> {
        self.state.list(&self.name, listing).await?.into_iter().map(|document| self.decode(document)).collect()
    }

    /// Up to `limit` documents behind `after`.
    pub async fn page(&self, after: Option<&str>, limit: usize) -> Result<Vec<Stored<T>>> {
        self.list(ListOptions { after, limit, ..ListOptions::ALL }).await
    }

    pub async fn all(&self, prefix: &str) -> Result<Vec<Stored<T>>> {
        self.list(ListOptions { prefix, ..ListOptions::ALL }).await
    }

    pub async fn put(&self, name: &str, value: &T, expected: Option<Revision>) -> Result<Option<Revision>> {
        self.state.put(&self.name, name, format::to_json(value).into(), expected).await
    }

    /// Stores what `change` returns for the document, and calls it again if another writer got there first. If `change`
    /// returns `None`, the document stays as it is.
    pub async fn replace(&self, name: &str, mut change: impl FnMut(Option<T>) -> Option<T>) -> Result<Option<T>> {
        loop {
            let stored = self.stored(name).await?;
            let revision = stored.as_ref().map(|stored| stored.revision);
            let Some(value) = change(stored.map(|stored| stored.value)) else { return Ok(None) };
            if self.put(name, &value, revision).await?.is_some() {
                return Ok(Some(value));
            }
        }
    }

    /// Changes an existing document, and stores it if `change` returns true.
    pub async fn update(&self, name: &str, mut change: impl FnMut(&mut T) -> bool) -> Result<Option<T>> {
        self.replace(name, |value| value.and_then(|mut value| change(&mut value).then_some(value))).await
    }

    pub async fn delete(&self, names: &[String]) -> Result<()> {
        if names.is_empty() { Ok(()) } else { self.state.delete(&self.name, names).await }
    }

    pub(super) fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.name)
    }

    fn decode(&self, Document { name, revision, body }: Document) -> Result<Stored<T>> {
        let value = format::from_json(&format!("the stored document {}", self.path_of(&name)), &body)?;
        Ok(Stored { name, revision, value })
    }
}

impl<T: Serialize + DeserializeOwned + Default + Clone + PartialEq> Folder<'_, T> {
    /// Changes a document that starts as its default, and writes only if that made a difference.
    pub async fn edit(&self, name: &str, mut change: impl FnMut(&mut T)) -> Result<()> {
        let edited = |stored: Option<T>| {
            let mut value = stored.clone().unwrap_or_default();
            change(&mut value);
            Some(value).filter(|value| Some(value) != stored.as_ref())
        };
        self.replace(name, edited).await.map(drop)
    }
}
