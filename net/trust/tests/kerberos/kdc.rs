//! A real KDC on loopback, with its own folder and settings. It serves two realms, and users of
//! `AWAY.TEST` may call services of `HOME.TEST`.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

const REALMS: [&str; 2] = ["HOME.TEST", "AWAY.TEST"];

pub struct Kdc {
    dir: TempDir,
    server: Option<Child>,
}

impl Kdc {
    pub fn start() -> Self {
        let mut kdc = Self { dir: tempfile::tempdir().unwrap(), server: None };
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let realms = REALMS.map(|realm| {
            let file = kdc.path(realm);
            let file = file.display();
            format!(
                "{realm} = {{\nkdc = {address}\ndatabase_name = {file}\nkey_stash_file = {file}.key\n\
                 kdc_listen = \"\"\nkdc_tcp_listen = {address}\n}}\n"
            )
        });
        let settings = format!(
            "[libdefaults]\ndefault_realm = HOME.TEST\ndns_lookup_kdc = false\n\
             dns_lookup_realm = false\ndns_uri_lookup = false\ndns_canonicalize_hostname = false\n\
             rdns = false\nudp_preference_limit = 1\n\
             [logging]\ndefault = FILE:/dev/null\nkdc = STDERR\n[realms]\n{}",
            realms.concat()
        );
        std::fs::write(kdc.path("krb5.conf"), settings).unwrap();
        for realm in REALMS {
            kdc.run("kdb5_util", &["-r", realm, "-P", "master", "create", "-s"]);
            kdc.run(
                "kadmin.local",
                &["-r", realm, "addprinc", "-pw", "x", "krbtgt/HOME.TEST@AWAY.TEST"],
            );
        }
        let mut server = kdc.command("krb5kdc");
        server.args(["-n", "-r", REALMS[0], "-r", REALMS[1]]).stderr(Stdio::piped());
        let log = kdc.server.insert(server.spawn().unwrap()).stderr.take().unwrap();
        let mut lines = BufReader::new(log).lines().map_while(Result::ok);
        let is_ready = |line: String| {
            eprintln!("{line}");
            line.contains("commencing operation")
        };
        assert!(lines.any(is_ready), "the KDC did not start");
        std::thread::spawn(|| lines.for_each(|line| eprintln!("{line}")));
        kdc
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// What keeps a program to this KDC and its ticket cache, and off the machine's own.
    pub fn variables(&self) -> [(&'static str, OsString); 5] {
        [
            ("KRB5_CONFIG", "krb5.conf"),
            ("KRB5_KDC_PROFILE", "krb5.conf"),
            ("KRB5CCNAME", "tickets"),
            ("KRB5_CLIENT_KTNAME", "absent"),
            ("KRB5RCACHEDIR", ""),
        ]
        .map(|(variable, name)| (variable, self.path(name).into()))
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.envs(self.variables()).env("PATH", "/usr/sbin:/usr/bin").stdin(Stdio::null());
        command
    }

    pub fn run(&self, program: &str, arguments: &[&str]) {
        let output = self.command(program).args(arguments).output().expect("run .ci/kerberos");
        assert!(output.status.success(), "{program} {arguments:?}: {output:?}");
    }

    /// The keytab of a principal, which is made the first time.
    pub fn keytab(&self, principal: &str) -> PathBuf {
        let keytab = self.path(&format!("{}.keytab", principal.replace('/', "_")));
        if !keytab.exists() {
            let realm = principal.split_once('@').unwrap().1;
            self.run("kadmin.local", &["-r", realm, "addprinc", "-randkey", principal]);
            self.run(
                "kadmin.local",
                &["-r", realm, "ktadd", "-k", keytab.to_str().unwrap(), principal],
            );
        }
        keytab
    }

    /// Replaces the cache's tickets with this principal's, for a lifetime such as `1h`.
    pub fn kinit(&self, principal: &str, lifetime: &str) {
        let keytab = self.keytab(principal);
        self.run("kinit", &["-l", lifetime, "-k", "-t", keytab.to_str().unwrap(), principal]);
    }
}

impl Drop for Kdc {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            let _ = server.kill().and_then(|()| server.wait());
        }
    }
}
