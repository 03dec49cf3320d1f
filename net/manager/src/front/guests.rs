//! The calls that guests make on their own behalf.

use super::{Asker, Front};
use crate::clock::Now;
use creel_wire::guest::{
    GetClientKey, GetNode, GetPayload, GetProtection, GetSecrets, GuestCall, ListPages,
    ListUnfinished,
};
use creel_wire::{Code, Error};

impl Front {
    pub(super) fn on_guest_call(&mut self, asker: Asker, call: GuestCall, now: Now) {
        match call {
            GuestCall::GetProtection(_) => {
                self.reply::<GetProtection>(asker, Ok(self.central.protection()))
            }
            GuestCall::GetClientKey(call) => {
                self.reply::<GetClientKey>(asker, Ok(self.central.client_key(*call)))
            }
            GuestCall::ListUnfinished(_) => {
                self.reply::<ListUnfinished>(asker, Ok(self.central.unfinished_apps()))
            }
            GuestCall::ListPages(call) => {
                self.reply::<ListPages>(asker, Ok(self.central.pages(call.port)))
            }
            GuestCall::GetPayload(call) => {
                self.reply::<GetPayload>(asker, Ok(self.central.payload(call.app).into()))
            }
            GuestCall::GetSecrets(claims) => {
                self.reply::<GetSecrets>(asker, self.central.secrets(*claims, now))
            }
            GuestCall::GetNode(_) => {
                self.reply::<GetNode>(asker, Err(Error::new(Code::Invalid, "this is no agent")))
            }
        }
    }
}
