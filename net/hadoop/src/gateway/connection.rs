//! One connection, from its arrival to its last words.

use super::channel::{Channel, End};
use super::crowd::{Party, Seat};
use super::greeting::Greeting;
use super::turns::Line;
use super::{Call, Caller, Gateway, Protocol, first};
use crate::Exception;
use crate::ipc::messages::{Header, Method, PING, PROTOBUF, REFUSAL, ReplyHeader, Status};
use crate::ipc::{MAX_FRAME_BYTES, MAX_GREETING_BYTES, frame, take};
use bytes::Buf;
use creel_wire::access::WhoAmI;
use creel_wire::guest::{Arrival, Host};
use prost::Message;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

/// How long a stranger has. A JVM loads classes and calls its KDC in the middle of a greeting.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a caller has to read why its connection ends.
const PARTING_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn serve(gateway: Gateway, arrival: Arrival) -> Result<(), Exception> {
    let ends = [arrival.stream.local_addr()?, arrival.stream.peer_addr()?];
    let is_encrypted = arrival.tls.is_some();
    let channel = &Rc::new(Channel::new(&gateway, arrival)?);
    let mut seat = gateway.0.crowds.enter(Party::Stranger(ends[1].ip()), channel)?;
    let connection = Connection { gateway: &gateway, channel };
    if let Err(End::Fatal(why)) = connection.talk(&mut seat, ends, is_encrypted).await {
        tracing::debug!("a Hadoop client at {} is turned away: {:?}", ends[1], why.message);
        channel.send(&connection.failure(REFUSAL, Status::Fatal, why));
        gateway.timeout(PARTING_TIMEOUT, channel.finish()).await;
    }
    channel.cut();
    // Calls that still run have a hold on the socket, and count against their caller.
    let _ = channel.stream.shutdown(std::net::Shutdown::Both);
    channel.answered().await;
    Ok(())
}

struct Connection<'a> {
    gateway: &'a Gateway,
    channel: &'a Rc<Channel>,
}

impl<'a> Connection<'a> {
    async fn talk(
        &self,
        seat: &mut Seat<'a>,
        ends: [SocketAddr; 2],
        is_encrypted: bool,
    ) -> Result<Infallible, End> {
        let Self { gateway, channel } = *self;
        let greeting = Greeting { gateway, channel, ends, is_encrypted };
        // A stranger that is cut off leaves at once, whatever its greeting waits for.
        let greeted = async { channel.unless_lost(greeting.run()).await? };
        let caller = Rc::new(self.in_time(greeted).await?);
        let Some(party) = party(&caller).await? else {
            let end = self.in_time(self.read_calls(&caller, None, MAX_GREETING_BYTES)).await;
            // A submission may be larger than a standby reads, and must still go to the next manager.
            return end.map_err(|end| match end {
                End::Fatal(_) if gateway.host() == Host::Standby => Exception::standby().into(),
                end => end,
            });
        };
        let line =
            if let Party::User(user) = &party { Some(gateway.0.lines.of(user)) } else { None };
        *seat = gateway.0.crowds.enter(party, channel)?;
        let closed = async {
            let Some(link) = &caller.link else { return std::future::pending().await };
            Err(link.closed().await.into())
        };
        first(closed, self.read_calls(&caller, line, MAX_FRAME_BYTES)).await
    }

    async fn in_time<T>(&self, step: impl Future<Output = Result<T, End>>) -> Result<T, End> {
        self.gateway.timeout(GREETING_TIMEOUT, step).await.ok_or(End::Lost)?
    }

    async fn read_calls(
        &self,
        caller: &Rc<Caller>,
        line: Option<Rc<Line>>,
        limit: usize,
    ) -> Result<Infallible, End> {
        loop {
            let (mut argument, unanswered) = self.channel.call(limit).await?;
            let id = match take(&mut argument)? {
                Header { id: PING, .. } => continue,
                Header { kind: PROTOBUF, operation: 0, id: id @ 0.., .. } => id,
                _ => return Err(Exception::malformed("a frame is not a call in protobuf").into()),
            };
            let Method { name: method, protocol, .. } = take(&mut argument)?;
            if prost::decode_length_delimiter(&mut argument).ok() != Some(argument.remaining()) {
                return Err(Exception::malformed("a call's length disagrees with it").into());
            }
            // A kill holds little, and waits long.
            let turn = match line.as_ref().filter(|_| method != crate::client::KILL) {
                Some(line) => Some(self.channel.unless_lost(line.turn()).await?),
                None => None,
            };
            let (gateway, channel) = (self.gateway.clone(), self.channel.clone());
            let call = Protocol::named(&protocol).map(|protocol| {
                let (gateway, channel, caller) = (gateway.clone(), channel.clone(), caller.clone());
                Call { gateway, channel, caller, protocol, method, argument }
            });
            self.gateway.spawn(async move {
                let connection = Connection { gateway: &gateway, channel: &channel };
                channel.send(&match async { call?.serve().await }.await {
                    Ok(result) => frame(&[&ReplyHeader::success(id).encode_to_vec(), &result]),
                    Err(why) => connection.failure(id, Status::Error, why),
                });
                drop((turn, unanswered));
            });
        }
    }

    fn failure(&self, id: i32, status: Status, why: Exception) -> Vec<u8> {
        let header = ReplyHeader::failure(id, status, &why.sent_by(self.gateway.host()));
        frame(&[&header.encode_to_vec()])
    }
}

/// There is none for a probe or on a standby, where nobody has been named.
async fn party(caller: &Caller) -> Result<Option<Party>, End> {
    if let Some(app) = caller.app() {
        return Ok(Some(Party::Masters(app)));
    }
    let Some(link) = &caller.link else { return Ok(None) };
    let you = link.call(WhoAmI {}).await?;
    Ok(Some(Party::User(you.real_user.unwrap_or(you.user))))
}
