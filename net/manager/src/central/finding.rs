//! Which nodes a host's name means. Masters have such names from elsewhere, such as HDFS, so one may
//! be short or whole, or an address, and a host may have several agents or none.

use super::Central;
use crate::limits::within;
use creel_wire::master::{Find, Found};
use creel_wire::{Error, RackId};
use hashbrown::HashMap;
use std::net::Ipv4Addr;

/// About what one frame can answer.
const MAX_FOUND: usize = 1 << 20;

/// A name as it is compared: the first label of a host's, or the whole of an address.
fn stem(host: &str) -> &str {
    let first = host.split('.').next().unwrap_or(host);
    if first.bytes().all(|byte| byte.is_ascii_digit()) { host } else { first }
}

/// `a.east` and `a.west` are two hosts, and `a` may be either.
fn is_same(one: &str, other: &str) -> bool {
    one == other || one == stem(other) || other == stem(one)
}

fn split_port(name: &str) -> (String, Option<u16>) {
    let parts = name.rsplit_once(':').filter(|(host, _)| !host.contains(':'));
    let parts = parts.and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
    let (host, port) = parts.unwrap_or((name, None));
    (host.to_ascii_lowercase(), port)
}

impl Central {
    pub(super) fn find_places(&self, call: &Find) -> Result<Found, Error> {
        let wanted: Vec<_> = call.hosts.iter().map(|name| split_port(name)).collect();
        let mut by_stem = HashMap::<&str, Vec<usize>>::new();
        for (at, (host, _)) in wanted.iter().enumerate() {
            by_stem.entry(stem(host)).or_default().push(at);
        }
        let own = creel_wire::machine::host_name().to_ascii_lowercase();
        let (mut hosts, mut racks) = (vec![Vec::new(); wanted.len()], HashMap::<_, RackId>::new());
        let mut count = 0;
        for (&id, node) in self.nodes.table.iter().filter(|(_, node)| node.state.is_joined()) {
            racks
                .insert(self.nodes.rack_names.name(node.rack.0).trim_start_matches('/'), node.rack);
            let (name, ip) = (self.nodes.names.name(id.0).to_ascii_lowercase(), node.address.ip());
            let local = if ip == Ipv4Addr::LOCALHOST { &["localhost", &own][..] } else { &[] };
            for &alias in [&*name, &ip.to_string()].iter().chain(local) {
                for &at in by_stem.get(stem(alias)).into_iter().flatten() {
                    let (host, port) = &wanted[at];
                    if is_same(host, alias)
                        && port.is_none_or(|port| port == node.address.port())
                        && hosts[at].last() != Some(&id)
                    {
                        hosts[at].push(id);
                        count += 1;
                    }
                }
            }
            within("the nodes found", count, MAX_FOUND)?;
        }
        let rack = |name: &String| racks.get(name.trim_start_matches('/')).copied();
        Ok(Found { hosts, racks: call.racks.iter().map(rack).collect() })
    }
}
