//! Auxiliary services: servers inside the agent that outlast an application's containers.

use creel_wire::{AppId, ContainerId, User};
use std::fmt::Debug;

/// A server that applications use while they last, such as one that hands out their files.
///
/// A launch names the services that it uses, and a node refuses one that names a service it lacks.
/// The methods are called on the agent's own thread, so they must not wait: a service does its
/// work on threads of its own. It need store nothing, since an agent that has restarted calls
/// [`Service::start_app`] again for each unfinished application, before it serves.
pub trait Service: Debug {
    /// What launches call it.
    fn name(&self) -> &str;

    /// What masters need to use it, such as its port. They get it with `GetServices`.
    fn metadata(&self) -> Vec<u8> {
        Vec::new()
    }

    /// An application's first container that names the service is about to start, or one with
    /// other `data` than the last.
    fn start_app(&mut self, app: AppId, user: &User, data: &[u8]);

    /// A container of such an application is about to start.
    fn start_container(&mut self, _container: ContainerId) {}

    /// It has ended. An earlier agent may have seen it start.
    fn stop_container(&mut self, _container: ContainerId) {}

    /// The application is over, and has no container left here.
    fn stop_app(&mut self, app: AppId);
}

/// A node's services, each with the applications that use it.
#[derive(Debug)]
pub(crate) struct Services(Vec<(Box<dyn Service>, hashbrown::HashSet<AppId>)>);

impl Services {
    pub fn new(services: Vec<Box<dyn Service>>) -> Self {
        Self(services.into_iter().map(|service| (service, Default::default())).collect())
    }

    pub fn describe(&self) -> Vec<(String, serde_bytes::ByteBuf)> {
        self.0
            .iter()
            .map(|(service, _)| (service.name().into(), service.metadata().into()))
            .collect()
    }

    pub fn enrol(&mut self, enrolment: &crate::state::Enrolment) {
        for (service, apps) in self.0.iter_mut().filter(|(s, _)| s.name() == enrolment.service) {
            apps.insert(enrolment.app);
            service.start_app(enrolment.app, &enrolment.user, &enrolment.data);
        }
    }

    pub fn used_by(&mut self, app: AppId) -> impl Iterator<Item = &mut Box<dyn Service>> {
        self.0.iter_mut().filter(move |(_, apps)| apps.contains(&app)).map(|(service, _)| service)
    }

    pub fn close(&mut self, app: AppId) {
        for (service, apps) in &mut self.0 {
            if apps.remove(&app) {
                service.stop_app(app);
            }
        }
    }
}
