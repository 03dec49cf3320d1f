//! What the audit log has, and what neither it nor anything else may have.

use super::Secured;
use crate::site::{eventually, finish, signal};
use creel_wire::User;
use creel_wire::hello::Hello;
use creel_wire::login::Login;
use rustix::process::Signal;
use serde_json::Value;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

impl Secured {
    /// The log, once it has a line with this action.
    fn audit_until(&self, action: &str) -> Vec<Value> {
        let is_whole = |log: &String| log.ends_with('\n') && log.contains(&format!("\"{action}\""));
        let log = eventually(action, || Some(self.read("cluster/audit.log")).filter(is_whole));
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[test]
fn the_log_says_who_did_what_from_where_and_what_was_refused() {
    let cluster = Secured::new("");
    cluster.log_in("ann").ok();
    cluster.log_in("hue").ok();
    let app = cluster.creel("run --detach sleep 1000").ok();
    cluster.by("hue", "--as ann kill 1").fails(1, &["may not"]);
    cluster.by("ann", "apps").ok();
    cluster.by("ann", "logs 1").fails(1, &["may not"]);
    cluster.creel("move last closed").ok();
    cluster.creel("kill last").ok();
    cluster.creel("logs 1").ok();
    cluster.dial(Hello::Client).unwrap_err();
    cluster.by("ann", "logout").ok();
    cluster.creel("admin refresh-queues").ok();

    let (log, own) = (cluster.audit_until("refresh_queues"), User::current().unwrap().name);
    let brief = |line: &Value| {
        assert_eq!(line["version"], 1);
        line["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        let from = line["from"].as_str().and_then(|from| from.split(':').next());
        let fields = ["action", "user", "real_user", "target", "detail", "refused"];
        let words = fields.iter().filter_map(|field| line[field].as_str()).chain(from);
        let words = words.map(|word| if word == own { "ME" } else { word });
        Vec::from_iter(words).join(" ").replace(app.trim(), "APP")
    };
    let mut lines = Vec::from_iter(log.iter().map(brief));
    lines.dedup();
    let link = format!("issue_token ME token 1 link {own}");
    let expected = [
        &*link,
        "issue_token ME token 2 login ann",
        "login ann 127.0.0.1",
        "issue_token ME token 3 login hue",
        "login hue 127.0.0.1",
        "submit ME APP root.default",
        "login hue 127.0.0.1",
        "kill ann hue APP denied 127.0.0.1",
        "login ann 127.0.0.1",
        "read_logs ann APP denied 127.0.0.1",
        "move ME APP closed",
        "kill ME APP",
        "read_logs ME APP",
        "login unauthenticated 127.0.0.1",
        "login ann 127.0.0.1",
        "cancel_token ann token 2 127.0.0.1",
        "refresh_queues ME",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn strangers_cannot_flood_the_log() {
    let cluster = Secured::new("");
    (0..300).for_each(|_| drop(cluster.dial(Hello::Client).unwrap_err()));
    cluster.login("ann");
    let lines = cluster.audit_until("issue_token").len();
    assert!((101..250).contains(&lines), "{lines}");
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_file() { vec![path] } else { files(&path) }).collect()
}

/// A login's secret, in each form that a careless program might write.
fn forms(text: &str) -> [Vec<u8>; 4] {
    let secret = Login::read(text.as_bytes()).unwrap().token.unwrap().secret.0;
    let hex = String::from_iter(secret.map(|byte| format!("{byte:02x}")));
    [secret.into(), hex.into(), format!("{secret:?}").into(), text[text.len() - 20..].into()]
}

#[test]
fn secrets_are_only_in_private_files() {
    let cluster = Secured::new("");
    let own = User::current().unwrap().name;
    let (user, join) = (cluster.text(&format!("--user {own}")), cluster.text("--agent"));
    let agent = cluster.feed("far", "agent --join --name far --cpus 2 --mem 4G", &join);
    let mut said = vec![finish(cluster.feed("home", "login", &user))];
    eventually("the node", || (cluster.client().nodes().unwrap().len() == 2).then_some(()));
    let script = "env; echo >>began; until [ -e go ]; do sleep 0.05; done";
    let run = cluster.start("--dir home -n 4", script);
    cluster.await_lines("began", 4);
    let mut shown = Vec::new();
    for (pid, args) in cluster.processes() {
        shown.extend([args.into(), fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()]);
    }
    fs::write(cluster.path("go"), "").unwrap();
    said.push(finish(run));
    for args in ["apps", "status 1", "logs 1", "nodes", "token list", "whoami", "why 1"] {
        said.extend(["", "--json"].map(|form| cluster.by("home", &format!("{args} {form}"))));
    }
    assert!(said.iter().all(|ran| ran.code == Some(0)), "{said:?}");
    said.push(finish(cluster.feed("odd", "login", &join)));
    said.push(finish(cluster.feed("odd", "login", &user[1..])));
    said.push(finish(cluster.feed("odd", "agent --join", &user)));
    for args in ["token cancel", "login", "agent --join"] {
        said.push(cluster.creel(&format!("{args} {user}")));
    }
    cluster.creel("admin refresh-queues").ok();
    cluster.audit_until("refresh_queues");
    signal(agent.id(), Signal::TERM);
    said.push(finish(agent));

    let node = cluster.read("far/agent.token");
    let secrets = [forms(&user), forms(&join), forms(node.trim())].concat();
    let leaks = |bytes: &[u8]| secrets.iter().any(|s| bytes.windows(s.len()).any(|w| w == s));
    shown.extend(said.into_iter().map(|ran| (ran.out + &ran.err).into()));
    for bytes in shown {
        assert!(!leaks(&bytes), "{}", String::from_utf8_lossy(&bytes));
    }
    let mut holders = ["cluster", "far", "home", "odd"].map(|f| files(&cluster.path(f))).concat();
    holders.push(cluster.path("up.log"));
    holders.retain(|file| leaks(&fs::read(file).unwrap_or_default()));
    let expected = ["cluster/manager.state", "far/agent.token", "home/login.token"];
    assert_eq!(holders, expected.map(|name| cluster.path(name)));
    for file in holders.into_iter().chain([cluster.path("cluster/audit.log")]) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
}
