use creel_trust::kerberos::{Error, Mapped, Principal, Rules};

fn map(rules: &str, principal: &str) -> Result<Mapped, Error> {
    rules.parse::<Rules>().unwrap().map(&principal.parse().unwrap(), "HOME.TEST")
}

#[test]
fn rules_give_what_hadoop_gives() {
    for case in include_str!("rules.txt").lines().skip(1) {
        let [rules, principal, user] = case.split(" | ").collect::<Vec<_>>()[..] else { panic!() };
        assert_eq!(map(rules, principal).map_or("-".into(), |found| found.user), user, "{case}");
    }
}

#[test]
fn without_rules_only_plain_names_of_the_own_realm_are_users() {
    assert_eq!(map(" \r\n", "ann@HOME.TEST").unwrap().user, "ann");
    for other in ["ann/admin@HOME.TEST", "ann@AWAY.TEST"] {
        assert!(map("", other).unwrap_err().to_string().contains(other));
    }
}

#[test]
fn a_name_is_outright_only_where_the_rule_spells_it() {
    for (rules, principal, is_outright) in [
        ("", "root@HOME.TEST", false),
        ("DEFAULT", "root/host@HOME.TEST", false),
        ("RULE:[1:$1]/L", "ROOT@HOME.TEST", false),
        ("RULE:[1:$1]s/.*/$0/", "root@HOME.TEST", false),
        ("RULE:[1:$1]s/x/ro/", "xot@HOME.TEST", false),
        ("RULE:[2:$1/$2](ann/admin)s/.*/root/", "ann/admin@HOME.TEST", true),
        ("RULE:[1:root]", "ann@HOME.TEST", true),
    ] {
        assert_eq!(
            map(rules, principal),
            Ok(Mapped { user: "root".into(), is_outright }),
            "{rules}"
        );
    }
}

#[test]
fn a_bad_rule_is_named_with_its_fault() {
    for (rules, why) in [
        ("default", "`default` is neither"),
        ("DEFAULT\r\nRULE:[1:$1]s/a/b", "`s/a/b`, after `RULE:[1:$1]`,"),
        ("RULE:[1:$2]", "only $0 to $1"),
        ("RULE:[1:$]", "only $0 to $1"),
        ("RULE:[1:$1]s/a/$1/", "only $0 to $0"),
        ("RULE:[1:$1]([a)", "unclosed character class"),
        ("RULE:[1:$1]s/(?!a)//", "look-around"),
        (&"DEFAULT ".repeat(10_001), "at most 10000"),
    ] {
        let error = rules.parse::<Rules>().unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn odd_principals_are_refused_in_plain_text() {
    for odd in ["ann", "@R", "ann@", "a/b/c@R", "a/@R", r"a\@B@R", r"a\/b@R", "a\u{1b}[2J@R"] {
        let error = odd.parse::<Principal>().unwrap_err().to_string();
        assert!(error.contains("NAME@REALM") && !error.contains(char::is_control), "{error}");
    }
}

#[test]
fn only_the_host_of_a_pattern_is_free() {
    assert_eq!(Principal::on_host("creel/_HOST", "Alder.Test"), "creel/alder.test");
    let fits = |name: &str, pattern| name.parse::<Principal>().unwrap().fits(pattern);
    assert!(fits("creel/alder@R", "creel/_HOST@R") && fits("creel/Alder@R", "creel/Alder@R"));
    for other in ["HTTP/alder@R", "creel/alder@S", "creel@R"] {
        assert!(!fits(other, "creel/_HOST@R"), "{other}");
    }
    assert!(!fits("creel/birch@R", "creel/alder@R"));
}
