//! A session's calls, each kept until it is answered, to be sent again on a new connection.

use creel_wire::Error;
use creel_wire::call::Call;
use creel_wire::frame::{self, Kind, write_cbor};
use creel_wire::master::MasterCall;
use std::collections::VecDeque;

// The low half of a call's id. The high half is the session, which is how a reply finds it.
pub(super) const REGISTER: u32 = 0;
pub(super) const UNREGISTER: u32 = 1;
const FIRST_OTHER: u32 = 2;

pub(super) fn envelope<C: Call>(call: C) -> C::Envelope {
    call.into()
}

pub(super) fn id(session: u32, call: u32) -> u64 {
    u64::from(session) << 32 | u64::from(call)
}

#[derive(Debug)]
pub(super) struct Kept {
    id: u64,
    frame: Vec<u8>,
    is_sent: bool,
    /// The call, if a restarted manager would have to hear it again.
    pub lasting: Option<MasterCall>,
    /// Whether the session made it for a restarted manager, so that nobody waits for its answer.
    pub is_own: bool,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    kept: VecDeque<Kept>,
    last: u32,
}

impl Calls {
    /// Returns the call's id.
    pub fn push(&mut self, session: u32, call: MasterCall) -> Result<u64, Error> {
        self.last = self.last.wrapping_add(1).max(FIRST_OTHER);
        let (id, mut frame) = (id(session, self.last), Vec::new());
        frame::encode(&mut frame, Kind::MasterCall, |out| {
            out.extend_from_slice(&id.to_le_bytes());
            write_cbor(out, &call);
        })?;
        let lasts = matches!(call, MasterCall::Blacklist(_) | MasterCall::Resize(_));
        let lasting = lasts.then_some(call);
        self.kept.push_back(Kept { id, frame, is_sent: false, lasting, is_own: false });
        Ok(id)
    }

    /// Puts the session's own calls first, in place of any that an earlier restart left.
    pub fn begin_with(&mut self, session: u32, own: Vec<MasterCall>) -> Result<(), Error> {
        let others = std::mem::take(&mut self.kept).into_iter().filter(|call| !call.is_own);
        own.into_iter().try_for_each(|call| self.push(session, call).map(drop))?;
        self.kept.iter_mut().for_each(|call| call.is_own = true);
        self.kept.extend(others);
        Ok(())
    }

    pub fn has_unsent(&self) -> bool {
        self.kept.back().is_some_and(|call| !call.is_sent)
    }

    pub fn transmit(&mut self, out: &mut Vec<u8>) {
        for call in self.kept.iter_mut().filter(|call| !call.is_sent) {
            out.extend_from_slice(&call.frame);
            call.is_sent = true;
        }
    }

    pub fn unsend(&mut self) {
        self.kept.iter_mut().for_each(|call| call.is_sent = false);
    }

    /// Takes out the call that a reply answers.
    pub fn answer(&mut self, id: u64) -> Option<Kept> {
        self.kept.remove(self.kept.iter().position(|call| call.id == id)?)
    }
}
