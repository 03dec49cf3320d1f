//! The settings that any queue can have, whether it is a parent or a leaf.

use super::queue::Heritage;
use super::{Converter, Keys};
use crate::import::draft::{Section, time};
use crate::import::quota;
use crate::import::site::set_max_container;

/// Creel's longest time limit, which also stands for none beneath a queue that has one.
const MAX_SECONDS: i64 = 3650 * 86_400;

impl<'a> Converter<'a> {
    pub(super) fn settings(
        &self,
        keys: &Keys<'a>,
        section: &mut Section,
        heritage: &mut Heritage<'a>,
        is_root: bool,
        has_admin_child: bool,
    ) {
        heritage.access.submit(section, keys.get("acl_submit_applications"), is_root);
        heritage.access.admin(section, keys.get("acl_administer_queue"), has_admin_child);
        if let Some(from) = keys.get("state") {
            match from.text().to_lowercase().as_str() {
                "stopped" => section.set("state", "stopped", from),
                "running" => from.not_needed("a queue runs unless it is stopped"),
                _ => from.fail(format_args!("{:?} is not RUNNING or STOPPED", from.text())),
            }
        }
        let default = || self.global.get("max-parallel-apps").filter(|_| !is_root);
        keys.get("max-parallel-apps")
            .or_else(default)
            .inspect(|from| section.limit("max_running", from));
        if keys.get("disable_preemption").is_some() {
            heritage.protection = keys.switch("disable_preemption");
        }
        for prefix in keys.prefixes.iter().rev() {
            let weights = keys.properties.between(&format!("{prefix}user-settings."), ".weight");
            heritage.user_weights.extend(weights);
        }
        container(keys, section, heritage);
        lifetimes(keys, section, heritage);
        labels(keys, section, is_root);
    }
}

fn container(keys: &Keys, section: &mut Section, heritage: &mut Heritage) {
    let inherited = heritage.max_container.as_ref();
    let own = match keys.get("maximum-allocation") {
        Some(from) => quota::read(from).map(|own| own.over(inherited)).inspect(|quota| {
            section.set_quota("max_container", quota, from);
        }),
        None => {
            let get = |name| Some((name, keys.get(&format!("maximum-allocation-{name}"))?));
            set_max_container(
                section,
                ["mb", "vcores"].into_iter().filter_map(get).collect(),
                inherited,
            )
        }
    };
    heritage.max_container = own.or(heritage.max_container.take());
}

fn lifetimes(keys: &Keys, section: &mut Section, heritage: &mut Heritage) {
    for (key, yarn) in [
        ("max_time", "maximum-application-lifetime"),
        ("default_time", "default-application-lifetime"),
    ] {
        let Some(from) = keys.get(yarn) else { continue };
        let seconds = match from.integer() {
            Some(seconds @ 1..) => seconds.min(MAX_SECONDS),
            Some(0) if key == "max_time" && heritage.has_time_limit => MAX_SECONDS,
            _ => {
                from.not_needed("it sets no limit of its own");
                continue;
            }
        };
        heritage.has_time_limit = true;
        section.set(key, time(seconds * 1000), from);
        from.caveat("counted from the master's start, not from submission");
    }
}

fn labels(keys: &Keys, section: &mut Section, is_root: bool) {
    if let Some(from) = keys.get("accessible-node-labels").filter(|_| !is_root) {
        section.set("labels", Vec::from_iter(from.list()), from);
    }
    match keys.get("default-node-label-expression") {
        Some(from) if is_root && from.text().is_empty() => from.not_needed("it names no label"),
        Some(from) => section.set("default_label", from.text(), from),
        None => {}
    }
}
