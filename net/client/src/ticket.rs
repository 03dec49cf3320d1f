//! Pipelined calls: a ticket now, and its reply later.

use bytes::Bytes;
use creel_wire::Error;
use creel_wire::call::{self, Call};
use std::marker::PhantomData;

/// Stands for the reply to a call of type `C` that has been sent.
#[derive(Debug)]
pub struct Ticket<C> {
    pub(crate) id: u64,
    call: PhantomData<fn() -> C>,
}

impl<C: Call> Ticket<C> {
    pub(crate) fn new(id: u64) -> Self {
        Self { id, call: PhantomData }
    }

    /// The call's result, if `reply` is the one that answers it.
    pub fn redeem(&self, reply: &Reply) -> Option<Result<C::Reply, Error>> {
        (reply.id == self.id).then(|| reply.decode::<C>())
    }
}

/// The answer to some call, which that call's [`Ticket`] can read.
#[derive(Clone)]
pub struct Reply {
    pub(crate) id: u64,
    cbor: Bytes,
}

impl Reply {
    /// Reads the body of a reply frame.
    pub fn read(body: Bytes) -> Result<Self, Error> {
        let (id, cbor) = call::split(&body)?;
        Ok(Self { id, cbor: body.slice_ref(cbor) })
    }

    /// Whether the call was refused, whatever it was.
    pub(crate) fn check(&self) -> Result<(), Error> {
        call::check_reply(&self.cbor)
    }

    pub(crate) fn decode<C: Call>(&self) -> Result<C::Reply, Error> {
        call::decode_reply::<C>(&self.cbor)
    }
}

/// Leaves out the bytes, which may hold a token.
impl std::fmt::Debug for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reply").field("id", &self.id).finish_non_exhaustive()
    }
}
