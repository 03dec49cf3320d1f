//! Clients' calls, translated for the centre.

use super::surveys::Question;
use super::{Asker, Front};
use crate::clock::Now;
use creel_wire::client::GetUploadAccess;
use creel_wire::client::{ClientCall, GetApp, GetCluster, GetLogAccess, Kill, Move, Submit};
use creel_wire::{Error, User};

impl Front {
    pub(super) fn on_client_call(&mut self, asker: Asker, user: &User, call: ClientCall, now: Now) {
        match call {
            ClientCall::Submit(submit) => match self.central.submit(user, *submit, now) {
                Ok(submitted) => self.reply_to_submit(asker, submitted),
                refused => self.reply::<Submit>(asker, refused),
            },
            ClientCall::Kill(kill) => match self.central.kill(user, &kill.app) {
                Ok(app) if self.central.is_over(app) => self.ask(Question::App(asker, app), now),
                Ok(app) => self.watches.await_end(app, asker),
                Err(error) => self.reply::<Kill>(asker, Err(error)),
            },
            ClientCall::Move(call) => {
                let moved = self.move_app(user, &call, now);
                self.ask_about(asker, moved, Question::App, now);
            }
            ClientCall::SetPriority(call) => {
                let changed = self.central.set_priority(user, &call, now);
                self.ask_about(asker, changed, Question::App, now);
            }
            ClientCall::Why(why) => {
                self.ask_about(asker, self.central.find_app(user, &why.app), Question::Why, now)
            }
            ClientCall::GetApp(get) => {
                self.ask_about(asker, self.central.find_app(user, &get.app), Question::App, now)
            }
            ClientCall::Watch(watch) => {
                self.ask_about(asker, self.central.find_app(user, &watch.app), Question::Watch, now)
            }
            ClientCall::ListApps(list) => self.ask(Question::Apps(asker, list.after), now),
            ClientCall::ListNodes(list) => self.ask(Question::Nodes(asker, list.from), now),
            ClientCall::ListQueues(_) => self.ask(Question::Queues(asker), now),
            ClientCall::GetLogAccess(get) => {
                self.reply::<GetLogAccess>(asker, self.central.log_access(user, get.app, now));
            }
            ClientCall::GetUploadAccess(_) => {
                self.reply::<GetUploadAccess>(asker, Ok(self.central.upload_access(user, now)));
            }
            ClientCall::GetCluster(_) => {
                let report = self.central.cluster_report();
                self.reply::<GetCluster>(asker, Ok(report));
            }
        }
    }

    fn ask_about(
        &mut self,
        asker: Asker,
        app: Result<u32, Error>,
        question: fn(Asker, u32) -> Question,
        now: Now,
    ) {
        match app {
            Ok(app) => self.ask(question(asker, app), now),
            Err(error) => self.reply::<GetApp>(asker, Err(error)),
        }
    }

    fn move_app(&mut self, user: &User, call: &Move, now: Now) -> Result<u32, Error> {
        let (plan, survey) = self.central.plan_move(user, call, now)?;
        let Some(survey) = survey else { return self.central.finish_move(plan, &[], now) };
        self.while_still(survey, |central, loads| central.finish_move(plan, loads, now))
    }
}
