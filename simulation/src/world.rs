//! The loop that gives out turns, and what must hold once the faults have stopped.

use crate::Counts;
use crate::faults::{Repair, Storm};
use crate::kernel::{self, CLIENT_HOST, Ending, Program, ThreadId};
use crate::manager::Manager;
use crate::node::Node;
use crate::people::Person;
use crate::plan::Plan;
use crate::referee::Referee;
use creel_store::MemoryStore;
use fastrand::Rng;
use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

/// No fault begins after this.
const LAST_FAULT: Duration = Duration::from_secs(60);
const DEADLINE: Duration = Duration::from_secs(400);
/// A run with more has a loop that never sleeps.
const MOST_TURNS: u32 = 300_000;
const TURNS_BETWEEN_AUDITS: u32 = 100;
const LOOK_INTERVAL: Duration = Duration::from_millis(500);

static AGENT_DEFAULTS: LazyLock<creel_agent::Config> =
    LazyLock::new(|| creel_agent::Config::detect("/".into()).expect("this machine has a size"));

pub struct World {
    pub dir: Rc<Path>,
    pub referee: Rc<Referee>,
    pub rng: Rng,
    pub storm: Storm,
    pub store: MemoryStore,
    pub manager: Option<Manager>,
    pub nodes: Vec<Node>,
    people: Vec<Program<()>>,
    /// Its turns make repairs, and look whether all is done.
    thread: ThreadId,
    repairs: BTreeSet<(Duration, Repair)>,
    is_inspecting: bool,
}

impl World {
    pub fn new(dir: &Path, mut rng: Rng) -> Self {
        let thread = kernel::spawn(CLIENT_HOST, "world".into());
        let (plan, storm) = (Plan::new(&mut rng), Storm::new(&mut rng));
        kernel::note(format_args!("{plan:?}\n{storm:?}"));
        let node = |(number, &size)| Node::new(number, size, &AGENT_DEFAULTS, rng.fork());
        let nodes = plan.nodes.iter().enumerate().map(node).collect();
        let (dir, referee) = (dir.into(), Rc::new(Referee::new(plan)));
        let (store, manager, people, repairs, is_inspecting) = Default::default();
        Self {
            dir,
            referee,
            rng,
            storm,
            store,
            manager,
            nodes,
            people,
            thread,
            repairs,
            is_inspecting,
        }
    }

    pub fn run(&mut self) -> Counts {
        self.start_manager();
        self.nodes.iter_mut().for_each(|node| node.start_agent(&self.referee));
        for number in 0..self.referee.plan.jobs.len() {
            let (dir, referee) = (self.dir.clone(), self.referee.clone());
            let run = move || Person::new(&dir).run(number, &referee.plan.jobs[number], &referee);
            self.hire(format!("user{number}"), run);
        }
        for turn in 0..MOST_TURNS {
            self.give_turn(kernel::next_turn().expect("the world's own turn is always due"));
            if self.is_inspecting && self.people.is_empty() {
                return self.referee.take_counts();
            }
            if let Some(manager) =
                self.manager.as_ref().filter(|_| turn % TURNS_BETWEEN_AUDITS == 0)
            {
                manager.audit();
            }
            self.tempt_fate();
        }
        panic!("the cluster takes {MOST_TURNS} turns, and {:?}", self.leftover());
    }

    fn give_turn(&mut self, thread: ThreadId) {
        if thread == self.thread {
            return self.look();
        }
        if self.manager.as_mut().is_some_and(|manager| manager.turn(thread)) {
            self.kill_manager();
        }
        for number in 0..self.nodes.len() {
            if self.nodes[number].turn(thread, &self.referee) {
                let time = self.outage();
                self.repair_after(time, Repair::Agent(number));
            }
        }
        self.people.retain_mut(|person| person.thread != thread || person.resume().is_none());
    }

    fn look(&mut self) {
        let now = kernel::now();
        while let Some(&(_, repair)) = self.repairs.first().filter(|(due, _)| *due <= now) {
            self.repairs.pop_first();
            self.repair(repair);
        }
        if now > LAST_FAULT {
            self.storm.left = 0;
        }
        let next = self.repairs.first().map_or(LOOK_INTERVAL, |(due, _)| *due - now);
        kernel::wake(self.thread, next.min(LOOK_INTERVAL));
        match self.leftover() {
            Some(what) => assert!(now < DEADLINE, "the faults stopped long ago, and {what}"),
            None => {
                (self.is_inspecting, self.storm.left) = (true, 0);
                let (dir, referee) = (self.dir.clone(), self.referee.clone());
                let inspect = move || Person::new(&dir).inspect(referee.plan.jobs.len(), &referee);
                self.hire("inspector".into(), inspect);
            }
        }
    }

    /// What keeps the run from ending.
    fn leftover(&mut self) -> Option<String> {
        if let Some(person) = self.people.first() {
            return Some(format!("{} still waits", kernel::name(person.thread)));
        }
        let Some(manager) = self.manager.as_ref().filter(|_| self.repairs.is_empty()) else {
            return Some("a repair is due".into());
        };
        let on_nodes = self.nodes.iter_mut().find_map(Node::leftover);
        on_nodes
            .or_else(|| (manager.audit() > 0).then(|| "the engine has containers or asks".into()))
    }

    pub fn hire(&mut self, name: String, work: impl FnOnce() + 'static) {
        self.people.push(Program::new(kernel::spawn(CLIENT_HOST, name), work));
    }

    pub fn repair_after(&mut self, time: Duration, repair: Repair) {
        self.repairs.insert((kernel::now() + time, repair));
        kernel::wake(self.thread, time);
    }

    pub fn start_manager(&mut self) {
        let config = self.referee.plan.config(&self.dir);
        self.manager = Manager::start(config, &self.store, self.rng.fork());
        self.referee.set_manager(self.manager.is_some());
        if self.manager.is_none() {
            self.repair_after(LOOK_INTERVAL, Repair::Manager);
        }
    }

    /// It loses all that is not committed.
    pub fn kill_manager(&mut self) {
        kernel::end(Ending::Killed, self.manager.take());
        self.referee.set_manager(false);
        let time = self.outage();
        self.repair_after(time, Repair::Manager);
    }
}
