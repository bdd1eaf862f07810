//! What files hold that could be imported: their sheets, or their lists.

use bytes::Bytes;
use inlet_formats::{Decoding, Input, LongLists};
use inlet_plan::{FileChoice, FilePattern, Format};
use inlet_ports::Collection;
use inlet_value::{Fault, Result, path};

use crate::FileList;
use crate::choice::choose;
use crate::decoder::about_file;
use crate::store::Opened;

/// The pattern `*` stands for each file of the folder by itself. Any other stands for its newest match.
pub async fn collections(list: &FileList) -> Result<Vec<Collection>> {
    let (pattern, is_folder) = (list.pattern(&[])?, list.action.path == "*");
    let mut matches = list.shared.store.list(&pattern).await?;
    matches.retain(|file| {
        !is_folder || Format::of_file(&file.name).is_some() && !file.name.to_lowercase().ends_with(".txt")
    });
    let mut names = choose(matches, if is_folder { FileChoice::All } else { FileChoice::Newest }, None).0.names;
    names.sort();
    let mut collections = Vec::new();
    for name in &names {
        let Opened::Whole { file, .. } = list.shared.open(name).await? else {
            return Err(
                Fault::transient(format!("{name} is still being written")).remedy("Try again when it is whole.")
            );
        };
        let path = if is_folder { FilePattern::escape(name) } else { list.action.path.clone() };
        let own = path.rsplit('/').next().unwrap_or_default().split('.').next().unwrap_or_default().to_owned();
        let parts = Input::new(Bytes::new(), Some(&file), None).and_then(|input| parts(list, name, &input));
        let parts = parts.map_err(|fault| about_file(fault, name))?;
        for part in &parts {
            let file = Some(name.clone());
            let name = part.as_ref().filter(|_| parts.len() > 1).map_or(own.clone(), |(_, name)| name.clone());
            let settings = [("path", path.clone())].into_iter().chain(part.clone()).collect();
            collections.push(Collection { name, settings, file, ..Collection::default() });
        }
    }
    if names.is_empty() { Err(list.no_match(&pattern)) } else { Ok(collections) }
}

/// For each part, the action's key and value that pick it, unless it is the whole file.
fn parts(list: &FileList, name: &str, input: &Input<'_>) -> Result<Vec<Option<(&'static str, String)>>> {
    let format = list.format_of(name)?;
    let (key, names) = match format {
        Format::Excel(_) if input.is_workbook() => ("sheet", inlet_formats::sheets_of(input)?),
        Format::Json => {
            let decoding = Decoding { long_lists: LongLists::Cut, ..Decoding::of(&format) };
            ("records", path::lists_in(&list.decode(input, decoding, &mut |_| Ok(()))?.value))
        }
        _ => ("", Vec::new()),
    };
    // The only sheet may have another name next week.
    Ok(if names.is_empty() || key == "sheet" && names.len() == 1 {
        vec![None]
    } else {
        names.into_iter().map(|name| Some((key, name))).collect()
    })
}
