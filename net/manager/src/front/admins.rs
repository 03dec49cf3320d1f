//! Admins' calls, translated for the centre.

use super::{Asker, Front};
use crate::Config;
use crate::clock::Now;
use crate::mail::{FrontMail, ShardMail};
use creel_wire::admin::{AdminCall, Audit, AuditReport, RefreshQueues, ResizeNode};
use creel_wire::admin::{DrainNodes, RefreshNodes, ResumeNodes, SetQueueState, Stop};
use creel_wire::{Code, Error, User};
use std::sync::{Arc, Barrier, mpsc};

/// What the settings are being read again for.
#[derive(Debug)]
pub(super) enum Refresh {
    Queues,
    Nodes(RefreshNodes),
}

impl Front {
    pub(super) fn on_admin_call(&mut self, asker: Asker, user: &User, call: AdminCall, now: Now) {
        match (call, self.central.check_admin(user)) {
            // A queue's own admins may do this too.
            (AdminCall::SetQueueState(call), _) => {
                let state = self.central.set_queue_state(user, &call);
                self.reply::<SetQueueState>(asker, state);
            }
            (_, Err(denied)) => self.reply::<Stop>(asker, Err(denied)),
            (AdminCall::ResizeNode(resize), _) => {
                let resized = self.central.resize_node(*resize, now);
                self.reply::<ResizeNode>(asker, resized);
            }
            (AdminCall::DrainNodes(call), _) => {
                let drained = self.central.drain(user, &call, now);
                self.reply::<DrainNodes>(asker, drained);
            }
            (AdminCall::ResumeNodes(call), _) => {
                let resumed = self.central.resume(&call, now);
                self.reply::<ResumeNodes>(asker, resumed);
            }
            (AdminCall::RefreshQueues(_), _) => self.begin_refresh(asker, Refresh::Queues),
            (AdminCall::RefreshNodes(call), _) => self.begin_refresh(asker, Refresh::Nodes(*call)),
            (AdminCall::Audit(_), _) => self.reply::<Audit>(asker, Ok(self.audit())),
            (AdminCall::Stop(_), _) => {
                self.stopping = true;
                self.reply::<Stop>(asker, Ok(()));
            }
        }
    }

    fn begin_refresh(&mut self, asker: Asker, refresh: Refresh) {
        match self.reload(asker) {
            Ok(()) => {
                self.refreshes.push_back(refresh);
                self.hub.pause(asker.conn, true);
            }
            Err(error) => self.reply::<RefreshQueues>(asker, Err(error)),
        }
    }

    fn reload(&mut self, Asker { conn, call }: Asker) -> Result<(), Error> {
        let fileless = "the manager was started with no configuration file to read again";
        let reload = self.central.config.reload.clone();
        let reload = reload.ok_or_else(|| Error::new(Code::Invalid, fileless))?;
        self.reloads.run(move || FrontMail::Reloaded(conn, call, (reload.0)().map(Box::new)))
    }

    pub(super) fn on_reloaded(&mut self, asker: Asker, new: Result<Box<Config>, String>, now: Now) {
        let new = new.map_err(|errors| Error::new(Code::Invalid, errors));
        self.hub.pause(asker.conn, false);
        match self.refreshes.pop_front().expect("errands end in order") {
            Refresh::Queues => {
                let refreshed = new.and_then(|new| self.central.refresh(&new, now));
                // Whatever is asked for after the reply must meet the new limits.
                self.obey(now);
                self.reply::<RefreshQueues>(asker, refreshed);
            }
            Refresh::Nodes(call) => {
                let refreshed =
                    new.map(|new| self.central.refresh_nodes(new.node_lists, &call, now));
                self.reply::<RefreshNodes>(asker, refreshed);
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
