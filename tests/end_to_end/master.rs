//! A master of the user's own, on the SDK.

use crate::cluster::Cluster;
use crate::site::{PATIENCE, Site, eventually, is_alive};
use creel_client::{Event, Master, Place, Request};
use creel_wire::access::Acl;
use creel_wire::admin::ResizeNode;
use creel_wire::allocate::Grant;
use creel_wire::client::{Acls, AppState, Submit};
use creel_wire::master::Register;
use creel_wire::node::{Start, TaskKey};
use creel_wire::{Cause, Code, ContainerNumber, Exit, Launch, Size};
use std::time::{Instant, UNIX_EPOCH};

on_one_shard_and_four! {
    registering_and_unregistering_show_in_reports,
    asks_land_where_they_say,
    changes_and_cancels_are_exact,
    a_bad_ask_is_refused_alone,
    containers_end_once_and_say_why,
    an_unstarted_container_expires,
    a_task_key_runs_once_until_it_is_forgotten,
}

pub const CORE: Request = Request::new(Size::new(128, 1000));

/// Takes events until one is what is wanted.
#[track_caller]
pub fn until<T>(master: &mut Master, mut wanted: impl FnMut(Event) -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        if let Some(found) = wanted(master.poll(Some(left)).unwrap().expect("an event")) {
            return found;
        }
    }
}

/// The next event that matches a pattern.
macro_rules! next {
    ($master:expr, $pattern:pat => $value:expr) => {
        crate::master::until(
            $master,
            |event| if let $pattern = event { Some($value) } else { None },
        )
    };
}
pub(crate) use next;

pub fn granted(master: &mut Master) -> Grant {
    next!(master, Event::Granted(grant) => grant)
}

pub fn completed(master: &mut Master) -> (ContainerNumber, Exit) {
    next!(master, Event::Completed(container, exit) => (container, exit))
}

pub fn shell(site: &Site, script: &str) -> Launch {
    Launch {
        command: ["sh", "-c", script].map(Into::into).into(),
        env: vec![("PATH".into(), std::env::var_os("PATH").unwrap().into())],
        dir: Some(site.path("").into()),
        ..Launch::default()
    }
}

/// Gives the agent's answer. Events that come before it are dropped, so a test that needs the
/// completion must make the program wait.
pub fn start(
    master: &mut Master,
    launch: &Launch,
    grant: Grant,
    task: Option<TaskKey>,
) -> Result<(), creel_wire::Error> {
    master.start(launch, [Start { grant, task, env: Vec::new() }]);
    next!(master, Event::Started(_, result) => result)
}

fn registering_and_unregistering_show_in_reports(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let acls = Acls { view: Acl::of(["*"]), modify: Acl::of(["ops"]) };
    let payload = b"plan".to_vec().into();
    let submit = Submit { nonce: 5, payload, acls: acls.clone(), ..Submit::default() };
    let credentials = cluster.client().call(submit.clone()).unwrap().credentials.unwrap();
    assert_eq!(cluster.client().call(submit).unwrap().app, credentials.token.app);
    let mut watcher = cluster.client();
    assert_eq!(watcher.watch("1").unwrap().state, AppState::Accepted);

    let tracking_url = Some("http://localhost:9/".to_owned());
    let (token, host) = (credentials.token, "here".into());
    let register =
        Register { token, host, port: 9, tracking_url: tracking_url.clone(), again: false };
    let mut master = Master::register(credentials.managers, register).unwrap();
    let told = master.registered();
    assert_eq!(
        (&told.acls, &told.payload[..], told.maximum),
        (&acls, &b"plan"[..], Size::new(4096, 2000))
    );
    master.set_progress(0.5);
    master.ask(CORE);
    let grant = granted(&mut master);
    let headroom = next!(&mut master, Event::Headroom(room) => room);
    assert!(headroom[0] <= 4096 && headroom[1] <= 2000, "{headroom:?}");
    start(&mut master, &shell(&cluster, "echo $$ >pid; exec sleep 600"), grant, None).unwrap();
    let app = std::iter::repeat_with(|| watcher.next_change(Some(PATIENCE)).unwrap().unwrap())
        .find(|app| app.progress == 0.5)
        .unwrap();
    assert_eq!((app.state, app.tracking_url), (AppState::Running, tracking_url));
    assert_eq!((&*app.attempts[0].host, app.attempts[0].port), ("here", 9));

    let leftover = cluster.await_pids("pid", 1)[0];
    master.unregister(256, "out of luck").unwrap();
    cluster.creel("wait 1").fails(125, &["out of luck"]);
    eventually("the leftover's end", || (!is_alive(leftover)).then_some(()));
    cluster.assert_idle();
}

fn asks_land_where_they_say(shards: u16) {
    let site = Site::new();
    std::fs::write(site.path("racks"), "n-1 /a\nn-2 /b\nn-3 /b\nn-4 /c\n").unwrap();
    let config = "[manager]\ntopology_file = \"racks\"\nlocality_delay = \"200ms\"";
    let cluster = Cluster::at(site, shards, 4, config);
    let mut master = cluster.master();
    let places = master.places(&["n-1", "n-2", "n-3", "n-4"], &["/b"]).unwrap();
    let mut land = |request: Request, count| {
        let ask = master.ask(request);
        let grants: Vec<_> = (0..count).map(|_| granted(&mut master)).collect();
        assert!(grants.iter().all(|grant| grant.ask.get() == ask.0));
        let node = |grant: &Grant| places.iter().position(|p| *p == Place::Node(grant.node_id()));
        Vec::from_iter(grants.iter().map(|grant| node(grant).unwrap() + 1))
    };
    assert_eq!(land(CORE.count(2).prefer(&places[1..2]), 2), [2, 2]);
    assert_eq!(land(CORE.only(&places[4..]), 1), [3]);
    // The third has nowhere to go. Were it granted, the next asks' grants would show it.
    assert_eq!(land(CORE.count(3).only(&places[..1]), 2), [1, 1]);
    assert_eq!(land(CORE.prefer(&places[1..2]), 1), [3], "the rack of a full node comes next");
    assert_eq!(land(CORE.prefer(&places[1..2]), 1), [4], "and then any node");

    master.blacklist(&places[..3]).unwrap();
    master.ask(Request::new(Size::new(1, 0)).count(20));
    assert!((0..20).all(|_| Place::Node(granted(&mut master).node_id()) == places[3]));
}

fn changes_and_cancels_are_exact(shards: u16) {
    let cluster = Cluster::new(shards, 2);
    let mut master = cluster.master();
    let ask = master.ask(CORE.count(10));
    let held: Vec<_> = (0..4).map(|_| granted(&mut master)).collect();
    for (by, effect) in [(3, 3), (-2, -2), (i64::MIN, -7), (5, 0)] {
        master.change(ask, by);
        assert_eq!(next!(&mut master, Event::Changed(ask, by) => (ask, by)), (ask, effect));
    }
    assert_eq!(cluster.app("1").pending, 0);

    let [late, urgent] = [5, -5].map(|priority| master.ask(CORE.priority(priority)));
    master.change(late, 0);
    next!(&mut master, Event::Changed(..) => ());
    master.release(held[0].container_number());
    assert_eq!(granted(&mut master).ask.get(), urgent.0);
    let node = "n-1".into();
    cluster.client().call(ResizeNode { node, capacity: Size::new(4096, 3000) }).unwrap();
    assert_eq!(granted(&mut master).ask.get(), late.0);
}

fn a_bad_ask_is_refused_alone(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let mut master = cluster.master();
    let bad = master.ask(Request::new(Size::new(8192, 1000)));
    let good = master.ask(CORE);
    let (refused, why) = next!(&mut master, Event::Refused(ask, why) => (ask, why));
    assert_eq!((refused, why.code), (bad, Code::Invalid));
    assert!(why.message.contains("8 GiB") && why.message.contains("4 GiB"), "{why}");
    assert_eq!(granted(&mut master).ask.get(), good.0);
}

fn containers_end_once_and_say_why(shards: u16) {
    let cluster = Cluster::new(shards, 3);
    let mut master = cluster.master();
    master.ask(CORE.count(5));
    let grants: Vec<_> = (0..5).map(|_| granted(&mut master)).collect();
    let numbers: Vec<_> = grants.iter().map(Grant::container_number).collect();
    let ending = |master: &mut Master| {
        let (container, exit) = completed(master);
        (container, exit.cause, exit.code)
    };
    master.release(numbers[0]);
    assert_eq!(ending(&mut master), (numbers[0], Cause::Released, Exit::NO_CODE));

    let sleep = shell(&cluster, "echo $$ >>pids; exec sleep 600");
    grants[1..3].iter().for_each(|&grant| start(&mut master, &sleep, grant, None).unwrap());
    let pids = cluster.await_pids("pids", 2);
    master.status(grants[1].node_id(), &numbers[1..2]);
    assert_eq!(next!(&mut master, Event::Status(_, status) => status.unwrap().exit), None);
    master.stop(grants[1].node_id(), &numbers[1..2]);
    assert_eq!(ending(&mut master), (numbers[1], Cause::Stopped, 143));
    master.release(numbers[2]);
    let (container, cause, _) = ending(&mut master);
    assert_eq!((container, cause), (numbers[2], Cause::Released));
    eventually("their end", || (!pids.iter().any(|&p| is_alive(p))).then_some(()));

    // Releasing what has ended draws no second completion.
    numbers[..3].iter().for_each(|&container| master.release(container));
    let missing = Launch { command: vec!["/no/such/program".into()], ..Launch::default() };
    for (at, launch, cause, code) in
        [(3, shell(&cluster, "exit 3"), Cause::Exited, 3), (4, missing, Cause::LaunchFailed, 127)]
    {
        master.start(&launch, [Start { grant: grants[at], task: None, env: Vec::new() }]);
        assert_eq!(ending(&mut master), (numbers[at], cause, code));
    }
    cluster.assert_idle();
}

fn an_unstarted_container_expires(shards: u16) {
    let cluster = Cluster::with_config(shards, 1, "[manager]\ncontainer_expiry = \"1s\"");
    let mut master = cluster.master();
    master.ask(CORE);
    let grant = granted(&mut master);
    let (container, exit) = completed(&mut master);
    assert_eq!((container, exit.cause), (grant.container_number(), Cause::Expired));
    cluster.assert_idle();
    let now = || UNIX_EPOCH.elapsed().unwrap().as_secs();
    eventually("the token's end", || (now() >= grant.expires.get().into()).then_some(()));
    let refusal = start(&mut master, &shell(&cluster, "true"), grant, None).unwrap_err();
    assert!(
        refusal.code == Code::Unauthenticated && refusal.message.contains("expired"),
        "{refusal}"
    );
}

fn a_task_key_runs_once_until_it_is_forgotten(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let mut master = cluster.master();
    master.ask(CORE.count(2));
    let (first, second) = (granted(&mut master), granted(&mut master));
    let (node, key) = (first.node_id(), TaskKey { index: 3, run: 0 });
    master.watch_tasks(node);
    assert_eq!(next!(&mut master, Event::Tasks(_, tasks) => tasks.unwrap()), []);
    let launch = shell(&cluster, "echo >>ran");
    for _ in 0..2 {
        master.start(&launch, [Start { grant: first, task: Some(key), env: Vec::new() }]);
    }
    assert_eq!(next!(&mut master, Event::TaskEnded(_, status) => status.task), Some(key));
    master.start(&launch, [Start { grant: second, task: Some(key), env: Vec::new() }]);
    assert_eq!(next!(&mut master, Event::Started(_, Err(why)) => why.code), Code::Invalid);
    assert_eq!(cluster.read("ran"), "\n");
    master.forget_tasks(node, &[key]);
    start(&mut master, &launch, second, Some(key)).unwrap();
    cluster.await_lines("ran", 2);
}
