//! Reaches the cluster that a command is about, and starts the user's own when a job needs one.

use crate::folder;
use crate::terminal::say;
use anyhow::{Context, Result, anyhow, bail};
use creel_client::{Client, Error};
use creel_wire::Code;
use creel_wire::access::{CancelToken, IssueToken};
use creel_wire::client::{ClusterReport, GetCluster};
use creel_wire::login::{Login, Role};
use creel_wire::route::Route;
use creel_wire::socket::{Address, MANAGER_ADDRESS};
use rustix::io::{FdFlags, fcntl_setfd};
use std::fs::{self, DirBuilder, File};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// The exit code of a daemon whose folder another one holds: `EX_TEMPFAIL`.
pub const FOLDER_IN_USE: u8 = 75;
/// How long the user's own cluster outlasts its last job.
const IDLE_EXIT_SECONDS: &str = "3";
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a manager that someone else started is given to gain its first node.
const FIRST_NODE_TIMEOUT: Duration = Duration::from_secs(3);
const START_LOCK: &str = "start.lock";
const LOG: &str = "up.log";

/// The user that `--as` names, for every connection of this process.
pub static ACTING_FOR: OnceLock<String> = OnceLock::new();

/// The login that [`roaming`] has taken, for every later connection of this process.
static BORROWED: OnceLock<Login> = OnceLock::new();

/// Does long work with a client that can follow a failover. A manager's socket leads to only that
/// manager, so there it takes a token for the while. If it gets none, it makes do with the socket.
pub fn roaming<T>(
    dir: &Path,
    mut client: Client,
    work: impl FnOnce(Client) -> Result<T>,
) -> Result<T> {
    let is_tied =
        !client.welcome().managers.is_empty() && matches!(client.address()?, Address::Manager(_));
    let call = IssueToken { note: "a command that follows a job".into(), ..IssueToken::default() };
    let Some(Ok(issued)) = is_tied.then(|| client.call(call)) else { return work(client) };
    drop(client);
    BORROWED.get_or_init(|| issued.login);
    let done = work(connect_running(dir)?);
    if !done.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(is_gone)) {
        // One that is left expires by itself, and nobody else has it.
        let _ = open(dir).and_then(|mut client| client.call(CancelToken { id: issued.token.id }));
    }
    done
}

/// Connects, with no help if there is no cluster.
pub fn open(dir: &Path) -> Result<Client, Error> {
    let login = Login::load(dir, Role::User)?.or_else(|| BORROWED.get().cloned());
    crate::login::kerberos::keep_fresh(dir, login, |login| {
        let route = Route::new(dir, Role::User, login);
        Client::connect_by(route.acting_for(ACTING_FOR.get().cloned()))
    })
}

/// Connects to ask about applications. The user's own cluster, which exits when idle, is started again.
pub fn connect(dir: &Path) -> Result<Client> {
    match open(dir) {
        Err(error) if is_gone(&error) && dir.join(START_LOCK).exists() => {
            Ok(connect_or_start(dir)?.0)
        }
        connected => connected.map_err(|error| explain(dir, error)),
    }
}

/// Connects to a cluster that must already be running.
pub fn connect_running(dir: &Path) -> Result<Client> {
    open(dir).map_err(|error| explain(dir, error))
}

fn explain(dir: &Path, error: Error) -> anyhow::Error {
    match error {
        Error::NoManager(_) if dir == folder::SYSTEM => anyhow!(
            "{error}\nThat is this machine's cluster, which `systemctl start creel-manager` \
             starts. `creel up` runs one of your own."
        ),
        Error::NoManager(_) if awaits_manager(dir) => anyhow!(
            "{error}\nIts manager has crashed, or was stopped with jobs unfinished. \
             `creel manager` goes on with them."
        ),
        Error::NoManager(_) if dir.join(START_LOCK).exists() => anyhow!(
            "{error}\nThe one that `creel run` starts exits {IDLE_EXIT_SECONDS} s after its last \
             job. `creel up` runs one that stays."
        ),
        Error::NoManager(_) => {
            anyhow!("{error}\nStart one with `creel up`, or name another with --dir.")
        }
        error => error.into(),
    }
}

/// A local cluster must not take such a folder, with other settings and for a few seconds.
fn awaits_manager(dir: &Path) -> bool {
    dir == folder::SYSTEM || dir.join(MANAGER_ADDRESS).exists()
}

/// Connects to the cluster, starting the user's own if none is running, and waits for its nodes.
pub fn connect_or_start(dir: &Path) -> Result<(Client, ClusterReport)> {
    let (mut since, mut turn, mut up) = (Instant::now(), None, None::<Child>);
    loop {
        match probe(dir) {
            Ok(found) if found.1.nodes > 0 => return Ok(found),
            Ok(found) if up.is_none() && since.elapsed() > FIRST_NODE_TIMEOUT => {
                say("the cluster has no node yet, so the job will wait for one");
                return Ok(found);
            }
            Err(error) if !is_gone(&error) || awaits_manager(dir) => {
                return Err(explain(dir, error));
            }
            Err(_) if turn.is_none() => {
                // Simultaneous runs queue here, and all but the first then find a cluster.
                let context = || {
                    format!(
                        "cannot start a cluster in {}; --dir names another folder",
                        dir.display()
                    )
                };
                (turn, since) = (Some(take_turn(dir).with_context(context)?), Instant::now());
                continue;
            }
            Err(_) if up.is_none() => {
                up = Some(start(dir).context("cannot start a local cluster")?)
            }
            _ => {}
        }
        if since.elapsed() > START_TIMEOUT {
            bail!("the local cluster was not ready within {START_TIMEOUT:?}{}", log(dir));
        }
        // A socket that does not exist yet raises no event. This lasts a few milliseconds.
        std::thread::sleep((since.elapsed() / 16).max(Duration::from_millis(1)));
        if let Some(status) = up.as_mut().map(Child::try_wait).transpose()?.flatten() {
            // A cluster that is just starting or exiting holds the folder and does not answer.
            if !status.success() && status.code() != Some(FOLDER_IN_USE.into()) {
                bail!("the local cluster failed to start ({status}){}", log(dir));
            }
            up = None;
        }
    }
}

fn probe(dir: &Path) -> Result<(Client, ClusterReport), Error> {
    let mut client = open(dir)?;
    let report = client.call(GetCluster {})?;
    Ok((client, report))
}

/// Whether the manager is absent or on its way out, rather than refusing.
pub fn is_gone(error: &Error) -> bool {
    match error {
        Error::NoManager(_) => true,
        Error::Disconnected(why) => matches!(why.code, Code::Unavailable | Code::Shutdown),
        _ => false,
    }
}

fn take_turn(dir: &Path) -> std::io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let file = File::create(dir.join(START_LOCK))?;
    file.lock()?;
    Ok(file)
}

fn start(dir: &Path) -> std::io::Result<Child> {
    keep_descriptors_from_children()?;
    let log = File::create(dir.join(LOG))?;
    // The cluster's processes inherit the lock, by which `await_local` knows of them.
    log.lock_shared()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["up", "--idle-exit", IDLE_EXIT_SECONDS, "--dir"]).arg(dir).current_dir("/");
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    command.spawn()
}

/// Waits until no cluster that a command has started is left in `dir`, so that a lasting one can start.
pub fn await_local(dir: &Path) -> std::io::Result<()> {
    let Ok(log) = File::open(dir.join(LOG)) else { return Ok(()) };
    if log.try_lock().is_err() {
        say("waiting for the cluster that `creel run` started, which exits once it is idle");
        log.lock()?;
    }
    Ok(())
}

/// A pipe that the cluster inherited would keep our caller waiting for its end.
fn keep_descriptors_from_children() -> std::io::Result<()> {
    for entry in fs::read_dir("/proc/self/fd")? {
        if let Some(number @ 3..) = entry?.file_name().to_str().and_then(|name| name.parse().ok()) {
            // SAFETY: it was open when listed, and no thread of ours closes descriptors meanwhile.
            fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC)?;
        }
    }
    Ok(())
}

fn log(dir: &Path) -> String {
    let text = fs::read(dir.join(LOG)).unwrap_or_default();
    format!("; {} says:\n{}", dir.join(LOG).display(), String::from_utf8_lossy(&text))
}
