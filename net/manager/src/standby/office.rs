//! What the active manager holds for its term: the right to speak, and the list of its peers.

use creel_store::zookeeper::{Lease, Roster, Term};
use creel_wire::hub::Guard;
use creel_wire::standby::{MAX_MANAGERS, ManagerReport, ManagerRole};
use creel_wire::{Code, Error};
use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub(crate) struct Office {
    term: Term,
    lease: Lease,
    /// A lease can hold again, but what was dropped meanwhile is gone. It guards no other memory.
    has_lapsed: AtomicBool,
    listed: Vec<String>,
    successor: OnceLock<String>,
}

impl Office {
    pub fn new(term: Term, listed: Vec<String>) -> Self {
        let (has_lapsed, successor) = Default::default();
        Self { lease: term.lease(), term, has_lapsed, listed, successor }
    }

    /// How long this manager may be silent before another takes over.
    pub fn timeout(&self) -> Duration {
        self.term.timeout()
    }

    /// Asks ZooKeeper who the managers are, and has it remember new ones. It blocks.
    pub fn survey(&self) -> Result<Vec<ManagerReport>, creel_store::Error> {
        let roster = self.term.roster()?;
        let managers = reports(&roster, &self.listed);
        let names = Vec::from_iter(managers.iter().map(|manager| manager.name.clone()));
        if BTreeSet::from_iter(&names) != BTreeSet::from_iter(&roster.remembered) {
            self.term.remember(&names)?;
        }
        Ok(managers)
    }

    /// Notes who is to take over once this manager has stopped.
    pub fn appoint(&self, successor: &str) {
        self.successor.get_or_init(|| successor.into());
    }

    /// Ends the term, in favour of the appointed successor if there is one.
    pub fn leave(&self) -> Option<&str> {
        let successor = self.successor.get().map(String::as_str);
        if successor.is_some()
            && let Err(cause) = self.term.hand_over(successor)
        {
            tracing::warn!("any standby may take over: {cause}");
        }
        self.term.resign();
        successor
    }
}

impl Guard for Office {
    fn allows(&self) -> bool {
        if !self.lease.holds() {
            self.has_lapsed.store(true, Relaxed);
        }
        !self.has_lapsed.load(Relaxed)
    }
}

impl std::fmt::Debug for Office {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Office")
    }
}

/// The active manager, the standbys by their wait, and those that are down: of the `listed` if there
/// are any, which is how one is retired, and else of all that have run.
pub(super) fn reports(roster: &Roster, listed: &[String]) -> Vec<ManagerReport> {
    if *roster == Roster::default() {
        return Vec::new();
    }
    let known = if listed.is_empty() { &roster.remembered } else { listed };
    let all = (roster.active.iter().map(|it| (&it.name, ManagerRole::Active)))
        .chain(roster.standbys.iter().map(|it| (&it.name, ManagerRole::Standby)))
        .chain(known.iter().map(|name| (name, ManagerRole::Down)));
    let mut seen = BTreeSet::new();
    let distinct = all.filter(|(name, _)| seen.insert(*name)).take(MAX_MANAGERS);
    distinct.map(|(name, role)| ManagerReport { name: name.clone(), role }).collect()
}

impl Office {
    /// The manager that a failover `to` a name, a host or nobody in particular means.
    pub fn choose<'a>(
        managers: &'a [ManagerReport],
        to: Option<&str>,
    ) -> Result<&'a ManagerReport, Error> {
        let refuse = |code, why: String| Err(Error::new(code, why));
        let Some(to) = to else {
            let standby = managers.iter().find(|it| it.role == ManagerRole::Standby);
            return standby.map_or_else(|| refuse(Code::Invalid, "no standby is up".into()), Ok);
        };
        let is_meant = |it: &&ManagerReport| {
            let host = it.name.rsplit_once(':').map_or("", |(host, _)| host);
            [&it.name, host].iter().any(|name| name.eq_ignore_ascii_case(to))
        };
        let names = || Vec::from_iter(managers.iter().map(|it| it.name.as_str())).join(", ");
        match Vec::from_iter(managers.iter().filter(is_meant))[..] {
            [it] if it.role == ManagerRole::Down => refuse(Code::Invalid, format!("{to} is down")),
            [it] => Ok(it),
            [] => refuse(Code::NotFound, format!("no manager is {to:?}; there are {}", names())),
            _ => {
                refuse(Code::Invalid, format!("{to} has several managers; name one of {}", names()))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use creel_store::zookeeper::Candidate;

    fn managers(listed: &[String]) -> Vec<ManagerReport> {
        let one = |name: &str| Candidate { name: name.into(), address: String::new() };
        let remembered = ["ash:1", "elm:1", "oak:2"].map(String::from).into();
        let standbys = vec![one("oak:1"), one("oak:2")];
        reports(&Roster { active: Some(one("ash:1")), standbys, remembered }, listed)
    }

    #[test]
    fn a_manager_that_is_down_is_kept_until_a_list_leaves_it_out() {
        let names = |listed| Vec::from_iter(managers(listed).into_iter().map(|it| it.name));
        assert_eq!(names(&[]), ["ash:1", "oak:1", "oak:2", "elm:1"]);
        assert_eq!(names(&["fir:1".into()]), ["ash:1", "oak:1", "oak:2", "fir:1"]);
    }

    #[test]
    fn a_failover_names_one_manager_that_is_up() {
        let all = managers(&[]);
        let choose = |to| Office::choose(&all, to).map_or_else(|e| e.message, |it| it.name.clone());
        assert_eq!([None, Some("oak:2"), Some("ASH")].map(choose), ["oak:1", "oak:2", "ash:1"]);
        for (to, why) in [("oak", "several"), ("elm", "is down"), ("fir", "there are ash:1")] {
            assert!(choose(Some(to)).contains(why), "{to}");
        }
        assert!(Office::choose(&all[..1], None).is_err());
    }
}
