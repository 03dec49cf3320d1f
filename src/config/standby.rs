//! `[manager.zookeeper]`, and the depot that standbys share.

use super::document::{Result, Setting};
use super::value;
use creel_manager::zookeeper::{Access, Settings, TIMEOUTS, Tls};
use creel_manager::{DepotPlace, StandbyConfig};
use creel_wire::standby::MAX_MANAGERS;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

const ZOOKEEPER_PORT: u16 = 2181;

pub fn read(section: &Setting) -> Result<StandbyConfig> {
    let mut table = section.table("[manager.zookeeper] on a line of its own")?;
    let has = |key| table.rest.iter().any(|setting| setting.key == key);
    let (has_servers, has_credential) = (has("servers"), has("credential_file"));
    let (mut servers, mut managers) = (Vec::<String>::new(), Vec::<String>::new());
    let (mut root, mut credential, mut is_open) = (String::new(), None::<PathBuf>, false);
    let mut zookeeper = Settings::new("", Access::Anyone);
    table.read(
        "servers",
        &mut servers,
        places(r#"["zk1:2181", "zk2:2181"]"#, Some(ZOOKEEPER_PORT)),
    );
    table.read("root", &mut root, value::parsed(r#"a path in quotes, such as "/creel""#, path));
    table.read("credential_file", &mut credential, value::path);
    table.read("open_to_anyone", &mut is_open, value::switch);
    let [mut authority, mut certificate, mut key] = [const { None::<PathBuf> }; 3];
    table.read("authority", &mut authority, value::path);
    table.read("certificate", &mut certificate, value::path);
    table.read("private_key", &mut key, value::path);
    table.read("session_timeout", &mut zookeeper.session_timeout, |setting| {
        let timeout = Some(value::duration(setting)?).filter(|time| TIMEOUTS.contains(time));
        timeout.ok_or_else(|| setting.error("use from 500ms to 1h"))
    });
    table.read("managers", &mut managers, |setting| {
        let names = places(r#"["alder:7400", "birch:7400"]"#, None)(setting)?;
        let many = || setting.error(format!("name at most {MAX_MANAGERS}"));
        Some(names).filter(|names| names.len() <= MAX_MANAGERS).ok_or_else(many)
    });
    table.finish("setting of [manager.zookeeper]");
    if !has_servers {
        return Err(section.error(r#"it needs servers, such as ["zk1:2181", "zk2:2181"]"#));
    }
    if has_credential == is_open {
        return Err(section.error(
            "the state holds the cluster's keys, so set either credential_file, to a file with one \
             line of USER:PASSWORD, or open_to_anyone = true",
        ));
    }
    if certificate.is_some() != key.is_some() || key.is_some() && authority.is_none() {
        return Err(
            section.error("for TLS set authority, alone or with certificate and private_key")
        );
    }
    zookeeper.tls = authority.map(|authority| Tls { authority, identity: certificate.zip(key) });
    zookeeper.address = servers.join(",") + &root;
    zookeeper.access = credential.map_or(Access::Anyone, Access::Credential);
    Ok(StandbyConfig { zookeeper, managers })
}

pub fn depot(setting: &Setting) -> Result<DepotPlace> {
    let (text, path) = (setting.string(r#"a path in quotes, or "local""#)?, value::path(setting)?);
    if text.trim().eq_ignore_ascii_case("local") {
        Ok(DepotPlace::Local)
    } else if text.contains("://") || text.trim().is_empty() {
        Err(setting.error(r#"give a folder's path, or "local"; log_store takes a URL"#))
    } else if path.metadata().is_ok_and(|found| found.mode() & 0o2 != 0) {
        Err(setting
            .error("everybody may write to that folder, and so replace uploads; try chmod o-w"))
    } else {
        Ok(DepotPlace::Shared(path))
    }
}

/// A list of `HOST:PORT`, or one string of them with commas, as ZooKeeper's own tools write it.
pub fn places(example: &str, port: Option<u16>) -> impl Fn(&Setting) -> Result<Vec<String>> {
    move |setting| {
        let lists = value::names(example)(setting)?;
        let names = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
        let place = |name: &str| {
            let (host, port) = match name.rsplit_once(':').filter(|_| !name.ends_with(']')) {
                Some((host, port)) => (host, port.parse().ok().filter(|&port: &u16| port > 0)),
                None => (name, port),
            };
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
            match port.filter(|_| !host.is_empty() && host.chars().all(is_plain)) {
                Some(port) => Ok(format!("{host}:{port}")),
                None => Err(setting.error(format!("{name:?} is not HOST:PORT; write {example}"))),
            }
        };
        let places =
            names.filter(|name| !name.is_empty()).map(place).collect::<Result<Vec<_>>>()?;
        Some(places).filter(|all| !all.is_empty()).ok_or_else(|| setting.error("name at least one"))
    }
}

fn path(text: &str) -> Result<String, String> {
    let path = text.trim().trim_end_matches('/');
    let is_path = path.starts_with('/') && !path.contains("//");
    is_path.then(|| path.into()).ok_or_else(|| format!("{text:?} is not a path such as \"/creel\""))
}
