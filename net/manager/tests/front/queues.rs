//! What takes the front's threads: looking up groups, reading settings again, and moving.

use super::*;
use creel_client::{Client, Event, Master, Request};
use creel_manager::{Acl, Groups, QueueConfig, Quota, Reload, Rule};
use creel_wire::Code;
use creel_wire::admin::{Audit, RefreshQueues};
use creel_wire::client::{GetApp, GetCluster, ListQueues, Submit};
use std::sync::{Arc, Mutex, mpsc};

fn capped(name: &str, maximum: f64) -> QueueConfig {
    QueueConfig {
        maximum: Some(Quota::Fraction(maximum)),
        ..QueueConfig::new(format!("root.{name}"))
    }
}

impl Served {
    fn client(&self) -> Client {
        Client::connect(self.dir.path()).unwrap()
    }

    /// A manager whose every reload waits for what the sender gives it.
    fn reloading(config: Config) -> (Self, mpsc::Sender<Result<Config, String>>) {
        let (sender, files) = mpsc::channel();
        let files = Mutex::new(files);
        let reload = Some(Reload(Arc::new(move || files.lock().unwrap().recv().unwrap())));
        (Self::with(Config { reload, ..config }), sender)
    }
}

#[test]
fn the_systems_groups_place_a_submission_and_calls_keep_their_order() {
    let me = nix::unistd::User::from_uid(nix::unistd::geteuid())
        .unwrap()
        .expect("tests run as a named user");
    let groups = Groups::System.of(&me.name).unwrap();
    let served = Served::with(Config {
        rules: vec![Rule { groups: groups.clone(), queue: Some("ours".into()), ..Rule::default() }],
        admins: Acl { users: Vec::new(), groups },
        queues: vec![capped("default", 1.0), capped("ours", 1.0)],
        ..config()
    });
    let mut client = served.connect(Hello::Client);
    client.send(Submit::default());
    client.send(GetApp { app: "last".into() });
    assert_eq!(client.reply::<Submit>().unwrap().app.number, 1);
    assert_eq!(client.reply::<GetApp>().unwrap().queue, "root.ours");
}

#[test]
fn a_slow_reload_holds_up_nobody_and_its_errors_come_back_whole() {
    let (served, file) = Served::reloading(config());
    let mut admin = served.connect(Hello::Client);
    admin.send(RefreshQueues {});
    assert_eq!(served.connect(Hello::Client).call(GetCluster {}).unwrap().nodes, 0);
    let errors = "creel.toml:3: one\ncreel.toml:9: another";
    file.send(Err(errors.into())).unwrap();
    assert_eq!(admin.reply::<RefreshQueues>().unwrap_err(), Error::new(Code::Invalid, errors));

    let refusal = Served::with(config()).connect(Hello::Client).call(RefreshQueues {}).unwrap_err();
    assert!(refusal.message.contains("no configuration file"), "{refusal}");
}

#[test]
fn refreshes_and_moves_under_load_pass_no_limit_and_lose_nothing() {
    for shards in [1, 4] {
        let settings = |round: usize| {
            let own = capped(&format!("round{round}"), 1.0);
            let queues = vec![capped("a", [0.25, 0.5][round % 2]), capped("b", 0.5), own];
            Config { shards, queues, ..config() }
        };
        let (served, file) = Served::reloading(settings(0));
        let mut agent = served.connect(Hello::Agent);
        for name in ["w", "x", "y", "z"] {
            let capacity = Size::new(8192, 8000);
            agent.call(Join { capacity, rack: Some(format!("/{name}")), ..join(name) }).unwrap();
        }
        let mut client = served.client();
        let submitted =
            client.call(Submit { queue: Some("a".into()), ..Submit::default() }).unwrap();
        let mut master = Master::connect(submitted.credentials.unwrap()).unwrap();
        let task = Request::new(Size::new(1, 1000));
        std::thread::scope(|scope| {
            // The load ends when this goes, as it does if an assertion fails.
            let (_going, going) = mpsc::channel::<()>();
            scope.spawn(move || {
                let is_done = || going.try_recv() == Err(mpsc::TryRecvError::Disconnected);
                master.ask(task.count(40));
                let (mut outstanding, mut held, mut asks_left) = (40, 0, 1_000_000);
                while outstanding > 0 {
                    match master.poll(PATIENCE).unwrap().expect("the load goes on") {
                        Event::Granted(grant) => {
                            held += 1;
                            master.release(grant.container_number());
                        }
                        Event::Completed(..) if is_done() || asks_left == 0 => {
                            (held, outstanding) = (held - 1, outstanding - 1);
                        }
                        Event::Completed(..) => {
                            (held, asks_left) = (held - 1, asks_left - 1);
                            master.ask(task);
                        }
                        _ => {}
                    }
                    // An update lists its grants before the completions that made room for them.
                    assert!(held <= 2 * 16, "{held} are held");
                }
            });
            for round in 1..=30 {
                file.send(Ok(settings(round))).unwrap();
                let refreshed = client.call(RefreshQueues {}).unwrap();
                assert_eq!(refreshed.added, [format!("root.round{round}")]);
                let to = ["b", "a"][round % 2];
                assert_eq!(client.move_app("1", to).unwrap().queue, format!("root.{to}"));
                assert_eq!(client.call(Audit {}).unwrap().faults, [""; 0]);
            }
        });
        let queues = client.call(ListQueues {}).unwrap();
        assert_eq!((queues.len(), queues[0].pending, queues[0].apps), (4, 0, 1));
        assert_eq!(client.call(GetApp { app: "1".into() }).unwrap().containers, 0);
    }
}

#[test]
fn a_watcher_hears_each_new_reason() {
    let served = Served::with(Config { shards: 4, queues: vec![capped("half", 0.5)], ..config() });
    let mut client = served.client();
    let mut master =
        Master::connect(client.call(Submit::default()).unwrap().credentials.unwrap()).unwrap();
    assert_eq!(client.watch("1").unwrap().reason, "");
    let mut await_reason = |reason: &str| {
        while client.next_change(PATIENCE).unwrap().expect(reason).reason != reason {}
    };
    let ask = master.ask(Request::new(Size::new(512, 1)).count(2));
    master.poll(Some(Duration::ZERO)).unwrap();
    await_reason("no nodes");
    let mut agent = served.connect(Hello::Agent);
    agent.call(join("first")).unwrap();
    await_reason("queue root.half is at its maximum");
    master.cancel(ask);
    while !matches!(master.next_event().unwrap(), Event::Changed(..)) {}
    await_reason("");
}
