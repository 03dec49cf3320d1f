//! An application's archives, as far as a reader has needed them.

use bytes::Bytes;
use creel_storage::archive::{self, BLOCK_BYTES, Ending, Reader};
use creel_storage::{Entry, Store};
use creel_wire::logs::Part;
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::io;

/// Tasks' logs are printed in an order that goes from node to node, so many blocks are in use.
const CACHE_BYTES: usize = 32 << 20;

/// The archives that have been opened, by number.
#[derive(Debug, Default)]
pub struct Archives {
    pub readers: Vec<Reader>,
    blocks: HashMap<(usize, u64), Bytes>,
    cached: usize,
}

impl Archives {
    /// Bytes that lie within one block.
    pub fn read(
        &mut self,
        store: &dyn Store,
        archive: usize,
        at: u64,
        length: u64,
    ) -> io::Result<Bytes> {
        let key = (archive, at / BLOCK_BYTES);
        if !self.blocks.contains_key(&key) {
            let block = self.readers[archive].block(store, key.1 as usize)?;
            if self.cached + block.len() > CACHE_BYTES {
                self.blocks.clear();
                self.cached = 0;
            }
            self.cached += block.len();
            self.blocks.insert(key, block.into());
        }
        let (block, start) = (&self.blocks[&key], (at % BLOCK_BYTES) as usize);
        let bytes = block.get(start..start + length as usize);
        bytes
            .map(|bytes| block.slice_ref(bytes))
            .ok_or_else(|| io::Error::other("a block is cut short"))
    }
}

/// The archives in a listing, by the stems of their nodes.
pub fn by_node(entries: Vec<Entry>) -> HashMap<String, BTreeMap<Part, Entry>> {
    let mut nodes: HashMap<String, BTreeMap<_, _>> = HashMap::new();
    for entry in entries {
        if let Some((stem, part)) = entry.name.0.to_str().and_then(archive::parse_name) {
            nodes.entry(stem.into()).or_default().insert(part, entry);
        }
    }
    nodes
}

/// What is known of one node's archives.
#[derive(Debug, Default)]
pub struct Shelf {
    /// Why each was written, or why it cannot be read.
    pub parts: BTreeMap<Part, Result<Ending, String>>,
    /// Why they could not be listed, the last time.
    pub failure: Option<String>,
}

impl Shelf {
    /// Why the archives do not have all of a node's logs, if they do not.
    ///
    /// The node itself has the `live` series, but for what its archives `through` one may have. An
    /// agent that wrote an archive as it stopped had nothing more, unless it `may_have_resumed`.
    pub fn lack(
        &self,
        live: Option<u64>,
        through: Option<Part>,
        may_have_resumed: bool,
    ) -> Option<String> {
        if self.failure.is_some() && (live.is_none() || through.is_some()) {
            return self.failure.clone();
        }
        let mut lasts: BTreeMap<_, _> = self.parts.keys().map(|p| (p.series, p.number)).collect();
        lasts.retain(|&series, _| Some(series) != live);
        lasts.extend(through.map(|part| (part.series, part.number)));
        for (&series, &last) in &lasts {
            for number in 0..=last {
                let is_end = number == last && Some(series) != live;
                return Some(match self.parts.get(&Part { series, number }) {
                    None => format!("its archive number {number} is gone"),
                    Some(Err(why)) => why.clone(),
                    Some(Ok(Ending::Rolling)) if is_end => STOP_SHORT.into(),
                    Some(Ok(Ending::Stopped)) if is_end && may_have_resumed => STOP_SHORT.into(),
                    Some(Ok(_)) => continue,
                });
            }
        }
        (live.is_none() && lasts.is_empty()).then(|| "it has no archive".into())
    }
}

const STOP_SHORT: &str = "its archives stop short of the end";
