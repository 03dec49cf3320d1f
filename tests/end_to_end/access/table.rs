//! Every call, by every kind of caller.

use super::{Secured, login_for};
use crate::site::eventually;
use creel_storage::depot::line::Line;
use creel_wire::access::*;
use creel_wire::admin::*;
use creel_wire::agent::{AgentCall, HoldKeys, Join, Leave, SetHealth};
use creel_wire::call::Call;
use creel_wire::client::*;
use creel_wire::depot::{ListFiles, Pass};
use creel_wire::hello::Hello;
use creel_wire::login::Bearer;
use creel_wire::token::Secret;
use creel_wire::why::Why;
use creel_wire::{AppId, Code, ContainerId, ContainerNumber, Error, NodeId, Size, User};
use serde::de::DeserializeOwned;

/// `y` is done, `-` denied, `x` a breach of the connection's protocol, and `?` refused as the node
/// has not joined there. The application and the token are `ann`'s, and the node is the agent's.
///
/// Columns: other user, viewer, modifier, owner, her delegation token, a proxy for her, that proxy as
/// itself, queue admin, admin, the manager's user; join token, agent; master, log reader's pass.
const TABLE: &str = "
    submit                 y y y y y y y y y y  x x  x x
    submit:listed_queue    - - - y y y - - y y  x x  x x
    submit:reserved        - - - y y y - - - -  x x  x x
    reserve                y y y y y y y y y y  x x  x x
    get_credentials        - - - y y y - - - -  x x  x x
    fail_attempt           - - y y y y - y y y  x x  x x
    set_deadline           - - y y y y - y y y  x x  x x
    signal_container       - - y y y y - y y y  x x  x x
    get_groups             - - - y y y - - y y  x x  x x
    list_containers        y y y y y y y y y y  x x  x x
    list_node_containers   y y y y y y y y y y  x x  x x
    list_queue_terms       y y y y y y y y y y  x x  x x
    get_checkpoint         - - y y y y - y y y  x x  x x
    kill                   - - y y y y - y y y  x x  x x
    move                   - - y y y y - y y y  x x  x x
    move:listed_queue      - - - y y y - - y y  x x  x x
    set_priority           - - y y y y - y y y  x x  x x
    why                    y y y y y y y y y y  x x  x x
    get_app                y y y y y y y y y y  x x  x x
    get_app:name           - y y y y y - y y y  x x  x x
    get_summary            y y y y y y y y y y  x x  x x
    get_summary:name       - y y y y y - y y y  x x  x x
    list_apps              y y y y y y y y y y  x x  x x
    list_apps:name         - y y y y y - y y y  x x  x x
    list_apps:search       - y y y y y - y y y  x x  x x
    watch                  y y y y y y y y y y  x x  x x
    watch:name             - y y y y y - y y y  x x  x x
    get_log_access         - y y y y y - y y y  x x  x x
    get_upload_access      y y y y y y y y y y  x x  x x
    list_nodes             y y y y y y y y y y  x x  x x
    list_queues            y y y y y y y y y y  x x  x x
    get_cluster            y y y y y y y y y y  x x  x x
    get_totals             y y y y y y y y y y  x x  x x
    get_history            y y y y y y y y y y  x x  x x
    get_profile            y y y y y y y y y y  x x  x x
    list_managers          y y y y y y y y y y  x x  x x
    who_am_i               y y y y y y y y y y  x x  x x
    issue_token            y y y y - - y y y y  x x  x x
    issue_token:delegation y y y y - y y y y y  x x  x x
    issue_token:another    - - - - - - - - y y  x x  x x
    issue_token:root       - - - - - - - - - y  x x  x x
    issue_token:manager    - - - - - - - - - y  x x  x x
    issue_token:number     - - - - - - - - - y  x x  x x
    issue_token:protected  - - - - - - - - - y  x x  x x
    issue_token:agent      - - - - - - - - - y  x x  x x
    renew_token            - - - y - y - - y y  x x  x x
    renew_token:root       - - - - - - - - - y  x x  x x
    cancel_token           - - - y - y - - y y  x x  x x
    list_tokens            - - - y y y - - y y  x x  x x
    set_queue_state        - - - - - - - y y y  x x  x x
    set_queue_state:other  - - - - - - - - y y  x x  x x
    resize_node            - - - - - - - - y y  x x  x x
    drain_nodes            - - - - - - - - y y  x x  x x
    resume_nodes           - - - - - - - - y y  x x  x x
    refresh_nodes          - - - - - - - - y y  x x  x x
    refresh_queues         - - - - - - - - y y  x x  x x
    roll_keys              - - - - - - - - y y  x x  x x
    failover               - - - - - - - - y y  x x  x x
    audit                  - - - - - - - - y y  x x  x x
    enroll                 x x x x x x x x x x  y -  x x
    join                   x x x x x x x x x x  - y  x x
    join:other_name        x x x x x x x x x x  - -  x x
    set_health             x x x x x x x x x x  - ?  x x
    hold_keys              x x x x x x x x x x  - ?  x x
    leave                  x x x x x x x x x x  - ?  x x
    list_files:depot       x x x x x x x x x x  x x  x y
    stop                   - - - - - - - - y .  x x  x x
";

/// What a call is about.
struct Subjects {
    app: AppId,
    token: u64,
    roots_token: u64,
}

fn ask(line: &mut Line, call: impl Call) -> Result<(), Error> {
    line.call(call).map(drop)
}

fn shown(is_shown: bool) -> Result<(), Error> {
    is_shown.then_some(()).ok_or(Error::new(Code::Denied, "it is left out"))
}

fn perform(name: &str, line: &mut Line, subjects: &Subjects) -> Result<(), Error> {
    let (app, id, node) = (subjects.app.to_string(), subjects.token, NodeId(0));
    let join = |name: &str| Join::new(name.into(), 1, ([127, 0, 0, 1], 0).into(), Size::new(1, 1));
    let of_kind = |kind| IssueToken { kind, ..IssueToken::default() };
    let start = |queue: &str| SetQueueState { queue: queue.into(), state: QueueState::Running };
    let (after, nodes) = (subjects.app.number - 1, vec!["n".to_string()]);
    let newest = ListApps { after, ..ListApps::default() };
    match name {
        "submit" => ask(line, Submit::default()),
        "submit:listed_queue" => {
            ask(line, Submit { queue: Some("closed".into()), ..Submit::default() })
        }
        "submit:reserved" => ask(line, Submit { app: Some(subjects.app), ..Submit::default() }),
        "reserve" => ask(line, Reserve {}),
        "get_credentials" => ask(line, GetCredentials { app }),
        "fail_attempt" => ask(line, FailAttempt { app, attempt: 1 }),
        "set_deadline" => ask(line, SetDeadline { app, at_ms: 4_000_000_000_000 }),
        // None runs, which is said only to those who may ask.
        "signal_container" => {
            let container = ContainerId { app: subjects.app, number: ContainerNumber::new(1, 1) };
            ask(line, SignalContainer { container, signal: 15 })
                .or_else(|why| if why.code == Code::NotFound { Ok(()) } else { Err(why) })
        }
        "get_groups" => ask(line, GetGroups { user: "ann".into() }),
        "list_containers" => ask(line, ListContainers { app, ..ListContainers::default() }),
        "list_node_containers" => ask(line, ListNodeContainers { node }),
        "list_queue_terms" => ask(line, ListQueueTerms {}),
        "get_checkpoint" => ask(line, creel_wire::client::GetCheckpoint { app }),
        "kill" => ask(line, Kill::new(app)),
        "move" => ask(line, Move { app, queue: "default".into() }),
        "move:listed_queue" => ask(line, Move { app, queue: "closed".into() }),
        "set_priority" => ask(line, SetPriority { app, priority: 3 }),
        "why" => ask(line, Why { app }),
        "get_app" => ask(line, GetApp { app }),
        "get_app:name" => shown(!line.call(GetApp { app })?.name.is_empty()),
        "get_summary" => ask(line, GetSummary { app }),
        "get_summary:name" => shown(!line.call(GetSummary { app })?.name.is_empty()),
        "list_apps" => ask(line, newest),
        "list_apps:name" => shown(!line.call(newest)?[0].name.is_empty()),
        "list_apps:search" => {
            shown(!line.call(ListApps { search: "hunter2".into(), ..newest })?.is_empty())
        }
        "watch" => ask(line, Watch { app }),
        "watch:name" => shown(!line.call(Watch { app })?.name.is_empty()),
        "get_log_access" => ask(line, GetLogAccess { app: subjects.app }),
        "get_upload_access" => ask(line, GetUploadAccess {}),
        "list_nodes" => ask(line, ListNodes::default()),
        "list_queues" => ask(line, ListQueues {}),
        "get_cluster" => ask(line, GetCluster {}),
        "get_totals" => ask(line, creel_wire::metrics::GetTotals {}),
        "get_history" => ask(line, creel_wire::metrics::GetHistory::default()),
        "get_profile" => ask(line, creel_wire::profile::GetProfile {}),
        "list_managers" => ask(line, creel_wire::standby::ListManagers {}),
        "who_am_i" => ask(line, WhoAmI {}),
        "issue_token" => ask(line, of_kind(TokenKind::Login)),
        "issue_token:delegation" => ask(line, of_kind(TokenKind::Delegation)),
        "issue_token:another" => ask(line, login_for("zed")),
        "issue_token:root" => ask(line, login_for("root")),
        "issue_token:manager" => ask(line, login_for(&User::current().unwrap().name)),
        "issue_token:number" => ask(line, login_for("0")),
        "issue_token:protected" => ask(line, login_for("sudoer")),
        "issue_token:agent" => ask(line, of_kind(TokenKind::Join)),
        "renew_token" => ask(line, RenewToken { id }),
        "renew_token:root" => ask(line, RenewToken { id: subjects.roots_token }),
        "cancel_token" => ask(line, CancelToken { id }),
        "list_tokens" => shown(line.call(ListTokens { after: id - 1 })?.iter().any(|t| t.id == id)),
        "set_queue_state" => ask(line, start("default")),
        "set_queue_state:other" => ask(line, start("closed")),
        "resize_node" => ask(line, ResizeNode { node: "n".into(), capacity: Size::new(999, 999) }),
        "drain_nodes" => ask(line, DrainNodes { nodes, ..DrainNodes::default() }),
        "resume_nodes" => ask(line, ResumeNodes { nodes }),
        "refresh_nodes" => ask(line, RefreshNodes::default()),
        "refresh_queues" => ask(line, RefreshQueues {}),
        "roll_keys" => ask(line, RollKeys {}),
        // A lone manager says that it has no standby only to those who may ask.
        "failover" => ask(line, creel_wire::standby::Failover::default())
            .or_else(|why| if why.code == Code::Invalid { Ok(()) } else { Err(why) }),
        "audit" => ask(line, Audit {}),
        "stop" => ask(line, Stop {}),
        "enroll" => ask(line, Enroll { node: "new".into() }),
        "join" => line.call(join("own")).and_then(|joined| ask(line, Leave { node: joined.node })),
        "join:other_name" => ask(line, join("another")),
        "set_health" => ask(line, SetHealth { node, problem: Some("forged".into()) }),
        "hold_keys" => ask(line, HoldKeys { node, serial: 0 }),
        "leave" => ask(line, Leave { node }),
        "list_files:depot" => ask(line, ListFiles {}),
        _ => panic!("the table has no call for {name}"),
    }
}

fn rows() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let row = |line: &'static str| line.trim().split_once(' ');
    TABLE.lines().filter_map(row).map(|(name, cells)| (name, cells.split_whitespace().collect()))
}

fn submit(owner: &mut Line) -> Submitted {
    let view = Acl { groups: vec!["ml".into()], ..Acl::default() };
    let acls = Acls { view, modify: Acl::of(["max"]) };
    owner.call(Submit { name: "train --key=hunter2".into(), acls, ..Submit::default() }).unwrap()
}

#[test]
fn each_caller_may_do_what_the_table_says() {
    let cluster = Secured::new("master_expiry = '1h'");
    let mut owner = cluster.with(&cluster.login("ann"));
    let user = |name: &str| Hello::RemoteClient(cluster.login(name));
    let mut enrolling = cluster.dial(Hello::RemoteAgent(cluster.join_token())).unwrap();
    let own = submit(&mut owner);
    let callers = [
        user("bob"),
        user("vera"),
        user("max"),
        user("ann"),
        Hello::RemoteClient(
            cluster.issue(IssueToken { kind: TokenKind::Delegation, ..login_for("ann") }),
        ),
        Hello::Proxy("ann".into(), Some(cluster.login("hue"))),
        user("hue"),
        user("quinn"),
        user("ada"),
        user(&User::current().unwrap().name),
        Hello::RemoteAgent(cluster.join_token()),
        Hello::RemoteAgent(enrolling.call(Enroll { node: "own".into() }).unwrap().token.unwrap()),
        Hello::Master(own.credentials.unwrap().token),
        Hello::Depot(Pass::ReadLogs(owner.call(GetLogAccess { app: own.app }).unwrap())),
    ];
    let (roots_token, mut wrong) = (cluster.login("root").id, Vec::new());
    for (name, cells) in rows() {
        assert_eq!(cells.len(), callers.len(), "{name}");
        let mut cells = Vec::from_iter(cells.into_iter().enumerate().filter(|cell| cell.1 != "."));
        // What is allowed goes last, so a refusal that had an effect would spoil it.
        cells.sort_by_key(|&(_, cell)| cell == "y");
        let mut subjects = None;
        for (column, expected) in cells {
            let about = subjects.get_or_insert_with(|| Subjects {
                app: submit(&mut owner).app,
                token: cluster.login("ann").id,
                roots_token,
            });
            let mut line = cluster.dial(callers[column].clone()).unwrap();
            let outcome = perform(name, &mut line, about);
            let cell = match outcome.as_ref().map_err(|error| error.code) {
                Ok(()) => "y",
                Err(Code::Denied) => "-",
                Err(Code::Malformed) => "x",
                Err(Code::Resync) => "?",
                Err(_) => "",
            };
            wrong.extend((cell != expected).then(|| format!("{name}, {column}: {outcome:?}")));
            subjects.take_if(|_| {
                ["kill", "cancel_token", "move:listed_queue"].contains(&name) && cell == "y"
            });
        }
    }
    assert_eq!(wrong, [""; 0]);
}

/// The rest of the table: these callers are refused before they can make any call.
#[test]
fn the_unnamed_the_expired_the_cancelled_and_the_misplaced_get_no_further_than_hello() {
    let cluster = Secured::new("");
    let (login, join) = (cluster.login("ann"), cluster.join_token());
    let mut owner = cluster.with(&login);
    let own = submit(&mut owner);
    let reader = owner.call(GetLogAccess { app: own.app }).unwrap();
    let master = own.credentials.unwrap().token;
    let mut enrolling = cluster.dial(Hello::RemoteAgent(join.clone())).unwrap();
    let node = enrolling.call(Enroll { node: "own".into() }).unwrap().token.unwrap();

    let kinds = [TokenKind::Login, TokenKind::Delegation, TokenKind::Join];
    let issue = |kind, life_ms| cluster.issue(IssueToken { kind, life_ms, ..Default::default() });
    let (expired, cancelled) = (kinds.map(|k| issue(k, Some(1))), kinds.map(|k| issue(k, None)));
    for token in &cancelled {
        cluster.client().call(CancelToken { id: token.id }).unwrap();
    }
    eventually("the expiries", || {
        let left = cluster.client().call(ListTokens { after: node.id }).unwrap();
        left.is_empty().then_some(())
    });
    let forged = [&login, &join, &node].map(|t| Bearer { id: t.id, secret: Secret::default() });
    let borrowed = [master.proof, reader.proof].map(|secret| Bearer { id: login.id, secret });
    let as_user =
        |t: &Bearer| [Hello::RemoteClient(t.clone()), Hello::Proxy("ann".into(), Some(t.clone()))];
    let mut hellos = vec![Hello::Client, Hello::Agent, Hello::Proxy("ann".into(), None)];
    for token in expired.iter().chain(&cancelled).chain(&forged).chain(&borrowed) {
        hellos.extend(as_user(token).into_iter().chain([Hello::RemoteAgent(token.clone())]));
    }
    hellos.extend([&join, &node].into_iter().flat_map(as_user));
    hellos.extend([Hello::RemoteAgent(login.clone()), Hello::Node(reader.clone())]);
    for hello in hellos {
        let refusal = cluster.dial(hello.clone()).map(drop).map_err(|error| error.code);
        assert_eq!(refusal, Err(Code::Unauthenticated), "{hello:?}");
    }

    let contact = cluster.client().nodes().unwrap().remove(0).contact;
    let agent = cluster.1.trust.node(contact.address, &contact.name).unwrap();
    let greet = |hello| ask(&mut Line::connect(&agent).unwrap(), hello).map_err(|e| e.code);
    for hello in [Hello::RemoteClient(login), Hello::RemoteAgent(node), Hello::Master(master)] {
        assert_eq!(greet(hello), Err(Code::Unauthenticated));
    }
    assert_eq!(greet(Hello::Node(reader)), Ok(()));

    let subjects = Subjects { app: own.app, token: 1, roots_token: 1 };
    let manager = cluster.1.trust.manager(cluster.1.managers[0].parse().unwrap()).unwrap();
    for (name, _) in rows() {
        let outcome = perform(name, &mut Line::connect(&manager).unwrap(), &subjects);
        assert_eq!(outcome.map_err(|error| error.code), Err(Code::Unauthenticated), "{name}");
    }
}

#[test]
fn the_table_has_every_call() {
    /// The refusal of an unknown call lists the known ones.
    fn calls<C: DeserializeOwned + std::fmt::Debug>() -> String {
        let refusal = serde_json::from_str::<C>("\"\"").unwrap_err().to_string();
        refusal.split_once("one of").unwrap().1.into()
    }
    let all = [calls::<ClientCall>(), calls::<AdminCall>(), calls::<AgentCall>()].concat();
    for call in all.split('`').skip(1).step_by(2) {
        assert!(rows().any(|(name, _)| name == call), "the table lacks {call}");
    }
}
