//! YARN's high availability, as `[manager.zookeeper]`.

use super::draft::{Section, time};
use super::properties::Properties;

/// These may be in `core-site.xml`.
pub const SHARED_KEYS: [&str; 2] = ["hadoop.zk.address", "hadoop.zk.timeout-ms"];
const PREFIX: &str = "yarn.resourcemanager.";
/// YARN's managers have several ports each, for protocols that are not Creel's own.
const PORT: u16 = 7400;
const CREDENTIAL_FILE: &str = "zookeeper.credential";

pub fn convert(properties: &Properties, manager: &mut Section) {
    let get = |key: &str| properties.get(&format!("{PREFIX}{key}"));
    for from in SHARED_KEYS.iter().filter_map(|key| properties.peek(key)) {
        from.not_needed("only standby managers use ZooKeeper");
    }
    let Some(enabled) = get("ha.enabled") else { return };
    if enabled.flag() != Some(true) {
        return enabled.not_needed("one manager is the default");
    }
    // Hadoop 3 has moved these keys to core-site.xml, and still reads the old ones.
    let either =
        |key| get(&format!("zk-{key}")).or_else(|| properties.get(&format!("hadoop.zk.{key}")));
    let Some(address) = either("address") else {
        return enabled.not_supported("hadoop.zk.address is not set, so there is one manager");
    };
    manager.set("listen", format!("0.0.0.0:{PORT}"), enabled);
    enabled.caveat(format_args!(
        "before starting, set depot to a shared folder and write {CREDENTIAL_FILE}; see docs/standby.md"
    ));
    let mut zookeeper = manager.beneath("zookeeper", Some(address));
    let text = address.text();
    let (servers, chroot) = text.split_at(text.find('/').unwrap_or(text.len()));
    let servers = servers.split(',').map(str::trim).filter(|server| !server.is_empty());
    zookeeper.set("servers", Vec::from_iter(servers), address);
    zookeeper.imply("credential_file", CREDENTIAL_FILE);
    let root = format!("{}/creel", chroot.trim().trim_end_matches('/'));
    match get("cluster-id") {
        Some(id) => zookeeper.set("root", format!("{root}-{}", id.text()), id),
        None => zookeeper.imply("root", root),
    }
    if let Some((millis, from)) = either("timeout-ms").and_then(|it| Some((it.integer()?, it))) {
        zookeeper.set("session_timeout", time(millis), from);
    }
    if let Some(from) = get("zk-client-ssl.enabled").filter(|from| from.flag() == Some(true)) {
        from.not_supported("Java's key stores are not read; set authority in [manager.zookeeper]");
    }
    if let Some(ids) = get("ha.rm-ids") {
        let host = |id| {
            let from = get(&format!("hostname.{id}")).or_else(|| get(&format!("address.{id}")))?;
            let name = format!("{}:{PORT}", from.text().split(':').next()?);
            from.carry(format_args!("{name:?} in manager.zookeeper.managers"));
            Some(name)
        };
        match ids.list().map(host).collect::<Option<Vec<_>>>() {
            Some(names) => zookeeper.set("managers", names, ids),
            None => ids.not_needed("managers find each other in ZooKeeper"),
        }
    }
    manager.nest("zookeeper", zookeeper);
}
