//! Reports that wait for the desks to say what things hold.
//!
//! A caller is not read while its survey is out, so it can have only one.

use super::looks::Subject;
use super::{Asker, Front};
use crate::central::Central;
use crate::clock::Now;
use crate::mail::ShardMail;
use crate::message::{Findings, Inquiry, Load, Survey, gather};
use crate::profile::Vitals;
use creel_wire::client::GetApp;
use creel_wire::why::Why;
use creel_wire::{Code, Error};
use hashbrown::HashMap;
use std::sync::{Arc, Barrier, mpsc};

#[derive(Clone, Copy, Debug)]
pub(super) enum Question {
    App(Asker, u32),
    Summary(Asker, u32),
    Watch(Asker, u32),
    Why(Asker, u32),
    /// Whether watchers need to hear of a new reason.
    Reasons,
    /// For all who watch this application.
    Notice(u32),
    Look(Subject),
}

impl Question {
    fn asker(self) -> Option<Asker> {
        match self {
            Self::App(asker, _)
            | Self::Summary(asker, _)
            | Self::Watch(asker, _)
            | Self::Why(asker, _) => Some(asker),
            Self::Notice(_) | Self::Reasons | Self::Look(_) => None,
        }
    }
}

#[derive(Debug)]
struct Open {
    question: Question,
    inquiry: Inquiry,
    loads: Vec<Load>,
    vitals: Vec<Vitals>,
    desks_left: usize,
}

#[derive(Debug, Default)]
pub(super) struct Surveys {
    open: HashMap<u64, Open>,
    pub last_number: u64,
}

impl Front {
    pub(super) fn ask(&mut self, question: Question, now: Now) {
        // The desks must have had all that came before the question.
        self.obey(now);
        let apps = match question {
            Question::App(_, app)
            | Question::Summary(_, app)
            | Question::Watch(_, app)
            | Question::Why(_, app)
            | Question::Notice(app) => vec![app],
            Question::Reasons => self.watches.next_round(),
            Question::Look(_) => unreachable!("a look makes its own inquiry"),
        };
        // Only `why` is worth a look at every rival. Clients poll the others for each application.
        let inquiry = match question {
            Question::Why(..) => Inquiry::Survey(Arc::new(self.central.survey_some(&apps))),
            _ => Inquiry::List(self.central.engine_ids(&apps).into()),
        };
        self.inquire(question, inquiry);
        if let Some(asker) = question.asker() {
            self.hub.pause(asker.conn, true);
        }
    }

    /// Sends an inquiry to every desk, and returns its number.
    pub(super) fn inquire(&mut self, question: Question, inquiry: Inquiry) -> u64 {
        self.surveys.last_number += 1;
        let (number, shards) = (self.surveys.last_number, &self.mailboxes.shards);
        shards.iter().for_each(|shard| shard.send(ShardMail::Inquiry(number, inquiry.clone())));
        let (loads, vitals, desks_left) = (Vec::new(), Vec::new(), shards.len());
        self.surveys.open.insert(number, Open { question, inquiry, loads, vitals, desks_left });
        number
    }

    /// Acts on a survey before any shard grants again, so that what it found is still true.
    pub(super) fn while_still<T>(
        &mut self,
        survey: Survey,
        act: impl FnOnce(&mut Central, &[Load]) -> T,
    ) -> T {
        let (survey, shards) = (Arc::new(survey), &self.mailboxes.shards);
        let (barrier, (sender, parts)) =
            (Arc::new(Barrier::new(shards.len() + 1)), mpsc::channel());
        for shard in shards {
            shard.send(ShardMail::Hold(survey.clone(), sender.clone(), barrier.clone()));
        }
        let mut loads = Vec::new();
        parts.iter().take(shards.len()).for_each(|part| gather(&mut loads, part));
        let outcome = act(&mut self.central, &loads);
        barrier.wait();
        outcome
    }

    pub(super) fn on_findings(&mut self, number: u64, found: Findings, now: Now) {
        let open = self.surveys.open.get_mut(&number).expect("each desk answers once");
        match found {
            Findings::Loads(parts) => gather(&mut open.loads, parts),
            Findings::Vitals(vitals) => open.vitals.push(*vitals),
        }
        open.desks_left -= 1;
        if open.desks_left == 0
            && let Some(open) = self.surveys.open.remove(&number)
        {
            // Earlier changes must not reach a new watcher after the report that includes them.
            self.obey(now);
            self.answer(open, now);
        }
    }

    fn answer(&mut self, Open { question, inquiry, loads, vitals, .. }: Open, now: Now) {
        if let Some(asker) = question.asker() {
            self.hub.pause(asker.conn, false);
        }
        let central = &self.central;
        let forgotten = || Error::new(Code::NotFound, "the application is forgotten");
        let report = |app| match question {
            Question::Summary(..) => central.app_summary_with_master(app, loads.first()?),
            _ => central.app_report(app, loads.first()?),
        };
        match question {
            Question::App(asker, app)
            | Question::Summary(asker, app)
            | Question::Watch(asker, app) => {
                let report = report(app).and_then(|report| self.censor(asker.conn, report));
                let report = report.ok_or_else(forgotten);
                if let (Question::Watch(..), Ok(report)) = (question, &report)
                    && !report.state.is_over()
                {
                    self.add_watcher(report, asker.conn, now);
                }
                self.reply::<GetApp>(asker, report);
            }
            Question::Why(asker, app) => {
                let explanation = loads.first().and_then(|load| central.explain(app, load));
                self.reply::<Why>(asker, explanation.ok_or_else(forgotten));
            }
            Question::Reasons => {
                if let Inquiry::List(apps) = inquiry {
                    self.on_reasons(&apps, &loads, now);
                }
            }
            Question::Notice(app) => {
                report(app).into_iter().for_each(|report| self.send_notice(&report, now))
            }
            Question::Look(subject) => self.on_look_findings(subject, &inquiry, loads, vitals, now),
        }
    }
}
