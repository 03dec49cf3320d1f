//! The lists of `name=value` in which DIGEST-MD5 speaks.

use crate::Exception;

/// RFC 2831's limit on a response, which is the longer of the two.
const MAX_BYTES: usize = 4096;

pub struct Directives(Vec<(String, String)>);

impl Directives {
    pub fn parse(bytes: &[u8]) -> Result<Self, Exception> {
        let text = str::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_BYTES);
        let unreadable = || Exception::malformed("a message of DIGEST-MD5 is unreadable");
        text.and_then(Self::read).ok_or_else(unreadable)
    }

    fn read(mut text: &str) -> Option<Self> {
        let mut all = Vec::new();
        loop {
            text = text.trim_start_matches(|c: char| c == ',' || c.is_ascii_whitespace());
            if text.is_empty() {
                return Some(Self(all));
            }
            let (name, rest) = text.split_once('=')?;
            let (value, rest) = match rest.trim_start().strip_prefix('"') {
                Some(quoted) => unquote(quoted)?,
                None => {
                    let (value, rest) = rest.split_once(',').unwrap_or((rest, ""));
                    (value.trim().into(), rest)
                }
            };
            all.push((name.trim().to_ascii_lowercase(), value));
            text = rest;
        }
    }

    /// The first of this name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn require(&self, name: &str) -> Result<&str, Exception> {
        let lack = || Exception::malformed(format!("a message of DIGEST-MD5 lacks its {name}"));
        self.get(name).ok_or_else(lack)
    }

    /// Whether the list of this name has an item.
    pub fn lists(&self, name: &str, item: &str) -> bool {
        self.get(name).is_some_and(|list| list.split(',').any(|one| one.trim() == item))
    }
}

/// The text up to the closing quote, and what follows that.
fn unquote(text: &str) -> Option<(String, &str)> {
    let (mut value, mut rest) = (String::new(), text.chars());
    loop {
        match rest.next()? {
            '"' => return Some((value, rest.as_str())),
            '\\' => value.push(rest.next()?),
            plain => value.push(plain),
        }
    }
}

#[test]
fn values_may_be_quoted_escaped_and_spaced() {
    let read = Directives::parse(br#"A="x,\"y\"" , b = 1,,qop="auth, auth-int",c=z=="#).unwrap();
    assert_eq!(["a", "b", "c"].map(|name| read.require(name).unwrap()), [r#"x,"y""#, "1", "z=="]);
    assert!(read.lists("qop", "auth-int") && !read.lists("qop", "auth-conf"));
    for bad in [&b"a"[..], b"a=\"b", b"a=\"b\\", b"a=\xff"] {
        assert!(Directives::parse(bad).is_err());
    }
}
