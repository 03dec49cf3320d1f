//! `[manager.hadoop]`.

use super::document::{Result, Setting};
use super::{kerberos, standby, value};
use creel_wire::guest::{FileSystem, HadoopConfig, Protection};

const NAMENODE_PORT: u16 = 8020;
const HEADING: &str = "a heading for each, such as [manager.hadoop.file_systems.NAME]";

/// `has_keytab` is whether the manager has a name with which to renew tokens.
pub fn read(section: &Setting, has_keytab: bool) -> Result<HadoopConfig> {
    let mut table = section.table("[manager.hadoop] on a line of its own")?;
    let mut config = HadoopConfig::default();
    let levels = Protection::ALL.map(|level| (level.name(), level));
    table.read("protection", &mut config.protection, value::choice(&levels));
    table.read("file_systems", &mut config.file_systems, |all| {
        if !has_keytab {
            return Err(all.error("renewing tokens takes a keytab; set [manager.kerberos] too"));
        }
        let each = all.table(HEADING)?.rest.into_iter();
        Ok(Vec::from_iter(each.filter_map(|one| one.source.accept(file_system(&one)))))
    });
    table.finish("setting of [manager.hadoop]");
    Ok(config)
}

fn file_system(section: &Setting) -> Result<FileSystem> {
    const NAMENODES: &str = r#"["nn1.example.org:8020", "nn2.example.org:8020"]"#;
    const PRINCIPAL: &str = r#"a principal in quotes, such as "hdfs/_HOST@EXAMPLE.COM""#;
    let mut table = section.table(HEADING)?;
    let (namenodes, principal) = (table.take("namenodes"), table.take("principal"));
    table.finish("setting of a file system (a name with a dot needs quotes)");
    let namenodes =
        namenodes.ok_or_else(|| section.error(format!("set namenodes = {NAMENODES}")))?;
    let principal = principal.ok_or_else(|| section.error(format!("it needs {PRINCIPAL}")))?;
    Ok(FileSystem {
        name: section.key.into(),
        namenodes: standby::places(NAMENODES, Some(NAMENODE_PORT))(&namenodes)?,
        principal: value::parsed(PRINCIPAL, kerberos::principal)(&principal)?,
    })
}
