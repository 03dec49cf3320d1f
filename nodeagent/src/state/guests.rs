//! The calls that guests make on their own behalf.

use super::{Command, Node};
use creel_wire::call::{decode_call, encode_reply};
use creel_wire::frame::{Frame, Kind};
use creel_wire::guest::{GetSecrets, GuestCall};
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::ConnId;
use creel_wire::token::Secret;
use creel_wire::{Code, Error};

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
            GuestCall::GetSecrets(claims) => {
                encode_reply::<GetSecrets>(out, id, &self.secrets(*claims))
            }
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
