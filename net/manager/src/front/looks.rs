//! Calls that look at many things. They are answered from the [snapshot](super::snapshot), and the
//! desks are asked only for what is stale in it.
//!
//! One inquiry of each subject is out at a time, however many call. The others wait, and mostly find
//! what they need in its answer. A caller is not read while it waits.

use super::snapshot::{Changes, Freshness, Sheet, Taken};
use super::surveys::Question;
use super::{Asker, Front, Peer};
use crate::central::{Central, Listed};
use crate::clock::Now;
use crate::message::{Inquiry, Load, Survey};
use crate::profile::{History, Vitals};
use creel_wire::call::encode_list_reply;
use creel_wire::client::{ListApps, ListNodes};
use creel_wire::frame::write_cbor;
use creel_wire::hub::ConnId;
use creel_wire::metrics::{GetHistory, GetTotals, TotalsReport};
use creel_wire::profile::{GetProfile, ShardProfile};
use creel_wire::{NodeId, User};
use std::sync::Arc;

#[derive(Debug)]
pub(super) enum Look {
    Apps(Box<ListApps>),
    Nodes(ListNodes),
    Queues,
    Totals,
    History(GetHistory),
    Profile,
}

/// What one inquiry can be about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Apps,
    Nodes,
    Queues,
    Vitals,
}

#[derive(Debug)]
struct Looker {
    asker: Asker,
    user: User,
    look: Look,
    freshness: Freshness,
}

/// The look for which an inquiry was made.
#[derive(Debug)]
struct Out {
    looker: Looker,
    taken: Taken,
    page: Vec<Listed>,
    stale: Vec<Listed>,
}

#[derive(Debug, Default)]
struct Lane {
    out: Option<Out>,
    waiting: Vec<Looker>,
}

#[derive(Debug, Default)]
pub(super) struct Looks {
    /// By subject.
    lanes: [Lane; 4],
    changes: Changes,
    apps: Sheet,
    nodes: Sheet,
    /// How many there are, and their reports.
    queues: (Taken, usize, Vec<u8>),
    vitals: (Taken, TotalsReport, Vec<ShardProfile>),
    history: History,
}

impl Look {
    fn subject(&self) -> Subject {
        match self {
            Self::Apps(_) => Subject::Apps,
            Self::Nodes(_) => Subject::Nodes,
            Self::Queues => Subject::Queues,
            Self::Totals | Self::History(_) | Self::Profile => Subject::Vitals,
        }
    }
}

impl Front {
    pub(super) fn look(&mut self, asker: Asker, user: &User, look: Look, now: Now) {
        let (last, things) = (self.surveys.last_number, self.central.size());
        let freshness = self.looks.changes.freshness(&user.name, last, things, now);
        self.hub.pause(asker.conn, true);
        self.attend(Looker { asker, user: user.clone(), look, freshness }, now);
    }

    /// Has a user's next looks show all that has happened so far.
    pub(super) fn show_changes_to(&mut self, user: &str) {
        self.looks.changes.note(user, self.surveys.last_number);
    }

    /// Likewise for whoever is on a connection.
    pub(super) fn show_changes_on(&mut self, conn: ConnId) {
        if let Some(Peer::Client(caller)) = self.peers.get(&conn) {
            self.looks.changes.note(&caller.user.name, self.surveys.last_number);
        }
    }

    fn attend(&mut self, looker: Looker, now: Now) {
        let (central, looks, subject) = (&self.central, &mut self.looks, looker.look.subject());
        let page = match &looker.look {
            Look::Apps(list) => central.list_apps(&looker.user, list),
            Look::Nodes(list) => central.list_nodes(list),
            _ => Ok(Vec::new()),
        };
        let page = match page {
            Ok(page) => page,
            Err(refusal) => {
                self.hub.pause(looker.asker.conn, false);
                return self.reply::<ListApps>(looker.asker, Err(refusal));
            }
        };
        let sheet = if subject == Subject::Apps { &mut looks.apps } else { &mut looks.nodes };
        let is_busy = looks.lanes[subject as usize].out.is_some();
        if !is_busy && subject == Subject::Apps {
            sheet.trim(central.size());
        }
        let stale = sheet.stale(&page, &looker.freshness);
        let is_fresh = match subject {
            Subject::Apps | Subject::Nodes => stale.is_empty(),
            Subject::Queues => looker.freshness.accepts(looks.queues.0),
            Subject::Vitals => looker.freshness.accepts(looks.vitals.0),
        };
        if is_fresh {
            return self.show(looker, &page, now);
        }
        if is_busy {
            return looks.lanes[subject as usize].waiting.push(looker);
        }
        let numbers = Vec::from_iter(stale.iter().map(|listed| listed.number));
        let inquiry = match subject {
            Subject::Apps => Inquiry::List(central.unfinished(&numbers).into()),
            Subject::Nodes => Inquiry::Survey(Arc::new(central.survey_nodes(&numbers))),
            Subject::Queues => Inquiry::Survey(Arc::new(central.survey_queues())),
            Subject::Vitals => Inquiry::Vitals,
        };
        // The desks must have had all that came before the question.
        self.obey(now);
        let taken =
            Taken { number: self.inquire(Question::Look(subject), inquiry), at: now.uptime };
        self.looks.lanes[subject as usize].out = Some(Out { looker, taken, page, stale });
    }

    /// Puts the desks' answer in the snapshot, and serves those who wait for it.
    pub(super) fn on_look_findings(
        &mut self,
        subject: Subject,
        inquiry: &Inquiry,
        loads: Vec<Load>,
        vitals: Vec<Vitals>,
        now: Now,
    ) {
        let Lane { out, waiting } = std::mem::take(&mut self.looks.lanes[subject as usize]);
        let Out { looker, taken, page, stale } = out.expect("it was made for a look");
        match inquiry {
            Inquiry::List(apps) => {
                let mut found = apps.iter().zip(loads).peekable();
                for listed in stale {
                    let load = found.next_if(|(app, _)| app.0 == listed.number);
                    self.looks.apps.put(
                        listed,
                        taken,
                        load.map(|(_, load)| load).unwrap_or_default(),
                    );
                }
            }
            Inquiry::Survey(survey) => match &**survey {
                Survey::Queues(queues) => {
                    let (reports, mut bytes) =
                        (self.central.queue_reports(queues, &loads), Vec::new());
                    reports.iter().for_each(|report| write_cbor(&mut bytes, report));
                    self.looks.queues = (taken, reports.len(), bytes);
                }
                _ => stale.into_iter().zip(loads).for_each(|(listed, load)| {
                    self.looks.nodes.put(listed, taken, load);
                }),
            },
            Inquiry::Vitals => self.take_vitals(taken, vitals, now),
        }
        self.show(looker, &page, now);
        waiting.into_iter().for_each(|looker| self.attend(looker, now));
    }

    fn take_vitals(&mut self, taken: Taken, mut shards: Vec<Vitals>, now: Now) {
        let (mut totals, mut profiles) = (self.central.totals(now), Vec::new());
        shards.sort_unstable_by_key(|vitals| vitals.profile.shard);
        for Vitals { profile, used, marks } in shards {
            totals.used.iter_mut().zip(used.0).for_each(|(sum, part)| *sum += part.max(0) as u64);
            totals.containers += profile.depths.containers;
            totals.pending += profile.depths.pending;
            totals.grants += profile.total.grants();
            self.looks.history.add(profile.shard.into(), marks);
            profiles.push(profile);
        }
        self.looks.vitals = (taken, totals, profiles);
    }

    fn show(&mut self, Looker { asker, look, .. }: Looker, page: &[Listed], now: Now) {
        self.hub.pause(asker.conn, false);
        let (central, looks) = (&self.central, &mut self.looks);
        let (count, reports) = match look {
            Look::Apps(_) => looks.apps.page(page, |listed, load, out| {
                match central.app_summary(listed.number, load) {
                    // It is kept for others, so rights that this user has gained since do not count.
                    Some(all) if listed.is_censored => write_cbor(out, &Central::censored(all)),
                    Some(all) => write_cbor(out, &all),
                    None => {}
                }
            }),
            Look::Nodes(_) => looks.nodes.page(page, |listed, load, out| {
                write_cbor(out, &central.node_report(NodeId(listed.number), load))
            }),
            Look::Queues => (looks.queues.1, looks.queues.2.clone()),
            Look::Totals => {
                let totals = looks.vitals.1.clone();
                return self.reply::<GetTotals>(asker, Ok(totals));
            }
            Look::Profile => {
                let profiles = looks.vitals.2.clone();
                return self.reply::<GetProfile>(asker, Ok(profiles));
            }
            Look::History(get) => {
                let samples = looks.history.samples(&get, now);
                return self.reply::<GetHistory>(asker, Ok(samples));
            }
        };
        if let Some(out) = self.output(asker.conn) {
            encode_list_reply(out, asker.call, count, &reports);
        }
    }
}
