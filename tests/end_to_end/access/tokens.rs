//! The lives of tokens.

use super::{Secured, login_for};
use crate::cluster::Cluster;
use crate::site::{eventually, finish, signal};
use creel_wire::Code;
use creel_wire::access::{CancelToken, IssueToken, ListTokens, RenewToken, WhoAmI};
use creel_wire::call::encode_call;
use creel_wire::client::NodeState;
use creel_wire::hello::Hello;
use rustix::process::Signal;
use std::os::unix::fs::PermissionsExt;

#[test]
fn a_user_logs_in_by_the_printed_command_and_out_again() {
    let cluster = Secured::new("");
    let command = cluster.creel("admin token --user ann --note laptop").ok();
    let mut shell = cluster.program("/bin/sh");
    shell.env("PATH", cluster.path("")).env("CREEL_DIR", "ann").args(["-c", &command]);
    assert!(finish(shell.spawn().unwrap()).err.contains("as ann"));
    let saved = cluster.path("ann/login.token");
    assert_eq!(saved.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(cluster.by("ann", "whoami").ok(), "ann\n");

    cluster.login("bob");
    let second = cluster.by("ann", "token new --json").json();
    let own = cluster.by("ann", "token list --json").json();
    assert_eq!((own.as_array().unwrap().len(), &own[0]["note"]), (2, &"laptop".into()));
    assert_eq!((&own[1]["parent"], &own[1]["maximum"]), (&2.into(), &own[0]["maximum"]));
    cluster.by("ann", "token renew 4").ok();
    cluster.by("ann", "token cancel 3").fails(1, &["neither the owner"]);

    assert_eq!(cluster.by("ann", "logout --json").json()["cancelled"], serde_json::json!([2, 4]));
    assert!(!saved.exists());
    let again = cluster.feed("ann", "login", second["token"].as_str().unwrap());
    finish(again).fails(1, &["token 4", "cancelled"]);
    finish(cluster.feed("ann", "login", &cluster.text("--agent"))).fails(1, &["an agent's"]);
    assert!(!saved.exists());
}

#[test]
fn a_delegation_token_cannot_keep_itself_alive_but_can_log_out() {
    let cluster = Secured::new("");
    let login = cluster.feed("job", "login", &cluster.text("--user ann --renewer yarn"));
    finish(login).ok();
    cluster.by("job", "token renew 2").fails(1, &["cannot renew"]);
    cluster.log_in("yarn").ok();
    cluster.by("yarn", "token renew 2").ok();
    assert_eq!(cluster.by("job", "logout --json").json()["cancelled"], serde_json::json!([2]));
}

/// The calls fit one TLS record, so the store cannot answer between them.
#[test]
fn replies_that_wait_for_the_store_are_limited_even_within_one_turn() {
    let cluster = Secured::new("");
    let login = cluster.login("ann");
    let mut line = cluster.with(&login);
    let long = IssueToken { note: "n".repeat(255), ..IssueToken::default() };
    (0..999).for_each(|_| encode_call(line.output().unwrap(), 0, long.clone()).unwrap());
    (0..999).for_each(|_| drop(line.receive().unwrap()));
    let (out, last) = (line.output().unwrap(), CancelToken { id: login.id + 1 });
    encode_call(out, 0, RenewToken { id: login.id }).unwrap();
    (0..250).for_each(|_| encode_call(out, 0, ListTokens { after: 0 }).unwrap());
    encode_call(out, 0, last).unwrap();
    assert!(out.len() < 16 << 10);
    let end = line.receive().unwrap_err();
    assert!([Code::Limit, Code::Unavailable].contains(&end.code), "{end:?}");
    let left = cluster.client().call(ListTokens { after: 1 }).unwrap();
    assert_eq!(left.len(), 1000, "no call past the limit is served");
}

#[test]
fn bad_names_and_local_clusters_are_explained() {
    let local = Cluster::new(1, 1);
    for whom in ["--agent", "--public"] {
        local.creel(&format!("admin token {whom}")).fails(1, &["--listen"]);
    }
    local.creel("admin token --user ../ann").fails(1, &["cannot name a user"]);
}

#[test]
fn cancelling_and_expiry_close_open_connections() {
    let cluster = Secured::new("");
    let token = cluster.login("ann");
    let mut line = cluster.with(&token);
    cluster.client().call(CancelToken { id: token.id }).unwrap();
    assert_eq!(line.receive().unwrap_err().code, Code::Unauthenticated);

    // On a busy machine a short life may end before the hello.
    let mut lives = (8..18).map(|power| Some(1 << power));
    let open = lives.find_map(|life_ms| {
        let token = cluster.issue(IssueToken { life_ms, ..login_for("ann") });
        cluster.dial(Hello::RemoteClient(token)).ok()
    });
    assert_eq!(open.unwrap().receive().unwrap_err().code, Code::Unauthenticated);
}

#[test]
fn an_open_connection_keeps_its_login_until_it_closes() {
    let cluster = Secured::new("login_idle = '1s'");
    let open = || cluster.dial(Hello::RemoteClient(cluster.login("ann"))).ok();
    let mut line = eventually("a login", open);
    let first = line.call(WhoAmI {}).unwrap().token.unwrap();
    let listed = || cluster.client().call(ListTokens { after: first.id - 1 }).unwrap().pop();
    eventually("a renewal", || (listed().unwrap().expires_ms > first.expires_ms).then_some(()));
    line.call(WhoAmI {}).unwrap();
    drop(line);
    eventually("the expiry", || listed().is_none().then_some(()));
}

#[test]
fn a_node_comes_back_on_its_own_token_until_its_join_token_is_cancelled() {
    let cluster = Secured::new("");
    let await_state = |state| {
        let nodes = || cluster.client().nodes().unwrap();
        eventually("the node", || nodes().get(1).filter(|n| n.contact.state == state).map(drop))
    };
    let agent = cluster.feed("far", "agent --join --name far", &cluster.text("--agent"));
    await_state(NodeState::Running);
    signal(agent.id(), Signal::TERM);
    finish(agent).ok();
    await_state(NodeState::Shutdown);

    finish(cluster.feed("far", "agent --name other", "")).fails(1, &["token of node \"far\""]);
    let expired = cluster.text("--agent --life 1ms");
    eventually("the expiry", || (!cluster.creel("token list").ok().contains("\n4 ")).then_some(()));
    finish(cluster.feed("new", "agent --join", &expired)).fails(1, &["expired"]);
    let agent = cluster.feed("far", "agent --join --name far", &expired);
    await_state(NodeState::Running);

    assert!(cluster.creel("token cancel 2").err.contains("tokens 2, 3"));
    assert_eq!(cluster.client().nodes().unwrap()[1].contact.state, NodeState::Lost);
    finish(agent).fails(1, &["token 3", "cancelled"]);
}
