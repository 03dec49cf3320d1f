//! The settings of tokens and the audit log under `[manager]`, and `[proxies.NAME]`.

use super::document::{Result, Setting, Table};
use super::value;
use creel_manager::{Proxy, Security};
use creel_wire::{User, units};
use ipnet::IpNet;
use std::net::{IpAddr, ToSocketAddrs};

const HOSTS: &str = r#"["gateway.example.org", "10.0.4.0/24"]"#;

const NETWORKS: &str = r#"["10.0.4.0/24", "127.0.0.1"]"#;

fn network(text: &str) -> Option<IpNet> {
    text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()
}

pub fn read(table: &mut Table, security: &mut Security) {
    for (key, time) in [
        ("login_idle", &mut security.login_idle),
        ("login_life", &mut security.login_life),
        ("delegation_renewal", &mut security.delegation_renewal),
        ("delegation_life", &mut security.delegation_life),
        ("join_life", &mut security.join_life),
    ] {
        table.read(key, time, |setting: &Setting| match value::duration(setting)? {
            time if time.is_zero() => Err(setting.error("a token needs some time")),
            time => Ok(time),
        });
    }
    table.read("protected_users", &mut security.protected_users, value::names(r#"["alice"]"#));
    table.read("trusted_networks", &mut security.trusted_networks, |setting| {
        let refuse = |text| setting.error(format!("{text:?} is no network; write {NETWORKS}"));
        let names = value::names(NETWORKS)(setting)?;
        names
            .into_iter()
            .map(|text| network(&text).ok_or_else(|| refuse(text)))
            .collect::<Result<Vec<_>>>()
    });
    let bytes =
        |text: &str| units::parse_memory(text).map(|mib| mib.max(1).saturating_mul(1 << 20));
    table.read(
        "audit_size",
        &mut security.audit_size,
        value::parsed(r#"a size, such as "1G""#, bytes),
    );
}

pub fn read_proxies(section: &Setting, security: &mut Security) -> Result<()> {
    const EXAMPLE: &str = "a heading for each proxy user, such as [proxies.hue]";
    for heading in section.table(EXAMPLE)?.rest {
        let Some(mut table) = heading.source.accept(heading.table(EXAMPLE)) else { continue };
        let has = |key| table.rest.iter().any(|setting| setting.key == key);
        if let Err(error) = User::checked(heading.key) {
            heading.source.report(heading.error(error.message));
        } else if !has("hosts") || !has("users") && !has("groups") {
            let lack = "say for whom it may act, with users or groups, and from where, with hosts";
            heading.source.report(heading.error(lack));
        }
        let mut proxy = Proxy::default();
        table.read("users", &mut proxy.people.users, value::names(r#"["alice"]"#));
        table.read("groups", &mut proxy.people.groups, value::names(r#"["ml"]"#));
        table.read("hosts", &mut (), |setting| hosts(setting, &mut proxy));
        table.finish("setting of a proxy user (a name with a dot needs quotes)");
        security.proxies.insert(heading.key.into(), proxy);
    }
    Ok(())
}

fn hosts(setting: &Setting, proxy: &mut Proxy) -> Result<()> {
    for host in value::names(HOSTS)(setting)? {
        let is_name = host.contains(char::is_alphabetic) && !host.contains(['/', ':', '*']);
        match network(&host) {
            Some(network) => proxy.hosts.push(network),
            _ if is_name => proxy.host_names.push(host),
            _ if host == "*" => {
                proxy.hosts.extend([IpNet::V4(Default::default()), IpNet::V6(Default::default())])
            }
            _ => {
                return Err(setting.error(format!("{host:?} is no host or network; write {HOSTS}")));
            }
        }
    }
    Ok(())
}

/// Finds the addresses that proxy users' hosts have now. One that has none admits nobody, and is no
/// reason to keep a manager from starting.
pub fn resolve(security: &mut Security) {
    for (user, Proxy { hosts, host_names, .. }) in &mut security.proxies {
        for name in host_names {
            match (name.as_str(), 0).to_socket_addrs() {
                Ok(found) => hosts.extend(found.map(|found| IpNet::from(found.ip()))),
                Err(cause) => crate::terminal::say(format_args!(
                    "{user} cannot act for others from {name:?} until a refresh finds it: {cause}"
                )),
            }
        }
    }
}
