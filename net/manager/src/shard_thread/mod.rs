//! A shard's thread: one mio loop that serves masters' connections and runs their desk inline.

mod reports;
mod switchboard;

use crate::clock::{Clock, Now};
use crate::desk::{Desk, Ports};
use crate::mail::{self, Mailboxes, ShardMail};
use crate::message::{Caller, Link, home};
use crate::profile::Meter;
use creel_wire::Error;
use creel_wire::call::decode_call;
use creel_wire::channel::Stamp;
use creel_wire::frame::{Frame, Kind};
use creel_wire::hub::{Event, Hub};
use creel_wire::master::MasterCall;
use creel_wire::profile::Phase;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;
use switchboard::Switchboard;

/// The desk fetches ahead within so many frames, which are still in the cache from being read.
const ALLOCATES_PER_BATCH: usize = 256;

#[derive(Debug)]
pub(crate) struct ShardThread {
    index: usize,
    pub desk: Desk,
    board: Switchboard,
    mailboxes: Arc<Mailboxes>,
    clock: Clock,
    /// Allocate frames that the desk has yet to see. Nothing else may reach it before them.
    allocates: Vec<(Link, Frame)>,
    inquiries: Vec<reports::Open>,
    meter: Meter,
}

impl ShardThread {
    pub fn new(
        index: usize,
        desk: Desk,
        mailboxes: Arc<Mailboxes>,
        clock: Clock,
    ) -> io::Result<Self> {
        let hub = Hub::new()?;
        let waker = mail::waker(&hub)?;
        desk.shard.set_waker(waker.clone());
        mailboxes.shards[index].set_waker(waker);
        let board = Switchboard::new(index, hub, mailboxes.clone());
        Ok(Self {
            index,
            desk,
            board,
            mailboxes,
            clock,
            allocates: Vec::new(),
            inquiries: Vec::new(),
            meter: Meter::default(),
        })
    }

    pub fn run(mut self) -> io::Result<()> {
        loop {
            self.sleep()?;
            if self.turn().is_break() {
                return Ok(());
            }
        }
    }

    pub fn sleep(&mut self) -> io::Result<()> {
        let may_sleep = self.inquiries.is_empty() && self.mailboxes.shards[self.index].may_sleep();
        let due = if may_sleep { self.desk.next_turn() } else { Some(Duration::ZERO) };
        self.board.hub.wait(self.clock.until(due))
    }

    pub fn turn(&mut self) -> ControlFlow<()> {
        let now = self.clock.now();
        self.meter.begin_turn(now.uptime, &self.desk.counts, || self.desk.holdings());
        self.read_mail(now)?;
        self.end(Phase::Mail);
        while let Some(event) = self.board.hub.next_event() {
            match event {
                Event::Frame(conn, frame) => {
                    // What the centre did before this frame was sent must not seem to come after it.
                    if !self.mailboxes.shards[self.index].is_empty() {
                        self.pass_allocates(now);
                        self.read_mail(now)?;
                    }
                    self.meter.frames += 1;
                    self.on_frame(Link { shard: self.index, conn }, frame, now);
                }
                Event::Closed(conn, _) => self.board.forget(conn),
                Event::Accepted(..) | Event::Drained(_) | Event::Ready(_) => {}
            }
        }
        self.pass_allocates(now);
        self.end(Phase::Intake);
        self.desk.step(now, &mut self.board);
        let now = Now { uptime: self.end(Phase::Schedule), ..now };
        self.desk.deliver(now, &mut self.board);
        self.board.post();
        self.end(Phase::Deliver);
        self.board.hub.flush();
        self.end(Phase::Write);
        if !self.inquiries.is_empty() {
            self.report(now);
            self.end(Phase::Report);
        }
        self.meter.end_turn();
        ControlFlow::Continue(())
    }

    /// Returns the uptime.
    #[inline]
    fn end(&mut self, phase: Phase) -> Duration {
        let uptime = self.clock.uptime();
        self.meter.end(phase, uptime);
        uptime
    }

    fn read_mail(&mut self, now: Now) -> ControlFlow<()> {
        let mailboxes = self.mailboxes.clone();
        for mail in mailboxes.shards[self.index].receive() {
            match mail {
                ShardMail::Instructions(instructions) => {
                    for (app, instruction) in instructions {
                        self.desk.on_instruction(app, instruction, now, &mut self.board);
                    }
                }
                ShardMail::Bulletin(bulletin) => self.desk.on_bulletin(bulletin, &mut self.board),
                ShardMail::Inquiry(number, inquiry) => {
                    self.inquiries.push(reports::Open { number, inquiry, loads: Vec::new() })
                }
                ShardMail::Hold(survey, parts, barrier) => {
                    parts
                        .send(self.desk.survey(&survey, now))
                        .expect("the front waits for every part");
                    barrier.wait();
                }
                ShardMail::Audit(barrier, parts) => {
                    barrier.wait();
                    parts.send(self.desk.shard.audit()).expect("the front waits for every part");
                    barrier.wait();
                }
                ShardMail::Adopt(connection) => {
                    if let Err(cause) = self.board.hub.attach(*connection) {
                        tracing::warn!("dropped a master's connection: {cause}");
                    }
                }
                ShardMail::Relayed(frames) => {
                    frames.into_iter().for_each(|(link, frame)| self.on_frame(link, frame, now));
                    self.pass_allocates(now);
                }
                ShardMail::Output(conn, relay) => self.board.deliver(conn, relay),
                ShardMail::Broadcast(frame) => self.board.hub.broadcast(&frame),
                ShardMail::Stop => return ControlFlow::Break(()),
            }
        }
        ControlFlow::Continue(())
    }

    #[inline]
    fn on_frame(&mut self, link: Link, frame: Frame, now: Now) {
        if let Err(breach) = self.route(link, frame, now) {
            self.pass_allocates(now);
            self.board.reject(link, breach);
        }
    }

    fn pass_allocates(&mut self, now: Now) {
        if !self.allocates.is_empty() {
            self.desk.on_allocates(&self.allocates, now, &mut self.board);
            self.allocates.clear();
        }
    }

    /// Hands a frame to this desk, or relays it to its session's home.
    #[inline]
    fn route(&mut self, link: Link, frame: Frame, now: Now) -> Result<(), Error> {
        let (session, call) = match frame.kind {
            Kind::Allocate => (Stamp::split(&frame.body)?.0.session.get(), None),
            Kind::MasterCall => {
                let (number, call) = decode_call::<MasterCall>(&frame.body)?;
                (call.session(), Some((number, call)))
            }
            kind => {
                return Err(Error::malformed(format!(
                    "a master may not send a frame of kind {kind:?}"
                )));
            }
        };
        let home = home(session, self.mailboxes.shards.len());
        let (cost, is_relayed) = (switchboard::cost(&frame), link.shard != self.index);
        if !is_relayed && (home != self.index || call.is_some()) {
            self.board.lend(link.conn, cost);
        }
        match call {
            _ if home != self.index => {
                self.meter.relayed += 1;
                self.board.relay(home, link, frame)
            }
            Some((number, call)) => {
                self.pass_allocates(now);
                self.desk.on_call(Caller { link, call: number, cost }, call, now, &mut self.board)
            }
            None => {
                if is_relayed {
                    self.board.repay(link, cost);
                }
                self.allocates.push((link, frame));
                if self.allocates.len() == ALLOCATES_PER_BATCH {
                    self.pass_allocates(now);
                }
            }
        }
        Ok(())
    }
}
