//! An application's life: attempts begin and fail, an outcome is decided, containers drain.
//!
//! ```text
//! application  Accepted <-> Running -> Finishing -> Succeeded | Failed | Killed | TimedOut
//! attempt      Scheduled -> Launched -> Running -> Finished | Failed | Killed
//! ```

use super::apps::App;
use super::saving::Urgency;
use super::{Central, Command, Timer};
use crate::clock::Now;
use crate::limits::{MAX_ATTEMPTS, MAX_DIAGNOSTICS_BYTES, MAX_NOTE_BYTES, cut};
use crate::message::{Instruction, Load, Spare, home};
use creel_wire::agent::{Order, StartMaster};
use creel_wire::allocate::Grant;
use creel_wire::client::{AppState, AttemptReport, AttemptState, Credentials};
use creel_wire::client::{FailAttempt, Kill, MasterSpec};
use creel_wire::master::{Survivor, Unregister};
use creel_wire::{Cause, Code, ContainerNumber, Error, Exit, NodeId, User};
use std::time::Duration;

/// How long a master that has unregistered may take to exit by itself.
const MASTER_GRACE: Duration = Duration::from_secs(5);

/// Whether a master's failure uses up an attempt.
fn counts(cause: Option<Cause>) -> bool {
    !matches!(cause, Some(Cause::NodeLost | Cause::Preempted | Cause::Drained | Cause::Expired))
}

impl Central {
    pub(super) fn credentials(&self, app: u32, attempt: u16) -> Credentials {
        Credentials {
            managers: self.identity.managers(&self.config),
            token: self.master_token(app, attempt),
            shard: home(app, self.config.shards) as u16,
        }
    }

    /// Records a new attempt, and returns what begins it at the desk.
    pub(super) fn add_attempt(&mut self, number: u32, now: Now) -> Instruction {
        let app = self.app(number);
        let master = app.kit.master.as_ref().map(|master| master.size);
        let state = if master.is_some() { AttemptState::Scheduled } else { AttemptState::Launched };
        let (attempt, (host, diagnostics)) = (app.attempts.len() as u16 + 1, Default::default());
        app.close_attempt(now);
        app.attempts.push(AttemptReport {
            attempt,
            state,
            node: None,
            container: None,
            started_ms: now.unix_ms(),
            finished_ms: None,
            host,
            port: 0,
            cause: None,
            diagnostics,
        });
        (app.state, app.launched) = (AppState::Accepted, None);
        self.save(number, Urgency::Public);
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
        attempt.container = Some(container);
        app.launched = Some(Survivor { container, node });
        let launch =
            app.kit.master.as_ref().expect("only a given master is asked for").launch.clone();
        let start = StartMaster { app: app.id, user: app.user.clone(), grant, launch, credentials };
        self.order(node, Order::StartMaster(Box::new(start)));
        self.on_container_start((number, container), node, grant.size.into(), true, now);
        self.start_clock(number, now);
        self.save(number, Urgency::Public);
    }

    pub(super) fn on_master_ended(&mut self, number: u32, attempt: u16, exit: &Exit, now: Now) {
        let what = match exit.cause {
            Cause::Exited => format!("exited with code {} before it unregistered", exit.code),
            Cause::LaunchFailed => "could not start".into(),
            _ => exit.outcome().phrase().into(),
        };
        let separator = if exit.note.is_empty() { "" } else { ": " };
        let why = format!("the master {what}{separator}{}", exit.detail());
        self.fail_attempt(number, attempt, why, Some(exit.cause), now);
    }

    /// Fails an attempt because someone has asked.
    pub fn fail_on_request(
        &mut self,
        user: &User,
        call: &FailAttempt,
        now: Now,
    ) -> Result<(), Error> {
        let number = self.find_app(user, &call.app)?;
        if !(1..=self.app(number).attempts.len()).contains(&call.attempt.into()) {
            let message = format!("{} has no attempt {}", self.app_id(number), call.attempt);
            return Err(Error::new(Code::NotFound, message));
        }
        self.fail_attempt(number, call.attempt, format!("{} failed it", user.name), None, now);
        Ok(())
    }

    /// Ends an attempt, and begins the next if there may be one. A failure that is not the master's
    /// doing does not count.
    pub(super) fn fail_attempt(
        &mut self,
        number: u32,
        attempt: u16,
        why: String,
        cause: Option<Cause>,
        now: Now,
    ) {
        let Some(app) = self.apps.with_attempt(number, attempt) else { return };
        tracing::info!("attempt {attempt} of {} failed: {why:?}", app.id);
        if let Some(MasterSpec { failure_window_ms: Some(window), max_attempts, .. }) =
            app.kit.master
        {
            let since = Some(now.unix_ms().saturating_sub(window));
            let recent =
                app.attempts.iter().filter(|it| it.finished_ms > since && counts(it.cause));
            let allowed = max_attempts.unwrap_or(self.config.max_attempts);
            app.failures_left = allowed.saturating_sub(recent.count() as u16);
        }
        app.failures_left = app.failures_left.saturating_sub(counts(cause).into());
        let report = app.attempts.last_mut().expect("the attempt lasts");
        (report.state, report.cause, report.diagnostics) =
            (AttemptState::Failed, cause, why.clone());
        match &app.kit.master {
            Some(master) if app.failures_left > 0 && attempt < MAX_ATTEMPTS => {
                let spare = if master.keep_containers { Spare::Tasks } else { Spare::Nothing };
                self.instruct(
                    number,
                    Instruction::End { why, cause: Cause::AppEnded, spare, last: false },
                );
                let begin = self.add_attempt(number, now);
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
        self.begin_master_grace(number, now);
    }

    /// Hadoop's masters go on working: they delete their files, and answer their clients' last polls.
    pub(super) fn begin_master_grace(&mut self, app: u32, now: Now) {
        let grace = if self.app(app).polls { self.config.polling_expiry } else { MASTER_GRACE };
        self.set_timer(now.uptime + grace, Timer::MasterGrace { app });
    }

    pub(super) fn end_master_grace(&mut self, number: u32) {
        if self.apps.table.get(&number).is_some_and(|app| app.state == AppState::Finishing) {
            self.instruct(
                number,
                Instruction::End {
                    why: String::new(),
                    cause: Cause::AppEnded,
                    spare: Spare::Nothing,
                    last: true,
                },
            );
        }
    }

    /// Kills an application, unless its outcome is already decided. Returns its number.
    pub fn kill(&mut self, user: &User, Kill { app, reason }: &Kill) -> Result<u32, Error> {
        let number = self.find_app(user, app)?;
        let separator = if reason.is_empty() { "" } else { ": " };
        let why = format!("killed by {}{separator}{}", user.name, cut(reason, MAX_NOTE_BYTES));
        self.stop_app(number, Cause::Cancelled, why);
        Ok(number)
    }

    /// `cause` is `Cancelled` or `TimedOut`.
    pub(super) fn stop_app(&mut self, number: u32, cause: Cause, why: String) {
        let app = self.app(number);
        if let Some(attempt) = app.live_attempt(app.attempts.len() as u16) {
            (attempt.state, attempt.cause) = (AttemptState::Killed, Some(cause));
            let outcome =
                if cause == Cause::TimedOut { AppState::TimedOut } else { AppState::Killed };
            self.decide(number, outcome, why, Spare::Nothing);
        }
    }

    pub(super) fn fail_unstarted(&mut self, number: u32, why: String) {
        self.app(number).attempts.last_mut().expect("it has one").state = AttemptState::Failed;
        self.decide(number, AppState::Failed, why, Spare::Nothing);
    }

    fn decide(&mut self, number: u32, outcome: AppState, diagnostics: String, spare: Spare) {
        let app = self.app(number);

        (app.state, app.outcome, app.diagnostics) = (AppState::Finishing, outcome, diagnostics);
        app.progress = if outcome == AppState::Succeeded { 1.0 } else { app.progress };
        app.shed_kit();
        self.stop_waiting(number);
        self.set_time_limit(number, None);
        self.end_last_attempt(number, spare == Spare::Master);
        self.save(number, Urgency::Public);
        self.commands.push(Command::AppMoved(number));
    }

    /// Has the desk stop the containers of an application whose outcome is decided.
    pub(super) fn end_last_attempt(&mut self, number: u32, has_unregistered: bool) {
        let app = self.app(number);
        let cause = match app.outcome {
            AppState::Killed => Cause::Cancelled,
            AppState::TimedOut => Cause::TimedOut,
            _ => Cause::AppEnded,
        };
        let (why, spare) = match has_unregistered {
            true => ("it has unregistered".into(), Spare::Master),
            false => (app.diagnostics.clone(), Spare::Nothing),
        };
        self.instruct(number, Instruction::End { why, cause, spare, last: true });
    }

    /// Asks a node for its word that a grant has no process. One with no port can have started none.
    pub(super) fn revoke(&mut self, app: u32, node: NodeId, number: ContainerNumber, cause: Cause) {
        match self.nodes.table[&node].address.port() {
            0 => self.instruct(app, Instruction::Ended(node, number, Exit::unseen(cause, ""))),
            _ => self.order(node, Order::Revoke(self.container_id(app, number), cause)),
        }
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
        self.list_page(number, false);
        self.count_out(number);
        let app = self.app(number);
        (app.state, app.finished_ms) = (app.outcome, Some(now.unix_ms()));
        app.announced = Vec::new();
        app.close_attempt(now);
        let app = &self.apps.table[&number];
        self.engine.remove_app(app.engine).expect("an application drains once");
        self.apps.by_engine.remove(&app.engine);
        self.queues.leave(app.seat);
        self.commands
            .extend(app.nodes.iter().map(|&node| Command::Order(node, Order::FinishApp(app.id))));
        self.commands.push(Command::AppOver(Box::new(self.full_report(app, &Load::default()))));
        self.tell_followers(number);
        if self.saving.withdrawn.remove(&number) {
            self.apps.table.remove(&number);
            self.roster.forget_endings(number);
            return self.open_gate(now);
        }
        // Its outcome is durable, and its nodes would tell the next manager that nothing is left.
        self.save(number, Urgency::Prompt);
        self.count_in(number);
        let App { state, label, ref user, .. } = self.apps.table[&number];
        let user = user.clone();
        // A bench's would push the real ones out.
        if self.is_bench(label) {
            self.forget(number);
        } else {
            *self.apps.ended.entry(state).or_default() += 1;
            self.apps.finished.push_back(number);
        }
        while let Some(oldest) = self.pop_surplus(&user) {
            self.forget(oldest);
        }
        self.open_gate(now);
    }

    fn forget(&mut self, number: u32) {
        self.count_out(number);
        let app = self.apps.table.remove(&number).expect("it has just been counted out");
        self.apps.by_nonce.remove(&(app.user.clone(), app.nonce));
        self.roster.forget_endings(number);
        self.save(number, Urgency::Private);
        app.nodes.iter().for_each(|&node| self.order(node, Order::ForgetApp(app.id)));
    }

    /// An application that the caller knows to be remembered.
    pub(super) fn app(&mut self, number: u32) -> &mut App {
        self.apps.table.get_mut(&number).expect("only finished applications are forgotten")
    }
}
