//! A world in which containers end by themselves, and evictions are carried out.

use crate::world::World;
use creel_engine::*;
use std::collections::BTreeSet;
use std::time::Duration;

/// An ask's tag is how many seconds its containers run.
pub const FOR_EVER: u64 = 1 << 30;

pub struct Timeline {
    pub world: World,
    endings: BTreeSet<(Duration, ContainerId)>,
    /// Every grant, with its second.
    pub starts: Vec<(f64, Grant)>,
    pub evictions: Vec<(f64, Eviction)>,
}

impl Timeline {
    pub fn new(world: World) -> Self {
        Self { world, endings: BTreeSet::new(), starts: Vec::new(), evictions: Vec::new() }
    }

    pub fn ask(&mut self, app: AppId, size: Resources, count: u32, seconds: u64) -> AskId {
        self.ask_as(app, Ask::new(size, count), seconds)
    }

    pub fn ask_as(&mut self, app: AppId, ask: Ask, seconds: u64) -> AskId {
        self.world.ask(app, Ask { tag: seconds, ..ask })
    }

    /// Fills `slots` with one-core tasks that end evenly over `seconds`, and keeps more waiting.
    pub fn stream(&mut self, app: AppId, slots: u32, seconds: u64) {
        for _ in 0..slots {
            self.ask(app, crate::world::CORE, 1, seconds);
            self.run(seconds as f64 / f64::from(slots));
        }
        self.ask(app, crate::world::CORE, 1 << 30, seconds);
    }

    pub fn now(&self) -> f64 {
        self.world.now.as_secs_f64()
    }

    pub fn run(&mut self, seconds: f64) {
        let end = self.world.now + Duration::from_secs_f64(seconds);
        for _ in 0..1_000_000 {
            let ending = self.endings.first().map(|key| key.0);
            let next = self.world.shards.iter().filter_map(Shard::next_step).chain(ending).min();
            let Some(now) = next.filter(|&next| next <= end) else {
                self.world.now = end;
                return assert_eq!(audit(self.world.shards.iter().map(Shard::audit)), []);
            };
            self.world.now = self.world.now.max(now);
            while let Some(&ending) = self.endings.first().filter(|ending| ending.0 <= now) {
                self.endings.remove(&ending);
                self.end(ending.1);
            }
            self.step();
        }
        panic!("time stands still");
    }

    fn step(&mut self) {
        let (now, second) = (self.world.now, self.now());
        for &grant in self.world.step() {
            self.endings.insert((now + Duration::from_secs(grant.tag), grant.container));
            self.starts.push((second, grant));
        }
        for eviction in std::mem::take(&mut self.world.evictions) {
            self.evictions.push((second, eviction));
            if eviction.stage == Stage::Kill {
                self.end(eviction.container);
            }
        }
    }

    fn end(&mut self, container: ContainerId) {
        if let Some(index) = self.world.held.iter().position(|grant| grant.container == container) {
            self.world.release(index);
        }
    }

    /// The seconds at which an ask's containers started.
    pub fn starts_of(&self, ask: AskId) -> Vec<f64> {
        self.starts.iter().filter(|(_, grant)| grant.ask == ask).map(|start| start.0).collect()
    }

    pub fn evicted(&self, stage: Stage) -> Vec<Eviction> {
        self.evictions.iter().map(|one| one.1).filter(|one| one.stage == stage).collect()
    }
}
