//! The settings of tokens and the audit log under `[manager]`, and `[proxies.NAME]`.

use super::document::{Result, Setting, Table};
use super::value;
use creel_manager::{Proxy, Security};
use creel_wire::{User, units};
use ipnet::IpNet;
use std::net::{IpAddr, ToSocketAddrs};

const HOSTS: &str = r#"["gateway.example.org", "10.0.4.0/24"]"#;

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
        table.read("hosts", &mut proxy.hosts, hosts);
        table.finish("setting of a proxy user (a name with a dot needs quotes)");
        security.proxies.insert(heading.key.into(), proxy);
    }
    Ok(())
}

fn hosts(setting: &Setting) -> Result<Vec<IpNet>> {
    let found = value::names(HOSTS)(setting)?.into_iter().map(|host| {
        networks(&host).map_err(|cause| setting.error(format!("cannot find {host:?}: {cause}")))
    });
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

/// A name stands for the addresses that it has when the file is read.
fn networks(host: &str) -> std::io::Result<Vec<IpNet>> {
    if host == "*" {
        return Ok(vec![IpNet::V4(Default::default()), IpNet::V6(Default::default())]);
    } else if host.contains('/') {
        return Ok(vec![host.parse().map_err(std::io::Error::other)?]);
    }
    let network = |address: IpAddr| address.to_canonical().into();
    Ok((host, 0).to_socket_addrs()?.map(|found| network(found.ip())).collect())
}
