//! What a container is given, and what it is told when it cannot start.

use crate::daemon::{CREEL, Daemon, creel};
use crate::rig::{CORE, Home, Output};
use creel_wire::client::{MasterSpec, Submit};
use creel_wire::node::ReadLogs;
use creel_wire::{Cause, ContainerId, Launch};
use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

#[test]
fn a_container_gets_the_launchs_environment_and_yarns() {
    let home = Home::new("", "pass_env = ['A', 'PASSED', 'UNSET']");
    let mut up = creel(home.root(), "up --config c.toml");
    up.envs(["A", "PASSED", "SECRET", "HOME"].map(|name| (name, "agent's")));
    let (_up, mut job) = (Daemon::start(up).ready(), home.job());
    let mut launch = home.launch(&["env"]);
    let given = [("A", "b c"), ("TASK", "x"), ("NM_HOST", "x"), ("CREEL_CREDENTIALS", "x")];
    launch.env.extend(given.map(|(name, value)| (name.into(), value.into())));
    let number = job.start(&launch);
    assert_eq!(job.wait(number).code, 0);

    let stdout = &home.output(job.app).stdout[&0];
    let mut env: Vec<_> = stdout.lines().map(|line| line.split_once('=').unwrap()).collect();
    env.sort();
    // Only an account has a home, and the tests may run without one.
    env.retain(|&(name, value)| name != "HOME" || value == "agent's");
    let names: Vec<_> = env.iter().map(|(name, _)| *name).collect();
    let all =
        "A CONTAINER_ID LOCAL_DIRS LOGNAME LOG_DIRS NM_HOST NM_PORT PASSED PATH PWD TASK USER";
    assert_eq!(names.join(" "), all);
    let env: HashMap<_, _> = env.into_iter().collect();
    assert_eq!([env["A"], env["TASK"], env["NM_HOST"]], ["b c", "0", "n"]);
    assert_eq!(env["PASSED"], "agent's");
    assert_eq!(env["CONTAINER_ID"], ContainerId { app: job.app, number }.to_string());
    assert_eq!(Path::new(env["PWD"]), home.root());
    let address = home.client().nodes().unwrap()[0].contact.address;
    assert_eq!(env["NM_PORT"], address.port().to_string());
}

#[test]
fn a_container_inherits_nothing_of_the_agents() {
    let home = Home::new("", "");
    let mut command = Command::new("sh");
    let script = r#"trap '' HUP USR1; ulimit -Sn 200; exec 7</ "$0" up --dir cluster"#;
    command.args(["-c", script, CREEL]).current_dir(home.root());
    let (_up, mut job) = (Daemon::start(command).ready(), home.job());
    job.run(&home.launch(&["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]));
    job.run(&home.script("ls /proc/$$/fd; cat; ulimit -Sn"));
    job.run(&home.script("grep THP_enabled /proc/self/status; echo"));
    let stdout = home.output(job.app).stdout;
    let own = fs::read_to_string("/proc/self/status").unwrap();
    let enabled = |status: &str| status.contains("THP_enabled:\t1");
    assert!(enabled(&stdout[&2]) || !enabled(&own), "huge pages are off");
    assert_eq!(stdout[&0], "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
    assert_eq!(stdout[&1], "0\n1\n2\n200\n");
}

#[test]
fn the_work_folder_is_private_fresh_and_deleted() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let messes =
        ["true", "chmod 777 .", "mkdir -p a/b; chmod 0 a", "echo kept > $LOG_DIRS/own", ":"];
    for mess in messes {
        let script = format!("[ $PWD = $LOCAL_DIRS ] && stat -c %a . && ls -A . && {mess}");
        assert_eq!(job.run(&Launch { dir: None, ..home.script(&script) }).code, 0);
        assert_eq!(fs::read_dir(home.path("cluster/nodes/n/work")).unwrap().count(), 0);
    }
    assert_eq!(Vec::from_iter(home.output(job.app).stdout.into_values()), ["700\n"; 5]);
    let logs = fs::read_dir(home.path(&format!("cluster/nodes/n/logs/{}", job.app))).unwrap();
    let own = logs.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let own: Vec<_> = own.map(|folder| fs::read_to_string(folder.join("own")).unwrap()).collect();
    assert_eq!(own, ["kept\n"]);
}

#[test]
fn a_missing_folder_gives_way_to_the_private_one_with_one_warning() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let dir = Some(home.path("missing").into());
    let launch = Launch { dir, ..home.script("[ . -ef $LOCAL_DIRS ]") };
    assert_eq!([job.run(&launch).code, job.run(&launch).code], [0, 0]);
    let warnings = home.output(job.app).warnings;
    assert!(warnings.len() == 1 && warnings[0].contains("missing"), "{warnings:?}");
}

#[test]
fn a_program_that_cannot_start_says_why() {
    let home = Home::new("", "");
    for (name, mode, text) in [
        ("plain", 0o755, "exit $1\n"),
        ("unmarked", 0o644, "#!/bin/sh\n"),
        ("windows", 0o755, "#!/bin/sh\r\n"),
        ("marked", 0o755, "\u{feff}#!/bin/sh\n"),
        ("orphan", 0o755, "#! /no/such -x\n"),
        ("alien", 0o755, "\x7fELF\0"),
    ] {
        fs::write(home.path(name), text).unwrap();
        fs::set_permissions(home.path(name), Permissions::from_mode(mode)).unwrap();
    }
    let (_up, mut job) = (home.start("up"), home.job());
    let huge = "x".repeat(1 << 20);
    for (command, code, why) in [
        (&["no-such-program"][..], 127, "not found on the PATH"),
        (&["plain"], 127, "\"./plain\""),
        (&["echo hi"], 127, "sh -c"),
        (&["./absent"], 127, "does not exist"),
        (&[], 127, "empty"),
        (&["./unmarked"], 126, "chmod +x"),
        (&["./windows"], 126, "CRLF"),
        (&["./marked"], 126, "byte order mark"),
        (&["./orphan"], 126, "\"/no/such\" does not exist"),
        (&["./alien"], 126, "not a program"),
        (&["./cluster"], 126, "folder"),
        (&["echo", "a\0b"], 126, "NUL"),
        (&["echo", &huge], 126, "too long"),
    ] {
        let exit = job.run(&home.launch(command));
        assert_eq!((exit.cause, exit.code), (Cause::LaunchFailed, code), "{exit:?}");
        assert!(exit.note.contains(why), "{exit:?}");
    }
    let exit = job.run(&home.launch(&["./plain", "127"]));
    assert_eq!((exit.cause, exit.code), (Cause::Exited, 127));
    let exit = job.run(&home.script("kill -USR1 $$"));
    assert_eq!((exit.code, &*exit.note), (138, "killed by SIGUSR1"));
}

#[test]
fn a_master_gets_a_private_file_of_credentials() {
    let home = Home::new("", "");
    let _up = home.start("up");
    let launch = home.script("stat -c %a $CREEL_CREDENTIALS; cp $CREEL_CREDENTIALS copy");
    let master = MasterSpec {
        launch,
        size: CORE,
        max_attempts: Some(1),
        keep_containers: false,
        ..Default::default()
    };
    let submit = Submit { master: Some(master), ..Submit::default() };
    let app = home.client().call(submit).unwrap().app;
    let request = ReadLogs { follow: true, masters: true, ..ReadLogs::default() };
    assert_eq!(Output::read(home.logs(app, request)).stdout[&u64::MAX], "600\n");
    let copy: creel_wire::client::Credentials =
        creel_wire::frame::read_cbor(&fs::read(home.path("copy")).unwrap()).unwrap();
    assert_eq!((copy.token.app, copy.token.attempt), (app, 1));
    assert!(home.output(app).stdout.is_empty());
}

#[test]
fn a_bundled_launch_outlasts_the_replacement_of_the_binary() {
    let home = Home::new("", "");
    // Were this process to write the copy, a concurrent test's fork could keep it busy.
    assert!(Command::new("cp").arg(CREEL).arg(home.path("creel")).status().unwrap().success());
    let mut command = Command::new(home.path("creel"));
    command.args(["up", "--dir", "cluster"]).current_dir(home.root());
    let (_up, mut job) = (Daemon::start(command).ready(), home.job());
    fs::write(home.path("new"), "something else").unwrap();
    fs::rename(home.path("new"), home.path("creel")).unwrap();
    job.run(&Launch { bundled: true, ..home.launch(&["--version"]) });
    let version = creel(home.root(), "--version").output().unwrap().stdout;
    assert_eq!(home.output(job.app).stdout[&0].as_bytes(), version);
}
