//! Clients' calls, once they have been allowed, translated for the centre.

use super::looks::Look;
use super::surveys::Question;
use super::{Asker, Front};
use crate::audit::Entry;
use crate::central::Caller;
use crate::clock::Now;
use creel_wire::access::{CancelToken, IssueToken, ListTokens, RenewToken, WhoAmI};
use creel_wire::client::GetCheckpoint;
use creel_wire::client::{ClientCall, GetCluster, GetLogAccess, GetUploadAccess, Move};
use creel_wire::client::{FailAttempt, GetCredentials, ListContainers, ListNodeContainers};
use creel_wire::client::{ListQueueTerms, Reserve, SignalContainer};
use creel_wire::{Error, User};

impl Front {
    /// Answers now or later, unless it refuses. What a call makes is added to its `entry`.
    pub(super) fn on_client_call(
        &mut self,
        asker: Asker,
        caller: &Caller,
        call: ClientCall,
        entry: &mut Option<Entry>,
        now: Now,
    ) -> Result<(), Error> {
        let user = &caller.user;
        let find = |app: &str| self.central.find_app(user, app);
        match call {
            ClientCall::Reserve(_) => {
                let reserved = self.central.reserve(user, now)?;
                self.reply::<Reserve>(asker, Ok(reserved));
            }
            ClientCall::Submit(submit) => {
                let submitted = self.central.submit(user, *submit, now)?;
                self.central.note_submitter(submitted.app.number, caller);
                let (app, queue) = (submitted.app, self.central.queue_of(submitted.app.number));
                *entry = entry.take().map(|entry| entry.on(&app.to_string(), queue));
                self.reply_to_submit(asker, submitted);
            }
            ClientCall::GetCredentials(get) => {
                let credentials = self.central.own_credentials(find(&get.app)?)?;
                self.reply::<GetCredentials>(asker, Ok(credentials));
            }
            ClientCall::Kill(kill) => {
                let app = self.central.kill(user, &kill)?;
                if self.central.is_over(app) || !self.watches.await_end(app, asker) {
                    self.ask(Question::App(asker, app), now);
                }
            }
            ClientCall::Move(call) => {
                let app = self.move_app(user, &call, now)?;
                self.ask(Question::App(asker, app), now);
            }
            ClientCall::SetPriority(call) => {
                let app = self.central.set_priority(user, &call, now)?;
                self.ask(Question::App(asker, app), now);
            }
            ClientCall::SetDeadline(call) => {
                let app = self.central.set_deadline(user, &call, now)?;
                self.ask(Question::App(asker, app), now);
            }
            ClientCall::FailAttempt(call) => {
                self.central.fail_on_request(user, &call, now)?;
                self.reply::<FailAttempt>(asker, Ok(()));
            }
            ClientCall::SignalContainer(call) => {
                self.central.signal_container(&call)?;
                self.reply::<SignalContainer>(asker, Ok(()));
            }
            ClientCall::GetGroups(call) => self.tell_groups(asker, User::checked(&call.user)?)?,
            ClientCall::ListContainers(list) => {
                self.reply::<ListContainers>(asker, Ok(self.central.list_containers(user, &list)?));
            }
            ClientCall::ListNodeContainers(list) => {
                let containers = self.central.list_node_containers(list.node);
                self.reply::<ListNodeContainers>(asker, Ok(containers));
            }
            ClientCall::ListQueueTerms(_) => {
                self.reply::<ListQueueTerms>(asker, Ok(self.central.queue_terms(user)));
            }
            ClientCall::Why(why) => self.ask(Question::Why(asker, find(&why.app)?), now),
            ClientCall::GetApp(get) => self.ask(Question::App(asker, find(&get.app)?), now),
            ClientCall::GetSummary(get) => self.ask(Question::Summary(asker, find(&get.app)?), now),
            ClientCall::Watch(watch) => self.ask(Question::Watch(asker, find(&watch.app)?), now),
            ClientCall::ListApps(list) => self.look(asker, user, Look::Apps(list), now),
            ClientCall::ListNodes(list) => self.look(asker, user, Look::Nodes(*list), now),
            ClientCall::ListQueues(_) => self.look(asker, user, Look::Queues, now),
            ClientCall::GetTotals(_) => self.look(asker, user, Look::Totals, now),
            ClientCall::GetHistory(get) => self.look(asker, user, Look::History(*get), now),
            ClientCall::GetProfile(_) => self.look(asker, user, Look::Profile, now),
            ClientCall::GetCheckpoint(get) => {
                let checkpoint = self.central.checkpoint_of(find(&get.app)?);
                self.reply::<GetCheckpoint>(asker, Ok(checkpoint));
            }
            ClientCall::GetLogAccess(get) => {
                self.reply::<GetLogAccess>(asker, Ok(self.central.log_access(user, get.app, now)?));
            }
            ClientCall::GetUploadAccess(_) => {
                self.reply::<GetUploadAccess>(asker, Ok(self.central.upload_access(user, now)));
            }
            ClientCall::GetCluster(_) => {
                self.reply::<GetCluster>(asker, Ok(self.central.cluster_report()));
            }
            ClientCall::ListManagers(_) => self.list_managers(asker)?,
            ClientCall::IssueToken(call) => {
                let issued = self.issue_token(caller, *call, now)?;
                *entry = entry.take().map(|entry| entry.on_token(&issued.token));
                self.reply::<IssueToken>(asker, Ok(issued));
            }
            ClientCall::RenewToken(call) => {
                let renewed = self.central.renew_token(call.id, now)?;
                self.reply::<RenewToken>(asker, Ok(renewed));
            }
            ClientCall::CancelToken(call) => {
                let ended = self.central.cancel_token(call.id);
                self.reply::<CancelToken>(asker, Ok(ended));
            }
            ClientCall::ListTokens(list) => {
                self.reply::<ListTokens>(asker, Ok(self.central.list_tokens(user, list.after)));
            }
            ClientCall::WhoAmI(_) => self.reply::<WhoAmI>(asker, Ok(self.central.who_is(caller))),
        }
        Ok(())
    }

    fn move_app(&mut self, user: &User, call: &Move, now: Now) -> Result<u32, Error> {
        let (plan, survey) = self.central.plan_move(user, call, now)?;
        let Some(survey) = survey else { return self.central.finish_move(plan, &[], now) };
        self.while_still(survey, |central, loads| central.finish_move(plan, loads, now))
    }
}
