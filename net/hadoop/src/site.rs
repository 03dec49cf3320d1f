//! Hadoop's `*-site.xml` files, and the settings in them that lead to Creel's managers.

use creel_wire::client::Managers;
use quick_xml::escape::escape;
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;
use std::path::Path;

/// The variable with the folder of a master's settings. Clients put it first on its class path.
pub const VARIABLE: &str = "CREEL_HADOOP_CONF";
/// Hadoop ignores an empty value, but not a variable that comes to nothing.
pub const NOTHING: &str = "${env.CREEL_NEVER_SET:-}";
/// The levels at which a client will protect its calls, of which the server picks one.
pub const PROTECTION: &str = "hadoop.rpc.protection";
/// Hadoop's half a minute between tries would have a master expire while a manager restarts.
pub const RETRY_INTERVAL: (&str, &str) = ("yarn.resourcemanager.connect.retry-interval.ms", "1000");

/// One setting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Property {
    /// Its name.
    pub key: String,
    /// Its value, in which `${key}` is a variable.
    pub value: String,
    /// Whether later files are kept from changing it.
    pub is_final: bool,
}

impl Property {
    /// One that is not final.
    pub fn new(key: impl Into<String>, value: impl ToString) -> Self {
        Self { key: key.into(), value: value.to_string(), is_final: false }
    }
}

/// A whole file. `preface` is XML.
pub fn to_xml(preface: &str, properties: &[Property]) -> String {
    let mut xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration>\n{preface}");
    for Property { key, value, is_final } in properties {
        let (key, value) = (escape(key), escape(value));
        let last = if *is_final { "<final>true</final>" } else { "" };
        xml += &format!("  <property><name>{key}</name><value>{value}</value>{last}</property>\n");
    }
    xml + "</configuration>\n"
}

/// What has clients call these managers, each `HOST:PORT` and the active one first. It overrides
/// whatever the files of a YARN cluster may say about theirs.
pub fn addresses(managers: &[String], is_encrypted: bool) -> Vec<Property> {
    let mut properties = vec![
        Property::new("yarn.resourcemanager.ha.enabled", managers.len() > 1),
        Property::new("yarn.http.policy", if is_encrypted { "HTTPS_ONLY" } else { "HTTP_ONLY" }),
        Property::new("yarn.web-proxy.address", NOTHING),
        Property::new("yarn.federation.enabled", false),
        Property::new("yarn.timeline-service.enabled", false),
    ];
    // A manager keeps its id whichever is active.
    let id = |name| format!("rm{}", managers.iter().filter(|other| *other <= name).count());
    if managers.len() > 1 {
        let ids = Vec::from_iter(managers.iter().map(id));
        properties.push(Property::new("yarn.resourcemanager.ha.rm-ids", ids.join(",")));
    }
    for name in managers {
        let suffix = if managers.len() > 1 { format!(".{}", id(name)) } else { String::new() };
        for service in ["", "scheduler.", "admin.", "webapp.", "webapp.https."] {
            let key = format!("yarn.resourcemanager.{service}address{suffix}");
            properties.push(Property::new(key, name));
        }
    }
    properties
}

/// A `yarn-site.xml` for a master that its client sends no settings: the node's own, which is in
/// the folder `conf`, and then the way to the managers and its client's class path.
pub fn for_master(managers: &Managers, conf: Option<&Path>, class_path: Option<&str>) -> String {
    let names = match &managers.names[..] {
        [] => managers.addresses.iter().take(1).map(SocketAddr::to_string).collect(),
        names => names.to_vec(),
    };
    let mut properties = addresses(&names, managers.trust.is_encrypted());
    properties.push(Property::new(RETRY_INTERVAL.0, RETRY_INTERVAL.1));
    properties.push(Property::new(PROTECTION, "privacy,integrity,authentication"));
    properties.extend(class_path.map(|path| Property::new("yarn.application.classpath", path)));
    let own = conf.map(|conf| conf.join("yarn-site.xml")).filter(|file| file.is_file());
    let include = own.and_then(|file| url::Url::from_file_path(file).ok()).map(|url| {
        let href = escape(url.as_str());
        format!("  <include xmlns=\"http://www.w3.org/2001/XInclude\" href=\"{href}\"/>\n")
    });
    to_xml(&include.unwrap_or_default(), &properties)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_managers_id_does_not_depend_on_which_is_active() {
        for (names, ids) in [(["a:1", "b:1"], "rm1,rm2"), (["b:1", "a:1"], "rm2,rm1")] {
            let all = addresses(&names.map(String::from), true);
            assert!(all.contains(&Property::new("yarn.resourcemanager.ha.rm-ids", ids)));
            assert!(all.contains(&Property::new("yarn.resourcemanager.admin.address.rm2", "b:1")));
        }
    }
}
