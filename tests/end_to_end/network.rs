//! A networked cluster on loopback: agents and users with folders of their own, tokens and TLS.

use crate::cluster::Cluster;
use crate::site::{Ran, Site, eventually, finish, signal};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustix::process::Signal;
use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Runs a printed command as on another machine: with the folder `name`.
fn elsewhere(site: &Site, name: &str, script: &str) -> Command {
    let mut command = site.program("sh");
    let path = format!("{}:{}", site.path("").display(), std::env::var("PATH").unwrap());
    command.args(["-c", script]).env("PATH", path).env("CREEL_DIR", site.path(name));
    command
}

fn as_user(site: &Site, script: &str) -> Ran {
    finish(elsewhere(site, "laptop", script).spawn().unwrap())
}

/// Joins the node `far`, logs in, and uses every kind of connection.
fn work_from_afar(cluster: &Cluster, agent_flags: &str) {
    let join = format!(
        "{} --name far --label far {agent_flags}",
        cluster.creel("admin token --agent").ok().trim()
    );
    let log = File::create(cluster.path("far.log")).unwrap();
    let mut agent = elsewhere(cluster, "far", &join).stderr(log).spawn().unwrap();
    eventually("the node", || {
        assert!(agent.try_wait().unwrap().is_none(), "{}", cluster.read("far.log"));
        cluster.read("far.log").contains("is ready").then_some(())
    });
    let me = creel_wire::User::current().unwrap().name;
    as_user(cluster, &cluster.creel(&format!("admin token --user {me}")).ok()).ok();
    let job = "echo sent >note; creel run -n 2 --label far --file note -- sh -c 'echo $NM_HOST $(cat note)'";
    assert_eq!(as_user(cluster, job).ok(), "far sent\n".repeat(2));
    signal(cluster.read("far/nodes/far/agent.pid").trim().parse().unwrap(), Signal::TERM);
    assert!(agent.wait().unwrap().success());
    assert_eq!(as_user(cluster, "creel logs last").ok(), "far sent\n".repeat(2));
}

#[test]
fn a_node_and_a_user_join_by_the_printed_commands_and_every_port_speaks_tls() {
    let cluster = Cluster::with_config(2, 1, "[manager]\ntls = true");
    work_from_afar(&cluster, "");
    assert_eq!(cluster.run("", "echo $NM_HOST").ok(), "n\n");

    let mut client = cluster.client();
    for server in [client.welcome().address.unwrap(), client.nodes().unwrap()[0].contact.address] {
        let (mut hello, mut answer) = (Vec::new(), Vec::new());
        creel_wire::call::encode_call(&mut hello, 0, creel_wire::hello::Hello::Client).unwrap();
        let mut stream = std::net::TcpStream::connect(server).unwrap();
        stream.write_all(&hello).unwrap();
        stream.read_to_end(&mut answer).unwrap();
        assert_eq!(answer[0], 21, "a TLS alert");
    }
}

/// Writes `NAME.pem` for each name, and gives the authority that has signed them.
fn certify(site: &Site, names: &[&str]) -> String {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    for &name in names {
        let key = KeyPair::generate().unwrap();
        let own =
            CertificateParams::new([name.into()]).unwrap().signed_by(&key, &authority).unwrap();
        fs::write(site.path(format!("{name}.pem")), own.pem() + &key.serialize_pem()).unwrap();
        fs::set_permissions(site.path(format!("{name}.pem")), Permissions::from_mode(0o600))
            .unwrap();
    }
    authority.pem()
}

fn own_certificates(manager: &str, node: &str) -> String {
    let [manager, node] = [manager, node]
        .map(|name| format!("certificate = '{name}.pem'\nprivate_key = '{name}.pem'\n"));
    format!("[manager]\nadvertise = 'localhost'\nauthority = 'ca.pem'\n{manager}[agent]\n{node}")
}

#[test]
fn an_operators_own_certificates_are_accepted_if_callers_would_accept_them() {
    let (site, config) = (Site::new(), own_certificates);
    let authority = certify(&site, &["localhost", "n", "far"]);
    let authority = format!("\u{feff}Our authority\n{authority}").replace('\n', "\r\n");
    fs::write(site.path("ca.pem"), authority).unwrap();
    for (manager, node) in [("far", "n"), ("localhost", "far")] {
        fs::write(site.path("wrong.toml"), config(manager, node)).unwrap();
        site.creel("up --name n --config wrong.toml")
            .fails(1, &["would refuse", "not valid for name"]);
    }
    fs::write(site.path("far.toml"), config("localhost", "far")).unwrap();
    work_from_afar(&Cluster::at(site, 1, 1, &config("localhost", "n")), "--config far.toml");
}

#[test]
fn a_job_runs_though_the_authorities_are_more_than_a_pipe_holds() {
    let site = Site::new();
    let authority = certify(&site, &["localhost", "n"]);
    fs::write(site.path("ca.pem"), authority.repeat(300)).unwrap();
    let cluster = Cluster::at(site, 1, 1, &own_certificates("localhost", "n"));
    for _ in 0..2 {
        assert_eq!(cluster.run("", "echo ran").ok(), "ran\n");
    }
}
