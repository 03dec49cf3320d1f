//! Kerberos' keys, which are in two files.

use crate::{import, properties, run, site};

const SITE: &str = "resourcemanager.scheduler.class=FifoScheduler
    resourcemanager.principal=rm/_HOST@A.TEST
    resourcemanager.keytab=/etc/rm.keytab
    nodemanager.keytab=/etc/nm.keytab";

fn core(lines: &str) -> (&'static str, String) {
    ("core-site.xml", properties("hadoop.security.", lines))
}

#[test]
fn the_principal_keytab_and_rules_are_carried() {
    let rules = r"auth_to_local=&#10; RULE:[1:$1@$0](.*@\QB.TEST\E)s/@.*///L&#13;&#10; DEFAULT";
    import(&[site(SITE), core(&format!("authentication=Kerberos\n{rules}"))])
        .is(r#"
        queues.default.order = "fifo"
        [manager.kerberos]
        principal = "rm/_HOST@A.TEST"
        keytab = "/etc/rm.keytab"
        rules = ['RULE:[1:$1@$0](.*@\QB.TEST\E)s/@.*///L', "DEFAULT"]"#)
        .says("nodemanager.keytab", "not needed", "token");
}

#[test]
fn a_principal_means_nothing_while_kerberos_is_off() {
    import(&[site(SITE), core("authentication=simple")])
        .is(r#"queues.default.order = "fifo""#)
        .says("resourcemanager.principal", "not needed", "not kerberos");
}

#[test]
fn a_bad_rule_fails_with_its_file_and_line() {
    let bad = core("authentication=kerberos\nauth_to_local=RULE:[1:$2]");
    let output = run(&[site(SITE), bad], &["."]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("core-site.xml:3"), "{said}");
}
