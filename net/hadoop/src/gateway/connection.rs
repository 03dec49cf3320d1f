//! One connection, from its arrival to its last words.

use super::channel::{Channel, End};
use super::crowd::Place;
use super::greeting::Greeting;
use super::{Answer, Call, Caller, Gateway, Protocol, first};
use crate::Exception;
use crate::exception::DENIED;
use crate::ipc::messages::{Header, Method, PING, PROTOBUF, REFUSAL, ReplyHeader, Status};
use crate::ipc::{MAX_FRAME_BYTES, MAX_GREETING_BYTES, frame, take};
use bytes::{Buf, Bytes};
use creel_wire::guest::{Arrival, Host, Shown};
use creel_wire::hello::Hello;
use prost::Message;
use std::cell::Cell;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

/// How long a stranger has. A JVM loads classes and calls its KDC in the middle of a greeting.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a caller has to read why its connection ends.
const PARTING_TIMEOUT: Duration = Duration::from_secs(5);
/// With this many calls unanswered, or this many bytes of them, no more are read. Each holds its
/// decoded argument, which is larger.
const MAX_CALLS: usize = 64;
const MAX_CALLS_BYTES: usize = 256 << 10;

pub async fn serve(gateway: Gateway, arrival: Arrival) -> std::io::Result<()> {
    let ends = [arrival.stream.local_addr()?, arrival.stream.peer_addr()?];
    let is_encrypted = arrival.tls.is_some();
    let channel = Rc::new(Channel::new(&gateway, arrival)?);
    let connection = Connection { gateway, channel, load: Rc::default() };
    connection.run(ends, is_encrypted).await;
    Ok(())
}

struct Connection {
    gateway: Gateway,
    channel: Rc<Channel>,
    /// The unanswered calls: how many, and their bytes.
    load: Rc<Cell<(usize, usize)>>,
}

impl Connection {
    async fn run(&self, ends: [SocketAddr; 2], is_encrypted: bool) {
        let (gateway, channel, crowd) = (&self.gateway, &self.channel, &self.gateway.0.crowd);
        let stranger = crowd.stranger(ends[1].ip(), channel);
        let greeting = Greeting { gateway, channel, ends, is_encrypted };
        let talk = async {
            // A stranger that is cut off leaves at once, whatever its greeting waits for.
            let greeted = first(greeting.run(), channel.until(|| None));
            let caller = Rc::new(self.in_time(greeted).await?);
            // These stay strangers, since nobody has been named.
            if gateway.host() == Host::Standby || matches!(caller.hello, Hello::Probe) {
                return self.in_time(self.read_calls(&caller, MAX_GREETING_BYTES)).await;
            }
            let _place = self.place(&caller)?;
            drop(stranger);
            let closed = async {
                let Some(link) = &caller.link else { return std::future::pending().await };
                Err(link.closed().await.into())
            };
            first(closed, self.read_calls(&caller, MAX_FRAME_BYTES)).await
        };
        if let Err(End::Fatal(why)) = talk.await {
            tracing::debug!("a Hadoop client at {} is turned away: {:?}", ends[1], why.message);
            let header = ReplyHeader::failure(REFUSAL, Status::Fatal, &why.sent_by(gateway.host()));
            channel.send(&frame(&[&header.encode_to_vec()]));
            let _stranger = crowd.stranger(ends[1].ip(), channel);
            gateway.timeout(PARTING_TIMEOUT, channel.finish()).await;
        }
        channel.cut();
        // Calls that still run have a hold on the socket.
        let _ = channel.stream.shutdown(std::net::Shutdown::Both);
    }

    async fn in_time<T>(&self, step: impl Future<Output = Result<T, End>>) -> Result<T, End> {
        self.gateway.timeout(GREETING_TIMEOUT, step).await.ok_or(End::Lost)?
    }

    fn place(&self, caller: &Caller) -> Result<Option<Place<'_>>, End> {
        let app = match &caller.hello {
            Hello::Master(token) => token.app,
            Hello::Node(token) => token.app,
            _ => return Ok(None),
        };
        Ok(Some(self.gateway.0.crowd.master(app)?))
    }

    async fn read_calls(&self, caller: &Rc<Caller>, limit: usize) -> Result<Infallible, End> {
        loop {
            let has_room = || matches!(self.load.get(), (..MAX_CALLS, ..MAX_CALLS_BYTES));
            self.channel.until(|| has_room().then_some(Ok(()))).await?;
            let mut frame = self.channel.frame(limit).await?;
            let id = match take(&mut frame)? {
                Header { id: PING, .. } => continue,
                Header { kind: PROTOBUF, operation: 0, id: id @ 0.., .. } => id,
                _ => return Err(Exception::malformed("a frame is not a call in protobuf").into()),
            };
            let method = take(&mut frame)?;
            if prost::decode_length_delimiter(&mut frame).ok() != Some(frame.remaining()) {
                return Err(Exception::malformed("a call's length disagrees with it").into());
            }
            self.start(caller.clone(), id, method, frame);
        }
    }

    fn start(&self, caller: Rc<Caller>, id: i32, method: Method, argument: Bytes) {
        let (gateway, channel) = (self.gateway.clone(), self.channel.clone());
        let (load, size) = (self.load.clone(), argument.len());
        let host = gateway.host();
        load.update(|(calls, bytes)| (calls + 1, bytes + size));
        self.gateway.spawn(async move {
            let reply = match answer(gateway, caller, method, argument).await {
                Ok(result) => frame(&[&ReplyHeader::success(id).encode_to_vec(), &result]),
                Err(why) => {
                    frame(&[&ReplyHeader::failure(id, Status::Error, &why.sent_by(host))
                        .encode_to_vec()])
                }
            };
            load.update(|(calls, bytes)| (calls - 1, bytes - size));
            channel.send(&reply);
        });
    }
}

async fn answer(gateway: Gateway, caller: Rc<Caller>, method: Method, argument: Bytes) -> Answer {
    let protocol = Protocol::named(&method.protocol)?;
    if gateway.host() == Host::Standby && protocol != Protocol::Ha {
        return Err(Exception::standby());
    }
    let fits = match (&caller.hello, &caller.visitor.shown) {
        (Hello::Master(_), _) => protocol == Protocol::Master,
        (Hello::Node(_), _) => protocol == Protocol::Node,
        (Hello::Probe, _) => protocol == Protocol::Ha,
        (_, Shown::Uid(_)) => protocol.is_for_admins(),
        _ => protocol.is_for_admins() || protocol == Protocol::Client,
    };
    if !fits {
        let message = format!("{} needs a token of its own kind", protocol.name());
        return Err(Exception::new(DENIED, message));
    }
    let call = Call { gateway: gateway.clone(), caller, protocol, method: method.name, argument };
    let services = gateway.0.services.borrow().clone();
    services.answer(call).await
}
