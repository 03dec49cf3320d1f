//! The containers that have started, as the desks tell of them. It serves reports, and is not stored.

use super::Central;
use super::saving::Urgency;
use crate::clock::Now;
use crate::limits::{MAX_APP_ENDINGS, MAX_ENDINGS, cut};
use creel_wire::agent::Order;
use creel_wire::client::{ContainerReport, Containers, ListContainers, SignalContainer};
use creel_wire::{Code, ContainerNumber, Error, Exit, NodeId, Size, User};
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

const CONTAINERS_PER_PAGE: usize = 5000;
const NOTE_BYTES: usize = 512;

#[derive(Debug)]
struct Entry {
    node: NodeId,
    size: Size,
    started_ms: Option<u64>,
    end: Option<(u64, Exit)>,
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    entries: BTreeMap<(u32, ContainerNumber), Entry>,
    running: HashMap<NodeId, BTreeSet<(u32, ContainerNumber)>>,
    /// By application, oldest first. None is empty.
    ended: BTreeMap<u32, VecDeque<ContainerNumber>>,
    endings: usize,
}

impl Roster {
    pub fn running_on(&self, node: NodeId) -> usize {
        self.running.get(&node).map_or(0, BTreeSet::len)
    }

    pub fn forget_endings(&mut self, app: u32) {
        for number in self.ended.remove(&app).unwrap_or_default() {
            self.entries.remove(&(app, number));
            self.endings -= 1;
        }
    }

    fn note_ending(&mut self, app: u32, number: ContainerNumber) {
        let ended = self.ended.entry(app).or_default();
        ended.push_back(number);
        self.endings += 1;
        if ended.len() > MAX_APP_ENDINGS
            && let Some(oldest) = ended.pop_front()
        {
            self.entries.remove(&(app, oldest));
            self.endings -= 1;
        }
        if self.endings > MAX_ENDINGS
            && let Some((&oldest, _)) = self.ended.first_key_value()
        {
            self.forget_endings(oldest);
        }
    }
}

impl Central {
    /// `is_new` is false for one that an earlier manager saw start.
    pub(super) fn on_container_start(
        &mut self,
        (app, number): (u32, ContainerNumber),
        node: NodeId,
        size: Size,
        is_new: bool,
        now: Now,
    ) {
        let started_ms = is_new.then(|| now.unix_ms());
        self.roster.entries.insert((app, number), Entry { node, size, started_ms, end: None });
        self.roster.running.entry(node).or_default().insert((app, number));
        let booked = &mut self.app(app).booked;
        booked.change(Size::default(), size, now);
        if !is_new {
            booked.make_up(size, now);
        }
        self.save(app, Urgency::Leisurely);
    }

    pub(super) fn on_container_size(&mut self, key: (u32, ContainerNumber), size: Size, now: Now) {
        let Some(entry) = self.roster.entries.get_mut(&key) else { return };
        let old = std::mem::replace(&mut entry.size, size);
        self.app(key.0).booked.change(old, size, now);
    }

    pub(super) fn on_container_end(&mut self, key: (u32, ContainerNumber), exit: &Exit, now: Now) {
        let entry = self.roster.entries.get_mut(&key);
        let Some(entry) = entry.filter(|entry| entry.end.is_none()) else { return };
        entry.end = Some((now.unix_ms(), Exit { note: cut(&exit.note, NOTE_BYTES), ..*exit }));
        let (node, size) = (entry.node, entry.size);
        self.roster.running.get_mut(&node).expect("it has started").remove(&key);
        self.roster.note_ending(key.0, key.1);
        let app = self.app(key.0);
        app.booked.change(size, Size::default(), now);
        app.endings += 1;
        self.save(key.0, Urgency::Leisurely);
    }

    pub fn signal_container(&mut self, call: &SignalContainer) -> Result<(), Error> {
        let SignalContainer { container: id, signal } = *call;
        if rustix::process::Signal::from_named_raw(signal).is_none() {
            return Err(Error::new(Code::Invalid, format!("there is no signal {signal}")));
        }
        let entry = self.roster.entries.get(&(id.app.number, id.number));
        let node = entry.filter(|entry| entry.end.is_none()).map(|entry| entry.node);
        let node =
            node.ok_or_else(|| Error::new(Code::NotFound, format!("{id} is not running")))?;
        self.order(node, Order::SignalContainer(id, signal));
        Ok(())
    }

    pub fn list_containers(&self, user: &User, list: &ListContainers) -> Result<Containers, Error> {
        let app = self.find_app(user, &list.app)?;
        let mut ends = [ContainerNumber(0), ContainerNumber(u64::MAX)];
        let start = &mut ends[usize::from(list.newest_first)];
        *start = list.from.unwrap_or(*start);
        let mut range = self.roster.entries.range((app, ends[0])..=(app, ends[1]));
        let all =
            std::iter::from_fn(|| if list.newest_first { range.next_back() } else { range.next() });
        let mut keys = all.filter(|(_, it)| !list.running || it.end.is_none()).map(|(key, _)| key);
        let most = list.limit.map_or(usize::MAX, |limit| limit as usize).min(CONTAINERS_PER_PAGE);
        let may_view = self.is_viewer(user, app);
        let page = keys.by_ref().take(most).map(|&key| self.container_report(key, may_view));
        let (page, next) = (page.collect(), keys.next().map(|&(_, number)| number));
        let remembered = self.roster.ended.get(&app).map_or(0, VecDeque::len);
        Ok(Containers { page, next, forgotten: self.apps.table[&app].endings - remembered as u64 })
    }

    pub fn list_node_containers(&self, node: NodeId) -> Vec<ContainerReport> {
        let keys = self.roster.running.get(&node).into_iter().flatten().take(CONTAINERS_PER_PAGE);
        keys.map(|&key| self.container_report(key, false)).collect()
    }

    fn container_report(&self, key: (u32, ContainerNumber), with_note: bool) -> ContainerReport {
        let Entry { node, size, started_ms, ref end } = self.roster.entries[&key];
        let shown = |exit: &Exit| match with_note {
            true => exit.clone(),
            false => Exit { note: String::new(), ..*exit },
        };
        ContainerReport {
            id: self.container_id(key.0, key.1),
            node: self.nodes.contact(node),
            size,
            is_master: self.apps.table[&key.0].is_master(key.1),
            started_ms,
            finished_ms: end.as_ref().map(|end| end.0),
            exit: end.as_ref().map(|end| shown(&end.1)),
        }
    }
}
