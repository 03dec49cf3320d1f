//! Applications' lists and proxy users, from the command line, and their refresh.

use super::Secured;
use crate::site::{eventually, finish};
use creel_wire::Code;
use creel_wire::access::{IssueToken, TokenKind, WhoAmI};
use creel_wire::admin::Audit;
use creel_wire::client::{AppReport, Submit, Watch};
use creel_wire::frame::read_cbor;
use creel_wire::hello::Hello;

#[test]
fn a_jobs_flags_say_who_else_may_read_and_change_it() {
    let cluster = Secured::new("");
    for user in ["bob", "vera", "max"] {
        cluster.log_in(user).ok();
    }
    let script = "echo hunter2; echo >began; until [ -e never ]; do sleep 0.05; done";
    let run = cluster.start("--view @ml --modify zed,max", script);
    cluster.await_lines("began", 1);
    for args in ["apps", "status 1", "apps --json", "status 1 --json", "why 1"] {
        assert!(!cluster.by("bob", args).ok().contains("hunter2"), "{args}");
    }
    assert!(cluster.by("vera", "apps").ok().contains("hunter2"));
    cluster.by("bob", "logs 1").fails(1, &["bob may not read the logs"]);
    eventually("the output", || (cluster.by("vera", "logs 1").ok() == "hunter2\n").then_some(()));
    cluster.by("vera", "kill 1").fails(1, &["vera may not change"]);
    cluster.by("max", "kill 1").ok();
    assert!(finish(run).err.contains("killed by max"));
}

#[test]
fn a_strangers_notices_leave_out_what_its_reports_do() {
    let cluster = Secured::new("");
    cluster.client().call(Submit { name: "hunter2".into(), ..Submit::default() }).unwrap();
    let mut stranger = cluster.with(&cluster.login("bob"));
    stranger.call(Watch { app: "1".into() }).unwrap();
    assert_ne!(cluster.client().kill("1").unwrap().diagnostics, "");
    let mut is_over = false;
    while !is_over {
        let notice: AppReport = read_cbor(&stranger.receive().unwrap().body).unwrap();
        assert_eq!((&*notice.name, &*notice.diagnostics), ("", ""));
        is_over = notice.state.is_over();
    }
}

#[test]
fn a_proxy_user_acts_only_for_those_listed_and_from_its_hosts() {
    let cluster = Secured::new("");
    cluster.log_in("hue").ok();
    cluster.log_in("ada").ok();
    let you = cluster.by("hue", "--as ann whoami --json").json();
    assert_eq!([&you["user"], &you["real_user"]], ["ann", "hue"]);
    cluster.by("hue", "--as ann run --detach -q closed true").ok();
    assert_eq!(cluster.app("1").user, "ann");
    cluster.by("hue", "--as bob apps").fails(1, &["hue may not act for bob"]);
    cluster.by("ada", "--as ann apps").fails(1, &["no such proxy user"]);
    assert_eq!(cluster.creel("--as bob whoami").ok(), "bob\n");

    let mut proxy = cluster.dial(Hello::Proxy("ann".into(), Some(cluster.login("hue")))).unwrap();
    let call = IssueToken { kind: TokenKind::Delegation, ..IssueToken::default() };
    let token = proxy.call(call).unwrap().login.token.unwrap();
    let further = cluster.dial(Hello::Proxy("bob".into(), Some(token.clone())));
    assert_eq!(further.unwrap_err().code, Code::Denied);

    cluster.change("groups = [\"staff\"]", "users = [\"*\"]");
    assert_eq!(cluster.by("hue", "--as bob whoami").ok(), "bob\n");
    for user in ["root", "0", "sudoer", &creel_wire::User::current().unwrap().name] {
        cluster.by("hue", &format!("--as {user} apps")).fails(1, &["no proxy user may"]);
    }
    cluster.change("localhost", "127.0.0.2/31");
    assert!(proxy.call(WhoAmI {}).unwrap_err().message.contains("127.0.0.1 is not among"));
    assert_eq!(cluster.with(&token).call(WhoAmI {}).unwrap().real_user.unwrap(), "hue");
}

#[test]
fn a_refresh_holds_for_connections_that_are_open() {
    let cluster = Secured::new("");
    let [mut ada, mut bob] = ["ada", "bob"].map(|user| cluster.with(&cluster.login(user)));
    let mut admins = || [&mut ada, &mut bob].map(|line| line.call(Audit {}).is_ok());
    assert_eq!(admins(), [true, false]);
    cluster.change("groups = [\"ops\"]", "users = [\"bob\"]");
    assert_eq!(admins(), [false, true]);
}

impl Secured {
    fn change(&self, old: &str, new: &str) {
        std::fs::write(self.path("creel.toml"), self.read("creel.toml").replace(old, new)).unwrap();
        self.creel("admin refresh-queues").ok();
    }
}
