//! Hadoop's master protocol: register, allocate and finish, on a native session.
//!
//! An attempt's session lasts from its registration to its end, whatever becomes of its master's
//! connections. This file carries the sessions, and `attempt` has their logic.

mod allocate;
mod asks;
mod attempt;
mod containers;
pub mod messages;
mod nodes;
mod places;
mod request;
mod table;
#[cfg(test)]
mod tests;
mod updates;

use crate::Exception;
use crate::exception::NOT_REGISTERED;
use crate::gateway::{Answer, Call, Link, Signal};
use allocate::{Now, Progress, next_id};
use attempt::Attempt;
use creel_client::{Session, SessionEvent};
use creel_wire::guest::GetSecrets;
use creel_wire::hello::Hello;
use creel_wire::master::Register;
use creel_wire::token::MasterToken;
use creel_wire::{AppId, Code, Error};
use hashbrown::HashMap;
use messages::{AllocateRequest, AllocateResponse, FinishResponse, RegisterRequest};
use prost::Message;
use request::BAD_CALL;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

/// By attempt. One that is `None` is registering.
type Sessions = HashMap<(AppId, u16), Option<Rc<Carried>>>;

#[derive(Clone, Default)]
pub(crate) struct Masters(Rc<RefCell<Sessions>>);

struct Carried {
    attempt: RefCell<Attempt>,
    link: Link,
    began: Instant,
    /// Whether a call has its turn.
    is_busy: Cell<bool>,
    changed: Signal,
}

impl Masters {
    pub fn clear(&self) {
        self.0.take();
    }

    pub async fn serve(&self, call: &Call) -> Answer {
        let Hello::Master(token) = &call.caller.hello.borrow().clone() else {
            return Err(Error::new(Code::Denied, "this protocol needs a master's token").into());
        };
        match call.method.as_str() {
            "allocate" => {
                // It is decoded in its turn, so those that wait hold only their bytes.
                let allocate = async |carried: &Carried| match call.decode() {
                    Ok(request) => carried.allocate(call, request).await,
                    Err(refusal) => Some(Err(refusal)),
                };
                // A master's heartbeats may go on for a while after it has unregistered.
                let nothing = || -> Answer {
                    let response_id = next_id(call.decode::<AllocateRequest>()?.response_id);
                    Ok(AllocateResponse { response_id, ..Default::default() }.encode_to_vec())
                };
                let answer = self.in_turn(call, token, allocate).await;
                answer.unwrap_or_else(nothing)
            }
            "finishApplicationMaster" => {
                let request = call.decode()?;
                let finish = async |carried: &Carried| carried.finish(request).await;
                let answer = self.in_turn(call, token, finish).await;
                answer.unwrap_or(Ok(FinishResponse { is_unregistered: true }.encode_to_vec()))
            }
            "registerApplicationMaster" => self.register(call, token).await,
            _ => call.not_supported(),
        }
    }

    /// Makes a call when its attempt's earlier ones are over. `None` says that the master has unregistered.
    async fn in_turn(
        &self,
        call: &Call,
        token: &MasterToken,
        method: impl AsyncFnOnce(&Carried) -> Option<Answer>,
    ) -> Option<Answer> {
        let carried = self.0.borrow().get(&(token.app, token.attempt)).cloned().flatten();
        let Some(carried) = carried else {
            // Only the manager knows whether the attempt is over.
            return match open(call).await {
                Ok(_) => Some(Err(Exception::new(NOT_REGISTERED, "the master must register"))),
                Err(error) => (error.code != Code::Unregistered).then(|| Err(error.into())),
            };
        };
        if let Err(why) = carried.check(call, token).await {
            return Some(Err(why.into()));
        }
        carried.changed.until(|| (!carried.is_busy.replace(true)).then_some(())).await;
        let answer = method(&carried).await;
        carried.is_busy.set(false);
        carried.changed.notify();
        answer.or_else(|| carried.attempt.borrow().end.clone()?.err().map(|why| Err(why.into())))
    }

    async fn register(&self, call: &Call, token: &MasterToken) -> Answer {
        let (request, key) = (call.decode::<RegisterRequest>()?, (token.app, token.attempt));
        if !request.placement_constraints.is_empty() {
            return Err(Exception::not_supported("A placement constraint"));
        }
        match self.0.borrow_mut().try_insert(key, None).map_err(|old| old.entry.get().is_some()) {
            Ok(_) => {}
            Err(false) => {
                return Err(Error::new(Code::Unavailable, "the master is registering").into());
            }
            Err(true) => {
                // Programs know this refusal by its text.
                let message = format!("Application Master is already registered : {}", token.app);
                return Err(Exception::new(BAD_CALL, message));
            }
        }
        let registered = Carried::register(call, token, request).await;
        let (carried, response) =
            registered.inspect_err(|_| _ = self.0.borrow_mut().remove(&key))?;
        self.0.borrow_mut().insert(key, Some(carried.clone()));
        let masters = self.clone();
        call.gateway.spawn(async move {
            carried.listen().await;
            masters.0.borrow_mut().remove(&key);
        });
        Ok(response)
    }
}

async fn open(call: &Call) -> Result<Link, Error> {
    let hello = call.caller.hello.borrow().clone();
    call.gateway.open(call.caller.visitor.clone(), hello).await
}

impl Carried {
    async fn register(
        call: &Call,
        token: &MasterToken,
        request: RegisterRequest,
    ) -> Result<(Rc<Self>, Vec<u8>), Error> {
        let link = open(call).await?;
        let client_key = call.gateway.client_key(token.app, token.attempt).await?;
        let mut session = Session::new(Register {
            token: token.clone(),
            host: request.host,
            port: request.port.try_into().unwrap_or(0),
            tracking_url: request::page(request.tracking_url),
            again: false,
        });
        link.send(|out| session.transmit(out))?;
        let registered = loop {
            match session.handle_frame(link.frame().await?)? {
                Some(SessionEvent::Registered(registered)) => break *registered,
                Some(SessionEvent::Ended(how)) => how?,
                _ => {}
            }
        };
        let resources = link.welcome().resources.clone();
        let (attempt, mut response) = Attempt::new(session, token.clone(), registered, resources);
        response.client_key = client_key.0.into();
        let (attempt, (is_busy, changed)) = (attempt.into(), Default::default());
        let carried = Self { attempt, link, began: Instant::now(), is_busy, changed };
        Ok((Rc::new(carried), response.encode_to_vec()))
    }

    /// Ends a connection whose token's key has ended, before it can fetch the next.
    async fn check(&self, call: &Call, token: &MasterToken) -> Result<(), Error> {
        let claims = GetSecrets::Master { app: token.app, attempt: token.attempt };
        let is_newest = token == self.attempt.borrow().session.token();
        if is_newest || call.gateway.as_guest(claims).await?.contains(&token.proof) {
            return Ok(());
        }
        call.hang_up();
        Err(Error::new(Code::Unauthenticated, "the token's key has ended"))
    }

    /// Gives `None` if the session ends first.
    async fn allocate(&self, call: &Call, request: AllocateRequest) -> Option<Answer> {
        let answer = self.exchange(call, request).await?;
        let attempt = self.attempt.borrow();
        // A stock master keeps its connection, and shows a new token only on its next.
        if answer.is_ok() && attempt.turn.gave_token {
            call.caller.hello.replace(Hello::Master(attempt.token.clone()));
        }
        Some(answer)
    }

    /// Passes on what the manager says, until the session is over.
    async fn listen(&self) {
        while !self.is_over() {
            let (frame, mut attempt) = (self.link.frame().await, self.attempt.borrow_mut());
            if let Err(why) = frame.and_then(|frame| attempt.on_frame(frame, self.began.elapsed()))
            {
                // The manager is stopping, so the master is to look for the next.
                attempt.end = Some(Err(Error::new(Code::Unavailable, why.message)));
            }
            self.changed.notify();
        }
    }

    fn is_over(&self) -> bool {
        self.attempt.borrow().end.is_some()
    }

    /// Lets the attempt append frames, unless it is over. A closed link is `listen`'s to report.
    fn act<T>(&self, action: impl FnOnce(&mut Attempt, &mut Vec<u8>) -> T) -> Option<T> {
        let (mut attempt, mut result) = (self.attempt.borrow_mut(), None);
        if attempt.end.is_none() {
            let _ = self.link.send(|out| {
                result = Some(action(&mut attempt, out));
                Ok(())
            });
        }
        result
    }

    async fn exchange(&self, call: &Call, request: AllocateRequest) -> Option<Answer> {
        if let Some(answer) = self.act(|attempt, out| attempt.begin(request, out)).flatten() {
            return Some(answer);
        }
        let mut limit = None;
        loop {
            let look = || match self.act(|attempt, out| attempt.advance(self.now(), out)) {
                Some(Progress::Waiting(until)) if until == limit => None,
                None if !self.is_over() => None,
                progress => Some(progress),
            };
            let change = self.changed.until(look);
            let progress = match limit {
                Some(until) => {
                    call.gateway.timeout(until.saturating_sub(self.began.elapsed()), change).await
                }
                None => Some(change.await),
            };
            limit = match progress.unwrap_or(Some(Progress::Waiting(None)))? {
                Progress::Done(answer) => return Some(answer),
                Progress::Waiting(until) => until,
            };
        }
    }

    async fn finish(&self, request: messages::FinishRequest) -> Option<Answer> {
        if let Some(Err(error)) = self.act(|attempt, out| attempt.finish(request, out)) {
            return Some(Err(error.into()));
        }
        self.changed.until(|| self.is_over().then_some(None)).await
    }

    fn now(&self) -> Now {
        Now { uptime: self.began.elapsed(), unix_ms: creel_wire::units::now_ms() }
    }
}
