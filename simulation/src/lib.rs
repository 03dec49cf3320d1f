//! A whole cluster on one thread, under a seed, with faults; `docs/fault-simulation.md` describes it.
//!
//! | Module | Job |
//! |---|---|
//! | `kernel` | time, threads, sockets and randomness, as the shipped code sees them |
//! | `plan` | the cluster and the jobs that a seed stands for |
//! | `manager`, `node`, `people` | the shipped manager, agents, masters and clients, on that kernel |
//! | `faults` | what goes wrong, and when it is mended |
//! | `referee` | what must hold throughout |
//! | `world` | the loop that runs them, and what must hold in the end |

mod faults;
mod kernel;
mod manager;
mod node;
mod people;
mod plan;
mod referee;
#[allow(dead_code, reason = "its entry from a real process")]
#[path = "../../src/shell/mod.rs"]
mod shell;
mod world;

pub use faults::Fault;

use creel_wire::socket::MANAGER_ADDRESS;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use std::{fmt, fs, io};
use tempfile::TempDir;

/// How often each kind of thing has happened.
pub type Counts = BTreeMap<String, u64>;

/// A run in which everything held.
#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    /// A hash of every byte that was sent, with its time and connection.
    pub digest: u64,
    /// How long it took on the cluster's own clock.
    pub time: Duration,
    /// Its faults, and what became of its containers and jobs.
    pub counts: Counts,
}

/// A run in which a check failed, or the shipped code panicked.
#[derive(Debug)]
pub struct Failure {
    seed: u64,
    time: Duration,
    message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { seed, time, message } = self;
        writeln!(f, "seed {seed} failed at {time:.3?}: {message}")?;
        write!(f, "  replay it with: cargo run -p creel-simulation -- --trace {seed}")
    }
}

/// Runs seeds, one at a time.
#[derive(Debug)]
pub struct Simulator {
    /// The cluster's folder. Nothing in it bears on a run.
    dir: TempDir,
    /// Whether to print all that happens.
    pub trace: bool,
}

impl Simulator {
    /// One that prints nothing.
    pub fn new() -> io::Result<Self> {
        let dir = tempfile::tempdir()?;
        // Clients wait for a crashed manager only while this exists.
        fs::write(dir.path().join(MANAGER_ADDRESS), "")?;
        Ok(Self { dir, trace: false })
    }

    /// Runs one seed twice, and fails unless both runs are the same to the byte. Hash tables are
    /// ordered anew for each, so this finds any whose order shows.
    pub fn run_twice(&self, seed: u64) -> Result<Run, Failure> {
        let (first, second) = (self.run(seed)?, self.run(seed)?);
        let message = "it ran in two different ways".into();
        if first == second { Ok(first) } else { Err(Failure { seed, time: first.time, message }) }
    }

    /// Runs one seed to its end.
    pub fn run(&self, seed: u64) -> Result<Run, Failure> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let _boot = kernel::boot(rng.fork(), self.trace);
        let mut world = world::World::new(self.dir.path(), rng);
        let ended = catch_unwind(AssertUnwindSafe(|| world.run()));
        let (time, digest) = (kernel::now(), kernel::with(|kernel| kernel.digest));
        ended.map(|counts| Run { digest, time, counts }).map_err(|panic| {
            let text = panic.downcast_ref::<&str>().map(|text| text.to_string());
            let message = text.or(panic.downcast_ref::<String>().cloned()).unwrap_or_default();
            Failure { seed, time, message }
        })
    }
}
