//! The lines of `--each-line`, and how each becomes its task's command.

use anyhow::{Context, Result, ensure};
use creel_wire::OsText;
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::Read;

const MARK: &str = "{}";
/// Linux takes no argument or variable over 128 KiB.
const MAX_LINE_BYTES: usize = 64 << 10;
/// Leaves room for the rest of the job in the manager's 4 MiB.
const MAX_PACKED_BYTES: usize = 3 << 20;

/// Lines as they travel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Packed {
    #[serde(with = "serde_bytes")]
    deflated: Vec<u8>,
    pub count: u32,
    bytes: u32,
    /// Tells whether a rerun has the same lines.
    pub checksum: u32,
}

impl Packed {
    /// Those of `text` that are not blank, without the spaces at their ends, which no editor shows.
    pub fn new(text: &str) -> Result<Self> {
        let (mut kept, mut count) = (String::new(), 0);
        for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let number = index + 1;
            ensure!(line.len() <= MAX_LINE_BYTES, "line {number} is over {MAX_LINE_BYTES} bytes");
            kept.extend([line.trim_end_matches(' '), "\n"]);
            count += 1;
        }
        ensure!(count > 0, "it has no line");
        let (mut deflated, mut crc) = (Vec::new(), flate2::Crc::new());
        DeflateEncoder::new(kept.as_bytes(), Compression::default()).read_to_end(&mut deflated)?;
        ensure!(
            deflated.len() <= MAX_PACKED_BYTES,
            "compressed, its lines are over {} MiB; split it",
            MAX_PACKED_BYTES >> 20
        );
        crc.update(kept.as_bytes());
        Ok(Self { deflated, count, bytes: kept.len().try_into()?, checksum: crc.sum() })
    }

    /// What the master needs to hold them, in both forms.
    pub fn memory_mib(&self) -> u32 {
        (self.bytes + 4 * self.count + 4 * self.deflated.len() as u32).div_ceil(1 << 20)
    }

    pub fn unpack(&self) -> Result<Lines> {
        let mut text = String::with_capacity(self.bytes as usize);
        let mut reader = DeflateDecoder::new(&self.deflated[..]).take(self.bytes.into());
        reader.read_to_string(&mut text).context("its lines are damaged")?;
        let mut starts = Vec::with_capacity(self.count as usize + 1);
        starts.push(0);
        starts.extend(text.match_indices('\n').map(|(at, _)| at as u32 + 1));
        ensure!(starts.len() == self.count as usize + 1, "some of its lines are missing");
        Ok(Lines { text, starts })
    }
}

#[derive(Debug)]
pub struct Lines {
    text: String,
    starts: Vec<u32>,
}

impl Lines {
    pub fn get(&self, index: u64) -> &str {
        let [start, next] = [index, index + 1].map(|index| self.starts[index as usize] as usize);
        &self.text[start..next - 1]
    }
}

/// An argument with a space in it is likely a script, in which a line would become code.
fn slot(argument: &OsText) -> Option<&str> {
    argument.0.to_str().filter(|text| text.contains(MARK) && !text.contains(char::is_whitespace))
}

/// Refuses a mark that would be left as it is. In `cp {} "My Copies/{}"`, all would write one file.
pub fn check(command: &[OsText]) -> Result<()> {
    let mut marked = command.iter().filter(|argument| argument.0.to_string_lossy().contains(MARK));
    ensure!(
        marked.all(|argument| slot(argument).is_some()),
        "{MARK} is not replaced in an argument that has spaces, since a line could then run as code. \
         Pass it after a script that has no {MARK}, as in: sh -c 'cp \"$1\" \"My Copies/$1\"' sh {MARK}"
    );
    Ok(())
}

/// The command with the line in place of each mark, or else as its last argument.
pub(super) fn fill(command: &[OsText], line: &str) -> Vec<OsText> {
    let filled = |argument: &OsText| match slot(argument) {
        Some(text) => OsString::from(text.replace(MARK, line)).into(),
        None => argument.clone(),
    };
    let last = command.iter().all(|argument| slot(argument).is_none()).then(|| line.into());
    command.iter().map(filled).chain(last).collect()
}
