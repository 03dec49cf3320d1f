//! The cluster and the jobs that a seed stands for.

use crate::kernel::{self, MANAGER_HOST, some_time};
use crate::shell;
use creel_manager::{Config, Guarantee, Placement, QueueConfig, Quota};
use creel_wire::client::Submit;
use creel_wire::{Launch, Size};
use fastrand::Rng;
use std::path::Path;
use std::time::Duration;

/// The defaults' proportions, with fewer heartbeats between a fault and its effect.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
pub const NODE_EXPIRY: Duration = Duration::from_secs(6);
const MASTER_EXPIRY: Duration = Duration::from_secs(9);

/// The first two each have a guarantee, and the last has a maximum.
const QUEUES: [&str; 3] = ["root.a", "root.b", CAPPED];
pub const CAPPED: &str = "root.capped";
pub const CAPPED_CORES: u32 = 2;

#[derive(Debug)]
pub struct Plan {
    pub shards: usize,
    pub placement: Placement,
    pub key_lifetime: Duration,
    pub nodes: Vec<Size>,
    pub jobs: Vec<Job>,
}

#[derive(Debug)]
pub struct Job {
    pub at: Duration,
    pub queue: &'static str,
    pub size: Size,
    /// How long each task takes, and how many of its runs fail before one succeeds.
    pub tasks: Vec<(Duration, u32)>,
    pub retries: u32,
    pub fail_fast: bool,
    pub gang: bool,
    /// How long after its submission it is killed.
    pub kill: Option<Duration>,
}

fn cores(count: u32) -> Size {
    Size::new(1024 * count, 1000 * count)
}

impl Plan {
    pub fn new(rng: &mut Rng) -> Self {
        let nodes = Vec::from_iter((0..rng.usize(1..=4)).map(|_| rng.u32(1..=3)));
        let jobs = (0..rng.usize(1..=4)).map(|_| Job::new(rng, &nodes)).collect();
        // Masters book memory alone.
        let nodes =
            nodes.iter().map(|&count| Size::new(1024 * count + 512, 1000 * count)).collect();
        let placement = [Placement::First, Placement::Spread, Placement::Pack][rng.usize(..3)];
        let key_lifetime = Duration::from_secs(if rng.u8(..4) == 0 { 3 } else { 24 * 3600 });
        Self { shards: rng.usize(1..=4), placement, key_lifetime, nodes, jobs }
    }

    pub fn may_preempt(&self) -> bool {
        self.jobs.iter().any(|job| job.queue != self.jobs[0].queue)
    }

    pub fn config(&self, dir: &Path) -> Config {
        let mut config = Config::new(dir.into());
        config.listen = kernel::address(MANAGER_HOST, 8030);
        (config.shards, config.placement) = (self.shards, self.placement);
        (config.heartbeat, config.node_expiry) = (HEARTBEAT, NODE_EXPIRY);
        (config.master_expiry, config.container_expiry) = (MASTER_EXPIRY, MASTER_EXPIRY);
        (config.preemption_notice, config.key_lifetime) = (HEARTBEAT / 2, self.key_lifetime);
        // No fault is then a reason for a job to fail.
        config.max_attempts = 100;
        config.depot.sweep_interval = Duration::MAX;
        config.queues = QUEUES.map(QueueConfig::new).into();
        for queue in &mut config.queues[..2] {
            queue.guarantee = Guarantee::Fixed(Quota::Fraction(0.5));
        }
        let mut most = [None; Size::RESOURCES];
        most[1] = Some(cores(CAPPED_CORES).0[1].into());
        config.queues[2].maximum = Some(Quota::Amounts(most));
        config
    }
}

impl Job {
    fn new(rng: &mut Rng, nodes: &[u32]) -> Self {
        let queue = QUEUES[rng.usize(..QUEUES.len())];
        let size = if nodes.iter().any(|&node| node > 1) && rng.u8(..4) == 0 { 2 } else { 1 };
        let room = nodes.iter().map(|node| node / size).sum::<u32>();
        let room = if queue == CAPPED { room.min(CAPPED_CORES / size) } else { room };
        let gang = rng.u8(..6) == 0;
        let count = rng.u32(1..=if gang { room } else { (3 * room).min(8) });
        let is_flaky = rng.u8(..3) == 0;
        let task = |_| {
            let failures = if is_flaky { rng.u32(..5).saturating_sub(2) } else { 0 };
            (some_time(rng, Duration::from_secs(6)), failures)
        };
        Self {
            tasks: (0..count).map(task).collect(),
            at: some_time(rng, Duration::from_secs(3)),
            queue,
            size: cores(size),
            retries: rng.u32(..3),
            fail_fast: rng.u8(..6) == 0,
            gang,
            kill: (rng.u8(..8) == 0).then(|| some_time(rng, Duration::from_secs(4))),
        }
    }

    pub fn fits_any_node(&self) -> bool {
        self.size == cores(1) && !self.gang
    }

    /// As `creel run` would send it. Its name, and the last word of each command, is its number.
    pub fn submission(&self, number: usize) -> Submit {
        let Self { size, retries, fail_fast, gang, .. } = *self;
        let launch = Launch { command: vec![number.to_string().into()], ..Launch::default() };
        let (tasks, gpu_models) = (self.tasks.len() as u32, Vec::new());
        let job = shell::Job {
            launch,
            tasks,
            size,
            retries,
            fail_fast,
            gang,
            gpu_models,
            ..shell::Job::default()
        };
        let (nonce, name, queue) = (number as u64 + 1, number.to_string(), Some(self.queue.into()));
        let mut submit = Submit { nonce, name, queue, ..job.submission() };
        let master = submit.master.as_mut().expect("it has the bundled master");
        master.launch.command.push(number.to_string().into());
        submit
    }
}

/// The number of the job that a container is of.
pub fn job_of(launch: &Launch) -> usize {
    let word = launch.command.last().and_then(|word| word.0.to_str());
    word.and_then(|word| word.parse().ok()).expect("every command ends in its job's number")
}
