//! One line of the audit log. It is made field by field, so that no secret can come along.

use crate::central::{Caller, UserCall};
use crate::limits::{MAX_NOTE_BYTES, cut};
use creel_wire::access::TokenReport;
use creel_wire::admin::AdminCall;
use creel_wire::client::{ClientCall, QueueState};
use creel_wire::{Code, Error};
use serde::Serialize;
use std::net::SocketAddr;

/// Who did what, and how it went. `docs/security.md` describes the fields.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Entry {
    pub action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub real_user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<SocketAddr>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub target: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<Code>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub why: String,
    /// Whether it only looks, and so is logged only if it is denied.
    #[serde(skip)]
    pub is_look: bool,
}

impl Entry {
    pub fn new(action: &'static str) -> Self {
        Self { action, ..Self::default() }
    }

    pub fn by(self, caller: &Caller) -> Self {
        let real_user = caller.real.as_ref().map(|real| real.name.clone());
        let (user, token, from) = (Some(caller.user.name.clone()), caller.token(), caller.address);
        Self { user, real_user, token, from, ..self }
    }

    pub fn on(self, target: &str, detail: &str) -> Self {
        Self { target: cut(target, MAX_NOTE_BYTES), detail: cut(detail, MAX_NOTE_BYTES), ..self }
    }

    pub fn on_token(self, token: &TokenReport) -> Self {
        let detail = format!("{} {}", format!("{:?}", token.kind).to_lowercase(), token.owner);
        self.on(&format!("token {}", token.id), detail.trim_end())
    }

    pub fn with<T>(self, outcome: &Result<T, Error>) -> Self {
        let Err(Error { code, message }) = outcome else { return self };
        Self { refused: Some(*code), why: cut(message, MAX_NOTE_BYTES), ..self }
    }

    /// `app` gives the id of the application that a caller's words name, or else those words.
    pub fn of(call: &UserCall, app: impl Fn(&str) -> String) -> Self {
        use {AdminCall as A, ClientCall as C};
        let (did, look) = (Self::new, |action| Self { is_look: true, ..Self::new(action) });
        match call {
            UserCall::Client(call) => match call {
                C::Submit(call) => did("submit").on("", call.queue.as_deref().unwrap_or_default()),
                C::Kill(call) => did("kill").on(&app(&call.app), ""),
                C::Move(call) => did("move").on(&app(&call.app), &call.queue),
                C::SetPriority(call) => {
                    did("set_priority").on(&app(&call.app), &call.priority.to_string())
                }
                C::SetDeadline(call) => {
                    did("set_deadline").on(&app(&call.app), &call.at_ms.to_string())
                }
                C::FailAttempt(call) => {
                    did("fail_attempt").on(&app(&call.app), &call.attempt.to_string())
                }
                C::SignalContainer(call) => {
                    did("signal").on(&call.container.to_string(), &call.signal.to_string())
                }
                C::GetGroups(call) => look("look_at_groups").on(&call.user, ""),
                C::Reserve(_) => look("reserve"),
                C::GetCredentials(call) => look("get_credentials").on(&app(&call.app), ""),
                C::ListContainers(_) | C::ListNodeContainers(_) => look("look_at_apps"),
                C::ListQueueTerms(_) => look("look_at_cluster"),
                C::GetLogAccess(call) => did("read_logs").on(&call.app.to_string(), ""),
                C::GetCheckpoint(call) => did("read_checkpoint").on(&app(&call.app), ""),
                C::GetUploadAccess(_) => did("upload"),
                C::IssueToken(call) => {
                    did("issue_token").on("", call.user.as_deref().unwrap_or_default())
                }
                C::RenewToken(call) => did("renew_token").on(&format!("token {}", call.id), ""),
                C::CancelToken(call) => did("cancel_token").on(&format!("token {}", call.id), ""),
                C::GetApp(_) | C::GetSummary(_) | C::ListApps(_) | C::Watch(_) | C::Why(_) => {
                    look("look_at_apps")
                }
                C::ListNodes(_) | C::ListManagers(_) | C::ListQueues(_) | C::GetCluster(_) => {
                    look("look_at_cluster")
                }
                C::GetTotals(_) | C::GetHistory(_) | C::GetProfile(_) => look("look_at_metrics"),
                C::ListTokens(_) | C::WhoAmI(_) => look("look_at_tokens"),
            },
            UserCall::Admin(call) => match call {
                A::ResizeNode(call) => did("resize_node").on(&call.node, ""),
                A::DrainNodes(call) => did("drain").on(&call.nodes.join(","), &call.reason),
                A::ResumeNodes(call) => did("resume").on(&call.nodes.join(","), ""),
                A::RefreshNodes(_) => did("refresh_nodes"),
                A::RefreshQueues(_) => did("refresh_queues"),
                A::SetQueueState(call) => match call.state {
                    QueueState::Running => did("start_queue").on(&call.queue, ""),
                    _ => did("stop_queue").on(&call.queue, ""),
                },
                A::RollKeys(_) => did("roll_keys"),
                A::Audit(_) => did("check_engine"),
                A::Failover(call) => did("failover").on(call.to.as_deref().unwrap_or(""), ""),
                A::Stop(_) => did("stop"),
            },
        }
    }
}
