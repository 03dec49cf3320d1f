//! Reads a text file as people save one.

use anyhow::{Context, Result, bail};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Reads UTF-8, or UTF-16 with a byte order mark, and gives it with LF line endings. Anything else
/// is refused by line, rather than guessed at.
pub fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    let (mut bytes, max_bytes, name) = (Vec::new(), max_mib << 20, path.display());
    File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    if bytes.len() as u64 > max_bytes {
        bail!("{name} is over the limit of {max_mib} MiB");
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(at) = text.find(|c| c == '\0' || malformed && c == char::REPLACEMENT_CHARACTER) {
        bail!("{name}:{}: this is not UTF-8 text; save the file as UTF-8", line_of(&text, at));
    }
    Ok(text)
}

/// The number of the line that holds byte `at`, from 1.
pub fn line_of(text: &str, at: usize) -> usize {
    1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count()
}
