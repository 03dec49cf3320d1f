//! The front's part in a cluster with standbys: who they are, telling callers, and giving way.

use super::errands::Errands;
use super::{Asker, Front};
use crate::clock::Now;
use crate::mail::{FrontMail, Mailboxes, ShardMail};
use crate::standby::Office;
use creel_wire::frame::{self, Kind};
use creel_wire::hub::{ConnId, Guard};
use creel_wire::standby::{Failover, ListManagers, ManagerReport, ManagerRole};
use creel_wire::{Code, Error};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// How often the lease and the list of managers are looked at.
const LOOK: Duration = Duration::from_millis(250);
/// Callers get the list this often in a session timeout, so that idle ones have no cause to probe.
const SIGNS_PER_TIMEOUT: u32 = 6;
/// The most calls that may wait for ZooKeeper.
const MAX_WAITING: usize = 1024;

#[derive(Debug)]
enum Question {
    List(Asker),
    Failover(Asker, Failover),
}

#[derive(Debug)]
pub(super) struct Duty {
    office: Arc<Office>,
    errands: Errands,
    /// The calls that the survey under way will answer, if there is one, and those for the next.
    asked: Option<Vec<Question>>,
    waiting: VecDeque<Question>,
    next_look: Duration,
    next_sign: Duration,
}

impl Duty {
    pub fn new(office: Arc<Office>, mailboxes: Arc<Mailboxes>) -> Self {
        let (asked, waiting, next_look, next_sign) = Default::default();
        let errands = Errands::new("creel-roster", mailboxes);
        Self { office, errands, asked, waiting, next_look, next_sign }
    }

    pub fn deadline(&self) -> Duration {
        self.next_look.min(self.next_sign)
    }

    fn survey(&mut self) {
        if self.asked.is_none() {
            let office = self.office.clone();
            // Without a thread, the next look tries again.
            if self.errands.run(move || FrontMail::Managers(office.survey())).is_ok() {
                self.asked = Some(std::mem::take(&mut self.waiting).into());
            }
        }
    }
}

impl Front {
    pub fn in_office(mut self, office: Option<Arc<Office>>) -> Self {
        self.duty = office.map(|office| Duty::new(office, self.mailboxes.clone()));
        self
    }

    pub(super) fn is_deposed(&self) -> bool {
        self.duty.as_ref().is_some_and(|duty| !duty.office.allows())
    }

    /// Every byte that any thread writes to a caller passes this guard.
    pub(super) fn guard(&mut self, conn: ConnId) {
        if let Some(duty) = &self.duty {
            self.hub.guard(conn, duty.office.clone());
        }
    }

    pub(super) fn tend_duty(&mut self, now: Now) {
        let Some(duty) = &mut self.duty else { return };
        if duty.next_look <= now.uptime || !duty.waiting.is_empty() {
            duty.next_look = now.uptime + LOOK;
            duty.survey();
        }
        if duty.next_sign <= now.uptime {
            duty.next_sign = now.uptime + duty.office.timeout() / SIGNS_PER_TIMEOUT;
            self.hub.broadcast(&list(&self.central.identity.presence.managers));
        }
    }

    pub(super) fn list_managers(&mut self, asker: Asker) -> Result<(), Error> {
        if self.duty.is_some() {
            return self.ask_zookeeper(Question::List(asker));
        }
        let name = self.central.identity.presence.name.clone();
        self.reply::<ListManagers>(
            asker,
            Ok(vec![ManagerReport { name, role: ManagerRole::Active }]),
        );
        Ok(())
    }

    pub(super) fn fail_over(&mut self, asker: Asker, call: Failover) -> Result<(), Error> {
        self.ask_zookeeper(Question::Failover(asker, call))
    }

    fn ask_zookeeper(&mut self, question: Question) -> Result<(), Error> {
        let alone = "this manager has no standby; that takes [manager.zookeeper]";
        let duty = self.duty.as_mut().ok_or_else(|| Error::new(Code::Invalid, alone))?;
        if duty.waiting.len() >= MAX_WAITING {
            return Err(Error::new(Code::Limit, "too many calls wait for ZooKeeper"));
        }
        duty.waiting.push_back(question);
        Ok(())
    }

    pub(super) fn on_managers(&mut self, found: Result<Vec<ManagerReport>, creel_store::Error>) {
        let duty = self.duty.as_mut().expect("only a duty surveys");
        let (office, asked) = (duty.office.clone(), duty.asked.take().unwrap_or_default());
        let found = found.map_err(|cause| Error::new(Code::Unavailable, cause.to_string()));
        found.iter().for_each(|managers| self.announce_managers(managers));
        for question in asked {
            match question {
                Question::List(asker) => self.reply::<ListManagers>(asker, found.clone()),
                Question::Failover(asker, Failover { to }) => {
                    let managers = found.as_ref().map_err(Error::clone);
                    let chosen = managers.and_then(|all| Office::choose(all, to.as_deref()));
                    if let Ok(ManagerReport { name, role: ManagerRole::Standby }) = chosen {
                        office.appoint(name);
                        self.stopping = true;
                    }
                    self.reply::<Failover>(asker, chosen.map(|chosen| chosen.name.clone()));
                }
            }
        }
    }

    /// Those who are connected must hear of a new standby now, while there is a manager to tell them.
    fn announce_managers(&mut self, managers: &[ManagerReport]) {
        let names = Vec::from_iter(managers.iter().map(|manager| manager.name.clone()));
        let known = &mut self.central.identity.presence.managers;
        if names != *known {
            let frame: Arc<[u8]> = list(&names).into();
            *known = names;
            self.hub.broadcast(&frame);
            self.mailboxes
                .shards
                .iter()
                .for_each(|to| to.send(ShardMail::Broadcast(frame.clone())));
        }
    }
}

fn list(names: &[String]) -> Vec<u8> {
    let mut out = Vec::new();
    frame::encode(&mut out, Kind::Managers, |out| frame::write_cbor(out, &names))
        .expect("it is short");
    out
}
