//! Noticing that a standby has taken over from a manager that has fallen silent.
//!
//! A manager that is frozen or has lost power closes nothing. So while its connection is quiet, the
//! caller keeps that and probes the others. Only an active manager listens, which makes the usual
//! probe one refused connection, and a manager that is merely slow loses nobody.

use crate::call::{decode_reply, encode_call, split};
use crate::frame::{Frame, Kind, read_cbor};
use crate::hello::{Hello, Welcome};
use crate::hub::{ConnId, Event, Hub};
use crate::standby::MAX_MANAGERS;
use crate::tls::Trust;
use crate::{Code, Error};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

/// The gap between rounds of probes, and the wait for a welcome before the first.
const PACE: Duration = Duration::from_millis(200);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// Silence shows within two looks, and so before any standby can have taken over.
const LOOKS_PER_TAKEOVER: u32 = 3;

/// Watches one caller's connection to a manager. With no other manager it does nothing.
///
/// Tell it of each call and welcome, pass the hub's events through [`Lookout::filter`], and call
/// [`Lookout::look`] by its [`Lookout::deadline`]. When a later manager answers, it closes the
/// connection, and [`Lookout::take_found`] says where to call.
#[derive(Clone, Debug, Default)]
pub struct Lookout {
    trust: Trust,
    /// Each as `HOST:PORT`, with its address once that has been needed.
    managers: Vec<(String, Option<SocketAddr>)>,
    has_news: bool,
    /// The cluster and epoch of the last manager to welcome this caller.
    latest: (u64, u64),
    watch: Option<Watch>,
    probes: Vec<(ConnId, SocketAddr, Instant)>,
    found: Option<SocketAddr>,
}

#[derive(Clone, Copy, Debug)]
struct Watch {
    conn: ConnId,
    address: SocketAddr,
    /// The gap between looks while the manager speaks, once it has welcomed the caller.
    calm: Option<Duration>,
    has_spoken: bool,
    next_look: Instant,
}

impl Lookout {
    /// One that knows of these managers.
    pub fn new(trust: Trust, managers: &[String]) -> Self {
        let managers = managers.iter().map(|name| (name.clone(), None)).collect();
        Self { trust, managers, ..Self::default() }
    }

    /// The managers' addresses. It may wait for a name server, once for each name that is found.
    pub fn addresses(&mut self) -> impl Iterator<Item = SocketAddr> {
        self.managers.iter_mut().filter_map(|(name, address)| {
            *address = address.or_else(|| crate::route::resolve(name, 0).ok());
            *address
        })
    }

    /// The managers' names, if a manager has listed them since the last call of this.
    pub fn take_news(&mut self) -> Option<Vec<String>> {
        let names = self.managers.iter().map(|(name, _)| name.clone());
        std::mem::take(&mut self.has_news).then(|| names.collect())
    }

    /// Where the manager is that has taken over.
    pub fn take_found(&mut self) -> Option<SocketAddr> {
        self.found.take()
    }

    /// The caller has started a new connection.
    pub fn dialled(&mut self, conn: ConnId, address: SocketAddr) {
        let next_look = Instant::now() + PACE;
        self.watch = Some(Watch { conn, address, calm: None, has_spoken: false, next_look });
    }

    /// Takes in the answer to its hello. An error means that it must leave this manager.
    pub fn welcomed(&mut self, welcome: &Welcome) -> Result<(), Error> {
        if welcome.managers.is_empty() {
            self.watch = None;
            return Ok(());
        }
        if self.is_behind(welcome) {
            return Err(Error::new(Code::Unavailable, "a later manager has taken its place"));
        }
        self.latest = (welcome.cluster, welcome.epoch);
        self.learn(welcome.managers.clone());
        if let Some(watch) = &mut self.watch {
            let calm = Duration::from_millis(welcome.takeover_ms.into()) / LOOKS_PER_TAKEOVER;
            (watch.calm, watch.has_spoken) = (Some(calm), false);
            watch.next_look = Instant::now() + calm;
        }
        Ok(())
    }

    /// When to call [`Lookout::look`].
    pub fn deadline(&self) -> Option<Instant> {
        self.watch.filter(|_| self.managers.len() > 1).map(|watch| watch.next_look)
    }

    /// Probes the other managers, if it is time to look and this one has been silent since the last.
    pub fn look(&mut self, hub: &mut Hub, now: Instant) {
        let is_due = self.deadline().is_some_and(|due| due <= now);
        let Some(watch) = self.watch.as_mut().filter(|_| is_due) else { return };
        if let Some(calm) = watch.calm.filter(|_| std::mem::take(&mut watch.has_spoken)) {
            watch.next_look = now + calm;
            return;
        }
        watch.next_look = now + PACE;
        let own = watch.address;
        for (late, ..) in self.probes.extract_if(.., |probe| probe.2 <= now) {
            hub.detach(late);
        }
        for address in Vec::from_iter(self.addresses()) {
            if address != own
                && self.probes.iter().all(|probe| probe.1 != address)
                && let Ok(conn) = self.trust.manager(address).and_then(|to| hub.connect(&to))
                && let Some(out) = hub.output(conn)
            {
                encode_call(out, 0, Hello::Probe).expect("a hello is short");
                self.probes.push((conn, address, now + PROBE_TIMEOUT));
            }
        }
    }

    /// Takes in the events that are its own, and gives back the others.
    #[inline]
    pub fn filter(&mut self, hub: &mut Hub, event: Event) -> Option<Event> {
        let (Event::Frame(conn, _) | Event::Closed(conn, _) | Event::Drained(conn)) = event else {
            return Some(event);
        };
        if let Some(watch) = self.watch.as_mut().filter(|watch| watch.conn == conn) {
            match &event {
                Event::Frame(_, Frame { kind: Kind::Managers, body }) => {
                    watch.has_spoken = true;
                    let is_new =
                        |names: &Vec<String>| names.iter().ne(self.managers.iter().map(|it| &it.0));
                    if let Some(names) = read_cbor(body).ok().filter(is_new) {
                        self.learn(names);
                    }
                    return None;
                }
                Event::Frame(..) => watch.has_spoken = true,
                Event::Closed(..) => self.forget(),
                _ => {}
            }
            return Some(event);
        }
        let Some(at) = self.probes.iter().position(|probe| probe.0 == conn) else {
            return Some(event);
        };
        if !matches!(event, Event::Drained(_)) {
            let (_, address, _) = self.probes.swap_remove(at);
            hub.detach(conn);
            if let Event::Frame(_, frame) = event
                && let Ok(welcome) = split(&frame.body).and_then(|it| decode_reply::<Hello>(it.1))
            {
                self.weigh(hub, address, &welcome);
            }
        }
        None
    }

    fn weigh(&mut self, hub: &mut Hub, address: SocketAddr, rival: &Welcome) {
        let Some(watch) = self.watch else { return };
        // The manager that has welcomed the caller may have a second address.
        let is_same = watch.calm.is_some() && (rival.cluster, rival.epoch) == self.latest;
        if !is_same && !self.is_behind(rival) {
            self.found = Some(address);
            let why = format!("the manager at {address} has taken over");
            hub.close(watch.conn, Error::new(Code::Unavailable, why));
        }
    }

    fn is_behind(&self, welcome: &Welcome) -> bool {
        welcome.cluster == self.latest.0 && welcome.epoch < self.latest.1
    }

    /// A name may lead elsewhere by the next call.
    fn forget(&mut self) {
        if self.watch.take().is_some_and(|watch| watch.calm.is_some()) {
            self.managers.iter_mut().for_each(|(_, address)| *address = None);
        }
    }

    fn learn(&mut self, names: Vec<String>) {
        self.managers = names.into_iter().take(MAX_MANAGERS).map(|name| (name, None)).collect();
        self.has_news = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call::encode_reply;

    /// A caller that a manager of epoch 5 has welcomed and then ignored, and a rival in `epoch`.
    /// Gives whether the caller leaves for the rival.
    fn leaves_for(epoch: u64) -> bool {
        let any = SocketAddr::from(([127, 0, 0, 1], 0));
        let (silent, mut hub) = (std::net::TcpListener::bind(any).unwrap(), Hub::new().unwrap());
        let (own, rival) = (silent.local_addr().unwrap(), hub.listen_tcp(any, None).unwrap());
        let managers = vec![own.to_string(), rival.to_string()];
        let welcome = Welcome { cluster: 1, epoch: 5, managers, ..Welcome::default() };
        let mut lookout = Lookout::default();
        lookout.dialled(hub.connect(&Trust::default().manager(own).unwrap()).unwrap(), own);
        lookout.welcomed(&welcome).unwrap();
        lookout.look(&mut hub, lookout.deadline().unwrap());
        assert_eq!(lookout.probes.len(), 1);
        while !lookout.probes.is_empty() {
            hub.wait(None).unwrap();
            while let Some(event) = hub.next_event() {
                if let Some(Event::Frame(conn, _)) = lookout.filter(&mut hub, event) {
                    let answer = Ok(Welcome { epoch, ..welcome.clone() });
                    encode_reply::<Hello>(hub.output(conn).unwrap(), 0, &answer);
                }
            }
        }
        let found = lookout.take_found();
        assert_eq!(found, lookout.watch.is_none().then_some(rival));
        found.is_some()
    }

    #[test]
    fn a_silent_manager_is_left_only_for_a_later_one() {
        assert_eq!([4, 5, 6].map(leaves_for), [false, false, true]);
    }

    #[test]
    fn a_caller_never_goes_back_to_an_earlier_manager() {
        let managers = vec!["alder:7400".to_string()];
        let of = |cluster, epoch| Welcome {
            cluster,
            epoch,
            managers: managers.clone(),
            ..Welcome::default()
        };
        let mut lookout = Lookout::default();
        let stays = [of(1, 5), of(1, 4), of(1, 5), of(2, 0)].map(|w| lookout.welcomed(&w).is_ok());
        assert_eq!(stays, [true, false, true, true]);
        assert_eq!(lookout.deadline(), None);
    }
}
