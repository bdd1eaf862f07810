//! Files as a supplier leaves them in a folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;

/// Its time lies in the past, so that nothing waits for it, and after that of each file before it.
pub fn deliver(path: &Path, content: impl AsRef<[u8]>) {
    static DELIVERED: AtomicU64 = AtomicU64::new(0);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::create(path).unwrap();
    file.write_all(content.as_ref()).unwrap();
    let earlier = Duration::from_secs(3000) - Duration::from_millis(10 * DELIVERED.fetch_add(1, Ordering::Relaxed));
    file.set_modified(SystemTime::now() - earlier).unwrap();
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in entries {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
