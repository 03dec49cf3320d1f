//! A desk: one shard of the engine, and the books of the applications whose home it is.
//!
//! It takes frames, instructions and the time, and speaks through [`Ports`]. A turn is any number of
//! those and then [`Desk::step`] and [`Desk::deliver`], which sends each master one update.
//!
//! Every container in the books is booked in the engine, and leaves both together. Every grant that
//! a master is sent is followed by exactly one completion.

mod allocate;
mod attempts;
mod books;
mod calls;
mod containers;
mod evictions;
mod grants;
mod hoards;
mod keys;
mod past;
mod resize;
mod restart;
mod session;
mod survey;

use crate::Config;
use crate::bounds::Bounds;
use crate::central::Identity;
use crate::clock::Now;
use crate::message::{Bulletin, Caller, Instruction, Link, Rekey, Signal};
use crate::profile::Counts;
use books::{Books, Shelf};
use creel_engine::{Output, Shard};
use creel_wire::master::MasterNotice;

use creel_wire::{Cause, Error};
use std::sync::{Arc, mpsc};
use std::time::Duration;

/// How a desk reaches masters and the centre.
pub(crate) trait Ports {
    /// The buffer to append whole frames to. What is appended for a closed connection is dropped.
    fn output(&mut self, link: Link) -> &mut Vec<u8>;
    /// The buffer to append a call's one answer to.
    fn answer(&mut self, caller: Caller) -> &mut Vec<u8>;
    /// Closes a connection, and tells its peer why.
    fn reject(&mut self, link: Link, error: Error);
    fn signal(&mut self, app: u32, signal: Signal);
}

#[derive(Debug)]
pub(crate) struct Desk {
    pub shard: Shard,
    pub counts: Counts,
    shelf: Shelf,
    bounds: Arc<Bounds>,
    keys: keys::Keys,
    epoch: u16,
    roll: restart::Roll,
    /// The applications whose masters were asked for in this turn.
    begun: Vec<u32>,
    resources: usize,
    master_expiry: Duration,
    container_expiry: Duration,
    polling_expiry: Duration,
    /// How many nodes take work.
    census: u32,
    /// How long a preempted container has.
    notice_ms: u32,
    output: Output,
    piles: grants::Piles,
    unsigned: grants::Unsigned,
    /// When to next look for silent masters and unstarted containers.
    next_sweep: Option<Duration>,
}

impl Desk {
    pub fn new(
        shard: Shard,
        config: &Config,
        identity: &Identity,
        keys: mpsc::Receiver<Rekey>,
    ) -> Self {
        Self {
            shard,
            counts: Counts::default(),
            shelf: Shelf::default(),
            bounds: Arc::default(),
            keys: keys::Keys::new(keys),
            epoch: identity.epoch as u16,
            roll: restart::Roll::default(),
            begun: Vec::new(),
            resources: config.engine().resources,
            master_expiry: config.master_expiry,
            container_expiry: config.container_expiry,
            polling_expiry: config.polling_expiry,
            census: 0,
            notice_ms: config.preemption_notice.as_millis().try_into().unwrap_or(u32::MAX),
            output: Output::default(),
            piles: grants::Piles::default(),
            unsigned: grants::Unsigned::default(),
            next_sweep: None,
        }
    }

    pub fn on_instruction(
        &mut self,
        app: u32,
        instruction: Instruction,
        now: Now,
        ports: &mut impl Ports,
    ) {
        match instruction {
            Instruction::Open(opening) => {
                self.shelf.open(Books::new(app, opening, &self.bounds, self.epoch));
                self.next_sweep.get_or_insert(now.uptime);
            }
            Instruction::Reseat(berth) => {
                if let Some(books) = self.shelf.find(app) {
                    (books.ceiling, books.berth) = (self.bounds.ceiling(&berth.limits), berth);
                }
            }
            Instruction::Proceed => self.proceed(app, now, ports),
            Instruction::Begin { attempt, master } => {
                self.begin_attempt(app, attempt, master, None, now, ports);
                self.begun.extend(master.map(|_| app));
            }
            Instruction::Restore { nodes, followed, is_launched } => {
                let books = self.shelf.find(app).expect("they have just been opened");
                self.roll.restore(books, nodes, followed, is_launched);
            }
            Instruction::Resume(master) => {
                let (size, master) = *master;
                self.begin_attempt(
                    app,
                    master.container.attempt(),
                    Some(size),
                    Some(master),
                    now,
                    ports,
                );
            }
            Instruction::Found(node, number) => {
                self.shelf.touch(app).into_iter().for_each(|books| books.find(node, number));
            }
            Instruction::End { why, cause, spare, last } => {
                self.end_attempt(app, why, cause, spare, last, ports)
            }
            Instruction::Attach(caller, registered) => {
                self.attach(app, caller, *registered, now, ports)
            }
            Instruction::Answer(caller, bytes) => ports.answer(caller).extend_from_slice(&bytes),
            Instruction::Notify(notice) => {
                if let Some(attempt) =
                    self.shelf.touch(app).and_then(|books| books.attempt.as_mut())
                {
                    attempt.session.notify(&notice, ports);
                }
            }
            Instruction::Resize(request) => self.resize(app, request.0, &request.1, now, ports),
            Instruction::Started(node, number) => {
                let is_known = self.shelf.find(app).is_some_and(|books| {
                    let is_booked = books.start(node, number, ports);
                    books.pursue_resize(number, &mut self.shard, now, ports);
                    is_booked || books.live_trace(number).is_some_and(|trace| trace.is_found)
                });
                if !is_known {
                    ports.signal(app, Signal::Kill(node, number, Cause::Disowned));
                }
            }
            Instruction::Ended(node, number, exit) => {
                if let Some(books) = self.shelf.touch(app) {
                    books.end(node, number, exit, &mut self.shard, ports);
                }
            }
        }
    }

    pub fn on_bulletin(&mut self, bulletin: Bulletin, ports: &mut impl Ports) {
        match bulletin {
            Bulletin::Bounds(bounds) => {
                for books in self.shelf.iter_mut() {
                    books.ceiling = bounds.ceiling(&books.berth.limits);
                }
                self.bounds = bounds;
            }
            Bulletin::Overdue(nodes) => self.clear_nodes(&nodes, ports),
            Bulletin::Absent(nodes) => self.roll.expect(&nodes),
            Bulletin::Accounted(nodes) => {
                nodes.iter().for_each(|&(node, is_back)| self.account_for(node, is_back, ports));
            }
            Bulletin::Census(nodes) => {
                self.census = nodes;
                let polled = self.shelf.iter_mut().filter(|books| books.polls);
                for attempt in polled.filter_map(|books| books.attempt.as_mut()) {
                    attempt.session.notify(&MasterNotice::Census(nodes), ports);
                }
            }
            Bulletin::Nodes(nodes) => {
                let notice = MasterNotice::Nodes(nodes.to_vec());
                for attempt in self.shelf.iter_mut().filter_map(|books| books.attempt.as_mut()) {
                    attempt.session.notify(&notice, ports);
                }
            }
        }
    }

    /// Has the shard grant what it can.
    pub fn step(&mut self, now: Now, ports: &mut impl Ports) {
        if self.next_sweep.is_some_and(|due| due <= now.uptime) {
            self.sweep(now, ports);
        }
        if self.roll.has_parked && self.roll.is_complete() {
            self.unpark(now, ports);
        }
        self.shard.step(now.uptime, &mut self.output);
    }

    /// Tells masters and the centre all that has happened in this turn.
    pub fn deliver(&mut self, now: Now, ports: &mut impl Ports) {
        self.keys.catch_up();
        self.counts.adopted += self.output.adopted.len() as u64;
        self.take_adoptions(ports);
        self.take_grants(now, ports);
        self.begun.drain(..).for_each(|app| ports.signal(app, Signal::Weighed));
        self.take_losses(ports);
        self.take_evictions(ports);
        while let Some(books) = self.shelf.next_touched() {
            let (app, engine) = (books.number, books.engine);
            if let Some(attempt) = &mut books.attempt {
                let headroom = || self.shard.headroom(engine).unwrap_or_default();
                attempt.session.flush(&[], headroom, self.resources, ports);
            } else if books.closing && books.containers.is_empty() && !books.awaits_containers() {
                self.shelf.close(app);
                ports.signal(app, Signal::Drained);
            }
        }
    }

    /// When the next turn is due, if nothing comes first. From this call on, the shard's mail wakes.
    pub fn next_turn(&self) -> Option<Duration> {
        self.shard.next_step().into_iter().chain(self.next_sweep).min()
    }
}
