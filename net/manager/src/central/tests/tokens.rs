//! Tokens over days and years, and across restarts.

use super::*;
use crate::central::{Agent, Caller, Command, UserCall};
use crate::limits::MAX_USER_TOKENS;
use creel_wire::access::{Enroll, IssueToken, Issued, RenewToken, TokenKind};
use creel_wire::login::Bearer;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// A centre with a store and a calendar.
struct Office {
    central: Central,
    store: MemoryStore,
    now: Now,
}

impl Office {
    fn on(mut store: MemoryStore, now: Now) -> Self {
        let mut central =
            boot(Config { admins: only(BOB), ..config() }, &mut store, now).unwrap().0;
        central.identity.presence.certificates = creel_trust::Certificates::generate().ok();
        Self { central, store, now }
    }

    fn new() -> Self {
        Self::on(MemoryStore::new(), Now::default())
    }

    fn restart(mut self) -> Self {
        self.central.save_changes(self.now);
        for command in self.central.take_commands() {
            if let Command::Store(_, batch) = command {
                self.store.commit(&batch).unwrap();
            }
        }
        Self::on(self.store, Now { uptime: Duration::ZERO, ..self.now })
    }

    fn pass(&mut self, days: u32) {
        self.now = Now { uptime: self.now.uptime + days * DAY, unix: self.now.unix + days * DAY };
        self.central.on_time(self.now);
    }

    fn try_issue(&mut self, by: &Caller, call: IssueToken) -> Result<Issued, Error> {
        self.central.issue_token(by, call, Key::generate().unwrap().0, self.now)
    }

    fn issue(&mut self, uid: u32, kind: TokenKind) -> Bearer {
        let call = IssueToken { kind, ..IssueToken::default() };
        self.try_issue(&Caller::local(user(uid)), call).unwrap().login.token.unwrap()
    }

    /// Connects with a token, and hangs up.
    fn works(&mut self, token: &Bearer) -> bool {
        let caller = self.central.greet_user(token, None, self.now);
        caller.map(|caller| self.central.hang_up(&caller, self.now)).is_ok()
    }

    /// Passes a day at a time, and counts those on which `act` succeeds.
    fn days_while(&mut self, mut act: impl FnMut(&mut Self) -> bool) -> usize {
        let mut days = 0;
        while days < 1000 && act(self) {
            self.pass(1);
            days += 1;
        }
        days
    }
}

#[test]
fn a_login_lasts_while_it_is_used_up_to_its_maximum() {
    let mut office = Office::new();
    let [used, idle] = [(); 2].map(|()| office.issue(ANN, TokenKind::Login));
    office.pass(29);
    assert!(office.works(&used));
    office = office.restart();
    office.pass(29);
    assert!(!office.works(&idle));
    assert_eq!(58 + office.days_while(|office| office.works(&used)), 365);
}

#[test]
fn a_delegation_token_lasts_only_as_its_renewer_renews_it() {
    let mut office = Office::new();
    let used = office.issue(ANN, TokenKind::Delegation);
    assert_eq!(office.days_while(|office| office.works(&used)), 1);

    let call = IssueToken {
        kind: TokenKind::Delegation,
        renewer: Some("yarn".into()),
        ..Default::default()
    };
    let id = office.try_issue(&Caller::local(user(ANN)), call).unwrap().token.id;
    let renew = UserCall::Client(RenewToken { id }.into());
    let may = |user| office.central.authorize(&Caller::local(user), &renew, office.now).is_ok();
    assert_eq!([User::new("yarn"), user(ANN)].map(may), [true, false]);
    let renew_twice = |office: &mut Office| {
        let evening = Now { unix: office.now.unix + DAY / 2, ..office.now };
        [office.now, evening].iter().all(|&now| office.central.renew_token(id, now).is_ok())
    };
    assert_eq!(office.days_while(renew_twice), 7);
}

#[test]
fn a_delegation_token_is_renewed_while_its_application_is_unfinished() {
    for (is_killed, days) in [(false, 7), (true, 1)] {
        let mut office = Office::new();
        let (token, now) = (office.issue(ANN, TokenKind::Delegation), office.now);
        let caller = office.central.greet_user(&token, None, now).unwrap();
        let app = office.central.submit(&caller.user, Submit::default(), now).unwrap().app.number;
        office.central.note_submitter(app, &caller);
        let mut office = office.restart();
        if is_killed {
            office.central.kill(&caller.user, &creel_wire::client::Kill::new("1")).unwrap();
            office.central.on_signal(app, Signal::Drained, office.now);
        }
        assert_eq!(office.days_while(|office| office.works(&token)), days);
    }
}

#[test]
fn no_token_outlives_the_one_that_asked_for_it() {
    let mut office = Office::new();
    let admins = office.issue(BOB, TokenKind::Login);
    let admin = office.central.greet_user(&admins, None, office.now).unwrap();
    office.pass(300);
    let long = IssueToken { life_ms: Some(u64::MAX), ..IssueToken::default() };
    let [own, others] = [None, Some("zed".into())]
        .map(|user| office.try_issue(&admin, IssueToken { user, ..long.clone() }).unwrap().token);
    assert_eq!([own.max_ms, others.max_ms], [Some((365 * DAY).as_millis() as u64); 2]);
    assert_eq!(office.central.cancel_token(admins.id), [admins.id, own.id]);
    assert_refused(office.try_issue(&Caller::local(user(ANN)), long), Code::Limit, &["admin"]);
}

#[test]
fn a_node_outlasts_its_join_tokens_expiry_but_not_its_cancelling() {
    let mut office = Office::new();
    let join = office.issue(ROOT, TokenKind::Join);
    let (call, secret) = (Enroll { node: "n".into() }, Key::generate().unwrap().0);
    let node =
        office.central.enroll(join.id, call, secret, office.now).unwrap().login.token.unwrap();
    office.pass(400);
    office = office.restart();
    office.pass(400);
    assert_refused(
        office.central.greet_agent(&join, office.now),
        Code::Unauthenticated,
        &["expired"],
    );
    assert_eq!(office.central.greet_agent(&node, office.now), Ok(Agent::Enrolled(node.id)));
    office.central.cancel_token(join.id);
    office = office.restart();
    assert!(office.central.greet_agent(&node, office.now).is_err());
    assert_eq!(office.issue(ANN, TokenKind::Login).id, 3);
}

#[test]
fn a_change_to_tokens_holds_replies_until_it_is_stored() {
    let mut office = Office::new().restart();
    let is_settled = |central: &Central| central.is_durable(central.public_round());
    let token = office.issue(ANN, TokenKind::Login);
    assert!(!is_settled(&office.central));
    office = office.restart();
    assert!(office.works(&token) && is_settled(&office.central));
    office.central.cancel_token(token.id);
    assert!(!is_settled(&office.central));
}

#[test]
fn one_users_tokens_are_limited_until_some_end() {
    let mut office = Office::new();
    for _ in 0..MAX_USER_TOKENS {
        office.issue(ANN, TokenKind::Delegation);
    }
    let another = |office: &mut Office, uid| {
        office.try_issue(&Caller::local(user(uid)), IssueToken::default())
    };
    assert_refused(another(&mut office, ANN), Code::Limit, &["u1001's tokens"]);
    another(&mut office, BOB).unwrap();
    office.pass(2);
    another(&mut office, ANN).unwrap();
    assert_eq!(office.central.list_tokens(&user(ROOT), 0).len(), 2);
}
