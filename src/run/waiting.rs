//! Tells the user why a job has no task running: once for each reason that lasts.

use crate::report::explain;
use creel_wire::AppId;
use creel_wire::client::GetApp;
use creel_wire::why::{Explanation, Reason};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

/// How often the manager is asked. A reason is told when it has been given twice in a row.
pub const INTERVAL: Duration = Duration::from_secs(1);

/// The things to say. They come from a thread, so that a slow manager holds up no output.
pub struct Reasons<'a> {
    dir: &'a Path,
    app: AppId,
    since: Instant,
    /// A short job is spared the thread.
    words: Option<Receiver<String>>,
}

impl<'a> Reasons<'a> {
    pub fn new(dir: &'a Path, app: AppId) -> Self {
        Self { dir, app, since: Instant::now(), words: None }
    }

    /// To be called several times in each [`INTERVAL`].
    pub fn news(&mut self) -> impl Iterator<Item = String> {
        if self.words.is_none() && self.since.elapsed() >= INTERVAL {
            let (dir, app, (sender, words)) = (self.dir.to_owned(), self.app, mpsc::channel());
            // An error here is the loss of the manager, which the reader of the output reports.
            std::thread::spawn(move || keep_asking(dir, &app.to_string(), &sender));
            self.words = Some(words);
        }
        self.words.iter().flat_map(Receiver::try_iter)
    }
}

fn keep_asking(dir: PathBuf, app: &str, words: &Sender<String>) -> anyhow::Result<()> {
    let (mut client, mut teller) = (crate::cluster::open(&dir)?, Teller::default());
    client.set_timeout(None);
    loop {
        // One container is the master's. A job with more mostly waits for its own tasks.
        let is_idle = client.call(GetApp { app: app.into() })?.containers <= 1;
        let why = is_idle.then(|| client.why(app)).transpose()?;
        let why =
            why.filter(|why| !matches!(why.reason, Reason::NotWaiting | Reason::MasterStarting));
        if teller.is_news(why.as_ref()) {
            why.iter().try_for_each(|why| words.send(explain(why)))?;
        }
        std::thread::sleep(INTERVAL);
    }
}

#[derive(Default)]
struct Teller {
    seen: Option<String>,
    told: Option<String>,
}

impl Teller {
    fn is_news(&mut self, why: Option<&Explanation>) -> bool {
        let now = why.map(|why| why.summary.clone());
        let lasts = std::mem::replace(&mut self.seen, now.clone()) == now;
        lasts && std::mem::replace(&mut self.told, now.clone()) != now && now.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use creel_wire::client::AppState;

    #[test]
    fn a_reason_is_told_once_and_only_if_it_lasts() {
        let mut teller = Teller::default();
        let is_told = |&reason: &char| {
            let why = Explanation {
                app: AppId { cluster: 1, number: 1 },
                state: AppState::Running,
                reason: Reason::Full,
                summary: reason.into(),
                details: Vec::new(),
                remedy: String::new(),
            };
            teller.is_news((reason != '-').then_some(&why))
        };
        // `b` only flickers, and `c` comes back after the job has run for a while.
        assert_eq!("aaaabaacc-cc--cc".chars().filter(is_told).collect::<String>(), "acc");
    }
}
