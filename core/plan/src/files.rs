//! Which files an action reads.

use globset::{GlobBuilder, GlobMatcher};

use crate::{CsvSettings, ExcelSettings, Format, placeholders};

/// What downloads and uploads call a file until it is whole.
const UNFINISHED: [&str; 6] = [".part", ".partial", ".filepart", ".crdownload", ".tmp", "~"];

/// Package files may hold credentials, and are never data.
const PACKAGES: [&str; 2] = [".yaml", ".yml"];

const WILDCARDS: [char; 3] = ['*', '?', '['];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileSet {
    pub choice: FileChoice,
    /// The action names no format, so each file's ending does.
    pub follows_ending: bool,
    pub csv: CsvSettings,
    pub excel: ExcelSettings,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileChoice {
    Newest,
    All,
    New,
}

impl FileSet {
    /// `named` is the action's format. `None` if neither it nor the file's ending says.
    pub fn format_of(&self, file: &str, named: &Format) -> Option<Format> {
        Some(match if self.follows_ending { Format::of_file(file)? } else { named.clone() } {
            Format::Csv(_) => Format::Csv(self.csv.clone()),
            Format::Excel(_) => Format::Excel(self.excel.clone()),
            other => other,
        })
    }
}

/// An action's `path`, matched against names that are relative to the connector's folder.
#[derive(Debug, Clone)]
pub struct FilePattern {
    text: String,
    matcher: GlobMatcher,
}

impl FilePattern {
    /// `fill` gives a placeholder's value, which matches only itself. Without one, it matches anything.
    pub fn new(path: &str, fill: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let path = path.trim_start_matches("./").trim_start_matches('/');
        if path.split(['/', '\\']).any(|step| step == "..") {
            return Err("it leads out of the connector's folder".to_owned());
        }
        let mut text = path.to_owned();
        for found in placeholders(path).collect::<Vec<_>>().into_iter().rev() {
            text.replace_range(found.bytes, &fill(found.name).map_or("*".to_owned(), |value| Self::escape(&value)));
        }
        let glob =
            GlobBuilder::new(&text).literal_separator(true).case_insensitive(true).backslash_escape(false).build();
        Ok(Self { matcher: glob.map_err(|error| error.kind().to_string())?.compile_matcher(), text })
    }

    /// The pattern that matches only this name.
    pub fn escape(name: &str) -> String {
        globset::escape(name)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Hidden files, Excel's lock files and unfinished uploads never match.
    pub fn matches(&self, name: &str) -> bool {
        let lower = name.to_ascii_lowercase();
        !name.split('/').any(|step| step.starts_with('.') || step.starts_with("~$"))
            && !UNFINISHED.iter().chain(&PACKAGES).any(|ending| lower.ends_with(ending))
            && self.matcher.is_match(name)
    }

    /// The folders that every match begins with, ending in `/` unless there are none.
    pub fn fixed_folder(&self) -> &str {
        let fixed = self.text.split(|letter| WILDCARDS.contains(&letter) || letter == '{').next().unwrap_or_default();
        &fixed[..fixed.rfind('/').map_or(0, |slash| slash + 1)]
    }

    /// The one name that it spells, if it has no wildcard.
    pub fn only_name(&self) -> Option<&str> {
        (!self.text.contains(WILDCARDS) && !self.text.contains('{')).then_some(&self.text)
    }

    /// How many levels below [`Self::fixed_folder`] a match can lie.
    pub fn depth(&self) -> usize {
        let rest = &self.text[self.fixed_folder().len()..];
        if rest.contains("**") { usize::MAX } else { rest.split('/').count() }
    }
}

/// The bucket and the prefix of `s3://bucket/prefix`. The prefix is empty, or ends in `/`.
pub fn bucket_and_prefix(base_url: &str) -> Option<(&str, String)> {
    let place = base_url.strip_prefix("s3://")?;
    let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
    let prefix = prefix.trim_end_matches('/');
    Some((bucket, if prefix.is_empty() { String::new() } else { format!("{prefix}/") }))
}

/// The `baseUrl` of a connector that reads the file which was last uploaded for it.
pub const UPLOADS: &str = "inlet://uploads";
