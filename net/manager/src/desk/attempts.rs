//! A desk's side of an attempt: its beginning, its liveness and its end.

use super::books::Attempt;
use super::calls::{attempt_is_over, refuse};
use super::containers::{Container, Stage};
use super::session::{Session, notify_stranger};
use super::{Desk, Ports};
use crate::bounds::Need;
use crate::clock::Now;
use crate::limits::MAX_USER_DESK_BYTES;
use crate::message::{Signal, Spare};
use creel_engine::{Ask, Blacklist, Resources, Role, Selector};
use creel_wire::master::{MasterNotice, Survivor};
use creel_wire::{Cause, ContainerNumber, Size};
use std::time::Duration;

const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

impl Desk {
    /// `launched` is the master's container, if an earlier manager granted it.
    pub(super) fn begin_attempt(
        &mut self,
        app: u32,
        number: u16,
        master: Option<Size>,
        launched: Option<Survivor>,
        now: Now,
        ports: &mut impl Ports,
    ) {
        let books = self.shelf.touch(app).expect("books close after the last attempt");
        let selector = Selector { label: books.berth.label, models: 0 };
        let master_ask = master.filter(|_| launched.is_none()).map(|size| {
            let ask = Ask { selector, role: Role::Master, ..Ask::new(Resources(size.0), 1) };
            let ask = self.shard.ask(books.engine, ask, now.uptime);
            self.counts.asks += 1;
            ask.expect("the master's size was checked at submission")
        });
        // Those of an earlier manager are added when the master registers.
        let epoch = books.epoch;
        let inherited = books.select(|container| books.inherits && !container.is_master());
        let inherited = inherited.into_iter().filter(|(number, _)| number.epoch() == epoch);
        if let Some(past) = &mut books.past {
            past.traces.values_mut().for_each(|trace| trace.is_claimed = false);
            past.claims.clear();
            past.heir = None;
        }
        books.attempt = Some(Attempt {
            number,
            granted: ContainerNumber::new(0, launched.is_some().into()).in_epoch(epoch.into()).0,
            master: master.map(|size| Need::one(size, selector)),
            early: master.is_none().then(Box::default),
            master_ask,
            began: now.uptime,
            asks: Default::default(),
            pending: 0,
            places: 0,
            resizes: Default::default(),
            progress: 0.0,
            heard: master_ask.is_none().then_some(now.uptime),
            is_synced: books.past.is_none(),
            parked: None,
            registering: 0,
            blacklisted: 0,
            survivors: inherited
                .map(|(container, record)| Survivor { container, node: record.node })
                .collect(),
            session: Session::new(app),
        });
        launched.iter().for_each(|master| self.roll.look_for(books, master, ports));
    }

    pub(super) fn end_attempt(
        &mut self,
        app: u32,
        why: String,
        cause: Cause,
        spare: Spare,
        last: bool,
        ports: &mut impl Ports,
    ) {
        let Some(books) = self.shelf.touch(app) else { return };
        books.closing = last;
        if last {
            self.roll.close(books);
        }
        books.past.iter_mut().for_each(|past| past.spares_master = spare == Spare::Master);
        if let Some(attempt) = books.attempt.take() {
            attempt.parked.iter().for_each(|parked| refuse(parked.0, &attempt_is_over(), ports));
            let growth = attempt.resizes.values().filter_map(|wanted| wanted.ask);
            let asks = attempt.asks.values().map(|ask| ask.id).chain(attempt.master_ask);
            let mut asks: Vec<_> = asks.chain(growth).collect();
            // A hash map's order would make the engine's next ids differ from run to run.
            asks.sort_unstable();
            for ask in asks {
                self.shard.cancel(ask);
            }
            self.shard
                .set_blacklist(books.engine, Blacklist::default())
                .expect("its books are open");
            if let Some(link) = attempt.session.link.filter(|_| spare != Spare::Master) {
                notify_stranger(app, link, &MasterNotice::Shutdown(why), ports);
            }
        }
        // A master that polls takes all that it inherits to be running.
        let spared = |container: &Container| match container.is_master() {
            true => spare == Spare::Master,
            false => spare == Spare::Tasks && !(books.polls && container.stage() == Stage::Granted),
        };
        for (number, container) in books.select(|container| !spared(container)) {
            // The report of a start may be on its way, and an application that is over has no process.
            if last && container.stage() == Stage::Granted {
                ports.signal(app, Signal::Revoke(container.node, number, cause));
            } else {
                books.stop(number, cause, &mut self.shard, ports);
            }
        }
    }

    /// Gives up on masters that are silent, deaf or hoarding, and on containers that never started.
    pub(super) fn sweep(&mut self, now: Now, ports: &mut impl Ports) {
        let (second, mut overdue, mut hoarded) = (now.uptime.as_secs() as u32, Vec::new(), 0);
        for books in self.shelf.iter_mut() {
            if books.next_expiry <= second {
                overdue.push(books.number);
            }
            let Some(attempt) = &mut books.attempt else { continue };
            attempt.session.channel.trim();
            hoarded += attempt.hoard();
            let expiry = if books.polls { self.polling_expiry } else { self.master_expiry };
            let why = match (&attempt.session.failure, attempt.heard) {
                (Some(failure), Some(_)) => format!("the master could not be sent more: {failure}"),
                (None, Some(heard)) if heard + expiry <= now.uptime => {
                    format!("the master was silent for {expiry:?}")
                }
                _ => continue,
            };
            attempt.heard = None;
            ports.signal(books.number, Signal::Unresponsive { attempt: attempt.number, why });
        }
        if hoarded > MAX_USER_DESK_BYTES {
            self.fail_hoarders(ports);
        }
        for app in overdue {
            self.shelf.touch(app).expect("it was just seen").expire(second, &mut self.shard, ports);
        }
        self.next_sweep = (!self.shelf.is_empty()).then_some(now.uptime + SWEEP_INTERVAL);
    }
}
