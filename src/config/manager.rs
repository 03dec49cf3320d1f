//! `[manager]`, `[users.NAME]` and `[[placement]]`.

use super::document::{Result, Setting};
use super::origins::Origins;
use super::{groups, hosts, topology, value};
use creel_manager::{Config, Placement, Rule, Section};
use creel_wire::units::parse_memory;

pub const PLACEMENTS: [(&str, Placement); 3] =
    [("first", Placement::First), ("spread", Placement::Spread), ("pack", Placement::Pack)];

pub fn read<'a>(
    section: &Setting<'a>,
    config: &mut Config,
    origins: &mut Origins<'a>,
) -> Result<()> {
    let mut table = section.table("[manager] on a line of its own")?;
    origins.note(Section::Manager, section, &table);
    super::network::read(&mut table, config);
    table.read("shards", &mut config.shards, value::count::<usize>);
    table.read("resources", &mut config.resources, value::names(r#"["gpu"]"#));
    table.read("max_attempts", &mut config.max_attempts, value::count::<u16>);
    table.read("max_apps", &mut config.max_apps, value::count::<usize>);
    let bytes = |text: &str| parse_memory(text).map(|mib| mib.saturating_mul(1 << 20));
    table.read("max_user_state", &mut config.max_user_state, value::parsed(value::MEMORY, bytes));
    table.read("max_finished_apps", &mut config.max_finished_apps, value::count::<usize>);
    table.read("user_max_running", &mut config.user_max_running, value::count::<u32>);
    table.read("placement", &mut config.placement, value::choice(&PLACEMENTS));
    table.read("reservations", &mut config.reservations, value::switch);
    table.read("preemption", &mut config.preemption, value::switch);
    table.read("shared_labels", &mut config.shared_labels, value::names(r#"["ssd"]"#));
    table.read("admins", &mut config.admins, value::acl);
    table.read("groups_file", &mut config.groups, groups::table);
    table.read("include_file", &mut config.node_lists.include, hosts::list);
    table.read("exclude_file", &mut config.node_lists.exclude, hosts::list);
    for (key, time) in [
        ("exclude_deadline", &mut config.node_lists.deadline),
        ("locality_delay", &mut config.locality_delay),
        ("preemption_notice", &mut config.preemption_notice),
        ("heartbeat", &mut config.heartbeat),
        ("node_expiry", &mut config.node_expiry),
        ("master_expiry", &mut config.master_expiry),
        ("container_expiry", &mut config.container_expiry),
        ("polling_expiry", &mut config.polling_expiry),
        ("key_lifetime", &mut config.key_lifetime),
    ] {
        table.read(key, time, value::duration);
    }
    super::security::read(&mut table, &mut config.security);
    let has_keytab = table.rest.iter().any(|setting| setting.key == "kerberos");
    table.read("kerberos", &mut config.kerberos, super::kerberos::read);
    table.read("hadoop", &mut config.hadoop, |section| super::hadoop::read(section, has_keytab));
    table.read("zookeeper", &mut config.standby, super::standby::read);
    table.read("depot", &mut config.depot_place, super::standby::depot);
    super::depot::read(&mut table, &mut config.depot);
    let topology = match (table.take("topology_file"), table.take("topology_script")) {
        (Some(_), Some(script)) => Some(Err(script.error("topology_file is set too; keep one"))),
        (Some(file), None) => Some(topology::table(&file)),
        (None, script) => script.as_ref().map(topology::script),
    };
    if let Some(topology) = topology.and_then(|read| section.source.accept(read)) {
        config.topology = topology;
    }
    table.finish("setting of [manager]");
    Ok(())
}

pub fn read_users<'a>(
    section: &Setting<'a>,
    config: &mut Config,
    origins: &mut Origins<'a>,
) -> Result<()> {
    const EXAMPLE: &str = "a heading for each user, such as [users.alice]";
    for user in section.table(EXAMPLE)?.rest {
        let Some(mut table) = user.source.accept(user.table(EXAMPLE)) else { continue };
        origins.note(Section::User(user.key.into()), &user, &table);
        let mut limit: Option<u32> = None;
        table.read("max_running", &mut limit, value::count::<u32>);
        config.max_running_by_user.extend(limit.map(|limit| (user.key.into(), limit)));
        table.finish("setting of a user (a name with a dot needs quotes)");
    }
    Ok(())
}

pub fn read_rules<'a>(
    section: &Setting<'a>,
    config: &mut Config,
    origins: &mut Origins<'a>,
) -> Result<()> {
    const EXAMPLE: &str =
        "[[placement]] above each rule; the strategy of that name goes under [manager]";
    for heading in section.list(EXAMPLE)? {
        let Some(mut table) = heading.source.accept(heading.table(EXAMPLE)) else { continue };
        origins.note(Section::Rule(config.rules.len()), &heading, &table);
        let mut rule = Rule::default();
        table.read("users", &mut rule.users, condition);
        table.read("groups", &mut rule.groups, condition);
        table.read("names", &mut rule.names, condition);
        table.read(
            "queue",
            &mut rule.queue,
            value::text(r#"a path in quotes, such as "teams.{user}""#),
        );
        table.read("create", &mut rule.create, value::switch);
        table.read("reject", &mut rule.reject, value::switch);
        table.finish("setting of a placement rule");
        config.rules.push(rule);
    }
    Ok(())
}

fn condition(setting: &Setting) -> Result<Vec<String>> {
    if setting.value.as_array().is_some_and(|names| names.is_empty()) {
        return Err(setting.error("an empty list could mean all or none; fill it, or remove it"));
    }
    value::names(r#"["alice", "bob"]"#)(setting)
}
