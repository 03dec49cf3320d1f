//! The TFile in which YARN keeps one node's logs of one application.
//!
//! It is laid out from the logs' lengths alone, so any part of it can be sent without the rest.

const MAGIC: [u8; 16] = *b"\xd1\x11\xd3\x68\x91\xb5\xd7\xb6\x39\xdf\x41\x40\x92\xba\xe1\x50";
const VERSION: [u8; 4] = [0, 1, 0, 0];
const UNCOMPRESSED: &[u8] = b"none";
/// The length of a chunk is a signed number of 32 bits.
const MAX_CHUNK_BYTES: u64 = 1 << 30;

/// A stretch of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// These bytes.
    Bytes(Vec<u8>),
    /// The next so many bytes of the logs, taken one after another.
    Content(u64),
}

impl Piece {
    /// How many bytes it stands for.
    pub fn length(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Content(length) => *length,
        }
    }
}

/// Lays out a file, as one block with a record for each container.
#[derive(Debug)]
pub struct Layout {
    pieces: Vec<Piece>,
    length: u64,
    records: u64,
    last_key: Vec<u8>,
}

impl Layout {
    /// For an application of this user's.
    pub fn new(owner: &str) -> Self {
        let (pieces, length, records, last_key) = Default::default();
        let mut layout = Self { pieces, length, records, last_key };
        layout.push(Piece::Bytes(MAGIC.into()));
        layout.record("VERSION");
        layout.chunk(Piece::Bytes(1u32.to_be_bytes().into()));
        layout.record("APPLICATION_OWNER");
        layout.chunk(Piece::Bytes(java_text(owner)));
        layout
    }

    /// Begins the record of the container with this id.
    pub fn record(&mut self, key: &str) {
        self.end_value();
        self.last_key = counted(&java_text(key));
        self.push(Piece::Bytes(self.last_key.clone()));
        self.records += 1;
    }

    /// Adds a log to the last record.
    pub fn log(&mut self, name: &str, length: u64) {
        self.chunk(Piece::Bytes([java_text(name), java_text(&length.to_string())].concat()));
        for start in (0..length).step_by(MAX_CHUNK_BYTES as usize) {
            self.chunk(Piece::Content(MAX_CHUNK_BYTES.min(length - start)));
        }
    }

    /// The whole file.
    pub fn finish(mut self) -> Vec<Piece> {
        self.end_value();
        let region = |start: u64, end: u64| [start, end - start, end - start].map(number).concat();
        let (none, records) = (counted(UNCOMPRESSED), number(self.records));
        let first_key = counted(&counted(&java_text("VERSION")));
        let block = counted(&[&self.last_key[..], &records].concat());
        let blocks = [none.clone(), number(1), region(MAGIC.len() as u64, self.length)];
        let metas = [
            ("data:BCFile.index", blocks.concat()),
            ("data:TFile.index", [first_key, block].concat()),
            ("data:TFile.meta", [&VERSION[..], &records, &counted(b"")].concat()),
        ];
        let mut index = number(metas.len() as u64);
        for (name, meta) in metas {
            let start = self.length;
            self.push(Piece::Bytes(meta));
            index.extend(
                [counted(name.as_bytes()), none.clone(), region(start, self.length)].concat(),
            );
        }
        self.push(Piece::Bytes(
            [&index[..], &self.length.to_be_bytes(), &VERSION, &MAGIC].concat(),
        ));
        self.pieces
    }

    /// A negative length says that another chunk follows.
    fn chunk(&mut self, piece: Piece) {
        self.push(Piece::Bytes(number((piece.length() as i64).wrapping_neg() as u64)));
        self.push(piece);
    }

    fn end_value(&mut self) {
        if self.records > 0 {
            self.push(Piece::Bytes(number(0)));
        }
    }

    fn push(&mut self, piece: Piece) {
        self.length += piece.length();
        match (self.pieces.last_mut(), piece) {
            (Some(Piece::Bytes(last)), Piece::Bytes(more)) => last.extend(more),
            (_, piece) => self.pieces.push(piece),
        }
    }
}

/// TFile's own signed varint, in its shortest form or else its longest.
fn number(bits: u64) -> Vec<u8> {
    const EIGHT_BYTES_FOLLOW: i8 = -121;
    match bits as i64 {
        -32..128 => vec![bits as u8],
        _ => [&[EIGHT_BYTES_FOLLOW as u8][..], &bits.to_be_bytes()].concat(),
    }
}

fn counted(bytes: &[u8]) -> Vec<u8> {
    [&number(bytes.len() as u64), bytes].concat()
}

/// As Java's `writeUTF` has it: each UTF-16 unit by itself, and no zero byte. No name is near its limit.
fn java_text(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for unit in text.encode_utf16().take(usize::from(u16::MAX) / 3) {
        let six = |shift: u16| 0x80 | (unit >> shift & 0x3f) as u8;
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, six(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, six(6), six(0)]),
        }
    }
    [&(bytes.len() as u16).to_be_bytes()[..], &bytes].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_too_long_for_one_chunk_has_several() {
        let mut layout = Layout::new("ann");
        layout.record("container_1_0001_01_000001");
        layout.log("empty", 0);
        layout.log("long", 2 * MAX_CHUNK_BYTES + 5);
        let pieces = layout.finish().into_iter().filter(|it| matches!(it, Piece::Content(_)));
        assert_eq!(
            Vec::from_iter(pieces),
            [MAX_CHUNK_BYTES, MAX_CHUNK_BYTES, 5].map(Piece::Content)
        );
    }

    #[test]
    fn text_is_as_java_writes_it() {
        assert_eq!(hex::encode(java_text("a\0é€😀")), "000e61c080c3a9e282aceda0bdedb880");
    }
}
