//! A standby's Unix socket and its guests' port, which tell callers where the active manager is.

use super::site::Site;
use crate::claim::Claim;
use crate::manager::failed;
use crate::{Config, StartError};
use creel_wire::call::{decode_call, encode_reply};
use creel_wire::frame::Frame;
use creel_wire::guest::Host;
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::{ConnId, Event, Hub};
use creel_wire::standby::{ManagerReport, Referral};
use creel_wire::{Code, Error};
use std::sync::mpsc::{self, TryRecvError};
use std::thread::{Builder, JoinHandle};

/// Why an agent may not use the socket of any manager that has standbys.
pub(crate) const AGENT_NEEDS_TOKEN: &str = "this cluster has several managers, and the socket leads \
    to only one. Run `creel admin token --agent` on the active one's machine, and here the command \
    that it prints";

/// Its thread ends when it is dropped. Its socket's file stays until the next listener replaces it.
pub(super) struct Reception {
    running: Option<(mpsc::Sender<Referral>, JoinHandle<()>)>,
    waker: mio::Waker,
}

impl Reception {
    pub fn open(claim: &Claim) -> Result<Self, StartError> {
        Self::start(|hub| claim.listen(hub))
    }

    /// It must be dropped before a manager listens on the same port.
    pub fn for_guests(config: &Config, site: &Site) -> Result<Self, StartError> {
        Self::start(|hub| {
            hub.host(Host::Standby, &config.guests)
                .and_then(|()| hub.listen_for_guests(config.listen, site.certificate.as_ref()))
                .map_err(failed(format!("listen on {}", config.listen)))
        })
    }

    fn start(listen: impl FnOnce(&mut Hub) -> Result<(), StartError>) -> Result<Self, StartError> {
        let mut hub = Hub::new().map_err(failed("make an event loop"))?;
        let waker = hub.waker().map_err(failed("make an event loop"))?;
        listen(&mut hub)?;
        let (sender, news) = mpsc::channel();
        let thread = Builder::new().name("creel-standby".into()).spawn(move || run(hub, news));
        Ok(Self { running: Some((sender, thread.map_err(failed("start a thread"))?)), waker })
    }

    pub fn show(&self, managers: Vec<ManagerReport>) {
        if let Some((sender, _)) = &self.running {
            sender.send(Referral { managers }).expect("the thread lasts as long as its sender");
            self.waker.wake().expect("an open eventfd takes a write");
        }
    }
}

impl Drop for Reception {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            self.waker.wake().expect("an open eventfd takes a write");
            thread.join().expect("it does not panic");
        }
    }
}

fn run(mut hub: Hub, news: mpsc::Receiver<Referral>) {
    let mut referral = Referral::default();
    loop {
        hub.wait(None).expect("an event loop can always wait");
        loop {
            match news.try_recv() {
                Ok(latest) => referral = latest,
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => return,
            }
        }
        while let Some(event) = hub.next_event() {
            if let Event::Frame(conn, frame) = event {
                let farewell = answer(&mut hub, conn, &frame, &referral);
                hub.reject(conn, farewell);
            }
        }
    }
}

fn answer(hub: &mut Hub, conn: ConnId, frame: &Frame, referral: &Referral) -> Error {
    match (decode_call(&frame.body), hub.output(conn)) {
        (Ok((_, Hello::Agent)), _) => return Error::new(Code::Denied, AGENT_NEEDS_TOKEN),
        (Ok((call, _)), Some(out)) => {
            let welcome = Welcome { referral: Some(referral.clone()), ..Welcome::default() };
            encode_reply::<Hello>(out, call, &Ok(welcome));
        }
        _ => {}
    }
    Error::new(Code::Shutdown, referral.to_string())
}
