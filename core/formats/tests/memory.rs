//! What JSON fits into a host's memory. The limit holds for a whole process, so this is a binary of its own.

use std::io::Write;

use bytes::Bytes;
use inlet_formats::{Decoding, Input};
use inlet_plan::Format;
use inlet_value::memory;

/// The number of rows, or the fault.
fn read(rows: &[String]) -> Result<usize, String> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(format!("[{}]", rows.join(",")).as_bytes()).unwrap();
    let (input, only) = (Input::new(Bytes::new(), Some(&file), None).unwrap(), ["read".to_owned()]);
    let (decoding, mut count) = (Decoding { only: Some(&only), ..Decoding::of(&Format::Json) }, 0);
    let mut take = |_| {
        count += 1;
        Ok(())
    };
    inlet_formats::decode(&input, decoding, String::new, &mut take).map_err(|fault| fault.to_string())?;
    Ok(count)
}

fn row(name: &str, kilobytes: usize) -> String {
    format!(r#"{{"{name}":[{}]}}"#, vec![format!(r#""{}""#, "x".repeat(997)); kilobytes].join(","))
}

#[test]
fn only_large_rows_count_against_the_memory() {
    // This leaves 10 MB for input.
    memory::limit_to(138, "the setting");
    let small = |count| vec![row("read", 100); count];
    assert_eq!(read(&small(120)), Ok(120));
    assert_eq!(read(&[row("read", 2000)]), Ok(1));
    assert_eq!(read(&[row("unread", 3400)]), Ok(1));
    assert_eq!(read(&[vec![row("read", 2000)], small(50), vec![row("read", 2000)]].concat()), Ok(52));
    for (rows, cause) in [
        (vec![row("read", 2200)], "a row or list of 2 MB or more"),
        (vec![row("unread", 3600)], "a row or list of 3 MB or more"),
        (vec![row("read", 1500); 2], "several rows of up to 1 MB"),
    ] {
        let fault = read(&rows).unwrap_err();
        assert!(fault.contains(&format!("{cause} can't be read in 138 MB of memory. Raise the setting")), "{fault}");
    }
}
