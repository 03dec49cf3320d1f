//! Words for people. Text that came from a user or a peer reaches a terminal only as text.

use std::fmt::Display;
use std::io::Write;

/// Whether it is all printable ASCII, as nearly all text is.
pub fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// Spells out the characters that a terminal would obey rather than show.
pub fn printable(text: &str) -> String {
    if is_plain(text) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Writes a status message to stderr, in one piece. One that nobody can read is dropped.
pub fn say(message: impl Display) {
    let lines: Vec<_> = message.to_string().lines().map(printable).collect();
    let _ = std::io::stderr().write_all(format!("creel: {}\n", lines.join("\n")).as_bytes());
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_characters_are_spelled_out_and_letters_are_not() {
        let shown = super::printable("né\x1b[2J\n\u{9b}\u{202e}\"");
        assert_eq!(shown, r#"né\u{1b}[2J\n\u{9b}\u{202e}""#);
    }
}
