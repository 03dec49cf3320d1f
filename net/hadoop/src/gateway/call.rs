//! One call, as a protocol sees it.

use super::channel::Channel;
use super::{Gateway, Link, Protocol};
use crate::{Exception, bounded};
use bytes::Bytes;
use creel_wire::guest::Visitor;
use creel_wire::hello::Hello;
use creel_wire::{AppId, Code, Error};
use prost::Message;
use std::cell::RefCell;
use std::rc::Rc;

/// The encoded result, or an exception.
pub type Answer = Result<Vec<u8>, Exception>;

/// Who is on a connection.
pub struct Caller {
    /// Where it is, and what it has shown besides a token.
    pub visitor: Visitor,
    /// Its native hello. For the master protocol this is always [`Hello::Master`], with a genuine
    /// token, which a new one replaces. For container management it is [`Hello::Node`].
    pub hello: RefCell<Hello>,
    /// Its own native connection. A master has none, since its session outlasts its connections,
    /// and nor has a standby's caller.
    pub(super) link: Option<Link>,
}

impl Caller {
    /// The application whose master it is.
    pub fn app(&self) -> Option<AppId> {
        match &*self.hello.borrow() {
            Hello::Master(token) => Some(token.app),
            Hello::Node(token) => Some(token.app),
            _ => None,
        }
    }
}

/// A call that waits for its answer.
pub struct Call {
    /// The loop.
    pub gateway: Gateway,
    /// Who made it.
    pub caller: Rc<Caller>,
    /// Its protocol.
    pub protocol: Protocol,
    /// Its method, as Java spells it.
    pub method: String,
    /// Its encoded argument.
    pub argument: Bytes,
    pub(super) channel: Rc<Channel>,
}

impl Call {
    /// Answers with a function of the decoded argument.
    pub async fn answer<Q: Message + Default, R: Message>(
        &self,
        method: impl AsyncFnOnce(&Self, Q) -> Result<R, Exception>,
    ) -> Answer {
        Ok(method(self, self.decode()?).await?.encode_to_vec())
    }

    /// The argument.
    pub fn decode<Q: Message + Default>(&self) -> Result<Q, Exception> {
        let most = if self.protocol == Protocol::Master { bounded::LARGE } else { bounded::USUAL };
        bounded::decode(self.argument.clone(), most).map_err(|cause| {
            Exception::yarn(format!("the argument of {} is unreadable: {cause}", self.method))
        })
    }

    /// Refuses its method.
    pub fn not_supported(&self) -> Answer {
        Err(Exception::not_supported(format_args!("the method {:.64}", self.method)))
    }

    /// Closes its connection with no answer, on which a stock client connects and calls again.
    pub fn hang_up(&self) {
        self.channel.cut();
    }

    /// The caller's own native connection.
    pub fn link(&self) -> Result<&Link, Error> {
        let none = || Error::new(Code::Invalid, "only the active manager can answer this");
        self.caller.link.as_ref().ok_or_else(none)
    }

    /// Makes a native call as the caller.
    pub async fn native<C: creel_wire::call::Call>(&self, call: C) -> Result<C::Reply, Error> {
        self.link()?.call(call).await
    }
}
