//! A native connection to the host.

use super::{Gateway, Signal};
use bytes::Bytes;
use creel_wire::call::{self, Call};
use creel_wire::frame::{Frame, Kind};
use creel_wire::guest::{GetClientKey, GuestCall, Visitor};
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::ConnId;
use creel_wire::socket::Address;
use creel_wire::token::Secret;
use creel_wire::{AppId, Code, Error};
use hashbrown::HashMap;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

/// [`Link::call`] numbers its calls from here, and leaves lower numbers to [`Link::send`].
const FIRST_CALL: u64 = 1 << 63;

/// A native connection, which closes with its last clone.
#[derive(Clone)]
pub struct Link(Rc<Open>);

struct Open {
    gateway: Gateway,
    id: ConnId,
    inbox: Rc<Inbox>,
    next_call: Cell<u64>,
    welcome: OnceCell<Welcome>,
}

/// What has come on a link.
#[derive(Default)]
pub(super) struct Inbox {
    replies: RefCell<HashMap<u64, Rc<Reply>>>,
    frames: RefCell<VecDeque<Frame>>,
    closed: OnceCell<Error>,
    changed: Signal,
}

#[derive(Default)]
struct Reply {
    cbor: Cell<Option<Result<Bytes, Error>>>,
    came: Signal,
}

impl Reply {
    fn give(&self, cbor: Result<Bytes, Error>) {
        self.cbor.set(Some(cbor));
        self.came.notify();
    }
}

impl Inbox {
    pub fn on_frame(&self, frame: Frame) {
        match (frame.kind, call::split(&frame.body)) {
            (Kind::Reply, Ok((id @ FIRST_CALL.., cbor))) => {
                if let Some(reply) = self.replies.borrow_mut().remove(&id) {
                    reply.give(Ok(frame.body.slice_ref(cbor)));
                }
            }
            // Hadoop's clients have the managers in their configuration.
            (Kind::Managers, _) => {}
            _ => {
                self.frames.borrow_mut().push_back(frame);
                self.changed.notify();
            }
        }
    }

    pub fn on_close(&self, why: Error) {
        let why = self.closed.get_or_init(|| why);
        self.replies.take().values().for_each(|reply| reply.give(Err(why.clone())));
        self.changed.notify();
    }
}

impl Gateway {
    /// Opens a native connection for a visitor, once the host has accepted its hello.
    pub async fn open(&self, visitor: Visitor, hello: Hello) -> Result<Link, Error> {
        let link = self.connect(visitor)?;
        let welcome = link.call(hello).await?;
        link.0.welcome.get_or_init(|| welcome);
        Ok(link)
    }

    /// Makes a [`GuestCall`], on the gateway's own behalf.
    pub async fn as_guest<C: Call<Envelope = GuestCall>>(
        &self,
        call: C,
    ) -> Result<C::Reply, Error> {
        let kept = self.0.own_link.borrow().clone().filter(|link| !link.is_closed());
        let link = match kept {
            Some(link) => link,
            None => {
                let link = self.connect(Visitor::default())?;
                // If the hello is refused, so is the call behind it.
                drop(link.call(Hello::Guest));
                self.0.own_link.replace(Some(link.clone()));
                link
            }
        };
        link.call(call).await
    }

    /// From a manager, the key with which an attempt's master checks [`crate::token::client`].
    pub async fn client_key(&self, app: AppId, attempt: u16) -> Result<Secret, Error> {
        self.as_guest(GetClientKey { app, attempt }).await
    }

    fn connect(&self, visitor: Visitor) -> Result<Link, Error> {
        let id = self.0.hub.borrow_mut().connect(&Address::Door(self.0.door.clone(), visitor));
        let id = id.map_err(|cause| {
            Error::new(Code::Unavailable, format!("cannot take another connection: {cause}"))
        })?;
        let inbox = Rc::new(Inbox::default());
        self.0.inboxes.borrow_mut().insert(id, inbox.clone());
        let (next_call, welcome) = (FIRST_CALL.into(), OnceCell::new());
        Ok(Link(Rc::new(Open { gateway: self.clone(), id, inbox, next_call, welcome })))
    }
}

impl Link {
    /// The host's answer to the hello.
    pub fn welcome(&self) -> &Welcome {
        self.0.welcome.get().expect("a link is given out only with its welcome")
    }

    /// Makes a call. It is sent at once, so several can be under way before the first is awaited.
    pub fn call<C: Call>(&self, call: C) -> impl Future<Output = Result<C::Reply, Error>> + use<C> {
        let id = self.0.next_call.replace(self.0.next_call.get() + 1);
        let reply = Rc::new(Reply::default());
        match self.send(|out| call::encode_call(out, id, call)) {
            Ok(()) => drop(self.0.inbox.replies.borrow_mut().insert(id, reply.clone())),
            Err(error) => reply.give(Err(error)),
        }
        let link = self.clone();
        async move {
            let cbor = reply.came.until(|| reply.cbor.take()).await?;
            drop(link);
            call::decode_reply::<C>(&cbor)
        }
    }

    /// Appends whole frames. They leave at the end of the loop's turn.
    pub fn send(&self, write: impl FnOnce(&mut Vec<u8>) -> Result<(), Error>) -> Result<(), Error> {
        if let Some(why) = self.0.inbox.closed.get() {
            return Err(why.clone());
        }
        // If the hub has just lost the connection, its next event says why.
        self.0.gateway.0.hub.borrow_mut().output(self.0.id).map_or(Ok(()), write)
    }

    /// The next frame that answers no [`Link::call`], or after the last, why the link has closed.
    pub async fn frame(&self) -> Result<Frame, Error> {
        let inbox = &self.0.inbox;
        let next = || inbox.frames.borrow_mut().pop_front();
        let look = || next().map(Ok).or_else(|| inbox.closed.get().cloned().map(Err));
        inbox.changed.until(look).await
    }

    /// Waits for the host to close it, and says why.
    pub async fn closed(&self) -> Error {
        self.0.inbox.changed.until(|| self.0.inbox.closed.get().cloned()).await
    }

    /// Whether the host has closed it.
    pub fn is_closed(&self) -> bool {
        self.0.inbox.closed.get().is_some()
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.gateway.0.inboxes.borrow_mut().remove(&self.id);
        self.gateway.0.hub.borrow_mut().close(self.id, Error::new(Code::Unavailable, ""));
    }
}
