//! Keeping native asks in step with a master's table.
//!
//! For each key, what its asks are *counted on* for is what the table still wants. They may yet
//! bring more, since a change can cross a grant, and that is released unseen. They never bring less.

use super::places::{Places, Whereabouts};
use super::table::{Count, Key, Kind, Rows};
use creel_client::{AskId, Request, Session};
use creel_wire::Size;
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// What a native ask was made for.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub ask: AskId,
    pub key: Key,
    pub kind: Kind,
}

#[derive(Debug, Default)]
struct Entry {
    rows: Rows,
    /// What each ask is counted on for, and the sum.
    asks: BTreeMap<AskId, u32>,
    asked: u32,
    /// What those asks are for, and whether they name places.
    form: Option<(Kind, bool)>,
    /// Whether the rows, or what their names mean, have changed since they were made.
    is_edited: bool,
    /// Since when it has wanted something. Editing a row does not begin its locality delay again.
    since: Option<Duration>,
}

#[derive(Debug, Default)]
pub struct Asks {
    entries: HashMap<Key, Entry>,
    /// Those that may be out of step.
    touched: BTreeSet<Key>,
    /// Every ask that may yet bring a grant, and how many.
    live: HashMap<AskId, (Origin, i64)>,
    /// The keys, and their rows for hosts and racks.
    rows: usize,
}

impl Asks {
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The hosts and racks that rows name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.values().flat_map(|entry| entry.rows.places.keys()).map(String::as_str)
    }

    pub fn set_total(&mut self, key: Key, kind: Kind, total: Count) {
        self.edit(key, |rows| (rows.kind, rows.total) = (kind, total));
    }

    pub fn set_place(&mut self, key: Key, name: String, count: Count) {
        self.edit(key, |rows| rows.set_place(name, count));
    }

    fn edit(&mut self, key: Key, change: impl FnOnce(&mut Rows)) {
        let before = self.entries.get(&key).map_or(0, |entry| 1 + entry.rows.places.len());
        let entry = self.entries.entry(key).or_default();
        change(&mut entry.rows);
        entry.is_edited = true;
        self.rows = self.rows + 1 + entry.rows.places.len() - before;
        self.touched.insert(key);
    }

    /// Notes that names may mean other nodes now.
    pub fn reconsider(&mut self) {
        for (&key, entry) in &mut self.entries {
            if !entry.rows.places.is_empty() {
                entry.is_edited = true;
                self.touched.insert(key);
            }
        }
    }

    /// Takes a grant (−1) or the effect of a change, and says whose it is.
    pub fn count(&mut self, ask: AskId, by: i64) -> Option<Origin> {
        let (origin, left) = self.live.get_mut(&ask)?;
        let origin = *origin;
        *left += by;
        if *left <= 0 {
            self.live.remove(&ask);
        }
        Some(origin)
    }

    /// Takes the manager's refusal of an ask. Its key wants nothing until its master asks again.
    pub fn refuse(&mut self, ask: AskId) {
        let Some((Origin { key, .. }, _)) = self.live.remove(&ask) else { return };
        let Some(entry) = self.entries.get_mut(&key) else { return };
        if let Some(count) = entry.asks.remove(&ask) {
            (entry.asked, entry.rows.total.left) = (entry.asked - count, 0);
            self.touched.insert(key);
        }
    }

    /// Takes a grant that is on this node, or of no use. Returns whether the master is to have it.
    pub fn settle(&mut self, origin: Origin, node: Option<Whereabouts<'_>>) -> bool {
        let Some(entry) = self.entries.get_mut(&origin.key) else { return false };
        if let Some(count) = entry.asks.get_mut(&origin.ask) {
            (*count, entry.asked) = (*count - 1, entry.asked - 1);
            if *count == 0 {
                entry.asks.remove(&origin.ask);
            }
        }
        self.touched.insert(origin.key);
        self.rows -= entry.rows.places.len();
        let is_wanted = node.is_some_and(|node| entry.rows.take(origin.kind, node));
        self.rows += entry.rows.places.len();
        // The engine's copy of the rows has counted it, and this one has not, or the reverse.
        entry.is_edited |= !is_wanted || entry.asked != entry.rows.total.left;
        is_wanted
    }

    /// Whether one of these keys still wants a container that would fit.
    pub fn could_have(&self, keys: &[Key], room: &Size) -> bool {
        let mut entries = keys.iter().filter_map(|key| self.entries.get(key));
        entries.any(|entry| entry.asked > 0 && entry.rows.kind.size.fits(room))
    }

    /// Asks, changes and cancels. Returns the keys that have a new ask.
    pub fn reconcile(&mut self, session: &mut Session, places: &Places, now: Duration) -> Vec<Key> {
        let mut raised = Vec::new();
        while let Some(key) = self.touched.pop_first() {
            let entry = self.entries.get_mut(&key).expect("only this removes one");
            if let Some((ask, count)) = entry.reconcile(key, session, places, now) {
                self.live.insert(ask, (Origin { ask, key, kind: entry.rows.kind }, count.into()));
                raised.push(key);
            }
            if entry.rows.total.left == 0 && entry.rows.places.is_empty() {
                self.entries.remove(&key);
                self.rows -= 1;
            }
        }
        raised
    }
}

impl Entry {
    fn reconcile(
        &mut self,
        key: Key,
        session: &mut Session,
        places: &Places,
        now: Duration,
    ) -> Option<(AskId, u32)> {
        let Rows { kind, total, .. } = self.rows;
        let rows = if total.left > 0 { self.rows.native(places) } else { Vec::new() };
        let wanted = if total.is_open || !rows.is_empty() { total.left } else { 0 };
        self.since = (total.left > 0).then(|| self.since.unwrap_or(now));
        // An ask that stays keeps its turn and its reservation, but its table cannot be changed.
        let form = Some((kind, !rows.is_empty()));
        let has_new_table = std::mem::take(&mut self.is_edited) && !rows.is_empty();
        let stays = std::mem::replace(&mut self.form, form) == form && !has_new_table;
        self.lower_to(if stays { wanted } else { 0 }, session);
        let more = wanted - self.asked;
        if more == 0 {
            return None;
        }
        let request = Request::new(kind.size).count(more).priority(key.priority).label(kind.label);
        let ask = session.ask(request.table(&rows, !total.is_open, now - self.since?));
        self.asks.insert(ask, more);
        self.asked = wanted;
        Some((ask, more))
    }

    /// Takes from the newest first.
    fn lower_to(&mut self, most: u32, session: &mut Session) {
        while self.asked > most {
            let mut newest = self.asks.last_entry().expect("they add up to what is asked");
            let less = (self.asked - most).min(*newest.get());
            session.change(*newest.key(), -i64::from(less));
            (self.asked, *newest.get_mut()) = (self.asked - less, *newest.get() - less);
            if *newest.get() == 0 {
                newest.remove();
            }
        }
    }
}
