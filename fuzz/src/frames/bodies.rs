//! Reading a frame's body as its kind says, and checking that it survives being written again.

use creel_wire::admin::{AdminCall, Audit};
use creel_wire::agent::{AgentCall, Join, Order};
use creel_wire::allocate::{Allocate, Update};
use creel_wire::call::{self, Call};
use creel_wire::channel::{Channel, Stamp};
use creel_wire::client::{self, AppReport, ClientCall};
use creel_wire::depot::{DepotCall, ListFiles};
use creel_wire::frame::{Kind, read_cbor, write_cbor};
use creel_wire::hello::Hello;
use creel_wire::master::{self, MasterCall, MasterNotice};
use creel_wire::node::{self, NodeCall, NodeNotice};
use creel_wire::{Error, report::Report, why};
use serde::{Serialize, de::DeserializeOwned};

pub fn read_body(kind: Kind, body: &[u8], channel: &mut Channel) -> Result<(), Error> {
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
        Kind::DepotCall => message::<DepotCall>(numbered()?),
        Kind::GuestCall => message::<creel_wire::guest::GuestCall>(numbered()?),
        Kind::Data => Ok(()),
        Kind::Reply => replies(numbered()?),
        Kind::Fatal => message::<Error>(body),
        Kind::Allocate => records(stamped()?, Allocate::read, Allocate::write),
        Kind::Update => records(stamped()?, Update::read, Update::write),
        Kind::Report => records(stamped()?, Report::read, Report::write),
        Kind::Orders => message::<Vec<Order>>(stamped()?),
        Kind::MasterNotice => message::<MasterNotice>(stamped()?),
        Kind::AppNotice => message::<AppReport>(body),
        Kind::NodeNotice => message::<NodeNotice>(body),
        Kind::Output => Ok(()),
        Kind::Managers => message::<Vec<String>>(body),
    }
}

/// A reply does not say which call it answers, so it is read as each shape of answer.
fn replies(cbor: &[u8]) -> Result<(), Error> {
    fn reply<C: Call>(cbor: &[u8]) -> Result<(), Error> {
        message::<Result<C::Reply, Error>>(cbor)
    }
    let shapes = [
        reply::<Hello>(cbor),
        reply::<Audit>(cbor),
        reply::<Join>(cbor),
        reply::<ListFiles>(cbor),
        reply::<creel_wire::access::IssueToken>(cbor),
        reply::<client::Submit>(cbor),
        reply::<client::GetCredentials>(cbor),
        reply::<client::ListContainers>(cbor),
        reply::<client::ListApps>(cbor),
        reply::<client::ListNodes>(cbor),
        reply::<client::ListQueues>(cbor),
        reply::<client::GetCluster>(cbor),
        reply::<creel_wire::metrics::GetTotals>(cbor),
        reply::<creel_wire::profile::GetProfile>(cbor),
        reply::<why::Why>(cbor),
        reply::<master::Register>(cbor),
        reply::<master::Resolve>(cbor),
        reply::<node::StartContainers>(cbor),
        reply::<node::GetContainers>(cbor),
    ];
    shapes.into_iter().reduce(Result::or).expect("there are several")
}

/// Records have one spelling, so writing them gives back their bytes.
fn records<'a, T>(
    bytes: &'a [u8],
    read: fn(&'a [u8]) -> Result<T, Error>,
    write: fn(&T, &mut Vec<u8>),
) -> Result<(), Error> {
    let mut written = Vec::new();
    write(&read(bytes)?, &mut written);
    assert_eq!(written, bytes);
    Ok(())
}

/// A message has many spellings, but ours must read back as itself.
fn message<T: Serialize + DeserializeOwned>(cbor: &[u8]) -> Result<(), Error> {
    let respell = |cbor: &[u8]| {
        let mut written = Vec::new();
        read_cbor::<T>(cbor).map(|message| write_cbor(&mut written, &message)).map(|()| written)
    };
    let ours = respell(cbor)?;
    assert_eq!(respell(&ours), Ok(ours));
    Ok(())
}
