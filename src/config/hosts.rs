//! A list of nodes, in either of the forms that YARN reads: plain words, or XML.

use super::document::{Result, Setting};
use super::problem::Problem;
use super::{MAX_FILE_MIB, read_text, value};
use crate::import::xml::{self, Element};
use creel_manager::Hosts;
use std::net::IpAddr;
use std::time::Duration;

pub fn list(setting: &Setting) -> Result<Hosts> {
    let (path, mut hosts) = (value::path(setting)?, Hosts::default());
    let unreadable = |error| setting.error(format!("{error:#}"));
    if !read_text(&path, MAX_FILE_MIB).map_err(unreadable)?.trim_start().starts_with('<') {
        value::each_line(setting, |line| add(&mut hosts, line, None))?;
        return Ok(hosts);
    }
    let root = xml::read(&path).map_err(unreadable)?;
    let report = |Element { place, .. }: &Element, message| {
        let (file, line) = ((*place.file).into(), Some(place.line));
        setting.source.report(Problem { file, line, message });
    };
    if root.name != "hosts" || !root.text.trim().is_empty() {
        report(&root, format!("write <hosts>, and in it only entries such as {ENTRY}"));
        return Ok(hosts);
    }
    for host in &root.children {
        add_element(&mut hosts, host).unwrap_or_else(|message| report(host, message));
    }
    Ok(hosts)
}

const ENTRY: &str = "<host><name>node1</name><timeout>600</timeout></host>";

/// Hadoop skips what it does not know, and the node then stays at work unnoticed.
fn add_element(hosts: &mut Hosts, host: &Element) -> Result<(), String> {
    let is_known = |child: &Element| child.name == "name" || child.name == "timeout";
    if host.name != "host" || host.child("name").is_none() || !host.children.iter().all(is_known) {
        return Err(format!("write {ENTRY}, in which the timeout may be left out"));
    }
    let timeout = host.child("timeout").map(|timeout| timeout.text.trim());
    let time = timeout.filter(|text| !text.is_empty()).map(|text| match text.parse::<i64>() {
        // As in YARN, less than none is for ever.
        Ok(seconds) => Ok(seconds.try_into().map_or(Duration::MAX, Duration::from_secs)),
        Err(_) => Err(format!("the timeout {text:?} is not a whole number of seconds")),
    });
    let time = time.transpose()?;
    let mut names = host.children.iter().filter(|child| child.name == "name");
    names.try_for_each(|name| add(hosts, &name.text, time))
}

fn add(hosts: &mut Hosts, words: &str, time: Option<Duration>) -> Result<(), String> {
    for host in words.split(value::is_separator).filter(|host| !host.is_empty()) {
        if host.parse::<IpAddr>().is_err() && creel_agent::check_name(host).is_err() {
            return Err(format!(
                "{host:?} is not a node's name or address; give no port or pattern, and start a heading with #"
            ));
        }
        hosts.add(host, time);
    }
    Ok(())
}
