//! The nodes of the log.

use std::ops::Range;

use zookeeper_client::CreateMode::Persistent;

use super::LOG;
use super::session::{Session, Step, found};
use crate::Error;
use crate::changes::{self, Change};

/// How many pieces are asked for at a time. More would hold up the pulse, which shares the connection.
const WINDOW: u64 = 32;

/// Pieces that together hold whole changes. The ledger knows it by its first piece.
pub struct Segment {
    pub pieces: Range<u64>,
    pub size: u64,
}

pub fn path(number: u64) -> String {
    format!("{LOG}/{number}")
}

fn checksum(number: u64, continued: u8, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    [&number.to_le_bytes()[..], &[continued], bytes]
        .into_iter()
        .for_each(|part| hasher.update(part));
    hasher.finalize().to_le_bytes()
}

pub fn creation(number: u64, bytes: &[u8], continued: bool) -> Step {
    let data =
        [&checksum(number, continued.into(), bytes)[..], &[continued.into()], bytes].concat();
    Step::Create(path(number), data, Persistent)
}

pub fn deletions(numbers: Range<u64>) -> Vec<Step> {
    numbers.map(|number| Step::Delete(path(number), None)).collect()
}

/// Shows each segment among `pieces` to `visit`, oldest first.
pub fn read(
    session: &Session,
    pieces: Range<u64>,
    mut visit: impl FnMut(Segment, &[Change]),
) -> Result<(), Error> {
    let damage = |number| session.damaged(format!("the node `log/{number}` is missing or damaged"));
    let (mut first, mut bytes) = (pieces.start, Vec::new());
    for start in pieces.clone().step_by(WINDOW as usize) {
        for (number, node) in (start..).zip(fetch(session, start..pieces.end.min(start + WINDOW))?)
        {
            let (&[sum @ .., continued], part) =
                node.split_first_chunk::<5>().ok_or_else(|| damage(number))?;
            if sum != checksum(number, continued, part) {
                return Err(damage(number));
            }
            bytes.extend_from_slice(part);
            if continued == 0 {
                let segment = Segment { pieces: first..number + 1, size: bytes.len() as u64 };
                visit(segment, &changes::decode(&bytes).ok_or_else(|| damage(first))?);
                first = number + 1;
                bytes.clear();
            }
        }
    }
    if first == pieces.end { Ok(()) } else { Err(damage(pieces.end)) }
}

/// The data of `pieces`, with none for one that is missing.
fn fetch(session: &Session, pieces: Range<u64>) -> Result<Vec<Vec<u8>>, Error> {
    let paths: Vec<_> = pieces.map(path).collect();
    session.call(async |client| {
        // A request is sent when it is made, not when it is awaited.
        let replies: Vec<_> = paths.iter().map(|path| client.get_data(path)).collect();
        let mut nodes = Vec::new();
        for reply in replies {
            nodes.push(found(reply.await)?.map(|(data, _)| data).unwrap_or_default());
        }
        Ok(nodes)
    })
}
