//! A root agent runs each container as its submitter.

use crate::daemon::{CREEL, Daemon, eventually};
use crate::rig::Home;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

/// A cluster that every user can reach, whose agent has a group, a variable and a descriptor to leak.
struct Shared {
    _up: Daemon,
    home: Home,
}

impl Shared {
    fn new() -> Self {
        let home = Home::new("", "keeper_idle = '1h'\nsystem_users = ['daemon']");
        for (folder, mode) in [("", 0o755), ("cluster", 0o711), ("closed", 0o700), ("open", 0o777)]
        {
            fs::create_dir_all(home.path(folder)).unwrap();
            fs::set_permissions(home.path(folder), Permissions::from_mode(mode)).unwrap();
        }
        // The agent's own copy is out of the users' reach, and their masters must run it all the same.
        let script = r#"
            install "$0" creel && ln creel closed/creel && umask 077 &&
            exec setpriv --groups 4242 closed/creel up --dir cluster --config c.toml 7<c.toml
        "#;
        let mut command = Command::new("sh");
        command.args(["-c", script, CREEL]).current_dir(home.root()).env("SECRET", "x");
        Self { _up: Daemon::start(command).ready(), home }
    }

    /// Gives the exit code, stdout and stderr of `creel run`.
    fn run(&self, user: &str, options: &[&str], command: &[&str]) -> (i32, String, String) {
        self.run_in("", user, options, command)
    }

    fn run_in(
        &self,
        folder: &str,
        user: &str,
        options: &[&str],
        command: &[&str],
    ) -> (i32, String, String) {
        let mut run = Command::new("setpriv");
        let group = shell(&format!("id -g {user} 2>/dev/null || echo {user}"));
        run.args(["--reuid", user, "--regid", group.trim(), "--clear-groups"]);
        run.arg(self.home.path("creel")).arg("run").args(options).arg("--").args(command);
        run.current_dir(self.home.path(folder)).env_clear().env("PATH", "/usr/bin:/bin");
        run.env("CREEL_DIR", self.home.path("cluster"));
        let output = run.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    fn script(&self, user: &str, script: &str) -> String {
        let (code, stdout, stderr) = self.run(user, &[], &["sh", "-ec", script]);
        assert_eq!(code, 0, "{stdout}{stderr}");
        stdout
    }
}

fn shell(script: &str) -> String {
    String::from_utf8(Command::new("sh").args(["-c", script]).output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn a_container_has_its_submitters_account_and_nothing_of_the_agents() {
    let shared = Shared::new();
    for user in ["nobody", "daemon"] {
        let script = r#"
            id > /dev/stdout; echo $HOME; echo ${SECRET-unset} $USER
            stat -c '%U %a' $LOCAL_DIRS $LOG_DIRS; ls /proc/$$/fd; grep CapPrm /proc/$$/status
        "#;
        let account = shell(&format!("id {user}; echo ~{user}"));
        let rest = format!("unset {user}\n{user} 700\n{user} 700\n0\n1\n2\nCapPrm:\t{:016}\n", 0);
        assert_eq!(shared.script(user, script), account + &rest);
    }
    assert_eq!(shared.script("root", "id -u; stat -c %U $LOCAL_DIRS"), "0\nroot\n");
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn a_master_that_was_started_ahead_serves_only_its_own_user() {
    let shared = Shared::new();
    let script = r#"
        field() { awk "/^$2:/"' { print $2 }' /proc/$1/status; }
        children() { for pid; do cat /proc/$pid/task/$pid/children; done; }
        for pid in $(children $(children $(field $PPID PPid))); do
            if grep -qzx shell-master /proc/$pid/cmdline; then id -un $(field $pid Uid); fi
        done
    "#;
    for user in ["nobody", "nobody", "daemon", "root", "nobody"] {
        assert_eq!(shared.script(user, script), format!("{user}\n"));
    }
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn a_container_has_no_hold_on_its_keeper_or_the_nodes_files() {
    let script = r#"
        kill -0 $PPID && echo signal
        head -c0 /proc/$PPID/mem && echo trace
        for place in keepers work logs; do ls cluster/nodes/n/$place && echo $place; done
        for file in cluster/nodes/n/journal $LOG_DIRS/.. $LOCAL_DIRS/..; do
            [ -r $file -o -w $file ] && echo $file
        done
        sed 's/^[0-9]*://; s/:/ /; s/^ /. /' /proc/self/cgroup | while read kind group; do
            for up in . ..; do [ -w /sys/fs/cgroup/$kind$group/$up/cgroup.procs ] && echo $kind; done
        done
        echo done
    "#;
    assert_eq!(Shared::new().run("nobody", &[], &["sh", "-c", script]).1, "done\n");
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn a_users_paths_are_followed_with_that_users_rights() {
    let shared = Shared::new();
    let (home, closed) = (&shared.home, shared.home.path("closed"));
    fs::create_dir(closed.join("inner")).unwrap();
    for file in ["closed/inner/tool", "open/unreadable"] {
        fs::write(home.path(file), "#!/secret/word\n").unwrap();
        fs::set_permissions(home.path(file), Permissions::from_mode(0o711)).unwrap();
    }
    let (code, _, stderr) = shared.run("nobody", &[], &["open/unreadable"]);
    assert!(code == 126 && !stderr.contains("secret"), "{stderr}");

    let inner = closed.join("inner").into_os_string().into_string().unwrap();
    let path = format!("PATH={inner}");
    assert_eq!(shared.run("nobody", &["--env", &path], &["tool"]).0, 127);
    let private = ["sh", "-c", "[ . -ef $LOCAL_DIRS ]"];
    let (code, _, stderr) = shared.run_in("closed/inner", "nobody", &[], &private);
    assert!(code == 0 && stderr.contains("permission denied"), "{stderr}");

    let mess = format!("cd $LOCAL_DIRS; mkdir a; ln -s {inner} a/link; chmod 0 a; echo $PWD");
    let work = shared.script("nobody", &mess);
    assert!(!fs::exists(work.trim()).unwrap() && closed.join("inner/tool").exists());
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn a_folder_does_not_pass_from_one_user_to_another() {
    let shared = Shared::new();
    let script = "stat -c %i $LOCAL_DIRS $LOG_DIRS";
    shared.script("nobody", script);
    let spares = fs::read_dir(shared.home.path("cluster/nodes/n/spare")).unwrap();
    // Held open, so that no new folder can have its inode's number.
    let held = Vec::from_iter(spares.map(|entry| fs::File::open(entry.unwrap().path()).unwrap()));
    let inodes = Vec::from_iter(held.iter().map(|file| file.metadata().unwrap().ino().to_string()));
    assert!(inodes.len() >= 2);
    let next = shared.script("daemon", script);
    assert!(next.lines().all(|inode| !inodes.iter().any(|old| old == inode)), "{next}");
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn a_user_without_an_account_is_told_so() {
    let (code, stdout, stderr) = Shared::new().run("54321", &[], &["id"]);
    assert!(code != 0 && stdout.is_empty() && stderr.contains("no account \"54321\""), "{stderr}");
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn a_master_that_was_started_ahead_does_not_outlast_a_refused_one() {
    let shared = Shared::new();
    let launcher = shared.script("nobody", "awk '/^PPid:/ { print $2 }' /proc/$PPID/status");
    let masters = format!(
        "children() {{ for pid; do cat /proc/$pid/task/$pid/children; done; }}
         children $(children {launcher})"
    );
    eventually(|| (!shell(&masters).is_empty()).then_some(()));
    assert_ne!(shared.run("54321", &[], &["id"]).0, 0);
    assert_eq!(shell(&masters), "");
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn a_system_account_runs_nothing_unless_it_is_listed() {
    let (code, stdout, stderr) = Shared::new().run("bin", &[], &["id"]);
    assert!(code != 0 && stdout.is_empty() && stderr.contains("system_users"), "{stderr}");
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn files_are_fetched_with_the_users_rights_and_public_ones_are_nobodys_to_change() {
    let shared = Shared::new();
    let write = |name: &str, mode| {
        let path = shared.home.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "text\n").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        fs::File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        path
    };
    let run = |user, visibility, source: &str, script: &str| {
        let source = format!("file://{}#f", shared.home.path(source).display());
        shared.run(user, &["--visibility", visibility, "--file", &source], &["sh", "-ec", script])
    };
    write("closed/a", 0o644);
    std::os::unix::fs::symlink(write("roots", 0o640), shared.home.path("open/link")).unwrap();
    shell(&format!("chown daemon {}", write("own/a", 0o600).display()));
    for (user, visibility, source) in [
        ("daemon", "private", "closed/a"),
        ("daemon", "private", "open/link"),
        ("daemon", "public", "own"),
        ("root", "public", "roots"),
    ] {
        let (code, _, stderr) = run(user, visibility, source, "true");
        assert!(code == 126 && stderr.contains("cannot fetch"), "{source}: {stderr}");
    }

    let cached = |name: &str| {
        let entries = fs::read_dir(shared.home.path("cluster/nodes/n/files")).unwrap();
        let mut copies = entries.map(|entry| entry.unwrap().path().join("data").join(name));
        copies.find(|copy| copy.join("a").exists()).unwrap().display().to_string()
    };
    assert_eq!(run("daemon", "private", "own", "cat f/a").1, "text\n");
    let peek = format!("cat {}/a || echo closed", cached("own"));
    assert_eq!(shared.script("nobody", &peek), "closed\n");

    write("common/a", 0o644);
    let script = "cat f/a; chmod u+w f/a && echo spoilt >f/a || true";
    let [first, second] = ["nobody", "daemon"].map(|user| {
        assert_eq!(run(user, "public", "common", script).1, "text\n");
        cached("common")
    });
    assert_eq!(first, second);
    let script = format!("cd {first}; chmod u+w . a || cat a; stat -c '%U %a' . a");
    assert_eq!(shared.script("nobody", &script), "text\nroot 555\nroot 444\n");
    assert_eq!(shared.run("daemon", &["--file", "own/a"], &["cat", "a"]).1, "text\n");
}
