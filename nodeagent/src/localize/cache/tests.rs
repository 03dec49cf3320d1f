use super::*;
use crate::keeper::message::Run;
use creel_wire::file::{File, Visibility};
use creel_wire::{ContainerNumber, Size};
use std::time::Duration;

/// Application N is user N / 10's, every entry takes one byte, and two fit.
struct Rig {
    cache: Cache,
    now: Instant,
    /// The fetches under way, oldest first.
    fetches: VecDeque<Box<Fetch>>,
}

fn app(number: u32) -> AppId {
    AppId { cluster: 1, number }
}

fn container(of: u32, number: u32) -> ContainerId {
    ContainerId { app: app(of), number: ContainerNumber::new(1, number.into()) }
}

fn content() -> Content {
    Content { bytes: 1, version: Some("1".into()), ..Content::default() }
}

impl Rig {
    fn new(disks: usize) -> Self {
        let settings = Settings { cache_bytes: 2, fetches: 2, ..Settings::default() };
        Self { cache: Cache::new(&settings, disks, 0), now: Instant::now(), fetches: [].into() }
    }

    /// The source `public` is public, and `own` is the application's.
    fn want(&mut self, id: ContainerId, sources: &str) -> String {
        let file = |source: &str| {
            let visibility = match source {
                "public" => Visibility::Public,
                "own" => Visibility::Application,
                _ => Visibility::Private,
            };
            File { name: source.into(), source: source.into(), visibility, ..File::default() }
        };
        let launch = Launch { files: sources.split(' ').map(file).collect(), ..Launch::default() };
        let user = User::new((id.app.number / 10).to_string());
        let run = Run::new(id, user, Size::default()).into();
        self.cache.acquire(Job { launch: launch.into(), run }, self.now);
        self.commands()
    }

    fn end_fetch(&mut self, outcome: Outcome) -> String {
        let place = self.fetches.pop_front().unwrap().place;
        self.cache.handle_fetched(place, outcome, self.now);
        self.commands()
    }

    fn fetched(&mut self) -> String {
        self.end_fetch(Outcome::Fetched(content()))
    }

    fn release(&mut self, id: ContainerId) -> String {
        self.cache.release(id);
        self.commands()
    }

    fn close(&mut self, number: u32) -> String {
        self.cache.close(app(number));
        self.commands()
    }

    fn cached(&self) -> String {
        let sources = self.cache.entries.values().map(|entry| &entry.record.key.file.source);
        let mut sources = Vec::from_iter(sources.map(|source| source.0.to_str().unwrap()));
        sources.sort_unstable();
        sources.join(" ")
    }

    fn commands(&mut self) -> String {
        let mut words = Vec::new();
        while let Some(command) = self.cache.poll_command() {
            words.push(match command {
                Command::Fetch(fetch) => {
                    let verb = if fetch.held.is_some() { "check" } else { "fetch" };
                    let word = format!("{verb} {}", fetch.key.file.source.0.display());
                    self.fetches.push_back(fetch);
                    word
                }
                Command::Abandon(_) => "abandon".into(),
                Command::Delete(_) => "delete".into(),
                Command::Ready(job, _) => format!("ready {}", job.run.container.app.number),
                Command::Failed(_, note) => note,
            });
        }
        words.join(", ")
    }
}

#[test]
fn one_fetch_serves_every_container_and_a_later_application_only_checks() {
    let mut rig = Rig::new(1);
    assert_eq!(rig.want(container(1, 1), "a"), "fetch a");
    assert_eq!(rig.want(container(1, 2), "a a"), "");
    assert_eq!(rig.want(container(2, 1), "a"), "");
    assert_eq!(rig.fetched(), "ready 1, ready 1, check a");
    assert_eq!(rig.want(container(1, 3), "a"), "ready 1");
    assert_eq!(rig.end_fetch(Outcome::Kept), "delete, ready 2");
    assert_eq!(rig.cached(), "a");
}

#[test]
fn visibility_decides_who_shares() {
    for (source, same_user, other_user) in
        [("public", "check", "check"), ("a", "check", "fetch"), ("own", "fetch", "fetch")]
    {
        for (next, verb) in [(2, same_user), (12, other_user)] {
            let mut rig = Rig::new(1);
            rig.want(container(1, 1), source);
            rig.fetched();
            assert_eq!(rig.want(container(next, 1), source), format!("{verb} {source}"));
            rig.release(container(1, 1));
            assert_eq!(rig.close(1), if source == "own" { "delete" } else { "" });
        }
    }
}

#[test]
fn an_application_keeps_the_version_that_it_began_with() {
    let mut rig = Rig::new(1);
    rig.want(container(1, 1), "a");
    rig.fetched();
    rig.release(container(1, 1));
    rig.want(container(2, 1), "a");
    assert_eq!(rig.fetched(), "ready 2");
    assert_eq!(rig.want(container(1, 2), "a"), "ready 1");
    assert_ne!(rig.cache.holds[&container(1, 2)], rig.cache.holds[&container(2, 1)]);
    rig.release(container(1, 2));
    assert_eq!((rig.close(1), rig.cached()), ("delete".into(), "a".into()));
}

#[test]
fn the_least_recently_used_goes_and_never_what_is_in_use() {
    let mut rig = Rig::new(1);
    for (number, source) in (1..).zip(["a", "b", "c", "d"]) {
        rig.want(container(1, number), source);
        assert_eq!(rig.fetched(), "ready 1");
    }
    for number in [3, 4, 2] {
        assert_eq!(rig.release(container(1, number)), "");
    }
    assert_eq!((rig.close(2), rig.cached()), ("delete, delete".into(), "a b".into()));
}

#[test]
fn a_failure_fails_its_own_application_and_is_soon_forgotten() {
    let (mut rig, note) = (Rig::new(1), r#"cannot fetch "a": gone"#);
    let failed = || Outcome::Failed("gone".into());
    rig.want(container(1, 1), "a b");
    rig.want(container(2, 1), "a");
    assert_eq!(rig.end_fetch(failed()), format!("delete, {note}, abandon, fetch a"));
    assert_eq!(rig.end_fetch(failed()), "delete");
    rig.end_fetch(failed());
    for number in 2..5 {
        assert_eq!(rig.want(container(1, number), "a"), "fetch a");
        rig.end_fetch(failed());
    }
    assert_eq!(rig.want(container(1, 5), "a"), note);
    rig.now += Duration::from_secs(10);
    assert_eq!(rig.want(container(1, 6), "a"), "fetch a");
}

#[test]
fn a_user_waits_only_behind_their_own_fetches() {
    let mut rig = Rig::new(1);
    assert_eq!(rig.want(container(1, 1), "a b c"), "fetch a, fetch b");
    assert_eq!(rig.want(container(11, 1), "d"), "fetch d");
    assert_eq!(rig.fetched(), "fetch c");
}

#[test]
fn a_fetch_is_abandoned_with_its_last_container() {
    let mut rig = Rig::new(1);
    rig.want(container(1, 1), "a b c");
    rig.want(container(1, 2), "a");
    assert_eq!(rig.release(container(1, 1)), "abandon");
    assert_eq!(rig.release(container(1, 2)), "abandon");
    assert_eq!(rig.want(container(1, 3), "a"), "");
    assert_eq!(rig.end_fetch(Outcome::Failed("killed".into())), "delete, fetch a");
}

#[test]
fn entries_are_spread_over_the_good_disks() {
    let mut rig = Rig::new(3);
    rig.cache.set_good_disks(&[0, 2]);
    rig.want(container(1, 1), "a b");
    assert_eq!(Vec::from_iter(rig.fetches.iter().map(|fetch| fetch.place.disk)), [0, 2]);
    assert_eq!([rig.fetched(), rig.fetched()], ["", "ready 1"]);
    rig.cache.set_good_disks(&[1, 2]);
    assert_eq!(rig.want(container(1, 2), "a b"), "fetch a");
    assert_eq!(rig.fetches[0].place.disk, 1);
}

#[test]
fn what_adopted_containers_may_use_is_held() {
    let mut rig = Rig::new(1);
    let found = |(number, (source, of)): (u64, (&str, u32))| {
        let key =
            Key::new(&File { source: source.into(), ..File::default() }, &User::new("0"), app(of));
        (Place { number, disk: 0 }, Record { key, content: content(), apps: vec![app(of)] })
    };
    let found = (1..).zip([("a", 1), ("b", 2), ("c", 2)]).map(found).collect();
    rig.cache.recover(found, &[app(1)], &[container(1, 1)]);
    assert_eq!((rig.commands(), rig.cached()), ("delete".into(), "a c".into()));
    assert_eq!(rig.want(container(1, 2), "a"), "ready 1");
}

#[test]
fn any_order_of_events_leaves_nothing_behind() {
    for seed in 0..200 {
        let (mut rig, mut random) = (Rig::new(2), fastrand::Rng::with_seed(seed));
        let mut live = Vec::new();
        for number in 1..100 {
            match random.u8(..3) {
                0 => {
                    live.push(container([1, 2, 11][random.usize(..3)], number));
                    let sources = ["a", "a b c", "public own", "public a a"][random.usize(..4)];
                    rig.want(live[live.len() - 1], sources)
                }
                1 if !live.is_empty() => rig.release(live.swap_remove(random.usize(..live.len()))),
                _ if rig.fetches.is_empty() => continue,
                _ => {
                    rig.fetches.rotate_left(random.usize(..rig.fetches.len()));
                    let outcomes = [Outcome::Kept, Outcome::Fetched(content())];
                    rig.end_fetch(outcomes[random.usize(..2)].clone())
                }
            };
        }
        while !rig.fetches.is_empty() {
            rig.fetched();
        }
        assert!(rig.cache.waiters.is_empty(), "seed {seed}");
        live.into_iter().for_each(|id| drop(rig.release(id)));
        rig.cache.max_bytes = 0;
        [1, 2, 11].into_iter().for_each(|number| drop(rig.close(number)));
        let Cache { entries, shelves, holds, failures, .. } = &rig.cache;
        assert_eq!([entries.len(), shelves.len(), holds.len(), failures.len()], [0; 4], "{seed}");
    }
}

#[test]
fn an_interrupted_fetch_is_done_again_for_those_who_still_wait() {
    let mut rig = Rig::new(1);
    assert_eq!(rig.want(container(1, 1), "a"), "fetch a");
    assert_eq!(rig.end_fetch(Outcome::Interrupted), "delete, fetch a");
    assert_eq!(rig.fetched(), "ready 1");
    assert_eq!(rig.want(container(1, 2), "b"), "fetch b");
    assert_eq!(rig.release(container(1, 2)), "abandon");
    assert_eq!(rig.end_fetch(Outcome::Interrupted), "delete");
}
