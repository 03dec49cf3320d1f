//! The thread of one file system.

use super::Note;
use super::ledger::{Chore, Ledger, Outcome, pause_ms};
use super::namenodes::{Namenodes, Services, first_line};
use crate::exception::{DENIED, INVALID_TOKEN};
use crate::token::Token;
use creel_client::Client;
use creel_trust::kerberos::Acceptor;
use creel_wire::AppId;
use creel_wire::guest::{Door, FileSystem, GetPayload, ListUnfinished, Visitor};
use creel_wire::hello::Hello;
use creel_wire::route::Route;
use creel_wire::units::now_ms;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use tracing::{info, warn};

/// How often the manager is asked what runs. What it has said is not acted on for much longer.
const ROUND: Duration = Duration::from_secs(1);

/// Renews one file system's tokens until it is dropped.
#[derive(Debug)]
pub struct Renewer {
    _stop: mpsc::Sender<()>,
}

impl Renewer {
    pub fn start(door: &Door, settings: &FileSystem, identity: &Acceptor) -> std::io::Result<Self> {
        let route = Route::through(door.clone(), Visitor::default(), None).saying(Hello::Guest);
        let (settings, identity, (_stop, stopped)) =
            (settings.clone(), identity.clone(), mpsc::channel());
        std::thread::Builder::new().name("creel-renewer".into()).spawn(move || {
            let namenodes = Namenodes::new(settings, identity);
            let mut work = Work { namenodes, ledger: Ledger::default(), outages: 0 };
            let (mut manager, mut pause) = (None, Duration::ZERO);
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let client = manager.take().map_or_else(|| Client::connect_by(route.clone()), Ok);
                // A manager that does not answer is stopping, or is too busy for now.
                let round = client.and_then(|client| work.round(manager.insert(client)));
                pause = round.inspect_err(|_| manager = None).unwrap_or(ROUND);
                work.namenodes.hang_up();
            }
        })?;
        Ok(Self { _stop })
    }
}

struct Work {
    namenodes: Namenodes,
    ledger: Ledger,
    /// How many rounds in a row no name node has answered.
    outages: u32,
}

impl Work {
    /// Gives how long to wait before the next.
    fn round(&mut self, manager: &mut Client) -> creel_client::Result<Duration> {
        let (unfinished, mut services) = (manager.call(ListUnfinished {})?, None);
        for &app in &unfinished {
            if self.ledger.knows(app) {
                continue;
            }
            let Note { mut tokens, keep } = Note::read(&manager.call(GetPayload { app })?);
            if !tokens.is_empty() {
                let services =
                    services.get_or_insert_with(|| Services::of(&self.namenodes.settings));
                tokens.retain(|token| services.include(token));
                if tokens.is_empty() && services.is_partial {
                    continue;
                }
            }
            self.ledger.add(app, tokens, keep);
        }
        let (cluster, start) = (manager.welcome().cluster, Instant::now());
        for (chore, token, holder) in self.ledger.due(&unfinished, now_ms()) {
            let holder = holder.map(|number| AppId { cluster, number });
            if let Err(why) = self.attend(chore, &token, holder) {
                warn!("no name node of {} answers: {why}", self.namenodes.settings.name);
                self.outages = self.outages.saturating_add(1);
                return Ok(Duration::from_millis(pause_ms(self.outages)));
            }
            self.outages = 0;
            if start.elapsed() > ROUND {
                return Ok(Duration::ZERO);
            }
        }
        Ok(ROUND)
    }

    fn attend(&mut self, chore: Chore, token: &Token, app: Option<AppId>) -> Result<(), String> {
        let answer = self.namenodes.call(chore, token)?;
        let name = &self.namenodes.settings.name;
        let whose = app.map_or_else(|| "an application that has ended".into(), |id| id.to_string());
        let outcome = match (chore, answer) {
            (Chore::Renew, Ok(expires_ms)) => {
                let seconds = expires_ms.saturating_sub(now_ms()) / 1000;
                info!("renewed the token for {name} of {whose}; it lasts another {seconds} s");
                Outcome::Renewed(expires_ms)
            }
            (Chore::Cancel, Ok(_)) => {
                info!("cancelled the token for {name} of {whose}");
                Outcome::Over
            }
            (_, Err(why)) => {
                let verb = if chore == Chore::Renew { "renew" } else { "cancel" };
                warn!("cannot {verb} the token for {name} of {whose}: {}", first_line(&why));
                let is_final = [INVALID_TOKEN, DENIED].contains(&&*why.class);
                if is_final { Outcome::Over } else { Outcome::Failed }
            }
        };
        self.ledger.record(token, outcome, now_ms());
        Ok(())
    }
}
