//! The settings of the manager and the agents, which hold under either scheduler.

use super::draft::{Draft, Section, decimal, time};
use super::properties::Properties;
use super::quota::{self, CPUS, MEMORY, Quota, Term};
use super::setting::Setting;
use creel_hadoop::shuffle;
use std::rc::Rc;
use toml::Table;

/// The longest of the manager's times.
const MAX_MILLIS: i64 = 30 * 86_400_000;
/// Other times must outlast a heartbeat, and the defaults of some are only hours.
const MAX_HEARTBEAT_MILLIS: i64 = 3_600_000;
const MAX_ATTEMPTS: i64 = 1000;
/// The shorter of the default expiries, each of which must be two heartbeats.
const EXPIRY_MILLIS: i64 = 20_000;

pub fn convert(properties: &Properties, draft: &mut Draft) {
    times(properties, draft);
    let get = |key| properties.get(key).and_then(|from| Some((from.integer()?, from)));
    if let Some((attempts, from)) = get("yarn.resourcemanager.am.max-attempts") {
        draft.manager.set("max_attempts", attempts.clamp(1, MAX_ATTEMPTS), from);
    }
    if let Some((kept, from)) = get("yarn.resourcemanager.max-completed-applications") {
        draft.manager.set("max_finished_apps", kept.max(1), from);
    }
    if let Some((highest, from)) = get("yarn.cluster.max-application-priority") {
        set_priority(&mut draft.root, "best_priority", highest, from);
        from.caveat("asking for better is refused rather than lowered");
    }
    if let Some(types) = properties.get("yarn.resource-types") {
        let names = Quota::amounts(types.list().map(|name| (quota::resource(name), 0.0)));
        types.carry(format_args!("manager.resources = {:?}", names.named_resources()));
        names.named_resources().into_iter().for_each(|name| draft.manager.mention(name, types));
    }
    node(properties, &mut draft.agent);
    launches(properties, &mut draft.agent);
}

fn launches(properties: &Properties, agent: &mut Section) {
    if let Some(names) = properties.get("yarn.nodemanager.env-whitelist") {
        agent.set("pass_env", Vec::from_iter(names.list()), names);
    }
    let services = properties.get("yarn.nodemanager.aux-services");
    if let Some(from) = services.filter(|it| it.list().all(|name| name == shuffle::NAME)) {
        from.not_needed("every agent has MapReduce's shuffle");
    }
}

/// In YARN the larger priority is first, and in Creel the smaller.
pub fn set_priority(section: &mut Section, key: &'static str, yarn: i64, from: &Rc<Setting>) {
    section.set(key, -yarn.clamp(-i64::from(i16::MAX), i16::MAX.into()), from);
    from.caveat("smaller is first");
}

/// Carries over a number of milliseconds. Less than none is none.
pub fn set_millis(section: &mut Section, key: &'static str, from: Option<&Rc<Setting>>) {
    if let Some((millis, from)) = from.and_then(|from| Some((from.integer()?, from))) {
        section.set(key, time(millis.clamp(0, MAX_MILLIS)), from);
    }
}

fn times(properties: &Properties, draft: &mut Draft) {
    let heartbeat = properties.get("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms");
    let beat = heartbeat.and_then(|from| from.integer()).unwrap_or(0).max(0);
    if let Some(from) = heartbeat.filter(|_| beat > MAX_HEARTBEAT_MILLIS) {
        return from.fail("use an hour or less");
    }
    set_millis(&mut draft.manager, "heartbeat", heartbeat);
    for (key, yarn) in [
        ("node_expiry", "yarn.nm.liveness-monitor.expiry-interval-ms"),
        ("master_expiry", "yarn.am.liveness-monitor.expiry-interval-ms"),
    ] {
        match properties.get(yarn) {
            None if 2 * beat > EXPIRY_MILLIS => draft.manager.imply(key, time(3 * beat)),
            from => set_millis(&mut draft.manager, key, from),
        }
    }
    let polling = properties.get("yarn.am.liveness-monitor.expiry-interval-ms");
    set_millis(&mut draft.manager, "polling_expiry", polling);
    let unstarted = "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms";
    set_millis(&mut draft.manager, "container_expiry", properties.get(unstarted));
    let grace = "yarn.nodemanager.sleep-delay-before-sigkill.ms";
    set_millis(&mut draft.agent, "grace", properties.get(grace));
}

fn node(properties: &Properties, agent: &mut Section) {
    let size = |key| {
        let from = properties.get(key)?;
        from.not_needed("an agent detects its machine");
        Some((from.integer().filter(|&amount| amount != -1)?, from))
    };
    if let Some((cores, from)) = size("yarn.nodemanager.resource.cpu-vcores") {
        agent.set("cpus", cores, from);
    }
    if let Some((mib, from)) = size("yarn.nodemanager.resource.memory-mb") {
        agent.set("mem", quota::memory(mib as f64), from);
    }
    let mut offers = amounts(properties.between("yarn.nodemanager.resource-type.", ""));
    if let Some(devices) =
        properties.get("yarn.nodemanager.resource-plugins.gpu.allowed-gpu-devices")
    {
        match devices.text() {
            "auto" => devices.not_needed("an agent detects its GPUs"),
            _ => offers.push(("gpu".into(), devices.list().count() as f64, devices)),
        }
        devices.caveat("they are numbered from 0");
    }
    offers.retain(|(name, ..)| name != MEMORY && name != CPUS);
    let table: Table = offers.iter().map(|(name, n, _)| (name.clone(), decimal(*n))).collect();
    for (name, _, from) in offers {
        agent.mention(name, from);
        agent.set("resources", table.clone(), from);
    }
    let partition = "yarn.nodemanager.node-labels.provider.configured-node-partition";
    if let Some(label) = properties.get(partition).filter(|label| !label.text().is_empty()) {
        agent.set("label", label.text(), label);
    }
}

/// Reads settings that each give the amount of one resource. -1 is none given.
fn amounts<'a>(settings: Vec<(&str, &'a Rc<Setting>)>) -> Vec<(String, f64, &'a Rc<Setting>)> {
    let amount = |(name, from): (&str, &'a Rc<Setting>)| {
        let name = quota::resource(name);
        let amount = from.parse("an amount", |text| Term::read(&name, text)?.amount())?;
        Some((name, amount, from))
    };
    settings.into_iter().filter(|(_, from)| from.text() != "-1").filter_map(amount).collect()
}

/// Carries over the largest container of the cluster, which queues inherit.
pub fn max_container(properties: &Properties, root: &mut Section) -> Option<Quota> {
    let plain = ["mb", "vcores"].into_iter().filter_map(|name| {
        Some((name, properties.get(&format!("yarn.scheduler.maximum-allocation-{name}"))?))
    });
    let named = properties.between("yarn.resource-types.", ".maximum-allocation");
    set_max_container(root, plain.chain(named).collect(), None)
}

/// Sets `max_container` from a setting for each resource, and `inherited` for the others.
pub fn set_max_container(
    queue: &mut Section,
    settings: Vec<(&str, &Rc<Setting>)>,
    inherited: Option<&Quota>,
) -> Option<Quota> {
    settings.iter().for_each(|(_, from)| from.not_needed("it sets no limit"));
    let amounts = amounts(settings);
    let own = Quota::amounts(amounts.iter().map(|(name, amount, _)| (name.clone(), *amount)));
    let quota = Some(own).filter(Quota::is_a_limit)?.over(inherited);
    amounts.iter().for_each(|(.., from)| queue.set_quota("max_container", &quota, from));
    Some(quota)
}
