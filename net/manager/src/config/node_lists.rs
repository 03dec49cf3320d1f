//! Which nodes may be in the cluster.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

/// The include list and the exclude list. A node must pass both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeLists {
    /// Unless it is empty, the only nodes that may join.
    pub include: Hosts,
    /// Nodes that may not.
    pub exclude: Hosts,
    /// How long a joined node that the lists shut out may drain, unless its entry says.
    pub deadline: Duration,
}

impl Default for NodeLists {
    fn default() -> Self {
        let (include, exclude) = Default::default();
        Self { include, exclude, deadline: Duration::from_secs(3600) }
    }
}

impl NodeLists {
    /// Why a node is shut out, if it is, and how long its entry gives it to drain.
    pub(crate) fn objection(
        &self,
        name: &str,
        address: IpAddr,
    ) -> Option<(&'static str, Option<Duration>)> {
        if let Some((_, &time)) = self.exclude.naming(name, address).next() {
            return Some(("it is in the manager's exclude_file", time));
        }
        let is_included =
            self.include.0.is_empty() || self.include.naming(name, address).next().is_some();
        (!is_included).then_some(("it is not in the manager's include_file", None))
    }
}

/// Names and addresses of nodes, some with a time to drain.
///
/// No name server is asked. Case is ignored, and `n1` and `n1.example.org` name the same node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hosts(BTreeMap<String, Option<Duration>>);

impl Hosts {
    /// Adds a name or an address.
    pub fn add(&mut self, host: &str, time: Option<Duration>) {
        self.0.insert(canonical(host), time);
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// The entries that name a node.
    pub(crate) fn naming(
        &self,
        name: &str,
        address: IpAddr,
    ) -> impl Iterator<Item = (&String, &Option<Duration>)> {
        let is_name = |host: &str| host.parse::<IpAddr>().is_err();
        let name = canonical(name);
        let short = name.split_once('.').filter(|_| is_name(&name)).map(|(short, _)| short.into());
        let domain = (!name.contains('.')).then(|| format!("{name}.")..format!("{name}/"));
        let longer = domain.into_iter().flat_map(|domain| self.0.range(domain));
        let exact = [name, address.to_canonical().to_string()].into_iter().chain(short);
        let exact = exact.filter_map(|host: String| self.0.get_key_value(&host));
        exact.chain(longer.filter(move |(host, _)| is_name(host)))
    }
}

fn canonical(host: &str) -> String {
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().to_string(),
        Err(_) => host.trim_end_matches('.').to_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_names_a_node_by_its_address_or_its_short_or_long_name() {
        for (entry, name, matches) in [
            ("N1", "n1", true),
            ("n1", "N1.example.org", true),
            ("n1.example.org.", "n1", true),
            ("n1.example.org", "n1.example.com", false),
            ("n1", "n10", false),
            ("n10", "n1", false),
            ("10.0.0.1", "n1", true),
            ("::ffff:10.0.0.1", "n1", true),
            ("10.0.0.2", "10", false),
            ("10", "10.0.0.1", false),
        ] {
            let mut hosts = Hosts::default();
            hosts.add(entry, None);
            assert_eq!(
                hosts.naming(name, [10, 0, 0, 1].into()).count() > 0,
                matches,
                "{entry} {name}"
            );
        }
    }
}
