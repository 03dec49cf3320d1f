//! The client protocol.

use crate::rig::{Rig, TRUSTING};
use crate::site::eventually;
use creel_hadoop::client::messages::*;
use creel_hadoop::exception::{CONNECTION, STANDBY};
use creel_hadoop::exception::{DENIED, INVALID_TOKEN, NO_APPLICATION, NOT_SUPPORTED, YARN};
use creel_hadoop::gateway::Protocol;
use creel_hadoop::ipc::{Auth, Client};
use creel_hadoop::records::*;
use creel_hadoop::{Exception, token};
use rustix::process::Signal;

fn connect(rig: &Rig) -> Client {
    rig.connect(Protocol::Client, Auth::Token(&rig.token())).unwrap()
}

fn as_user(rig: &Rig, name: &str) -> Client {
    rig.connect(Protocol::Client, Auth::Simple(name)).unwrap()
}

fn reserve(client: &mut Client) -> SubmissionContext {
    let new: NewApplication = client.call("getNewApplication", &Empty {}).unwrap();
    assert_eq!((new.maximum.memory, new.maximum.virtual_cores), (8192, 4));
    SubmissionContext { id: Some(new.id), is_unmanaged: true, ..SubmissionContext::default() }
}

fn running(script: &str, context: SubmissionContext) -> SubmissionContext {
    let master = ContainerLaunchContext { command: vec![script.into()], ..Default::default() };
    let resource = Some(Resource { memory: 10, ..Resource::default() });
    SubmissionContext { master, resource, is_unmanaged: false, ..context }
}

fn submit(client: &mut Client, context: SubmissionContext) -> Result<ApplicationId, Exception> {
    let id = context.id.unwrap_or_default();
    client.call("submitApplication", &SubmitRequest { context }).map(|Empty {}| id)
}

fn report(client: &mut Client, id: ApplicationId) -> Result<ApplicationReport, Exception> {
    client.call("getApplicationReport", &AppRequest { id }).map(|one: OneApp| one.report)
}

fn list(client: &mut Client, request: AppsRequest) -> Vec<i32> {
    let apps: Apps = client.call("getApplications", &request).unwrap();
    apps.reports.iter().map(|app| app.id.id).collect()
}

fn kill(client: &mut Client, id: ApplicationId) -> Result<Killed, Exception> {
    client.call("forceKillApplication", &KillRequest { id, reason: "it is stale".into() })
}

#[test]
fn a_submission_outlasts_a_restart_runs_once_and_is_signalled_and_killed() {
    let mut rig = Rig::new("");
    let script = format!("exec bash {}", rig.path("master.sh").display());
    let body = "trap 'echo quit >>log' QUIT; echo began >>log; while :; do sleep 0.02; done";
    std::fs::write(rig.path("master.sh"), format!("cd {:?}; {body}", rig.path(""))).unwrap();
    let context = running(&script, reserve(&mut connect(&rig)));
    let (id, priority) = (context.id.unwrap(), Some(Priority { priority: 5 }));
    let context = SubmissionContext { priority, tags: vec!["Red".into()], ..context };
    rig.0.end_manager(Signal::KILL);
    rig.0.start_manager();

    let client = &mut connect(&rig);
    assert_eq!(report(client, id).unwrap_err().class, NO_APPLICATION);
    assert_eq!([(); 2].map(|()| submit(client, context.clone())), [Ok(id), Ok(id)]);
    rig.await_lines("log", 1);
    let app = report(client, id).unwrap();
    assert_eq!((app.state(), app.final_status()), (AppState::Accepted, FinalStatus::Undefined));
    assert_eq!((&*app.queue, &*app.host, app.port), ("root.default", "N/A", -1));
    assert_eq!((app.usage.used.memory, app.usage.used.virtual_cores), (1024, 1));
    assert_eq!((app.priority.priority, rig.client().apps().unwrap()[0].priority), (5, -5));
    assert_eq!(app.tags, ["red"]);

    let attempt = AttemptRequest { id: app.attempt.unwrap() };
    let master = client.call::<_, Containers>("getContainers", &attempt).unwrap().reports[0].id;
    let Empty {} =
        client.call("signalToContainer", &SignalRequest { id: master, command: 1 }).unwrap();
    rig.await_lines("log", 2);
    assert!(kill(client, id).unwrap().is_complete);
    assert_eq!(rig.read("log"), "began\nquit\n");
    let app = report(client, id).unwrap();
    assert_eq!((app.state(), app.final_status()), (AppState::Killed, FinalStatus::Killed));
    assert!(app.diagnostics.ends_with(": it is stale") && app.finished_ms > 0, "{app:?}");
    let ended: OneContainer =
        client.call("getContainerReport", &ContainerRequest { id: master }).unwrap();
    assert_eq!((ended.report.state(), ended.report.exit_status), (ContainerState::Complete, -106));
    rig.assert_idle();
}

#[test]
fn a_client_is_told_to_wait_for_a_manager_that_is_stopped() {
    let mut rig = Rig::new("");
    let mut client = connect(&rig);
    let id = reserve(&mut client).id.unwrap();
    rig.0.end_manager(Signal::TERM);
    let refusal = report(&mut client, id).unwrap_err();
    assert!([STANDBY, CONNECTION].contains(&&*refusal.class), "{refusal:?}");
}

#[test]
fn a_master_that_dies_or_runs_out_of_time_ends_as_in_yarn() {
    let rig = Rig::new("");
    let client = &mut connect(&rig);
    let dying = SubmissionContext { max_attempts: 3, ..running("exit 7", reserve(client)) };
    let (timeouts, max_attempts) = (vec![Lifetime { seconds: 3600 }], i32::MAX);
    let slow =
        SubmissionContext { timeouts, max_attempts, ..running("sleep 600", reserve(client)) };
    let [dying, slow] = [dying, slow].map(|context| submit(client, context).unwrap());
    assert!(report(client, slow).unwrap().timeouts[0].timeout.seconds_left > 3000);
    let mut set_deadline = |date: &str| {
        let deadlines = vec![Deadline { kind: 1, date: date.into() }];
        client.call::<_, NewDeadlines>(
            "updateApplicationTimeouts",
            &DeadlineRequest { id: slow, deadlines },
        )
    };
    assert!(set_deadline("2020-01-31T12:00:00.000+0000").unwrap_err().message.contains("passed"));
    assert!(set_deadline("soon").unwrap_err().message.contains("not a date"));
    eventually("a deadline that is still to come", || {
        let soon = jiff::Timestamp::now() + std::time::Duration::from_millis(500);
        set_deadline(&soon.strftime("%Y-%m-%dT%H:%M:%S%.3f%z").to_string()).ok()
    });

    let mut ending =
        |id| eventually("an end", || report(client, id).ok().filter(|app| app.finished_ms > 0));
    let (dying, slow) = (ending(dying), ending(slow));
    assert_eq!((dying.state(), dying.attempt.unwrap().attempt), (AppState::Failed, 3));
    assert!(dying.diagnostics.contains("code 7"), "{dying:?}");
    assert_eq!((slow.state(), slow.final_status()), (AppState::Killed, FinalStatus::Killed));
}

#[test]
fn an_application_that_has_ended_keeps_its_priority_and_lifetime_with_no_error() {
    let rig = Rig::new(TRUSTING);
    let [ann, bob] = &mut ["ann", "bob"].map(|name| as_user(&rig, name));
    let context = reserve(ann);
    let id = submit(ann, context).unwrap();
    kill(ann, id).unwrap();
    let raise = |client: &mut Client| {
        let request = PriorityRequest { id, priority: Priority { priority: 5 } };
        client.call::<_, NewPriority>("updateApplicationPriority", &request)
    };
    assert_eq!(raise(bob).unwrap_err().class, DENIED);
    assert_eq!(raise(ann).unwrap().priority.priority, 0);
    let deadlines = vec![Deadline { kind: 1, date: "2099-01-01T00:00:00.000+0000".into() }];
    let request = DeadlineRequest { id, deadlines };
    ann.call::<_, NewDeadlines>("updateApplicationTimeouts", &request).unwrap();
    assert_eq!(report(ann, id).unwrap().timeouts[0].timeout.date, "UNLIMITED");
}

#[test]
fn only_its_submitter_gets_an_unmanaged_masters_token_and_only_viewers_its_name() {
    let rig = Rig::new(TRUSTING);
    let [ann, bob, vera] = &mut ["ann", "bob", "vera"].map(|name| as_user(&rig, name));
    let mut context = SubmissionContext { name: "secret".into(), ..reserve(ann) };
    context.master.acls = vec![AclEntry { access: Access::View.into(), acl: "max,vera ml".into() }];
    assert_eq!(submit(bob, context.clone()).unwrap_err().class, DENIED);
    let id = submit(ann, context).unwrap();
    let seen = [&mut *ann, vera, bob].map(|client| report(client, id).unwrap());
    let seen =
        seen.each_ref().map(|app| (&*app.name, app.master_token.as_ref().map(|it| &*it.kind)));
    assert_eq!(seen, [("secret", Some(token::MASTER)), ("secret", None), ("N/A", None)]);
    assert_eq!(kill(vera, id).unwrap_err().class, DENIED);
    let in_root = |client: &mut Client| {
        let request = QueueRequest { name: "root".into(), with_apps: true, ..Default::default() };
        client.call::<_, OneQueue>("getQueueInfo", &request).unwrap().info.unwrap().apps.len()
    };
    assert_eq!([in_root(vera), in_root(bob)], [1, 0]);

    let context = SubmissionContext { kind: "Tez".into(), ..reserve(bob) };
    let own = submit(bob, context).unwrap();
    kill(bob, own).unwrap();
    let scope = |scope: Scope| AppsRequest { scope: Some(scope.into()), ..AppsRequest::default() };
    let state = |state: AppState| AppsRequest { states: vec![state.into()], ..Default::default() };
    assert_eq!(list(bob, AppsRequest::default()), [1, 2]);
    assert_eq!([Scope::Viewable, Scope::Own].map(|it| list(vera, scope(it))), [vec![1], vec![]]);
    assert_eq!(list(bob, AppsRequest { users: vec!["ann".into()], ..scope(Scope::Own) }), [0; 0]);
    assert_eq!(list(bob, AppsRequest { limit: Some(1), ..state(AppState::Killed) }), [2]);
    assert_eq!(list(bob, AppsRequest { kinds: vec!["TEZ".into()], ..Default::default() }), [2]);
    assert_eq!([AppState::New, AppState::Failed].map(|it| list(bob, state(it))), [[0; 0], []]);
}

#[test]
fn what_cannot_be_done_is_refused_with_a_class_that_stops_the_client() {
    let rig = Rig::new("");
    let client = &mut connect(&rig);
    let good = running("true", reserve(client));
    let size = |memory| Some(Resource { memory, ..Resource::default() });
    let row = |place: &str| ResourceRequest {
        place: place.into(),
        relax_locality: false,
        ..Default::default()
    };
    for (context, words) in [
        (SubmissionContext { id: None, ..good.clone() }, "no id"),
        (SubmissionContext { resource: None, ..good.clone() }, "no size"),
        (SubmissionContext { resource: size(-1), ..good.clone() }, "memory-mb"),
        (SubmissionContext { resource: size(9000), ..good.clone() }, "8 GiB"),
        (SubmissionContext { queue: "nowhere".into(), ..good.clone() }, "nowhere"),
        (SubmissionContext { reservation: Some(Empty {}), ..good.clone() }, "not supported"),
        (SubmissionContext { master_requests: vec![row("*"), row("h")], ..good.clone() }, "label"),
    ] {
        let refusal = submit(client, context).unwrap_err();
        assert!(refusal.class == YARN && refusal.message.contains(words), "{refusal:?}");
    }
    for method in ["getResourceProfiles", "getNewReservation", "somethingNew"] {
        assert_eq!(client.call::<_, Empty>(method, &Empty {}).unwrap_err().class, NOT_SUPPORTED);
    }
    submit(client, good).unwrap();
}

#[test]
fn queues_have_the_capacity_schedulers_shares() {
    let queues = "[queues.prod]\nguarantee = '50%'\nsubmit = { users = ['ann'] }\n\
        [queues.prod.etl]\nweight = 3\n[queues.prod.misc]\nmaximum = '25%'\n\
        [queues.dev.misc]\nmax_running = 2\n";
    let rig = Rig::new(&format!("{TRUSTING}{queues}"));
    let bob = &mut as_user(&rig, "bob");
    let mut info = |name: &str, is_recursive| {
        let request =
            QueueRequest { name: name.into(), with_apps: true, with_children: true, is_recursive };
        bob.call::<_, OneQueue>("getQueueInfo", &request).unwrap().info
    };
    let root = info("root", true).unwrap();
    let all = root.children.iter().flat_map(|queue| [queue].into_iter().chain(&queue.children));
    let mut shares = Vec::from_iter(all.map(|it| (&*it.path, it.capacity, it.maximum_capacity)));
    shares.sort_by_key(|queue| queue.0);
    let expected = [
        ("root.dev", 0.5, 1.0),
        ("root.dev.misc", 1.0, 1.0),
        ("root.prod", 0.5, 1.0),
        ("root.prod.etl", 0.75, 1.0),
        ("root.prod.misc", 0.25, 0.25),
    ];
    assert_eq!(shares, expected);
    assert!(info("root", false).unwrap().children.iter().all(|queue| queue.children.is_empty()));
    assert_eq!(
        (info("etl", false).unwrap().path, info("misc", false)),
        ("root.prod.etl".into(), None)
    );
    assert_eq!(info("dev.misc", false).unwrap().max_running, 2);
    let rights: QueueRights = bob.call("getQueueUserAcls", &Empty {}).unwrap();
    let open = rights.queues.iter().filter(|queue| queue.rights().eq([Right::Submit]));
    assert_eq!(
        Vec::from_iter(open.map(|queue| &*queue.name)),
        ["root", "root.dev", "root.dev.misc"]
    );
}

#[test]
fn a_delegation_token_is_got_renewed_and_cancelled() {
    let rig = Rig::new(TRUSTING);
    let [ann, renewer] = &mut ["ann", "oozie"].map(|name| as_user(&rig, name));
    let request = TokenRequest { renewer: "oozie/host.example@EXAMPLE".into() };
    let got: OneToken = ann.call("getDelegationToken", &request).unwrap();
    let mut holder = rig.connect(Protocol::Client, Auth::Token(&got.token)).unwrap();
    let context = reserve(&mut holder);
    let id = submit(&mut holder, context).unwrap();
    assert_eq!(report(&mut holder, id).unwrap().user, "ann");
    assert_eq!(
        holder.call::<_, OneToken>("getDelegationToken", &request).unwrap_err().class,
        DENIED
    );

    let renew =
        |client: &mut Client, token| client.call::<_, Renewed>("renewDelegationToken", token);
    let foreign = OneToken { token: Token { password: vec![0; 16], ..got.token.clone() } };
    assert_eq!(renew(ann, &got).unwrap_err().class, DENIED);
    assert_eq!(renew(renewer, &foreign).unwrap_err().class, INVALID_TOKEN);
    assert!(renew(renewer, &got).unwrap().expires_ms > id.cluster_timestamp as u64);
    let Empty {} = ann.call("cancelDelegationToken", &got).unwrap();
    assert_eq!(renew(renewer, &got).unwrap_err().class, INVALID_TOKEN);
}

#[test]
fn a_token_that_only_looks_gets_none_for_the_master() {
    use creel_hadoop::master::messages::{RegisterRequest, RegisterResponse};
    use creel_wire::access::{IssueToken, TokenKind};
    let rig = Rig::new("");
    let submit = creel_wire::client::Submit { polls: true, ..Default::default() };
    let submitted = rig.client().call(submit).unwrap();
    let own = token::master(&submitted.credentials.unwrap().token);
    let mut master = rig.connect(Protocol::Master, Auth::Token(&own)).unwrap();
    let _: RegisterResponse =
        master.call("registerApplicationMaster", &RegisterRequest::default()).unwrap();
    for view_only in [false, true] {
        let issue = IssueToken { kind: TokenKind::Delegation, view_only, ..Default::default() };
        let issued = rig.client().call(issue).unwrap();
        let shown = token::delegation(&issued.login.token.unwrap(), &issued.token, "");
        let mut client = rig.connect(Protocol::Client, Auth::Token(&shown)).unwrap();
        let report = report(&mut client, submitted.app.into()).unwrap();
        assert_eq!(report.client_token.is_none(), view_only);
    }
}
