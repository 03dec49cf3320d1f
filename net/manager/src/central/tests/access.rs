//! Who may read an application's logs, and who may kill it.

use super::*;
use crate::central::{Caller, UserCall};
use creel_wire::admin::SetQueueState;
use creel_wire::client::{Acls, ClientCall, GetLogAccess, Kill, QueueState, SetPriority};

impl Rig {
    fn may(&self, uid: u32, call: UserCall) -> Result<(), Code> {
        let caller = Caller::local(user(uid));
        self.central.authorize(&caller, &call, Now::default()).map_err(|error| error.code)
    }
}

fn client(call: impl Into<ClientCall>) -> UserCall {
    UserCall::Client(call.into())
}

#[test]
fn owners_admins_and_the_listed_have_access_and_nobody_else() {
    for (caller, view, modify, may_read, may_kill) in [
        (ANN, "", "", true, true),
        (ROOT, "", "", true, true),
        (OPERATOR, "", "", true, true),
        (BOB, "", "", false, false),
        (BOB, "other u1002", "", true, false),
        (BOB, "*", "", true, false),
        (BOB, "", "other u1002", true, true),
        (BOB, "", "*", true, true),
        (BOB, "u100 U1002 u*", "u10022 1002", false, false),
    ] {
        let case = format!("{caller} with view {view:?} and modify {modify:?}");
        let names = |list: &str| Acl::of(list.split_whitespace());
        let acls = Acls { view: names(view), modify: names(modify) };
        let mut rig = Rig::new(config());
        let app = rig.submit(ANN, Submit { acls, ..Submit::default() });
        let verdict = |allowed: bool| allowed.then_some(()).ok_or(Code::Denied);

        let app = rig.central.app_id(app);
        assert_eq!(rig.may(caller, client(GetLogAccess { app })), verdict(may_read), "{case}");
        assert_eq!(rig.may(caller, client(Kill::new("1"))), verdict(may_kill), "{case}");
    }
}

#[test]
fn a_token_for_logs_is_no_masters() {
    let mut rig = Rig::new(config());
    let app = rig.submit(ANN, Submit::default());
    let token = rig.central.log_access(&user(ANN), rig.central.app_id(app), Now::default());
    assert_eq!(token.unwrap().attempt, 0);
}

#[test]
fn nonces_and_last_are_each_users_own() {
    let mut rig = Rig::new(config());
    let apps = [ANN, BOB, ANN].map(|uid| rig.submit(uid, Submit { nonce: 9, ..Submit::default() }));
    assert_eq!(apps, [1, 2, 1]);
    let last = |uid| rig.central.find_app(&user(uid), "last").map_err(|error| error.code);
    assert_eq!([ANN, BOB, ROOT].map(last), [Ok(1), Ok(2), Err(Code::NotFound)]);
}

#[test]
fn only_root_and_the_managers_user_are_admins() {
    let rig = Rig::new(config());
    let is_admin = |uid| rig.central.check_admin(&user(uid)).is_ok();
    assert_eq!([ROOT, OPERATOR, ANN].map(is_admin), [true, true, false]);
}

#[test]
fn listed_admins_administer_but_may_not_be_agents() {
    let mut rig = Rig::new(Config { admins: only(BOB), ..config() });
    rig.submit(ANN, Submit::default());
    assert_eq!(rig.central.check_admin(&user(BOB)), Ok(()));
    assert_eq!(rig.may(BOB, client(Kill::new("1"))), Ok(()));
    assert_refused(rig.central.check_agent(&user(BOB)), Code::Denied, &["u1002"]);
}

#[test]
fn a_queues_admin_changes_only_what_is_beneath_it() {
    let theirs = QueueConfig { admin: only(BOB), ..queue("theirs") };
    let mut rig = Rig::new(with_queues([theirs, queue("theirs.leaf"), queue("other")]));
    for queue in ["leaf", "other"] {
        rig.submit(ANN, to(queue));
    }
    let outcomes = ["1", "2"].map(|app| {
        let call = SetPriority { app: app.into(), priority: 3 };
        [client(call), client(Kill::new(app))].map(|call| rig.may(BOB, call))
    });
    assert_eq!(outcomes, [[Ok(()); 2], [Err(Code::Denied); 2]]);
    let stop = |queue: &str| SetQueueState { queue: queue.into(), state: QueueState::Stopped };
    let stopped = ["leaf", "other"].map(|queue| rig.may(BOB, UserCall::Admin(stop(queue).into())));
    assert_eq!(stopped, [Ok(()), Err(Code::Denied)]);
    assert!(rig.central.check_admin(&user(BOB)).is_err());
}
