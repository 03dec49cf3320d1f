//! Changing an application's queue or priority.

use super::admission::check_needs;

use super::saving::Urgency;
use super::{Central, Command};
use crate::bounds::{Limits, Need, shortfalls};
use crate::clock::{Now, span};
use crate::message::{Instruction, Load, Survey};
use crate::queues::{Cap, Placed, Request};
use creel_engine::Totals;
use creel_wire::client::{Move, SetPriority};
use creel_wire::master::MasterNotice;
use creel_wire::{Code, Error, User};

/// A move that only what applications hold can still prevent.
#[derive(Debug)]
pub(crate) struct Plan {
    app: u32,
    queue: usize,
    placed: Placed,
    label: u16,
    /// The hard limits that it comes under.
    caps: Vec<Cap>,
    /// The application, and then all that run under any of those.
    surveyed: Vec<u32>,
}

impl Central {
    /// Returns the application's number.
    pub fn set_priority(
        &mut self,
        user: &User,
        call: &SetPriority,
        now: Now,
    ) -> Result<u32, Error> {
        let number = self.find_changeable(user, &call.app)?;
        let priority = self.app(number).limits.terms.priority(Some(call.priority))?;
        self.leave_gate(number);
        self.app(number).asked.priority = Some(priority);
        self.reprioritise(number, priority);
        self.enter_gate(number);
        self.open_gate(now);
        Ok(number)
    }

    /// Checks a move. If it comes under a hard limit, [`Central::finish_move`] needs the loads of
    /// the survey.
    pub fn plan_move(
        &mut self,
        user: &User,
        call: &Move,
        now: Now,
    ) -> Result<(Plan, Option<Survey>), Error> {
        let number = self.find_changeable(user, &call.app)?;
        let (app, names) = (&self.apps.table[&number], self.nodes.words());
        // What it holds is on the nodes of its label, so a running application keeps that.
        let kept = app.seat.running.then(|| names.label(app.label).unwrap_or_default());
        let request = Request {
            queue: Some(&call.queue),
            name: &app.name,
            priority: app.asked.priority,
            time_limit: app.asked.time_limit,
            label: kept.or(app.asked.label.as_deref()),
        };
        let (queue, placed) = self.queues.place_again(&self.person(user), app.seat, &request)?;
        let mut used = app.other_labels.iter().filter_map(|&label| names.label(label));
        used.try_for_each(|label| placed.terms.check_label(label))?;
        if let Some((ran, limit)) =
            app.started.map(|start| start.elapsed(now)).zip(placed.time_limit)
            && ran >= limit
        {
            let (ran, limit) = (span(ran), span(limit));
            let message = format!(
                "{} has run for {ran}, but its time limit in {} would be {limit}",
                app.id, placed.path
            );
            return Err(Error::new(Code::Limit, message));
        }

        let label = self.label_number(placed.label.as_deref())?;
        let app = &self.apps.table[&number];
        let limits = Limits::new(&placed.terms, &app.user.name);
        let announced = relabelled(&app.announced, app.ask_label.unwrap_or(label));
        check_needs(self.nodes.known_bounds(), app.master, label, &announced, &limits)?;
        let is_new = |cap: &&Cap| app.seat.running && !app.limits.caps.contains(cap);
        let caps: Vec<_> = limits.caps.iter().filter(is_new).cloned().collect();
        let is_under =
            |other: &u32| caps.iter().any(|cap| self.counts_against(*other, number, cap));
        let others = self.apps.table.keys().copied().filter(is_under);
        let surveyed: Vec<_> = [number].into_iter().chain(others).collect();
        let survey =
            Survey::Usage(surveyed.iter().map(|app| self.apps.table[app].engine).collect());
        let survey = (!caps.is_empty()).then_some(survey);
        Ok((Plan { app: number, queue, placed, label, caps, surveyed }, survey))
    }

    /// Makes a move unless it would pass a hard limit, and returns the application's number. No
    /// shard may have granted anything since it gave its loads.
    pub fn finish_move(&mut self, plan: Plan, loads: &[Load], now: Now) -> Result<u32, Error> {
        let Plan { app: number, queue, placed, label, caps, surveyed } = plan;
        for cap in &caps {
            let others = surveyed.iter().zip(loads).skip(1);
            let others = others.filter(|(other, _)| self.counts_against(**other, number, cap));
            let there = others.fold(Totals::default(), |sum, (_, load)| sum + load.used);
            let (own, limit) = (loads[0].used, cap.quota.ceiling(self.engine.capacity()));
            let mut short = shortfalls(&(there + own), &limit);
            short.retain(|&r| own.0[r] > 0);
            if !short.is_empty() {
                let [own, there, limit] =
                    [own, there, limit].map(|amounts| self.nodes.words().some(&amounts, &short));
                let (id, cap) = (self.app_id(number), &cap.name);
                let message =
                    format!("{id} holds {own}, but {cap} is {limit}, with {there} already in use");
                return Err(Error::new(Code::Limit, message));
            }
        }
        self.leave_gate(number);
        let app = self.apps.table.get_mut(&number).expect("it has just been planned for");
        if app.seat.queue != queue {
            self.queues.move_to(&mut app.seat, queue);
            self.engine.move_app(app.engine, self.queues[queue].engine).expect("it is a leaf");
        }
        (app.label, app.announced) =
            (label, relabelled(&app.announced, app.ask_label.unwrap_or(label)));
        self.take_terms(number);
        self.reprioritise(number, placed.priority);
        self.set_time_limit(number, placed.time_limit);
        self.enter_gate(number);
        self.open_gate(now);
        Ok(number)
    }

    /// Whether what `other` holds counts against a cap that `mover` would come under.
    fn counts_against(&self, other: u32, mover: u32, cap: &Cap) -> bool {
        let (app, user) = (&self.apps.table[&other], self.apps.table[&mover].seat.user);
        app.seat.running
            && !app.state.is_over()
            && (!cap.per_user || app.seat.user == user)
            && self.queues.lineage(app.seat.queue).any(|(queue, _)| queue == cap.queue)
    }

    fn reprioritise(&mut self, number: u32, priority: i16) {
        let app = self.apps.table.get_mut(&number).expect("it is unfinished");
        app.priority = priority;
        self.engine.set_priority(app.engine, priority).expect("it is unfinished");
        if app.polls {
            self.instruct(number, Instruction::Notify(MasterNotice::Priority(priority)));
        }
        self.commands.push(Command::AppMoved(number));
        self.save(number, Urgency::Public);
    }

    pub(super) fn find_changeable(&self, user: &User, app: &str) -> Result<u32, Error> {
        let number = self.find_app(user, app)?;
        let app = &self.apps.table[&number];

        if app.is_decided() {
            return Err(Error::new(Code::Invalid, format!("{} has ended", app.id)));
        }
        Ok(number)
    }
}

fn relabelled(needs: &[Need], label: u16) -> Vec<Need> {
    let mut needs = needs.to_vec();
    needs.iter_mut().for_each(|need| need.selector.label = label);
    needs
}
