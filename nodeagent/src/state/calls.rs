//! The calls of masters and readers of logs, and the tokens that they must show.

use super::app::App;
use super::{Command, Job, LogCall, Node, Now, Record};
use crate::keeper::message::Run;
use creel_wire::call::{Call, decode_call, encode_refusal, encode_reply};
use creel_wire::frame::{self, Frame, Kind, write_cbor};
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::{ConnId, Holder};
use creel_wire::node::{
    ContainerStatus, EndLogs, FetchLogs, ForgetTasks, GetContainers, GetServices, GetSizes,
    NodeCall, NodeNotice, ReadLogs, SignalContainer, Start, StartContainers, StopContainers,
    TaskKey, WatchTasks,
};
use creel_wire::token::{Grantee, NodeToken};
use creel_wire::{AppId, Cause, Code, ContainerId, ContainerNumber, Error, Launch};
use std::rc::Rc;

/// The most task keys that one application may have remembered, so that a list of them fits a frame.
pub const MAX_TASKS: usize = 100_000;
/// The most containers in one call.
pub const MAX_BATCH: usize = 65_536;
/// The most endings in one notice. With their notes they fit a frame.
const NOTICE_TASKS: usize = 4096;

/// The most bytes of calls that wait for a join's answer.
const MAX_DEFERRED_BYTES: usize = 64 << 20;

/// Calls that came while the node was joining. A container that started then would be missing from
/// the join's list, and a manager that had restarted would disown it.
#[derive(Debug, Default)]
pub struct Deferred {
    frames: Vec<(ConnId, Frame)>,
    bytes: usize,
}

/// A caller that has shown a good node token.
#[derive(Debug)]
pub struct Peer {
    pub token: Rc<NodeToken>,
    watching: bool,
}

impl Node {
    pub(super) fn hear_peer(&mut self, conn: ConnId, frame: &Frame, now: Now) -> Result<(), Error> {
        match (self.peers.get(&conn), frame.kind) {
            (None, Kind::Hello) => {
                let (id, hello) = decode_call(&frame.body)?;
                self.greet(conn, id, hello, now)
            }
            (None, _) => Err(Error::new(Code::Unauthenticated, "the first frame must be a hello")),
            (Some(_), _) if self.uplink.is_joining() || !self.deferred.frames.is_empty() => {
                self.defer(conn, frame)
            }
            (Some(peer), Kind::NodeCall) => {
                let (token, (id, call)) = (peer.token.clone(), decode_call(&frame.body)?);
                if let Err(refusal) = self.serve(conn, &token, id, call, now) {
                    let mut out = Vec::new();
                    encode_refusal(&mut out, id, &refusal);
                    self.commands.push_back(Command::Send(conn, out));
                }
                Ok(())
            }
            (Some(_), kind) => Err(Error::malformed(format!("an agent takes no {kind:?} frame"))),
        }
    }

    fn defer(&mut self, conn: ConnId, frame: &Frame) -> Result<(), Error> {
        let bytes = self.deferred.bytes + size_of::<Frame>() + frame.body.len();
        if bytes > MAX_DEFERRED_BYTES {
            return Err(Error::new(Code::Unavailable, "this node is joining its manager"));
        }
        self.deferred.bytes = bytes;
        self.deferred.frames.push((conn, frame.clone()));
        Ok(())
    }

    pub(super) fn serve_deferred(&mut self, now: Now) {
        if !self.uplink.is_joining() {
            for (conn, frame) in std::mem::take(&mut self.deferred).frames {
                if self.peers.contains_key(&conn) {
                    self.handle_frame(conn, &frame, now);
                }
            }
        }
    }

    pub(super) fn drop_peer(&mut self, conn: ConnId, now: Now) {
        if let Some(Peer { token, .. }) = self.peers.remove(&conn) {
            self.app(token.app).peers.retain(|&peer| peer != conn);
            self.may_lapse(token.app, now);
        }
    }

    pub(super) fn tell_watchers(&mut self) {
        for id in self.news.drain(..) {
            let Some(app) = self.apps.get_mut(&id) else { continue };
            let news = std::mem::take(&mut app.news);
            for &conn in app.peers.iter().filter(|&conn| self.peers[conn].watching) {
                let mut out = Vec::new();
                for tasks in news.chunks(NOTICE_TASKS) {
                    encode_notice(&mut out, &NodeNotice::Ended(tasks.to_vec()));
                }
                self.commands.push_back(Command::Send(conn, out));
            }
        }
    }

    fn greet(&mut self, conn: ConnId, id: u64, hello: Hello, now: Now) -> Result<(), Error> {
        let Hello::Node(token) = hello else {
            return Err(Error::new(Code::Unauthenticated, "this is an agent: show a node token"));
        };
        self.node_keys()?.check_node(&token, now.unix)?;
        let app = self.app(token.app);
        check_fence(app, &token)?;
        app.peers.push(conn);
        if token.attempt > app.standing.attempt || app.standing.lapses.is_some() {
            let standing = self.standing(token.app);
            standing.attempt = standing.attempt.max(token.attempt);
        }
        let welcome = Welcome {
            cluster: token.app.cluster,
            resources: self.resources.clone(),
            ..Welcome::default()
        };
        let kind = if token.attempt == 0 { "readers of logs" } else { "masters" };
        self.commands.push_back(Command::Admit(conn, Holder::new(&token.user.name, kind)));
        self.peers.insert(conn, Peer { token: Rc::new(token), watching: false });
        self.commands.push_back(Command::Trust(conn));
        self.reply::<Hello>(conn, id, welcome);
        Ok(())
    }

    fn serve(
        &mut self,
        conn: ConnId,
        token: &NodeToken,
        id: u64,
        call: NodeCall,
        now: Now,
    ) -> Result<(), Error> {
        let app = token.app;
        check_fence(self.app(app), token)?;
        match call {
            NodeCall::StartContainers(_)
            | NodeCall::StopContainers(_)
            | NodeCall::SignalContainer(_)
            | NodeCall::ForgetTasks(_)
                if token.attempt == 0 =>
            {
                return Err(Error::new(Code::Denied, "this token only reads"));
            }
            NodeCall::StartContainers(call) => {
                let launch = Rc::new(call.launch);
                let results =
                    batch(call.containers, |start| self.start(token, &launch, start, now))?;
                self.reply::<StartContainers>(conn, id, results);
            }
            NodeCall::StopContainers(call) => {
                let results = batch(call.containers, |number| {
                    let id = ContainerId { app, number };
                    self.kill(id, Cause::Stopped, now).then_some(()).ok_or_else(|| unknown(id))
                })?;
                self.reply::<StopContainers>(conn, id, results);
            }
            NodeCall::SignalContainer(call) => {
                self.signal(ContainerId { app, number: call.container }, call.signal);
                self.reply::<SignalContainer>(conn, id, ());
            }
            NodeCall::GetContainers(call) => {
                let containers = &self.app(app).containers;
                let results = batch(call.containers, |number| match containers.get(&number) {
                    Some(container) => Ok(container.status(number)),
                    None => Err(unknown(ContainerId { app, number })),
                })?;
                self.reply::<GetContainers>(conn, id, results);
            }
            NodeCall::GetSizes(call) => {
                let sizes =
                    batch(call.containers, |number| self.size_of(ContainerId { app, number }))?;
                self.reply::<GetSizes>(conn, id, sizes);
            }
            NodeCall::WatchTasks(_) => {
                let tasks = self.watch(conn, app);
                self.reply::<WatchTasks>(conn, id, tasks);
            }
            NodeCall::ForgetTasks(call) => {
                self.forget_tasks(app, call.tasks, now);
                self.reply::<ForgetTasks>(conn, id, ());
            }
            NodeCall::GetServices(_) => {
                self.reply::<GetServices>(conn, id, self.identity.services.clone());
            }
            NodeCall::ReadLogs(request) => {
                self.reply::<ReadLogs>(conn, id, ());
                let standing = &self.app(app).standing;
                let open = standing.ran && !standing.closed;
                let call = LogCall::Read { app, open, request: *request };
                self.commands.push_back(Command::Logs(conn, call));
            }
            NodeCall::FetchLogs(fetch) => {
                fetch.check()?;
                self.reply::<FetchLogs>(conn, id, ());
                self.commands.push_back(Command::Logs(conn, LogCall::Fetch(*fetch)));
            }
            NodeCall::EndLogs(_) => {
                self.reply::<EndLogs>(conn, id, ());
                self.commands.push_back(Command::Logs(conn, LogCall::End));
            }
        }
        Ok(())
    }

    fn start(
        &mut self,
        token: &NodeToken,
        launch: &Rc<Launch>,
        Start { grant, task, env }: Start,
        now: Now,
    ) -> Result<(), Error> {
        let id = ContainerId { app: token.app, number: ContainerNumber(grant.container.get()) };
        let member = self.uplink.member.as_ref().expect("a peer's token was checked with its key");
        let app = &self.apps[&token.app];
        let known = app.containers.get(&id.number);
        // A start that is sent again may arrive after its token has expired, or its manager has.
        if known.is_some_and(|container| container.task == task) {
            return Ok(());
        }
        // A manager that died before its answer came may have written this grant off, since the join
        // did not list it. The next would then disown it, and its task would run twice.
        if self.is_join_open {
            return Err(Error::new(Code::Unavailable, "this node is joining its manager"));
        }

        if grant.node.get() != member.node.0 {
            let message = format!("{id} was granted on another node than {}", self.config.name);
            return Err(Error::new(Code::Unauthenticated, message));
        }
        let time = app.standing.time_for(id.number, now);
        member.keys.grant.check_grant(Grantee::new(id.app.number, &token.user), &grant, time)?;
        if known.is_some() {
            let message = format!("the token of {id} has been used, for another task");
            return Err(Error::new(Code::Unauthenticated, message));
        }
        self.check_start(id.app, &token.user, grant.size.into(), launch)?;
        if let Some(task) = &task {
            check_key(app, id.app, task)?;
        }
        let run = Run::new(id, token.user.clone(), grant.size.into());
        let run = Run { task: task.map(|key| key.index), env, ..run };
        let job = Job { launch: launch.clone(), run: run.into() };
        self.accept(&grant, task, job);
        Ok(())
    }

    fn watch(&mut self, conn: ConnId, id: AppId) -> Vec<ContainerStatus> {
        // Endings that the answer holds must not follow it as news.
        self.tell_watchers();
        self.peers.get_mut(&conn).expect("it has just called").watching = true;
        let app = self.app(id);
        let statuses = app.tasks.values().map(|number| app.containers[number].status(*number));
        let mut statuses: Vec<_> = statuses.collect();
        statuses.sort_unstable_by_key(|status| status.container);
        statuses
    }

    fn forget_tasks(&mut self, app: AppId, mut tasks: Vec<TaskKey>, now: Now) {
        tasks.retain(|task| {
            let Some((number, container)) = self.app(app).forget(task) else { return false };
            let expires = container.expires;
            self.retire(ContainerId { app, number }, expires, now);
            true
        });
        self.changes.others.push(Record::Forgotten(app, tasks));
    }

    fn reply<C: Call>(&mut self, conn: ConnId, id: u64, reply: C::Reply) {
        let mut out = Vec::new();
        encode_reply::<C>(&mut out, id, &Ok(reply));
        self.commands.push_back(Command::Send(conn, out));
    }
}

/// Appends a notice, which must be far smaller than a frame.
pub fn encode_notice(out: &mut Vec<u8>, notice: &NodeNotice) {
    frame::encode(out, Kind::NodeNotice, |out| write_cbor(out, notice)).expect("notices are small");
}

fn check_fence(app: &App, token: &NodeToken) -> Result<(), Error> {
    let latest = app.standing.attempt;
    if token.attempt == 0 || token.attempt >= latest {
        return Ok(());
    }
    let message = format!("attempt {} has been replaced by attempt {latest}", token.attempt);
    Err(Error::new(Code::Shutdown, message))
}

fn check_key(app: &App, id: AppId, task: &TaskKey) -> Result<(), Error> {
    if let Some(&number) = app.tasks.get(task) {
        let first = ContainerId { app: id, number };
        let message =
            format!("run {} of task {} was started already, as {first}", task.run, task.index);
        return Err(Error::new(Code::Invalid, message));
    }
    if app.tasks.len() >= MAX_TASKS {
        let message =
            format!("this node remembers {MAX_TASKS} of the application's tasks: forget some");
        return Err(Error::new(Code::Limit, message));
    }
    Ok(())
}

fn batch<T, R>(items: Vec<T>, each: impl FnMut(T) -> R) -> Result<Vec<R>, Error> {
    if items.len() > MAX_BATCH {
        let message = format!("a call names {} containers; the limit is {MAX_BATCH}", items.len());
        return Err(Error::new(Code::Limit, message));
    }
    Ok(items.into_iter().map(each).collect())
}

fn unknown(container: ContainerId) -> Error {
    Error::new(Code::NotFound, format!("this node knows no {container}"))
}
