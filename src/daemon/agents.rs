//! The agents of `creel up`: child processes, which it starts again if they are killed.

use anyhow::{Context, Result, anyhow};
use creel_agent::Config;
use rustix::process::{Pid, Signal, kill_process};
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};
use tracing::{info, warn};

/// An agent that has been started this often within the window is not started again.
const MAX_STARTS: usize = 20;
const START_WINDOW: Duration = Duration::from_secs(60);

pub enum Event {
    /// The agent with this index has joined.
    Joined(usize),
    Exited(usize),
    /// Holds whether it is the first.
    Signal(bool),
    ManagerStopped,
}

struct Slot {
    config: Config,
    /// Until it is reaped.
    child: Option<Child>,
    starts: Vec<Instant>,
    has_joined: bool,
}

pub struct Agents {
    slots: Vec<Slot>,
    events: Sender<Event>,
}

impl Agents {
    pub fn new(events: Sender<Event>) -> Self {
        Self { slots: Vec::new(), events }
    }

    pub fn add(&mut self, config: Config) -> Result<()> {
        self.slots.push(Slot { config, child: None, starts: Vec::new(), has_joined: false });
        self.start(self.slots.len() - 1)
    }

    fn start(&mut self, index: usize) -> Result<()> {
        let (slot, events) = (&mut self.slots[index], self.events.clone());
        let (name, mut command) = (&slot.config.name, Command::new(creel_agent::own_program()));
        // In a group of its own, Ctrl-C reaches it once, through this process.
        command.arg0("creel").args([super::ATTACHED_AGENT, name]).process_group(0);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let child = slot.child.insert(child.with_context(|| format!("cannot start {name}"))?);
        info!("agent {name} has pid {}", child.id());
        slot.starts.push(Instant::now());
        let mut settings = Vec::new();
        creel_wire::frame::write_cbor(&mut settings, &slot.config);
        // If it has died already, the thread below says so.
        let _ = child.stdin.as_mut().expect("piped").write_all(&settings);
        let mut stdout = child.stdout.take().expect("piped");
        std::thread::spawn(move || {
            while stdout.read_exact(&mut [0]).is_ok() {
                let _ = events.send(Event::Joined(index));
            }
            let _ = events.send(Event::Exited(index));
        });
        Ok(())
    }

    /// Returns when the cluster should stop. One that started by itself is of no use without nodes,
    /// and must make way for the next.
    pub fn supervise(
        &mut self,
        events: &Receiver<Event>,
        dir: &Path,
        automatic: bool,
    ) -> Result<()> {
        let nodes = self.slots.len();
        for event in events {
            match event {
                Event::Joined(index) => {
                    if !std::mem::replace(&mut self.slots[index].has_joined, true)
                        && self.is_ready()
                    {
                        let plural = if nodes == 1 { "" } else { "s" };
                        info!("cluster is ready in {dir:?}, with {nodes} node{plural}");
                        if !automatic {
                            crate::login::web::announce(dir);
                        }
                    }
                }
                Event::Exited(index) => {
                    let (status, slot) = (self.reap(index)?, &mut self.slots[index]);
                    let ending = format!("agent {} has ended ({status})", slot.config.name);
                    slot.starts.retain(|start| start.elapsed() < START_WINDOW);
                    if status.signal().is_some()
                        && slot.has_joined
                        && slot.starts.len() < MAX_STARTS
                    {
                        warn!("{ending}; starting it again");
                        self.start(index)?;
                    } else if !self.is_ready() || automatic && !self.any_left() {
                        return Err(anyhow!(ending));
                    } else {
                        warn!("{ending}; the cluster goes on without it");
                    }
                }
                Event::Signal(_) | Event::ManagerStopped => break,
            }
        }
        Ok(())
    }

    /// Lets the agents stop their containers, unless a second signal says not to wait.
    pub fn stop(&mut self, events: &Receiver<Event>) {
        self.children().for_each(|child| child.stdin = None);
        while self.any_left() {
            match events.recv().expect("each agent's thread reports its exit") {
                Event::Exited(index) => drop(self.reap(index)),
                // An agent that was killed would leave its containers for the next. Two signals of
                // one kind could arrive as one.
                Event::Signal(false) => self.children().for_each(|child| {
                    let pid = Pid::from_child(child);
                    let _ = [Signal::TERM, Signal::INT].map(|signal| kill_process(pid, signal));
                }),
                _ => {}
            }
        }
    }

    fn is_ready(&self) -> bool {
        self.slots.iter().all(|slot| slot.has_joined)
    }

    fn reap(&mut self, index: usize) -> std::io::Result<ExitStatus> {
        self.slots[index].child.take().expect("an agent exits once").wait()
    }

    fn children(&mut self) -> impl Iterator<Item = &mut Child> {
        self.slots.iter_mut().filter_map(|slot| slot.child.as_mut())
    }

    fn any_left(&mut self) -> bool {
        self.children().next().is_some()
    }
}
