//! Proxy users, and the lives of delegation tokens.

use super::draft::{Draft, Section, time};
use super::properties::Properties;
use std::collections::BTreeSet;

/// In `core-site.xml`.
pub const HADOOP: &str = "hadoop.proxyuser.";
/// These override those.
const YARN: &str = "yarn.resourcemanager.proxyuser.";
const LISTS: [&str; 3] = ["users", "groups", "hosts"];

pub fn convert(properties: &Properties, draft: &mut Draft) {
    for (key, yarn) in
        [("delegation_renewal", "renew-interval"), ("delegation_life", "max-lifetime")]
    {
        let from = properties.get(&format!("yarn.resourcemanager.delegation.token.{yarn}"));
        if let Some((millis, from)) = from.and_then(|from| Some((from.integer()?, from))) {
            draft.manager.set(key, time(millis), from);
        }
    }
    let keys = [HADOOP, YARN].into_iter().flat_map(|prefix| LISTS.map(|list| (prefix, list)));
    let found = keys.flat_map(|(prefix, list)| properties.between(prefix, &format!(".{list}")));
    for name in BTreeSet::from_iter(found.map(|(name, _)| name)) {
        let [users, groups, hosts] = LISTS.map(|list| {
            let [own, shared] =
                [YARN, HADOOP].map(|at| properties.get(&format!("{at}{name}.{list}")));
            if let Some((own, shared)) = own.zip(shared) {
                shared.not_needed(format_args!("{} overrides it", own.key));
            }
            own.or(shared)
        });
        let is_whole = hosts.is_some() && users.or(groups).is_some();
        let mut proxy = Section::new("proxies", None).beneath(name, hosts);
        for (key, from) in LISTS.into_iter().zip([users, groups, hosts]) {
            let Some(from) = from else { continue };
            if !is_whole {
                from.not_needed("without both hosts and people, Hadoop let it act for nobody");
                continue;
            }
            proxy.set(key, Vec::from_iter(from.list()), from);
            if key != "hosts" && from.list().any(|name| name == "*") {
                from.caveat("never for root or the manager's user");
            }
        }
        draft.proxies.push(proxy);
    }
}
