//! What goes wrong. Every fault is mended after a while, and a seed has only so many.

use crate::kernel::{self, Ending, HOSTS, Host, MANAGER_HOST, some_time};
use crate::node;
use crate::people::Person;
use crate::plan::NODE_EXPIRY;
use crate::world::World;
use fastrand::Rng;
use std::time::Duration;

const LONGEST_JUMP: Duration = Duration::from_secs(3 * 3600);
/// How far apart the machines' clocks always are.
const SKEW_MS: i64 = 1000;

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// SIGKILL, which loses what is not committed, and what is committed and not answered.
    KillManager,
    /// SIGTERM.
    StopManager,
    /// SIGKILL, which keepers survive for a while.
    KillAgent,
    /// SIGTERM, which takes the node out of the cluster.
    StopAgent,
    /// A node loses power.
    Reboot,
    /// SIGKILL.
    KillMaster,
    /// A connection is reset.
    Cut,
    /// The same, but only one end is told.
    HalfCut,
    /// Two machines, or one and all others, cannot reach each other.
    Partition,
    /// A machine's packets take up to a second.
    Delay,
    /// A machine stands still, so that its uptime jumps.
    Freeze,
    /// A machine's wall clock is wrong by up to hours, either way.
    ClockJump,
    /// The store has no room for new work, or for anything.
    FullStore,
    /// An admin drains a node, with a deadline.
    Drain,
}

impl Fault {
    /// Every one.
    pub const ALL: [Self; 14] = [
        Self::KillManager,
        Self::StopManager,
        Self::KillAgent,
        Self::StopAgent,
        Self::Reboot,
        Self::KillMaster,
        Self::Cut,
        Self::HalfCut,
        Self::Partition,
        Self::Delay,
        Self::Freeze,
        Self::ClockJump,
        Self::FullStore,
        Self::Drain,
    ];

    /// Whether it can make a message late.
    fn holds_up(self) -> bool {
        use Fault::*;
        matches!(self, KillAgent | Cut | HalfCut | Partition | Delay | Freeze | FullStore)
    }
}

/// The end of a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repair {
    Manager,
    Agent(usize),
    Speed(Host),
    Clock(Host),
    Store,
}

/// A seed's faults. It has few kinds, so that each meets itself and the others often.
#[derive(Debug)]
pub struct Storm {
    kinds: Vec<Fault>,
    pub left: u32,
    /// Faults strike between turns, and so most often where most is happening.
    turns_between: u32,
    skews: [i64; HOSTS],
}

impl Storm {
    pub fn new(rng: &mut Rng) -> Self {
        let mut kinds =
            Vec::from_iter((0..rng.usize(1..=5)).filter_map(|_| rng.choice(Fault::ALL)));
        kinds.extend(rng.bool().then_some(Fault::KillManager));
        let skews = std::array::from_fn(|_| rng.i64(-SKEW_MS..=SKEW_MS));
        kernel::with(|kernel| kernel.skews = skews);
        Self { kinds, left: rng.u32(1..=10), turns_between: rng.u32(10..150), skews }
    }
}

impl World {
    /// Comes after each turn.
    pub fn tempt_fate(&mut self) {
        if self.storm.left > 0 && self.rng.u32(..self.storm.turns_between) == 0 {
            let fault = self.storm.kinds[self.rng.usize(..self.storm.kinds.len())];
            if self.strike(fault) {
                self.storm.left -= 1;
                self.referee.count(format!("fault: {fault:?}"));
            }
        }
    }

    /// Mostly too short for anything to expire.
    pub fn outage(&mut self) -> Duration {
        some_time(&mut self.rng, 2 * NODE_EXPIRY)
    }

    /// Returns whether there was anything for it to strike.
    fn strike(&mut self, fault: Fault) -> bool {
        let (time, number) = (self.outage(), self.rng.usize(..self.nodes.len()));
        let hosts = node::host(self.nodes.len());
        let host = self.rng.choice([MANAGER_HOST, node::host(number)]).expect("there are two");
        let (until, node, rng) = (kernel::now() + time, &mut self.nodes[number], &mut self.rng);
        match fault {
            Fault::KillManager | Fault::StopManager if self.manager.is_none() => return false,
            Fault::KillAgent | Fault::StopAgent | Fault::Reboot if !node.has_agent() => {
                return false;
            }
            _ => {}
        }
        kernel::note(format_args!("FAULT {fault:?}: node {number} or host {host}, for {time:?}"));
        match fault {
            Fault::KillManager => self.kill_manager(),
            Fault::StopManager => self.manager.iter().for_each(|manager| (manager.stop)()),
            Fault::KillAgent => {
                node.kill_agent();
                self.repair_after(time, Repair::Agent(number));
            }
            Fault::StopAgent => node.stop_agent(&self.referee),
            Fault::Reboot => {
                node.shut_down(Ending::Silent, &self.referee);
                self.repair_after(time, Repair::Agent(number));
            }
            Fault::KillMaster => return node.kill_a_master(&self.referee),
            Fault::Cut | Fault::HalfCut => kernel::with(|it| it.cut(rng, fault == Fault::Cut)),
            Fault::Partition => {
                let only = rng.bool().then(|| rng.usize(..hosts));
                for other in (0..hosts).filter(|&it| it != host && only.is_none_or(|to| to == it)) {
                    kernel::note(format_args!("parts {host} from {other}"));
                    for (from, to) in [(host, other), (other, host)] {
                        kernel::with(|it| {
                            it.network.parted[from][to] = until.max(it.network.parted[from][to])
                        });
                    }
                }
            }
            Fault::Delay => {
                kernel::with(|kernel| kernel.network.slowness[host] = Duration::from_secs(1));
                self.repair_after(time, Repair::Speed(host));
            }
            Fault::Freeze => kernel::with(|it| it.frozen[host] = until.max(it.frozen[host])),
            Fault::ClockJump => {
                let jump = some_time(rng, LONGEST_JUMP).as_millis() as i64;
                let jump = if rng.bool() { jump } else { -jump };
                kernel::note(format_args!("by {jump} ms"));
                kernel::with(|kernel| kernel.skews[host] = jump);
                self.repair_after(time, Repair::Clock(host));
            }
            Fault::FullStore => {
                let full =
                    creel_store::Error::Full { place: "memory".into(), cause: "a fault".into() };
                self.store.set_full(true);
                self.store.set_fault(rng.bool().then_some(full));
                self.repair_after(time, Repair::Store);
            }
            Fault::Drain => {
                let (dir, within) = (self.dir.clone(), some_time(rng, time));
                self.referee.drain(number);
                self.hire("admin".into(), move || Person::new(&dir).drain(number, within, time));
            }
        }
        if fault.holds_up() {
            self.referee.hold_up(until);
        }
        true
    }

    pub fn repair(&mut self, repair: Repair) {
        kernel::note(format_args!("REPAIR {repair:?}"));
        match repair {
            Repair::Manager => self.start_manager(),
            Repair::Agent(node) => self.nodes[node].start_agent(&self.referee),
            Repair::Speed(host) => kernel::with(|it| it.network.slowness[host] = Duration::ZERO),
            Repair::Clock(host) => kernel::with(|it| it.skews[host] = self.storm.skews[host]),
            Repair::Store => {
                self.store.set_full(false);
                self.store.set_fault(None);
            }
        }
    }
}
