//! The end of what a failed container wrote in its own error logs, for its note.

use crate::logs::own_files;
use crate::state::MAX_NOTE_BYTES;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

/// How much of a file's end is looked at.
const READ_BYTES: u64 = 32 << 10;

/// Adds the end of the last to be written of the files whose names hold one of `marks`.
pub fn quote(note: &mut String, logs: &Path, marks: &[String]) {
    let files = own_files::list(logs).files.into_iter();
    let marked = files.filter_map(|(path, length)| {
        let name = path.to_str().filter(|name| marks.iter().any(|mark| name.contains(mark)))?;
        let file = own_files::open(logs, &path).ok().flatten().filter(|_| length > 0)?;
        Some((file.metadata().ok()?.modified().ok()?, name.to_owned(), length, file))
    });
    let Some((_, name, length, mut file)) = marked.max_by_key(|found| found.0) else { return };
    let mut bytes = Vec::new();
    let start = file.seek(SeekFrom::Start(length.saturating_sub(READ_BYTES)));
    if start.and_then(|_| file.take(READ_BYTES).read_to_end(&mut bytes)).is_ok() {
        *note += &format!("{}{name} ends:\n", if note.is_empty() { "" } else { "; " });
        *note += &tail(&String::from_utf8_lossy(&bytes), MAX_NOTE_BYTES.saturating_sub(note.len()));
    }
}

/// The last lines that fit. The frames of a long stack trace give way to its messages.
fn tail(text: &str, room: usize) -> String {
    let lines =
        text.trim_end().lines().filter(|line| text.len() <= room || !line.starts_with('\t'));
    let text = Vec::from_iter(lines).join("\n");
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(room))..];
    let whole = end.split_once('\n').filter(|_| end.len() < text.len());
    whole.map_or(end, |(_, lines)| lines).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_keeps_its_messages_and_a_long_line_its_end() {
        assert_eq!(tail("Error: a\n\tat b\n", 100), "Error: a\n\tat b");
        let trace = format!("noise noise\nError: a\n{}Caused by: c\n", "\tat b\n".repeat(50));
        assert_eq!(tail(&trace, 25), "Error: a\nCaused by: c");
        assert_eq!(tail("ééé", 5), "éé");
    }
}
