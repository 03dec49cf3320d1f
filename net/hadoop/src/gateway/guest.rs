//! The gateway as its host holds it.

use super::Gateway;
use crate::renewal::Renewer;
use creel_trust::kerberos::Acceptor;
use creel_wire::guest::{Arrival, Door, Guest, HadoopConfig, Host, Protocol};
use creel_wire::hub::Hub;
use std::io;
use std::sync::{Arc, mpsc};

/// What a gateway cannot ask its host. An agent's needs none of it.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The manager's.
    pub config: HadoopConfig,
    /// Checks tickets, if the manager has a keytab.
    pub kerberos: Option<Acceptor>,
}

/// Serves Hadoop's RPC on its host's port. Its thread starts with its first caller.
#[derive(Debug)]
pub struct Server {
    door: Door,
    settings: Settings,
    _renewers: Vec<Renewer>,
    running: Option<(mpsc::Sender<Arrival>, Arc<mio::Waker>)>,
}

impl Server {
    /// A guest of the host behind this door.
    pub fn new(door: &Door, settings: Settings) -> Self {
        let mut renewers = Vec::new();
        if let (Host::Manager, Some(identity)) = (door.host(), &settings.kerberos) {
            for listed in &settings.config.file_systems {
                match Renewer::start(door, listed, identity) {
                    Ok(renewer) => renewers.push(renewer),
                    Err(cause) => tracing::error!("cannot renew {}'s tokens: {cause}", listed.name),
                }
            }
        }
        Self { door: door.clone(), settings, _renewers: renewers, running: None }
    }

    fn hand_over(&mut self, arrival: Arrival) -> io::Result<()> {
        let (arrivals, waker) = match self.running.take() {
            Some(running) => running,
            None => self.start()?,
        };
        arrivals.send(arrival).map_err(|_| io::Error::other("its thread has ended"))?;
        self.running.insert((arrivals, waker)).1.wake()
    }

    fn start(&self) -> io::Result<(mpsc::Sender<Arrival>, Arc<mio::Waker>)> {
        let (hub, (sender, arrivals)) = (Hub::new()?, mpsc::channel());
        let waker = Arc::new(hub.waker()?);
        let (door, settings, own) = (self.door.clone(), self.settings.clone(), waker.clone());
        std::thread::Builder::new()
            .name("creel-hadoop".into())
            .spawn(move || Gateway::new(door, settings, hub, own).run(&arrivals))?;
        Ok((sender, waker))
    }
}

impl Guest for Server {
    fn speaks(&self, protocol: Protocol) -> bool {
        protocol == Protocol::Hadoop
    }

    fn adopt(&mut self, arrival: Arrival) {
        if let Err(cause) = self.hand_over(arrival) {
            tracing::warn!("cannot serve a caller of Hadoop's RPC: {cause}");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((arrivals, waker)) = self.running.take() {
            drop(arrivals);
            // Its links close with the host, which wakes it too.
            let _ = waker.wake();
        }
    }
}
