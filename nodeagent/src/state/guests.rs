//! The calls that guests make on their own behalf.

use super::{Command, Node, Stage};
use creel_wire::call::{decode_call, encode_refusal, encode_reply};
use creel_wire::frame::{Frame, Kind};
use creel_wire::guest::{GetNode, GetProtection, GetSecrets, GuestCall, Inventory, Resident};
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::ConnId;
use creel_wire::token::Secret;
use creel_wire::{Code, ContainerId, Error};

impl Node {
    /// Takes a frame that came through the door. Returns false for a visitor's, which is an ordinary one.
    pub fn handle_guest_frame(&mut self, conn: ConnId, frame: &Frame) -> bool {
        let mut out = Vec::new();
        match frame.kind {
            Kind::Hello => {
                let Ok((id, Hello::Guest)) = decode_call(&frame.body) else { return false };
                let welcome = Welcome { resources: self.resources.clone(), ..Welcome::default() };
                encode_reply::<Hello>(&mut out, id, &Ok(welcome));
                self.commands.push_back(Command::Trust(conn));
            }
            Kind::GuestCall => {
                let Ok((id, call)) = decode_call(&frame.body) else { return false };
                self.serve_guest(&mut out, id, call);
            }
            _ => return false,
        }
        self.commands.push_back(Command::Send(conn, out));
        true
    }

    fn serve_guest(&mut self, out: &mut Vec<u8>, id: u64, call: GuestCall) {
        match call {
            GuestCall::GetProtection(_) => {
                let protection = self.node_keys().map(|_| self.uplink.protection);
                encode_reply::<GetProtection>(out, id, &protection)
            }
            GuestCall::GetClientKey(_)
            | GuestCall::ListPages(_)
            | GuestCall::ListUnfinished(_)
            | GuestCall::GetPayload(_) => {
                encode_refusal(out, id, &Error::new(Code::Invalid, "only the manager knows that"))
            }
            GuestCall::GetSecrets(claims) => {
                encode_reply::<GetSecrets>(out, id, &self.secrets(*claims))
            }
            GuestCall::GetNode(_) => encode_reply::<GetNode>(out, id, &Ok(self.describe())),
        }
    }

    fn describe(&self) -> Inventory {
        let (mut apps, mut containers) = (Vec::new(), Vec::new());
        for (&app, held) in &self.apps {
            apps.extend((held.standing.ran && !held.standing.closed).then_some(app));
            let live = held.containers.iter().filter(|(_, container)| container.exit().is_none());
            containers.extend(live.map(|(&number, container)| Resident {
                id: ContainerId { app, number },
                size: container.size,
                is_master: container.master,
                task: container.task.map(|task| task.index),
                is_waiting: matches!(container.stage, Stage::Waiting),
                stopping: if let Stage::Stopping(cause) = container.stage {
                    Some(cause)
                } else {
                    None
                },
            }));
        }
        apps.sort_unstable();
        containers.sort_unstable_by_key(|container| container.id);
        Inventory {
            name: self.config.name.clone(),
            is_joined: self.is_joined(),
            manager: self.manager.clone(),
            problem: self.problem.clone(),
            enforcement: self.identity.enforcement,
            resources: self.resources.clone(),
            capacity: self.capacity,
            used: self.used,
            services: self.identity.services.iter().map(|(name, _)| name.clone()).collect(),
            apps,
            containers,
            tally: self.tally.clone(),
        }
    }

    fn secrets(&self, claims: GetSecrets) -> Result<Vec<Secret>, Error> {
        let GetSecrets::Node { app, attempt, user, expires } = claims else {
            return Err(Error::new(Code::Unauthenticated, "this is an agent: show a node token"));
        };
        let keys = self.node_keys()?.keys();
        Ok(keys.map(|key| key.node_token(app, attempt, user.clone(), expires).proof).collect())
    }
}
