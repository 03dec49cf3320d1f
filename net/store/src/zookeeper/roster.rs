//! The managers that take part in the election.

use super::session::{Session, found};
use super::{ACTIVE, CANDIDATES};
use crate::Error;

/// A manager, as it describes itself to the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// What an admin calls it: one line, and no other manager's.
    pub name: String,
    /// Where it serves.
    pub address: String,
}

/// The managers that have a session with ZooKeeper.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roster {
    /// The active one, if there is one.
    pub active: Option<Candidate>,
    /// The others, those that have waited longest first.
    pub standbys: Vec<Candidate>,
    /// The names that an active manager has last [remembered](super::Term::remember).
    pub remembered: Vec<String>,
}

impl Candidate {
    pub(super) fn encode(&self) -> Vec<u8> {
        format!("{}\n{}", self.name, self.address).into()
    }
}

pub(super) fn path(session: u64) -> String {
    format!("{CANDIDATES}/{session:x}")
}

/// Each candidate with its session, oldest first.
pub(super) fn candidates(session: &Session) -> Result<Vec<(u64, Candidate)>, Error> {
    let mut nodes = Vec::new();
    for name in session
        .call(async |client| found(client.list_children(CANDIDATES).await))?
        .unwrap_or_default()
    {
        nodes.extend(session.get(&format!("{CANDIDATES}/{name}"))?);
    }
    nodes.sort_by_key(|(_, stat)| stat.czxid);
    let mut candidates: Vec<(u64, Candidate)> = Vec::new();
    for (bytes, stat) in nodes {
        let text = String::from_utf8_lossy(&bytes);
        let (name, address) = text.split_once('\n').unwrap_or((&text, ""));
        candidates.push((
            stat.ephemeral_owner as u64,
            Candidate { name: name.into(), address: address.into() },
        ));
    }
    Ok(candidates)
}

/// Of `candidates`, those but `active`. A manager that has restarted counts in its latest session.
pub(super) fn standbys(
    candidates: &[(u64, Candidate)],
    active: Option<u64>,
) -> Vec<(u64, Candidate)> {
    let mut standbys: Vec<(u64, Candidate)> = Vec::new();
    for (id, candidate) in candidates {
        standbys.retain(|(_, earlier)| earlier.name != candidate.name);
        if Some(*id) != active {
            standbys.push((*id, candidate.clone()));
        }
    }
    standbys
}

pub(super) fn read(session: &Session) -> Result<Roster, Error> {
    let active = session.get(ACTIVE)?.map(|(_, stat)| stat.ephemeral_owner as u64);
    let all = candidates(session)?;
    let standbys = standbys(&all, active).into_iter().map(|(_, candidate)| candidate).collect();
    let (names, _) = session.get(CANDIDATES)?.unzip();
    Ok(Roster {
        remembered: String::from_utf8_lossy(&names.unwrap_or_default())
            .lines()
            .map(Into::into)
            .collect(),
        active: all.into_iter().find(|(id, _)| Some(*id) == active).map(|(_, it)| it),
        standbys,
    })
}
