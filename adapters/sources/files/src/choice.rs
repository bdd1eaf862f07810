//! Which of the matching files a list reads, and in which order.

use std::collections::HashSet;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use inlet_plan::FileChoice;
use inlet_value::Digest;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::store::StoredFile;

const TOKEN_PREFIX: &str = "files:";

/// A year, and then a month, a week or a day: `2030-01-31`, `20300131`, `2030_01`, `2030-W05`.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let (month, day) = ("(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])");
    let pattern = format!(
        r"(?:^|[^0-9])((?:19|20)[0-9]{{2}})(?:[-_.]?{month}[-_.]?{day}|[-_.](?:(?:[Ww]|KW)([0-5]?[0-9])|([0-5][0-9]))(?:$|[^-_.0-9]|.[^0-9]))"
    );
    Regex::new(&pattern).expect("a valid pattern")
});

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ChosenFiles {
    /// Oldest first.
    pub names: Vec<String>,
    /// For `files: new`, says that all matches have been read.
    pub token: Option<String>,
}

/// The digests of the files that have been read.
pub type KnownFiles = HashSet<[u8; 8]>;

/// `None` if the token isn't one of [`ChosenFiles::token`].
pub fn files_in(token: &str) -> Option<KnownFiles> {
    Some(BASE64_STANDARD.decode(token.strip_prefix(TOKEN_PREFIX)?).ok()?.as_chunks().0.iter().copied().collect())
}

/// Returns the files to read, and a notice.
pub fn choose(
    mut matches: Vec<StoredFile>,
    choice: FileChoice,
    known: Option<&KnownFiles>,
) -> (ChosenFiles, Option<String>) {
    matches.sort_by_cached_key(|file| (file.modified, by_numbers(&file.name), file.name.clone()));
    let changed_last = matches.last().map(|file| file.name.clone());
    // Someone may open last month's file and save it, or copy the folder.
    if matches.iter().all(|file| date_in(&file.name).is_some()) {
        matches.sort_by_cached_key(|file| date_in(&file.name));
    }
    let names = |files: &[StoredFile]| files.iter().map(|file| file.name.clone()).collect();
    match choice {
        FileChoice::All => (ChosenFiles { names: names(&matches), token: None }, None),
        FileChoice::Newest => {
            let newest = matches.split_off(matches.len().saturating_sub(1));
            let notice = newest.first().zip(changed_last).filter(|_| !matches.is_empty()).map(|(newest, last)| {
                match &newest.name {
                    name if *name == last => format!("{name} is read, as the newest of {} files.", matches.len() + 1),
                    name => format!(
                        "{name} is read, since its name has the latest date, although {last} was changed after it."
                    ),
                }
            });
            (ChosenFiles { names: names(&newest), token: None }, notice)
        }
        FileChoice::New => {
            let token =
                TOKEN_PREFIX.to_owned() + &BASE64_STANDARD.encode(matches.iter().flat_map(digest).collect::<Vec<_>>());
            let is_known = |file: &StoredFile| known.is_some_and(|known| known.contains(&digest(file)));
            // The files after a new or changed one are read again, or it would undo their changes.
            let unread = matches.split_off(matches.iter().take_while(|file| is_known(file)).count());
            let notice = unread.iter().find(|file| is_known(file)).map(|later| {
                format!(
                    "{} is new or has changed, so the later files from {} on are read again.",
                    unread[0].name, later.name
                )
            });
            (ChosenFiles { names: names(&unread), token: Some(token) }, notice)
        }
    }
}

fn digest(file: &StoredFile) -> [u8; 8] {
    Digest::of_text(&file.name).then(Digest::of_text(&file.version)).to_bytes()
}

/// Sorts `page-9` before `page-10`.
fn by_numbers(name: &str) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").expect("a valid pattern"));
    NUMBER.replace_all(name, |number: &Captures<'_>| format!("{:0>20}", &number[0])).into_owned()
}

fn date_in(name: &str) -> Option<String> {
    Some(DATE.captures(name)?.iter().skip(1).flatten().map(|part| format!("{:0>2}", part.as_str())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_date_that_begins_with_its_year_orders_names() {
        for (name, date) in [
            ("prices-2030-01-31.csv", Some("20300131")),
            ("prices_20300131_0800.csv.gz", Some("20300131")),
            ("2030/stock 2030-W05.xlsx", Some("203005")),
            ("p-2030-W9.csv", Some("203009")),
            ("2030_12.csv", Some("203012")),
            ("prices-31.01.2030.csv", None),
            ("order-120300131.csv", None),
            ("prices-2030.csv", None),
        ] {
            assert_eq!(date_in(name).as_deref(), date, "{name}");
        }
    }
}
