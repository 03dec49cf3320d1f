//! Admins' calls, once they have been allowed, translated for the centre.

use super::{Asker, Front};
use crate::Config;
use crate::audit::Entry;
use crate::clock::Now;
use crate::mail::{FrontMail, ShardMail};
use creel_wire::admin::{AdminCall, Audit, AuditReport, RefreshQueues, ResizeNode};
use creel_wire::admin::{DrainNodes, RefreshNodes, ResumeNodes, RollKeys, SetQueueState, Stop};
use creel_wire::{Code, Error, User};
use std::sync::{Arc, Barrier, mpsc};

/// What the settings are being read again for.
#[derive(Debug)]
pub(super) enum Refresh {
    Queues,
    Nodes(RefreshNodes),
}

impl Front {
    /// Answers now or later, unless it refuses. A call whose outcome is not yet known takes its `entry`.
    pub(super) fn on_admin_call(
        &mut self,
        asker: Asker,
        user: &User,
        call: AdminCall,
        entry: &mut Option<Entry>,
        now: Now,
    ) -> Result<(), Error> {
        match call {
            AdminCall::SetQueueState(call) => {
                let state = self.central.set_queue_state(&call)?;
                self.reply::<SetQueueState>(asker, Ok(state));
            }
            AdminCall::ResizeNode(resize) => {
                self.central.resize_node(*resize, now)?;
                self.reply::<ResizeNode>(asker, Ok(()));
            }
            AdminCall::DrainNodes(call) => {
                self.central.drain(user, &call, now)?;
                self.reply::<DrainNodes>(asker, Ok(()));
            }
            AdminCall::ResumeNodes(call) => {
                self.central.resume(&call, now)?;
                self.reply::<ResumeNodes>(asker, Ok(()));
            }
            AdminCall::RefreshQueues(_) => self.begin_refresh(asker, Refresh::Queues, entry)?,
            AdminCall::RefreshNodes(call) => {
                self.begin_refresh(asker, Refresh::Nodes(*call), entry)?
            }
            AdminCall::RollKeys(_) => self.rolls.push((asker, self.central.roll_keys(now)?)),
            AdminCall::Audit(_) => self.reply::<Audit>(asker, Ok(self.audit())),
            AdminCall::Failover(call) => self.fail_over(asker, *call)?,
            AdminCall::Stop(_) => {
                self.stopping = true;
                self.reply::<Stop>(asker, Ok(()));
            }
        }
        Ok(())
    }

    pub(super) fn answer_rolls(&mut self) {
        let done = self.rolls.extract_if(.., |(_, roll)| self.central.has_rolled(roll));
        for (asker, roll) in Vec::from_iter(done) {
            self.note_change(asker.conn);
            self.reply::<RollKeys>(asker, Ok(roll));
        }
    }

    fn begin_refresh(
        &mut self,
        asker: Asker,
        refresh: Refresh,
        entry: &mut Option<Entry>,
    ) -> Result<(), Error> {
        self.reload(asker)?;
        self.refreshes.push_back((refresh, entry.take()));
        self.hub.pause(asker.conn, true);
        Ok(())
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
        let (refresh, entry) = self.refreshes.pop_front().expect("errands end in order");
        let entry = entry.unwrap_or_default();
        match refresh {
            Refresh::Queues => {
                let refreshed = new.and_then(|new| self.central.refresh(&new, now));
                // Whatever is asked for after the reply must meet the new limits.
                self.obey(now);
                self.audit.record(entry.with(&refreshed), now);
                self.reply::<RefreshQueues>(asker, refreshed);
            }
            Refresh::Nodes(call) => {
                let refreshed =
                    new.map(|new| self.central.refresh_nodes(new.node_lists, &call, now));
                self.audit.record(entry.with(&refreshed), now);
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
