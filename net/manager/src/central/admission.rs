//! Taking in a submission, or saying at once why it could never run.

use super::Central;
use super::apps::{App, Asked, Kit};
use crate::bounds::{Bounds, Limits, Need};
use crate::clock::Now;
use crate::limits::{MAX_ATTEMPTS, MAX_BLOB_BYTES, MAX_LIST_ENTRIES, MAX_TEXT_BYTES, within};
use crate::limits::{MAX_NAME_BYTES, MAX_TAGS};
use crate::message::Instruction;
use crate::queues::Request;
use creel_engine::Selector;
use creel_wire::client::{AppState, Credentials, MasterSpec, Submit, Submitted};
use creel_wire::{Code, Error, Size, User};
use std::time::Duration;

impl Central {
    pub fn submit(&mut self, user: &User, submit: Submit, now: Now) -> Result<Submitted, Error> {
        let repeated = match submit.app {
            Some(id) => self.is_submitted(user, id)?.then_some(id.number),
            None => self.apps.by_nonce.get(&(user.clone(), submit.nonce)).copied(),
        };
        let number = repeated.map_or_else(|| self.admit(user, submit, now), Ok)?;
        Ok(Submitted { app: self.app_id(number), credentials: self.own_credentials(number).ok() })
    }

    /// Notes where an application has just come from, and with what. A repeat of its submit changes nothing.
    pub fn note_submitter(&mut self, number: u32, caller: &super::Caller) {
        let app = self.apps.table.get_mut(&number).expect("it has just been submitted");
        if app.submitted_from.is_none() {
            app.submitted_from = Some(caller.machine());
            app.token =
                caller.token().filter(|_| matches!(caller.proof, super::Proof::Delegation(_)));
        }
    }

    /// Those of a master that its submitter runs.
    pub fn own_credentials(&self, number: u32) -> Result<Credentials, Error> {
        let App { id, master, .. } = &self.apps.table[&number];
        let launched = || Error::new(Code::Invalid, format!("the manager runs the master of {id}"));
        master.is_none().then(|| self.credentials(number, 1)).ok_or_else(launched)
    }

    fn admit(&mut self, user: &User, submit: Submit, now: Now) -> Result<u32, Error> {
        check_lengths(&submit)?;
        self.saving.blocked.clone().map_or(Ok(()), Err)?;
        within("unfinished applications", self.apps.unfinished() + 1, self.config.max_apps)?;
        self.check_footprint(user)?;
        let number = submit.app.map_or_else(|| self.next_number(), |id| Ok(id.number))?;
        let after = self.leaders(user, &submit.after)?;
        let is_bench = self.check_bench(user, &submit)?;
        let request = Request {
            queue: submit.queue.as_deref(),
            name: &submit.name,
            priority: submit.priority,
            time_limit: submit.time_limit_ms.map(Duration::from_millis),
            label: submit.label.as_deref().filter(|_| !is_bench),
        };
        let placed = self.queues.place(&self.person(user), &request)?;
        let label =
            self.label_number(if is_bench { &submit.label } else { &placed.label }.as_deref())?;
        let own_label = submit.master.as_ref().and_then(|master| master.label.clone());
        let master_label = match &own_label {
            Some(own) => self.label_number(placed.terms.label(Some(own))?.as_deref())?,
            None => label,
        };
        let ask_label = (master_label != label).then_some(label);
        let models = self.model_numbers(&submit.gpu_models)?;
        let selector = Selector { label, models: models.iter().fold(0, |set, n| set | 1 << n) };
        let need = |&size| Need { size, selector, count: submit.gang.max(1) };
        let announced: Vec<_> = submit.will_ask.iter().map(need).collect();
        let master_size = submit.master.as_ref().map(|master| master.size);
        let limits = Limits::new(&placed.terms, &user.name);
        check_needs(self.nodes.joined_bounds(), master_size, master_label, &announced, &limits)?;

        let Request { priority, time_limit, .. } = request;
        let asked = Asked { priority, time_limit, label: own_label.or(submit.label) };
        let Submit { nonce, name, kind, tags, master, payload, checkpoint, acls, tasks, .. } =
            submit;
        self.memberships.note(&acls);
        let seat = self.queues.enter(&placed, &user.name, &mut self.engine);
        let leaf = &self.queues[seat.queue];
        let engine = self.engine.add_app(leaf.engine, seat.user).expect("the queue is a leaf");
        if placed.priority != 0 {
            self.engine.set_priority(engine, placed.priority).expect("it has just been added");
        }
        let keep_containers = master.as_ref().is_some_and(|master| master.keep_containers);
        self.apps.last_number = self.apps.last_number.max(number);
        self.apps.reserved.remove(number);
        let default_attempts = self.config.max_attempts;
        let app = App {
            id: self.app_id(number),
            engine,
            nonce,
            name,
            kind,
            tags,
            user: user.clone(),
            seat,
            limits: Limits::new(&leaf.terms, &user.name),
            asked,
            priority: placed.priority,
            label: master_label,
            ask_label,
            other_labels: ask_label.into_iter().collect(),
            time_limit: placed.time_limit,
            started: None,
            master: master_size,
            launched: None,
            announced,
            after,
            acls,
            polls: submit.polls,
            state: AppState::Accepted,
            outcome: AppState::Failed,
            progress: 0.0,
            exit_code: None,
            diagnostics: String::new(),
            submitted_ms: now.unix_ms(),
            submitted_from: None,
            token: None,
            finished_ms: None,
            tracking_url: None,
            attempts: Vec::new(),
            failures_left: master
                .as_ref()
                .map_or(1, |m| m.max_attempts.unwrap_or(default_attempts)),
            nodes: Default::default(),
            tasks,
            meter: Default::default(),
            booked: Default::default(),
            endings: 0,
            outcomes: Default::default(),
            kit: Kit { master, payload: payload.into_vec(), checkpoint: checkpoint.into_vec() },
            weight: 0,
        };
        self.apps.table.insert(number, app);
        self.count_in(number);
        self.apps.by_engine.insert(engine, number);
        if !is_bench {
            self.apps.latest.insert(user.clone(), number);
        }
        if nonce != 0 {
            self.apps.by_nonce.insert((user.clone(), nonce), number);
        }
        let opening = self.opening(number, keep_containers);
        self.instruct(number, Instruction::Open(opening));
        let begin = self.add_attempt(number, now);
        if master_size.is_none() {
            // Its master may register at once, though it too waits at the gate for containers.
            self.instruct(number, begin);
        }
        self.enter_gate(number);
        self.follow(number);
        self.open_gate(now);
        self.save_submission(number);
        Ok(number)
    }
}

/// Checks that a master on the nodes of a label could be granted, and then all that it announced.
pub(super) fn check_needs(
    bounds: &Bounds,
    master: Option<Size>,
    label: u16,
    announced: &[Need],
    limits: &Limits,
) -> Result<(), Error> {
    let master = master.map(|size| Need::one(size, Selector { label, models: 0 }));
    master.iter().try_for_each(|master| bounds.check_master(master, limits))?;
    announced.iter().try_for_each(|need| bounds.check(need, master.as_ref(), limits))
}

fn check_lengths(submit: &Submit) -> Result<(), Error> {
    within("the bytes in the application's name", submit.name.len(), MAX_TEXT_BYTES)?;
    within("the bytes in the application's kind", submit.kind.len(), MAX_TEXT_BYTES)?;
    within(
        "the bytes in the queue's name",
        submit.queue.as_ref().map_or(0, String::len),
        MAX_TEXT_BYTES,
    )?;
    within("the bytes in the label", submit.label.as_ref().map_or(0, String::len), MAX_TEXT_BYTES)?;
    within("the tags", submit.tags.len(), MAX_TAGS)?;
    submit
        .tags
        .iter()
        .try_for_each(|tag| within("the bytes in a tag", tag.len(), MAX_NAME_BYTES))?;
    within("the bytes in the payload", submit.payload.len(), MAX_BLOB_BYTES)?;
    within("the bytes in a checkpoint", submit.checkpoint.len(), MAX_BLOB_BYTES)?;
    within("the sizes announced", submit.will_ask.len(), MAX_LIST_ENTRIES)?;
    let (view, modify) = (&submit.acls.view, &submit.acls.modify);
    for names in [&view.users, &view.groups, &modify.users, &modify.groups] {
        within("the names in an access list", names.len(), MAX_LIST_ENTRIES)?;
        let longest = names.iter().map(String::len).max().unwrap_or(0);
        within("the bytes in a name in an access list", longest, MAX_NAME_BYTES)?;
    }
    submit.master.as_ref().map_or(Ok(()), check_master)
}

fn check_master(MasterSpec { launch, max_attempts, label, .. }: &MasterSpec) -> Result<(), Error> {
    within(
        "the bytes in the master's label",
        label.as_ref().map_or(0, String::len),
        MAX_TEXT_BYTES,
    )?;
    if launch.command.is_empty() {
        return Err(Error::new(Code::Invalid, "the master has no command"));
    }
    if max_attempts.is_some_and(|attempts| !(1..=MAX_ATTEMPTS).contains(&attempts)) {
        return Err(Error::new(
            Code::Invalid,
            format!("max_attempts must be from 1 to {MAX_ATTEMPTS}"),
        ));
    }
    let mut encoded = Vec::new();
    creel_wire::frame::write_cbor(&mut encoded, launch);
    within(
        "the bytes in the master's command, environment, files and services",
        encoded.len(),
        MAX_BLOB_BYTES,
    )
}
