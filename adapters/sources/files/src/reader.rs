//! Reads a list's files one after the other. A position counts a file's rows, so it holds only for that version of it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use inlet_http::SavedPages;
use inlet_plan::{FileChoice, Format};
use inlet_ports::{
    Arguments, AttemptId, End, Extent, Position, ReadPurpose, Reader, Sent, Shortfall, SourceList, SourcePage,
    SpillStore, Watermark,
};
use inlet_source_http::Repeats;
use inlet_value::{Digest, Fault, Result, Value, annotation};
use serde::{Deserialize, Serialize};

use crate::FileList;
use crate::choice::{ChosenFiles, choose};
use crate::decoder::{FileDecoder, OpenFile, changed};
use crate::store::Opened;

/// A larger list of chosen files is kept in staging.
const INLINE_BYTES: usize = 1000;

/// More than any API's page has. A file's further rows aren't compared with those of other files.
const PAGE_ROWS: usize = 200_000;

const PAUSE: Duration = Duration::from_secs(2);

struct FileReader {
    list: Arc<FileList>,
    arguments: Arguments,
    position: FilePosition,
    chosen: Option<Arc<ChosenFiles>>,
    decoder: Option<FileDecoder>,
    /// Of the rows that this reader has had from the open file, if that may be a saved page.
    digests: BTreeSet<u64>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FilePosition {
    #[serde(rename = "manifest")]
    chosen: Option<KeptChoice>,
    /// How many files are done.
    files: usize,
    /// The version of the next file, and how many of its rows are done.
    within: Option<(String, u64)>,
    shortfall: Shortfall,
    /// What the files that are done have said beside their rows.
    evidence: SavedPages,
    /// Among the files of the latest list in `evidence`.
    repeats: Repeats,
    /// Which of the names that are read the last table had.
    columns: Option<BTreeSet<String>>,
    /// How often the next file was found unfinished.
    waits: u32,
    restarts: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum KeptChoice {
    Inline(ChosenFiles),
    Spilled(String),
}

impl FilePosition {
    /// A page that was saved twice, or that overlaps with another, must not make up for the rows that are missing.
    async fn count_repeats(&mut self, digests: BTreeSet<u64>, spills: &SpillStore) -> Result<()> {
        let Some(files) = self.evidence.counted_files() else { return Ok(()) };
        if files == 1 {
            self.repeats = Repeats::default();
        }
        self.repeats.add(digests.into_iter().collect(), Some(spills)).await?;
        if self.evidence.rests_on_distinct_rows() {
            self.evidence.note_repeats(self.repeats.count(spills).await?);
        }
        Ok(())
    }
}

/// Of a row without its place in its file.
fn content_digest(row: &Value) -> u64 {
    let digest = match row {
        Value::Object(row) => {
            let content = row.iter().filter(|(name, _)| ![annotation::FILE, annotation::LINE].contains(name));
            content.fold(Digest::NULL, |digest, (_, value)| digest.then(value.digest()))
        }
        plain => plain.digest(),
    };
    u64::from_le_bytes(digest.to_bytes())
}

impl SourceList for FileList {
    /// A value may pick a file's name, but no folder.
    fn can_ask_for(&self, arguments: &[(String, Value)]) -> bool {
        arguments
            .iter()
            .all(|(_, value)| !value.is_empty() && !value.to_text().contains(['/', '\\']) && value.to_text() != "..")
    }

    fn open(self: Arc<Self>, arguments: Arguments, _: Range<u64>, position: Position) -> Result<Box<dyn Reader>> {
        Ok(Box::new(FileReader {
            list: self,
            arguments,
            position: position.read()?,
            chosen: None,
            decoder: None,
            digests: BTreeSet::new(),
        }))
    }
}

#[async_trait]
impl Reader for FileReader {
    async fn next(&mut self) -> Result<Sent<SourcePage>> {
        let mut notices = Vec::new();
        let chosen = self.chosen(&mut notices).await?;
        let mut page = match chosen.names.get(self.position.files) {
            Some(name) => match self.page_of(name).await? {
                Sent::Answered(page) => page,
                later => return Ok(later),
            },
            None => SourcePage::default(),
        };
        page.notices.append(&mut notices);
        page.is_single &= chosen.names.len() == 1;
        if self.position.files >= chosen.names.len() {
            page.end = Some(self.position.shortfall.end().and(self.position.evidence.end()));
            page.ends_at_cap = self.position.evidence.ends_at_cap();
            page.extent = Extent::delta_if(self.list.known.is_some());
            page.watermark = chosen.token.clone().map(Watermark::Token);
        }
        Ok(Sent::Answered(page))
    }

    fn position(&self) -> Position {
        Position::of(&self.position)
    }

    fn is_at_start(&self) -> bool {
        self.position.files == 0 && self.position.within.is_none()
    }

    fn restart(&mut self) -> u64 {
        let restarts = self.position.restarts + u64::from(!self.is_at_start());
        self.position = FilePosition { restarts, waits: self.position.waits, ..FilePosition::default() };
        (self.chosen, self.decoder, self.digests) = (None, None, BTreeSet::new());
        restarts
    }
}

impl FileReader {
    async fn chosen(&mut self, notices: &mut Vec<String>) -> Result<Arc<ChosenFiles>> {
        let chosen = match (&self.chosen, &self.position.chosen) {
            (Some(chosen), _) => return Ok(chosen.clone()),
            (_, Some(KeptChoice::Inline(chosen))) => chosen.clone(),
            (_, Some(KeptChoice::Spilled(name))) => {
                serde_json::from_slice(&self.list.shared.spills.get(name).await?).map_err(|_| SpillStore::damaged())?
            }
            (None, None) => self.choose_files(notices).await?,
        };
        Ok(self.chosen.insert(Arc::new(chosen)).clone())
    }

    async fn choose_files(&mut self, notices: &mut Vec<String>) -> Result<ChosenFiles> {
        let FileList { shared, files, action, purpose, known, .. } = &*self.list;
        let pattern = self.list.pattern(&self.arguments)?;
        let matches = shared.store.list(&pattern).await?;
        // Files that were read as deltas may have been moved away since.
        let may_be_none = known.is_some()
            || files.choice == FileChoice::New && shared.scope.has_imported
            || *purpose == ReadPurpose::OneRow
            || *purpose != ReadPurpose::Rows && action.may_lack_records;
        if matches.is_empty() && !may_be_none {
            return Err(self.list.no_match(&pattern));
        }
        let (chosen, notice) = choose(matches, files.choice, known.as_ref());
        notices.extend(notice);
        let text = serde_json::to_vec(&chosen).map_err(|error| Fault::permanent(error.to_string()))?;
        let is_plain = text.len() <= INLINE_BYTES && shared.redactor.redact_bytes(&text).is_none();
        self.position.chosen = Some(if is_plain || shared.scope.is_sample {
            KeptChoice::Inline(chosen.clone())
        } else {
            let name = AttemptId::random().name("files");
            shared.spills.put(&name, &text).await.map(|()| KeptChoice::Spilled(name))?
        });
        Ok(chosen)
    }

    async fn page_of(&mut self, name: &str) -> Result<Sent<SourcePage>> {
        let (shared, position) = (&self.list.shared, &mut self.position);
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            none => match (shared.open(name).await?, &position.within) {
                (Opened::Whole { file, version }, within)
                    if within.as_ref().is_none_or(|(begun, _)| *begun == version) =>
                {
                    let (_, rows) = position.within.get_or_insert_with(|| (version.clone(), 0));
                    none.insert(FileDecoder::start(
                        self.list.clone(),
                        OpenFile { name: name.to_owned(), file, version },
                        *rows,
                    ))
                }
                (_, Some(_)) => return Err(changed().within(name)),
                (Opened::BeingWritten, _)
                    if position.waits < shared.scope.connector.retries && !shared.scope.is_sample =>
                {
                    position.waits += 1;
                    return Ok(Sent::Later(PAUSE));
                }
                (Opened::Gone, _) => return Ok(self.pass_over(format!("{name} has been removed since it was listed"))),
                _ => return Ok(self.pass_over(format!("{name} is still being written"))),
            },
        };
        let (mut page, envelope) = decoder.next().await?;
        if let Some(row) =
            page.rows.first().filter(|_| matches!(self.list.format_of(name), Ok(Format::Csv(_) | Format::Excel(_))))
        {
            let own: BTreeSet<_> =
                shared.scope.columns.names.iter().filter(|it| row.value.get(it).is_some()).cloned().collect();
            let before = position.columns.replace(own.clone()).unwrap_or_else(|| own.clone());
            page.notices.extend(
                before.difference(&own).map(|it| format!("{name} has no column `{it}`, unlike the file before it.")),
            );
            page.notices
                .extend(own.difference(&before).map(|it| format!("the file before {name} has no column `{it}`.")));
        }
        position.within.iter_mut().for_each(|(_, rows)| *rows += page.rows.len() as u64);
        let (action, is_one_of_many) = (&self.list.action, self.chosen.as_ref().is_some_and(|it| it.names.len() > 1));
        if is_one_of_many && !action.records.is_empty() && !shared.scope.is_sample && self.digests.len() < PAGE_ROWS {
            self.digests.extend(page.rows.iter().map(|row| content_digest(&row.value)));
        }
        if let Some(envelope) = envelope {
            let rows = position.within.as_ref().map_or(0, |(_, rows)| *rows);
            position.evidence.note((name, rows), &envelope, &action.records, &action.overrule);
            position.count_repeats(std::mem::take(&mut self.digests), &shared.spills).await?;
            (position.files, position.within, position.waits, self.decoder) = (position.files + 1, None, 0, None);
        }
        Ok(Sent::Answered(page))
    }

    /// Deltas must be applied in their order, so none behind this file is read either.
    fn pass_over(&mut self, reason: String) -> Sent<SourcePage> {
        let position = &mut self.position;
        position.shortfall.note(End::Incomplete(reason));
        position.files = if self.list.files.choice == FileChoice::New { usize::MAX } else { position.files + 1 };
        Sent::Answered(SourcePage::default())
    }
}
