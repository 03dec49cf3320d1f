//! A blocking client, which makes one call at a time.

use super::frames::take_within;
use super::messages::{
    CONTEXT, Context, Header, Method, Offer, ReplyHeader, SASL, Sasl, Step, Users,
};
use super::{Codec, MAGIC, MAX_FRAME_BYTES, NO_SASL, WITH_SASL, frame, take};
use crate::exception::DENIED;
use crate::sasl::{Layer, digest, gssapi};
use crate::token::Token;
use crate::{Exception, bounded};
use bytes::Bytes;
use creel_trust::kerberos::{self, Initiator};
use creel_wire::guest::Protection;
use prost::Message;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the server may be silent.
const TIMEOUT: Duration = Duration::from_secs(60);

/// How a client names itself.
#[derive(Clone, Copy)]
pub enum Auth<'a> {
    /// With only this name.
    Simple(&'a str),
    /// With the first name, acting for the second.
    Proxy(&'a str, &'a str),
    /// With a token.
    Token(&'a Token),
    /// With a ticket that this gets, once the server has offered to take one.
    Kerberos(&'a GetTicket<'a>),
}

type GetTicket<'a> = dyn Fn() -> Result<(Initiator, Vec<u8>), kerberos::Error> + 'a;

/// A connection to a server.
pub struct Client {
    stream: TcpStream,
    codec: Codec,
    protocol: String,
    last_id: i32,
}

impl Client {
    /// Calls a server. SASL must give it at least the protection `least`.
    pub fn connect(
        address: SocketAddr,
        protocol: &str,
        auth: Auth<'_>,
        least: Protection,
    ) -> Result<Self, Exception> {
        let stream = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        let codec = Codec::of_client();
        let mut client = Self { stream, codec, protocol: protocol.into(), last_id: 0 };
        let (effective, real) = match auth {
            Auth::Simple(user) => (Some(user.into()), None),
            Auth::Proxy(real, user) => (Some(user.into()), Some(real.into())),
            Auth::Token(_) | Auth::Kerberos(_) => (None, None),
        };
        client.codec.output.extend(MAGIC);
        client.codec.output.extend([0, if effective.is_some() { NO_SASL } else { WITH_SASL }]);
        let layer = match auth {
            Auth::Simple(_) | Auth::Proxy(..) => None,
            Auth::Token(token) => client.show_token(token, least)?,
            Auth::Kerberos(start) => client.show_ticket(start, least)?,
        };
        client.codec.protect(layer);
        let context = Context { users: Users { effective, real }, protocol: protocol.into() };
        client.send(CONTEXT, &[&context.encode_to_vec()])?;
        Ok(client)
    }

    /// Makes a call. A refusal of a bare name shows only here.
    pub fn call<Q: Message, R: Message + Default>(
        &mut self,
        method: &str,
        argument: &Q,
    ) -> Result<R, Exception> {
        let method = Method { name: method.into(), protocol: self.protocol.clone(), version: 1 };
        self.last_id += 1;
        self.send(self.last_id, &[&method.encode_to_vec(), &argument.encode_to_vec()])?;
        take_within(&mut self.receive(self.last_id)?, bounded::LARGE)
    }

    fn show_token(&mut self, token: &Token, least: Protection) -> Result<Option<Layer>, Exception> {
        let mut offer = self.offer(Offer::TOKEN)?;
        let challenge = offer.challenge.take().unwrap_or_default();
        let (response, agreed) = digest::respond(&challenge, token, least)?;
        let initiate = Sasl { offers: vec![offer], ..Sasl::new(Step::Initiate, response) };
        agreed.check(self.exchange(initiate, Step::Success)?.token())
    }

    fn show_ticket(
        &mut self,
        start: &GetTicket<'_>,
        least: Protection,
    ) -> Result<Option<Layer>, Exception> {
        let offer = self.offer(Offer::KERBEROS)?;
        let (initiator, ticket) = start()?;
        let initiate = Sasl { offers: vec![offer], ..Sasl::new(Step::Initiate, ticket) };
        let context = initiator.finish(self.exchange(initiate, Step::Challenge)?.token())?;
        let levels = self.exchange(Sasl::new(Step::Response, Vec::new()), Step::Challenge)?;
        let (choice, layer) = gssapi::choose(context, levels.token(), least)?;
        self.exchange(Sasl::new(Step::Response, choice), Step::Success)?;
        Ok(layer)
    }

    fn offer(&mut self, method: &str) -> Result<Offer, Exception> {
        self.send(SASL, &[&Sasl::new(Step::Negotiate, None).encode_to_vec()])?;
        let Sasl { offers, .. } = take(&mut self.receive(SASL)?)?;
        let none = || Exception::new(DENIED, format!("the server does not offer {method}"));
        offers.into_iter().find(|offer| offer.method == method).ok_or_else(none)
    }

    fn exchange(&mut self, sasl: Sasl, next: Step) -> Result<Sasl, Exception> {
        self.send(SASL, &[&sasl.encode_to_vec()])?;
        take::<Sasl>(&mut self.receive(SASL)?)?.expect(next)
    }

    fn send(&mut self, id: i32, messages: &[&[u8]]) -> Result<(), Exception> {
        let header = Header::new(id).encode_to_vec();
        self.codec.send(&frame(&[&[&header[..]], messages].concat()))
    }

    fn receive(&mut self, id: i32) -> Result<Bytes, Exception> {
        self.stream.write_all(&self.codec.output.split())?;
        let mut buffer = [0; 16 << 10];
        loop {
            if let Some(mut frame) = self.codec.next(16 * MAX_FRAME_BYTES)? {
                let is_ours = take::<ReplyHeader>(&mut frame)?.check()? == id;
                let stray = || Exception::malformed("a reply answers no call");
                return is_ours.then_some(frame).ok_or_else(stray);
            }
            match self.stream.read(&mut buffer)? {
                0 => return Err(io::Error::other("the server closed the connection").into()),
                length => self.codec.input.extend_from_slice(&buffer[..length]),
            }
        }
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "<a client of {}>", self.protocol)
    }
}
