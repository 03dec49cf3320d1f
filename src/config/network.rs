//! Where the daemons listen, and an operator's own certificates.

use super::document::Table;
use super::value;
use creel_manager::Config;
use std::net::SocketAddr;
use std::path::PathBuf;

pub const ADDRESS: &str = r#"an address and port, such as "0.0.0.0:7400""#;

pub fn address(text: &str) -> Result<SocketAddr, String> {
    text.trim().parse().map_err(|_| format!("{text:?} is not {ADDRESS}"))
}

/// The settings of `[manager]`.
pub fn read(table: &mut Table, config: &mut Config) {
    table.read("listen", &mut config.listen, value::parsed(ADDRESS, address));
    let network = &mut config.network;
    table.read(
        "advertise",
        &mut network.advertise,
        value::text("a host name or address in quotes"),
    );
    table.read("tls", &mut network.tls, value::switch);
    let name = value::text("a host name in quotes");
    table.read("certificate_name", &mut network.certificate_name, name);
    network.own = files(table, ["certificate", "private_key", "authority"]);
}

/// Paths that are given all together or not at all. Only the daemon that uses them opens them, since
/// one file of settings serves every machine.
pub fn files<const N: usize>(table: &mut Table, keys: [&str; N]) -> Option<[PathBuf; N]> {
    let settings = keys.map(|key| table.take(key));
    let first = settings.iter().flatten().next()?;
    let paths = settings.iter().zip(keys).map(|(setting, key)| match setting {
        Some(setting) => value::path(setting),
        None => Err(first.error(format!("it needs {key} too"))),
    });
    first.source.accept(paths.collect::<Result<Vec<_>, _>>())?.try_into().ok()
}
