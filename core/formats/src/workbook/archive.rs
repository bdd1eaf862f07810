//! Looks through a zipped workbook before it is parsed. The parser checks neither sizes nor checksums, and learns of
//! merged cells and formulas only in passes of their own.

use std::io::{Read, Seek};
use std::sync::LazyLock;

use inlet_value::{Fault, Result, memory};
use regex::bytes::Regex;
use zip::ZipArchive;

use super::{damaged, encrypted, too_large};
use crate::MAX_FILE_BYTES;
use crate::text::MAX_ROW_BYTES;

/// For shared texts and styles, which are held in memory.
const MAX_SHARED_BYTES: u64 = 256 << 20;

const CHUNK_BYTES: u64 = 256 << 10;

/// Longer than anything that is searched for.
const OVERLAP_BYTES: usize = 64;

/// The end of a formula that no value follows.
static BARE_FORMULA: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)f>\s*<(/(\w+:)?c>|(\w+:)?v\s*/>|(\w+:)?v></)").expect("a valid pattern"));

pub enum ArchiveKind {
    Xlsx(XlsxFeatures),
    Ods,
}

/// What some sheet may have.
#[derive(Clone, Copy, Default)]
pub struct XlsxFeatures {
    pub has_merges: bool,
    pub has_bare_formulas: bool,
}

pub fn inspect(reader: impl Read + Seek) -> Result<ArchiveKind> {
    let mut archive = ZipArchive::new(reader).map_err(damaged)?;
    let (mut parts, mut total, mut shared) = (Vec::new(), 0u64, 0u64);
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw()).to_ascii_lowercase().replace('\\', "/");
        if entry.encrypted() || name == "encrypted-package" {
            return Err(encrypted());
        }
        let is_shared =
            ["sharedstrings.xml", "styles.xml", "workbook.xml", ".rels"].iter().any(|it| name.ends_with(it));
        total = total.saturating_add(entry.size());
        shared = shared.saturating_add(if is_shared { entry.size() } else { 0 });
        parts.push((index, name));
    }
    if total > MAX_FILE_BYTES {
        return Err(too_large(format!("{} MB when it is unpacked", MAX_FILE_BYTES >> 20)));
    }
    if shared > MAX_SHARED_BYTES {
        return Err(too_large(format!("{} MB of shared texts and styles when it is unpacked", MAX_SHARED_BYTES >> 20)));
    }
    // Parsed, they take up to twice their size.
    memory::require(2 * shared, &format!("a workbook with {} MB of shared texts and styles", shared >> 20))?;
    let has = |wanted: &str| parts.iter().any(|(_, name)| name.ends_with(wanted));
    let is_ods = has("mimetype") && has("content.xml");
    if !is_ods && !has("workbook.xml") {
        return Err(Fault::permanent("the answer is a ZIP archive, but no xlsx or ods workbook")
            .remedy("Unpack it, or have it saved as xlsx."));
    }
    let mut features = XlsxFeatures::default();
    for (index, name) in parts.iter().filter(|(_, name)| name.ends_with(".xml") || name.ends_with(".rels")) {
        let entry = archive.by_index(*index).map_err(damaged)?;
        let size = entry.size();
        search(entry, size, |chunk| {
            if name.ends_with("manifest.xml") && memchr::memmem::find(chunk, b"encryption-data").is_some() {
                return Err(encrypted());
            }
            features.has_merges = features.has_merges || memchr::memmem::find(chunk, b"mergeCell ").is_some();
            features.has_bare_formulas = features.has_bare_formulas || BARE_FORMULA.is_match(chunk);
            Ok(())
        })?;
    }
    Ok(if is_ods { ArchiveKind::Ods } else { ArchiveKind::Xlsx(features) })
}

/// Shows a part in overlapping chunks, and checks that it has the size that it claims.
fn search(mut part: impl Read, mut size: u64, mut look_at: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let (mut chunk, mut since_tag) = (Vec::new(), 0);
    loop {
        chunk.drain(..chunk.len().saturating_sub(OVERLAP_BYTES));
        let length = part.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(damaged)?;
        if length == 0 {
            return Ok(());
        }
        size = size.checked_sub(length as u64).ok_or_else(|| damaged("a part unpacks past its stated size"))?;
        since_tag = if memchr::memchr(b'<', &chunk).is_some() { 0 } else { since_tag + length };
        if since_tag > MAX_ROW_BYTES {
            return Err(too_large(format!("{} MB for one cell", MAX_ROW_BYTES >> 20)));
        }
        look_at(&chunk)?;
    }
}
