//! Changes that are stored together or not at all.

use std::collections::BTreeMap;

use crate::Contents;

/// Puts and deletes. Of several changes to one key, the last counts.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Batch {
    changes: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
    new_work: bool,
}

impl Batch {
    /// An empty batch about work that was already accepted. It may use a store's reserved room.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty batch that takes on new work, and so is the first to be refused when room is short.
    pub fn new_work() -> Self {
        Self { new_work: true, ..Self::default() }
    }

    /// Sets `key` to `value`.
    pub fn put(&mut self, key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> &mut Self {
        self.changes.insert(key.into(), Some(value.into()));
        self
    }

    /// Removes `key`, if it is there.
    pub fn delete(&mut self, key: impl Into<Vec<u8>>) -> &mut Self {
        self.changes.insert(key.into(), None);
        self
    }

    /// Adds the changes of `later`. The whole is new work if either was.
    pub fn merge(&mut self, later: Batch) {
        self.changes.extend(later.changes);
        self.new_work |= later.new_work;
    }

    /// Whether it takes on new work.
    pub fn is_new_work(&self) -> bool {
        self.new_work
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Each key in order, with its new value, or `None` if it is deleted.
    pub fn changes(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.changes.iter().map(|(key, value)| (key.as_slice(), value.as_deref()))
    }

    /// The bytes of its keys and values.
    pub fn size(&self) -> usize {
        self.changes().map(|(key, value)| key.len() + value.map_or(0, <[u8]>::len)).sum()
    }
}

/// Values hold secrets, so only the keys are shown.
impl std::fmt::Debug for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sizes = self
            .changes()
            .map(|(key, value)| (String::from_utf8_lossy(key), value.map(<[u8]>::len)));
        f.debug_map().entries(sizes).finish()
    }
}

/// Makes one change to `contents`.
pub(crate) fn apply(contents: &mut Contents, key: &[u8], value: Option<&[u8]>) {
    match value {
        Some(value) => contents.insert(key.to_vec(), value.to_vec()),
        None => contents.remove(key),
    };
}
