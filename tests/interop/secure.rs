//! Stock clients with SASL's protection, with tickets, and on an HDFS that takes only those.

#[path = "../../net/trust/tests/kerberos/kdc.rs"]
mod kdc;

use crate::mapreduce::{texts, wordcount};
use crate::rig::{Hadoop, Hdfs};
use crate::site::{Site, eventually};
use creel_hadoop::credentials::Credentials;
use creel_hadoop::records::ContainerLaunchContext;
use creel_hadoop::renewal;
use creel_wire::User;
use creel_wire::client::Submit;
use kdc::Kdc;
use rustix::process::Signal;
use std::net::TcpListener;

const MANAGER: &str = "creel/localhost@HOME.TEST";
const HDFS: &str = "hdfs/localhost@HOME.TEST";
const WITH_TICKET: &str = "unset HADOOP_TOKEN_FILE_LOCATION";

fn java_options(kdc: &Kdc) -> String {
    format!("-Djava.security.krb5.conf={}", kdc.path("krb5.conf").display())
}

/// A site whose programs know only this KDC, and have this user's ticket.
fn site(kdc: &Kdc, user: &str) -> Site {
    let mut site = Site::new();
    site.1.extend(kdc.variables().map(|(name, value)| (name, value.into_string().unwrap())));
    site.1.push(("JAVA_TOOL_OPTIONS", java_options(kdc)));
    kdc.kinit(&format!("{user}@HOME.TEST"), "1h");
    site
}

fn config(kdc: &Kdc, more: &str) -> String {
    let keytab = kdc.keytab(MANAGER);
    format!("[manager.kerberos]\nkeytab = {keytab:?}\nprincipal = {MANAGER:?}\n{more}")
}

/// Its tokens lapse in 30 seconds unless they are renewed. Gives its name node's address too.
fn hdfs(site: &Site, kdc: &Kdc) -> (Hdfs, String) {
    let mut settings = Vec::from(
        [
            "hadoop.security.authentication=kerberos",
            "hadoop.rpc.protection=privacy",
            "dfs.block.access.token.enable=true",
            "dfs.namenode.delegation.token.renew-interval=30000",
            "dfs.permissions.enabled=false",
            "ignore.secure.ports.for.testing=true",
        ]
        .map(String::from),
    );
    for daemon in ["namenode", "datanode"] {
        settings.push(format!("dfs.{daemon}.kerberos.principal={HDFS}"));
        settings.push(format!("dfs.{daemon}.keytab.file={}", kdc.keytab(HDFS).display()));
    }
    let hdfs = Hdfs::start(site, &settings);
    let core = site.read("hdfs/conf/core-site.xml");
    let address = core.split_once("hdfs://").unwrap().1.split('<').next().unwrap();
    (hdfs, address.replace("127.0.0.1", "localhost"))
}

fn listing(namenodes: &[&str]) -> String {
    format!(
        "[manager.hadoop.file_systems.main]\nnamenodes = {namenodes:?}\nprincipal = 'hdfs/_HOST'"
    )
}

/// How often the name node has let the manager do this to a token.
fn audited(hadoop: &Hadoop, verb: &str) -> usize {
    let (log, command) = (hadoop.read("hdfs/namenode.log"), format!("cmd={verb}DelegationToken"));
    let words = ["allowed=true", MANAGER, &command];
    log.lines().filter(|line| words.iter().all(|word| line.contains(word))).count()
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn a_job_runs_with_every_call_encrypted() {
    let hadoop = Hadoop::at(Site::new(), "[manager.hadoop]\nprotection = 'privacy'", None);
    let counts = texts(&hadoop, 1);
    assert_eq!(hadoop.sh(&wordcount("$PWD", "")).ok(), counts);
}

#[test]
#[ignore = "needs Hadoop and a KDC; run .ci/interop"]
fn tickets_and_tokens_work_at_each_level_and_a_proxy_user_needs_leave() {
    let kdc = Kdc::start();
    let more = "[manager.hadoop]\nprotection = 'authentication'\n\
        [proxies.ann]\nusers = ['bob']\nhosts = ['127.0.0.1']";
    let hadoop = Hadoop::at(site(&kdc, "ann"), &config(&kdc, more), None);
    let set = |file: &str, key: &str, value: &str| {
        let property = format!("<property><name>{key}</name><value>{value}</value></property>");
        let (path, end) = (format!("conf/{file}-site.xml"), "</configuration>");
        let text = hadoop.read(&path).replace(end, &(property + end));
        std::fs::write(hadoop.path(path), text).unwrap();
    };
    set("core", "hadoop.security.authentication", "kerberos");
    for level in ["authentication", "integrity", "privacy"] {
        set("core", "hadoop.rpc.protection", level);
        let listed = hadoop.sh(&format!("yarn node -list; {WITH_TICKET}; yarn node -list")).ok();
        assert_eq!(listed.matches("Total Nodes:2").count(), 2, "{level}: {listed}");
    }
    let acting_for = |user: &str| {
        hadoop.sh(&format!("{WITH_TICKET}; HADOOP_PROXY_USER={user} mapred queue -showacls"))
    };
    assert!(acting_for("bob").ok().contains("bob"));
    let refused = acting_for("eve");
    assert!(
        refused.code != Some(0) && refused.err.contains("AccessControlException"),
        "{refused:?}"
    );
    let refused = hadoop.sh("yarn rmadmin -refreshQueues");
    assert!(refused.code != Some(0) && refused.err.contains("ann is neither"), "{refused:?}");
}

#[test]
#[ignore = "needs Hadoop and a KDC; run .ci/interop"]
fn a_job_on_a_secure_hdfs_outlasts_its_tokens_first_expiry_and_the_manager() {
    let (kdc, user) = (Kdc::start(), User::current().unwrap().name);
    let site = site(&kdc, &user);
    let (hdfs, namenode) = hdfs(&site, &kdc);
    let more = format!("rules = ['RULE:[1:$1]({user})s/.*/{user}/']\n{}", listing(&[&namenode]));
    let mut hadoop = Hadoop::at(site, &config(&kdc, &more), Some(hdfs));
    let counts = texts(&hadoop, 2);
    // It leaves room for the job's master, and none for its maps.
    let blocker = hadoop.creel("run --detach -n 2 --mem 5G -- sleep infinity").ok();
    let options = ["yarn.app.mapreduce.am", "mapreduce.map", "mapreduce.reduce"]
        .map(|part| format!("-D{part}.env.JAVA_TOOL_OPTIONS={}", java_options(&kdc)));
    let options = options.join(" ") + " -Dmapreduce.map.memory.mb=4096";
    let mut job = hadoop.start(&format!("{WITH_TICKET}\n{}", wordcount("", &options)));

    // Each comes at half the time that is left, so the third is after the first expiry.
    job.until("the master to answer", |ran| ran.err.contains("map 0%").then_some(()));
    job.until("three renewals", |_| (audited(&hadoop, "renew") >= 3).then_some(()));
    hadoop.end_manager(Signal::KILL);
    let before = audited(&hadoop, "renew");
    hadoop.start_manager();
    job.until("the next manager's renewal", |_| (audited(&hadoop, "renew") > before).then_some(()));
    assert_eq!(audited(&hadoop, "cancel"), 0);
    hadoop.creel(&format!("kill {blocker}")).ok();
    assert_eq!(job.finish().ok(), counts);
    eventually("the token's end", || (audited(&hadoop, "cancel") == 1).then_some(()));
}

#[test]
#[ignore = "needs Hadoop and a KDC; run .ci/interop"]
fn a_token_is_taken_only_to_the_listed_name_nodes_and_ends_with_its_last_holder() {
    let kdc = Kdc::start();
    let site = site(&kdc, "ann");
    let (hdfs, namenode) = hdfs(&site, &kdc);
    let [broken, unlisted] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let first = broken.local_addr().unwrap().to_string();
    std::thread::spawn(move || broken.incoming().for_each(drop));
    let hadoop = Hadoop::at(site, &config(&kdc, &listing(&[&first, &namenode])), Some(hdfs));
    hadoop.sh(&format!("hadoop dtutil get hdfs://{namenode} -renewer creel -format java got")).ok();
    let got = Credentials::read(&std::fs::read(hadoop.path("got")).unwrap()).unwrap();
    let submit = |service: &str, password: Option<&[u8]>| {
        let mut credentials = got.clone();
        let token = &mut credentials.tokens[0].1;
        token.service = service.into();
        token.password = password.unwrap_or(&token.password).into();
        let tokens = Some(credentials.to_bytes());
        let master = ContainerLaunchContext { tokens, ..Default::default() };
        let payload = renewal::payload(&master, true).unwrap().into();
        hadoop.client().call(Submit { payload, ..Submit::default() }).unwrap().app.to_string()
    };
    let await_log = |words: &str| {
        eventually(words, || hadoop.read("daemons.log").contains(words).then_some(()));
    };
    submit(&unlisted.local_addr().unwrap().to_string(), None);
    let forger = submit("ha-hdfs:main", Some(b"a guess"));
    let holders = [submit("ha-hdfs:main", None), submit(&namenode, None)];
    await_log(&format!("cannot renew the token for main of {forger}"));
    await_log(&format!("renewed the token for main of {}", holders[0]));
    for app in [&forger, &holders[0]] {
        hadoop.client().kill(app).unwrap();
    }
    await_log(&format!("renewed the token for main of {}", holders[1]));
    assert_eq!(audited(&hadoop, "cancel"), 0);
    hadoop.client().kill(&holders[1]).unwrap();
    eventually("the token's end", || (audited(&hadoop, "cancel") == 1).then_some(()));
    unlisted.set_nonblocking(true).unwrap();
    assert!(unlisted.accept().is_err(), "the manager has called what a token names");
}
