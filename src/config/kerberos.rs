//! `[manager.kerberos]`. The keytab is opened only when a manager starts, since agents and
//! `creel check` read the same file on other machines.

use super::document::{Result, Setting};
use super::value;
use creel_manager::KerberosConfig;
use creel_trust::kerberos::{Principal, Rules};

pub fn read(section: &Setting) -> Result<KerberosConfig> {
    let mut table = section.table("[manager.kerberos] on a line of its own")?;
    let keytab = table.take("keytab");
    let mut config = KerberosConfig::new(Default::default());
    let example = r#"a principal in quotes, such as "creel/_HOST@EXAMPLE.COM""#;
    table.read("principal", &mut config.principal, value::parsed(example, principal));
    table.read("rules", &mut config.rules, rules);
    table.finish("setting of [manager.kerberos]");
    let missing =
        || section.error(r#"give its keytab, such as keytab = "/etc/creel/creel.keytab""#);
    Ok(KerberosConfig { keytab: value::path(&keytab.ok_or_else(missing)?)?, ..config })
}

pub fn principal(text: &str) -> Result<String, String> {
    let whole = if text.contains('@') { text.into() } else { format!("{text}@REALM") };
    let invalid = |_| format!("{text:?} is not NAME/HOST or NAME/HOST@REALM");
    whole.parse::<Principal>().map(|_| text.trim().into()).map_err(invalid)
}

/// A list, or all in one string as Hadoop has them.
fn rules(setting: &Setting) -> Result<Rules> {
    const EXAMPLE: &str = r#"a list such as ['RULE:[1:$1@$0](.*@EXAMPLE\.COM)s/@.*//']"#;
    let parse = value::parsed(EXAMPLE, str::parse::<Rules>);
    if setting.value.is_str() {
        return parse(setting);
    }
    Ok(setting.list(EXAMPLE)?.filter_map(|item| item.source.accept(parse(&item))).collect())
}
