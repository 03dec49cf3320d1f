//! The manager's principal and keytab, and the rules of `core-site.xml`.

use super::draft::Section;
use super::properties::Properties;
use super::setting::{Ledger, Setting};
use super::xml::Element;
use creel_trust::kerberos::Rules;
use std::rc::Rc;

pub fn convert(
    properties: &Properties,
    core: Option<&Element>,
    ledger: &Ledger,
    manager: &mut Section,
) {
    let Some(principal) = properties.peek("yarn.resourcemanager.principal") else { return };
    // Most of `core-site.xml` is not about YARN, so only what is read here enters the report.
    let shared =
        core.map(|core| Properties::new(std::slice::from_ref(core), None, &Ledger::default()));
    let get = |name: &str| {
        let key = format!("hadoop.security.{name}");
        properties.get(&key).cloned().or_else(|| {
            let found = shared.as_ref()?.peek(&key)?;
            Some(ledger.add(key, &found.raw, &found.place))
        })
    };
    let method = get("authentication");
    method.iter().for_each(|from| from.not_needed("only [manager.kerberos] turns Kerberos on"));
    let is_on = method.map_or(core.is_none(), |from| from.text().eq_ignore_ascii_case("kerberos"));
    let keytab = properties.peek("yarn.resourcemanager.keytab");
    if !is_on {
        let off = "hadoop.security.authentication is not kerberos";
        return keytab.into_iter().chain([principal]).for_each(|from| from.not_needed(off));
    }

    let mut table = manager.beneath("kerberos", Some(principal));
    // This fails the import if the value has a variable that nothing sets.
    properties.get(&principal.key);
    table.set("principal", principal.text(), principal);
    match properties.get("yarn.resourcemanager.keytab") {
        Some(from) => table.set("keytab", from.text(), from),
        None => table.imply("keytab", "/etc/krb5.keytab"),
    }
    keytab.iter().for_each(|from| from.caveat("only the manager's user may read it"));
    match get("auth_to_local") {
        Some(from) => rules(&from, &mut table),
        None => principal.caveat("no auth_to_local was found, so NAME/HOST principals are nobody"),
    }
    if let Some(from) = get("auth_to_local.mechanism") {
        match from.text().eq_ignore_ascii_case("hadoop") {
            true => from.not_needed("rules always work so"),
            false => from.not_supported("a principal that no rule makes a plain name is refused"),
        }
    }
    manager.nest("kerberos", table);
}

fn rules(from: &Rc<Setting>, table: &mut Section) {
    match from.text().parse::<Rules>() {
        Ok(rules) => table.set("rules", Vec::from_iter(rules.texts()), from),
        Err(error) => from.fail(error),
    }
}
