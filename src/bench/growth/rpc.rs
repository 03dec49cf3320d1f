//! A caller of a manager by Hadoop's RPC.

use crate::bench::rest::manager_address;
use anyhow::{Context, Result, anyhow};
use creel_client::Client;
use creel_hadoop::gateway::Protocol;
use creel_hadoop::ipc::{self, Auth};
use creel_hadoop::prost::Message;
use creel_hadoop::token;
use creel_wire::access::{IssueToken, Issued, TokenKind};

/// It keeps its connection, as Hadoop's clients do.
pub struct Rpc(ipc::Client);

impl Rpc {
    pub fn new(client: &mut Client, protocol: Protocol) -> Result<Self> {
        let issue = IssueToken { kind: TokenKind::Delegation, ..IssueToken::default() };
        let Issued { login, token } = client.call(issue)?;
        let bearer = login.token.context("the manager gave no token")?;
        let delegation = token::delegation(&bearer, &token, "");
        let auth = match protocol {
            Protocol::Admin => Auth::Simple(&token.owner),
            _ => Auth::Token(&delegation),
        };
        let rpc = ipc::Client::connect(
            manager_address(client)?,
            protocol.name(),
            auth,
            Default::default(),
        );
        Ok(Self(rpc.map_err(|thrown| anyhow!(thrown.message))?))
    }

    pub fn call<R: Message + Default>(&mut self, method: &str, call: impl Message) -> Result<R> {
        self.0.call(method, &call).map_err(|thrown| anyhow!(thrown.message))
    }
}
