//! A shard's answers for reports. They come after a turn's grants have gone out, and so show all that
//! came before them.

use super::ShardThread;
use crate::clock::Now;
use crate::mail::FrontMail;
use crate::message::{Findings, Inquiry, Load};
use crate::profile::Vitals;
use creel_wire::profile::{Depths, ShardProfile};
use std::time::Duration;

/// A list may keep masters waiting for this long, or for as long again as the turn has taken. A fixed
/// slice would take many of a busy shard's long turns. What is left goes on in the next.
const SLICE: Duration = Duration::from_millis(1);
/// How many of a list's applications are done for each reading of the clock.
const APPS_PER_READING: usize = 32;

#[derive(Debug)]
pub(super) struct Open {
    pub number: u64,
    pub inquiry: Inquiry,
    pub loads: Vec<Load>,
}

impl ShardThread {
    pub(super) fn report(&mut self, now: Now) {
        for mut open in std::mem::take(&mut self.inquiries) {
            match self.work_on(&mut open, now) {
                Some(found) => self.mailboxes.front.send(FrontMail::Findings(open.number, found)),
                None => self.inquiries.push(open),
            }
        }
    }

    fn work_on(&mut self, Open { inquiry, loads, .. }: &mut Open, now: Now) -> Option<Findings> {
        let apps = match inquiry {
            Inquiry::Survey(survey) => return Some(Findings::Loads(self.desk.survey(survey, now))),
            Inquiry::Vitals => return Some(Findings::Vitals(Box::new(self.vitals()))),
            Inquiry::List(apps) => apps,
        };
        let until = self.clock.uptime() + SLICE.max(self.meter.turn_so_far());
        loads.reserve(apps.len() - loads.len());
        for some in apps[loads.len()..].chunks(APPS_PER_READING) {
            loads.extend(some.iter().map(|&app| self.desk.glance(app, now)));
            if self.clock.uptime() >= until {
                break;
            }
        }
        (loads.len() == apps.len()).then(|| Findings::Loads(std::mem::take(loads)))
    }

    fn vitals(&mut self) -> Vitals {
        let holdings = self.desk.holdings();
        let total = self.meter.total(&self.desk.counts, &holdings);
        let (connections, unsent_bytes) = self.board.hub.census();
        let depths = Depths {
            nodes: self.desk.shard.node_count() as u64,
            apps: holdings.apps,
            containers: holdings.containers,
            pending: holdings.pending,
            connections: connections as u64,
            unsent_bytes: unsent_bytes as u64,
            mail: self.mailboxes.shards[self.index].len() as u64,
        };
        let recent = self.meter.recent(&total);
        let profile = ShardProfile { shard: self.index as u16, depths, total, recent };
        Vitals { profile, used: holdings.used, marks: self.meter.take_marks() }
    }
}
