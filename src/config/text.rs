//! Reads a text file as people save one.

use super::Problem;
use anyhow::Result;
use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::Event;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Reads UTF-8, or what a byte order mark or XML's declaration names, and gives it with LF line
/// endings. Anything else is refused by line, rather than guessed at. The error is a [`Problem`].
pub fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    text_from(File::open(path), path, max_mib)
}

/// The same for a file that the caller opens, to unpack it.
pub fn text_from(opened: io::Result<impl Read>, path: &Path, max_mib: u64) -> Result<String> {
    let (mut bytes, max_bytes, name) = (Vec::new(), max_mib << 20, path.display());
    let problem = |line, message| Problem { file: path.into(), line, message };
    opened
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .map_err(|cause| problem(None, format!("cannot read {name}: {cause}")))?;
    if bytes.len() as u64 > max_bytes {
        return Err(problem(None, format!("{name} is over the limit of {max_mib} MiB")).into());
    }
    let (text, _, malformed) = declared(&bytes).unwrap_or(UTF_8).decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(at) = text.find(|c| c == '\0' || malformed && c == char::REPLACEMENT_CHARACTER) {
        let remedy = "this is not UTF-8 text; save the file as UTF-8".into();
        return Err(problem(Some(line_of(&text, at)), remedy).into());
    }
    Ok(text)
}

/// The encoding that an XML file names at its start.
fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let mut reader = bytes.starts_with(b"<?xml").then(|| quick_xml::Reader::from_reader(bytes))?;
    let Ok(Event::Decl(declaration)) = reader.read_event() else { return None };
    // One that could be read so far is not in UTF-16, whatever it says.
    Encoding::for_label(declaration.encoding()?.ok()?.as_bytes()).map(Encoding::output_encoding)
}

/// The number of the line that holds byte `at`, from 1.
pub fn line_of(text: &str, at: usize) -> usize {
    1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count()
}
