//! Kerberos logins. GSSAPI reads and writes files, so tickets are checked on another thread.
//!
//! The caller stays a stranger throughout, with a stranger's limits on time and bytes.

use super::errands::Errands;
use super::{Asker, Front, Peer};
use crate::audit::Entry;
use crate::central::{Caller, Proof};
use crate::clock::Now;
use crate::mail::{FrontMail, Mailboxes};
use creel_trust::kerberos::{self, Mapped, Principal};
use creel_wire::login::kerberos::{Authenticate, Authenticated, MAX_TICKET_BYTES, Negotiate};
use creel_wire::{Code, Error};
use std::net::SocketAddr;
use std::sync::Arc;

/// How many tickets may wait to be checked, including those whose senders have left.
const MAX_WAITING: usize = 256;

#[derive(Debug)]
pub(super) struct Tickets {
    errands: Errands,
    waiting: usize,
}

impl Tickets {
    pub fn new(mailboxes: Arc<Mailboxes>) -> Self {
        Self { errands: Errands::new("creel-kerberos", mailboxes), waiting: 0 }
    }
}

/// What came of checking a ticket.
#[derive(Debug)]
pub(crate) struct Verdict {
    asker: Asker,
    from: Option<SocketAddr>,
    holder: Result<Holder, kerberos::Error>,
}

#[derive(Debug)]
struct Holder {
    principal: Principal,
    mapped: Mapped,
    proof: Vec<u8>,
    /// The user that it claims to be, if any.
    expected: Option<String>,
}

impl Front {
    pub(super) fn negotiate(&mut self, asker: Asker) -> Result<(), Error> {
        let principal = self.central.kerberos()?.0.principal().to_string();
        let plain = || Error::new(Code::Unauthenticated, "a Kerberos login needs TLS");
        let binding = self.hub.binding(asker.conn).ok_or_else(plain)?;
        self.hub.allow_body(asker.conn, MAX_TICKET_BYTES);
        self.peers.insert(asker.conn, Peer::Negotiating(binding));
        self.reply::<Negotiate>(asker, Ok(principal));
        Ok(())
    }

    pub(super) fn check_ticket(
        &mut self,
        asker: Asker,
        binding: [u8; 32],
        Authenticate { ticket, user: expected }: Authenticate,
    ) -> Result<(), Error> {
        if self.tickets.waiting == MAX_WAITING {
            let message = format!("{MAX_WAITING} Kerberos logins are waiting; try again");
            return Err(Error::new(Code::Unavailable, message));
        }
        let from = self.hub.ends(asker.conn).map(|[_, theirs]| theirs);
        let (acceptor, rules) = self.central.kerberos().map(|(a, r)| (a.clone(), r.clone()))?;
        let check = move || {
            let (context, proof) = acceptor.accept(&ticket, Some(&binding))?;
            let mapped = rules.map(context.peer(), acceptor.principal().realm())?;
            Ok(Holder { principal: context.peer().clone(), mapped, proof, expected })
        };
        let errand = move || FrontMail::Ticket(Box::new(Verdict { asker, from, holder: check() }));
        self.tickets.errands.run(errand)?;
        self.tickets.waiting += 1;
        self.peers.insert(asker.conn, Peer::Spent);
        Ok(())
    }

    pub(super) fn on_ticket(&mut self, Verdict { asker, from, holder }: Verdict, now: Now) {
        self.tickets.waiting -= 1;
        let mut entry = Entry { from, ..Entry::new("kerberos_login") };
        let reply = holder.map_err(|why| Error::new(Code::Unauthenticated, why.to_string()));
        let reply = reply.and_then(|Holder { principal, mapped, proof, expected }| {
            entry = entry.clone().on("", &principal.to_string());
            let user = self.central.principals_user(&principal, &mapped, expected)?;
            let caller = Caller { user, real: None, proof: Proof::Ticket, address: from };
            entry = entry.clone().by(&caller);
            if !self.peers.contains_key(&asker.conn) {
                return Err(Error::new(Code::Unavailable, "the caller has left"));
            }
            let terms = self.central.ticket_terms(&principal);
            let life_ms = terms.life_ms.unwrap_or_default();
            let token = self.issue_token(&caller, terms, now)?.login.token.expect("it has one");
            entry.target = format!("token {}", token.id);
            Ok(Authenticated { proof: proof.into(), user: caller.user.name, token, life_ms })
        });
        self.audit.record(entry.with(&reply), now);
        self.reply::<Authenticate>(asker, reply);
        self.note_change(asker.conn);
    }
}
