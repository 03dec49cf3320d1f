//! Any bytes from a peer: frames, and then the records and CBOR messages in them.
//!
//! Nothing may panic, the frames must not depend on how the bytes were split into reads, and
//! whatever is accepted must survive being written again.

#![no_main]

use bytes::{Bytes, BytesMut};
use creel_wire::admin::{AdminCall, Audit};
use creel_wire::agent::{AgentCall, Join, Order};
use creel_wire::allocate::{Allocate, Update};
use creel_wire::call::{self, Call};
use creel_wire::channel::{Channel, Stamp};
use creel_wire::client::{self, AppReport, ClientCall};
use creel_wire::frame::{self, Kind, MAX_BODY_BYTES, read_cbor, write_cbor};
use creel_wire::hello::Hello;
use creel_wire::master::{self, MasterCall, MasterNotice};
use creel_wire::node::{self, NodeCall, NodeNotice, Output};
use creel_wire::{Error, report::Report};
use serde::{Serialize, de::DeserializeOwned};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let whole = frames([bytes]);
    assert_eq!(frames(bytes.chunks(1)), whole);
    assert_eq!(frames(bytes.split_inclusive(|byte| byte % 8 == 0)), whole);

    let (mut channel, mut written) = (Channel::new(0), Vec::new());
    for (kind, body) in &whole.0 {
        frame::encode(&mut written, *kind, |out| out.extend_from_slice(body)).unwrap();
        // A refusal is a right answer to most input.
        let _ = read_body(*kind, body, &mut channel);
    }
    assert!(bytes.starts_with(&written));
});

/// The frames that these reads give, and the error that ended them, if any did.
fn frames<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> (Vec<(Kind, Bytes)>, Option<Error>) {
    let (mut input, mut frames) = (BytesMut::new(), Vec::new());
    for read in reads {
        input.extend_from_slice(read);
        while let Some(next) = frame::decode(&mut input, MAX_BODY_BYTES).transpose() {
            match next {
                Ok(frame) => frames.push((frame.kind, frame.body)),
                Err(error) => return (frames, Some(error)),
            }
        }
    }
    (frames, None)
}

fn read_body(kind: Kind, body: &[u8], channel: &mut Channel) -> Result<(), Error> {
    let numbered = || call::split(body).map(|(_, cbor)| cbor);
    let mut stamped = || {
        let (stamp, rest) = Stamp::split(body)?;
        // The rest is worth reading even under a stamp that is out of turn.
        let _ = channel.receive(stamp);
        Ok::<_, Error>(rest)
    };
    match kind {
        Kind::Hello => message::<Hello>(numbered()?),
        Kind::ClientCall => message::<ClientCall>(numbered()?),
        Kind::AdminCall => message::<AdminCall>(numbered()?),
        Kind::MasterCall => message::<MasterCall>(numbered()?),
        Kind::AgentCall => message::<AgentCall>(numbered()?),
        Kind::NodeCall => message::<NodeCall>(numbered()?),
        Kind::Reply => replies(numbered()?),
        Kind::Fatal => message::<Error>(body),
        Kind::Allocate => records(stamped()?, Allocate::read, Allocate::write),
        Kind::Update => records(stamped()?, Update::read, Update::write),
        Kind::Report => records(stamped()?, Report::read, Report::write),
        Kind::Orders => message::<Vec<Order>>(stamped()?),
        Kind::MasterNotice => message::<MasterNotice>(stamped()?),
        Kind::AppNotice => message::<AppReport>(body),
        Kind::NodeNotice => message::<NodeNotice>(body),
        Kind::Output => drop(Output::split(body)?),
    }
    Ok(())
}

/// A reply does not say which call it answers, so it is read as each shape of answer.
fn replies(cbor: &[u8]) {
    fn reply<C: Call>(cbor: &[u8]) {
        message::<Result<C::Reply, Error>>(cbor);
    }
    reply::<Hello>(cbor);
    reply::<Audit>(cbor);
    reply::<Join>(cbor);
    reply::<client::Submit>(cbor);
    reply::<client::ListApps>(cbor);
    reply::<client::ListNodes>(cbor);
    reply::<client::ListQueues>(cbor);
    reply::<client::GetCluster>(cbor);
    reply::<master::Register>(cbor);
    reply::<master::Resolve>(cbor);
    reply::<node::StartContainers>(cbor);
    reply::<node::GetContainers>(cbor);
}

/// Records have one spelling, so writing them gives back their bytes.
fn records<'a, T>(
    bytes: &'a [u8],
    read: fn(&'a [u8]) -> Result<T, Error>,
    write: fn(&T, &mut Vec<u8>),
) {
    let (Ok(records), mut written) = (read(bytes), Vec::new()) else { return };
    write(&records, &mut written);
    assert_eq!(written, bytes);
}

/// A message has many spellings, but ours must read back as itself.
fn message<T: Serialize + DeserializeOwned>(cbor: &[u8]) {
    let respell = |cbor: &[u8]| {
        let mut written = Vec::new();
        read_cbor::<T>(cbor).map(|message| write_cbor(&mut written, &message)).map(|()| written)
    };
    if let Ok(ours) = respell(cbor) {
        assert_eq!(respell(&ours), Ok(ours));
    }
}
