//! Patterns and replacements as Java reads them, where it differs from the `regex` crate.

use regex::bytes::{Regex, RegexBuilder};

/// Compiles a pattern, in which `\Q...\E` quotes and `\w`, `\d` and `(?i)` know only ASCII.
pub fn compile(pattern: &str, whole: bool) -> Result<Regex, String> {
    let (mut plain, mut rest) = (String::new(), pattern);
    while let Some((before, escaped)) = rest.split_once('\\') {
        let letter = escaped.chars().next().ok_or("a pattern ends in a backslash")?;
        plain += before;
        let (first, after) = escaped.split_at(letter.len_utf8());
        rest = after;
        match letter {
            'Q' => {
                let quoted;
                (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                plain += &regex::escape(quoted);
            }
            _ if letter.is_ascii_alphanumeric() => plain.extend(['\\', letter]),
            _ => plain += &regex::escape(first),
        }
    }
    plain += rest;
    let plain = if whole { format!(r"\A(?:{plain})\z") } else { plain };
    RegexBuilder::new(&plain).unicode(false).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("cannot use the pattern `{pattern}`: {cause}")
    })
}

/// Text with numbered gaps.
#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Letter(char),
    Gap(usize),
}

impl Template {
    /// Reads `$0` to `$last`. In a replacement for the pattern `from`, a backslash quotes, `${name}`
    /// is a group, and a number takes only as many digits as still name one.
    pub fn parse(text: &str, last: usize, from: Option<&Regex>) -> Result<Self, String> {
        let (mut pieces, mut letters) = (Vec::new(), text.chars().peekable());
        while let Some(letter) = letters.next() {
            pieces.push(match (letter, from) {
                ('\\', Some(_)) => Piece::Letter(letters.next().ok_or("it ends in a backslash")?),
                ('$', Some(from)) if letters.next_if_eq(&'{').is_some() => {
                    let name: String = letters.by_ref().take_while(|&c| c != '}').collect();
                    let group = from.capture_names().position(|group| group == Some(&name));
                    Piece::Gap(group.ok_or_else(|| format!("no group is named `{name}`"))?)
                }
                ('$', _) => {
                    let mut number = None::<usize>;
                    while let Some(digit) = letters.peek().and_then(|c| c.to_digit(10)) {
                        let longer =
                            number.unwrap_or(0).saturating_mul(10).saturating_add(digit as _);
                        if from.is_some() && number.is_some() && longer > last {
                            break;
                        }
                        number = letters.next().map(|_| longer);
                    }
                    let range = || format!("`{text}` may use only $0 to ${last}");
                    Piece::Gap(number.filter(|&number| number <= last).ok_or_else(range)?)
                }
                _ => Piece::Letter(letter),
            });
        }
        Ok(Self(pieces))
    }

    pub fn fill<'a>(&self, gap: impl Fn(usize) -> &'a [u8], out: &mut Vec<u8>) {
        for piece in &self.0 {
            match *piece {
                Piece::Letter(letter) => out.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
                Piece::Gap(number) => out.extend(gap(number)),
            }
        }
    }

    /// Whether it is exactly `text`, with no gap.
    pub fn spells(&self, text: &str) -> bool {
        let letter = |piece: &Piece| if let Piece::Letter(c) = *piece { Some(c) } else { None };
        self.0.iter().map(letter).eq(text.chars().map(Some))
    }
}

/// Replaces the first match, or all. Java also counts an empty match straight after another.
pub fn replace(text: &[u8], from: &Regex, to: &Template, all: bool) -> Vec<u8> {
    let (mut out, mut copied, mut next) = (Vec::new(), 0, 0);
    while let Some(groups) = (next <= text.len()).then(|| from.captures_at(text, next)).flatten() {
        let found = groups.get_match();
        out.extend(&text[copied..found.start()]);
        to.fill(|number| groups.get(number).map_or(&[][..], |group| group.as_bytes()), &mut out);
        copied = found.end();
        next = if all { copied + usize::from(found.is_empty()) } else { usize::MAX };
    }
    out.extend(&text[copied..]);
    out
}
