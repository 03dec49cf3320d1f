//! One run of an agent: the shipped logic and hub, with keepers and a journal that are make-believe.

use super::Disk;
use super::keepers::{Keepers, exit};
use crate::kernel::{self, Host, ThreadId, some_time};
use crate::referee::Referee;
use creel_agent::state::{Command, Identity, Job, Node, Now, Record, Stage};
use creel_agent::{Config, Error};
use creel_wire::frame::{Kind, read_cbor, write_cbor};
use creel_wire::hello::Hello;
use creel_wire::hub::{Event, Hub};
use creel_wire::socket::Address;
use creel_wire::{Cause, ContainerId, Exit, User};
use fastrand::Rng;
use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

/// The longest that a container's files take to fetch.
const SLOWEST_LAUNCH: Duration = Duration::from_millis(100);

pub struct Agent {
    pub thread: ThreadId,
    pub node: Node,
    number: usize,
    hub: Hub,
    manager: Address,
    /// Where it is to listen, until it does.
    address: (SocketAddr, bool),
    /// What it has recorded and has yet to tell a keeper, and so would take with it in a crash.
    launches: Vec<(Instant, Job)>,
    stops: Vec<ContainerId>,
    /// When it last asked to join.
    asked: Duration,
    pub is_told_to_stop: bool,
    rng: Rng,
}

/// What an agent works on.
pub struct Machine<'a> {
    pub keepers: &'a mut Keepers,
    pub disk: &'a mut Disk,
    pub referee: &'a Referee,
}

fn now() -> Now {
    let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32;
    Now { instant: Instant::now(), unix }
}

impl Agent {
    pub fn start(number: usize, host: Host, config: Config, machine: Machine, rng: Rng) -> Self {
        let thread = kernel::spawn(host, format!("agent{number}"));
        let identity = Identity {
            instance: machine.disk.instance,
            manager: "in the simulation".into(),
            user: User::new("root"),
            enforcement: Default::default(),
            services: Vec::new(),
        };
        let mut stored = Vec::new();
        write_cbor(&mut stored, &machine.disk.journal);
        let records = read_cbor(&stored).expect("a journal can be read back");
        let manager = Address::Manager(config.dir.clone());
        let node = kernel::enter(thread, || {
            let mut node = Node::new(config, identity, now());
            node.recover(records, &machine.keepers.held(), now());
            node
        });
        let (hub, (launches, stops, asked, is_told_to_stop)) =
            (Hub::new().expect("a hub"), Default::default());
        let address = (kernel::address(host, machine.disk.port), false);
        let mut agent = Self {
            thread,
            node,
            number,
            hub,
            manager,
            address,
            launches,
            stops,
            asked,
            is_told_to_stop,
            rng,
        };
        machine.disk.journal = agent.node.snapshot();
        agent
    }

    /// Gives how the run has ended, once it has.
    pub fn turn(&mut self, machine: &mut Machine) -> Option<Result<(), Error>> {
        let now = now();
        self.hub.wait(None).expect("a simulated wait");
        while let Some(event) = self.hub.next_event() {
            match event {
                Event::Frame(conn, frame) => {
                    if frame.kind == Kind::Orders {
                        machine.referee.hear_manager(self.number);
                    }
                    self.node.handle_frame(conn, &frame, now);
                    self.obey(machine.referee, now);
                }
                Event::Closed(conn, why) => self.node.handle_closed(conn, why, now),
                _ => {}
            }
        }
        if self.is_told_to_stop {
            self.node.handle_stop(now);
        }
        let stops = std::mem::take(&mut self.stops);
        self.record(machine);
        stops.into_iter().for_each(|id| machine.keepers.stop(id, machine.referee));
        for (_, job) in self.launches.extract_if(.., |(due, _)| *due <= now.instant) {
            machine.keepers.launch(job, machine.referee);
        }
        for (id, exit) in machine.keepers.take_outcomes() {
            if self.node.is_running(id) {
                self.node.handle_exit(id, exit, now);
            }
        }
        loop {
            self.node.finish_turn(now);
            self.record(machine);
            if !self.obey(machine.referee, now) {
                break;
            }
        }
        let errands = self.launches.iter().map(|launch| launch.0);
        let errands = errands.chain(self.stops.first().map(|_| now.instant));
        let due = errands.chain(self.node.deadline()).min();
        self.hub.wait(due.map(|due| due - now.instant)).expect("a simulated wait");
        self.node.take_outcome()
    }

    fn record(&mut self, machine: &mut Machine) {
        if self.node.is_leaving() {
            machine.disk.instance = self.rng.u64(..);
        }
        for record in self.node.take_records() {
            if let Record::Container(id, container) = &record
                && let Stage::Stopping(cause) = container.stage
            {
                machine.referee.stop(*id, cause);
            }
            machine.disk.journal.push(record);
        }
    }

    /// Returns whether there was anything to do.
    fn obey(&mut self, referee: &Referee, now: Now) -> bool {
        let mut any = false;
        while let Some(command) = self.node.poll_command() {
            self.carry_out(command, referee, now);
            any = true;
        }
        any
    }

    fn carry_out(&mut self, command: Command, referee: &Referee, now: Now) {
        match command {
            Command::Dial => {
                let dialled = self.hub.connect(&self.manager).map(|conn| (conn, Hello::Agent));
                self.node.handle_dialled(dialled, now);
            }
            Command::Listen(conn, welcome) => {
                let (address, is_listening) = &mut self.address;
                if !std::mem::replace(is_listening, true) {
                    self.hub.listen_tcp(*address, None).expect("its port is free");
                }
                self.asked = kernel::now();
                self.node.handle_listening(conn, &welcome, Ok(*address), now);
            }
            Command::Send(conn, bytes) => {
                self.hub.output(conn).into_iter().for_each(|out| out.extend_from_slice(&bytes));
            }
            Command::Trust(conn) => self.hub.trust(conn),
            Command::Admit(conn, holder) => {
                if let Err(refusal) = self.hub.admit(conn, holder) {
                    self.hub.reject(conn, refusal);
                }
            }
            Command::Reject(conn, why) => self.hub.reject(conn, why),
            Command::Launch(job) => {
                self.launches.push((now.instant + some_time(&mut self.rng, SLOWEST_LAUNCH), job));
            }
            Command::Stop(id) => {
                match self.launches.iter().position(|(_, job)| job.run.container == id) {
                    Some(place) => {
                        self.launches.remove(place);
                        self.node.handle_exit(id, exit(Cause::Stopped, Exit::NO_CODE), now);
                    }
                    None => self.stops.push(id),
                }
            }
            Command::Joined(joined) => referee.join(self.number, joined.resumed, self.asked),
            // Logs, files, services and limits are not simulated.
            _ => {}
        }
    }
}
