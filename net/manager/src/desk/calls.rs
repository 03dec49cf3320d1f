//! Masters' calls. The desk checks each one's token or session, and passes most to the centre.

use super::books::{Attempt, Books};
use super::{Desk, Ports};
use crate::clock::Now;
use crate::limits::MAX_REGISTRATIONS;
use crate::message::{Caller, Link, Resizing, Signal};
use creel_engine::{NodeId, RackId};
use creel_wire::call::{encode_refusal, encode_reply};
use creel_wire::master::{Blacklist, MasterCall, Reclaim, Register, Registered, Resize, Survivor};
use creel_wire::{Code, Error, Size};

pub(super) fn attempt_is_over() -> Error {
    Error::new(Code::Shutdown, "the attempt is over")
}

pub(super) fn refuse(caller: Caller, error: &Error, ports: &mut impl Ports) {
    encode_refusal(ports.answer(caller), caller.call, error);
}

impl Books {
    /// The current attempt, if it registered on this connection, whose master has thus shown life.
    #[inline]
    pub(super) fn attempt_on(&mut self, link: Link, now: Now) -> Result<&mut Attempt, Error> {
        let attempt = self.attempt.as_mut().ok_or_else(attempt_is_over)?;
        if attempt.session.link != Some(link) {
            return Err(Error::new(
                Code::Resync,
                "the session is not registered on this connection",
            ));
        }
        attempt.heard = Some(now.uptime);
        Ok(attempt)
    }
}

impl Desk {
    /// Takes a call whose session has its home here. Every call gets one answer, or ends its connection.
    pub fn on_call(&mut self, caller: Caller, call: MasterCall, now: Now, ports: &mut impl Ports) {
        if let MasterCall::Register(register) = &call
            && let Err(forged) = self.keys.check_master(&register.token)
        {
            return ports.reject(caller.link, forged);
        }
        if let Err(error) = self.route_call(caller, call, now, ports) {
            refuse(caller, &error, ports);
        }
    }

    fn route_call(
        &mut self,
        caller: Caller,
        call: MasterCall,
        now: Now,
        ports: &mut impl Ports,
    ) -> Result<(), Error> {
        if let MasterCall::Register(register) = call {
            self.route_register(caller, *register, ports);
            return Ok(());
        }
        let books = self.shelf.find(call.session()).ok_or_else(attempt_is_over)?;
        let attempt = books.attempt_on(caller.link, now)?.number;
        match call {
            MasterCall::Reclaim(call) => {
                let taken = self.reclaim(*call, ports);
                encode_reply::<Reclaim>(ports.answer(caller), caller.call, &taken);
            }
            MasterCall::Blacklist(list) => {
                books.current().blacklisted = list.nodes.len() + list.racks.len();
                let nodes = list.nodes.iter().map(|node| NodeId(node.0));
                let racks = list.racks.iter().map(|rack| RackId(rack.0));
                let list = creel_engine::Blacklist::new(nodes, racks);
                self.shard.set_blacklist(books.engine, list).expect("its books are open");
                encode_reply::<Blacklist>(ports.answer(caller), caller.call, &Ok(()));
            }
            MasterCall::Resize(call) => {
                let Resize { container, size, .. } = *call;
                match (books.resizable(container), books.live_trace(container)) {
                    (Err(_), Some(trace)) => trace.size = Some(size),
                    (node, _) => {
                        let resizing = Resizing { attempt, container, node: node?, size };
                        ports.signal(books.number, Signal::Resize(resizing));
                    }
                }
                encode_reply::<Resize>(ports.answer(caller), caller.call, &Ok(()));
            }
            call => ports.signal(
                books.number,
                Signal::Call { caller, attempt, call, survivors: Vec::new() },
            ),
        }
        Ok(())
    }

    /// The centre also hears of an attempt that is over, since only it knows how that ended.
    fn route_register(&mut self, caller: Caller, register: Register, ports: &mut impl Ports) {
        let (app, attempt) = (register.token.app.number, register.token.attempt);
        let is_fresh = !register.again;
        let call = MasterCall::from(register);
        if let Some(current) = self.shelf.attempt(app, attempt).filter(|a| is_fresh && !a.is_synced)
        {
            // An absent node may run a task of an earlier attempt, which this one would repeat.
            if attempt > 1 && !self.roll.is_complete() {
                let replaced = current.parked.replace(Box::new((caller, call)));
                (current.heard, self.roll.has_parked) = (None, true);
                let repeated = Error::new(Code::Unavailable, "the master has registered again");
                return replaced.into_iter().for_each(|old| refuse(old.0, &repeated, ports));
            }
            self.bequeath(app, ports);
        }
        let mut survivors = Vec::new();
        if let Some(current) = self.shelf.attempt(app, attempt) {
            // Closing the connection, unlike a refusal, makes a master that is only impatient try again.
            if current.registering == MAX_REGISTRATIONS {
                let message = format!("{MAX_REGISTRATIONS} registrations await their answers");
                return ports.reject(caller.link, Error::new(Code::Limit, message));
            }
            current.registering += 1;
            survivors.clone_from(&current.survivors);
        }
        ports.signal(app, Signal::Call { caller, attempt, call, survivors });
    }

    /// Answers a register, and resumes the channel after one that the centre has accepted.
    pub(super) fn attach(
        &mut self,
        app: u32,
        caller: Caller,
        registered: Result<Registered, Error>,
        now: Now,
        ports: &mut impl Ports,
    ) {
        let mut books = self.shelf.touch(app);
        if let Some(attempt) = books.as_mut().and_then(|books| books.attempt.as_mut()) {
            attempt.registering = attempt.registering.saturating_sub(1);
        }
        let mut registered = match registered {
            Ok(registered) => registered,
            Err(error) => return refuse(caller, &error, ports),
        };
        if let Some(books) = books.as_ref().filter(|books| books.polls) {
            let size = |&Survivor { container, .. }| match books.containers.get(container) {
                Some(_) => books.size_of(container),
                None => Size::default(),
            };
            registered.briefing.sizes = registered.survivors.iter().map(size).collect();
            registered.briefing.nodes = self.census;
        }
        let attempt = books.and_then(|books| books.attempt.as_mut());
        let Some(attempt) = attempt else { return refuse(caller, &attempt_is_over(), ports) };
        (attempt.session.link, attempt.heard) = (Some(caller.link), Some(now.uptime));
        let out = ports.answer(caller);
        encode_reply::<Register>(out, caller.call, &Ok(registered));
        out.extend_from_slice(attempt.session.channel.unacknowledged());
    }
}
