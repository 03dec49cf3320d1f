//! What the store holds. Each value is a version byte and then CBOR.
//!
//! | Key | Value |
//! |---|---|
//! | `cluster` | [`ClusterRecord`] |
//! | `last` | the last application's number |
//! | `queues` | the [`Override`]s of queues' states |
//! | `app/N` | [`AppRecord`] |
//! | `reserved/N` | whose id that is, until it is submitted |
//! | `kit/N`, `checkpoint/N` | what its masters start from, until its outcome is decided; a failure keeps its checkpoint |
//! | `followed/N/CONTAINER` | N and a [`Followed`], until its outcome is decided |
//! | `token/N`, `last-token` | a [`Token`] with its secret, and the last one's id |
//! | `node/N` | [`Node`] |
//! | `node-name/N`, `rack-name/N`, `label/N`, `model/N` | the name that has this number, from 0 |

use super::apps::{App, Kit};
use super::following::Following;
use super::keys::Ring;
use super::nodes::Node;
use super::reservations::Reservations;
use super::tokens::{Token, Tokens};
use crate::message::Followed;
use crate::queues::Override;
use creel_store::Contents;
use creel_wire::frame::{read_cbor, write_cbor};

use creel_wire::NodeId;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;

const VERSION: u8 = 1;
pub(super) const CLUSTER: &str = "cluster";
pub(super) const LAST: &str = "last";
pub(super) const QUEUES: &str = "queues";
pub(super) const APP: &str = "app";
pub(super) const RESERVED: &str = "reserved";
pub(super) const KIT: &str = "kit";
pub(super) const CHECKPOINT: &str = "checkpoint";
pub(super) const FOLLOWED: &str = "followed";
pub(super) const NODE: &str = "node";
pub(super) const TOKEN: &str = "token";
pub(super) const LAST_TOKEN: &str = "last-token";
/// The lists of names, in the order of `Nodes::name_lists`.
pub(super) const NAMES: [&str; 4] = ["node-name", "rack-name", "label", "model"];

/// Its digits are padded, so that keys sort as numbers do.
pub(super) fn key(kind: &str, number: impl Into<u64>) -> String {
    format!("{kind}/{:010}", number.into())
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    write_cbor(&mut bytes, value);
    bytes
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    match bytes {
        [VERSION, cbor @ ..] => read_cbor(cbor).map_err(|error| error.message),
        [version, ..] => Err(format!("it has version {version}, and this program reads {VERSION}")),
        [] => Err("it is empty".into()),
    }
}

/// The cluster, and the last manager that it had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ClusterRecord {
    pub id: u64,
    pub epoch: u64,
    pub ring: Ring,
    pub port: u16,
    pub certificates: Option<creel_trust::Certificates>,
    pub resources: Vec<String>,
    pub ends_with_nodes: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct AppRecord<A = App> {
    pub app: A,
    pub queue: String,
    /// Whether a placement rule made that.
    pub queue_is_made: bool,
    /// Whether it has passed the gate.
    pub has_started: bool,
}

/// All that a store holds, read and checked.
#[derive(Debug, Default)]
pub(crate) struct Stored {
    pub cluster: Option<ClusterRecord>,
    pub(super) last_number: u32,
    pub(super) reserved: Reservations,
    pub(super) following: hashbrown::HashMap<u32, Following>,
    pub(super) overrides: Vec<Override>,
    pub(super) apps: BTreeMap<u32, AppRecord>,
    pub(super) nodes: BTreeMap<NodeId, Node>,
    pub(super) names: [Vec<String>; NAMES.len()],
    pub(super) tokens: Tokens,
}

impl Stored {
    /// An error names the record at fault.
    pub fn read(contents: Contents) -> Result<Self, String> {
        let mut stored = Self::default();
        // `app` sorts before `checkpoint` and `kit`, which go into it.
        for (key, value) in contents {
            let key = String::from_utf8_lossy(&key);
            stored.add(&key, &value).map_err(|cause| format!("the record {key:?}: {cause}"))?;
        }
        stored.check().map(|()| stored)
    }

    fn add(&mut self, key: &str, value: &[u8]) -> Result<(), String> {
        let numbered = key.split_once('/').and_then(|(kind, n)| Some((kind, n.parse().ok()?)));
        match numbered.unwrap_or((key, 0)) {
            (CLUSTER, _) => self.cluster = Some(decode(value)?),
            (LAST, _) => self.last_number = decode(value)?,
            (QUEUES, _) => self.overrides = decode(value)?,
            (LAST_TOKEN, _) => self.tokens.last_id = decode(value)?,
            _ if key.starts_with(TOKEN) => self.tokens.insert(decode::<Token>(value)?),
            _ if key.starts_with(FOLLOWED) => {
                let (number, followed): (u32, Followed) = decode(value)?;
                self.following.entry(number).or_default().restore(followed);
            }
            (APP, number) => drop(self.apps.insert(number, decode(value)?)),
            (RESERVED, number) => self.reserved.insert(number, decode(value)?),
            (KIT, number) => {
                let Kit { master, payload, .. } = decode(value)?;
                let kit = self.kit(number)?;
                (kit.master, kit.payload) = (master, payload);
            }
            (CHECKPOINT, number) => {
                self.kit(number)?.checkpoint = decode::<ByteBuf>(value)?.into_vec()
            }
            (NODE, id) => drop(self.nodes.insert(NodeId(id), decode(value)?)),
            (kind, number) => {
                let list = NAMES.iter().position(|&known| known == kind);
                let list = &mut self.names[list.ok_or("this program knows no such record")?];
                if list.len() != number as usize {
                    return Err("the one before it is missing".into());
                }
                list.push(decode(value)?);
            }
        }
        Ok(())
    }

    fn kit(&mut self, number: u32) -> Result<&mut Kit, &'static str> {
        Ok(&mut self.apps.get_mut(&number).ok_or("its application is missing")?.app.kit)
    }

    /// Checks that what one record names is in another.
    fn check(&self) -> Result<(), String> {
        if self.cluster.as_ref().is_some_and(|cluster| !cluster.ring.is_whole()) {
            return Err(format!("the record {CLUSTER:?} lacks the key that signs"));
        }
        let [node_names, racks, ..] = self.names.each_ref().map(Vec::len);
        let is_named = |id: &NodeId, node: &Node| {
            (id.0 as usize) < node_names && (node.rack.0 as usize) < racks
        };
        let is_whole = |number: u32, app: &App| {
            app.id.number == number
                && number <= self.last_number
                && self.cluster.as_ref().is_some_and(|cluster| cluster.id == app.id.cluster)
                && !app.attempts.is_empty()
                && (app.is_decided() || app.master.is_some() == app.kit.master.is_some())
                && app.nodes.iter().all(|node| self.nodes.contains_key(node))
                && (self.following.get(&number).into_iter().flat_map(Following::all))
                    .all(|followed| self.nodes.contains_key(&followed.node))
        };
        let nodes = self.nodes.iter().filter(|(id, node)| !is_named(id, node));
        let apps = self.apps.iter().filter(|(number, record)| !is_whole(**number, &record.app));
        let mut faulty =
            nodes.map(|(id, _)| key(NODE, id.0)).chain(apps.map(|(&n, _)| key(APP, n)));
        faulty
            .next()
            .map_or(Ok(()), |key| Err(format!("the record {key:?} needs one that is missing")))
    }
}

/// An application's announced needs, whose selectors are the engine's.
pub(super) mod needs {
    use crate::bounds::Need;
    use creel_engine::Selector;
    use creel_wire::Size;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(needs: &[Need], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(needs.iter().map(|n| (n.size, n.selector.label, n.selector.models, n.count)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Need>, D::Error> {
        let need = |(size, label, models, count)| Need {
            size,
            selector: Selector { label, models },
            count,
        };
        Ok(Vec::<(Size, u16, u32, u32)>::deserialize(from)?.into_iter().map(need).collect())
    }
}
