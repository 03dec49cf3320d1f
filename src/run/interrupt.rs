//! Turns Ctrl-C into the end of the job. A second one ends this process at once.

use crate::terminal::say;
use creel_wire::AppId;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::iterator::Signals;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// How long a cancelled job's remaining output may hold this process up, while nobody takes it.
const LAST_OUTPUT: Duration = Duration::from_secs(2);
/// How many times as long while it is being taken, as on a busy machine.
const MOST_WAITS: usize = 10;

/// Holds signals from before the submit, so that none can leave a job behind.
pub struct Interrupts(Signals);

/// The signal that cancelled the job, once one has.
pub type Caught = Arc<OnceLock<i32>>;

impl Interrupts {
    pub fn catch() -> io::Result<Self> {
        // `nohup` leaves neither output on the terminal, so its job survives a hang-up.
        let on_terminal = io::stdout().is_terminal() || io::stderr().is_terminal();
        let signals = [SIGINT, SIGTERM].into_iter().chain(on_terminal.then_some(SIGHUP));
        let caught = Self(Signals::new(signals)?);
        let repeated = Arc::new(AtomicBool::new(false));
        flag::register_conditional_default(SIGINT, repeated.clone())?;
        flag::register(SIGINT, repeated)?;
        Ok(caught)
    }

    /// Waits on a thread of its own, since the main one may be stuck writing to a full pipe.
    pub fn cancel_on_signal(mut self, dir: PathBuf, app: AppId) -> Caught {
        let caught = Caught::default();
        let shared = caught.clone();
        std::thread::spawn(move || {
            let Some(signal) = self.0.forever().next() else { return };
            shared.get_or_init(|| signal);
            if signal == SIGINT {
                say(format_args!("cancelling {app}; Ctrl-C again returns at once"));
            }
            cancel(&dir, app);
            for _ in 0..MOST_WAITS {
                std::thread::sleep(LAST_OUTPUT);
                if is_output_stuck() {
                    break;
                }
            }
            crate::cli::die_by(signal);
        });
        caught
    }
}

fn is_output_stuck() -> bool {
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let mut outputs = [PollFd::new(&stdout, PollFlags::OUT), PollFd::new(&stderr, PollFlags::OUT)];
    poll(&mut outputs, Some(&Timespec::default())) != Ok(outputs.len())
}

/// Kills an application, and waits until its processes are gone.
pub fn cancel(dir: &Path, app: AppId) {
    let killed = crate::cluster::open(dir).and_then(|mut client| client.kill(&app.to_string()));
    if let Err(error) = killed {
        say(format_args!("cannot cancel {app}: {error}"));
    }
}
