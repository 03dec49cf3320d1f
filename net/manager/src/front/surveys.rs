//! Reports that wait for the desks to say what things hold.
//!
//! A caller is not read while its survey is out, so it can have only one.

use super::{Asker, Front};
use crate::clock::Now;
use crate::mail::ShardMail;
use crate::message::{Load, Survey};
use creel_wire::client::{GetApp, ListApps, ListNodes, ListQueues};
use creel_wire::{Code, Error};
use hashbrown::HashMap;
use std::sync::Arc;

#[derive(Clone, Copy, Debug)]
pub(super) enum Question {
    App(Asker, u32),
    Watch(Asker, u32),
    /// For all who watch this application.
    Notice(u32),
    /// The page after this number.
    Apps(Asker, u32),
    /// The page from this number.
    Nodes(Asker, u32),
    Queues(Asker),
}

impl Question {
    fn asker(self) -> Option<Asker> {
        match self {
            Self::App(asker, _)
            | Self::Watch(asker, _)
            | Self::Apps(asker, _)
            | Self::Nodes(asker, _)
            | Self::Queues(asker) => Some(asker),
            Self::Notice(_) => None,
        }
    }
}

#[derive(Debug)]
struct Open {
    question: Question,
    survey: Arc<Survey>,
    loads: Vec<Load>,
    desks_left: usize,
}

#[derive(Debug, Default)]
pub(super) struct Surveys {
    open: HashMap<u64, Open>,
    last_number: u64,
}

impl Front {
    pub(super) fn ask(&mut self, question: Question, now: Now) {
        // The desks must have had all that came before the question.
        self.obey(now);
        let survey = Arc::new(match question {
            Question::App(_, app) | Question::Watch(_, app) | Question::Notice(app) => {
                self.central.survey_app(app)
            }
            Question::Apps(_, after) => self.central.survey_apps(after),
            Question::Nodes(_, from) => self.central.survey_nodes(from),
            Question::Queues(_) => self.central.survey_queues(),
        });
        self.surveys.last_number += 1;
        let (number, shards) = (self.surveys.last_number, &self.mailboxes.shards);
        shards.iter().for_each(|shard| shard.send(ShardMail::Survey(number, survey.clone())));
        self.surveys
            .open
            .insert(number, Open { question, survey, loads: Vec::new(), desks_left: shards.len() });
        if let Some(asker) = question.asker() {
            self.hub.pause(asker.conn, true);
        }
    }

    pub(super) fn on_findings(&mut self, number: u64, parts: Vec<Load>, now: Now) {
        let open = self.surveys.open.get_mut(&number).expect("each desk answers once");
        open.loads.resize(parts.len(), Load::default());
        open.loads.iter_mut().zip(parts).for_each(|(load, part)| *load += part);
        open.desks_left -= 1;
        if open.desks_left == 0
            && let Some(open) = self.surveys.open.remove(&number)
        {
            // Earlier changes must not reach a new watcher after the report that includes them.
            self.obey(now);
            self.answer(&open, now);
        }
    }

    fn answer(&mut self, Open { question, survey, loads, .. }: &Open, now: Now) {
        if let Some(asker) = question.asker() {
            self.hub.pause(asker.conn, false);
        }
        let central = &self.central;
        let report = |app| central.app_report(app, loads.first()?);
        match (*question, &**survey) {
            (Question::App(asker, app) | Question::Watch(asker, app), _) => {
                let report = report(app)
                    .ok_or_else(|| Error::new(Code::NotFound, "the application is forgotten"));
                if matches!(question, Question::Watch(..)) && !central.is_over(app) {
                    self.add_watcher(app, asker.conn);
                }
                self.reply::<GetApp>(asker, report);
            }
            (Question::Notice(app), _) => {
                report(app).into_iter().for_each(|report| self.send_notice(&report, now))
            }
            (Question::Apps(asker, _), Survey::Apps(apps)) => {
                let page = apps
                    .iter()
                    .zip(loads)
                    .filter_map(|(app, load)| central.app_summary(app.0, load));
                self.reply::<ListApps>(asker, Ok(page.collect()));
            }
            (Question::Nodes(asker, _), Survey::Nodes(nodes)) => {
                let page =
                    nodes.iter().zip(loads).map(|(&node, load)| central.node_report(node, load));
                self.reply::<ListNodes>(asker, Ok(page.collect()));
            }
            (Question::Queues(asker), _) => {
                self.reply::<ListQueues>(asker, Ok(central.queue_reports(loads)))
            }
            (Question::Apps(..) | Question::Nodes(..), _) => {
                unreachable!("the survey was made for the question")
            }
        }
    }
}
