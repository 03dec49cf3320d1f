//! Where racks come from: a table of hosts, as for Hadoop's `TableMapping`, or a script.

use super::document::{Result, Setting};
use super::value;
use creel_manager::Topology;
use rustix::fs::Access;
use std::collections::HashMap;
use std::net::IpAddr;

pub fn table(setting: &Setting) -> Result<Topology> {
    let mut racks = HashMap::new();
    if value::each_line(setting, |line| add(&mut racks, line))? && racks.is_empty() {
        return Err(setting.error("that file places no node; fill it, or remove this line"));
    }
    Ok(Topology::Table(racks))
}

/// Hadoop skips a line that it cannot read, and the node then lands in the wrong rack unnoticed.
fn add(racks: &mut HashMap<String, String>, line: &str) -> Result<(), String> {
    let columns = line.split(value::is_separator);
    let (host, rack) = match columns.filter(|column| !column.is_empty()).collect::<Vec<_>>()[..] {
        [rack, host] if rack.starts_with('/') => (host, rack),
        [host, rack] => (host, rack),
        _ => {
            return Err("write a host and its rack, such as `node1 /rack1`, or start with #".into());
        }
    };
    if host.parse::<IpAddr>().is_err() {
        creel_agent::check_name(host)?;
    }
    let rack = value::rack(rack).map_err(|why| format!("{why}; start a heading with #"))?;
    match racks.insert(host.to_lowercase(), rack.clone()) {
        Some(first) if first != rack => {
            Err(format!("{host} is in {first} already; remove one line"))
        }
        _ => Ok(()),
    }
}

pub fn script(setting: &Setting) -> Result<Topology> {
    let path = value::path(setting)?;
    if !path.is_file() {
        return Err(setting.error(format!("there is no file {path:?}")));
    }
    if rustix::fs::access(&path, Access::EXEC_OK).is_err() {
        return Err(setting.error(format!("{path:?} is not executable; run chmod +x on it")));
    }
    Ok(Topology::Script(path))
}
