//! A node's auxiliary services, and the applications' folders that they may read.

use crate::folder::{Folder, Layout};
use crate::logs::own_files;
use crate::state::Enrolment;
use creel_wire::AppId;
use creel_wire::machine::bind_again;
use creel_wire::service::{AppFiles, Service};
use hashbrown::HashSet;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Services' ports, by name.
pub type Ports = BTreeMap<String, u16>;

/// A node's services, each with the applications that use it.
#[derive(Debug)]
pub struct Services {
    all: Vec<(Box<dyn Service>, HashSet<AppId>)>,
    /// Those that the operator has chosen.
    fixed: Ports,
    bound_to: Option<IpAddr>,
    disks: Vec<Layout>,
}

impl Services {
    pub fn new(services: Vec<Box<dyn Service>>, fixed: Ports, folder: &Folder) -> Self {
        let all = services.into_iter().map(|service| (service, HashSet::new())).collect();
        Self { all, fixed, bound_to: None, disks: folder.all_disks().cloned().collect() }
    }

    /// Gives them the node's address. `ports` holds the ones that they had, and then those they have.
    pub fn bind(&mut self, ip: IpAddr, ports: &mut Ports) -> io::Result<()> {
        if self.bound_to.replace(ip) == Some(ip) {
            return Ok(());
        }
        for (service, _) in &mut self.all {
            let name = service.name().to_owned();
            let last = ports.remove(&name).unwrap_or(0);
            let wanted = (ip, self.fixed.get(&name).copied().unwrap_or(0)).into();
            let bound = bind_again(wanted, last, |address| service.bind(address));
            let port = bound.map_err(|cause| io::Error::other(format!("{name}: {cause}")))?;
            ports.extend(port.map(|port| (name, port)));
        }
        Ok(())
    }

    pub fn describe(&self) -> Vec<(String, serde_bytes::ByteBuf)> {
        let services = self.all.iter().map(|(service, _)| service);
        services.map(|service| (service.name().into(), service.metadata().into())).collect()
    }

    pub fn enrol(&mut self, Enrolment { app, user, service: name, data }: &Enrolment) {
        for (service, apps) in self.all.iter_mut().filter(|(service, _)| service.name() == name) {
            let folders = AppFolders(self.disks.iter().map(|disk| disk.app(*app)).collect());
            apps.insert(*app);
            service.start_app(*app, user, data, Arc::new(folders));
        }
    }

    pub fn used_by(&mut self, app: AppId) -> impl Iterator<Item = &mut Box<dyn Service>> {
        self.all.iter_mut().filter(move |(_, apps)| apps.contains(&app)).map(|(service, _)| service)
    }

    pub fn close(&mut self, app: AppId) {
        for (service, apps) in &mut self.all {
            if apps.remove(&app) {
                service.stop_app(app);
            }
        }
    }
}

#[derive(Debug)]
struct AppFolders(Vec<PathBuf>);

impl AppFiles for AppFolders {
    fn open(&self, path: &Path) -> io::Result<Option<File>> {
        let mut outcome = Ok(None);
        for folder in &self.0 {
            match own_files::open(folder, path) {
                Ok(None) => {}
                // A disk that has failed hides no file on the others.
                Err(cause) => outcome = Err(cause),
                found => return found,
            }
        }
        outcome
    }
}
