//! Tokens, access lists, proxy users and the audit log, over TLS on loopback.

mod audit;
mod lists;
mod table;
mod tokens;

use crate::cluster::Cluster;
use crate::site::{Ran, Site, finish};
use creel_storage::depot::line::Line;
use creel_wire::Error;
use creel_wire::access::{IssueToken, TokenKind, WhoAmI};
use creel_wire::hello::Hello;
use creel_wire::login::{Bearer, Login};
use std::io::Write;
use std::process::{Child, Stdio};

/// `vera` is a viewer by her group, `quinn` the admin of one queue, and `hue` a proxy user.
const CONFIG: &str = r#"
[manager]
tls = true
admins = { groups = ["ops"] }
groups_file = "groups"
protected_users = ["sudoer"]
[agent]
shared_account = true
[queues.default]
admin = { users = ["quinn"] }
[queues.closed]
submit = { users = ["ann"] }
[proxies.hue]
groups = ["staff"]
hosts = ["localhost"]
"#;

/// A cluster with TLS, and its public login.
struct Secured(Cluster, Login);

impl std::ops::Deref for Secured {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl Secured {
    /// With more settings of `[manager]`.
    fn new(manager: &str) -> Self {
        let site = Site::new();
        std::fs::write(site.path("groups"), "ops: ada\nml: vera\nstaff: ann, sudoer\n").unwrap();
        let config = CONFIG.replace("[agent]", &format!("{manager}\n[agent]"));
        let cluster = Cluster::at(site, 1, 1, &config);
        // This link is token 1.
        cluster.creel("web").ok();
        let login = cluster.client().call(WhoAmI {}).unwrap().login.unwrap();
        Self(cluster, login)
    }

    fn issue(&self, call: IssueToken) -> Bearer {
        self.client().call(call).unwrap().login.token.unwrap()
    }

    fn login(&self, user: &str) -> Bearer {
        self.issue(login_for(user))
    }

    fn join_token(&self) -> Bearer {
        self.issue(IssueToken { kind: TokenKind::Join, ..IssueToken::default() })
    }

    fn dial(&self, hello: Hello) -> Result<Line, Error> {
        let address = self.1.trust.manager(self.1.managers[0].parse().unwrap());
        let mut line = Line::connect(&address.unwrap()).unwrap();
        line.call(hello).map(|_| line)
    }

    fn with(&self, token: &Bearer) -> Line {
        self.dial(Hello::RemoteClient(token.clone())).unwrap()
    }

    /// Starts `creel` with `input`, in the folder of another machine.
    fn feed(&self, folder: &str, args: &str, input: &str) -> Child {
        let mut command = self.command(&format!("--dir {folder} {args}"));
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child
    }

    /// The text of a new token.
    fn text(&self, flags: &str) -> String {
        self.creel(&format!("admin token --json {flags}")).json()["token"].as_str().unwrap().into()
    }

    /// Logs a user in, in a folder of their name.
    fn log_in(&self, user: &str) -> Ran {
        finish(self.feed(user, "login", &self.text(&format!("--user {user}"))))
    }

    fn by(&self, user: &str, args: &str) -> Ran {
        self.creel(&format!("--dir {user} {args}"))
    }
}

fn login_for(user: &str) -> IssueToken {
    IssueToken { user: Some(user.into()), ..IssueToken::default() }
}
