//! Logging in with a ticket from a real KDC.

#[path = "../../net/trust/tests/kerberos/kdc.rs"]
mod kdc;

use crate::cluster::Cluster;
use crate::site::{Ran, Site, eventually, finish};
use creel_wire::call::{decode_reply, encode_call, split};
use creel_wire::hub::{Event, Hub};
use creel_wire::login::kerberos::{Authenticate, MAX_TICKET_BYTES, Negotiate};
use creel_wire::login::{Login, Role};
use kdc::Kdc;
use std::fs;
use std::os::unix::fs::PermissionsExt;

const MANAGER: &str = "creel/localhost@HOME.TEST";

/// A cluster with Kerberos, and a person on what could be another machine.
struct Realm {
    cluster: Cluster,
    person: Site,
    kdc: Kdc,
}

fn site(kdc: &Kdc) -> Site {
    let mut site = Site::new();
    site.1.extend(kdc.variables().map(|(name, value)| (name, value.into_string().unwrap())));
    site
}

fn config(kdc: &Kdc, rules: &str) -> String {
    format!(
        "[manager]\nadvertise = 'localhost'\n[agent]\nshared_account = true\n\
         [manager.kerberos]\nkeytab = {:?}\nrules = [{rules}]\n",
        kdc.keytab(MANAGER)
    )
}

impl Realm {
    fn new() -> Self {
        let kdc = Kdc::start();
        let cluster = Cluster::at(site(&kdc), 1, 1, &config(&kdc, ""));
        Self { cluster, person: site(&kdc), kdc }
    }

    fn public(&self) -> Login {
        let printed = self.cluster.creel("admin token --public --json").json();
        Login::read(printed["token"].as_str().unwrap().as_bytes()).unwrap()
    }

    fn log_in_with(&self, login: &Login) -> Ran {
        let script = format!("echo {} | ./creel login --json", login.to_text());
        finish(self.person.program("sh").args(["-c", &script]).spawn().unwrap())
    }

    fn log_in(&self, principal: &str) -> Ran {
        self.kdc.kinit(principal, "1h");
        self.log_in_with(&self.public())
    }

    fn saved(&self) -> Option<Login> {
        Login::load(&self.person.dir(), Role::User).unwrap()
    }

    fn token(&self) -> u64 {
        self.saved().unwrap().token.unwrap().id
    }

    fn refresh(&self, config: String) -> Ran {
        fs::write(self.cluster.path("creel.toml"), config).unwrap();
        self.cluster.creel("admin refresh-queues")
    }

    fn set_rules(&self, rules: &str) {
        self.refresh(config(&self.kdc, rules)).ok();
    }
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn a_ticket_gets_a_token_that_outlasts_it() {
    let realm = Realm::new();
    let you = realm.log_in("daemon@HOME.TEST").json();
    assert_eq!(
        (&you["user"], &you["token"]["note"]),
        (&"daemon".into(), &"daemon@HOME.TEST".into())
    );
    realm.kdc.run("kdestroy", &[]);
    let id = realm.person.run("--detach", "true").ok();
    assert_eq!(realm.cluster.app(id.trim()).user, "daemon");
    let is_audited = |line: &str| line.contains("kerberos_login") && line.contains("daemon@HOME");
    eventually("the audit log", || {
        realm.cluster.read("cluster/audit.log").lines().any(is_audited).then_some(())
    });
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn the_next_command_replaces_a_token_that_has_ended() {
    let realm = Realm::new();
    let short = config(&realm.kdc, "").replace("[agent]", "delegation_life = '3s'\n[agent]");
    realm.refresh(short).ok();
    realm.kdc.kinit("ann@HOME.TEST", "1h");
    eventually("a login", || (realm.log_in_with(&realm.public()).code == Some(0)).then_some(()));
    realm.set_rules("");
    realm.kdc.run("kdestroy", &[]);
    let (first, ask) = (realm.token(), || realm.person.creel("whoami"));
    eventually("the token's end", || Some(ask()).filter(|ran| ran.code != Some(0)));
    ask().fails(1, &["kinit"]);

    realm.kdc.kinit("bob@HOME.TEST", "1h");
    ask().fails(1, &["the login is ann's and the ticket bob's"]);
    realm.kdc.kinit("ann@HOME.TEST", "1h");
    assert_eq!(ask().ok(), "ann\n");
    let second = realm.token();
    assert_eq!((ask().ok(), realm.token()), ("ann\n".into(), second));

    realm.cluster.creel(&format!("token cancel {second}")).ok();
    assert_eq!(ask().ok(), "ann\n");
    assert!(first < second && second < realm.token());

    realm.kdc.kinit("bob@HOME.TEST", "1h");
    assert_eq!(realm.person.creel("login --json").json()["user"], "bob");
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn an_old_token_is_replaced_early_if_there_is_a_ticket() {
    let realm = Realm::new();
    realm.log_in("ann@HOME.TEST").ok();
    let (first, mut old) = (realm.token(), realm.saved().unwrap());
    old.kerberos.as_mut().unwrap().stale_ms = 0;
    old.save(&realm.person.dir(), Role::User).unwrap();
    realm.kdc.run("kdestroy", &[]);
    assert_eq!((realm.person.creel("whoami").ok(), realm.token()), ("ann\n".into(), first));
    realm.kdc.kinit("ann@HOME.TEST", "1h");
    realm.person.creel("whoami").ok();
    assert!(realm.token() > first);
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn no_ticket_or_an_expired_one_says_to_kinit() {
    let realm = Realm::new();
    realm.log_in_with(&realm.public()).fails(1, &["No Kerberos credentials", "`kinit`"]);
    assert_eq!(realm.saved(), None);
    realm.kdc.kinit("ann@HOME.TEST", "1s");
    let refusal = || Some(realm.log_in_with(&realm.public())).filter(|ran| ran.code != Some(0));
    eventually("the ticket's end", refusal).fails(1, &["expired", "`kinit`"]);
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn other_realms_and_instances_need_rules_which_a_refresh_brings() {
    let realm = Realm::new();
    for principal in ["Ann@AWAY.TEST", "ann/admin@HOME.TEST"] {
        realm.log_in(principal).fails(1, &[&format!("no rule makes {principal} a user")]);
    }
    realm.set_rules(r"'RULE:[1:$1@$0](.*@AWAY\.TEST)s/@.*///L', 'DEFAULT'");
    realm.refresh(config(&realm.kdc, "'RULE:[1:$2]'")).fails(1, &["creel.toml:7", "$0 to $1"]);
    for principal in ["Ann@AWAY.TEST", "ann/admin@HOME.TEST"] {
        assert_eq!(realm.log_in(principal).json()["user"], "ann");
    }
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn root_and_the_managers_user_take_a_rule_that_names_them() {
    let realm = Realm::new();
    let own = realm.cluster.creel("whoami").ok();
    for rules in ["", "'DEFAULT'", "'RULE:[1:$1]/L'"] {
        realm.set_rules(rules);
        for user in ["root", own.trim()] {
            realm.log_in(&format!("{user}@HOME.TEST")).fails(1, &[&format!("s/.*/{user}/")]);
        }
    }
    realm.set_rules("'RULE:[2:$1/$2@$0](ann/admin@HOME.TEST)s/.*/root/'");
    assert_eq!(realm.log_in("ann/admin@HOME.TEST").json()["user"], "root");
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn a_wrong_or_open_keytab_is_named() {
    let realm = Realm::new();
    let (keytab, other) = (realm.kdc.keytab(MANAGER), site(&realm.kdc));
    let start = |config: String| {
        fs::write(other.path("creel.toml"), config).unwrap();
        other.creel("manager --config creel.toml")
    };
    start(config(&realm.kdc, "") + "principal = 'rm/_HOST'")
        .fails(1, &["No key table entry found for rm/localhost@HOME.TEST", "klist -k"]);

    realm.kdc.run("kadmin.local", &["cpw", "-randkey", MANAGER]);
    realm.log_in("ann@HOME.TEST").fails(1, &["kvno 3", "`ktadd`"]);
    realm.kdc.run("kadmin.local", &["ktadd", "-k", keytab.to_str().unwrap(), MANAGER]);
    realm.log_in("ann@HOME.TEST").ok();

    fs::set_permissions(&keytab, fs::Permissions::from_mode(0o644)).unwrap();
    start(config(&realm.kdc, "")).fails(1, &["chmod 600"]);
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn a_manager_gets_no_ticket_for_a_service_that_the_login_does_not_name() {
    let realm = Realm::new();
    realm.kdc.kinit("ann@HOME.TEST", "1h");
    let mut login = realm.public();
    login.kerberos.as_mut().unwrap().principal = "rm/_HOST@HOME.TEST".into();
    realm.log_in_with(&login).fails(1, &[&format!("the manager is {MANAGER}")]);
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn a_ticket_may_be_far_larger_than_a_hello() {
    let realm = Realm::new();
    let login = realm.public();
    let mut route = creel_wire::route::Route::new(&realm.person.dir(), Role::User, Some(login));
    for (bytes, why) in [(64 << 10, "refuses the ticket"), (MAX_TICKET_BYTES, "98304")] {
        let mut hub = Hub::new().unwrap();
        let conn = route.dial(&mut hub).unwrap();
        let out = hub.output(conn).unwrap();
        encode_call(out, 1, Negotiate).unwrap();
        encode_call(out, 2, Authenticate { ticket: vec![0x60; bytes].into(), user: None }).unwrap();
        let refusal = loop {
            match hub.next_event() {
                Some(Event::Frame(_, ref frame)) if let Ok((2, reply)) = split(&frame.body) => {
                    break decode_reply::<Authenticate>(reply).err().unwrap();
                }
                Some(Event::Closed(_, why)) => break why,
                Some(_) => {}
                None => hub.wait(None).unwrap(),
            }
        };
        assert!(refusal.message.contains(why), "{refusal}");
    }
}

#[test]
fn a_cluster_without_kerberos_says_how_else_to_log_in() {
    let cluster = Cluster::with_config(1, 1, "[manager]\ntls = true");
    let (command, person) = (cluster.creel("admin token --public").ok(), Site::new());
    let command = command.replace("| creel", "| ./creel");
    finish(person.program("sh").args(["-c", &command]).spawn().unwrap())
        .fails(1, &["no Kerberos", "--user NAME"]);
}
