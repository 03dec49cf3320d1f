//! Taking up where the last manager ended.

use super::Central;
use super::apps::App;
use super::following::Following;
use super::records::{AppRecord, Stored};
use super::saving::Urgency;
use crate::bounds::Limits;
use crate::clock::Now;
use crate::message::Instruction;
use creel_wire::client::{AppState, AttemptState};

impl Central {
    /// Takes in what a store held, before anything else. An error says why these settings cannot.
    pub fn restore(&mut self, stored: Stored, now: Now) -> Result<(), String> {
        let Stored {
            cluster,
            last_number,
            overrides,
            apps,
            nodes,
            names,
            tokens,
            reserved,
            following,
        } = stored;
        (self.tokens, self.apps.following) = (tokens, following);
        self.end_fleeting_tokens();
        let Some(cluster) = cluster else { return Ok(()) };
        let unfinished = apps.values().filter(|record| !record.app.state.is_over()).count();
        let (old, new) = (&cluster.resources, &self.config.resources);
        let keeps_resources = new.starts_with(old);
        if !keeps_resources && !cluster.ends_with_nodes && unfinished > 0 {
            return Err(format!(
                "the resources have changed from {old:?} to {new:?}, while applications that count \
                 them by place are unfinished ({unfinished}); keep the old ones first until those end"
            ));
        }
        self.nodes.restore_names(names).map_err(|error| error.message)?;
        self.saving.stored_names = self.nodes.name_lists().map(<[_]>::len);
        self.restore_nodes(nodes, !cluster.ends_with_nodes, keeps_resources, now);
        self.queues.restore_overrides(&overrides, &mut self.engine);
        self.saving.queues = self.queues.overrides() != overrides;

        (self.apps.last_number, self.apps.reserved) = (last_number, reserved);
        for record in apps.into_values() {
            self.restore_app(record, cluster.ends_with_nodes, now);
        }
        let Self { apps: super::apps::Apps { finished, table, .. }, .. } = self;
        finished.make_contiguous().sort_by_key(|number| table[number].finished_ms);
        Vec::from_iter(self.apps.table.keys().copied())
            .into_iter()
            .for_each(|app| self.follow(app));
        self.open_gate(now);
        let (epoch, resumed) = (self.identity.epoch, self.apps.unfinished());
        if resumed > 0 {
            tracing::info!("restart {epoch} goes on with the unfinished applications: {resumed}");
        }
        Ok(())
    }

    fn restore_app(&mut self, record: AppRecord, is_orphan: bool, now: Now) {
        let AppRecord { mut app, queue, queue_is_made, has_started } = record;
        let (number, user) = (app.id.number, app.user.clone());
        self.apps.latest.insert(user.clone(), number);
        self.memberships.note(&app.acls);
        if app.nonce != 0 {
            self.apps.by_nonce.insert((user.clone(), app.nonce), number);
        }
        let seat = match is_orphan {
            _ if app.state.is_over() => Err(None),
            true => Err(Some("the cluster stopped before it ended".into())),
            false => (self.queues.enter_again(&queue, queue_is_made, &user.name, &mut self.engine))
                .map_err(Some),
        };
        app.seat = seat.clone().unwrap_or_else(|_| self.queues.former_seat(&queue, &user.name));
        app.limits = Limits::new(&self.queues[app.seat.queue].terms, &user.name);
        let Err(why) = seat else { return self.resume_app(app, has_started, now) };
        if let Some(why) = why {
            tracing::warn!("{} is over: {why}", app.id);
            app.abandon(why, now);
            self.save(number, Urgency::Public);
        }
        self.apps.finished.push_back(number);
        self.apps.table.insert(number, app);
        self.count_in(number);
    }

    fn resume_app(&mut self, mut app: App, has_started: bool, now: Now) {
        let number = app.id.number;
        let queue = self.queues[app.seat.queue].engine;
        let engine = self.engine.add_app(queue, app.seat.user).expect("the queue is a leaf");
        if app.priority != 0 {
            self.engine.set_priority(engine, app.priority).expect("it has just been added");
        }
        if has_started {
            self.queues.start(&mut app.seat);
        }
        app.engine = engine;
        app.booked.resume();
        app.started.iter_mut().for_each(|start| start.resume(now));
        let keep_containers = app.kit.master.as_ref().is_some_and(|master| master.keep_containers);
        let (master, launched, is_decided) = (app.master, app.launched.clone(), app.is_decided());
        let last = app.attempts.last().expect("the store is checked");
        let has_run = last.attempt > 1 || last.node.is_some() || master.is_none();
        let nodes = app.nodes.iter().copied().chain(launched.iter().map(|master| master.node));
        let nodes = has_run.then(|| nodes.collect());
        let (attempt, state, time_limit) = (last.attempt, last.state, app.time_limit);
        self.apps.table.insert(number, app);
        self.count_in(number);
        self.apps.by_engine.insert(engine, number);
        self.enter_gate(number);
        self.list_page(number, true);
        self.set_time_limit(number, time_limit);

        let opening = self.opening(number, keep_containers);
        self.instruct(number, Instruction::Open(opening));
        let followed = self.apps.following.get(&number).into_iter().flat_map(Following::all);
        let (followed, is_launched) = (followed.cloned().collect(), master.is_some());
        self.instruct(number, Instruction::Restore { nodes, followed, is_launched });
        if is_decided {
            return self.wind_up(number, state == AttemptState::Finished, now);
        }
        match master.zip(launched) {
            Some(launched) => self.instruct(number, Instruction::Resume(Box::new(launched))),
            None if has_started || master.is_none() => {
                self.instruct(number, Instruction::Begin { attempt, master });
            }
            None => {}
        }
        if has_started && master.is_none() {
            self.instruct(number, Instruction::Proceed);
        }
        if state == AttemptState::Running {
            self.plan_token_renewal(number, attempt, now);
        }
    }

    fn wind_up(&mut self, number: u32, has_unregistered: bool, now: Now) {
        self.end_last_attempt(number, has_unregistered);
        if has_unregistered {
            self.begin_master_grace(number, now);
        }
    }
}

impl App {
    /// Ends it on the spot. Any container that it still has is stopped when its node joins.
    fn abandon(&mut self, why: String, now: Now) {
        if let Some(attempt) = self.live_attempt(self.attempts.len() as u16) {
            attempt.state = AttemptState::Failed;
            (self.outcome, self.diagnostics) = (AppState::Failed, why);
        }
        (self.state, self.finished_ms) = (self.outcome, Some(now.unix_ms()));
        self.close_attempt(now);
        self.announced = Vec::new();
        self.shed_kit();
    }
}
