//! The engine against YARN's own schedulers: the same XML and demand must settle the same way.

use super::{imported, person};
use creel_engine::*;
use creel_manager::queues::{Queues, Request};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

const ROUNDS: usize = 60;
/// The most containers by which a case that falls short may do so.
const SHORTFALL: u32 = 3;
const REFUSED: &str = "refused";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    nodes: [u32; 3],
    difference: Option<String>,
    #[serde(default)]
    falls_short_on: Vec<usize>,
    apps: Vec<App>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct App {
    app: String,
    yarn: String,
    creel: Option<String>,
}

/// Containers by queue and user.
type Usage = BTreeMap<(String, String), u32>;

impl App {
    fn part(&self, place: usize) -> Option<&str> {
        self.app.split(':').nth(place)
    }

    fn number(&self, place: usize) -> Option<u32> {
        self.part(place).map(|text| text.parse().unwrap())
    }

    fn count_in(&self, usage: &mut Usage, queue: &str, containers: u32) {
        *usage.entry((queue.into(), person(self.part(1).unwrap()).name)).or_default() += containers;
    }
}

impl Case {
    fn usage(&self, outcome: impl Fn(&App) -> &str) -> Usage {
        let mut usage = Usage::new();
        for app in &self.apps {
            let (queue, containers) = outcome(app).split_once(' ').unwrap_or((REFUSED, "0"));
            app.count_in(&mut usage, queue, containers.parse().unwrap());
        }
        usage
    }
}

/// Within this many containers, or 1%.
fn agree(one: &Usage, other: &Usage, slack: u32) -> bool {
    one.keys().eq(other.keys())
        && one.values().zip(other.values()).all(|(&a, &b)| a.abs_diff(b) <= (b / 100).max(slack))
}

struct World {
    shards: Vec<Shard>,
    now: Duration,
    held: Vec<Grant>,
}

impl World {
    fn home(&mut self, app: AppId) -> &mut Shard {
        let shards = self.shards.len();
        &mut self.shards[app.index() % shards]
    }

    fn ask(&mut self, app: AppId, size: Resources, count: u32) {
        let now = self.now;
        if count > 0 {
            self.home(app).ask(app, Ask::new(size, count), now).unwrap();
        }
    }

    /// Lets a second pass.
    fn run(&mut self) {
        let (end, mut output) = (self.now + Duration::from_secs(1), Output::default());
        loop {
            for shard in &mut self.shards {
                shard.step(self.now, &mut output);
            }
            match self.shards.iter().filter_map(Shard::next_step).min() {
                Some(due) if due <= end => self.now = self.now.max(due),
                _ => break,
            }
        }
        self.now = end;
        self.held.append(&mut output.grants);
    }
}

fn settle(xml: &Path, case: &Case, shards: usize) -> Usage {
    let config = creel_manager::Config { shards, preemption: false, ..imported(xml) };
    let (mut cluster, shards) = Cluster::new(config.engine(), Standard).unwrap();
    let mut queues = Queues::new(&config, &mut cluster);
    let (mut world, mut usage) =
        (World { shards, now: Duration::ZERO, held: vec![] }, Usage::new());
    let [nodes, mib, cores] = case.nodes;
    for node in 0..nodes {
        cluster.add_node(NodeId(node), RackId(0), Resources::new(mib, 1000 * cores)).unwrap();
    }
    let mut running = Vec::new();
    for app in &case.apps {
        let who = person(app.part(1).unwrap());
        let request =
            Request { queue: app.part(0).filter(|&q| q != "default"), ..Request::default() };
        let Ok(placed) = queues.place(&who, &request) else {
            app.count_in(&mut usage, REFUSED, 0);
            continue;
        };
        let seat = queues.enter(&placed, &who.name, &mut cluster);
        let id = cluster.add_app(queues[seat.queue].engine, seat.user).unwrap();
        let size = Resources::new(app.number(2).unwrap(), 1000 * app.number(3).unwrap());
        running.push((app, id, size, placed.path));
    }
    world.run();
    for &(app, id, size, _) in &running {
        world.ask(id, size, app.number(4).unwrap_or(1_000_000));
    }
    world.run();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..ROUNDS {
        let ended: Vec<_> = world.held.extract_if(.., |_| random.u8(..10) == 0).collect();
        for &(app, id, size, _) in &running {
            let own = || ended.iter().filter(|grant| grant.app == id);
            own().for_each(|grant| world.home(id).release(grant.container));
            world.ask(id, size, app.number(4).map_or(0, |_| own().count() as u32));
        }
        world.run();
    }
    assert_eq!(audit(world.shards.iter().map(Shard::audit)), [], "{}", xml.display());
    for (app, id, _, queue) in running {
        let containers = world.held.iter().filter(|grant| grant.app == id).count();
        app.count_in(&mut usage, &queue, containers as u32);
    }
    usage
}

fn cases() -> BTreeMap<String, Case> {
    toml::from_str(include_str!("../../../tests/import/shares/settled.toml")).unwrap()
}

fn check(shards: usize) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/import/shares");
    let mut faults = String::new();
    for (name, case) in cases() {
        let expected = case.usage(|app| app.creel.as_ref().unwrap_or(&app.yarn));
        let settled = settle(&folder.join(&name).with_extension("xml"), &case, shards);
        let slack = if case.falls_short_on.contains(&shards) { SHORTFALL } else { 1 };
        // A case that is listed as falling short must do so, or the migration page is wrong.
        if !agree(&settled, &expected, slack) || slack > 1 && agree(&settled, &expected, 1) {
            faults += &format!("{name} on {shards}\n  got {settled:?}\n  for {expected:?}\n");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn shares_settle_as_in_yarn_on_one_shard() {
    check(1);
}

#[test]
fn shares_settle_as_in_yarn_on_four_shards() {
    check(4);
}

#[test]
fn each_difference_is_real_and_on_the_migration_page() {
    for (name, case) in cases() {
        let creel = case.usage(|app| app.creel.as_ref().unwrap_or(&app.yarn));
        assert_eq!(
            agree(&creel, &case.usage(|app| &app.yarn), 1),
            case.difference.is_none(),
            "{name}"
        );
        let row = format!("\n| {}", case.difference.unwrap_or_default());
        assert!(include_str!("../../../docs/migration.md").contains(&row), "{name}: {row}");
    }
}
