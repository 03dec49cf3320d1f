//! Fits a master's HTML to its sandbox as it streams by: its links get the pass, and its scripts a storage.

use bytes::Bytes;

/// Where the script that stands in for the storage is.
pub(super) const STORAGE: &str = "/pass/storage.js";

pub(super) struct Rewriter {
    /// `/proxy/APP`, with which the master starts its links.
    base: String,
    /// `/pass/PASS`.
    prefix: String,
    has_storage: bool,
    /// The last bytes, in which a link may have begun.
    held: Vec<u8>,
}

impl Rewriter {
    pub fn new(prefix: String, base: String) -> Self {
        Self { base, prefix, has_storage: false, held: Vec::new() }
    }

    /// Takes the next bytes, or `None` after the last.
    pub fn push(&mut self, bytes: Option<&[u8]>) -> Bytes {
        self.held.extend(bytes.unwrap_or_default());
        let end = self.held.len().saturating_sub(bytes.map_or(0, |_| self.base.len()));
        let mut out = Vec::with_capacity(end);
        for at in 0..end {
            let rest = &self.held[at..];
            if !self.has_storage
                && rest.get(..7).is_some_and(|tag| tag.eq_ignore_ascii_case(b"<script"))
            {
                out.extend(format!("<script src=\"{STORAGE}\"></script>").bytes());
                self.has_storage = true;
            }
            out.push(rest[0]);
            if b"\"'".contains(&rest[0]) && rest[1..].starts_with(self.base.as_bytes()) {
                out.extend(self.prefix.bytes());
            }
        }
        self.held.drain(..end);
        out.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_get_the_pass_however_the_page_is_split() {
        let page =
            "<a href=\"/proxy/a/x\">/proxy/a</a><SCRIPT>go('/proxy/a')</script><script>'/proxy/b'";
        let fitted = "<a href=\"/p/proxy/a/x\">/proxy/a</a><script src=\"/pass/storage.js\"></script>\
            <SCRIPT>go('/p/proxy/a')</script><script>'/proxy/b'";
        for length in 1..page.len() {
            let mut rewriter = Rewriter::new("/p".into(), "/proxy/a".into());
            let pieces = page.as_bytes().chunks(length).map(Some).chain([None]);
            let out = Vec::from_iter(pieces.flat_map(|piece| rewriter.push(piece)));
            assert_eq!(String::from_utf8(out).unwrap(), fitted);
        }
    }
}
