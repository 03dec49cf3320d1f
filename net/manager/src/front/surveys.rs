//! Reports that wait for the desks to say what things hold.
//!
//! A caller is not read while its survey is out, so it can have only one.

use super::{Asker, Front};
use crate::central::Central;
use crate::clock::Now;
use crate::mail::ShardMail;
use crate::message::{Load, Survey, gather};
use creel_wire::client::{GetApp, ListApps, ListNodes, ListQueues};
use creel_wire::why::Why;
use creel_wire::{Code, Error};
use hashbrown::HashMap;
use std::sync::{Arc, Barrier, mpsc};

#[derive(Clone, Copy, Debug)]
pub(super) enum Question {
    App(Asker, u32),
    Watch(Asker, u32),
    Why(Asker, u32),
    /// Whether watchers need to hear of a new reason.
    Reasons,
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
            | Self::Why(asker, _)
            | Self::Apps(asker, _)
            | Self::Nodes(asker, _)
            | Self::Queues(asker) => Some(asker),
            Self::Notice(_) | Self::Reasons => None,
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

/// A call that only looks, at many things.
#[derive(Debug)]
pub(super) enum Look {
    Apps(Box<ListApps>),
    Nodes(ListNodes),
    Queues,
    Totals,
    History(creel_wire::metrics::GetHistory),
    Profile,
}

impl Front {
    pub(super) fn look(&mut self, asker: Asker, look: Look, now: Now) -> Result<(), Error> {
        let question = match look {
            Look::Apps(list) => Question::Apps(asker, list.after),
            Look::Nodes(list) => Question::Nodes(asker, list.from),
            Look::Queues => Question::Queues(asker),
            Look::Totals | Look::History(_) | Look::Profile => {
                return Err(Error::new(Code::Unavailable, "this manager keeps no metrics"));
            }
        };
        self.ask(question, now);
        Ok(())
    }

    pub(super) fn ask(&mut self, question: Question, now: Now) {
        // The desks must have had all that came before the question.
        self.obey(now);
        let survey = Arc::new(match question {
            Question::App(_, app)
            | Question::Watch(_, app)
            | Question::Why(_, app)
            | Question::Notice(app) => self.central.survey_some(&[app]),
            Question::Reasons => self.central.survey_some(&self.watches.next_round()),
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

    pub(super) fn on_findings(&mut self, number: u64, parts: Vec<Load>, now: Now) {
        let open = self.surveys.open.get_mut(&number).expect("each desk answers once");
        gather(&mut open.loads, parts);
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
        let forgotten = || Error::new(Code::NotFound, "the application is forgotten");
        let report = |app| central.app_report(app, loads.first()?);
        match (*question, &**survey) {
            (Question::App(asker, app) | Question::Watch(asker, app), _) => {
                let report = report(app).and_then(|report| self.censor(asker.conn, report));
                let report = report.ok_or_else(forgotten);
                if let (Question::Watch(..), Ok(report)) = (question, &report)
                    && !report.state.is_over()
                {
                    self.add_watcher(report, asker.conn, now);
                }
                self.reply::<GetApp>(asker, report);
            }
            (Question::Why(asker, app), _) => {
                let explanation = loads.first().and_then(|load| central.explain(app, load));
                self.reply::<Why>(asker, explanation.ok_or_else(forgotten));
            }
            (Question::Reasons, Survey::Apps(apps)) => self.on_reasons(apps, loads, now),
            (Question::Notice(app), _) => {
                report(app).into_iter().for_each(|report| self.send_notice(&report, now))
            }
            (Question::Apps(asker, _), Survey::Apps(apps)) => {
                let page = apps
                    .iter()
                    .zip(loads)
                    .filter_map(|(app, load)| central.app_summary(app.0, load))
                    .filter_map(|report| self.censor(asker.conn, report));
                self.reply::<ListApps>(asker, Ok(page.collect()));
            }
            (Question::Nodes(asker, _), Survey::Nodes(nodes)) => {
                let page =
                    nodes.iter().zip(loads).map(|(&node, load)| central.node_report(node, load));
                self.reply::<ListNodes>(asker, Ok(page.collect()));
            }
            (Question::Queues(asker), Survey::Queues(queues)) => {
                self.reply::<ListQueues>(asker, Ok(central.queue_reports(queues, loads)))
            }
            (
                Question::Reasons | Question::Apps(..) | Question::Nodes(..) | Question::Queues(_),
                _,
            ) => {
                unreachable!("the survey was made for the question")
            }
        }
    }
}
