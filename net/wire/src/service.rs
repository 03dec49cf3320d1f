//! Auxiliary services: servers inside an agent that outlast an application's containers.

use crate::{AppId, ContainerId, User};
use std::fmt::Debug;
use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

/// A server that applications use while they last, such as one that hands out their files.
///
/// A launch names the services that it uses, and a node refuses one that names a service it lacks.
/// The methods are called on the agent's own thread, so they must not wait: a service does its
/// work on threads of its own. It need store nothing, since an agent that has restarted calls
/// [`Service::start_app`] again for each unfinished application, before it serves.
pub trait Service: Debug {
    /// What launches call it.
    fn name(&self) -> &str;

    /// The node has an address, or a new one. A service that needs a port takes this one, or any if
    /// it is 0, and returns it. The next agent offers the same port first.
    fn bind(&mut self, _address: SocketAddr) -> io::Result<Option<u16>> {
        Ok(None)
    }

    /// What masters need to use it, such as its port. They get it with `GetServices`.
    fn metadata(&self) -> Vec<u8> {
        Vec::new()
    }

    /// An application's first container that names the service is about to start, or one with
    /// other `data` than the last.
    fn start_app(&mut self, app: AppId, user: &User, data: &[u8], files: Arc<dyn AppFiles>);

    /// A container of such an application is about to start.
    fn start_container(&mut self, _container: ContainerId) {}

    /// It has ended. An earlier agent may have seen it start.
    fn stop_container(&mut self, _container: ContainerId) {}

    /// The application is over, and has no container left here.
    fn stop_app(&mut self, app: AppId);
}

/// What an application's containers have left in [its folders](crate::Launch::app_folders).
pub trait AppFiles: Debug + Send + Sync {
    /// Opens the file at this relative path, on whichever disk has it. No link is followed, and
    /// only a plain file of the application's user counts. It may wait for a disk.
    fn open(&self, path: &Path) -> io::Result<Option<File>>;
}
