//! An application's life: attempts begin and fail, an outcome is decided, containers drain.
//!
//! ```text
//! application  Accepted <-> Running -> Finishing -> Succeeded | Failed | Killed
//! attempt      Scheduled -> Launched -> Running -> Finished | Failed | Killed
//! ```

use super::apps::{Access, App, Kit};
use super::{Central, Command, Timer};
use crate::clock::Now;
use crate::limits::{MAX_ATTEMPTS, MAX_DIAGNOSTICS_BYTES, cut};
use crate::message::{Instruction, Load, Spare, home};
use creel_wire::agent::{Order, StartMaster};
use creel_wire::allocate::Grant;
use creel_wire::client::{AppState, AttemptReport, AttemptState, Credentials};
use creel_wire::master::Unregister;
use creel_wire::{Cause, ContainerNumber, Error, Exit, NodeId, User};
use std::time::Duration;

/// How long a master that has unregistered may take to exit by itself.
const MASTER_GRACE: Duration = Duration::from_secs(5);

impl Central {
    pub(super) fn credentials(&self, app: u32, attempt: u16) -> Credentials {
        Credentials {
            manager: self.identity.address,
            token: self.identity.master_key.master_token(self.app_id(app), attempt),
            shard: home(app, self.config.shards) as u16,
        }
    }

    /// Records a new attempt, and returns what begins it at the desk.
    pub(super) fn add_attempt(&mut self, number: u32) -> Instruction {
        let app = self.app(number);
        let master = app.kit.master.as_ref().map(|master| master.size);
        let state = if master.is_some() { AttemptState::Scheduled } else { AttemptState::Launched };
        let (attempt, (host, diagnostics)) = (app.attempts.len() as u16 + 1, Default::default());
        app.attempts.push(AttemptReport { attempt, state, node: None, host, port: 0, diagnostics });
        app.state = AppState::Accepted;
        self.commands.push(Command::AppMoved(number));
        Instruction::Begin { attempt, master }
    }

    pub(super) fn on_master_granted(&mut self, number: u32, grant: Grant, now: Now) {
        let (node, container) = (NodeId(grant.node.get()), ContainerNumber(grant.container.get()));
        let credentials = self.credentials(number, container.attempt());
        let Some(app) = self.apps.with_attempt(number, container.attempt()) else {
            // The attempt ended meanwhile. No agent will speak of this container, so this must.
            let exit = Exit { cause: Cause::AppEnded, code: Exit::NO_CODE, note: String::new() };
            return self.instruct(number, Instruction::Ended(node, container, exit));
        };
        let attempt = app.attempts.last_mut().expect("the attempt lasts");
        (attempt.state, attempt.node) =
            (AttemptState::Launched, Some(self.nodes.names.name(node.0).into()));
        let launch =
            app.kit.master.as_ref().expect("only a given master is asked for").launch.clone();
        let start = StartMaster { app: app.id, user: app.user.clone(), grant, launch, credentials };
        self.order(node, Order::StartMaster(Box::new(start)));
        self.start_clock(number, now);
    }

    pub(super) fn on_master_ended(&mut self, number: u32, attempt: u16, exit: &Exit) {
        let what = match exit.cause {
            Cause::Exited => format!("exited with code {} before it unregistered", exit.code),
            Cause::LaunchFailed => "could not start".into(),
            Cause::NodeLost => "lost its node".into(),
            Cause::Preempted => "was preempted".into(),
            _ => "was stopped".into(),
        };
        let separator = if exit.note.is_empty() { "" } else { ": " };
        let why = format!("the master {what}{separator}{}", exit.note);
        let counts = !matches!(exit.cause, Cause::NodeLost | Cause::Preempted);
        self.fail_attempt(number, attempt, why, counts);
    }

    /// Ends an attempt, and begins the next if there may be one. A failure that is not the master's
    /// doing does not `count`.
    pub(super) fn fail_attempt(&mut self, number: u32, attempt: u16, why: String, counts: bool) {
        let Some(app) = self.apps.with_attempt(number, attempt) else { return };
        tracing::info!("attempt {attempt} of {} failed: {why:?}", app.id);
        app.failures_left -= u16::from(counts);
        let report = app.attempts.last_mut().expect("the attempt lasts");
        (report.state, report.diagnostics) = (AttemptState::Failed, why.clone());
        match &app.kit.master {
            Some(master) if app.failures_left > 0 && attempt < MAX_ATTEMPTS => {
                let spare = if master.keep_containers { Spare::Tasks } else { Spare::Nothing };
                self.instruct(number, Instruction::End { why, spare, last: false });
                let begin = self.add_attempt(number);
                self.instruct(number, begin);
            }
            _ => {
                let why = format!("attempt {attempt} was the last, and {why}");
                self.decide(number, AppState::Failed, why, Spare::Nothing);
            }
        }
    }

    pub(super) fn unregister(&mut self, number: u32, call: &Unregister, now: Now) {
        let app = self.app(number);
        app.exit_code = Some(call.exit_code);
        app.attempts.last_mut().expect("the attempt lasts").state = AttemptState::Finished;
        let outcome = if call.exit_code == 0 { AppState::Succeeded } else { AppState::Failed };
        self.decide(number, outcome, cut(&call.diagnostics, MAX_DIAGNOSTICS_BYTES), Spare::Master);
        self.set_timer(now.uptime + MASTER_GRACE, Timer::MasterGrace { app: number });
    }

    pub(super) fn end_master_grace(&mut self, number: u32) {
        if self.apps.table.get(&number).is_some_and(|app| app.state == AppState::Finishing) {
            self.instruct(
                number,
                Instruction::End { why: String::new(), spare: Spare::Nothing, last: true },
            );
        }
    }

    /// Kills an application, unless its outcome is already decided. Returns its number.
    pub fn kill(&mut self, user: &User, app: &str) -> Result<u32, Error> {
        let number = self.find_app(user, app)?;
        self.check_access(user, &self.apps.table[&number], Access::Modify)?;
        self.stop_app(number, format!("killed by {}", user.name));
        Ok(number)
    }

    pub(super) fn stop_app(&mut self, number: u32, why: String) {
        let app = self.app(number);
        if let Some(attempt) = app.live_attempt(app.attempts.len() as u16) {
            attempt.state = AttemptState::Killed;
            self.decide(number, AppState::Killed, why, Spare::Nothing);
        }
    }

    fn decide(&mut self, number: u32, outcome: AppState, diagnostics: String, spare: Spare) {
        let app = self.app(number);
        let why =
            if spare == Spare::Master { "it has unregistered".into() } else { diagnostics.clone() };
        (app.state, app.outcome, app.diagnostics) = (AppState::Finishing, outcome, diagnostics);
        app.progress = if outcome == AppState::Succeeded { 1.0 } else { app.progress };
        app.kit = Kit::default();
        self.stop_waiting(number);
        self.set_time_limit(number, None);
        self.instruct(number, Instruction::End { why, spare, last: true });
        self.commands.push(Command::AppMoved(number));
    }

    pub(super) fn on_progress(&mut self, number: u32, progress: f32) {
        if let Some(app) =
            self.apps.table.get_mut(&number).filter(|app| app.state == AppState::Running)
        {
            app.progress = progress;
            self.commands.push(Command::AppProgressed(number));
        }
    }

    pub(super) fn on_drained(&mut self, number: u32, now: Now) {
        self.leave_gate(number);
        let app = self.app(number);
        (app.state, app.finished_ms) = (app.outcome, Some(now.unix_ms()));
        app.announced = Vec::new();
        let app = &self.apps.table[&number];
        self.engine.remove_app(app.engine).expect("an application drains once");
        self.apps.by_engine.remove(&app.engine);
        self.queues.leave(app.seat);
        self.commands
            .extend(app.nodes.iter().map(|&node| Command::Order(node, Order::FinishApp(app.id))));
        self.commands.push(Command::AppOver(Box::new(self.full_report(app, &Load::default()))));
        self.apps.finished.push_back(number);
        if self.apps.finished.len() > self.config.max_finished_apps
            && let Some(oldest) = self.apps.finished.pop_front()
            && let Some(app) = self.apps.table.remove(&oldest)
        {
            self.apps.by_nonce.remove(&(app.user.uid, app.nonce));
            app.nodes.iter().for_each(|&node| self.order(node, Order::ForgetApp(app.id)));
        }
        self.open_gate(now);
    }

    /// An application that the caller knows to be remembered.
    pub(super) fn app(&mut self, number: u32) -> &mut App {
        self.apps.table.get_mut(&number).expect("only finished applications are forgotten")
    }
}
