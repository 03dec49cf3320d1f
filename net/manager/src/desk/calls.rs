//! Masters' calls. The desk checks each one's token or session, and passes most to the centre.

use super::books::{Attempt, Books};
use super::{Desk, Ports};
use crate::clock::Now;
use crate::message::{Caller, Link, Resizing, Signal};
use creel_engine::{NodeId, RackId};
use creel_wire::call::{encode_refusal, encode_reply};
use creel_wire::master::{Blacklist, MasterCall, Register, Registered, Resize};
use creel_wire::{Code, Error};

pub(super) fn attempt_is_over() -> Error {
    Error::new(Code::Shutdown, "the attempt is over")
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
            && let Err(forged) = self.master_key.check_master(&register.token)
        {
            return ports.reject(caller.link, forged);
        }
        if let Err(error) = self.route_call(caller, call, now, ports) {
            encode_refusal(ports.answer(caller), caller.call, &error);
        }
    }

    fn route_call(
        &mut self,
        caller: Caller,
        call: MasterCall,
        now: Now,
        ports: &mut impl Ports,
    ) -> Result<(), Error> {
        let books = self.shelf.find(call.session()).ok_or_else(attempt_is_over)?;
        let (attempt, survivors) = match &call {
            MasterCall::Register(register) => {
                let current = books
                    .attempt
                    .as_ref()
                    .filter(|attempt| attempt.number == register.token.attempt);
                current
                    .map(|attempt| (attempt.number, attempt.survivors.clone()))
                    .ok_or_else(attempt_is_over)?
            }
            _ => (books.attempt_on(caller.link, now)?.number, Vec::new()),
        };
        match call {
            MasterCall::Reclaim(_) => {
                encode_reply::<Blacklist>(ports.answer(caller), caller.call, &Ok(()))
            }
            MasterCall::Blacklist(list) => {
                let nodes = list.nodes.iter().map(|node| NodeId(node.0));
                let racks = list.racks.iter().map(|rack| RackId(rack.0));
                let list = creel_engine::Blacklist::new(nodes, racks);
                self.shard.set_blacklist(books.engine, list).expect("its books are open");
                encode_reply::<Blacklist>(ports.answer(caller), caller.call, &Ok(()));
            }
            MasterCall::Resize(call) => {
                let Resize { container, size, .. } = *call;
                let resizing =
                    Resizing { attempt, container, node: books.resizable(container)?, size };
                ports.signal(books.number, Signal::Resize(resizing));
                encode_reply::<Resize>(ports.answer(caller), caller.call, &Ok(()));
            }
            call => ports.signal(books.number, Signal::Call { caller, attempt, call, survivors }),
        }
        Ok(())
    }

    /// Answers a register that the centre has accepted, and resumes the channel after it.
    pub(super) fn attach(
        &mut self,
        app: u32,
        caller: Caller,
        registered: Registered,
        now: Now,
        ports: &mut impl Ports,
    ) {
        let attempt = self.shelf.touch(app).and_then(|books| books.attempt.as_mut());
        let attempt = attempt.expect("the centre's word of an attempt's end comes after this");
        (attempt.session.link, attempt.heard) = (Some(caller.link), Some(now.uptime));
        let out = ports.answer(caller);
        encode_reply::<Register>(out, caller.call, &Ok(registered));
        out.extend_from_slice(attempt.session.channel.unacknowledged());
    }
}
