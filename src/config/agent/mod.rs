//! `[agent]`.

mod files;
mod health;
mod limits;
mod logs;

use super::document::{Result, Setting};
use super::{Settings, value};
use creel_wire::units::{self, GPU, MAX_AMOUNT};
use std::collections::BTreeMap;

/// A file with no `[manager]` cannot know the cluster's resources, which the join then checks.
pub fn read(section: &Setting, settings: &mut Settings, has_manager: bool) -> Result<()> {
    let mut table = section.table("[agent] on a line of its own")?;
    let config = &mut settings.agent;
    settings.memory_given = table.rest.iter().any(|setting| setting.key == "mem");
    table.read("name", &mut config.name, value::parsed("a name in quotes", value::node_name));
    table.read("rack", &mut config.rack, value::parsed(r#""/rack1""#, value::rack));
    table.read("cpus", &mut config.millicores, value::parsed(value::CORES, value::node_cores));
    table.read("mem", &mut config.memory_mib, value::parsed(value::MEMORY, value::node_memory));
    let known = has_manager.then_some(&settings.manager.resources[..]);
    table.read("resources", &mut config.resources, |setting| {
        let offers = setting.table("amounts by name, such as { gpu = 2 }")?.rest;
        Ok(Vec::from_iter(offers.iter().filter_map(|one| one.source.accept(offer(one, known)))))
    });
    table.read("label", &mut config.label, value::parsed(r#""ssd""#, value::label));
    table.read("gpu_model", &mut config.gpu_model, value::text(r#"a name such as "A100""#));
    table.read("grace", &mut config.grace, value::duration);
    table.read("keeper_idle", &mut config.keeper_idle, value::duration);
    table.read(
        "listen",
        &mut config.listen,
        value::parsed(super::network::ADDRESS, super::network::address),
    );
    table.read("shuffle_port", &mut config.service_ports, |setting| {
        let port = Some(value::count::<u16>(setting)?).filter(|&port| port != 0);
        Ok(BTreeMap::from_iter(port.map(|port| (creel_hadoop::shuffle::NAME.into(), port))))
    });
    let files = super::network::files(&mut table, ["certificate", "private_key"]);
    config.certificate = files.map(|files| files.map(Into::into));
    table.read("keytab", &mut config.keytab, |setting| {
        value::path(setting).map(creel_wire::OsText::from)
    });
    table.read("min_uid", &mut config.accounts.min_uid, value::count::<u32>);
    table.read("system_users", &mut config.accounts.system_users, value::names(r#"["hive"]"#));
    table.read("shared_account", &mut config.shared_account, value::switch);
    table.read("disks", &mut config.disks, |setting| {
        let disks = setting.list(r#"["/disk1", "/disk2"]"#)?;
        disks.map(|disk| value::path(&disk).map(Into::into)).collect::<Result<Vec<_>>>()
    });
    table.read("pass_env", &mut config.pass_env, variables);
    table.read("limits", &mut (), |section| limits::read(section, &mut config.limits));
    table.read("files", &mut (), |section| files::read(section, &mut config.files));
    table.read("logs", &mut (), |section| logs::read(section, &mut config.logs));
    table.read("health", &mut (), |section| health::read(section, &mut config.health));
    table.finish("setting of [agent]");
    Ok(())
}

fn variables(setting: &Setting) -> Result<Vec<String>> {
    let names = value::names(r#"["PATH", "JAVA_HOME"]"#)(setting)?;
    let is_odd = |c: char| "=,*\0".contains(c) || c.is_whitespace();
    match names.iter().find(|name| name.is_empty() || name.contains(is_odd)) {
        Some(name) => Err(setting.error(format!("{name:?} is not one variable's name; list each"))),
        None => Ok(names),
    }
}

fn offer(offer: &Setting, known: Option<&[String]>) -> Result<(String, u32)> {
    if known.is_some_and(|known| !known.iter().any(|name| name == offer.key)) {
        return Err(offer.error("unknown resource; add it to `resources` under [manager]"));
    }
    let amount = match offer.key {
        GPU => value::parsed("a number of GPUs, such as 4", units::parse_node_gpus)(offer)?,
        _ => value::count(offer)?,
    };
    if amount > MAX_AMOUNT {
        return Err(offer.error(format!("a node can have at most {MAX_AMOUNT}")));
    }
    Ok((offer.key.into(), amount))
}
