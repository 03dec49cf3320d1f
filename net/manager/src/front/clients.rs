//! Clients' and admins' calls, translated for the centre.

use super::surveys::Question;
use super::{Asker, Front};
use crate::clock::Now;
use crate::mail::ShardMail;
use creel_wire::admin::{AdminCall, Audit, AuditReport, ResizeNode, Stop};
use creel_wire::client::{ClientCall, GetApp, GetCluster, GetLogAccess, Kill, Submit};
use creel_wire::{Code, Error, User};
use std::sync::{Arc, Barrier, mpsc};

impl Front {
    pub(super) fn on_client_call(&mut self, asker: Asker, user: &User, call: ClientCall, now: Now) {
        match call {
            ClientCall::Submit(submit) => {
                let submitted = self.central.submit(user, *submit, now);
                self.reply::<Submit>(asker, submitted);
            }
            ClientCall::Kill(kill) => match self.central.kill(user, &kill.app) {
                Ok(app) if self.central.is_over(app) => self.ask(Question::App(asker, app), now),
                Ok(app) => self.watches.await_end(app, asker),
                Err(error) => self.reply::<Kill>(asker, Err(error)),
            },
            ClientCall::Why(_) | ClientCall::Move(_) | ClientCall::SetPriority(_) => {
                self.reply::<GetApp>(asker, Err(unsupported()))
            }
            ClientCall::GetApp(get) => self.ask_about(asker, user, &get.app, Question::App, now),
            ClientCall::Watch(watch) => {
                self.ask_about(asker, user, &watch.app, Question::Watch, now)
            }
            ClientCall::ListApps(list) => self.ask(Question::Apps(asker, list.after), now),
            ClientCall::ListNodes(list) => self.ask(Question::Nodes(asker, list.from), now),
            ClientCall::ListQueues(_) => self.ask(Question::Queues(asker), now),
            ClientCall::GetLogAccess(get) => {
                self.reply::<GetLogAccess>(asker, self.central.log_access(user, get.app, now));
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
        user: &User,
        app: &str,
        question: fn(Asker, u32) -> Question,
        now: Now,
    ) {
        match self.central.find_app(user, app) {
            Ok(app) => self.ask(question(asker, app), now),
            Err(error) => self.reply::<GetApp>(asker, Err(error)),
        }
    }

    pub(super) fn on_admin_call(&mut self, asker: Asker, user: &User, call: AdminCall) {
        if let Err(denied) = self.central.check_admin(user) {
            return self.reply::<Stop>(asker, Err(denied));
        }
        match call {
            AdminCall::ResizeNode(resize) => {
                let resized = self.central.resize_node(*resize);
                self.reply::<ResizeNode>(asker, resized);
            }
            AdminCall::RefreshQueues(_) | AdminCall::SetQueueState(_) => {
                self.reply::<Stop>(asker, Err(unsupported()))
            }
            AdminCall::Audit(_) => self.reply::<Audit>(asker, Ok(self.audit())),
            AdminCall::Stop(_) => {
                self.stopping = true;
                self.reply::<Stop>(asker, Ok(()));
            }
        }
    }

    /// Holds every thread still while each shard recounts its books.
    fn audit(&self) -> AuditReport {
        let shards = &self.mailboxes.shards;
        let (barrier, (sender, receiver)) = (Arc::new(Barrier::new(shards.len())), mpsc::channel());
        shards
            .iter()
            .for_each(|shard| shard.send(ShardMail::Audit(barrier.clone(), sender.clone())));
        let parts: Vec<_> = receiver.iter().take(shards.len()).collect();
        AuditReport {
            containers: parts.iter().map(|part| part.containers).sum(),
            faults: creel_engine::audit(parts).iter().map(ToString::to_string).collect(),
        }
    }
}

fn unsupported() -> Error {
    Error::new(Code::Invalid, "this manager does not support the call")
}
