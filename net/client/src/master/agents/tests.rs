//! Calls to one agent, whose connection and clock are played by hand.

use super::*;
use bytes::BytesMut;
use creel_wire::call::{encode_reply, split};
use creel_wire::client::NodeState;
use creel_wire::frame::{self, MAX_BODY_BYTES};
use creel_wire::node::ContainerStatus;
use creel_wire::token::{Key, Secret};
use creel_wire::{AppId, Cause, Exit, User};

const NODE: NodeId = NodeId(4);
const CONTAINER: ContainerNumber = ContainerNumber(7);

struct Rig {
    agents: Agents,
    now: Instant,
}

impl Rig {
    fn new() -> Self {
        let (app, user) = (AppId { cluster: 1, number: 1 }, User::new("a"));
        let token = Key(Secret::default()).node_token(app, 1, user, 0);
        Self { agents: Agents::new(token), now: Instant::now() }
    }

    fn stop(&mut self) {
        let call = StopContainers { containers: vec![CONTAINER] };
        self.agents.call(NODE, Subject::Stop(vec![CONTAINER]), call, self.now);
    }

    fn locate(&mut self, state: NodeState) {
        let (name, rack, address) = ("n".into(), String::new(), ([127, 0, 0, 1], 9).into());
        let contact = NodeContact {
            id: NODE,
            name,
            is_alias: true,
            rack,
            address,
            state,
            incarnation: 0,
            deadline_ms: None,
        };
        self.agents.handle_contact(&contact, self.now);
    }

    fn reply<C: Call>(&mut self, id: u64, reply: C::Reply) {
        let mut bytes = Vec::new();
        encode_reply::<C>(&mut bytes, id, &Ok(reply));
        self.agents.handle_frame(NODE, frames(&bytes).remove(0), self.now).unwrap();
    }

    fn hang_up(&mut self) {
        self.agents.handle_loss(NODE, &Error::new(Code::Unavailable, "reset"), self.now);
    }

    fn pass(&mut self, time: Duration) {
        self.now += time;
        self.agents.handle_timeout(self.now);
    }

    /// The commands so far, in brief. A send shows its calls' ids.
    fn commands(&mut self) -> String {
        let brief = |command| match command {
            Command::Locate(_) => "locate".into(),
            Command::Connect(..) => "connect".into(),
            Command::Close(_) => "close".into(),
            Command::NoteHost(_) => "host".into(),
            Command::Send(_, bytes) => {
                let ids = frames(&bytes).into_iter().map(|frame| split(&frame.body).unwrap().0);
                format!("send{:?}", Vec::from_iter(ids))
            }
            Command::Tell(Event::Stopped(_, result)) => {
                format!("stopped({:?})", result.map_err(|error| error.code))
            }
            Command::Tell(event) => format!("{event:?}").split('(').next().unwrap().into(),
        };
        Vec::from_iter(self.agents.commands.drain(..).map(brief)).join(" ")
    }
}

fn frames(bytes: &[u8]) -> Vec<Frame> {
    let mut input = BytesMut::from(bytes);
    std::iter::from_fn(|| frame::decode(&mut input, MAX_BODY_BYTES).unwrap()).collect()
}

#[test]
fn only_unanswered_calls_are_sent_again() {
    let mut rig = Rig::new();
    rig.stop();
    rig.stop();
    rig.locate(NodeState::Running);
    rig.reply::<StopContainers>(1, vec![Ok(())]);
    assert_eq!(rig.commands(), "locate connect send[0, 1, 2] stopped(Ok(()))");
    rig.hang_up();
    rig.locate(NodeState::Running);
    rig.reply::<StopContainers>(2, vec![]);
    assert_eq!(rig.commands(), "locate connect send[0, 2] stopped(Err(Malformed))");
    rig.hang_up();
    rig.pass(ANSWER_TIMEOUT);
    assert_eq!(rig.commands(), "");
}

#[test]
fn a_node_is_a_host_once_it_has_taken_a_start() {
    let mut rig = Rig::new();
    for _ in 0..2 {
        let call = StartContainers { launch: Default::default(), containers: Vec::new() };
        rig.agents.call(NODE, Subject::Start(vec![CONTAINER]), call, rig.now);
    }
    rig.locate(NodeState::Running);
    rig.commands();
    rig.reply::<StartContainers>(1, vec![Err(Error::new(Code::Invalid, "no"))]);
    assert_eq!(rig.commands(), "Started");
    rig.reply::<StartContainers>(2, vec![Ok(())]);
    assert_eq!(rig.commands(), "host Started");
}

#[test]
fn an_agent_that_greets_and_hangs_up_is_unreachable_until_it_answers_a_probe() {
    let mut rig = Rig::new();
    rig.stop();
    for _ in 0..DIALS {
        rig.locate(NodeState::Running);
        rig.reply::<Hello>(HELLO_CALL, Default::default());
        rig.commands();
        rig.hang_up();
    }
    rig.stop();
    let failed = "stopped(Err(Unavailable))";
    assert_eq!(rig.commands(), format!("close Unreachable {failed} {failed}"));
    rig.pass(PROBE_INTERVAL);
    rig.locate(NodeState::Running);
    rig.reply::<Hello>(HELLO_CALL, Default::default());
    rig.stop();
    assert_eq!(rig.commands(), "locate connect send[0] Reachable send[3]");
}

#[test]
fn a_silent_agent_or_a_lost_node_fails_its_calls() {
    let silence = |rig: &mut Rig| rig.pass(ANSWER_TIMEOUT);
    for fault in [silence, |rig: &mut Rig| rig.locate(NodeState::Lost)] {
        let mut rig = Rig::new();
        rig.locate(NodeState::Running);
        rig.stop();
        rig.pass(ANSWER_TIMEOUT / 2);
        assert_eq!(rig.commands(), "connect send[0, 1]");
        fault(&mut rig);
        assert_eq!(rig.commands(), "close Unreachable stopped(Err(Unavailable))");
    }
}

#[test]
fn a_watch_outlives_its_connection_and_reports_what_ended_meanwhile() {
    let mut rig = Rig::new();
    rig.locate(NodeState::Running);
    rig.agents.call(NODE, Subject::Watch, WatchTasks {}, rig.now);
    rig.reply::<WatchTasks>(1, Vec::new());
    assert_eq!(rig.commands(), "connect send[0, 1] Tasks");
    rig.hang_up();
    rig.locate(NodeState::Running);
    let exit = Exit { cause: Cause::Exited, code: 0, note: String::new() };
    let status = |exit| ContainerStatus { container: CONTAINER, task: None, exit };
    rig.reply::<WatchTasks>(2, vec![status(None), status(Some(exit))]);
    assert_eq!(rig.commands(), "locate connect send[0] send[2] TaskEnded");
}

#[test]
fn a_watch_outlives_an_agent_that_is_unreachable_while_it_restarts() {
    let mut rig = Rig::new();
    rig.locate(NodeState::Unhealthy);
    rig.agents.call(NODE, Subject::Watch, WatchTasks {}, rig.now);
    rig.reply::<WatchTasks>(1, Vec::new());
    rig.commands();
    (0..DIALS).for_each(|_| rig.hang_up());
    assert_eq!(rig.commands(), "locate locate close Unreachable");
    rig.locate(NodeState::Draining);
    rig.reply::<Hello>(HELLO_CALL, Default::default());
    assert_eq!(rig.commands(), "connect send[0] Reachable send[2]");
}
