//! Hadoop's launch contract and shuffle, with real containers and no Java.

use crate::daemon::{creel, eventually};
use crate::rig::{Home, Job};
use creel_hadoop::credentials::Credentials;
use creel_hadoop::records::{
    BytesEntry, ContainerLaunchContext, LocalResource, LocalResourceEntry, LocalResourceType,
    RetryContext, TextEntry, Url, Visibility,
};
use creel_hadoop::token::{self, Token};
use creel_hadoop::{launch, shuffle};
use creel_wire::access::IssueToken;
use creel_wire::client::{Kill, MasterSpec, Submit};
use creel_wire::{AppId, Cause, Exit, Size};
use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::UNIX_EPOCH;

const KEY: &[u8] = b"the job's key";

/// It runs the script, with `$OUT` as the scratch folder.
fn context(home: &Home, script: &str) -> ContainerLaunchContext {
    let out = TextEntry { key: "OUT".into(), value: home.root().to_str().unwrap().into() };
    let own = TextEntry { key: "SCRIPT".into(), value: script.replace('$', "\\$") };
    let command = ["sh", "-ec", r#"\"\$SCRIPT\""#, "2><LOG_DIR>/stderr"].map(Into::into).into();
    ContainerLaunchContext { environment: vec![out, own], command, ..Default::default() }
}

fn run(job: &mut Job, context: ContainerLaunchContext) -> Exit {
    job.run(&launch::for_task(context).unwrap())
}

#[track_caller]
fn succeed(job: &mut Job, context: ContainerLaunchContext) {
    let exit = run(job, context);
    assert_eq!((exit.cause, exit.code), (Cause::Exited, 0), "{exit:?}");
}

fn read(home: &Home, name: &str) -> String {
    fs::read_to_string(home.path(name)).unwrap()
}

fn resource(home: &Home, key: &str, name: &str, kind: LocalResourceType) -> LocalResourceEntry {
    let path = home.path(name);
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    let value = LocalResource {
        url: Url { file: path.to_str().unwrap().into(), ..Url::default() },
        timestamp: modified.duration_since(UNIX_EPOCH).unwrap().as_millis() as i64,
        kind: Some(kind.into()),
        visibility: Some(Visibility::Application.into()),
        ..LocalResource::default()
    };
    LocalResourceEntry { key: key.into(), value }
}

#[test]
fn a_master_gets_its_token_and_no_container_gets_the_submitters() {
    let home = Home::new("", "");
    let _up = home.start("up");
    let issued = home.client().call(IssueToken::default()).unwrap();
    let own = token::delegation(&issued.login.token.unwrap(), &issued.token, "a");
    let foreign = Token { identifier: b"x".into(), service: "b".into(), ..own.clone() };
    let mut given = Credentials { secrets: vec![("s".into(), KEY.into())], ..Default::default() };
    given.add(Token { kind: "WEBHDFS delegation".into(), service: "c".into(), ..own.clone() });
    [own, foreign.clone()].into_iter().for_each(|token| given.add(token));
    let script = "echo $APPLICATION_WEB_PROXY_BASE $APP_SUBMIT_TIME_ENV $NM_HOST >$OUT/variables
        test $NM_PORT = $NM_HTTP_PORT -a -d tmp; cp $CREEL_HADOOP_CONF/yarn-site.xml $OUT/site
        cp $HADOOP_TOKEN_FILE_LOCATION $OUT/new; mv $OUT/new $OUT/tokens";
    let tokens = Some([given.to_bytes(), vec![0; 9]].concat());
    let mut context = ContainerLaunchContext { tokens, ..context(&home, script) };
    let value = "own.jar:$CREEL_HADOOP_CONF:/a/*<CPS>$B".into();
    context.environment.push(TextEntry { key: "CLASSPATH".into(), value });
    let launch = launch::for_master(&context, AppId { cluster: 5, number: 1 }, 77).unwrap();
    let size = Size::new(64, 100);
    let master = Some(MasterSpec { launch, size, max_attempts: Some(1), ..Default::default() });
    home.client().call(Submit { master, ..Submit::default() }).unwrap();

    let found = eventually(|| fs::read(home.path("tokens")).ok());
    let Credentials { tokens, secrets } = Credentials::read(&found).unwrap();
    let [(_, first), (alias, last)] = &tokens[..] else { panic!("{tokens:?}") };
    assert_eq!((first, &**alias, &*last.kind), (&foreign, "", token::MASTER));
    assert!(read(&home, "site").contains("classpath</name><value>$CREEL_HADOOP_CONF,/a/*,$B<"));
    assert_eq!(secrets, given.secrets);
    assert_eq!(read(&home, "variables"), "/proxy/application_5_0001 77 localhost\n");
}

#[test]
fn resources_are_as_yarn_makes_them() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let script = "mkdir -p env/bin jars; echo 'echo tool' >env/bin/tool; ln -s /bin/sh env/bin/sh
        tar -czf $OUT/env.tgz -C env bin; mv jars $OUT; echo a >$OUT/jars/a.jar; echo b >$OUT/b";
    succeed(&mut job, context(&home, script));
    let mut local_resources = vec![
        resource(&home, "env", "env.tgz", LocalResourceType::Archive),
        resource(&home, "libjars/*", "jars", LocalResourceType::File),
        resource(&home, "./deep/er/b", "b", LocalResourceType::File),
    ];
    // As Java 8 sees it.
    local_resources[2].value.timestamp -= local_resources[2].value.timestamp % 1000;
    let script = "env/bin/sh -c 'env/bin/tool; cat a.jar deep/er/b' >$OUT/seen";
    let mut context = ContainerLaunchContext { local_resources, ..context(&home, script) };
    succeed(&mut job, context.clone());
    assert_eq!(read(&home, "seen"), "tool\na\nb\n");

    context.local_resources[0].value.timestamp += 1;
    let exit = run(&mut job, context);
    assert!(exit.cause == Cause::LaunchFailed && exit.note.contains("has changed"), "{exit:?}");
}

#[test]
fn a_failure_quotes_stderr_after_the_retries_that_were_asked_for() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let retry =
        RetryContext { policy: 2, exit_codes: vec![3], max_retries: 2, ..Default::default() };
    let failing = |code: i32| ContainerLaunchContext {
        retry: Some(retry.clone()),
        ..context(&home, &format!("echo {code} >>$OUT/runs; seq 5000 >&2; exit {code}"))
    };
    let exit = run(&mut job, failing(3));
    assert!(exit.code == 3 && exit.note.starts_with("stderr ends:\n4"), "{exit:?}");
    assert!(exit.note.ends_with("4999\n5000"), "{exit:?}");
    assert_eq!(run(&mut job, failing(4)).code, 4);
    assert_eq!(read(&home, "runs"), "3\n3\n3\n4\n");

    let exit = run(&mut job, ContainerLaunchContext { command: vec!["nil".into()], ..failing(0) });
    assert!(exit.code == 127 && exit.note.contains("nil: command not found"), "{exit:?}");
}

#[test]
fn logs_shows_the_files_that_take_the_place_of_the_streams() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let script = "echo $LOG_DIRS >$OUT/folder; cd $LOG_DIRS
        echo a; echo b >stdout; echo c >&2; echo d >syslog; echo e >dump";
    succeed(&mut job, context(&home, script));
    let logs = |options: &str| {
        let output = creel(home.root(), format!("logs last {options}").trim()).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    assert_eq!(logs(""), ["a\nb\n", "c\nd\n"]);
    home.client().call(Kill::new("last")).unwrap();
    let own = fs::read_to_string(home.path("folder")).unwrap();
    eventually(|| (!fs::exists(own.trim()).unwrap()).then_some(()));
    assert_eq!(logs("--stderr"), ["c\nd\n", ""]);
    assert_eq!(logs("--file dump"), ["e\n", ""]);
}

/// Gives the whole reply to reducer 0's request for a map.
fn fetch(port: u16, app: AppId, map: &str) -> String {
    let job = app.to_string().replace("application", "job");
    let target = format!("/mapOutput?job={job}&reduce=0&map={map}");
    let hash = shuffle::sign(KEY, format!("{port}{target}").as_bytes());
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    let headers = format!("name: mapreduce\r\nversion: 1.0.0\r\nUrlHash: {hash}");
    socket.write_all(format!("GET {target} HTTP/1.0\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).unwrap();
    reply
}

/// Leaves the output of the map `m` on the last disk, and runs `more` in its folder. Gives the port.
fn map(home: &Home, job: &mut Job, more: &str) -> u16 {
    let mut index = [0u64, 5, 5].map(u64::to_be_bytes).concat();
    let mut sum = flate2::Crc::new();
    sum.update(&index);
    index.extend(u64::from(sum.sum()).to_be_bytes());
    fs::write(home.path("index"), index).unwrap();
    let mut value = Vec::new();
    Token { password: KEY.into(), ..Token::default() }.write_writable(&mut value);
    let script = format!(
        "echo $NM_AUX_SERVICE_mapreduce_shuffle | base64 -d >$OUT/port
        cd ${{LOCAL_DIRS##*,}}; mkdir -p output/m; cd output
        cp $OUT/index m/file.out.index; printf words >m/file.out; {more}"
    );
    let service_data = vec![BytesEntry { key: shuffle::NAME.into(), value }];
    succeed(job, ContainerLaunchContext { service_data, ..context(home, &script) });
    let port = fs::read(home.path("port")).unwrap();
    i32::from_be_bytes(port.try_into().unwrap()) as u16
}

#[test]
fn map_output_outlasts_its_container_and_agent_but_not_its_application() {
    let home = Home::new("node_expiry = '1h'", "disks = ['one', 'two']");
    ["one", "two"].into_iter().for_each(|disk| fs::create_dir(home.path(disk)).unwrap());
    let (_manager, agent, mut job) = (home.start("manager"), home.start("agent"), home.job());
    let port = map(&home, &mut job, "echo $LOCAL_DIRS >$OUT/folders");
    let folders = read(&home, "folders");
    let folders = Vec::from_iter(folders.trim().split(',').map(std::path::Path::new));
    assert!(folders.len() == 2 && folders.iter().all(|folder| folder.is_dir()), "{folders:?}");
    assert!(fetch(port, job.app, "m").ends_with("\r\n\r\n\x01m\x05\x05\0words"));

    drop(agent);
    let _agent = home.start("agent");
    assert!(fetch(port, job.app, "m").ends_with("words"));
    home.client().call(Kill::new(job.app.to_string())).unwrap();
    eventually(|| (!folders.iter().any(|folder| folder.exists())).then_some(()));
    assert!(fetch(port, job.app, "m").starts_with("HTTP/1.1 401"));
}

#[test]
fn the_shuffle_follows_no_link_and_reads_only_plain_files() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let more = "ln -s m folder; for map in link pipe; do mkdir $map; cp m/*.index $map; done
        ln -s ../m/file.out link; mkfifo pipe/file.out";
    let port = map(&home, &mut job, more);
    for map in ["folder", "link", "pipe"] {
        assert!(fetch(port, job.app, map).starts_with("HTTP/1.1 500"), "{map}");
    }
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn the_shuffle_sends_no_file_of_another_user() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let port = map(&home, &mut job, "cp -r m other; chown nobody other/file.out");
    assert!(fetch(port, job.app, "m").ends_with("words"));
    assert!(fetch(port, job.app, "other").starts_with("HTTP/1.1 500"));
}
